"""Text fragments that the formats share: ranges, explanations, timestamps and escaped Markdown."""

import math
import re

lazy from topicseg.pipeline.result import Segment, SegmentedText

_PROBABILITY_THRESHOLD = 0.5
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]|~$#&<>]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore between letters is not emphasis
    r"|^[-+=]|(?<=:)/(?=/)|(?<=www)\.",
    re.MULTILINE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")


def escape_markdown(text: str) -> str:
    """Return one line of Markdown that renders as `text`, with whitespace collapsed."""
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split())))


def format_timestamp(seconds: float) -> str:
    """Return `seconds` as HH:MM:SS, rounded down."""
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour:02}:{minute:02}:{second:02}"


def format_range(result: SegmentedText, segment: Segment) -> str:
    """Return the 1-based range of `segment`, such as "sentences 4-9, returns to segment 2"."""
    (start, stop), unit = segment.units, result.text.unit
    parts = [f"{unit}s {start + 1}-{stop}" if stop - start > 1 else f"{unit} {stop}"]
    if segment.times:
        parts.append("-".join(map(format_timestamp, segment.times)))
    if segment.returns_to is not None:
        parts.append(f"returns to segment {segment.returns_to + 1}")
    return ", ".join(parts)


def append_title(label: str, title: str) -> str:
    """Return "`label`: `title`", or only `label` if `title` is empty."""
    return f"{label}: {title}" if title else label


def describe_boundary(result: SegmentedText, segment_index: int) -> list[str]:
    """Return the lines that explain the boundary before the segment at `segment_index`.

    The first segment has none, unless it is the only one: then a line explains why.
    """
    if segment_index == 0:
        return [f"nothing is cut: {describe_best_gap(result)}"] if len(result) == 1 else []
    boundary, explanation = result.boundaries[segment_index - 1], result.explanation
    if explanation.scores is None:
        reason = f"{result.method} gives no score"
    elif boundary.score is None:
        reason = f"no {explanation.score_name}; placed for the wanted count or size"
    else:
        reason = f"{explanation.score_name} {boundary.score:.3g}"
        if explanation.threshold is not None:
            relation = "above" if boundary.score > explanation.threshold else "not above"
            reason += f", {relation} the threshold {explanation.threshold:.3g}"
    if result.outline.opening_headings[segment_index]:
        reason = f"a heading; {reason.partition(';')[0]}"
    return [
        f"boundary after {result.text.unit} {boundary.position}: {reason}",
        f"words that end: {', '.join(boundary.ending) or '(none)'}",
        f"words that begin: {', '.join(boundary.beginning) or '(none)'}",
    ]


def describe_best_gap(result: SegmentedText) -> str:
    """Return why `result`, which has one segment, has no boundary at its highest-scoring gap."""
    unit = result.text.unit
    if len(result.text) == 1:
        return f"there is one {unit}"
    if result.best_gap is None:
        return f"{result.method} gives no score"
    position, score = result.best_gap
    score_name, threshold = result.explanation.score_name, result.explanation.threshold
    formatted_score = "0 (the cohesion has no valley)" if score is None else f"{score:z.3g}"
    reason = f"the best gap, after {unit} {position}, has {score_name} {formatted_score}"
    if threshold is not None and math.isfinite(threshold):
        is_candidate = score is not None and score > threshold
        reason += f", {'above' if is_candidate else 'not above'} the threshold {threshold:z.3g}"
    elif is_candidate := score_name != "probability" or (score or 0) > _PROBABILITY_THRESHOLD:
        is_candidate = score is not None
    else:
        reason += ", and the threshold is about even odds of a boundary at or near a gap"
    return reason + "; a paragraph, the wanted count or a size rules that cut out" * is_candidate
