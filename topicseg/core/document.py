"""A text as stored (`Record`), as analyzed (`Document`), and with its reference (`Example`).

Its `Layout` holds paragraphs, headings, speakers and timestamps, indexed by unit.
"""

from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from itertools import accumulate, repeat
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from topicseg.core.segmentation import Segmentation
from topicseg.runtime.arrays import Int64Array
from topicseg.runtime.errors import TopicsegError, make_unknown_name_error

Times = tuple[float, float]


class Heading(NamedTuple):
    """A section heading."""

    unit: int
    """The index of the first unit of its section."""
    level: int
    """The nesting depth; 1 is the outermost."""
    text: str
    """The heading's text, without markup."""


class Cue(NamedTuple):
    """A timed passage of a transcript."""

    start: float
    """The start time, in seconds."""
    end: float
    """The end time, in seconds."""
    text: str
    """The spoken words."""
    speaker: str = ""
    """The speaker's name; empty if unknown."""


@dataclass(frozen=True)
class Layout:
    """The structure and timing of a text. A field that the input lacks is empty or None."""

    paragraphs: Segmentation | None = None
    """The length of each paragraph, in units."""
    headings: tuple[Heading, ...] = ()
    """The headings, in document order."""
    speakers: tuple[str, ...] = ()
    """The speaker of each unit; an empty string where it is unknown."""
    times: tuple[Times, ...] = ()
    """The start and end of each unit, in seconds."""


NO_LAYOUT = Layout()


SPLITS = ("train", "dev", "test")


@dataclass(frozen=True)
class Record:
    """A corpus document with its reference segmentation, before analysis.

    The constructor raises `TopicsegError` if `split` is unknown, or if a field's length is
    inconsistent with the number of sentences or segments.
    """

    id: str
    """The identifier, unique within the corpus."""
    language: str
    """An ISO 639 code, such as `en`."""
    sentences: tuple[str, ...]
    """The text of each unit."""
    reference: Segmentation
    """The reference segmentation of `sentences`."""
    sources: tuple[str, ...] = ()
    """The identifier of each segment's source document; empty if the corpus has none."""
    split: str | None = None
    """`train`, `dev` or `test`; None if the corpus defines no splits."""
    layout: Layout = NO_LAYOUT
    """The layout without headings, which would leak the reference."""
    levels: tuple[int | None, ...] = ()
    """The heading level of each segment: 1 is the outermost, 0 a lead section, None unknown."""
    titles: tuple[str, ...] = ()
    """The heading of each segment, or an empty string."""
    references: Mapping[str, Segmentation] = field(default_factory=dict, hash=False)
    """The segmentations of several coders, keyed by coder name."""
    show: str = ""
    """The series that a recording belongs to, or an empty string."""
    start_times: tuple[float, ...] = ()
    """Each chapter's exact start in seconds, including chapters that contain no sentence."""
    timed_titles: tuple[str, ...] = ()
    """The title at each of `start_times`."""
    duration: float | None = None
    """The recording's length in seconds, if the corpus states it."""

    def __post_init__(self) -> None:
        size = len(self.sentences)
        partitions = {"segments": self.reference, "paragraphs": self.layout.paragraphs}
        partitions |= {
            f"segments by {coder!r}": coding for coder, coding in self.references.items()
        }
        for name, partition in partitions.items():
            if partition is not None and partition.size != size:
                raise TopicsegError(
                    f"document {self.id!r} has {size} sentences, but its {name} add up to "
                    f"{partition.size}; give the length of each in sentences"
                )
        if self.split not in (None, *SPLITS):
            error = make_unknown_name_error("split", self.split, SPLITS)
            raise TopicsegError(f"document {self.id!r}: {error}")
        per_segment = {"source": self.sources, "level": self.levels, "title": self.titles}
        self._validate_lengths(per_segment, "segment", len(self.reference))
        per_sentence = {"speaker": self.layout.speakers, "time": self.layout.times}
        self._validate_lengths(per_sentence, "sentence", size)

    def _validate_lengths(self, fields: Mapping[str, Sized], item_name: str, count: int) -> None:
        """Require each of `fields` to be empty or to have `count` values."""
        for name, values in fields.items():
            if len(values) not in (0, count):
                raise TopicsegError(
                    f"document {self.id!r} has {count} {item_name}s, but {len(values)} {name}s; "
                    f"give one {name} for each {item_name}, or none"
                )


