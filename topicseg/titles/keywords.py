"""Keyword extraction by tf-idf over a document's segments, and lexical change at boundaries."""

from functools import cached_property
from itertools import islice, permutations

import numpy as np
from numpy.typing import NDArray

from topicseg.core import Segmentation
from topicseg.runtime.arrays import Float64Array, Int64Array
from topicseg.runtime.jit import compile_nonallocating_kernel
from topicseg.titles.occurrences import IS_CAPITALIZED, TermOccurrences

_MAX_KEYWORDS = 5
_BOUNDARY_WINDOW = 5  # units on each side of a boundary
_UNSPACED_LANGUAGES = ("zh", "ja", "th", "lo", "km", "my")

type WordLists = list[tuple[str, ...]]
type _Ranges = tuple[Int64Array, Int64Array]  # a start and a stop for each segment, in occurrences


class TermCounts:
    """The term statistics of the segments of a document.

    Attributes:
        edges: The index of each segment's first term occurrence, then the number of occurrences.
        totals: The frequency of each term in the document.
        idf: Each term's inverse segment frequency, positive even for a term of every segment.
    """

    def __init__(self, occurrences: TermOccurrences, segmentation: Segmentation) -> None:
        document = occurrences.document
        self.occurrences, self.segmentation = occurrences, segmentation
        self.edges = document.offsets.take(segmentation.edges)
        table = np.zeros((3, document.vocabulary_size), np.int64)
        _count_terms(document.terms, self.edges, table)
        self.totals, self.idf = table[0], np.log(len(self.edges) / np.maximum(table[1], 1))

    def extract_keywords(self) -> WordLists:
        """Return the surface forms of each segment's terms of highest tf-idf, best first."""
        keywords, document = self._get_words(self._keyword_ranking), self.occurrences.document
        if document.language not in _UNSPACED_LANGUAGES:
            return keywords
        texts = ("\n".join(document.sentences[slice(*span)]) for span in self.segmentation.spans)
        return list(map(_join_compounds, keywords, texts, strict=True))

    def extract_key_terms(self) -> WordLists:
        """Return each segment's keywords as terms instead of surface forms."""
        document = self.occurrences.document
        rankings = (document.terms[row[row >= 0]] for row in self._keyword_ranking)
        return [tuple(document.vocabulary[term] for term in terms) for terms in rankings]

    def find_boundary_words(self) -> tuple[WordLists, WordLists]:
        """Return the words that end at each boundary, and the words that begin there.

        Such a word occurs within `_BOUNDARY_WINDOW` units on one side of the boundary, and nowhere
        in the segment on the other side.
        """
        units, offsets = self.segmentation.edges, self.occurrences.document.offsets
        previous, boundaries, following = self.edges[:-2], self.edges[1:-1], self.edges[2:]
        tail_starts = offsets[np.maximum(units[1:-1] - _BOUNDARY_WINDOW, units[:-2])]
        head_stops = offsets[np.minimum(units[1:-1] + _BOUNDARY_WINDOW, units[2:])]
        left, right = (previous, boundaries), (boundaries, following)
        return (
            self._get_words(self._rank_terms(left, (tail_starts, boundaries), right)),
            self._get_words(self._rank_terms(right, (boundaries, head_stops), left)),
        )

    @cached_property
    def _keyword_ranking(self) -> Int64Array:
        segments = starts, _ = self.edges[:-1], self.edges[1:]
        return self._rank_terms(segments, segments, (starts, starts))

    def _rank_terms(self, segments: _Ranges, windows: _Ranges, exclusions: _Ranges) -> Int64Array:
        """Return the terms of highest tf-idf in each of `windows` that are not in its exclusion.

        A term is given as its first uncapitalized occurrence in its segment, or else as its first.
        The shape is (window count, `_MAX_KEYWORDS`), and an empty cell is -1.
        """
        # A hapax legomenon is more likely noise than a topic word, so it has half the weight.
        weights, occurrences = self.idf * np.minimum(self.totals, 2), self.occurrences
        ranking = np.empty((len(segments[0]), _MAX_KEYWORDS + 1), np.int64)
        _fill_ranking(
            occurrences.document.terms, occurrences.features[IS_CAPITALIZED], weights,
            *segments, *windows, *exclusions, np.zeros((2, len(weights)), np.int64),
            np.empty(_MAX_KEYWORDS + 1), ranking,
        )  # fmt: skip
        return ranking[:, :-1]

    def _get_words(self, ranking: Int64Array) -> WordLists:
        is_filled = ranking >= 0
        words = iter(self.occurrences.get_surface_forms(ranking[is_filled]))
        return [tuple(islice(words, count)) for count in is_filled.sum(1).tolist()]


def _join_compounds(keywords: tuple[str, ...], text: str) -> tuple[str, ...]:
    """Join each one-character keyword to a keyword that it mostly adjoins in `text`.

    ICU splits a word that its dictionary lacks, as in 神经 and 元.
    """
    compounds: dict[str, str] = {}
    for parts in permutations(keywords, 2):
        if len(shorter := min(parts, key=len)) == 1 and compounds.keys().isdisjoint(parts):
            count = text.count(compound := "".join(parts))
            if count > 1 and 4 * count >= 3 * text.count(shorter):
                compounds |= {part: compound for part in parts if 2 * count > text.count(part)}
    return tuple(dict.fromkeys(compounds.get(word, word) for word in keywords))


@compile_nonallocating_kernel
def _count_terms(terms: Int64Array, edges: Int64Array, table: Int64Array) -> None:
    """Fill the zeroed rows of `table`: each term's frequency, segment count and last segment."""
    for segment in range(1, len(edges)):
        for index in range(edges[segment - 1], edges[segment]):
            term = terms[index]
            table[0, term] += 1
            table[1, term] += table[2, term] != segment
            table[2, term] = segment


@compile_nonallocating_kernel
def _fill_ranking(
    terms: Int64Array, is_capitalized: NDArray[np.uint8], weights: Float64Array,
    starts: Int64Array, stops: Int64Array, window_starts: Int64Array, window_stops: Int64Array,
    excluded_starts: Int64Array, excluded_stops: Int64Array, buffer: Int64Array,
    scores: Float64Array, ranking: Int64Array,
) -> None:  # fmt: skip
    """Insertion-sort the terms of each window into its row of `ranking`; a tie favours the term
    that the document introduces first. The last column receives the overflow.
    """
    counts, displayed = buffer[0], buffer[1]
    for row in range(len(ranking)):
        for index in range(starts[row], stops[row]):
            displayed[terms[index]] = index
        for index in range(stops[row] - 1, starts[row] - 1, -1):
            current = displayed[terms[index]]
            is_preferred = is_capitalized[index] <= is_capitalized[current]
            displayed[terms[index]] = index if is_preferred else current
        for index in range(window_starts[row], window_stops[row]):
            counts[terms[index]] += 1
        for index in range(excluded_starts[row], excluded_stops[row]):
            counts[terms[index]] = 0
        for rank in range(len(scores)):
            scores[rank], ranking[row, rank] = 0, -1
        for index in range(window_starts[row], window_stops[row]):
            term, rank = terms[index], _MAX_KEYWORDS
            score, counts[term] = counts[term] * weights[term], 0
            while rank and (
                score > scores[rank - 1]
                or (score == scores[rank - 1] > 0 and term < terms[ranking[row, rank - 1]])
            ):
                scores[rank], ranking[row, rank] = scores[rank - 1], ranking[row, rank - 1]
                rank -= 1
            scores[rank], ranking[row, rank] = score, displayed[term]
