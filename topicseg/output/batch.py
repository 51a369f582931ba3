"""Batch segmentation: documents are segmented and rendered in parallel, and written as a stream."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count, groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from topicseg.core import TopicsegError
from topicseg.output.rendering import OutputFormat
from topicseg.pipeline.input_files import OUTPUT_KIND, list_input_files
from topicseg.pipeline.inputs import Input, read_inputs
from topicseg.pipeline.pipeline import Pipeline
from topicseg.pipeline.precompilation import precompile_kernels
from topicseg.pipeline.result import SegmentedText
from topicseg.runtime.batching import map_in_batches
from topicseg.runtime.filesystem import (
    is_directory_path,
    report_write_errors,
    validate_output_path,
    write_atomically,
)
from topicseg.text import ParsedText
lazy from topicseg.output.plot import save_plot, validate_plot_path
lazy from topicseg.runtime.output_directory import add_to_manifest, stage_output_directory

MAX_PLOTTED_DOCUMENTS = 8

_MAX_BATCH_CHARS, _MIN_DOCUMENT_CHARS = 150_000, 1000

logger = logging.getLogger(__name__)


class InputSelection(NamedTuple):
    """The arguments of `read_inputs`, except the parser."""

    paths: Sequence[Path]
    encoding: str | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    follow_symlinks: bool = False


class _RenderedDocument(NamedTuple):
    source: Input  # without its content, which need not return from the worker
    output: list[str] | TopicsegError
    plotted_result: SegmentedText | None = None


def write_segments(
    inputs: InputSelection,
    pipeline: Pipeline,
    output_format: OutputFormat,
    *,
    explain: bool = False,
    out: Path | str | None = None,
    plot: Path | None = None,
    jobs: int | None = None,
    skipped_errors: tuple[type[TopicsegError], ...] = (),
) -> None:
    """Segment `inputs` with `pipeline`, and write the results in `output_format`.

    An invalid document is logged and skipped. If all are invalid, `out` is left unchanged.

    Args:
        explain: Passed to `output_format.render_document`.
        out: The output file, or a directory for one file per input; None means standard output.
        plot: An image file for the plots of the first `MAX_PLOTTED_DOCUMENTS` documents.
        jobs: The maximum number of processes; None means one per core.
        skipped_errors: The errors that are only warnings for a file in a directory, or for one
            of several paths, such as a shell pattern expands to.

    Raises:
        TopicsegError: An output path is invalid or, after the rest is written, a document was.
    """
    output_path = None if out is None else Path(out)
    is_directory = out is not None and is_directory_path(out)
    input_files = (
        list(list_input_files(inputs.paths, inputs.follow_symlinks)) if out or plot else []
    )
    for path in filter(None, (None if is_directory else output_path, plot)):
        validate_output_path(path, input_files)
    if plot:
        validate_plot_path(plot)
        if output_path and output_path.resolve() == plot.resolve():
            raise TopicsegError(f"`out` and `plot` are both {str(out)!r}; choose different paths")
    plot_count = MAX_PLOTTED_DOCUMENTS if plot else 0
    task = partial(_render_batch, pipeline, output_format.render_document, explain, plot_count)
    sources = read_inputs(parser=pipeline.parser, **inputs._asdict())
    failures: list[TopicsegError] = []
    plotted: list[SegmentedText] = []
    output_count = 0

    def iter_documents() -> Iterator[tuple[str, list[str]]]:
        nonlocal output_count
        for source, output, result in map_in_batches(
            task, enumerate(sources), _count_characters, _MAX_BATCH_CHARS, jobs
        ):
            if isinstance(output, list):
                plotted.extend([result] if result else [])
                output_count += 1
                yield source.file_name, output
            elif isinstance(output, skipped_errors) and (
                source.is_in_directory or inputs.paths[1:]
            ):
                logger.warning("left out %s", output)
            else:
                failures.append(output)
        if not output_count:
            message = "every file was left out, as listed above; check the input paths"
            raise failures.pop() if failures else TopicsegError(message)

    try:
        if output_path and is_directory:
            _write_directory(iter_documents(), output_format, output_path, input_files)
        else:
            documents = map(itemgetter(1), iter_documents())
            _write_output(output_format.join_documents(documents), output_path)
            _register_output(output_path, inputs.paths)
        if plot and plotted:
            save_plot(plotted, plot)
            _register_output(plot, inputs.paths)
        if plot and output_count > len(plotted):
            message = "%s shows the first %d of %d documents"
            logger.warning(message, plot, len(plotted), output_count)
    finally:
        for failure in failures:
            logger.error("skipped %s", failure)
    if failures:
        raise TopicsegError(
            f"{len(failures):,} of {output_count + len(failures):,} documents were skipped, as "
            "listed above; the others were written"
        )


def _render_batch(
    pipeline: Pipeline,
    render: Callable[[SegmentedText, bool], Iterable[str]],
    explain: bool,
    plot_count: int,
    batch: list[tuple[int, Input]],
) -> list[_RenderedDocument]:
    """Segment and render each input of `batch`, which pairs it with its index among all inputs."""
    indices, sources = zip(*batch, strict=True)
    if indices[0] == 0 and not isinstance(sources[0].content, TopicsegError):
        precompile_kernels(pipeline)

    def render_result(
        index: int, source: Input, result: SegmentedText | TopicsegError
    ) -> _RenderedDocument:
        header = source._replace(content="")
        if isinstance(result, TopicsegError):
            return _RenderedDocument(header, result)
        try:
            output = list(render(result, explain))
        except TopicsegError as error:
            return _RenderedDocument(header, error)
        return _RenderedDocument(header, output, result if index < plot_count else None)

    return list(map(render_result, indices, sources, pipeline.segment_batch(sources), strict=True))


def _count_characters(indexed_source: tuple[int, Input]) -> int:
    """Return the size of an input; a short or invalid one has a nominal size."""
    content = indexed_source[1].content
    text = content.source if isinstance(content, ParsedText) else content
    return max(len(text) if isinstance(text, str) else 0, _MIN_DOCUMENT_CHARS)


def _write_directory(
    documents: Iterable[tuple[str, list[str]]],
    output_format: OutputFormat,
    directory: Path,
    input_files: Sequence[Path],
) -> None:
    """Write `documents`, pairs of an input file's name and its fragments, to a file per name."""
    with stage_output_directory(
        directory, OUTPUT_KIND, inputs=input_files, delete_stale=False
    ) as staging_directory:
        for name, group in groupby(documents, itemgetter(0)):
            # Distinct names can still collide, as on a case-insensitive file system.
            stems = (f"{name}-{number}" if number > 1 else name for number in count(1))
            paths = (staging_directory / f"{stem}{output_format.suffix}" for stem in stems)
            fragments = output_format.join_documents(map(itemgetter(1), group))
            _write_output(fragments, next(path for path in paths if not path.exists()))


def _register_output(path: Path | None, input_paths: Sequence[Path]) -> None:
    """List `path` in a manifest if it is in an input directory, so that later runs skip it."""
    if path is None or not (path := path.resolve()).is_file():
        return
    if any(path.is_relative_to(input_path.resolve()) for input_path in input_paths):
        add_to_manifest(path, OUTPUT_KIND)


def _write_output(fragments: Iterable[str], path: Path | None) -> None:
    if path is None:
        for fragment in fragments:
            with report_write_errors("standard output"):
                sys.stdout.write(fragment)
        return
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.writelines(fragments)
