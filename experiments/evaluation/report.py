"""The result of `evaluate`, and the files that it writes."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from topicseg.core import TopicsegError
from topicseg.experiments import tables
from topicseg.experiments.comparison import add_best_system_columns, compare
from topicseg.experiments.evaluation.prediction import NO_DATA, UNKNOWN_DATA
from topicseg.experiments.evaluation.runner import SystemResult
from topicseg.experiments.evaluation.signature import Signature
from topicseg.experiments.evaluation.splits import Task
from topicseg.experiments.scoring import warn_about_short_documents
from topicseg.experiments.scoring.measures import MEASURES, compute_document_scores, validate_metric
from topicseg.pipeline.result import format_count
from topicseg.runtime.filesystem import write_text
from topicseg.runtime.output_directory import stage_output_directory
from topicseg.segmenters import TRIVIAL_SYSTEMS
from topicseg.segmenters.base import USAGE_COLUMNS
lazy from topicseg.experiments.plots.scores import plot_documents, plot_means

_UNSAFE_IN_FILE_NAME = re.compile(r'^\.|[<>:"/\\|?*%\x00-\x1f]')


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The scores and tables of `evaluate`. `str()` formats them for a terminal.

    Attributes:
        per_document: A row for each corpus, system and document.
        summary: A row for each corpus and system.
        predictions: JSON Lines, by corpus and system.
        reused_count: The number of predictions that came from the cache.
    """

    per_document: pd.DataFrame
    summary: pd.DataFrame
    table: tables.Table
    significance: tables.Table
    metric: str
    inputs: Sequence[Path]
    predictions: Mapping[tuple[str, str], str]
    reused_count: int
    against: Sequence[str] = ()

    @property
    def across(self) -> tables.Table:
        """The tested metric, with a column for each corpus."""
        measure = MEASURES[self.metric]
        unit = ", in percent" if measure.is_fraction else ""
        caption = f"Each cell is a system's {measure.title} on a corpus{unit}."
        return tables.build_corpus_table(self.summary, self.metric, caption, "across", self.against)

    @property
    def training(self) -> tables.Table:
        """The data and the selected parameters of the systems that were trained or tuned."""
        rows = self.summary.dropna(subset="tuned_on")
        rows = rows[
            ~rows["trained_on"].isin([NO_DATA, UNKNOWN_DATA]) | (rows["tuned_on"] != NO_DATA)
        ]
        keys = ["corpus", "system", "trained_on", "tuned_on", "parameters", "layout"]
        columns = [tables.Column(key, key.replace("_", " ").capitalize()) for key in keys]
        return tables.Table(rows, "", columns)

    @property
    def usage(self) -> tables.Table:
        """The requests and tokens of the remote systems, those of reused predictions included."""
        rows = self.summary.reindex(columns=["corpus", "system", *USAGE_COLUMNS]).dropna()
        columns = [tables.Column(key, key.capitalize()) for key in ("corpus", "system")]
        columns += [
            tables.Column(key, key.replace("_", " ").capitalize(), "{:,.0f}".format)
            for key in USAGE_COLUMNS
        ]
        return tables.Table(rows, "", columns)

    @property
    def _optional_tables(self) -> list[tables.Table]:
        return [self.across] if self.summary["corpus"].nunique() > 1 else []

    def __str__(self) -> str:
        printed = [self.table, self.training, self.usage, *self._optional_tables]
        return "\n".join(tables.format_text(table) for table in printed if len(table.frame))

    def write(self, directory: Path | str) -> None:
        """Write the scores, predictions, tables and plots into `directory`, atomically.

        Raises TopicsegError if a file cannot be written, or would replace one of the user's.
        """
        with stage_output_directory(Path(directory), inputs=self.inputs) as staging_directory:
            self.write_files(staging_directory)

    def write_files(self, directory: Path) -> None:
        """Write the files of `write` directly into `directory`."""
        tables.write_csv(self.per_document, directory / "per_document.csv")
        for table in [self.table, self.significance, *self._optional_tables]:
            tables.write_csv(table.frame, directory / f"{table.label}.csv")
            write_text(directory / f"{table.label}.md", tables.format_markdown(table))
            write_text(directory / f"{table.label}.tex", tables.as_latex(table))
        for names, lines in self.predictions.items():
            write_text(directory / _format_predictions_path(*names), lines)
        plot_means(self.summary, directory / "means.png", self.metric, muted=TRIVIAL_SYSTEMS)
        values = {self.metric: compute_document_scores(self.per_document, self.metric)}
        plot_documents(self.per_document.assign(**values), directory / "documents.png", self.metric)


