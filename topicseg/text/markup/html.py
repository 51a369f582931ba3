"""Extract the main content of an HTML page: headings, paragraphs, lists, tables and code."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from topicseg.text.markup import html_tokens
from topicseg.text.markup.blocks import BlockSequence
from topicseg.text.markup.fragments import Block, BlockKind, Fragment, Role, make_marker
from topicseg.text.markup.html_tokens import BLOCK_TAGS, ENTITY, HEADING_TAGS, Element, HtmlEvent

_NON_PROSE_TAGS = {
    "annotation", "audio", "button", "canvas", "dialog", "iframe", "nav", "noscript", "object",
    "rt", "select", "svg", "template", "textarea", "video",
}  # fmt: skip
# Tags, roles, classes and ids that identify boilerplate, except on an inline element.
_BOILERPLATE_NAMES = {
    "banner", "breadcrumb", "breadcrumbs", "complementary", "contentinfo", "docnav", "menu", "nav",
    "nav-panel", "navbar", "navbox", "navfooter", "navheader", "navigation", "pagination", "search",
    "site-header", "toc", "ttc",
}  # fmt: skip
# These also name content, such as a restaurant's menu.
_AMBIGUOUS_NAMES = {"menu", "navigation", "search"}
_NOTE_NAME = re.compile(r"admonition|callout|note|warning|caution|\btip\b")  # of an `<aside>`
# The ids of the lists that rustdoc repeats on the page of every type.
_GENERATED_LIST_IDS = ("blanket-implementations-list", "synthetic-implementations-list")
# Whole class names, in their common spellings, of widgets around an article.
_WIDGET_CLASS = re.compile(
    r"""  (?: (?:site|page|global|main|left|right|primary|secondary) [-_]* )? (?: sidebar | footer )
          (?: [-_]+ (?: area | bottom | container | inner | links | outer | widgets? | wrap\w* ) )?
        | (?: (?:article|entry|post|social) [-_]* )? (?: shar(?:e|ing|edaddy) | social )
          (?: [-_]* (?: bar | box | buttons? | icons | links | tools ) )?
        | (?: jp- )? related [-_]* (?: articles | content | links | posts | stories )
        | newsletter [-_]* (?: box | form | signup )
        | advert(?:isement)? | ads? [-_]* (?: container | slot )
        | (?: cookies? | consent ) [-_]* (?: banner | bar | consent | notice | popup )""",
    re.VERBOSE,
)
# These identify boilerplate on an inline element too.
_NAVIGATION_AID_NAMES = {
    "copiable-anchor", "copiable-link", "hash-link", "headerlink", "hideme", "mw-editsection",
    "screen-reader-text", "skip-link", "sr-only", "viewcode-link", "visually-hidden",
}  # fmt: skip
_INLINE_TAGS = {"a", "b", "code", "em", "i", "kbd", "span", "strong"}
_CODE_TAGS = {"code", "kbd", "samp", "tt"}
_LIST_TAGS = {"ul", "ol"}
_DISPLAY_NONE = re.compile(r"display\s*:\s*none")
# Removed with its list of links; otherwise it would become the parent of the following sections.
_TOC_HEADING = re.compile(r"\s*(?:table of contents|on this page|table des matières):?\s*", re.I)
_NAVIGATION_TEXT = re.compile(
    r"""\s* (?: (?: read\ more | continue\ reading | back\ to\ top | edit\ this\ page
                  | skip\ to\ (?:main\ )? content ) \W*
              | (?: next | previous ) :\ .{1,200} ,\ up:\ .{1,200} )   # Texinfo""",
    re.IGNORECASE | re.VERBOSE,
)
_LAYOUT_TABLE_FRACTION = 0.8  # a long table with more of the page's text is used for layout,
_LAYOUT_ROW_CHARS = 500  # if its rows are longer than this on average
_MAX_CELL_SPAN = 100
_MAX_WIDGET_CHARS, _MAX_LABEL_CHARS = 300, 80
_ENTITY_OR_WHITESPACE = re.compile(rf"({ENTITY.pattern}| [ \t\r\n\f]+|[\t\r\n\f][ \t\r\n\f]*)")


def parse_html(source: str) -> BlockSequence:
    """Return the main content of the page `source`. Raises `TopicsegError` if it is malformed."""
    return BlockSequence(extract_html_blocks(source))


