"""The paper's tables and the 80-job sweep, against a baseline revision and against one core.

The environment variable `BASELINE` names the revision, by default that of release 0.2.0, and
`BASELINE_PYTHON` an interpreter that it supports. The baseline is installed once, in the cache.
"""

import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from statistics import fmean
from tempfile import mkdtemp
from typing import NamedTuple

from benchmarks.processes import Measurement, measure_command
from topicseg.runtime.filesystem import get_cache_directory

_DEFAULT_REVISION, _DEFAULT_PYTHON = "4106a3b", "python3.13"
_SOURCE_DIRECTORIES = ("downloads", "sources", "dictionaries")  # the rest of the cache starts empty
_SWEEP_ARGUMENTS = (
    "-m", "corpus=english,french", "segmenter=f06,f06t", "segmenter.window=2,3,4,5,6",
    "segmenter.alpha=0,0.3,0.6,0.9",
)  # fmt: skip
_WARM_UP_OVERRIDES = (
    *(
        f"corpora.{name}{style}.count=2"
        for name in ("english", "french")
        for style in ("", "_choi_style")
    ),
    "~corpora.fact_sheets",
)


class _Installation(NamedTuple):
    """The command that starts a version's interpreter, and the launcher of its `make sweep`."""

    python: Sequence[object]
    launcher: str

    def fill_caches(self, directory: Path) -> None:
        """Fetch the sources and compile the kernels, with a study of a few documents."""
        overrides = (word for override in _WARM_UP_OVERRIDES for word in ("--set", override))
        output_directory = mkdtemp(dir=directory)
        measure_command(
            *self.python, "-m", "topicseg", "reproduce", "--out", output_directory, *overrides
        )

    def measure_tables(self, directory: Path) -> Measurement:
        arguments = "topicseg", "reproduce", "--out", mkdtemp(dir=directory)
        return self._measure_module(arguments, directory, 2)

    def measure_jobs(self, arguments: Sequence[str], directory: Path, cores: int) -> Measurement:
        output_directory = mkdtemp(dir=directory)
        overrides = [f"hydra.{mode}.dir='{output_directory}'" for mode in ("run", "sweep")]
        overrides.append(f"hydra/launcher={self.launcher}")
        return self._measure_module(
            ("topicseg.experiments", *arguments, *overrides), directory, cores
        )

    def _measure_module(self, arguments: Sequence[str], directory: Path, cores: int) -> Measurement:
        cache = Path(mkdtemp(dir=directory))
        for name in _SOURCE_DIRECTORIES:
            (cache / name).symlink_to(get_cache_directory(name).absolute())
        environment = "env", f"TOPICSEG_CACHE={cache}"
        return measure_command(*environment, *self.python, "-m", *arguments, core_count=cores)


def measure_experiments(directory: Path) -> Iterator[dict[str, str]]:
    """Yield the wall time of each run on two cores, with the sources fetched and nothing else."""
    current, baseline = _Installation([sys.executable], "pool"), install_baseline()
    for installation in (current, baseline):
        installation.fill_caches(directory)
    yield _build_row(
        "reproduce-tables", [current.measure_tables(directory)], baseline.measure_tables(directory)
    )
    first, baseline_run, one_core_run, last = (
        installation.measure_jobs(_SWEEP_ARGUMENTS, directory, cores)
        for installation, cores in [(current, 2), (baseline, 2), (current, 1), (current, 2)]
    )
    yield _build_row("the 80-job sweep", [first, last], baseline_run, one_core_run)
    job, baseline_job = (version.measure_jobs((), directory, 2) for version in (current, baseline))
    yield _build_row("one Hydra job", [job], baseline_job)


def _build_row(
    name: str, runs: list[Measurement], baseline: Measurement, one_core: Measurement | None = None
) -> dict[str, str]:
    seconds = fmean(run.seconds for run in runs)
    row = {"run": name} | runs[0]._replace(seconds=seconds).format_cells()
    for title, other in {"baseline": baseline, "one core": one_core}.items():
        if other:
            row[f"{title}, s"] = f"{other.seconds:.2f}"
            row[f"× {title}"] = f"{other.seconds / seconds:.2f}"
    return row


def install_baseline() -> _Installation:
    """Extract the baseline from the git history and install it, unless that has been done."""
    git = "git", "-C", Path(__file__).parents[1]
    revision = os.environ.get("BASELINE", _DEFAULT_REVISION)
    commit = subprocess.check_output(
        [*git, "rev-parse", f"{revision}^{{commit}}"], text=True
    ).strip()
    checkout = get_cache_directory("baselines").absolute() / commit
    if not (checkout / ".venv/has-core").exists():
        with tarfile.open(
            fileobj=BytesIO(subprocess.check_output([*git, "archive", commit]))
        ) as tar:
            tar.extractall(checkout)
        python = os.environ.get("BASELINE_PYTHON", _DEFAULT_PYTHON)
        command = "make", "-C", checkout, ".venv/has-core", f"PYTHON={python}"
        subprocess.run(command, stdout=sys.stderr, check=True)
    # Neither the current directory nor PYTHONPATH may substitute this checkout for the baseline.
    environment = "env", "-u", "PYTHONPATH", "PYTHONSAFEPATH=1"
    has_pool = (checkout / "conf/hydra/launcher/pool.yaml").exists()
    return _Installation(
        [*environment, checkout / ".venv/bin/python"], "pool" if has_pool else "joblib"
    )
