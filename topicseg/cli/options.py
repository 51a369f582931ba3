"""The options that several commands share, and their conversion to library objects."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from topicseg.runtime.errors import TopicsegError
from topicseg.runtime.filesystem import is_directory_path
lazy from topicseg.analyzers import create_analyzer
lazy from topicseg.output.batch import InputSelection
lazy from topicseg.pipeline import Pipeline
lazy from topicseg.segmenters import parse_settings

type ArgumentContainer = argparse._ActionsContainer  # a parser, or one of its argument groups

_GENERIC_SUFFIXES = ("", ".txt", ".text", ".out", ".log")  # these imply no format


def get_provided_options(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return the options among `names` that are not None, so that library defaults apply."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def parse_positive_integer(text: str) -> int:
    """Parse `text` as an integer of 1 or more, or raise `argparse.ArgumentTypeError`."""
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be an integer, 1 or more; got {text!r}")
    return int(text)


def add_settings_argument(group: ArgumentContainer, description: str) -> None:
    """Add the repeatable option --set to `group`, with `description` as its help text."""
    help_text = f"{description}; may be repeated"
    group.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help=help_text)


def add_encoding_argument(group: ArgumentContainer) -> None:
    """Add --encoding to `group`."""
    group.add_argument("--encoding", metavar="NAME", help="character encoding (default: detected)")


def add_language_argument(group: ArgumentContainer) -> None:
    """Add --language to `group`."""
    help_text = "an ISO 639 code, such as fr (default: as declared, or detected)"
    group.add_argument("--language", metavar="CODE", help=help_text)


def add_analysis_arguments(group: ArgumentContainer) -> None:
    """Add --analyzer, --spacy-model and --jobs to `group`."""
    add = group.add_argument
    add(
        "--analyzer",
        type=str.lower,
        choices=("lemmas", "stems", "pos"),
        help="how words are normalized to terms (default: lemmas); pos requires spaCy",
    )
    add("--spacy-model", metavar="NAME", help="a model name or directory; implies --analyzer pos")
    add(
        "--jobs",
        metavar="N",
        type=parse_positive_integer,
        help="number of processes (default: one per core)",
    )


def add_output_group(
    parser: argparse.ArgumentParser, formats: Sequence[str], format_help: str = "the output format"
) -> ArgumentContainer:
    """Add to `parser` a group with --out and --format, and return it.

    `formats` are the choices of --format, with the default first.
    """
    group = parser.add_argument_group("output")
    group.add_argument(
        "--out",
        metavar="PATH",
        help="the output file, or DIRECTORY/ for one file per input (default: standard output)",
    )
    group.add_argument(
        "--format",
        type=str.lower,
        choices=formats,
        help=f"{format_help} (default: from the suffix of --out, or {formats[0]})",
    )
    return group


def add_title_arguments(group: ArgumentContainer) -> None:
    """Add --no-titles and --titler to `group`."""
    add = group.add_argument
    add("--no-titles", dest="titles", action="store_false", help="skip titles and keywords; faster")
    help_text = "generate titles with this language model, on the server at OPENAI_BASE_URL"
    add("--titler", metavar="llm:MODEL", help=help_text)


def add_count_group(parser: argparse.ArgumentParser, noun: str) -> ArgumentContainer:
    """Add to `parser` a group with --segments and --detail, and return it.

    `noun` is the command's plural term for its segments, such as "chapters".
    """
    group = parser.add_argument_group(noun)
    group.add_argument(
        "--segments",
        metavar="N",
        dest="segment_count",
        type=parse_positive_integer,
        help=f"the exact number of {noun}",
    )
    help_text = f"granularity: above 0 for more {noun}, below 0 for fewer (default: 0)"
    group.add_argument("--detail", metavar="X", type=float, help=help_text)
    return group


def add_input_group(parser: argparse.ArgumentParser, input_help: str) -> None:
    """Add to `parser` the INPUT argument, described by `input_help`, and the reading options."""
    parser.usage = "%(prog)s INPUT... [options]"
    help_text = f"{input_help}; a directory; or - for standard input"
    parser.add_argument("inputs", metavar="INPUT", type=Path, nargs="+", help=help_text)
    group = parser.add_argument_group("input")
    add = group.add_argument
    add(
        "--unit",
        type=str.lower,
        choices=("sentence", "line", "paragraph"),
        help="the smallest segment (default: sentence, or line for unpunctuated text)",
    )
    add(
        "--markup",
        type=str.lower,
        choices=("plain", "markdown", "html", "subtitles", "whisper"),
        help="the input format (default: detected)",
    )
    add_language_argument(group)
    add_encoding_argument(group)
    for option, effect in (("--include", "read only"), ("--exclude", "skip")):
        help_text = f"in a directory, {effect} paths that match, such as '*.md'; may be repeated"
        add(option, metavar="GLOB", action="append", default=[], help=help_text)
    add("--follow-symlinks", action="store_true", help="follow links that leave the directory")


def add_system_group(parser: argparse.ArgumentParser, **method_options: Any) -> None:
    """Add to `parser` a group with --method, which `method_options` configure, and its options."""
    group = parser.add_argument_group("system")
    group.add_argument("--method", **method_options)
    add_settings_argument(group, "a parameter of the system, such as window=3")
    add_analysis_arguments(group)


def select_inputs(arguments: argparse.Namespace) -> InputSelection:
    """Return the inputs that `arguments` specify."""
    names = "encoding", "include", "exclude", "follow_symlinks"
    return InputSelection(arguments.inputs, **get_provided_options(arguments, *names))


def build_pipeline(arguments: argparse.Namespace, **options: Any) -> Pipeline:
    """Return the pipeline that `arguments` specify, with the additional `options`."""
    return Pipeline(
        settings=parse_settings(arguments.set),
        analyzer=create_analyzer(arguments.analyzer, arguments.spacy_model),
        **get_provided_options(arguments, "method", "language", "unit", "markup"),
        **options,
    )


def select_format(
    arguments: argparse.Namespace, formats_by_suffix: Mapping[str, str], default: str
) -> str:
    """Return --format, or else the format for the suffix of an --out file, or else `default`.

    Raises:
        TopicsegError: The suffix implies a format that is not in `formats_by_suffix`.
    """
    is_file = arguments.out and not is_directory_path(arguments.out)
    suffix = Path(arguments.out).suffix.lower() if is_file else ""
    if arguments.format or suffix in _GENERIC_SUFFIXES:
        return arguments.format or default
    if suffix not in formats_by_suffix:
        hint = "; for WebVTT, run `topicseg chapters`" * (suffix == ".vtt")
        raise TopicsegError(
            f"{arguments.out}: this command does not write {suffix} files; use one of the suffixes "
            f"{', '.join(['.txt', *formats_by_suffix])}, or pass --format{hint}"
        )
    return formats_by_suffix[suffix]
