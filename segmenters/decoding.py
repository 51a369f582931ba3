"""The decoder: boundary probabilities to segments, under count, size and duration constraints.

It minimises the expected number of misclassified Pk windows. When a model can't tell which of
several nearby gaps is the boundary, it therefore still cuts at one of them.

Each boundary has a cost, and each segment a cost that is convex in its length. Such costs satisfy
the quadrangle inequality, so the search takes O(n log n) time (Hirschberg and Larmore 1987), and a
Lagrange multiplier added to every boundary cost meets a segment count (Aggarwal et al. 1994).
"""

from dataclasses import dataclass, replace
from math import asinh, ceil, sinh
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from topicseg.core import Segmentation, TopicsegError
from topicseg.runtime.arrays import Float64Array, Int64Array
from topicseg.runtime.jit import compile_nonallocating_kernel
from topicseg.segmenters.base import validate_segment_count

_GAP_WEIGHT = 0.25  # of a gap's own probability, relative to the Pk windows that contain it
_NEUTRAL_PROBABILITY = 0.3  # at which that term changes sign
_BALANCE_WEIGHT = 1e-3  # positions the boundaries that only a count or a size limit requires
_MIN_LENGTH_RATIO = 0.2  # shortest segment / mean segment, if a count is requested
_SHORT_SEGMENT_PENALTY = 1000.0  # per unit below the minimum size; dominates boundary costs
_MAX_MULTIPLIER = 1e12
_MAX_DETAIL_MULTIPLIER = 2.0  # a stronger `preference` therefore holds at any `detail`
_MAX_PROMINENCE = 0.85  # so that negative `detail` also affects a text without subsections
_PEAK_RADIUS, _OFF_PEAK_SCORE = 8, -0.15  # gaps; the penalty keeps a boundary from being cut twice
_BISECTION_STEPS = 36
_EPSILON = 1e-6


@dataclass(frozen=True, eq=False)
class DecodingConstraints:
    """Constraints on the segmentation of n units.

    `earliest` and `latest` have shape (n + 1,), are indexed by a segment's stop, and are
    non-decreasing. `preference` and `prominence` have shape (n - 1,), one entry per gap.
    """

    earliest: Int64Array | None = None
    """The minimum start index, which encodes a maximum size. A single unit is always allowed."""
    latest: Int64Array | None = None
    """The maximum start index, which encodes a soft minimum size. Negative if it is infeasible."""
    preference: Float64Array | None = None
    """The reward for a boundary. Probabilities contribute about -1 to 1, so 5 or more forces a
    boundary and -5 or less forbids one. The minimum size overrides magnitudes up to 100."""
    prominence: Float64Array | None = None
    """The probability that a boundary is top-level, if the system predicts it."""
    exact_match_weight: float = 0.0
    """The weight of a reward for boundaries at the peaks of the probabilities, which raises F1."""

    def limit_length(self, max_length: int, unit_count: int) -> Self:
        """Return a copy that also limits segments to `max_length` of the `unit_count` units."""
        earliest = np.arange(unit_count + 1) - max_length
        if self.earliest is not None:
            earliest = np.maximum(earliest, self.earliest)
        return replace(self, earliest=earliest)

    def add_preferred_boundaries(self, segmentation: Segmentation) -> Self:
        """Return a copy that retains the boundaries of `segmentation` where they are feasible."""
        bonus = 3.0 * np.array(segmentation.flags)
        preference = bonus if self.preference is None else self.preference + bonus
        return replace(self, preference=preference)


NO_CONSTRAINTS = DecodingConstraints()


class LengthCost(NamedTuple):
    """The length-dependent cost of a segment. The arrays are as in `DecodingConstraints`."""

    earliest: Int64Array
    latest: Int64Array
    window: float  # a shorter segment costs 1 - length / window
    balance_weight: float  # multiplies the squared length


def decode(
    probabilities: Float64Array,
    segment_count: int | None = None,
    constraints: DecodingConstraints = NO_CONSTRAINTS,
    detail: float = 0.0,
) -> Segmentation:
    """Return the segmentation of n units with the lowest expected Pk.

    Args:
        probabilities: The boundary probability of each gap, shape (n - 1,).
        segment_count: The exact number of segments, or None to infer it.
        constraints: Size limits and per-gap preferences.
        detail: Log odds added to every gap, unless `segment_count` is set. If `constraints` has
            `prominence`, the range from 0 to -1 removes the subsection boundaries instead.

    Raises:
        TopicsegError: If `segment_count` is not from 1 to n, or too low for the maximum size.
    """
    validate_segment_count(len(probabilities) + 1, segment_count)
    if not len(probabilities):
        return Segmentation([1])
    clipped = np.clip(np.asarray(probabilities, np.float64), _EPSILON, 1 - _EPSILON)
    if segment_count is not None:
        return _decode_with_count(clipped, constraints, segment_count)
    if detail:
        return _decode_with_detail(clipped, constraints, detail)
    return _minimize_risk(clipped, constraints)


