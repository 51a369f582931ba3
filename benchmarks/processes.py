"""Measurement of a command's wall-clock time and peak memory."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

TOPICSEG = str(Path(sys.executable).with_name("topicseg"))

# A child's peak memory starts at that of its parent, so a small intermediate process launches it.
_LAUNCHER_SOURCE = """
import json, os, resource, subprocess, sys, time
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has compiled bytecode
if int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]),) * 2)
if int(sys.argv[2]):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[2])])
start = time.perf_counter()
run = subprocess.run(sys.argv[3:], capture_output=True, text=True)
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
peak *= 1 if sys.platform == "darwin" else 1024
print(json.dumps([seconds, peak / 1e6, run.returncode, run.stdout[-200:], run.stderr[-2000:]]))
"""


class Measurement(NamedTuple):
    """The resource use of a command, its exit status, and the end of its output."""

    seconds: float
    megabytes: float  # of the largest process
    status: int
    stdout: str
    stderr: str

    def format_cells(self) -> dict[str, str]:
        """Return the time and memory as table cells, keyed by column title."""
        return {"seconds": f"{self.seconds:.2f}", "peak MB": f"{self.megabytes:.0f}"}


def measure_command(
    *command: object, memory_limit: int = 0, core_count: int = 0, allow_rejection: bool = False
) -> Measurement:
    """Run `command` with an address space of `memory_limit` bytes, on `core_count` cores.

    0 means no limit. Only Linux can limit the cores.

    Raises:
        RuntimeError: If the exit status is neither 0 nor, with `allow_rejection`, 2.
    """
    arguments = map(str, (memory_limit, core_count, *command))
    launcher = [sys.executable, "-c", _LAUNCHER_SOURCE, *arguments]
    measurement = Measurement(*json.loads(subprocess.check_output(launcher)))
    if measurement.status not in (0, 2 * allow_rejection):
        raise RuntimeError(
            f"{command} exited with status {measurement.status}:\n{measurement.stderr}"
        )
    return measurement


def measure_median(*command: object) -> Measurement:
    """Return the median of five runs of `command`, the first of which may compile kernels."""
    return sorted(measure_command(*command) for _ in range(5))[2]
