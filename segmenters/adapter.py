"""Adapt a user's object or function to `System`, and run any segmenter under constraints.

This is the only module that inspects which methods and attributes a user's object has.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from topicseg.core import Document, Record, Segmentation, TopicsegError
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.errors import add_error_context, make_unknown_name_error
from topicseg.segmenters.base import (
    Explanation,
    Segmenter,
    System,
    report_user_errors,
    validate_segment_count,
)
from topicseg.segmenters.decoding import NO_CONSTRAINTS, DecodingConstraints, decode
from topicseg.segmenters.probabilistic import ProbabilisticSystem, ProbabilityDecoder
lazy from topicseg.segmenters.embedding.encoder import EmbeddingParameters
lazy from topicseg.segmenters.llm import LanguageModel
lazy from topicseg.segmenters.peers import Peer
lazy from topicseg.segmenters.transformer import Transformer


class SegmenterAdapter:
    """A uniform interface to `source`: a `System`, a user's object, or a function of a document.

    Attributes:
        definition: The class of `source`, or the function itself.
        is_builtin: Whether topicseg defines it.
        is_trainable: Whether it has `fit`, and is not a saved `transformer` model.
        has_segment: Whether it returns segments itself.
        has_raw_probabilities: Whether it has `probabilities` and does not inherit a decoder.
    """

    def __init__(self, source: Any) -> None:
        self.source = source
        self.is_trainable = hasattr(source, "fit") and not (
            isinstance(source, Transformer) and source.weights is not None
        )
        has_probabilities = hasattr(source, "probabilities")
        self.has_raw_probabilities = has_probabilities and not isinstance(source, System)
        self._segment: Any = getattr(source, "segment", None)
        if self._segment is None and callable(source) and not has_probabilities:
            self._segment = source
        self.has_segment = self._segment is not None
        is_usable = self.has_segment or has_probabilities or self.is_trainable
        if isinstance(source, type) or not is_usable:
            raise TopicsegError(
                f"{source!r:.60} is not a segmenter; pass a function of a document, or an instance "
                "of a class with segment(document) or probabilities(document)"
            )
        function = source.func if isinstance(source, partial) else source
        self._is_function = isinstance(source, partial) or inspect.isroutine(source)
        self.definition: Any = function if inspect.isroutine(function) else type(function)
        self.name: str = self.definition.__name__
        self.is_builtin = str(self.definition.__module__).startswith("topicseg.segmenters.")

    @cached_property
    def system(self) -> System:
        """The `System` that runs `source` and validates its output."""
        if isinstance(self.source, System):
            return self.source
        if self.has_segment:
            parameter_names = tuple(inspect.signature(self._segment).parameters)
            return _UserSystem(self._segment, self.name, parameter_names, self._is_function)
        return ProbabilityDecoder(model=self.source)

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """The settings that the constructor or function declares."""
        return get_parameters(self.definition)

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The minimum and maximum of each parameter that declares them."""
        declared = fields(self.source) if is_dataclass(self.source) else ()
        return {f.name: f.metadata["range"] for f in declared if "range" in f.metadata}

    @property
    def has_embeddings(self) -> bool:
        """Whether it loads a pretrained sentence encoder."""
        return isinstance(self.source, EmbeddingParameters)

    @property
    def is_remote(self) -> bool:
        """Whether it sends requests to a server, which are slow and may fail."""
        return isinstance(self.source, LanguageModel)

    def get_attribute(self, name: str, default: Any = None) -> Any:
        """Return the value of a setting, or of an optional attribute such as `grid`."""
        if isinstance(self.source, partial):
            return self.source.keywords.get(name, getattr(self.definition, name, default))
        return getattr(self.source, name, default)

    def get_model_revisions(self, languages: Sequence[str]) -> dict[str, str]:
        """Return the revision of each pretrained model that is loaded for `languages`."""
        has_models = isinstance(self.source, EmbeddingParameters | LanguageModel | Transformer)
        return self.source.get_model_revisions(languages) if has_models else {}

    def get_library_versions(self) -> dict[str, str]:
        """Return the versions of the optional libraries that it runs, if any."""
        has_libraries = isinstance(self.source, Peer | Transformer)
        return self.source.get_library_versions() if has_libraries else {}

    def replace_settings(
        self, settings: Mapping[str, Any], arguments: Mapping[str, Any] | None = None
    ) -> SegmenterAdapter:
        """Return a new instance with `settings`.

        The other constructor arguments come from `arguments` or, if None, from the attributes of
        the same names. Raises TopicsegError if one is missing or the constructor fails.
        """
        source: Any = self.source
        if self._is_function:
            return SegmenterAdapter(partial(source, **settings))
        with report_user_errors(self.name):
            if is_dataclass(self.source):
                return SegmenterAdapter(replace(source, **settings))
            if arguments is None:
                names = [name for name in self.parameters if name not in settings]
                if missing := [name for name in names if not hasattr(source, name)]:
                    raise TopicsegError(
                        f"cannot construct another {self.name} for tuning: store its argument "
                        f"{missing[0]!r} as an attribute of that name, or give it a grid value"
                    )
                arguments = {name: getattr(source, name) for name in names}
            return SegmenterAdapter(self.definition(**{**arguments, **settings}))

    def fit_copy(self, records: Sequence[Record]) -> SegmenterAdapter:
        """Train a deep copy on `records` and return it, so that no state passes between folds."""
        with report_user_errors(self.name):
            copy = deepcopy(self.source)
            fitted = copy.fit(records)
        with add_error_context(f"the result of {self.name}.fit"):
            return SegmenterAdapter(copy if fitted is None else fitted)


