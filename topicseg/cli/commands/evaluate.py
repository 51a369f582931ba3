"""Train, tune and compare systems on corpora, and write tables and plots.

A CORPUS is a path, or a name from `topicseg corpora`. Its test split is scored; a class with `fit`
is trained on its training split. The trivial baselines (none, all, even, random) always run too.
DIR gets per_document.csv, predictions/, tables as .csv, .md and .tex, and two plots.

  topicseg evaluate wiki50 tiage qmsum --methods u00,my_module.Mine --tune --out DIR
  topicseg evaluate corpus.jsonl --methods f06,c99 --predictions llm.csv --folds 5 --tune
"""

import argparse
from pathlib import Path

from topicseg.cli import scoring_options
from topicseg.cli.options import (
    add_analysis_arguments,
    add_language_argument,
    add_settings_argument,
    get_provided_options,
    parse_positive_integer,
)
from topicseg.runtime.errors import TopicsegError
lazy from topicseg.analyzers import create_analyzer
lazy from topicseg.experiments.evaluation import evaluate
lazy from topicseg.experiments.evaluation.report import ResultWriteError
lazy from topicseg.segmenters import parse_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `topicseg evaluate` to `parser`."""
    parser.usage = "%(prog)s CORPUS... [--methods A,B,C] [--predictions FILE] [options]"
    parser.add_argument("corpora", metavar="CORPUS", nargs="+", help="a path, or a corpus name")

    add = (group := parser.add_argument_group("systems")).add_argument
    add(
        "--methods",
        metavar="A,B,C",
        default="",
        help="systems that `topicseg segment --help` lists, module.Class or module.function",
    )
    add(
        "--predictions",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="a file of predictions or boundary probabilities; {corpus} in the path is replaced by "
        "each corpus's name; may be repeated",
    )
    add_settings_argument(
        group, "a parameter: window=3 for every system that has it, or f06.window=3 for one"
    )
    add("--count-given", action="store_true", help="give systems the reference's segment count")
    add("--no-cache", action="store_true", help="recompute cached predictions")
    add_analysis_arguments(group)

    add = (group := parser.add_argument_group("output and significance tests")).add_argument
    add("--out", metavar="DIR", type=Path, help="output directory (default: only print the table)")
    scoring_options.add_comparison_arguments(group, "tune for, test and plot")

    add = parser.add_argument_group("tuning").add_argument
    add("--tune", action="store_true", help="tune each system on the development split")
    add(
        "--grid",
        metavar="KEY=A,B",
        action="append",
        default=[],
        help="values to search, for a key as in --set; implies --tune; may be repeated",
    )
    add("--tune-on", metavar="CORPUS", help="tune on this corpus; implies --tune")
    add("--folds", metavar="N", type=parse_positive_integer, help="N-fold cross-validation")
    add(
        "--no-segment-bounds",
        action="store_true",
        help="allow settings that predict under half or over twice the reference's segment count",
    )

    add_language_argument(scoring_options.add_input_group(parser, reference_notation=False))
    scoring_options.add_convention_group(parser)


def run(arguments: argparse.Namespace) -> None:
    """Evaluate the systems in `arguments`, and print the table of results."""
    names = arguments.methods.replace(",", " ").split()
    if not (names or arguments.predictions):
        raise TopicsegError(
            "nothing to evaluate; give --methods, such as f06,u00, or --predictions"
        )
    try:
        evaluation = evaluate(
            arguments.corpora,
            names,
            arguments.predictions,
            settings=parse_settings(arguments.set),
            grid=dict(map(_parse_grid, arguments.grid)),
            analyzer=create_analyzer(arguments.analyzer, arguments.spacy_model),
            count_given=arguments.count_given,
            conventions=scoring_options.build_conventions(arguments),
            segment_bounds=not arguments.no_segment_bounds,
            jobs=arguments.jobs,
            cache=not arguments.no_cache,
            **get_provided_options(arguments, "tune", "tune_on", "folds", "out"),
            **get_provided_options(arguments, "split", "limit", "on_invalid", "columns"),
            **get_provided_options(
                arguments, "language", "metric", "against", "notation", "encoding"
            ),
        )
    except ResultWriteError as error:
        print(error.evaluation, end="")
        raise
    print(evaluation, end="")


def _parse_grid(assignment: str) -> tuple[str, list[object]]:
    """Parse `window=2,3` into `("window", [2, 3])`."""
    (key,) = parse_settings([assignment])
    values = assignment.partition("=")[2].strip(" []").split(",")
    return key, [parse_settings([f"{key}={value}"])[key] for value in values if value.strip()]
