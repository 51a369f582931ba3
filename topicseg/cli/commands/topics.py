"""List the topics of a document, each as a list of words.

recurring infers topics and segments jointly, and also lists each topic's segments.
f06t clusters co-occurring words (Ferret 2007), and needs a page or two of text.

  topicseg topics report.txt
  topicseg topics report.txt --method f06t --set min_frequency=2 --all-words
  topicseg topics notes/ --format jsonl
"""

import argparse

from topicseg.cli import options
lazy from topicseg.output.batch import write_segments
lazy from topicseg.output.rendering import TOPIC_FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    options.add_output_group(parser, ("text", "jsonl")).add_argument(
        "--all-words", action="store_true", help="list every word of a topic (default: 15 words)"
    )
    options.add_input_group(parser, "a file that `topicseg segment` reads")
    options.add_system_group(
        parser,
        type=str.lower,
        choices=("recurring", "recurring_embed", "f06t", "f06c"),
        default="recurring",
        help="the system that infers the topics (default: recurring)",
    )


def run(arguments: argparse.Namespace) -> None:
    """Infer the topics of the inputs in `arguments`, and write them."""
    format_name = options.select_format(arguments, {".jsonl": "jsonl", ".json": "json"}, "text")
    write_segments(
        options.select_inputs(arguments),
        options.build_pipeline(arguments, structure=False),
        TOPIC_FORMATS[format_name],
        explain=arguments.all_words,
        **options.get_provided_options(arguments, "out", "jobs"),
    )
