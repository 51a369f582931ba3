"""Detect speaker labels at the start of lines: `Host:`, `Dr. Lee (00:12):`, `[Ann]`, `(Ann)`."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, batched, groupby, pairwise
from typing import NamedTuple

from topicseg.text.parsed_text import Turn
from topicseg.text.sentences import count_nonblank_lines
from topicseg.text.transcripts.timeline import SourceCue

_NAME = r"[^\W\d_][\w.'’-]{0,24}+(?:,?\ [\w.'’#-]{1,25}+){0,3}"
_TIMESTAMP = r"[(\[]? \d{1,2} (?::\d\d){1,2} (?:[.,]\d{1,3})? [)\]]?"
_LABEL = re.compile(
    rf"""\n [ \t]*+ (?P<label>
          (?: (?: >> | [-–] | {_TIMESTAMP} ) [ \t]*+ )?
          (?: (?: \[ | \( (?=[A-Z][a-z]|speaker) ) (?P<bracketed>{_NAME}) [\])] :?
            | (?P<bare>{_NAME})
              (?: \ {{0,4}} {_TIMESTAMP} | (?P<qualifier> \ ? [(\[] [^()\[\]\n]{{1,40}} [)\]] ) )?
              (?: [ \xa0]? : (?=\s) | ： | (?<=:\d\d) (?=\ ?\n) | (?<=:\d\d[)\]]) (?=\s) ) )
        ) [ \t]*+""",
    re.VERBOSE,
)
# A display name in a meeting can be anything: an address, a device, a phone number.
_ANY_LABEL = re.compile(r"(?=[^:：]{1,81}+[:：])([^\s:：][^:：\n]{0,79}?) ?(?::\s++|：\s*+)")
# Google Meet puts the name on its own line, and a dash between the speakers of one cue.
_NAME_LINE = re.compile(r"^(?:-\n)?\(([^()\n]{1,80}+)\)\n", re.MULTILINE)
_WHITESPACE = re.compile(r"\s*")
_NAME_PARTICLES = {"al", "bin", "da", "de", "del", "der", "di", "du", "la", "le", "van", "von"}
# These words introduce a statement with a colon, but are not speakers.
_CALLOUTS = {
    "again", "also", "and", "but", "caution", "conclusion", "example", "finally", "first", "hint",
    "important", "listen", "look", "next", "note", "now", "problem", "ps", "reason", "remember",
    "reminder", "result", "second", "so", "solution", "source", "step", "summary", "third", "tip",
    "todo", "update", "warning",
}  # fmt: skip
_MIN_LABELLED_FRACTION = 0.6  # of the cues, in a format that labels every cue
_SAMPLE_CHARS = 20_000
_MAX_LINES_PER_TURN = 12  # on average, in a wrapped transcript


class SpeakerLabel(NamedTuple):
    """A label that spans the characters from `start` to `stop`, where the speech begins."""

    start: int
    stop: int
    name: str


def find_speaker_labels(text: str) -> list[SpeakerLabel]:
    """Return the speaker labels in `text`, or an empty list if it does not start as a dialogue.

    A dialogue has at least two speakers, who recur and whose turns cover the text.
    """
    sample = text[:_SAMPLE_CHARS]
    labels = _match_labels(sample)
    has_turns = 2 <= len({label.name for label in labels}) <= len(labels) * 2 / 3
    if has_turns and _MAX_LINES_PER_TURN * len(labels) >= count_nonblank_lines(sample):
        return _match_labels(text)
    return []


def assign_speakers(cues: Sequence[SourceCue]) -> None:
    """Move the labels of `cues` from their text to their `speaker`.

    A cue without a speaker continues the previous turn, unless it starts with `>>` or the
    transcript repeats the label on every cue. A cue with several speakers names them all, and
    has `turns`.
    """
    cues = [cue for cue in cues if cue.text]
    has_fields = sum(bool(cue.speaker) for cue in cues) > _MIN_LABELLED_FRACTION * len(cues)
    names = [[] for _ in cues] if has_fields else _extract_labels(cues)
    labels = [cue.speaker or cue_names for cue, cue_names in zip(cues, names, strict=True)]
    is_repeated = any(left and left == right for left, right in pairwise(labels))
    labels_every_cue = is_repeated and sum(map(bool, labels)) >= 0.8 * len(cues)
    speaker = ""
    for cue, cue_names in zip(cues, names, strict=True):
        if labels_every_cue or cue.text.startswith(">>"):
            speaker = ""
        cue.turns = cue.turns and [Turn(name or speaker, speech) for name, speech in cue.turns]
        cue.speaker = cue.speaker or " / ".join(dict.fromkeys(cue_names)) or speaker
        speaker = cue_names[-1] if cue_names else cue.speaker


def _extract_labels(cues: Sequence[SourceCue]) -> list[list[str]]:
    """Remove the labels from the text of `cues`, and return the names in each cue."""
    names: list[list[str]] = [
        _NAME_LINE.findall(cue.text) if ")\n" in cue.text else [] for cue in cues
    ]
    name_count = sum(any(map(is_proper_name, cue_names)) for cue_names in names)
    if name_count >= max(2, _MIN_LABELLED_FRACTION * len(cues)):
        for cue in cues:
            parts = _NAME_LINE.split(cue.text)
            cue.turns = list(map(Turn, ["", *parts[1::2]], parts[::2], strict=True))
            cue.text = "".join(parts[::2])
        return names
    edges = list(accumulate((len(cue.text) + 1 for cue in cues), initial=0))
    names = [[] for _ in cues]
    matches = [_ANY_LABEL.match(cue.text) for cue in cues]
    counts = Counter(match[1] for match in matches if match)
    is_labelled = counts.total() >= max(_MIN_LABELLED_FRACTION * len(cues), len(counts) + 1)
    labels = _match_labels("\n".join(cue.text for cue in cues), is_speech=True)
    for index, group in groupby(labels, lambda label: bisect_right(edges, label.start) - 1):
        cue, cue_labels = cues[index], list(group)
        bounds = [edge - edges[index] for label in cue_labels for edge in (label.start, label.stop)]
        speeches = [
            cue.text[start:stop] for start, stop in batched([0, *bounds, None], 2, strict=True)
        ]
        names[index] = [label.name for label in cue_labels]
        cue.text = "".join(speeches)
        if not cue.speaker:
            cue.turns = list(map(Turn, ["", *names[index]], speeches, strict=True))
    if is_labelled or sum(map(bool, names)) >= max(2, _MIN_LABELLED_FRACTION * len(cues)):
        unlabelled_count = len(cues) - counts.total()
        for cue, match, cue_names in zip(cues, matches, names, strict=True):
            if not match or cue_names or match[1].lower() in _CALLOUTS:
                continue
            # Among unlabelled continuations, a clause before a colon is speech.
            is_name = counts[match[1]] > 1 or (match[1][0].isupper() and is_proper_name(match[1]))
            if is_name or unlabelled_count <= len(cues) // 10:
                cue.text = cue.text[match.end() :]
                cue_names.append(match[1])
    return names


def _match_labels(text: str, is_speech: bool = False) -> list[SpeakerLabel]:
    """Return the labels in `text` whose names are plausible speakers.

    A name that occurs once requires two recurring speakers, or one if `is_speech` is known.
    """
    candidates: list[SpeakerLabel] = []
    qualifiers = []
    for match in _LABEL.finditer("\n" + text.replace("\r", "\n")):  # adds 1 to every offset
        name, end = match["bracketed"] or match["bare"], match.end() - 1
        is_annotation = match["bracketed"] and text[end : end + 1] in "\r\n"  # [Door slams]
        padding = _WHITESPACE.match(text, end)
        if padding and not is_annotation and name.lower().rstrip(" 0123456789") not in _CALLOUTS:
            candidates.append(SpeakerLabel(match.start("label") - 1, padding.end(), name))
            qualifiers.append(match["qualifier"] or "")
    if len(candidates) < 2:
        return []
    counts = Counter(label.name for label in candidates)
    repeated = {name for name, count in counts.items() if count > 1 or name.isupper()}
    names = {name for name in counts if is_proper_name(name)}
    # If at least half of the lines have a label, a name may be unique or lowercase, but not both.
    is_dense = 2 * len(candidates) >= count_nonblank_lines(text)
    speakers = repeated | names if is_dense else repeated & names
    if sum(counts[name] for name in speakers) < 2:
        return []
    qualified = _qualify_names(candidates, qualifiers)
    is_dialogue = is_speech or len(speakers) > 1
    return [
        qualified_label
        for label, qualified_label in zip(candidates, qualified, strict=True)
        if label.name in speakers or (is_dialogue and _is_new_speaker(label, text))
    ]


def _is_new_speaker(label: SpeakerLabel, text: str) -> bool:
    """Return whether `label`, whose name does not recur, is a new speaker in a dialogue."""
    follows_sentence = text[max(0, label.start - 10) : label.start].rstrip()[-1:] in ".!?…。！？"
    # A sentence would start with a capital, and continue in lower case.
    is_name = is_proper_name(label.name) or (label.name.islower() and label.name.count(" ") < 2)
    return follows_sentence and is_name and text[label.start : label.stop].rstrip()[-1] not in "])"


def _qualify_names(labels: list[SpeakerLabel], qualifiers: list[str]) -> Iterator[SpeakerLabel]:
    """Append to each name the qualifier that identifies its speaker, as in `Alex (Sales)`.

    If the name also occurs alone, an introduction or a direction such as `(laughing)` is omitted.
    """
    counts = Counter(zip((label.name for label in labels), qualifiers, strict=True))
    seen_names = set()
    for label, qualifier in zip(labels, qualifiers, strict=True):
        is_introduction = label.name not in seen_names and counts[label.name, qualifier] == 1
        is_direction = qualifier.islower() or "." in qualifier or "CONT" in qualifier
        is_omitted = counts[label.name, ""] and (is_introduction or is_direction)
        seen_names.add(label.name)
        yield label if is_omitted else label._replace(name=label.name + qualifier)


def is_proper_name(name: str) -> bool:
    """Return whether every word of `name` is capitalized, except particles such as `van`."""
    return not any(word.islower() and word not in _NAME_PARTICLES for word in name.split())
