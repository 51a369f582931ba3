import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow  # each test compiles in a new process

SCRIPT = """
import sys
import numpy as np
from topicseg.runtime.jit import compile_kernel, compile_nonallocating_kernel

@compile_kernel
def make_ones(size):
    return np.ones(size)

@compile_nonallocating_kernel
def double_values(values):
    for index in range(len(values)):
        values[index] *= 2

double_values(values := make_ones(3))
hit_counts = [len(kernel.stats.cache_hits) for kernel in (make_ones, double_values)]
print(values.sum(), *hit_counts, "scipy.linalg" in sys.modules)
"""


@pytest.fixture
def run_kernels(tmp_path):
    """Run `SCRIPT` in a subprocess, and return the fields that it prints."""
    (script := tmp_path / "script.py").write_text(SCRIPT)

    def run_script(**variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
        return subprocess.check_output([sys.executable, script], env=environment, text=True).split()

    return run_script


def test_compile_kernel_loads_cached_code_without_compiler_imports(run_kernels):
    assert run_kernels()[:3] == ["6.0", "0", "0"]
    assert run_kernels() == ["6.0", "1", "1", "False"]


def test_compile_kernel_recompiles_corrupt_cache_files(run_kernels, tmp_path):
    run_kernels()
    for pattern in ("*double_values*.nbc", "*double_values*.nbi"):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(path.read_bytes()[:100] + bytes(40) + path.read_bytes()[140:])
        assert run_kernels()[:3] == ["6.0", "1", "0"]
    assert run_kernels()[:3] == ["6.0", "1", "1"]


def test_compile_kernel_works_without_writable_cache(run_kernels, tmp_path):
    (file := tmp_path / "__pycache__").touch()
    assert run_kernels(HOME=str(file), XDG_CACHE_HOME=str(file))[:3] == ["6.0", "0", "0"]


def test_compile_nonallocating_kernel_loads_without_allocator(run_kernels, tmp_path):
    script = SCRIPT.replace("make_ones(3)", "np.ones(3)")
    (tmp_path / "script.py").write_text(
        f"{script}from numba.core import runtime; print(runtime.rtsys._init)"
    )
    run_kernels()
    assert run_kernels() == ["6.0", "0", "1", "False", "False"]
