"""A prepared system's predictions: computed, or read from the prediction cache."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from topicseg import segmenters
from topicseg.analyzers import ANALYZER_MODULES, analyze_record, create_analyzer
from topicseg.core import Analyzer, Document, Example, Record, Segmentation, TopicsegError
from topicseg.experiments.evaluation.prediction_cache import PredictionCache, hash_state
from topicseg.experiments.evaluation.signature import hash_named_files
from topicseg.experiments.evaluation.tuning import (
    SystemSpec,
    TuningResult,
)
from topicseg.experiments.scoring import (
    DEFAULT_CONVENTIONS,
    Conventions,
    format_ids,
    score_document,
)
from topicseg.formats import SegmentationRecord
from topicseg.pipeline.background import with_background
from topicseg.pipeline.result import SegmentedText, format_count
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.cache import compute_hash, hash_code
from topicseg.runtime.errors import add_error_context
from topicseg.segmenters import ProbabilisticSystem
from topicseg.segmenters.adapter import SegmenterAdapter
from topicseg.segmenters.base import Explanation, InvalidPredictionError, measure_usage
from topicseg.segmenters.stages import StageResults, enable_stage_cache
from topicseg.text import ParsedText

NO_DATA, UNKNOWN_DATA = "nothing", "not known"


@dataclass(frozen=True, eq=False)
class RunOptions:
    """The options that all systems of a run share.

    Attributes:
        jobs: The number of processes for the test documents; None uses every core.
        use_cache: If False, stored predictions are recomputed and replaced.
        metric: The score that tuning optimizes.
        segment_bounds: Whether tuning requires half to twice the reference's number of segments.
        on_invalid: "no-cut" scores an invalid prediction as one segment; "error" rejects it.
        score_titles: Whether predicted segments are given titles, for the scores of titles.
        score_topics: Whether discovered topics are scored against the documents' sources.
        examples: If not None, `get_example` retains its results in this dictionary.
        stages: If not None, the systems' intermediate results are retained here for later runs.
    """

    analyzer: Analyzer = field(default_factory=create_analyzer)
    conventions: Conventions = DEFAULT_CONVENTIONS
    jobs: int | None = 1
    use_cache: bool = True
    metric: str = "pk"
    segment_bounds: bool = True
    on_invalid: str = "error"
    score_titles: bool = False
    score_topics: bool = False
    examples: dict[Record, LazyExample] | None = None
    stages: StageResults | None = None

    @cached_property
    def analyzer_key(self) -> str | None:
        """A hash of the analyzer's parameters and code, or None if it cannot be hashed."""
        inputs = hash_named_files(self.analyzer), hash_code(*ANALYZER_MODULES)
        return (state := hash_state(self.analyzer)) and compute_hash(state, inputs)

    def get_example(self, record: Record) -> LazyExample:
        """Return the entry of `examples` for `record`, or else a new one."""
        examples = {} if self.examples is None else self.examples
        if (item := examples.get(record)) is None:
            item = examples[record] = LazyExample(record, self.analyzer, self.analyzer_key)
        return item

    def replace_examples(self, examples: Mapping[Record, Example]) -> RunOptions:
        """Return a copy that retains its examples, starting with the analyzed `examples`."""
        options = replace(self, examples={})
        for record, example in examples.items():
            options.get_example(record).example = example
        return options


@dataclass(eq=False)
class LazyExample:
    """A record that is analyzed at most once, and only if a system misses the cache."""

    record: Record
    analyzer: Analyzer
    analyzer_key: str | None

    @cached_property
    def example(self) -> Example:
        return analyze_record(self.analyzer, self.record)

    @cached_property
    def reference(self) -> SegmentationRecord:
        return SegmentationRecord.from_record(self.record)

    def score_segmentation(
        self, segmentation: Segmentation, options: RunOptions
    ) -> dict[str, float]:
        """Return every score of a system's `segmentation` of the record, by column name."""
        record, titles = self.record, tuple[str, ...]()
        if options.score_titles and any(record.titles):
            text = ParsedText.from_units(
                record.id, record.language, record.sentences, record.layout
            )
            titles = tuple(
                SegmentedText("", text, self.example.document, Explanation(segmentation)).titles
            )
        hypothesis = SegmentationRecord(segmentation, titles=titles)
        return score_document(self.reference, hypothesis, options.conventions)

    @cached_property
    def cache_key(self) -> str:
        """A hash of all that a system sees of the record, which excludes the reference."""
        record = self.record
        visible = record.id, record.language, record.sentences, record.layout
        return compute_hash(visible, self.analyzer_key)


class Prediction(NamedTuple):
    segmentation: Segmentation
    probabilities: Float64Array | None = None
    topic_words: Sequence[Sequence[str]] | None = None
    is_reused: bool = False
    usage: Mapping[str, int] = frozendict()
    """A remote system's requests and tokens."""
    error: str = ""
    """Why there is no valid prediction, in which case `segmentation` is one segment."""


