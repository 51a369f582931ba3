"""Read the lines of a PDF with PDFium.

Coordinates are in points: x grows along the text, and y upwards.
"""

import ctypes
import logging
import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import accumulate, pairwise
from operator import attrgetter
from threading import Lock
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from topicseg.runtime.errors import TopicsegError

_PDFIUM_LOCK = Lock()  # PDFium is not thread-safe
_MAX_IMAGE_FRACTION = 0.2  # of the pages; fewer may be a cover or illustrations
_MIN_SCANNED_LINES, _STRIP_COUNT, _RENDERED_PIXELS = 5, 8, 1000
_MAX_UNMAPPED_FRACTION = 0.2  # of the characters
_OCR_REMEDY = "add a text layer, e.g. with ocrmypdf"

_WORD = re.compile(r"[^\s\x02\0]+\x02?|\x02")  # PDFium reports a line's final hyphen as U+0002
# TeX's bitmap fonts have no Unicode map. These are the glyphs of its T1 and OT1 encodings.
_TEX_GLYPHS = dict(zip("\x10\x11\x15\x16", "“”–—", strict=True)) | {
    chr(first_code + index): ligature
    for first_code in (0x1B, 0x0B)
    for index, ligature in enumerate("ﬀﬁﬂﬃﬄ")
}
# OT1's text fonts also differ from ASCII. A ligature or an accent within a word identifies one.
_OT1_GLYPHS = _TEX_GLYPHS | dict(
    zip('\x10\x12\x13\x14\x15\x18\x19\x1b\x1c\x7f"\\{|`', "ıˋ´ˇ˘¸ßœø¨”“–—‘", strict=True)
)
_OT1_EVIDENCE = re.compile(r"[\x0b-\x0f][a-z]{2}|(?<=[a-z])[\x12\x13\x7f][aeou\x10]")
_TEX_CODE = re.compile(f"[{re.escape(''.join(_OT1_GLYPHS))}]")
_PRESENTATION_FORM = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]")
_UNMAPPED = re.compile("[\0-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff]")
_ACCENTS = {"ˋ": "\u0300", "ˆ": "\u0302", "ˇ": "\u030c"} | {
    accent: normalize("NFKD", accent)[1] for accent in "´¨˜¸˘˚"
}
_SPACING_ACCENT = re.compile(f"(?<!/)([{''.join(_ACCENTS)}])([aceginorsuyzıACEGINORSUYZ])")
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_BOLD_FONT = re.compile(r"bold|black|demi|heavy|medi(?!um)|(?:cm|sf|ec)(?:ss)?bx|cmb\d", re.I)
_MONOSPACED_FONT = re.compile(r"mono(?!type)|monl|courier|consol|menlo|typewriter|[mfx]tt", re.I)
_SYMBOL_FONT = re.compile(r"CM(?:SY|EX|MI)|MS[AB]M|Symbol")
_MAX_RULES_PER_LINE = 50
_MIN_FONT_SIZE, _MAX_STAMP_SIZE = 2.0, 14.0


# The cosine and sine of the direction, the font size, and whether it is bold and monospaced.
type _TextStyle = tuple[tuple[float, float], float, bool, bool]


class TaggedCell(NamedTuple):
    """A table cell in the structure tree of a page. `row` is unique within the page."""

    row: int
    column: int
    column_count: int
    is_header: bool


