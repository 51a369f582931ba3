"""`evaluate`: run several systems on several corpora, and compare them."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from topicseg.analyzers import create_analyzer
from topicseg.core import Analyzer, TopicsegError
from topicseg.corpus_builder.catalogue import Corpus, open_corpus
from topicseg.experiments.comparison import (
    DEFAULT_TEST_METRIC,
    build_comparison_signature,
)
from topicseg.experiments.evaluation.prediction import PreparedSystem, RunOptions
from topicseg.experiments.evaluation.report import (
    Evaluation,
    EvaluationBuilder,
    ResultWriteError,
    list_output_files,
)
from topicseg.experiments.evaluation.runner import SystemResult, report_reuse, run_systems
from topicseg.experiments.evaluation.signature import Signature, describe_object
from topicseg.experiments.evaluation.splits import Task, build_task
from topicseg.experiments.evaluation.stored import (
    build_stored_spec,
    expand_path,
    make_split_lookup,
    read_stored_specs,
)
from topicseg.experiments.evaluation.tuning import Grid, SystemSpec
from topicseg.experiments.scoring import (
    CODERS_SYSTEM_NAME,
    DEFAULT_CONVENTIONS,
    Conventions,
    derive_system_names,
    validate_options,
)
from topicseg.experiments.scoring.measures import MEASURES, validate_columns, validate_metric
from topicseg.runtime.cache import hash_path
from topicseg.runtime.errors import add_error_context, make_unknown_name_error
from topicseg.runtime.output_directory import stage_output_directory
from topicseg.segmenters import TRIVIAL_SYSTEMS
from topicseg.segmenters.registry import create_systems, route_settings

__all__ = ["Evaluation", "build_stored_spec", "evaluate"]

log = logging.getLogger(__name__)


def evaluate(
    corpus: Path | str | Sequence[Path | str],
    methods: Sequence[str] | Mapping[str, Any] = (),
    predictions: Sequence[Path | str] = (),
    *,
    settings: Mapping[str, Any] | None = None,
    tune: bool = False,
    grid: Grid | None = None,
    tune_on: Path | str | None = None,
    folds: int | None = None,
    analyzer: Analyzer | None = None,
    language: str | None = None,
    count_given: bool = False,
    conventions: Conventions = DEFAULT_CONVENTIONS,
    metric: str | None = None,
    against: Sequence[str] = (),
    notation: str | None = None,
    encoding: str | None = None,
    jobs: int | None = 1,
    out: Path | str | None = None,
    cache: bool = True,
    split: str | None = None,
    limit: int | None = None,
    on_invalid: str = "error",
    columns: Sequence[str] | None = None,
    segment_bounds: bool = True,
) -> Evaluation:
    """Score systems and prediction files on corpora, beside the trivial baselines.

    Args:
        corpus: One or more paths or catalogue names. The test split of each is scored.
        methods: Names or dotted paths of systems, or segmenters and functions by name. A
            segmenter with `fit` is trained.
        predictions: Files of segments or probabilities. `{corpus}` in a path is the corpus's name.
        settings: Parameters of the methods given by name: `window`, or `f06.window` for one.
        tune: Whether to select settings on development documents. `grid` and `tune_on` imply it.
        grid: Values to try, with keys as in `settings`.
        tune_on: The corpus that supplies the development documents.
        folds: The number of folds for a cross-validation over all documents.
        analyzer: What reduces sentences to terms; by default, lemmas.
        language: A language code that overrides the documents' own.
        count_given: Whether systems are told each reference's number of segments.
        conventions: The window size and the tolerances of the scores.
        metric: The score that is tuned for, tested and plotted: by default `pk`, or `pk_time` if
            `conventions` are timed.
        against: The systems whose tests are one-sided. Other tests are two-sided.
        notation: How the prediction files write a segmentation.
        encoding: The encoding of the corpus and prediction files.
        jobs: The number of processes; None uses every core.
        out: A directory for the results, which is locked until they are written.
        cache: If False, stored predictions are recomputed, as a random or remote system needs.
        split: The split to score instead of test. Only earlier splits train and tune.
        limit: Score only this many documents of each corpus, from the start.
        on_invalid: "no-cut" scores a missing or invalid prediction as one segment.
        columns: The scores in the table. The CSV files hold all scores.
        segment_bounds: If False, tuning may select a setting that makes under half or over twice
            the reference's number of segments.

    Returns:
        The scores, tables and predictions.

    Raises:
        TopicsegError: An input is invalid, a system fails, or `out` cannot be written. In the last
            case the error's `evaluation` attribute holds the results, if they were computed.
    """
    sources = [corpus] if isinstance(corpus, str | os.PathLike) else list(corpus)
    is_tuned = tune or bool(grid) or tune_on is not None
    specs = _build_specs(methods, settings or {}, (grid or {}) if is_tuned else None, count_given)
    baselines = {
        name: SystemSpec(system(), count_given=count_given)
        for name, system in TRIVIAL_SYSTEMS.items()
        if name not in specs
    }
    paths = list(map(Path, predictions))
    files = dict(zip(derive_system_names(paths), paths, strict=True))
    metric = metric or ("pk_time" if conventions.timed else DEFAULT_TEST_METRIC)
    _validate_names([*specs, *baselines], list(files), against)
    validate_metric(metric)
    validate_columns(columns or ())
    validate_options(limit, on_invalid)
    corpora = _open_corpora(sources, language, encoding)
    related = None if tune_on is None else open_corpus(tune_on, language, encoding)
    tasks = [
        build_task(name, scored, related, folds, split, limit) for name, scored in corpora.items()
    ]
    inputs = [Path(source) for source in (*sources, tune_on) if source is not None]
    inputs += [expand_path(path, task) for task in tasks for path in paths]

    score_titles = any(MEASURES[name].requires == "titles" for name in (metric, *(columns or ())))
    options = RunOptions(
        analyzer or create_analyzer(),
        conventions,
        jobs,
        cache,
        metric,
        segment_bounds,
        on_invalid,
        score_titles,
    )
    descriptions = {
        name: describe_object(spec.segmenter, spec.arguments)
        for name, spec in (specs | baselines).items()
    }
    signature = Signature().add_fields(
        conventions.signature,
        build_comparison_signature(metric, sides=1 if against else 2),
        language=language or "own",
        analyzer=describe_object(options.analyzer),
        count="given" if count_given else "unknown",
        on_invalid=None if on_invalid == "error" else on_invalid,
        segment_bounds=None if segment_bounds else "none",
    )
    # All files are read first, so that an invalid one is rejected before any system runs.
    find_split = make_split_lookup(source for task in tasks for source in task.corpora)
    stored = [
        read_stored_specs(files, task, find_split, options, count_given, notation, encoding)
        for task in tasks
    ]
    with ExitStack() as stack:
        if out is not None:
            writes = list_output_files(corpora, [*specs, *files, *baselines])
            staging = stage_output_directory(Path(out), file_names=writes, inputs=inputs)
            staging_directory = stack.enter_context(staging)
        builder, all_results = EvaluationBuilder(), list[SystemResult]()
        can_train = any(task.folds[0].train for task in tasks)
        for task, file_specs in zip(tasks, stored, strict=True):
            runnable = _drop_untrainable(specs, task, options) if can_train else specs
            results = run_systems(runnable | file_specs | baselines, task, options)
            for name, path in files.items():
                path = expand_path(path, task)
                descriptions[name] = f"{path.name}@{hash_path(path)[:12]}"
            builder.add_results(task, results, descriptions)
            all_results += results.values()
        rivals = list(dict.fromkeys([*specs, *files, *(against or baselines)]))
        reused_count = report_reuse(all_results)
        result = builder.build_evaluation(
            rivals, against, metric, signature, inputs, reused_count, columns
        )
        if out is not None:
            try:
                with stack.pop_all():
                    result.write_files(staging_directory)
            except TopicsegError as error:
                write_error = ResultWriteError(str(error))
                write_error.evaluation = result
                raise write_error from error
    return result


def _build_specs(
    methods: Sequence[str] | Mapping[str, Any],
    settings: Mapping[str, Any],
    grid: Grid | None,
    count_given: bool,
) -> dict[str, SystemSpec]:
    """Return the user's systems, which are tuned unless `grid` is None."""
    if settings and isinstance(methods, Mapping):
        raise TopicsegError("`settings` apply to methods given by name; pass them to your objects")
    systems = methods if isinstance(methods, Mapping) else create_systems(methods, settings)
    specs = {name: SystemSpec(system, count_given=count_given) for name, system in systems.items()}
    definitions = {name: spec.adapter.definition for name, spec in specs.items()}
    arguments = route_settings(definitions, settings)
    with add_error_context("`grid`"):
        grids = route_settings(definitions, grid or {})
    for name in specs:
        with add_error_context(name):
            if not isinstance(methods, Mapping):
                specs[name] = replace(specs[name], arguments=arguments[name])
            if grid is not None:
                specs[name] = specs[name].enable_tuning(grids[name])
    return specs


