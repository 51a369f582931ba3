"""`python -m topicseg.experiments`. Most tests call its `main` in this process."""

import gc
import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from submitit import SlurmJob

from topicseg import evaluate
from topicseg.experiments import sweeps
from topicseg.experiments.sweeps import summary
from topicseg.formats import write_corpus
from topicseg.runtime import output_directory
from topicseg.segmenters import F06

USER_MODULE = """
import os
from pathlib import Path

FIRST = 2

class Mine:
    def __init__(self, job=0, cue_token=""):
        self.job, self.cue_token = job, cue_token

    def segment(self, document, segment_count=None):
        if self.job == 3 and Path("kill").exists():
            os.kill(os.getpid(), 9)
        if document.id == "d0":
            with open("jobs.log", "a") as log:
                log.write(str(self.job))
        first = FIRST + len(self.cue_token)
        return [first, len(document) - first]
"""
# Job 1 exceeds the warm-up of `map_in_parallel`, so later jobs run in workers.
POOL_MODULE = """
import os, time

class Mine:
    def __init__(self, job=0, action="block"):
        self.job, self.action = job, action

    def segment(self, document):
        if document.id == "d0" and self.job == 1:
            time.sleep(0.2)
        if self.job > 1 and self.action == "kill":
            os.kill(os.getpid(), 9)
        if self.job > 1:
            print("started", flush=True)
            time.sleep(600)
        return [1, len(document) - 1]
"""
CORPUS = ("corpus=file", "corpus.path=corpus.jsonl")
SWEEP = ("-m", *CORPUS, "segmenter=f06", "hydra.sweep.dir=out")
USER_SWEEP = ("-m", *CORPUS, "segmenter._target_=mine.Mine")


@pytest.fixture(autouse=True)
def user_files(write_modules, corpus, monkeypatch):
    """Write the corpus and a user's class, and skip the heat maps, which are slow to draw."""
    write_modules(mine=USER_MODULE)
    monkeypatch.setitem(vars(summary), "plot_heatmap", lambda *arguments: None)


def run_subprocess(*arguments):
    Path("metrics.py").write_text("raise SystemExit('a file of the user was imported')")
    command = [sys.executable, "-B", "-m", "topicseg.experiments", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def read_column(directory, column="segmenter.window"):
    return pd.read_csv(Path(directory, "summary.csv"))[column].tolist()


def test_sweep_summarizes_per_document_scores(sweep):
    result = sweep(*SWEEP, "segmenter.window=2,4", "segmenter.alpha=-0.5,0.6")
    assert (result.status, "all documents" in result.out) == (0, True)
    assert read_column("out") == [2, 2, 4, 4]
    assert read_column("out", "segmenter.alpha") == [-0.5, 0.6] * 2
    assert len(set(read_column("out", "pk"))) == 4
    first_job = pd.read_csv("out/per_document.csv").head(9)
    pooled = first_job["pk_errors"].sum() / first_job["windows"].sum()
    assert read_column("out", "pk_pooled")[0] == pytest.approx(pooled)
    assert pd.read_csv("out/best.csv")["pk"].tolist() == [min(read_column("out", "pk"))]


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["pool", "joblib", "submitit_local"])
def test_sweep_gives_equal_summary_with_each_launcher(sweep, launcher):
    arguments = *SWEEP[:-1], "segmenter.window=2,3,4,5,6", "cache=false"
    sweep(*arguments, "hydra.sweep.dir=basic")
    process = run_subprocess(*arguments, f"hydra/launcher={launcher}", "hydra.sweep.dir=out")
    assert process.returncode == 0, process.stderr
    assert Path("out/summary.csv").read_bytes() == Path("basic/summary.csv").read_bytes()
    assert [path.suffix for path in sorted(Path("out").glob("heatmap_f06_*"))] == [".pdf", ".png"]


def test_pool_launcher_numbers_jobs_and_lists_failures(sweep):
    result = sweep(*SWEEP, "segmenter.window=2,3,0,4,5", "hydra/launcher=pool")
    assert (result.status, read_column("out")) == (1, [2, 3, 4, 5])
    assert "1 of 5 jobs failed" in result.err


@pytest.fixture
def pool_sweep_arguments(write_modules, monkeypatch):
    write_modules(mine=POOL_MODULE)
    monkeypatch.setenv("PYTHON_CPU_COUNT", "2")
    return *USER_SWEEP, "+segmenter.job=range(6)", "hydra/launcher=pool", "hydra.sweep.dir=out"


@pytest.mark.slow
def test_pool_launcher_summarizes_finished_jobs_after_worker_is_killed(pool_sweep_arguments):
    process = run_subprocess(*pool_sweep_arguments, "+segmenter.action=kill")
    assert (process.returncode, read_column("out", "segmenter.job")) == (1, [0, 1])
    assert "hydra/launcher=basic" in process.stderr


