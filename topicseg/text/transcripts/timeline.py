"""Validate and order the times of a transcript's cues, whatever their format."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import attrgetter

import numpy as np

from topicseg.runtime.errors import TopicsegError
from topicseg.text.parsed_text import Turn

MAX_SECONDS = 10_000_000  # 115 days; a Unix time is above it
_WORDS_PER_SECOND = 2.5
# Speech takes about 0.07 s per character, which is 70 in milliseconds.
_SLOW_SECONDS_PER_CHAR, _IMPOSSIBLE_SECONDS_PER_CHAR = 5, 25
_LONG_CUE_SECONDS, _MAX_CUE_SECONDS = 1000, 3600
_MIN_RATE_SAMPLE = 10  # cues, to outweigh fractional times, which suggest seconds
_JITTER_SECONDS = 5  # overlapping speech is often listed out of order by this much
_MAX_GAP_SECONDS = 300  # between a cue that is out of order and its neighbor in time
MAX_PAUSE_SECONDS = 3000  # a mistyped hour causes a longer one
_MAX_EXACT_FIT_SLACK_SECONDS = 2
_MIN_WINDOW_SECONDS = 15  # Whisper transcribes 30 s at a time
_MAX_COLLISION_FRACTION = 0.1
_MAX_RUN_ALTERNATIONS = 4  # moving a block of cues causes three
_CLOCK_TIME = re.compile(r"(-?)((?:\d{1,4}:)?\d{1,4}:\d\d?|\d\d;\d\d;\d\d)(?:[.,:;](\d{1,9}))?")


@dataclass(slots=True)
class SourceCue:
    """A cue as a reader found it. The functions of this package modify it in place.

    Attributes:
        offset: The character offset of the cue in the source.
        start: The start time, in seconds.
        end: The end time, or NaN if the source has none.
        text: The text, with its tags and leading spaces.
        speaker: The speaker's name, or "".
        number: The position in the source, from 1, for messages.
        turns: The text divided at its speaker labels; it may be empty for a single speaker.
    """

    offset: int
    start: float
    end: float
    text: str
    speaker: str = ""
    number: int = 0
    turns: Sequence[Turn] = ()

    def __str__(self) -> str:
        return f"cue {self.number} ({self.text.strip()[:30]!r})"

    def estimate_end(self) -> float:
        """Return `end`, or if it is missing, the end at a normal speaking rate."""
        if math.isnan(self.end):
            return self.start + len(self.text.split()) / _WORDS_PER_SECOND
        return self.end


def parse_time(value: str | float) -> float:
    """Return a number, or a string such as `1.5`, `1.5s` or `0:00:01,500`, as a float.

    Raises:
        ValueError: `value` is a string of another form.
        TypeError: `value` is neither a number nor a string.
    """
    if not isinstance(value, str):
        return float(value)
    if not (match := _CLOCK_TIME.fullmatch(value := value.strip())):
        return float(value.removesuffix("s"))
    sign, clock, fraction = match.groups("0")
    seconds = 0
    for part in clock.replace(";", ":").split(":"):
        seconds = 60 * seconds + int(part)
    return float(f"{sign}{seconds}.{fraction}")


def format_time(seconds: float) -> str:
    """Return `seconds` as H:MM:SS, for messages."""
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def is_in_milliseconds(cues: Sequence[SourceCue], is_expected: bool = False) -> bool:
    """Return whether the median cue is too slow for times in seconds.

    Less evidence is required if milliseconds are the format's convention (`is_expected`).
    """
    rows = [
        (duration, duration / len(cue.text))
        for cue, successor in zip(cues, [*cues[1:], *cues[-1:]], strict=True)
        if (duration := (successor.start if math.isnan(cue.end) else cue.end) - cue.start) > 0
        and cue.text
    ]
    has_fractions = any(round(cue.start, 3) % 1 for cue in cues)
    if not rows or (has_fractions and len(rows) < _MIN_RATE_SAMPLE):
        return False
    duration, seconds_per_char = np.quantile(rows, 0.5, axis=0, method="lower").tolist()
    is_likely = is_expected or duration >= _LONG_CUE_SECONDS
    threshold = _SLOW_SECONDS_PER_CHAR if is_likely else _IMPOSSIBLE_SECONDS_PER_CHAR
    return bool(seconds_per_char >= threshold)


def convert_from_milliseconds(cues: Sequence[SourceCue]) -> None:
    """Divide the times of `cues` by 1000."""
    for cue in cues:
        cue.start, cue.end = cue.start / 1000, cue.end / 1000


def validate_times(cues: Sequence[SourceCue], has_known_unit: bool, warnings: list[str]) -> None:
    """Convert the times of `cues` to seconds from 0, and discard the ends that are impossible.

    Args:
        cues: The cues, in source order.
        has_known_unit: Whether the format fixes the unit. If not, the speaking rate decides.
        warnings: Receives a message for each correction.

    Raises:
        TopicsegError: A time is out of range, or the times do not advance.
    """
    if not has_known_unit and is_in_milliseconds(cues):
        convert_from_milliseconds(cues)
        if is_in_milliseconds(cues):
            raise TopicsegError(
                "its times are too large for seconds or milliseconds; convert them to seconds"
            )
        warnings.append("its times are read as milliseconds, because of the speaking rate")
    for cue in cues:
        if not abs(cue.start) <= MAX_SECONDS or abs(cue.end) > MAX_SECONDS:
            raise TopicsegError(
                f"{cue} runs from {cue.start:g} to {cue.end:g}, and the limit is {MAX_SECONDS:,}; "
                "use seconds from the start of the recording"
            )
        max_duration = max(_MAX_CUE_SECONDS, _SLOW_SECONDS_PER_CHAR * len(cue.text))
        if cue.end - cue.start > max_duration:
            warnings.append(f"{cue} cannot last until {format_time(cue.end)}; its end is ignored")
        if not 0 <= cue.end - cue.start <= max_duration:
            cue.end = math.nan
        if cue.start < 0:  # occurs in shifted subtitles
            cue.start, cue.end = 0.0, 0.0 if cue.end < 0 else cue.end
    [(start, count)] = Counter(cue.start for cue in cues).most_common(1)
    is_instant = count == len(cues) > 1 and not any(cue.end > start for cue in cues)
    if count > max(2, len(cues) / 2) or is_instant or all(cue.end == 0 for cue in cues):
        subject = "every cue starts" if count == len(cues) else f"{count} of {len(cues)} cues start"
        raise TopicsegError(
            f"{subject} at {format_time(start)}; export it again with timestamps that count from "
            "the start of the recording"
        )


def order_cues(cues: Sequence[SourceCue], has_tracks: bool, warnings: list[str]) -> list[SourceCue]:
    """Return `cues` sorted by start. A missing end becomes the next start, or is estimated.

    Args:
        cues: The cues in source order, after `validate_times`.
        has_tracks: Whether the format may list simultaneous tracks one after the other.
        warnings: Receives a message for each correction.

    Raises:
        TopicsegError: The times restart, so sorting would interleave unrelated speech.
    """
    if not has_tracks:
        # More jumps indicate shuffled cues, not typing errors.
        if 0 < len(_find_backward_jumps(cues)) <= 2 + len(cues) // 20:
            _correct_mistimed_cues(cues, warnings)
        _validate_no_windows(cues)
        _validate_single_timeline(cues)
    ordered = sorted(cues, key=attrgetter("start"))
    for cue, successor in pairwise([*ordered, None]):
        if cue and math.isnan(cue.end):
            cue.end = successor.start if successor else cue.estimate_end()
    ends = accumulate((cue.end for cue in ordered), max)
    for end, cue in zip(ends, ordered[1:], strict=False):
        if cue.start - end > MAX_PAUSE_SECONDS:
            warnings.append(
                f"{cue} follows {format_time(cue.start - end)} of silence; check its time"
            )
    return ordered


def _find_backward_jumps(cues: Sequence[SourceCue]) -> list[int]:
    """Return the indices of the cues that go back by more than jitter, or to the first start."""
    return [
        index
        for index, (left, right) in enumerate(pairwise(cues), 1)
        if right.start < left.start - _JITTER_SECONDS
        or (right.start == cues[0].start < left.start - 1 and right.speaker == cues[0].speaker)
    ]


def _correct_mistimed_cues(cues: Sequence[SourceCue], warnings: list[str]) -> None:
    """Retime each cue that fits between its neighbors in the source better than at its time."""
    ordered = sorted(cues, key=attrgetter("start"))
    ranks = {cue.number: rank for rank, cue in enumerate(ordered)}
    for index in sorted({jump - shift for jump in _find_backward_jumps(cues) for shift in (0, 1)}):
        cue, duration = cues[index], cues[index].estimate_end() - cues[index].start
        left, right = cues[max(0, index - 1) : index], cues[index + 1 : index + 2]
        left_rank = ranks[left[0].number] if left else -1
        right_rank = ranks[right[0].number] if right else len(cues)
        gap_start = left[0].estimate_end() if left else 0.0
        gap = right[0].start - gap_start if right else duration / 2
        is_interruption = any(
            other.speaker != cue.speaker and other.start < cue.end and cue.start < other.end
            for other in (*left, *right)
        )
        if right_rank != left_rank + 1 or is_interruption:
            continue
        if right and cue.start < gap_start < cue.end <= right[0].start:  # only the start is wrong
            start, end = gap_start, cue.end
        elif gap >= duration / 2 and _is_gap_better_fit(ordered, ranks[cue.number], gap):
            start = gap_start + max(0, gap - duration) / 2
            if left and right and math.isnan(cue.end):
                start = max(gap_start, (left[0].start + right[0].start) / 2)
            end = cue.end - cue.start + start
        else:
            continue
        warnings.append(
            f"{cue} starts at {format_time(cue.start)}, out of sequence; "
            f"it is moved to {format_time(start)}, between its neighbors"
        )
        cue.start, cue.end = round(start, 3), round(end, 3)


def _is_gap_better_fit(ordered: Sequence[SourceCue], rank: int, gap: float) -> bool:
    """Return whether `ordered[rank]` fits a gap of `gap` seconds better than its own time."""
    cue = ordered[rank]
    margins = [
        right.start - left.estimate_end()
        for left, right in pairwise(ordered[max(0, rank - 1) : rank + 2])
    ]
    if len(margins) == 1 and margins[0] > _MAX_GAP_SECONDS:
        return True
    duration, slack = cue.estimate_end() - cue.start, round(margins[0] + margins[-1], 3)
    is_exact_fit = min(margins) >= 0 and slack <= min(_MAX_EXACT_FIT_SLACK_SECONDS, duration)
    return gap > duration + slack and not is_exact_fit


def _validate_single_timeline(cues: Sequence[SourceCue]) -> None:
    """Reject ascending runs of cues that collide, alternate or lie far apart once sorted."""
    if not (jumps := _find_backward_jumps(cues)):
        return
    jump_set = set(jumps)
    runs = list(accumulate(index in jump_set for index in range(len(cues))))
    order = sorted(range(len(cues)), key=lambda index: cues[index].start)
    gaps = [cues[right].start - cues[left].estimate_end() for left, right in pairwise(order)]
    max_gap = max(_MAX_GAP_SECONDS, 10 * float(np.median(gaps)))
    alternations: Counter[tuple[int, int]] = Counter()
    collisions, conflicts = [], []
    for (left, right), gap in zip(pairwise(order), gaps, strict=True):
        if runs[left] == runs[right]:
            continue
        first_run, last_run = sorted((runs[left], runs[right]))
        if cues[left].speaker == cues[right].speaker:  # different speakers may talk at once
            alternations[first_run, last_run] += 1
            if 2 * cues[right].start <= cues[left].start + cues[left].estimate_end():
                collisions.append(last_run)
        if gap > max_gap or alternations[first_run, last_run] > _MAX_RUN_ALTERNATIONS:
            conflicts.append(last_run)
    if len(collisions) > _MAX_COLLISION_FRACTION * (len(cues) - max(Counter(runs).values())):
        conflicts += collisions
    if conflicts:
        raise _make_restart_error(cues, jumps[min(conflicts) - 1])


def _validate_no_windows(cues: Sequence[SourceCue]) -> None:
    """Reject times that restart after every few cues, so that no start goes back by much."""
    origin = min((cue.start for cue in cues), default=0)
    restarts = [
        index
        for index, (left, right) in enumerate(pairwise(cues), 1)
        if right.start <= min(left.start, origin + _JITTER_SECONDS)
        and left.end - right.start > _MIN_WINDOW_SECONDS
        and left.speaker == right.speaker
    ]
    if len(cues) > 2 and len(restarts) >= len(cues) / 5:
        ends = [cue.estimate_end() for cue in cues]
        if sum(ends) - sum(cue.start for cue in cues) > 1.5 * (max(ends) - origin):
            raise _make_restart_error(cues, restarts[0])


def _make_restart_error(cues: Sequence[SourceCue], index: int) -> TopicsegError:
    previous, cue = cues[index - 1 : index + 1]
    return TopicsegError(
        f"the times go back from {format_time(previous.estimate_end())} in {previous} to "
        f"{format_time(cue.start)} in {cue}; correct them so that they count from the start "
        "of the recording, or put each part in its own file"
    )
