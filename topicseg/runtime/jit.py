"""Kernel compilation. This is the only module that depends on numba's internals.

It extends numba's disk cache so that a corrupt or unwritable cache only causes recompilation.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from topicseg.runtime.cache import add_checksum, verify_checksum
from topicseg.runtime.imports import hide_modules

# A quarter of numba's import time goes to checking SciPy's version, and to YAML for this file.
with hide_modules("scipy", *([] if Path(".numba_config.yaml").exists() else ["yaml"])):
    import numba
    from numba.core.caching import CompileResultCacheImpl, FunctionCache
    from numba.core.runtime import rtsys
    from numba.core.serialize import dumps


def compile_kernel[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    """Return `function` as a kernel that is compiled on first call and cached on disk.

    `options` are passed to `numba.njit`. numba invalidates the cache only when the kernel's source
    file changes, so a kernel must not call a kernel from another file.
    """
    decorator = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    kernel = decorator(function)
    with suppress(RuntimeError, OSError):  # no writable cache directory: every process compiles
        kernel._cache = _KernelCache(function, options.get("_nrt", True))
    return kernel


def compile_nonallocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Return `function`, which must not allocate or return an array, as a kernel.

    It compiles in half the time that `compile_kernel` takes.
    """
    return compile_kernel(function, _nrt=False, no_rewrites=True)


def needs_compilation(kernel: Any) -> bool:
    """Return whether `kernel` has a cache directory, and no machine code in it yet."""
    directory = kernel.stats.cache_path
    return directory is not None and not any(Path(directory).glob(f"*.{kernel.__name__}-*"))


class _ChecksumSerializer(CompileResultCacheImpl):  # type: ignore[misc]
    """Adds a checksum to cache entries; numba itself would execute corrupt machine code."""

    def reduce(self, compile_result: Any) -> bytes:
        return add_checksum(dumps(super().reduce(compile_result)))

    def rebuild(self, context: Any, entry: bytes) -> Any:
        return super().rebuild(context, pickle.loads(verify_checksum(entry)))


class _KernelCache(FunctionCache):  # type: ignore[misc]
    _impl_class = _ChecksumSerializer

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        super().__init__(function)
        self._allocates = allocates

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base method first imports the compiler and SciPy, which loading does not need.
        if self._allocates:
            rtsys.initialize(context)  # compiles the allocator, in 20 ms
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling a corrupt index can raise any exception
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compile_result)
