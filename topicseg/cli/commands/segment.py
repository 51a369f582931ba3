"""Split documents into titled segments, or into chunks of a maximum size.

  topicseg segment notes.txt --explain
  topicseg segment talk.srt --segments 8
  topicseg segment docs/ --max-chars 1500 --overlap 100 --format records --out chunks.jsonl
  topicseg segment docs/ --format markdown --out segmented/
  topicseg segment report.txt --method f06t --set window=3 --out report.html --plot curve.png

By default, headings are boundaries and paragraphs are not split.
"""

import argparse
from pathlib import Path

from topicseg.cli import options
from topicseg.cli.options import get_provided_options, parse_positive_integer
lazy from topicseg.output.batch import write_segments
lazy from topicseg.output.rendering import CONTENT_MARKUPS, FORMATS

_FORMATS_BY_SUFFIX = {
    ".md": "markdown", ".markdown": "markdown", ".jsonl": "jsonl", ".ndjson": "jsonl",
    ".json": "json", ".html": "html", ".htm": "html",
}  # fmt: skip
_PIPELINE_OPTIONS = (
    "segment_count", "detail", "max_units", "max_chars", "max_tokens", "tokenizer", "min_chars",
    "overlap", "strip_markup", "titles", "titler",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    group = options.add_output_group(
        parser,
        ("text", "markdown", "jsonl", "records", "html"),
        "jsonl has one line per document, and records one per segment",
    )
    options.add_title_arguments(group)
    add = group.add_argument
    add("--explain", action="store_true", help="show each boundary's score and evidence")
    add("--plot", metavar="FILE", type=Path, help="plot the boundary scores: .png, .svg or .pdf")

    add = options.add_count_group(parser, "segments").add_argument
    add("--ignore-structure", action="store_true", help="ignore headings and paragraphs")

    add = parser.add_argument_group("chunk size").add_argument
    for name, noun in (("chars", "characters"), ("tokens", "tokens"), ("units", "units")):
        help_text = f"maximum number of {noun}"
        add(f"--max-{name}", metavar="N", type=parse_positive_integer, help=help_text)
    add("--min-chars", metavar="N", type=int, help="minimum number of characters, where feasible")
    add("--overlap", metavar="N", type=int, help="maximum overlap, in characters or tokens")
    add(
        "--tokenizer",
        metavar="NAME",
        help="for --max-tokens: a tiktoken encoding, Hugging Face model or tokenizer.json",
    )
    add("--strip-markup", action="store_true", help="convert the input to plain text first")

    options.add_input_group(
        parser, "a text, Markdown, HTML, PDF or Word file; a transcript; a table of texts; a corpus"
    )
    options.add_system_group(
        parser,
        metavar="NAME",
        help="learned (default), recurring, transformer, llm; the lexical systems f06, f06t, f06c, "
        "texttiling, texttiling_star, lcseg, c99, u00, bayesseg; the embedding systems "
        "recurring_embed, c99_embed, cosine_embed, kernel_embed; the baselines none, all, even, "
        "random; or your own module.Class",
    )


def run(arguments: argparse.Namespace) -> None:
    """Segment the inputs in `arguments`, and write the segments."""
    format_name = options.select_format(arguments, _FORMATS_BY_SUFFIX, "text")
    pipeline = options.build_pipeline(
        arguments,
        structure=not arguments.ignore_structure,
        content_markups=CONTENT_MARKUPS if format_name == "records" else (),
        needs_evidence=bool(arguments.explain or arguments.plot or format_name == "html"),
        **get_provided_options(arguments, *_PIPELINE_OPTIONS),
    )
    output_options = get_provided_options(arguments, "explain", "out", "plot", "jobs")
    write_segments(
        options.select_inputs(arguments), pipeline, FORMATS[format_name], **output_options
    )
