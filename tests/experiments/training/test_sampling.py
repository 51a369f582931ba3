"""The sampling of training windows."""

import numpy as np
import pytest

from topicseg import Record, Segmentation
from topicseg.experiments.training.examples import TrainingExample
from topicseg.experiments.training.sampling import CorpusSampler, CorpusWeight, draw_windows


def make_example(lengths):
    reference = Segmentation(lengths)
    record = Record("a", "en", ("Bees make wax.",) * reference.size, reference)
    return TrainingExample.from_record(record)


def draw_examples(sampler, strategy_index, count):
    rng, strategy = np.random.default_rng(0), sampler.strategies[strategy_index]
    return [strategy.draw_example(rng) for _ in range(count)]


@pytest.mark.parametrize(("shows", "expected_rate"), [((), 1 / 17), (["a"] + ["b"] * 16, 1 / 5)])
def test_sampler_weights_shows_by_square_root_of_size(shows, expected_rate):
    examples = [make_example([5, 5]) for _ in range(17)]
    drawn = draw_examples(CorpusSampler(examples, CorpusWeight("a"), shows), 0, 3000)
    rate = np.mean([example is examples[0] for example in drawn])
    assert rate == pytest.approx(expected_rate, abs=0.02)


@pytest.mark.parametrize(("is_speech", "expected_count"), [(False, 3), (True, 1)])
def test_sampler_retains_sections_only_in_prose_books(is_speech, expected_count):
    sampler = CorpusSampler([make_example([10, 10, 10])], CorpusWeight("a", speech=is_speech))
    (book,) = draw_examples(sampler, 2, 1)
    assert set(book.segment_starts.reshape(-1, 30).sum(1)) == {expected_count}


def test_from_chapters_makes_sections_subsections():
    book = TrainingExample.from_chapters([make_example([2, 1]), make_example([1, 2])])
    assert book.segment_starts.nonzero()[0].tolist() == [0, 2, 3, 4]
    assert book.levels.tolist() == [1, 1, 2, 1, 2, 2]


@pytest.mark.parametrize(("share", "collages", "expected_noise"), [(1, 0, 0.3), (0, 1, 0)])
def test_draw_windows_gives_label_noise_only_to_documents(share, collages, expected_noise):
    weight = CorpusWeight("a", share, collages, label_noise=0.3)
    sampler = CorpusSampler([make_example([10, 10])], weight)
    windows = draw_windows([sampler], 200, np.random.default_rng(0))
    assert {example.label_noise for example, _ in windows} == {expected_noise}
