"""Boundary selection from the local minima of a cohesion curve."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from topicseg.core import Document, Segmentation
from topicseg.runtime.arrays import BoolArray, Float64Array, Int64Array
from topicseg.runtime.jit import compile_kernel
from topicseg.segmenters.base import Explanation, System
from topicseg.segmenters.parameters import define_parameter
from topicseg.segmenters.stages import cache_system_stage

MAX_WINDOW = 1000
_MIN_DEVIATION = 1e-12


class Curve(NamedTuple):
    """Cohesion sampled along a text, by default at each gap between sentences."""

    values: Float64Array
    gaps: Int64Array | None = None
    """The gap nearest to each sample, if the samples are not at the gaps."""
    values_at_gaps: Float64Array | None = None
    """The cohesion interpolated at each gap; required with `gaps`."""


class BoundaryCandidates(NamedTuple):
    """The part of boundary selection that does not depend on `alpha`."""

    cohesion: Float64Array
    """The cohesion at each gap."""
    scores: Float64Array
    """The score of each gap; NaN where it is not a candidate."""
    population: Float64Array
    """The scores whose mean and standard deviation define the threshold."""


@dataclass(frozen=True)
class CurveSystem(System):
    """LCseg's selector as Ferret (2007, section 4.1) uses it, with his defaults."""

    alpha: float = define_parameter(0.6, "standard deviations from the mean down to the threshold")
    p_limit: float = define_parameter(0.0, "minimum score of a candidate", 0)
    min_distance: int = define_parameter(2, "suppression radius of a minimum", 0, MAX_WINDOW)
    close_minima: Literal["deeper", "earlier"] = define_parameter(
        "deeper", "which of two minima within the radius is retained"
    )

    @abstractmethod
    def curve(self, document: Document) -> Curve:
        """Return the cohesion curve of `document`. Low values indicate boundaries."""

    def _compute_explanation(self, document: Document, segment_count: int | None) -> Explanation:
        candidates = self._find_candidates(document, self.p_limit if segment_count is None else 0)
        return select_boundaries(candidates, self.alpha, segment_count, "score")

    @cache_system_stage("alpha")
    def _find_candidates(self, document: Document, min_score: float) -> BoundaryCandidates:
        curve = self.curve(document)
        indices, depths = find_minima(curve.values)
        scores = depths / 2  # equation 2
        if min_score:
            mask = scores >= min_score
            indices, scores = indices[mask], scores[mask]
        priorities = -scores if self.close_minima == "deeper" else indices
        mask = suppress_close_minima(indices, priorities.argsort(kind="stable"), self.min_distance)
        scores = scores[mask]
        return build_candidates(curve, indices[mask], scores, scores)


def build_candidates(
    curve: Curve, indices: Int64Array, scores: Float64Array, population: Float64Array
) -> BoundaryCandidates:
    """Assign the `scores` of the minima at `indices` of `curve` to their nearest gaps.

    A gap that is nearest to several minima gets the highest score. `population` is passed through.
    """
    cohesion = curve.values if curve.values_at_gaps is None else curve.values_at_gaps
    gap_scores = np.full(len(cohesion), np.nan)
    np.fmax.at(gap_scores, indices if curve.gaps is None else curve.gaps[indices], scores)
    return BoundaryCandidates(cohesion, gap_scores, population)


def select_boundaries(
    candidates: BoundaryCandidates, alpha: float, segment_count: int | None, score_name: str
) -> Explanation:
    """Select the `candidates` above the threshold for `alpha`; label their scores `score_name`.

    With a `segment_count`, select the top-scoring candidates instead, then the other gaps in order
    of increasing cohesion.
    """
    cohesion, scores, population = candidates
    if segment_count is None:
        threshold = compute_threshold(population, alpha)
        (selected,) = (scores > threshold).nonzero()
    else:
        threshold, is_unscored = None, np.isnan(scores)
        order = np.lexsort((np.where(is_unscored, cohesion, -scores), is_unscored))
        selected = order[: segment_count - 1]
    segmentation = Segmentation.from_boundaries((selected + 1).tolist(), len(cohesion) + 1)
    return Explanation(segmentation, scores, score_name, threshold, cohesion)


def divide_or_zero(numerator: Float64Array, denominator: Float64Array) -> Float64Array:
    """Return the element-wise quotient, with 0 / 0 defined as 0."""
    return numerator / np.where(denominator > 0, denominator, 1.0)


@compile_kernel
def find_minima(curve: Float64Array) -> tuple[Int64Array, Float64Array]:
    """Return the indices of the local minima of `curve`, and their depths.

    Hearst's depth is the sum of the rises to the nearest peak on each side. A plateau is one
    minimum, at its middle. The endpoints of the curve are never minima.
    """
    indices = np.empty(len(curve), np.int64)
    depths = np.empty(len(curve))
    count = start = 0
    while start < len(curve):
        last, value = start, curve[start]
        while last + 1 < len(curve) and curve[last + 1] == value:
            last += 1
        if start > 0 and last + 1 < len(curve) and min(curve[start - 1], curve[last + 1]) > value:
            left, right = start, last
            while left > 0 and curve[left - 1] >= curve[left]:
                left -= 1
            while right + 1 < len(curve) and curve[right + 1] >= curve[right]:
                right += 1
            indices[count] = (start + last) // 2
            depths[count] = (curve[left] - value) + (curve[right] - value)
            count += 1
        start = last + 1
    return indices[:count], depths[:count]


@compile_kernel
def suppress_close_minima(indices: Int64Array, order: Int64Array, radius: int) -> BoolArray:
    """Accept the sorted `indices` in `order`, skipping any within `radius` of an accepted one.

    Returns the mask of the accepted entries.
    """
    mask = np.zeros(len(indices), np.bool_)
    for index in order:
        mask[index] = True
        for other in range(max(0, index - radius), min(len(indices), index + radius + 1)):
            if other != index and mask[other] and abs(indices[other] - indices[index]) <= radius:
                mask[index] = False
    return mask


@compile_kernel
def compute_threshold(scores: Float64Array, alpha: float) -> float:
    """Return the mean of `scores` minus `alpha` standard deviations.

    Returns 0 if the scores do not vary, so that a text with a single shift gets its boundary.
    """
    if len(scores) == 0 or scores.std() < _MIN_DEVIATION:
        return 0.0
    return scores.mean() - alpha * scores.std()


@compile_kernel
def smooth_curve(curve: Float64Array, width: int) -> Float64Array:
    """Return the moving average of `curve` over up to `width // 2` values on each side."""
    smoothed = np.empty(len(curve))
    for index in range(len(curve)):
        window = curve[max(0, index - width // 2) : index + width // 2 + 1]
        difference = 0.0  # relative to the centre value, so that a plateau stays exactly flat
        for value in window:
            difference += value - curve[index]
        smoothed[index] = curve[index] + difference / len(window)
    return smoothed