@pytest.mark.slow
def test_pool_launcher_stops_running_jobs_on_interrupt(pool_sweep_arguments):
    command = [sys.executable, "-B", "-m", "topicseg.experiments", *pool_sweep_arguments]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    ) as process:
        try:
            assert process.stdout.readline().startswith(b"started")
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=60)  # the pipe stays open while any worker is alive
        finally:
            process.kill()
    assert process.returncode == sweeps.EXIT_INTERRUPTED


@pytest.mark.parametrize("has_torch", [False, True])
def test_main_module_freezes_objects_only_without_torch(monkeypatch, has_torch):
    calls = []
    monkeypatch.setattr(sweeps, "main", lambda: 0)
    monkeypatch.setattr(gc, "freeze", lambda: calls.append("freeze"))
    monkeypatch.setitem(sys.modules, "torch", None)
    if not has_torch:
        monkeypatch.delitem(sys.modules, "torch")
    with pytest.raises(SystemExit):
        runpy.run_module("topicseg.experiments", run_name="__main__")
    assert calls == ([] if has_torch else ["freeze"])


def test_sweep_has_intervals_and_none_of_evaluate(sweep, corpus):
    result = sweep(*SWEEP, "segmenter.window=3,4")
    row = pd.read_csv("out/summary.csv").iloc[0]
    expected = evaluate(corpus, {"f06": F06(window=3)}).summary.set_index("system")
    f06, none = expected.loc["f06"], expected.loc["none"]
    for suffix in ("", "_low", "_high"):
        assert row[f"f1{suffix}"] == pytest.approx(f06[f"f1{suffix}"])
        assert row[f"pk{suffix}"] == pytest.approx(f06[f"pk{suffix}"])
        assert row[f"pk_none{suffix}"] == pytest.approx(none[f"pk{suffix}"])
    assert row["difference_none"] == pytest.approx(f06["pk"] - none["pk"])
    assert "than `none`" not in result.out


def test_sweep_reports_best_job_no_better_than_none(sweep):
    assert "the best is no better than `none`" in sweep(*SWEEP, "segmenter.alpha=-90,-80").out


@pytest.fixture
def slurm_commands(monkeypatch):
    """Mock squeue, which lists the file `queue`, and scancel, which writes `cancelled`."""
    Path("bin").mkdir()
    for name, script in {"squeue": "cat queue", "scancel": 'echo "$@" > cancelled'}.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)


def test_slurm_job_ends_when_it_leaves_queue(slurm_commands):
    Path("queue").write_text("7_1\n")
    with sweeps._supervise_slurm_jobs():
        assert [SlurmJob("logs", id).done() for id in ("7_0", "7_1")] == [True, False]
    assert not Path("cancelled").exists()


def test_interrupt_cancels_only_own_queued_slurm_jobs(slurm_commands):
    Path("queue").write_text("6_0\n7_1\n")

    def submit_and_interrupt():
        SlurmJob("logs", "7_0"), SlurmJob("logs", "7_1")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), sweeps._supervise_slurm_jobs():
        submit_and_interrupt()
    assert Path("cancelled").read_text() == "--quiet 7_1\n"


def test_sweep_lists_each_failed_job(sweep):
    result = sweep(*SWEEP, "segmenter.window=0,3,-1,4")
    assert (result.status, read_column("out")) == (1, [3, 4])
    failures = result.err.partition("2 of 4 jobs failed")[2]
    assert "window=0: " in failures
    assert "window=-1: " in failures
    assert "Traceback" not in result.err


@pytest.mark.slow
def test_sweep_resumes_after_kill_and_reuses_nothing_stale(sweep, write_modules, corpus, records):
    def list_computed_jobs(run_sweep):
        Path("jobs.log").write_text("")
        run_sweep(*USER_SWEEP, "+segmenter.job=1,2,3,4")
        return Path("jobs.log").read_text()

    Path("kill").touch()
    assert list_computed_jobs(run_subprocess) == "12"
    Path("kill").unlink()
    assert list_computed_jobs(sweep) == "34"
    (path,) = Path("outputs").glob("*/summary.csv")
    assert read_column(path.parent, "segmenter.job") == [1, 2, 3, 4]

    write_corpus(records(9, seed=1), corpus)
    assert list_computed_jobs(sweep) == "1234"
    write_modules(mine=USER_MODULE.replace("FIRST = 2", "FIRST = 3"))
    assert list_computed_jobs(sweep) == "1234"


def test_sweep_recomputes_when_file_named_by_default_changes(sweep, write_modules):
    write_modules(mine=USER_MODULE.replace("job=0", "job=0, model='weights.txt'"))
    for weights, reused_count in ("a", 0), ("a", 9), ("b", 0):
        Path("weights.txt").write_text(weights)
        assert f"reused {reused_count} of 9 predictions" in sweep(*USER_SWEEP).err


