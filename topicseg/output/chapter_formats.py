"""Chapter formats for a segmented transcript.

Each `render_*` function is an `OutputFormat.render_document`: it ignores `explain`, and raises
`TopicsegError` if `result` has no times.
"""

import json
import re
from collections.abc import Iterator
from html import escape
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from topicseg.core import TopicsegError
from topicseg.output.captions import escape_markdown, format_timestamp
from topicseg.pipeline.chapter_rules import (
    YOUTUBE_MIN_CHAPTERS,
    YOUTUBE_MIN_SECONDS,
    compute_chapter_times,
    find_time_origin,
)
from topicseg.pipeline.result import SegmentedText, format_count
from topicseg.runtime.logging_setup import escape_control_characters

_YOUTUBE_TITLE_CHARS = 70
_PARAGRAPH_CHARS = 600  # a longer speaker turn continues in a new paragraph
# A YouTube description cannot contain angle brackets, and each timestamp in it becomes a link.
_YOUTUBE_RESERVED = re.compile(r"[<>]|(?<=\d):(?=\d\d)")
_YOUTUBE_REPLACEMENTS = frozendict({"<": "‹", ">": "›", ":": "."})


class _Chapter(NamedTuple):
    start_milliseconds: int
    end_milliseconds: int
    title: str


def _list_chapters(result: SegmentedText) -> list[_Chapter]:
    if len(result) and not result.text.units.layout.times:
        raise TopicsegError(f"{result.id}: it has no times; chapters require a timed transcript")
    # Every chapter format requires a title.
    titles = [title or f"Chapter {number}" for number, title in enumerate(result.titles, 1)]
    return [
        _Chapter(round(1000 * start), round(1000 * end), escape_control_characters(title))
        for (start, end), title in zip(compute_chapter_times(result), titles, strict=True)
    ]


def render_youtube(result: SegmentedText, explain: bool) -> Iterator[str]:
    """Yield YouTube description lines, or raise `TopicsegError` if YouTube would reject them."""
    chapters = _list_chapters(result)
    min_seconds = min((end - start for start, end, _ in chapters), default=0) / 1000
    if len(chapters) < YOUTUBE_MIN_CHAPTERS or min_seconds < YOUTUBE_MIN_SECONDS:
        raise TopicsegError(
            f"{result.id}: YouTube needs {YOUTUBE_MIN_CHAPTERS} or more chapters of at least "
            f"{YOUTUBE_MIN_SECONDS} s; got {format_count(len(chapters), 'chapter')}, the shortest "
            f"{min_seconds:g} s; request more (in Python, youtube=True), or use another `format`"
        )
    for start, _, title in chapters:
        yield f"{_format_short_time(start)} {_format_youtube_title(title)}\n"


def _format_youtube_title(title: str) -> str:
    title = _YOUTUBE_RESERVED.sub(lambda match: _YOUTUBE_REPLACEMENTS[match[0]], title)
    if len(title) <= _YOUTUBE_TITLE_CHARS:
        return title
    return title[:_YOUTUBE_TITLE_CHARS].rsplit(" ", 1)[0][: _YOUTUBE_TITLE_CHARS - 1] + "…"


def render_vtt(result: SegmentedText, explain: bool) -> Iterator[str]:
    """Yield `result` as WebVTT, with one cue per chapter."""
    yield "WEBVTT\n"
    for number, (start, end, title) in enumerate(_list_chapters(result), 1):
        yield f"\n{number}\n{_format_vtt_time(start)} --> {_format_vtt_time(end)}\n"
        yield f"{escape(title, quote=False)}\n"


def render_ffmetadata(result: SegmentedText, explain: bool) -> Iterator[str]:
    """Yield `result` as an FFmpeg metadata file."""
    yield ";FFMETADATA1\n"
    for start, end, title in _list_chapters(result):
        # FFmpeg reads a backslash at the end of a line as a continuation, even if it is escaped.
        escaped = re.sub(r"[=;#\\]", r"\\\g<0>", title) + " " * title.endswith("\\")
        yield f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={end}\ntitle={escaped}\n"


def render_podcast(result: SegmentedText, explain: bool) -> Iterator[str]:
    """Yield `result` as Podcasting 2.0 JSON chapters."""
    chapters = [
        {"startTime": start / 1000, "endTime": end / 1000, "title": title}
        for start, end, title in _list_chapters(result)
    ]
    fields = {"version": "1.2.0", "chapters": chapters}
    yield json.dumps(fields, ensure_ascii=False, indent=2) + "\n"


def render_transcript(result: SegmentedText, explain: bool) -> Iterator[str]:
    """Yield `result` as Markdown, with a heading per chapter and a paragraph per speaker turn."""
    times = result.text.units.layout.times
    blocks = [f"# {escape_markdown(result.id)}"]
    spans, origin = result.segmentation.spans, find_time_origin(times)
    for (start, _, title), span in zip(_list_chapters(result), spans, strict=True):
        blocks.append(f"## {_format_short_time(start)} {escape_markdown(title)}")
        turns = ((*turn, index) for index in range(*span) for turn in result.text.list_turns(index))
        for speaker, group in groupby(turns, itemgetter(0)):
            label, length = f"**{escape_markdown(speaker)}** " * bool(speaker), None
            for _, speech, index in group:
                if length is None or length > _PARAGRAPH_CHARS:
                    time = _format_short_time(1000 * (times[index][0] - origin))
                    blocks.append(f"{label}({time})")
                    label, length = "", 0
                blocks[-1] += f" {escape_markdown(speech)}"
                length += len(speech) + 1
    yield escape_control_characters("\n\n".join(blocks)) + "\n\n"


def _format_short_time(milliseconds: float) -> str:
    """Return a timestamp without leading zeros, such as 0:00, 12:05 or 1:02:05."""
    return format_timestamp(milliseconds / 1000).removeprefix("00:").removeprefix("0")


def _format_vtt_time(milliseconds: int) -> str:
    return f"{format_timestamp(milliseconds // 1000)}.{milliseconds % 1000:03}"
