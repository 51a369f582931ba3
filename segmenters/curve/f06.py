"""F06 and F06T (Ferret 2007, section 4)."""

from dataclasses import dataclass, replace

import numpy as np

from topicseg.core import Document, Segmentation
from topicseg.runtime.arrays import Float64Array, Int64Array
from topicseg.runtime.jit import compile_kernel
from topicseg.segmenters.base import Explanation
from topicseg.segmenters.curve.selector import MAX_WINDOW, Curve, CurveSystem, divide_or_zero
from topicseg.segmenters.curve.texttiling import WindowStatistics, compute_window_statistics
from topicseg.segmenters.parameters import define_parameter
from topicseg.segmenters.stages import cache_stage
from topicseg.segmenters.topics import NO_LINKS, TermLinks, TermTopics, TopicDiscovery


@dataclass(frozen=True)
class F06(CurveSystem):
    """Cohesion is the Dice coefficient of the window's two vocabularies (equation 1).

    The paper gives no window size; the default is ours.
    """

    window: int = define_parameter(4, "sentences on each side of a gap", 1, MAX_WINDOW)

    def curve(self, document: Document) -> Curve:
        """Return equation 1 at each gap of `document`."""
        statistics = _compute_statistics(document, self.window)
        return Curve(divide_or_zero(2 * statistics.shared_type_count, statistics.type_count))


@dataclass(frozen=True)
class F06T(TopicDiscovery, F06):
    """F06, plus the proportion of unshared words that are in the window's topics (equation 3)."""

    topic_threshold: float = define_parameter(0.1, "cosine of a topic with each side", 0, 1)

    def curve(self, document: Document) -> Curve:
        """Return the sum of equations 1 and 3 at each gap of `document`."""
        topics = self.find_topics(document)
        return compute_topical_curve(document, self.window, topics, self.topic_threshold)

    def _compute_explanation(self, document: Document, segment_count: int | None) -> Explanation:
        explanation = super()._compute_explanation(document, segment_count)
        return replace(explanation, topic_words=self.find_topics(document).list_words(document))

    def _compute_segmentation(self, document: Document, segment_count: int | None) -> Segmentation:
        return super()._compute_explanation(document, segment_count).segmentation


@cache_stage
def _compute_statistics(document: Document, window: int) -> WindowStatistics:
    terms, offsets = document.terms, document.offsets
    rows = compute_window_statistics(terms, offsets, document.vocabulary_size, window, 0)
    return WindowStatistics(*rows)


@cache_stage
def compute_topical_curve(
    document: Document, window: int, topics: TermTopics, topic_threshold: float,
    links: TermLinks = NO_LINKS, min_links: int = 1,
) -> Curve:  # fmt: skip
    """Return the sum of equations 1 and 3, over one denominator so that ties are exact.

    A word counts in equation 3 if its topic in `topics` has a cosine above `topic_threshold` with
    both sides of the `window`, or if it has `min_links` of the `links` to the opposite side.
    """
    statistics = _compute_statistics(document, window)
    norms = np.sqrt([statistics.left_squared_norm, statistics.right_squared_norm])
    thresholds = np.sqrt(topics.sizes) * topic_threshold
    related_counts = _count_related_words(
        document.terms, document.offsets, window, topics.labels, thresholds, norms,
        links.offsets, links.neighbours, min_links,
    )  # fmt: skip
    numerator = 2 * statistics.shared_type_count + related_counts
    return Curve(divide_or_zero(numerator, statistics.type_count))


@compile_kernel
def _count_related_words(
    terms: Int64Array, offsets: Int64Array, window: int, labels: Int64Array,
    thresholds: Float64Array, norms: Float64Array, link_offsets: Int64Array,
    neighbours: Int64Array, min_links: int,
) -> Float64Array:  # fmt: skip
    """Count, at each gap, the unshared words that a topic or links relate to the opposite side."""
    size = len(offsets) - 1
    related_counts = np.zeros(size - 1)
    last_seen = np.zeros((2, len(labels)), np.int64)  # the last gap at which a side had a term
    last_counted = np.zeros(len(labels), np.int64)
    topic_counts = np.zeros((2, len(thresholds) + 1))  # the last column is for label -1
    is_active = np.zeros(len(thresholds) + 1, np.bool_)
    for gap in range(1, size):
        edges = offsets[max(0, gap - window)], offsets[gap], offsets[min(size, gap + window)]
        topic_counts[:] = 0.0
        for side in range(2):
            for index in range(edges[side], edges[side + 1]):
                last_seen[side, terms[index]] = gap
                topic_counts[side, labels[terms[index]]] += 1.0
        for topic, threshold in enumerate(thresholds):
            is_left = topic_counts[0, topic] > threshold * norms[0, gap - 1]
            is_active[topic] = is_left & (topic_counts[1, topic] > threshold * norms[1, gap - 1])
        total = 0
        for side in range(2):
            for index in range(edges[side], edges[side + 1]):
                term, link_count = terms[index], 0
                is_candidate = (last_seen[1 - side, term] != gap) & (last_counted[term] != gap)
                is_topical = is_active[labels[term]]
                if len(neighbours) and is_candidate and not is_topical:
                    for link in range(link_offsets[term], link_offsets[term + 1]):
                        link_count += last_seen[1 - side, np.uint64(neighbours[link])] == gap
                        if link_count == min_links:
                            break
                total += is_candidate & (is_topical | (link_count == min_links))
                last_counted[term] = gap
        related_counts[gap - 1] = total
    return related_counts
