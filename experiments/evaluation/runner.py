"""The one runner: train, tune, predict and score. Every evaluation, sweep and study calls it."""

import json
import logging
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from math import nan
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from topicseg import segmenters
from topicseg.core import Record
from topicseg.experiments.evaluation.prediction import (
    LazyExample,
    Prediction,
    PreparedSystem,
    Provenance,
    RunOptions,
    reject_invalid_predictions,
)
from topicseg.experiments.evaluation.prediction_cache import PredictionCache
from topicseg.experiments.evaluation.preparation import prepare_system
from topicseg.experiments.evaluation.splits import Fold, Task
from topicseg.experiments.evaluation.tuning import SystemSpec
from topicseg.experiments.scoring import (
    CODERS_SYSTEM_NAME,
    POOLED_COUNT_COLUMNS,
    Predictions,
    join_sources,
    score_coders,
    score_document,
)
from topicseg.metrics import topic_quality
from topicseg.metrics.calibration import EMPTY_BINS, compute_calibration, compute_calibration_bins
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.errors import add_error_context
from topicseg.runtime.logging_setup import track_progress
from topicseg.runtime.parallel import map_in_parallel
from topicseg.segmenters.base import USAGE_COLUMNS
from topicseg.segmenters.stages import enable_stage_cache

type Caches = Mapping[str, PredictionCache | None]
type _Document = tuple[str, str, str, list[str]]  # id, sources, language, parts of the layout

TOPIC_MEASURES = ["purity", "reference_topics", "reference_vocabulary"]
_INTEGER_COLUMNS = ("k", "segments", "reference_segments", *POOLED_COUNT_COLUMNS, *USAGE_COLUMNS)
_MIN_SEGMENT_RATIO = (
    0.3  # a row with fewer segments per reference segment, or the inverse, is flagged
)

log = logging.getLogger(__name__)


class _DocumentResult(NamedTuple):
    """What one system produced for one document. `document` holds the fields that all share."""

    document: _Document
    scores: dict[str, float]
    line: str = ""  # the prediction as a JSON line; empty if it is invalid
    bins: Float64Array | None = None
    is_reused: bool = False
    error: str = ""


@dataclass
class SystemResult:
    """One system's predictions and scores, stored by column to bound memory on a large corpus."""

    document_ids: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    encoded_lines: bytearray = field(default_factory=bytearray)
    """The valid predictions as JSON Lines. One buffer takes less memory than a string a line."""
    errors: dict[str, str] = field(default_factory=dict)
    """The cause of each invalid prediction, by document id."""
    columns: dict[str, array[float]] = field(default_factory=dict)
    calibration_bins: Float64Array = field(default_factory=EMPTY_BINS.copy)
    layout: set[str] = field(default_factory=set)
    languages: set[str] = field(default_factory=set)
    model_revisions: dict[str, str] = field(default_factory=dict)
    provenances: list[Provenance] = field(default_factory=list)
    """One for each fold; empty for `CODERS`."""
    reused_count: int = 0

    def add_document(self, result: _DocumentResult) -> None:
        document_id, sources, language, layout = result.document
        self.document_ids.append(document_id)
        self.sources.append(sources)
        self.encoded_lines += result.line.encode(errors="surrogatepass")
        if result.error:
            self.errors[document_id] = result.error
        self.languages.add(language)
        self.layout.update(layout)
        self.reused_count += result.is_reused
        for key in result.scores:  # earlier documents may lack the input of a score
            if key not in self.columns:
                self.columns[key] = array("d", [nan]) * (len(self.document_ids) - 1)
        for key, values in self.columns.items():
            values.append(result.scores.get(key, nan))
        if result.bins is not None:
            self.calibration_bins += result.bins

    def to_frame(self, **labels: str) -> pd.DataFrame:
        """Return a row of scores for each document, after a constant column for each label."""
        scores = {name: np.frombuffer(values) for name, values in self.columns.items()}
        names = [name for name in _INTEGER_COLUMNS if name in scores]
        integers = {
            name: scores[name].astype(int) for name in names if not (scores[name] % 1).any()
        }
        texts = {"document": self.document_ids, "sources": self.sources}
        return pd.DataFrame({**labels, **texts, **scores, **integers})

    def describe_run(self) -> dict[str, Any]:
        """Return the columns of a summary row besides its scores; none for `CODERS`."""
        if not self.provenances:
            return {}
        trained_on, tuned_on, tunings = zip(*self.provenances, strict=True)
        settings = (" ".join(f"{k}={v}" for k, v in t.settings.items()) for t in tunings)
        ratio = sum(self.columns["segments"]) / sum(self.columns["reference_segments"])
        return {
            "trained_on": _join_distinct(trained_on),
            "tuned_on": _join_distinct(tuned_on),
            "parameters": _join_distinct(text or "defaults" for text in settings),
            "searched": _join_distinct(tuning.searched for tuning in tunings),
            "settings_tried": max(tuning.trial_count for tuning in tunings),
            "pk_dev_tuned": fmean(tuning.score.pk for tuning in tunings),
            "degenerate": not _MIN_SEGMENT_RATIO <= ratio <= 1 / _MIN_SEGMENT_RATIO,
            "layout": " ".join(sorted(self.layout)) or "none",
            **compute_calibration(self.calibration_bins)._asdict(),
            **{
                name: int(sum(self.columns[name])) for name in USAGE_COLUMNS if name in self.columns
            },
        }

    def format_predictions(self) -> str:
        """Return the valid predictions as JSON Lines."""
        return self.encoded_lines.decode(errors="surrogatepass")


