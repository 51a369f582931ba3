"""Analyze the errors of prediction files.

Prints the numbers of near misses, misses and false alarms; their rates by document length, segment
length and heading level; and the worst documents. With several files, it lists the documents on
which the first differs most from the others. The files are those of `topicseg score`.

  topicseg errors corpus.jsonl mine.jsonl
  topicseg errors podcasts mine.jsonl learned.jsonl --split dev --near-span 4 --out report.html
"""

import argparse
from dataclasses import replace
from pathlib import Path
from textwrap import fill

from topicseg.cli import scoring_options
from topicseg.cli.options import get_provided_options, parse_positive_integer
from topicseg.runtime.errors import TopicsegError
from topicseg.runtime.filesystem import validate_output_path, write_text
lazy from topicseg.experiments.error_analysis import analyze_errors
lazy from topicseg.experiments.error_analysis.page import render_page
lazy from topicseg.experiments.tables import format_text

_ANALYSIS_OPTIONS = (
    "metric", "split", "limit", "on_invalid", "notation", "reference_notation", "encoding",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `topicseg errors` to `parser`."""
    scoring_options.add_file_arguments(parser)
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="FILE", type=Path, help="an HTML page with the errors marked in the text")
    add("--metric", metavar="NAME", help="the metric that ranks documents (default: pk)")
    add(
        "--top",
        metavar="N",
        type=parse_positive_integer,
        default=10,
        help="number of documents to print (default: %(default)s)",
    )
    scoring_options.add_input_group(parser)
    scoring_options.add_convention_group(parser)


def run(arguments: argparse.Namespace) -> None:
    """Analyze the files in `arguments`, print the tables, and write the page if requested."""
    reference, out = arguments.reference, arguments.out
    if out:
        validate_output_path(out, [reference, *arguments.hypotheses])
        if out.suffix.lower() not in (".html", ".htm"):
            raise TopicsegError(f"`out` must be an .html file; got {str(out)!r}")
    options = get_provided_options(arguments, *_ANALYSIS_OPTIONS)
    conventions = scoring_options.build_conventions(arguments)
    analysis = analyze_errors(reference, arguments.hypotheses, conventions, **options)
    if out:
        write_text(out, render_page(analysis, reference, arguments.encoding))
    tables = [*analysis.tables, analysis.build_ranking_table(arguments.top)]
    sections = (f"{fill(t.caption, 100)}\n\n{format_text(replace(t, caption=''))}" for t in tables)
    print("\n\n".join(map(str.rstrip, sections)))
