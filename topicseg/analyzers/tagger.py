"""The part-of-speech analyzer: the preprocessing of Ferret (2007, section 3.1), with spaCy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any
from unicodedata import normalize

import numpy as np
lazy import spacy

from topicseg.analyzers.lexicon import Lexicon
from topicseg.analyzers.words import align_characters, normalize_text
from topicseg.core.document import Document
from topicseg.runtime.errors import TopicsegError

_DEFAULT_MODELS = {"en": "en_core_web_sm", "fr": "fr_core_news_md"}
_CONTENT_TAGS = {"NOUN", "PROPN", "VERB", "ADJ"}
_AUXILIARIES = {"be", "have", "do", "être", "avoir"}  # excluded even when tagged as full verbs


@dataclass(frozen=True)
class PartsOfSpeech:
    """Lemmas of nouns, verbs and adjectives. `model` is a spaCy model's name or directory."""

    model: str | None = None

    def analyze(self, sentences: Sequence[str], language: str, id: str = "document") -> Document:
        """Return the `Document` named `id` for `sentences`.

        Raises `TopicsegError` if spaCy or the model is missing, or `sentences` is empty.
        """
        if (model := self.model or _DEFAULT_MODELS.get(language)) is None:
            raise TopicsegError(
                f"the pos analyzer has no default model for language {language!r}; "
                "set the analyzer's `model` to a spaCy model's name or directory"
            )
        lemmas, is_content, spans, offsets = [], [], [], [0]
        tagged = _load_model(model).pipe(map(_clean_text, sentences))
        for sentence, tokens in zip(sentences, tagged, strict=True):
            # The tokens, concatenated, are the cleaned sentence without its spaces.
            source_spans, stop = align_characters(sentence, lambda text: _clean_text(text, "")), 0
            for token in tokens:
                start, stop = stop, stop + len(token)
                if not token.is_punct:
                    lemmas.append(normalize_text(token.lemma_ or token.text))
                    is_content.append(_is_content_word(token.pos_, lemmas[-1]))
                    # The apostrophe of an elision is a separator, as in the other analyzers.
                    last = start + max(0, len(token.text.rstrip("'")) - 1)
                    spans.append((source_spans[start][0], source_spans[last][1]))
            offsets.append(len(lemmas))
        lexicon = Lexicon()
        codes = np.array(lexicon.encode_terms(lemmas, is_content), np.int32)
        words = codes, np.array(spans, np.int32).reshape(-1, 2), np.array(offsets)
        return lexicon.build_document(self, id, language, sentences, words)


def _clean_text(text: str, separator: str = " ") -> str:
    """Return `text` in NFC with ASCII apostrophes, and `separator` for each run of whitespace."""
    return separator.join(normalize("NFC", text).replace("’", "'").split())


def _is_content_word(tag: str, lemma: str) -> bool:
    return tag in _CONTENT_TAGS and lemma not in _AUXILIARIES and lemma[:1].isalpha()


@cache
def _load_model(model: str) -> Any:
    try:
        return spacy.load(model, exclude=["parser", "ner"])
    except ImportError:
        raise TopicsegError(
            'the pos analyzer needs spaCy; in the topicseg checkout, run: pip install ".[pos]"'
        ) from None
    except OSError:
        raise TopicsegError(
            f"the spaCy model {model!r} is neither an installed package nor a model directory; "
            f"run: python -m spacy download {model}"
        ) from None
