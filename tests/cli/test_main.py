import logging
import os
import subprocess
import sys

import pytest

from topicseg import TopicsegError
from topicseg.cli.commands import segment

CONTROL_TEXT = "a\x1b[2J\x9bb"


@pytest.mark.parametrize("format", ["csv", "json", "table"])
def test_main_escapes_control_characters_in_scores(topicseg, tmp_path, format):
    path = tmp_path / f"{CONTROL_TEXT}.csv"
    path.write_text(f"id,segments\n{CONTROL_TEXT},3 3\n", "utf-8")
    run = topicseg("score", path, path, "--format", format, "--per-document")
    assert run.status == 0, run.err
    assert not set("\x1b\x9b") & set(run.out + run.err)


@pytest.mark.parametrize(
    "arguments", [["score", CONTROL_TEXT, CONTROL_TEXT], ["score", "a", "b", "--" + CONTROL_TEXT]]
)
def test_main_escapes_control_characters_in_errors(topicseg, arguments):
    assert r"a\x1b[2J\x9bb" in topicseg(*arguments).err


def test_configure_logging_escapes_control_characters():
    script = (
        "import logging; from topicseg.runtime.logging_setup import configure_logging; "
        f"configure_logging('x'); logging.warning('%s', {CONTROL_TEXT!r})"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stderr == "x: a\\x1b[2J\\x9bb\n"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`overlap` (90) exceeds `max_chars`", "--overlap (90) exceeds --max-chars"),
        ("lower `segment_count`, or pass `settings`", "lower --segments, or pass --set"),
        ('pass `unit="line"` or `strip_markup=True`', "pass --unit line or --strip-markup"),
        ("the file's `unit` isn't 100% valid", "the file's --unit isn't 100% valid"),
        ("no field `segments`, `inputs` or `folds`", "no field `segments`, `inputs` or `folds`"),
        ("`unit`: got 'a `unit`' and \"it's `out`\"", "--unit: got 'a `unit`' and \"it's `out`\""),
    ],
)
def test_main_prints_parameters_as_options(topicseg, monkeypatch, message, expected):
    logger = logging.getLogger("topicseg.example")

    def warn_and_raise(arguments):
        logger.warning("%s", message)
        raise TopicsegError(message)

    monkeypatch.setattr(segment, "run", warn_and_raise)
    assert topicseg("segment", "a.txt").err == f"topicseg: error: {expected}\n{expected}"


def test_main_restores_parameter_names_in_later_logs(topicseg, caplog):
    topicseg("segment", "missing.txt")
    logging.getLogger("topicseg.example").warning("`max_chars`")
    assert caplog.messages == ["`max_chars`"]


@pytest.mark.skipif(os.name != "posix", reason="requires resource limits")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_run_console_reports_truncated_stdout(tmp_path, unbuffered):
    script = (
        "import resource, sys; from topicseg.cli import main; "
        "from topicseg.cli.commands import segment; "
        "segment.run = lambda _: sys.stdout.write('x' * 200); "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); sys.exit(main.run_console())"
    )
    command = [sys.executable, "-B", "-c", script, "segment", "a.txt"]
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with (tmp_path / "out.txt").open("w") as output:
        process = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, env=environment)
    assert process.returncode == 2
    assert process.stderr.startswith(b"topicseg: error: standard output: write failed")
    assert process.stderr.count(b"\n") == 1


# It prints each event that starts a process, and whether simplemma's rules were imported.
AUDITED_CONSOLE = """
import sys
from topicseg.cli.main import run_console
events = ("os.fork", "os.posix_spawn", "os.system", "subprocess.Popen")
sys.addaudithook(lambda event, _: event in events and print(event, file=sys.stderr))
status = run_console()
print(status, "simplemma.strategies" in sys.modules, file=sys.stderr)
"""


@pytest.mark.slow
def test_run_console_uses_one_process_on_first_run_with_one_job(tmp_path, cats, banks):
    (path := tmp_path / "text.txt").write_text(f"{cats} " * 5 + f"{banks} " * 5)
    caches = {name: str(tmp_path / name) for name in ("NUMBA_CACHE_DIR", "TOPICSEG_CACHE")}
    command = [sys.executable, "-c", AUDITED_CONSOLE, "segment", path, "--jobs", "1"]
    first, second = (
        subprocess.run(command, capture_output=True, text=True, env=os.environ | caches)
        for _ in range(2)
    )
    assert (first.stderr, second.stderr) == ("0 True\n", "0 False\n")
    assert "mouse" in first.stdout
    assert first.stdout == second.stdout


@pytest.mark.parametrize(("module", "expected"), [("torch", "False"), ("other", "True")])
def test_run_console_freezes_objects_unless_torch_is_loaded(module, expected):
    script = (
        "import gc, sys; from topicseg.cli import main; main.main = lambda: 0; "
        f"sys.modules[{module!r}] = sys; count = gc.get_freeze_count(); main.run_console(); "
        "print(gc.get_freeze_count() > count)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == expected
