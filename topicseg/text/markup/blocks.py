"""Blocks, the common representation of plain text, Markdown and HTML, and their split into units.

An *offset* is an index into the source. A *position* is an index into the extracted text, which
is the blocks' texts joined by blank lines.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, groupby, pairwise

import numpy as np

from topicseg.core.document import Heading, Layout
from topicseg.core.language import load_lemma_dictionary
from topicseg.core.segmentation import Segmentation
from topicseg.runtime.arrays import BoolArray
from topicseg.text import sentences
from topicseg.text.markup.fragments import (
    BLOCK_SEPARATOR,
    Block,
    BlockRenderer,
    Fragment,
    collect_row_groups,
    make_marker,
)
from topicseg.text.parsed_text import Units
from topicseg.text.sentences import BLANK_LINE, collapse_whitespace
from topicseg.text.transcripts.speakers import SpeakerLabel, find_speaker_labels

_SHORT_LIST_ITEMS, _SHORT_LIST_CHARS = 8, 400
_MAX_PARAGRAPH_UNITS = 40
_MAX_ANCHOR_CHARS = 300
_LINE_END_HYPHENS = {hyphen: re.compile(rf"{hyphen} ?[\r\n]") for hyphen in "-\xad\u2010"}
_LETTERS = r"[^\W\d_]{2,40}+"
_WORD_BREAK = re.compile(rf"\b({_LETTERS})([-\xad\u2010]) ?(?:\r\n?|\n)[ \t]*+({_LETTERS})")
_WORD = re.compile(r"\w+(?:-\w+)?")
_HEADING_ANCHOR = re.compile(
    r"""(?: \{ \ ? (?: [\#.:] | /\*\ ?\# | id= | -(?=\}) ) [^{}]*+ \}    # {#id}, {/* #id */}
          | \[ \# [\w.-]++ \] | [¶🔗\u200b] | (?<=\s) [\#§]              # [#id], permalink symbols
          | \[\[ (?P<slug> [^\[\]]++ ) \]\] ) \s*+ \Z""",
    re.VERBOSE,
)


class BlockSequence:
    """The non-blank `blocks` of a document, in which `paragraph_break` separates paragraphs.

    Attributes:
        prose: The text that is used to detect the language and the unit type.
    """

    def __init__(self, blocks: Iterable[Block], paragraph_break: re.Pattern[str] = BLANK_LINE):
        self._paragraph_break = paragraph_break
        self._blocks = _merge_blank_blocks(map(_remove_anchors, blocks))
        self._texts = [block.text for block in self._blocks]
        ends = accumulate(len(text) + len(BLOCK_SEPARATOR) for text in self._texts)
        # The position of each block's first non-whitespace character.
        self._positions = [
            end - len(BLOCK_SEPARATOR) - len(text.lstrip())
            for end, text in zip(ends, self._texts, strict=True)
        ]
        prose_texts = [block.text.strip() for block in self._blocks if block.kind == "prose"]
        self.prose = " ".join(prose_texts or map(collapse_whitespace, self._texts))

    def split_units(self, language: str, unit: str | None) -> Units:
        """Return the units and their layout. `language` and `unit` are as in `find_unit_starts`."""
        masked = BLOCK_SEPARATOR.join([_mask_block(block, unit) for block in self._blocks])
        masked = sentences.normalize_line_endings(masked)
        labels = find_speaker_labels(masked)
        text = _mask_labels(BLOCK_SEPARATOR.join(self._texts), labels)
        masked = _mask_labels(masked, labels)
        same_unit, same_paragraph = self._find_continuations(unit in (None, "sentence"))
        starts = sorted(set(sentences.find_unit_starts(masked, language, unit)) - same_unit)
        starts, positions, offsets = self._map_to_source(starts, text, labels)
        if not starts:
            return Units([], [])
        passages = (text[start:stop] for start, stop in pairwise([*starts, len(text)]))
        breaks = {match.end() for match in self._paragraph_break.finditer(masked)} - same_paragraph
        boundaries = [index for index, start in enumerate(starts) if index and start in breaks]
        headings = tuple(
            Heading(bisect_right(starts, start, lo=1) - 1, block.level, collapse_whitespace(title))
            for start, block, title in zip(self._positions, self._blocks, self._texts, strict=True)
            if block.kind == "heading"
        )
        names = ["", *(label.name for label in labels)]
        turn_starts = [label.start for label in labels]
        speakers = [names[bisect_right(turn_starts, start)] for start in starts] if labels else []
        layout = Layout(_build_paragraphs(boundaries, len(starts)), headings, tuple(speakers))
        prose = list(map(collapse_whitespace, dehyphenate_words(passages, text, language)))
        row_groups = collect_row_groups(
            (fragment.role, fragment.start)
            for block in self._blocks
            for fragment in block.fragments
            if not fragment.text
        )
        return Units(offsets, prose, layout, row_groups, BlockRenderer(self._blocks, positions))

    def _find_continuations(self, merges_short_lists: bool) -> tuple[set[int], set[int]]:
        """Return the positions of the blocks that continue the previous unit, and paragraph."""
        same_unit, same_paragraph = set(), set()
        for index, (previous, block) in enumerate(pairwise(self._blocks), 1):
            position, last_char = self._positions[index], self._texts[index - 1].rstrip()[-1]
            has_lead_in = previous.kind == "prose" and (
                last_char in ":：" or (block.kind == "first_item" and last_char.isalnum())
            )
            is_introduced = has_lead_in and block.kind in ("first_item", "atomic")
            if block.kind == "item" or is_introduced or previous.is_label:
                same_paragraph.add(position)
            if previous.kind == "heading" or (has_lead_in and block.kind == "first_item"):
                same_unit.add(position)
        is_item = [block.kind == "item" for block in self._blocks]
        for is_list, group in groupby(range(len(is_item)), is_item.__getitem__):
            if is_list and merges_short_lists and len(indices := list(group)) < _SHORT_LIST_ITEMS:
                char_count = sum(map(len, self._texts[max(0, indices[0] - 1) : indices[-1] + 1]))
                if char_count <= _SHORT_LIST_CHARS:
                    same_unit.update(self._positions[index] for index in indices if index)
        return same_unit, same_paragraph

    def _map_to_source(
        self, starts: list[int], text: str, labels: list[SpeakerLabel]
    ) -> tuple[list[int], list[int], list[int]]:
        """Return the `starts` that map to increasing offsets, the same with labels, and offsets."""
        separator = Fragment(BLOCK_SEPARATOR, 0, 0)
        fragments = [part for block in self._blocks for part in (*block.fragments, separator)]
        edges = list(accumulate((len(fragment.text) for fragment in fragments), initial=0))
        blocks = dict(zip(self._positions, self._blocks, strict=True))
        # A unit that starts a speaker's turn includes the label.
        label_starts = {
            label.stop: label.start for label in labels if text[label.stop : label.stop + 1].strip()
        }
        retained, positions, offsets = [], [], [-1]
        for start in starts:
            position = label_starts.get(start, start)
            if position in blocks:
                offset = blocks[position].start
            else:
                index = bisect_right(edges, position) - 1
                fragment, distance = fragments[index], position - edges[index]
                offset = fragment.start + distance if distance else fragment.markup_start
            if offset > offsets[-1]:
                retained.append(start)
                positions.append(position)
                offsets.append(offset)
        return retained, positions, offsets[1:]


def find_overlong_paragraphs(paragraphs: Segmentation) -> BoolArray:
    """Return a mask, of shape (len(paragraphs),), of `paragraphs` that are too long to be real.

    The mask is all false unless the overlong paragraphs contain more than half of the units.
    """
    lengths, unit_count = np.diff(paragraphs.edges), paragraphs.size
    is_overlong = (lengths > _MAX_PARAGRAPH_UNITS) | (lengths >= max(10, 0.8 * unit_count))
    return is_overlong & (2 * lengths[is_overlong].sum() > unit_count)


def _build_paragraphs(boundaries: list[int], unit_count: int) -> Segmentation | None:
    """Return the paragraphs, or None if there is only one, one per unit, or an overlong one."""
    paragraphs = Segmentation.from_boundaries(boundaries, unit_count)
    is_trivial = len(paragraphs) in (1, unit_count)
    return None if is_trivial or find_overlong_paragraphs(paragraphs).any() else paragraphs


def _merge_blank_blocks(blocks: Iterable[Block]) -> list[Block]:
    """Return the `blocks` that have text. One that is only a URL is rendered with a neighbor."""
    retained: list[Block] = []
    pending: list[Fragment] = []
    for block in blocks:
        if block.text.strip():
            block.fragments[:0], pending = pending, []
            retained.append(block)
        elif any(part.display for part in block.fragments if part.role == "text"):
            line_break = make_marker("break", block.start)
            parts = (part for part in block.fragments if not part.text)
            (retained[-1].fragments if retained else pending).extend(
                [line_break, *parts, line_break]
            )
    return retained


def _remove_anchors(block: Block) -> Block:
    """Return `block`, without the anchors and permalink symbols that end it if it is a heading."""
    if block.kind != "heading":
        return block
    title = block.text
    while match := _HEADING_ANCHOR.search(title, max(1, len(title) - _MAX_ANCHOR_CHARS)):
        prefix, slug = title[: match.start()], match["slug"]
        is_identifier = slug and (slug.lower() in prefix.lower() or re.search(r"\w[-._]\w", slug))
        if slug and prefix[-1].isspace() and prefix.isascii() and not is_identifier:
            break  # a wiki link, as in `About [[Bees]]`
        title = prefix
    if title == block.text:
        return block
    return Block("heading", block.start, [Fragment(title, block.start, block.start)], block.level)


def _mask_block(block: Block, unit: str | None) -> str:
    """Return the text of `block`, with a placeholder for each part that must not be split."""
    if block.kind == "prose" or (unit == "line" and block.kind in ("first_item", "item")):
        parts = block.fragments
        return "".join(_mask_text(part.text, "x") if part.is_code else part.text for part in parts)
    return _mask_text(block.text, " ")


def _mask_text(text: str, fill_char: str) -> str:
    """Return one capitalized word with the same length and indentation as `text`."""
    word = "X".ljust(len(stripped), fill_char) if (stripped := text.strip()) else ""
    return (" " * (len(text) - len(text.lstrip())) + word).ljust(len(text))


def _mask_labels(text: str, labels: list[SpeakerLabel]) -> str:
    """Replace each label with a padded blank line, so that a speaker's turn starts a paragraph."""
    edges = [0, *(edge for label in labels for edge in (label.start, label.stop)), len(text)]
    parts = [text[start:stop] for start, stop in pairwise(edges)]
    parts[1::2] = [BLOCK_SEPARATOR.ljust(len(label)) for label in parts[1::2]]
    return "".join(parts)


def dehyphenate_words(passages: Iterable[str], text: str, language: str) -> Iterable[str]:
    """Rejoin the words in `passages` that are hyphenated at a line ending.

    `loco-motive` loses its hyphen and `well-known` keeps it, according to the spelling elsewhere
    in `text` or in the dictionary of `language`.
    """
    if not _is_hyphenated(text):
        return passages
    dictionary = load_lemma_dictionary(language)
    get_vocabulary = cache(lambda: set(_WORD.findall(text.lower())))

    def is_word(word: str) -> bool:
        return word in dictionary or word.capitalize() in dictionary

    def join_word(match: re.Match[str]) -> str:
        head, hyphen, tail = match.groups()
        joined, compound = f"{head}{tail}".lower(), f"{head}-{tail}".lower()
        if hyphen == "\xad" or joined in get_vocabulary():
            return head + tail
        if tail.istitle() or compound in get_vocabulary():
            return f"{head}-{tail}"
        has_word_parts = is_word(head.lower()) and is_word(tail.lower())
        if is_word(compound):  # the dictionary has `wellknown` and `re-ally` too
            is_compound = len(head) > 2 or not is_word(joined)
        else:
            is_compound = has_word_parts and not is_word(joined)
        return f"{head}-{tail}" if is_compound else head + tail

    return (_WORD_BREAK.sub(join_word, part) if _is_hyphenated(part) else part for part in passages)


def _is_hyphenated(text: str) -> bool:
    return any(char in text and pattern.search(text) for char, pattern in _LINE_END_HYPHENS.items())