class ResultWriteError(TopicsegError):
    """The results were computed but could not be written. `evaluation` holds them."""

    evaluation: Evaluation


class EvaluationBuilder:
    """Collect the results of each task, then compare the systems."""

    def __init__(self) -> None:
        self._scores: list[pd.DataFrame] = []
        self._rows: list[dict[str, Any]] = []
        self._predictions: dict[tuple[str, str], str] = {}
        self._task_signatures: list[Signature] = []

    def add_results(
        self, task: Task, results: Mapping[str, SystemResult], descriptions: Mapping[str, str]
    ) -> None:
        """Add a row for each of `results`. `descriptions` are the systems' signature texts."""
        self._task_signatures.append(task.signature)
        for name, result in results.items():
            self._scores.append(result.to_frame(corpus=task.name, system=name))
            row = {"corpus": task.name, "system": name, "protocol": task.protocol}
            row |= result.describe_run()
            if result.provenances:
                self._predictions[task.name, name] = result.format_predictions()
            result.columns.clear()  # a large corpus has no memory for second copies
            result.encoded_lines.clear()
            trained_on, tuned_on = row.get("trained_on", NO_DATA), row.get("tuned_on", NO_DATA)
            models = (f"+{model}@{revision}" for model, revision in result.model_revisions.items())
            signature = Signature().add_fields(
                task.signature,
                system=descriptions.get(name, name) + "".join(models),
                trained=None if trained_on == NO_DATA else trained_on,
                tuned=None if tuned_on == NO_DATA else f"{row['parameters']} on {tuned_on}",
            )
            self._rows.append(row | {"signature": signature})

    def build_evaluation(
        self,
        rivals: Sequence[str],
        against: Sequence[str],
        metric: str,
        shared_signature: Signature,
        inputs: Sequence[Path],
        reused_count: int,
        columns: Sequence[str] | None,
    ) -> Evaluation:
        """Test each of `rivals` against every system; one-sided for those in `against`."""
        scores = pd.concat(self._scores, ignore_index=True)
        self._scores.clear()
        validate_metric(metric, scores)
        warn_about_short_documents(scores)
        two_sided = [name for name in rivals if name not in against]
        summary = compare(scores, rivals, metric, two_sided=two_sided)
        summary = (
            summary if against or not rivals else add_best_system_columns(summary, rivals, metric)
        )
        summary = summary.merge(pd.DataFrame(self._rows), on=["corpus", "system"])
        signatures = summary.pop("signature")
        summary["signature"] = [str(row.add_fields(shared_signature)) for row in signatures]
        sizes = summary.groupby("corpus", sort=False)["documents"].max()
        corpora = ", ".join(f"{name} ({format_count(n, 'document')})" for name, n in sizes.items())
        caption = f"The systems are scored on {corpora}.{_describe_degenerate_rows(summary)}"
        signature = str(Signature().add_fields(*self._task_signatures, shared_signature))
        table = tables.comparison_table(
            summary, caption, measures=columns, against=against, metric=metric, signature=signature
        )
        tests = tables.build_significance_table(summary, rivals, metric, two_sided)
        return Evaluation(
            scores, summary, table, tests, metric, inputs, self._predictions, reused_count, against
        )


def _describe_degenerate_rows(summary: pd.DataFrame) -> str:
    """Return a sentence that names the non-trivial systems flagged as degenerate, if any."""
    rows = summary[summary["degenerate"].eq(True) & ~summary["system"].isin(TRIVIAL_SYSTEMS)]
    names = ", ".join(map("{} on {}".format, rows["system"], rows["corpus"], strict=True))
    return f" These make far too few or too many segments: {names}." if names else ""


def list_output_files(corpora: Collection[str], systems: Sequence[str]) -> list[str]:
    """Return the relative paths that `Evaluation.write` creates for these corpora and systems."""
    labels = ["summary", "significance", *["across"] * (len(corpora) > 1)]
    paths = ["per_document.csv", "means.png", "documents.png", "means.pdf", "documents.pdf"]
    paths += [f"{label}.{suffix}" for label in labels for suffix in ("csv", "md", "tex")]
    return paths + [_format_predictions_path(c, system) for c in corpora for system in systems]


def _format_predictions_path(*names: str) -> str:
    escaped = (_UNSAFE_IN_FILE_NAME.sub(lambda m: f"%{ord(m[0]):02X}", name) for name in names)
    return "predictions/{}/{}.jsonl".format(*escaped)
