"""LCseg (Galley et al. 2003)."""

from dataclasses import dataclass

import numpy as np

from topicseg.core import Document
from topicseg.runtime.arrays import Float64Array, Int64Array
from topicseg.runtime.jit import compile_kernel
from topicseg.segmenters.curve import selector
from topicseg.segmenters.curve.selector import MAX_WINDOW, Curve, CurveSystem
from topicseg.segmenters.parameters import define_parameter, override_default
from topicseg.segmenters.stages import cache_stage

_FIRST, _LAST, _FREQUENCY = range(3)  # a chain's first sentence, last sentence and token count


@dataclass(frozen=True)
class LCseg(CurveSystem):
    """The cosine of the lexical chains that overlap each side, with the published defaults.

    Two choices are ours: chains within a single sentence are dropped, and smoothing is off.
    """

    alpha: float = override_default(CurveSystem, "alpha", 0.5)
    p_limit: float = override_default(CurveSystem, "p_limit", 0.1)
    min_distance: int = override_default(CurveSystem, "min_distance", 0)
    window: int = define_parameter(2, "sentences on each side of a gap", 1, MAX_WINDOW)
    hiatus: int = define_parameter(11, "sentences without a term that end its chain", 1)
    smoothing_width: int = define_parameter(0, "neighbours in the moving average", 0, MAX_WINDOW)

    def curve(self, document: Document) -> Curve:
        """Return the lexical cohesion function at each gap of `document`."""
        cohesion = _compute_cohesion(document, self.window, self.hiatus)
        return Curve(selector.smooth_curve(cohesion, self.smoothing_width))


@cache_stage
def _compute_cohesion(document: Document, window: int, hiatus: int) -> Float64Array:
    chains = _build_chains(document.terms, document.offsets, document.vocabulary_size, hiatus)
    left, right, both = _sum_chain_scores(chains, len(document), window)
    return selector.divide_or_zero(both, np.sqrt(left * right))


@compile_kernel
def _build_chains(
    terms: Int64Array, offsets: Int64Array, vocabulary_size: int, hiatus: int
) -> Int64Array:
    """Return one row per lexical chain, with the columns `_FIRST`, `_LAST` and `_FREQUENCY`."""
    chains = np.empty((len(terms), 3), np.int64)
    current_chain = np.full(vocabulary_size, -1)
    chain_count = 0
    for sentence in range(len(offsets) - 1):
        for term in terms[offsets[sentence] : offsets[sentence + 1]]:
            if current_chain[term] < 0 or sentence - chains[current_chain[term], _LAST] > hiatus:
                current_chain[term] = chain_count
                chains[chain_count, _FIRST], chains[chain_count, _FREQUENCY] = sentence, 0
                chain_count += 1
            chains[current_chain[term], _LAST] = sentence
            chains[current_chain[term], _FREQUENCY] += 1
    return chains[:chain_count]


@compile_kernel
def _sum_chain_scores(chains: Int64Array, size: int, window: int) -> Float64Array:
    """Sum, at each gap, the squared scores of the chains that overlap the left, right, and both."""
    sums = np.zeros((3, size - 1))
    for chain in range(len(chains)):
        first, last = chains[chain, _FIRST], chains[chain, _LAST]
        if first == last:
            continue
        weight = (chains[chain, _FREQUENCY] * np.log(size / (last - first + 1))) ** 2
        for gap in range(max(1, first - window + 1), min(size, last + window + 1)):
            sums[0, gap - 1] += weight * (gap > first)
            sums[1, gap - 1] += weight * (gap <= last)
            sums[2, gap - 1] += weight * (first < gap <= last)
    return sums
