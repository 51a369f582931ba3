from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topicseg import Document, TopicsegError, segmenters
from topicseg.segmenters import DecodingConstraints, decode
from topicseg.segmenters.decoding import LengthCost, find_edges

seeds = st.integers(0, 10**6)


def sample_probabilities(seed, size):
    return np.random.default_rng(seed).beta(0.15, 1.2, size - 1)


@given(seeds, st.integers(1, 9), st.integers(1, 9), st.integers(1, 3), st.booleans())
def test_find_edges_matches_brute_force(seed, size, max_length, min_length, has_count):
    rng, stops = np.random.default_rng(seed), np.arange(size + 1)
    costs = rng.normal(size=size + 1).round(seed % 2)
    length_cost = LengthCost((stops - max_length).clip(0), stops - min_length, 3.0, 0.01)
    count = int(rng.integers(-(-size // max_length), size + 1)) if has_count else None

    def compute_cost(edges):
        spans = [(stop, stop - start) for start, stop in pairwise(edges)]
        if max(n for _, n in spans) > max_length or count not in (None, len(spans)):
            return np.inf
        return sum(
            costs[stop] + max(0, 1 - n / 3) + 1000 * max(0, min_length - n) + 0.01 * n**2
            for stop, n in spans
        )

    partitions = [[0, *cuts, size] for n in range(size) for cuts in combinations(range(1, size), n)]
    assert compute_cost(find_edges(costs, length_cost, count, 1e12)) == pytest.approx(
        min(map(compute_cost, partitions))
    )


def test_decode_cuts_once_among_adjacent_uncertain_gaps():
    probabilities = np.full(29, 0.001)
    probabilities[13:16] = 0.3, 0.35, 0.3
    assert decode(probabilities).lengths == (15, 15)


@given(seeds, st.integers(2, 120), st.booleans())
def test_decode_count_is_monotonic_in_detail(seed, size, has_levels):
    constraints = DecodingConstraints(
        prominence=np.random.default_rng(seed).random(size - 1) if has_levels else None
    )
    counts = [
        len(decode(sample_probabilities(seed, size), None, constraints, d))
        for d in np.arange(-4, 4.1, 0.25)
    ]
    assert counts == sorted(counts)
    assert max(np.diff(counts)) <= 1 + size / 16


def test_decode_retains_top_level_boundaries_at_low_detail_or_count():
    probabilities, prominence = np.full(39, 0.001), np.full(39, 0.05)
    probabilities[[9, 19, 29]], prominence[19] = (0.99, 0.9, 0.99), 0.95
    constraints = DecodingConstraints(prominence=prominence)
    assert decode(probabilities, None, constraints).lengths == (10, 10, 10, 10)
    assert decode(probabilities, None, constraints, detail=-1).lengths == (20, 20)
    assert decode(probabilities, 2, constraints).lengths == (20, 20)


@given(seeds, st.integers(1, 300), st.floats(0, 1))
def test_decode_meets_count_without_short_segments(seed, size, fraction):
    count = 1 + int(fraction**2 * (size - 1))
    segmentation = decode(sample_probabilities(seed, size), count)
    assert len(segmentation) == count
    assert min(segmentation.lengths) >= size / count / 5 - 1e-9


def test_decode_splits_flat_probabilities_evenly():
    assert set(decode(np.zeros(19_999), 4000).lengths) == {5}


def test_decode_applies_preferences_and_max_size():
    probabilities, preference = np.full(19, 0.001), np.zeros(19)
    probabilities[9], preference[[3, 9, 10]] = 0.99, (10, -10, -10)
    constraints = DecodingConstraints(preference=preference)
    assert decode(probabilities, None, constraints).lengths == (4, 5, 11)
    with pytest.raises(TopicsegError, match="4 segments or more"):
        decode(probabilities, 2, DecodingConstraints().limit_length(5, 20))


class FixedProbabilities:
    def __init__(self, values):
        self.values = values

    def probabilities(self, document):
        return self.values


def test_segment_accepts_class_with_only_probabilities():
    document = Document.from_terms([["word"]] * 6)
    assert segmenters.segment(FixedProbabilities([0, 0, 1, 0, 0]), document).lengths == (3, 3)
    for invalid in ([0, 1], [0, 0, 7, 0, 0], [np.nan] * 5):
        with pytest.raises(TopicsegError, match="each of the 5 gaps"):
            segmenters.segment(FixedProbabilities(invalid), document)


def test_decode_adds_likeliest_gaps_with_exact_match_weight():
    probabilities = np.random.default_rng(0).beta(0.2, 10, 3000)
    plain = decode(probabilities)
    rewarded = decode(probabilities, None, DecodingConstraints(exact_match_weight=3.0))
    assert len(rewarded) > 1.2 * len(plain) > 15
    assert min(rewarded.lengths[1:-1]) > 8
    same_count = decode(probabilities, len(plain), DecodingConstraints(exact_match_weight=3.0))
    assert probabilities @ same_count.flags > probabilities @ plain.flags
