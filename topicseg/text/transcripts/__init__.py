"""Timed transcripts: the cues of every format are cleaned, ordered and grouped into units here."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from topicseg.core.document import Heading, Layout
from topicseg.text.parsed_text import Turn, Units, merge_time_ranges
from topicseg.text.sentences import find_unit_starts
from topicseg.text.transcripts.timeline import SourceCue, order_cues, validate_times
lazy from topicseg.text.transcripts import cue_text
lazy from topicseg.text.transcripts.speakers import assign_speakers

_MIN_PAUSE_SECONDS = 2.0  # between paragraphs


class CueList(NamedTuple):
    """What a format's reader returns.

    Attributes:
        cues: The cues, in source order.
        has_known_unit: Whether the format fixes the time unit, which is otherwise inferred.
        has_tracks: Whether the format may list simultaneous tracks one after the other.
        has_repetitions: Whether a cue may repeat text that is still on the screen.
        headings: The source offset, level and text of each heading between the cues.
        warnings: A message for each part of the source that was omitted.
    """

    cues: Sequence[SourceCue]
    has_known_unit: bool = True
    has_tracks: bool = False
    has_repetitions: bool = False
    headings: Sequence[tuple[int, int, str]] = ()
    warnings: Sequence[str] = ()


def normalize_cues(
    content: CueList, warnings: list[str], retains_all: bool = False
) -> list[SourceCue]:
    """Return the cues in time order, with times in seconds, speakers, and only speech as text.

    Args:
        content: The cues, which are modified in place.
        warnings: Receives a message for each corrected time.
        retains_all: Whether to return every cue. By default, single words are joined into
            phrases and cues without speech are dropped.

    Raises:
        TopicsegError: The times are impossible, or do not form one timeline.
    """
    if not (cues := content.cues):
        return []
    tagged_texts = [cue.text for cue in cues]
    for number, cue in enumerate(cues, 1):
        cue.number = number
        cue_text.remove_markup(cue)
    validate_times(cues, content.has_known_unit, warnings)
    cue_text.join_word_pieces(cues)
    if content.has_repetitions:
        cue_text.remove_repeated_text(cues, tagged_texts)
    assign_speakers(cues)
    for cue in cues:
        cue.text = cue_text.remove_annotations(cue.text)
    if retains_all:
        return order_cues(cues, content.has_tracks, warnings)
    cue_text.join_words(cues)
    # A silent cue matters only if it ends a cue that has no end of its own.
    cues = [
        cue
        for previous, cue in pairwise([cues[0], *cues])
        if cue.text or not previous.end >= 0  # NaN
    ]
    return [cue for cue in order_cues(cues, content.has_tracks, warnings) if cue.text]


class Transcript:
    """The cues of a source that contain speech. A cue is never split, so times are exact.

    Args:
        content: The cues.
        source_length: The number of characters in the source.
        keeps_source_order: Whether the units follow the source even if its cues are not sorted.

    Attributes:
        prose: One cue per line, without speaker labels or sound annotations.
        warnings: A message for each corrected time and omitted part.

    Raises:
        TopicsegError: The times are impossible, or do not form one timeline.
    """

    def __init__(self, content: CueList, source_length: int, keeps_source_order: bool) -> None:
        self.warnings = list(content.warnings)
        self._cues = normalize_cues(content, self.warnings)
        if keeps_source_order:
            self._cues.sort(key=attrgetter("offset"))
        self._headings, self._source_length = content.headings, source_length
        self.prose = "\n".join(cue.text for cue in self._cues)

    def split_units(self, language: str, unit: str | None) -> Units:
        """Return groups of consecutive cues as units. A change of speaker starts a unit.

        `language` and `unit` are as in `find_unit_starts`, except that a pause ends a paragraph.
        """
        pairs = enumerate(pairwise(self._cues), 1)
        turn_starts = {index for index, (previous, cue) in pairs if cue.speaker != previous.speaker}
        offsets = [cue.offset for cue in self._cues]
        titled_cues = [
            (index, level, text)
            for offset, level, text in self._headings
            if (index := bisect_left(offsets, offset)) < len(offsets)
        ]
        first_cues = self._find_first_cues(language, unit) | {index for index, *_ in titled_cues}
        starts = sorted(turn_starts | first_cues)
        groups = [self._cues[start:stop] for start, stop in pairwise([*starts, len(self._cues)])]
        prose = [cue_text.join_speech([cue.text for cue in group]) for group in groups]
        speakers = tuple(group[0].speaker for group in groups)
        times = [merge_time_ranges([(cue.start, cue.end) for cue in group]) for group in groups]
        layout = Layout(
            headings=tuple(
                Heading(bisect_left(starts, index), level, text)
                for index, level, text in titled_cues
            ),
            speakers=speakers if any(speakers) else (),
            times=tuple(times),
        )
        turns = frozendict(
            (Turn(speaker, speech), unit_turns)
            for speaker, speech, group in zip(speakers, prose, groups, strict=True)
            if any(cue.turns for cue in group) and len(unit_turns := _list_turns(group)) > 1
        )
        if offsets == (sorted_offsets := sorted(offsets)):
            return Units([offsets[start] for start in starts], prose, layout, turns=turns)
        edges = [0, *sorted_offsets[1:], self._source_length]
        ranks = [[bisect_left(sorted_offsets, cue.offset) for cue in group] for group in groups]
        spans = [(edges[min(group)], edges[max(group) + 1]) for group in ranks]
        return Units(sorted(start for start, _ in spans), prose, layout, spans=spans, turns=turns)

    def _find_first_cues(self, language: str, unit: str | None) -> set[int]:
        """Return the indices of the cues that are nearest to the start of a unit."""
        if unit == "paragraph":
            ends = [-_MIN_PAUSE_SECONDS, *(cue.end for cue in self._cues)]
            pauses = (cue.start - ends[index] for index, cue in enumerate(self._cues))
            return {index for index, pause in enumerate(pauses) if pause >= _MIN_PAUSE_SECONDS}
        edges = list(accumulate((len(cue.text) + 1 for cue in self._cues), initial=0))
        indices = set()
        for start in find_unit_starts(self.prose, language, unit):
            index = bisect_left(edges, start)
            indices.add(index - (index > 0 and start - edges[index - 1] <= edges[index] - start))
        return indices - {len(self._cues)}


def _list_turns(cues: Sequence[SourceCue]) -> list[Turn]:
    """Return the speech of the normalized `cues`, divided at each change of speaker."""
    parts: list[Turn] = []
    for cue in cues:
        turns = [Turn(name, cue_text.remove_annotations(speech)) for name, speech in cue.turns]
        turns = [turn for turn in turns if turn.speech]
        # The removal of repeated text, or the joining of words, invalidates a cue's turns.
        is_valid = cue_text.join_speech([turn.speech for turn in turns]) == cue.text
        parts += turns if is_valid else [Turn(cue.speaker, cue.text)]
    return [
        Turn(speaker, cue_text.join_speech([turn.speech for turn in group]))
        for speaker, group in groupby(parts, attrgetter("speaker"))
    ]
