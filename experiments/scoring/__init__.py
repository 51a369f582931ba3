"""Scoring of prediction files. `documents` scores one document, and `measures` lists the scores."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from topicseg.core import TopicsegError
from topicseg.experiments.scoring.documents import (
    DEFAULT_CONVENTIONS,
    POOLED_COUNT_COLUMNS,
    Conventions,
    align_records,
    count_units,
    score_coders,
    score_document,
)
from topicseg.experiments.scoring.predictions import (
    Predictions,
    Records,
    derive_system_names,
    format_ids,
    read_prediction_file,
    select_predictions,
)
from topicseg.formats import SegmentationRecord, read_segmentations
from topicseg.formats.predictions import has_probabilities
from topicseg.runtime.errors import add_error_context, make_unknown_name_error
from topicseg.runtime.logging_setup import track_progress
lazy from topicseg.corpus_builder.catalogue import open_corpus

__all__ = [
    "CODERS_SYSTEM_NAME",
    "DEFAULT_CONVENTIONS",
    "ON_INVALID",
    "POOLED_COUNT_COLUMNS",
    "Conventions",
    "Predictions",
    "align_records",
    "derive_system_names",
    "format_ids",
    "join_sources",
    "load_files",
    "score_coders",
    "score_document",
    "score_files",
    "validate_options",
    "validate_references",
    "warn_about_short_documents",
]

CODERS_SYSTEM_NAME = "(coders)"  # a document's references, scored against each other
ON_INVALID = ("error", "no-cut")

log = logging.getLogger(__name__)


def score_files(
    reference: Path | str,
    hypotheses: Sequence[Path | str],
    conventions: Conventions = DEFAULT_CONVENTIONS,
    **options: Any,
) -> pd.DataFrame:
    """Score prediction files. The arguments, `options` and exceptions are those of `load_files`.

    Returns:
        One row per system and document, as `comparison.compare` expects.
    """
    references, systems = load_files(reference, hypotheses, conventions, **options)
    rows, corpus = [], Path(reference).stem

    def add_row(system: str, id: str, scores: dict[str, float]) -> None:
        keys = {"corpus": corpus, "system": system, "document": id}
        rows.append(keys | {"sources": join_sources(references[id].sources)} | scores)

    for system, (records, invalid_ids) in systems.items():
        for id, hypothesis in track_progress(records.items(), system):
            scores = score_document(references[id], hypothesis, conventions)
            if options.get("on_invalid") == "no-cut":
                scores["invalid_rate"] = int(id in invalid_ids)
            add_row(system, id, scores)
    for id, document in references.items():
        if len(codings := list(document.references.values())) > 1:
            scores = score_coders(codings, document.word_counts, conventions)
            add_row(CODERS_SYSTEM_NAME, id, scores)
    frame = pd.DataFrame(rows)
    warn_about_short_documents(frame)
    return frame


def load_files(
    reference: Path | str,
    hypotheses: Sequence[Path | str],
    conventions: Conventions = DEFAULT_CONVENTIONS,
    *,
    notation: str | None = None,
    reference_notation: str | None = None,
    encoding: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    on_invalid: str = "error",
) -> tuple[Records, dict[str, Predictions]]:
    """Return the references to score by id, and the validated predictions by system name.

    Args:
        reference: A path, or the name of a corpus in the catalogue.
        hypotheses: The path of one prediction file, or directory of chapter files, per system.
        conventions: The settings of the metrics.
        notation: The notation of the predictions, such as "lengths", "labels" or "flags".
        reference_notation: The notation of the reference.
        encoding: The text encoding of the files. By default it is detected.
        split: The split to score. By default it is the test split, if the reference has one,
            unless every file has predictions for all documents.
        limit: Score only this many documents, from the start.
        on_invalid: "no-cut" scores a missing or mismatched prediction as a single segment.

    Raises:
        TopicsegError: If a file is invalid, contains probabilities, or differs from the reference
            in its document ids or sizes.
    """
    validate_options(limit, on_invalid)
    if Path(reference).exists():
        corpus, documents = (
            None,
            read_segmentations(reference, reference_notation, encoding=encoding),
        )
        splits = {id: document.split or "" for id, document in documents.items()}
    else:
        corpus = open_corpus(reference)
        split = split or corpus.splits[-1]
        documents = {r.id: SegmentationRecord.from_record(r) for r in corpus.records(split)}
        splits = dict.fromkeys(documents, split)
    sizes = {id: count_units(document) for id, document in documents.items()}
    paths = list(map(Path, hypotheses))
    for path in paths:
        if has_probabilities(path, encoding):
            raise TopicsegError(
                f"{path}: the file contains probabilities; use `topicseg evaluate --predictions`, "
                "which tunes their threshold on development documents"
            )
    files = [read_prediction_file(path, sizes, notation, encoding) for path in paths]
    is_partial = any(sizes.keys() - file.ids for file in files)
    if split is None and is_partial and "test" in splits.values():
        split = "test"
    if not (ids := [id for id in documents if split in (None, splits[id])]):
        raise TopicsegError(f"{reference}: no document is in the split {split!r}; omit `split`")
    if corpus and any(file.records.keys() - documents.keys() for file in files):
        for other in set(corpus.splits) - {"train", split}:
            splits = {record.id: other for record in corpus.records(other)} | splits
    references = {id: documents[id] for id in ids[:limit]}
    with add_error_context(reference):
        validate_references(references, conventions)
    return references, {
        name: select_predictions(file, references, splits.get, conventions, on_invalid)
        for name, file in zip(derive_system_names(paths), files, strict=True)
    }


def validate_options(limit: int | None, on_invalid: str) -> None:
    """Raise `TopicsegError` for an invalid value of these options of `score` and `evaluate`."""
    if limit is not None and limit < 1:
        raise TopicsegError(f"`limit` must be at least 1; got {limit}")
    if on_invalid not in ON_INVALID:
        raise make_unknown_name_error("value of `on_invalid`", on_invalid, ON_INVALID)


def validate_references(references: Records, conventions: Conventions) -> None:
    """Raise `TopicsegError` if `references` lack the times or levels that `conventions` require."""
    untimed = [id for id, r in references.items() if not (r.start_times and r.duration is not None)]
    if conventions.timed and untimed:
        raise TopicsegError(
            "`timed` requires `times`, or `start_times` and `duration`, which the reference lacks "
            f"for {format_ids(untimed, 3)}"
        )
    if conventions.max_level and not any(any(r.levels) for r in references.values()):
        raise TopicsegError("`max_level` requires a reference with `levels`; this one has none")


def warn_about_short_documents(scores: pd.DataFrame) -> None:
    """Log a warning that names the documents in `scores` whose Pk is undefined, if any."""
    if "k" in scores and (mask := scores["pk"].isna() & scores["k"].notna()).any():
        ids = format_ids(list(scores["document"][mask].unique()), 3)
        log.warning("Pk and WindowDiff exclude %s: too short for a window of k", ids)


def join_sources(sources: Sequence[str]) -> str:
    """Join the distinct `sources` of a document with semicolons, for the `sources` column."""
    return ";".join(source.replace(";", "%3B") for source in dict.fromkeys(sources))
