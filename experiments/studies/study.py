"""The state of a running study, and the scoring of its systems on its corpora."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from topicseg import segmenters
from topicseg.core import Analyzer, Example, Record
from topicseg.corpus_builder import MissingClientError
from topicseg.experiments import tables
from topicseg.experiments.config import Config, CorpusLoader, analyze_records, load_fold
from topicseg.experiments.evaluation.prediction import RunOptions
from topicseg.experiments.evaluation.runner import (
    SystemResult,
    open_caches,
    prepare_systems,
    run_system,
)
from topicseg.experiments.evaluation.splits import Task
from topicseg.experiments.evaluation.tuning import SystemSpec
from topicseg.runtime.cache import compute_hash, get_library_versions
from topicseg.runtime.filesystem import write_text
from topicseg.runtime.logging_setup import track_progress
from topicseg.runtime.parallel import map_in_parallel
from topicseg.segmenters.adapter import SegmenterAdapter

COUNT_GIVEN_SUFFIX = "_count_given"
CHOI_CAVEAT = "Choi is not unseen for learned or recurring: both were trained on such collages."
BRIEF_COLUMNS = [
    "corpus", "system", "document", "sources", "k", "pk", "windowdiff", "pk_words",
    "windowdiff_words", "boundary_similarity", "segments", "reference_segments",
]  # fmt: skip
_TUNING_COLUMNS = ("parameters", "searched", "settings_tried", "pk_dev_tuned")
_ANALYZER_LIBRARIES = {"Stems": ["nltk"], "PartsOfSpeech": ["spacy"]}


@dataclass
class Study:
    """A study's config and corpora, and the report and manifest that it accumulates."""

    config: Config
    directory: Path
    analyzer: Analyzer
    corpora: dict[str, CorpusLoader]
    paragraphs: list[str] = field(default_factory=list)
    manifest: dict[str, Any] = field(default_factory=lambda: {"corpora": {}, "parameters": {}})
    versions: dict[str, str] = field(default_factory=dict)
    results: list[SystemResult] = field(default_factory=list)
    fetch_error: MissingClientError | None = None

    @property
    def options(self) -> RunOptions:
        """The runner's options. By default a study tunes as the paper does, for Pk alone."""
        segment_bounds = self.config.get("segment_bounds", False)
        return RunOptions(
            self.analyzer, use_cache=self.config["cache"], segment_bounds=segment_bounds
        )

    def load_examples(
        self, corpus: str, split: str, analyzer: Analyzer | None = None, **overrides: Any
    ) -> dict[Record, Example]:
        """Load and analyze a split, with `overrides` of its config. Record it in the manifest."""
        loader = partial(self.corpora[corpus], split=split, **overrides)
        records, analyzer = loader(), analyzer or self.analyzer
        name = " ".join([corpus, split, *(f"{key} {value}" for key, value in overrides.items())])
        self.manifest["corpora"][name] = {
            "documents": len(records),
            "seed": loader.keywords.get("seed"),
            "digest": compute_hash(records),
        }
        self.versions |= get_library_versions(*_ANALYZER_LIBRARIES.get(type(analyzer).__name__, ()))
        return analyze_records(records, RunOptions(analyzer))

    def fetch_corpora(self) -> list[str]:
        """Fetch the corpora and return the available ones. Without npm, French is omitted."""
        available = []
        for name, loader in self.corpora.items():
            try:
                loader()
                available.append(name)
            except MissingClientError as error:
                self.fetch_error = error
        if self.fetch_error and not available:
            raise self.fetch_error
        return available

    def record_models(self, segmenter: object, languages: Iterable[str]) -> None:
        """Record in the manifest the pretrained models that `segmenter` loads for `languages`."""
        if revisions := SegmenterAdapter(segmenter).get_model_revisions(sorted(languages)):
            self.manifest.setdefault("models", {}).update(revisions)
            self.versions |= get_library_versions("sentence-transformers")

    def save_frame(self, frame: pd.DataFrame, name: str) -> pd.DataFrame:
        """Write `name`.csv and return it as read back, so that tables follow from the file."""
        tables.write_csv(frame, self.directory / f"{name}.csv")
        return tables.read_csv(self.directory / f"{name}.csv")

    def add_text(self, *paragraphs: str) -> None:
        self.paragraphs += paragraphs

    def add_table(self, table: tables.Table, name: str, with_csv: bool = True) -> None:
        """Add `table` to the report, and write it as LaTeX and, optionally, CSV."""
        links = f"[LaTeX]({name}.tex)"
        if with_csv:
            self.save_frame(table.frame, name)
            table, links = replace(table, label=name), f"[CSV]({name}.csv), {links}"
        write_text(self.directory / f"{name}.tex", tables.as_latex(table))
        self.add_text(f"{tables.format_markdown(table).rstrip()} ({links})")

    def add_figure(self, name: str, description: str) -> Path:
        """Add a figure to the report, and return the path at which to draw it."""
        self.add_text(f"![{description}](figures/{name}.png)")
        return self.directory / "figures" / f"{name}.png"


