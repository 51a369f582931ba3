"""The term occurrences of a document: their surface forms, and the features of their context."""

from collections.abc import Iterable
from functools import cache, cached_property
from typing import cast
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from topicseg.analyzers import Lemmas
from topicseg.core import Document
from topicseg.core.document import WordSpans
from topicseg.runtime.arrays import Int64Array
from topicseg.runtime.jit import compile_nonallocating_kernel
from topicseg.titles.word_classes import (
    LABEL,
    LETTER_MASK,
    ROLE_ROOT,
    SUFFIX_ROOT,
    Role,
    Tag,
    load_word_classes,
)

# The rows of `TermOccurrences.features`.
BEFORE, AFTER, FORM, IS_CAPITALIZED = range(4)
JOINERS = "-_."  # between the parts of a compound

_BATCH_SENTENCES = 2000  # UTF-32 takes four bytes a character
_LAST_CODE_POINT = 0x2FFF  # later characters are classified as this one is
_UNCLASSIFIED, _CAPITAL, _SPACE, _JOINER, _OPENING, _CLOSING = range(6)


class TermOccurrences:
    """The terms of `document`, which is analyzed with `Lemmas` if it has no valid `word_spans`.

    Attributes:
        document: The document whose `terms` the occurrence indices refer to.
        spans: The character range of each word within its sentence; shape (word count, 2).
        features: Shape (4, occurrence count). The rows are the roles of the neighbours, the tag
            that the surface form suggests, and whether that starts with a capital letter.
    """

    def __init__(self, document: Document) -> None:
        sentences, spans = document.word_spans or ((), np.zeros((0, 2), np.int32))
        if sentences != document.sentences or len(spans) != document.word_offsets[-1]:
            document = Lemmas().analyze(document.sentences, document.language)
            spans = cast(WordSpans, document.word_spans).spans
        self.document, self.spans = document, spans
        self.features = np.empty((4, len(document.terms)), np.uint8)
        tables = _build_character_classes(), load_word_classes(document.language).trie
        for start in range(0, len(document), _BATCH_SENTENCES):
            batch = document.sentences[start : start + _BATCH_SENTENCES]
            _extract_features(
                np.frombuffer("".join(batch).encode("utf-32-le", "replace"), np.uint32),
                np.fromiter(map(len, batch), np.int64, len(batch)),
                document.word_offsets[start:], document.offsets[start:], document.positions,
                spans, *tables, self.features,
            )  # fmt: skip

    def get_surface_forms(self, occurrences: Int64Array) -> list[str]:
        """Return the text, in NFC, of the term occurrences with the indices `occurrences`."""
        document, sentences = self.document, self.document.sentences
        indices = document.offsets[1:].searchsorted(occurrences, "right").tolist()
        starts, stops = self.spans.take(document.positions.take(occurrences), 0).T.tolist()
        spans = zip(indices, starts, stops, strict=True)
        return [normalize("NFC", sentences[index][start:stop]) for index, start, stop in spans]

    def get_display_forms(self, terms: Iterable[str]) -> tuple[str, ...]:
        """Return a surface form for each of `terms`, or the term itself if it does not occur."""
        return tuple(self._display_forms.get(term, term) for term in terms)

    @cached_property
    def _display_forms(self) -> dict[str, str]:
        """Each term's first uncapitalized occurrence, or else its first occurrence."""
        order = np.argsort(self.features[IS_CAPITALIZED], kind="stable")
        term_ids, first_indices = np.unique(self.document.terms[order], return_index=True)
        terms = map(self.document.vocabulary.__getitem__, term_ids.tolist())
        return dict(zip(terms, self.get_surface_forms(order[first_indices]), strict=True))


@cache
def _build_character_classes() -> NDArray[np.uint8]:
    """Return the class of each code point up to `_LAST_CODE_POINT`."""
    characters = np.arange(_LAST_CODE_POINT + 1, dtype=np.uint32).view("U1")
    classes = np.strings.isupper(characters) * np.uint8(_CAPITAL)
    members = {_SPACE: " '’/", _JOINER: JOINERS, _OPENING: "([", _CLOSING: ")]"}
    for character_class, text in members.items():
        classes[list(map(ord, text))] = character_class
    return classes


@compile_nonallocating_kernel
def _extract_features(
    text: NDArray[np.uint32], lengths: Int64Array, word_offsets: Int64Array, offsets: Int64Array,
    positions: Int64Array, spans: NDArray[np.int32], classes: NDArray[np.uint8],
    trie: NDArray[np.int16], features: NDArray[np.uint8],
) -> None:  # fmt: skip
    """Fill `features` for the sentences of the given `lengths`, which `text` concatenates."""
    origin = 0
    for sentence in range(len(lengths)):
        occurrence, previous_stop = offsets[sentence], origin
        previous_role, is_bracketed = Role.PUNCTUATION.value, False
        for word in range(word_offsets[sentence], word_offsets[sentence + 1]):
            start, stop = origin + spans[word, 0], origin + spans[word, 1]
            separator = _SPACE  # a script without spaces has none
            for index in range(previous_stop, start):
                separator = classes[min(text[index], _LAST_CODE_POINT)]
                is_bracketed = (is_bracketed | (separator == _OPENING)) & (separator != _CLOSING)
            is_connector = (separator == _SPACE) | (separator == _JOINER)
            is_adjacent = is_connector & (start - previous_stop <= 1)
            is_term = occurrence < offsets[sentence + 1] and positions[occurrence] == word
            node = SUFFIX_ROOT if is_term else ROLE_ROOT
            form, index = trie[node, LABEL], stop - 1
            while (node != 0) & (index >= start):
                node = trie[node, text[index] & LETTER_MASK]
                form = trie[node, LABEL] if trie[node, LABEL] >= 0 else form
                index -= 1
            role = Role.TERM.value if is_term else max(Role.OTHER.value, trie[node, LABEL])
            before = previous_role if is_adjacent else Role.PUNCTUATION.value
            after = role if is_adjacent else Role.PUNCTUATION.value
            if is_adjacent & (separator == _JOINER) & (before != Role.PUNCTUATION.value):
                before = Role.COMPOUND.value if before == Role.TERM.value else Role.OTHER.value
                after = Role.COMPOUND.value if after == Role.TERM.value else Role.OTHER.value
            if previous_role == Role.TERM.value:
                features[AFTER, occurrence - 1] = after
            if is_term:
                is_capitalized = classes[min(text[start], _LAST_CODE_POINT)] == _CAPITAL
                form = (
                    Tag.NAME.value if is_capitalized & (before != Role.PUNCTUATION.value) else form
                )
                features[BEFORE, occurrence], features[AFTER, occurrence] = (
                    before,
                    Role.PUNCTUATION.value,
                )
                features[FORM, occurrence] = (
                    Tag.ADVERB.value if is_bracketed else form
                )  # as in [music]
                features[IS_CAPITALIZED, occurrence] = is_capitalized
                occurrence += 1
            previous_role, previous_stop = role, stop
        origin += lengths[sentence]