class Word(NamedTuple):
    """A run of characters without spaces, in a font of `size` points."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_bold: bool
    is_monospaced: bool
    cell: TaggedCell | None


@dataclass(eq=False)
class Line:
    """Consecutive `words` on one baseline or in one tagged row, on the page with index `page`."""

    words: list[Word]
    page: int

    def __post_init__(self) -> None:
        self.text = " ".join(word.text for word in self.words)
        self.is_tagged_row = self.words[0].cell is not None
        self.left = min(word.left for word in self.words)
        self.right = max(word.right for word in self.words)
        # The word at the middle of the characters, in order of size, is no subscript or initial.
        by_size = sorted(self.words, key=attrgetter("size"))
        stops = list(accumulate(len(word.text) for word in by_size))
        median = by_size[bisect_right(stops, stops[-1] // 2)]
        self.size, self.baseline = round(median.size, 1), median.baseline
        self.is_bold = sum(len(word.text) for word in by_size if word.is_bold) > 0.9 * stops[-1]
        monospaced_count = sum(len(word.text) for word in by_size if word.is_monospaced)
        self.is_monospaced = monospaced_count > 0.8 * stops[-1]

    @cached_property
    def cells(self) -> list[Line]:
        """The parts of the line between gaps that are wider than the font size."""
        pairs = enumerate(pairwise(self.words), 1)
        starts = [index for index, (a, b) in pairs if b.left - a.right > 1.05 * self.size]
        edges = pairwise([0, *starts, len(self.words)])
        return [Line(self.words[a:b], self.page) for a, b in edges] if starts else [self]


def read_pages(data: bytes, name: str) -> list[list[Line]]:
    """Return each page's lines in the PDF `data`, in drawing order. `name` is used in a warning.

    Raises:
        TopicsegError: The file is corrupt, encrypted or scanned, or its fonts have no Unicode map.
    """
    pages, image_pages, has_scanned_text = [], [], False
    try:
        with _PDFIUM_LOCK, pypdfium2.PdfDocument(data) as document:
            for index, page in enumerate(document):
                words = _restore_underscores(list(_read_words(page)), page)
                pages.append(list(_group_words(words, index)))
                if _is_image(page, pages[-1]):
                    image_pages.append(index + 1)
                    has_scanned_text = has_scanned_text or _shows_text(page)
                page.close()
    except pypdfium2.PdfiumError as error:
        raise TopicsegError(
            f"conversion failed ({error}); save it again without a password, "
            "or extract its text, e.g. with pdftotext"
        ) from None
    if has_scanned_text or len(image_pages) > _MAX_IMAGE_FRACTION * len(pages):
        raise TopicsegError(f"pages {image_pages!s:.60} are images; {_OCR_REMEDY} --skip-text")
    text = "".join(line.text for lines in pages for line in lines)
    if not text or text.count("\ufffd") > _MAX_UNMAPPED_FRACTION * len(text):
        raise TopicsegError(f"it has no extractable text; {_OCR_REMEDY} --force-ocr")
    if image_pages:
        message = "%s: pages %.60s are images without paragraphs; for any words, %s --skip-text"
        logging.getLogger(__name__).warning(message, name, image_pages, _OCR_REMEDY)
    return [[line for line in lines if line.text.strip("\ufffd ")] for lines in pages]


def find_body_size(lines: list[Line]) -> float:
    """Return the font size of most characters in `lines`, preferring those that are not code."""
    counts: Counter[float] = Counter()
    for line in lines:
        counts[line.size] += len(line.text) * (1 if line.is_monospaced else 10)
    return max(counts, key=counts.__getitem__)


def _is_image(page: Any, lines: list[Line]) -> bool:
    """Return whether images cover most of `page`, and its `lines` are at most a small stamp."""
    if len(lines) > 2 or any(line.size > _MAX_STAMP_SIZE for line in lines):
        return False
    bounds = [image.get_bounds() for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE])]
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return 2 * area > math.prod(page.get_size())


def _shows_text(page: Any) -> bool:
    """Return whether `page` looks like print: thin dark lines that alternate with light paper."""
    bitmap = page.render(scale=_RENDERED_PIXELS / max(page.get_size()), grayscale=True)
    pixels = np.atleast_3d(bitmap.to_numpy())[..., 0]
    paper = np.median(pixels)
    if paper < 128 or (abs(pixels - paper) < 0.12 * paper).mean() < 0.55:  # a photograph
        return False
    for strip in np.array_split(pixels < 0.75 * paper, _STRIP_COUNT, axis=1):  # tolerates skew
        has_ink = strip.sum(axis=1) > 0.05 * strip.shape[1]
        edges = np.flatnonzero(np.diff(has_ink, prepend=False, append=False))
        heights = edges[1::2] - edges[::2]
        if ((heights > 3) & (heights < 0.03 * _RENDERED_PIXELS)).sum() >= _MIN_SCANNED_LINES:
            return True
    return False


def _restore_underscores(words: list[Word], page: Any) -> list[Word]:
    """Return `words` with the underscores that TeX draws as short rules on the baseline."""
    paths = page.get_objects([pdfium.FPDF_PAGEOBJ_PATH], max_depth=1)
    bounds = (path.get_bounds() for path in paths)
    rules = sorted(((y + top) / 2, x, right) for x, y, right, top in bounds if top - y < 2)
    if not rules:
        return words
    joined: list[Word] = []
    is_open = False  # the last word ends with a rule
    for word in words:
        if is_open and abs(word.left - joined[-1].right) < 0.2 * word.size:
            previous = joined.pop()
            word = previous._replace(text=previous.text + word.text, right=word.right)
        is_open = False
        start = bisect_left(rules, (word.baseline - 0.1 * word.size,))
        stop = bisect_left(rules, (word.baseline + 0.1 * word.size,))
        for _, left, right in rules[start : min(stop, start + _MAX_RULES_PER_LINE)]:
            if abs(left - word.right) < 0.2 * word.size < right - left < 0.6 * word.size:
                word, is_open = word._replace(text=f"{word.text}_", right=right), True
        joined.append(word)
    return joined


def _read_tagged_cells(page: Any) -> dict[int, TaggedCell]:
    """Return the cell of each marked content id in a table, as Word and browsers tag them."""

    def get_type(element: Any) -> str:
        buffer = ctypes.create_string_buffer(8)  # a longer type is not copied
        pdfium.FPDF_StructElement_GetType(element, buffer, len(buffer))
        return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")

    cells: dict[int, TaggedCell] = {}
    tree, row_count = pdfium.FPDF_StructTree_GetForPage(page.raw), 0
    indices = range(pdfium.FPDF_StructTree_CountChildren(tree))
    roots = (pdfium.FPDF_StructTree_GetChildAtIndex(tree, index) for index in indices)
    stack: list[tuple[Any, TaggedCell | None]] = [(root, None) for root in roots if root]
    while stack:
        element, cell = stack.pop()
        indices = range(pdfium.FPDF_StructElement_CountChildren(element))
        # A child is null if it is marked content, or has none on this page, like an empty cell.
        children = [pdfium.FPDF_StructElement_GetChildAtIndex(element, i) for i in indices]
        if get_type(element) == "TR" and len(children) > 1:
            row_count += 1
            is_header = all(get_type(child) == "TH" for child in children if child)
            for column, child in enumerate(children):
                if child:
                    stack.append((child, TaggedCell(row_count, column, len(children), is_header)))
            continue
        stack += [(child, cell) for child in children if child]
        if cell:
            for index in indices:
                cells[pdfium.FPDF_StructElement_GetChildMarkedContentID(element, index)] = cell
    pdfium.FPDF_StructTree_Close(tree)
    cells.pop(-1, None)  # the id of a child that is an element
    return cells


def _read_words(page: Any) -> Iterator[Word]:
    """Yield the words of `page`, with coordinates along and across their own direction."""
    text_page, cells = page.get_textpage(), _read_tagged_cells(page)
    handle, box = text_page.raw, pdfium.FS_RECTF()
    x, y = ctypes.c_double(), ctypes.c_double()

    def get_origin(index: int, cosine: float, sine: float) -> tuple[float, float]:
        pdfium.FPDFText_GetCharOrigin(handle, index, x, y)
        return x.value * cosine + y.value * sine, y.value * cosine - x.value * sine

    styles: dict[bytes, _TextStyle] = {}  # by the address of the text object
    for match in _WORD.finditer(_read_characters(handle)):
        first, last = match.start(), match.end() - 1
        middle = (first + last + 1) // 2
        text_object = pdfium.FPDFText_GetTextObject(handle, middle)
        if not (text_object and (style := styles.get(bytes(text_object)))):
            style = styles[bytes(text_object)] = _read_style(handle, middle)
        direction, size, is_bold, is_monospaced = style
        pdfium.FPDFText_GetLooseCharBox(handle, last, box)
        right = max(box.left * direction[0], box.right * direction[0])
        right += max(box.top * direction[1], box.bottom * direction[1])
        (left, first_y), (_, last_y) = get_origin(first, *direction), get_origin(last, *direction)
        word, baseline = match[0], min(first_y, last_y)
        if abs(first_y - last_y) > 0.25 * size:  # an exponent, a footnote mark or a subscript
            reference_y = (
                last_y if word[0].isdigit() and word[-1].islower() and len(word) > 2 else first_y
            )
            word = "".join(
                char.translate(_SUPERSCRIPTS)
                if get_origin(index, *direction)[1] > min(first_y, reference_y) + 0.25 * size
                else char
                for index, char in enumerate(word, first)
            )
        if size < _MIN_FONT_SIZE:  # a bitmap font has no nominal size
            size = max(_MIN_FONT_SIZE, abs(box.top - box.bottom))
        is_tagged = cells and text_object
        cell = cells.get(pdfium.FPDFPageObj_GetMarkedContentID(text_object)) if is_tagged else None
        left, right = min(left, right), max(left, right)
        yield Word(_normalize_word(word), left, right, baseline, size, is_bold, is_monospaced, cell)


def _read_style(handle: Any, index: int) -> _TextStyle:
    """Return the style of the text object that holds the character at `index`."""
    pdfium.FPDFText_GetMatrix(handle, index, matrix := pdfium.FS_MATRIX())
    angle = math.atan2(matrix.b, matrix.a)
    size = abs(pdfium.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d)
    return (math.cos(angle), math.sin(angle)), size, *_classify_font(_read_font_name(handle, index))


def _read_characters(handle: Any) -> str:
    """Return a character for each index of the text page `handle`, with TeX's fonts decoded."""

    def get_font_address(index: int) -> int | None:
        font = pdfium.FPDFTextObj_GetFont(pdfium.FPDFText_GetTextObject(handle, index))
        return ctypes.cast(font, ctypes.c_void_p).value

    def decode_glyph(match: re.Match[str]) -> str:
        char, index = match[0], match.start()
        is_unmapped = pdfium.FPDFText_HasUnicodeMapError(handle, index) == 1
        if not is_unmapped or _SYMBOL_FONT.search(_read_font_name(handle, index)):
            return char
        if get_font_address(index) in ot1_fonts:
            return _OT1_GLYPHS[char]
        return "•" if char == "\x0f" else _TEX_GLYPHS.get(char, char)  # of the symbol font

    indices = range(pdfium.FPDFText_CountChars(handle))
    codes = np.fromiter(map(partial(pdfium.FPDFText_GetUnicode, handle), indices), "<u4")
    text = codes.clip(max=0x10FFFF).tobytes().decode("utf-32-le", "surrogatepass")
    ot1_fonts = {get_font_address(match.start()) for match in _OT1_EVIDENCE.finditer(text)}
    return _TEX_CODE.sub(decode_glyph, text)