def _drop_untrainable(
    specs: Mapping[str, SystemSpec], task: Task, options: RunOptions
) -> dict[str, SystemSpec]:
    """Omit the systems that fail untrained, if `task` has nothing to train them on."""
    retained, fold = dict(specs), task.folds[0]
    for name, spec in specs.items():
        if spec.adapter.is_trainable and fold.train is None:
            first_document = options.get_example(next(iter(fold.test)))
            try:
                PreparedSystem(spec, spec.adapter).predict_document(first_document)
            except TopicsegError as error:
                message = "%s is left out on %s, as it fails untrained: %s"
                log.warning(message, name, task.name, error)
                del retained[name]
    return retained


def _open_corpora(
    sources: Iterable[Path | str], language: str | None, encoding: str | None
) -> dict[str, Corpus]:
    """Return the corpora by name, or by path where two have the same name."""
    corpora = {os.fspath(source): open_corpus(source, language, encoding) for source in sources}
    if not corpora:
        raise TopicsegError("`corpus` is empty; give a path, or a name such as wiki50")
    name_counts = Counter(corpus.name for corpus in corpora.values())
    return {c.name if name_counts[c.name] == 1 else path: c for path, c in corpora.items()}


def _validate_names(systems: list[str], files: list[str], against: Sequence[str]) -> None:
    for name in {*systems, CODERS_SYSTEM_NAME} & set(files):
        raise TopicsegError(f"a system and a prediction file are both {name!r}; rename the file")
    for name in set(against) - {*systems, *files, CODERS_SYSTEM_NAME}:
        raise make_unknown_name_error("system", name, [*systems, *files])
