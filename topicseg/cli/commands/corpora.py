"""List the catalogue of corpora, or describe and download some of them.

A name from the catalogue can replace a path in `evaluate`, `score` and `train`. A corpus is looked
up in the directory that TOPICSEG_REFERENCE_DATA names, then in the cache, and is otherwise
downloaded on first use.

  topicseg corpora
  topicseg corpora wiki50 qmsum --download
"""

import argparse
from functools import partial
from itertools import groupby
from operator import attrgetter
from textwrap import fill

lazy from tabulate import tabulate

from topicseg.runtime.errors import TopicsegError, make_unknown_name_error
lazy from topicseg.core.document import SPLITS
lazy from topicseg.corpus_builder.catalogue import CATALOGUE, CatalogueEntry, MissingCorpusError
lazy from topicseg.corpus_builder.catalogue.corpus import CatalogueCorpus
lazy from topicseg.corpus_builder.catalogue.storage import find_corpus
lazy from topicseg.pipeline.result import format_count

_LEGEND = """\
train, dev and test count documents. * marks a converted corpus, which has no download.
`topicseg corpora NAME` describes one, and --download fetches it.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("names", nargs="*", metavar="NAME", help="corpora to describe in full")
    parser.add_argument(
        "--download",
        action="store_true",
        help="fetch and verify the corpora now; without names, all that have a download",
    )


def run(arguments: argparse.Namespace) -> None:
    """Print the overview or the descriptions. A failed download is reported last."""
    for name in arguments.names:
        if name.lower() not in CATALOGUE:
            raise make_unknown_name_error("corpus", name, CATALOGUE)
    entries = [CATALOGUE[name.lower()] for name in arguments.names]
    errors = []
    if arguments.download:
        defaults = (entry for entry in CATALOGUE.values() if not (entry.converted or entry.view_of))
        for entry in entries or defaults:
            try:
                next(CatalogueCorpus(entry).records())
            except TopicsegError as error:  # the remaining corpora are still fetched
                errors.append(str(error))
    print("\n".join(map(_format_description, entries)) or _format_overview(), end="")
    if errors:
        suffix = f" ({len(errors) - 1} more failed)" if len(errors) > 1 else ""
        raise MissingCorpusError(errors[0] + suffix)


def _format_overview() -> str:
    rows: list[tuple[str, ...]] = [("name", *SPLITS, "unit", "protocol", "status", "licence")]
    for entry in CATALOGUE.values():
        counts = {split: f"{entry.counts[split].documents:,}" for split in entry.splits}
        name, sizes = entry.name + "*" * entry.converted, (counts.get(key, "-") for key in SPLITS)
        rows.append((name, *sizes, entry.unit, entry.protocol, _get_status(entry), entry.licence))
    alignments = ("left", "right", "right", "right")
    table = tabulate(rows, tablefmt="plain", colalign=alignments, disable_numparse=True)
    return f"{table}\n\n{_LEGEND}"


def _format_description(entry: CatalogueEntry) -> str:
    source = entry.source
    fields = {
        "cite": entry.citation,
        "licence": entry.licence,
        "protocol": entry.protocol,
        "layout": f"systems see {' and '.join(entry.layout) or 'none'}",
        **{split: _format_split_size(entry, split) for split in entry.splits},
        "tuned on": f"the dev split of {entry.tune_on or entry.name}",
        "published": _format_published_scores(entry),
        "source": source and f"github.com/{source.repository}/tree/{source.commit}/{source.path}",
        "digest": entry.digest,
        "status": _get_status(entry),
    }
    wrap_value = partial(
        fill, width=100, subsequent_indent=" " * 16, break_long_words=False, break_on_hyphens=False
    )
    lines = (
        wrap_value(line, initial_indent=f"  {'' if index else key:14}")
        for key, text in fields.items()
        for index, line in enumerate((text or "").splitlines())
    )
    return "\n".join([f"{entry.name}: {entry.description}", *lines, ""])


def _format_published_scores(entry: CatalogueEntry) -> str:
    """Return one line for each source, with its scores and their convention."""
    lines = []
    for source, group in groupby(entry.published, attrgetter("source")):
        first, *_ = scores = list(group)
        values = "; ".join(
            f"{score.system} {score.metric.capitalize()} {100 * score.value:.2f}".removesuffix("0")
            for score in scores
        )
        convention = ", ".join(
            f"{name}: {getattr(first, name) or 'not known'}"
            for name in ("averaging", "levels", "unit")
        )
        origin = source + ", second-hand" * first.second_hand
        lines.append(f"From {origin} ({convention}): {values}. {first.note}")
    return "\n".join(lines)


def _format_split_size(entry: CatalogueEntry, split: str) -> str:
    counts = zip(entry.counts[split], ("document", "segment", entry.unit), strict=True)
    return ", ".join(format_count(count, noun) for count, noun in counts if count)


def _get_status(entry: CatalogueEntry) -> str:
    """Return the corpus's availability. "built" means generated on first use from open sources."""
    if not entry.file_entries:
        return "built"
    try:
        if all(map(find_corpus, entry.file_entries)):
            return "here"
    except TopicsegError:
        return "changed"
    return "missing" if entry.converted else "download"
