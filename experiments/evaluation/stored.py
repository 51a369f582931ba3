"""Systems whose output already exists: files of segments or of probabilities."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from topicseg.core import Document, Segmentation
from topicseg.corpus_builder.catalogue import Corpus
from topicseg.experiments.evaluation.prediction import RunOptions
from topicseg.experiments.evaluation.splits import Task
from topicseg.experiments.evaluation.tuning import SystemSpec
from topicseg.experiments.scoring import validate_references
from topicseg.experiments.scoring.documents import count_units
from topicseg.experiments.scoring.predictions import (
    Predictions,
    SplitLookup,
    read_prediction_file,
    select_predictions,
    validate_document_ids,
)
from topicseg.formats import SegmentationRecord
from topicseg.formats.predictions import has_probabilities, read_probabilities
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.errors import add_error_context
from topicseg.segmenters import NoBoundary


@dataclass(frozen=True, eq=False)
class _StoredProbabilities:
    by_id: Mapping[str, Float64Array]

    def probabilities(self, document: Document) -> Float64Array:
        return self.by_id[document.id]


def build_stored_spec(predictions: Predictions | Mapping[str, Segmentation]) -> SystemSpec:
    """Return a system whose `predictions`, by document id, are scored as they are."""
    if not isinstance(predictions, Predictions):
        predictions = Predictions({id: SegmentationRecord(s) for id, s in predictions.items()})
    return SystemSpec(
        NoBoundary(), stored_ids=frozenset(predictions.records), predictions=predictions
    )


def read_stored_specs(
    files: Mapping[str, Path],
    task: Task,
    find_split: SplitLookup,
    options: RunOptions,
    count_given: bool,
    notation: str | None,
    encoding: str | None,
) -> dict[str, SystemSpec]:
    """Validate the references of `task`, and read `files` as systems, by name.

    Each file must cover the scored documents, and may cover others that `find_split` knows. The
    last three arguments are those of `evaluate`. Raises TopicsegError for an invalid file.
    """
    conventions = options.conventions
    if not (files or conventions.timed or conventions.max_level):
        return {}
    records = (record for fold in task.folds for record in fold.test)
    references = {record.id: SegmentationRecord.from_record(record) for record in records}
    with add_error_context(task.name):
        validate_references(references, conventions)
    sizes = {id: count_units(reference) for id, reference in references.items()}
    specs = {}
    for name, pattern in files.items():
        if has_probabilities(path := expand_path(pattern, task), encoding):
            by_id = read_probabilities(path, sizes, notation, encoding)
            with add_error_context(path):
                validate_document_ids(sizes, by_id, find_split)
            model = _StoredProbabilities(by_id)
            specs[name] = SystemSpec(model, count_given=count_given, stored_ids=frozenset(by_id))
        else:
            file = read_prediction_file(path, sizes, notation, encoding)
            specs[name] = build_stored_spec(
                select_predictions(file, references, find_split, conventions, options.on_invalid)
            )
    return specs


def expand_path(path: Path, task: Task) -> Path:
    """Replace `{corpus}` in `path` by the name of `task`."""
    return Path(str(path).replace("{corpus}", task.name))


def make_split_lookup(corpora: Iterable[Corpus]) -> SplitLookup:
    """Return a lookup for the documents of `corpora`, which are read only as far as it needs."""
    unread = (record for corpus in corpora for record in corpus.records())
    splits: dict[str, str] = {}

    def find_split(document_id: str) -> str | None:
        while document_id not in splits and (record := next(unread, None)):
            splits.setdefault(record.id, record.split or "")
        return splits.get(document_id)

    return find_split
