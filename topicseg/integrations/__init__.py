"""Adapters for LangChain and LlamaIndex, and the chunking that they share.

Each adapter module requires the extra of its framework.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple

from topicseg.core import TopicsegError
from topicseg.output.rendering import CONTENT_MARKUPS
from topicseg.pipeline import Pipeline
from topicseg.pipeline.inputs import Input
from topicseg.pipeline.result import iter_segments
from topicseg.text import MARKUPS, ParsedText

_FILE_NAME_KEYS = ("source", "file_path", "file_name")
# A loader may convert these formats to plain text, and still report the original file name.
_CONVERTED_SUFFIXES = (".srt", ".vtt", ".sbv", ".pdf", ".docx")

logger = logging.getLogger(__name__)


class AnnotatedChunk(NamedTuple):
    """A chunk's text, its half-open character span in the source, and the metadata to add."""

    text: str
    start: int
    end: int
    metadata: dict[str, str]


def build_pipeline(
    chunk_size: int, overlap: int, tokenizer: Any, strip_markup: bool, options: Mapping[str, Any]
) -> Pipeline:
    """Return an adapter's pipeline, whose spans index the source even with `strip_markup`.

    `options` are those of `segment_text`. Raises `TopicsegError` if an argument is invalid.
    """
    markups = MARKUPS if strip_markup else CONTENT_MARKUPS
    return Pipeline(
        max_tokens=chunk_size, overlap=overlap, tokenizer=tokenizer, content_markups=markups,
        **options,
    )  # fmt: skip


def split_document(
    pipeline: Pipeline, source: str, metadata: Mapping[str, Any]
) -> list[AnnotatedChunk]:
    """Return the chunks of `source`, omitting those without prose, such as a style sheet.

    Args:
        pipeline: Segments the text.
        source: The document's text.
        metadata: The loader's metadata. A file name in it determines the markup.
    """
    if not source.removeprefix("\ufeff").strip():
        return []
    name = next((str(metadata[key]) for key in _FILE_NAME_KEYS if metadata.get(key)), "text")
    text, chunks = _parse_source(pipeline, source, name), []
    for segment in iter_segments(pipeline.segment(Input(name, name, text))):
        # A chunk that is split again inherits its path. The key `title` is the loader's.
        headings = " > ".join(segment.headings) or metadata.get("headings", "")
        fields = {"chunk_title": segment.title} if pipeline.titles else {}
        fields["headings"] = headings
        if segment.table_header:
            fields["table_header"] = segment.table_header
        if segment.prose.strip():
            chunks.append(AnnotatedChunk(segment.content, *segment.span, fields))
    return chunks


def _parse_source(pipeline: Pipeline, source: str, name: str) -> ParsedText:
    is_converted = PurePath(name).suffix.lower() in _CONVERTED_SUFFIXES
    try:
        return pipeline.parser.parse(source, f"{name} (as loaded)" if is_converted else name)
    except TopicsegError as error:  # one malformed document must not abort indexing
        logger.warning("%s is parsed as plain text: %s", name, str(error).partition(";")[0])
        return replace(pipeline.parser, markup="plain").parse(source, name)
