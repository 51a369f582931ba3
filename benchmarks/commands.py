"""Benchmarks of the command line, including start-up time."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.processes import TOPICSEG, Measurement, measure_command, measure_median
from topicseg.formats import write_corpus

_CORPUS_DOCUMENTS, _COLLECTION_BYTES = 3000, 500_000_000
_WIKI_727K_TEST_DOCUMENTS = 73_000
_SENTENCE_BY_LANGUAGE = {
    "en": "The trains have left the station with their passengers. ",
    "fr": "Les trains ont quitté la gare avec leurs voyageurs. ",
    "de": "Die Züge haben den Bahnhof mit ihren Fahrgästen verlassen. ",
    "es": "Los trenes han salido de la estación con sus pasajeros. ",
    "ru": "Поезда ушли со станции вместе со своими пассажирами. ",
}


def measure_small_inputs(directory: Path) -> Iterator[dict[str, str]]:
    """Yield the latency of each command on a small input, which is written to `directory`."""
    text, talk = directory / "text.txt", directory / "talk.srt"
    corpus, codings = directory / "corpus.jsonl", directory / "codings.json"
    text.write_text(" ".join(sentences := inputs.load_sentences(50)), encoding="utf-8")
    talk.write_text(inputs.format_subtitles(inputs.load_sentences(450)), encoding="utf-8")
    write_corpus(inputs.generate_records(100), corpus)
    scoring_commands = _prepare_scoring_commands(directory, 100)
    codings.write_text('{"items": {"text": {"a": [2, 3], "b": [3, 2]}}}')
    commands: dict[str, list[object]] = {
        "--help": ["--help"],
        "segment, two pages": ["segment", text],
        "segment --no-titles": ["segment", text, "--no-titles"],
        "segment --method f06": ["segment", text, "--method", "f06"],
        "segment --max-chars": ["segment", text, "--max-chars", 1000],
        "chapters, one hour": ["chapters", talk],
        "segment --format html": ["segment", text, "--format", "html"],
        "segment --format records": ["segment", text, "--format", "records"],
        "segment, PDF": ["segment", inputs.write_pdf_file(directory, sentences)],
        "segment, Word": ["segment", inputs.write_word_file(directory, sentences)],
        "segment --plot": ["segment", text, "--plot", directory / "plot.png"],
        "topics": ["topics", text],
        **scoring_commands,
        "evaluate, 100 documents, f06 and u00": [
            *("evaluate", corpus, "--methods", "f06,u00", "--no-cache", "--out", directory / "out")
        ],
        "agreement": ["agreement", codings],
    }
    numpy_seconds = measure_median(sys.executable, "-c", "import numpy").seconds

    def build_row(name: str, measurement: Measurement) -> dict[str, str]:
        ratio = measurement.seconds / numpy_seconds
        return {"topicseg": name, **measurement.format_cells(), "× import numpy": f"{ratio:.1f}"}

    for name, arguments in commands.items():
        yield build_row(name, measure_median(TOPICSEG, *arguments))
    empty_caches = (f"{name}={directory / name}" for name in ("NUMBA_CACHE_DIR", "TOPICSEG_CACHE"))
    yield build_row(
        "segment, the very first run",
        measure_command("env", *empty_caches, TOPICSEG, "segment", text),
    )
    (directory / "languages").mkdir()
    for language, sentence in _SENTENCE_BY_LANGUAGE.items():
        (directory / "languages" / f"{language}.txt").write_text(sentence * 50, encoding="utf-8")
    yield build_row(
        "segment, five languages",
        measure_median(TOPICSEG, "segment", directory / "languages", "--jobs", 1),
    )


def _prepare_scoring_commands(directory: Path, count: int) -> dict[str, list[object]]:
    """Write `count` transcripts and the predictions of F06; return the commands that score them."""
    paths = directory / "transcripts.jsonl", directory / "predictions.jsonl"
    write_corpus(map(inputs.add_times, inputs.generate_records(count)), paths[0])
    measure_command(
        TOPICSEG, "segment", paths[0], "--method", "f06", "--no-titles", "--out", paths[1]
    )
    commands: dict[str, list[object]] = {
        "score": ["score", *paths],
        "score --timed": ["score", *paths, "--timed"],
        "errors": ["errors", *paths],
        "errors --out": ["errors", *paths, "--out", directory / "errors.html"],
    }
    return {f"{name}, {count:,} documents": arguments for name, arguments in commands.items()}


def measure_large_inputs(directory: Path) -> Iterator[dict[str, str]]:
    """Yield the time and memory of commands on large corpora, which are written to `directory`."""
    corpus = directory / "corpus.jsonl"
    write_corpus(inputs.generate_records(_CORPUS_DOCUMENTS), corpus)
    commands: dict[str, list[object]] = {
        "segment": ["segment", corpus, "--format", "jsonl"],
        "segment --method f06": ["segment", corpus, "--format", "jsonl", "--method", "f06"],
        "evaluate --methods f06,u00": ["evaluate", corpus, "--methods", "f06,u00", "--no-cache"],
    }
    for name, arguments in commands.items():
        serial, parallel = (
            measure_command(TOPICSEG, *arguments, "--jobs", jobs) for jobs in (1, 2)
        )
        speedup = serial.seconds / parallel.seconds
        note = f"two cores: {parallel.seconds:.1f} s, {speedup:.2f} × as fast"
        yield {"topicseg": f"{name}, 3,000 documents", **serial.format_cells(), "note": note}

    for name, arguments in _prepare_scoring_commands(directory, _CORPUS_DOCUMENTS).items():
        yield {"topicseg": name, **measure_command(TOPICSEG, *arguments).format_cells()}

    write_corpus(inputs.generate_records(_WIKI_727K_TEST_DOCUMENTS), corpus)
    measurement = measure_command(TOPICSEG, "evaluate", corpus, "--methods", "f06", "--no-cache")
    yield {
        "topicseg": "evaluate --methods f06, 73,000 documents",
        **measurement.format_cells(),
        "note": "all cores",
    }
    documents, qrels = inputs.write_collection(directory, _COLLECTION_BYTES)
    sources = "--documents", documents, "--qrels", qrels, "--language", "en"
    measurement = measure_command(TOPICSEG, "build-corpus", *sources, "--out", corpus)
    note = f"{_COLLECTION_BYTES / 1e6 / measurement.seconds:.0f} MB/s"
    yield {"topicseg": "build-corpus, 500 MB", **measurement.format_cells(), "note": note}
