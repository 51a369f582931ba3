"""The leaderboard: every system on every corpus of the catalogue, as one job per corpus."""

import logging
import os
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from itertools import accumulate
from math import nan
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any
lazy from unittest.mock import patch

import pandas as pd
from hydra.core.hydra_config import HydraConfig

from topicseg import segmenters
from topicseg.analyzers import analyze_record
from topicseg.core import Analyzer, Record, TopicsegError
from topicseg.corpus_builder.catalogue import CATALOGUE, open_corpus
from topicseg.experiments.comparison import add_best_system_columns, compare
from topicseg.experiments.config import Config
from topicseg.experiments.evaluation.prediction import RunOptions
from topicseg.experiments.evaluation.runner import SystemResult, run_systems
from topicseg.experiments.evaluation.signature import describe_object
from topicseg.experiments.evaluation.splits import (
    DatasetSplit,
    Fold,
    Task,
    build_fold,
    open_related_corpus,
)
from topicseg.experiments.evaluation.tuning import SystemSpec
from topicseg.experiments.scoring import CODERS_SYSTEM_NAME, POOLED_COUNT_COLUMNS
from topicseg.experiments.studies.leaderboard_page import (
    MIN_DOCUMENTS,
    SAMPLE_SUFFIX,
    TUNED_SUFFIX,
    get_base_name,
    get_entry,
    write_page,
)
from topicseg.experiments.studies.study import Study
from topicseg.experiments.sweeps import launch_jobs
from topicseg.pipeline.background import with_background
from topicseg.runtime.cache import compute_hash
from topicseg.runtime.errors import make_unknown_name_error
from topicseg.runtime.logging_setup import print_warning

_MEASURES = ["pk", "windowdiff", "f1", "pk_words", "segments", "reference_segments"]
_COLUMNS = [
    "corpus", "count_given", "system", "documents", "pk", "pk_low", "pk_high", "pk_pooled",
    "windowdiff", "windowdiff_pooled", "f1", "f1_pooled", "pk_words", "segments",
    "reference_segments", "p_vs_best", "p_vs_none", "calibration_error", "brier", "brier_of_rate",
    "protocol", "layout", "trained_on", "tuned_on", "parameters", "searched", "settings_tried",
    "in_training_domain", "degenerate",
]  # fmt: skip

log = logging.getLogger(__name__)


@dataclass
class _CorpusResult:
    """`results` are keyed by system and by whether the count was given; `errors` by system."""

    manifest: dict[str, Any]
    results: dict[tuple[str, bool], SystemResult] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)


def run_leaderboard(study: Study) -> None:
    """Launch the scoring and timing jobs, and write the page from their results."""
    config, options = study.config, study.options
    corpora = _fetch_corpora(config["catalogue"])
    fast, slow = (_build_specs(config[group], config) for group in ("systems", "slow"))
    sampled = slow and slow | _build_specs(config["beside_slow"], config)
    jobs: dict[str, Callable[[], Any]] = {  # the slow jobs start first
        name + SAMPLE_SUFFIX: partial(_score_corpus, name, sampled, options, config["sample"])
        for name in corpora
        if sampled and name in config["sampled"]
    }
    supervised = config["supervised"]
    for name in corpora:
        specs = {system: fast[system] for system in fast if name in supervised.get(system, corpora)}
        jobs[name] = partial(_score_corpus, name, specs, options, None)
    timed = {"fast": {name: fast[name] for name in fast if name not in supervised}, "slow": slow}
    timing_jobs: list[Callable[[], Any]] = [
        partial(
            _measure_speeds, corpora[0], _index_by_system(specs), options, config["timed"][group]
        )
        for group, specs in timed.items()
    ]
    overrides = HydraConfig.get().overrides.hydra if HydraConfig.initialized() else []
    *outputs, fast_speeds, slow_speeds = launch_jobs(
        [*jobs.values(), *timing_jobs], [*config["launcher"], *overrides]
    )

    failed_corpora: dict[str, list[str]] = {}
    frames: list[pd.DataFrame] = []
    named_outputs = zip(jobs, outputs, strict=True)
    for corpus, output in sorted(named_outputs, key=lambda job: job[0].endswith(SAMPLE_SUFFIX)):
        study.manifest["corpora"][corpus] = output.manifest
        study.results += output.results.values()
        frames += _summarize_corpus(corpus, output.results)
        for system, error in output.errors.items():
            log.warning("%s is left out on %s: %s", system, corpus, error)
            failed_corpora.setdefault(system, []).append(corpus)
        for (system, _), result in output.results.items():
            if system != CODERS_SYSTEM_NAME:
                study.record_models((fast | sampled)[system].segmenter, result.languages)
    if not frames:
        raise TopicsegError("no system could be scored; see the warnings above")
    specs = _index_by_system(fast | slow)
    study.manifest["parameters"] = {n: describe_object(s.segmenter) for n, s in specs.items()}
    for spec in specs.values():
        study.versions |= spec.adapter.get_library_versions()
    omitted = [name for name in config["catalogue"] if name not in corpora]
    omitted += [name for name in config["slow"] + config["systems"] if name not in fast | slow]
    omitted += [f"{system} on {', '.join(names)}" for system, names in failed_corpora.items()]
    scores = pd.concat(frames, ignore_index=True).reindex(columns=_COLUMNS)
    scores["in_training_domain"] = [
        _is_trained_on(corpus, config["training_corpora"].get(system) or str(sources).split())
        for corpus, system, sources in scores[["corpus", "system", "trained_on"]].to_numpy()
    ]
    write_page(study, scores, fast_speeds | slow_speeds, omitted)


