"""Read text files, with encoding detection, decompression and a size limit.

In every function, `encoding` is a codec name or None for detection, and a `path` that ends in
`.xz` or `.zst` is decompressed. A missing, corrupt, undecodable or oversized file raises
`TopicsegError`, and a binary file `NotTextError`, with `path` at the start of the message.
"""

import io
import os
from collections.abc import Callable, Iterator
from compression import lzma, zstd
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from topicseg.runtime.errors import TopicsegError
from topicseg.text.encodings import NotTextError, decode_text, detect_encoding

MEGABYTE = 1_000_000
MAX_BYTES = 256 * MEGABYTE  # for a file loaded into memory, or one line of a streamed file

type NumberedLines = Iterator[tuple[int, str]]  # each line with its number, counted from 1

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {".xz": lzma.open, ".zst": zstd.open}
_UTF8_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_SIZE_MESSAGE = f"over the limit of {MAX_BYTES // MEGABYTE} MB; split it into smaller documents"


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the text of `path`, decoded with `encoding`, with its line endings preserved."""
    with _open_binary(path) as stream:
        return decode_text(_read_all(stream), encoding)


def read_bytes(path: Path, max_bytes: int | None = None) -> bytes:
    """Return the content of `path`, or only its first `max_bytes` bytes."""
    with _open_binary(path) as stream:
        return _read_all(stream) if max_bytes is None else stream.read(max_bytes)


def read_prefix(path: Path, encoding: str | None = None) -> str:
    """Return about the first megabyte of `path`, decoded with `encoding`, for format detection."""
    with _open_binary(path) as stream:
        return decode_text(next(_read_blocks(stream), b""), encoding)


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open `path` as a text stream in `encoding`, with its line endings preserved.

    A `TopicsegError` raised in the `with` block is prefixed with `path`.
    """
    with _open_binary(path) as stream, _wrap_as_text(stream, encoding, "") as text_stream:
        yield text_stream


@contextmanager
def open_lines(path: Path, encoding: str | None = None) -> Iterator[tuple[str, NumberedLines]]:
    """Open `path` for format detection and line-by-line reading in `encoding`.

    A `TopicsegError` raised in the `with` block is prefixed with `path`.

    Yields:
        About the first megabyte of text, and an iterator over all numbered non-blank lines.
    """
    with _open_binary(path) as file:
        stream = file if file.seekable() else io.BytesIO(_read_all(file))
        yield decode_text(next(_read_blocks(stream), b""), encoding), _read_lines(stream, encoding)


@contextmanager
def _wrap_as_text(stream: BinaryIO, encoding: str | None, newline: str | None) -> Iterator[TextIO]:
    """Decode `stream` from its start, detecting the encoding from its first non-ASCII block."""
    if encoding is None:
        stream.seek(0)
        samples = (block for block in _read_blocks(stream) if not block.isascii() or b"\0" in block)
        encoding = detect_encoding(next(samples, b""))
    stream.seek(0)
    try:
        with io.TextIOWrapper(stream, encoding, newline=newline) as text_stream:
            yield text_stream
    except UnicodeError:
        raise TopicsegError(f"part of it is not valid {encoding}; save it as UTF-8") from None


def _read_blocks(stream: BinaryIO) -> Iterator[bytes]:
    """Yield blocks of about a megabyte that end on a character boundary.

    A block ends at a space or line ending, rounded to an even offset for UTF-16. Text without
    either, such as Chinese, is split before a UTF-8 lead byte.
    """
    remainder = b""
    while block := remainder + stream.read(MEGABYTE - len(remainder)):
        stop = (max(map(block.rfind, b" \n\r")) + 1) // 2 * 2
        stop = stop or len(block.rstrip(_UTF8_CONTINUATION_BYTES)) - 1
        stop = stop if stop > 0 and len(block) == MEGABYTE else len(block)
        yield block[:stop]
        remainder = block[stop:]


def _read_lines(stream: BinaryIO, encoding: str | None) -> NumberedLines:
    with _wrap_as_text(stream, encoding, None) as text_stream:  # translated lines are faster
        for line_number, line in enumerate(iter(partial(text_stream.readline, MAX_BYTES), ""), 1):
            if len(line) == MAX_BYTES:
                raise TopicsegError(f"line {line_number} is {_SIZE_MESSAGE}")
            if stripped := line.removeprefix("\ufeff").rstrip():
                yield line_number, stripped


@contextmanager
def _open_binary(path: Path) -> Iterator[Any]:
    """Open and decompress `path`, and prefix errors with it, preserving `NotTextError`."""
    suffix = path.suffix
    try:
        with _DECOMPRESSORS.get(suffix.lower(), open)(path, "rb") as stream:
            yield stream
    except OSError as error:
        raise TopicsegError(f"{path}: {error.strerror}; check the path") from None
    except (lzma.LZMAError, zstd.ZstdError, EOFError) as error:
        raise TopicsegError(f"{path}: corrupt {suffix} file ({error}); copy it again") from None
    except TopicsegError as error:
        error_type = NotTextError if isinstance(error, NotTextError) else TopicsegError
        raise error_type(f"{path}: {error}") from None


def _read_all(stream: BinaryIO) -> bytes:
    """Read `stream` to its end, or raise `TopicsegError` if it exceeds `MAX_BYTES`."""
    if os.fstat(stream.fileno()).st_size <= MAX_BYTES:
        buffer = io.BytesIO()  # the size of a pipe is only known after reading it
        while buffer.tell() <= MAX_BYTES:
            if not buffer.write(stream.read(MEGABYTE)):
                return buffer.getvalue()
    raise TopicsegError(f"it is {_SIZE_MESSAGE}")
