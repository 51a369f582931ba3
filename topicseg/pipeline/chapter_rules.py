"""Chapters: segments that tile a recording, within limits on their duration."""

import logging
import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from topicseg.core import TopicsegError
from topicseg.core.document import Times
from topicseg.pipeline.arguments import InputUnits
from topicseg.pipeline.duration_limits import DurationLimits
from topicseg.pipeline.inputs import read_inputs
from topicseg.pipeline.pipeline import Pipeline
from topicseg.pipeline.result import SegmentedText
from topicseg.runtime.arrays import Float64Array, Int64Array
from topicseg.segmenters import Segmenter
from topicseg.segmenters.decoding import DecodingConstraints
from topicseg.text import ParsedText
from topicseg.text.transcripts.timeline import format_time

YOUTUBE_MIN_CHAPTERS, YOUTUBE_MIN_SECONDS = 3, 10
DEFAULT_MIN_DURATION_SECONDS = 60
_FALLBACK_MIN_SECONDS = (45, 30, 20, YOUTUBE_MIN_SECONDS, 0)
_HOUR, _MAX_LEAD_IN_SECONDS = 3600, 600
# A pause's bonus grows linearly, up to its maximum at this many seconds above the typical pause.
_LONG_PAUSE_SECONDS, _MAX_PAUSE_BONUS = 8.0, 1.3
_FIRST_WORD = re.compile(r"^[^\W\d_]++(?![\w.])")  # excludes identifiers such as os.path

log = logging.getLogger(__name__)


class UntimedTextError(TopicsegError):
    """A document has no timestamps, so it cannot have chapters."""


class Chapters(SegmentedText):
    """Segments whose `times` partition the recording from 0, and whose titles are capitalized."""

    @property
    def times(self) -> Sequence[Times]:
        return compute_chapter_times(self)

    @cached_property
    def titles(self) -> list[str]:
        if self.titler:
            return super().titles
        return [_FIRST_WORD.sub(_format_first_word, title) for title in super().titles]


def _format_first_word(match: re.Match[str]) -> str:
    return match[0].capitalize() if match[0].islower() else match[0]


def compute_chapter_times(result: SegmentedText) -> list[Times]:
    """Return the start and end of each segment of `result`, in seconds, contiguous from 0."""
    if not len(result):
        return []
    edges = _compute_edges_ms(result.text.units.layout.times)[result.segmentation.edges] / 1000
    return list(pairwise(edges.tolist()))


def find_time_origin(times: Sequence[Times]) -> float:
    """Return the time in `times` at which the recording starts: the first cue's full hour.

    The timecode of a video editor starts at 1:00:00, and that of a broadcast at 10:00:00.
    """
    return min(times, default=(0, 0))[0] // _HOUR * _HOUR


