"""The interface of a segmenter, and the base class of the built-in systems."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import ClassVar, Protocol
lazy import traceback

from topicseg.core import Document, Segmentation, TopicsegError
from topicseg.runtime.arrays import Float32Array, Float64Array
from topicseg.segmenters.parameters import Parameters

USAGE_COLUMNS = ("requests", "failed_requests", "prompt_tokens", "completion_tokens")

_active_usage: ContextVar[Counter[str]] = ContextVar("usage")


class InvalidPredictionError(TopicsegError):
    """A request for one document failed, or its reply is invalid. Other documents may succeed."""


class Segmenter(Protocol):
    """An object that segments documents, and keeps no state between them.

    Its `segment` may omit `segment_count`, and may return a list of segment lengths. A function
    with the same parameters is accepted too, as is an object with `probabilities(document)`.
    """

    def segment(self, document: Document, segment_count: int | None = None) -> Segmentation:
        """Split `document` into `segment_count` segments; if None, estimate the count."""


@dataclass(frozen=True, eq=False)
class Explanation:
    """A segmentation with its evidence. Index i of a per-gap array is the gap after sentence i."""

    segmentation: Segmentation
    scores: Float64Array | None = None
    """The boundary score of each gap; NaN where the gap was not a candidate."""
    score_name: str = "score"
    threshold: float | None = None
    """The score that a boundary had to exceed; None if a count or a search decided instead."""
    cohesion: Float64Array | None = None
    """The similarity of the two sides of each gap."""
    matrix: Float32Array | None = None
    """The similarity of each pair of sentences."""
    topic_words: tuple[tuple[str, ...], ...] = ()
    """The terms of each discovered topic, the most characteristic first."""
    segment_topics: tuple[int, ...] = ()
    """For each segment, the index of its topic in `topic_words`."""


@dataclass(frozen=True)
class System(Parameters, ABC):
    """A segmenter that validates its input and can return the evidence for its boundaries."""

    MAX_SENTENCES: ClassVar[int] = 2_000_000

    def segment(self, document: Document, segment_count: int | None = None) -> Segmentation:
        """Split `document` into `segment_count` segments; if None, estimate the count."""
        self.validate_request(len(document), segment_count)
        return self._compute_segmentation(document, segment_count)

    def explain(self, document: Document, segment_count: int | None = None) -> Explanation:
        """Return the result of `segment` together with its evidence."""
        self.validate_request(len(document), segment_count)
        return self._compute_explanation(document, segment_count)

    def validate_request(self, sentence_count: int, segment_count: int | None = None) -> None:
        """Raise TopicsegError for an infeasible request. It can run before the analyzer."""
        validate_segment_count(sentence_count, segment_count)
        if sentence_count > self.MAX_SENTENCES:
            remedy = "split the text into several documents, as even f06 takes no more"
            if sentence_count <= System.MAX_SENTENCES:
                remedy = f"use f06, which takes {System.MAX_SENTENCES:,}"
            raise TopicsegError(
                f"{type(self).__name__} takes up to {self.MAX_SENTENCES:,} sentences, not "
                f"{sentence_count:,}; {remedy}"
            )

    @abstractmethod
    def _compute_explanation(
        self, document: Document, segment_count: int | None
    ) -> Explanation: ...

    def _compute_segmentation(self, document: Document, segment_count: int | None) -> Segmentation:
        """Return the segmentation alone. Override this if the evidence is costly to compute."""
        return self._compute_explanation(document, segment_count).segmentation


def validate_segment_count(
    size: int, segment_count: int | None, max_length: int | None = None
) -> None:
    """Raise TopicsegError unless `size` units can form `segment_count` segments of `max_length`."""
    if size < 1:
        raise TopicsegError("the document is empty; it needs at least one sentence")
    if segment_count is None:
        return
    if not 1 <= segment_count <= size:
        raise TopicsegError(
            f"cannot cut {size} units into {segment_count} segments; ask for 1 to {size}"
        )
    if max_length is not None and segment_count * max_length < size:
        raise TopicsegError(
            f"{segment_count} segments of at most {max_length} units cannot hold {size} units; "
            f"ask for {-(-size // max_length)} segments or more, or allow longer ones"
        )


@contextmanager
def measure_usage() -> Iterator[Counter[str]]:
    """Yield a counter of the `USAGE_COLUMNS` in this block. Local systems leave it empty."""
    usage: Counter[str] = Counter()
    with _active_usage.set(usage):
        yield usage


def get_usage() -> Counter[str]:
    """Return the counter of the enclosing `measure_usage`, or else a new one."""
    return _active_usage.get(Counter())


@contextmanager
def report_user_errors(name: str) -> Iterator[None]:
    """Convert an exception in the user's code called `name` to a TopicsegError with its line."""
    try:
        yield
    except TopicsegError, MemoryError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise TopicsegError(
            f"{name} raised {type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
        ) from error
