"""Joint inference of segments and their topics. See docs/systems.md for the model."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from topicseg.core import Document, Segmentation
from topicseg.runtime.arrays import Float64Array, Int64Array
from topicseg.runtime.parallel import limit_blas_threads
from topicseg.segmenters.base import Explanation
from topicseg.segmenters.decoding import DecodingConstraints
from topicseg.segmenters.embedding.encoder import MAX_EMBEDDED_SENTENCES, EmbeddingParameters
from topicseg.segmenters.probabilistic import ProbabilisticSystem
from topicseg.segmenters.recurring.inference import (
    Posterior,
    SamplerSettings,
    infer_posterior,
    load_weights,
)
from topicseg.segmenters.stages import cache_system_stage

_MIN_TOPIC_COSINE = 0.35  # two term vectors at least this similar have the same topic
_VECTOR_TERM_COUNT = 30
_MAX_POSTINGS = 50  # most recent vectors indexed per term; keeps the linking linear
_MIN_EXCLUSIVITY = 0.9  # fraction of a topic word's occurrences that are in its topic


@dataclass(frozen=True)
class Recurring(SamplerSettings, ProbabilisticSystem):
    """A Bayesian model of segments whose topics may recur, using only the document's words."""

    MAX_SENTENCES: ClassVar[int] = 1_000_000
    trained_on: ClassVar[str] = "two-source dev splits; collages of four train splits"

    def probabilities(self, document: Document) -> Float64Array:
        """Return the boundary posterior for the n sentences of `document`, shape (n - 1,)."""
        return self._infer_posterior(document).probabilities

    def explain_with_constraints(
        self, document: Document, segment_count: int | None, limits: DecodingConstraints
    ) -> Explanation:
        """Segment `document` under the constraints, and add segment topics and topic words."""
        posterior = self._infer_posterior(document)
        explanation = self.decode_probabilities(posterior.probabilities, segment_count, limits)
        topics = _assign_topics(document, explanation.segmentation, posterior.topics)
        words = _list_topic_words(document, explanation.segmentation, topics)
        return replace(explanation, topic_words=words, segment_topics=tuple(topics))

    def _compute_segmentation(self, document: Document, segment_count: int | None) -> Segmentation:
        return self.decode_probabilities(self.probabilities(document), segment_count).segmentation

    @cache_system_stage("detail", "max_length")
    def _infer_posterior(self, document: Document) -> Posterior:
        return infer_posterior(document, None, load_weights("recurring"), self)


@dataclass(frozen=True)
class RecurringEmbed(EmbeddingParameters, Recurring):
    """`Recurring`, with a Gaussian likelihood of the sentence embeddings added."""

    MAX_SENTENCES: ClassVar[int] = MAX_EMBEDDED_SENTENCES

    @cache_system_stage("detail", "max_length")
    def _infer_posterior(self, document: Document) -> Posterior:
        vectors = self.embed_document(document)
        with limit_blas_threads():
            return infer_posterior(document, vectors, load_weights("recurring_embed"), self)


def _assign_topics(
    document: Document, segmentation: Segmentation, sentence_topics: Int64Array
) -> list[int]:
    """Return each segment's topic, numbered in order of appearance.

    Segments are grouped by the majority of their `sentence_topics`. Those labels are local to a
    window, and -1 where recurrence is unlikely, so the groups are then linked by term cosine.
    """
    spans = segmentation.spans
    groups: dict[int, list[int]] = defaultdict(list)
    for index, (start, stop) in enumerate(spans):
        [(topic, _)] = Counter(sentence_topics[start:stop].tolist()).most_common(1)
        groups[topic if topic >= 0 else -1 - index].append(index)
    idf = np.log1p(len(document) / np.bincount(document.terms).clip(1))
    postings: dict[int, deque[tuple[int, float]]] = defaultdict(lambda: deque(maxlen=_MAX_POSTINGS))
    topics, topic_count = [0] * len(segmentation), 0
    for members in groups.values():
        terms = np.concatenate([document.span_terms(*spans[member]) for member in members])
        cosines: dict[int, float] = defaultdict(float)
        for term, weight in _build_term_vector(terms, idf):
            for other, other_weight in postings[term]:
                cosines[other] += weight * other_weight
            postings[term].append((members[0], weight))
        nearest = max(cosines, key=cosines.__getitem__, default=None)
        is_new = nearest is None or cosines[nearest] < _MIN_TOPIC_COSINE
        for member in members:
            topics[member] = topic_count if nearest is None or is_new else topics[nearest]
        topic_count += is_new
    return topics


def _build_term_vector(terms: Int64Array, idf: Float64Array) -> list[tuple[int, float]]:
    """Return the (term, weight) pairs of highest TF-IDF in `terms`, normalised to unit length."""
    distinct_terms, counts = np.unique(terms, return_counts=True)
    weights = counts * idf[distinct_terms]
    top = np.argsort(-weights, kind="stable")[:_VECTOR_TERM_COUNT]
    normalised = weights[top] / np.linalg.norm(weights[top])
    return list(zip(distinct_terms[top].tolist(), normalised.tolist(), strict=True))


def _list_topic_words(
    document: Document, segmentation: Segmentation, topics: list[int]
) -> tuple[tuple[str, ...], ...]:
    """Return the repeated terms that are nearly exclusive to each topic, most frequent first."""
    words: list[list[str]] = [[] for _ in range(max(topics) + 1)]
    token_topics = np.repeat(topics, np.diff(document.offsets[segmentation.edges]))
    pairs, counts = np.unique(document.terms * len(words) + token_topics, return_counts=True)
    terms, labels = np.divmod(pairs, len(words))
    is_exclusive = counts >= _MIN_EXCLUSIVITY * np.bincount(document.terms)[terms]
    selected = np.flatnonzero((counts > 1) & is_exclusive)
    selected = selected[np.argsort(-counts[selected], kind="stable")]
    for term, topic in zip(terms[selected].tolist(), labels[selected].tolist(), strict=True):
        words[topic].append(document.vocabulary[term])
    return tuple(map(tuple, words))