class ChapterPipeline(Pipeline):
    """A copy of `pipeline` that produces chapters. `chapters` documents the other parameters."""

    def __init__(
        self,
        pipeline: Pipeline,
        min_duration: float | None,
        youtube: bool,
        max_duration: float | None = None,
    ) -> None:
        vars(self).update(vars(pipeline))
        self.min_duration, self.max_duration, self.youtube = min_duration, max_duration, youtube
        if self.size_limits:
            raise TopicsegError(
                "chapters take `min_duration`, not `max_chars`, `max_tokens` or `min_chars`"
            )
        for name, value in (("min_duration", min_duration), ("max_duration", max_duration)):
            if value is not None and not (isinstance(value, Real) and 0 <= value < 1e9):
                raise TopicsegError(f"`{name}` must be 0 or more, in seconds; got {value!r}")
        if max_duration is not None and max_duration < (minimum := self._list_min_durations()[-1]):
            raise TopicsegError(
                f"`max_duration` ({max_duration:g}) must be at least the minimum duration "
                f"({minimum:g} s); raise it"
                + ", or lower `min_duration`"
                * (minimum == min_duration)
            )

    def _segment_parsed(self, text: ParsedText) -> SegmentedText:
        if not (times := text.units.layout.times):
            raise UntimedTextError(
                "it has no timestamps; chapters need a transcript with times; if its lines start "
                "with times, use `markup='subtitles'`"
            )
        _warn_about_time_origin(text)
        if not (limits := self._find_limits(text)):
            if text.markup in ("subtitles", "whisper") and self.parser.unit is None:
                # A chapter may have to start at a cue within a sentence.
                parser = replace(self.parser, language=text.language, unit="line")
                text = parser.parse(text.source, text.id)
            if not (limits := self._find_limits(text)):
                raise TopicsegError(self._explain_infeasibility(text))
        document, times = self._analyze_text(text), text.units.layout.times
        starts, ends = np.array(times).T
        pauses = (starts[1:] - np.maximum.accumulate(ends)[:-1]).clip(0)
        constraints = DecodingConstraints(limits.earliest, limits.latest, _score_pauses(pauses))
        decode = self._create_decoder(document)
        explanation = decode(self.segment_count, constraints)
        count = self.segment_count or len(predicted := explanation.segmentation)
        if self.segment_count is None:
            count = min(max(count, limits.counts[0], self._get_min_count()), limits.counts[-1])
            if count != len(predicted):
                explanation = decode(count, constraints.add_preferred_boundaries(predicted))
        segmentation = limits.move_boundaries(explanation.segmentation, count)
        if segmentation != explanation.segmentation:
            explanation = replace(explanation, segmentation=segmentation, segment_topics=())
        return Chapters(self.method, text, document, explanation, self.titler, self.segmenter)

    def _get_min_count(self) -> int:
        return self.segment_count or (YOUTUBE_MIN_CHAPTERS if self.youtube else 1)

    def _list_min_durations(self) -> list[float]:
        """Return the minimum durations to try, longest first. Only the default can be lowered."""
        floor = YOUTUBE_MIN_SECONDS if self.youtube else 0.001
        if self.min_duration is not None:
            return [max(floor, self.min_duration)]
        default = min(DEFAULT_MIN_DURATION_SECONDS, (self.max_duration or math.inf) / 2)
        fallbacks = [seconds for seconds in _FALLBACK_MIN_SECONDS if seconds < default]
        return [max(floor, seconds) for seconds in (default, *fallbacks)]

    def _is_feasible(self, limits: DurationLimits) -> bool:
        if self.segment_count:
            return self.segment_count in limits.counts
        return limits.counts.stop > self._get_min_count()

    def _find_limits(self, text: ParsedText) -> DurationLimits | None:
        """Return the strictest limits that `text` can meet, or None if there are none."""
        edges_ms, durations = _compute_edges_ms(text.units.layout.times), self._list_min_durations()
        if self._get_min_count() == 1 and (total := edges_ms[-1] / 1000) < durations[0]:
            durations.insert(1, total)  # the recording is one chapter
        for seconds in durations:
            limits = DurationLimits(edges_ms, seconds, self.max_duration, self.max_units)
            if not self._is_feasible(limits):
                continue
            if seconds < durations[0]:
                count = self._get_min_count()
                subject = "chapters" if count == 1 else f"{count} chapters"
                log.warning(
                    "%s is too short, or its cues are too long, for %s of %g s or more; "
                    "using a minimum of %g s",
                    text.id, subject, durations[0], seconds,
                )  # fmt: skip
            return limits
        return None

    def _explain_infeasibility(self, text: ParsedText) -> str:
        """Return why no chapters of `text` meet the options, and a change that makes them."""
        edges_ms, count = _compute_edges_ms(text.units.layout.times), self._get_min_count()
        seconds, total = self._list_min_durations()[-1], edges_ms[-1] / 1000
        noun = "chapters" if count > 1 else "chapter"

        def is_feasible(max_duration: float | None) -> bool:
            return self._is_feasible(
                DurationLimits(edges_ms, seconds, max_duration, self.max_units)
            )

        if is_feasible(None):
            required = bisect_left(range(math.ceil(total) + 1), True, key=is_feasible)
            index = np.diff(edges_ms).argmax()
            start, end = edges_ms[index : index + 2] / 1000
            cause = ""
            if end - start > (self.max_duration or 0):
                cause = (
                    f", because no cue starts in the {end - start:g} s after {format_time(start)}"
                )
            return (
                f"no {f'{count} chapters' if self.segment_count else 'chapters'} of {seconds:g} to "
                f"{self.max_duration:g} s can cover its {total:g} s{cause}; "
                f"raise `max_duration` to {required}"
            )
        remedy = "request fewer chapters, or lower `min_duration`"
        if self.max_units and count * self.max_units < len(text):
            remedy = f"raise `max_units` ({self.max_units}), or lower `min_duration`"
        elif count == 1:
            remedy = "lower `min_duration`"
        elif self.segment_count is None:
            remedy = f"YouTube needs {count} of {YOUTUBE_MIN_SECONDS} s or more; use the vtt format"
            remedy += ", or lower `min_duration`" * (seconds > YOUTUBE_MIN_SECONDS)
        if total < count * seconds:
            return f"{total:g} s is too short for {count} {noun} of {seconds:g} s; {remedy}"
        return (
            f"its {len(text)} cues or sentences cannot form {count} {noun} of {seconds:g} s or "
            f"more, because a cue is never split; {remedy}"
        )


