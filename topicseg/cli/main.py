"""Dispatch to a command, and report a failure as one message.

A command is a module of `commands` with a docstring, `add_arguments(parser)` and `run(arguments)`.
It imports the library lazily, so that `--help` loads no numerical code.
"""

import argparse
import gc
import io
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, NoReturn, override

from topicseg.cli import commands
from topicseg.cli.commands import COMMAND_OVERVIEW
from topicseg.runtime.errors import TopicsegError
from topicseg.runtime.filesystem import report_write_errors
from topicseg.runtime.imports import import_partially
from topicseg.runtime.logging_setup import (
    configure_logging,
    escape_control_characters,
    print_warning,
)
from topicseg.runtime.parallel import handle_termination_signals

EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 2, 130, 141

# The first two alternatives consume quoted user text, so that it is never rewritten.
_PARAMETER_REFERENCE = re.compile(
    r"""(?<![\w`])'[^'\n]*'|(?<!\w)"[^"\n]*"|`(?P<name>\w+)(?:=['"]?(?P<value>[^`'"\s]+)['"]?)?`"""
)
# Python parameters whose name differs from the `dest` of their option.
_PARAMETERS_BY_DEST = frozendict(set=("settings", "overrides"), out=("output_directory",))
# Most of them compile every language's lemma rules, which English and French do not use.
_SIMPLEMMA_MODULES = [
    f"simplemma.{name}"
    for name in ("language_detector", "lemmatizer", "sentences", "token_sampler", "tokenizer")
]


class _CommandParser(argparse.ArgumentParser):
    @override
    def error(self, message: str) -> NoReturn:
        super().error(escape_control_characters(message))

    def format_message(self, message: str) -> str:
        """Replace each backticked parameter in `message` by this command's option, if it has one.

        For example, `max_chars` becomes --max-chars, and `unit="line"` becomes --unit line.
        """
        options = {
            name: action.option_strings[-1]
            for action in self._actions
            if action.option_strings
            for name in (action.dest, *_PARAMETERS_BY_DEST.get(action.dest, ()))
        }

        def format_option(match: re.Match[str]) -> str:
            if not (option := options.get(match["name"])):
                return match[0]
            is_flag = match["value"] in (None, "True", "False")
            return option if is_flag else f"{option} {match['value']}"

        return _PARAMETER_REFERENCE.sub(format_option, message)


def build_parser() -> argparse.ArgumentParser:
    """Return the argument parser, with a subcommand for each module of `commands`."""
    parser = _CommandParser(
        prog="topicseg",
        usage="%(prog)s COMMAND [options]",
        description=f"Segment text by topic, and benchmark segmenters.\n\n{COMMAND_OVERVIEW}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="`topicseg COMMAND --help` describes a command.",
    )
    subparsers = parser.add_subparsers(
        prog="topicseg", metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    for _, name, _ in iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{name}")
        subparser = subparsers.add_parser(
            name.replace("_", "-"),
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run, command_parser=subparser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv[1:]`), and return its exit status."""
    arguments = build_parser().parse_args(argv)
    configure_logging("topicseg")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    try:
        with _flush_stdout_on_exit(), _use_option_names_in_logs(arguments.command_parser):
            arguments.run(arguments)
        return 0
    except BrokenPipeError:
        return EXIT_BROKEN_PIPE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except MemoryError:
        message = "out of memory; split the input, or raise the memory limit"
    except (TopicsegError, OSError) as error:
        message = arguments.command_parser.format_message(str(error))
    print_warning(f"topicseg: error: {message}")
    return EXIT_BAD_INPUT


def run_console() -> int:
    """Run `main` as a process's entry point, and return its exit status."""
    gc.set_threshold(200_000)  # collecting over numba's many long-lived objects is slow
    import_partially("simplemma", _SIMPLEMMA_MODULES)
    if isinstance(sys.stdout.buffer, io.RawIOBase):  # as with -u, which ignores partial writes
        sys.stdout = os.fdopen(sys.stdout.fileno(), "w", buffering=1, closefd=False)
    with handle_termination_signals():
        status = main()
    # This skips the slow collection at exit. PyTorch loads Triton, whose bindings would then
    # report their objects as leaks.
    if "torch" not in sys.modules:
        gc.freeze()
    return status


@contextmanager
def _flush_stdout_on_exit() -> Iterator[None]:
    """Flush standard output; if that fails, discard it, or the interpreter would fail again."""
    try:
        yield
    finally:
        with report_write_errors("standard output"):
            try:
                sys.stdout.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                raise


@contextmanager
def _use_option_names_in_logs(parser: _CommandParser) -> Iterator[None]:
    """Apply `parser.format_message` to topicseg's log records, whichever handler emits them."""
    default_factory = logging.getLogRecordFactory()

    def create_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = default_factory(*args, **kwargs)
        if (record.name or "").startswith("topicseg"):
            record.msg, record.args = parser.format_message(record.getMessage()), ()
        return record

    logging.setLogRecordFactory(create_record)
    try:
        yield
    finally:
        logging.setLogRecordFactory(default_factory)
