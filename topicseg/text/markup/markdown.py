"""Parse Markdown with markdown-it, extended with formulas, site-generator syntax and offsets."""

import re
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

lazy from markdown_it import MarkdownIt
lazy from markdown_it.rules_block import StateBlock, reference
lazy from markdown_it.rules_inline import StateInline
lazy from markdown_it.token import Token

from topicseg.runtime.errors import TopicsegError
from topicseg.text.markup.blocks import BlockSequence
from topicseg.text.markup.fragments import Block, BlockKind, Fragment, make_marker
lazy from topicseg.text.markup.html import extract_html_blocks
lazy from topicseg.text.markup.html_tokens import BLOCK_TAGS, VOID_TAGS

MAX_CHARACTERS = 16_000_000  # markdown-it is slow and uses much memory

_MAX_BLOCK_NESTING, _MAX_INLINE_NESTING, _MAX_LINK_NESTING = 100, 10, 4
_MAX_PENDING_CHARS = 2000
_LINE_ENDING = re.compile(r"\r\n?|\n")
_FRONT_MATTER = re.compile(
    r"""\s*+ (---|\+\+\+) [ \t]*+ [\r\n]++ (?: [ \t]*+ \# [^\r\n]*+ [\r\n]++ )*+
        (?: [ \t]*+ ["']? [\w.-]++ ["']? \ ? [:=] | \[\w+\] [\r\n] )
        .*? [\r\n] (?: \1 | \.\.\. ) [ \t]*+ (?= [\r\n] | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_FORMULA = re.compile(
    r"""  \$\$ (?: [^$] | \$(?!\$) )++ \$\$ [ \t]*+ (?: [({] [^\n]* )? $
        | \\\[ [ \t]*+ \n (?: [^\\] | \\[^\[\]] )++ \\\] [ \t]*+ $""",
    re.MULTILINE | re.VERBOSE,
)
_EXTENSION = re.compile(
    r"""  \[ \^ [\w-]{1,40} \] :?                                  # footnote marker
        | \A \[ ! \w{1,20} \] | ^ (?: :::++ | !!! ) \ ? \w*+       # admonition type
        | \{\{ [<%] [^{}]*+ \}\} | \{ % [^{}]*+ (?<=%) \}          # Hugo, Liquid""",
    re.MULTILINE | re.VERBOSE,
)
_BARE_URL = re.compile(r"(h(?<!\wh)ttps?://[^\s<>\[\]]*[\w/])")
_BRACKET = re.compile(r"\\.|(?<!`)(`{1,3}+)(?!`).{1,200}?(?<!`)\1(?!`)|[\[\]]")  # or what hides one
_TAG_NAME = re.compile(r"</?(\w*)")
_END_TAG, _BARE_TAG = re.compile(r"</([\w-]++)"), re.compile(r"<([\w-]++)>")
# A `<` that may start a tag, unless it is escaped, or in a code span, link target or autolink.
_TAG_START = re.compile(
    r"""  (?P<literal> \\. | (?<!`) (`++) .{1,1000}? (?<!`) \2 (?!`) | \]\(<
                     | < [\w.+-]++ (?: :// | @ ) [^\s<>]*+ > )
        | < (?= [A-Za-z/!?] )""",
    re.VERBOSE | re.DOTALL,
)
_BLOCK_KINDS: dict[str, BlockKind] = {
    "paragraph_open": "prose", "heading_open": "heading", "table_open": "atomic",
    "fence": "atomic", "code_block": "atomic", "math_block": "atomic",
}  # fmt: skip


def parse_markdown(source: str) -> BlockSequence:
    """Return the blocks of the Markdown document `source`.

    Raises:
        TopicsegError: `source` exceeds `MAX_CHARACTERS` or contains malformed HTML.
    """
    if len(source) > MAX_CHARACTERS:
        raise TopicsegError(
            f"it has {len(source):,} characters, and the limit for Markdown is "
            f"{MAX_CHARACTERS:,}; split it, or use `markup='plain'`"
        )
    return BlockSequence(_MarkdownReader(source).read_blocks())


def is_inert(markdown: str) -> bool:
    """Return whether `markdown` is safe to embed: it has no raw HTML and no unclosed code fence."""
    tokens = _get_standard_parser().parse(f"{markdown}\n\n# end")
    types = {node.type for token in tokens for node in (token, *(token.children or ()))}
    return tokens[-1].type == "heading_close" and not types & {"html_block", "html_inline"}


def escape_raw_html(markdown: str) -> str:
    """Return `markdown` with a backslash before each tag outside code. Verify with `is_inert`."""
    line_starts, offset = _find_line_starts(markdown), 0
    parts: list[str] = []
    for token in _get_extended_parser(_MAX_BLOCK_NESTING).parse(markdown):
        if token.map and token.type in ("paragraph_open", "heading_open", "tr_open", "html_block"):
            start, stop = (line_starts[line] for line in token.map)
            escaped = _TAG_START.sub(lambda match: match["literal"] or r"\<", markdown[start:stop])
            parts += markdown[offset:start], escaped
            offset = stop
    return "".join(parts) + markdown[offset:]


def _find_line_starts(source: str) -> list[int]:
    return [0, *(match.end() for match in _LINE_ENDING.finditer(source)), len(source)]


class _MarkdownReader:
    """Converts markdown-it's tokens into blocks with source offsets."""

    def __init__(self, source: str) -> None:
        self._source, self._line_starts = source, _find_line_starts(source)
        self._tag_names = {*BLOCK_TAGS, *VOID_TAGS, *map(str.lower, _END_TAG.findall(source))}
        self._env: dict[str, Any] = {}  # markdown-it stores link definitions here
        self._blocks: list[Block] = []
        self._depth = 0  # of list items and tables, which absorb their nested blocks
        self._item_kind: BlockKind = "first_item"
        self._table_stop = 0

    def read_blocks(self) -> list[Block]:
        """Return the blocks of the source, without front matter."""
        body = self._source
        if front_matter := _FRONT_MATTER.match(body):
            body = re.sub(r"[^\r\n]", " ", front_matter[0]) + body[front_matter.end() :]
        tokens = _get_extended_parser(_MAX_BLOCK_NESTING).parse(body, self._env)
        for is_html, group in groupby(tokens, lambda token: token.type == "html_block"):
            if is_html:  # adjacent HTML blocks are merged, because a table may contain blank lines
                edges = [self._line_starts[line] for token in group for line in token.map or ()]
                self._add_html(edges[0], edges[-1])
            else:
                for token in group:
                    self._add_token(token)
        return self._blocks

    def _add_token(self, token: Token) -> None:
        start = self._line_starts[token.map[0] if token.map else 0]
        if not self._depth:
            if token.type.endswith("list_open"):
                self._item_kind = "first_item"
            elif token.type == "list_item_open":
                self._blocks.append(Block(self._item_kind, start))
                self._item_kind = "item"
            elif kind := _BLOCK_KINDS.get(token.type):
                level = int(token.tag[1]) if kind == "heading" else 0
                self._blocks.append(Block(kind, start, level=level))
        if token.type == "inline":
            self._blocks[-1].fragments += [*self._read_inline(token), Fragment("\n", start, start)]
        elif token.content:
            self._blocks[-1].fragments += self._read_code(token)
        elif marker := self._read_marker(token, start):
            self._blocks[-1].fragments.append(marker)
        if token.tag in ("li", "table"):
            self._depth += token.nesting

    def _read_marker(self, token: Token, start: int) -> Fragment | None:
        """Return the marker for `token`, at offset `start`, if it is part of a list or table."""
        match token.type:
            case "list_item_open":
                bullet = f"{token.info}." if token.info else "-"
                return make_marker("item", start, f"{'  ' * self._depth}{bullet} ")
            case "table_open":
                self._table_stop = self._line_starts[(token.map or [0])[-1]]
                return make_marker("table", start)
            case "table_close":
                return make_marker("end", self._table_stop)
            case "tr_open":
                is_first = self._blocks[-1].fragments[-1].role == "table"
                return make_marker("header" if is_first else "row", start)
            case "th_open" | "td_open":
                return make_marker("cell", start)
        return None

    def _add_html(self, start: int, stop: int) -> None:
        for block in extract_html_blocks(self._source[start:stop], start):
            if self._depth:
                fragments = [fragment._replace(is_code=True) for fragment in block.fragments]
                self._blocks[-1].fragments += [*fragments, Fragment("\n", start, start)]
            else:
                self._blocks.append(block)

    def _read_code(self, token: Token) -> Iterator[Fragment]:
        """Yield the lines of a code block or formula, which are never split into units."""
        first_line, stop_line = token.map or (0, 0)
        yield make_marker("code", self._line_starts[first_line])
        lines = token.content.removesuffix("\n").split("\n")
        for index, line in enumerate(lines, first_line + (token.type == "fence")):
            if line.strip():
                yield make_marker("row", self._line_starts[index])
            start = self._find_line_offset(index, line)
            yield Fragment(f"{line}\n", start, start, is_code=True)
        yield make_marker("end", self._line_starts[stop_line])

    def _read_inline(self, token: Token) -> Iterator[Fragment]:
        """Yield the fragments of a paragraph, heading or table cell.

        Inline positions are indices into `token.content`, whose lines lack the prefixes of the
        source's lines. `shift` converts a position on the current line to a source offset.
        """
        lines, first_line = token.content.split("\n"), (token.map or [0])[0]
        row, next_row_start, shift, end = -1, 0, 0, 0
        pairs = _tokenize_inline(token.content, self._env)
        for child, position in _select_visible_tokens(pairs, self._tag_names):
            while position >= next_row_start and row + 1 < len(lines):
                row += 1
                shift = self._find_line_offset(first_line + row, lines[row]) - next_row_start
                next_row_start += len(lines[row]) + 1
            start = position + shift
            markup_start, end = min(end, start) or start, start + len(child.content)
            if child.type in ("softbreak", "hardbreak"):
                yield Fragment("\n", start, start)
                end = self._line_starts[min(first_line + row + 1, len(self._line_starts) - 1)]
            elif child.type == "html_inline":
                yield Fragment(" ", start, markup_start)
            elif child.type == "display":
                yield Fragment("", start, markup_start, display=child.content)
            elif child.type == "text":
                for index, part in enumerate(_BARE_URL.split(child.content)):
                    if index % 2:  # a URL
                        yield Fragment("", start, markup_start, display=part)
                    elif part:
                        yield Fragment(part, start, markup_start)
                    start = markup_start = start + len(part)
            else:
                is_code = child.type == "code_inline"
                yield Fragment(child.content, start, markup_start, is_code)
                end = end + 2 * len(child.markup) if is_code else start + len(child.markup)

    def _find_line_offset(self, line_index: int, line: str) -> int:
        """Return the offset of `line`, which is the content of source line `line_index`."""
        start, stop = self._line_starts[line_index : line_index + 2]
        offset = self._source.rfind(line.strip(), start, stop)
        return start if offset < 0 else offset - (len(line) - len(line.lstrip()))


def _tokenize_inline(content: str, env: dict[str, Any]) -> list[tuple[Token, int]]:
    """Return the inline tokens of `content`, each with its position in `content`."""
    parser = _get_extended_parser(_MAX_INLINE_NESTING)
    tokens: list[Token] = []
    positions: dict[int, int] = {}
    inline_env = env | {"tokens": tokens, "positions": positions, "link_starts": {}}
    parser.inline.parse(content, parser, inline_env, tokens)
    pairs, position = [], 0
    for index, token in enumerate(tokens):
        position = positions.get(index, position)
        pairs.append((token, position))
        position += len(token.content if token.type == "text" else token.markup)
    return pairs


def _select_visible_tokens(
    pairs: list[tuple[Token, int]], tag_names: set[str]
) -> Iterator[tuple[Token, int]]:
    """Yield text, code and word-separating tags. Skip images, permalinks, scripts and styles.

    A bare tag that is not in `tag_names`, as in `List<String>`, is text. A token of type "display"
    is rendered but not analyzed.
    """
    tags = {token.content.lower() for token, _ in pairs if token.type == "html_inline"}
    skip_until = ""  # an end tag or a token type
    for index, (token, position) in enumerate(pairs):
        if skip_until:
            skip_until = "" if skip_until in (token.content.lower(), token.type) else skip_until
        elif token.type == "html_inline":
            name = _TAG_NAME.findall(token.content)[0].lower()
            if name in ("script", "style"):
                is_closed = f"</{name}>" in tags and not token.content.startswith("</")
                skip_until = f"</{name}>" if is_closed else ""
            elif name in BLOCK_TAGS or name == "br":
                yield token, position
            elif (tag := _BARE_TAG.fullmatch(token.content)) and tag[1].lower() not in tag_names:
                yield token.copy(type="text"), position
            elif token.content == "<sup>" and index and pairs[index - 1][0].content[-1:].isdigit():
                yield token.copy(type="display", content="^"), position
        elif token.type == "link_open" and token.markup == "autolink":
            skip_until = "link_close"
            yield pairs[index + 1][0].copy(type="display"), pairs[index + 1][1]
        elif token.type == "link_open" and str(token.attrs["href"]).startswith("#"):
            label = pairs[index + 1][0].content
            if len(label) == 1 and not label.isalnum() and pairs[index + 2][0].type == "link_close":
                skip_until = "link_close"
        elif token.type.endswith("break") or (token.content and token.type != "image"):
            yield token, position


@cache
def _get_standard_parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"maxNesting": _MAX_BLOCK_NESTING}).enable("table")


