"""Read SubRip, WebVTT, SubViewer (`.sbv`), and transcripts with a timestamp before each turn.

pysubs2 reads some of these, but it discards offsets and voices, and parses `<y then z>` as a tag.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise, repeat, zip_longest

from topicseg.runtime.errors import TopicsegError
from topicseg.text.transcripts import CueList
from topicseg.text.transcripts.speakers import is_proper_name
from topicseg.text.transcripts.timeline import SourceCue, parse_time

_TIME = r"-?(?:(?:\d{1,4}:)?\d{1,3}:\d\d?|\d\d;\d\d;\d\d(?=;))(?:[.,:;]\d{1,9})?"
_SECONDS = r"\d{1,6}(?:\.\d{1,9})?s?"
# Teams writes durations in the language of its user interface.
_TIME_UNIT = (
    r"(?:(?:hour|heure|hora|minut[eoi]|second[eoi]?|segundo)s?|(?:Stunde|Minute|Sekunde)n?)"
)
_DURATION = rf"\d{{1,3}} {_TIME_UNIT}(?:,? \d\d? {_TIME_UNIT}){{0,2}}"
_LINE_START = r"(?<![^\r\n])[ \t\ufeff]*+"
_LINE_END = r"[ \t]*+(?![^\r\n])"
_NAME = (
    r"(?![^\r\n]{0,30}\b20\d\d,? )"  # a date
    r"[^\W\d_][\w.,'’@-]{0,40}+(?: (?:[^\Wa-z][\w.,'’-]{0,24}+|van|von|der?|d[aiu])){0,4}"
    r"(?: \([^\W\d][^()\r\n]{0,40}+\))?"
)
_ANY_NAME = r"[^\s\[(](?:[^\s]| (?! )){0,60}?"


def _compile_timing(template: str) -> re.Pattern[str]:
    """Compile a timing line, which has the groups `name`, `start` and `end`."""
    absent_groups = (f"(?P<{group}>)" for group in ("name", "end") if f"<{group}>" not in template)
    return re.compile(_LINE_START + template + "".join(absent_groups))


_START, _END = rf"(?P<start>{_TIME})", rf"(?P<end>{_TIME})"
_SUBRIP = _compile_timing(rf"{_START}[ \t]*+--?>[ \t]*+{_END}(?:[ \t]++\w++:\S++)*+")  # and WebVTT
_CONSOLE = _compile_timing(
    rf"[\[(] ?(?P<start>{_TIME}|{_SECONDS}(?= ?-+>)) ?(?:--?>|[-–]) ?"
    rf"(?P<end>{_TIME}|{_SECONDS}) ?[\])]:?"
)
_SUBVIEWER = _compile_timing(rf"(?P<start>\d++:\d\d:\d\d\.\d++),{_END}{_LINE_END}")
_ZOOM = _compile_timing(rf"\[(?P<name>[^\r\n]{{1,80}}?)\] {_START}(?:\s[AP]M)?{_LINE_END}")
_TEAMS = _compile_timing(rf"(?P<name>{_ANY_NAME}) (?P<start>{_DURATION}){_LINE_END}")
_BRACKETED = _compile_timing(rf"[\[(]{_START}[\])](?::| [-–](?= ))?")
_ALONE = _compile_timing(rf"{_START}{_LINE_END}")
_NAMED = _compile_timing(
    rf"(?:(?P<name>{_NAME}|{_ANY_NAME}(?=  |\t| [\[(]{_TIME}[\])]:)):?(?: [-–|])?[ \t]++)?"
    rf"[\[(]?(?:(?<=  )(?P<wide>))?{_START}(?:[\])]:?|{_LINE_END}|(?(wide)(?= )|(?!)))"
)
_LEADING = _compile_timing(rf"{_START}(?: ?[-–] ?{_END})?(?: [-–|]|:)?(?!\S)")
_RANGE_TIMINGS = (_SUBRIP, _CONSOLE, _SUBVIEWER)
_START_TIMINGS = (_ZOOM, _TEAMS, _BRACKETED, _ALONE, _NAMED, _LEADING)

_MARKDOWN_SYNTAX = re.compile(
    r"""\\(?=[^\w\s]|_|[\r\n]) | !\[[^\[\]\r\n]*+\]\([^()\s]*+\) | (?<=\])\([^()\s]*+\)(?<!:\d\d\))
       | (?<![\w*])(?:\*\*?+|__|`)(?=[^\s*]) | (?<=[^\s*])(?:\*\*?+|__|`)(?![\w*])
       | (?<=\w\ )\*\*(?=\ *+\d) | (?<![^\r\n])[-*+>]\ (?=[^\r\n]{0,60}\d:\d\d)
       | (?<![^\r\n])\#{1,6}\ (?=[^\r\n]{0,60}\d:\d\d[\])*:\ ]*+[\r\n])""",
    re.VERBOSE,
)
_HEADING = re.compile(r"(?<![^\r\n])(#{1,6}) ++([^\r\n]++)")
_ARROW_LINE = re.compile(rf"{_LINE_START}-?\d++:\S{{1,20}} *+-->[^\r\n]*+")
_WEBVTT_METADATA = re.compile(r"(?:NOTE|STYLE|REGION|WEBVTT)(?:\s|$)")
_TEAMS_NOTICE = re.compile(rf"{_DURATION}(?:{_TIME})?|.{{1,60}} (?:started|stopped) transcription")
_NAME_LINE = re.compile(rf"{_ANY_NAME}(?<![.,!?…。])")
_WEBEX_IDENTIFIER = re.compile(rf'{_LINE_START}\d++ "([^\r\n]+)" \(\d++\)\s*+\Z')
_SENTENCE_END = re.compile(r"[.!?。] *+(?![^\r\n])")
_UNPADDED_TIME = re.compile(r"\d:\d:")  # only Teams writes 0:1:5.5
_PREFIX_CHARS, _MAX_TITLE_CHARS = 2000, 500
_HOUR, _DAY = 3600, 86_400


