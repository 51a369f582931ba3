"""The tokenizer and the compiled feature kernels, against brute-force implementations."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topicseg.segmenters.learned import cohesion
from topicseg.segmenters.learned.tokens import (
    CAPITALIZED,
    LOWERCASE,
    NUMBER,
    PUNCTUATION,
    STOP_WORD,
    WORD,
    tokenize_units,
)


def test_tokenize_units_records_shapes_and_normalizes_spelling():
    rows, offsets = tokenize_units(["The Élan’s 1914 élan!", "", "E\u0301lan's 2001"], "en")
    assert offsets.tolist() == [0, 7, 7, 11]
    words, stems, shapes = rows.T.tolist()
    assert shapes[0] == STOP_WORD + CAPITALIZED
    assert shapes[1:7] == [CAPITALIZED, PUNCTUATION, LOWERCASE, NUMBER, LOWERCASE, PUNCTUATION]
    assert words[1:5] == words[7:]
    assert (words[1], stems[4], stems[10]) == (words[5], 1914, 2001)


@given(st.lists(st.text(), min_size=1, max_size=5))
def test_tokenize_units_treats_units_independently(units):
    tokens = tokenize_units(units, "en")
    for index, unit in enumerate(units):
        expected = tokenize_units([unit], "en").rows.tolist()
        assert tokens.slice_units(index, index + 1).rows.tolist() == expected


def test_gap_cosines_match_cosines_of_summed_vectors():
    vectors = np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32)
    cosines, bands = np.zeros((9, 1, 1), np.float32), np.zeros((9, 1, 12), np.float32)
    gram = vectors @ vectors.T
    cohesion._fill_gap_cosines(gram[None], np.array([(3, 2)]), np.zeros((10, 10)), cosines, bands)
    for gap in range(1, 9):
        left, right = vectors[max(0, gap - 3) : gap].sum(0), vectors[gap : gap + 2].sum(0)
        expected = left @ right / np.linalg.norm(left) / np.linalg.norm(right)
        assert cosines[gap, 0, 0] == pytest.approx(expected, abs=1e-3)
    assert bands[2, 0] == pytest.approx([*gram[2, 1::-1], 0, 0, 0, 0, *gram[2, 3:]])


@given(st.lists(st.lists(st.sampled_from(["bee", "wax", "hive", "of"]), max_size=5), min_size=1))
def test_lexical_chains_match_brute_force(units):
    tokens = tokenize_units(list(map(" ".join, units)), "en")
    tokens.rows[:, WORD] = 0
    chains = cohesion.LexicalChains.from_tokens(tokens, np.ones(1, np.float32))
    expected, infinity = [], cohesion.INFINITE_DISTANCE
    for index, unit in enumerate(units):
        for word in dict.fromkeys(word for word in unit if word != "of"):
            chain = [other for other, words in enumerate(units) if word in words]
            backward = min((index - other for other in chain if other < index), default=infinity)
            forward = min((other - index for other in chain if other > index), default=infinity)
            expected.append((index, backward, forward, len(chain), chain[0]))
    distance_fields = cohesion.BACKWARD_DISTANCE, cohesion.FORWARD_DISTANCE
    fields = cohesion.UNIT, *distance_fields, cohesion.CHAIN_LENGTH, cohesion.CHAIN_START
    assert list(zip(*map(chains.get_field, fields), strict=True)) == expected


def test_marginals_match_enumeration_of_partitions():
    costs = np.random.default_rng(0).normal(size=(6, 6))
    weights = np.zeros(6)
    for boundaries in (subset for size in range(6) for subset in combinations(range(1, 6), size)):
        spans = pairwise([0, *boundaries, 6])
        total_cost = sum(costs[stop - 1, stop - start - 1] + 0.5 for start, stop in spans)
        weights[[0, *boundaries]] += np.exp(-total_cost / 2)
    marginals = cohesion._compute_marginals(costs, penalty=0.5, temperature=2.0)
    assert marginals == pytest.approx(weights / weights[0], abs=1e-4)


def test_tokenize_units_joins_blocks(monkeypatch):
    units = ["Bees make wax.", "", "The hive hums.", "Wax melts at 62 degrees.", "Done"]
    expected = tokenize_units(units, "en")
    monkeypatch.setattr("topicseg.segmenters.learned.tokens._BLOCK_SIZE", 2)
    assert all(map(np.array_equal, tokenize_units(units, "en"), expected, strict=True))


@pytest.mark.parametrize(
    ("split_characters", "spaced_text"),
    [(False, "我们 使用 Python 浏览 数据 。"), (True, "我 们 使 用 Python 浏 览 数 据 。")],
)
def test_tokenize_units_splits_unspaced_script(split_characters, spaced_text):
    tokens = tokenize_units(["我们使用Python浏览数据。"], "zh", split_characters)
    assert len(tokens.rows) == len(spaced_text.split())
    assert np.array_equal(tokens.rows, tokenize_units([spaced_text], "zh").rows)
