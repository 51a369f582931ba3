"""Launch jobs through Hydra: the sweep on the command line, or any list of callables."""

import gc
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, read_write
from submitit import SlurmJob
from submitit.core.utils import UncompletedJobError
from submitit.slurm.slurm import SlurmInfoWatcher

from topicseg.core import TopicsegError
from topicseg.experiments.config import convert_hydra_errors, escape_interpolation, register_configs
from topicseg.experiments.sweeps.job import JOBS_DIRECTORY, RESULTS_DIRECTORY, run_job
from topicseg.experiments.sweeps.summary import RUN_KIND, TABLE_NAMES, read_results, write_summary
from topicseg.runtime.cache import compute_hash, get_writable_cache_directory
from topicseg.runtime.filesystem import write_atomically
from topicseg.runtime.logging_setup import configure_logging, print_warning
from topicseg.runtime.output_directory import stage_output_directory
from topicseg.runtime.parallel import handle_termination_signals

EXIT_FAILED_JOBS, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 1, 2, 130
_JOBS_VARIABLE = "TOPICSEG_JOBS"  # not an override, as Hydra's grammar rejects some paths
_MEMORY_REMEDY = "if memory ran out, use hydra/launcher=basic"
_SLURM_POLL_SECONDS = 30  # the longest interval between two calls of squeue


class _QueueWatcher(SlurmInfoWatcher):
    """Poll `squeue`. submitit's `sacct` needs accounting, or else it awaits a dead job forever."""

    def _make_command(self) -> list[str]:
        return ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]

    def read_info(self, string: bytes | str) -> dict[str, dict[str, str]]:
        queued_ids = set(os.fsdecode(string).split())
        return {
            id: {"State": "RUNNING" if id in queued_ids else "ENDED"} for id in self._registered
        }

    def list_active_ids(self) -> list[str]:
        return sorted(id for id in self._registered if not self.is_done(id))


@contextmanager
def _supervise_slurm_jobs() -> Iterator[None]:
    """Leave no Slurm job behind: await the others if one dies, and cancel them on an interrupt."""
    SlurmJob.watcher = watcher = _QueueWatcher(_SLURM_POLL_SECONDS)
    is_finished = False
    try:
        yield
        is_finished = True
    except UncompletedJobError:
        while watcher.list_active_ids():
            time.sleep(1)
        raise
    finally:
        if not is_finished and (job_ids := watcher.list_active_ids()):
            subprocess.run(["scancel", "--quiet", *job_ids], check=False)


@dataclass
class _SweepState:
    """The output directory, which is locked from Hydra's start until `stack` is closed."""

    stack: ExitStack = field(default_factory=ExitStack)
    output_directory: Path | None = None
    staging_directory: Path | None = None


class _CallbackAbort(BaseException):
    """Stop the run from a callback, where Hydra would turn an `Exception` into a warning."""


class OutputDirectoryCallback(Callback):
    """Lock the output directory, and redirect Hydra's own files to a hidden subdirectory."""

    state: ClassVar[_SweepState] = _SweepState()

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        self._lock_directory(config, "run")

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        self._lock_directory(config, "sweep")
        sweeper = config.hydra.sweeper
        if config.hydra.launcher._target_.endswith("LocalLauncher") and not sweeper.max_batch_size:
            with read_write(sweeper):  # submitit would start every job at once, and exhaust memory
                sweeper.max_batch_size = 2 * (os.process_cpu_count() or 1)

    def _lock_directory(self, config: DictConfig, mode: str) -> None:
        try:
            with convert_hydra_errors():
                self.state.output_directory = directory = Path(str(config.hydra[mode].dir))
            if "study" not in config:  # a study stages its own results
                staging = stage_output_directory(directory, RUN_KIND, TABLE_NAMES)
                self.state.staging_directory = self.state.stack.enter_context(staging)
        except Exception as error:
            raise _CallbackAbort(error) from None
        shutil.rmtree(directory / JOBS_DIRECTORY / RESULTS_DIRECTORY, ignore_errors=True)
        # Each job is composed anew, so the directory and `chdir` are fixed by overrides too.
        jobs_directory = escape_interpolation((directory / JOBS_DIRECTORY).absolute())
        with read_write(config.hydra):
            config.hydra[mode].dir, config.hydra.job.chdir = jobs_directory, False
            quoted = QuotedString(jobs_directory, Quote.single).with_quotes()
            overrides = f"hydra.{mode}.dir={quoted}", "hydra.job.chdir=false"
            config.hydra.overrides.hydra.extend(list(map(escape_interpolation, overrides)))