def is_subtitle_text(source: str) -> bool:
    """Return whether `source` is cues after an optional title, and not prose that quotes cues."""
    prefix, _ = _remove_markdown(source[:_PREFIX_CHARS])
    pattern = _detect_timing_pattern(prefix)
    if pattern is None or prefix.lstrip().startswith("WEBVTT"):
        return pattern is not None
    text, _ = _remove_markdown(source)
    timings = _match_lines(pattern, text)
    if not timings or "```" in (title := text[: timings[0].start()]):
        return False
    if pattern in (_NAMED, _LEADING, _TEAMS) and not _is_recording(timings):
        return False
    is_short = len(text) < _PREFIX_CHARS and pattern not in (_ALONE, _LEADING)
    if (timings[0]["end"] or is_short) and len(_HEADING.sub("", title).split()) <= 1:
        return True
    min_count = 2 if timings[0]["name"] else 3
    covers_text = len(timings) >= min_count and 2 * timings[-1].end() > len(text)
    return covers_text and len(title) < max(_MAX_TITLE_CHARS, len(text) / 20)


def _is_recording(timings: Sequence[re.Match[str]]) -> bool:
    """Return whether `timings` are not those of a timetable, track list, recipe, log or verses."""
    text, first = timings[0].string, timings[0]
    starts, has_hours = list(map(_parse_start, timings)), first["start"].count(":") > 1
    # Planned times are round numbers, and measured times are arbitrary.
    is_measured = any(start % (60 if has_hours or first.re is _TEAMS else 5) for start in starts)
    if first.re is _TEAMS:
        return is_measured
    if all(text[left.end() : right.start()].isspace() for left, right in pairwise(timings)):
        return False
    if starts[0] < (_HOUR if has_hours else 60):
        return True
    names = [timing["name"] for timing in timings]
    has_turns = 1 < len(set(names)) < len(names) or (names[0] and "  " in first[0].strip())
    step_count = sum(left < right for left, right in pairwise(starts))
    if has_turns:
        return step_count > 0.7 * (len(starts) - 1)
    has_sentences = 2 * len(_SENTENCE_END.findall(text)) > len(timings)
    has_speakers = all(names) and len(set(names)) > 1
    is_clock = has_hours and starts == sorted(starts)
    is_ascending = step_count == len(starts) - 1
    return is_measured and has_sentences and (is_clock or (has_speakers and is_ascending))


