"""Tasks: the documents that systems are trained on, tuned on and scored on."""

import heapq
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from hashlib import blake2b
from itertools import islice

from topicseg.core import Record, TopicsegError
from topicseg.core.document import SPLITS
from topicseg.corpus_builder.catalogue import Corpus, open_corpus
from topicseg.experiments.evaluation.signature import Signature
from topicseg.runtime.cache import compute_hash

MAX_DEV_UNITS = 10_000  # tuning reads a sample of the development documents of up to this size
_MAX_SAMPLE_DOCUMENTS = 2000
_HELD_OUT_STRIDE = 4  # if one split must both train and tune, every fourth document tunes

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class DatasetSplit:
    """Records that `read_records` streams anew for each pass, and their name in results."""

    name: str
    read_records: Callable[[], Iterable[Record]]

    @staticmethod
    def from_records(name: str, records: Sequence[Record]) -> DatasetSplit:
        return DatasetSplit(name, partial(iter, records))

    def __iter__(self) -> Iterator[Record]:
        return iter(self.read_records())

    def filter_records(self, predicate: Callable[[Record], bool], name: str = "") -> DatasetSplit:
        """Return the split of the records that satisfy `predicate`, optionally renamed."""
        return DatasetSplit(name or self.name, partial(filter, predicate, self))

    def limit_records(self, count: int | None) -> DatasetSplit:
        """Return the split of the first `count` records; of all, if it is None."""
        return DatasetSplit(self.name, partial(islice, self, count))

    @cached_property
    def content_hash(self) -> str:
        return compute_hash([compute_hash(record) for record in self])

    def sample_records(self, capacity: int, measure: Callable[[Record], int]) -> list[Record]:
        """Return the records that fit in `capacity`, or else the smallest by `measure`.

        Records are taken in the order of their texts' hashes, so the sample is reproducible.
        """
        shuffled, selected = heapq.nsmallest(_MAX_SAMPLE_DOCUMENTS, self, _hash_text), []
        for record in shuffled:
            if measure(record) <= capacity:
                selected.append(record)
                capacity -= measure(record)
        return selected or heapq.nsmallest(1, shuffled, measure)


@dataclass(frozen=True, eq=False)
class Fold:
    """`train` and `dev` contain no document of `test`. They may be the same split."""

    test: DatasetSplit
    train: DatasetSplit | None = None
    dev: DatasetSplit | None = None

    @cached_property
    def dev_sample(self) -> list[Record]:
        """The development documents that tuning reads."""
        if self.dev is None:
            return []
        return self.dev.sample_records(MAX_DEV_UNITS, lambda record: len(record.sentences))

    @cached_property
    def held_out(self) -> Fold:
        """This fold with disjoint `train` and `dev`, for a system that is trained and tuned."""
        if self.dev is None or self.train is not self.dev:
            return self
        hashes, name = sorted(set(map(_hash_text, self.dev))), self.dev.name
        if len(hashes) < 2:
            return Fold(self.test, self.train)
        dev_hashes = frozenset(hashes[::_HELD_OUT_STRIDE])
        train = self.dev.filter_records(partial(_is_new, dev_hashes), f"three quarters of {name}")
        dev = self.dev.filter_records(partial(_is_known, dev_hashes), f"a quarter of {name}")
        return Fold(self.test, train, dev)


@dataclass(frozen=True, eq=False)
class Task:
    """One fold, or the folds of a cross-validation, with the `corpora` that they come from."""

    name: str
    folds: Sequence[Fold]
    corpora: Sequence[Corpus] = ()
    protocol: str = ""
    signature: Signature = field(default_factory=Signature)

    @staticmethod
    def from_records(name: str, records: Sequence[Record]) -> Task:
        """Return a task that scores `records` and has nothing to train or tune on."""
        return Task(name, [Fold(DatasetSplit.from_records(name, records))])


