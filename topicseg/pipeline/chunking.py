"""Chunking: converts size limits to decoding constraints, verifies them, and adds overlaps.

An edge is a unit's start or the text's end, so a text of n units has n + 1 edges.
"""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from topicseg.pipeline.token_counting import SizeFunction
from topicseg.pipeline.unit_splitting import GRAPHEME_CLUSTER, SizedText
from topicseg.runtime.arrays import BoolArray, Float64Array, Int64Array
from topicseg.segmenters import Explanation
from topicseg.segmenters.decoding import DecodingConstraints
from topicseg.text import ParsedText
from topicseg.text.parsed_text import Content

_MERGE_PENALTIES = (0.3, 0.3, 0.6, 3.0)  # added one per round while chunks are undersized
_SUFFICIENT_MEAN_CHARACTERS = 2000  # a larger target for the mean chunk size is not enforced
_FRAGMENT_RATIO, _FRAGMENT_CHARACTERS = 0.25, 200  # a fragment is a chunk below both
_SAMPLE_UNIT_COUNT = 30
_MAX_HEADER_RATIO = 0.75  # of the maximum size; a larger table header is not repeated
_WORD_START = re.compile(r"(?<=\s)\S|(?<=[。，、！？]).")


class Chunk(NamedTuple):
    """The fields of a `Segment` that depend on its character span."""

    text: str
    span: tuple[int, int]
    content: str
    table_header: str = ""


@dataclass(frozen=True)
class ChunkSizeLimits:
    """Limits on chunk size. `max_size` and `overlap` are in the unit of `measure`."""

    max_size: int | None = None
    min_chars: int = 0
    overlap: int = 0
    measure: SizeFunction = len

    def decode_chunks(
        self,
        sized_text: SizedText,
        decode: Callable[[DecodingConstraints], Explanation],
        merge_small: bool,
    ) -> tuple[Explanation, list[Chunk]]:
        """Call `decode` repeatedly, until every chunk is within the limits.

        Args:
            sized_text: The text. Its `preference` is positive at headings.
            decode: The function that segments the text under constraints.
            merge_small: Penalize the boundaries that produce undersized chunks.

        Returns:
            The result of `decode`, and the chunks with their overlaps.
        """
        (text, sizes, preference), max_size = sized_text, self.max_size
        edges = np.array([0, *text.units.starts[1:], len(text.source)])
        latest = edges.searchsorted(edges - self.min_chars, "right") - 1 if self.min_chars else None
        if max_size is None:
            explanation = decode(DecodingConstraints(None, latest, preference))
            spans = list(pairwise(edges[explanation.segmentation.edges].tolist()))
            headers = {start: text.get_table_header(start) for start, _ in spans}
            return explanation, [_build_chunk(text, span, headers) for span in spans]
        headers, reserved_sizes = self._reserve_prefixes(text, edges.tolist(), max_size)
        measure_span = cache(
            lambda start, stop: self.measure(headers.get(start, "") + text.source[start:stop])
        )
        is_section_edge = np.concatenate(([True], preference > 0, [True]))
        # Token counts are not additive. Estimate the saving per join; chunks are measured below.
        count = min(len(sizes), _SAMPLE_UNIT_COUNT)
        saving = (sizes[:count].sum() - measure_span(0, edges[count])) / max(1, count - 1)
        sizes, penalties = (sizes - saving).clip(0), list(_MERGE_PENALTIES) if merge_small else []
        while True:
            totals = np.append(0, sizes.cumsum())
            earliest = _find_earliest_starts(
                totals, reserved_sizes, is_section_edge, max_size - saving
            )
            explanation = decode(DecodingConstraints(earliest, latest, preference))
            cuts = explanation.segmentation.edges
            spans = list(pairwise(edges[cuts].tolist()))
            actual = np.array([measure_span(*span) for span in spans])
            if (actual > max_size).any():
                excess = (actual > max_size) * (actual - saving - np.diff(totals[cuts]))
                sizes += (excess / np.diff(cuts)).repeat(np.diff(cuts))
                continue
            mask = _find_merge_edges(cuts, edges, actual, is_section_edge, earliest, max_size)
            if not (penalties and mask.any()):
                break
            preference = preference - penalties.pop(0) * mask[1:-1]
        for index in range(1, len(spans)) if self.overlap else ():
            if not (is_section_edge[cuts[index]] or text.find_row_group(spans[index][0])):
                offsets = edges[cuts[index - 1] : cuts[index]].tolist()
                spans[index] = self._add_overlap(text, *spans[index], offsets, max_size)
        return explanation, [_build_chunk(text, span, headers) for span in spans]

    def _reserve_prefixes(
        self, text: ParsedText, edges: list[int], max_size: int
    ) -> tuple[dict[int, str], Float64Array]:
        """Return the table headers to repeat, by offset, and the size to reserve at each edge.

        A chunk that starts inside a table or code block has no overlap. It repeats the table's
        header instead, if that fits with its first unit.
        """
        headers: dict[int, str] = {}
        reserved_sizes = np.full(len(edges), self.overlap, np.float64)
        for group in text.units.row_groups:
            first, stop = bisect_left(edges, group.start + 1), bisect_left(edges, group.stop)
            reserved_sizes[first:stop] = 0
            header = text.source[group.start : group.header_stop]
            if not header or first == stop:
                continue
            header_size = self.measure(header) - self.measure("")
            if header_size > _MAX_HEADER_RATIO * max_size:
                continue
            for index in range(bisect_left(edges, group.header_stop), stop):
                row = text.source[edges[index] : edges[index + 1]]
                if row.strip() and self.measure(header + row) <= max_size:
                    headers[edges[index]], reserved_sizes[index] = header, header_size
        return headers, reserved_sizes

    def _add_overlap(
        self, text: ParsedText, start: int, stop: int, previous_edges: list[int], max_size: int
    ) -> tuple[int, int]:
        """Extend a span backwards by the units that fit, or else by words, or else by characters.

        `previous_edges` has the offsets of the previous chunk's units; the first is never repeated.
        The span never starts inside a table, a code block or a grapheme cluster.
        """
        source, last_edge = text.source, previous_edges[-1]

        def is_within_limits(offset: int) -> bool:
            overlap = self.measure(source[offset:start]) - self.measure("")
            return overlap <= self.overlap and self.measure(source[offset:stop]) <= max_size

        offsets = previous_edges[1:]
        if not (offsets and is_within_limits(offsets[-1])):
            clusters = GRAPHEME_CLUSTER.findall(source[last_edge:start])
            offsets = list(accumulate(map(len, clusters), initial=last_edge))[1:-1]
            word_starts = [offset for offset in offsets if _WORD_START.match(source, offset)]
            offsets = word_starts or offsets
        offsets = [
            offset
            for offset in offsets
            if not text.find_row_group(offset) and source[offset:start].strip()
        ]
        index = bisect_left(offsets, True, key=is_within_limits)
        return offsets[index] if index < len(offsets) else start, stop