@cache
def _get_extended_parser(max_nesting: int) -> MarkdownIt:
    """Return a parser with this module's rules, whose `parse` does not tokenize inline content."""
    parser = MarkdownIt("commonmark", {"maxNesting": max_nesting})
    parser.enable(["table", "strikethrough"]).core.ruler.disable(["inline", "text_join"])
    parser.inline.ruler2.disable("fragments_join")  # it would change the token indices
    parser.inline.ruler.before("text", "position", _record_position)
    parser.inline.ruler.after("text", "extension", _parse_extension)
    parser.inline.ruler.before("link", "literal_bracket", _parse_literal_bracket)
    parser.block.ruler.before("table", "math_block", _parse_formula, {"alt": ["paragraph"]})
    parser.block.ruler.at("reference", _parse_link_definition)
    return parser


def _record_position(state: StateInline, silent: bool) -> bool:
    """Record the position of the next token. This inline rule never matches."""
    if not silent and len(state.pending) > _MAX_PENDING_CHARS:
        state.pushPending()  # markdown-it copies the pending text for each character that it adds
    # An image's alt text is parsed into a separate token list.
    if not (silent or state.pending) and state.tokens is state.env["tokens"]:
        state.env["positions"][len(state.tokens)] = state.pos
    return False


def _parse_extension(state: StateInline, silent: bool) -> bool:
    """Consume site-generator syntax as markup, so that it produces no text."""
    match = _EXTENSION.match(state.src, state.pos, state.posMax)
    if match is None or silent:
        return False
    state.push("extension", "", 0).markup, state.pos = match[0], match.end()
    return True


