"""Convert a PDF to Markdown: group its lines into headings, paragraphs, lists, code and tables."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

from topicseg.text.language import detect_language
from topicseg.text.markup.blocks import dehyphenate_words
from topicseg.text.markup.pdf_body import select_body_lines
from topicseg.text.markup.pdf_lines import Line, find_body_size, read_pages

_BULLET = re.compile(r"[•◦▪■●○‣∙·*–\ufffd-] ")
_ENUMERATOR = re.compile(r"(?:\(?(?:\d{1,3}|[a-z])[.)]|\[\w{1,8}\]) ")
_SECTION_NUMBER = re.compile(r"(?:\d{1,2}|[A-Z]|[IVX]+)(?:\.\d+)*\.? ")
_TERMINATED = re.compile(r"""[.!?:。！？]["'”’)\]⁰¹²³⁴-⁹]*\Z""")
_CAPTION = re.compile(r"(?:fig(?:ure|\.)|table) ?\d", re.I)
_SUSPENDED_HYPHEN_TAIL = re.compile(r"(?:and|or|to|et|ou) \w+-|(?:und|oder) ")  # pre- and post-war
_CJK = "[\u2e80-\u9fff\uff00-\uff60]"
_UNSPACED_BREAK = re.compile(rf"{_CJK}\n{_CJK}|://\S*[./]\n[a-z\d][\w.-]*/")  # or inside a URL
_DOT_LEADER = re.compile(r"(?: ?\.){5,}+")
# What Markdown would hide or restructure: a tag, or the start of a heading, quotation or fence.
_MARKDOWN_SYNTAX = re.compile(
    r"<(?=[A-Za-z/!?])|^(?:[#>]|`(?=``)|~(?=~~)|\$(?=\$)|\[(?=[^\]\n]*+\]:)|[=-](?=[=-]*+$))", re.M
)
_TAGS_OR_SYNTAX = re.compile(
    rf"(?<!\\)(?:<[A-Za-z/!?][^<>\n]{{0,200}}>)+|{_MARKDOWN_SYNTAX.pattern}", re.M
)
_MAX_HEADING_CHARS = 160
_NEIGHBOR_COUNT = 6  # the lines on each side that determine a column's width
_MAX_INTERRUPTING_BLOCKS = 8

type _Style = tuple[int, int]  # the font size, and the negated depth of the section number


@dataclass
class _Block:
    kind: Literal["prose", "code", "table"]
    lines: list[Line]


def convert_pdf(data: bytes, name: str) -> str:
    """Return the text of the PDF `data` as Markdown. Arguments and errors are `read_pages`'s."""
    lines = select_body_lines(read_pages(data, name))
    layout = _PageLayout(list(_reorder_columns(lines)))
    blocks = layout.group_lines()
    styles = _find_heading_styles(blocks, layout)
    # A style that occurs once, as on a title page, does not add a level.
    ranked = sorted(style for style, count in Counter(filter(None, styles)).items() if count > 1)
    passages = []
    for block, style in zip(blocks, styles, strict=True):
        if block.kind != "prose":
            passages.append((_format_code if block.kind == "code" else _format_table)(block.lines))
        elif style:
            level = min(6, 1 + len(ranked) - bisect_right(ranked, style) + (style in ranked))
            title = re.sub(r"(?<!-)\n", " ", layout.join_lines(block.lines))
            passages.append(f"{'#' * level} {title}")
        else:
            passages.append(layout.join_lines(block.lines))
    text = "\n\n".join(passages)
    joined = dehyphenate_words(passages, text, detect_language(text))
    rows = zip(blocks, passages, joined, strict=True)
    return "".join(
        (re.sub(r"(?<=\S-)\n", "", prose) if block.kind == "prose" else passage) + "\n\n"
        for block, passage, prose in rows
    )


def _find_heading_styles(blocks: list[_Block], layout: _PageLayout) -> list[_Style | None]:
    """Return the style of each of `blocks` that is a heading, and None for the others."""
    styles: list[_Style | None] = []
    for style, group in groupby(blocks, layout.get_heading_style):
        texts = [block.lines[0].text for block in group]
        is_list = len(texts) > 1 and not all(map(_SECTION_NUMBER.match, texts))  # as on a slide
        styles += [None if is_list else style] * len(texts)
    headings = [(i, style, blocks[i].lines[0]) for i, style in enumerate(styles) if style]
    title_style = max((style for _, style, _ in headings), default=(0, 0))
    section_style = max((style for _, style, line in headings if line.page), default=title_style)
    for index, style, line in headings:
        if section_style < style < title_style and not line.text[0].isdigit():
            styles[index] = None  # an author's name would be the parent of every section
    return styles