def read_subtitles(source: str) -> CueList:
    """Return the cues in `source`, which may be formatted with Markdown.

    Raises:
        TopicsegError: `source` has no cue, or has a malformed timing line.
    """
    text, get_source_offset = _remove_markdown(source)
    _validate_timings(text)
    pattern = _detect_timing_pattern(text[:_PREFIX_CHARS]) or _detect_timing_pattern(text)
    if pattern is None:
        raise TopicsegError(
            "it has no cue, such as `00:00:01,000 --> 00:00:04,000` above a line of text; "
            "if it is not a transcript, use `markup='plain'`"
        )
    headings = []
    if pattern in _START_TIMINGS:  # in subtitles, `#` marks song lyrics
        headings = [
            (get_source_offset(match.start()), len(match[1]), match[2].strip())
            for match in _HEADING.finditer(text)
        ]
        text = _HEADING.sub(lambda match: " " * len(match[0]), text)
    timings = _match_lines(pattern, text)
    cues = list(_split_cues(timings))
    if timings and pattern is not _TEAMS and not any(cue.speaker for cue in cues):
        _extract_name_lines(cues, timings)
    for cue in cues:
        cue.offset = get_source_offset(cue.offset)
    if cues and pattern in _START_TIMINGS and _is_time_of_day(cues[0].start, pattern):
        _convert_times_of_day(cues)
    return CueList(cues, has_repetitions=True, headings=headings)


def _remove_markdown(source: str) -> tuple[str, Callable[[int], int]]:
    """Return `source` without inline Markdown, and a function from its offsets to the source's."""
    source = source.replace("\xa0", " ")  # occurs in text copied from a web page
    timing = _SUBRIP.search(source, 0, _PREFIX_CHARS)
    if timing and not source.startswith("\\", timing.end()):
        return source, lambda offset: offset
    spans = [match.span() for match in _MARKDOWN_SYNTAX.finditer(source)]
    removed_counts = list(accumulate((stop - start for start, stop in spans), initial=0))
    positions = [start - count for (start, _), count in zip(spans, removed_counts, strict=False)]
    text = _MARKDOWN_SYNTAX.sub("", source)
    return text, lambda offset: offset + removed_counts[bisect_left(positions, offset)]


