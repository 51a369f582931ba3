"""Measure the chance-corrected agreement between coders who segmented the same texts.

FILE is in one of segeval's formats, and contains each coder's segment lengths:

  JSON         {"items": {"story": {"ann": [2, 3, 6], "bob": [2, 2, 7]}}}
  TSV or CSV   Coder,Masses
               ann,2,3,6
               bob,2,2,7

A TSV or CSV file describes one text; pass several files for several texts. FILE can also be a name
from `topicseg corpora`, such as stargazer, or a corpus whose documents have `references`.
"""

import argparse
from pathlib import Path

lazy import pandas as pd

from topicseg.cli.options import add_encoding_argument, get_provided_options
from topicseg.runtime.errors import add_error_context
lazy from topicseg.corpus_builder.catalogue import open_corpus
lazy from topicseg.experiments import tables
lazy from topicseg.experiments.comparison import summarize_agreement
lazy from topicseg.formats import read_codings
lazy from topicseg.metrics.coders import Codings
lazy from topicseg.text.files import open_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `topicseg agreement` to `parser`."""
    add = parser.add_argument
    add("files", metavar="FILE", type=Path, nargs="+", help="file of codings, or a corpus")
    add("--format", choices=("table", "json", "csv"), default="table", help="default: %(default)s")
    add(
        "--similarity",
        metavar="B|S",
        type=str.upper,
        help="use boundary similarity (B, the default) or segmentation similarity (S)",
    )
    add("--near-span", metavar="N", type=int, help="a near miss is fewer than N units off")
    add("--notation", metavar="NAME", help="lengths (default), labels, gaps, starts or ends")
    add_encoding_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print the agreement statistics of the codings in `arguments.files`."""
    codings = _load_codings(arguments.files, arguments.notation, arguments.encoding)
    with add_error_context(", ".join(map(str, arguments.files))):
        summary = summarize_agreement(
            codings, **get_provided_options(arguments, "similarity", "near_span")
        )
    if arguments.format == "table":
        print(tables.format_text(tables.build_agreement_table(summary)), end="")
    elif arguments.format == "json":
        print(tables.format_json(summary), end="")
    else:
        print(tables.format_csv(pd.DataFrame([summary])), end="")


def _load_codings(paths: list[Path], notation: str | None, encoding: str | None) -> Codings:
    """Read files of codings, or the `references` of one corpus, specified by path or by name."""
    if len(paths) > 1 or (paths[0].is_file() and not _has_references(paths[0], encoding)):
        return read_codings(*paths, notation=notation, encoding=encoding)
    records = open_corpus(paths[0], "en", encoding).records()  # the language affects no score
    return {record.id: record.references for record in records if record.references}


def _has_references(path: Path, encoding: str | None) -> bool:
    with open_lines(path, encoding) as (_, lines):
        return any('"references"' in line for _, line in lines)
