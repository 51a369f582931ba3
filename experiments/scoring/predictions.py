"""Prediction files, and their validation against the references that are scored."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from topicseg.core import Segmentation, TopicsegError
from topicseg.experiments.scoring.documents import Conventions, count_units, find_mismatch
from topicseg.formats import SegmentationRecord, read_segmentations
from topicseg.runtime.errors import add_error_context

type Records = dict[str, SegmentationRecord]
type SplitLookup = Callable[[str], str | None]
"""Returns the split of a document id: "" if the corpus has no splits, None if the id is unknown."""

_MAX_LISTED_IDS = 100

log = logging.getLogger(__name__)


class Predictions(NamedTuple):
    """One system's prediction for each scored id, and the ids whose prediction was replaced."""

    records: Records
    invalid_ids: frozenset[str] = frozenset()


class PredictionFile(NamedTuple):
    """The predictions in the file at `path`, and the cause of each unparsable one, by id."""

    path: Path
    records: Records
    errors: dict[str, str]

    @property
    def ids(self) -> list[str]:
        """The ids of the valid and of the unparsable predictions."""
        return [*self.records, *self.errors]


def read_prediction_file(
    path: Path, sizes: Mapping[str, int], notation: str | None, encoding: str | None
) -> PredictionFile:
    """Read the file at `path`. The other arguments and the exceptions are `read_segmentations`'."""
    errors: dict[str, str] = {}
    records = read_segmentations(path, notation, sizes=sizes, encoding=encoding, errors=errors)
    return PredictionFile(path, records, errors)


def select_predictions(
    file: PredictionFile,
    references: Records,
    find_split: SplitLookup,
    conventions: Conventions,
    on_invalid: str,
) -> Predictions:
    """Return the prediction in `file` for each id of `references`, in that order.

    `file` may also cover the other documents that `find_split` knows. With `on_invalid="no-cut"`, a
    single segment replaces a prediction that is missing, unparsable or of another size.

    Raises:
        TopicsegError: If an id is unknown, `file` is for another split, or a prediction is invalid
            and is not replaced. The message names all such documents.
    """
    path, records, errors = file
    missing = [id for id in references if id not in records and id not in errors]
    mismatches = {id: errors[id] for id in references if id in errors} | {
        id: mismatch
        for id, reference in references.items()
        if id in records and (mismatch := find_mismatch(reference, records[id], conventions.timed))
    }
    unknown = [id for id in file.ids if id not in references and find_split(id) is None]
    if problems := _describe_problems(missing, mismatches, unknown):
        with add_error_context(path):
            if unknown:
                raise TopicsegError(f"{problems}; the ids must be those of the reference")
            if len(missing) == len(references):
                raise _make_split_error(file.ids, references, find_split)
            if on_invalid == "error":
                raise TopicsegError(
                    f'{problems}\n  Correct the file, or pass `on_invalid="no-cut"` to score each '
                    "such document as one segment"
                )
        log.warning("scored as one segment each: %s", problems)
    invalid_ids = frozenset([*missing, *mismatches])
    selected = {
        id: _build_no_cut(reference) if id in invalid_ids else records[id]
        for id, reference in references.items()
    }
    durations = {id: r.duration for id, r in references.items() if r.duration}
    if late := [id for id in durations if max((0, *selected[id].start_times)) > durations[id]]:
        log.warning("a start time exceeds the duration in seconds of %s", format_ids(late, 3))
    return Predictions(selected, invalid_ids)


def _make_split_error(
    predicted_ids: list[str], references: Records, find_split: SplitLookup
) -> TopicsegError:
    """Return the error for a file that covers only documents that are not scored."""
    predicted, scored = (set(map(find_split, ids)) for ids in (predicted_ids, references))
    if len(predicted) == len(scored) == 1 and predicted != scored and all(predicted | scored):
        [split], [scored_split] = predicted, scored
        return TopicsegError(
            f"the predictions are for the {split} split, not the {scored_split} split; "
            f'pass `split="{split}"`'
        )
    return TopicsegError(
        f"the predictions are for {format_ids(predicted_ids, 3)}, and for no scored document; "
        "check `split` and `limit`"
    )


def _build_no_cut(reference: SegmentationRecord) -> SegmentationRecord:
    segmentation = Segmentation([size]) if (size := count_units(reference)) else None
    return SegmentationRecord(segmentation, start_times=(0.0,) if reference.start_times else ())


def validate_document_ids(
    expected_ids: Collection[str], predicted_ids: Collection[str], find_split: SplitLookup
) -> None:
    """Raise `TopicsegError` unless `predicted_ids` are `expected_ids`, plus other known ids."""
    missing = sorted(set(expected_ids) - set(predicted_ids))
    unknown = sorted(id for id in set(predicted_ids) - set(expected_ids) if find_split(id) is None)
    if problems := _describe_problems(missing, {}, unknown):
        raise TopicsegError(f"{problems}; the ids must be those of the reference")


def _describe_problems(
    missing: list[str], mismatches: Mapping[str, str], unknown: list[str]
) -> str:
    """List the invalid predictions for a message, or return an empty string."""
    ids_by_cause: dict[str, list[str]] = {}
    for id, cause in mismatches.items():
        ids_by_cause.setdefault(cause, []).append(id)
    problems = [f"{format_ids(ids)}: {cause}" for cause, ids in ids_by_cause.items()]
    if len(problems) > _MAX_LISTED_IDS:
        problems[_MAX_LISTED_IDS:] = [f"{len(problems) - _MAX_LISTED_IDS} more causes"]
    if missing and unknown:  # probably one naming difference, which a few ids illustrate
        [closest] = get_close_matches(missing[0][:200], unknown[:1000], n=1, cutoff=0)
        hint = f"the file has {closest!r}, which the reference lacks"
        problems.insert(0, f"no prediction for {format_ids(missing, 10)} ({hint})")
    elif missing:
        problems.insert(0, f"no prediction for {format_ids(missing)}")
    elif unknown:
        problems.insert(0, f"the reference lacks {format_ids(unknown, 10)}")
    return "\n  ".join(problems)


def format_ids(ids: Sequence[str], max_count: int = _MAX_LISTED_IDS) -> str:
    """List up to `max_count` document ids for a message."""
    suffix = f" and {len(ids) - max_count} more" if len(ids) > max_count else ""
    return f"document{'s' * (len(ids) > 1)} {', '.join(map(repr, ids[:max_count]))}{suffix}"


def derive_system_names(paths: Sequence[Path]) -> list[str]:
    """Derive a unique system name from each of `paths`.

    The name is the file's stem, or its path if stems collide. A repeated path also gets a number.
    """
    stem_counts = Counter(path.stem for path in paths)
    names: list[str] = []
    for number, path in enumerate(paths, 1):
        name = path.stem if path.stem and stem_counts[path.stem] == 1 else path.as_posix()
        names.append(f"{name} ({number})" if name in names else name)
    return names