class StudyScores(NamedTuple):
    """`tuning` has a row for each corpus and system; `scores` one for each document too."""

    tuning: pd.DataFrame
    scores: pd.DataFrame

    def select_scores(self, corpora: Iterable[str], columns: Iterable[str] = ()) -> pd.DataFrame:
        """Return the rows of `corpora`, with `columns` or else all, less the empty columns."""
        rows = self.scores[self.scores["corpus"].isin(list(corpora))]
        return rows[list(columns) or rows.columns].dropna(axis="columns", how="all")


def add_count_given(corpora: Iterable[str]) -> list[str]:
    """Follow each of `corpora` with its name for the run in which the count is given."""
    return [corpus + suffix for corpus in corpora for suffix in ("", COUNT_GIVEN_SUFFIX)]


def score_systems(
    study: Study, corpora: Sequence[str], test_tuned: Container[str] = ()
) -> StudyScores:
    """Run the study's `systems` on `corpora`, on all cores.

    With `tuning` in the config, systems are tuned on each development split and scored on its test
    split; without it, they keep their defaults and each corpus is scored whole. For the corpora in
    `test_tuned`, the best Pk of the same search on the test split is reported too.
    """
    grids, tasks, examples = study.config.get("tuning"), {}, dict[Record, Example]()
    for name in corpora:
        corpus, split = name.removesuffix(COUNT_GIVEN_SUFFIX), "test" if grids else "all"
        test_examples = study.load_examples(corpus, split)
        examples |= test_examples | (study.load_examples(corpus, "dev") if grids else {})
        tasks[name] = Task(name, [load_fold(study.corpora[corpus], split, list(test_examples))])
    specs = {
        name: SystemSpec(segmenters.create(name), (grids or {}).get(name))
        for name in study.config["systems"]
    }
    options = replace(study.options, score_topics=True).replace_examples(examples)
    # Consecutive jobs run one system, so they take similar times, and no worker waits for another.
    jobs = [(corpus, system) for system in specs for corpus in tasks]
    outputs = map_in_parallel(partial(_run_job, specs, tasks, options, test_tuned), jobs)
    outputs_by_job = dict(zip(jobs, track_progress(outputs, "systems", len(jobs)), strict=True))
    rows, scores = [], []
    for corpus, system in product(tasks, specs):
        result, test_tuned_column = outputs_by_job[corpus, system]
        study.results.append(result)
        study.record_models(specs[system].segmenter, result.languages)
        if settings := result.provenances[0].tuning.settings:
            study.manifest["parameters"].setdefault(corpus, {})[system] = settings
        labels, description = {"corpus": corpus, "system": system}, result.describe_run()
        rows.append(labels | {key: description[key] for key in _TUNING_COLUMNS} | test_tuned_column)
        scores.append(result.to_frame(**labels))
    return StudyScores(pd.DataFrame(rows), pd.concat(scores, ignore_index=True))


def _run_job(
    specs: Mapping[str, SystemSpec],
    tasks: Mapping[str, Task],
    options: RunOptions,
    test_tuned: Container[str],
    job: tuple[str, str],
) -> tuple[SystemResult, dict[str, float]]:
    corpus, system = job
    spec = replace(specs[system], count_given=corpus.endswith(COUNT_GIVEN_SUFFIX))
    result = run_system(spec, tasks[corpus], options)
    if not (corpus in test_tuned and spec.grid):
        return result, {}
    # This figure is only reported: the development split alone selects the settings.
    (fold,) = tasks[corpus].folds
    oracle_specs, oracle_fold = {system: spec}, replace(fold, dev=fold.test)
    caches = open_caches(oracle_specs, options)
    oracle = prepare_systems(oracle_specs, caches, oracle_fold, options, corpus)[system]
    oracle_pk = oracle.provenance.tuning.score.pk
    return result, {"pk_test_tuned": min(oracle_pk, result.to_frame()["pk"].mean())}
