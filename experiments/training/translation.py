"""Word-by-word translation tables, which imitate a corpus in languages that it does not have.

Without them the network infers the genre, and so the segment length, from the language alone.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from topicseg.runtime.arrays import Int64Array
from topicseg.segmenters.learned.tokens import SHAPE_COUNT, Int32Array

_MIN_WORD_COUNT = 800  # vocabulary words of a target language
_MIN_COSINE = 0.7  # between a word and its translation
_BLOCK_SIZE = 1024  # source words compared at once, which bounds the matrix of cosines


def build_translation_tables(
    word_counts: Mapping[str, Int64Array], embeddings: NDArray[np.int8]
) -> list[Int32Array]:
    """Map each word ID to its nearest neighbor in each language but the largest.

    Args:
        word_counts: The number of occurrences of each word ID, by language.
        embeddings: A multilingual vector for each word ID.

    Returns:
        A table for each language with enough words. A word without a translation maps to 0.
    """
    counts = np.array(sorted(word_counts.values(), key=np.sum, reverse=True))
    # The square root keeps a few English quotations from assigning a word to a small language.
    languages = (counts / np.sqrt(1 + counts.sum(1, keepdims=True))).argmax(0)
    languages[:SHAPE_COUNT] = 0
    vectors = embeddings.astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    tables = []
    for language in range(1, len(counts)):
        if len(targets := np.flatnonzero(languages == language)) < _MIN_WORD_COUNT:
            continue
        table, target_vectors = np.zeros(len(vectors), np.int32), vectors[targets].T
        for start in range(SHAPE_COUNT, len(vectors), _BLOCK_SIZE):
            cosines = vectors[start : start + _BLOCK_SIZE] @ target_vectors
            is_close = cosines.max(1) >= _MIN_COSINE
            table[start : start + _BLOCK_SIZE] = targets[cosines.argmax(1)] * is_close
        tables.append(table)
    return tables
