"""The runner's first half: train and tune a system, and return it ready to predict."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import isnan, nan
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from topicseg.core import Document, Record, TopicsegError
from topicseg.experiments.evaluation.prediction import (
    NO_DATA,
    UNKNOWN_DATA,
    LazyExample,
    PreparedSystem,
    Provenance,
    RunOptions,
    reject_invalid_predictions,
)
from topicseg.experiments.evaluation.prediction_cache import PredictionCache, hash_state
from topicseg.experiments.evaluation.signature import hash_named_files
from topicseg.experiments.evaluation.splits import DatasetSplit, Fold
from topicseg.experiments.evaluation.tuning import (
    DETAIL_GRID,
    Settings,
    SystemSpec,
    TrialScore,
    TuningResult,
    search_settings,
)
from topicseg.experiments.scoring.measures import MEASURES, compute_corpus_score, validate_metric
from topicseg.metrics import pk
from topicseg.pipeline.background import with_background
from topicseg.pipeline.result import format_count
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.cache import compute_hash, hash_code
from topicseg.runtime.errors import add_error_context
from topicseg.segmenters import EvenBoundaries, ProbabilityDecoder
from topicseg.segmenters.adapter import SegmenterAdapter
from topicseg.segmenters.probabilistic import ThresholdDecoder

_MAX_SEGMENT_FACTOR = 2  # by which a tuned number of segments may differ from the reference's
# The thresholds to try, as predicted boundaries per reference boundary.
_BOUNDARY_RATIOS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1, 1.2, 1.5, 2.5)

log = logging.getLogger(__name__)


def needs_training_data(spec: SystemSpec) -> bool:
    """Return whether `prepare_system` would read training or development documents for `spec`."""
    is_tuned = bool(spec.search_grid) or spec.needs_decoding
    return is_tuned or spec.adapter.is_trainable or _needs_mean_length(spec)


def prepare_system(
    spec: SystemSpec, fold: Fold, options: RunOptions, cache: PredictionCache | None
) -> PreparedSystem:
    """Train and tune a system on `fold`, of whose test split only the ids are ever read."""
    adapter = spec.adapter
    if adapter.is_trainable and fold.train is None:
        remedy = "give the corpus a train split, or use `folds` or `tune_on`"
        log.warning("%s is not trained: %s", adapter.name, remedy)
    if spec.search_grid or spec.needs_decoding:
        tuner = _Tuner(spec, _select_tuning_fold(spec, fold), options, cache)
        if tuner.fold.dev_sample:
            return tuner.tune_system()
        remedy = "provide some with a dev split, `tune_on` or `folds`"
        log.warning("%s keeps its defaults without development documents; %s", adapter.name, remedy)
    if _needs_mean_length(spec) and fold.dev_sample:
        system = spec.segmenter.fit_length([record.reference for record in fold.dev_sample])
        if system != spec.segmenter:
            tuning = TuningResult({"length": system.length})
            prepared = _train_system(spec, tuning.settings, fold, cache)
            return replace(prepared, provenance=Provenance(NO_DATA, _describe_dev(fold), tuning))
    return _train_system(spec, {}, fold, cache)


def _needs_mean_length(spec: SystemSpec) -> bool:
    is_fixed = spec.count_given or "length" in (spec.arguments or ())
    return isinstance(spec.segmenter, EvenBoundaries) and not is_fixed


def _select_tuning_fold(spec: SystemSpec, fold: Fold) -> Fold:
    """Return `fold` with only the development documents that the system may be tuned on."""
    if fold.dev and spec.stored_ids is not None:
        ids = spec.stored_ids - {record.id for record in fold.test}
        return replace(fold, dev=fold.dev.filter_records(lambda record: record.id in ids))
    if spec.adapter.is_trainable:
        return fold.held_out
    has_background = partial(_has_background, spec.segmenter)
    if fold.dev and not all(map(has_background, fold.dev_sample)):
        return replace(fold, dev=fold.dev.filter_records(has_background))
    return fold


def _has_background(system: Any, record: Record) -> bool:
    try:
        with_background(system, record.language)
    except TopicsegError:
        return False
    return True


def _describe_dev(fold: Fold) -> str:
    return f"{fold.dev and fold.dev.name} ({format_count(len(fold.dev_sample), 'document')})"


def _train_system(
    spec: SystemSpec, settings: Mapping[str, Any], fold: Fold, cache: PredictionCache | None
) -> PreparedSystem:
    """Apply `settings` to the system, and train it if it has `fit` and `fold` has data."""
    adapter, key, training_hash = spec.adapter, spec.cache_key if cache else None, None
    if settings:
        adapter = adapter.replace_settings(settings, spec.arguments)
    if adapter.is_trainable and fold.train is not None:
        adapter, trained_on = adapter.fit_copy(_RecordSequence(fold.train)), fold.train.name
        training_hash = key and fold.train.content_hash
    else:
        default = "pretrained embeddings" if adapter.has_embeddings else NO_DATA
        if spec.stored_ids is not None or not (adapter.is_builtin or adapter.is_trainable):
            default = UNKNOWN_DATA
        trained_on = str(adapter.get_attribute("trained_on", default))
    if key and adapter is not spec.adapter:
        inputs = key, hash_named_files(dict(settings)), training_hash
        key = (state := hash_state(adapter.source)) and compute_hash(state, inputs)
    return PreparedSystem(spec, adapter, cache, key, Provenance(trained_on))


class _Tuner:
    """The search for one system's settings and decoder on the development documents of `fold`."""

    def __init__(
        self, spec: SystemSpec, fold: Fold, options: RunOptions, cache: PredictionCache | None
    ) -> None:
        self.spec, self.fold, self.cache, self.options = spec, fold, cache, options
        self.items = list(map(options.get_example, fold.dev_sample))
        self.trial_count = 0

    def tune_system(self) -> PreparedSystem:
        best = TuningResult()
        if grid := self.spec.search_grid:
            best = search_settings(self._run_trial, grid, self.spec.adapter.ranges)
        # The best system is trained again, so that only one trained model is held at a time.
        prepared = _train_system(self.spec, best.settings, self.fold, self.cache)
        best = best._replace(trial_count=self.trial_count)
        if self.spec.needs_decoding:
            prepared, decoding = self._select_decoder(prepared)
            best = TuningResult(
                {**best.settings, **decoding.settings},
                decoding.score,
                best.trial_count or decoding.trial_count,
                f"{best.searched} {decoding.searched}".strip(),
            )
        provenance = Provenance(prepared.provenance.trained_on, _describe_dev(self.fold), best)
        return replace(prepared, provenance=provenance)

    def _run_trial(self, settings: Settings) -> TrialScore:
        prepared = _train_system(self.spec, settings, self.fold, self.cache)
        if self.spec.needs_decoding:
            decoding = self._select_decoder(prepared)[1]
            self.trial_count += decoding.trial_count
            return decoding.score
        adapter = self.spec.adapter
        if self.cache and prepared.key and adapter.is_builtin and not adapter.is_remote:
            # A built-in system is too fast to be worth a line per setting and document.
            key = compute_hash(list(map(prepared.get_language_key, self._languages)), self._key)
            if (stored := self.cache.load_value(key)) is None:
                stored = self._score_system(replace(prepared, cache=None))._asdict()
                self.cache.store_value(key, stored)
            score = TrialScore(**stored)
        else:
            score = self._score_system(prepared)
        self.trial_count += 1
        return score

    @cached_property
    def _languages(self) -> list[str]:
        return sorted({item.record.language for item in self.items})

    @cached_property
    def _key(self) -> str:
        """A hash of all that a trial's score depends on besides the system."""
        documents = [(item.cache_key, item.reference) for item in self.items]
        options, modules = self.options, ["topicseg.metrics", "topicseg.experiments.scoring"]
        objective = options.metric, options.conventions, options.segment_bounds
        code_hash = hash_code(
            __name__, LazyExample.__module__, *modules, *["topicseg.titles"] * options.score_titles
        )
        return compute_hash(documents, objective, self.spec.count_given, code_hash)

    def _score_system(self, prepared: PreparedSystem) -> TrialScore:
        """Score `prepared` on the development documents, omitting undefined scores."""
        options = self.options
        predictions = {item: prepared.predict_document(item) for item in self.items}
        errors = {item.record.id: p.error for item, p in predictions.items() if p.error}
        reject_invalid_predictions(errors, options)
        pairs = [(item, prediction.segmentation) for item, prediction in predictions.items()]
        pks = (
            pk(item.record.reference, predicted, options.conventions.k) for item, predicted in pairs
        )
        error = mean_pk = fmean([score for score in pks if not isnan(score)] or [nan])
        ratio = sum(len(predicted) for _, predicted in pairs) / sum(
            len(i.record.reference) for i, _ in pairs
        )
        if options.metric != "pk" or options.conventions.max_level:
            scores = pd.DataFrame(item.score_segmentation(cuts, options) for item, cuts in pairs)
            with add_error_context("the development documents"):
                validate_metric(options.metric, scores)
            error = MEASURES[options.metric].sign * compute_corpus_score(scores, options.metric)
            ratio = scores["segments"].sum() / scores["reference_segments"].sum()
        violation = max(0.0, ratio / _MAX_SEGMENT_FACTOR - 1, 1 / _MAX_SEGMENT_FACTOR / ratio - 1)
        return TrialScore(error, float(violation) * options.segment_bounds, mean_pk)

    def _select_decoder(self, prepared: PreparedSystem) -> tuple[PreparedSystem, TuningResult]:
        """Return the best of the model's own `segment`, a threshold and the Pk decoder."""
        model = prepared.adapter.source

        def wrap_model(decoder: Any, source: Any, settings: Mapping[str, Any]) -> PreparedSystem:
            is_cached = prepared.key and source is model
            key = compute_hash(prepared.key, decoder.__name__, settings) if is_cached else None
            adapter = SegmenterAdapter(decoder(model=source, **settings))
            return replace(prepared, adapter=adapter, key=key)

        def score_decoder(decoder: Any, settings: Settings) -> TrialScore:
            return self._score_system(wrap_model(decoder, table, settings))

        predict = wrap_model(ThresholdDecoder, model, {}).predict_document
        table = _ProbabilityTable(
            (item.example.document, predict(item, True).probabilities) for item in self.items
        )
        candidates = []
        if prepared.adapter.has_segment:
            candidates.append((prepared, TuningResult({}, self._score_system(prepared), 1)))
        boundary_count = sum(len(item.record.reference) - 1 for item in self.items)
        for decoder, grid in [
            (ThresholdDecoder, {"threshold": table.list_thresholds(boundary_count)}),
            (ProbabilityDecoder, {"detail": DETAIL_GRID[::2]}),
        ]:
            ranges = SegmenterAdapter(decoder()).ranges
            tuning = search_settings(partial(score_decoder, decoder), grid, ranges)
            candidates.append((wrap_model(decoder, model, tuning.settings), tuning))
        system, best = min(candidates, key=lambda candidate: candidate[1].score.sort_key)
        return system, best._replace(trial_count=sum(t.trial_count for _, t in candidates))


class _ProbabilityTable(dict[Document, Any]):
    """A model's probabilities for the development documents, computed once."""

    def probabilities(self, document: Document) -> Float64Array:
        return self[document]

    def list_thresholds(self, boundary_count: int) -> list[float]:
        """Return thresholds for `_BOUNDARY_RATIOS`, each halfway between two probabilities."""
        ranked = np.sort(np.concatenate([[1.0], *self.values()]))[::-1]
        counts = np.minimum(np.ceil(np.multiply(_BOUNDARY_RATIOS, boundary_count)), len(ranked) - 1)
        lowest = np.unique(ranked[counts.astype(int)])
        midpoints = ((low + ranked[ranked < low].max(initial=0)) / 2 for low in lowest)
        return [float(f"{value:.8g}") for value in midpoints]


class _RecordSequence(Sequence[Record]):
    """The argument of `fit`: iteration streams the records, and only indexing loads them all."""

    def __init__(self, split: DatasetSplit) -> None:
        self._split = split

    def __iter__(self) -> Iterator[Record]:
        return iter(self._split)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._records[index]

    @cached_property
    def _length(self) -> int:
        return sum(1 for _ in self._split)

    @cached_property
    def _records(self) -> list[Record]:
        return list(self._split)
