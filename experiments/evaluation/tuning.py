"""A system's specification with its grid, and the search for the settings of lowest error.

The search tries the grid, then as many settings again near the best one. Those extra trials first
extend the grid wherever the best value is on its edge. The remainder go to one step beyond each
end, then to values between those of the grid. Grids of equal size therefore have equal budgets.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from itertools import pairwise, product
from math import inf, isnan, nan
from numbers import Integral, Real
from pkgutil import iter_modules
from typing import Any, NamedTuple

import yaml

from topicseg import segmenters
from topicseg.core import TopicsegError
from topicseg.experiments.evaluation.prediction_cache import PredictionCache, hash_state
from topicseg.experiments.evaluation.signature import hash_named_files
from topicseg.experiments.scoring import Predictions
from topicseg.runtime.cache import compute_hash, get_library_versions, hash_code
from topicseg.segmenters import SYSTEMS, ProbabilisticSystem, ProbabilityDecoder
from topicseg.segmenters.adapter import SegmenterAdapter, validate_settings
from topicseg.segmenters.peers import PEERS

type Settings = dict[str, Any]
type Grid = Mapping[str, Sequence[Any]]
type Ranges = Mapping[str, tuple[float, float]]

DETAIL_GRID = [step / 4 for step in range(-12, 12)]

# In the built-in systems, these parameters only decide the number of segments.
_COUNT_PARAMETERS = {"alpha", "c", "penalty", "detail", "percentile", "threshold"}
# No other built-in system imports these, so a change in them keeps its cached predictions.
_INDEPENDENT_PACKAGES = (
    "topicseg.segmenters.learned",
    "topicseg.segmenters.llm",
    "topicseg.segmenters.transformer",
)
_EMBEDDING_LIBRARIES = ("sentence-transformers", "tokenizers", "transformers")
_MAX_MAGNITUDE = 10**9
_MAX_SUBDIVISIONS = 4  # of a grid's smallest step, approximately


@dataclass(frozen=True, eq=False)
class SystemSpec:
    """A segmenter and how to run it.

    Attributes:
        segmenter: Anything that `SegmenterAdapter` accepts.
        grid: The values to try for each parameter, or None to leave the system untuned.
        arguments: The constructor arguments that were set explicitly, if known.
        count_given: Whether the system is told each reference's number of segments.
        segment_count: A number of segments to request for every document instead.
        stored_ids: For a system that looks up stored output, the documents that it covers.
        predictions: Finished predictions, which are scored instead of the segmenter's.
    """

    segmenter: Any
    grid: Grid | None = None
    _: KW_ONLY
    arguments: Mapping[str, Any] | None = None
    count_given: bool = False
    segment_count: int | None = None
    stored_ids: frozenset[str] | None = None
    predictions: Predictions | None = None

    def __post_init__(self) -> None:
        validate_settings(self.adapter.definition, self.grid or {})
        for key, values in (self.grid or {}).items():
            if isinstance(values, str) or not isinstance(values, Sized) or not len(values):
                raise TopicsegError(f"`grid` must map {key} to a list, not to {values!r:.60}")

    @cached_property
    def adapter(self) -> SegmenterAdapter:
        return SegmenterAdapter(self.segmenter)

    @cached_property
    def cache_key(self) -> str | None:
        """A hash of the system's parameters, code and weights, or None if it cannot be cached."""
        adapter = self.adapter
        if self.stored_ids is not None or "<locals>" in adapter.definition.__qualname__:
            return None
        packages = [
            module.name for module in iter_modules(segmenters.__path__, "topicseg.segmenters.")
        ]
        if adapter.is_builtin:
            source = adapter.definition.__module__
            unused = {name for name in _INDEPENDENT_PACKAGES if not source.startswith(name)}
            is_wrapper = isinstance(self.segmenter, ProbabilityDecoder)
            packages = [name for name in packages if is_wrapper or name not in unused]
        else:  # a user's system may call `segment_text`
            packages += ["topicseg.pipeline", "topicseg.text"]
        versions = get_library_versions(*_EMBEDDING_LIBRARIES) if adapter.has_embeddings else {}
        file_hash = hash_named_files(self.segmenter, self.arguments)
        code_hash = compute_hash(hash_code(*packages), versions, adapter.get_library_versions())
        return (state := hash_state(self.segmenter)) and compute_hash(state, file_hash, code_hash)

    @property
    def search_grid(self) -> Grid:
        """The grid without the parameters that have no effect when the count is given."""
        unused = _COUNT_PARAMETERS if self.count_given and self.adapter.is_builtin else ()
        return {key: list(values) for key, values in (self.grid or {}).items() if key not in unused}

    @property
    def needs_decoding(self) -> bool:
        """Whether tuning chooses a decoder. A class with `segment` gets one only with a grid."""
        is_open = self.grid is not None or not self.adapter.has_segment
        return self.adapter.has_raw_probabilities and is_open and not self.count_given

    def open_cache(self, reuse: bool) -> PredictionCache | None:
        """Return this system's cache, or None if it has no `cache_key`."""
        if self.cache_key is None:
            return None
        name = f"{self.adapter.name.strip('<>')[:100]}-{self.cache_key}"
        return PredictionCache(name, self.adapter.definition.__module__, reuse)

    def enable_tuning(self, overrides: Grid | None = None) -> SystemSpec:
        """Return a copy with the default grid, less the parameters set, plus `overrides`."""
        adapter, grid = self.adapter, self.adapter.get_attribute("grid")
        if not grid and adapter.is_builtin:
            grid = _load_builtin_grids().get(adapter.definition)
        if not grid:
            is_decoded = isinstance(self.segmenter, ProbabilisticSystem)
            grid = {"detail": DETAIL_GRID} if is_decoded else {}
        if not isinstance(grid, Mapping):
            raise TopicsegError(
                f"{adapter.name}.grid must map parameters to their values, as in "
                f'{{"window": [2, 3, 4]}}, not {grid!r:.60}'
            )
        free_grid = {key: values for key, values in grid.items() if not self._is_set(key)}
        return replace(self, grid={**free_grid, **(overrides or {})})

    def _is_set(self, key: str) -> bool:
        parameter = self.adapter.parameters.get(key)
        if self.arguments is not None or parameter is None:
            return key in (self.arguments or ())
        value = self.adapter.get_attribute(key, parameter.default)
        return parameter.default is not parameter.empty and value != parameter.default


