"""Lexical chains, and cohesion features for each gap. Neither requires in-vocabulary words."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from topicseg.runtime.arrays import Float32Array, Float64Array, Int64Array
from topicseg.runtime.jit import compile_nonallocating_kernel
from topicseg.segmenters.learned.tokens import NUMBER, SHAPE, STEM, WORD, Int32Array, TokenizedUnits
from topicseg.segmenters.partition.multinomial import compute_span_costs

# Rows of `LexicalChains.links`.
WORD_ID, UNIT, CHAIN_ID, PREVIOUS_LINK = range(4)
BACKWARD_DISTANCE, FORWARD_DISTANCE = 4, 5  # units to the chain's previous and next link
CHAIN_LENGTH, CHAIN_START = 6, 7  # the number of units that contain the stem; the first of them
_LINK_FIELD_COUNT = 8
INFINITE_DISTANCE = 10**6  # there is no such link

# The sizes, in units, of the blocks that are compared: (before the gap, after the gap).
_BLOCK_SIZES = np.array(
    [(1, 1), (2, 2), (4, 4), (8, 8), (16, 16), (32, 32), (64, 64), (3, 1), (1, 3), (12, 1), (1, 12)]
)
_MAX_BLOCK_PAIR_SIZE = int(_BLOCK_SIZES.sum(1).max())
_STANDARDIZED_BLOCK_COUNT = 5  # the first block sizes are also standardized over the window
_BAND_WIDTH = 6  # a unit is compared individually with this many units on each side
_NORM_SMOOTHING = 4.0  # added to a squared norm, so that very short units have low cosines
_PARTITION_SETTINGS = ((1.5, 0.45), (3.0, 0.9), (8.0, 1.6))  # temperature, weight of U00's penalty
_EMBEDDING_WEIGHT = 0.15  # relative to the stem similarity
_MAX_POOLED_ROWS = 171  # a third of WINDOW_SIZE
_MAX_SPAN_LENGTH = 160


class LexicalChains(NamedTuple):
    """The occurrences of each content stem.

    A link is a stem's first occurrence in a unit: repeats within the unit do not indicate a topic.
    """

    links: Int64Array  # (field, link); the columns after the last link are unused
    link_weights: Float64Array  # (link,): rarity times inverse unit frequency
    token_links: Int64Array  # (token,): the token's link index, or -1

    @classmethod
    def from_tokens(cls, tokens: TokenizedUnits, rarity: Float32Array) -> Self:
        """Build the chains of `tokens`, weighted by `rarity`, which is indexed by word ID."""
        token_count = len(tokens.rows)
        links = np.zeros((_LINK_FIELD_COUNT, token_count + 2), np.int64)
        slots, token_links = np.full(2 << token_count.bit_length(), -1), np.full(token_count, -1)
        chain_lengths, chain_starts = np.zeros((2, token_count + 2), np.int64)
        link_count = _fill_links(*tokens, slots, chain_lengths, chain_starts, links, token_links)
        idf: Float64Array = np.log(1 + tokens.unit_count / links[CHAIN_LENGTH, :link_count])
        return cls(links, rarity.take(links[WORD_ID, :link_count]) * idf, token_links)

    def get_field(self, field: int) -> Int64Array:
        """Return the row `field` of `links`, with shape (link_count,)."""
        return self.links[field, : len(self.link_weights)]


@compile_nonallocating_kernel
def _fill_links(
    rows: Int32Array, offsets: Int64Array, slots: Int64Array, chain_lengths: Int64Array,
    chain_starts: Int64Array, links: Int64Array, token_links: Int64Array,
) -> int:  # fmt: skip
    """Fill `links` and `token_links`, and return the number of links.

    `slots` is an open-addressing hash table from a stem to the token of its latest link.
    """
    link, chain_count, slot_mask = 0, 0, len(slots) - 1
    for unit in range(len(offsets) - 1):
        for token in range(offsets[unit], offsets[unit + 1]):
            if rows[token, SHAPE] > NUMBER:  # punctuation or a stop word
                continue
            slot = (rows[token, STEM] * 2_654_435_761 >> 16) & slot_mask
            while slots[slot] >= 0 and rows[slots[slot], STEM] != rows[token, STEM]:
                slot = (slot + 1) & slot_mask
            if slots[slot] < 0:
                previous, distance, chain = -1, INFINITE_DISTANCE, chain_count
                chain_starts[chain], chain_count = unit, chain_count + 1
            else:
                previous = token_links[slots[slot]]
                distance, chain = unit - links[UNIT, previous], links[CHAIN_ID, previous]
            if distance:
                links[WORD_ID, link] = rows[token, WORD] or rows[token, SHAPE]
                links[UNIT, link], links[CHAIN_ID, link] = unit, chain
                links[PREVIOUS_LINK, link], links[BACKWARD_DISTANCE, link] = previous, distance
                links[FORWARD_DISTANCE, previous] = distance  # index -1 is an unused column
                links[FORWARD_DISTANCE, link] = INFINITE_DISTANCE
                slots[slot], token_links[token], link = token, link, link + 1
                chain_lengths[chain] += 1
    for index in range(link):
        links[CHAIN_LENGTH, index] = chain_lengths[links[CHAIN_ID, index]]
        links[CHAIN_START, index] = chain_starts[links[CHAIN_ID, index]]
    return link


def compute_cohesion(chains: LexicalChains, embeddings: Float32Array) -> list[Float32Array]:
    """Compute the cohesion features of the gap before each unit.

    Args:
        chains: The lexical chains of the window.
        embeddings: A vector for each unit, with shape (unit_count, width).

    Returns:
        Groups of feature columns, each with shape (unit_count, column_count).
    """
    size = len(embeddings)
    matrices = np.empty((4, size, size), np.float32)
    lexical, semantic, second_order, third_order = matrices
    units, previous_links = chains.get_field(UNIT), chains.get_field(PREVIOUS_LINK)
    norms = np.sqrt(np.bincount(units, chains.link_weights**2, size) + _NORM_SMOOTHING)
    lexical.fill(0)
    _fill_stem_cosines(units, previous_links, chains.link_weights / norms[units], lexical)
    _fill_cosines(embeddings.T, semantic)
    # Second-order similarity: two units are similar if the same passages resemble both, so the
    # segments of a recurring topic share their vocabulary.
    first_order = np.multiply(semantic, _EMBEDDING_WEIGHT, out=second_order)
    first_order += lexical
    first_order.flat[:: size + 1] = 0
    _fill_cosines(_pool_rows(first_order), second_order)
    _fill_cosines(_pool_rows(second_order), third_order)
    cosines = np.zeros((size, len(matrices), len(_BLOCK_SIZES)), np.float32)
    bands = np.zeros((size, len(matrices), 2 * _BAND_WIDTH), np.float32)
    span_sums = np.zeros((size + 1, min(size, _MAX_BLOCK_PAIR_SIZE) + 1))
    _fill_gap_cosines(matrices, _BLOCK_SIZES, span_sums, cosines, bands)
    local_cosines = cosines[:, :, :_STANDARDIZED_BLOCK_COUNT].reshape(size, -1)
    mean_weights = np.full(size, 1 / size, np.float32)
    centered = local_cosines - mean_weights @ local_cosines
    standardized = np.tanh(centered / np.sqrt(4 * (mean_weights @ centered**2) + 4e-4))
    to_first_unit, to_all_units = matrices[:, 0].T, (mean_weights @ matrices).T
    groups = 2 * cosines, standardized, 3 * bands, 2 * to_first_unit, 4 * to_all_units
    return [*(group.reshape(size, -1) for group in groups), *_compute_u00_features(chains, size)]


def _pool_rows(matrix: Float32Array) -> Float32Array:
    """Sum each three adjacent rows of `matrix`, with a stride for long windows."""
    stride = math.ceil(len(matrix) / _MAX_POOLED_ROWS)
    pooled, next_rows = matrix[::stride].copy(), matrix[1::stride]
    pooled[1:] += matrix[stride - 1 : -1 : stride]
    pooled[: len(next_rows)] += next_rows
    return pooled


def _fill_cosines(vectors: Float32Array, cosines: Float32Array) -> None:
    """Fill `cosines` with the smoothed pairwise cosines of the centered columns of `vectors`."""
    size = len(cosines)
    centered = vectors - vectors @ np.full((size, 1), 1 / size, np.float32)
    squares = np.einsum("du,du->u", centered, centered)
    centered /= np.sqrt(squares + (0.1 * squares.sum() / size + 1e-6))
    # The copy avoids NumPy's routine for symmetric products, which is slower.
    np.matmul(centered.T, centered.copy(order="K"), out=cosines)


@compile_nonallocating_kernel
def _fill_stem_cosines(
    units: Int64Array, previous_links: Int64Array, link_weights: Float64Array, cosines: Float32Array
) -> None:
    """Add the pairwise dot products of the units' weighted stem vectors to `cosines`."""
    for link in range(len(units)):
        unit, other_link = units[link], link
        while other_link >= 0:
            cosines[unit, units[other_link]] += link_weights[link] * link_weights[other_link]
            cosines[units[other_link], unit] = cosines[unit, units[other_link]]
            other_link = previous_links[other_link]


