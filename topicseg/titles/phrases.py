"""Keyphrase ranking: the candidate titles of each segment.

A phrase is a run of up to three terms. Its score adds their salience (frequency, first position and
inverse segment frequency) to features that suggest a complete noun phrase: the tags of its terms,
the roles of its neighbours, and whether the document repeats it. The weights are ours, tuned on the
training split of `podcasts` and on development splits of prose and speech.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from topicseg.runtime.arrays import Float32Array, Float64Array, Int64Array
from topicseg.runtime.jit import compile_nonallocating_kernel
from topicseg.titles.keywords import TermCounts
from topicseg.titles.occurrences import AFTER, BEFORE, FORM, IS_CAPITALIZED, JOINERS
from topicseg.titles.word_classes import Role, Tag, combine_tags, load_word_classes

_MAX_TERMS, _MAX_CHARACTERS, _MAX_CANDIDATES = 3, 60, 100
_POSITION_DECAY = 12  # a segment tends to name its subject within this many terms
# The rest of SHA-256 or os.path, but not a citation mark. From U+0E00, scripts may lack spaces, so
# \w would overrun a word.
_COMPOUND_PART = re.compile(
    r"(?:(?!(?<=[a-z]{2})\.\d+(?!\S))[-_.][^\W¹²³\u0e00-\u1dff\u2070-\U0010ffff]{1,20}){1,3}"
)

# fmt: off
# The score of a term by its tag: as a whole phrase; as the last term; directly before another term;
# directly after a noun, in a pair that is not repeated; and directly after the phrase.
_ALONE, _HEAD, _MODIFIER, _AFTER_NOUN, _OMITTED = range(5)
_TAG_SCORES = np.array([
    [ 0.0,  0.0,  0.0,  0.0, -0.4],  # noun
    [ 0.0,  0.0, -3.0,  0.0, -0.4],  # plural
    [ 0.4,  0.0,  0.2,  0.0, -0.4],  # name
    [-0.8,  0.0,  0.0,  0.0, -0.4],  # common
    [-7.0, -1.0, -1.0,  0.0, -0.4],  # generic
    [-0.8, -0.4, -0.6, -1.8,  0.0],  # gerund
    [-9.0, -8.0, -0.8, -2.0,  0.0],  # participle
    [-9.0, -8.0,  0.0, -1.0,  0.0],  # adjective
    [-9.0, -9.0, -2.5, -1.0,  0.0],  # vague
    [-9.0, -9.0, -4.0, -2.0,  0.0],  # verb
    [-9.0, -9.0, -4.0, -2.0,  0.0],  # adverb
    [ 0.0,  0.0,  0.0,  0.0,  0.0],  # filler, which no phrase contains
])
# The score of a neighbour by its role, before and after a phrase; and the evidence that a term is a
# noun, from the same two neighbours.
_PRECEDING, _FOLLOWING, _NOUN_IF_PRECEDING, _NOUN_IF_FOLLOWING = range(4)
_ROLE_SCORES = np.array([
    [ 0.0,  0.0,  0,  0],  # other
    [ 0.2, -1.0,  1, -2],  # article
    [ 0.2,  0.0,  1,  0],  # preposition
    [ 0.2,  0.0,  1,  0],  # link
    [ 0.1,  0.0,  0,  0],  # conjunction
    [-1.2,  0.0, -2,  0],  # subject
    [-0.1,  0.3,  0,  0],  # copula
    [ 0.0, -2.0,  0, -2],  # object
    [ 0.4,  0.2,  0,  0],  # punctuation
    [-0.1,  0.0,  0,  0],  # term
    [-2.0, -2.0,  0,  0],  # compound
])
# fmt: on
_TAG_COUNT = len(Tag)
_TAG_TABLE = np.array([combine_tags(*tags) for tags in product(Tag, Tag)], np.uint8)

# The rows of the annotations of occurrences, and of the statistics of terms.
_TAG, _PAIR_COUNT = range(2)
_NOUN_EVIDENCE, _VOCATIVE_RATE, _COUNT, _WEIGHT, _LOG_WEIGHT = range(5)


class PhraseRanker:
    """Ranks the phrases of each segment of `counts`. No phrase has one of `excluded_terms`."""

    def __init__(self, counts: TermCounts, excluded_terms: Iterable[str] = ()) -> None:
        document, features = counts.occurrences.document, counts.occurrences.features
        tags, size = load_word_classes(document.language).tags, document.vocabulary_size
        listed_tags = document.label_terms(tags)  # an unlisted term has 0, `Tag.NOUN`
        if excluded := set(excluded_terms):
            listed_tags[[term in excluded for term in document.vocabulary]] = Tag.FILLER
        annotations, statistics = np.zeros((2, len(document.terms)), np.uint8), np.zeros((5, size))
        _annotate_terms(
            document.terms, document.positions, features, listed_tags, counts.totals,
            np.zeros((3, size), np.int32), np.empty(len(document.terms), np.int32), annotations,
            statistics,
        )  # fmt: skip
        self._document, self._edges = document, counts.edges.tolist()
        self._tables = document.terms, features, annotations, counts.idf**0.2, statistics
        # Indexing a memoryview is several times as fast as indexing an array.
        arrays = document.terms, document.positions, document.offsets, counts.occurrences.spans
        self._views: list[Any] = [array.data for array in arrays]

    def iter_phrases(self, segment: int) -> Iterator[tuple[str, list[str]]]:
        """Yield the text and the terms of each phrase of the segment `segment`, best first."""
        document, (start, stop) = self._document, self._edges[segment : segment + 2]
        terms, positions, offsets, spans = self._views
        scores = np.empty((stop - start, _MAX_TERMS), np.float32)
        best = _score_phrases(start, scores, *self._tables)
        for _ in range(_MAX_CANDIDATES):  # each takes linear time, and all may be too long
            if best < 0:
                return
            row, extra_count = divmod(best, _MAX_TERMS)
            first, last = start + row, start + row + extra_count
            sentence = document.sentences[bisect_right(offsets, first) - 1]
            left, right = spans[positions[first], 0], spans[positions[last], 1]
            phrase = sentence[left:right]
            parts = list(map(document.get_term, terms[first : last + 1]))
            if sentence[left - 1] in JOINERS:
                prefix = _match_compound(sentence[max(0, left - _MAX_CHARACTERS) : left][::-1])
                phrase, parts = prefix[::-1] + phrase, [prefix] * bool(prefix) + parts
            if suffix := _match_compound(sentence, right):
                phrase, parts = phrase + suffix, [*parts, suffix]
            if len(phrase) <= _MAX_CHARACTERS:
                yield normalize("NFC", phrase), parts
            scores[document.terms[start:stop] == terms[first], extra_count] = -math.inf
            best = int(scores.argmax())
            best = best if scores.item(best) > -math.inf else -1


def _match_compound(text: str, start: int = 0) -> str:
    """Return the rest of the compound that continues at `start`, or an empty string."""
    return match[0] if (match := _COMPOUND_PART.match(text, start)) else ""


@compile_nonallocating_kernel
def _annotate_terms(
    terms: Int64Array, positions: Int64Array, features: NDArray[np.uint8],
    listed_tags: NDArray[np.uint8], totals: Int64Array, buffer: NDArray[np.int32],
    chain: NDArray[np.int32], annotations: NDArray[np.uint8], statistics: Float64Array,
) -> None:  # fmt: skip
    """Fill `annotations`, and the rows of `statistics` that cover the whole document.

    An occurrence's `_PAIR_COUNT` is the frequency of the pair of terms that it ends, or 0 if it
    cannot continue a phrase. Pairs are grouped by their first term in linked lists: `buffer[2]` has
    the heads and `chain` the links. The other rows of `buffer` count the pairs of one list.
    """
    for i in range(len(terms)):
        term, before, after = terms[i], features[BEFORE, i], features[AFTER, i]
        annotations[_TAG, i] = _TAG_TABLE[listed_tags[term] * _TAG_COUNT + features[FORM, i]]
        evidence = _ROLE_SCORES[before, _NOUN_IF_PRECEDING]
        statistics[_NOUN_EVIDENCE, term] += evidence + _ROLE_SCORES[after, _NOUN_IF_FOLLOWING]
        is_isolated = (before == Role.PUNCTUATION) & (after == Role.PUNCTUATION)
        statistics[_VOCATIVE_RATE, term] += is_isolated * features[IS_CAPITALIZED, i]
        is_linked = (before == Role.LINK) | (before == Role.CONJUNCTION)
        is_linked &= (features[AFTER, i - 1] == before) & (positions[i] == positions[i - 1] + 2)
        if is_linked | (before >= Role.TERM):
            chain[i], buffer[2, terms[i - 1]] = buffer[2, terms[i - 1]], i
    for term in range(len(listed_tags)):
        statistics[_NOUN_EVIDENCE, term] /= totals[term] + 1
        statistics[_VOCATIVE_RATE, term] /= totals[term] + 1
        for phase in range(3):  # count, assign, reset
            i = buffer[2, term]
            while i:
                cell = int(features[BEFORE, i] >= Role.TERM), terms[i]
                if phase == 1:
                    annotations[_PAIR_COUNT, i] = min(buffer[cell], 255)
                else:
                    buffer[cell] = 0 if phase else buffer[cell] + 1
                i = chain[i]


@compile_nonallocating_kernel
def _score_phrases(
    start: int, scores: Float32Array, terms: Int64Array, features: NDArray[np.uint8],
    annotations: NDArray[np.uint8], specificity: Float64Array, statistics: Float64Array,
) -> int:  # fmt: skip
    """Set `scores[i, n]` to the score of the n + 1 terms from occurrence `start + i`, or to -inf.

    Returns the flat index of the best score, or -1 if there is no phrase. A phrase's `frequency` is
    that of its rarest pair of terms.
    """
    stop, best, best_score = start + len(scores), -1, -math.inf
    filler_rate = 0.0  # high in conversation, where a weak noun is seldom the topic
    for i in range(start, stop):
        statistics[_COUNT, terms[i]] += 1
        filler_rate += (annotations[_TAG, i] == Tag.FILLER) / len(scores)
    for i in range(start, stop):
        count = statistics[_COUNT, terms[i]]
        if count:
            position_weight = 1 + 2.5 * math.exp((start - i) / _POSITION_DECAY)
            weight = count * specificity[terms[i]] * position_weight
            statistics[_WEIGHT, terms[i]], statistics[_COUNT, terms[i]] = weight, 0
            statistics[_LOG_WEIGHT, terms[i]] = math.log(weight)
    for first in range(start, stop):
        for extra in range(_MAX_TERMS):
            scores[first - start, extra] = -math.inf
        before = features[BEFORE, first]
        syntax = _ROLE_SCORES[before, _PRECEDING] - 0.3 * math.log(first - start + 1)
        syntax += min(0.0, statistics[_NOUN_EVIDENCE, terms[first]])  # it is a verb elsewhere
        weight_sum = log_sum = association = 0.0
        is_specific, frequency, previous_tag = False, 255, annotations[_TAG, first]
        for last in range(first, min(first + _MAX_TERMS, stop)):
            term, tag, extra = terms[last], annotations[_TAG, last], last - first
            role, pair_count = features[BEFORE, last], annotations[_PAIR_COUNT, last]
            is_weak_noun = (tag == Tag.COMMON) | (tag == Tag.GENERIC)
            is_repeat = (term == terms[first]) | (term == terms[last - 1])
            if (tag == Tag.FILLER) | ((extra > 0) & ((pair_count == 0) | is_repeat)):
                break
            weight_sum += statistics[_WEIGHT, term]
            log_sum += statistics[_LOG_WEIGHT, term]
            if extra and role == Role.TERM:
                syntax += _TAG_SCORES[previous_tag, _MODIFIER] * (1.0 if pair_count < 6 else 0.5)
                if pair_count == 1:
                    is_after_noun = previous_tag <= Tag.GENERIC
                    syntax += _TAG_SCORES[tag, _AFTER_NOUN] * is_after_noun - 0.4 * extra
            elif extra and role != Role.COMPOUND:  # a noun phrase on each side of "of" or "and"
                syntax += _TAG_SCORES[previous_tag, _HEAD] - (0.35 if role == Role.LINK else 0.7)
                syntax -= 1.6 * (not is_specific) + 1.6 * is_weak_noun
            is_specific |= (tag < Tag.GENERIC) | (tag == Tag.GERUND)
            after = features[AFTER, last]
            score = (
                syntax + _ROLE_SCORES[after, _FOLLOWING] + 0.3 * statistics[_NOUN_EVIDENCE, term]
            )
            if extra:
                frequency = min(frequency, pair_count)
                association += 0.3 * min(pair_count - 1, 2)
                score += 1.2 * math.log(weight_sum) + log_sum / (extra + 1) + 0.3
                score += association / extra + _TAG_SCORES[tag, _HEAD] - 4 * (not is_specific)
                verb_evidence = max(0.0, -statistics[_NOUN_EVIDENCE, term])
                score -= 4 * filler_rate * (verb_evidence + (is_weak_noun & (frequency < 3)))
            else:
                score += 2.2 * log_sum + _TAG_SCORES[tag, _ALONE]
                score -= filler_rate * 8 * (int(tag != Tag.NAME) + int(tag == Tag.COMMON))
                score -= (2 + 10 * filler_rate) * statistics[_VOCATIVE_RATE, term]  # "Thanks, Ada."
            # A phrase is a fragment if it splits a name, or a pair that is at least as frequent.
            for edge, edge_role in ((first, before), (last + 1, after)):
                if edge_role == Role.TERM:
                    is_name = annotations[_TAG, edge - 1] == Tag.NAME
                    is_name &= annotations[_TAG, edge] == Tag.NAME
                    is_frequent = annotations[_PAIR_COUNT, edge] >= max(2, frequency * (extra > 0))
                    score -= 1.2 * is_name + is_frequent
            if (after == Role.TERM) & ((extra == 0) | (frequency == 1)):
                score += _TAG_SCORES[annotations[_TAG, last + 1], _OMITTED]
            scores[first - start, extra], previous_tag = score, tag
            if score > best_score:
                best, best_score = _MAX_TERMS * (first - start) + extra, score
    return best