def run_system(spec: SystemSpec, task: Task, options: RunOptions) -> SystemResult:
    """Train, tune, run and score one system on `task`. See `run_systems`."""
    return run_systems({spec.adapter.name: spec}, task, options)[spec.adapter.name]


def run_systems(
    specs: Mapping[str, SystemSpec], task: Task, options: RunOptions
) -> dict[str, SystemResult]:
    """Train, tune, run and score systems, in one pass that analyzes each test document once.

    Returns:
        The result for each name in `specs`. If documents have several references, `CODERS` holds
        the score of each reference against the others.

    Raises:
        TopicsegError: A system fails. The predictions made until then are in the cache.
    """
    caches = open_caches(specs, options)
    results: defaultdict[str, SystemResult] = defaultdict(SystemResult)
    for fold in task.folds:
        systems = prepare_systems(specs, caches, fold, options, task.name)
        for name, system in systems.items():
            results[name].provenances.append(system.provenance)
        scored = map_in_parallel(partial(_score_record, systems, options), fold.test, options.jobs)
        for document_results in track_progress(scored, "documents"):
            for name, document_result in document_results.items():
                results[name].add_document(document_result)
        for name, system in systems.items():
            result = results[name]
            result.model_revisions |= system.adapter.get_model_revisions(sorted(result.languages))
    for name, result in results.items():
        with add_error_context(f"{name} on {task.name}"):
            reject_invalid_predictions(result.errors, options)
    return dict(results)


def report_reuse(results: Iterable[SystemResult]) -> int:
    """Log how many predictions of `results` came from the cache, if any, and return that count."""
    counts = [(r.reused_count, len(r.document_ids)) for r in results if r.provenances]
    if reused_count := sum(reused for reused, _ in counts):
        total = sum(count for _, count in counts)
        log.warning("reused %d of %d predictions from the cache", reused_count, total)
    return reused_count


def open_caches(specs: Mapping[str, SystemSpec], options: RunOptions) -> Caches:
    """Return the prediction cache of each of `specs`, or None where it cannot be cached."""
    can_cache = options.analyzer_key is not None
    return {n: s.open_cache(options.use_cache) if can_cache else None for n, s in specs.items()}


def prepare_systems(
    specs: Mapping[str, SystemSpec], caches: Caches, fold: Fold, options: RunOptions, task_name: str
) -> dict[str, PreparedSystem]:
    """Train and tune each of `specs` on `fold`: the first half of `run_systems`.

    The systems share the analysis and the stages of the development documents.
    """
    options = replace(options, examples={}) if options.examples is None else options
    systems = {}
    with enable_stage_cache():
        for name, spec in track_progress(specs.items(), f"preparing for {task_name}"):
            with add_error_context(f"{name}, preparing for {task_name}"):
                systems[name] = prepare_system(spec, fold, options, caches[name])
    return systems


