"""Bootstrap confidence intervals, tests between two systems, and Holm's correction."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import product
from math import nan, sqrt

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import stdtr  # imports much faster than scipy.stats

from topicseg.runtime.arrays import Float64Array

CONFIDENCE = 0.95
RESAMPLE_COUNT = 2000
DEFAULT_SEED = 0
TIE_TOLERANCE = 1e-12  # smaller differences between scores are rounding errors
_QUANTILES = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
_MAX_DRAWS_PER_BATCH = 1_000_000


def compute_bootstrap_intervals(
    scores: Float64Array, sources: Sequence[Collection[str]] = (), seed: int = DEFAULT_SEED
) -> tuple[Float64Array, Float64Array]:
    """Compute a percentile bootstrap interval for the mean of each column.

    Documents are resampled, and the interval is widened by the square root of the design effect.

    Args:
        scores: An array of shape (documents, columns), in which NaN is a missing score.
        sources: The ids of the sources of each document, or nothing for independent documents.
        seed: The seed for resampling.

    Returns:
        The lower and upper bounds, each of shape (columns,). They are NaN for a column with fewer
        than two scores.
    """
    bounds = np.full((2, scores.shape[1]), np.nan)
    usable = np.count_nonzero(~np.isnan(scores), axis=0) > 1
    if usable.any():
        scores = scores[:, usable]
        mean = np.nanmean(scores, axis=0)
        mask, residuals = ~np.isnan(scores), np.nan_to_num(scores - mean, copy=False)
        sums, counts = np.hsplit(_resample_sums(np.hstack([residuals, mask]), seed), 2)
        with np.errstate(invalid="ignore"):  # a resample may contain only missing scores
            quantiles = compute_percentile_interval(sums / counts)
        widened = mean + quantiles * np.sqrt(compute_design_effect(residuals, sources))
        bounds[:, usable] = widened.clip(np.nanmin(scores, axis=0), np.nanmax(scores, axis=0))
    return bounds[0], bounds[1]


def bootstrap_statistic(
    terms: Float64Array,
    statistic: Callable[[Float64Array], Float64Array],
    sources: Sequence[Collection[str]] = (),
    seed: int = DEFAULT_SEED,
) -> tuple[Float64Array, Float64Array]:
    """Bootstrap a function of sums over documents, such as a pooled score or a difference of two.

    All columns have the same resamples, so a difference is paired. Deviations are widened by the
    square root of the design effect of the jackknife residuals.

    Args:
        terms: Each document's terms of the sums, of shape (documents, columns).
        statistic: Maps sums of shape (..., columns) to values of shape (..., values).
        sources: As in `compute_bootstrap_intervals`.
        seed: The seed for resampling.

    Returns:
        The estimates, of shape (values,), and their replicates, of shape (resamples, values).
    """
    totals = terms.sum(axis=0)
    estimates = statistic(totals)
    residuals = np.nan_to_num(estimates - statistic(totals - terms), posinf=0, neginf=0)
    scale = np.sqrt(compute_design_effect(residuals - residuals.mean(axis=0), sources))
    return estimates, estimates + (statistic(_resample_sums(terms, seed)) - estimates) * scale


def compute_percentile_interval(replicates: Float64Array) -> Float64Array:
    """Return the bounds of each column of `replicates`, as shape (2, columns), ignoring NaN."""
    bounds = np.full((2, replicates.shape[1]), np.nan)
    if (usable := ~np.isnan(replicates).all(axis=0)).any():
        bounds[:, usable] = np.nanquantile(replicates[:, usable], _QUANTILES, axis=0)
    return bounds


def compute_bootstrap_p(differences: Float64Array, document_count: int) -> float:
    """Return the one-sided p-value that a difference is positive, from its bootstrap replicates.

    It is the fraction of `differences` that are not positive, with add-one smoothing. That is too
    small for very few documents, so the minimum of the sign test is a lower bound.
    """
    if not len(differences := differences[~np.isnan(differences)]):
        return nan
    p = (np.count_nonzero(differences <= TIE_TOLERANCE) + 1) / (len(differences) + 1)
    return max(float(p), 0.5**document_count)


def _resample_sums(values: Float64Array, seed: int) -> Float64Array:
    """Return the column sums of each resample of the rows of `values`."""
    rng = np.random.default_rng(seed)
    row_count = len(values)
    batch_size = max(1, _MAX_DRAWS_PER_BATCH // row_count)
    sums = []
    for start in range(0, RESAMPLE_COUNT, batch_size):
        draws = rng.integers(row_count, size=(min(batch_size, RESAMPLE_COUNT - start), row_count))
        cells = draws + row_count * np.arange(len(draws))[:, None]
        sums.append(np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape) @ values)
    return np.concatenate(sums)


def compute_design_effect(
    residuals: Float64Array, sources: Sequence[Collection[str]]
) -> Float64Array:
    """Estimate the factor by which shared sources inflate the variance of each column's mean.

    Each source is modelled as a random effect on the scores of its documents. The variance of that
    effect is the slope of the regression of e_i * e_j on the number of sources that documents i and
    j share. Resampling the sources instead would count a document's noise once per source.

    Args:
        residuals: The scores minus their column means (e), of shape (documents, columns).
        sources: The ids of the sources of each document.

    Returns:
        An array of shape (columns,), with values of at least 1.
    """
    effect = np.ones(residuals.shape[1])
    distinct = [sorted(set(names)) for names in sources]
    frequencies = Counter(name for names in distinct for name in names)
    recurring = [[name for name in names if frequencies[name] > 1] for names in distinct]
    counts = np.array([len(names) for names in recurring])
    if not counts.any():
        return effect

    # These sums run over ordered pairs of different documents, without enumerating the pairs.
    pair_count = len(counts) * (len(counts) - 1)
    overlap_sum = sum(count * (count - 1) for count in frequencies.values())
    cooccurrences = Counter(pair for names in recurring for pair in product(names, repeat=2))
    overlap_square_sum = sum(count * (count - 1) for count in cooccurrences.values())
    overlap_variation = overlap_square_sum - overlap_sum**2 / pair_count
    if overlap_variation <= 0:  # the regressor is constant, so the slope is not identifiable
        return effect
    _, indices = np.unique([name for names in recurring for name in names], return_inverse=True)
    source_sums = np.zeros((indices.max() + 1, residuals.shape[1]))
    np.add.at(source_sums, indices, residuals.repeat(counts, axis=0))
    squares = (residuals**2).sum(axis=0)
    products = (source_sums**2).sum(axis=0) - counts @ residuals**2
    variance = (products + squares * overlap_sum / pair_count) / overlap_variation

    max_variance = squares / sum(map(len, distinct))  # reached if sources explain all variance
    return effect + overlap_sum * variance.clip(0, max_variance) / np.where(squares > 0, squares, 1)


def compute_one_sided_p(lower: ArrayLike, higher: ArrayLike) -> float:
    """Return the p-value of the paired t-test that `lower` has a lower mean than `higher`.

    Both have shape (documents,); the result is NaN if they are empty. If all differences are equal,
    t is undefined and the sign test is used instead, so identical scores give 1.
    """
    differences = np.subtract(higher, lower, dtype=np.float64)
    if not (count := len(differences)):
        return nan
    if np.ptp(differences) < TIE_TOLERANCE:
        return 0.5**count if differences[0] > TIE_TOLERANCE else 1.0
    t = differences.mean() / sqrt(differences.var(ddof=1) / count)
    return float(stdtr(count - 1, -t))


def compute_two_sided_p(first: ArrayLike, second: ArrayLike) -> float:
    """Return the p-value of the paired t-test that the means of `first` and `second` differ."""
    p = min(compute_one_sided_p(first, second), compute_one_sided_p(second, first))
    return float(np.minimum(1.0, 2 * p))  # unlike `min`, this propagates NaN


def compute_welch_p(first: ArrayLike, second: ArrayLike) -> float:
    """Return the p-value of Welch's two-sided unpaired t-test on the samples `first` and `second`.

    Equal means give 1. Otherwise, the result is NaN if a sample has fewer than two values, or if
    both are constant.
    """
    first, second = np.asarray(first, np.float64), np.asarray(second, np.float64)
    if not (len(first) and len(second)):
        return nan
    distance = abs(first.mean() - second.mean())
    if distance < TIE_TOLERANCE:
        return 1.0
    if min(len(first), len(second)) < 2 or max(np.ptp(first), np.ptp(second)) < TIE_TOLERANCE:
        return nan
    v1, v2 = first.var(ddof=1) / len(first), second.var(ddof=1) / len(second)  # of the two means
    degrees_of_freedom = (v1 + v2) ** 2 / (v1**2 / (len(first) - 1) + v2**2 / (len(second) - 1))
    return 2 * float(stdtr(degrees_of_freedom, -distance / sqrt(v1 + v2)))


def apply_holm_correction(p_values: ArrayLike) -> Float64Array:
    """Return `p_values` after Holm's step-down correction. A NaN is retained but not counted."""
    corrected = np.array(p_values, np.float64)
    count = np.count_nonzero(~np.isnan(corrected))
    order = np.argsort(corrected)[:count]
    corrected[order] = np.maximum.accumulate(corrected[order] * np.arange(count, 0, -1)).clip(max=1)
    return corrected
