"""A self-contained HTML page, without scripts, that shows the text beside its score curve."""

from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from itertools import chain, groupby, pairwise, repeat
from operator import itemgetter

import numpy as np
import regex

from topicseg.analyzers.words import tokenize_words
from topicseg.core import Document
from topicseg.output.captions import append_title, describe_boundary, format_range
from topicseg.pipeline.result import SegmentedText, iter_segments
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.cache import compute_hash
from topicseg.runtime.logging_setup import escape_control_characters

_COLOR_COUNT = 8  # the classes .c0 to .c7 in page.css
_HIGHLIGHTED_WORDS_PER_TOPIC = 15
_LEGEND_WORDS, _LEGEND_TOPICS = 6, 12
_OVERVIEW_POINT_COUNT = 600
_WORD = regex.compile(r"([\p{L}\p{M}\p{N}\xad]+)")


def render_header() -> str:
    """Return the page up to and including `<body>`, with the style sheet inlined."""
    style = (files(__package__) / "page.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Topic segments</title>
<style>
{style}</style>
</head>
<body>
"""


def render_article(result: SegmentedText, explain: bool) -> Iterator[str]:
    """Yield `result` as an `<article>`; boundary explanations are collapsed unless `explain`."""
    anchor, unit_count = "d" + compute_hash(ascii(result.id))[:10], len(result.text)
    curve_name, values = result.curve or ("", np.zeros(0))
    # The curve scaled to [0, 1], at the start, at each gap and at the end: shape (unit_count + 1,).
    levels, caption = np.zeros(unit_count + 1), ""
    if len(values):
        low, high = min(0.0, values.min()), 1.0 if curve_name == "probability" else values.max()
        levels = np.pad((values - low) / (high - low or 1.0), 1, "edge")
        caption = f"The curve is the {curve_name} at each gap, from {low:.3g} to {high:.3g}."
    units = [result.text.get_readable_text(i, i + 1).rstrip() for i in range(unit_count)]
    if result.text.markup != "markdown":
        units = [" ".join(unit.split()) for unit in units]
    highlighted = _highlight_units(units, result)
    rows = [
        f'<p style="--a:{above:.2f};--b:{below:.2f}"><span dir="auto">{unit}</span></p>\n'
        for unit, (above, below) in zip(highlighted, pairwise(levels), strict=True)
    ]
    opening = f"""<article class="{result.text.markup or "corpus"}{"" if len(values) else " flat"}">
<header><h1>{escape(result.id)}</h1><p>{escape(result.summary)}. {escape(caption)}</p>
{_render_legend(result)}</header>
<nav aria-label="Segments">{_render_overview(result, levels, anchor)}</nav>
"""
    sections = _render_sections(result, rows, anchor, explain)
    yield from map(escape_control_characters, chain([opening], sections, ["</article>\n"]))


def _get_topic_class(topic: int) -> str:
    return f"c{topic % _COLOR_COUNT}"


def _get_segment_class(result: SegmentedText, index: int) -> str:
    """Return a segment's CSS color class; it is neutral if topics belong to words, not segments."""
    if topics := result.explanation.segment_topics:
        return _get_topic_class(topics[index])
    return f"n{index % 2}" if result.explanation.topic_words else _get_topic_class(index)


def _render_legend(result: SegmentedText) -> str:
    items = "".join(
        f'<li class="{_get_topic_class(topic)}">{escape(", ".join(words[:_LEGEND_WORDS]))}</li>'
        for topic, words in enumerate(result.topic_words[:_LEGEND_TOPICS])
        if words
    )
    return f'<ul aria-label="Topics">{items}</ul>' if items else ""


def _render_overview(result: SegmentedText, levels: Float64Array, anchor: str) -> str:
    """Return an SVG with a linked band per segment, and the curve `levels` downsampled."""
    unit_count = len(result.text)
    bands = [
        f'<a href="#{anchor}-{index + 1}" class="{_get_segment_class(result, index)}">'
        f"<title>{append_title(str(index + 1), escape(result.titles[index]))}</title>"
        f'<rect x="{start}" width="{stop - start}" height="1"/></a>'
        for index, (start, stop) in enumerate(result.segmentation.spans)
        if (stop - start) * _OVERVIEW_POINT_COUNT >= unit_count  # a narrower band is invisible
    ]
    bin_starts = np.arange(0, unit_count + 1, -(-unit_count // _OVERVIEW_POINT_COUNT) or 1)
    means = np.add.reduceat(levels, bin_starts) / np.diff(bin_starts, append=unit_count + 1)
    points = " ".join(f"{x},{0.92 - 0.84 * y:.3f}" for x, y in zip(bin_starts, means, strict=True))
    return (
        f'<svg viewBox="0 0 {unit_count} 1" preserveAspectRatio="none">{"".join(bands)}'
        f'<polyline points="{points}"/></svg>'
    )


def _render_sections(
    result: SegmentedText, rows: list[str], anchor: str, explain: bool
) -> Iterator[str]:
    for index, segment in enumerate(iter_segments(result)):
        details = ""
        if lines := describe_boundary(result, index):
            summary, *body = map(escape, lines)
            details = (
                f"<details{' open' * explain}><summary>{summary}</summary>"
                f"{'<br>'.join(body)}</details>"
            )
        yield (
            f'<section id="{anchor}-{index + 1}" class="{_get_segment_class(result, index)}">'
            f"{details}\n<h2><b>{index + 1}</b> {escape(segment.title)} "
            f"<small>{format_range(result, segment)}</small></h2>\n"
            f'<div lang="{escape(result.language)}">\n{"".join(rows[slice(*segment.units)])}</div>'
            "</section>\n"
        )


def _highlight_units(units: Sequence[str], result: SegmentedText) -> Iterator[str]:
    """Yield each of `units` as HTML, with topic words in `<mark>` elements."""
    if not (result.has_titles or result.explanation.topic_words):
        yield from map(escape, units)
        return
    terms_by_word = _map_words_to_terms(units, result.document)
    spans = result.segmentation.spans
    for (start, stop), topics in zip(spans, _iter_term_topics(result), strict=True):
        for unit in units[start:stop]:
            yield "".join(
                _highlight_word(token, terms_by_word[token], topics)
                if token in terms_by_word
                else escape(token)
                for token in _WORD.split(unit)
            )


def _iter_term_topics(result: SegmentedText) -> Iterator[dict[str, int]]:
    """Yield, for each segment, the topic index of each term to highlight.

    The terms are those of the segment's topic, or else of all topics, or else its keywords.
    """
    explanation = result.explanation
    topics = [words[:_HIGHLIGHTED_WORDS_PER_TOPIC] for words in explanation.topic_words]
    if explanation.segment_topics:
        return (dict.fromkeys(topics[topic], topic) for topic in explanation.segment_topics)
    if topics:
        topics_by_term = {term: topic for topic, terms in enumerate(topics) for term in terms}
        return repeat(topics_by_term, len(result))
    key_terms = result.term_counts.extract_key_terms()
    return (dict.fromkeys(terms, index) for index, terms in enumerate(key_terms))


def _map_words_to_terms(units: Sequence[str], document: Document) -> dict[str, list[str]]:
    words = list(dict.fromkeys(word for unit in units for word in _WORD.findall(unit)))
    if not (words and document.analyzer):
        return {}
    analyzed = document.analyzer.analyze(words, document.language)
    terms = [analyzed.vocabulary[term] for term in analyzed.terms.tolist()]
    spans = zip(words, pairwise(analyzed.offsets.tolist()), strict=True)
    return {word: terms[start:stop] for word, (start, stop) in spans if stop > start}


def _highlight_word(word: str, terms: list[str], topics_by_term: dict[str, int]) -> str:
    """Return `word` as HTML. In a script without spaces, it is a run of several terms."""
    if len(terms) == 1:
        return _mark_text(word, topics_by_term.get(terms[0]))
    character_topics: list[int | None] = [None] * len(word)
    for term, start, stop in tokenize_words(word):
        character_topics[start:stop] = [topics_by_term.get(term)] * (stop - start)
    runs = groupby(zip(word, character_topics, strict=True), itemgetter(1))
    return "".join(_mark_text("".join(map(itemgetter(0), run)), topic) for topic, run in runs)


def _mark_text(text: str, topic: int | None) -> str:
    return text if topic is None else f'<mark class="{_get_topic_class(topic)}">{text}</mark>'
