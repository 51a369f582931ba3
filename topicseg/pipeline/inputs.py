"""Reads input documents from files, directories, corpora and standard input."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from topicseg.core import Record, TopicsegError
from topicseg.formats import corpus_format, read_corpus
from topicseg.formats.json_objects import OBJECT_START
from topicseg.pipeline.input_files import STANDARD_INPUT, FileFilter, get_input_names
from topicseg.pipeline.text_tables import CSV_SUFFIXES, is_text_table, read_text_table
from topicseg.text import ParsedText, TextParser
from topicseg.text.encodings import NotTextError
from topicseg.text.files import MAX_BYTES, MEGABYTE, read_prefix, read_text
from topicseg.text.markup.office import convert_to_markdown, is_office_file
from topicseg.text.parser import is_transcript_file
lazy from topicseg.corpus_builder.catalogue import CATALOGUE, open_corpus

# Source code and assets, which are skipped in a directory unless `include` is set.
_NON_PROSE_SUFFIXES = {
    ".css", ".js", ".mjs", ".ts", ".map", ".svg", ".xml", ".py", ".sh", ".yml", ".yaml", ".toml",
    ".lock", ".ini", ".cfg", ".jsx", ".tsx", ".scss", ".c", ".h", ".cpp", ".java", ".go", ".rs",
    ".rb", ".php", ".sql", ".bat",
}  # fmt: skip
_TO_MARKDOWN = "pandoc FILE -o text.md"
# Each format's name and conversion command. Read as plain text, its markup would count as words.
_UNSUPPORTED_FORMATS = {
    ".rst": ("reStructuredText", _TO_MARKDOWN),
    ".tex": ("LaTeX", _TO_MARKDOWN),
    ".org": ("Org", _TO_MARKDOWN),
    ".ipynb": ("a notebook", _TO_MARKDOWN),
    ".textile": ("Textile", _TO_MARKDOWN),
    ".adoc": ("AsciiDoc", "asciidoctor FILE"),
    ".xml": ("XML", "pandoc -f docbook FILE -o text.md"),
}
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", *CSV_SUFFIXES)

log = logging.getLogger(__name__)


class UnsupportedFormatError(TopicsegError):
    """A document is in a markup language that has no parser."""


class Input(NamedTuple):
    """One input document."""

    location: str
    """The prefix for error messages. An error in `content` already includes it."""
    id: str
    content: str | ParsedText | TopicsegError
    """Unparsed text, a text already split into units, or the error from reading the document."""
    file_name: str = ""
    """The relative path that identifies its file among the inputs, and names its output file."""
    is_in_directory: bool = False
    """Whether its file was found in a directory, not listed by the caller."""


def read_inputs(
    paths: Iterable[Path],
    parser: TextParser,
    encoding: str | None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    follow_symlinks: bool = False,
) -> Iterator[Input]:
    """Yield the documents in `paths`. An unreadable document has its error as its content.

    A file's id is its name, or its path relative to the directory; if ids collide, its full path.

    Args:
        paths: Files, directories, pipes, catalogue names or `STANDARD_INPUT`.
        parser: The source of the `language`, `unit` and `markup` options.
        encoding: The character encoding, or None to detect it.
        include, exclude: Glob patterns for the files of a directory.
        follow_symlinks: Whether to read the symbolic links that lead out of a directory.

    Raises:
        TopicsegError: A path occurs twice in `paths`.
    """
    paths = list(paths)
    for path, count in Counter(paths).items():
        if count > 1:
            raise TopicsegError(f"{path}: this input is given twice; list each input once")
    include, exclude = (
        [globs] if isinstance(globs, str) else globs for globs in (include, exclude)
    )
    reader = _InputReader(parser, encoding, FileFilter(include, exclude, follow_symlinks))
    name_counts = Counter(path.name for path in paths)
    path_by_id: dict[str, Path] = {}
    for path, name in zip(paths, get_input_names(paths), strict=True):
        for item in _convert_error(reader.read_path(path), path):
            location, id, content = item[:3]
            if id == path.name and name_counts[path.name] > 1:
                id = path.as_posix()
            elif path_by_id.get(id, path) != path:
                id = f"{path.as_posix()}/{id}"
            if id in path_by_id and not isinstance(content, TopicsegError):
                content = TopicsegError(f"{location}: this id occurs twice; ids must be unique")
            path_by_id.setdefault(id, path)
            file_name = (name / item.file_name).as_posix() if item.file_name else str(name)
            yield Input(location, id, content, file_name, item.is_in_directory)


def _convert_error(inputs: Iterator[Input], path: Path) -> Iterator[Input]:
    """Yield `inputs`, and a `TopicsegError` that they raise as one last input."""
    try:
        yield from inputs
    except TopicsegError as error:
        yield Input(str(path), path.name, error)


@dataclass(frozen=True)
class _InputReader:
    """Reads each kind of path, with the options of `read_inputs`."""

    parser: TextParser
    encoding: str | None
    file_filter: FileFilter

    def read_path(self, path: Path) -> Iterator[Input]:
        """Yield the documents of a file, a directory, a pipe or a catalogue corpus."""
        if path == STANDARD_INPUT or path.is_fifo() or path.is_char_device():
            yield from self._read_pipe(path)
        elif path.is_dir():
            yield from self._read_directory(path)
        elif os.path.lexists(path):
            yield from self._read_file(path, path.name)
        elif str(path).lower() in CATALOGUE:
            corpus = open_corpus(path, self.parser.language, self.encoding)
            yield from self._convert_records(map(corpus.as_shown, corpus.records()), path)
        else:
            raise TopicsegError(f"{path}: No such file or directory; check the path")

    def _read_pipe(self, pipe: Path) -> Iterator[Input]:
        """Spool `pipe` to a temporary file, because format detection reads its input twice."""
        is_stdin = pipe == STANDARD_INPUT
        name = "standard input" if is_stdin else str(pipe)
        with TemporaryDirectory() as directory:
            copy = Path(directory, "stdin" if is_stdin else pipe.name)
            stream = nullcontext(sys.stdin.buffer) if is_stdin else pipe.open("rb")
            with stream as source, copy.open("wb") as target:
                while target.write(source.read(MEGABYTE)):
                    if target.tell() > MAX_BYTES:
                        limit = f"the limit of {MAX_BYTES // MEGABYTE} MB for a pipe"
                        raise TopicsegError(f"{name}: over {limit}; pass the input as a file")
            for item in _convert_error(self._read_file(copy, copy.name), copy):
                location, id, content = item[:3]
                if isinstance(content, TopicsegError):
                    content = TopicsegError(str(content).replace(str(copy), name))
                yield Input(location.replace(str(copy), name), id, content)

    def _read_directory(self, directory: Path) -> Iterator[Input]:
        """Read a corpus, or else each file. A file that is not a document only logs a warning."""
        files = self.file_filter.select_files(directory)
        if self._is_corpus(directory, files):
            for item in self._read_corpus(directory, files):
                yield item._replace(file_name="corpus")
            return
        has_documents = False
        for file in files:
            id = file.relative_to(directory).as_posix()
            try:
                suffix = file.suffix.lower()
                is_non_prose = suffix in _NON_PROSE_SUFFIXES and not self.file_filter.include
                if is_non_prose and suffix == ".xml" and file.is_file():
                    is_non_prose = not is_transcript_file(file, self.encoding)
                if is_non_prose or not file.is_file():
                    raise NotTextError(f"{file}: it is not a document")
                if self._is_corpus(file, [file]):
                    raise NotTextError(f"{file}: it is a corpus; pass it as a separate input")
                for item in self._read_file(file, id):
                    if item.id == id and isinstance(item.content, str) and not item.content.strip():
                        raise NotTextError(f"{file}: it is empty")
                    has_documents = True
                    item_id = id if item.id == id else f"{id}/{item.id}"
                    yield Input(item.location, item_id, item.content, id, is_in_directory=True)
            except NotTextError as error:
                log.warning("left out %s", error)
            except TopicsegError as error:
                has_documents = True
                yield Input(str(file), id, error, id, is_in_directory=True)
        if not has_documents:
            raise TopicsegError(f"{directory}: no text found; check the path and glob patterns")

    def _read_file(self, path: Path, id: str) -> Iterator[Input]:
        """Read a text, a table of texts or a corpus. Raises `NotTextError` for other content."""
        if is_office_file(path):
            yield Input(str(path), id, convert_to_markdown(path))
            return
        prefix = read_prefix(path, self.encoding)
        if not is_transcript_file(path, self.encoding):
            if self._is_corpus(path, [path]):
                yield from self._read_corpus(path)
                return
            detects_markup = self.parser.markup is None
            if is_text_table(prefix, path) and (detects_markup or _is_data_file(prefix, path)):
                yield from starmap(Input, read_text_table(prefix, path, self.encoding))
                return
            if detects_markup:
                _validate_text_format(prefix, path)
        yield Input(str(path), id, read_text(path, self.encoding))

    def _is_corpus(self, path: Path, files: list[Path]) -> bool:
        if self.parser.markup or not corpus_format(path, self.encoding, files):
            return False
        # A transcript in JSON has some of the keys of a corpus.
        return not is_transcript_file(files[0], self.encoding)

    def _read_corpus(self, path: Path, files: list[Path] | None = None) -> Iterator[Input]:
        language, encoding = self.parser.language, self.encoding
        records = read_corpus(
            path, language=language, need_reference=False, encoding=encoding, files=files
        )
        return self._convert_records(records, path)

    def _convert_records(self, records: Iterable[Record], path: Path) -> Iterator[Input]:
        if self.parser.unit not in (None, "sentence"):
            log.warning("%s is a corpus, which keeps its own units", path)
        for record in records:
            id, language = record.id, record.language
            text = ParsedText.from_units(id, language, record.sentences, record.layout)
            yield Input(f"{path}: document {id!r}", id, text)


def _is_data_file(prefix: str, path: Path) -> bool:
    """Return whether the file is JSON or CSV, by its suffix or else by its `prefix`."""
    suffix = path.suffix.lower()
    return suffix in _DATA_SUFFIXES if suffix else bool(OBJECT_START.match(prefix))


def _validate_text_format(prefix: str, path: Path) -> None:
    """Reject unsupported markup, and a data file that has no documents."""
    if path.suffix.lower() in _UNSUPPORTED_FORMATS:
        name, command = _UNSUPPORTED_FORMATS[path.suffix.lower()]
        raise UnsupportedFormatError(
            f"{path}: {name} is not supported; convert it, as with `{command}`, or use "
            '`markup="plain"`'
        )
    if prefix.strip() and _is_data_file(prefix, path):
        raise NotTextError(
            f"{path}: data without documents; give each row `id` and `text` (or `sentences`), "
            'or use `markup="plain"` to read the file as one text'
        )