def _is_trained_on(corpus: str, training_names: Iterable[str]) -> bool:
    """Return whether `training_names` include `corpus`, a view of it, or a corpus containing it."""
    entries = (CATALOGUE[name] for name in training_names if name in CATALOGUE)
    names = (name for entry in entries for name in (entry.name, *entry.parts))
    return get_base_name(corpus) in map(get_base_name, names)


def _fetch_corpora(names: Iterable[str]) -> list[str]:
    """Fetch the corpora now, so that no job needs the network, and return the available ones."""
    available = []
    for name in names:
        if name not in CATALOGUE:
            raise make_unknown_name_error("corpus", name, CATALOGUE)
        try:
            next(open_corpus(name).records("test"))
            available.append(name)
        except TopicsegError as error:
            log.warning("%s is left out: %s", name, error)
    if not available:
        raise TopicsegError("no corpus of the leaderboard is available; see `topicseg corpora`")
    return available


def _build_specs(names: Iterable[str], config: Config) -> dict[str, SystemSpec]:
    """Create the named systems, omitting those whose extra is not installed."""
    specs = {}
    for name in names:
        spec = SystemSpec(segmenters.create(name.removesuffix(TUNED_SUFFIX)))
        extras = {
            "embed": spec.adapter.has_embeddings and "sentence_transformers",
            "transformer": isinstance(spec.segmenter, segmenters.Transformer) and "transformers",
            "peers": spec.adapter.get_attribute("LIBRARY"),
        }
        if missing := [extra for extra in extras if extras[extra] and not find_spec(extras[extra])]:
            message = '%s is left out; in the checkout, run: pip install ".[%s]"'
            log.warning(message, name, missing[-1])
        else:
            specs[name] = spec if name in config["untuned"] else spec.enable_tuning()
    return specs


def _index_by_system(specs: Mapping[str, SystemSpec]) -> dict[str, SystemSpec]:
    return {name.removesuffix(TUNED_SUFFIX): spec for name, spec in specs.items()}


def _score_corpus(
    name: str, specs: Mapping[str, SystemSpec], options: RunOptions, sample: Config | None
) -> _CorpusResult:
    """Run each system with the count unknown and given. `sample` has each split's characters."""
    corpus = open_corpus(name)
    fold = build_fold(corpus, open_related_corpus(corpus))

    if sample:
        dev = fold.dev and _sample_split(fold.dev, sample["dev"])
        fold = Fold(_sample_split(fold.test, sample["test"]), fold.train, dev)
    records = list(fold.test)
    task = Task(name, [replace(fold, test=DatasetSplit.from_records(fold.test.name, records))])
    output = _CorpusResult({"documents": len(records), "digest": compute_hash(records)})
    options = replace(options, examples={})
    for system, spec in specs.items():
        modes = {False: system, True: f"{system}, count given"}
        mode_specs = {label: replace(spec, count_given=mode) for mode, label in modes.items()}
        if system.endswith(TUNED_SUFFIX) and not mode_specs[modes[True]].search_grid:
            del mode_specs[modes.pop(True)]  # nothing is left to tune: it equals the untuned row
        try:
            results = run_systems(mode_specs, task, options)
        except TopicsegError as error:
            output.errors[system] = str(error)
            continue
        for count_given, label in modes.items():
            output.results[system, count_given] = results[label]
            if CODERS_SYSTEM_NAME in results:
                output.results[CODERS_SYSTEM_NAME, count_given] = results[CODERS_SYSTEM_NAME]
    print_warning(f"{name}{', sample' * bool(sample)}: done")
    return output


