"""Term numbering: the words of all documents share one `Lexicon`, and each has its own ids."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from topicseg.analyzers.lazy_document import create_lazy_document
from topicseg.core.document import NO_LAYOUT, Analyzer, Document, WordSpans
from topicseg.runtime.arrays import Int64Array
from topicseg.runtime.errors import TopicsegError
from topicseg.runtime.jit import compile_nonallocating_kernel

type Int32Array = NDArray[np.int32]
# Each word's code, its character span within its sentence, and each sentence's word offset. The
# shapes are (word count,), (word count, 2) and (sentence count + 1,).
type EncodedWords = tuple[Int32Array, Int32Array, Int64Array]

_UNSEEN, _ONLY_FILTERED = -2, -1  # the states of a term that has no id in the document yet


class Lexicon:
    """Assigns each word a code: twice the id of its term, plus 1 if it is a content word."""

    def __init__(self) -> None:
        self._terms = np.empty(1024, object)  # an array, for vectorized lookup
        self._ids: dict[str, int] = {}
        self._labels: dict[frozendict[str, int], bytes] = {}  # of the first terms, by term id

    def encode_terms(self, terms: Iterable[str], is_content: Iterable[bool]) -> list[int]:
        """Return the code of each word, given its term and `is_content` flag. Adds new terms."""
        ids, next_id, new_terms, codes = self._ids, len(self._ids), [], []
        for term, flag in zip(terms, is_content, strict=True):
            if (term_id := ids.setdefault(term, next_id)) == next_id:
                new_terms.append(term)
                next_id += 1
            codes.append(2 * term_id + flag)
        if next_id > len(self._terms):
            self._terms = np.resize(self._terms, 2 * next_id)
        self._terms[next_id - len(new_terms) : next_id] = new_terms
        return codes

    def build_document(
        self,
        analyzer: Analyzer,
        id: str,
        language: str,
        sentences: Sequence[str],
        words: EncodedWords,
    ) -> Document:
        """Assemble a document from `words`. Raises `TopicsegError` if there are no `sentences`."""
        if isinstance(sentences, str) or not len(sentences):
            raise TopicsegError(f"document {id!r}: `sentences` must be a non-empty list of strings")
        (codes, spans, word_offsets), sentences = words, tuple(sentences)
        capacity = np.count_nonzero(codes & 1) + 1
        terms, positions = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
        term_ids, new_ids = np.empty(capacity, np.int64), np.empty(len(self._ids), np.int32)
        size, unfiltered_size = _renumber_terms(codes, new_ids, terms, positions, term_ids)
        # The document must not keep the buffer, or a discarded lexicon's index, in memory.
        lexicon_terms, term_ids = self._terms[: len(self._ids)], term_ids[:size].copy()
        label_cache = self._labels

        def label_terms(labels: frozendict[str, int]) -> NDArray[np.uint8]:
            values = label_cache.get(labels, b"")
            values += bytes(map(labels.get, lexicon_terms[len(values) :].tolist(), repeat(0)))
            label_cache[labels] = values
            return np.frombuffer(values, np.uint8).take(term_ids)

        return create_lazy_document(
            # Gathering the strings misses the processor's cache, and most systems need only ids.
            lambda: {"vocabulary": tuple(lexicon_terms.take(term_ids).tolist())},
            vocabulary_size=size,
            get_term=lambda term_id: lexicon_terms[term_ids[term_id]],
            label_terms=label_terms,
            id=id,
            language=language,
            sentences=sentences,
            terms=terms[:-1],
            offsets=positions[:-1].searchsorted(word_offsets),
            positions=positions[:-1],
            word_offsets=word_offsets,
            unfiltered_vocabulary_size=unfiltered_size,
            analyzer=analyzer,
            layout=NO_LAYOUT,
            word_spans=WordSpans(sentences, spans),
        )


@compile_nonallocating_kernel
def _renumber_terms(
    codes: Int32Array, new_ids: Int32Array, terms: Int64Array, positions: Int64Array,
    term_ids: Int64Array,
) -> tuple[int, int]:  # fmt: skip
    """Number the terms by first occurrence, so that earlier documents do not affect the result.

    Writes the new id and the position of each content word to `terms` and `positions`, and each new
    id's lexicon id to `term_ids`; the branch-free loop needs one extra cell in each. `new_ids` is
    an uninitialized buffer with one cell per lexicon id. Returns the numbers of distinct terms of
    the content words and of all words.
    """
    for index in range(len(codes)):
        new_ids[np.uint64(codes[index] >> 1)] = _UNSEEN
    count = size = unfiltered_size = 0
    for index in range(len(codes)):
        term_id, is_content = np.uint64(codes[index] >> 1), codes[index] & 1
        new_id = max(new_ids[term_id], _ONLY_FILTERED)
        unfiltered_size += new_ids[term_id] == _UNSEEN
        is_new = is_content & (new_id < 0)
        new_ids[term_id] = terms[np.uint64(count)] = new_id + is_new * (size - _ONLY_FILTERED)
        term_ids[np.uint64(size)], positions[np.uint64(count)] = term_id, index
        count, size = count + is_content, size + is_new
    return size, unfiltered_size
