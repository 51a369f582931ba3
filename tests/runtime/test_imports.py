import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

from topicseg.runtime import imports


@pytest.fixture
def package_name(tmp_path, monkeypatch):
    """Create an importable package that imports a name from its module `heavy`."""
    (directory := tmp_path / "sample_package").mkdir()
    (directory / "__init__.py").write_text("from .heavy import VALUE")
    (directory / "heavy.py").write_text("VALUE = 7")
    monkeypatch.syspath_prepend(tmp_path)
    yield directory.name
    for name in (directory.name, f"{directory.name}.heavy"):
        sys.modules.pop(name, None)


def test_import_partially_defers_listed_modules(package_name):
    imports.import_partially(package_name, [f"{package_name}.heavy"])
    package = import_module(package_name)
    assert f"{package_name}.heavy" not in sys.modules
    assert package.VALUE == 7


def test_hide_modules_hides_only_within_block(package_name, monkeypatch):
    monkeypatch.setattr(imports.threading, "active_count", lambda: 1)  # pytest may have threads
    with imports.hide_modules(package_name, "pytest"):
        assert import_module("pytest") is pytest
        with pytest.raises(ImportError):
            import_module(package_name)
    assert import_module(package_name).VALUE == 7


def test_hide_modules_does_not_affect_running_threads(package_name):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(list).result()
        with imports.hide_modules(package_name):
            assert pool.submit(import_module, package_name).result().VALUE == 7
