"""Word-by-word translation of training examples."""

import numpy as np
import pytest

from topicseg import Record, Segmentation
from topicseg.experiments.training.examples import TrainingExample
from topicseg.experiments.training.sampling import CorpusSampler, CorpusWeight, draw_windows
from topicseg.experiments.training.translation import build_translation_tables
from topicseg.segmenters.learned.tokens import SHAPE_COUNT, STEM, WORD

WORD_COUNT = 1500  # per language
ENGLISH_IDS = SHAPE_COUNT + np.arange(WORD_COUNT)
GERMAN_IDS = ENGLISH_IDS + WORD_COUNT


@pytest.fixture
def embeddings():
    """The languages have the same vectors, except that of the first word."""
    vectors = np.random.default_rng(0).integers(-99, 99, (GERMAN_IDS[-1] + 1, 64), np.int8)
    vectors[GERMAN_IDS[1:]] = vectors[ENGLISH_IDS[1:]]
    return vectors


@pytest.fixture
def example():
    record = Record("a", "en", ("The 12 bees hum.",) * 20, Segmentation([10, 10]))
    example = TrainingExample.from_record(record)
    example.tokens.rows[:, WORD] = 1
    return example


def count_words(*word_ids):
    return np.bincount(np.concatenate(word_ids), minlength=GERMAN_IDS[-1] + 1)


def test_build_translation_tables_maps_words_to_nearest_neighbors(embeddings):
    english = 100 * count_words(ENGLISH_IDS)
    german = count_words(GERMAN_IDS, ENGLISH_IDS[:50])  # quotes some English
    (table,) = build_translation_tables({"de": german, "en": english}, embeddings)
    assert table[ENGLISH_IDS].tolist() == [0, *GERMAN_IDS[1:]]
    assert not table[:SHAPE_COUNT].any()


def test_build_translation_tables_omits_language_with_few_words(embeddings):
    word_counts = {"en": count_words(ENGLISH_IDS), "de": count_words(GERMAN_IDS[:50])}
    assert build_translation_tables(word_counts, embeddings) == []


def test_translate_words_retains_stems_numbers_and_punctuation(example):
    rows = example.translate_words(np.array([0, 7], np.int32)).tokens.rows
    assert rows[:5, WORD].tolist() == [7, 1, 7, 7, 1]
    assert np.array_equal(rows[:, STEM], example.tokens.rows[:, STEM])


def test_draw_windows_translates_speech_more_often_than_prose(example):
    rates, tables = [], [np.array([0, 7], np.int32)]
    for is_speech in (False, True):
        sampler = CorpusSampler([example], CorpusWeight("a", speech=is_speech))
        windows = draw_windows([sampler], 10_000, np.random.default_rng(0), tables)
        rates.append(np.mean([7 in window.tokens.rows[:, WORD] for window, _ in windows]))
    assert 0 < 2 * rates[0] < rates[1] < 0.25
