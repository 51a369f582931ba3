"""Benchmark inputs of any size, from English news articles that no corpus or tuning run uses."""

import html
import random
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, batched, chain, count, cycle, islice
from pathlib import Path
from zipfile import ZipFile

from topicseg.core import Layout, Record, Segmentation
from topicseg.corpus_builder import background_texts

_CUE_SECONDS = 8
_PDF_LINE_CHARS, _PDF_PAGE_LINES = 95, 55
_WORD_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


@cache
def _load_articles() -> list[tuple[str, ...]]:
    return background_texts("en")


def load_sentences(size: int) -> list[str]:
    """Return `size` sentences of consecutive articles. They repeat after about 60,000."""
    return list(islice(cycle(chain.from_iterable(_load_articles())), size))


def generate_records(size: int) -> Iterator[Record]:
    """Yield `size` documents of ten segments and about 70 sentences. Text repeats after 800."""
    rng, stream = random.Random(0), cycle(chain.from_iterable(_load_articles()))
    for number in range(size):
        reference = Segmentation([rng.randint(3, 11) for _ in range(10)])
        yield Record(str(number), "en", tuple(islice(stream, reference.size)), reference)


def add_times(record: Record) -> Record:
    """Return `record` as a transcript with one sentence every 8 seconds."""
    starts = range(0, _CUE_SECONDS * len(record.sentences), _CUE_SECONDS)
    return replace(record, layout=Layout(times=tuple((t, t + _CUE_SECONDS) for t in starts)))


def group_paragraphs(sentences: Sequence[str]) -> list[str]:
    """Join `sentences` into paragraphs of four."""
    return list(map(" ".join, batched(sentences, 4, strict=False)))


def write_word_file(directory: Path, sentences: Sequence[str]) -> Path:
    """Write the paragraphs of `sentences` as a Word file in `directory`, and return its path."""
    texts = map(html.escape, group_paragraphs(sentences))
    body = "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in texts)
    with ZipFile(path := directory / f"{len(sentences)}.docx", "w") as archive:
        document = f'<w:document xmlns:w="{_WORD_NAMESPACE}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", document)
    return path


def write_pdf_file(directory: Path, sentences: Sequence[str]) -> Path:
    """Write the paragraphs of `sentences` as a one-column PDF in `directory`; return its path."""
    paragraphs = (textwrap.wrap(text, _PDF_LINE_CHARS) for text in group_paragraphs(sentences))
    lines = (line for paragraph in paragraphs for line in (*paragraph, ""))
    font = "<</Type/Font/Subtype/Type1/BaseFont/Times-Roman/Encoding/WinAnsiEncoding>>"
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", font]  # the page tree is filled in below
    for page in batched(lines, _PDF_PAGE_LINES, strict=False):
        rows = "".join(f"<{line.encode('cp1252', 'replace').hex()}> Tj T*\n" for line in page)
        stream = f"BT /F 10 Tf 12 TL 72 720 Td\n{rows}ET"
        objects += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        ]
    pages = [f"{number} 0 R" for number in range(4, len(objects), 2)]
    objects[1] = f"<</Type/Pages/Kids[{' '.join(pages)}]/Count {len(pages)}>>"
    parts = ["%PDF-1.4\n", *(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))]
    *offsets, end = accumulate(map(len, parts))
    parts.append(f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n")
    parts += (f"{offset:010} 00000 n \n" for offset in offsets)
    parts.append(f"trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{end}\n%%EOF\n")
    (path := directory / f"{len(sentences)}.pdf").write_bytes("".join(parts).encode())
    return path


def format_subtitles(sentences: Sequence[str]) -> str:
    """Return SRT subtitles with one cue for each of `sentences`, every 8 seconds."""

    def format_time(seconds: int) -> str:
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02},000"

    cues = zip(count(0, _CUE_SECONDS), sentences, strict=False)
    return "".join(
        f"{start}\n{format_time(start)} --> {format_time(start + 7)}\n{text}\n\n"
        for start, text in cues
    )


def write_collection(directory: Path, size: int) -> tuple[Path, Path]:
    """Write a CLEF collection of `size` bytes and its qrels to `directory`, and return both paths.

    One document in 100 is judged relevant.
    """
    collection, qrels = directory / "collection.sgml", directory / "qrels"
    bodies = ["".join(f"<P>\n{text}\n</P>\n" for text in article) for article in _load_articles()]
    with (
        collection.open("w", encoding="latin-1", errors="replace") as file,
        qrels.open("w") as qrels_file,
    ):
        for number, body in zip(count(), cycle(bodies)):
            size -= file.write(f"<DOC>\n<DOCNO>D{number}</DOCNO>\n<TEXT>\n{body}</TEXT>\n</DOC>\n")
            if number % 10 == 0:
                qrels_file.write(f"{number % 59} 0 D{number} {int(number % 100 == 0)}\n")
            if size <= 0:
                break
    return collection, qrels
