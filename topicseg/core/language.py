"""Language codes, and each language's lemma dictionary.

The dictionaries are simplemma's, cached in a packed form that loads quickly and uses little memory.
As Python dicts, five of them take over a gigabyte, and the largest take seconds to load.
"""

import re
from array import array
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate
from typing import Any
from zlib import crc32

lazy import py3langid
lazy import simplemma
lazy from simplemma.strategies import DefaultDictionaryFactory
lazy from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from topicseg.runtime.cache import get_or_compute
from topicseg.runtime.errors import TopicsegError

_FORMS_PER_BUCKET = 6
_LENGTH_BIAS = 0x20  # added to a prefix length, so that its byte is never a tab or a line feed
_PACKED_FORMAT_VERSION = 3

# Maps a language code to the one that simplemma and the stop lists use.
LANGUAGE_ALIASES = {
    "no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs", "fil": "tl", "wuu": "zh", "yue": "zh",
    "ary": "ar", "arz": "ar", "hbo": "he", "pcm": "en", "zxx": "en",
    "iw": "he", "in": "id", "ji": "yi", "mo": "ro", "sh": "hbs",
}  # fmt: skip
_ISO_639_1 = frozenset(
    """
    aa ab ae af ak am an ar as av ay az ba be bg bh bi bm bn bo br bs ca ce ch co cr cs cu cv cy
    da de dv dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu
    hy hz ia id ie ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb
    lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny oc oj om
    or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw
    ta te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
    """.split()  # noqa: SIM905
)


@lru_cache  # called for every document
def normalize_language_code(language: str) -> str:
    """Return the canonical code of `language`: `FR`, `fr-FR` and `fr_CA.UTF-8` all give `fr`.

    Raises `TopicsegError` unless the code is in ISO 639-1, or is one of the three-letter codes of
    simplemma or py3langid.
    """
    code = re.split(r"[-_]", language.strip().lower())[0]
    code = LANGUAGE_ALIASES.get(code, code)
    if code in _ISO_639_1 or code in SUPPORTED_LANGUAGES or code in dict(py3langid.rank("")):
        return code
    raise TopicsegError(
        f"unknown language {language!r}; give a two-letter ISO 639 code, such as en, fr, de or zh"
    )


@lru_cache(maxsize=5)
def load_lemma_dictionary(language: str) -> Mapping[str, str]:
    """Return the mapping from word form to lemma, which is empty if simplemma lacks `language`."""
    if language not in SUPPORTED_LANGUAGES:
        return {}
    key = language, simplemma.__version__, _PACKED_FORMAT_VERSION
    return _PackedDictionary(*get_or_compute("dictionaries", key, lambda: _pack_entries(language)))


class _PackedDictionary(Mapping[str, str]):
    """A read-only hash table with one line per word form, bucketed by CRC-32.

    A line has the form, a tab, one byte for the length of the prefix that the form shares with its
    lemma, and the rest of the lemma.
    """

    def __init__(self, lines: bytearray, bucket_offsets: array[int]) -> None:
        self._lines, self._offsets = lines, bucket_offsets
        self._bucket_count = len(bucket_offsets) - 1

    def get(self, form: str, default: Any = None) -> Any:
        encoded = form.encode(errors="replace")
        key = b"\n%b\t" % encoded
        bucket = crc32(key) % self._bucket_count
        start = self._lines.find(key, self._offsets[bucket], self._offsets[bucket + 1])
        if start < 0:
            return default
        start += len(key)
        suffix = self._lines[start + 1 : self._lines.index(b"\n", start)]
        return (encoded[: self._lines[start] - _LENGTH_BIAS] + suffix).decode()

    def __getitem__(self, form: str) -> str:
        if (lemma := self.get(form)) is None:
            raise KeyError(form)
        return lemma

    def __iter__(self) -> Iterator[str]:
        return (line.partition(b"\t")[0].decode() for line in self._lines.split(b"\n")[1:-1])

    def __len__(self) -> int:
        return self._lines.count(b"\n") - 1


def _pack_entries(language: str) -> tuple[bytearray, array[int]]:
    """Return the lines and bucket offsets of a `_PackedDictionary` for `language`."""
    # With no cache in the factory, the unpacked dictionary is freed as soon as it has been read.
    dictionary = DefaultDictionaryFactory(cache_max_size=0).get_dictionary(language)
    buckets = [bytearray() for _ in range(len(dictionary) // _FORMS_PER_BUCKET + 1)]
    for word in dictionary:
        form, lemma = word.encode(), dictionary[word].encode()
        length = min(len(lemma), 0xFF - _LENGTH_BIAS)
        while not form.startswith(lemma[:length]):
            length -= 1
        key, value = b"\n%b\t" % form, b"%c%b" % (_LENGTH_BIAS + length, lemma[length:])
        buckets[crc32(key) % len(buckets)] += key + value
    del dictionary
    offsets = array("I", accumulate(map(len, buckets), initial=0))
    return bytearray().join([*buckets, b"\n"]), offsets
