"""Read cues from JSON, through a table of each service's field paths and time unit."""

import json
import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from topicseg.core.document import Cue
from topicseg.runtime.errors import TopicsegError
from topicseg.text.transcripts import CueList
from topicseg.text.transcripts.deepgram_stream import is_stream_message, merge_stream_messages
from topicseg.text.transcripts.timeline import MAX_SECONDS, SourceCue, parse_time


class CueSchema(NamedTuple):
    """Where a JSON format keeps its cues and their fields.

    Each string is a space-separated list of alternative paths, in order of preference. A path is
    keys and list indices joined by dots, and `*` stands for every item of a list.

    Attributes:
        cues: The paths from the document to the cues. The other paths start at a cue.
        units_per_second: The time unit, or None if the speaking rate must decide.
        marker: A path from the document that must exist, if any.
        has_untimed_items: Whether punctuation and layout items are listed among the cues.
        turns: The path from the document to timed objects that hold the speakers, if any.
        is_sequential: Whether a cue that has only an end starts at the previous cue's end.
    """

    cues: str
    text: str = "text body punctuated_word word transcript"
    start: str = "start offset startTime start_time begin timestamp.0 timestamp"
    end: str = "end endTime end_time timestamp.1"
    duration: str = "duration dur"
    speaker: str = "speaker.name speaker.id speaker speaker_label speaker_id speaker_name"
    units_per_second: int | None = None
    marker: str = ""
    has_untimed_items: bool = False
    turns: str = ""
    is_sequential: bool = False


class _Ancestry(NamedTuple):
    """The speaker and the audio channel that the enclosing objects give a value, if any."""

    speaker: Any = None
    channel: Any = None


_NO_ANCESTRY = _Ancestry()
_GENERIC_CUES = (
    "* segments.* chunks.* utterances.*.words.* utterances.* words.* transcript.* cues.* "
    "captions.* content.* phrases.*"
)
_GENERIC_SCHEMA = CueSchema(_GENERIC_CUES)
_SCHEMAS = frozendict({
    "whisper.cpp": CueSchema(
        "transcription.* *", start="offsets.from", end="offsets.to", units_per_second=1000
    ),
    "Deepgram": CueSchema(
        "results.utterances.* results.channels.*.alternatives.0.words.* "
        "results.channels.*.alternatives.0.paragraphs.paragraphs.*.sentences.*",
        units_per_second=1,
    ),
    "Amazon Transcribe": CueSchema(
        "results.items.* results.channel_labels.channels.*.items.* results.audio_segments.*",
        text="alternatives.0.content transcript", speaker="speaker_label channel_label",
        units_per_second=1, has_untimed_items=True, turns="results.speaker_labels.segments.*",
    ),
    "Speechmatics": CueSchema(
        "results.*", text="alternatives.0.content", speaker="alternatives.0.speaker",
        units_per_second=1,
    ),
    "Google Speech-to-Text": CueSchema(
        "results.*.alternatives.0.words.* response.results.*.alternatives.0.words.* "
        "results.* response.results.*",
        text="word alternatives.0.transcript",
        start="startTime startOffset start_time start_offset",
        end="endTime endOffset end_time end_offset "
        "resultEndTime resultEndOffset result_end_time result_end_offset",
        speaker="speakerTag speakerLabel speaker_tag speaker_label",
        units_per_second=1, has_untimed_items=True, is_sequential=True,
    ),
    "AssemblyAI": CueSchema(
        "utterances.*.words.* words.* utterances.* sentences.* paragraphs.*",
        units_per_second=1000, marker="audio_duration audio_url",
    ),
    "YouTube json3": CueSchema(
        "events.*", text="segs.*.utf8", start="tStartMs", duration="dDurationMs",
        units_per_second=1000, has_untimed_items=True,
    ),
    "Azure batch transcription": CueSchema(
        "recognizedPhrases.*", text="nBest.0.display", start="offsetInTicks",
        duration="durationInTicks", units_per_second=10_000_000,
    ),
    "Rev AI": CueSchema(
        "monologues.*.elements.*", text="value", start="ts", end="end_ts", units_per_second=1,
        has_untimed_items=True,
    ),
    "Whisper, Transformers, Podcasting 2.0, and lists of cues": _GENERIC_SCHEMA,
    "Azure fast transcription, and lists of cues in milliseconds": CueSchema(
        _GENERIC_CUES, start="start_ms startMs offsetMilliseconds", end="end_ms endMs",
        duration="duration_ms durationMs durationMilliseconds", units_per_second=1000,
    ),
})  # fmt: skip

