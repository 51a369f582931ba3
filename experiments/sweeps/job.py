"""One job of a sweep: run a segmenter on a corpus, and write its scores or its error as JSON."""

import json
import re
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from topicseg import segmenters
from topicseg.core import Record, TopicsegError
from topicseg.experiments.comparison import CorpusScores
from topicseg.experiments.config import (
    Config,
    analyze_records,
    bind_target,
    load_fold,
    resolve_config,
)
from topicseg.experiments.evaluation.prediction import RunOptions
from topicseg.experiments.evaluation.preparation import needs_training_data
from topicseg.experiments.evaluation.runner import run_system
from topicseg.experiments.evaluation.splits import Task
from topicseg.experiments.evaluation.tuning import SystemSpec
from topicseg.experiments.scoring.measures import list_available_measures
from topicseg.metrics.significance import DEFAULT_SEED
from topicseg.runtime.filesystem import write_text
from topicseg.runtime.logging_setup import print_warning
from topicseg.segmenters.stages import StageResults
lazy from topicseg.experiments.studies import run_study

JOBS_DIRECTORY = ".topicseg-jobs"  # in the output directory: Hydra's own files and logs
RESULTS_DIRECTORY = "results"  # in JOBS_DIRECTORY: a JobResult for each job of the latest command

type JobResult = dict[str, Any]

_GROUPS = ("corpus", "analyzer", "segmenter")
_FLAGS = ("count_given", "cache")
# A job's result until it finishes
_KILLED_RESULT = {"error": "killed, perhaps at its time or memory limit", "is_fatal": False}


class _UnusedKeyError(TopicsegError):
    """An override that no job reads, which invalidates the whole command."""


def run_job(config: DictConfig) -> None:
    """Run the job or the study that `config` describes. A job's error goes into its result."""
    hydra = HydraConfig.get()
    is_sweep = hydra.mode == RunMode.MULTIRUN
    directory = Path(hydra.sweep.dir if is_sweep else hydra.run.dir)
    job_number = hydra.job.num if is_sweep else 0
    task_overrides: Any = hydra.overrides.task
    overrides: Any = OmegaConf.to_container(task_overrides)  # with ${...} unresolved
    keys = {group: hydra.runtime.choices[group] for group in ("corpus", "segmenter")}
    parsed = OverridesParser.create().parse_overrides(overrides)
    keys |= {override.key_or_group: override.value() for override in parsed}
    keys.pop("cache", None)  # it does not distinguish jobs
    result: JobResult = {"keys": keys, "command": " ".join(overrides)}
    path = directory / RESULTS_DIRECTORY / f"{job_number}.json"
    try:
        if "study" in config:
            print(f"The report is {run_study(config)}")
            return
        _reject_unused_keys(config, keys)
        write_text(path, json.dumps(result | _KILLED_RESULT, default=str))
        result |= _score_job(resolve_config(config), keys)
    except (Exception, SystemExit) as error:  # a sweep continues, and lists its failures at the end
        prefix = "" if isinstance(error, TopicsegError) else f"{type(error).__name__}: "
        result |= {"error": f"{prefix}{error}", "is_fatal": isinstance(error, _UnusedKeyError)}
    write_text(path, json.dumps(result, default=str))
    if "status" in result or (is_sweep and not result["is_fatal"]):
        print_warning(f"job {job_number} {result.get('status', 'failed')}: {result['command']}")


def _reject_unused_keys(config: DictConfig, keys: Config) -> None:
    """Reject a key added with `+` unless another value refers to it as `${key}`."""
    if "out" in keys:
        raise _UnusedKeyError("only a study reads `out`; set hydra.sweep.dir or hydra.run.dir")
    referenced = re.findall(r"\$\{(\w+)", OmegaConf.to_yaml(config))
    for key in config:
        if key not in (*_GROUPS, *_FLAGS, "out", *referenced):
            known_keys = [f"{group}.{name}" for group in _GROUPS for name in config.get(group, ())]
            nearest = get_close_matches(f"segmenter.{key!s}", known_keys, n=1, cutoff=0.8)
            hint = f"did you mean {nearest[0]}?" if nearest else "`--help` lists the keys"
            raise _UnusedKeyError(f"nothing reads the key {key!r}; {hint}")


def _score_job(config: Config, keys: Config) -> JobResult:
    for flag in _FLAGS:
        if not isinstance(config[flag], int):
            raise TopicsegError(f"{flag} must be true or false, not {config[flag]!r}")
    nodes = json.dumps([config["corpus"], config["analyzer"]])
    loader, records, options, none_pk = _load_corpus(nodes)
    split = loader.keywords.get("split") or records[0].split or "all"

    parameters = dict(config["segmenter"])
    target = parameters.pop("_target_")
    overridden = {key.split(".")[1] for key in keys if key.startswith("segmenter.")}
    arguments = {key: value for key, value in parameters.items() if key in overridden}
    # Another class does not inherit the defaults of the one that it replaces.
    segmenter = segmenters.create(target, arguments if "_target_" in overridden else parameters)
    spec = SystemSpec(segmenter, arguments=arguments, count_given=bool(config["count_given"]))

    task = Task.from_records(keys["corpus"], records)
    if needs_training_data(spec):
        task = replace(task, folds=[load_fold(loader, split, records)])
    result = run_system(spec, task, replace(options, use_cache=bool(config["cache"])))
    scores = result.to_frame()
    ranges, get_value = spec.adapter.ranges, spec.adapter.get_attribute
    return {
        "split": split,
        "scores": scores.to_dict("list"),
        "summary": _summarize_scores(scores, none_pk),
        "status": f"done (reused {result.reused_count} of {len(records)} predictions)",
        "at_limit": [f"segmenter.{name}" for name in ranges if get_value(name) in ranges[name]],
    }


def _summarize_scores(scores: pd.DataFrame, none_pk: list[float]) -> dict[str, Any]:
    """Return a job's scores with their intervals, and its comparison with `none` in Pk."""
    measures = list_available_measures(scores)
    baseline = scores[["document", "sources"]].assign(system="none", pk=none_pk)
    corpus = CorpusScores(
        pd.concat([scores.assign(system="job"), baseline]), measures, DEFAULT_SEED
    )
    summaries, suffixes = corpus.summarize_systems(), ("", "_low", "_high")
    test = corpus.run_paired_tests(["none"], "pk", ())["none", "job"]
    values = (
        {name + suffix: summaries["job"][name + suffix] for name in measures for suffix in suffixes}
        | {f"difference{suffix}_none": test[f"difference{suffix}"] for suffix in suffixes}
        | {f"pk_none{suffix}": summaries["none"][f"pk{suffix}"] for suffix in suffixes}
    )
    return {"documents": len(scores)} | {name: float(value) for name, value in values.items()}


@lru_cache(maxsize=4)
def _load_corpus(nodes: str) -> tuple[partial[Any], list[Record], RunOptions, list[float]]:
    """Load and analyze a corpus, and compute each document's Pk for `none`, once per process."""
    loader, create_analyzer = map(bind_target, json.loads(nodes))
    records, options = loader(), RunOptions(create_analyzer(), stages=StageResults())
    options = options.replace_examples(analyze_records(records, options))
    spec = SystemSpec(segmenters.create("none"))
    baseline = run_system(spec, Task.from_records("the corpus", records), options)
    return loader, records, options, list(baseline.columns["pk"])
