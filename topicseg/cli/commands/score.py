"""Score prediction files against a reference, and test their differences.

Each file contains the `id` and the `segments` (segment lengths) of every document:

  JSON Lines   {"id": "a", "segments": [4, 7]}
  CSV          id,segments
               a,4 7

A time-based prediction has `start_times` instead, or is a directory of chapter files.

The reference can also be a corpus in any format, whose text enables the word-level metrics, or a
name from `topicseg corpora`.

  topicseg score corpus.jsonl mine.jsonl theirs.csv
  topicseg score reference.csv flags.csv --notation flags --format json
  topicseg score talks.jsonl chapters/ --timed --format latex
"""

import argparse
from dataclasses import replace

from topicseg.cli import scoring_options
from topicseg.cli.options import get_provided_options
lazy from topicseg.corpus_builder.catalogue import open_corpus
lazy from topicseg.experiments import tables
lazy from topicseg.experiments.comparison import build_comparison_signature, compare
lazy from topicseg.experiments.scoring import CODERS_SYSTEM_NAME, score_files
lazy from topicseg.experiments.scoring.measures import (
    select_default_metric,
    validate_columns,
    validate_metric,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `topicseg score` to `parser`."""
    scoring_options.add_file_arguments(parser)
    add = (group := parser.add_argument_group("output and significance tests")).add_argument
    add(
        "--format",
        choices=("table", "markdown", "latex", "json", "csv"),
        default="table",
        help="json and csv contain every metric, as fractions (default: %(default)s)",
    )
    add("--per-document", action="store_true", help="print one row per document instead of means")
    scoring_options.add_comparison_arguments(group, "test")
    add("--seed", metavar="N", type=int, help="random seed of the bootstrap (default: 0)")
    scoring_options.add_input_group(parser)
    scoring_options.add_convention_group(parser)


def run(arguments: argparse.Namespace) -> None:
    """Score the files in `arguments`, and print the results with their signature."""
    conventions = scoring_options.build_conventions(arguments)
    validate_columns(arguments.columns or ())
    validate_metric(arguments.metric or "pk")
    selection = get_provided_options(arguments, "split", "limit", "on_invalid")
    options = get_provided_options(arguments, "notation", "reference_notation", "encoding")
    rows = score_files(
        arguments.reference, arguments.hypotheses, conventions, **selection | options
    )
    metric = arguments.metric or select_default_metric(rows, conventions.timed)
    validate_metric(metric, rows)
    parts = [f"{key}:{value}" for key, value in selection.items()]
    parts.append(replace(conventions, timed="collar" in rows).signature)
    if not arguments.reference.exists():
        parts.insert(0, f"protocol:{open_corpus(arguments.reference).protocol}")
    if arguments.per_document:
        views = [tables.build_document_table(rows, arguments.columns, metric)]
    else:
        systems = [name for name in rows["system"].unique() if name != CODERS_SYSTEM_NAME]
        against = arguments.against or (systems if len(systems) > 1 else [])
        two_sided = () if arguments.against else systems
        seed = get_provided_options(arguments, "seed")
        rows = compare(rows, against, metric, two_sided=two_sided, **seed)
        parts.append(build_comparison_signature(metric, sides=2 if two_sided else 1, **seed))
        views = [tables.comparison_table(rows, measures=arguments.columns, metric=metric)]
        if len(systems) > 1:
            views += [tables.build_significance_table(rows, against, metric, two_sided)]

    signature = "|".join(parts)
    if arguments.format == "table":
        print(*map(tables.format_text, views), f"Signature: {signature}", sep="\n")
    elif arguments.format == "json":
        print(tables.format_json(rows.assign(signature=signature).to_dict("records")), end="")
    elif arguments.format == "csv":
        print(tables.format_csv(rows.assign(signature=signature)), end="")
    else:
        render = tables.as_latex if arguments.format == "latex" else tables.format_markdown
        print(*(render(replace(view, signature=signature)) for view in views), sep="\n", end="")
