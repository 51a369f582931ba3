"""Sampling of training windows: documents, synthetic documents, and data augmentation.

A collage concatenates excerpts of different documents. A book concatenates consecutive documents.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from topicseg.experiments.training.examples import TrainingExample
from topicseg.runtime.arrays import BoolArray, Float64Array
from topicseg.segmenters.learned.tokens import WINDOW_SIZE, Int32Array

# An example, and the paragraph starts that were removed from its input, or None.
type TrainingWindow = tuple[TrainingExample, BoolArray | None]

_SHOW_SIZE_EXPONENT = 0.5  # 1 samples all units equally; 0 gives each show an equal share
_TYPICAL_COLLAGE_LENGTH = 110  # units
_LONG_EXCERPT_RATE, _LONG_SPEECH_EXCERPT_RATE = 0.1, 0.3  # fractions of the collages
_CHAPTER_LIMIT_RANGE = 50, 200  # a chapter is truncated to a random length in this range
_ALTERNATING_RATE, _PREFIX_RATE, _REPETITION_RATE = 0.35, 0.2, 0.02  # fractions of the collages

# The probability of each augmentation.
_KEEP_PARAGRAPHS_RATE, _KEEP_SPEAKERS_RATE = 0.35, 0.75
_DROP_LEAD_RATE = 0.15
_MERGE_UNITS_RATE = 0.1  # paragraphs or speaker turns become the units
_CAPTION_RATE = 0.12  # speech only
_LECTURE_RATE = 0.1  # prose with known levels: top-level segments only, and no punctuation
_MIN_LECTURE_LENGTH = 60  # units
_LOWERCASE_RATE = 0.03
_OTHER_LANGUAGE_RATE, _OTHER_LANGUAGE_SPEECH_RATE = 0.05, 0.2  # nearly all speech is English
_UNKNOWN_LANGUAGE_RATE, _CASELESS_RATE = 0.25, 0.5  # fractions of those other languages
_UNKNOWN_WORD_RATE = 0.12  # per word, on average


@dataclass(frozen=True)
class CorpusWeight:
    """A corpus and its relative weights in the training data, measured in units."""

    corpus: str
    share: float | None = None  # unmodified documents; None: the corpus's unit count
    collages: float = 0.0
    books: float = 0.0
    speech: bool = False  # selects the augmentations for transcripts
    label_noise: float = 0.0  # the probability that a boundary is up to two units off


class SamplingStrategy(NamedTuple):
    """A sampling method, with the relative frequency that yields its weight in units."""

    draw_example: Callable[[Generator], TrainingExample]
    frequency: float
    label_noise: float = 0.0


@dataclass(frozen=True)
class CorpusSampler:
    """Draws documents, collages and books from the `examples` of one corpus.

    `shows` names the show of each example, or is empty.
    """

    examples: Sequence[TrainingExample]
    weight: CorpusWeight
    shows: Sequence[str] = ()

    @cached_property
    def _cumulative_probabilities(self) -> Float64Array:
        """The distribution of the examples: by their window counts, damped for large shows."""
        lengths, shows = list(map(len, self.examples)), self.shows or [""] * len(self.examples)
        show_sizes: Counter[str] = Counter()
        for show, length in zip(shows, lengths, strict=True):
            show_sizes[show] += length
        damping = np.array([show_sizes[show] for show in shows]) ** (_SHOW_SIZE_EXPONENT - 1)
        totals: Float64Array = (np.maximum(lengths, WINDOW_SIZE) * damping).cumsum()
        return totals / float(totals[-1])

    @cached_property
    def strategies(self) -> list[SamplingStrategy]:
        """The strategies for documents, collages and books."""
        lengths, weight = list(map(len, self.examples)), self.weight
        share = sum(lengths) if weight.share is None else weight.share
        probabilities = np.diff(self._cumulative_probabilities, prepend=0)
        mean_length = float(probabilities @ np.minimum(lengths, WINDOW_SIZE))
        return [
            SamplingStrategy(self._draw_document, share / mean_length, weight.label_noise),
            SamplingStrategy(self._draw_collage, weight.collages / _TYPICAL_COLLAGE_LENGTH),
            SamplingStrategy(self._draw_book, weight.books / WINDOW_SIZE),
        ]

    def _draw_index(self, rng: Generator) -> int:
        return int(self._cumulative_probabilities.searchsorted(rng.random()))

    def _draw_document(self, rng: Generator) -> TrainingExample:
        return self.examples[self._draw_index(rng)]

    def _draw_collage(self, rng: Generator) -> TrainingExample:
        """Concatenate excerpts of different documents, or of two or three in alternation."""
        count = int(np.exp(rng.uniform(np.log(2), np.log(60))))
        long_rate = _LONG_SPEECH_EXCERPT_RATE if self.weight.speech else _LONG_EXCERPT_RATE
        mean_length = rng.uniform(3, 12) * (rng.uniform(2, 10) if rng.random() < long_rate else 1)
        jitter = rng.choice([0.1, 0.6, 0.6, 0.6])
        lengths = (mean_length * rng.uniform(1 - jitter, 1 + jitter, count + 6)).round().astype(int)
        if rng.random() < _ALTERNATING_RATE:
            return self._draw_alternating_collage(lengths[:14].tolist(), rng)
        use_prefixes = rng.random() < _PREFIX_RATE
        excerpts = [
            _draw_excerpt(self._draw_document(rng), length, use_prefixes, rng)
            for length in lengths[:count].tolist()
        ]
        if rng.random() < _REPETITION_RATE:  # forms and logs repeat one unit many times
            repeats = ([excerpt.extract_excerpt(0, 1)] * len(excerpt) for excerpt in excerpts)
            excerpts = list(map(TrainingExample.from_sections, repeats))
        return TrainingExample.from_sections(excerpts)

    def _draw_alternating_collage(self, lengths: list[int], rng: Generator) -> TrainingExample:
        """Interleave consecutive excerpts of two or three documents, of up to `lengths` units."""
        document_excerpts, document_count = [], 2 + (rng.random() < 0.2)
        for index in range(document_count):
            edges = np.cumsum([0, *lengths[index::document_count]])
            candidates = [self._draw_document(rng) for _ in range(4)]
            example = candidates[np.minimum(list(map(len, candidates)), edges[-1]).argmax()]
            spans = pairwise(np.unique(edges.clip(max=len(example))).tolist())
            document_excerpts.append([example.extract_excerpt(*span) for span in spans])
        cycles = zip(*document_excerpts, strict=False)
        return TrainingExample.from_sections([excerpt for cycle in cycles for excerpt in cycle])

    def _draw_book(self, rng: Generator) -> TrainingExample:
        """Concatenate excerpts of consecutive documents as chapters.

        Prose retains its boundaries, or the model would learn to omit them in any long text. Speech
        does not: its own documents are as long, and a compilation has one segment per recording.
        """
        offset = self._draw_index(rng)
        min_length, use_prefixes = rng.uniform(0.4, 2) * WINDOW_SIZE, rng.random() < 0.5
        chapters: list[TrainingExample] = []
        while sum(map(len, chapters)) < min_length:
            example = self.examples[(offset + len(chapters)) % len(self.examples)]
            length = int(rng.integers(*_CHAPTER_LIMIT_RANGE))
            is_prefix = use_prefixes or not self.weight.speech
            chapters.append(_draw_excerpt(example, length, is_prefix, rng))
        if self.weight.speech:
            return TrainingExample.from_sections(chapters)
        return TrainingExample.from_chapters(chapters)


def _draw_excerpt(
    example: TrainingExample, max_length: int, is_prefix: bool, rng: Generator
) -> TrainingExample:
    start = 0 if is_prefix else int(rng.integers(max(1, len(example) - max_length)))
    return example.extract_excerpt(start, min(len(example), start + max_length))


def draw_windows(
    samplers: Sequence[CorpusSampler],
    unit_count: int,
    rng: Generator,
    translation_tables: Sequence[Int32Array] = (),
) -> Iterator[TrainingWindow]:
    """Draw augmented windows from `samplers` until they total at least `unit_count` units."""
    strategies = [(sampler, strategy) for sampler in samplers for strategy in sampler.strategies]
    frequencies = np.array([strategy.frequency for _, strategy in strategies])
    while unit_count > 0:
        index = rng.choice(len(strategies), p=frequencies / frequencies.sum())
        sampler, strategy = strategies[index]
        is_speech = sampler.weight.speech
        example = _augment_example(strategy.draw_example(rng), is_speech, rng)
        if (max_start := len(example) - WINDOW_SIZE) > 0:
            # Sampling beyond the valid range keeps both ends from being underrepresented.
            start = int(rng.integers(-WINDOW_SIZE // 2, max_start + WINDOW_SIZE // 2))
            start = min(max(start, 0), max_start)
            example = example.slice_units(start, start + WINDOW_SIZE)
        if rng.random() < (_OTHER_LANGUAGE_SPEECH_RATE if is_speech else _OTHER_LANGUAGE_RATE):
            example = _change_language(example, translation_tables, rng)
        if len(example) > 1:
            unit_count -= len(example)
            example = replace(example, label_noise=strategy.label_noise)
            if rng.random() < _KEEP_PARAGRAPHS_RATE:
                yield example, None
            else:
                yield example.replace_inputs(paragraph_starts=None), example.inputs.paragraph_starts


def _augment_example(example: TrainingExample, is_speech: bool, rng: Generator) -> TrainingExample:
    """Apply random transforms that imitate the kinds of input that users provide."""
    lead_length = int((example.levels == 0).sum())
    if 0 < lead_length < len(example) - 1 and rng.random() < _DROP_LEAD_RATE:
        example = example.extract_excerpt(lead_length, len(example))
    starts = example.inputs.speaker_changes if is_speech else example.inputs.paragraph_starts
    can_be_lecture = len(example) > _MIN_LECTURE_LENGTH and example.levels.max() > 0
    if starts is not None and rng.random() < _MERGE_UNITS_RATE:
        example = example.merge_units(starts)
        if rng.random() < 0.4:
            example = example.remove_capitalization().remove_punctuation()
    elif is_speech and rng.random() < _CAPTION_RATE:
        if rng.random() < 0.7:
            example = example.remove_capitalization().remove_punctuation()
        example = _split_into_captions(example, rng)
    elif is_speech:
        example = example.replace_inputs(paragraph_starts=_draw_paragraph_starts(example, rng))
    elif can_be_lecture and rng.random() < _LECTURE_RATE:
        example = example.remove_subsections().remove_punctuation()
    if rng.random() < _LOWERCASE_RATE:
        example = example.remove_capitalization()
    if rng.random() >= _KEEP_SPEAKERS_RATE:
        example = example.replace_inputs(speaker_changes=None)
    mask_rate = 2 * _UNKNOWN_WORD_RATE * rng.random()
    return example.mask_words(rng.random(len(example.tokens.rows)) < mask_rate)


def _change_language(
    example: TrainingExample, translation_tables: Sequence[Int32Array], rng: Generator
) -> TrainingExample:
    """Translate `example` word by word, or imitate a language with no word in the vocabulary."""
    if rng.random() < _CASELESS_RATE:
        example = example.remove_capitalization()
    if not translation_tables or rng.random() < _UNKNOWN_LANGUAGE_RATE:
        return example.mask_words(np.ones(len(example.tokens.rows), np.bool_))
    return example.translate_words(translation_tables[int(rng.integers(len(translation_tables)))])


def _split_into_captions(example: TrainingExample, rng: Generator) -> TrainingExample:
    """Split `example` into lines of similar width, ignoring sentence boundaries."""
    token_count, width = len(example.tokens.rows), rng.uniform(7, 16)
    ends = (width * rng.uniform(0.7, 1.3, int(token_count / width) + 1)).cumsum().astype(np.int64)
    return example.split_units(np.concatenate(([0], ends[ends < token_count], [token_count])))


def _draw_paragraph_starts(example: TrainingExample, rng: Generator) -> BoolArray:
    """Simulate a transcriber's paragraphs, which the model must distinguish from those of prose."""
    probabilities = np.where(example.segment_starts, 0.9, rng.uniform(0.08, 0.35))
    if example.inputs.speaker_changes is not None and example.inputs.speaker_changes.mean() < 0.6:
        probabilities[example.inputs.speaker_changes] = 1
    return rng.random(len(example)) < probabilities