def _detect_timing_pattern(text: str) -> re.Pattern[str] | None:
    """Return a pattern with end times that occurs in `text`, or else the most frequent one."""
    if pattern := next(
        (pattern for pattern in _RANGE_TIMINGS if _match_lines(pattern, text)), None
    ):
        return pattern
    text = _HEADING.sub("", text)
    counts = {pattern: len(_match_lines(pattern, text)) for pattern in _START_TIMINGS}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _match_lines(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """Return the matches of `pattern` at the starts of lines; `finditer` would try every offset."""
    starts = accumulate(
        [len(line) + 1 for line in text.replace("\r", "\n").split("\n")[:-1]], initial=0
    )
    return list(filter(None, map(pattern.match, repeat(text), starts)))


def _validate_timings(text: str) -> None:
    for line in _match_lines(_ARROW_LINE, text):
        if not _SUBRIP.match(line[0]):
            raise TopicsegError(
                f"line {len(text[: line.end()].splitlines())}: invalid timing "
                f"{line[0].strip()!r:.60}; use the format 00:00:01,000 --> 00:00:04,000"
            )


def _split_cues(timings: Sequence[re.Match[str]]) -> Iterator[SourceCue]:
    """Yield a cue per timing. Blank lines cannot delimit cues: they may be missing or doubled."""
    offset, is_webvtt = 0, any(first.string.lstrip().startswith("WEBVTT") for first in timings[:1])
    for timing, next_timing in zip_longest(timings, timings[1:]):
        stop = next_timing.start() if next_timing else len(timing.string)
        lines = timing.string[timing.end() : stop].splitlines(keepends=True)
        index = len(lines)
        if next_timing and timing.re is _SUBRIP:
            index = _find_identifier(lines, is_webvtt)
        elif next_timing and timing.re is _TEAMS:
            index = _find_teams_header(lines, next_timing["name"])
        body = list(_select_webvtt_payload(lines[:index])) if is_webvtt else lines[:index]
        if timing.re in _START_TIMINGS:
            body = [line for line in body if not _TEAMS_NOTICE.fullmatch(line.strip())]
        end = parse_time(timing["end"]) if timing["end"] else math.nan
        text = "\n".join(filter(None, map(str.rstrip, body)))
        identifier = is_webvtt and _WEBEX_IDENTIFIER.search(timing.string, offset, timing.start())
        name = identifier[1] if identifier else timing["name"] or ""
        yield SourceCue(offset, _parse_start(timing), end, text, name.strip())
        offset = stop - sum(map(len, lines[index:]))


def _find_identifier(lines: list[str], is_webvtt: bool) -> int:
    """Return the index of the next cue's number or name in `lines`, or else `len(lines)`.

    `lines` is the text between two timings; its first item is the rest of the first timing's line.
    """
    index = max((index for index, line in enumerate(lines) if line.strip()), default=0)
    follows_blank = index > 1 and not lines[index - 1].strip()
    precedes_timing = index == len(lines) - 1
    if is_webvtt:
        return index if follows_blank and precedes_timing else len(lines)
    is_number = index > 0 and lines[index].strip().lstrip("\ufeff").isdecimal()
    return index if is_number and (follows_blank or precedes_timing) else len(lines)


def _find_teams_header(lines: list[str], name: str) -> int:
    """Return the index in `lines` of the initials, name and time that Teams puts above a turn."""
    index = len(lines)
    while index and (
        (line := lines[index - 1].strip()) in ("", name)
        or _TEAMS_NOTICE.fullmatch(line)
        or (len(line) <= 2 and line.isupper() and line[0] == name[0] and line.isalpha())
    ):
        index -= 1
    return index


def _select_webvtt_payload(lines: list[str]) -> Iterator[str]:
    """Yield the lines after the timing line, up to the first NOTE, STYLE or REGION block."""
    for previous, line in pairwise(["text", *lines[1:]]):
        if not previous.strip() and _WEBVTT_METADATA.match(line):
            return
        yield line


def _extract_name_lines(cues: Sequence[SourceCue], timings: Sequence[re.Match[str]]) -> None:
    """Read the speakers if every timing has a name on the line below it, or on the line above."""
    text = timings[0].string
    names = [cue.text.partition("\n")[0].strip() if "\n" in cue.text else "" for cue in cues]
    if _are_speakers(
        names, "Speaker 1" in names or bool(_UNPADDED_TIME.match(timings[0]["start"]))
    ):
        for cue, name in zip(cues, names, strict=True):
            cue.speaker, cue.text = name.rstrip(":"), cue.text.partition("\n")[2] or cue.text
        return
    title_lines = text[: timings[0].start()].strip().splitlines()
    last_lines = [cue.text.rpartition("\n")[2] if "\n" in cue.text else "" for cue in cues[:-1]]
    names = [line.strip() for line in (*(title_lines[-1:] or [""]), *last_lines)]
    if timings[0].re is _ALONE and _are_speakers(names, False):
        for previous, cue, name in zip([None, *cues], cues, names, strict=False):
            cue.speaker = name.rstrip(": ")
            if previous and name:
                previous.text = previous.text.rpartition("\n")[0]
                cue.offset = text.rindex(name, 0, cue.offset)


def _are_speakers(names: list[str], is_expected: bool) -> bool:
    """Return whether `names`, a line of each cue or "", are speakers and not speech."""
    names_present = list(filter(None, names))
    proper_name_count = sum(map(is_proper_name, names_present))
    if len(names_present) < 0.9 * len(names) or 2 * proper_name_count < len(names):
        return False
    is_recurring = len(set(names_present)) <= max(0.75 * len(names), is_expected * len(names))
    return is_recurring and all(map(_NAME_LINE.fullmatch, names_present))


def _parse_start(timing: re.Match[str]) -> float:
    """Return the start of `timing` in seconds. Teams writes it as `1 minute 10 seconds`."""
    if timing.re is not _TEAMS:
        return parse_time(timing["start"])
    parts = re.findall(r"(\d+) (..)", timing["start"].lower())
    return float(sum(int(count) * {"mi": 60, "se": 1}.get(unit, _HOUR) for count, unit in parts))


def _is_time_of_day(first_start: float, pattern: re.Pattern[str]) -> bool:
    """Return whether `first_start` is a clock time. A timecode starts at a full hour instead."""
    if pattern is _ZOOM:
        return first_start >= _HOUR
    return first_start >= 6 * _HOUR and first_start % _HOUR >= 60


def _convert_times_of_day(cues: Sequence[SourceCue]) -> None:
    """Count the times from the earliest cue. The clock may wrap after 12 or 24 hours."""
    first_start = cues[0].start
    period = _DAY // 2 if all(_HOUR <= cue.start < 13 * _HOUR for cue in cues) else _DAY
    starts = [(cue.start - first_start + _HOUR) % period for cue in cues]
    origin = min(starts)
    for cue, start in zip(cues, starts, strict=True):
        cue.start, cue.end = start - origin, cue.end - cue.start + start - origin