@compile_nonallocating_kernel
def _fill_gap_cosines(
    matrices: Float32Array, block_sizes: Int64Array, span_sums: Float64Array,
    cosines: Float32Array, bands: Float32Array,
) -> None:  # fmt: skip
    """Fill `cosines` and `bands` from each Gram matrix.

    `cosines` receives the cosine of the summed vectors of the blocks before and after each gap.
    `bands` receives each unit's dot products with the preceding units, then the following units.
    `span_sums[stop, length]` is a buffer for the squared norm of the summed vectors of a span.
    """
    size = len(cosines)
    for matrix in range(len(matrices)):
        for row in range(size):
            row_sum = -np.float64(matrices[matrix, row, row])
            for lag in range(min(row + 1, span_sums.shape[1] - 1)):
                row_sum += 2 * matrices[matrix, row, np.uint64(row - lag)]
                span_sums[row + 1, lag + 1] = span_sums[row, lag] + row_sum
        for gap in range(1, size):
            for block in range(len(block_sizes)):
                left_size = min(gap, block_sizes[block, 0])
                stop = min(size, gap + block_sizes[block, 1])
                left, right = span_sums[gap, left_size], span_sums[stop, stop - gap]
                cross = (span_sums[stop, stop - gap + left_size] - left - right) / 2
                cosines[gap, matrix, block] = cross / math.sqrt(abs(left * right) + 1e-3)
            for lag in range(min(_BAND_WIDTH, gap)):
                product = matrices[matrix, gap, gap - 1 - lag]
                bands[gap, matrix, lag] = bands[gap - 1 - lag, matrix, _BAND_WIDTH + lag] = product