def _score_record(
    systems: Mapping[str, PreparedSystem], options: RunOptions, record: Record
) -> dict[str, _DocumentResult]:
    with add_error_context(f"document {record.id!r}"):  # before the analysis, which may be slow
        for system in systems.values():
            count = system.get_segment_count(record)
            segmenters.validate_request(system.adapter.system, len(record.sentences), count)
    item = options.get_example(record)
    layout = [part.name for part in fields(record.layout) if getattr(record.layout, part.name)]
    document = record.id, join_sources(record.sources), record.language, layout
    with enable_stage_cache(options.stages):
        results = {
            name: _score_stored(stored, item, document, options)
            if (stored := system.spec.predictions)
            else _score_system(system, item, document, options)
            for name, system in systems.items()
        }
    if len(references := list(record.references.values())) > 1:
        scores = score_coders(references, item.reference.word_counts, options.conventions)
        results[CODERS_SYSTEM_NAME] = _DocumentResult(document, scores)
    return results


def _score_system(
    system: PreparedSystem, item: LazyExample, document: _Document, options: RunOptions
) -> _DocumentResult:
    prediction = system.predict_document(item, True, options.score_topics)
    record, bins = item.record, None
    scores = item.score_segmentation(prediction.segmentation, options)
    if options.on_invalid == "no-cut":
        scores["invalid_rate"] = bool(prediction.error)
    if system.spec.adapter.is_remote:
        scores |= {name: prediction.usage.get(name, 0) for name in USAGE_COLUMNS}
    if options.score_topics:
        scores |= _score_topics(prediction, item)
    entry: dict[str, Any] = {"segments": prediction.segmentation.lengths}
    if (probabilities := prediction.probabilities) is not None:
        references = record.references.values() or [record.reference]
        bins = sum((compute_calibration_bins(r, probabilities) for r in references), EMPTY_BINS)
        entry["scores"] = probabilities.round(3).tolist()
    line = "" if prediction.error else _format_line(record.id, entry)
    return _DocumentResult(document, scores, line, bins, prediction.is_reused, prediction.error)


def _score_stored(
    stored: Predictions, item: LazyExample, document: _Document, options: RunOptions
) -> _DocumentResult:
    """Score a finished prediction, with its own times, levels and titles."""
    hypothesis = stored.records[item.record.id]
    scores = score_document(item.reference, hypothesis, options.conventions)
    is_invalid = item.record.id in stored.invalid_ids
    if options.on_invalid == "no-cut":
        scores["invalid_rate"] = is_invalid
    entry: dict[str, Any]
    if hypothesis.start_times:
        entry = {"start_times": hypothesis.start_times, "titles": hypothesis.timed_titles}
    else:
        lengths = hypothesis.segmentation and hypothesis.segmentation.lengths
        entry = {"segments": lengths, "titles": hypothesis.titles}
    entry["levels"] = hypothesis.levels
    line = "" if is_invalid else _format_line(item.record.id, entry)
    return _DocumentResult(document, scores, line)


def _format_line(document_id: str, entry: Mapping[str, Any]) -> str:
    """Return a prediction as a JSON line, without the empty fields of `entry`."""
    values = {key: value for key, value in entry.items() if value}
    return json.dumps({"id": document_id, **values}, ensure_ascii=False) + "\n"


def _score_topics(prediction: Prediction, item: LazyExample) -> dict[str, float]:
    if prediction.topic_words is None or len(set(item.record.sources)) < 2:
        return dict.fromkeys(TOPIC_MEASURES, nan)
    quality = asdict(topic_quality(prediction.topic_words, item.example))
    return {key: nan if quality[key] is None else quality[key] for key in TOPIC_MEASURES}


def _join_distinct(values: Iterable[str]) -> str:
    return " / ".join(dict.fromkeys(values))