def chapters(
    transcript: Path | str | InputUnits,
    method: str | Segmenter | None = None,
    *,
    segment_count: int | None = None,
    min_duration: float | None = None,
    max_duration: float | None = None,
    youtube: bool = False,
    encoding: str | None = None,
    **options: Any,
) -> SegmentedText:
    """Split a transcript into titled chapters, which `render` can write in a chapter format.

    Args:
        transcript: A file's path, a file's content, or timed cues as for `segment_text`.
        method: A system's name or a segmenter instance. The default is `learned`.
        segment_count: The exact number of chapters. By default the system decides.
        min_duration: The minimum duration of a chapter, in seconds. The default is 60, lowered
            with a warning if the recording or the other options require it.
        max_duration: The maximum duration of a chapter, in seconds.
        youtube: Enforce YouTube's rules: at least three chapters, of at least ten seconds each.
        encoding: The file's character encoding. Detected by default.
        **options: The keyword arguments of `segment_text`, except `id` and the limits in
            characters or tokens.

    Returns:
        The sequence of chapters. Their `times` start at 0, and each ends where the next starts.

    Raises:
        TopicsegError: An option is invalid, or the transcript is unreadable, has no timestamps,
            contains several documents, or has no cuts between cues that meet the options.
    """
    base_pipeline = Pipeline(method, segment_count=segment_count, **options)
    pipeline = ChapterPipeline(base_pipeline, min_duration, youtube, max_duration)
    if isinstance(transcript, str) and transcript.strip() and not set(transcript) & set("\r\n{>"):
        transcript = Path(transcript)  # every transcript format contains one of those characters
    if not isinstance(transcript, Path):
        return pipeline.segment_text(transcript)
    inputs = read_inputs([transcript], pipeline.parser, encoding)
    source = next(inputs)
    if next(inputs, None):
        raise TopicsegError(
            f"{transcript}: `transcript` must be one document, not several documents"
        )
    return pipeline.segment(source)


def _warn_about_time_origin(text: ParsedText) -> None:
    first_start = text.units.layout.times[0][0]
    origin = find_time_origin(text.units.layout.times)
    if origin or first_start > _MAX_LEAD_IN_SECONDS:
        message = "%s: the first cue is at %s; chapter times are counted from %s"
        log.warning(message, text.id, format_time(first_start), format_time(origin))


def _compute_edges_ms(times: Sequence[Times]) -> Int64Array:
    """Return 0, the start of each unit after the first, and the last end, in milliseconds.

    The result never decreases, although the times of a corpus may.
    """
    starts, ends = np.array(times).T - find_time_origin(times)
    edges = (
        (np.maximum.accumulate(np.r_[0, starts[1:], ends.max()]) * 1000).round().astype(np.int64)
    )
    edges[-1] = max(edges[-1], 1)
    return edges


def _score_pauses(pauses: Float64Array) -> Float64Array:
    """Return the bonus for a boundary at each gap, from its pause in seconds."""
    typical_pause = 0.5 + np.median(pauses) if len(pauses) else 0
    return _MAX_PAUSE_BONUS * ((pauses - typical_pause) / _LONG_PAUSE_SECONDS).clip(0, 1)