def _parse_literal_bracket(state: StateInline, silent: bool) -> bool:
    """Consume a `[` or `!` that cannot start a link, for which markdown-it would scan far ahead."""
    source, position = state.src, state.pos
    if not source.startswith(("[", "!["), position):
        return False
    link_starts = state.env["link_starts"]
    if source not in link_starts:
        link_starts[source] = _find_link_starts(source, bool(state.env.get("references")))
    if position + (source[position] == "!") in link_starts[source]:
        return False
    state.pending += "" if silent else source[position]
    state.pos += 1
    return True


def _find_link_starts(content: str, has_references: bool) -> set[int]:
    """Return the position of each `[` that is closed, and has a target or may be a reference."""
    starts: set[int] = set()
    open_brackets: deque[int] = deque(maxlen=_MAX_LINK_NESTING)
    for match in _BRACKET.finditer(content):
        if match[0] == "[":
            open_brackets.append(match.start())
        elif match[0] == "]" and open_brackets:
            start = open_brackets.pop()
            if has_references or content.startswith("(", match.end()):
                starts.add(start)
    return starts


def _parse_link_definition(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Consume a link definition, but not a footnote of one word, such as `[^1]: Ibid.`."""
    is_footnote = state.src.startswith("[^", state.bMarks[start_line] + state.tShift[start_line])
    return not is_footnote and reference(state, start_line, end_line, silent)


def _parse_formula(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Consume a display formula, `$$...$$` or `\\[...\\]`, which may contain blank lines."""
    match = _FORMULA.match(state.src, state.bMarks[start_line] + state.tShift[start_line])
    if match is None or (stop_line := start_line + match[0].count("\n") + 1) > end_line:
        return False
    if not silent:
        token = state.push("math_block", "math", 0)
        token.content, token.map, state.line = match[0], [start_line, stop_line], stop_line
    return True
