"""Validate the arguments of `Pipeline`, and convert them to the objects that it uses."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from topicseg import segmenters
from topicseg.core import Cue, Layout, TopicsegError
from topicseg.pipeline.chunking import ChunkSizeLimits
from topicseg.pipeline.token_counting import create_token_counter
from topicseg.segmenters import DEFAULT_SYSTEM, Segmenter
from topicseg.segmenters.probabilistic import ProbabilityDecoder
from topicseg.text.transcripts import normalize_cues
from topicseg.text.transcripts.json_cues import read_given_cues

type InputUnits = Iterable[str] | Iterable[Cue | tuple[float, float, str] | Mapping[str, Any]]

log = logging.getLogger(__name__)


def create_segmenter(method: str | Segmenter, settings: Mapping[str, Any] | None) -> Segmenter:
    """Create the system that `method` names, or return `method` if it is an instance."""
    if isinstance(method, str):
        return segmenters.create(method, settings)
    if settings or isinstance(method, type):
        raise TopicsegError(
            f"`method` must be a name, or an instance without `settings`; got {method!r:.60}"
        )
    return method


def set_detail(segmenter: Any, detail: float, name: str) -> Segmenter:
    """Return a copy of `segmenter`, or a decoder of its probabilities, with `detail` set."""
    if "detail" in getattr(segmenter, "__dataclass_fields__", ()):
        return replace(segmenter, detail=detail)
    if hasattr(segmenter, "probabilities"):
        return ProbabilityDecoder(model=segmenter, detail=detail)
    raise TopicsegError(
        f"{name} gives no probabilities, which `detail` needs; use {DEFAULT_SYSTEM}, or set the "
        "number of segments"
    )


def create_size_limits(
    max_chars: int | None,
    max_tokens: int | None,
    tokenizer: Any,
    min_chars: int | None,
    overlap: int,
) -> ChunkSizeLimits | None:
    """Validate the size options, and return None if they set no limit."""
    if max_chars is not None and max_tokens is not None:
        raise TopicsegError("set `max_chars` or `max_tokens`, not both")
    if (max_tokens is None) != (tokenizer is None):
        raise TopicsegError("`max_tokens` and `tokenizer` must be set together")
    validate_integers(1, max_chars=max_chars, max_tokens=max_tokens)
    validate_integers(0, overlap=overlap, min_chars=min_chars)
    max_size, name = (max_tokens, "max_tokens") if max_tokens else (max_chars, "max_chars")
    if overlap and overlap >= (max_size or 0):
        raise TopicsegError(
            f"`overlap` ({overlap}) must be less than `{name}` ({max_size or 'not set'})"
        )
    if min_chars and max_chars and min_chars > max_chars:
        raise TopicsegError(f"`min_chars` ({min_chars}) must not exceed `max_chars` ({max_chars})")
    if not (max_size or min_chars):
        return None
    measure = create_token_counter(tokenizer) if max_tokens else len
    return ChunkSizeLimits(max_size, min_chars or 0, overlap or 0, measure)


def validate_title_options(titles: object, titler: object) -> None:
    """Raise TopicsegError if `titles` is not a bool, or is False although `titler` is set."""
    if not isinstance(titles, bool):
        raise TopicsegError(
            f"`titles` must be True or False; got {titles!r:.60}. For your own titles, use `titler`"
        )
    if titler is not None and not titles:
        raise TopicsegError(
            f"`titler` ({titler!r:.60}) conflicts with `titles=False`; remove one of them"
        )


def validate_integers(minimum: int, **values: int | None) -> None:
    """Raise TopicsegError unless each of `values` is None or an integer of `minimum` or more."""
    for name, value in values.items():
        if value is not None and not (isinstance(value, Integral) and value >= minimum):
            raise TopicsegError(f"`{name}` must be an integer, {minimum} or more; got {value!r}")


def parse_units(items: InputUnits) -> tuple[tuple[str, ...], Layout]:
    """Return the text and the layout of the strings or cues that a caller has already split."""
    if not isinstance(items, Iterable) or isinstance(items, bytes | Mapping):
        raise TopicsegError(
            f"`text` must be a string or a list of units or cues; got {type(items).__name__}. "
            "For files, use `segment_files`"
        )
    units: list[Any] = list(items)
    if all(isinstance(unit, str) for unit in units):
        return tuple(units), Layout()
    warnings: list[str] = []
    cues = normalize_cues(read_given_cues(units), warnings, retains_all=True)
    for warning in warnings:
        log.warning("the list of cues: %s", warning)
    texts, speakers = [cue.text for cue in cues], [cue.speaker for cue in cues]
    times = tuple((cue.start, cue.end) for cue in cues)
    return tuple(texts), Layout(speakers=tuple(speakers) if any(speakers) else (), times=times)
