"""The tokenizer, the vocabulary and the model's input.

Stop words, capitalization and punctuation are retained, because they are boundary cues.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import batched
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from topicseg.analyzers.words import load_stop_words, split_unspaced_run
from topicseg.core import Layout, Segmentation
from topicseg.runtime.arrays import BoolArray, Float32Array, Int64Array, IntegerLookupTable
from topicseg.runtime.jit import compile_nonallocating_kernel

type Int32Array = NDArray[np.int32]
type CodeUnits = NDArray[np.uint16]

WINDOW_SIZE = 512  # units in one forward pass
HASH_SLOT_COUNT = 1 << 21

WORD, STEM, SHAPE = range(3)  # columns of `TokenizedUnits.rows`
# Token shapes. A stop word's shape is STOP_WORD + LOWERCASE or STOP_WORD + CAPITALIZED.
LOWERCASE, CAPITALIZED, NUMBER, PUNCTUATION, STOP_WORD = range(5)
SHAPE_COUNT = 6  # word IDs below this value stand for the unknown words of each shape

_WHITESPACE = 5  # a character class, in addition to the first four shapes
_UNSPACED_RUN = re.compile("[\u0e00-\u0eff\u3040-\u9fff]+")  # Thai, Lao; kana, Han
_UNIT_SEPARATOR = 0xFFFF
_ZERO_DIGIT = ord("0")
_BLOCK_SIZE = 4096  # units tokenized at once, which bounds the temporary arrays
_STEM_LENGTH = 6  # characters


class TokenizedUnits(NamedTuple):
    """The tokens of consecutive units. Unit i is `rows[offsets[i]:offsets[i + 1]]`.

    `rows` has shape (token_count, 3). WORD is a hash, until `Vocabulary.replace_hashes` makes it
    a word ID. STEM is the hash of the word's prefix, or the value of a number.
    """

    rows: Int32Array
    offsets: Int64Array

    @property
    def unit_count(self) -> int:
        return len(self.offsets) - 1

    def slice_units(self, start: int, stop: int) -> TokenizedUnits:
        """Return the units in [start, stop), with `rows` as a view."""
        offsets = self.offsets[start : stop + 1]
        return TokenizedUnits(self.rows[offsets[0] : offsets[-1]], offsets - offsets[0])


class ModelInput(NamedTuple):
    """A span of a document: its tokens, per-unit layout flags (None if unknown) and position."""

    tokens: TokenizedUnits
    paragraph_starts: BoolArray | None = None
    speaker_changes: BoolArray | None = None
    units_before: int = 0
    units_after: int = 0

    @classmethod
    def from_layout(cls, tokens: TokenizedUnits, layout: Layout) -> ModelInput:
        """Build the input for an entire document from its `tokens` and `layout`.

        An uninformative layout is ignored: one paragraph, one paragraph per unit, or one speaker.
        """
        paragraph_starts = speaker_changes = None
        if layout.paragraphs and 1 < len(layout.paragraphs) < tokens.unit_count:
            paragraph_starts = make_start_mask(layout.paragraphs)
        if len(set(layout.speakers)) > 1:
            speaker_changes = make_start_mask(Segmentation.from_labels(layout.speakers))
        return cls(tokens, paragraph_starts, speaker_changes)

    def slice_units(self, start: int, stop: int) -> ModelInput:
        """Return the units in [start, stop), with their position in the document."""
        return ModelInput(
            self.tokens.slice_units(start, stop),
            None if self.paragraph_starts is None else self.paragraph_starts[start:stop],
            None if self.speaker_changes is None else self.speaker_changes[start:stop],
            self.units_before + start,
            self.units_after + self.tokens.unit_count - stop,
        )


def make_start_mask(segmentation: Segmentation) -> BoolArray:
    """Return a flag for each unit of `segmentation`, true where a segment starts."""
    mask = np.zeros(segmentation.size, np.bool_)
    mask[segmentation.edges[:-1]] = True
    return mask


class Vocabulary:
    """A mapping from word hashes to word IDs.

    Args:
        words: One word per line, most frequent first. The first has the ID `SHAPE_COUNT`.
        rarity: A weight from 0 (frequent) to 1 (rare) for each word ID.
        split_characters: The argument of `tokenize_units` with which the words were collected.
    """

    def __init__(self, words: str, rarity: Float32Array, split_characters: bool = False) -> None:
        self.words, self.rarity, self.split_characters = words, rarity, split_characters
        tokens, _ = _split_tokens(_encode_utf16(words + chr(_UNIT_SEPARATOR)), 1)
        self.hashes = np.concatenate((np.zeros(SHAPE_COUNT, np.int32), tokens.rows[:, WORD]))
        self._slots = np.zeros(HASH_SLOT_COUNT, np.int32)
        # Assigned in reverse, so that the lowest ID is retained when hashes collide.
        self._slots[self.hashes[::-1] % HASH_SLOT_COUNT] = np.arange(len(self.hashes))[::-1]

    def replace_hashes(self, hashes: Int32Array) -> None:
        """Overwrite each element of `hashes` with its word ID, or with 0 if the word is unknown."""
        word_ids = self._slots.take(hashes & HASH_SLOT_COUNT - 1)
        hashes[:] = word_ids * (self.hashes.take(word_ids) == hashes)


def tokenize_units(
    units: Sequence[str], language: str, split_characters: bool = False
) -> TokenizedUnits:
    """Tokenize `units`, marking the stop words of `language`. The WORD column holds hashes.

    A script without spaces is split into words, or into characters if `split_characters` is true.
    """
    stop_word_table = _build_stop_word_table(language)
    row_blocks, offset_blocks = [np.empty((0, 3), np.int32)], [np.zeros(1, np.int64)]
    for block in batched(units, _BLOCK_SIZE, strict=False):
        (rows, offsets), _ = _split_tokens(_encode_units(block, split_characters), len(block))
        rows[:, SHAPE] += stop_word_table(rows[:, WORD].copy()) * (rows[:, SHAPE] <= CAPITALIZED)
        row_blocks.append(rows.copy())  # releases the buffer, which has a row for each character
        offset_blocks.append(offsets[1:] + offset_blocks[-1][-1])
    return TokenizedUnits(np.concatenate(row_blocks), np.concatenate(offset_blocks))


def list_spellings(hashes: Sequence[int], documents: Iterable[Sequence[str]]) -> list[str]:
    """Return the case-folded token for each of `hashes`, which must all occur in `documents`."""
    missing_hashes, words, (_, folded_codes) = set(hashes), {}, _build_character_tables()
    for units in documents:
        tokens, spans = _split_tokens(text := _encode_units(units), len(units))
        unique_hashes, first_indices = np.unique(tokens.rows[:, WORD], return_index=True)
        for word_hash, index in zip(unique_hashes.tolist(), first_indices.tolist(), strict=True):
            if word_hash in missing_hashes:
                missing_hashes.remove(word_hash)
                words[word_hash] = "".join(map(chr, folded_codes[text[slice(*spans[index])]]))
    return [words[word_hash] for word_hash in hashes]


def _encode_units(units: Sequence[str], split_characters: bool = False) -> CodeUnits:
    """Join the NFC forms of `units`, each ending in `_UNIT_SEPARATOR`, with all words spaced."""

    def insert_spaces(run: re.Match[str]) -> str:
        return " ".join(["", *(run[0] if split_characters else split_unspaced_run(run[0])), ""])

    separator = chr(_UNIT_SEPARATOR)
    normalized_units = [normalize("NFC", unit).replace(separator, " ") for unit in units]
    text = separator.join([*normalized_units, ""])
    return _encode_utf16(_UNSPACED_RUN.sub(insert_spaces, text))


def _encode_utf16(text: str) -> CodeUnits:
    return np.frombuffer(text.encode("utf-16-le", "replace"), np.uint16)


@cache
def _build_stop_word_table(language: str) -> IntegerLookupTable:
    """Map the hash of each single-token stop word to `STOP_WORD`."""
    words = list(load_stop_words(language))
    (rows, offsets), _ = _split_tokens(_encode_units(words), len(words))
    hashes = rows[offsets[:-1][np.diff(offsets) == 1], WORD]
    return IntegerLookupTable(dict.fromkeys(hashes.tolist(), STOP_WORD))


@cache
def _build_character_tables() -> tuple[NDArray[np.uint8], CodeUnits]:
    """Return the character class and the folded form of every UTF-16 code unit."""
    classes, folded = np.full(1 << 16, LOWERCASE, np.uint8), np.arange(1 << 16, dtype=np.uint16)
    classes[0xD800:0xE000] = classes[_UNIT_SEPARATOR] = _WHITESPACE  # surrogates are skipped
    # Latin; Greek, Cyrillic and Armenian; punctuation and symbols; CJK punctuation.
    for first, last in ((0, 0x2AF), (0x370, 0x58F), (0x2000, 0x2BFF), (0x3000, 0x3020)):
        for code, char in enumerate(map(chr, range(first, last + 1)), first):
            if not char.isalpha():
                classes[code] = PUNCTUATION if char.isprintable() and char != " " else _WHITESPACE
            elif char.isupper():
                classes[code], folded[code] = CAPITALIZED, ord(char.lower()[0])
    classes[_encode_utf16("،؟।！，．：；？（）")] = PUNCTUATION
    digits = _encode_utf16("0123456789")
    classes[digits], folded[digits] = NUMBER, _ZERO_DIGIT
    folded[_encode_utf16("‘’`“”„«»–—。．！？，")] = _encode_utf16("'''" + '"""""--..!?,')
    return classes, folded


