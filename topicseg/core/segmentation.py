"""A linear segmentation, stored as segment lengths, and its other representations."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import Self, SupportsIndex

import numpy as np

from topicseg.runtime.arrays import Int64Array
from topicseg.runtime.errors import TopicsegError

MAX_UNITS = 10**12


@dataclass(frozen=True, init=False)
class Segmentation:
    """An immutable partition of a sequence of units (usually sentences) into consecutive segments.

    `len()` returns the number of segments. Two segmentations are equal if their `lengths` are.
    """

    lengths: tuple[int, ...]
    """The length of each segment, in units."""
    size: int = field(compare=False, repr=False)
    """The number of units."""

    def __init__(self, lengths: Iterable[SupportsIndex]) -> None:
        """Validate `lengths`. Raises `TopicsegError` unless it is one or more positive integers."""
        try:
            integers = tuple(map(operator.index, lengths))
        except TypeError:
            raise TopicsegError(
                f"segment lengths must be a list of integers; got {lengths!r:.60}"
            ) from None
        if not integers:
            raise TopicsegError("a segmentation needs at least one segment; got no lengths")
        if min(integers) < 1:
            raise TopicsegError(f"segment lengths must be 1 or more, not {min(integers)}")
        if (size := sum(integers)) > MAX_UNITS:
            raise TopicsegError(f"segment lengths may add up to {MAX_UNITS:,} units at most")
        vars(self).update(lengths=integers, size=size)

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[int, ...]]]:
        return type(self), (self.lengths,)

    @classmethod
    def from_boundaries(cls, boundaries: Iterable[int], size: int) -> Self:
        """Build a segmentation of `size` units from `boundaries`, in any order.

        A boundary is the index of the first unit of a segment other than the first. Raises
        `TopicsegError` if one is repeated, or is outside the range from 1 to `size - 1`.
        """
        edges = [0, *sorted(boundaries), size]
        lengths = [stop - start for start, stop in pairwise(edges)]
        if min(lengths) < 1:
            raise TopicsegError(
                f"boundaries must be distinct and from 1 to {size - 1}, not {edges[1:-1]!r:.60}"
            )
        return cls(lengths)

    @classmethod
    def from_flags(cls, flags: Iterable[object]) -> Self:
        """Build a segmentation from one flag per gap between units: `0010` gives lengths (3, 2).

        Raises `TopicsegError` if a flag is not 0 or 1, as a number or a character.
        """
        gap_flags = list(flags)
        for flag in gap_flags:
            if flag not in (0, 1, "0", "1"):
                raise TopicsegError(f"a flag must be 0 or 1, not {flag!r:.60}")
        boundaries = [gap for gap, flag in enumerate(gap_flags, 1) if flag in (1, "1")]
        return cls.from_boundaries(boundaries, len(gap_flags) + 1)

    @classmethod
    def from_labels(cls, labels: Iterable[object]) -> Self:
        """Build a segmentation from one label per unit, with a boundary at each change of label."""
        return cls([sum(1 for _ in run) for _, run in groupby(labels)])

    def __len__(self) -> int:
        """Return the number of segments."""
        return len(self.lengths)

    @cached_property
    def edges(self) -> Int64Array:
        """0, the boundaries and `size`, as a read-only array of shape (segment count + 1,)."""
        edges = np.array([0, *accumulate(self.lengths)], np.int64)
        edges.setflags(write=False)
        return edges

    @property
    def boundaries(self) -> tuple[int, ...]:
        """The index of the first unit of every segment but the first."""
        return tuple(accumulate(self.lengths[:-1]))

    @property
    def spans(self) -> tuple[tuple[int, int], ...]:
        """The half-open range of unit indices of each segment."""
        return tuple(pairwise(accumulate(self.lengths, initial=0)))

    @property
    def flags(self) -> tuple[int, ...]:
        """For each of the `size - 1` gaps between units, 1 if it is a boundary and otherwise 0."""
        return tuple(after - before for before, after in pairwise(self.labels))

    @property
    def labels(self) -> tuple[int, ...]:
        """For each unit, the index of its segment."""
        return tuple(label for label, length in enumerate(self.lengths) for _ in range(length))
