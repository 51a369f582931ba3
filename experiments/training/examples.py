"""Training examples: tokens with per-unit labels, and the transforms used for augmentation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from topicseg.core import Record, Segmentation
from topicseg.runtime.arrays import BoolArray, Int64Array
from topicseg.segmenters.learned.tokens import (
    CAPITALIZED,
    PUNCTUATION,
    SHAPE,
    STOP_WORD,
    WORD,
    Int32Array,
    ModelInput,
    TokenizedUnits,
    make_start_mask,
    tokenize_units,
)

UNKNOWN_LABEL = -1
_TITLE_SEPARATOR = " > "  # joins a heading that has no text to its first subheading
_TITLE_WORD_COUNT = 4


@dataclass(frozen=True)
class TrainingExample:
    """A model input with labels for each unit. Every transform returns a new example."""

    inputs: ModelInput
    segment_starts: BoolArray
    levels: Int64Array  # the heading level of the unit's segment: 0 for a lead; or UNKNOWN_LABEL
    title_words: Int32Array  # (unit, _TITLE_WORD_COUNT): the words of that heading
    label_noise: float = 0.0  # the probability that a segment start is up to two units off

    @classmethod
    def from_record(cls, record: Record, split_characters: bool = False) -> Self:
        """Label `record`, and tokenize it as `tokenize_units` does: its words are still hashes."""
        lengths = record.reference.lengths
        levels = [UNKNOWN_LABEL if level is None else level for level in record.levels]
        if UNKNOWN_LABEL in levels:  # the known levels are a biased sample: retain only the lead
            levels = [0 if level == 0 else UNKNOWN_LABEL for level in levels]
        tokens = tokenize_units(record.sentences, record.language, split_characters)
        return cls(
            ModelInput.from_layout(tokens, record.layout),
            make_start_mask(record.reference),
            np.repeat(levels or [UNKNOWN_LABEL] * len(lengths), lengths),
            hash_title_words(record, split_characters).repeat(lengths, axis=0),
        )

    @classmethod
    def from_sections(cls, sections: Sequence[Self]) -> Self:
        """Concatenate `sections`, each of which becomes one untitled top-level segment."""
        lengths = np.concatenate([[0], *(np.diff(section.tokens.offsets) for section in sections)])
        rows = np.concatenate([section.tokens.rows for section in sections])
        starts = make_start_mask(Segmentation([len(section) for section in sections]))
        masks: list[Any] = [section.inputs.paragraph_starts for section in sections]
        has_paragraphs = all(mask is not None for mask in masks)
        paragraph_starts = np.concatenate(masks) | starts if has_paragraphs else None
        inputs = ModelInput(TokenizedUnits(rows, lengths.cumsum()), paragraph_starts)
        title_words = np.zeros((len(starts), _TITLE_WORD_COUNT), np.int32)
        return cls(inputs, starts, np.full(len(starts), 1), title_words)

    @classmethod
    def from_chapters(cls, chapters: Sequence[Self]) -> Self:
        """Concatenate `chapters` as top-level sections, whose segments become subsections."""
        book = cls.from_sections(chapters)
        starts = np.concatenate([chapter.segment_starts for chapter in chapters])
        title_words = np.concatenate([chapter.title_words for chapter in chapters])
        levels = np.where(book.segment_starts, 1, 2)[starts].take(starts.cumsum() - 1)
        return cls(book.inputs, starts, levels, title_words)

    def __len__(self) -> int:
        return len(self.segment_starts)

    @property
    def tokens(self) -> TokenizedUnits:
        return self.inputs.tokens

    def replace_inputs(self, **fields: Any) -> Self:
        """Replace the named `fields` of `inputs`."""
        return replace(self, inputs=self.inputs._replace(**fields))

    def slice_units(self, start: int, stop: int) -> Self:
        """Return the units in [start, stop), with their position in the document."""
        inputs, span = self.inputs.slice_units(start, stop), slice(start, stop)
        labels = self.segment_starts[span], self.levels[span], self.title_words[span]
        return type(self)(inputs, *labels)

    def extract_excerpt(self, start: int, stop: int) -> Self:
        """Return the units in [start, stop) as a complete document."""
        return self.slice_units(start, stop).replace_inputs(units_before=0, units_after=0)

    def remove_subsections(self) -> Self:
        """Remove the boundaries below level 1."""
        return replace(self, segment_starts=self.segment_starts & (self.levels <= 1))

    def split_units(self, offsets: Int64Array) -> Self:
        """Redefine the units by the token `offsets`, and discard the paragraphs.

        Each segment start and speaker change moves to the nearest new unit start.
        """
        old_offsets = self.tokens.offsets
        new_indices = ((offsets[:-2] + offsets[1:-1]) / 2).searchsorted(old_offsets[:-1])
        old_indices = (old_offsets.searchsorted(offsets[:-1], "right") - 1).clip(max=len(self) - 1)

        def move_flags(flags: BoolArray) -> BoolArray:
            return np.bincount(new_indices[flags], minlength=len(old_indices)) > 0

        if (speaker_changes := self.inputs.speaker_changes) is not None:
            speaker_changes = move_flags(speaker_changes)
        inputs = ModelInput(TokenizedUnits(self.tokens.rows, offsets), None, speaker_changes)
        starts = move_flags(self.segment_starts)
        return type(self)(inputs, starts, self.levels[old_indices], self.title_words[old_indices])

    def merge_units(self, starts: BoolArray) -> Self:
        """Merge units, so that one begins only where `starts` is true or a segment starts."""
        return self.split_units(self.tokens.offsets[np.append(starts | self.segment_starts, True)])

    def remove_capitalization(self) -> Self:
        """Give every capitalized token the corresponding lowercase shape."""
        rows = self.tokens.rows.copy()
        rows[:, SHAPE] -= rows[:, SHAPE] % STOP_WORD == CAPITALIZED
        return self.replace_inputs(tokens=TokenizedUnits(rows, self.tokens.offsets))

    def remove_punctuation(self) -> Self:
        """Delete the punctuation tokens."""
        rows, offsets = self.tokens
        indices = np.flatnonzero(rows[:, SHAPE] != PUNCTUATION)
        tokens = TokenizedUnits(rows[indices], indices.searchsorted(offsets))
        return self.replace_inputs(tokens=tokens)

    def translate_words(self, table: Int32Array) -> Self:
        """Replace each word ID with its entry in `table`. Stems, and so cohesion, are unchanged."""
        rows = self.tokens.rows.copy()
        is_word = rows[:, SHAPE] % STOP_WORD <= CAPITALIZED
        rows[is_word, WORD] = table[rows[is_word, WORD]]
        return self.replace_inputs(tokens=TokenizedUnits(rows, self.tokens.offsets))

    def mask_words(self, mask: BoolArray) -> Self:
        """Make the tokens in `mask` unknown, except punctuation, which all languages share."""
        rows = self.tokens.rows.copy()
        rows[:, WORD] *= ~mask | (rows[:, SHAPE] == PUNCTUATION)
        return self.replace_inputs(tokens=TokenizedUnits(rows, self.tokens.offsets))


def hash_title_words(record: Record, split_characters: bool = False) -> Int32Array:
    """Hash the first tokens of each segment's innermost heading, excluding stop words.

    Returns:
        Shape (segment_count, 4), padded with zeros.
    """
    hashes = np.zeros((len(record.reference), _TITLE_WORD_COUNT), np.int32)
    headings = [title.split(_TITLE_SEPARATOR)[-1] for title in record.titles]
    tokens = tokenize_units(headings, record.language, split_characters)
    for segment in range(tokens.unit_count):
        rows = tokens.slice_units(segment, segment + 1).rows
        words = rows[rows[:, SHAPE] < STOP_WORD, WORD][:_TITLE_WORD_COUNT]
        hashes[segment, : len(words)] = words
    return hashes