def _decode_with_count(
    probabilities: Float64Array, constraints: DecodingConstraints, count: int
) -> Segmentation:
    """Decode `count` segments. Below the expected count, subsections are removed first."""
    size, subsections = len(probabilities) + 1, _estimate_subsections(probabilities, constraints)
    fraction = np.clip((probabilities.sum() + 1 - count) / (subsections.sum() + _EPSILON), 0, 1)
    latest = np.arange(size + 1) - ceil(_MIN_LENGTH_RATIO * size / count)
    if constraints.latest is not None:
        latest = np.minimum(latest, constraints.latest)
    calibrated = _calibrate_to_count(probabilities - fraction * subsections, count)
    segmentation = _minimize_risk(calibrated, replace(constraints, latest=latest), count)
    if len(segmentation) != count:
        raise TopicsegError(
            f"{count} segments of the maximum size cannot cover the text; request "
            f"{len(segmentation)} segments or more, or raise the maximum size"
        )
    return segmentation


def _decode_with_detail(
    probabilities: Float64Array, constraints: DecodingConstraints, detail: float
) -> Segmentation:
    """Convert `detail` to a target boundary count, which is monotonic in it, and decode that."""
    target = len(_minimize_risk(probabilities, constraints)) - 1.0
    if detail < 0 and constraints.prominence is not None:
        fraction, subsections = min(1, -detail), _estimate_subsections(probabilities, constraints)
        top_level_count = len(_minimize_risk(probabilities - subsections, constraints))
        target -= fraction * max(0, target + 1 - top_level_count)
        probabilities, detail = probabilities - fraction * subsections, detail + fraction
    shifted = _add_log_odds(probabilities, detail).clip(max=1 - _EPSILON)
    old_sum, new_sum = probabilities.sum(), shifted.sum()
    target = target * new_sum / old_sum if detail < 0 else target + new_sum - old_sum
    return _minimize_risk(shifted, constraints, 1 + min(len(shifted), round(target)), exact=False)


def _estimate_subsections(
    probabilities: Float64Array, constraints: DecodingConstraints
) -> Float64Array:
    """Return each gap's probability of a boundary that is not top-level."""
    if constraints.prominence is None:
        return np.zeros_like(probabilities)
    return probabilities * (1 - constraints.prominence.clip(_EPSILON, _MAX_PROMINENCE))


def _add_log_odds(probabilities: Float64Array, log_odds: float) -> Float64Array:
    return probabilities / (probabilities + (1 - probabilities) * np.exp(-log_odds))


def _calibrate_to_count(probabilities: Float64Array, count: int) -> Float64Array:
    """Shift the log odds, by bisection, until the expected number of segments is about `count`."""
    shift, step = 0.0, 8.0
    while step > 0.05:
        shift += step if _add_log_odds(probabilities, shift).sum() < count - 1 else -step
        step /= 2
    return _add_log_odds(probabilities, shift).clip(max=1 - _EPSILON)


def _minimize_risk(
    probabilities: Float64Array,
    constraints: DecodingConstraints,
    count: int | None = None,
    exact: bool = True,
) -> Segmentation:
    """Build the costs and run the search. Unless `exact`, a strong preference overrides `count`."""
    exact_count = count if exact else None
    size = len(probabilities) + 1
    stops = np.arange(size + 1)
    earliest, expected_count = np.zeros_like(stops), exact_count or 1 + probabilities.sum()
    if constraints.earliest is not None:
        earliest = np.clip(constraints.earliest, 0, stops - 1)
        expected_count = exact_count or max(expected_count, (1 / (stops - earliest)[1:]).sum())
    window = max(1, int(size / expected_count / 2 + 0.5))
    costs = np.zeros(size + 1)
    costs[1:-1] = _compute_risks(probabilities, window)
    costs[1:-1] += _GAP_WEIGHT * (_NEUTRAL_PROBABILITY - probabilities)
    if constraints.exact_match_weight:
        costs[1:-1] -= constraints.exact_match_weight * _score_peaks(probabilities)
    if exact_count is None:  # a short first or last segment is common, so halve its length cost
        costs -= 0.5 * (1 - np.minimum(stops, size - stops) / window).clip(0)
    if constraints.preference is not None:
        costs[1:-1] -= constraints.preference
    latest = stops if constraints.latest is None else np.asarray(constraints.latest, np.int64)
    balance_weight = float(_BALANCE_WEIGHT * (expected_count / size) ** 2)
    length_cost = LengthCost(earliest, latest, float(window), balance_weight)
    max_multiplier = _MAX_MULTIPLIER if exact else _MAX_DETAIL_MULTIPLIER
    return Segmentation(np.diff(find_edges(costs, length_cost, count, max_multiplier)).tolist())


