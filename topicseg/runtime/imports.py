"""Faster imports of the libraries that load much more than a command uses."""

import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec


def import_partially(name: str, lazy_modules: Collection[str]) -> None:
    """Import the package `name`, with its own imports of `lazy_modules` made lazy (PEP 810).

    This affects the entire process, so only an entry point may call it. A package that is already
    imported is unchanged.
    """
    if name not in sys.modules and (spec := find_spec(name)) and spec.loader:
        module = sys.modules[name] = module_from_spec(spec)
        vars(module)["__lazy_modules__"] = lazy_modules
        spec.loader.exec_module(module)


@contextmanager
def hide_modules(*names: str) -> Iterator[None]:
    """Make the import of `names` raise `ImportError` in the block, to skip optional dependencies.

    A module that is already imported stays visible, and so do all if another thread is running.
    """
    hidden = set(names) - sys.modules.keys() if threading.active_count() == 1 else set()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
