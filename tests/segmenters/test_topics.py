import random

import numpy as np
import pytest

from topicseg import Document, TopicsegError
from topicseg.analyzers import Lemmas
from topicseg.segmenters import F06, F06C, TopicDiscovery, discover_topics
from topicseg.segmenters.topics import build_word_graph, cluster_graph, compute_quantiles


def make_two_theme_document():
    rng = random.Random(0)
    themes = [[f"{theme}{number}" for number in range(30)] for theme in "ab"]
    return Document.from_terms(rng.choices(themes[row // 8 % 2], k=12) for row in range(64))


def test_discover_topics_separates_and_covers_both_themes():
    themes = [{word[0] for word in topic} for topic in discover_topics(make_two_theme_document())]
    assert {frozenset(theme) for theme in themes} == {frozenset("a"), frozenset("b")}


@pytest.mark.parametrize("rare_context", [False, True])
def test_build_word_graph_links_nearest_neighbours(rare_context):
    document = make_two_theme_document()
    settings = TopicDiscovery(min_frequency=12, span=5, neighbours=4, rare_context=rare_context)
    is_frequent = np.bincount(document.terms) >= 12
    tokens = document.terms if rare_context else document.terms[is_frequent[document.terms]]
    counts = np.zeros((len(is_frequent), len(is_frequent)))
    for distance in range(1, 5):
        np.add.at(counts, (tokens[:-distance], tokens[distance:]), 1)
    counts = (counts + counts.T) * (1 - np.eye(len(counts)))
    graph = build_word_graph(document, settings)
    assert set(graph.terms) == set(np.flatnonzero(is_frequent))
    products = counts[graph.terms] @ counts[graph.terms].T
    cosines = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    np.fill_diagonal(cosines, 0)
    for is_neighbour, row in zip(graph.adjacency, cosines, strict=True):
        assert set(np.flatnonzero(is_neighbour)) == set(np.argsort(-row, kind="stable")[:4])


def test_cluster_graph_finds_cliques_and_drops_noise():
    groups = np.repeat([0, 1, 2], [5, 5, 2])
    adjacency = (groups[:, None] == groups) & ~np.eye(12, dtype=bool)
    settings = TopicDiscovery(strong_quantile=0, join_quantile=0)
    assert cluster_graph(adjacency, settings).tolist() == [0] * 5 + [1] * 5 + [-1] * 2
    strict_settings = TopicDiscovery(strong_quantile=0, join_quantile=0, min_topic_size=6)
    assert cluster_graph(adjacency, strict_settings).tolist() == [-1] * 12


def test_compute_quantiles_matches_numpy():
    values, levels = np.array([7, 1, 3, 3, 10]), [0, 0.2, 0.65, 1]
    assert compute_quantiles(np.sort(values), levels) == pytest.approx(np.quantile(values, levels))


def test_f06c_links_unrepeated_words_through_background(tmp_path):
    pets, money = "cat kitten mouse fur paw whisker", "bank loan rate debt coin credit"
    (tmp_path / "pets.txt").write_text(f"{pets}. " * 20)
    (tmp_path / "money.txt").write_text(f"{money}. " * 20)
    document = Lemmas().analyze(f"{pets} {money}".split(), "en")
    assert F06().segment(document).lengths == (12,)
    linked = F06C(background=str(tmp_path), network_use="cohesion", least_links=1)
    assert linked.segment(document).lengths == (6, 6)
    settings = TopicDiscovery(min_frequency=1, span=2, neighbours=5)
    graph = build_word_graph(document, settings, linked.load_links(document), weight=5)
    is_pet = graph.terms < 6
    assert (graph.adjacency == (is_pet[:, None] == is_pet) & ~np.eye(12, dtype=bool)).all()


def test_f06c_requires_background():
    with pytest.raises(TopicsegError, match="with_background"):
        F06C().segment(make_two_theme_document())
