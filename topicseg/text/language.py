"""Language detection."""

import re
from itertools import filterfalse

lazy import py3langid

from topicseg.core.language import LANGUAGE_ALIASES

# Frequent words that are rare in other languages. They identify most English and French texts
# without py3langid, whose model takes half a second to load.
_FUNCTION_WORDS = {
    "en": "the and that with this these those it its you your they their them he she his have has "
    "been were would will from which what when there about are not can",
    "fr": "le les des du et est une dans pour sur avec sont elle ils nous vous ce cette ces au aux "
    "pas mais où être été peut plus leur",
}
_WORD_SETS = {code: frozenset(words.split()) for code, words in _FUNCTION_WORDS.items()}
_MIN_MATCH_FRACTION = 0.1

# Added to the log likelihood. They only affect short texts, by favouring a language over
# closely related but rarer ones.
_LOG_PRIORS = {"en": 12, "fr": 12, "de": 5, "es": 5, "it": 5, "pt": 5}
_SAMPLE_COUNT, _SAMPLE_CHARS = 5, 400
_WORD = re.compile(r"[^\W\d_]+")


def detect_language(text: str) -> str:
    """Return the ISO 639 code of `text` from evenly spaced samples, or "en" if it has no words."""
    step = max(_SAMPLE_CHARS, -(-len(text) // _SAMPLE_COUNT))
    sample = "".join(text[start : start + _SAMPLE_CHARS] for start in range(0, len(text), step))
    # Most chunks are words, which the pattern is slow to scan.
    chunks = sample.lower().replace(",", " ").replace(".", " ").split()
    words = list(filter(str.isalpha, chunks))
    words += _WORD.findall(" ".join(filterfalse(str.isalpha, chunks)))
    if not words:
        return "en"
    matches = {code: list(filter(_WORD_SETS[code].__contains__, words)) for code in _WORD_SETS}
    code = max(matches, key=lambda code: len(matches[code]))
    # Frequency alone is not sufficient: `et` and `est` are also frequent in Latin.
    distinct_count = len(set(matches[code]))
    is_varied = distinct_count >= 4 or (distinct_count >= 2 and len(set(words)) < 20)
    if is_varied and len(matches[code]) >= _MIN_MATCH_FRACTION * len(words):
        return code
    # Duplicate words are removed because they would amplify an accidental similarity.
    scores = dict(py3langid.rank(" ".join(dict.fromkeys(sample.split()))))
    code = max(scores, key=lambda code: scores[code] + _LOG_PRIORS.get(code, 0))
    return LANGUAGE_ALIASES.get(code, code)