def extract_html_blocks(source: str, base_offset: int = 0) -> list[Block]:
    """Return the blocks of the main content of `source`.

    Args:
        source: An HTML page or fragment.
        base_offset: The offset of `source` in an enclosing document, added to every offset.

    Raises:
        TopicsegError: `source` is malformed.
    """
    events = html_tokens.tokenize_html(source)
    builder = _BlockBuilder(events[0].element.char_count)
    menu_titles = set()  # the index of each block that precedes a skipped list
    for event in _select_main_content(events):
        if event.kind == "skip":
            menu_titles.add(len(builder.blocks) - 1)
        else:
            builder.add_event(event, base_offset + event.start)
    blocks = builder.blocks
    levels = [*(block.level or math.inf for block in blocks), 1]
    # Such a heading is removed if its section is now empty.
    empty_sections = {i for i in menu_titles if i >= 0 and 1 < blocks[i].level >= levels[i + 1]}
    return [
        block
        for index, block in enumerate(blocks)
        if index not in empty_sections and not _is_navigation(block)
    ]


def _is_navigation(block: Block) -> bool:
    pattern = _TOC_HEADING if block.kind == "heading" else _NAVIGATION_TEXT
    return block.kind in ("heading", "prose") and bool(pattern.fullmatch(block.text))


def _select_main_content(events: list[HtmlEvent]) -> Iterator[HtmlEvent]:
    """Yield the events inside the main element, or else the root, without boilerplate.

    A "skip" event replaces each list that is boilerplate.
    """
    root = events[0].element
    elements = (event.element for event in events if event.kind == "open")
    candidates = (element for element in elements if _is_main_element(element, root))
    main = max(candidates, key=lambda element: element.char_count, default=root)
    is_inside, skipped = False, None
    open_counts: Counter[str] = Counter()
    for event in events:
        element = event.element
        if element is main and event.kind != "text":
            is_inside = event.kind == "open"
        elif skipped is not None:
            skipped = None if element is skipped and event.kind == "close" else skipped
        elif is_inside and event.kind == "open" and _is_boilerplate(element, main, open_counts):
            skipped = element
            if element.tag in _LIST_TAGS or element.attributes.get("id") in _GENERATED_LIST_IDS:
                yield event._replace(kind="skip")
        elif is_inside:
            if event.kind != "text":
                open_counts[element.tag] += 1 if event.kind == "open" else -1
            yield event


def _is_main_element(element: Element, root: Element) -> bool:
    """Return whether `element` is marked as main and is too large to be a mislabelled banner."""
    is_marked = "main" in (element.tag, element.attributes.get("role"))
    return is_marked and 10 * element.char_count > root.char_count - root.link_char_count


def _is_boilerplate(element: Element, main: Element, open_counts: Counter[str]) -> bool:
    """Return whether to skip `element`. `open_counts` counts its ancestors by tag."""
    tag, attributes, char_count = element.tag, element.attributes, element.char_count
    if tag == "button" and attributes.keys() & {"aria-controls", "aria-expanded"}:
        # Inside a heading, the button is the title of a collapsible section.
        return not any(open_counts[heading] for heading in HEADING_TAGS)
    is_in_sentence = tag == "button" and open_counts["p"] and element.precedes_text
    is_non_prose = tag in _NON_PROSE_TAGS and not is_in_sentence
    if is_non_prose or _is_hidden(element) or attributes.get("id") in _GENERATED_LIST_IDS:
        return True
    # A container with most of the text is content, regardless of its class or `aria-hidden`.
    unlinked_count = char_count - element.link_char_count
    has_most_text = 2 * unlinked_count > main.char_count - main.link_char_count
    if has_most_text and (element.heading_count or tag in ("div", "body")):
        return False
    names = f"{tag} {attributes.get('role')} {attributes.get('class')}".lower().split()
    if tag in ("div", "ul", "table") and not element.heading_count:  # other ids name sections
        names.append(str(attributes.get("id")).lower())
    if element.heading_count and element.paragraph_count and 0.8 * char_count < unlinked_count:
        names = [name for name in names if name not in _AMBIGUOUS_NAMES]
    is_page_level = not (open_counts["article"] or main.tag)
    is_link_list = element.link_char_count > 0.9 * char_count
    has_code = element.has_preformatted or element.is_preformatted
    is_menu = tag in _LIST_TAGS or (tag == "div" and element.link_count > 2 and not has_code)
    is_pager = tag in BLOCK_TAGS and element.has_pager_link and char_count < _MAX_WIDGET_CHARS
    return (
        not _NAVIGATION_AID_NAMES.isdisjoint(names)
        or (attributes.get("aria-hidden") == "true" and not _is_collapsible(element))
        or (tag not in _INLINE_TAGS and not _BOILERPLATE_NAMES.isdisjoint(names))
        or (tag not in _INLINE_TAGS and any(map(_WIDGET_CLASS.fullmatch, names)))
        or (tag == "form" and char_count < _MAX_WIDGET_CHARS and not has_most_text)
        or (tag == "aside" and is_page_level and not _NOTE_NAME.search(" ".join(names)))
        or (tag == "header" and is_page_level and (is_link_list or not element.heading_count))
        or (is_menu and is_link_list and 2 * char_count < main.char_count)
        or (is_pager and 2 * element.link_char_count > char_count and not element.heading_count)
        or (tag == "a" and attributes.get("class") in ("src", "src rightside"))  # rustdoc
        or (tag == "span" and attributes.get("class") == "rightside")  # its version labels
        or (tag == "a" and char_count == 1 and str(attributes.get("href"))[:1] == "#")
    )


