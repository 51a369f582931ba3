"""Build the synthetic corpora and the fact-sheet corpus, identically on every platform."""

import os
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from pathlib import Path
from random import Random

from topicseg.core import Record, Segmentation, TopicsegError
from topicseg.core.language import normalize_language_code
from topicseg.corpus_builder.open_sources import load_articles, write_open_collection
from topicseg.corpus_builder.open_sources.articles import SourceArticle
from topicseg.corpus_builder.synthetic import (
    SAMPLERS,
    SPLITS,
    SourceDocument,
    read_sources,
    select_split,
)
from topicseg.runtime.errors import add_error_context, make_unknown_name_error

DEFAULT_SEED, DEFAULT_COUNT, MAX_COUNT = 0, 100, 100_000

type FilePath = str | os.PathLike[str]


def two_source_corpus(
    language: str,
    split: str = "test",
    seed: int = DEFAULT_SEED,
    count: int = DEFAULT_COUNT,
    documents: FilePath | Iterable[FilePath] | None = None,
    qrels: FilePath | None = None,
    topics: FilePath | None = None,
) -> list[Record]:
    """Build documents that alternate between two sources on different topics (Ferret 2007, 5.1).

    Args:
        language: The language of the sources. The open sources are in "en" and "fr".
        split: "test" or "dev", which share no source under any seed, or "all" for both.
        seed: The random seed.
        count: The number of documents, from 1 to `MAX_COUNT`.
        documents: The files or directories of a CLEF or TREC collection. Without any path, the
            open sources are used.
        qrels: The relevance judgements of `documents`. The relevant documents are the sources.
        topics: A topic file, whose titles are added to the source labels.

    Returns:
        `count` records, each of 8 or 10 segments.

    Raises:
        MissingClientError: An open source must be fetched, and pip or npm is not installed.
        TopicsegError: An argument or file is invalid, or there are too few sources.
    """
    return _build_corpus("", language, split, seed, count, documents, qrels, topics)


def choi_style_corpus(
    language: str,
    split: str = "test",
    seed: int = DEFAULT_SEED,
    count: int = DEFAULT_COUNT,
    documents: FilePath | Iterable[FilePath] | None = None,
    qrels: FilePath | None = None,
    topics: FilePath | None = None,
) -> list[Record]:
    """Build documents of ten segments, each from a different source (Choi 2000).

    The arguments and exceptions are those of `two_source_corpus`.
    """
    return _build_corpus("choi", language, split, seed, count, documents, qrels, topics)


def fact_sheet_corpus() -> list[Record]:
    """Return French fact sheets without headings, one segment per chapter. None is a source."""
    return list(map(_convert_fact_sheet, load_articles("fr", "benchmark")))


def load_training_fact_sheets() -> list[Record]:
    """Return the fact sheets that have several chapters and that no other corpus uses."""
    sheets = load_articles("fr", "background")
    return [_convert_fact_sheet(sheet) for sheet in sheets if len(sheet.sections) > 1]


def background_texts(language: str) -> list[tuple[str, ...]]:
    """Return the sentences of each open document in `language` that no evaluation split uses."""
    articles = load_articles(normalize_language_code(language), "background")
    return [article.sentences for article in articles]


def _convert_fact_sheet(sheet: SourceArticle) -> Record:
    chapters = Segmentation(map(len, sheet.sections))
    return Record(sheet.docno, "fr", sheet.sentences, chapters, (sheet.docno,) * len(chapters))


@lru_cache(maxsize=2)
def _read_open_sources(documents: Path, qrels: Path, language: str) -> list[SourceDocument]:
    """Read the open collection once for all corpora. Its file names include a hash of its text."""
    return read_sources([documents], qrels, None, language)


def _build_corpus(
    style: str,
    language: str,
    split: str,
    seed: int,
    count: int,
    documents: FilePath | Iterable[FilePath] | None,
    qrels: FilePath | None,
    topics: FilePath | None,
) -> list[Record]:
    """Build a synthetic corpus. `style` selects the sampler, and is part of the ids and seed."""
    language = normalize_language_code(language)
    if split not in SPLITS:
        raise make_unknown_name_error("split", split, SPLITS)
    if not 1 <= count <= MAX_COUNT:
        raise TopicsegError(f"`count` must be from 1 to {MAX_COUNT:,}; got {count}")
    if not (documents or qrels or topics):
        documents, qrels = write_open_collection(language)
        all_sources = _read_open_sources(documents, qrels, language)
    elif documents and qrels:
        paths = [documents] if isinstance(documents, str | os.PathLike) else documents
        all_sources = read_sources(
            [Path(path) for path in paths], Path(qrels), Path(topics) if topics else None, language
        )
    else:
        raise TopicsegError(
            "a collection needs both `documents` and `qrels`; pass both, or no path at all to use "
            "the open sources"
        )
    sources = select_split(all_sources, split)
    corpus_name = "-".join(filter(None, [language, style, "dev" if split == "dev" else ""]))
    digit_count = max(3, len(str(count - 1)))
    with add_error_context(f"{qrels}, with {len(sources)} sources in split {split!r}"):
        samples = islice(SAMPLERS[style](sources, Random(f"{corpus_name} {seed}")), count)
        return [
            Record(
                f"{corpus_name}-{index:0{digit_count}}",
                language,
                tuple(sentence for segment in segments for sentence in segment.sentences),
                Segmentation(len(segment.sentences) for segment in segments),
                tuple(segment.source.label for segment in segments),
            )
            for index, segments in enumerate(samples)
        ]
