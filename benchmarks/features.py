"""Benchmarks of each reader, option and adapter, on two texts that differ tenfold in length."""

import html
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

from llama_index.core import Document

from benchmarks import inputs
from topicseg import chapters, render, segment_files, segment_text
from topicseg.integrations.langchain import TopicTextSplitter
from topicseg.integrations.llama_index import TopicNodeParser

_SENTENCE_COUNTS = (2000, 20_000)
_CHUNK_SIZE = 1000


def _format_plain(sentences: Sequence[str]) -> str:
    return "\n\n".join(inputs.group_paragraphs(sentences))


def _format_markdown(sentences: Sequence[str]) -> str:
    numbered = enumerate(inputs.group_paragraphs(sentences))
    return "\n\n".join(
        f"## Part {index}\n\n" * (index % 20 == 0) + text for index, text in numbered
    )


def _format_html(sentences: Sequence[str]) -> str:
    return "".join(f"<p>{html.escape(text)}</p>\n" for text in inputs.group_paragraphs(sentences))


def _make_runner(**options: object) -> Callable[[str], str]:
    return lambda text: render(segment_text(text, **options), "jsonl")  # type: ignore[arg-type]


def _segment_file(path: Path) -> str:
    return render(segment_files(path), "jsonl")


def measure_features(directory: Path) -> Iterator[dict[str, str]]:
    """Yield the processor time of each feature. `len` counts tokens, to exclude tokenizer time."""
    splitter = TopicTextSplitter(_CHUNK_SIZE)
    parser = TopicNodeParser(chunk_size=_CHUNK_SIZE, tokenizer=len)
    cases: dict[str, tuple[Callable[[Sequence[str]], Any], Callable[[Any], object]]] = {
        "plain text": (_format_plain, _make_runner()),
        "titles=False": (_format_plain, _make_runner(titles=False)),
        "max_chars": (_format_plain, _make_runner(max_chars=_CHUNK_SIZE)),
        "max_chars, overlap": (
            _format_plain,
            _make_runner(max_chars=_CHUNK_SIZE, overlap=_CHUNK_SIZE // 5),
        ),
        "max_tokens": (
            _format_plain,
            _make_runner(max_tokens=_CHUNK_SIZE, tokenizer=lambda text: len(text)),
        ),
        "detail": (_format_plain, _make_runner(detail=1.0)),
        "segment_count": (
            _format_plain,
            lambda text: _make_runner(segment_count=len(text) // 700)(text),
        ),
        "as a page": (_format_plain, lambda text: render(segment_text(text), "html")),
        "as records": (_format_plain, lambda text: render(segment_text(text), "records")),
        "LangChain": (_format_plain, lambda text: splitter.create_documents([text])),
        "LlamaIndex": (_format_plain, lambda text: parser([Document(text=text)])),
        "Markdown": (_format_markdown, _make_runner(markup="markdown")),
        "HTML": (_format_html, _make_runner(markup="html")),
        "PDF": (partial(inputs.write_pdf_file, directory), _segment_file),
        "Word": (partial(inputs.write_word_file, directory), _segment_file),
        "subtitles": (inputs.format_subtitles, _make_runner()),
        "chapters": (inputs.format_subtitles, lambda text: render(chapters(text), "jsonl")),
    }
    baselines: dict[object, float] = {}  # the first case of each input format has no options
    for name, (format_input, run) in cases.items():
        texts = [format_input(inputs.load_sentences(count)) for count in _SENTENCE_COUNTS]
        short_seconds, long_seconds = (_measure_min_seconds(run, text) for text in texts)
        yield {
            "feature": name,
            "20,000 sentences, s": f"{long_seconds:.2f}",
            "× no option": f"{long_seconds / baselines.setdefault(format_input, long_seconds):.2f}",
            "× 2,000 sentences": f"{long_seconds / short_seconds:.1f}",
        }


def _measure_min_seconds(run: Callable[[Any], object], text: str | Path) -> float:
    times = []
    for _ in range(2):
        start = process_time()
        run(text)
        times.append(process_time() - start)
    return min(times)
