"""The word lists in `phrase_words/`, which stand in for a part-of-speech tagger.

A file has a block `class: entries` for each class. The entries of a role are stop words, as they
are written. The other entries are lemmas, or suffixes such as `-ly`, of which the longest applies.
"""

from enum import IntEnum
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Role(IntEnum):
    """What is next to a term: a class of stop word, punctuation, or another term.

    A `SUBJECT` is any word that a noun seldom follows, and an `OBJECT` one that it seldom precedes.
    """

    OTHER, ARTICLE, PREPOSITION, LINK, CONJUNCTION, SUBJECT, COPULA, OBJECT = range(8)
    PUNCTUATION, TERM, COMPOUND = range(8, 11)  # COMPOUND is a term across a hyphen


class Tag(IntEnum):
    """The class of a term. The tags up to `GENERIC` are nouns.

    A `COMMON` noun, such as "team" or a first name, is a poor title on its own. A `GENERIC` noun,
    such as "time", and a `VAGUE` adjective, such as "huge", add nothing to a title.
    """

    NOUN, PLURAL, NAME, COMMON, GENERIC = range(5)
    GERUND, PARTICIPLE, ADJECTIVE, VAGUE, VERB, ADVERB, FILLER = range(5, 12)


ROLE_ROOT, SUFFIX_ROOT = 1, 2  # node 0 has no children
LETTER_MASK = 31  # the low bits of a letter's code point, which are the same in both cases
LABEL = LETTER_MASK + 1


class WordClasses(NamedTuple):
    """The word lists of a language."""

    trie: NDArray[np.int16]
    """The reversed stop words and suffixes; shape (node count, 33). A row has the child for each
    masked letter, then the node's role or tag, which is -1 if no entry ends there."""
    tags: frozendict[str, int]
    """The tag of each listed lemma."""


@cache
def load_word_classes(language: str) -> WordClasses:
    """Return the word lists of `language`, which are empty if it has no file."""
    path = files(__package__) / "phrase_words" / f"{language}.txt"
    blocks = path.read_text(encoding="utf-8").split("\n\n") if path.is_file() else []
    nodes, tags = [[0] * LABEL + [-1] for _ in range(SUFFIX_ROOT + 1)], {}

    def insert_entry(node: int, entry: str, label: int) -> None:
        for letter in reversed(entry):
            children, column = nodes[node], ord(letter) & LETTER_MASK
            if not children[column]:
                children[column] = len(nodes)
                nodes.append([0] * LABEL + [-1])
            node = children[column]
        nodes[node][LABEL] = label

    insert_entry(SUFFIX_ROOT, "", Tag.NOUN)
    for label, entries in (block.split(":") for block in blocks):
        name = label.upper()
        for entry in entries.split():
            if name in Role.__members__:
                for form in (entry, entry.replace("'", "’")):
                    insert_entry(ROLE_ROOT, form, Role[name])
            elif entry.startswith("-"):
                insert_entry(SUFFIX_ROOT, entry[1:], Tag[name])
            else:
                tags[entry] = Tag[name].value
    return WordClasses(np.array(nodes, np.int16), frozendict(tags))


def combine_tags(listed: Tag, form: Tag) -> Tag:
    """Return the tag of a word whose lemma is `listed`, and whose surface form suggests `form`."""
    match listed, form:
        case Tag.FILLER, _:
            return listed
        case Tag.GENERIC, Tag.GERUND | Tag.PARTICIPLE:  # "using", "called"
            return Tag.VERB
        case Tag.VERB, Tag.NAME:  # transcripts often lack the full stop before a capital
            return Tag.ADJECTIVE
        case (
            (Tag.NOUN, _)
            | (_, Tag.ADVERB | Tag.VAGUE | Tag.VERB)
            | (Tag.ADJECTIVE | Tag.VAGUE, Tag.NAME)
            | (Tag.COMMON | Tag.VERB, Tag.GERUND | Tag.PARTICIPLE)
        ):
            return form
    return listed