class WordSpans(NamedTuple):
    """The character offsets of the words of a document."""

    sentences: tuple[str, ...]
    """The strings that `spans` index. Stale spans are detected by comparing these."""
    spans: NDArray[np.int32]
    """The half-open range of each word within its sentence; shape (word count, 2)."""


@dataclass(frozen=True, eq=False)
class Document:
    """The input of a segmenter: sentences, and the terms that an analyzer extracted from them.

    A word is any token of the text. A term is the normalized form, such as the lemma, of a word
    that is not filtered out as a stop word. A sentence may have no terms. `len()` returns the
    number of sentences.
    """

    id: str
    """The identifier, used in results and error messages."""
    language: str
    """An ISO 639 code, such as `en`."""
    sentences: tuple[str, ...]
    """The original text of each unit."""
    vocabulary: tuple[str, ...]
    """The distinct terms, in order of first occurrence."""
    terms: Int64Array
    """The `vocabulary` index of each term occurrence; shape (occurrence count,)."""
    offsets: Int64Array
    """Sentence i has `terms[offsets[i]:offsets[i + 1]]`; shape (sentence count + 1,)."""
    positions: Int64Array
    """The index of each term occurrence among all words; shape (occurrence count,)."""
    word_offsets: Int64Array
    """Sentence i has the words from `word_offsets[i]` up to `word_offsets[i + 1]`, stop words
    included; shape (sentence count + 1,)."""
    unfiltered_vocabulary_size: int
    """The number of distinct normalized words, stop words included."""
    analyzer: Analyzer | None = None
    """The analyzer that produced the document, if it is known."""
    layout: Layout = NO_LAYOUT
    """The paragraphs, headings, speakers and timestamps."""
    word_spans: WordSpans | None = None
    """The character offsets of the words, set by the built-in analyzers. If it is None, keywords
    and titles are extracted from `sentences` with the `lemmas` analyzer."""

    @classmethod
    def from_terms(
        cls, sentences: Iterable[Sequence[str]], id: str = "document", language: str = "en"
    ) -> Self:
        """Build a document from one sequence of terms per sentence, with no further analysis."""
        rows = list(sentences)
        ids: dict[str, int] = {}
        terms = np.array([ids.setdefault(term, len(ids)) for row in rows for term in row], np.int64)
        offsets = np.array(list(accumulate(map(len, rows), initial=0)), np.int64)
        texts = tuple(map(" ".join, rows))
        positions = np.arange(len(terms), dtype=np.int64)
        return cls(id, language, texts, tuple(ids), terms, offsets, positions, offsets, len(ids))

    def __len__(self) -> int:
        """Return the number of sentences."""
        return len(self.sentences)

    @property
    def vocabulary_size(self) -> int:
        """`len(vocabulary)`. It is faster, as an analyzer may build `vocabulary` on first use."""
        return len(self.vocabulary)

    def get_term(self, term_id: int) -> str:
        """Return `vocabulary[term_id]`. An analyzer may do so without building `vocabulary`."""
        return self.vocabulary[term_id]

    def label_terms(self, labels: frozendict[str, int]) -> NDArray[np.uint8]:
        """Return each term's value in `labels`, from 0 to 255, or else 0; shape (vocabulary size,).

        An analyzer may reuse the lookups of earlier documents, if `labels` is the same.
        """
        return np.frombuffer(bytearray(map(labels.get, self.vocabulary, repeat(0))), np.uint8)

    def span_terms(self, start: int, stop: int) -> Int64Array:
        """Return the slice of `terms` for the sentences from `start` up to `stop`, exclusive."""
        return self.terms[self.offsets[start] : self.offsets[stop]]


class Analyzer(Protocol):
    """The protocol for extracting terms from sentences. `Document.from_terms` builds a result."""

    def analyze(self, sentences: Sequence[str], language: str, id: str = "document") -> Document:
        """Return the `Document` named `id` for `sentences`. `language` is an ISO 639 code."""


@dataclass(frozen=True)
class Example:
    """An analyzed document with its reference, for training and scoring."""

    document: Document
    """The only part that is passed to a segmenter's `segment`."""
    reference: Segmentation
    """The reference segmentation of `document`."""
    sources: tuple[str, ...] = ()
    """The identifier of each segment's source document; empty if the corpus has none."""


def analyze_record(analyzer: Analyzer, record: Record) -> Example:
    """Analyze `record` with `analyzer`, and return it with its layout, reference and sources."""
    document = analyzer.analyze(record.sentences, record.language, record.id)
    return Example(replace(document, layout=record.layout), record.reference, record.sources)