def _read_font_name(handle: Any, index: int) -> str:
    buffer = ctypes.create_string_buffer(256)
    pdfium.FPDFText_GetFontInfo(handle, index, buffer, len(buffer), None)
    return buffer.value.decode("latin-1").rpartition("+")[2]  # without a subset's prefix


@lru_cache
def _classify_font(name: str) -> tuple[bool, bool]:
    """Return whether the font `name` is bold, and whether it is monospaced."""
    return bool(_BOLD_FONT.search(name)), bool(_MONOSPACED_FONT.search(name))


def _normalize_word(word: str) -> str:
    """Expand ligatures, compose accents, and replace unmapped glyphs with U+FFFD."""
    if word.isascii() and word.isprintable():
        return word
    word = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\x02", "-")
    word = _PRESENTATION_FORM.sub(lambda match: normalize("NFKC", match[0]), word)
    word = _SPACING_ACCENT.sub(lambda pair: pair[2].replace("ı", "i") + _ACCENTS[pair[1]], word)
    return _UNMAPPED.sub("\ufffd", normalize("NFC", word))


def _group_words(words: list[Word], page: int) -> Iterator[Line]:
    """Yield the lines that consecutive `words` form."""
    start = largest = 0  # indices into `words`
    for index, word in enumerate(words):
        reference = words[largest]
        distance = abs(word.baseline - reference.baseline) / max(word.size, reference.size)
        row, reference_row = word.cell and word.cell.row, reference.cell and reference.cell.row
        if row != reference_row or (row is None and distance > 0.6):
            yield Line(words[start:index], page)
            start = largest = index
        elif word.size > reference.size:
            largest = index
    if words:
        yield Line(words[start:], page)
