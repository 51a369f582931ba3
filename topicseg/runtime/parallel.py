"""Process pools, BLAS thread limits, and cleanup on termination signals."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from threading import Lock, Thread, Timer
from time import perf_counter
from typing import Any
lazy import multiprocessing
lazy from concurrent.futures import Future
lazy from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

lazy from threadpoolctl import ThreadpoolController

from topicseg.runtime.errors import TopicsegError

_SIGNALS = [signal.SIGTERM] if sys.platform == "win32" else [signal.SIGTERM, signal.SIGHUP]
_MAX_WORKERS = frozendict(win32=61)  # the limit of ProcessPoolExecutor
_SERIAL_SECONDS = 0.1  # less work than this does not justify starting processes
_BATCH_SECONDS = 0.05
_RESEND_SECONDS = 0.05
_BUFFERED_BATCHES_PER_WORKER = 3

_blas_lock = Lock()
# `jobs`, while `map_in_parallel` runs an item in the main process. Each worker process is one job.
_job_count = ContextVar("job_count", default=1)
_worker_function: Callable[[Any], Any]  # sent to each worker once, as it may hold a large model


class _TerminationSignal(BaseException):
    """Unwinds the stack after a termination signal. Its argument is the signal number."""


@contextmanager
def handle_termination_signals() -> Iterator[None]:
    """On SIGTERM or SIGHUP, unwind the block, kill the workers, and terminate with that signal."""
    previous_hook = sys.unraisablehook

    def resend_signal(unraisable: Any) -> None:
        # Python discards an exception raised in a fork hook or a finalizer.
        if not isinstance(termination := unraisable.exc_value, _TerminationSignal):
            return previous_hook(unraisable)
        _install_signal_handlers()
        return Timer(_RESEND_SECONDS, os.kill, (os.getpid(), *termination.args)).start()

    sys.unraisablehook = resend_signal
    _install_signal_handlers()
    try:
        yield
    except _TerminationSignal as termination:
        for worker in multiprocessing.active_children():
            worker.kill()
            worker.join()
        signal.raise_signal(*termination.args)
    finally:
        _restore_default_signals()
        sys.unraisablehook = previous_hook


def _install_signal_handlers() -> None:
    for signal_number in _SIGNALS:
        if signal.getsignal(signal_number) == signal.SIG_DFL:  # nohup sets SIGHUP to SIG_IGN
            signal.signal(signal_number, _raise_termination)


def _restore_default_signals() -> None:
    for signal_number in _SIGNALS:
        if signal.getsignal(signal_number) is _raise_termination:
            signal.signal(signal_number, signal.SIG_DFL)


def _raise_termination(signal_number: int, frame: object) -> None:
    _restore_default_signals()
    raise _TerminationSignal(signal_number)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread in the block; on busy cores, small products are ten times faster.

    The setting is process-wide, so only one Python thread at a time changes and restores it. A
    second one would save the temporary limit, and restore that permanently.
    """
    with ExitStack() as cleanup:
        if _blas_lock.acquire(blocking=False):
            cleanup.callback(_blas_lock.release)
            cleanup.enter_context(_get_thread_controller().limit(limits=1, user_api="blas"))
        yield


@cache
def _get_thread_controller() -> ThreadpoolController:
    return ThreadpoolController()


def map_in_parallel[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None = None,
    *,
    warm_up: bool = True,
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, with a bounded number in memory.

    Items are processed in this process until they have taken 0.1 s, and then by a process pool.

    Args:
        function: Its arguments and results must be picklable; except on Linux, so must it.
        items: The inputs, which are consumed lazily.
        jobs: The maximum number of worker processes; None means one per core.
        warm_up: If False, the pool starts before the first item and takes one item at a time,
            which suits a few slow items.

    Raises:
        TopicsegError: `jobs` is less than 1, or a worker was killed.
    """
    if jobs is not None and jobs < 1:
        raise TopicsegError(f"`jobs` must be 1 or more; got {jobs}")
    jobs = min(jobs or os.process_cpu_count() or 1, _MAX_WORKERS.get(sys.platform, sys.maxsize))
    iterator, elapsed_seconds = iter(items), 0.0
    if not warm_up and _can_use_pool(jobs):
        yield from _map_in_pool(function, iterator, jobs, 1)
    for index, item in enumerate(iterator):
        start_time = perf_counter()
        with _job_count.set(jobs):
            result = function(item)
        elapsed_seconds += perf_counter() - start_time if index else 0.0  # call 0 loads kernels
        yield result
        if elapsed_seconds > _SERIAL_SECONDS and _can_use_pool(jobs):
            batch_size = max(1, int(index * _BATCH_SECONDS / elapsed_seconds))
            yield from _map_in_pool(function, iterator, jobs, batch_size)


def _can_use_pool(jobs: int) -> bool:
    # PyTorch already uses every core, and its threads do not survive a fork.
    return jobs > 1 and "torch" not in sys.modules


def _map_in_pool[Item, Result](
    function: Callable[[Item], Result], items: Iterator[Item], jobs: int, batch_size: int
) -> Iterator[Result]:
    buffer_size = _BUFFERED_BATCHES_PER_WORKER * jobs
    with _open_pool(jobs, function) as pool:
        yield from pool.map(
            _call_worker_function, items, chunksize=batch_size, buffersize=buffer_size
        )


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, for a function that waits on I/O.

    Calls run concurrently within the `jobs` of the enclosing `map_in_parallel`, if there is one.
    """

    def resolve_future(future: Future[Result], item: Item) -> None:
        try:
            future.set_result(function(item))
        except BaseException as error:
            future.set_exception(error)

    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(Future())
        # Unlike the threads of ThreadPoolExecutor, a daemon does not delay the exit after Ctrl-C.
        Thread(target=resolve_future, args=(pending[-1], item), daemon=True).start()
        if len(pending) == _job_count.get():
            yield pending.popleft().result()
    yield from map(Future.result, pending)


def run_concurrently(local_task: Callable[[], object], worker_task: Callable[[], object]) -> None:
    """Run `local_task` in this process and `worker_task` in a subprocess, and wait for both.

    This is for tasks that only fill caches: a failure of the subprocess is ignored. With one
    job in the enclosing `map_in_parallel`, or outside one, neither runs, and the caches fill on
    demand in this process.
    """
    if _job_count.get() == 1:
        return
    with suppress(OSError, NotImplementedError), _open_pool(1, worker_task) as pool:
        pool.submit(worker_task)
        local_task()


@contextmanager
def _open_pool(jobs: int, function: Callable[..., Any]) -> Iterator[ProcessPoolExecutor]:
    # A forked worker inherits the loaded kernels and dictionaries.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(jobs, context, _initialize_worker, (function,))
    try:
        yield pool
        pool.shutdown()
    except BrokenProcessPool:
        raise TopicsegError("a worker was killed, possibly out of memory; use `jobs=1`") from None
    except KeyboardInterrupt, GeneratorExit:
        pool.kill_workers()  # otherwise the interpreter waits at exit for the submitted items
        raise
    finally:
        # After an exception, never wait: a signal may have interrupted `submit` at any point.
        pool.shutdown(wait=False, cancel_futures=True)


def _initialize_worker(function: Callable[[Any], Any]) -> None:
    """Leave Ctrl-C and cleanup to the parent process, and exit whenever the parent does."""
    global _worker_function
    _worker_function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _restore_default_signals()
    _get_thread_controller().limit(limits=1, user_api="blas")
    Thread(target=_wait_for_parent_and_exit, daemon=True).start()


def _wait_for_parent_and_exit() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call_worker_function(item: Any) -> Any:
    return _worker_function(item)
