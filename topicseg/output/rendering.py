"""The registry of output formats, and the text, Markdown and JSON Lines renderers."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice, starmap
from math import isfinite
from typing import Any, NamedTuple

from topicseg.output import chapter_formats, html_page
from topicseg.output.captions import (
    append_title,
    describe_best_gap,
    describe_boundary,
    escape_markdown,
    format_range,
)
from topicseg.pipeline.result import (
    Segment,
    SegmentedText,
    find_recurrences,
    format_count,
    iter_segments,
    join_prose,
)
from topicseg.runtime.cache import compute_hash
from topicseg.runtime.errors import TopicsegError, make_unknown_name_error
from topicseg.runtime.logging_setup import escape_all_control_characters, escape_control_characters
from topicseg.text import MARKUPS, ParsedText
from topicseg.text.markup.markdown import escape_raw_html, is_inert

# The control characters and line separators that `json.dumps` does not escape.
_UNESCAPED_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")
_encode_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_VERBATIM_MARKUPS = (None, "plain", "markdown")
# The markups whose records hold and count only the content, without tags or timings.
CONTENT_MARKUPS = frozenset(MARKUPS).difference(_VERBATIM_MARKUPS)
_MAX_TOPIC_WORDS = 15
_RECORD_DIGEST_LENGTH = 12

logger = logging.getLogger(__name__)


class OutputFormat(NamedTuple):
    """An output format. `render_document(result, explain)` yields the text of one document.

    The text comes in fragments, because joining them would copy a large input once more.
    """

    render_document: Callable[[SegmentedText, bool], Iterable[str]]
    suffix: str
    render_header: Callable[[], str] = str
    footer: str = ""
    is_single_document: bool = False

    def join_documents(self, documents: Iterable[Iterable[str]]) -> Iterator[str]:
        """Yield the fragments of the `documents` between the header and the footer.

        The header is held back until the first document, so that an early error prints nothing.

        Raises:
            TopicsegError: The format holds one document, and there are several.
        """
        if self.is_single_document and len(documents := list(islice(documents, 2))) > 1:
            raise TopicsegError(
                "this format holds one document; pass one, use `format='jsonl'`, or write a file "
                "for each input file with --out DIRECTORY/"
            )
        header = self.render_header()
        for document in documents:
            yield header
            yield from document
            header = ""
        yield header + self.footer


def render(
    results: SegmentedText | Iterable[SegmentedText], format: str = "text", explain: bool = False
) -> str:
    """Return `results` as the commands print them.

    Args:
        results: One segmented text, or several.
        format: text, markdown, jsonl, json, records or html; or, for a transcript, youtube, vtt,
            ffmetadata, podcast or transcript.
        explain: Whether to include each boundary's score and the words that end and begin there.

    Raises:
        TopicsegError: `format` is unknown, holds one document and there are several, or has a
            requirement that a result does not meet, such as times.
    """
    if format not in FORMATS:
        raise make_unknown_name_error("format", format, FORMATS)
    results = [results] if isinstance(results, SegmentedText) else results
    if format == "records":
        results = _make_ids_unique(results)
    documents = (FORMATS[format].render_document(result, explain) for result in results)
    return "".join(FORMATS[format].join_documents(documents))


def _make_ids_unique(results: Iterable[SegmentedText]) -> Iterator[SegmentedText]:
    """Yield `results`, with a numeric suffix on each id that occurred before."""
    next_numbers: dict[str, Iterator[int]] = {}
    for result in results:
        id = result.id
        while id in next_numbers:
            id = f"{result.id} ({next(next_numbers[result.id])})"
        next_numbers[id] = count(2)
        yield result if id == result.id else replace(result, text=replace(result.text, id=id))


def _render_text(result: SegmentedText, explain: bool) -> Iterator[str]:
    yield _join_blocks(f"=== {escape_all_control_characters(result.id)}: {result.summary}")
    for index, segment in enumerate(iter_segments(result, result.keywords)):
        label = f"--- Segment {index + 1} ({format_range(result, segment)})"
        lines = [append_title(label, segment.title)]
        lines += [f"    | key words: {', '.join(segment.keywords)}"] * bool(segment.keywords)
        lines += [f"    | {line}" for line in (describe_boundary(result, index) if explain else ())]
        yield _join_blocks("\n".join([*lines, _get_segment_text(result.text, segment).rstrip()]))


def _join_blocks(*blocks: str) -> str:
    return escape_control_characters("\n\n".join(blocks)) + "\n\n"


def _get_segment_text(text: ParsedText, segment: Segment) -> str:
    """Return the display text of `segment`, including any overlap with the previous one."""
    is_content = segment.text != text.source[slice(*segment.span)]  # as in a web page's chunk
    has_overlap = segment.span != text.get_span(*segment.units)
    if is_content or (has_overlap and text.markup in _VERBATIM_MARKUPS):
        return "\n".join(segment.text.splitlines()).strip("\n")
    return text.get_readable_text(*segment.units)


def _render_markdown(result: SegmentedText, explain: bool) -> Iterator[str]:
    yield _join_blocks(f"# {escape_markdown(result.id)}", escape_markdown(result.summary))
    for index, segment in enumerate(iter_segments(result, result.keywords)):
        caption_parts = filter(None, [format_range(result, segment), ", ".join(segment.keywords)])
        blocks = [append_title(f"## Segment {index + 1}", escape_markdown(segment.title))]
        blocks.append(f"*{escape_markdown('; '.join(caption_parts))}*")
        if explain and (lines := describe_boundary(result, index)):
            blocks.append("\n".join(f"> - {escape_markdown(line)}" for line in lines))
        yield _join_blocks(*blocks, _render_markdown_body(result.text, segment))


def _render_markdown_body(text: ParsedText, segment: Segment) -> str:
    """Escape other markups. In Markdown, escape only raw HTML, or fence it if that is not inert."""
    source = _get_segment_text(text, segment)
    if text.markup != "markdown":
        paragraphs = map(str.splitlines, re.split(r"\n\s*\n", source.strip()))
        return "\n\n".join("\n".join(map(escape_markdown, lines)) for lines in paragraphs)
    if is_inert(escaped := escape_raw_html(source)):
        return escaped
    fence = "`" * (1 + max(map(len, ["``", *re.findall("`+", source)])))
    return f"{fence}markdown\n{source}\n{fence}"


def _render_jsonl(result: SegmentedText, explain: bool) -> Iterator[str]:
    text = result.text
    fields: dict[str, Any] = {"id": text.id, "segments": result.segmentation.lengths}
    fields |= {"language": text.language, "method": result.method}
    if result.has_titles:
        fields |= {"keywords": result.keywords, "titles": result.titles}
    fields["headings"] = result.outline.paths
    if result.explanation.segment_topics:
        fields["topics"] = result.explanation.segment_topics
    if has_texts := text.markup is not None or bool(result.chunks):
        fields |= {"unit": text.unit, "spans": _list_spans(result)}
    yield _format_json(fields).removesuffix("}")
    if has_texts:
        slices = (text.source[start:stop] for start, stop in fields["spans"])
        yield ', "texts": ['
        for index, segment_text in enumerate([chunk.text for chunk in result.chunks] or slices):
            yield ", " * (index > 0) + _format_json(segment_text)
        yield "]"
    for key, value in _iter_trailing_fields(result, explain):
        yield f', "{key}": {_format_json(value)}'
    yield "}\n"


def _iter_trailing_fields(result: SegmentedText, explain: bool) -> Iterator[tuple[str, Any]]:
    """Yield the key and value of each field that follows `texts` in JSON Lines."""
    units, explanation = result.text.units, result.explanation
    if result.text.markup not in _VERBATIM_MARKUPS:
        yield "prose", [join_prose(units, *span) for span in result.segmentation.spans]
    if units.layout.times:
        yield "times", result.times
    if not explain:
        return
    yield "score_name", explanation.score_name
    yield "threshold", explanation.threshold
    if explanation.scores is not None:
        scores = explanation.scores.tolist()
        yield "scores", [round(score, 4) if isfinite(score) else None for score in scores]
    pairs = zip(result.boundaries, islice(find_recurrences(result), 1, None), strict=True)
    yield "boundaries", [boundary._asdict() | {"returns_to": index} for boundary, index in pairs]
    if len(result) == 1:
        position, score = result.best_gap or (None, None)
        yield "uncut", {"position": position, "score": score, "reason": describe_best_gap(result)}


def _list_spans(result: SegmentedText) -> Sequence[tuple[int, int]]:
    return result.chunk_spans or list(starmap(result.text.get_span, result.segmentation.spans))


def _render_records(result: SegmentedText, explain: bool) -> Iterator[str]:
    """Yield a JSON line for each segment that has prose."""
    # The digest separates the ids of different runs, whose documents may have the same name.
    digest = compute_hash(result.text.source, _list_spans(result))
    for index, segment in enumerate(iter_segments(result)):
        id = f"{result.id}#{index}-{digest[:_RECORD_DIGEST_LENGTH]}"
        fields: dict[str, Any] = {"id": id, "document_id": result.id, "index": index}
        fields |= {"text": segment.content, "span": segment.span}
        if result.has_titles:
            fields["title"] = segment.title
        fields["headings"] = segment.headings
        if segment.table_header:
            fields["table_header"] = segment.table_header
        if segment.times:
            fields["times"] = segment.times
        if segment.times or segment.speakers:
            fields["speakers"] = segment.speakers
        if segment.prose.strip():
            yield _format_json(fields) + "\n"


def _format_json(value: object) -> str:
    return _UNESCAPED_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", _encode_json(value))


def _render_topics_text(result: SegmentedText, all_words: bool) -> Iterator[str]:
    """Yield a line per topic with its segments, if known, and its first words or `all_words`."""
    topics = _list_topics(result)
    segment_numbers: list[list[str]] = [[] for _ in topics]
    for number, topic in enumerate(result.explanation.segment_topics, 1):
        segment_numbers[topic].append(str(number))
    topic_count = format_count(len(topics), "topic")
    lines = [f"=== {escape_all_control_characters(result.id)}: {topic_count} ({result.method})"]
    for number, (words, segments) in enumerate(zip(topics, segment_numbers, strict=True), 1):
        caption = format_count(len(words), "word")
        if segments:
            caption += f", in segment{'s' * (len(segments) > 1)} {' '.join(segments)}"
        if not all_words and len(words) > _MAX_TOPIC_WORDS:
            words = (*words[:_MAX_TOPIC_WORDS], "...")
        lines.append(f"Topic {number} ({caption}): {', '.join(words)}".removesuffix(": "))
    yield _join_blocks("\n".join(lines))


def _render_topics_jsonl(result: SegmentedText, all_words: bool) -> Iterator[str]:
    topics = _list_topics(result)
    yield _format_json({"id": result.id, "language": result.language, "topics": topics}) + "\n"


def _list_topics(result: SegmentedText) -> list[tuple[str, ...]]:
    """Return the words of each topic, and log a warning if there is no topic."""
    if not result.topic_words:
        message = "%s: %s found no topic; for a short text, use --method recurring"
        logger.warning(message, result.id, result.method)
    return list(result.topic_words)


FORMATS = frozendict(
    text=OutputFormat(_render_text, ".txt"),
    markdown=OutputFormat(_render_markdown, ".md"),
    jsonl=OutputFormat(_render_jsonl, ".jsonl"),
    json=OutputFormat(_render_jsonl, ".json", is_single_document=True),
    records=OutputFormat(_render_records, ".jsonl"),
    html=OutputFormat(
        html_page.render_article, ".html", html_page.render_header, "</body>\n</html>\n"
    ),
    youtube=OutputFormat(chapter_formats.render_youtube, ".txt", is_single_document=True),
    vtt=OutputFormat(chapter_formats.render_vtt, ".vtt", is_single_document=True),
    ffmetadata=OutputFormat(
        chapter_formats.render_ffmetadata, ".ffmetadata", is_single_document=True
    ),
    podcast=OutputFormat(chapter_formats.render_podcast, ".json", is_single_document=True),
    transcript=OutputFormat(chapter_formats.render_transcript, ".md"),
)
TOPIC_FORMATS = frozendict(
    text=OutputFormat(_render_topics_text, ".txt"),
    jsonl=OutputFormat(_render_topics_jsonl, ".jsonl"),
    json=OutputFormat(_render_topics_jsonl, ".json", is_single_document=True),
)
