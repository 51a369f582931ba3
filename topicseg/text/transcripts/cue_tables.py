"""Read a CSV or TSV table with a cue per row, as Whisper and spreadsheets write it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from topicseg.runtime.errors import TopicsegError
from topicseg.text.transcripts import CueList
from topicseg.text.transcripts.timeline import (
    SourceCue,
    convert_from_milliseconds,
    is_in_milliseconds,
    parse_time,
)

_COLUMN_NAMES = frozendict(
    start=r"(?:start|begin)(?:time|timecode)?(?:s|sec|seconds|ms)?|offset|from|time(?:stamp|code)?",
    end=r"(?:end|stop)(?:time|timecode)?(?:s|sec|seconds|ms)?|to",
    duration=r"dur(?:ation)?(?:s|sec|seconds|ms)?",
    text=r"text|transcript|word|caption|subtitle|utterance",
    speaker=r"speaker(?:name|id|label)?|name",
    id=r"(?:doc(?:ument)?)?id|doc(?:ument)?|file(?:name)?",
)
_TEXT_NAMES = frozenset(_COLUMN_NAMES["text"].split("|"))
_LINE = re.compile(r"[^\r\n]++")
_IGNORED_IN_HEADER = ' \xa0"_()[]-'
_MAX_LINES_TO_HEADER, _SAMPLE_ROWS, _PREFIX_CHARS = 20, 5, 10_000


def _find_table_header(prefix: str) -> tuple[int, str, dict[str, int], list[str]] | None:
    """Return the end offset, delimiter, column indices and cells of the header of a cue table."""
    header_stop = max(map(prefix.rstrip().rfind, "\r\n"))  # a row follows the header
    for line in islice(_LINE.finditer(prefix, 0, header_stop), _MAX_LINES_TO_HEADER):
        # Every text passes through here, so prose must be ruled out without a regex scan.
        normalized = line[0].lower()
        for character in _IGNORED_IN_HEADER:
            normalized = normalized.replace(character, "")
        for delimiter in filter(normalized.__contains__, "\t;,|"):
            cells = normalized.split(delimiter)
            if _TEXT_NAMES.isdisjoint(map(str.strip, cells)):
                continue
            columns = {
                field: index
                for field, pattern in _COLUMN_NAMES.items()
                for index, cell in reversed(list(enumerate(cells)))
                if re.fullmatch(pattern, cell.strip())
            }
            # A row that starts with `|` is part of a Markdown document.
            if "start" in columns and "text" in columns and not line[0].startswith("|"):
                rows = islice(_split_rows(prefix, line.end(), delimiter), _SAMPLE_ROWS)
                if any(_is_cue_row(_select_cells(row, columns)) for _, row in rows):
                    return line.end(), delimiter, columns, cells
    return None


def _select_cells(row: Sequence[str], columns: dict[str, int]) -> dict[str, str]:
    return {field: row[index] if index < len(row) else "" for field, index in columns.items()}


def _is_cue_row(cells: dict[str, str]) -> bool:
    """Return whether a row of a table is a cue, and not a dated or named document."""
    has_end = "end" in cells or "duration" in cells
    time_pattern = r"-?\d[\d:;.,' \xa0\u202fE+]*+s?" if has_end else r"\d++:[\d:;.,]++|0[\d.,]*+"
    is_document = "id" in cells and not (has_end and cells["id"].strip().isdecimal())
    return bool(re.fullmatch(time_pattern, cells["start"].strip())) and not is_document


def _split_rows(source: str, offset: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the offset and cells of each non-blank row from `offset` on.

    The csv module misreads both tools: Whisper does not quote a text that starts with a quotation
    mark, and whisper.cpp escapes with backslashes.
    """
    separator = re.escape(delimiter)
    cell_pattern = re.compile(
        rf"""(?: \ *+ " ( (?: [^"\\\r\n]++ | "" | \\"(?![{separator}]\d|[\r\n]|\Z) | \\\\?
                         | [\r\n]++(?!"?[\d:.,]++"?[{separator}]) )*+ ) " \ *+
               | ( [^{separator}\r\n]*+ ) )
            ( [{separator}] | [\r\n]++ | \Z )""",
        re.VERBOSE,
    )
    row: list[str] = []
    for match in cell_pattern.finditer(source, offset):
        quoted, bare, terminator = match.groups()
        row.append(bare if quoted is None else re.sub(r'["\\](["\\])', r"\1", quoted))
        if terminator != delimiter:
            if any(map(str.strip, row)):
                yield offset, row
            offset, row = match.end(), []


def is_cue_table(source: str) -> bool:
    """Return whether `source`, a text or its prefix, has a header with a start and a text."""
    return _find_table_header(source[:_PREFIX_CHARS]) is not None


def read_cue_table(source: str) -> CueList:
    """Return the cues in the table `source`.

    Raises:
        TopicsegError: A start or an end is not a time.
    """
    if (header := _find_table_header(source[:_PREFIX_CHARS])) is None:
        return CueList([])
    header_end, delimiter, columns, names = header
    offsets, rows = [], []
    for offset, row in _split_rows(source, header_end, delimiter):
        if columns["text"] == len(names) - 1:  # the text may contain unquoted delimiters
            row[len(names) - 1 :] = [delimiter.join(row[len(names) - 1 :]).rstrip(delimiter)]
        cells = _select_cells(row, columns)
        # Concatenated files repeat the header. A row of units or a footer has no text.
        is_header = re.fullmatch(_COLUMN_NAMES["start"], cells["start"].strip().lower())
        if not is_header and (cells["text"].strip() or cells["start"][:1].isdecimal()):
            offsets.append(offset)
            rows.append(cells)
    end_field = "end" if "end" in columns else "duration"
    times = _normalize_numbers([row.get(key, "") for row in rows for key in ("start", end_field)])
    cues = []
    for offset, cells, start, end in zip(offsets, rows, times[::2], times[1::2], strict=True):
        try:
            origin = parse_time(start) if end_field == "duration" else 0
            cue = SourceCue(
                offset, parse_time(start), origin + parse_time(end or "nan"), cells["text"]
            )
        except ValueError:
            raise TopicsegError(
                f"line {len(source[:offset].splitlines()) + 1}: the start {start!r:.30} or the end "
                f"{end!r:.30} is not a time; use milliseconds, seconds, or the format 0:01:05.5"
            ) from None
        cue.speaker = cells.get("speaker", "").strip()
        cues.append(cue)
    is_clock = any(":" in time for time in times)
    is_integer = all(cue.start.is_integer() for cue in cues)
    is_named = names[columns["start"]].endswith("ms")
    if is_named or (is_integer and not is_clock and is_in_milliseconds(cues, is_expected=True)):
        convert_from_milliseconds(cues)
        return CueList(cues)
    return CueList(cues, has_known_unit=is_clock)


def _normalize_numbers(cells: list[str]) -> list[str]:
    """Return the times `cells`, in table order, without digit grouping and with decimal points."""
    cells = [re.sub(r"[\s']", "", cell) for cell in cells]
    # `4,000` ms and `4.000` s are the same time, unless a later `8` shows that these are seconds.
    first = next((index for index, cell in enumerate(cells) if re.search("[.,]", cell)), len(cells))
    grouped = r"[1-9]\d{0,2}(?:[.,]\d{3})+|"
    if all(re.fullmatch(grouped, cell) for cell in cells[first:]):
        return [re.sub("[.,]", "", cell) for cell in cells]
    return [re.sub(r"[.,](?=.*[.,])", "", cell).replace(",", ".") for cell in cells]