def _sample_split(split: DatasetSplit, character_count: int) -> DatasetSplit:
    """Return a sample of up to `character_count` characters, or else of `MIN_DOCUMENTS`."""
    shuffled = split.sample_records(sys.maxsize, _count_characters)
    count = bisect_right(list(accumulate(map(_count_characters, shuffled))), character_count)
    return DatasetSplit.from_records(split.name, shuffled[: max(count, MIN_DOCUMENTS)])


def _summarize_corpus(
    corpus: str, all_results: Mapping[tuple[str, bool], SystemResult]
) -> Iterator[pd.DataFrame]:
    """Yield the rows of scores.csv with the count unknown, then with it given."""
    for count_given in sorted({mode for _, mode in all_results}):
        results = {name: r for (name, mode), r in all_results.items() if mode == count_given}
        names = sorted(results, key=CODERS_SYSTEM_NAME.__eq__)
        scores = pd.concat(results[name].to_frame(corpus=corpus, system=name) for name in names)
        scores = scores[
            ["corpus", "system", "document", "sources", *_MEASURES, *POOLED_COUNT_COLUMNS]
        ]
        rivals = [name for name in names if name != CODERS_SYSTEM_NAME]
        summary = add_best_system_columns(compare(scores, rivals, two_sided=rivals), rivals)
        descriptions = pd.DataFrame([results[name].describe_run() for name in names])
        yield pd.concat([summary, descriptions], axis=1).assign(
            count_given=count_given,
            protocol=get_entry(corpus).protocol,
            p_vs_none=summary.get("holm_none", nan),
        )


def _measure_speeds(
    name: str, specs: Mapping[str, SystemSpec], options: RunOptions, character_count: int
) -> dict[str, float]:
    """Return each system's characters per processor second, on a sample of the corpus `name`."""
    records = build_fold(open_corpus(name)).test.sample_records(character_count, _count_characters)
    speeds = {}
    for system, spec in specs.items():
        try:
            models = spec.adapter.get_model_revisions([record.language for record in records])
            key = compute_hash("speed", records, options.analyzer_key, models)
            cache = spec.open_cache(options.use_cache)
            if not (entry := cache and cache.load_value(key)):
                entry = {"speed": _measure_speed(spec, options.analyzer, records)}
                if cache:
                    cache.store_value(key, entry)
            speeds[system] = entry["speed"]
        except TopicsegError:  # the corpus's own job reports it
            continue
    return speeds


def _measure_speed(spec: SystemSpec, analyzer: Analyzer, records: list[Record]) -> float:
    """Time the analysis and the segmentation, with models loaded and no stored embedding."""

    def measure_seconds(batch: list[Record]) -> float:
        start = process_time()
        for record in batch:
            system = with_background(spec.adapter.system, record.language)
            segmenters.segment(system, analyze_record(analyzer, record).document)
        return max(1e-3, process_time() - start)

    if not spec.adapter.has_embeddings:
        seconds = min(measure_seconds(records) for _ in range(3))
        return sum(map(_count_characters, records)) / seconds
    shortest, *others = sorted(records, key=_count_characters)
    for batch in ([shortest], others or [shortest]):  # the first batch loads the model
        with TemporaryDirectory() as directory, patch.dict(os.environ, TOPICSEG_CACHE=directory):
            seconds = measure_seconds(batch)
    return sum(map(_count_characters, batch)) / seconds


def _count_characters(record: Record) -> int:
    return sum(map(len, record.sentences))
