"""Analyzers, which convert sentences to terms and record each word's character offsets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial

from topicseg.analyzers.dictionary import Lemmas, Stems
from topicseg.analyzers.lazy_document import create_lazy_document
from topicseg.analyzers.tagger import PartsOfSpeech
from topicseg.core.document import Analyzer, Document, Layout, analyze_record
from topicseg.core.language import normalize_language_code
from topicseg.runtime.errors import TopicsegError, make_unknown_name_error

__all__ = [
    "Analyzer",
    "Lemmas",
    "PartsOfSpeech",
    "Stems",
    "analyze_lazily",
    "analyze_record",
    "analyze_together",
    "create_analyzer",
]

ANALYZERS: dict[str, type[Analyzer]] = {"lemmas": Lemmas, "pos": PartsOfSpeech, "stems": Stems}
ANALYZER_MODULES = ("topicseg.core", "topicseg.analyzers")  # hashed into cache keys

# The texts of the enclosing `analyze_together`, and the function that analyzes them.
type _Batch = tuple[Mapping[str, Sequence[str]], str, Callable[[], Mapping[str, Document]]]
_active_batch: ContextVar[_Batch] = ContextVar("batch", default=(frozendict(), "", dict))


def create_analyzer(name: str | None = None, spacy_model: str | None = None) -> Analyzer:
    """Return the analyzer called `name`; by default `pos` if `spacy_model` is set, else `lemmas`.

    Raises `TopicsegError` if `name` is unknown, or if `spacy_model` is set for another analyzer.
    """
    if spacy_model is not None:
        if name not in (None, "pos"):
            raise TopicsegError(f"`spacy_model` requires `analyzer='pos'`; got {name!r}")
        return PartsOfSpeech(spacy_model)
    if name is not None and name not in ANALYZERS:
        raise make_unknown_name_error("analyzer", name, ANALYZERS)
    return ANALYZERS[name or "lemmas"]()


def analyze_lazily(
    analyzer: Analyzer, sentences: Sequence[str], language: str, id: str, layout: Layout
) -> Document:
    """Return the `Document` named `id` for the non-empty `sentences`, with `layout`.

    `Lemmas` runs only when a field that depends on the words is first read. Any other `analyzer`
    runs at once, as it may raise `TopicsegError` or alter the sentences.
    """
    if type(analyzer) is not Lemmas:
        return replace(analyzer.analyze(sentences, language, id), layout=layout)
    texts, batch_language, analyze_batch = _active_batch.get()
    is_batched = texts.get(id) is sentences and language == batch_language
    sentences, language = tuple(sentences), normalize_language_code(language)
    return create_lazy_document(
        lambda: vars(
            analyze_batch()[id] if is_batched else analyzer.analyze(sentences, language, id)
        ),
        id=id,
        language=language,
        sentences=sentences,
        analyzer=analyzer,
        layout=layout,
    )


@contextmanager
def analyze_together(texts: Mapping[str, Sequence[str]], language: str) -> Iterator[None]:
    """Make the documents that `analyze_lazily` returns for `texts` in this block share one pass.

    `texts` maps each id to its non-empty sentences in `language`. The results do not change, but
    the fixed costs of looking up new words are paid once.
    """
    analyze_batch = cache(partial(Lemmas().analyze_batch, texts, language))
    with _active_batch.set((texts, language, analyze_batch)):
        yield
