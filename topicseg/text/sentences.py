"""Split prose into sentences, or into the other unit types: lines and paragraphs.

Sentence boundaries are simplemma's, corrected by patterns for its false negatives and false
positives. sentencex only identifies the abbreviations of languages that have no list here: it does
not split inside a quotation of several sentences, and takes quadratic time on Chinese.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice, pairwise

import regex
lazy import sentencex
lazy import simplemma

BLANK_LINE = re.compile(r"\n[^\S\n]*+\n\s*")

# Case-sensitive abbreviations that never end a sentence.
_ABBREVIATIONS = {
    "en": "Mr Mrs Ms Messrs Dr Drs Prof Rev Fr Hon Pres Gov Govs Sen Sens Rep Reps Amb Atty Gen "
    "Adm Brig Capt Cmdr Col Cpl Lt Maj Pfc Pvt Sgt Spc Det Insp Supt Mt Ft "
    "mr mrs dr approx cf Cf e.g E.g i.e I.e viz vs",
    "fr": "M MM Mme Mmes Mlle Me Mgr Dr Pr Prof St Ste av apr bd cf Cf c.-à-d env ex resp vs",
    "de": "bzw Dr evtl ggf inkl Mio Mrd Prof sog vgl Vgl d.h z.B",
    "es": "Dr Dra Sr Sra Sres Srta Ud Uds EE",
    "it": "Avv avv Dott dott Ing ing Prof prof Sig sig",
    "ru": "им проф св ул",
}
# Patterns for the frequent abbreviations and Roman ordinals that those lists and sentencex lack.
_SUPPLEMENTARY_ABBREVIATIONS = {
    "de": "Abb|Anm|Bd|Bsp|Hrsg|Kap",
    "es": "[Pp]ágs?|[Nn]úm|Avda|Lic",
    "hi": "डॉ|प्रो|पं",
    "tr": "[IVX]+|[Bb]kz?|[Kk]rş|[Öö]rn?|Doç|Yrd|Av|Sn|Op|Uzm|Öğr|Gör|Arş|Müh|Hz|Alb|Org|Şti|Mah",
    "hu": "[IVX]+|[Ll]d|[Vv]ö",
    "fi": "[Kk]s|[Vv]rt",
    "id": "Bpk|Jl|Ir|Drs|Hj",
    "pl": "[Zz]ob|[Pp]or",
    "ro": "[Dd]l|[Dd]na|[Ss]tr",
    "uk": "[Дд]ив|[Тт]абл",
}
# Abbreviations that do not end a sentence before a digit or bracket: `Fig. 3`, `et al. (2007)`.
_NUMBER_PREFIXES = (
    "abs al art ch chap eq eqs etc fig figs no nos nr p pp para ref refs sec sect tab tel tél "
    "vol vols éd jan janv feb févr mar apr avr jun jul juil aug sep sept oct nov dec déc"
)
# Capitalized words that are not names, and so start a sentence after initials: `the U.S. The`.
_SENTENCE_STARTERS = {
    "en": "The This That These Those There It Its He She They We You His Her Their Our But And "
    "However In On At As If When While What After For Some Many An",
    "fr": "Il Ils Elle Elles On Nous Vous Ce Cet Cette Ces Cela Les Un Une Mais Si En Dans Pour",
}
_UNDOTTED_ORDINAL_LANGUAGES = {"en", "fr", "es", "it", "pt", "ca", "nl", "ro", "ru", "uk", "sv"}

_NEVER_MATCH = "(?!)"
_CLOSING_MARK = r"""(?:["'”’)\]]|\[\d{1,3}\]|\s{0,3}»(?!\w))"""
_CAPITAL = r"""["'“‘«(¿¡]?\s?\p{Lu}"""
_HAN_OR_KANA = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_ANY_BOUNDARY = regex.compile(rf"[.!?…]{_CLOSING_MARK}{{0,6}}+\s+")
_NON_LATIN_TERMINATORS = "。｡．！？۔።፧။។៕།"  # need neither a space nor a capital after them
_NON_LATIN_BOUNDARY = rf"""(?x) [{_NON_LATIN_TERMINATORS}]
        (?! (?<=[\d\p{{Latin}}]．) [\d\p{{Latin}}] | (?<= (?:^|\n) \d{{1,2}}．) )  # ３．５ １．序
        [。．！？」』）】》”’]* \s*"""
_CITATION_MARK = r"""(?: \[ [^\[\]\n]{1,40} \] (?: :\s?\d[\d–-]{0,9} )?    # [1, 2], [note 3]:45
    | [⁰¹²³⁴-⁹†‡] [⁰¹²³⁴-⁹†‡⁻˒,–-]{0,20} )"""
# A terminator and its citation marks. Plain digits are superscripts that lost their formatting.
_CITED_SENTENCE_END = rf"""(?x) [.!?…।。！？] ["'”’»)」]{{0,3}}+ (?P<marks>
      (?: [ ] (?= \[ [\d,\ –-]{{1,40}} \] (?: \ ?\[ | \ \p{{Lu}} | \ *+ (?: \n | $ ) ) ) )?
      {_CITATION_MARK} (?: [ ,–-]?{_CITATION_MARK} ){{0,20}}+
    | (?=\d) (?<= \s\p{{Ll}}{{2,30}}\. ) (?<! \s(?:{"|".join(_NUMBER_PREFIXES.split())})\. )
      \d{{1,3}} (?: [,–-]\d{{1,3}} ){{0,9}}+ (?= \s+\p{{Lu}}\p{{Ll}} ) )
    (?: \s++ | (?={_HAN_OR_KANA}) | $ )"""
_DIGIT_AFTER_WORD = re.compile(r"\.\d(?<!\d..)")
_WORDS_AROUND_PERIOD = r"(?<=(?<![\w.-])(\p{L}[\p{L}\p{M}.]{0,15})\.\s+)(\w{0,20})"
_CODE_MARKERS = ("_", "()", "::")  # in a text with these, `string.Template` is an identifier
_SENTENCE_INITIAL = regex.compile(r"\.(?<=\w{4} ?.)\s+(\w)")
_SAMPLE_CHARS = 100_000
_LINE_SEPARATORS = "\r\v\f\x1c\x1d\x1e\x1f\x85\u2028\u2029"

_LINE = re.compile(r"\S.*")
_UNIT_PATTERNS = {"line": _LINE, "paragraph": re.compile(r"\S.*+(?:\n[^\S\n]*+\S.*+)*+")}
_WORD_RUN = re.compile(r"\S.{0,110}\S{0,40}")  # about twenty words
_TERMINATOR = regex.compile(r"[\p{Sentence_Terminal}…](?![A-Za-z\d])")
_MAX_LINES_PER_TERMINATOR = 10  # wrapped prose has two or three
_MAX_SENTENCE_LINES, _MAX_SENTENCE_CHARS = 15, 1500


def split_sentences(text: str, language: str) -> list[str]:
    """Return the sentences of `text`, edited prose in `language`, as stripped substrings.

    Corpora are split with this function, so any change to its output changes them and every score.
    """
    edges = [*find_sentence_starts(text, language, is_corpus=True), len(text)]
    return [text[start:stop].rstrip() for start, stop in pairwise(edges)]


def find_sentence_starts(text: str, language: str, is_corpus: bool = False) -> list[int]:
    """Return the sorted offsets at which sentences start. A blank line always ends a sentence.

    Args:
        text: Prose without markup.
        language: An ISO 639 code.
        is_corpus: Apply only the rules that define the corpora's units. These do not split
            `ends.Next`, and use neither sentencex nor the pattern for citation marks.
    """
    text = normalize_line_endings(text)
    is_cased = _has_capitalized_sentences(text)
    has_code = any(marker in text for marker in _CODE_MARKERS)
    pattern = _compile_boundary(language, is_corpus, has_code) if is_cased else _ANY_BOUNDARY
    candidates = {match.end() for match in pattern.finditer(text)}
    offset = 0
    for sentence in simplemma.split_sentences(text, language):
        start = text.index(sentence[0], offset)  # only whitespace separates the sentences
        candidates.add(start)
        offset = start + len(sentence)
    is_false_positive = _compile_non_boundary(language, is_cased).match
    starts = {start for start in candidates if not is_false_positive(text, start)}
    if not is_corpus and (
        language in _SUPPLEMENTARY_ABBREVIATIONS or language not in _ABBREVIATIONS
    ):
        starts = {start for start in starts if not _is_after_abbreviation(text, start, language)}
    if any(terminator in text for terminator in _NON_LATIN_TERMINATORS):
        starts.update(match.end() for match in regex.finditer(_NON_LATIN_BOUNDARY, text))
    has_citations = not is_corpus and _may_have_citation_marks(text)
    for match in regex.finditer(_CITED_SENTENCE_END, text) if has_citations else ():
        starts.difference_update(range(*match.span("marks")))
        if not is_false_positive(text, match.end()):
            starts.add(match.end())
    starts.update(match.end() for match in BLANK_LINE.finditer(text))
    starts.add(len(text) - len(text.lstrip()))
    return sorted(starts - {len(text)})


def find_unit_starts(prose: str, language: str, unit: str | None) -> list[int]:
    """Return the sorted offsets at which units start.

    Args:
        prose: Text without markup.
        language: An ISO 639 code.
        unit: "sentence", "line" or "paragraph". None selects sentences, and splits overlong ones
            into lines or runs of words.
    """
    prose = normalize_line_endings(prose)
    if unit in _UNIT_PATTERNS:
        return [match.start() for match in _UNIT_PATTERNS[unit].finditer(prose)]
    starts = find_sentence_starts(prose, language)
    if unit is not None:
        return starts
    for start, stop in pairwise([*starts, len(prose)]):
        line_count = prose.count("\n", start, stop)
        if stop - start > _MAX_SENTENCE_CHARS or line_count >= _MAX_SENTENCE_LINES:
            starts += _split_overlong_sentence(prose, start, stop)
    return sorted(set(starts))


def is_unpunctuated(prose: str) -> bool:
    """Return whether `prose` has several lines but few terminators, like a raw transcript."""
    line_count = count_nonblank_lines(prose)
    min_count = -(-line_count // _MAX_LINES_PER_TERMINATOR)
    return line_count > 1 and len(list(islice(_TERMINATOR.finditer(prose), min_count))) < min_count


def count_nonblank_lines(text: str) -> int:
    """Return the number of lines in `text` that contain more than whitespace."""
    return sum(1 for line in text.splitlines() if line.strip())


def normalize_line_endings(text: str) -> str:
    """Return `text` with every line ending replaced by a line feed, preserving offsets."""
    if "\r" in text:
        text = text.replace("\r\n", " \n")
    for separator in _LINE_SEPARATORS:
        if separator in text:
            text = text.replace(separator, "\n")
    return text


def collapse_whitespace(text: str) -> str:
    """Return `text` stripped, with each run of whitespace replaced by one space."""
    text = text.strip()
    return text if text.isprintable() and "  " not in text else " ".join(text.split())


def _split_overlong_sentence(prose: str, start: int, stop: int) -> Iterator[int]:
    """Yield the offsets of a sentence's lines, or of runs of words in an overlong line."""
    lines = prose[start:stop].rstrip().splitlines()
    if len(lines) <= _MAX_SENTENCE_LINES and sum(map(len, lines)) <= _MAX_SENTENCE_CHARS:
        return
    for line in _LINE.finditer(prose, start, stop):
        if line.end() - line.start() <= _MAX_SENTENCE_CHARS:
            yield line.start()
        else:
            yield from _find_word_runs(prose, *line.span())


def _find_word_runs(prose: str, start: int, stop: int) -> Iterator[int]:
    """Yield the offsets of runs of words. A run without spaces ends between grapheme clusters."""
    while run := _WORD_RUN.search(prose, start, stop):
        yield run.start()
        start = run.end()
        if start < stop and not prose[start].isspace():
            *clusters, last_cluster = regex.findall(r"\X", prose[run.start() : start + 1])
            start -= len(last_cluster) - 1 if clusters else 0


def _is_after_abbreviation(text: str, offset: int, language: str) -> bool:
    match = regex.match(_WORDS_AROUND_PERIOD, text, pos=offset)
    return match is not None and _is_abbreviation(match[1], match[2], language)


@lru_cache(maxsize=4096)
def _is_abbreviation(word: str, next_word: str, language: str) -> bool:
    """Return whether a period between `word` and `next_word` is not the end of a sentence."""
    if re.fullmatch(_SUPPLEMENTARY_ABBREVIATIONS.get(language, _NEVER_MATCH), word):
        return True
    sample = f"x {word}. {next_word or 'X'} x"
    if language in _ABBREVIATIONS or len(sentencex.segment(language, sample)) > 1:
        return False
    # sentencex falls back to its English list, whose `det` and `con` are words in other languages.
    return not word.islower() or word in ("dr", "prof") or len(sentencex.segment("en", sample)) > 1


def _may_have_citation_marks(text: str) -> bool:
    """Return False if `_CITED_SENTENCE_END` cannot match; it is slow to compile and to run."""
    return any(map(text.__contains__, "[⁰¹²³⁴⁵⁶⁷⁸⁹†‡")) or bool(_DIGIT_AFTER_WORD.search(text))


def _has_capitalized_sentences(text: str) -> bool:
    """Return whether sentences start with a capital, unlike in chats and tokenized corpora."""
    sample = text[:_SAMPLE_CHARS].replace("!", ".").replace("?", ".")  # a literal scans faster
    initials = _SENTENCE_INITIAL.findall(sample)
    lowercase_count = sum(map(str.islower, initials))  # abbreviations account for a few
    return not (text.islower() or lowercase_count > 3 + len(initials) / 2)


@cache
def _compile_boundary(language: str, requires_space: bool, has_code: bool) -> regex.Pattern[str]:
    """Compile a pattern for the boundaries that simplemma misses. A match ends at the boundary."""
    if language in ("th", "lo"):  # sentences are separated by a space, without a terminator
        return regex.compile(r"(?<=[\p{Thai}\p{Lao}]) +(?=[\p{Thai}\p{Lao}])")
    is_undotted = language in _UNDOTTED_ORDINAL_LANGUAGES
    after_number = rf"(?<=\d\.)\s+(?={_CAPITAL})" if is_undotted else _NEVER_MATCH
    starter = _build_alternation(_SENTENCE_STARTERS.get(language, ""))
    first_word = _NEVER_MATCH if requires_space else starter if has_code else r"\p{Lu}\p{Ll}*+"
    return regex.compile(
        rf"""[.!?…](?:
              {_CLOSING_MARK}{{1,6}}+ \s+ (?={_CAPITAL})              # fin. » Puis
            | (?<=[\w%)]\ \.) \s+ (?={_CAPITAL})                      # tokenized . Text
            | \s+ (?={starter} [\s,'’])
            | {after_number}
            | (?= {first_word} (?: [\s,'’] | (?<=\p{{Ll}}) [.!?] (?!\S) ) )    # It ends.Next
              (?<= (?:^|\s) (?: \p{{Ll}}{{2,30}} | \p{{Lu}}\p{{Ll}}{{3,30}} ) . )
              (?<! \b {_build_alternation(_ABBREVIATIONS.get(language, ""))} \. )
            | (?={_HAN_OR_KANA}) (?<={_HAN_OR_KANA}.)
        )""",
        regex.VERBOSE,
    )


@cache
def _compile_non_boundary(language: str, is_cased: bool) -> regex.Pattern[str]:
    """Compile a zero-width pattern that matches where a sentence cannot start."""
    lowercase = r"\p{Ll}(?<!\p{Georgian})" if is_cased else _NEVER_MATCH
    return regex.compile(
        rf"""(?= »(?!\w) | [,;:)\]] | {lowercase} )
        | (?<=\.\s+) (?:
              (?<= (?<![\w'’]) {_build_alternation(_ABBREVIATIONS.get(language, ""))} \.\s+ )
            | (?=[\d(\[]) (?<= \b (?i:{_build_alternation(_NUMBER_PREFIXES)}) \.\s+ )
            | (?<= (?: \b\p{{L}}\.-?\p{{L}} | \bPh\.D ) \.\s+ )       # J.-P. Sartre, 3 p.m. ET
              (?! {_build_alternation(_SENTENCE_STARTERS.get(language, ""))} [\s,'’] )
            | (?<= (?: ^ | [.:!?]\s*\n | \n\s*\n ) [^\S\n]* \d{{1,2}} \.\s+ )    # 1. An item
        )""",
        regex.VERBOSE,
    )


def _build_alternation(words: str) -> str:
    """Return a pattern that matches any of the space-separated `words`."""
    return f"(?:{'|'.join(map(regex.escape, words.split())) or _NEVER_MATCH})"
