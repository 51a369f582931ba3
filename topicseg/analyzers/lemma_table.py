"""A vectorized lookup of lemmas, for languages whose words need none of simplemma's rules."""

from collections.abc import Sequence
from functools import cache
from hashlib import shake_128
from itertools import accumulate, batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import simplemma
lazy from simplemma.strategies import DefaultDictionaryFactory

from topicseg.analyzers.words import MAX_WORD_LENGTH
from topicseg.runtime.cache import get_or_compute

_FORMAT_VERSION = 1
_BATCH_WORDS = 8192
_MAX_WIDTH = MAX_WORD_LENGTH + 1  # a longer word is truncated, and still differs from every key
_MULTIPLIERS = np.frombuffer(shake_128().digest(8 * _MAX_WIDTH), np.uint64)


class LemmaTable(NamedTuple):
    """The lemma of each word that differs from its lemma, keyed by a 64-bit hash of the word."""

    hashes: NDArray[np.uint64]  # sorted; shape (word count,)
    spans: NDArray[np.int32]  # of each word's lemma in `lemmas`; shape (word count, 2)
    lemmas: str

    def find_lemmas(self, words: Sequence[str]) -> list[str]:
        """Return the lemma of each of the normalized `words`, or the word itself if it has none."""
        hashes, terms = _hash_words(words), list(words)
        rows = self.hashes.searchsorted(hashes)
        matches = (self.hashes.take(rows, mode="clip") == hashes).nonzero()[0]
        spans = self.spans.take(rows.take(matches), axis=0)
        for index, start, stop in zip(matches.tolist(), *spans.T.tolist(), strict=True):
            terms[index] = self.lemmas[start:stop]
        return terms


@cache
def load_lemma_table(language: str) -> LemmaTable:
    """Return the table of `language`, which simplemma must support, from the disk cache."""
    key = "lemma table", language, simplemma.__version__, _FORMAT_VERSION
    return get_or_compute("dictionaries", key, lambda: _build_table(language))


def _build_table(language: str) -> LemmaTable:
    """Tabulate simplemma's lowercased lemma of each word, or else of its capitalized form."""
    dictionary = DefaultDictionaryFactory(cache_max_size=0).get_dictionary(language)
    words = {form.lower() for form in dictionary if len(form) <= MAX_WORD_LENGTH}
    words |= {f"ı{word[1:]}" for word in words if word[0] == "i"}  # its capital is also I
    lemmas = {
        word: lemma.lower()
        for word in sorted(words)
        if (lemma := dictionary.get(word) or dictionary.get(word.capitalize()))
        and lemma.lower() != word
    }
    hashes = np.concatenate(list(map(_hash_words, batched(lemmas, _BATCH_WORDS, strict=False))))
    distinct = dict.fromkeys(lemmas.values())
    stops = dict(zip(distinct, accumulate(map(len, distinct)), strict=True))
    spans = np.array(
        [(stops[lemma] - len(lemma), stops[lemma]) for lemma in lemmas.values()], np.int32
    )
    order = hashes.argsort()
    return LemmaTable(hashes[order], spans[order], "".join(distinct))


def _hash_words(words: Sequence[str]) -> NDArray[np.uint64]:
    """Return the dot product, modulo 2**64, of each word's code points and `_MULTIPLIERS`."""
    width = min(max(map(len, words), default=1), _MAX_WIDTH)
    return np.array(words, f"U{width}").view(np.uint32).reshape(-1, width) @ _MULTIPLIERS[:width]