class _PageLayout:
    """The `lines` of a document, with its body font size, line spacing and column widths."""

    def __init__(self, lines: list[Line]) -> None:
        self._lines, self._body_size = lines, find_body_size(lines)
        spacings = Counter(
            round((above.baseline - below.baseline) / below.size, 1)
            for above, below in pairwise(lines)
            if above.size == below.size == self._body_size and _is_below(below, above)
        )
        self._spacing = max(spacings, key=spacings.__getitem__, default=1.2)
        self._has_code_font = sum(line.is_monospaced for line in lines) < 0.9 * len(lines)
        self._has_bold_headings = sum(line.is_bold for line in lines) <= 0.5 * len(lines)
        self._short_lines = {line for index, line in enumerate(lines) if self._is_short(index)}

    def group_lines(self) -> list[_Block]:
        """Return the blocks. A paragraph continues across columns, pages and footnotes."""
        blocks: list[_Block] = []
        index = 0
        while index < len(self._lines):
            line, is_code = self._lines[index], self._is_code(self._lines[index])
            if (line.is_tagged_row or not is_code) and (
                stop := _find_table_stop(self._lines, index)
            ) > index:
                blocks.append(_Block("table", self._lines[index:stop]))
                index = stop
                continue
            if blocks and self._continues_block(blocks[-1], line):
                blocks[-1].lines.append(line)
            elif not is_code and (position := self._find_interrupted(blocks, line)) is not None:
                # The paragraph moves after the footnotes, so that the next lines continue it.
                blocks.append(blocks.pop(position))
                blocks[-1].lines.append(line)
            else:
                blocks.append(_Block("code" if is_code else "prose", [line]))
            index += 1
        return blocks

    def get_heading_style(self, block: _Block) -> _Style | None:
        """Return a key that is larger for a higher heading, or None if `block` is no heading."""
        first, text = block.lines[0], " ".join(line.text for line in block.lines)
        if block.kind != "prose" or len(text) > _MAX_HEADING_CHARS or _CAPTION.match(text):
            return None
        number = _SECTION_NUMBER.match(text)
        is_bold = self._has_bold_headings and all(line.is_bold for line in block.lines)
        is_emphasized = (is_bold or (number and text.isupper())) and text[-1] not in ".,:;"
        is_heading = first.size > 1.15 * self._body_size or (
            is_emphasized
            and first.size > (0.85 if number else 0.95) * self._body_size
            and not _BULLET.match(text)
        )
        if not is_heading or 2 * sum(map(str.isalpha, text)) < max(4, len(text)):
            return None
        return round(first.size), -number[0].rstrip(". ").count(".") if number else 0

    def join_lines(self, lines: list[Line]) -> str:
        """Return a paragraph's Markdown. A line ending remains after a hyphen or a short line."""
        parts = [
            _BULLET.sub("- ", lines[0].text, 1) if _BULLET.match(lines[0].text) else lines[0].text
        ]
        for above, below in pairwise(lines):
            if above.text[-1] in "-\xad\u2010" and above.text[-2:-1].strip():
                parts.append(" " if _SUSPENDED_HYPHEN_TAIL.match(below.text) else "\n")
            elif (above in self._short_lines and not below.text[0].islower()) or _is_row(below):
                parts.append("\n")
            elif not _UNSPACED_BREAK.search(f"{above.words[-1].text}\n{below.words[0].text}"):
                parts.append(" ")
            parts.append(below.text)
        return _escape_markdown("".join(parts))

    def _is_code(self, line: Line) -> bool:
        is_code_font = self._has_code_font and line.is_monospaced
        return is_code_font and line.size < 1.15 * self._body_size and line.text[0] != "•"

    def _is_short(self, index: int) -> bool:
        """Return whether the first word of the next line would easily fit on line `index`."""
        line = self._lines[index]
        neighbors = self._lines[max(0, index - _NEIGHBOR_COUNT) : index + _NEIGHBOR_COUNT]
        column = [other for other in neighbors if abs(other.left - line.left) < 4 * line.size]
        right = max(other.right for other in column if other.page == line.page)
        word = self._lines[min(index + 1, len(self._lines) - 1)].words[0]
        return line.right + min(word.right - word.left, 8 * line.size) + 2 * line.size < right

    def _continues_block(self, block: _Block, line: Line) -> bool:
        last, size = block.lines[-1], line.size
        if block.kind != "prose":
            return block.kind == "code" and self._is_code(line)
        is_terminated, is_short = (
            bool(_TERMINATED.search(last.text[-8:])),
            last in self._short_lines,
        )
        is_item = bool(_BULLET.match(block.lines[0].text) or _ENUMERATOR.match(block.lines[0].text))
        is_emphasized = last.is_bold or last.size > 1.15 * self._body_size
        if (
            abs(last.size - size) > 0.12 * size
            or (self._is_code(line) and (is_short or is_terminated))
            or (_BULLET.match(line.text) and (line.text[0] != "–" or is_short or is_terminated))
            or (_ENUMERATOR.match(line.text) and (is_item or is_short or is_terminated))
            or (last.is_bold != line.is_bold and (is_short or is_terminated))
            or (
                is_emphasized
                and _SECTION_NUMBER.match(line.text)
                and not line.words[0].text.isalpha()
            )
        ):
            return False
        if not _is_below(line, last):  # in the next column or on the next page
            is_open = not (is_terminated or is_short or is_emphasized or _CAPTION.match(line.text))
            return is_open or (line.text[0].islower() and not (is_terminated or is_emphasized))
        if last.baseline - line.baseline > (max(self._spacing, 1.1) + 0.25) * size:
            return False
        is_indented = line.left > last.left + 0.8 * size and not (is_item and len(block.lines) == 1)
        return not (is_terminated and (is_short or is_indented))

    def _find_interrupted(self, blocks: list[_Block], line: Line) -> int | None:
        """Return the index of the paragraph that `line` resumes after footnotes or a float."""
        if not line.text[0].islower() or line.size != self._body_size:
            return None
        for index in reversed(range(max(0, len(blocks) - _MAX_INTERRUPTING_BLOCKS), len(blocks))):
            block, last = blocks[index], blocks[index].lines[-1]
            is_float = block.kind == "table" or _CAPTION.match(block.lines[0].text)
            if not is_float and last.size >= line.size:
                is_open = not (last in self._short_lines or _TERMINATED.search(last.text[-8:]))
                is_resumed = is_open and last.size == line.size and not _is_below(line, last)
                return index if block.kind == "prose" and is_resumed else None
        return None