def _compute_risks(probabilities: Float64Array, window: int) -> Float64Array:
    """Return the expected error, from -1 to 1, that a boundary adds to a Pk window over its gap."""
    padded = np.zeros(len(probabilities) + 2 * window - 2)
    padded[window - 1 : len(padded) - window + 1] = np.log1p(-probabilities)
    no_boundary = np.exp(_sum_windows(padded, window))
    return 2 * _sum_windows(no_boundary, window) / window - 1


def _score_peaks(probabilities: Float64Array) -> Float64Array:
    """Return the probability of each gap that is a local maximum, and a penalty for the others."""
    neighborhoods = sliding_window_view(np.pad(probabilities, _PEAK_RADIUS), 2 * _PEAK_RADIUS + 1)
    return np.where(probabilities == neighborhoods.max(1), probabilities, _OFF_PEAK_SCORE)


def _sum_windows(values: Float64Array, width: int) -> Float64Array:
    sums = np.concatenate(([0.0], values.cumsum()))
    return sums[width:] - sums[:-width]


def find_edges(
    costs: Float64Array, length_cost: LengthCost, count: int | None, max_multiplier: float
) -> Int64Array:
    """Return the segment edges, 0 and n included, with the minimum total cost.

    Args:
        costs: The cost of a segment that stops at each index, shape (n + 1,).
        length_cost: The cost of a segment's length.
        count: The target number of segments, or None.
        max_multiplier: The bound on the magnitude of the Lagrange multiplier. `count` is met as
            closely as it allows.
    """
    low, high = -asinh(max_multiplier), asinh(max_multiplier)
    fine = coarse = None
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        backpointers, queue, first_stops = np.zeros((3, len(costs)), np.int64)
        penalized, totals = costs + sinh(middle), np.zeros(len(costs))
        offset = _search_edges(penalized, *length_cost, totals, backpointers, queue, first_stops)
        edges = queue[offset:]
        if count is None or len(edges) - 1 == count:
            return edges
        if len(edges) - 1 > count:
            low, fine = middle, edges
        else:
            high, coarse = middle, edges
    if fine is None or coarse is None:
        return edges
    # The two solutions tie. Splice them where a coarse segment contains a fine one.
    enclosing = coarse.searchsorted(fine[:-1], "right")
    spliced_counts = np.arange(len(enclosing)) + len(coarse) - enclosing
    index = np.flatnonzero((fine[1:] <= coarse[enclosing]) & (spliced_counts == count))[0]
    return np.concatenate((fine[: index + 1], coarse[enclosing[index] :]))


@compile_nonallocating_kernel
def _search_edges(
    costs: Float64Array, earliest: Int64Array, latest: Int64Array, window: float,
    balance_weight: float, totals: Float64Array, backpointers: Int64Array, queue: Int64Array,
    first_stops: Int64Array,
) -> int:  # fmt: skip
    """Write the optimal edges to the end of `queue`, and return their offset in it."""
    size = len(costs) - 1

    def compute_total(start: int, stop: int) -> float:
        window_cost = max(0.0, 1 - (stop - start) / window)
        penalty = _SHORT_SEGMENT_PENALTY * max(0, start - latest[stop])
        return totals[start] + window_cost + penalty + balance_weight * (stop - start) ** 2

    # `queue` holds candidate starts, and `first_stops` the first stop for which each is optimal.
    head = tail = 0
    for edge in range(1, size + 1):
        while head < tail and first_stops[head + 1] <= edge:
            head += 1
        backpointers[edge] = queue[head]
        totals[edge] = compute_total(queue[head], edge) + costs[edge]
        while True:
            start, first_stop = queue[tail], max(first_stops[tail], edge + 1)
            low, high = first_stop, size + 1
            while low < high:
                stop = (low + high) // 2
                if start < earliest[stop] or compute_total(edge, stop) < compute_total(start, stop):
                    high = stop
                else:
                    low = stop + 1
            if low > first_stop or tail == head:
                break
            tail -= 1
        if low <= size:
            tail += 1
            queue[tail], first_stops[tail] = edge, low
    offset, queue[size] = size, size
    while queue[offset]:
        queue[offset - 1] = backpointers[queue[offset]]
        offset -= 1
    return offset