def build_task(
    name: str,
    corpus: Corpus,
    related: Corpus | None,
    fold_count: int | None,
    split: str | None = None,
    limit: int | None = None,
) -> Task:
    """Return the task of `split` of `corpus`, or of `fold_count` folds over all of it.

    `related` supplies the development documents; by default, the catalogue may name one.
    `split` is test by default, and `limit` scores only that many documents, from the start.
    Raises TopicsegError if the split or the folds cannot be made, or `related` is only for testing.
    """
    if split and fold_count is not None:
        raise TopicsegError("`folds` are drawn from all splits; omit `split` or `folds`")
    if split and split not in (corpus.splits or ["test"]):
        available = ", ".join(corpus.splits) or "none"
        raise TopicsegError(
            f"`split` is {split!r}, but the splits of {corpus.name!r} are: {available}"
        )
    protocol = corpus.protocol
    if fold_count is None:
        related = related or open_related_corpus(corpus)
        folds = [build_fold(corpus, related, split or "test")]
        if limit:
            folds = [replace(folds[0], test=folds[0].test.limit_records(limit))]
    else:
        folds = list(_build_cross_validation(corpus, fold_count, related, limit))
        protocol += f"+{fold_count}-folds" + (",not-comparable" if corpus.splits else "")
    signature = Signature().add_fields(
        corpus=corpus.digest,
        protocol=protocol,
        split=(split or "test") if corpus.splits and fold_count is None else None,
        limit=limit,
        related=related and f"{related.name}@{related.digest}",
    )
    return Task(name, folds, [corpus, *filter(None, [related])], protocol, signature)


def build_fold(corpus: Corpus, related: Corpus | None = None, split: str = "test") -> Fold:
    """Return the fold that scores `split`, and trains and tunes on the splits that precede it.

    A corpus without splits is scored whole. The splits of `related` replace the development split,
    and stand in for a missing training split.
    """
    test = _open_split(corpus, split if corpus.splits else None, corpus)
    available = set(corpus.splits).intersection(SPLITS[: SPLITS.index(split)])
    train, dev = (_open_split(corpus, s, corpus) if s in available else None for s in SPLITS[:2])
    if related is not None:
        related_train, dev = _open_related_splits(related, corpus, frozenset(map(_hash_text, test)))
        train = train or related_train
    return Fold(test, train or dev, dev or train)


def open_related_corpus(corpus: Corpus) -> Corpus | None:
    """Return the corpus that the catalogue names for tuning on behalf of `corpus`, if available."""
    if corpus.tune_on is None:
        return None
    try:
        related = open_corpus(corpus.tune_on)
        next(related.records("dev"))
    except TopicsegError as error:
        log.warning("%s: nothing is trained or tuned for it, because %s", corpus.name, error)
        return None
    return related


def _build_cross_validation(
    corpus: Corpus, count: int, related: Corpus | None, limit: int | None
) -> Iterator[Fold]:
    """Yield folds that test each document once. Copies of a text share a fold."""
    documents = _open_split(corpus, None, corpus).limit_records(limit)
    hashes = sorted(set(map(_hash_text, documents)))
    if not 2 <= count <= len(hashes):
        raise TopicsegError(
            f"`folds` must be from 2 to the number of distinct documents in {corpus.name!r} "
            f"({len(hashes)}), not {count}"
        )
    dev = _open_related_splits(related, corpus, frozenset(hashes))[1] if related else None
    for index in range(count):
        test_hashes = frozenset(hashes[index::count])
        train = documents.filter_records(partial(_is_new, test_hashes), "the other folds")
        yield Fold(documents.filter_records(partial(_is_known, test_hashes)), train, dev or train)


def _open_split(corpus: Corpus, split: str | None, scored_corpus: Corpus) -> DatasetSplit:
    """Return a split of `corpus`, with the layout that the protocol of `scored_corpus` allows."""
    name = f"{corpus.name} {split}" if split else corpus.name
    records = DatasetSplit(name, partial(corpus.records, split))
    return DatasetSplit(name, partial(map, scored_corpus.as_shown, records))


def _open_related_splits(
    related: Corpus, scored_corpus: Corpus, test_hashes: frozenset[bytes]
) -> tuple[DatasetSplit, DatasetSplit]:
    """Return the training and development splits of `related`, without copies of test documents."""
    names: list[str | None] = [name for name in SPLITS[:2] if name in related.splits]
    if related.splits and not names:
        raise TopicsegError(
            f"{related.name!r} is for testing only; tune on a corpus that has a dev split, or on "
            "one without splits"
        )
    splits = [
        _open_split(related, name, scored_corpus).filter_records(partial(_is_new, test_hashes))
        for name in names or [None]
    ]
    if next(iter(splits[-1]), None) is None:
        raise TopicsegError(
            f"every document of {splits[-1].name!r} is a test document of {scored_corpus.name!r}; "
            "tune on other documents, or cross-validate with `folds`"
        )
    return splits[0], splits[-1]


def _hash_text(record: Record) -> bytes:
    return blake2b("\n".join(record.sentences).encode(errors="replace"), digest_size=12).digest()


def _is_known(hashes: frozenset[bytes], record: Record) -> bool:
    return _hash_text(record) in hashes


def _is_new(hashes: frozenset[bytes], record: Record) -> bool:
    return _hash_text(record) not in hashes