def main() -> int:
    """Run the job or sweep in `sys.argv`, and return the exit status."""
    configure_logging("experiments")
    gc.set_threshold(100_000)  # Hydra allocates so many objects that collection slows each job
    register_configs()
    _register_plugins()
    command_hash = compute_hash([word for word in sys.argv[1:] if not word.startswith("hydra")])
    OmegaConf.register_new_resolver("command_digest", lambda: command_hash[:8], replace=True)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors instead of printing them
    sys.argv[1:] = _force_swept_keys(sys.argv[1:])
    OutputDirectoryCallback.state = state = _SweepState()
    try:
        with handle_termination_signals(), state.stack:
            return _run_sweep(state)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except (_CallbackAbort, TopicsegError, OSError, RuntimeError) as error:
        print_warning(f"experiments: error: {error}")
        return EXIT_BAD_INPUT


def _register_plugins() -> None:
    """Add the directory `plugins` to the namespace package `hydra_plugins`, and register them."""
    if (directory := str(Path(__file__).with_name("plugins"))) not in sys.path:
        sys.path.append(directory)
    for name in ("GroupValidatingSweeper", "PoolLauncher"):
        Plugins.instance().register(resolve_name(f"hydra_plugins.topicseg_plugins:{name}"))


def _force_swept_keys(arguments: list[str]) -> list[str]:
    """Prefix `++` to the keys of a swept group, so that only each job validates them.

    Hydra first applies them to the group's default choice, which may lack the key.
    """
    swept = {m[1] for word in arguments if (m := re.match(r"(\w+)=.*[,(]", word))}
    matches = ((word, re.fullmatch(r"\+*((\w+)\..*)", word, re.DOTALL)) for word in arguments)
    return [f"++{m[1]}" if m and m[2] in swept else word for word, m in matches]


def _run_sweep(state: _SweepState) -> int:
    is_incomplete = False
    try:
        with convert_hydra_errors(), _supervise_slurm_jobs():
            hydra.main("pkg://topicseg.conf", "config", version_base=None)(run_job)()
    except UncompletedJobError, BrokenProcessPool:
        is_incomplete = True
    if (directory := state.output_directory) is None:
        return 0  # Hydra only printed help or a config
    results = read_results(directory)
    failures = [result for result in results if "error" in result]
    for result in failures:
        if len(results) == 1 or result["is_fatal"]:
            raise TopicsegError(result["error"])
    report = state.staging_directory and write_summary(results, directory, state.staging_directory)
    state.stack.close()
    if failures:
        print_warning(f"{len(failures)} of {len(results)} jobs failed:")
        for result in failures:
            print_warning(f"  {result['command']}: {result['error']}")
    if is_incomplete:
        logs = directory / JOBS_DIRECTORY / ".submitit"
        remedy = f"see the logs in {logs}" if logs.exists() else _MEMORY_REMEDY
        print_warning(f"A job was killed or cancelled; {remedy}. Run again to resume.")
    if report:
        print_warning(f"Results are in {directory}")
    return EXIT_FAILED_JOBS if failures or is_incomplete else 0


def launch_jobs[Result](
    jobs: Sequence[Callable[[], Result]], overrides: Sequence[str] = ()
) -> list[Result]:
    """Run picklable `jobs` through a Hydra launcher, and return their results in order.

    `overrides` select and configure the launcher, as in a sweep; the default uses every core. Jobs
    and results pass through the cache directory, which the nodes must share. Raises TopicsegError
    if the launcher fails.
    """
    launchers = (word for word in overrides if word.startswith("hydra/launcher="))
    launcher = next(launchers, "hydra/launcher=joblib")
    program = f"from {__name__} import _run_launcher; _run_launcher()"
    command = [sys.executable, "-P", "-c", program, "-m", f"job=range({len(jobs)})", launcher]
    if launcher.endswith("_local"):
        command.append(f"hydra.sweeper.max_batch_size={os.process_cpu_count()}")
    command += (word for word in overrides if re.match(r"[+~]*hydra\.(launcher|sweeper)", word))
    with TemporaryDirectory(dir=get_writable_cache_directory("jobs").absolute()) as directory:
        paths = [Path(directory, f"{index}.job") for index in range(len(jobs))]
        for path, job in zip(paths, jobs, strict=True):
            path.write_bytes(pickle.dumps(job))
        with subprocess.Popen(command, env=os.environ | {_JOBS_VARIABLE: directory}) as process:
            try:
                status = process.wait()
            finally:
                process.terminate()
        if status:
            raise TopicsegError("the launcher failed with the error above; run again to resume")
        return [pickle.loads(path.with_suffix(".result").read_bytes()) for path in paths]


def _run_launcher() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"
    _register_plugins()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the interrupted parent sends SIGTERM
    with handle_termination_signals(), _supervise_slurm_jobs():
        hydra.main("pkg://topicseg.conf", "jobs", version_base=None)(_run_pickled_job)()


def _run_pickled_job(config: DictConfig) -> None:
    sys.path.append(str(Path.cwd()))  # for a user's class
    path = Path(os.environ[_JOBS_VARIABLE], f"{config.job}.job")
    result = pickle.loads(path.read_bytes())()
    with write_atomically(path.with_suffix(".result")) as temporary_path:
        temporary_path.write_bytes(pickle.dumps(result))