def _is_below(line: Line, above: Line) -> bool:
    """Return whether `line` is under `above`, in the same column."""
    is_overlapping = (
        line.left < above.right + 2 * line.size and above.left < line.right + 4 * line.size
    )
    return line.page == above.page and line.baseline < above.baseline and is_overlapping


def _is_row(line: Line) -> bool:
    """Return whether `line` has several cells, other than a bullet or number and its text."""
    is_numbered = _ENUMERATOR.match(line.text) or (
        line.is_bold and _SECTION_NUMBER.match(line.text)
    )
    has_label = len(line.cells[0].words) == 1 and (is_numbered or _BULLET.match(line.text))
    return len(line.cells) > 1 + bool(has_label)


def _find_table_stop(lines: list[Line], start: int) -> int:
    """Return the end of the table that begins at index `start`, or `start` if there is none."""
    if cell := lines[start].words[0].cell:  # a tagged table may continue on the next page
        stop = start
        while stop < len(lines) and (other := lines[stop].words[0].cell):
            if other.is_header and not cell.is_header and lines[stop].text != lines[start].text:
                break
            cell, stop = other, stop + 1
        return stop
    if not _is_row(row := lines[start]):
        return start
    stop, row_count = start + 1, 1
    while stop < len(lines) and (line := lines[stop]).page == row.page and not line.is_tagged_row:
        distance = (lines[stop - 1].baseline - line.baseline) / line.size
        if _is_row(line) and 0 < distance < 3.5:
            row, row_count = line, row_count + 1
        elif not (0 < distance < 1.6 and line.left > row.cells[0].right):  # a wrapped cell
            break
        stop += 1
    return stop if row_count > 1 and len(_find_columns(lines[start:stop])) > 1 else start


def _find_columns(lines: list[Line]) -> list[float]:
    """Return the left edge of each group of horizontally overlapping cells in `lines`."""
    edges: list[float] = []
    right = 0.0
    for cell in sorted((*line.cells for line in lines), key=lambda cell: cell.left):
        if not edges or cell.left > right:
            edges.append(cell.left)
            right = cell.right
        right = max(right, cell.right)
    return edges


