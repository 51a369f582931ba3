"""Combine the jobs' results into summary.csv, best.csv, per_document.csv and heat maps."""

import json
import re
import shutil
from collections.abc import Callable
from functools import partial
from itertools import count
from operator import call
from pathlib import Path
from typing import Any

import pandas as pd

from topicseg.experiments.sweeps.job import JOBS_DIRECTORY, RESULTS_DIRECTORY, JobResult
from topicseg.experiments.tables import write_csv
from topicseg.runtime.logging_setup import escape_control_characters, print_warning
from topicseg.runtime.output_directory import list_unmodified_files, stage_output_directory
from topicseg.runtime.parallel import map_in_parallel
lazy from topicseg.experiments.plots.scores import plot_heatmap

RUN_KIND = "sweep"
TABLE_NAMES = ("summary.csv", "best.csv", "per_document.csv")

_PREFERRED_AXES = ["segmenter.window", "segmenter.alpha"]
_PRINTED_SCORES = ["pk", "pk_low", "pk_high", "pk_none", "windowdiff", "f1", "segments"]
_SPLIT_NAMES = {"all": "all", "dev": "the development", "train": "the training", "test": "the test"}


def read_results(output_directory: Path) -> list[JobResult]:
    """Return the results of the latest command's jobs, in job order."""
    paths = (output_directory / JOBS_DIRECTORY / RESULTS_DIRECTORY).glob("[0-9]*.json")
    return [json.loads(path.read_bytes()) for path in sorted(paths, key=lambda p: int(p.stem))]


def write_summary(results: list[JobResult], output_directory: Path, staging: Path) -> bool:
    """Print the best jobs, and write into `staging` the files for `output_directory`.

    Returns whether any job succeeded. If none did, earlier results are left in place.
    """
    successes = [result for result in results if "error" not in result]
    failures = [result for result in results if "error" in result]
    earlier_files = list_unmodified_files(output_directory, RUN_KIND)
    has_earlier = output_directory / "summary.csv" in earlier_files
    if successes:
        _write_tables(successes, staging)
    if failures and (successes or not has_earlier):
        write_csv(pd.DataFrame(failures)[["command", "error"]], staging / "failures.csv")
    if successes and has_earlier and not _read_jobs(output_directory) <= _read_jobs(staging):
        _archive_files(earlier_files, output_directory)
    return bool(successes)


def _read_jobs(directory: Path) -> set[frozenset[tuple[Any, Any]]]:
    keys = pd.read_csv(directory / "summary.csv", dtype=str, na_filter=False).loc[:, :"split"]
    return {
        frozenset((key, value.removesuffix(".0")) for key, value in job.items())
        for job in keys.to_dict("records")
    }


def _archive_files(paths: list[Path], directory: Path) -> None:
    """Preserve the results of an earlier sweep whose jobs this one did not all repeat."""
    archive = next(path for n in count(1) if not (path := directory / f"earlier-{n}").exists())
    with stage_output_directory(archive, RUN_KIND) as staging:
        for path in paths:
            shutil.copy2(path, staging)
    print_warning(f"The earlier sweep in {directory} had other jobs; its results are in {archive}")


def _write_tables(results: list[JobResult], directory: Path) -> None:
    """Print the best jobs before writing any file, so that a failed write does not lose them."""
    scores = pd.concat(dict(enumerate(pd.DataFrame(job["scores"]) for job in results))).droplevel(1)
    means = pd.DataFrame([result["summary"] for result in results])
    reserved = {*scores, *means, "split"}
    jobs = pd.DataFrame(
        {f"{key}_key" if key in reserved else key: _format_cell(value)
         for key, value in result["keys"].items()} | {"split": result["split"]}
        for result in results
    )  # fmt: skip
    summary = jobs.join(means)

    varied = [key for key in jobs.columns if jobs[key].nunique(dropna=False) > 1]
    # Scores on different data are not ranked against each other.
    group_keys = ["segmenter", "corpus", "split"]
    group_keys += [key for key in varied if key.startswith("corpus.") or key == "count_given"]
    parameters = [key for key in varied if key not in group_keys]
    groups = summary.groupby(group_keys, sort=False, dropna=False)
    best = pd.concat(select_best_job(rows, parameters, results) for _, rows in groups)
    print(escape_control_characters(_format_best_jobs(best, group_keys, parameters)))

    for frame, name in zip((summary, best, jobs.join(scores)), TABLE_NAMES, strict=True):
        write_csv(frame, directory / name)
    axes = sorted(parameters, key=lambda key: [*_PREFERRED_AXES, key].index(key))[:2]
    plots: dict[Path, Callable[[], None]] = {}
    for labels, rows in groups if parameters else ():
        name = re.sub(r"[^\w.-]+", "_", "_".join(map(str, labels)))[-150:]
        # Names that differ only in case are one file on macOS and Windows.
        while any(path.name.lower() == f"heatmap_{name}.png".lower() for path in plots):
            name += "_"
        segmenter, corpus, split = map(str, labels[:3])
        title = f"{segmenter} on {corpus}, {_SPLIT_NAMES[split]} documents"
        path = directory / f"heatmap_{name}.png"
        plots[path] = partial(plot_heatmap, rows, axes, title, path)
    list(map_in_parallel(call, plots.values(), warm_up=len(plots) < 2))


def select_best_job(
    jobs: pd.DataFrame, parameters: list[str], results: list[JobResult]
) -> pd.DataFrame:
    """Return the row of lowest Pk. Its `at_edge` lists the parameters to extend the grid for."""
    ranked = jobs.sort_values("pk", kind="stable")
    tied, edges = ranked[ranked["pk"] == ranked["pk"].min()].index, []
    for key in parameters:
        values = pd.to_numeric(jobs[key].astype(str), errors="coerce")
        is_extreme = values.isin([values.min(), values.max()])
        can_extend = key not in results[ranked.index[0]]["at_limit"]
        if values.nunique() > 1 and len(tied) and is_extreme[tied].all() and can_extend:
            edges.append(key)
    return ranked.head(1).assign(at_edge=" ".join(edges))


def _format_best_jobs(best: pd.DataFrame, group_keys: list[str], parameters: list[str]) -> str:
    splits = " and ".join(f"{_SPLIT_NAMES[split]} documents" for split in best["split"].unique())
    keys = best[[*group_keys, *parameters]].map(str)  # only scores are rounded
    lines = [f"{'Lowest Pk' if parameters else 'Scores'} on {splits}:"]
    lines.append(keys.join(best[_PRINTED_SCORES].round(4)).to_string(index=False))
    for job in best.to_dict("records"):
        prefix = f"{job['segmenter']} on {job['corpus']}: the {'best' if parameters else 'Pk'} is"
        if edges := job["at_edge"]:
            lines.append(f"{prefix} at the grid's edge for {edges}; try values beyond it")
        if job["difference_none"] >= 0:
            lines.append(f"{prefix} no better than `none`, which makes no cut")
        elif job["difference_high_none"] >= 0:
            lines.append(f"{prefix} not significantly better than `none`, which makes no cut")
    return "\n".join(lines)


def _format_cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict | None) else value
