"""Split transcripts into titled chapters.

topicseg chapters talk.srt                          lines for a YouTube description
topicseg chapters talk.vtt --out chapters.vtt       WebVTT chapters, for a web player
topicseg chapters whisper.json --format ffmetadata --out chapters.txt
topicseg chapters episode.srt --out chapters.json   Podcasting 2.0
topicseg chapters meeting.vtt --out meeting.md      the transcript, with times and speakers
topicseg chapters season/ --out chapters/           one file per episode
"""

import argparse

from topicseg.cli import options
from topicseg.cli.options import get_provided_options
lazy from topicseg.output.batch import write_segments
lazy from topicseg.output.rendering import FORMATS
lazy from topicseg.pipeline.chapter_rules import ChapterPipeline, UntimedTextError
lazy from topicseg.pipeline.inputs import UnsupportedFormatError
lazy from topicseg.text.encodings import NotTextError

_FORMATS_BY_SUFFIX = {
    ".vtt": "vtt", ".ffmetadata": "ffmetadata", ".ffmeta": "ffmetadata", ".json": "podcast",
    ".md": "markdown", ".markdown": "markdown", ".jsonl": "jsonl",
}  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    formats = ("youtube", "vtt", "ffmetadata", "podcast", "markdown", "jsonl", "records")
    options.add_title_arguments(options.add_output_group(parser, formats))
    add = options.add_count_group(parser, "chapters").add_argument
    add("--min-duration", metavar="SECONDS", type=float, help="shortest chapter (default: 60)")
    add("--max-duration", metavar="SECONDS", type=float, help="longest chapter")
    options.add_input_group(parser, "a transcript, such as SRT, WebVTT or Whisper's JSON")
    options.add_system_group(
        parser, metavar="NAME", help="a system that `topicseg segment --help` lists"
    )


def run(arguments: argparse.Namespace) -> None:
    """Segment the transcripts in `arguments`, and write their chapters."""
    format_name = options.select_format(arguments, _FORMATS_BY_SUFFIX, "youtube")
    pipeline = options.build_pipeline(
        arguments, **get_provided_options(arguments, "segment_count", "detail", "titles", "titler")
    )
    write_segments(
        options.select_inputs(arguments),
        ChapterPipeline(
            pipeline, arguments.min_duration, format_name == "youtube", arguments.max_duration
        ),
        FORMATS["transcript" if format_name == "markdown" else format_name],
        skipped_errors=(UntimedTextError, UnsupportedFormatError, NotTextError),
        **get_provided_options(arguments, "out", "jobs"),
    )