FIRST_OBJECT = re.compile(r'\s*+(?:\[\s*+)?(?=\{\s*+")')
_TIME_KEY = re.compile(r'"(?:start(?:_?time)?|tStartMs|timestamp|offsets)"\s*+:\s*+["\[{\d]', re.I)
_CUE_ARRAY = re.compile(r'"(?:segments|transcription|chunks|words|items|events)"\s*+:\s*+\[\s*+\{')
_NEXT_BRACE = re.compile(r'[^"{}]*+(?:"[^"\\]*+(?:\\.[^"\\]*+)*+"[^"{}]*+)*+[{}]')
_SEPARATOR = re.compile(r"[\s,]*+")
_NEXT_OBJECT = re.compile(r"[\s,]*+\{")
_SAMPLE_CUES = 20


def decode_first_object(source: str) -> tuple[Any, int]:
    """Return the first object in the JSON or JSON Lines `source` and its end, or else (None, 0)."""
    with suppress(ValueError, RecursionError):
        if prefix := FIRST_OBJECT.match(source):
            return json.JSONDecoder(strict=False).raw_decode(source, prefix.end())
    return None, 0


def is_json_transcript(source: str) -> bool:
    """Return whether the first object in `source` is a timed cue, or a document that has some."""
    first, end = decode_first_object(source)
    if first is None:
        # A corrupt transcript should be reported as such, and not be segmented as prose.
        cue_array = FIRST_OBJECT.match(source) and _CUE_ARRAY.search(source)
        return bool(cue_array and _TIME_KEY.search(source, cue_array.end(), cue_array.end() + 500))
    if is_stream_message(first):
        return True
    # A string `id` indicates a row in a table of texts; cues have integer ids.
    if not isinstance(first.get("id"), str):
        return bool(_match_schema([first]) or _match_schema(first))
    return bool(_match_schema(first)) and not ("text" in first and _NEXT_OBJECT.match(source, end))


def read_json_cues(source: str) -> CueList:
    """Return the cues in the JSON or JSON Lines text `source`.

    Raises:
        TopicsegError: `source` is invalid JSON, has an invalid cue or none, or contains several
            transcripts.
    """
    values, offsets = _decode_with_offsets(source)
    if any(map(is_stream_message, values[:1])):
        values = [merge_stream_messages(values)]
    document: Any = values
    if not (match := _match_schema(document)) and values:
        document = values[0]
        if (match := _match_schema(document)) and len(values) > 1:
            raise TopicsegError("it contains several transcripts; save each in a separate file")
    if not match:
        raise TopicsegError(
            "it has no `segments` with `start`, `end` and `text`; "
            "if it is not a transcript, use `markup='plain'`"
        )
    schema, path = match
    items = list(_select_values(document, path))
    cues: list[SourceCue] = []
    channels = {str(ancestry.channel) for _, ancestry in items if ancestry.channel is not None}
    for number, (fields, ancestry) in enumerate(items, 1):
        try:
            cue = _parse_cue(fields, schema)
            if cue is None and not schema.has_untimed_items:
                raise ValueError(fields)
        except TypeError, ValueError, OverflowError:
            raise TopicsegError(
                f"segment {number} must have a string `{schema.text.split()[0]}` and a time "
                f"`{schema.start.split()[0]}`, and any end must be a time; got {fields!r:.100}"
            ) from None
        if cue and fields.get("type") != "punctuation":
            cue.offset = offsets[id(fields)]
            cue.speaker = cue.speaker or _format_speaker(ancestry.speaker)
            if len(channels) > 1:  # the speakers of each channel are numbered separately
                channel = f"channel {_format_speaker(ancestry.channel)}"
                cue.speaker = f"{channel} ({cue.speaker})".removesuffix(" ()")
            cues.append(cue)
        elif cues:
            cues[-1].text += _get_text(fields, schema) or ""
    if schema.is_sequential and cues:
        cues = _complete_sequence(cues, len(channels) > 1)
    _assign_turn_speakers(cues, document, schema)
    return CueList(cues, schema.units_per_second is not None, has_tracks=bool(channels))


