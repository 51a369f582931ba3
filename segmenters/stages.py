"""A cache of intermediate results, shared by runs that differ only in downstream parameters.

A stage is a pure function of a document and hashable settings, such as topic discovery or the
computation of a cohesion curve.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, cast
from weakref import WeakKeyDictionary

from topicseg.core import Document

StageResults = WeakKeyDictionary[Document, dict[Hashable, Any]]

_active_cache: ContextVar[StageResults | None] = ContextVar("stage_cache", default=None)


@contextmanager
def enable_stage_cache(results: StageResults | None = None) -> Iterator[None]:
    """Compute each stage once within this block, or within all blocks that share `results`."""
    with _active_cache.set(StageResults() if results is None else results):
        yield


def cache_stage[Function: Callable[..., Any]](function: Function) -> Function:
    """Memoize `function(document, *settings)` while `enable_stage_cache` is active."""

    @wraps(function)
    def run_stage(document: Document, *settings: Hashable) -> Any:
        return get_or_compute_stage(document, (function, settings), function, document, *settings)

    return cast(Function, run_stage)


def cache_system_stage[Method: Callable[..., Any]](*downstream: str) -> Callable[[Method], Method]:
    """Return a decorator like `cache_stage` for a system's `method(self, document, *settings)`.

    Systems of one class share the result if they differ only in the parameters `downstream`. A
    user's subclass is never memoized, as its methods may read any parameter, or other state.
    """

    def decorate(method: Method) -> Method:
        @wraps(method)
        def run_stage(system: Any, document: Document, *settings: Hashable) -> Any:
            if not type(system).__module__.startswith(f"{__package__}."):
                return method(system, document, *settings)
            upstream = [value for name, value in vars(system).items() if name not in downstream]
            key = method, type(system), *upstream, settings
            return get_or_compute_stage(document, key, method, system, document, *settings)

        return cast(Method, run_stage)

    return decorate


def get_or_compute_stage(
    document: Document, key: Hashable, function: Callable[..., Any], *arguments: Any
) -> Any:
    """Return `function(*arguments)`, memoized by `document` and `key` if a cache is enabled."""
    if (cache := _active_cache.get()) is None:
        return function(*arguments)
    results = cache.setdefault(document, {})
    if (result := results.get(key)) is None:
        result = results[key] = function(*arguments)
    return result
