"""Create systems from their names and settings."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from topicseg.runtime.errors import TopicsegError, add_error_context, make_unknown_name_error
from topicseg.segmenters.adapter import get_parameters, validate_settings
from topicseg.segmenters.base import Segmenter, System, report_user_errors
from topicseg.segmenters.trivial import EvenBoundaries, EveryBoundary, NoBoundary, RandomBoundaries
lazy from topicseg.segmenters.peers import PEERS

DEFAULT_SYSTEM = "learned"
TRIVIAL_SYSTEMS: dict[str, type[System]] = {
    "none": NoBoundary,
    "all": EveryBoundary,
    "even": EvenBoundaries,
    "random": RandomBoundaries,
}
_CLASS_NAMES = {
    "learned": "Learned",
    "recurring": "Recurring",
    "recurring_embed": "RecurringEmbed",
    "f06": "F06",
    "f06t": "F06T",
    "f06c": "F06C",
    "texttiling": "TextTiling",
    "texttiling_star": "TextTilingStar",
    "c99": "C99",
    "u00": "U00",
    "lcseg": "LCseg",
    "bayesseg": "BayesSeg",
    "c99_embed": "C99Embed",
    "cosine_embed": "CosineEmbed",
    "kernel_embed": "KernelEmbed",
    "transformer": "Transformer",
    "llm": "LanguageModel",
    **{name: system.__name__ for name, system in TRIVIAL_SYSTEMS.items()},
}


class _LazySystemMap(Mapping[str, type[System]]):
    """The built-in classes by name. Each is imported on access, to keep start-up short."""

    def __getitem__(self, name: str) -> type[System]:
        return resolve_name(f"{__package__}:{_CLASS_NAMES[name]}")

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASS_NAMES)

    def __or__(self, others: Mapping[str, type[System]]) -> dict[str, type[System]]:
        return {**self, **others}

    def __len__(self) -> int:
        return len(_CLASS_NAMES)


SYSTEMS = _LazySystemMap()


def get_system_name(system: type) -> str:
    """Return the registered name of the class `system`, or else its `__name__`."""
    names = (name for name, class_name in _CLASS_NAMES.items() if class_name == system.__name__)
    return next((name for name in names if SYSTEMS[name] is system), system.__name__)


def create(name: str, settings: Mapping[str, Any] | None = None) -> Segmenter:
    """Create a segmenter.

    Args:
        name: A built-in system's name, or the dotted path of a class or function.
        settings: Keyword arguments of the constructor or function.

    Raises:
        TopicsegError: The name or a setting is invalid, or the constructor fails.
    """
    definition, settings = _find_definition(name), settings or {}
    with add_error_context(name), report_user_errors(definition.__name__):
        validate_settings(definition, settings)
        if isinstance(definition, type):
            return definition(**settings)
        function: Any = partial(definition, **settings) if settings else definition
        return function


def create_systems(names: Iterable[str], settings: Mapping[str, Any]) -> dict[str, Segmenter]:
    """Create each named system with the `settings` that `route_settings` assigns to it."""
    routed = route_settings({name: _find_definition(name) for name in names}, settings)
    return {name: create(name, system_settings) for name, system_settings in routed.items()}


def route_settings(
    definitions: Mapping[str, Callable[..., Any]], settings: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Return the settings of each named class or function in `definitions`.

    The key `name.key` goes to that system, and overrides a bare `key`, which goes to each system
    with such a parameter. Raises TopicsegError for a key that goes to no system.
    """
    routed: dict[str, dict[str, Any]] = {name: {} for name in definitions}
    accepted = {name: get_parameters(definitions[name]) for name in routed} if settings else {}
    for qualified_key in sorted(settings, key=lambda key: "." in key):
        prefix, _, key = qualified_key.rpartition(".")
        if prefix and prefix not in routed:
            raise make_unknown_name_error("method in a setting", prefix, routed)
        targets = [prefix] if prefix else [name for name in routed if key in accepted[name]]
        if not targets:
            known_keys = dict.fromkeys(key for keys in accepted.values() for key in keys)
            raise make_unknown_name_error("setting", key, known_keys)
        for name in targets:
            routed[name][key] = settings[qualified_key]
    return routed


def _find_definition(name: str) -> Callable[..., Any]:
    """Return the class or function that `name` refers to."""
    if name.lower() in SYSTEMS:
        return SYSTEMS[name.lower()]
    if "." not in name:
        if name.lower() not in PEERS:
            choices = [*SYSTEMS, *PEERS, "or your own as module.Class or module.function"]
            raise make_unknown_name_error("method", name, choices)
        return PEERS[name.lower()]
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that a user's file shadows no library
    try:
        definition = resolve_name(name)
    except Exception as error:
        raise TopicsegError(
            f"cannot load {name!r} ({type(error).__name__}: {error}); give module.Class or "
            "module.function, for a module that is installed or in the current directory"
        ) from error
    is_class = isinstance(definition, type) and {"segment", "probabilities"} & set(dir(definition))
    if not (is_class or inspect.isfunction(inspect.unwrap(definition))):
        raise TopicsegError(
            f"{name!r} is not a segmenter; name a function of a document, or a class with "
            "segment(document) or probabilities(document)"
        )
    return definition


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse `["window=3"]` into `{"window": 3}`.

    A value is a number, true, false, null or none, or else text. Raises TopicsegError for an
    assignment that is not `KEY=VALUE`.
    """
    settings = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise TopicsegError(f"a setting is KEY=VALUE, such as window=3, not {assignment!r}")
        settings[key] = _parse_value(value)
    return settings


def _parse_value(text: str) -> Any:
    for parse in (int, float):
        with suppress(ValueError):
            return parse(text)
    return {"true": True, "false": False, "null": None, "none": None}.get(text.lower(), text)
