"""A source text and the units into which it was split."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple, Self

from topicseg.core.document import NO_LAYOUT, Layout, Times


class RowGroup(NamedTuple):
    """A table, code block or formula, which should be cut only between its rows.

    Attributes:
        start: The character offset of its start.
        stop: The character offset of its end.
        header_stop: The end of a table's header; `start` if there is none.
        row_starts: The offset of each row or line after the first one below the header.
    """

    start: int
    stop: int
    header_stop: int
    row_starts: Sequence[int]


class Content(NamedTuple):
    """A text without its markup. A *position* is an index into `text`.

    Attributes:
        text: The plain text, with its paragraphs, lines, table cells and speakers.
        starts: The position of each unit.
        row_groups: The tables and code blocks, in positions.
        positions: The start of each run of characters that is copied from the source.
        offsets: The source offset of each of `positions`.
    """

    text: str
    starts: list[int]
    row_groups: tuple[RowGroup, ...] = ()
    positions: Sequence[int] = ()
    offsets: Sequence[int] = ()


class Turn(NamedTuple):
    """Consecutive speech of one speaker, whose name is empty if it is unknown."""

    speaker: str
    speech: str


class Units(NamedTuple):
    """The units of a text, between which boundaries may fall.

    Attributes:
        starts: The character offset of each unit in the source.
        prose: The text of each unit, without markup.
        layout: The paragraphs, headings, speakers and times, indexed by unit.
        row_groups: The tables and code blocks, in source offsets.
        render_content: Returns the units without markup. None if `prose` has all the content.
        spans: The source range of each unit, only if the units are not in source order.
        turns: The turns within each unit that has several, keyed by its speaker and prose.
    """

    starts: list[int]
    prose: list[str]
    layout: Layout = NO_LAYOUT
    row_groups: tuple[RowGroup, ...] = ()
    render_content: Callable[[], Content] | None = None
    spans: Sequence[tuple[int, int]] = ()
    turns: Mapping[Turn, Sequence[Turn]] = frozendict()


@dataclass(frozen=True)
class ParsedText:
    """A source text with its language, markup and units.

    Methods take half-open ranges of unit indices, `start` to `stop`.

    Attributes:
        id: The document's identifier.
        language: An ISO 639 code.
        source: The original text, including its markup.
        markup: A key of `MARKUPS`, or None for a document that was provided as units.
        unit: The unit type, one of `UNITS`.
        units: The units of `source`.
    """

    id: str
    language: str
    source: str
    markup: str | None
    unit: str
    units: Units

    @classmethod
    def from_units(cls, id: str, language: str, units: Sequence[str], layout: Layout) -> Self:
        """Create a text from pre-split `units` and their `layout`; `source` has a unit per line."""
        source, starts = _join_lines(units)
        return cls(id, language, source, None, "sentence", Units(starts, list(units), layout))

    def __len__(self) -> int:
        """Return the number of units."""
        return len(self.units.starts)

    def get_span(self, start: int, stop: int) -> tuple[int, int]:
        """Return the character range of units `start` to `stop`. The ranges partition `source`."""
        if spans := self.units.spans[start:stop]:  # unsorted cues: the smallest covering range
            return min(first for first, _ in spans), max(last for _, last in spans)
        starts = self.units.starts
        return starts[start] if start else 0, starts[stop] if stop < len(self) else len(self.source)

    def get_time_range(self, start: int, stop: int) -> Times | None:
        """Return the time range of units `start` to `stop` in seconds, or None if untimed."""
        times = self.units.layout.times
        return merge_time_ranges(times[start:stop]) if times else None

    def list_turns(self, index: int) -> Sequence[Turn]:
        """Return the turns of unit `index`. Only a cue with several speakers has more than one."""
        speakers = self.units.layout.speakers
        turn = Turn(speakers[index] if speakers else "", self.units.prose[index])
        return self.units.turns.get(turn, (turn,))

    def list_speakers(self, start: int, stop: int) -> tuple[str, ...]:
        """Return the distinct speakers of units `start` to `stop`, in order of their first turn."""
        indices = range(start, stop) if self.units.layout.speakers else ()
        names = (turn.speaker for index in indices for turn in self.list_turns(index))
        return tuple(filter(None, dict.fromkeys(names)))

    @cached_property
    def content(self) -> Content:
        """The text without markup. A transcript has a line per unit, and a label at each turn."""
        if self.units.render_content:
            return self.units.render_content()
        return Content(*_join_lines(self._format_lines(0, len(self))))

    def get_readable_text(self, start: int, stop: int) -> str:
        """Return units `start` to `stop` for display. HTML and transcripts lose their markup."""
        if self.units.layout.times:
            return "\n".join(filter(None, self._format_lines(start, stop)))
        if self.markup == "html":
            text, starts = self.content.text, self.content.starts
            return text[starts[start] : starts[stop] if stop < len(self) else None].strip("\n ")
        return "\n".join(self.source[slice(*self.get_span(start, stop))].splitlines()).strip("\n")

    def to_plain_text(self) -> Self:
        """Return a text with the same units, whose `source` is their `content`."""
        if self.markup == "plain":
            return self
        content = self.content
        units = self.units._replace(
            starts=content.starts, row_groups=content.row_groups, render_content=None, spans=()
        )
        return replace(self, source=content.text, markup="plain", units=units)

    def find_row_group(self, offset: int) -> RowGroup | None:
        """Return the table or code block that a cut at `offset` would divide, if any."""
        groups = self.units.row_groups
        index = bisect_left(groups, offset, key=attrgetter("start"))
        return groups[index - 1] if index and offset < groups[index - 1].stop else None

    def get_table_header(self, offset: int) -> str:
        """Return the header of the table whose body contains `offset`, or an empty string."""
        group = self.find_row_group(offset)
        if group is None or offset < group.header_stop:
            return ""
        return self.source[group.start : group.header_stop]

    def get_source_span(self, start: int, stop: int) -> tuple[int, int]:
        """Return the range of `source` that holds the characters `start` to `stop` of `content`.

        In a transcript, the range is widened to whole units.
        """
        return self._get_source_offset(start, False), self._get_source_offset(stop, True)

    def _get_source_offset(self, position: int, rounds_up: bool) -> int:
        text, starts, _, positions, offsets = self.content
        unit = bisect_right(starts, position) - 1
        start, stop = self.get_span(unit, unit + 1)
        if position in (starts[unit], len(text)):
            return stop if position == len(text) else start
        if not positions:
            return stop if rounds_up else start
        index = bisect_right(positions, position) - 1
        offset = min(
            [offsets[index] + position - positions[index], *offsets[index + 1 : index + 2]]
        )
        return min(max(offset, start), stop)

    def _format_lines(self, start: int, stop: int) -> list[str]:
        """Return the prose of units `start` to `stop`, with a label where the speaker changes."""
        if not self.units.layout.speakers:
            return self.units.prose[start:stop]
        texts, previous_speaker = [], ""
        for index in range(start, stop):
            lines = []
            for speaker, speech in self.list_turns(index):
                has_label = speaker and speaker != previous_speaker
                lines.append(f"{speaker}: {speech}" if has_label else speech)
                previous_speaker = speaker
            texts.append("\n".join(lines))
        return texts


def _join_lines(lines: Sequence[str]) -> tuple[str, list[int]]:
    """Return `lines` joined by line feeds, and the offset of each in that text."""
    return "\n".join(lines), list(accumulate([len(line) + 1 for line in lines[:-1]], initial=0))


def merge_time_ranges(times: Sequence[Times]) -> Times:
    """Return the smallest range that covers all `times`, which may overlap."""
    return min(start for start, _ in times), max(end for _, end in times)
