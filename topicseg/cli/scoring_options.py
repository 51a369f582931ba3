"""The options that `evaluate`, `score` and `errors` share."""

import argparse
from pathlib import Path
lazy from dataclasses import fields

from topicseg.cli.options import (
    ArgumentContainer,
    add_encoding_argument,
    get_provided_options,
    parse_positive_integer,
)
lazy from topicseg.experiments.scoring import Conventions


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    """Add to `parser` the positional arguments of `score` and `errors`."""
    parser.usage = "%(prog)s REFERENCE PREDICTIONS... [options]"
    add = parser.add_argument
    add("reference", metavar="REFERENCE", type=Path, help="a reference file, or a corpus name")
    add("hypotheses", metavar="PREDICTIONS", type=Path, nargs="+", help="one file per system")


def add_comparison_arguments(group: ArgumentContainer, metric_use: str) -> None:
    """Add --columns, --against and --metric to `group`. `metric_use` completes --metric's help."""
    add = group.add_argument
    add(
        "--columns",
        metavar="NAME,...",
        action="extend",
        type=lambda text: text.lower().replace(",", " ").split(),
        help="the metrics in the table, such as pk_pooled,segment_purity,title_rouge_l",
    )
    add(
        "--metric",
        metavar="NAME",
        help=f"the metric to {metric_use} (default: pk, or pk_time with --timed)",
    )
    add(
        "--against",
        metavar="NAME",
        action="append",
        help="test one-sided whether this system is better (default: two-sided tests)",
    )


def add_input_group(
    parser: argparse.ArgumentParser, *, reference_notation: bool = True
) -> ArgumentContainer:
    """Add to `parser` the group of options that select and read documents, and return it."""
    group = parser.add_argument_group("input")
    add = group.add_argument
    add(
        "--split",
        type=str.lower,
        choices=("train", "dev", "test"),
        help="the split to score (default: test)",
    )
    add("--limit", metavar="N", type=parse_positive_integer, help="score the first N documents")
    add(
        "--on-invalid",
        type=str.lower,
        choices=("error", "no-cut"),
        help="no-cut scores a missing or invalid prediction as one segment (default: error)",
    )
    add(
        "--notation",
        metavar="NAME",
        help="the notation of the predictions: lengths, labels, boundaries, gaps, starts, ends or "
        "flags (default: from the field or column name)",
    )
    if reference_notation:
        add("--reference-notation", metavar="NAME", help="the notation of the reference")
    add_encoding_argument(group)
    return group


def add_convention_group(parser: argparse.ArgumentParser) -> None:
    """Add to `parser` a group with an option for each field of `Conventions`."""
    add = parser.add_argument_group("metric parameters").add_argument
    add(
        "--k",
        metavar="N",
        type=lambda text: int(text) if text.removeprefix("-").isdecimal() else text.lower(),
        help="the window size of Pk and WindowDiff: a number of units, or the convention segeval "
        "(default), nltk or choi",
    )
    add("--tolerance", metavar="N", type=int, help="F1's tolerance, in units (default: 0)")
    add(
        "--near-span",
        metavar="N",
        type=int,
        help="for B and S, a near miss is fewer than N units off (default: 2)",
    )
    add("--max-level", metavar="N", type=int, help="ignore boundaries of deeper heading levels")
    add("--timed", action="store_true", help="report and test the time-based metrics")
    add("--bin-seconds", metavar="SECONDS", type=float, help="a time bin's length (default: 6)")
    add("--collar", metavar="SECONDS", type=float, help="f1_collar's tolerance (default: 3)")


def build_conventions(arguments: argparse.Namespace) -> Conventions:
    """Return the conventions that `arguments` specify."""
    names = (field.name for field in fields(Conventions))
    return Conventions(**get_provided_options(arguments, *names))
