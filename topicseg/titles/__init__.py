"""Segment titles: a short, unique title and a heading path for each segment."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, islice, pairwise
from typing import NamedTuple

from topicseg.analyzers import Lemmas
from topicseg.core import Document, Heading, Segmentation, TopicsegError
from topicseg.text import ParsedText
from topicseg.titles.keywords import TermCounts
from topicseg.titles.llm import Titler, apply_titler
from topicseg.titles.phrases import PhraseRanker

_MAX_CANDIDATE_PHRASES = 20
_MAX_EXCERPT_CHARACTERS = 40
_MAX_SUBPHRASE_TERMS = 6


class Outline(NamedTuple):
    """The position of each segment in the heading hierarchy."""

    paths: list[tuple[str, ...]]
    """The headings of the sections that contain each segment's start, outermost first."""
    opening_headings: list[str]
    """The heading at which each segment starts, or an empty string."""


def build_outline(
    headings: Sequence[Heading], segmentation: Segmentation, prose: Sequence[str]
) -> Outline:
    """Return the outline of `segmentation`. `prose` is each unit's text without markup."""
    if not headings:
        return Outline([()] * len(segmentation), [""] * len(segmentation))
    outline = Outline([], [])
    path: list[Heading] = []
    pending = [heading for heading in reversed(headings) if heading.text]
    for start, stop in segmentation.spans:
        start = next((unit for unit in range(start, stop) if prose[unit]), start)  # skips markup
        # A short preamble, such as a row of badges, belongs to the first heading.
        if pending and not path and 2 * pending[-1].unit <= start + stop - 1:
            start = max(start, pending[-1].unit)
        while pending and pending[-1].unit <= start:
            heading = pending.pop()
            path = [*(parent for parent in path if parent.level < heading.level), heading]
        outline.paths.append(tuple(heading.text for heading in path))
        outline.opening_headings.append(path[-1].text if path and path[-1].unit == start else "")
    return outline


def select_titles(
    text: ParsedText, counts: TermCounts, outline: Outline, titler: Titler | None
) -> list[str]:
    """Return a unique title for each segment of `counts.segmentation`.

    In order of preference, a title is the result of `titler`, the segment's heading in `outline`,
    its best unused phrase, or the first words of its `text`. Raises `TopicsegError` if `titler`
    returns neither a string nor None.
    """
    spans, prose, preferred = counts.segmentation.spans, text.units.prose, outline.opening_headings
    if titler:
        texts = (" ".join(prose[start:stop]) for start, stop in spans)
        custom = map(_normalize_title, apply_titler(titler, texts))
        preferred = [title or heading for title, heading in zip(custom, preferred, strict=True)]
    document, speakers = counts.occurrences.document, text.units.layout.speakers
    ranker = PhraseRanker(counts, chain.from_iterable(_extract_terms(document, speakers)))

    def iter_variants(index: int) -> Iterator[str]:
        yield (title := preferred[index])
        yield from (f"{parent}: {title}" for parent in outline.paths[index][-2:-1])
        phrases = islice(ranker.iter_phrases(index), _MAX_CANDIDATE_PHRASES)
        yield from (f"{title}: {p}" for p, _ in phrases if p.casefold() not in title.casefold())

    use_counts: dict[str, int] = {}
    titles = [
        title and _select_unused_title(iter_variants(index), use_counts)
        for index, title in enumerate(preferred)
    ]
    # After "routing nodes", neither "routing node" nor "routing" is a distinct title.
    subphrases: set[tuple[str, ...]] = set()
    for terms in _extract_terms(document, () if all(titles) else titles):
        subphrases.update(_list_subphrases(_strip_suffixes(terms[:_MAX_SUBPHRASE_TERMS])))
    for index in [index for index, title in enumerate(titles) if not title]:
        for title, terms in islice(ranker.iter_phrases(index), _MAX_CANDIDATE_PHRASES):
            stems, key = _strip_suffixes(terms), _make_key(title)
            if stems not in subphrases and key not in use_counts:
                titles[index], use_counts[key] = title, 1
                subphrases.update(_list_subphrases(stems))
                break
        else:
            titles[index] = _select_unused_title(
                [_make_excerpt(prose[spans[index][0]])], use_counts
            )
    return titles


def _extract_terms(document: Document, texts: Iterable[str]) -> list[list[str]]:
    """Return the terms of each distinct non-empty string of `texts`, as `document` has them."""
    if not (sentences := [text for text in dict.fromkeys(texts) if text]):
        return []
    analyzed = (document.analyzer or Lemmas()).analyze(sentences, document.language)
    terms = [analyzed.vocabulary[term] for term in analyzed.terms.tolist()]
    return [terms[start:stop] for start, stop in pairwise(analyzed.offsets.tolist())]


def _strip_suffixes(terms: Iterable[str]) -> tuple[str, ...]:
    """Return `terms` without the endings that a lemmatizer can leave, as in "LLMs" or "coding"."""
    return tuple([term.removesuffix("s").removesuffix("ing").removesuffix("e") for term in terms])


def _list_subphrases(stems: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [stems[start:stop] for start, stop in combinations(range(len(stems) + 1), 2)]


def _select_unused_title(candidates: Iterable[str], use_counts: dict[str, int]) -> str:
    """Return the first unused candidate, or else the first candidate with a numeric suffix."""
    duplicates = []
    for title in candidates:
        if (key := _make_key(title)) not in use_counts:
            use_counts[key] = 1
            return title
        duplicates.append(title)
    use_counts[key := _make_key(duplicates[0])] += 1
    return _select_unused_title([f"{duplicates[0]} ({use_counts[key]})"], use_counts)


def _make_key(title: str) -> str:
    """Return the key under which titles are compared, which ignores case and plural endings."""
    return f"{title.casefold()} ".replace("s ", " ").rstrip()


def _make_excerpt(prose: str) -> str:
    """Return the first words of `prose`, as the title of a segment without a phrase."""
    prefix = " ".join(prose[: 4 * _MAX_EXCERPT_CHARACTERS].split())
    return next(iter(textwrap.wrap(prefix, _MAX_EXCERPT_CHARACTERS)), "Untitled")


def _normalize_title(title: object) -> str:
    if not isinstance(title, str | None):
        raise TopicsegError(f"`titler` must return a string or None; got {title!r:.60}")
    return " ".join((title or "").split())
