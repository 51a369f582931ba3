"""Parse JSON objects from JSON Lines or a JSON array, and validate their fields."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import filterfalse
from typing import Any

from topicseg.runtime.errors import TopicsegError
from topicseg.text.files import MAX_BYTES, MEGABYTE, NumberedLines

OBJECT_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
NESTED_LIST_START = re.compile(r'\s*(?:\[\s*){2,3}"')
_KEY = re.compile(r'"(?<!\\")\s*+(\w++)\s*+"\s*+:')
_NON_WHITESPACE = re.compile(r"\S")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class JsonObject(dict[str, Any]):
    """A JSON object, with accessors that raise `TopicsegError` for a field of the wrong type."""

    def get_required(self, key: str) -> Any:
        """Return the field `key`, which must be present and not null."""
        if self.get(key) is None:
            raise TopicsegError(f'no "{key}" among the fields {list(self)!r:.100}; add it')
        return self[key]

    def get_name(self, key: str) -> str:
        """Return the field `key`, a non-empty string or an integer, as a string."""
        return parse_name(self.get(key), key)

    def get_string(self, key: str) -> str:
        """Return the string field `key`, or an empty string if it is missing or null."""
        text = "" if self.get(key) is None else self[key]
        if not isinstance(text, str):
            raise TopicsegError(f'"{key}" must be a string; got {text!r:.60}')
        return text

    def get_list(self, key: str, *, required: bool = True) -> list[Any]:
        """Return the list field `key`. Unless `required`, a missing field is an empty list."""
        values = self.get_required(key) if required else self.get(key) or []
        if not isinstance(values, list):
            raise TopicsegError(f'"{key}" must be a list; got {values!r:.60}')
        return values

    def get_list_of(
        self, key: str, item_type: str, is_valid: Callable[[Any], bool], *, required: bool = True
    ) -> list[Any]:
        """Call `get_list`, and check each item with `is_valid`. An error names `item_type`."""
        values = self.get_list(key, required=required)
        for value in filterfalse(is_valid, values):
            raise TopicsegError(f'"{key}" must be a list of {item_type}; got {value!r:.60}')
        return values

    def get_objects(self, key: str) -> list[JsonObject]:
        """Return the field `key`, which must be a list of objects."""
        return self.get_list_of(key, "objects", lambda value: isinstance(value, JsonObject))


def read_objects(lines: NumberedLines) -> Iterator[tuple[str, JsonObject]]:
    """Yield the location ("line 3" or "item 3") and the fields of each JSON object in `lines`.

    Top-level keys are stripped and lowercased. JSON Lines are streamed; an array or indented
    JSON is read into memory. A bare list of lists of strings becomes an object's "sentences".

    Raises:
        TopicsegError: The JSON is invalid, repeats a key, or has a value that is not an object.
    """
    for index, (line_number, line) in enumerate(lines):
        if index == 0 and is_multiline_json(line):
            values = _parse_values(_join_lines(line_number, line, lines), 1)
            is_array = len(values) == 1 and not is_nested_text(values[0])
            items = values[0] if is_array and isinstance(values[0], list) else values
            located_values = ((f"item {number}", item) for number, item in enumerate(items, 1))
        else:
            location = f"line {line_number}"
            located_values = ((location, value) for value in _parse_values(line, line_number))
        for location, value in located_values:
            if is_nested_text(value):
                value = {"sentences": value}
            if not isinstance(value, dict):
                raise TopicsegError(
                    f'{location}: not a JSON object; write {{"id": ..., "segments": [...]}}'
                )
            yield location, normalize_keys(value)


def normalize_keys(fields: dict[str, Any]) -> JsonObject:
    """Return `fields` with stripped, lower-case keys."""
    return JsonObject({key.strip().lower(): value for key, value in fields.items()})


def is_nested_text(value: object) -> bool:
    """Return whether `value` is a non-empty list of non-empty lists of strings."""
    if not (isinstance(value, list) and value):
        return False
    return all(isinstance(item, list) and set(map(type, item)) == {str} for item in value)


def is_multiline_json(first_line: str) -> bool:
    """Return whether `first_line` starts an array or an indented object, not JSON Lines."""
    return first_line.lstrip().startswith("[") or first_line.rstrip().endswith(("{", "[", ","))


def _join_lines(line_number: int, first_line: str, remaining_lines: NumberedLines) -> str:
    """Join the lines and restore the blank ones, so that errors report the right line number."""
    parts, size = ["\n" * (line_number - 1), first_line], len(first_line)
    for next_line_number, line in remaining_lines:
        parts.append("\n" * (next_line_number - line_number) + line)
        line_number, size = next_line_number, size + len(line)
        if size > MAX_BYTES:
            raise TopicsegError(
                f"a JSON value exceeds the limit of {MAX_BYTES // MEGABYTE} MB; "
                "write one object per line"
            )
    return "".join(parts)


def _parse_values(text: str, line_number: int) -> list[object]:
    """Parse concatenated JSON values, as `jq` prints them; `text` starts at `line_number`."""
    values, offset = [], 0
    try:
        while match := _NON_WHITESPACE.search(text, offset):
            value, offset = _DECODER.raw_decode(text, match.start())
            values.append(value)
        if _SURROGATE_ESCAPE.search(text):  # a lone surrogate is valid JSON but cannot be encoded
            json.dumps(values, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise TopicsegError(
            f"line {line_number + error.lineno - 1}, column {error.colno}: not valid JSON "
            f"({error.msg}); correct it, or write the file again if it is truncated"
        ) from None
    except RecursionError:
        raise TopicsegError(f"line {line_number}: nested too deeply; write flat objects") from None
    except ValueError as error:
        raise TopicsegError(f"line {line_number}: {error}; correct the value") from None
    return values


def _build_object(pairs: list[tuple[str, object]]) -> JsonObject:
    fields = JsonObject(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.60} occurs twice in one object")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_build_object)


def has_keys(prefix: str, *keys: str) -> bool:
    """Return whether `prefix`, the start of a file, is JSON that has all `keys`, at any depth."""
    return OBJECT_START.match(prefix) is not None and all(
        key.lower() in _find_keys(prefix) for key in keys
    )


@lru_cache(maxsize=1)  # each format's detector tests the same prefix
def _find_keys(prefix: str) -> frozenset[str]:
    return frozenset(map(str.lower, _KEY.findall(prefix)))


def convert_integral_float(value: Any) -> Any:
    """Return a float such as 2.0, which pandas writes for 2, as an int; other values unchanged."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def parse_name(value: object, key: str) -> str:
    """Return `value` of the field `key` as a string; reject all but non-empty strings and ints."""
    value = convert_integral_float(value)
    if type(value) not in (str, int) or value == "":
        raise TopicsegError(f'"{key}" must be a non-empty string or an integer; got {value!r:.60}')
    return str(value)
