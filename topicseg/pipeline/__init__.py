"""The pipeline from a user's input to titled segments, chunks or chapters."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from types import NoneType
from typing import Any

from topicseg.core import Analyzer, TopicsegError
from topicseg.pipeline.arguments import InputUnits
from topicseg.pipeline.chapter_rules import chapters
from topicseg.pipeline.inputs import read_inputs
from topicseg.pipeline.pipeline import Pipeline
from topicseg.pipeline.result import Boundary, Segment, SegmentedText
from topicseg.segmenters import Segmenter

__all__ = [
    "Boundary", "Pipeline", "Segment", "SegmentedText", "chapters", "segment_files", "segment_text",
]  # fmt: skip

_get_cached_pipeline = lru_cache(16, typed=True)(Pipeline)


def segment_text(
    text: str | InputUnits,
    method: str | Segmenter | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    language: str | None = None,
    unit: str | None = None,
    markup: str | None = None,
    strip_markup: bool = False,
    segment_count: int | None = None,
    max_units: int | None = None,
    analyzer: str | Analyzer | None = None,
    detail: float | None = None,
    structure: bool = True,
    max_chars: int | None = None,
    max_tokens: int | None = None,
    tokenizer: Any = None,
    min_chars: int | None = None,
    overlap: int = 0,
    titler: str | Callable[[str], str | None] | None = None,
    titles: bool = True,
    id: str = "text",
) -> SegmentedText:
    """Split a text into segments at its topic boundaries.

    Args:
        text: A string, or a list of units. Units are strings, or timed cues: `Cue` objects,
            `(start, end, text)` tuples, or mappings with those keys, such as Whisper's segments.
        method: A system's name or a segmenter instance. The default is `learned`.
        settings: The system's parameters, if `method` is a name.
        language: An ISO 639 code. Detected by default.
        unit: The smallest span that can be a segment: `sentence`, `line` or `paragraph`. Detected
            by default.
        markup: `plain`, `markdown`, `html`, `subtitles` or `whisper`. Detected by default.
        strip_markup: Convert the input to plain text first. The segments' texts, spans and sizes
            then refer to that text.
        segment_count: The exact number of segments. By default the system chooses it.
        max_units: The maximum length of a segment, in units.
        analyzer: `lemmas` (the default), `stems`, `pos`, or an `Analyzer`.
        detail: Above 0 for more segments, below 0 for fewer. It needs a system that predicts
            boundary probabilities.
        structure: Place boundaries at headings, and avoid them inside paragraphs.
        max_chars: The maximum length of a segment in characters, overlap included.
        max_tokens: The maximum length of a segment in tokens, overlap included. It needs
            `tokenizer`, and cannot be combined with `max_chars`.
        tokenizer: A tokenizer's name or path, a Hugging Face or tiktoken tokenizer, or a function
            that returns a string's tokens or their number.
        min_chars: The minimum length of a segment in characters, met where the other limits allow.
        overlap: The maximum number of characters (tokens, with `max_tokens`) that a segment
            repeats from the previous one.
        titler: A function from a segment's prose to its title. If it returns None or an empty
            string, the default title is used. `llm:MODEL` asks that model, on the server that
            OPENAI_BASE_URL names.
        titles: Whether to extract titles and keywords. If False, each `title` is an empty string,
            each `keywords` is empty, and `render` omits them. Headings are retained.
        id: The name of the text in the result and in error messages.

    Returns:
        The sequence of segments, which is empty for an empty text.

    Raises:
        TopicsegError: An option is invalid, or the text cannot be parsed or exceeds a size limit.
    """
    options = {name: value for name, value in locals().items() if name not in ("text", "id")}
    # These options may refer to a file, the environment or a mutable object.
    is_reusable = all(value is None for value in (method, settings, analyzer, tokenizer, titler))
    is_scalar = set(map(type, options.values())) <= {NoneType, bool, int, float, str}
    create_pipeline = _get_cached_pipeline if is_reusable and is_scalar else Pipeline
    return create_pipeline(**options).segment_text(text, id)


def segment_files(
    paths: Path | str | Iterable[Path | str],
    method: str | Segmenter | None = None,
    *,
    encoding: str | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    follow_symlinks: bool = False,
    on_error: Callable[[TopicsegError], object] | None = None,
    **options: Any,
) -> Iterator[SegmentedText]:
    """Segment the documents in files, directories or corpora, one at a time.

    Args:
        paths: One or more files, directories or catalogue names; `-` is standard input.
        method: A system's name or a segmenter instance. The default is `learned`.
        encoding: The files' character encoding. Detected by default.
        include: Glob patterns; only the matching files of a directory are read.
        exclude: Glob patterns for the files of a directory to skip.
        follow_symlinks: Read the symbolic links that lead out of a directory. By default they are
            skipped with a warning.
        on_error: A function that is called with the error of each document that fails.
        **options: The keyword arguments of `segment_text`, except `id`.

    Returns:
        A lazy iterator with one result per document. It continues after a document that fails.

    Raises:
        TopicsegError: An option is invalid. Without `on_error`, the iterator also raises one error
            after its last result, which lists every document that failed.
    """
    pipeline = Pipeline(method, **options)
    input_paths = map(Path, [paths] if isinstance(paths, Path | str) else paths)

    def iter_results() -> Iterator[SegmentedText]:
        errors: list[TopicsegError] = []
        for source in read_inputs(
            input_paths, pipeline.parser, encoding, include, exclude, follow_symlinks
        ):
            try:
                result = pipeline.segment(source)
            except TopicsegError as error:
                (on_error or errors.append)(error)
            else:
                yield result
        if errors:
            raise TopicsegError("\n".join(map(str, errors)))

    return iter_results()
