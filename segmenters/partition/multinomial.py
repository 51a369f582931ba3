"""U00 and BayesSeg, whose span costs depend only on term counts."""

from dataclasses import dataclass
from functools import cache, partial
from math import log

import numpy as np
from numpy.typing import NDArray

from topicseg.core import Document
from topicseg.runtime.arrays import Float64Array, Int64Array
from topicseg.runtime.jit import compile_nonallocating_kernel
from topicseg.segmenters.parameters import define_parameter
from topicseg.segmenters.partition.system import PartitionSystem, SpanCosts
from topicseg.segmenters.stages import cache_stage

_MAX_CACHED_UNITS = 512  # the costs of all spans take quadratic memory: 2 MB at this size


@dataclass(frozen=True)
class U00(PartitionSystem):
    """The maximum-probability segmentation of Utiyama and Isahara (2001)."""

    penalty: float = define_parameter(1.0, "weight of the segment cost ln N; published: 1", 0)

    def span_costs(self, document: Document, segment_count: int | None) -> SpanCosts:
        """Return the cost function ln N + sum of c ln((t + V) / (c + 1)).

        `document` has N tokens of V types. A span has t tokens, and c of each type.
        """
        word_costs = _build_word_costs(document)
        segment_cost = self.penalty * log(max(1, len(document.terms)))
        return lambda first, stop, width: word_costs(first, stop, width) + segment_cost


@cache_stage
def _build_word_costs(document: Document) -> SpanCosts:
    """Return the cost function of U00 without the term of `penalty`."""
    counts = np.arange(max(1, len(document.terms)) + 1.0)
    length_costs = counts * np.log(counts + max(1, document.vocabulary_size))
    count_costs = -counts * np.log(counts + 1)
    costs = _make_cost_function(document, length_costs, count_costs[1:] - count_costs[:-1])
    return cache(costs) if len(document) <= _MAX_CACHED_UNITS else costs


@dataclass(frozen=True)
class BayesSeg(PartitionSystem):
    """The cohesion-only model of Eisenstein and Barzilay (2008).

    Their program's prior, 0.2, assumes a known segment count and otherwise yields twice too many
    segments. The default for an unknown count was selected on the development corpora.
    """

    prior: float | None = define_parameter(
        None, "Dirichlet prior; null: 0.2 with a segment count, else 0.8", 1e-6, 1e6
    )

    def span_costs(self, document: Document, segment_count: int | None) -> SpanCosts:
        """Return the negative Dirichlet-multinomial log likelihood of the spans of `document`."""
        prior = self.prior or (0.8 if segment_count is None else 0.2)
        counts = np.arange(float(len(document.terms)))
        concentration = document.unfiltered_vocabulary_size * prior
        length_costs = np.append(0.0, np.log(counts + concentration).cumsum())
        return _make_cost_function(document, length_costs, -np.log(counts + prior))


def _make_cost_function(
    document: Document, length_costs: Float64Array, token_costs: Float64Array
) -> SpanCosts:
    terms, offsets, type_count = document.terms, document.offsets, document.vocabulary_size
    return partial(compute_span_costs, terms, offsets, type_count, length_costs, token_costs)


def compute_span_costs(
    terms: Int64Array, offsets: Int64Array, vocabulary_size: int, length_costs: Float64Array,
    token_costs: Float64Array, first: int, stop: int, width: int,
) -> Float64Array:  # fmt: skip
    """Compute a block of span costs from term counts.

    Args:
        terms: The vocabulary index of each token.
        offsets: Each of the n units' offset in `terms`, shape (n + 1,).
        vocabulary_size: The number of distinct terms.
        length_costs: The cost of a span, indexed by its token count.
        token_costs: The cost of a token, indexed by its term's previous occurrences in the span.
        first, stop, width: As in `SpanCosts`.

    Returns:
        The costs, shape (stop - first, width); infinite for a span that would start before 0.
    """
    costs, counts = np.full((stop - first, width), np.inf), np.zeros(vocabulary_size, np.int32)
    _fill_costs(terms, offsets, length_costs, token_costs, first, counts, costs)
    return costs


@compile_nonallocating_kernel
def _fill_costs(
    terms: Int64Array, offsets: Int64Array, length_costs: Float64Array, token_costs: Float64Array,
    first: int, counts: NDArray[np.int32], costs: Float64Array,
) -> None:  # fmt: skip
    for stop in range(first + 1, first + 1 + len(costs)):
        min_start = max(0, stop - costs.shape[1])
        total = 0.0
        for start in range(stop - 1, min_start - 1, -1):
            for index in range(offsets[start], offsets[start + 1]):
                term = np.uint64(terms[index])  # unsigned: numba omits the negative-index check
                total += token_costs[np.uint32(counts[term])]
                counts[term] += 1
            token_count = offsets[stop] - offsets[start]
            costs[stop - first - 1, stop - start - 1] = total + length_costs[token_count]
        # Reset `counts` sequentially or token by token, whichever is faster.
        if len(counts) < 8 * (offsets[stop] - offsets[min_start]):
            for index in range(len(counts)):
                counts[index] = 0
        else:
            for index in range(offsets[min_start], offsets[stop]):
                counts[terms[index]] = 0
