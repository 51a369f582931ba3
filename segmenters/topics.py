"""Topic discovery from a document's word co-occurrences (Ferret 2007, section 3).

Words are grouped by shared-nearest-neighbour (SNN) clustering; step numbers refer to Algorithm 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topicseg.core import Document
from topicseg.runtime.arrays import BoolArray, Float64Array, Int64Array
from topicseg.runtime.jit import compile_kernel
from topicseg.segmenters.parameters import Parameters, define_parameter
from topicseg.segmenters.stages import cache_stage


@dataclass(frozen=True, eq=False)
class TermTopics:
    """The topic of each term of a vocabulary. A label of -1 means no topic."""

    labels: Int64Array

    @property
    def sizes(self) -> Int64Array:
        """The number of terms in each topic."""
        return np.bincount(self.labels + 1)[1:]

    def list_words(self, document: Document) -> tuple[tuple[str, ...], ...]:
        """Return each topic's words, by decreasing frequency in `document`."""
        topics: list[list[str]] = [[] for _ in self.sizes]
        (terms,) = (self.labels >= 0).nonzero()
        terms = terms[(-np.bincount(document.terms)[terms]).argsort(kind="stable")]
        for term, label in zip(terms.tolist(), self.labels[terms].tolist(), strict=True):
            topics[label].append(document.get_term(term))
        return tuple(map(tuple, topics))


@dataclass(frozen=True, eq=False)
class TermLinks:
    """A weighted graph in CSR form: term i links to `neighbours[offsets[i]:offsets[i + 1]]`."""

    offsets: Int64Array
    neighbours: Int64Array
    strengths: Float64Array


