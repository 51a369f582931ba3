"""Context-free analyzers, which reduce each distinct token to its terms only once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

lazy from nltk.stem.snowball import SnowballStemmer
lazy from simplemma.strategies import DefaultStrategy
lazy from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from topicseg.analyzers.lemma_table import load_lemma_table
from topicseg.analyzers.lexicon import Lexicon
from topicseg.analyzers.token_cache import TokenCache
from topicseg.analyzers.words import MAX_WORD_LENGTH, load_stop_words, mark_content_words
from topicseg.core.document import Document
from topicseg.core.language import load_lemma_dictionary, normalize_language_code
from topicseg.runtime.errors import make_unknown_name_error

type _Reducer = Callable[[Sequence[str]], list[str]]

_MAX_CACHED_TOKENS = 300_000  # about 100 MB; a larger cache is discarded
_MAX_CACHED_WORDS = 10_000
_SNOWBALL_LANGUAGES = {
    "ar": "arabic", "da": "danish", "de": "german", "en": "english", "es": "spanish",
    "fi": "finnish", "fr": "french", "hu": "hungarian", "it": "italian", "nb": "norwegian",
    "nl": "dutch", "pt": "portuguese", "ro": "romanian", "ru": "russian", "sv": "swedish",
}  # fmt: skip


@dataclass(frozen=True)
class _ContextFreeAnalyzer(ABC):
    @abstractmethod
    def create_reducer(self, language: str) -> _Reducer:
        """Return the function that maps normalized words of `language` to their terms."""

    def analyze(self, sentences: Sequence[str], language: str, id: str = "document") -> Document:
        """Return the `Document` named `id` for `sentences`.

        Raises `TopicsegError` if `sentences` is empty or a string, or `language` is unsupported.
        """
        return self.analyze_batch({id: sentences}, language)[id]

    def analyze_batch(
        self, texts: Mapping[str, Sequence[str]], language: str
    ) -> dict[str, Document]:
        """Return `analyze` of the sentences of each id in `texts`, from one pass over them all."""
        language = normalize_language_code(language)
        # Removed while in use, so that neither a thread nor an interrupt exposes a partial update.
        cached = _caches.pop((self, language), None)
        lexicon, token_cache = cached or self._create_cache(language)
        codes, spans, offsets = token_cache.encode_sentences(list(chain(*texts.values())))
        documents = {}
        for id, sentences in texts.items():
            start, stop = offsets[0], offsets[len(sentences)]
            words = codes[start:stop], spans[start:stop], offsets[: len(sentences) + 1] - start
            documents[id] = lexicon.build_document(self, id, language, sentences, words)
            offsets = offsets[len(sentences) :]
        if len(token_cache) <= _MAX_CACHED_TOKENS:
            _caches[self, language] = lexicon, token_cache
        return documents

    def _create_cache(self, language: str) -> tuple[Lexicon, TokenCache]:
        lexicon, reduce_words = Lexicon(), self.create_reducer(language)
        stop_words = load_stop_words(language)

        def encode_words(words: Sequence[str]) -> list[int]:
            return lexicon.encode_terms(reduce_words(words), mark_content_words(words, stop_words))

        return lexicon, TokenCache(encode_words)


_caches: dict[tuple[_ContextFreeAnalyzer, str], tuple[Lexicon, TokenCache]] = {}


def clear_token_caches() -> None:
    """Discard the analyzers' token caches, as in a new process."""
    _caches.clear()


class _PackedDictionaryFactory:
    """Implements simplemma's `DictionaryFactory` protocol with the packed dictionaries."""

    get_dictionary = staticmethod(load_lemma_dictionary)


@dataclass(frozen=True)
class Lemmas(_ContextFreeAnalyzer):
    """simplemma's lemmas, without stop words. Words of unsupported languages are not reduced."""

    def create_reducer(self, language: str) -> _Reducer:
        # In these two, simplemma's rules triple the cost of a new word to change 1 word in 20,000.
        if language in ("en", "fr"):
            return load_lemma_table(language).find_lemmas
        if language not in SUPPORTED_LANGUAGES:
            return list
        get_lemma = DefaultStrategy(dictionary_factory=_PackedDictionaryFactory()).get_lemma
        return _make_reducer(lambda word: (get_lemma(word, language) or word).lower())


@dataclass(frozen=True)
class Stems(_ContextFreeAnalyzer):
    """NLTK's Snowball stems, without stop words."""

    def create_reducer(self, language: str) -> _Reducer:
        if language not in _SNOWBALL_LANGUAGES:
            kind = "language for the stems analyzer"
            raise make_unknown_name_error(kind, language, _SNOWBALL_LANGUAGES)
        return _make_reducer(SnowballStemmer(_SNOWBALL_LANGUAGES[language]).stem)


def _make_reducer(reduce_word: Callable[[str], str]) -> _Reducer:
    """Return a function that applies `reduce_word` to each word up to `MAX_WORD_LENGTH`."""
    reduce_word = lru_cache(_MAX_CACHED_WORDS)(reduce_word)  # a word recurs in distinct tokens
    return lambda words: [
        reduce_word(word) if len(word) <= MAX_WORD_LENGTH else word for word in words
    ]
