"""Word tokenization, text normalization and stop lists."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from importlib.resources import files

import regex
lazy import stopwordsiso
lazy from icu4py.breakers import WordBreaker

MAX_WORD_LENGTH = 60  # longer words are hashes or noise, and are not reduced

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
_KATAKANA = r"\p{Katakana}ー"  # a run is one word: ICU fragments loanwords that it does not know
_WORD = regex.compile(
    rf"{_LETTER}+(?:(?<=n)'t\b)?|\p{{Katakana}}[{_KATAKANA}]+"
    rf"|(?P<unspaced>(?:(?!\p{{Katakana}}[{_KATAKANA}])[[{_UNSPACED}]--\p{{P}}])+)",
    flags=regex.VERSION1,
)
# NFKC decomposes these Thai and Lao letters, but ICU's dictionaries have only the composed forms.
_RECOMPOSITIONS = {unicodedata.normalize("NFKC", letter): letter for letter in "\u0e33\u0eb3"}
_HIRAGANA = regex.compile(r"[\p{Hiragana}ー]+")
_KANJI_STEM = regex.compile(r"\p{sc=Han}(?:\p{Hiragana}{0,2}[っん])?")
_INFLECTION = regex.compile(r"(?![はがをにでとのもへやかなだよね])\p{Hiragana}+")  # not a particle
# A character, and those that normalization may compose with it: marks, halfwidth voicing marks,
# and Hangul vowels and final consonants.
_CLUSTER = regex.compile(r"(?s)[^\p{P}\s][\p{M}\uff9e\uff9f\u1160-\u11ff\u314f-\u3163]*|.")
_STOP_LIST_CODES = {"nb": "no", "nn": "no", "hbs": "hr"}


def normalize_text(text: str) -> str:
    """Return `text` in NFKC and lowercase, with ASCII apostrophes and no soft hyphens."""
    text = unicodedata.normalize("NFKC", text).lower().replace("’", "'").replace("\xad", "")
    for decomposed, letter in _RECOMPOSITIONS.items():
        text = text.replace(decomposed, letter)
    return text


def tokenize_words(text: str) -> list[tuple[str, int, int]]:
    """Return each normalized word of `text`, with its start and stop offsets in `text`.

    Scripts written without spaces are split by ICU's dictionary-based word breaker.
    """
    normalized, words = normalize_text(text), []
    for match in _WORD.finditer(normalized):
        stop = match.start()
        for word in split_unspaced_run(match[0]) if match.lastgroup else (match[0],):
            words.append((word, stop, stop := stop + len(word)))
    if normalized == text or text.isascii():
        return words
    if len(normalized) == len(text) and all(map(_is_one_to_one, text)):
        return words
    spans = align_characters(text, normalize_text)
    return [(word, spans[start][0], spans[stop - 1][1]) for word, start, stop in words]


def split_unspaced_run(run: str) -> list[str]:
    """Return ICU's words of `run`. A lone kanji is rejoined with its inflection, as in 持った."""
    words: list[str] = []
    for word in WordBreaker(run, "und"):
        if words and _INFLECTION.fullmatch(word) and _KANJI_STEM.fullmatch(words[-1]):
            words[-1] += word
        else:
            words.append(word)
    return words


def split_words(text: str) -> list[str]:
    """Return the words of `tokenize_words(text)`, without their offsets."""
    return [word for word, _, _ in tokenize_words(text)]


def align_characters(text: str, normalize: Callable[[str], str]) -> list[tuple[int, int]]:
    """Return, for each character of `normalize(text)`, the span of `text` that it comes from."""
    return [match.span() for match in _CLUSTER.finditer(text) for _ in normalize(match[0])]


@cache
def _is_one_to_one(character: str) -> bool:
    return len(normalize_text(character)) == 1


@cache
def load_stop_words(language: str) -> frozenset[str]:
    """Return the stop list of `language`, which is empty if there is none.

    English and French use our closed-class lists, because stopwordsiso's include topic words.
    """
    path = files(__package__) / "stop_words" / f"{language}.txt"
    if path.is_file():
        return frozenset(path.read_text(encoding="utf-8").split())
    return frozenset(stopwordsiso.stopwords(_STOP_LIST_CODES.get(language, language)))


def mark_content_words(words: Iterable[str], stop_words: frozenset[str]) -> list[bool]:
    """Return whether each normalized word is not a stop word, a number or a single letter.

    From U+0800 upwards, a single character is usually a syllable or an ideograph, and is retained.
    Hiragana is excluded if it is short or extends a stop word, as inflections and particles do.
    """
    return [
        len(word) > 2 and stop_words.isdisjoint((word, word[:2], word[:3]))
        if (initial := word[0]) >= "ぁ" and _HIRAGANA.fullmatch(word)
        else not (word in stop_words or initial.isdigit() or word == initial < "\u0800")
        for word in words
    ]
