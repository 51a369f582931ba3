"""C99: Choi's (2000) rank transform and divisive clustering, following his program.

Single-precision rounding breaks the program's ties, so its precision and order of operations are
reproduced here.
"""

from abc import abstractmethod
from dataclasses import dataclass
from math import sqrt
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicseg.core import Document, Segmentation, TopicsegError
from topicseg.runtime.arrays import Float32Array, Float64Array, Int64Array
from topicseg.runtime.jit import compile_kernel, compile_nonallocating_kernel
from topicseg.segmenters.base import Explanation, System
from topicseg.segmenters.parameters import define_parameter
from topicseg.segmenters.stages import cache_system_stage

_SMOOTHING_WEIGHTS = np.array([1.0, 2.0, 4.0, 8.0, 4.0, 2.0, 1.0])
_TILE_HEIGHT, _TILE_WIDTH = 16, 256  # cells are ranked in tiles that fit the CPU cache


class _Splits(NamedTuple):
    """All n - 1 cuts of a document in greedy order, and the gain in inside density of each."""

    cuts: Int64Array
    gains: Float64Array
    smoothed_gains: Float64Array
    mean: float  # of the smoothed gains
    deviation: float


@dataclass(frozen=True)
class DivisiveSystem(System):
    """A system that splits a ranked similarity matrix top-down, with the published defaults."""

    MAX_SENTENCES: ClassVar[int] = 15_000  # two square matrices take 1.8 GB

    mask: int = define_parameter(11, "width of the square ranking mask", 1, 101)
    c: float = define_parameter(1.2, "standard deviations from the mean gain up to the threshold")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mask % 2 == 0:
            raise TopicsegError(f"`mask` must be odd, so that it has a centre; got {self.mask}")

    @abstractmethod
    def similarity(self, document: Document) -> Float32Array:
        """Return the symmetric similarity matrix of the n sentences of `document`, shape (n, n)."""

    def _compute_segmentation(self, document: Document, segment_count: int | None) -> Segmentation:
        return self._select_cuts(self._split_document(document), segment_count)[0]

    def _compute_explanation(self, document: Document, segment_count: int | None) -> Explanation:
        ranks = self._rank_similarities(document)
        splits, scores = _split_ranks(ranks), np.full(len(document) - 1, np.nan)
        segmentation, threshold = self._select_cuts(splits, segment_count)
        gains = splits.gains[: segment_count - 1] if segment_count else splits.smoothed_gains
        scores[splits.cuts[: len(gains)] - 1] = gains
        return Explanation(segmentation, scores, "density gain", threshold, matrix=ranks)

    def _rank_similarities(self, document: Document) -> Float32Array:
        return compute_ranks(self.similarity(document), self.mask // 2)

    @cache_system_stage("c")
    def _split_document(self, document: Document) -> _Splits:
        """The stage omits the matrices, so that the cache stays linear in the document's size."""
        return _split_ranks(self._rank_similarities(document))

    def _select_cuts(self, splits: _Splits, count: int | None) -> tuple[Segmentation, float | None]:
        """Return the segmentation, and the threshold on the gains unless `count` decides it."""
        threshold, size = None, len(splits.cuts) + 1
        if count is None and size > 1:
            threshold = splits.mean + self.c * splits.deviation
            is_above = splits.smoothed_gains > threshold
            count = size if is_above.all() else 1 + int(is_above.argmin())  # the leading run
        cuts = splits.cuts[: (count or 1) - 1].tolist()
        return Segmentation.from_boundaries(cuts, size), threshold


def _split_ranks(ranks: Float32Array) -> _Splits:
    cuts, gains = _split_segments(_sum_diagonal_blocks(ranks))
    if not len(gains):
        return _Splits(cuts, gains, gains, 0.0, 0.0)
    smoothed = _smooth_gains(gains) / _smooth_gains(np.ones(len(gains)))
    mean = float(smoothed.sum()) / len(gains)  # `mean` and `std` have four times the overhead
    return _Splits(cuts, gains, smoothed, mean, sqrt(((smoothed - mean) ** 2).sum() / len(gains)))


def _smooth_gains(gains: Float64Array) -> Float64Array:
    radius = len(_SMOOTHING_WEIGHTS) // 2
    return np.convolve(gains, _SMOOTHING_WEIGHTS)[radius:-radius]


@compile_kernel
def compute_ranks(similarity: Float32Array, radius: int) -> Float32Array:
    """Return the fraction of each cell's neighbours within `radius` that have a lower value.

    `similarity` and the result are symmetric, with shape (n, n). Only the upper triangle is ranked.
    """
    size = len(similarity)
    radius = min(radius, size - 1)
    ranks = np.empty((size, size), np.float32)
    max_stride = min(size, _TILE_WIDTH) + 2 * radius
    # In a flat tile padded with infinity, a neighbour is at a fixed offset, so loops vectorise.
    tile = np.empty((_TILE_HEIGHT + 2 * radius + 1) * max_stride, np.float32)
    lower_counts = np.empty(_TILE_HEIGHT * max_stride, np.int32)
    mask_widths = np.empty(size, np.int32)
    for index in range(size):
        mask_widths[index] = min(size, index + radius + 1) - max(0, index - radius)
    for top in range(0, size, _TILE_HEIGHT):
        bottom = min(size, top + _TILE_HEIGHT)
        for left in range(top, size, _TILE_WIDTH):
            right = min(size, left + _TILE_WIDTH)
            stride = right - left + 2 * radius
            origin, first = radius * stride + radius, max(0, left - radius)
            tile[:] = np.inf
            for row in range(max(0, top - radius), min(size, bottom + radius)):
                source = similarity[row, first : min(size, right + radius)]
                target = tile[origin + (row - top) * stride + first - left :]
                for column in range(len(source)):
                    target[column] = source[column]
            _count_lower_neighbours(tile, stride, radius, lower_counts[: (bottom - top) * stride])
            for row in range(top, bottom):
                for column in range(max(row, left), right):
                    count = np.float32(lower_counts[(row - top) * stride + column - left])
                    total = np.float32(max(1, mask_widths[row] * mask_widths[column] - 1))
                    ranks[row, column] = ranks[column, row] = count / total
    return ranks


@compile_nonallocating_kernel
def _count_lower_neighbours(
    tile: Float32Array, stride: int, radius: int, counts: NDArray[np.int32]
) -> None:
    """Fill `counts` for the cells of the flat `tile` that follow `radius` rows and columns."""
    origin = radius * stride + radius
    centre = tile[origin:]
    counts[:] = 0
    # The four rotations of one quadrant cover the mask; a pass compares with all four.
    for down in range(1, radius + 1):
        for across in range(radius + 1):
            offset, rotated = down * stride + across, across * stride - down
            south, north = tile[origin + offset :], tile[origin - offset :]
            west, east = tile[origin + rotated :], tile[origin - rotated :]
            for cell in range(len(counts)):
                value = centre[cell]
                vertical = (south[cell] < value) + (north[cell] < value)
                counts[cell] += vertical + (west[cell] < value) + (east[cell] < value)


@compile_kernel
def _sum_diagonal_blocks(ranks: Float32Array) -> Float32Array:
    """Return `sums`, where `sums[start, stop]` is the sum of `ranks[start:stop, start:stop]`."""
    size = len(ranks)
    sums = np.zeros((size + 1, size + 1), np.float32)
    for start in range(size - 1, -1, -1):
        sums[start, start + 1] = ranks[start, start]
        for last in range(start + 1, size):
            partial_sum = (ranks[start, last] + ranks[start, last]) + sums[start, last]
            sums[start, last + 1] = partial_sum + sums[start + 1, last + 1] - sums[start + 1, last]
    return sums


@compile_kernel
def _find_densest_cut(sums: Float32Array, start: int, stop: int) -> int:
    """Return the cut that maximises the local density of a segment. Ties go to the last cut."""
    best_cut, best_density = start + 1, np.float32(0)
    for cut in range(start + 1, stop):
        area = np.float32((cut - start) ** 2 + (stop - cut) ** 2)
        density = (sums[start, cut] + sums[cut, stop]) / area
        if density > 0 and density >= best_density:
            best_cut, best_density = cut, density
    return best_cut


@compile_kernel
def _split_segments(sums: Float32Array) -> tuple[Int64Array, Float64Array]:
    """Return all greedy cuts in order, and the gain in inside density of each."""
    size = len(sums) - 1
    cuts, gains = np.empty(size - 1, np.int64), np.empty(size - 1)
    stops, candidates = np.zeros(size, np.int64), np.zeros(size, np.int64)  # by segment start
    stops[0], candidates[0] = size, _find_densest_cut(sums, 0, size)
    total, area = float(np.float64(sums[0, size])), size * size
    for step in range(size - 1):
        best_start, best_density, best_total, best_area = -1, 0.0, 0.0, 0
        start = 0
        while start < size:
            cut, stop = candidates[start], stops[start]
            if stop - start > 1:
                new_total = total - sums[start, stop] + sums[start, cut] + sums[cut, stop]
                new_area = area - 2 * (cut - start) * (stop - cut)
                density = new_total / new_area
                if best_start < 0 or (density > 0 and density >= best_density):
                    best_start, best_density = start, density
                    best_total, best_area = new_total, new_area
            start = stop
        cut, stop = candidates[best_start], stops[best_start]
        cuts[step], gains[step] = cut, best_density - total / area
        total, area = best_total, best_area
        stops[best_start], candidates[best_start] = cut, _find_densest_cut(sums, best_start, cut)
        stops[cut], candidates[cut] = stop, _find_densest_cut(sums, cut, stop)
    return cuts, gains


_SENTENCE, _COUNT, _PREVIOUS = range(3)  # the columns of a posting


@dataclass(frozen=True)
class C99(DivisiveSystem):
    """Choi's splitter on the cosines of the sentences' term counts."""

    def similarity(self, document: Document) -> Float32Array:
        """Return the cosine of each pair of the n sentences of `document`, shape (n, n)."""
        return _compute_cosines(document.terms, document.offsets, document.vocabulary_size)


@compile_kernel
def _compute_cosines(terms: Int64Array, offsets: Int64Array, vocabulary_size: int) -> Float32Array:
    """Divide integer dot products last: normalising first would round equal cosines differently."""
    size = len(offsets) - 1
    cosines = np.zeros((size, size), np.float32)
    # An inverted index of the preceding sentences: each term has a linked list of postings.
    heads, postings = np.full(vocabulary_size, -1), np.empty((len(terms), 3), np.int64)
    counts = np.zeros(vocabulary_size, np.int64)
    products, squares = np.zeros(size), np.zeros(size)
    for row in range(size):
        for term in terms[offsets[row] : offsets[row + 1]]:
            counts[term] += 1
        for index in range(offsets[row], offsets[row + 1]):
            term = terms[index]
            if counts[term]:
                postings[index, _SENTENCE], postings[index, _COUNT] = row, counts[term]
                postings[index, _PREVIOUS], heads[term] = heads[term], index
                other = index
                while other >= 0:
                    products[postings[other, _SENTENCE]] += counts[term] * postings[other, _COUNT]
                    other = postings[other, _PREVIOUS]
                counts[term] = 0
        squares[row] = products[row]
        for column in range(row + 1):
            if products[column]:
                norm = np.float32(np.sqrt(squares[row] * squares[column]))
                cosines[row, column] = cosines[column, row] = np.float32(products[column]) / norm
                products[column] = 0.0
    return cosines
