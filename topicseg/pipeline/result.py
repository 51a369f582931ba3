"""The result of segmenting a text: its segments, and the evidence for its boundaries."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from topicseg.core import Document, Segmentation
from topicseg.core.document import Times
from topicseg.pipeline.background import with_background
from topicseg.pipeline.chunking import Chunk, slice_units
from topicseg.runtime.arrays import Float64Array
from topicseg.segmenters import Explanation, Segmenter, explain
from topicseg.text import ParsedText
from topicseg.text.parsed_text import Units
from topicseg.titles import Outline, build_outline, select_titles
from topicseg.titles.keywords import TermCounts, WordLists
from topicseg.titles.occurrences import TermOccurrences
lazy from topicseg.text.transcripts.cue_text import join_speech


class Segment(NamedTuple):
    """One segment, chunk or chapter of a `SegmentedText`."""

    text: str
    """The source text in `span`. Without overlap, the segments' texts concatenate to the input.
    A chunk of a web page has only the page's content in `span`, without tags."""
    span: tuple[int, int]
    """The half-open range of character offsets, overlap included."""
    units: tuple[int, int]
    """The half-open range of unit indices (sentences, lines or paragraphs), overlap excluded."""
    keywords: tuple[str, ...]
    """Up to five words in their surface form, ranked by tf-idf over the document's segments."""
    times: Times | None
    """The start and end in seconds; None unless the input is a transcript."""
    topic: int | None
    """An index into `SegmentedText.topic_words`; None unless the system assigns topics."""
    returns_to: int | None
    """The index of the latest earlier segment with the same topic; None if there is none, or if
    it is the previous segment."""
    title: str
    """The titler's result, or else the heading, or else a keyphrase. Unique within the document."""
    headings: tuple[str, ...]
    """The headings of the sections that contain the segment's start, outermost first."""
    prose: str
    """The text of its units, without markup or timestamps."""
    content: str = ""
    """The text to index: `text`, but without the markup of a web page or transcript. A chunk that
    starts inside a table begins with `table_header`, if that fits in the maximum size."""
    table_header: str = ""
    """The header of the table inside which the segment starts, if any."""
    speakers: tuple[str, ...] = ()
    """The distinct speakers of its units, in order of their first turn."""


class Boundary(NamedTuple):
    """The boundary between two consecutive segments."""

    position: int
    """The number of units before it."""
    score: float | None
    """The system's score; None if the system gives none, or if only the structure, a segment count
    or a size limit placed the boundary."""
    ending: tuple[str, ...]
    """Up to five words of the five units before it that do not occur in the next segment."""
    beginning: tuple[str, ...]
    """Up to five words of the five units after it that do not occur in the previous segment."""


class _EmptySegmentation(Segmentation):
    """The segmentation of an empty text, which `Segmentation` rejects as it cannot be scored."""

    def __init__(self, lengths: Sequence[int] = ()) -> None:
        vars(self).update(lengths=(), size=0)