def slice_units(text: ParsedText, start: int, stop: int) -> Chunk:
    """Return the units `start` to `stop` of `text`, with no overlap or size limit."""
    span = text.get_span(start, stop)
    source = text.source[slice(*span)]
    is_verbatim = text.markup in ("plain", "markdown")
    return Chunk(source, span, source if is_verbatim else text.get_readable_text(start, stop))


def map_chunks_to_source(
    text: ParsedText, plain_text: ParsedText, chunks: list[Chunk]
) -> tuple[ParsedText, list[Chunk]]:
    """Convert the offsets of `plain_text` and its `chunks` to offsets into the source of `text`.

    `plain_text` is `text.to_plain_text()`, after its oversized units were split.
    """
    units = plain_text.units
    render_content = partial(Content, plain_text.source, units.starts, units.row_groups)
    starts = [text.get_source_span(start, start)[0] for start in units.starts]
    units = units._replace(
        starts=starts, row_groups=text.units.row_groups, render_content=render_content, spans=()
    )
    chunks = [chunk._replace(span=text.get_source_span(*chunk.span)) for chunk in chunks]
    return replace(text, units=units), chunks


def _build_chunk(text: ParsedText, span: tuple[int, int], headers: dict[int, str]) -> Chunk:
    chunk_text = text.source[slice(*span)]
    content = headers.get(span[0], "") + chunk_text
    return Chunk(chunk_text, span, content, text.get_table_header(span[0]).rstrip())


def _find_earliest_starts(
    totals: Float64Array, reserved_sizes: Float64Array, is_section_edge: BoolArray, max_size: float
) -> Int64Array:
    """Return the earliest start for each stop, given the cumulative sizes `totals`.

    A chunk leaves free the `reserved_sizes` entry of its start, unless it starts a section.
    """
    section_starts = np.arange(len(totals) - 1) * is_section_edge[:-1]
    section_starts = np.maximum.accumulate(np.append(0, section_starts))
    # Every start after the earliest must be valid too.
    start_totals = np.minimum.accumulate((totals - reserved_sizes)[::-1])[::-1]
    earliest = start_totals.searchsorted(totals - max_size)
    section_fits = totals - totals[section_starts] <= max_size
    return np.where(section_fits, np.minimum(earliest, section_starts), earliest)


def _find_merge_edges(
    cuts: Int64Array, edges: Int64Array, sizes: Int64Array, is_section_edge: BoolArray,
    earliest: Int64Array, max_size: int,
) -> BoolArray:  # fmt: skip
    """Return a mask of the edges to penalize, given the current `cuts` and the chunks' `sizes`.

    If the chunks of long sections average under half of `max_size`, it selects every edge inside a
    section. Otherwise it selects each cut beside a fragment, if the merged chunk would fit.
    """
    lengths, sections = np.diff(edges[cuts]), is_section_edge[cuts[:-1]].cumsum()
    long_section_sizes = sizes[np.bincount(sections, sizes)[sections] > max_size]
    if long_section_sizes.sum() > 2 * max_size and long_section_sizes.mean() < max_size / 2:
        target_characters = max_size / 2 * lengths.sum() / sizes.sum()
        if target_characters <= _SUFFICIENT_MEAN_CHARACTERS:
            return ~is_section_edge
    is_fragment = (sizes < _FRAGMENT_RATIO * max_size) & (lengths < _FRAGMENT_CHARACTERS)
    mask = np.zeros(len(edges), np.bool_)
    mask[cuts[1:-1]] = (is_fragment[:-1] | is_fragment[1:]) & (earliest[cuts[2:]] <= cuts[:-2])
    return mask & ~is_section_edge