def _split_tokens(text: CodeUnits, unit_count: int) -> tuple[TokenizedUnits, Int32Array]:
    """Return the tokens of `text`, and the (start, stop) offsets of each token in it."""
    rows, spans = np.empty((len(text), 3), np.int32), np.empty((len(text), 2), np.int32)
    offsets = np.zeros(unit_count + 1, np.int64)
    token_count = _scan_tokens(text, *_build_character_tables(), rows, offsets, spans)
    return TokenizedUnits(rows[:token_count], offsets), spans[:token_count]


@compile_nonallocating_kernel
def _scan_tokens(
    text: CodeUnits, classes: NDArray[np.uint8], folded_codes: CodeUnits,
    rows: Int32Array, offsets: Int64Array, spans: Int32Array,
) -> int:  # fmt: skip
    """Fill `rows`, `offsets` and `spans`, and return the number of tokens."""
    token = unit = position = 0
    while position < len(text):
        start, first_class = position, classes[text[position]]
        if first_class == _WHITESPACE:
            unit += text[position] == _UNIT_SEPARATOR
            offsets[unit] += (token - offsets[unit]) * (text[position] == _UNIT_SEPARATOR)
            position += 1
            continue
        word_hash, stem_hash, value = 0x811C9DC5, 0, 0  # the hash function is FNV-1a
        while position == start or (first_class <= NUMBER and classes[text[position]] <= NUMBER):
            word_hash = ((word_hash ^ folded_codes[text[position]]) * 0x01000193) & 0x7FFFFFFF
            stem_hash = word_hash if position - start < _STEM_LENGTH else stem_hash
            value = (10 * value + text[position] - _ZERO_DIGIT) & 0xFFFFFF
            position += 1
        rows[token, WORD] = word_hash
        rows[token, STEM] = value if first_class == NUMBER else stem_hash
        rows[token, SHAPE] = first_class
        spans[token, 0], spans[token, 1] = start, position
        token += 1
    return token
