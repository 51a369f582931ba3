"""The segmentation pipeline: parse, analyze, and decode with the layout."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from topicseg import segmenters
from topicseg.analyzers import analyze_lazily, analyze_together, create_analyzer
from topicseg.core import Analyzer, Document, TopicsegError
from topicseg.pipeline.arguments import (
    InputUnits,
    create_segmenter,
    create_size_limits,
    parse_units,
    set_detail,
    validate_integers,
    validate_title_options,
)
from topicseg.pipeline.background import with_background
from topicseg.pipeline.chunking import ChunkSizeLimits, map_chunks_to_source
from topicseg.pipeline.inputs import Input
from topicseg.pipeline.result import SegmentedText
from topicseg.pipeline.structure import score_structure
from topicseg.pipeline.unit_splitting import split_oversized_units
from topicseg.runtime.errors import add_error_context
from topicseg.segmenters import DEFAULT_SYSTEM, Explanation, Segmenter
from topicseg.segmenters.adapter import SegmenterAdapter
from topicseg.segmenters.base import System
from topicseg.segmenters.decoding import NO_CONSTRAINTS, DecodingConstraints
from topicseg.segmenters.probabilistic import ProbabilisticSystem
from topicseg.segmenters.registry import get_system_name
from topicseg.segmenters.stages import StageResults, enable_stage_cache
from topicseg.text import ParsedText, TextParser
from topicseg.text.language import detect_language
from topicseg.titles.llm import Titler, create_titler

type _Decoder = Callable[[int | None, DecodingConstraints], Explanation]


class Pipeline:
    """A validated set of segmentation options, which can be applied to many texts.

    `segment_text` documents the parameters, except these:

    Args:
        content_markups: The markups whose chunks hold and count only the content, as those of HTML
            always do, while their spans index the source.
        needs_evidence: If False, a result may lack the system's scores, curve and topic words.
    """

    def __init__(
        self,
        method: str | Segmenter | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        language: str | None = None,
        unit: str | None = None,
        markup: str | None = None,
        strip_markup: bool = False,
        segment_count: int | None = None,
        max_units: int | None = None,
        analyzer: str | Analyzer | None = None,
        detail: float | None = None,
        structure: bool = True,
        max_chars: int | None = None,
        max_tokens: int | None = None,
        tokenizer: Any = None,
        min_chars: int | None = None,
        overlap: int = 0,
        titler: str | Titler | None = None,
        titles: bool = True,
        content_markups: Collection[str] = (),
        needs_evidence: bool = True,
    ) -> None:
        """Create the segmenter and the analyzer. Raises `TopicsegError` for an invalid option."""
        self.segmenter = create_segmenter(DEFAULT_SYSTEM if method is None else method, settings)
        adapter = SegmenterAdapter(self.segmenter)
        self.method = get_system_name(adapter.definition)
        if detail is not None:
            self.segmenter = set_detail(self.segmenter, detail, self.method)
        has_size_limit = bool(max_chars or max_tokens or min_chars)
        self.parser = TextParser(language, unit, markup, strip_markup, has_size_limit)
        validate_integers(1, segment_count=segment_count, max_units=max_units)
        self.segment_count, self.max_units = segment_count, max_units
        self.analyzer = create_analyzer(analyzer) if isinstance(analyzer, str | None) else analyzer
        self.size_limits = create_size_limits(max_chars, max_tokens, tokenizer, min_chars, overlap)
        validate_title_options(titles, titler)
        self.structure, self.titles, self.titler = structure, titles, create_titler(titler)
        self.content_markups = {"html", *content_markups}
        # The evidence of other systems may include the segments' topics, which every format shows.
        has_topics = not adapter.is_builtin or isinstance(self.segmenter, ProbabilisticSystem)
        self._needs_evidence = needs_evidence or has_topics

    def segment_text(self, text: str | InputUnits, id: str = "text") -> SegmentedText:
        """Segment a string, or a list of units or cues, as the function `segment_text` does."""
        units, layout = ((text,), None) if isinstance(text, str) else parse_units(text)
        if not any(unit.removeprefix("\ufeff").strip() for unit in units):
            return SegmentedText.empty(self.method, id, self.parser.language or "en", self.titles)
        if layout is None:
            return self.segment(Input(id, id, units[0]))
        language = self.parser.language or detect_language("\n".join(units))
        return self.segment(Input(id, id, ParsedText.from_units(id, language, units, layout)))

    def segment(self, source: Input) -> SegmentedText:
        """Segment one document from `topicseg.pipeline.inputs.read_inputs`.

        Raises `TopicsegError`, prefixed with the document's location, if it cannot be read, parsed
        or segmented.
        """
        if isinstance(source.content, TopicsegError):
            raise source.content
        with add_error_context(source.location):
            result = self._segment_parsed(self._parse_content(source.content, source.id))
        return result if self.titles else replace(result, has_titles=False)

    def segment_batch(self, sources: Sequence[Input]) -> list[SegmentedText | TopicsegError]:
        """Return the result of `segment` for each of `sources`, or the error that it raises.

        For short documents this is faster than separate calls: their words are analyzed in one
        pass, and each step runs on all of them while its code is in the processor's cache.
        """
        sources = list(map(self._parse_source, sources))
        texts = [source.content for source in sources if isinstance(source.content, ParsedText)]
        language = texts[0].language if texts else "en"
        prose = {text.id: text.units.prose for text in texts if text.language == language}
        results: list[SegmentedText | TopicsegError] = []
        with analyze_together({} if self.size_limits else prose, language):  # these split units
            for source in sources:
                try:
                    results.append(self.segment(source))
                except TopicsegError as error:
                    results.append(error)
        return results

    def _parse_source(self, source: Input) -> Input:
        """Return `source` with its content parsed, or replaced by the error from parsing it."""
        if not isinstance(source.content, str):
            return source
        try:
            with add_error_context(source.location):
                return source._replace(content=self._parse_content(source.content, source.id))
        except TopicsegError as error:
            return source._replace(content=error)

    def _parse_content(self, content: str | ParsedText, id: str) -> ParsedText:
        if not isinstance(content, str):
            return content if content.id == id else replace(content, id=id)
        with add_error_context("by a low estimate of its size"):
            min_unit_count = self.parser.estimate_min_unit_count(content, id)
            # Just below the limit of all systems, the remedy depends on the exact count.
            if not 0.7 * System.MAX_SENTENCES < min_unit_count <= System.MAX_SENTENCES:
                segmenters.validate_request(self.segmenter, min_unit_count, None, self.max_units)
        return self.parser.parse(content, id)

    def _segment_parsed(self, text: ParsedText) -> SegmentedText:
        # A corpus has no markup, and retains the system's own boundaries.
        uses_structure = self.structure and text.markup is not None
        if self.size_limits:
            return self._split_into_chunks(text, self.size_limits, uses_structure)
        document, constraints = self._analyze_text(text), NO_CONSTRAINTS
        # The `all` baseline must output every unit.
        if uses_structure and self.method != "all" and (scores := score_structure(document)).any():
            constraints = DecodingConstraints(preference=scores)
        if self._needs_evidence or self.max_units or constraints is not NO_CONSTRAINTS:
            explanation = self._create_decoder(document)(self.segment_count, constraints)
        else:
            segmenter = with_background(self.segmenter, document.language)
            explanation = Explanation(segmenters.segment(segmenter, document, self.segment_count))
        return SegmentedText(self.method, text, document, explanation, self.titler, self.segmenter)

    def _split_into_chunks(
        self, text: ParsedText, limits: ChunkSizeLimits, uses_structure: bool
    ) -> SegmentedText:
        target = text.to_plain_text() if text.markup in self.content_markups else text
        max_size = limits.max_size or len(target.source)
        sized = split_oversized_units(target, limits.measure, max_size, max_size - limits.overlap)
        document = self._analyze_text(sized.text)
        if uses_structure:
            np.copyto(sized.preference, score_structure(document), where=sized.preference == 0)
        decode = partial(self._create_decoder(document), self.segment_count)
        merge_small = self.segment_count is None and getattr(self.segmenter, "detail", 0) <= 0
        explanation, chunks = limits.decode_chunks(sized, decode, merge_small)
        if target is not text:
            text, chunks = map_chunks_to_source(text, sized.text, chunks)
        else:
            text = sized.text
            if text.units.layout.times and text.markup not in (None, "plain"):
                pairs = zip(chunks, explanation.segmentation.spans, strict=True)
                chunks = [
                    chunk._replace(content=text.get_readable_text(*units)) for chunk, units in pairs
                ]
        return SegmentedText(
            self.method, text, document, explanation, self.titler, self.segmenter, chunks
        )

    def _analyze_text(self, text: ParsedText) -> Document:
        segmenters.validate_request(self.segmenter, len(text), self.segment_count, self.max_units)
        layout = text.units.layout
        if not self.structure:
            layout = replace(layout, paragraphs=None, headings=())
        return analyze_lazily(self.analyzer, text.units.prose, text.language, text.id, layout)

    def _create_decoder(self, document: Document) -> _Decoder:
        """Return a function that segments `document`, reusing the system's intermediate results."""
        segmenter, stages = with_background(self.segmenter, document.language), StageResults()

        def decode_document(count: int | None, constraints: DecodingConstraints) -> Explanation:
            with enable_stage_cache(stages):
                return segmenters.explain(segmenter, document, count, self.max_units, constraints)

        return decode_document