def get_parameters(definition: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return a class's constructor parameters, or a function's beyond the document and count."""
    parameters = inspect.signature(definition).parameters
    if isinstance(definition, type):
        return parameters
    return {name: parameters[name] for name in list(parameters)[1:] if name != "segment_count"}


def validate_settings(definition: Callable[..., Any], settings: Mapping[str, Any]) -> None:
    """Raise TopicsegError if the class or function does not accept a key of `settings`."""
    parameters = get_parameters(definition) if settings else {}
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in sorted(settings.keys() - parameters.keys()):
            raise make_unknown_name_error("setting", key, parameters)


@dataclass(frozen=True)
class _UserSystem(System):
    """A user's function or `segment` method, with validation of what it returns."""

    MAX_SENTENCES: ClassVar[int] = 10**12

    function: Callable[..., Any]
    name: str
    parameter_names: tuple[str, ...]
    is_function: bool

    def _compute_explanation(self, document: Document, segment_count: int | None) -> Explanation:
        with report_user_errors(self.name):
            result = self._call_function(document, segment_count)
        if not isinstance(result, Segmentation):
            with add_error_context(f"{self.name} must return a Segmentation or segment lengths"):
                result = Segmentation(result)
        if result.size != len(document):
            raise TopicsegError(
                f"{self.name} returned lengths that add up to {result.size}, for a document of "
                f"{len(document)} sentences; every sentence must be in one segment"
            )
        if segment_count not in (None, len(result)):
            raise TopicsegError(
                f"{self.name} returned {len(result)} segments where {segment_count} were "
                "requested; make it accept and use segment_count, or do not request a count"
            )
        return Explanation(result)

    def _call_function(self, document: Document, segment_count: int | None) -> Any:
        """Pass `segment_count` only to a function that has a parameter for it."""
        if "segment_count" in self.parameter_names:
            return self.function(document, segment_count=segment_count)
        # A method's second parameter is the count under any name; a function's is a setting.
        if len(self.parameter_names) > 1 and not self.is_function:
            return self.function(document, segment_count)
        return self.function(document)


def segment(
    segmenter: Segmenter,
    document: Document,
    segment_count: int | None = None,
    max_length: int | None = None,
    constraints: DecodingConstraints = NO_CONSTRAINTS,
) -> Segmentation:
    """Segment `document` with any segmenter, and validate the result.

    Args:
        segmenter: A built-in system, a user's object, or a function of a document.
        document: The analyzed text.
        segment_count: The exact number of segments, or None to let the segmenter decide.
        max_length: The maximum number of sentences in a segment.
        constraints: Further constraints on sizes and boundaries.

    Raises:
        TopicsegError: The request is infeasible, or the segmenter fails or returns invalid output.
    """
    if max_length is None and constraints is NO_CONSTRAINTS:
        return _get_system(segmenter, None).segment(document, segment_count)
    return explain(segmenter, document, segment_count, max_length, constraints).segmentation


def explain(
    segmenter: Segmenter,
    document: Document,
    segment_count: int | None = None,
    max_length: int | None = None,
    constraints: DecodingConstraints = NO_CONSTRAINTS,
) -> Explanation:
    """Return the result of `segment`, for the same arguments, with the segmenter's evidence."""
    system = _get_system(segmenter, max_length)
    validate_request(system, len(document), segment_count, max_length)
    if isinstance(system, ProbabilisticSystem):
        return system.explain_with_constraints(document, segment_count, constraints)
    explanation = system.explain(document, segment_count)
    predicted = explanation.segmentation
    if constraints is NO_CONSTRAINTS and max(predicted.lengths) <= (max_length or predicted.size):
        return explanation
    if max_length is not None:
        constraints = constraints.add_preferred_boundaries(predicted).limit_length(
            max_length, predicted.size
        )
    constrained = decode(_to_probabilities(explanation), segment_count, constraints)
    return replace(explanation, segmentation=constrained, segment_topics=())


def validate_request(
    segmenter: Segmenter, size: int, segment_count: int | None = None, max_length: int | None = None
) -> None:
    """Raise the TopicsegError that `segment` would raise for a document of `size` sentences."""
    system = _get_system(segmenter, max_length)
    validate_segment_count(size, segment_count, max_length)
    system.validate_request(size, segment_count)


def _get_system(segmenter: Segmenter, max_length: int | None) -> System:
    """Adapt `segmenter`, and set `max_length` on it if it can search under that limit."""
    system: Any = segmenter if isinstance(segmenter, System) else SegmenterAdapter(segmenter).system
    if max_length is not None and max_length < 1:
        raise TopicsegError(f"`max_length` must be 1 or more, not {max_length}")
    if max_length is None or "max_length" not in system.__dataclass_fields__:
        return system
    return replace(system, max_length=min(max_length, system.max_length or System.MAX_SENTENCES))


def _to_probabilities(explanation: Explanation) -> Float64Array:
    """Give the predicted boundaries probability 1, and rank the other gaps by low cohesion."""
    cohesion = 1.0 if explanation.cohesion is None else explanation.cohesion.clip(0, 1)
    return np.maximum(explanation.segmentation.flags, 0.01 * (1 - cohesion))
