"""Reduce the text of cues to speech: no tags, sound annotations, repetitions or split words."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import regex

from topicseg.text.parsed_text import Turn
from topicseg.text.sentences import collapse_whitespace
from topicseg.text.transcripts.timeline import SourceCue
lazy from topicseg.text.markup.html_tokens import unescape_html

ASS_DRAWING = re.compile(r"\{(?=[^{}]*?\\p[1-9])[^{}]*+\}[^{]*+")
_VOICE = re.compile(r"<(?<!\w<)v(?:\.[\w.-]++)?[ \t]([^<>]{1,80}+)>")
_TAG = re.compile(
    rf"""{_VOICE.pattern} | <\d++:[\d:.,]++> | \{{\\[^{{}}]*+\}} | <lang\ [\w-]++>
       | <rt> [^<>]*+  # a ruby annotation repeats its word's pronunciation
       | </? (?:[bciusv]|em|strong|font|span|lang|ruby|rt) (?:\.[\w.-]++)?
         (?:\ [\w-]++ = [^<>]{{1,200}}+)? \ ?>
       | <\| [\w.]{{1,20}}+ \|>  # Whisper's special tokens
       | \x1b\[ [\d;]{{0,40}} m  # terminal colors""",
    re.VERBOSE | re.IGNORECASE,
)
_MARKUP_CHAR = re.compile(r"[<{\\&\x1b]")
_LINE_BREAK_TAG = re.compile(r"<(?i:br) ?/?>|\\N")
_HARD_SPACE = re.compile(r"\\(?:(?<! .)[hn]|h(?![a-z]))")  # excludes a quoted \n or \hbar
_DOUBLE_ESCAPE = re.compile(r"&amp;(?=#|(?:amp|apos|gt|lt|quot);)")  # occurs in YouTube's captions
_WINDOWS_PATH = re.compile(r":\\\w(?<=\b[A-Za-z]...)")
_NUMBERED_SPEAKER = re.compile(r"^ *+[(\[](speaker[ _](?:\d++|\?))[)\]]:?", re.IGNORECASE)
_TAG_WITHIN_TEXT = re.compile(r"</\w+>[^<>\w]*+\w|(?:^|>)[^<>\w]*+\w[^<>]*+<[^/]")
# These are removed anywhere in a cue, and before speaker labels are detected.
_KNOWN_ANNOTATION = re.compile(
    r"""[\[(*] \ ? (?: \w++ \ ){0,3}
        (?: applau\w+ | blank_audio | cheer(?:s|ing) | chuckles | coughs | crosstalk | gasps
          | inaudible | laugh\w+ | music (?: \ play\w+ )? | musik | musique | música | noise
          | rires | sighs | silence | throat | unintelligible | speaker_turn | _\w*+
          | (?: bang | bark | beep | buzz | chim | chirp | clapp? | click | creak | groan | honk
              | knock | ring | scream | slamm? | sobb? | whisper | whistl | whoosh ) (?: e?s | ing )
          | (?-i: (?<=[A-Z]\ ) [A-Z]{2,20}(?:S|ING) (?!.:) ) )  # [DOOR SLAMS]
        \ ? [\])*]
      | ^ \ *+ \( \w++ \ (?-i: [a-z]{2,20}(?:s|ing) ) \.? \)  # (Kettle hisses.)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_DESCRIPTION = r"\ ?\p{L} [^\s()\[\]（）【】.!?。]*+ (?: \s [^\s()\[\]（）【】.!?。]++ ){0,7}+ \ ?"
_BRACKETED = rf"(?: [(（] {_DESCRIPTION} [)）] | [\[【] [^\[\]【】]{{1,80}}+ [\]】] )"
# Brackets within a sentence may hold speech, so only capitals mark an annotation there.
_ANNOTATION = regex.compile(
    rf"""(?: ^ [-–\ ]*+ | (?<=[.!?。]\ ?) | \G\ * ) {_BRACKETED} (?! \ *[,;:] )
       | (?<!\w) \[ {_DESCRIPTION} \] \ *+ $ | (?<!\w) \[ \p{{Lu}} [\p{{Lu}}_\ ]{{3,40}}+ \]
       | ^ \ *+ \* {_DESCRIPTION} (?<=\*) $ | [♪♫♬]++ | ^ \ *+ >>++""",
    regex.VERBOSE | regex.MULTILINE,
)
_ANNOTATION_CHAR = re.compile(r"[(\[（【*♪♫♬>]")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー、。「」『』，！？：；（）]"
_SPACE_IN_UNSPACED_TEXT = regex.compile(rf"(?<={_UNSPACED}) (?={_UNSPACED})")
_SINGLE_WORD = regex.compile(rf"(?:(?!{_UNSPACED})\S){{1,30}}|\S{{1,4}}")
_SENTENCE_END = regex.compile(r"""(?r)[\p{Sentence_Terminal}…]["'”’»)」]*$""")
_MIN_ROLL_UP_FRACTION = 0.25  # of the cues; fewer overlaps are repetitions in the speech
_MAX_SCREEN_LINES = 4
_MAX_PHRASE_WORDS, _MAX_WORD_PAUSE_SECONDS = 25, 1.0
_MAX_WORD_SECONDS = 3.0


def remove_markup(cue: SourceCue) -> None:
    """Remove the tags and known annotations of `cue`, and read its speaker from them."""
    text = cue.text
    if _MARKUP_CHAR.search(text):
        if voices := _VOICE.findall(text):
            cue.speaker = " / ".join(dict.fromkeys(unescape_html(name).strip() for name in voices))
            cue.turns = _split_voices(text) if len(set(voices)) > 1 else ()
        text = _TAG.sub("", ASS_DRAWING.sub("", text))
        if not _WINDOWS_PATH.search(text):
            text = _HARD_SPACE.sub(" ", _LINE_BREAK_TAG.sub("\n", text))
        text = unescape_html(_DOUBLE_ESCAPE.sub("&", text))
    if label := _NUMBERED_SPEAKER.match(text):
        cue.speaker, text = label[1], text[label.end() :]
    cue.speaker = collapse_whitespace(cue.speaker)
    has_bracket = "[" in text or "(" in text or "*" in text
    speech = _KNOWN_ANNOTATION.sub("", text) if has_bracket else text
    lines = map(collapse_whitespace, speech.splitlines())
    cue.text = " " * (len(text) - len(text.lstrip(" "))) + "\n".join(filter(None, lines))


def _split_voices(text: str) -> list[Turn]:
    """Return a turn, without markup, for each WebVTT voice tag in the tagged `text`."""
    edges = [0, *(voice.start() for voice in _VOICE.finditer(text)), len(text)]
    parts = [SourceCue(0, 0, 0, text[start:stop]) for start, stop in pairwise(edges)]
    for part in parts:
        remove_markup(part)
    return [Turn(part.speaker, part.text) for part in parts]


def remove_annotations(text: str) -> str:
    """Return `text` on one line, without the descriptions of sounds that subtitles bracket."""
    if _ANNOTATION_CHAR.search(text):
        text = _ANNOTATION.sub("", text)
    return join_speech([collapse_whitespace(text)])


def join_speech(texts: Sequence[str]) -> str:
    """Join `texts` with spaces, and remove the spaces within Chinese and Japanese."""
    text = " ".join(texts)
    return text if text.isascii() else _SPACE_IN_UNSPACED_TEXT.sub("", text)


def remove_repeated_text(cues: Sequence[SourceCue], tagged_texts: Sequence[str]) -> None:
    """Remove the text that roll-up captions and moving highlights repeat.

    `tagged_texts` are the texts of `cues` before `remove_markup`. Outside roll-up captions,
    identical consecutive cues are retained as repeated speech.
    """
    texts = [cue.text for cue in cues]
    overlaps = [0, *(_measure_overlap(previous, cue) for previous, cue in pairwise(cues))]
    partial_count = sum(0 < size < len(text) for size, text in zip(overlaps, texts, strict=True))
    is_roll_up = partial_count > 0 and partial_count >= _MIN_ROLL_UP_FRACTION * (len(cues) - 1)
    latest = cues[0]  # the latest cue with new text
    for index, (cue, overlap) in enumerate(zip(cues, overlaps, strict=True)):
        is_duplicate = overlap > 0 and texts[index] == texts[index - 1]
        if is_roll_up or (is_duplicate and _is_highlight(*tagged_texts[index - 1 : index + 1])):
            cue.text = cue.text[overlap:].lstrip()
        if cue.text:
            latest = cue
        elif overlap and cue.end > latest.end:
            latest.end = cue.end


def _is_highlight(previous_text: str, text: str) -> bool:
    return previous_text != text and any(map(_TAG_WITHIN_TEXT.search, (previous_text, text)))


def _measure_overlap(previous: SourceCue, cue: SourceCue) -> int:
    """Return the length of the prefix of `cue.text` that repeats the last lines of `previous`."""
    if cue.speaker and previous.speaker and cue.speaker != previous.speaker:
        return 0
    lines, text = previous.text.split("\n")[-_MAX_SCREEN_LINES:], cue.text.replace("\n", " ") + " "
    suffixes = (" ".join(lines[start:]) for start in range(len(lines)))
    return next((len(suffix) for suffix in suffixes if text.startswith(suffix + " ")), 0)


def join_word_pieces(cues: Sequence[SourceCue]) -> None:
    """Strip `cues`, and move each continuation of a word to the cue that starts the word.

    Whisper starts every word with a space, so a cue with less indentation continues a word.
    """
    cues = [cue for cue in cues if cue.text]
    indents = [len(cue.text) - len(cue.text.lstrip(" ")) for cue in cues]
    for cue in cues:
        cue.text = cue.text.lstrip(" ")
    min_indent = min(indents, default=0)
    indented_count = sum(indent > min_indent for indent in indents)
    if not indented_count:
        return
    has_tokens = _has_single_words(cues)
    if indented_count < (0.1 if has_tokens else 0.5) * len(cues):
        return
    words: list[list[SourceCue]] = []
    for cue, indent in zip(cues, indents, strict=True):
        is_piece = words and indent == min_indent and cue.speaker == words[-1][0].speaker
        if is_piece and _is_word_continuation(words[-1][-1].text, cue.text, has_tokens):
            words[-1].append(cue)
        else:
            words.append([cue])
    for pieces in words:
        _merge_cues(pieces, "".join(piece.text for piece in pieces))


def _is_word_continuation(previous_text: str, text: str, has_tokens: bool) -> bool:
    if not (previous_text and text) or _SENTENCE_END.search(previous_text):
        return has_tokens and bool(previous_text) and not text[:1].isupper() and text.isascii()
    return has_tokens or (previous_text[-1].isalnum() and (text[0].islower() or text[0] in ",.'"))


def join_words(cues: Sequence[SourceCue]) -> None:
    """If `cues` are single words, move the words of each phrase to the cue that starts it."""
    cues = [cue for cue in cues if cue.text]
    if not _has_single_words(cues):
        return
    phrases = [[cues[0]]]
    for previous, cue in pairwise(cues):
        is_continuous = (
            previous.start <= cue.start < (previous.estimate_end() + _MAX_WORD_PAUSE_SECONDS)
        )
        is_complete = len(phrases[-1]) >= _MAX_PHRASE_WORDS or _SENTENCE_END.search(previous.text)
        if is_complete or not is_continuous or cue.speaker != previous.speaker:
            phrases.append([])
        phrases[-1].append(cue)
    for words in phrases:
        if words[0].start + _MAX_WORD_SECONDS * len(words) >= words[-1].estimate_end():
            _merge_cues(words, join_speech([word.text for word in words]))


def _has_single_words(cues: Sequence[SourceCue]) -> bool:
    word_count = sum(
        count
        for text, count in Counter(cue.text for cue in cues).items()
        if " " not in text and _SINGLE_WORD.fullmatch(text)
    )
    return word_count > 0.8 * len(cues)


def _merge_cues(cues: Sequence[SourceCue], text: str) -> None:
    """Give the first of `cues` the text `text` and the last one's end, and empty the others."""
    for cue in cues:
        cue.text = ""
    cues[0].text, cues[0].end = text, max(cues[-1].end, cues[0].end)
