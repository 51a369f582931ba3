"""The dynamic programme, its costs and Choi's ranks, against brute force."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topicseg import Document, Segmentation, TopicsegError
from topicseg.segmenters import C99, U00, BayesSeg
from topicseg.segmenters.divisive.splitter import compute_ranks
from topicseg.segmenters.partition import system as partition_system

texts = st.lists(
    st.lists(st.sampled_from("abcdef"), min_size=1, max_size=5), min_size=1, max_size=7
)


def compute_u00_cost(counts, document):
    types, length = len(document.vocabulary), counts.total()
    coding = sum(c * math.log((length + types) / (c + 1)) for c in counts.values())
    return math.log(len(document.terms)) + coding


def compute_bayesseg_cost(counts, document, prior=0.3):
    concentration = len(document.vocabulary) * prior
    words = sum(math.lgamma(c + prior) - math.lgamma(prior) for c in counts.values())
    return math.lgamma(counts.total() + concentration) - math.lgamma(concentration) - words


@pytest.mark.parametrize(
    ("system", "settings", "cost"),
    [(U00, {}, compute_u00_cost), (BayesSeg, {"prior": 0.3}, compute_bayesseg_cost)],
)
@given(text=texts, data=st.data())
def test_partition_system_finds_minimum_cost_partition(system, settings, cost, text, data):
    document, size = Document.from_terms(text), len(text)
    count = data.draw(st.none() | st.integers(1, size))
    max_length = data.draw(st.integers(-(-size // (count or size)), size))

    def compute_total(segmentation):
        spans = (document.span_terms(*span).tolist() for span in segmentation.spans)
        return sum(cost(Counter(terms), document) for terms in spans)

    partitions = map(Segmentation.from_flags, product([0, 1], repeat=size - 1))
    feasible = [
        partition
        for partition in partitions
        if count in (None, len(partition)) and max(partition.lengths) <= max_length
    ]
    predicted = system(max_length=max_length, **settings).segment(document, count)
    assert predicted in feasible
    assert compute_total(predicted) == pytest.approx(min(map(compute_total, feasible)))


def test_partition_is_independent_of_cost_block_size(monkeypatch):
    document = Document.from_terms((["abc"] * 5 + ["xyz"] * 4) * 3)
    unblocked = U00(penalty=0.5).segment(document)
    monkeypatch.setattr(partition_system, "_BLOCK_CELLS", 60)
    assert U00(penalty=0.5).segment(document) == unblocked == Segmentation([5, 4] * 3)


def test_u00_assigns_empty_sentence_to_later_segment():
    document = Document.from_terms(["abc"] * 5 + [""] + ["xyz"] * 5)
    assert U00().segment(document) == Segmentation([5, 6])


def test_u00_scores_boundary_by_cost_saved():
    document = Document.from_terms(["abc"] * 5 + ["xyz"] * 5)
    split_cost = 2 * compute_u00_cost(Counter("abc" * 5), document)
    saved = compute_u00_cost(Counter("abcxyz" * 5), document) - split_cost
    assert U00().explain(document).scores[4] == pytest.approx(saved)


def test_u00_rejects_oversized_search_with_remedy():
    with pytest.raises(TopicsegError, match="`max_length` or `max_units` to 20,000"):
        U00().validate_request(100_000)
    U00(max_length=200).validate_request(100_000)


@pytest.mark.parametrize(
    ("size", "radius"), [(1, 5), (4, 5), (9, 0), (9, 1), (40, 25), (130, 5), (275, 2)]
)
def test_compute_ranks_counts_lower_neighbours(size, radius):
    matrix = np.random.default_rng(0).integers(0, 4, (size, size)).astype(np.float32)
    matrix = np.minimum(matrix, matrix.T)
    ranks = compute_ranks(matrix, radius)
    for row, column in np.ndindex(size, size):
        neighbourhood = matrix[
            tuple(slice(max(0, index - radius), index + radius + 1) for index in (row, column))
        ]
        expected = (neighbourhood < matrix[row, column]).sum() / max(1, neighbourhood.size - 1)
        assert ranks[row, column] == np.float32(expected)


@given(texts)
def test_c99_similarity_is_cosine(text):
    counts = np.array([[row.count(word) for word in "abcdef"] for row in text])
    unit = counts / np.linalg.norm(counts, axis=1, keepdims=True)
    assert C99().similarity(Document.from_terms(text)) == pytest.approx(unit @ unit.T, abs=1e-6)