@cache
def _load_builtin_grids() -> dict[type, Grid]:
    grids = yaml.safe_load((files("topicseg.conf") / "tuning/equal_budget.yaml").read_bytes())
    return {(SYSTEMS | PEERS)[name]: grid for name, grid in grids.items()}


class TrialScore(NamedTuple):
    """The result of one setting on the development documents.

    Attributes:
        error: The tuned metric, negated if higher is better.
        violation: How far the number of segments is outside its bounds; 0 within them.
        pk: The mean Pk, which is reported whatever the metric.
    """

    error: float = nan
    violation: float = 0.0
    pk: float = nan

    @property
    def sort_key(self) -> tuple[float, float]:
        """The key by which the best trial is the smallest. An undefined error is the worst."""
        return round(self.violation, 12), inf if isnan(self.error) else round(self.error, 12)


class TuningResult(NamedTuple):
    settings: Mapping[str, Any] = frozendict()
    score: TrialScore = TrialScore()
    trial_count: int = 0
    searched: str = ""
    """The minimum and maximum value tried for each number, as `window=1..8`."""


def expand_grid(grid: Grid) -> list[Settings]:
    """Return every combination of the values in `grid`."""
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def search_settings(
    run_trial: Callable[[Settings], TrialScore], grid: Grid, ranges: Ranges | None = None
) -> TuningResult:
    """Return the settings of the best trial. Among ties, the first on the fewest edges wins.

    Args:
        run_trial: The objective. A TopicsegError for a setting outside `grid` marks that
            setting as out of range; for a setting in `grid` it propagates.
        grid: The values to try first.
        ranges: The minimum and maximum of the parameters that declare them.
    """
    axes = {
        key: _Axis(values, (ranges or {}).get(key))
        for key, values in grid.items()
        if all(map(_is_finite_number, values)) and len(set(values)) > 1
    }
    trials = [(settings, run_trial(settings)) for settings in expand_grid(grid)]
    budget = 2 * len(trials)
    rejected: list[Settings] = []

    def rank_trial(trial: tuple[Settings, TrialScore]) -> tuple[float, ...]:
        settings, score = trial
        edge_count = sum(axes[key].extend_from(settings[key]) is not None for key in axes)
        return *score.sort_key, edge_count

    while True:
        ranked = sorted(trials, key=rank_trial)
        tried = [settings for settings, _ in ranked]
        moves = _generate_moves(tried, axes, refine=len(trials) < budget)
        move = next((move for move in moves if move[1] not in tried + rejected), None)
        if move is None:
            spans = (f"{key}={axis.values[0]}..{axis.values[-1]}" for key, axis in axes.items())
            return TuningResult(*ranked[0], len(trials), " ".join(spans))
        key, settings = move
        try:
            trials.append((settings, run_trial(settings)))
            axes[key].values = sorted({*axes[key].values, settings[key]})
        except TopicsegError:
            rejected.append(settings)
            axes[key].reject_value(settings[key])


