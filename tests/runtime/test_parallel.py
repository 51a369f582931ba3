import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import MagicMock

import numpy  # noqa: F401 - loads BLAS
import pytest
from threadpoolctl import ThreadpoolController

from topicseg import TopicsegError, segment_text
from topicseg.runtime import parallel

# Pool tests run in a subprocess, because `map_in_parallel` is serial once PyTorch is imported.
SCRIPT = """
import os, signal, time
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from pathlib import Path
from topicseg.runtime import parallel
from topicseg.runtime.filesystem import write_atomically

def get_process_id(index):
    return index, os.getpid()

def block_worker(index=2):
    if index > 1:
        print("started", flush=True)
        time.sleep(600)

def kill_worker(index):
    if index > 1:
        os._exit(1)

def send_sigterm():
    signal.raise_signal(signal.SIGTERM)

def patch_submit():
    submit = ProcessPoolExecutor.submit
    ProcessPoolExecutor.submit = lambda *args: (submit(*args), send_sigterm())

if __name__ == "__main__":
    parallel._SERIAL_SECONDS = parallel._BATCH_SECONDS = 0
    with parallel.handle_termination_signals(), write_atomically(Path("out/file")) as path:
        path.touch()
        {statement}
"""
BLOCKING_CONCURRENT_TASK = (
    "list(parallel.map_in_parallel("
    "lambda task: parallel.run_concurrently(list, task), [block_worker], 2))"
)
BLOCKING_MAP = "list(parallel.map_in_parallel(block_worker, range(9), jobs=2))"


@pytest.fixture
def start_script(tmp_path):
    """Run a statement in `SCRIPT`. Its pipes stay open while the process or any worker is alive."""
    processes = []

    def start_process(statement):
        (tmp_path / "script.py").write_text(SCRIPT.format(statement=statement))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, **pipes))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()


def test_map_in_parallel_streams_ordered_results_from_workers(start_script):
    process = start_script(
        "indices, ids = zip(*islice(parallel.map_in_parallel(get_process_id, count(), 2), 50)); "
        "print(indices == tuple(range(50)), ids[-1] != os.getpid())"
    )
    assert process.communicate(timeout=60) == ("True True\n", "")


def test_map_in_parallel_reports_killed_worker(start_script):
    process = start_script("list(parallel.map_in_parallel(kill_worker, range(9), jobs=2))")
    assert "TopicsegError: a worker was killed" in process.communicate(timeout=60)[1]


def test_map_in_parallel_rejects_invalid_jobs():
    with pytest.raises(TopicsegError, match="`jobs` must be 1 or more; got 0"):
        next(parallel.map_in_parallel(abs, [1], jobs=0))


def test_map_in_parallel_respects_windows_worker_limit(monkeypatch):
    monkeypatch.setattr(parallel, "_SERIAL_SECONDS", 0)
    monkeypatch.setattr(parallel, "_open_pool", open_pool := MagicMock())
    monkeypatch.setattr(parallel, "sys", MagicMock(platform="win32", modules={}, maxsize=10**9))
    list(parallel.map_in_parallel(abs, [1, 2], jobs=128))
    open_pool.assert_called_once_with(61, abs)


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_signal_during_task_leaves_no_worker(start_script, tmp_path, signal_name):
    process = start_script(BLOCKING_MAP)
    process.stdout.readline()
    process.send_signal(signal.Signals[signal_name])
    process.communicate(timeout=60)
    assert process.returncode == -signal.Signals[signal_name]
    assert signal_name == "SIGKILL" or not list((tmp_path / "out").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="requires forked workers")
@pytest.mark.parametrize(
    "setup", ["patch_submit()", "os.register_at_fork(after_in_parent=send_sigterm)"]
)
@pytest.mark.parametrize("statement", [BLOCKING_MAP, BLOCKING_CONCURRENT_TASK])
def test_sigterm_during_submit_leaves_no_worker(start_script, tmp_path, setup, statement):
    process = start_script(f"{setup}; {statement}")
    assert process.communicate(timeout=60)[1] == ""
    assert process.returncode == -signal.SIGTERM
    assert not list((tmp_path / "out").iterdir())


@pytest.fixture
def list_blas_thread_counts(monkeypatch):
    """Set BLAS to two threads, and return a function that reads each library's setting."""
    controller = ThreadpoolController().select(user_api="blas")
    if not controller.lib_controllers:
        pytest.skip("threadpoolctl cannot control this BLAS")
    monkeypatch.setattr(parallel, "_get_thread_controller", lambda: controller)
    # threadpoolctl ignores other threads for as long as the one that set a limit is alive.
    with ThreadPoolExecutor(1) as pool:
        limiter = pool.submit(controller.limit, limits=2).result()
    yield lambda: {library["num_threads"] for library in controller.info()}
    with limiter:  # restores the original setting on exit
        pass


def test_limit_blas_threads_restores_setting_after_overlapping_blocks(list_blas_thread_counts):
    with ThreadPoolExecutor(1) as other_thread, ExitStack() as other_stack:
        with parallel.limit_blas_threads():
            assert list_blas_thread_counts() == {1}
            other_thread.submit(
                lambda: other_stack.enter_context(parallel.limit_blas_threads())
            ).result()
        other_thread.submit(other_stack.close).result()
    assert list_blas_thread_counts() == {2}


def test_segment_text_in_threads_preserves_blas_setting(list_blas_thread_counts, cats, banks):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(segment_text, [f"{cats} " * 10 + f"{banks} " * 10] * 32))
    assert {result.segmentation.lengths for result in results} == {(10, 10)}
    assert list_blas_thread_counts() == {2}


def get_process_id(item):
    return item, os.getpid()


@pytest.mark.skipif(sys.platform != "linux", reason="requires forked workers")
@pytest.mark.parametrize("jobs", [1, 2])
def test_map_in_parallel_starts_pool_at_once_without_warm_up(monkeypatch, jobs):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    results = list(parallel.map_in_parallel(get_process_id, "abc", jobs, warm_up=False))
    assert [item for item, _ in results] == ["a", "b", "c"]
    assert {process_id == os.getpid() for _, process_id in results} == {jobs == 1}
