"""Training and development data, and the vocabulary built from it. No test split is read."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from topicseg.core import Record, TopicsegError
from topicseg.corpus_builder.catalogue import Corpus, open_corpus
from topicseg.experiments.training.examples import TrainingExample
from topicseg.experiments.training.sampling import CorpusSampler, CorpusWeight
from topicseg.runtime.arrays import Int64Array
from topicseg.runtime.logging_setup import track_progress
from topicseg.segmenters.learned.tokens import HASH_SLOT_COUNT, WORD, Vocabulary, list_spellings

_MAX_DEV_DOCUMENTS = 300  # per corpus
_HOLDOUT = slice(9, 10 * _MAX_DEV_DOCUMENTS, 10)  # every tenth document of a corpus without splits
_MIN_DOCUMENT_FREQUENCY = 3
_LANGUAGE_BALANCE = 0.5  # 0 ranks words by their counts; 1 gives each language an equal share
_HALF_RARITY_FREQUENCY = 1e-3  # the relative frequency in a language at which rarity is 0.5
_UNKNOWN_WORD_RARITY = (0.9, 1.0, 0.8, 0.05, 0.1, 0.1)  # indexed by shape


class TrainingData(NamedTuple):
    """The tokenized corpora of a training run."""

    vocabulary: Vocabulary
    samplers: list[CorpusSampler]
    dev_examples: dict[str, list[TrainingExample]]  # by corpus name
    corpus_metadata: list[dict[str, Any]]  # for the model card
    word_counts: dict[str, Int64Array]  # the occurrences of each word ID, by language


def load_training_data(
    corpus_weights: Sequence[CorpusWeight],
    vocabulary: Vocabulary | int,
    language: str | None,
    encoding: str | None,
) -> TrainingData:
    """Read and tokenize the corpora in `corpus_weights`.

    Args:
        corpus_weights: The corpora, with their sampling weights.
        vocabulary: An existing vocabulary, or the maximum size of a new one.
        language: The language of the corpora, or None to use the stated or detected language.
        encoding: The encoding of the corpus files, or None to detect it.

    Raises:
        TopicsegError: A corpus is unreadable, has only a test split, or has no boundaries.
    """
    records, examples, samplers, dev_examples, metadata = [], [], [], {}, []
    split_characters = isinstance(vocabulary, Vocabulary) and vocabulary.split_characters
    make_example = partial(TrainingExample.from_record, split_characters=split_characters)
    corpora = [open_corpus(weight.corpus, language, encoding) for weight in corpus_weights]
    for corpus, weight in zip(corpora, corpus_weights, strict=True):
        train_records, dev_records = split_corpus(corpus)
        tracked_records = track_progress(train_records, "tokenizing")
        train_examples = list(map(make_example, tracked_records))
        records += train_records
        examples += train_examples
        shows = [record.show for record in train_records]
        samplers.append(CorpusSampler(train_examples, weight, shows))
        if dev_records:
            dev_records = list(map(corpus.as_shown, dev_records))
            dev_examples[corpus.name] = list(map(make_example, dev_records))
        sizes = {"documents": len(train_examples), "units": sum(map(len, train_examples))}
        metadata.append({"corpus": corpus.name, "digest": corpus.digest, **sizes})
    if isinstance(vocabulary, int):
        vocabulary = _build_vocabulary(records, examples, vocabulary)
    for example in chain(examples, *dev_examples.values()):
        vocabulary.replace_hashes(example.tokens.rows[:, WORD])
        vocabulary.replace_hashes(example.title_words)
    languages = dict.fromkeys(record.language for record in records)
    word_counts = {code: np.zeros(len(vocabulary.rarity), np.int64) for code in languages}
    for record, example in zip(records, examples, strict=True):
        np.add.at(word_counts[record.language], example.tokens.rows[:, WORD], 1)
    return TrainingData(vocabulary, samplers, dev_examples, metadata, word_counts)


def split_corpus(corpus: Corpus) -> tuple[list[Record], list[Record]]:
    """Return the training and development records. Without a `train` split, train on `dev`."""
    if corpus.splits == ("test",):
        raise TopicsegError(
            f"corpus {corpus.name} is only for testing; use a corpus with a training split"
        )
    split = corpus.splits[0] if corpus.splits else None
    train_records = list(track_progress(corpus.records(split), f"reading {corpus.name}"))
    dev_records = []
    if corpus.splits[:2] == ("train", "dev"):
        dev_records = list(islice(corpus.records("dev"), _MAX_DEV_DOCUMENTS))
    elif split is None:
        dev_records = train_records[_HOLDOUT]
        del train_records[_HOLDOUT]
    if all(len(record.reference) == 1 for record in train_records):
        raise TopicsegError(f"corpus {corpus.name} has no boundary to train on; check `segments`")
    return train_records, dev_records


def _build_vocabulary(
    records: Sequence[Record], examples: Sequence[TrainingExample], max_size: int
) -> Vocabulary:
    """Select up to `max_size` words of `examples`, whose WORD column must still hold hashes."""
    document_counts = defaultdict(list)
    for record, example in zip(records, examples, strict=True):
        words = example.tokens.rows[:, WORD]
        document_counts[record.language].append(np.unique(words, return_counts=True))
    scores: dict[int, float] = defaultdict(float)
    frequencies: dict[int, float] = defaultdict(float)
    for documents in document_counts.values():
        hashes, counts = map(np.concatenate, zip(*documents, strict=True))
        unique = np.unique_all(hashes)  # `unique.counts` are document frequencies
        totals, token_count = np.bincount(unique.inverse_indices, counts), counts.sum()
        mask = unique.counts >= min(_MIN_DOCUMENT_FREQUENCY, len(documents))
        columns = (values[mask].tolist() for values in (unique.values, unique.counts, totals))
        for word_hash, document_count, total in zip(*columns, strict=True):
            scores[word_hash] += np.sqrt(document_count * total) / len(hashes) ** _LANGUAGE_BALANCE
            frequencies[word_hash] = max(frequencies[word_hash], total / token_count)
    slots = {0: 0}  # one word per slot; slot 0 is reserved for unknown words
    for word_hash in sorted(scores, key=lambda word_hash: (-scores[word_hash], word_hash)):
        slots.setdefault(word_hash % HASH_SLOT_COUNT, word_hash)
    selected_hashes = list(slots.values())[1 : max_size + 1]
    selected_frequencies = np.array([frequencies[word_hash] for word_hash in selected_hashes])
    rarity = _HALF_RARITY_FREQUENCY / (_HALF_RARITY_FREQUENCY + selected_frequencies)
    spellings = list_spellings(selected_hashes, (record.sentences for record in records))
    return Vocabulary("\n".join(spellings), np.array([*_UNKNOWN_WORD_RARITY, *rarity], np.float32))