def reject_invalid_predictions(errors: Mapping[str, str], options: RunOptions) -> None:
    """Raise TopicsegError for `errors`, causes by document id, unless `options` allow them."""
    if errors and options.on_invalid == "error":
        raise TopicsegError(
            f"no valid prediction for {format_count(len(errors), 'document')} "
            f"({format_ids(list(errors))}); the first cause: "
            f"{next(iter(errors.values()))}. Valid predictions are cached, so run again to retry "
            'these, or pass `on_invalid="no-cut"` to score each as one segment'
        )


class Provenance(NamedTuple):
    """The data that a system was trained and tuned on, and what tuning selected."""

    trained_on: str = NO_DATA
    tuned_on: str = NO_DATA
    tuning: TuningResult = TuningResult()


@dataclass(frozen=True, eq=False)
class PreparedSystem:
    """A system in its final state. Its predictions are cached if it has a `cache` and a `key`."""

    spec: SystemSpec
    adapter: SegmenterAdapter
    cache: PredictionCache | None = None
    key: str | None = None
    provenance: Provenance = Provenance()  # noqa: RUF009 - immutable
    _language_systems: dict[str, Any] = field(default_factory=dict, init=False)
    _language_keys: dict[str, str] = field(default_factory=dict, init=False)

    def get_segment_count(self, record: Record) -> int | None:
        """Return the number of segments to request for `record`, if any."""
        return len(record.reference) if self.spec.count_given else self.spec.segment_count

    def get_language_system(self, language: str) -> Any:
        """Return the system with the default background for `language`, if it needs one."""
        if language not in self._language_systems:
            self._language_systems[language] = with_background(self.adapter.system, language)
        return self._language_systems[language]

    def get_language_key(self, language: str) -> str:
        """Extend `key` with the pretrained models and the background used for `language`."""
        if language not in self._language_keys:
            adapter = SegmenterAdapter(self.get_language_system(language))
            resources = adapter.get_model_revisions([language]), adapter.get_attribute("background")
            self._language_keys[language] = compute_hash(self.key, resources)
        return self._language_keys[language]

    def predict_document(
        self, item: LazyExample, with_probabilities: bool = False, with_topics: bool = False
    ) -> Prediction:
        """Return the stored prediction for `item`, or compute and store it.

        `with_probabilities` and `with_topics` add that evidence, if the system provides it.
        """
        record = item.record
        count = self.get_segment_count(record)
        with_scores = with_probabilities and isinstance(self.adapter.system, ProbabilisticSystem)
        is_builtin = self.spec.adapter.is_builtin
        # A user's code gets its own stages, as it may modify the arrays of a built-in system.
        stage_scope = nullcontext() if is_builtin else enable_stage_cache()
        with add_error_context(f"document {record.id!r}"), stage_scope:
            system = self.get_language_system(record.language)
            compute = partial(_compute_prediction, system, count, with_scores, with_topics)
            if self.cache is None or self.key is None:
                return compute(item.example.document)
            request = item.cache_key, count, with_scores, with_topics
            key = compute_hash(self.get_language_key(record.language), request)
            if (stored := self.cache.load_value(key)) is not None:
                probabilities = np.array(stored["probabilities"]) if with_scores else None
                segmentation = Segmentation(stored["segments"])
                topic_words, usage = stored.get("topics"), stored.get("usage", {})
                return Prediction(segmentation, probabilities, topic_words, True, usage)
            document = item.example.document
            with nullcontext() if is_builtin else self.cache.track_files():
                prediction = compute(document)
        entry: dict[str, Any] = {"id": record.id, "segments": prediction.segmentation.lengths}
        if prediction.probabilities is not None:
            entry["probabilities"] = prediction.probabilities.tolist()
        if prediction.topic_words is not None:
            entry["topics"] = prediction.topic_words
        if prediction.usage:
            entry["usage"] = prediction.usage
        if not prediction.error:
            self.cache.store_value(key, entry)
        return prediction


def _compute_prediction(
    system: Any, count: int | None, with_scores: bool, with_topics: bool, document: Document
) -> Prediction:
    with measure_usage() as usage:
        try:
            if not (with_scores or with_topics):
                return Prediction(segmenters.segment(system, document, count), usage=usage)
            evidence = segmenters.explain(system, document, count)
        except InvalidPredictionError as error:
            return Prediction(Segmentation([len(document)]), usage=usage, error=str(error))
    has_topics = with_topics and (
        evidence.segment_topics or isinstance(system, segmenters.TopicDiscovery)
    )
    probabilities = np.asarray(evidence.scores, np.float64) if with_scores else None
    topic_words = evidence.topic_words if has_topics else None
    return Prediction(evidence.segmentation, probabilities, topic_words, usage=usage)