def _is_prose(rows: list[Line]) -> bool:
    """Return whether the cells of `rows` are lines of sentences that continue downwards."""
    cells = [*(*row.cells for row in rows[1:])]
    long_count = sum(len(cell.words) > 2 for cell in cells)
    lowercase_count = sum(cell.text[0].islower() for cell in cells)
    terminated_count = sum(cell.text[-1] in ".!?" for cell in cells)
    return (
        long_count > 0.8 * len(cells)
        and lowercase_count >= 0.5 * len(cells)
        and terminated_count <= 0.6 * len(cells)
        and any(". " in f"{cell.text} " for cell in cells)
    )


def _reorder_columns(lines: list[Line]) -> Iterator[Line]:
    """Yield `lines`, but column by column where columns of prose were drawn row by row."""
    start = 0
    while start < len(lines):
        stop = max(start + 1, _find_table_stop(lines, start))
        cells = [*(*line.cells for line in lines[start:stop])]
        if stop - start < 3 or lines[start].is_tagged_row or not _is_prose(lines[start:stop]):
            yield from lines[start:stop]
        else:
            edges = _find_columns(lines[start:stop])
            while stop < len(lines) and _is_below(lines[stop], lines[stop - 1]):
                if len(lines[stop].cells) == 1 and lines[stop].left < edges[1] < lines[stop].right:
                    break
                cells += lines[stop].cells  # a column may be longer than the others
                stop += 1
            yield from sorted(cells, key=lambda cell: bisect_right(edges, cell.left, lo=1))
        start = stop


def _read_rows(lines: list[Line]) -> list[list[str]]:
    """Return the text of each cell, from the tags or else from the positions of `lines`."""
    rows: list[list[str]] = []
    edges = _find_columns(lines)
    column_count = max(
        cell.column_count if (cell := line.words[0].cell) else len(edges) for line in lines
    )
    for line in lines:
        if rows and line.page != lines[0].page and line.text == lines[0].text:
            continue  # a repeated header
        if not rows or line.is_tagged_row or line.left < edges[1] or _is_row(line):
            rows.append([""] * column_count)
        for word in line.words:
            column = word.cell.column if word.cell else bisect_right(edges, word.left) - 1
            previous = rows[-1][column]
            is_hyphenated = previous[-2:-1].isalpha() and previous.endswith("-")
            rows[-1][column] = f"{previous}{'' if is_hyphenated else ' '}{word.text}".lstrip()
    return rows


def _format_table(lines: list[Line]) -> str:
    rows = [
        [_escape_markdown(text).replace("|", "\\|") for text in row] for row in _read_rows(lines)
    ]
    column_count, first_cell = len(rows[0]), lines[0].words[0].cell
    is_numeric = [[any(map(str.isdigit, text)) for text in row] for row in rows]
    has_number_column = any(map(all, zip(*is_numeric[1:], strict=True)))
    has_header = (
        lines[0].is_bold
        or (first_cell and first_cell.is_header)
        or (not any(is_numeric[0]) and (has_number_column or column_count > 2))
    )
    header = rows.pop(0) if has_header else [""] * column_count
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * column_count, *rows))


def _format_code(lines: list[Line]) -> str:
    """Return a fenced code block, whose spaces are derived from the positions of the words."""
    rows, margin = [], lines[0].left
    for above, line in zip([lines[0], *lines], lines, strict=False):
        if line.page != above.page or line.baseline > above.baseline or line.left < margin:
            margin = line.left
        elif above.baseline - line.baseline > 1.9 * line.size:
            rows.append("")
        row, right = "", margin
        longest = max(line.words, key=lambda word: len(word.text))
        width = max((longest.right - longest.left) / len(longest.text), 0.4 * line.size)
        for word in line.words:
            row += " " * min(max(round((word.left - right) / width), bool(row)), 80) + word.text
            right = word.right
        rows.append(row)
    code = "\n".join(rows)
    fence = "`" * (1 + max(map(len, ["``", *re.findall("`+", code)])))
    return f"{fence}\n{code}\n{fence}"


def _escape_markdown(text: str) -> str:
    """Escape Markdown syntax. A tag, like `<file>`, becomes a code span if that is unambiguous."""
    text = _DOT_LEADER.sub(" ...", text)
    pattern = _MARKDOWN_SYNTAX if "`" in text else _TAGS_OR_SYNTAX
    return pattern.sub(lambda match: f"`{match[0]}`" if match[0][1:] else rf"\{match[0]}", text)
