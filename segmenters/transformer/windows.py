"""The network's input: a document's units as tokens, its layout, and its division into windows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from topicseg.core import Layout
from topicseg.runtime.arrays import Float32Array

LAYOUT_FEATURE_COUNT = 5
_MIN_WINDOW_UNITS = 4  # longer units are shortened, so that a window holds at least this many


def tokenize_units(tokenizer: Any, units: Sequence[str], capacity: int) -> list[list[int]]:
    """Return the token ids of each of `units`, for windows of `capacity` tokens.

    A unit that exceeds its share of a window retains its start and its end, which adjoin its gaps.
    """
    limit = capacity // _MIN_WINDOW_UNITS - 1  # a separator follows each unit
    texts = (unit.encode(errors="replace").decode() for unit in units)  # no lone surrogates
    rows = (tokenizer.encode(text, add_special_tokens=False).ids for text in texts)
    return [
        ids if len(ids) <= limit else ids[: limit - limit // 2] + ids[-(limit // 2) :]
        for ids in rows
    ]


def compute_layout_features(layout: Layout, unit_count: int) -> Float32Array:
    """Return the flags of each unit, with shape (unit_count, LAYOUT_FEATURE_COUNT).

    They are: first unit, last unit, new speaker, the document's first speaker, and new paragraph.
    """
    features = np.zeros((unit_count, LAYOUT_FEATURE_COUNT), np.float32)
    features[0, 0] = features[-1, 1] = 1
    if any(layout.speakers):
        speakers = np.array(layout.speakers, object)
        features[1:, 2] = speakers[1:] != speakers[:-1]
        features[:, 3] = speakers == speakers[0]
    if layout.paragraphs is not None:
        features[1:, 4] = layout.paragraphs.flags
    return features


def split_into_windows(
    tokens: Sequence[Sequence[int]], capacity: int, overlap: int
) -> Iterator[slice]:
    """Yield ranges of units such that each gap is inside at least one.

    Args:
        tokens: The result of `tokenize_units` for the same `capacity`.
        capacity: The maximum tokens in a window, counting a separator after each unit.
        overlap: The maximum tokens that consecutive windows share, up to half of `capacity`. They
            always share at least one unit.
    """
    offsets = np.cumsum([0, *(len(ids) + 1 for ids in tokens)])
    start = stop = 0
    while stop < len(tokens):
        stop = int(offsets.searchsorted(offsets[start] + capacity, "right")) - 1
        yield slice(start, stop)
        start = min(stop - 1, int(offsets.searchsorted(offsets[stop] - overlap)))