def _complete_sequence(cues: list[SourceCue], has_channels: bool) -> list[SourceCue]:
    """Return Google's `cues` with their omitted starts, and with each word once.

    With diarization, the last result repeats all earlier words, and adds their speakers.
    """
    keys = [(cue.end, cue.text, cue.speaker if has_channels else "") for cue in cues]
    cues = cues[max(index for index, key in enumerate(keys) if key == keys[0]) :]
    ends: dict[str, float] = {}
    for cue in cues:
        channel = cue.speaker if has_channels else ""
        if math.isnan(cue.start):
            cue.start = ends.get(channel, 0.0)
        ends[channel] = cue.end
    return cues


def read_given_cues(items: Sequence[Any]) -> CueList:
    """Return the cues of a Python caller: `Cue`s, tuples, or mappings with the keys of a JSON cue.

    Raises:
        TopicsegError: An item is not a cue, or does not satisfy 0 <= start <= end.
    """
    cues = []
    for item in items:
        cue = None
        with suppress(TypeError, ValueError, OverflowError):
            fields = item if isinstance(item, Mapping) else Cue(*item)._asdict()
            cue = _parse_cue(fields, _GENERIC_SCHEMA)
        if cue is None or isinstance(item, str) or not 0 <= cue.start <= cue.estimate_end():
            raise TopicsegError(
                f"invalid cue {item!r:.60}; the units must be all strings, or all "
                "(start, end, text) in seconds, with 0 <= start <= end"
            )
        cues.append(cue)
    return CueList(cues, has_known_unit=False)


def _parse_cue(fields: Mapping[str, Any], schema: CueSchema) -> SourceCue | None:
    """Return the cue in `fields`, at offset 0, or None if it has no text or no start.

    Raises:
        TypeError, ValueError: A field has the wrong type, or a time is invalid.
    """
    text, start = _get_text(fields, schema), _get_field(fields, schema.start)
    if start is None and schema.is_sequential and _get_field(fields, schema.end) is not None:
        start = math.nan
    if text is None or start is None:
        return None
    start, end = parse_time(start), math.nan
    if (end_value := _get_field(fields, schema.end)) is not None:
        end = parse_time(end_value)
    elif (duration := _get_field(fields, schema.duration)) is not None:
        end = start + parse_time(duration)
    speaker, scale = _get_field(fields, schema.speaker), schema.units_per_second or 1
    return SourceCue(0, start / scale, end / scale, text, _format_speaker(speaker))


def _format_speaker(value: Any) -> str:
    # JSON escapes can produce lone surrogates, which cannot be written as UTF-8.
    return "" if value is None else str(value).encode(errors="replace").decode()


def _get_text(fields: Mapping[str, Any], schema: CueSchema) -> str | None:
    if "*" in schema.text:
        parts = [part for part, _ in _select_values(fields, schema.text.split("."))]
    else:
        parts = [text] if (text := _get_field(fields, schema.text)) is not None else []
    is_silent = "text" in fields and fields["text"] is None
    return "".join(parts).encode(errors="replace").decode() if parts or is_silent else None


def _get_field(fields: Any, paths: str) -> Any:
    """Return the value at the first of `paths` that exists in `fields`, or None."""
    if isinstance(fields, (dict, Mapping)):  # the test for a dict is much faster
        for key, subpath in _split_paths(paths):
            if (value := fields.get(key)) is not None:
                if not subpath:
                    return value
                if not isinstance(value, (str, int, float)):
                    for item, _ in _select_values(value, subpath):
                        return item
    return None


