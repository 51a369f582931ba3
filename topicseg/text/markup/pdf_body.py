"""Select the body of a PDF: remove running headers, page numbers and contents lists."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import pairwise

from topicseg.text.markup.pdf_lines import Line, find_body_size

_PAGE_NUMBER = re.compile(
    r"\W*(?:page )?(?:\d{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))(?: ?(?:/|of) ?\d{1,4})?\W*", re.I
)
_NUMBER = re.compile(r"(?<!\S)\d{1,4}(?![^\s/])")
_CONTENTS_ENTRY = re.compile(r"(?:\. ?){4}\s*(\d{1,4})\Z")
_CONTENTS_TITLE = re.compile(r"(?:table of )?contents|table des matières", re.I)
_MIN_CONTENTS_ENTRIES = 5
_MARGIN_ROW_COUNT = 3


def select_body_lines(pages: list[list[Line]]) -> list[Line]:
    """Return the body lines of `pages` in order, or all lines if no body line remains."""
    body_pages = map(_remove_contents_list, _remove_running_lines(pages))
    return [line for lines in body_pages for line in lines] or [*(*lines for lines in pages)]


def _remove_running_lines(pages: list[list[Line]]) -> list[list[Line]]:
    """Remove page numbers, and the lines that recur at one height in the top or bottom margin."""
    body_size = find_body_size([*(*lines for lines in pages)])
    margins = [_find_margin(lines, sign, body_size) for lines in pages for sign in (1, -1)]
    pages_by_key: defaultdict[Hashable, set[int]] = defaultdict(set)
    for line in (*margin for margin in margins):
        for key in (_round_height(line), line.text), *_build_page_number_keys(line):
            pages_by_key[key].add(line.page)
    min_count = 2 if len(pages) <= 8 else 3  # left and right pages may differ
    body_lines = {*(*lines for lines in pages)} - {*(*margin for margin in margins)}
    body_counts = Counter(map(_round_height, body_lines))
    running_lines, retained_rows = set(), set()
    for margin in margins:
        for line in margin:
            height, numbers = _round_height(line), map(int, re.findall(r"\d+", line.text))
            is_repeated = len(pages_by_key[height, line.text]) >= max(
                min_count, body_counts[height]
            )
            is_number = len(margin) == 1 and _PAGE_NUMBER.fullmatch(line.text)
            if len(line.cells) > 2 and line.text not in retained_rows:
                retained_rows.add(line.text)  # it may be a table's header
            elif is_repeated or (is_number and max(numbers, default=0) <= len(pages)):
                running_lines.add(line)
    heights = {_round_height(line) for margin in margins for line in margin}
    for line in (*lines for lines in pages):  # on a full page, no gap separates the page number
        keys = _build_page_number_keys(line) if _round_height(line) in heights else ()
        if any(len(pages_by_key[key]) >= min_count for key in keys):
            running_lines.add(line)
    return [[line for line in lines if line not in running_lines] for lines in pages]


def _find_margin(lines: list[Line], sign: int, body_size: float) -> list[Line]:
    """Return the top (`sign` 1) or bottom (-1) lines that a gap separates from the rest."""
    ordered = sorted(lines, key=lambda line: -sign * line.baseline)
    for index, (line, inner) in enumerate(pairwise(ordered[: _MARGIN_ROW_COUNT + 1]), 1):
        if line.size > 1.15 * body_size:
            break
        if abs(line.baseline - inner.baseline) > 1.8 * body_size:
            return ordered[:index]
    return ordered if len(ordered) == 1 and sign == 1 else []


def _round_height(line: Line) -> int:
    return round(line.baseline / 2)


def _build_page_number_keys(line: Line) -> Iterator[Hashable]:
    """Yield the line's height with the page offset of each number in it."""
    height = _round_height(line)
    labels = [cell.text for cell in (line.cells[0], line.cells[-1])]
    for number in _NUMBER.finditer(line.text):
        offset = int(number[0]) - line.page
        if any(number[0] in label and _PAGE_NUMBER.fullmatch(label) for label in labels):
            yield height, offset  # beside a page number the text may change, like a chapter's title
        elif not line.is_bold:
            yield height, offset, line.text[: number.start()], line.text[number.end() :]


def _remove_contents_list(lines: list[Line]) -> list[Line]:
    """Remove a page's table of contents: entries with dot leaders and ascending page numbers."""
    entries = [
        (index, int(match[1]))
        for index, line in enumerate(lines)
        if (match := _CONTENTS_ENTRY.search(line.text[-20:]))
    ]
    if len(entries) < _MIN_CONTENTS_ENTRIES or any(a[1] > b[1] for a, b in pairwise(entries)):
        return lines
    start, stop = entries[0][0], entries[-1][0] + 1
    if 3 * len(entries) < stop - start:
        return lines
    while start and lines[start - 1].cells[-1].text.isdecimal():  # a chapter has no leader
        start -= 1
    while stop < len(lines) and lines[stop].cells[-1].text.isdecimal():
        stop += 1
    return [line for line in lines[:start] if not _CONTENTS_TITLE.fullmatch(line.text)] + lines[
        stop:
    ]