@dataclass(frozen=True, eq=False)
class SegmentedText:
    """A segmented text. It supports `len()`, iteration and indexing over its `Segment` objects.

    Titles and keywords are computed on first access.
    """

    method: str
    """The name of the system."""
    text: ParsedText = field(repr=False)
    """The parsed input: its source string, units and layout."""
    document: Document = field(repr=False)
    """The analyzed document that the system segmented."""
    explanation: Explanation = field(repr=False)
    """The system's output: the segmentation, and any scores, threshold and topics."""
    titler: Callable[[str], str | None] | None = field(default=None, repr=False)
    """The caller's function from a segment's prose to its title."""
    segmenter: Segmenter | None = field(default=None, repr=False)
    """The system that produced `explanation`."""
    chunks: Sequence[Chunk] = field(default=(), repr=False)
    """Each segment's text and span, overlap included; empty unless a size was set."""
    has_titles: bool = field(default=True, repr=False)
    """False if the text was segmented with `titles=False`: titles and keywords are then empty."""

    @classmethod
    def empty(cls, method: str, id: str, language: str, has_titles: bool = True) -> Self:
        """Return the result for an empty text, which has no segments."""
        text = ParsedText(id, language, "", "plain", "sentence", Units([], []))
        document = Document.from_terms([], id, language)
        return cls(method, text, document, Explanation(_EmptySegmentation()), has_titles=has_titles)

    def __len__(self) -> int:
        return len(self.segmentation)

    def __iter__(self) -> Iterator[Segment]:
        return iter(self.segments)

    def __getitem__(self, index: int) -> Segment:
        return self.segments[index]

    def __repr__(self) -> str:
        return f"<{self.summary}>"

    @property
    def id(self) -> str:
        """The document's identifier."""
        return self.text.id

    @property
    def language(self) -> str:
        """The ISO 639 code of the specified or detected language."""
        return self.text.language

    @property
    def segmentation(self) -> Segmentation:
        """The segment lengths, in units."""
        return self.explanation.segmentation

    @property
    def summary(self) -> str:
        """A one-line description, such as `20 sentences in 2 segments (en, learned)`."""
        units = format_count(len(self.text), self.text.unit)
        return f"{units} in {format_count(len(self), 'segment')} ({self.language}, {self.method})"

    @cached_property
    def term_counts(self) -> TermCounts:
        """The term frequencies of each segment, from which keywords and titles are extracted."""
        return TermCounts(TermOccurrences(self.document), self.segmentation)

    @cached_property
    def topic_words(self) -> WordLists:
        """The words of each topic, in their surface form; empty unless the system finds topics."""
        topics = self.explanation.topic_words
        return [self.term_counts.occurrences.get_display_forms(terms) for terms in topics]

    @cached_property
    def keywords(self) -> WordLists:
        """The keywords of each segment."""
        return self.term_counts.extract_keywords() if self.has_titles else [()] * len(self)

    @cached_property
    def outline(self) -> Outline:
        """Each segment's heading path, and the heading at which it starts."""
        units = self.text.units
        return build_outline(units.layout.headings, self.segmentation, units.prose)

    @cached_property
    def titles(self) -> list[str]:
        """The title of each segment."""
        if not self.has_titles:
            return [""] * len(self)
        return select_titles(self.text, self.term_counts, self.outline, self.titler)

    @property
    def times(self) -> Sequence[Times | None]:
        """Each segment's start and end in seconds, or None for each if the text is not timed."""
        return [self.text.get_time_range(*units) for units in self.segmentation.spans]

    @property
    def chunk_spans(self) -> Sequence[tuple[int, int]]:
        """Each segment's character span, overlap included; empty unless a size was set."""
        return [chunk.span for chunk in self.chunks]

    @cached_property
    def segments(self) -> list[Segment]:
        """The segments, in document order."""
        return list(iter_segments(self, self.keywords))

    @cached_property
    def boundaries(self) -> list[Boundary]:
        """The boundaries. Boundary i lies between segments i and i + 1."""
        positions, gap_scores = self.segmentation.boundaries, self.explanation.scores
        scores = [math.nan if gap_scores is None else float(gap_scores[i - 1]) for i in positions]
        finite_scores = [score if math.isfinite(score) else None for score in scores]
        words = self.term_counts.find_boundary_words()
        return list(map(Boundary, positions, finite_scores, *words, strict=True))

    @cached_property
    def best_gap(self) -> tuple[int, float | None] | None:
        """The position and score of the best candidate boundary, for a text with one segment.

        None if the system gives no scores, or the text has fewer than two units.
        """
        explanation = self.explanation
        if explanation.scores is None or len(self.text) < 2:
            return None
        if self.segmenter and np.isnan(explanation.scores).all():  # it scores only its boundaries
            explanation = explain(with_background(self.segmenter, self.language), self.document, 2)
        if explanation.scores is None or np.isnan(explanation.scores).all():
            return (*explanation.segmentation.boundaries, 1)[0], None
        gap = int(np.nanargmax(explanation.scores))
        return gap + 1, float(explanation.scores[gap])

    @property
    def curve(self) -> tuple[str, Float64Array] | None:
        """The name and values of the system's cohesion or score curve, if it has one.

        The values have shape (unit count - 1,), one per gap.
        """
        explanation = self.explanation
        if explanation.cohesion is not None:
            return "cohesion", explanation.cohesion
        if explanation.scores is not None:
            return explanation.score_name, np.nan_to_num(explanation.scores, posinf=0, neginf=0)
        return None


def iter_segments(result: SegmentedText, keywords: WordLists | None = None) -> Iterator[Segment]:
    """Yield the segments of `result` without storing them, with `keywords` or else with none."""
    text, units = result.text, result.text.units
    rows = zip(
        result.segmentation.spans, keywords or [()] * len(result), result.times,
        _list_topics(result), find_recurrences(result), result.titles, result.outline.paths,
        strict=True,
    )  # fmt: skip
    for index, ((start, stop), words, times, topic, returns_to, title, headings) in enumerate(rows):
        chunk = result.chunks[index] if result.chunks else slice_units(text, start, stop)
        yield Segment(
            text=chunk.text,
            span=chunk.span,
            units=(start, stop),
            keywords=words,
            times=times,
            topic=topic,
            returns_to=returns_to,
            title=title,
            headings=headings,
            prose=join_prose(units, start, stop),
            content=chunk.content.removeprefix("\ufeff"),
            table_header=chunk.table_header,
            speakers=text.list_speakers(start, stop),
        )


def join_prose(units: Units, start: int, stop: int) -> str:
    """Return `Segment.prose` for the `units` from `start` up to `stop`."""
    parts = list(filter(None, units.prose[start:stop]))
    return join_speech(parts) if units.layout.times else " ".join(parts)


def _list_topics(result: SegmentedText) -> Sequence[int | None]:
    return result.explanation.segment_topics or [None] * len(result)


def find_recurrences(result: SegmentedText) -> Iterator[int | None]:
    """Yield `Segment.returns_to` for each segment of `result`."""
    latest: dict[int | None, int] = {}
    for index, topic in enumerate(_list_topics(result)):
        yield None if latest.get(topic) == index - 1 else latest.get(topic)
        latest[topic] = index


def format_count(count: int, noun: str) -> str:
    """Return `count` and the singular or plural of `noun`, such as `1,200 sentences`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
