"""TextTiling (Hearst 1997), TextTiling* (Ferret 2007), and the sliding window that F06 reuses."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from topicseg.core import Document
from topicseg.runtime.arrays import Float64Array, Int64Array
from topicseg.runtime.jit import compile_kernel
from topicseg.segmenters.base import Explanation, System
from topicseg.segmenters.curve import selector
from topicseg.segmenters.curve.selector import MAX_WINDOW, Curve, CurveSystem
from topicseg.segmenters.parameters import Parameters, define_parameter
from topicseg.segmenters.stages import cache_stage, cache_system_stage

_SUPPRESSION_RADIUS = 2  # token sequences


@dataclass(frozen=True)
class BlockComparison(Parameters):
    """The smoothed cosine of two adjacent blocks of token sequences, with Hearst's defaults."""

    window: int = define_parameter(10, "token sequences or sentences per block", 1, MAX_WINDOW)
    unit: Literal["sequence", "sentence"] = define_parameter("sequence", "unit of a block")
    sequence_length: int = define_parameter(20, "words per token sequence", 1)
    count_stop_words: bool = define_parameter(True, "whether sequence lengths include stop words")
    overlap: bool = define_parameter(False, "whether the two blocks share one token sequence")
    smoothing_width: int = define_parameter(2, "neighbours in the moving average", 0, MAX_WINDOW)
    smoothing_rounds: int = define_parameter(1, "number of smoothing passes", 0, 100)

    def curve(self, document: Document) -> Curve:
        """Return the block similarity curve of `document`."""
        return _compute_block_curve(document, self.extract_group(BlockComparison))


@dataclass(frozen=True)
class TextTiling(BlockComparison, System):
    """Boundaries at the deepest minima, moved to the nearest sentence or paragraph break."""

    alpha: float = define_parameter(0.5, "standard deviations below the mean depth; 1 is liberal")

    def _compute_explanation(self, document: Document, segment_count: int | None) -> Explanation:
        candidates = self._find_candidates(document)
        return selector.select_boundaries(candidates, self.alpha, segment_count, "depth")

    @cache_system_stage("alpha")
    def _find_candidates(self, document: Document) -> selector.BoundaryCandidates:
        curve = self.curve(document)
        indices, depths = selector.find_minima(curve.values)
        order = (-depths).argsort(kind="stable")
        mask = selector.suppress_close_minima(indices, order, _SUPPRESSION_RADIUS)
        return selector.build_candidates(curve, indices[mask], depths[mask], depths)


@dataclass(frozen=True)
class TextTilingStar(BlockComparison, CurveSystem):
    """TextTiling's curve with LCseg's selector.

    Ferret does not publish his parameters, so the defaults are Hearst's for the curve and F06's
    for the selector.
    """


class WindowStatistics(NamedTuple):
    """Integer-valued statistics of the term counts left and right of each gap."""

    dot_product: Float64Array
    left_squared_norm: Float64Array
    right_squared_norm: Float64Array
    shared_type_count: Float64Array
    type_count: Float64Array  # distinct terms on the left plus distinct terms on the right


@cache_stage
def _compute_block_curve(document: Document, settings: BlockComparison) -> Curve:
    if settings.unit == "sentence":
        return Curve(_compare_blocks(document, document.offsets, settings))
    if settings.count_stop_words:
        positions, sentence_starts = document.positions, document.word_offsets
    else:
        positions, sentence_starts = np.arange(len(document.terms)), document.offsets
    length = settings.sequence_length
    sequence_starts = np.arange(0, sentence_starts[-1] + length, length)
    points = sequence_starts[1:-1] + settings.overlap * length / 2
    breaks = sentence_starts[1:-1]
    if not (len(points) and len(breaks)):
        return Curve(np.zeros(len(breaks)))
    values = _compare_blocks(document, positions.searchsorted(sequence_starts), settings)
    nearest_gaps = ((breaks[:-1] + breaks[1:]) / 2).searchsorted(points)  # ties: the earlier gap
    return Curve(values, nearest_gaps, np.interp(breaks, points, values))


def _compare_blocks(
    document: Document, offsets: Int64Array, settings: BlockComparison
) -> Float64Array:
    """Return the smoothed cosine at each gap between the units that `offsets` delimits."""
    dot_product, left, right, _, _ = compute_window_statistics(
        document.terms, offsets, document.vocabulary_size, settings.window, int(settings.overlap)
    )
    cosines = selector.divide_or_zero(dot_product, np.sqrt(left * right))
    for _ in range(settings.smoothing_rounds):
        cosines = selector.smooth_curve(cosines, settings.smoothing_width)
    return cosines


@compile_kernel
def compute_window_statistics(
    terms: Int64Array, offsets: Int64Array, vocabulary_size: int, window: int, overlap: int
) -> Float64Array:
    """Slide a two-sided window over n units, updating its term counts incrementally.

    Args:
        terms: The vocabulary index of each token.
        offsets: Each unit's offset in `terms`, shape (n + 1,).
        vocabulary_size: The number of distinct terms.
        window: The units per side, truncated at the ends of the text.
        overlap: The units by which the left side is shifted past the gap.

    Returns:
        An array of shape (5, n - 1), whose rows are the fields of `WindowStatistics`.
    """
    size = len(offsets) - 1
    statistics = np.empty((5, max(0, size - 1)))
    counts = np.zeros((2, vocabulary_size), np.int64)
    squares = np.zeros(2, np.int64)
    cursors = np.zeros((2, 2), np.int64)  # each side's stop and start in `terms`
    dot_product = shared_count = type_count = 0
    for gap in range(1, size):
        for side in range(2):
            start = gap if side else gap + overlap - window
            for is_leaving in range(2):  # tokens enter at the stop and leave at the start
                change = -1 if is_leaving else 1
                target = offsets[min(size, max(0, start if is_leaving else start + window))]
                for index in range(cursors[side, is_leaving], target):
                    term = np.uint64(terms[index])  # unsigned: no check for a negative index
                    old_count, opposite_count = counts[side, term], counts[1 - side, term]
                    counts[side, term] = old_count + change
                    squares[side] += 2 * old_count * change + 1
                    dot_product += change * opposite_count
                    type_change = change * (old_count == is_leaving)
                    type_count += type_change
                    shared_count += type_change * (opposite_count > 0)
                cursors[side, is_leaving] = target
        column = dot_product, squares[0], squares[1], shared_count, type_count
        for row, value in enumerate(column):
            statistics[row, gap - 1] = value
    return statistics
