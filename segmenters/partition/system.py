"""The dynamic programme that finds the partition with the minimum total span cost."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topicseg.core import Document, Segmentation, TopicsegError
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.jit import compile_kernel
from topicseg.segmenters.base import Explanation, System, validate_segment_count
from topicseg.segmenters.parameters import define_parameter

type SpanCosts = Callable[[int, int, int], Float64Array]
"""`costs(first, stop, width)[last - first, length - 1]` is the cost of the span of `length` units
that ends with unit `last`, for `first <= last < stop` and `length <= min(width, last + 1)`."""

_MAX_SPANS = 2_000_000_000
_MAX_STEPS = 40_000_000_000
_MAX_STATES = 100_000_000
_BLOCK_CELLS = 1 << 20  # costs are computed in blocks, so that memory stays linear
_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class PartitionSystem(System):
    """A system defined by a span cost. Ties go to the partition with the longest last segments."""

    max_length: int | None = define_parameter(None, "maximum sentences per segment", 1)

    @abstractmethod
    def span_costs(self, document: Document, segment_count: int | None) -> SpanCosts:
        """Return the cost function for the spans of `document`; it may depend on the count."""

    def validate_request(self, sentence_count: int, segment_count: int | None = None) -> None:
        """Raise `TopicsegError` if the search is infeasible, or would take minutes or gigabytes."""
        super().validate_request(sentence_count, segment_count)
        validate_segment_count(sentence_count, segment_count, self.max_length)
        span_count = sentence_count * self._get_max_width(sentence_count, segment_count)
        row_count = segment_count or 1
        if span_count > _MAX_SPANS:
            raise TopicsegError(
                f"an exact search over {sentence_count:,} units is too large; set `max_length` or "
                f"`max_units` to {_MAX_SPANS // sentence_count:,} or less, or use f06"
            )
        if row_count * span_count > _MAX_STEPS or row_count * sentence_count > _MAX_STATES:
            raise TopicsegError(
                f"an exact search for {row_count:,} segments in {sentence_count:,} units is too "
                "large; omit the segment count, or use f06 without a maximum size"
            )

    def _compute_segmentation(self, document: Document, segment_count: int | None) -> Segmentation:
        costs = self.span_costs(document, segment_count)
        return self._find_partition(costs, len(document), segment_count)

    def _compute_explanation(self, document: Document, segment_count: int | None) -> Explanation:
        """Score each boundary by the increase in total cost if it were removed."""
        costs = self.span_costs(document, segment_count)
        segmentation = self._find_partition(costs, len(document), segment_count)
        scores = np.full(len(document) - 1, np.nan)
        previous_start, previous_cost = 0, 0.0
        for start, stop in segmentation.spans:
            suffix_costs = costs(stop - 1, stop, stop - previous_start)[0]
            cost = suffix_costs[stop - start - 1]
            if start:
                scores[start - 1] = suffix_costs[-1] - previous_cost - cost
            previous_start, previous_cost = start, cost
        threshold = 0.0 if segment_count is None and self.max_length is None else None
        return Explanation(segmentation, scores, "cost saved", threshold)

    def _get_max_width(self, size: int, segment_count: int | None) -> int:
        return min(self.max_length or size, size - (segment_count or 1) + 1)

    def _find_partition(self, costs: SpanCosts, size: int, count: int | None) -> Segmentation:
        width = self._get_max_width(size, count)
        # With a count, row q holds the best partitions into q segments; otherwise there is one row.
        row_step = 0 if count is None else 1
        totals = np.full(((count or 0) + 1, size + 1), np.inf)
        totals[0, 0] = 0.0
        last_lengths = np.zeros(totals.shape, np.int32)
        block_size = max(1, _BLOCK_CELLS // width)
        for first in range(0, size, block_size):
            block = costs(first, min(size, first + block_size), width)
            _extend_partitions(totals, last_lengths, block, first, row_step)
        lengths = []
        row, stop = len(totals) - 1, size
        while stop:
            lengths.append(int(last_lengths[row, stop]))
            row, stop = row - row_step, stop - lengths[-1]
        return Segmentation(lengths[::-1])


@compile_kernel
def _extend_partitions(
    totals: Float64Array, last_lengths: NDArray[np.int32], block: Float64Array, first: int,
    row_step: int,
) -> None:  # fmt: skip
    """Fill `totals` and `last_lengths` for the stops in a `block` of costs from unit `first`."""
    row_count, size, width = totals.shape[0], totals.shape[1] - 1, block.shape[1]
    for stop in range(first + 1, first + len(block) + 1):
        costs = block[stop - first - 1]
        # Skip the rows from which the requested count is unreachable.
        first_row = row_step * max(1, row_count - 1 - (size - stop))
        for row in range(first_row, min(row_count, stop + 1)):
            prefix_totals = totals[row - row_step]
            best_total, best_length = np.inf, 1
            for length in range(min(width, stop), 0, -1):
                total = prefix_totals[stop - length] + costs[length - 1]
                if total < best_total - _TIE_TOLERANCE:
                    best_total, best_length = total, length
            totals[row, stop], last_lengths[row, stop] = best_total, best_length