def test_sweep_distinguishes_values_of_secret_like_key(sweep):
    sweep(*USER_SWEEP, "+segmenter.cue_token=However,So", "hydra.sweep.dir=out")
    assert len(set(read_column("out", "pk"))) == 2


@pytest.mark.parametrize("prefix", ["", "+"])
def test_sweep_sets_key_that_default_segmenter_lacks(sweep, prefix):
    arguments = "segmenter=texttiling,texttiling_summary", f"{prefix}segmenter.overlap=true"
    result = sweep("-m", *CORPUS, *arguments, "hydra.sweep.dir=out")
    assert result.status == 0, result.err
    assert read_column("out", "segmenter.overlap") == [True, True]


def test_sweep_prints_small_parameter_unrounded(sweep):
    assert " 2e-07 " in sweep(*SWEEP, "segmenter.alpha=2e-7,1e-7").out


def test_sweep_keeps_explicit_length_of_even(sweep):
    arguments = "corpus.split=test", "segmenter=even", "segmenter.length=7.0,7.001"
    sweep("-m", *CORPUS, *arguments, "hydra.sweep.dir=out")
    assert len(set(read_column("out", "segments"))) == 1


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("segmenter.windw=3", "windw"),
        ("segmenter=f60", "f06"),
        ("segmenter.window=0", "from 1 to"),
        ("corpus.path=été,1", "quote a value"),
    ],
)
def test_run_rejects_invalid_override_in_one_line(sweep, override, message):
    result = sweep(*CORPUS, override)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err


@pytest.mark.parametrize("override", ["segmenter=f06,f60,c99", "segmenter.windw=2,3"])
def test_sweep_rejects_invalid_config_before_any_job(sweep, override):
    result = sweep("-m", *CORPUS, "count_given=true,false", override)
    assert (result.status, result.err.count("\n")) == (2, 1)


def test_sweep_preserves_user_files_and_earlier_results(sweep):
    (out := Path("out")).mkdir()
    user_paths = [out / name for name in ("summary.csv", "heatmap_mine.png", "multirun.yaml")]
    for path in user_paths:
        path.write_text("mine")
    rejected = sweep(*SWEEP, "segmenter.window=2,3")
    assert (rejected.status, "job 0" in rejected.err) == (2, False)
    user_paths[0] = user_paths[0].rename(out / "moved.csv")
    assert "at the grid's edge for segmenter.window" in sweep(*SWEEP, "segmenter.window=2,3").out
    first_summary = (out / "summary.csv").read_bytes()

    assert sweep(*SWEEP, "segmenter.window=2,3", "corpus.path=mistyped").status == 1
    assert (out / "summary.csv").read_bytes() == first_summary

    sweep(*SWEEP, "segmenter.window=2,3,4")
    assert (out / "summary.csv").read_bytes().startswith(first_summary)
    sweep(*SWEEP, "segmenter.window=5")
    assert (read_column(out), read_column(out / "earlier-1")) == ([5], [2, 3, 4])
    assert {path.read_text() for path in user_paths} == {"mine"}


def test_sweep_rejects_locked_output_directory(sweep, monkeypatch):
    monkeypatch.setattr(output_directory, "LOCK_TIMEOUT_SECONDS", 0)
    with output_directory.stage_output_directory(Path("out"), "sweep"):
        result = sweep(*SWEEP, "segmenter.window=2,3")
    assert (result.status, "another run" in result.err) == (2, True)


def test_sweep_resolves_directory_once_and_ignores_chdir(sweep):
    directory = "hydra.sweep.dir=s/${hydra.job.override_dirname}"
    result = sweep(*SWEEP, directory, "hydra.job.chdir=true", "segmenter.window=2,3")
    assert result.status == 0, result.err
    (path,) = Path().rglob("summary.csv")
    assert read_column(path.parent) == [2, 3]


def test_sweep_accepts_added_key_that_is_referenced(sweep):
    result = sweep(*SWEEP, "+k=2,3", "segmenter.window=${k}")
    assert (result.status, read_column("out", "k_key")) == (0, [2, 3])


@pytest.mark.parametrize(("override", "key"), [("+windw=2,3", "'windw'"), ("+k=5", "'k'")])
def test_sweep_rejects_unused_key(sweep, override, key):
    result = sweep(*SWEEP, override)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert f"nothing reads the key {key}" in result.err


@pytest.mark.parametrize(
    ("pks", "at_limit", "expected"),
    [([3, 2, 1], [], "x"), ([2, 1, 2], [], ""), ([1, 1, 2], [], ""), ([1, 2, 3], ["x"], "")],
)
def test_select_best_job_flags_only_extensible_edges(pks, at_limit, expected):
    jobs = pd.DataFrame({"x": [0, 0.5, 1], "pk": pks})
    best = summary.select_best_job(jobs, ["x"], [{"at_limit": at_limit}] * 3)
    assert best["at_edge"].item() == expected