def _generate_moves(
    ranked: list[Settings], axes: Mapping[str, _Axis], refine: bool
) -> Iterator[tuple[str, Settings]]:
    """Yield settings that differ from a good one in one key, with that key, by priority."""
    for key, axis in axes.items():
        if (value := axis.extend_from(ranked[0][key])) is not None:
            yield key, ranked[0] | {key: value}
    if not refine:
        return
    for key, axis in axes.items():  # a grid may lie on a plateau, with better values beyond it
        yield from ((key, ranked[0] | {key: value}) for value in axis.list_unexplored())
    for settings, list_values in product(ranked, (_Axis.list_neighbours, _Axis.list_midpoints)):
        for key, axis in axes.items():
            yield from ((key, settings | {key: v}) for v in list_values(axis, settings[key]))


class _Axis:
    """The sorted values tried for one numeric parameter, and its range."""

    def __init__(self, values: Sequence[Any], limits: tuple[float, float] | None) -> None:
        self.values = sorted(set(values))
        self.is_integer = all(isinstance(value, Integral) for value in values)
        self.min_step = min(high - low for low, high in pairwise(self.values)) / _MAX_SUBDIVISIONS
        # Without a declared range, a parameter keeps the sign of its grid.
        minimum = -_MAX_MAGNITUDE if min(values) < 0 else int(self.is_integer and min(values) > 0)
        self.minimum: float = limits[0] if limits else minimum
        self.maximum: float = limits[1] if limits else _MAX_MAGNITUDE
        self.outer_values = set(map(self.extend_from, (min(values), max(values)))) - {None}

    def list_unexplored(self) -> list[Any]:
        """Return the first step beyond each end of the grid, unless it has been tried."""
        untried = self.outer_values - {*self.values}
        return sorted(value for value in untried if self.minimum <= value <= self.maximum)

    def reject_value(self, value: Any) -> None:
        """End the range halfway between `value` and the nearest value tried."""
        if value < self.values[0]:
            self.minimum = self._find_midpoint(self.values[0], value)
        elif value > self.values[-1]:
            self.maximum = self._find_midpoint(self.values[-1], value)

    def extend_from(self, value: Any) -> Any:
        """Return the value two steps beyond an edge; None if `value` is interior or a limit."""
        if value == self.values[-1] and value < self.maximum:
            extended = min(value + 2 * (value - self.values[-2]), self.maximum)
        elif value == self.values[0] and value > self.minimum:
            floor = max(self.minimum, value / 4) if self.minimum >= 0 else self.minimum
            extended = max(value - 2 * (self.values[1] - value), floor)
        else:
            return None
        return int(extended) if self.is_integer else float(f"{round(extended, 12):z.12g}")

    def list_neighbours(self, value: Any) -> list[Any]:
        index = self.values.index(value)
        return self.values[max(0, index - 1) : index] + self.values[index + 1 : index + 2]

    def list_midpoints(self, value: Any) -> list[Any]:
        return [self._find_midpoint(value, other) for other in self.list_neighbours(value)]

    def _find_midpoint(self, value: Any, other: Any) -> Any:
        """Return the rounded midpoint, or `value` if the two are too close to subdivide."""
        low, high = sorted((value, other))
        middle = (low + high) // 2 if self.is_integer else float(f"{(low + high) / 2:.3g}")
        return middle if low < middle < high and high - low > self.min_step else value


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < inf