def _compute_u00_features(chains: LexicalChains, size: int) -> tuple[Float32Array, Float32Array]:
    """Return each gap's boundary probabilities over all U00 partitions, and their logarithms."""
    stems = chains.get_field(CHAIN_ID)
    offsets = chains.get_field(UNIT).searchsorted(np.arange(size + 1))
    term_count, stem_count = len(stems) + 1, int(stems.max(initial=0)) + 1
    counts = np.arange(term_count + 1.0)
    length_costs = counts * np.log(counts + stem_count)
    repeat_costs = np.diff(-counts * np.log(counts + 1))
    width = min(size, _MAX_SPAN_LENGTH)
    costs = compute_span_costs(
        stems, offsets, stem_count, length_costs, repeat_costs, 0, size, width
    )
    marginals = [
        _compute_marginals(costs, penalty_weight * math.log(term_count), temperature)
        for temperature, penalty_weight in _PARTITION_SETTINGS
    ]
    columns: Any = np.array(marginals).T
    return 2 * columns, np.log(columns + 1e-3) / 4 + 1


def _compute_marginals(costs: Float64Array, penalty: float, temperature: float) -> Float32Array:
    """Return the probability that a segment starts at each unit, from `costs[last, length - 1]`."""
    spans, size = (costs + penalty) / temperature, len(costs) + 1
    marginals = np.zeros(size, np.float32)
    _run_forward_backward(spans, np.zeros(size), np.empty(size), marginals)
    return marginals[:-1]


@compile_nonallocating_kernel
def _run_forward_backward(
    spans: Float64Array, log_forward: Float64Array, totals: Float64Array, marginals: Float32Array
) -> None:
    """Fill `marginals`. Each cost in `spans` becomes the span's weight among those with its end."""
    size, width = spans.shape
    for last in range(size):
        max_score, total, span_count = -np.inf, 0.0, min(width, last + 1)
        for lag in range(span_count):
            spans[last, lag] = log_forward[last - lag] - spans[last, lag]
            max_score = max(max_score, spans[last, lag])
        for lag in range(span_count):
            log_ratio = spans[last, lag] - max_score
            spans[last, lag] = math.exp(log_ratio) if log_ratio > -12 else 0.0
            total += spans[last, lag]
        log_forward[last + 1], totals[last] = max_score + math.log(total), total
    marginals[size] = 1
    for last in range(size - 1, -1, -1):
        scale = marginals[last + 1] / totals[last]
        for lag in range(min(width, last + 1)):
            marginals[last - lag] += scale * spans[last, lag]