@cache
def _split_paths(paths: str) -> list[tuple[str, list[str]]]:
    return [(key, rest) for key, *rest in (path.split(".") for path in paths.split())]


def _select_values(
    value: Any, path: Sequence[str], ancestry: _Ancestry = _NO_ANCESTRY
) -> Iterator[tuple[Any, _Ancestry]]:
    """Yield each non-null value at `path`, with its speaker and channel."""
    if isinstance(value, dict):
        channel = value.get("channel", value.get("channelTag", ancestry.channel))
        ancestry = _Ancestry(value.get("speaker", ancestry.speaker), channel)
    if not path:
        if value is not None:
            yield value, ancestry
    elif isinstance(value, Mapping):
        child = value.get(path[0])
        if path[0] == "channels" and isinstance(child, list):
            for index, item in enumerate(child):
                yield from _select_values(item, path[2:], ancestry._replace(channel=index))
        else:
            yield from _select_values(child, path[1:], ancestry)
    elif isinstance(value, list | tuple) and (path[0] == "*" or path[0].isdecimal()):
        for item in value if path[0] == "*" else value[int(path[0]) :][:1]:
            yield from _select_values(item, path[1:], ancestry)


def _match_schema(document: Any) -> tuple[CueSchema, list[str]] | None:
    """Return the first schema, with its path, that finds a timed cue in `document`."""
    for schema in _SCHEMAS.values():
        if schema.marker and _get_field(document, schema.marker) is None:
            continue
        for key, subpath in _split_paths(schema.cues):
            for fields, _ in islice(_select_values(document, [key, *subpath]), _SAMPLE_CUES):
                with suppress(TypeError, ValueError, OverflowError):
                    if _is_timed_cue(fields, schema):
                        return schema, [key, *subpath]
    return None


def _is_timed_cue(fields: Any, schema: CueSchema) -> bool:
    """Return whether `fields` is a cue, and not a dated message or a part of a document."""
    # An invalid end is reported by the reader.
    cue = _parse_cue(
        fields, schema if schema.is_sequential else schema._replace(end="", duration="")
    )
    if cue is None or _get_field(fields, f"{schema.end} {schema.duration}") is not None:
        return cue is not None
    is_dated = "timestamp" in fields and cue.start > MAX_SECONDS
    return not is_dated and fields.keys().isdisjoint(("offset", "id"))


def _assign_turn_speakers(cues: Sequence[SourceCue], document: Any, schema: CueSchema) -> None:
    """Give the speaker of each object at `schema.turns` to the first cue in its time range."""
    starts = [cue.start for cue in cues]
    for turn, _ in _select_values(document, schema.turns.split(".")):
        with suppress(TypeError, ValueError, IndexError):
            cue = cues[bisect_left(starts, parse_time(_get_field(turn, schema.start)))]
            cue.speaker = cue.speaker or _format_speaker(_get_field(turn, schema.speaker))


def _decode_with_offsets(source: str) -> tuple[list[Any], dict[int, int]]:
    """Return the top-level values or list items of `source`, and each object's offset by `id`."""
    objects: list[Any] = []  # in the order of their closing braces

    def record_object(fields: Any) -> Any:
        objects.append(fields)
        return fields

    decoder, values = json.JSONDecoder(object_hook=record_object, strict=False), []
    end = 0
    while (separator := _SEPARATOR.match(source, end)) and separator.end() < len(source):
        try:
            value, end = decoder.raw_decode(source, separator.end())
        except (ValueError, RecursionError) as error:
            raise TopicsegError(
                f"not valid JSON, or truncated ({error}); fix it, or export it again"
            ) from None
        values += value if isinstance(value, list) else [value]
    stack, offsets, end = [], {}, 0
    for fields in objects:
        while (brace := _NEXT_BRACE.match(source, end)) and source[(end := brace.end()) - 1] == "{":
            stack.append(end - 1)
        offsets[id(fields)] = stack.pop()
    return values, offsets
