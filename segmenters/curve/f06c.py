"""F06C: F06T with a co-occurrence network (the future work of Ferret 2007, section 7)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
lazy from scipy.sparse import csr_array

from topicseg.analyzers import ANALYZER_MODULES
from topicseg.core import Analyzer, Document, TopicsegError
from topicseg.runtime.cache import get_or_compute, hash_code, hash_path
from topicseg.runtime.filesystem import walk_directory
from topicseg.runtime.logging_setup import track_progress
from topicseg.segmenters.curve.f06 import F06T, compute_topical_curve
from topicseg.segmenters.curve.selector import Curve
from topicseg.segmenters.parameters import define_parameter
from topicseg.segmenters.stages import cache_stage
from topicseg.segmenters.topics import (
    NO_LINKS,
    TermLinks,
    TermTopics,
    TopicDiscovery,
    cluster_terms,
)
from topicseg.text.files import read_text
lazy from topicseg.formats import corpus_format, read_corpus

_PASSAGE_LENGTH = 20  # content words; consecutive passages overlap by half
_MIN_PASSAGE_COUNT = 6  # mutual information overestimates rare pairs
_MIN_STRENGTH = 0.15  # normalised pointwise mutual information

type Network = tuple[dict[str, int], Any]
"""Each term's index, and a sparse matrix of link strengths with a last, empty row for the rest."""


@dataclass(frozen=True)
class F06C(F06T):
    """F06T with links from a background corpus in its cohesion, its topic discovery, or both.

    The defaults are ours.
    """

    background: str | None = define_parameter(None, "corpus, text file or directory of texts")
    network_use: Literal["cohesion", "topics", "both"] = define_parameter(
        "both", "stage that uses the network"
    )
    least_links: int = define_parameter(2, "minimum links of a related word across the gap", 1)
    network_weight: float = define_parameter(15.0, "co-occurrences per link of strength 1", 0)

    @property
    def needs_background(self) -> bool:
        """Whether `background` must be set before segmenting."""
        return self.background is None

    def load_links(self, document: Document) -> TermLinks:
        """Return the background network restricted to the vocabulary of `document`.

        Raises `TopicsegError` if `background` is unset or empty, or `document` has no analyzer.
        """
        if self.background is None:
            raise TopicsegError(
                "f06c requires `background`; pass F06C(background=PATH), or use the open sources "
                "through topicseg.experiments.with_background(F06C(), language)"
            )
        return _extract_links(document, Path(self.background))

    def find_topics(self, document: Document) -> TermTopics:
        """Return the topics of `document`, or none if `network_use` is "cohesion"."""
        if self.network_use == "cohesion":
            return TermTopics(np.full(document.vocabulary_size, -1))
        discovery = self.extract_group(TopicDiscovery)
        return cluster_terms(document, discovery, self.load_links(document), self.network_weight)

    def curve(self, document: Document) -> Curve:
        """Return the curve of F06T for `document`, with linked words counted as topic words."""
        links = NO_LINKS if self.network_use == "topics" else self.load_links(document)
        topics = self.find_topics(document)
        return compute_topical_curve(
            document, self.window, topics, self.topic_threshold, links, self.least_links
        )


@cache_stage
def _extract_links(document: Document, background: Path) -> TermLinks:
    if document.analyzer is None:
        raise TopicsegError(
            "f06c analyzes `background` with `document.analyzer`, which is None; create the "
            "document with an analyzer"
        )
    indices, strengths = _load_network(background, cast(Any, document.analyzer), document.language)
    rows = [indices.get(term, len(indices)) for term in document.vocabulary]
    matrix = strengths[rows][:, rows]
    return TermLinks(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)


@lru_cache(maxsize=4)
def _load_network(background: Path, analyzer: Analyzer, language: str) -> Network:
    code = hash_code(*ANALYZER_MODULES, "topicseg.formats", __name__, type(analyzer).__module__)
    key = hash_path(background), analyzer, language, code
    return get_or_compute("networks", key, lambda: _build_network(background, analyzer, language))


def _build_network(background: Path, analyzer: Analyzer, language: str) -> Network:
    """Link the terms whose occurrences in passages have a high mutual information."""
    indices: dict[str, int] = {}
    passages = []
    for sentences in track_progress(_read_background(background), "background"):
        document = analyzer.analyze(sentences, language)
        mapping = [indices.setdefault(term, len(indices)) for term in document.vocabulary]
        terms = np.array(mapping, np.int64)[document.terms]
        starts = range(0, len(terms), _PASSAGE_LENGTH // 2)
        passages += [terms[start : start + _PASSAGE_LENGTH] for start in starts]
    if not passages:
        raise TopicsegError(f"`background` ({background}) contains no words; provide some text")
    terms, offsets = np.concatenate(passages), np.cumsum([0, *map(len, passages)])
    shape = len(passages), len(indices) + 1
    incidence = csr_array((np.ones(len(terms), np.int32), terms, offsets), shape)
    incidence.sum_duplicates()
    incidence.data[:] = 1  # a passage counts a term once
    marginal = incidence.sum(axis=0) / len(passages)
    pairs = (incidence.T @ incidence).tocoo()
    mask = (pairs.data >= _MIN_PASSAGE_COUNT) & (pairs.data < len(passages))
    mask &= pairs.row != pairs.col
    rows, columns, joint = pairs.row[mask], pairs.col[mask], pairs.data[mask] / len(passages)
    strengths = np.log(joint / (marginal[rows] * marginal[columns])) / -np.log(joint)
    mask = strengths >= _MIN_STRENGTH
    return indices, csr_array((strengths[mask], (rows[mask], columns[mask])), pairs.shape)


def _read_background(background: Path) -> Iterator[Sequence[str]]:
    """Iterate over the sentences of each corpus record, or the text of each file as one unit."""
    if corpus_format(background):
        return (record.sentences for record in read_corpus(background, need_reference=False))
    return ([read_text(path)] for path in walk_directory(background) if path.is_file())