def _is_hidden(element: Element) -> bool:
    """Return whether `element` is hidden, and not merely until a script or a click reveals it."""
    attributes = element.attributes
    is_streamed = str(attributes.get("id")).startswith("S:")  # by React's server renderer
    if element.tag in ("html", "body") or is_streamed or _is_collapsible(element):
        return False
    return "hidden" in attributes or bool(_DISPLAY_NONE.search(attributes.get("style") or ""))


def _is_collapsible(element: Element) -> bool:
    role, hidden = element.attributes.get("role"), element.attributes.get("hidden")
    return role in ("tabpanel", "region") or hidden == "until-found"


class _BlockBuilder:
    """Builds blocks from events. A heading, list item, table or `<pre>` has no nested blocks."""

    def __init__(self, page_char_count: int) -> None:
        self.blocks: list[Block] = []
        self._max_table_chars = max(5000, _LAYOUT_TABLE_FRACTION * page_char_count)
        self._block: Block | None = None
        self._element: Element | None = None  # the open element that forms a single block
        self._kind: BlockKind = "prose"
        self._item_kind: BlockKind = "first_item"
        self._markup_start: int | None = None  # offset of the first start tag since the last text
        self._code_depth, self._is_in_label, self._is_in_trait_method = 0, False, False
        self._structure = _StructureTracker()
        self._markers: list[Fragment] = []  # those that precede the block's first text

    def add_event(self, event: HtmlEvent, start: int) -> None:
        """Process `event`, which is at offset `start` in the enclosing document."""
        element, tag = event.element, event.element.tag
        if event.kind == "text":
            self._add_text(event.text, start)
            return
        is_start_tag = event.kind == "open"
        if is_start_tag and self._markup_start is None:
            self._markup_start = start
        elif not is_start_tag and element.char_count:
            self._markup_start = None
        if tag == "dd" or _is_label(element):
            self._is_in_label = is_start_tag and tag != "dd"
        elif tag == "section":  # rustdoc has a heading for each one-line method of a trait
            is_trait_method = "trait-impl" in str(element.attributes.get("class"))
            self._is_in_trait_method = is_start_tag and is_trait_method
        if tag in _CODE_TAGS:
            self._code_depth += 1 if is_start_tag else -1
        if tag in BLOCK_TAGS and not self._element:
            self._block, self._markers = None, []
            if tag in _LIST_TAGS:
                self._item_kind = "first_item"
            if is_start_tag and (kind := self._classify_container(element)):
                self._element, self._kind = element, kind
        elif self._block and (tag in BLOCK_TAGS or (is_start_tag and self._starts_line(element))):
            role: Role = "text" if tag == "br" else "break"
            self._block.fragments.append(Fragment("\n", start, start, role=role))
        elif self._block and tag == "sup" and is_start_tag and _ends_with_digit(self._block):
            self._block.fragments.append(Fragment("", start, start, display="^"))
        markers = self._structure.read_markers(event, start, self._element is not None)
        (self._block.fragments if self._block else self._markers).extend(markers)
        if element is self._element and not is_start_tag:
            self._element, self._block, self._kind = None, None, "prose"

    def _starts_line(self, element: Element) -> bool:
        """Return whether `element` is a line break, or one of several listings in a `<pre>`."""
        is_listing = element.tag == "code" and "language-" in str(element.attributes.get("class"))
        return element.tag == "br" or (is_listing and self._structure.pre_depth > 0)

    def _classify_container(self, element: Element) -> BlockKind | None:
        """Return the kind of the single block that `element` forms, or None if it forms several.

        A list item or table that contains a heading, is layout. So is a table that contains a
        table, or that only places code or paragraphs side by side.
        """
        if element.tag in HEADING_TAGS:
            return None if self._is_in_trait_method else "heading"
        if element.is_preformatted:
            return "atomic"
        if element.heading_count:
            return None
        if element.tag == "li":
            return self._item_kind
        max_chars = max(self._max_table_chars, _LAYOUT_ROW_CHARS * element.row_count)
        is_listing = element.has_preformatted and element.row_count <= 2
        has_blocks = is_listing or element.row_count == 1 < element.paragraph_count
        is_layout = has_blocks or element.table_count or element.char_count > max_chars
        return "atomic" if element.tag == "table" and not is_layout else None

    def _add_text(self, text: str, start: int) -> None:
        if self._block is None:
            if text.isspace() and not self._structure.pre_depth:
                return
            level = int(self._element.tag[1]) if self._element and self._kind == "heading" else 0
            markup_start = start if self._markup_start is None else self._markup_start
            self._block = Block(self._kind, markup_start, self._markers, level, self._is_in_label)
            self._markers = []
            self.blocks.append(self._block)
            self._item_kind = "item" if self._kind == "first_item" else self._item_kind
        is_verbatim = self._structure.pre_depth > 0
        is_code = is_verbatim or self._code_depth > 0
        for index, part in enumerate(_ENTITY_OR_WHITESPACE.split(text)):
            rendered = part
            if index % 2 and part[0] == "&":  # odd indices are matches of the pattern
                rendered = html_tokens.decode_entity(part)
            elif index % 2 and not is_verbatim:
                rendered = " "
            elif index % 2 and (line_start := max(map(part.rfind, "\r\n")) + 1):
                rendered = part.replace("\r\n", "\n").replace("\r", "\n")
                self._block.fragments.append(make_marker("row", start + line_start))
            if rendered:
                markup_start = start if self._markup_start is None else self._markup_start
                self._block.fragments.append(Fragment(rendered, start, markup_start, is_code))
                self._markup_start = self._markup_start if rendered.isspace() else None
            start += len(part)


