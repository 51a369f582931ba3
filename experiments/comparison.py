"""Comparison of systems (means, confidence intervals, paired tests) and of coders (agreement)."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import accumulate, batched
from typing import Any

import numpy as np
import pandas as pd

from topicseg import __version__, metrics
from topicseg.core import TopicsegError
from topicseg.experiments.scoring.measures import (
    MEASURES,
    SETTINGS,
    Pooling,
    get_input_columns,
    list_available_measures,
    validate_metric,
)
from topicseg.metrics import significance
from topicseg.metrics.boundaries import DEFAULT_NEAR_SPAN
from topicseg.metrics.coders import Codings
from topicseg.metrics.significance import CONFIDENCE, DEFAULT_SEED, RESAMPLE_COUNT, TIE_TOLERANCE
from topicseg.metrics.windows import DEFAULT_K
from topicseg.runtime.arrays import Float64Array, Int64Array
from topicseg.runtime.errors import make_unknown_name_error

DEFAULT_TEST_METRIC = "pk"


def compare(
    scores: pd.DataFrame,
    against: Sequence[str] = (),
    metric: str = DEFAULT_TEST_METRIC,
    seed: int = DEFAULT_SEED,
    *,
    two_sided: Collection[str] = (),
) -> pd.DataFrame:
    """Summarize per-document scores, and test the differences between systems within each corpus.

    Args:
        scores: One row per system and document, with the columns `corpus`, `system`, `document`
            and `sources` (joined by `;`), and any of `MEASURES`.
        against: The systems against which every other system is tested.
        metric: The measure to test.
        seed: The seed of the bootstrap.
        two_sided: The systems in `against` whose tests are two-sided.

    Returns:
        One row per corpus and system, in order of appearance. Each measure has its mean or pooled
        value, bounds with the suffixes `_low` and `_high`, and in `_documents` the number of
        documents on which it is defined. Each name in `against` that has scores on the corpus adds
        these columns for `metric`:

        - `p_<name>`: the paired test that <name> is better than the row's system or, for a name in
          `two_sided`, that the two differ. It is a t-test, or a bootstrap test of a pooled score;
        - `holm_<name>`: that p-value, corrected for all one-sided tests against <name> on the
          corpus, or for all pairs with a two-sided test;
        - `welch_<name>`: Welch's two-sided unpaired test of a mean;
        - `wins_<name>`, `ties_<name>`, `losses_<name>`: the number of documents on which the row's
          system is better than, equal to and worse than <name>;
        - `difference_<name>`, `difference_low_<name>`, `difference_high_<name>`: the row's score
          minus that of <name> on their common documents, and its bounds.

    Raises:
        TopicsegError: If `metric` or a name in `against` is unknown, `seed` is negative, or a
            system has two rows for one document.
    """
    if against or metric != DEFAULT_TEST_METRIC:
        validate_metric(metric, scores)
    if seed < 0:
        raise TopicsegError(f"`seed` must be at least 0; got {seed}")
    systems = list(scores["system"].unique())
    for name in against:
        if name not in systems:
            raise make_unknown_name_error("system", name, systems)
    rows, measures = [], list_available_measures(scores)
    for corpus, frame in scores.groupby("corpus", sort=False):
        corpus_scores = CorpusScores(frame, measures, seed)
        summaries = corpus_scores.summarize_systems()
        tests = corpus_scores.run_paired_tests(against, metric, two_sided)
        for (name, system), columns in tests.items():
            summaries[system] |= {f"{key}_{name}": value for key, value in columns.items()}
        document_counts = frame["system"].value_counts()
        settings = {name: frame[name].max() for name in SETTINGS if name in frame}
        for system, summary in summaries.items():
            keys = {"corpus": corpus, "system": system, "documents": document_counts[system]}
            rows.append(keys | summary | settings)
    result = pd.DataFrame(rows)
    count_columns = [key for key in result if str(key).startswith(("wins_", "ties_", "losses_"))]
    return result.astype(dict.fromkeys(count_columns, "Int64")).copy()  # consolidates the columns


def add_best_system_columns(
    summary: pd.DataFrame, candidates: Sequence[str], metric: str = DEFAULT_TEST_METRIC
) -> pd.DataFrame:
    """Return a copy of `summary`, a result of `compare`, with the columns `best` and `p_vs_best`.

    `best` is the system in `candidates` with the best `metric` on the row's corpus, and `p_vs_best`
    is the Holm-corrected p-value against it. `compare` must have tested against all `candidates`.
    """
    summary = summary.assign(best="", p_vs_best=np.nan)
    ranked = summary[summary["system"].isin(candidates)].sort_values(
        metric, ascending=MEASURES[metric].best == "low", kind="stable"
    )
    for corpus, best_system in ranked.groupby("corpus")["system"].first().items():
        mask = summary["corpus"] == corpus
        summary.loc[mask, "best"] = best_system
        summary.loc[mask, "p_vs_best"] = summary.loc[mask, f"holm_{best_system}"]
    return summary


def build_comparison_signature(
    metric: str = DEFAULT_TEST_METRIC, seed: int = DEFAULT_SEED, sides: int | None = None
) -> str:
    """Return the signature of the tests on `metric` and of the bootstrap with `seed`.

    `sides` is 1 or 2, or None if each table's caption states the sidedness of its tests.
    """
    test = metric if sides is None else f"{metric},{('one', 'two')[sides - 1]}-sided"
    method = "bootstrap" if MEASURES[metric].pooling else "t"
    return f"test:paired-{method}({test})|bootstrap:{RESAMPLE_COUNT}@{CONFIDENCE}|seed:{seed}"


def summarize_agreement(
    codings: Codings, similarity: str = "B", near_span: int = DEFAULT_NEAR_SPAN
) -> dict[str, Any]:
    """Return the agreement coefficients, the mean pairwise scores and the signature as one row.

    The arguments and exceptions are those of `metrics.agreement`.
    """
    coefficients = asdict(metrics.agreement(codings, similarity, near_span))
    summary = {"items": len(codings), "coders": max(map(len, codings.values()))} | coefficients
    pairwise_metrics: dict[str, Callable[..., float]] = {
        "pk": metrics.pk,
        "windowdiff": metrics.windowdiff,
        "boundary_similarity": partial(metrics.boundary_similarity, near_span=near_span),
        "segmentation_similarity": partial(metrics.segmentation_similarity, near_span=near_span),
    }
    for name, metric in pairwise_metrics.items():
        summary[name] = float(np.nanmean(metrics.compute_pairwise_scores(codings, metric)))
    settings = f"similarity:{similarity}|near_span:{near_span}|k:{DEFAULT_K}"
    return summary | {"signature": f"{settings}|version:{__version__}"}


type Pair = tuple[str, str]
type _Series = tuple[Pooling, Float64Array]  # a pooled score, and its terms for each document
type _Difference = tuple[float, ...]

_DIFFERENCE_KEYS = "difference", "difference_low", "difference_high"
_TEST_KEYS = "p", "holm", "welch", "wins", "ties", "losses", *_DIFFERENCE_KEYS
_MAX_SCORES_PER_BATCH = 2_500_000


class CorpusScores:
    """The per-document `scores` of one corpus, aligned by document id across systems.

    Documents are sorted by id, so that the results depend on `seed` but not on the row order.

    Raises:
        TopicsegError: If a system has two rows for one document.
    """

    def __init__(self, scores: pd.DataFrame, measures: Sequence[str], seed: int) -> None:
        if len(duplicates := scores[scores.duplicated(["system", "document"])]):
            system, id = duplicates.iloc[0][["system", "document"]]
            raise TopicsegError(
                f"system {system!r} is scored twice on document {id!r}; remove one row"
            )
        document_indices, ids = pd.factorize(scores["document"].astype(str), sort=True)
        system_indices, systems = pd.factorize(scores["system"])
        keys = {key for name in measures for key in get_input_columns(name)}
        self._columns = {key: scores[key].to_numpy(float, na_value=np.nan) for key in keys}
        # For each system, the row of each document, or -1. An aligned copy would double the memory.
        rows = np.full((len(systems), len(ids)), -1)
        rows[system_indices, document_indices] = np.arange(len(scores))
        self._rows: dict[str, Int64Array] = dict(zip(systems, rows, strict=True))
        source_cells = np.full(len(ids), "", object)
        if "sources" in scores:
            source_cells[document_indices] = scores["sources"].fillna("").astype(str)
        self._sources: list[list[str]] = [cell.split(";") if cell else [] for cell in source_cells]
        self._measures, self._seed = measures, seed

    def summarize_systems(self) -> dict[str, dict[str, Any]]:
        """Return the value, the bounds and the document count of each measure, per system."""
        summaries: dict[str, dict[str, Any]] = {system: {} for system in self._rows}
        for is_pooled, summarize in enumerate((self._summarize_means, self._summarize_pooled)):
            names = [name for name in self._measures if bool(MEASURES[name].pooling) == is_pooled]
            keys = [(system, name) for system in self._rows for name in names]
            for batch in self._split_into_batches(keys, 1 + is_pooled):
                for (system, name), *row in zip(batch, *summarize(batch), strict=True):
                    columns = (name + suffix for suffix in ("", "_low", "_high", "_documents"))
                    summaries[system].update(zip(columns, row, strict=True))
        return summaries

    def run_paired_tests(
        self, against: Sequence[str], metric: str, two_sided: Collection[str]
    ) -> dict[Pair, dict[str, float]]:
        """Return the columns that `compare` describes, for each pair of a baseline and a system."""
        measure, systems = MEASURES[metric], self._rows
        tests = {
            (baseline, system): dict.fromkeys(_TEST_KEYS, np.nan)
            for baseline in filter(systems.__contains__, against)
            for system in systems
        }
        pairs = [(baseline, system) for baseline, system in tests if baseline != system]
        differences = self._compute_differences(pairs, metric)
        tested = {system for pair in pairs for system in pair}
        errors = {s: measure.sign * self._compute_document_scores(s, metric) for s in tested}
        # Holm's correction applies to each baseline's one-sided tests, and to all two-sided ones.
        families: defaultdict[str | None, dict[frozenset[str], float]] = defaultdict(dict)
        for baseline, system in pairs:
            *difference, p, reverse_p = differences[baseline, system]
            if baseline in two_sided:
                p = float(np.minimum(1, 2 * min(p, reverse_p)))
            families[None if baseline in two_sided else baseline][frozenset((baseline, system))] = p
            excess = errors[system] - errors[baseline]
            samples = (errors[name][~np.isnan(excess)] for name in (baseline, system))
            tests[baseline, system] |= dict(zip(_DIFFERENCE_KEYS, difference, strict=True)) | {
                "p": p,
                "welch": np.nan if measure.pooling else significance.compute_welch_p(*samples),
                "wins": int((excess < -TIE_TOLERANCE).sum()),
                "ties": int((abs(excess) <= TIE_TOLERANCE).sum()),
                "losses": int((excess > TIE_TOLERANCE).sum()),
            }
        for family in families.values():
            corrected = significance.apply_holm_correction(list(family.values()))
            family.update(zip(list(family), corrected, strict=True))
        for pair in pairs:
            family = families[None if pair[0] in two_sided else pair[0]]
            tests[pair]["holm"] = family[frozenset(pair)]
        return tests

    def _align_column(self, system: str, key: str) -> Float64Array:
        """Return the column `key` of `system` for each document; NaN where it has no row."""
        rows = self._rows[system]
        return np.where(rows < 0, np.nan, self._columns[key][rows])

    def _compute_document_scores(self, system: str, metric: str) -> Float64Array:
        if not MEASURES[metric].pooling:
            return self._align_column(system, metric)
        pooling, terms = self._build_series(system, metric)
        return pooling.compute_score(terms)

    def _summarize_means(self, keys: Sequence[Pair]) -> list[Any]:
        values = np.column_stack([self._align_column(system, name) for system, name in keys])
        return [*self._bootstrap_means(values), np.count_nonzero(~np.isnan(values), axis=0)]

    def _summarize_pooled(self, keys: Sequence[Pair]) -> list[Any]:
        series = [self._build_series(system, name) for system, name in keys]
        estimates, bounds, counts, _ = self._bootstrap_pooled(series)
        return [estimates, *bounds.clip(0, 1), counts]

    def _compute_differences(self, pairs: list[Pair], metric: str) -> dict[Pair, _Difference]:
        """Compare each pair on the documents that are scored for both systems.

        Returns:
            The second's score minus the first's, the bounds of that difference, and the one-sided
            p-values that the first, and that the second, is better.
        """
        is_pooled = bool(MEASURES[metric].pooling)
        compare = self._compare_pooled if is_pooled else self._compare_means
        unordered = sorted({(min(pair), max(pair)) for pair in pairs})
        differences: dict[Pair, _Difference] = {}
        for batch in self._split_into_batches(unordered, 4 if is_pooled else 1):
            for (first, second), result in zip(batch, compare(batch, metric), strict=True):
                value, low, high, p, reverse_p = differences[first, second] = result
                differences[second, first] = 0 - value, 0 - high, 0 - low, reverse_p, p
        return differences

    def _compare_means(self, pairs: Sequence[Pair], metric: str) -> Iterator[_Difference]:
        columns = [self._align_column(b, metric) - self._align_column(a, metric) for a, b in pairs]
        summaries = self._bootstrap_means(np.column_stack(columns))
        for column, *summary in zip(columns, *summaries, strict=True):
            excess = MEASURES[metric].sign * column[~np.isnan(column)]
            yield *summary, *(significance.compute_one_sided_p(0, e) for e in (excess, -excess))

    def _compare_pooled(self, pairs: Sequence[Pair], metric: str) -> Iterator[_Difference]:
        series = []
        for pair in pairs:
            (pooling, first), (_, second) = (self._build_series(name, metric) for name in pair)
            is_common = first[:, :1] * second[:, :1]
            series += [(pooling, first * is_common), (pooling, second * is_common)]
        estimates, bounds, counts, replicates = self._bootstrap_pooled(series, paired=True)
        excesses = MEASURES[metric].sign * replicates.T
        for excess, count, *summary in zip(excesses, counts, estimates, *bounds, strict=True):
            yield *summary, *(significance.compute_bootstrap_p(e, count) for e in (excess, -excess))

    def _bootstrap_means(self, values: Float64Array) -> list[Any]:
        """Return the means of the columns of `values`, their lower and their upper bounds."""
        bounds = significance.compute_bootstrap_intervals(values, self._sources, self._seed)
        return [pd.DataFrame(values).mean(), *bounds]

    def _bootstrap_pooled(self, series: list[_Series], paired: bool = False) -> tuple[Any, ...]:
        """Return the estimates, bounds, document counts and replicates of `series`.

        If `paired`, they describe each odd-indexed score minus its predecessor.
        """
        offsets = list(accumulate(terms.shape[1] for _, terms in series))[:-1]

        def compute_scores(sums: Float64Array) -> Float64Array:
            parts = zip(series, np.split(sums, offsets, axis=-1), strict=True)
            scores = np.stack([pooling.compute_score(part) for (pooling, _), part in parts], -1)
            return scores[..., 1::2] - scores[..., ::2] if paired else scores

        estimates, replicates = significance.bootstrap_statistic(
            np.hstack([terms for _, terms in series]), compute_scores, self._sources, self._seed
        )
        counts = np.array([terms[:, 0].sum() for _, terms in series[:: 1 + paired]], int)
        bounds = np.where(counts > 1, significance.compute_percentile_interval(replicates), np.nan)
        return estimates, bounds, counts, replicates

    def _build_series(self, system: str, metric: str) -> _Series:
        pooling = MEASURES[metric].pooling
        assert pooling is not None
        columns = [self._align_column(system, key) for key in pooling.columns]
        return pooling, pooling.build_terms(np.column_stack(columns))

    def _split_into_batches(self, keys: list[Pair], width: int) -> Iterator[tuple[Pair, ...]]:
        """Batch `keys`, of `width` columns each, to limit memory. Batches have equal resamples."""
        size = width * max(len(self._sources), RESAMPLE_COUNT)
        return batched(keys, max(1, _MAX_SCORES_PER_BATCH // size), strict=False)