NO_LINKS = TermLinks(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


class WordGraph(NamedTuple):
    """The directed nearest-neighbour graph of a document's n frequent terms."""

    terms: Int64Array  # vocabulary indices, in alphabetical order
    adjacency: BoolArray  # shape (n, n): whether the column is a nearest neighbour of the row


@dataclass(frozen=True)
class TopicDiscovery(Parameters):
    """The parameters of topic discovery.

    `neighbours`, `min_topic_size`, `min_frequency` and `span` have the published defaults. The
    paper gives no thresholds; ours are quantiles. `max_words` is ours: clustering is cubic in it.
    """

    neighbours: int = define_parameter(10, "nearest neighbours per word", 1, 1000)
    min_topic_size: int = define_parameter(3, "minimum words per topic", 1)
    strong_quantile: float = define_parameter(0.65, "strength threshold of a strong link", 0, 1)
    seed_quantile: float = define_parameter(0.7, "minimum strong-link count of a seed", 0, 1)
    noise_quantile: float = define_parameter(0.2, "strong-link count threshold of noise", 0, 1)
    join_quantile: float = define_parameter(0.5, "strength threshold for joining a seed", 0, 1)
    extend_quantile: float = define_parameter(0.5, "strength threshold for joining a topic", 0, 1)
    min_frequency: int = define_parameter(3, "minimum occurrences of a topic word", 1)
    span: int = define_parameter(15, "co-occurrence window, in content words", 2, 1000)
    rare_context: bool = define_parameter(False, "whether rare words are retained as context")
    max_words: int = define_parameter(2000, "maximum words to cluster, by frequency", 1, 10_000)

    def find_topics(self, document: Document) -> TermTopics:
        """Return the topic of each term in the vocabulary of `document`."""
        return cluster_terms(document, self.extract_group(TopicDiscovery))


def discover_topics(
    document: Document, discovery: TopicDiscovery | None = None
) -> tuple[tuple[str, ...], ...]:
    """Return the words of each topic of `document`, by decreasing frequency.

    `discovery` holds the parameters; None means the defaults.
    """
    return (discovery or TopicDiscovery()).find_topics(document).list_words(document)


@cache_stage
def cluster_terms(
    document: Document, settings: TopicDiscovery, links: TermLinks = NO_LINKS, weight: float = 0
) -> TermTopics:
    """Return the topic of each term of `document`. The arguments are `build_word_graph`'s."""
    terms, adjacency = build_word_graph(document, settings, links, weight)
    labels = np.full(document.vocabulary_size, -1)
    labels[terms] = cluster_graph(adjacency, settings)
    return TermTopics(labels)


def build_word_graph(
    document: Document, settings: TopicDiscovery, links: TermLinks = NO_LINKS, weight: float = 0
) -> WordGraph:
    """Return the sparsified similarity graph of `document` under `settings` (Figure 1).

    Each of the `links` adds `weight` times its strength to the co-occurrence count of its terms.
    """
    frequencies = np.bincount(document.terms)
    is_frequent = frequencies >= settings.min_frequency
    (candidates,) = (is_frequent | settings.rare_context).nonzero()
    by_frequency = candidates[(-frequencies[candidates]).argsort(kind="stable")]
    word_count = min(int(np.count_nonzero(is_frequent)), settings.max_words)
    words = sorted(by_frequency[:word_count].tolist(), key=document.get_term)
    context = by_frequency[: settings.max_words * 5 if settings.rare_context else word_count]
    context[:word_count] = words
    indices = np.full(len(frequencies), -1)
    indices[context] = np.arange(len(context))
    tokens = indices[document.terms]
    counts = _count_cooccurrences(tokens[tokens >= 0], word_count, len(context), settings.span)
    if len(links.neighbours):
        rows, columns = np.repeat(indices, np.diff(links.offsets)), indices[links.neighbours]
        mask = (rows >= 0) & (rows < word_count) & (columns >= 0)
        counts[rows[mask], columns[mask]] += weight * links.strengths[mask]
    adjacency = _find_nearest_neighbours(_compute_gram_matrix(counts), settings.neighbours)
    return WordGraph(context[:word_count], adjacency)


def cluster_graph(adjacency: BoolArray, settings: TopicDiscovery) -> Int64Array:
    """Return each word's topic, or -1, from the (n, n) nearest-neighbour matrix (steps 2 to 7)."""
    edges = adjacency | adjacency.T
    if not edges.any():
        return np.full(len(adjacency), -1)
    # Step 2: the strength of a link is the number of neighbours that its two words share.
    strengths = _compute_gram_matrix(adjacency.astype(np.float64)) * edges
    strong_threshold, join_threshold, extend_threshold = compute_quantiles(
        np.sort(strengths[edges])[::2],  # the matrix holds each link twice
        [settings.strong_quantile, settings.join_quantile, settings.extend_quantile],
    )
    # Steps 3 and 4: words with many strong links are seeds, and those with few are noise.
    degrees = (strengths > strong_threshold).sum(axis=1)
    levels = [settings.seed_quantile, settings.noise_quantile]
    seed_threshold, noise_threshold = compute_quantiles(np.sort(degrees), levels)
    (seeds,), is_eligible = (
        (degrees >= max(seed_threshold, 1)).nonzero(),
        degrees >= noise_threshold,
    )
    labels = _join_seeds(strengths, seeds, is_eligible, join_threshold)
    # Step 6: small topics are removed. The last cell of `new_labels` is for the label -1.
    (topics,) = (np.bincount(labels + 1)[1:] >= settings.min_topic_size).nonzero()
    new_labels = np.full(len(seeds) + 1, -1)
    new_labels[topics] = np.arange(len(topics))
    labels = new_labels[labels]
    return _extend_topics(strengths, edges, labels, len(topics), is_eligible, extend_threshold)


def compute_quantiles(sorted_values: np.ndarray, levels: list[float]) -> list[float]:
    """Return `np.quantile(sorted_values, levels)`, whose overhead would double the clustering."""
    last, quantiles = len(sorted_values) - 1, []
    for level in levels:
        index = int(level * last)
        low, high = sorted_values.item(index), sorted_values.item(min(index + 1, last))
        quantiles.append(low + (high - low) * (level * last - index))
    return quantiles


@compile_kernel
def _count_cooccurrences(
    tokens: Int64Array, word_count: int, context_count: int, span: int
) -> Float64Array:
    counts = np.zeros((word_count, context_count))
    for index, word in enumerate(tokens):
        if word < word_count:
            for other in range(max(0, index - span + 1), min(len(tokens), index + span)):
                counts[word, tokens[other]] += 1.0
            counts[word, word] = 0.0
    return counts


@compile_kernel
def _compute_gram_matrix(matrix: Float64Array) -> Float64Array:
    """Return `matrix @ matrix.T` without BLAS, whose threading overhead dominates at this size."""
    columns = matrix.T.copy()
    products = np.zeros((len(matrix), len(matrix)))
    for row in range(len(matrix)):
        for column in range(len(columns)):
            value = matrix[row, column]
            if value:
                for other in range(row + 1):
                    products[row, other] += value * columns[column, other]
        for other in range(row):
            products[other, row] = products[row, other]
    return products


@compile_kernel
def _find_nearest_neighbours(products: Float64Array, count: int) -> BoolArray:
    """Mark each word's `count` highest positive cosines (step 1). Ties go to the lower index."""
    size = len(products)
    adjacency = np.zeros((size, size), np.bool_)
    nearest, top_cosines = np.zeros(count + 1, np.int64), np.zeros(count + 1)
    squares, cosines = np.empty(size), np.empty(size)
    for word in range(size):
        squares[word] = products[word, word]
    for word in range(size):
        for other in range(size):
            cosines[other] = products[word, other] / np.sqrt(squares[word] * squares[other])
        cosines[word], top_cosines[:] = 0.0, 0.0
        for other, cosine in enumerate(cosines):
            if cosine > top_cosines[count - 1]:
                rank = count
                while rank > 0 and top_cosines[rank - 1] < cosine:
                    nearest[rank], top_cosines[rank] = nearest[rank - 1], top_cosines[rank - 1]
                    rank -= 1
                nearest[rank], top_cosines[rank] = other, cosine
        for rank in range(count):
            if top_cosines[rank] > 0:
                adjacency[word, nearest[rank]] = True
    return adjacency


@compile_kernel
def _join_seeds(
    strengths: Float64Array, seeds: Int64Array, is_eligible: BoolArray, threshold: float
) -> Int64Array:
    """Return each word's topic, or -1, from the links that are stronger than `threshold` (step 5).

    A topic is a connected component of seeds, numbered in order of its first seed. Another
    eligible word joins its most strongly linked seed.
    """
    labels, stack = np.full(len(strengths), -1), np.empty(len(seeds), np.int64)
    topic_count = 0
    for root in seeds:
        if labels[root] >= 0:
            continue
        labels[root], stack[0], stack_size = topic_count, root, 1
        while stack_size:
            stack_size -= 1
            node = stack[stack_size]
            for seed in seeds:
                if strengths[node, seed] > threshold and labels[seed] < 0:
                    labels[seed], stack[stack_size] = topic_count, seed
                    stack_size += 1
        topic_count += 1
    for word in range(len(labels)):
        if labels[word] < 0 and is_eligible[word]:
            best_strength = threshold
            for seed in seeds:
                if strengths[word, seed] > best_strength:
                    labels[word], best_strength = labels[seed], strengths[word, seed]
    return labels


@compile_kernel
def _extend_topics(
    strengths: Float64Array, edges: BoolArray, labels: Int64Array, topic_count: int,
    is_eligible: BoolArray, threshold: float,
) -> Int64Array:  # fmt: skip
    """Return `labels`, with each eligible unassigned word in the topic to which its links have the
    highest mean strength, if that exceeds `threshold` (step 7).
    """
    extended_labels = labels.copy()
    for word in range(len(labels)):
        if labels[word] < 0 and is_eligible[word]:
            sums = np.zeros((2, topic_count + 1))  # the last column is for the label -1
            for other in range(len(labels)):
                sums[0, labels[other]] += strengths[word, other]
                sums[1, labels[other]] += edges[word, other]
            best_strength = threshold
            for topic in range(topic_count):
                mean_strength = sums[0, topic] / max(sums[1, topic], 1.0)
                if mean_strength > best_strength:
                    extended_labels[word], best_strength = topic, mean_strength
    return extended_labels