def _is_label(element: Element) -> bool:
    """Return whether `element` introduces the next block, like a term or the title of a note."""
    if element.tag != "p":
        return element.tag in ("dt", "summary")
    is_bold = 0 < element.bold_char_count == element.char_count < _MAX_LABEL_CHARS
    return is_bold or str(element.attributes.get("class")).endswith("title")


def _ends_with_digit(block: Block) -> bool:
    return bool(block.fragments) and block.fragments[-1].text[-1:].isdigit()


class _StructureTracker:
    """Converts the tags of lists, tables and `<pre>` elements into markers."""

    def __init__(self) -> None:
        self.pre_depth = 0
        self._item_numbers: list[int | None] = []  # the next one of each open list, if ordered
        self._table: Element | None = None
        self._is_in_header = self._is_in_thead = False
        self._row = self._column = 0
        self._stop_rows: dict[int, int] = {}  # by column, the first row that no cell spans yet

    def read_markers(self, event: HtmlEvent, start: int, is_in_block: bool) -> list[Fragment]:
        """Return the markers for the tag `event` at offset `start`.

        `is_in_block` is false for a list item or table that forms several blocks.
        """
        element, tag, is_start_tag = event.element, event.element.tag, event.kind == "open"
        end_marker = make_marker("end", start + len(f"</{tag}>"))
        if tag in _LIST_TAGS and is_start_tag:
            self._item_numbers.append(_get_count(element, "start") if tag == "ol" else None)
        elif tag in _LIST_TAGS:
            self._item_numbers.pop()
        elif tag == "li" and is_start_tag:
            return [make_marker("item", start, self._get_next_bullet())]
        elif element.is_preformatted:
            self.pre_depth += 1 if is_start_tag else -1
            opening_markers = [make_marker("code", start), make_marker("row", start)]
            return opening_markers if is_start_tag else [end_marker]
        elif tag == "table" and is_start_tag and is_in_block and not element.table_count:
            self._table, self._is_in_header, self._row, self._stop_rows = element, True, 0, {}
            return [make_marker("table", start)]
        elif element is self._table:
            self._table = None
            return [end_marker]
        elif tag == "thead":
            self._is_in_thead = is_start_tag
        elif self._table and is_start_tag and tag == "tr":
            self._row, self._column = self._row + 1, 0
            is_bold = self._row == 1 and element.bold_char_count == element.char_count
            self._is_in_header &= self._is_in_thead or is_bold or not element.data_cell_count
            return [make_marker("header" if self._is_in_header else "row", start)]
        elif self._table and is_start_tag and tag in ("td", "th"):
            return [make_marker("cell", start)] * self._add_cell(element)
        return []

    def _get_next_bullet(self) -> str:
        indentation = "  " * min(len(self._item_numbers) - 1, 10)
        if not self._item_numbers or (number := self._item_numbers[-1]) is None:
            return f"{indentation}- "
        self._item_numbers[-1] = number + 1
        return f"{indentation}{number}. "

    def _add_cell(self, cell: Element) -> int:
        """Move to the column of `cell`, past any spanned ones, and return the distance."""
        previous_column = self._column
        self._column += 1
        while self._stop_rows.get(self._column, 0) > self._row:
            self._column += 1
        stop_row = self._row + min(_get_count(cell, "rowspan"), _MAX_CELL_SPAN)
        for distance in range(min(_get_count(cell, "colspan"), _MAX_CELL_SPAN)):
            self._stop_rows[self._column + distance] = stop_row
        return self._column - previous_column


def _get_count(element: Element, attribute: str) -> int:
    value = element.attributes.get(attribute) or ""
    return int(value) if value.isdecimal() and len(value) < 10 else 1
