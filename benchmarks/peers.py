"""Processor time compared with NLTK, segeval, chunkseg and semantic text splitters."""

import logging
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import product, starmap
from operator import truediv
from pathlib import Path
from statistics import fmean, median
from time import process_time
from types import SimpleNamespace
from typing import Any

import segeval
from nltk.metrics import segmentation as nltk_metrics
from nltk.tokenize import TextTilingTokenizer
from threadpoolctl import threadpool_limits
lazy import chunkseg
lazy from langchain_experimental.text_splitter import SemanticChunker
lazy from sentence_transformers import SentenceTransformer
lazy from wordllama import WordLlama

from benchmarks import inputs
from topicseg import metrics
from topicseg.analyzers.dictionary import clear_token_caches
from topicseg.analyzers.words import load_stop_words
from topicseg.cli.main import main
from topicseg.core import Segmentation
from topicseg.experiments.scoring import score_document
from topicseg.formats import SegmentationRecord, write_corpus
from topicseg.pipeline import segment_text
from topicseg.segmenters.embedding.encoder import ENGLISH_MODEL

_SYSTEMS = "learned f06 texttiling texttiling_star c99 u00 lcseg bayesseg f06t f06c recurring"
_DOCUMENT_COUNT, _PEER_DOCUMENT_COUNT, _PAIR_COUNT, _UNIT_COUNT = 400, 10, 10_000, 70
_RECORDING_COUNT, _ROUND_COUNT = 200, 3


def _measure_per_call(function: Callable[..., Any], calls: Sequence[Sequence[Any]]) -> float:
    """Return the mean processor seconds of `function` over the argument lists in `calls`."""
    start = process_time()
    for _ in starmap(function, calls):
        pass
    return (process_time() - start) / len(calls)


def _measure_rounds[Key](runs: Mapping[Key, Callable[[], float]]) -> dict[Key, list[float]]:
    """Collect the result of each of `runs` in every round, so that a drift affects all alike."""
    results: dict[Key, list[float]] = {key: [] for key in runs}
    for _, key in product(range(_ROUND_COUNT), runs):
        clear_token_caches()
        with threadpool_limits(1):  # busy-waiting threads would inflate the processor time
            results[key].append(runs[key]())
    return results


def _compute_median_ratio(numerators: list[float], denominators: list[float]) -> float:
    return median(map(truediv, numerators, denominators, strict=True))


def measure_systems(directory: Path) -> Iterator[dict[str, str]]:
    """Yield each system's time per document in `topicseg segment`, without and with titles."""
    records = list(inputs.generate_records(_DOCUMENT_COUNT))
    write_corpus(records, corpus := directory / "corpus.jsonl")
    write_corpus(records[:_PEER_DOCUMENT_COUNT], sample := directory / "sample.jsonl")
    tiling = TextTilingTokenizer(stopwords=list(load_stop_words("en")))
    paragraphs = [("\n\n".join(record.sentences),) for record in records[:_PEER_DOCUMENT_COUNT]]

    def measure_seconds(path: Path, *options: str) -> float:
        output = "--format", "jsonl", "--out", str(directory / "predictions.jsonl")
        start = process_time()
        if main(["segment", str(path), "--jobs", "1", *output, "--method", *options]):
            raise RuntimeError(f"`topicseg segment --method {' '.join(options)}` failed")
        return (process_time() - start) / _DOCUMENT_COUNT

    modes: dict[str, list[str]] = {"--no-titles": ["--no-titles"], "titles": []}
    runs = {("NLTK", ""): partial(_measure_per_call, tiling.tokenize, paragraphs)}
    for name, mode in product(_SYSTEMS.split(), modes):
        measure_seconds(sample, name, *modes[mode])  # loads the kernels and the dictionary
        runs[name, mode] = partial(measure_seconds, corpus, name, *modes[mode])
    seconds = _measure_rounds(runs)
    for name in _SYSTEMS.split():
        row = {"system": name, "NLTK, ms": f"{1000 * median(seconds['NLTK', '']):.0f}"}
        for mode in modes:
            ratio = _compute_median_ratio(seconds["NLTK", ""], seconds[name, mode])
            row[f"{mode}, ms"] = f"{1000 * median(seconds[name, mode]):.2f}"
            row[f"{mode}, × NLTK"] = f"{ratio:.0f}"
        yield row


def measure_splitters(directory: Path) -> Iterator[dict[str, str]]:
    """Yield each splitter's throughput on raw text, skipping those that are not installed."""
    texts = [(" ".join(record.sentences),) for record in inputs.generate_records(_DOCUMENT_COUNT)]
    splitters: dict[str, tuple[Callable[[str], object], int]] = {
        "topicseg, no titles": (
            lambda text: list(segment_text(text, titles=False)),
            _DOCUMENT_COUNT,
        ),
        "topicseg, titles": (lambda text: list(segment_text(text)), _DOCUMENT_COUNT),
    }
    own_names = list(splitters)
    if spec := find_spec("wordllama"):
        model = WordLlama.load(cache_dir=Path(str(spec.origin)).parent, disable_download=True)
        logging.getLogger().setLevel(logging.WARNING)  # importing wordllama lowers the root level
        splitters["wordllama"] = model.split, _DOCUMENT_COUNT
    if find_spec("langchain_experimental") and find_spec("sentence_transformers"):
        encoder = SimpleNamespace(embed_documents=SentenceTransformer(ENGLISH_MODEL).encode)
        splitters["LangChain SemanticChunker, MiniLM"] = SemanticChunker(encoder).split_text, 1

    def measure_speed(split: Callable[[str], object], count: int) -> float:
        size = fmean(len(text) for (text,) in texts[:count])
        return size / _measure_per_call(split, texts[:count]) / 1e6

    for split, _ in splitters.values():
        split(*texts[-1])  # loads the kernels or the model
    speeds = _measure_rounds({name: partial(measure_speed, *splitters[name]) for name in splitters})
    for name, values in speeds.items():
        yield {"splitter": name, "MB/s": f"{median(values):.3g}"} | {
            f"{own_name}: × as fast": f"{_compute_median_ratio(speeds[own_name], values):.2f}"
            for own_name in own_names
        }


def measure_metrics(directory: Path) -> Iterator[dict[str, str]]:
    """Yield the time per call of each metric. Inputs are converted to each library's type first."""
    rng = random.Random(0)

    def sample_segmentation(count: int) -> Segmentation:
        return Segmentation.from_boundaries(
            rng.sample(range(1, _UNIT_COUNT), count - 1), _UNIT_COUNT
        )

    pairs = [
        (sample_segmentation(10), sample_segmentation(rng.randint(5, 15)))
        for _ in range(_PAIR_COUNT)
    ]
    flags = [["".join(map(str, coding.flags)) for coding in pair] for pair in pairs]
    for name in ("pk", "windowdiff"):
        for k in (4, 32):
            topicseg_calls = getattr(metrics, name), [(*pair, k) for pair in pairs]
            peer_calls = getattr(nltk_metrics, name), [(*pair, k) for pair in flags]
            yield _compare_speed(f"{name}, k = {k}", topicseg_calls, "NLTK", peer_calls)
    length_calls = (
        metrics.pk,
        [(reference.lengths, hypothesis.lengths, 4) for reference, hypothesis in pairs],
    )
    yield _compare_speed(
        "pk, from plain lengths",
        length_calls,
        "NLTK",
        (nltk_metrics.pk, [(*pair, 4) for pair in flags]),
    )
    masses = [(hypothesis.lengths, reference.lengths) for reference, hypothesis in pairs]
    peer = segeval.boundary_similarity, masses
    yield _compare_speed(
        "boundary similarity", (metrics.boundary_similarity, pairs), "segeval", peer
    )


def measure_time_metrics(directory: Path) -> Iterator[dict[str, str]]:
    """Yield the time for all scores in time of one recording, from lists of start times."""
    rng = random.Random(0)

    def sample_start_times(duration: float) -> list[float]:
        return sorted([0, *(rng.uniform(0, duration) for _ in range(rng.randint(5, 15)))])

    def score_times(hypothesis: list[float], reference: list[float], duration: float) -> None:
        score_document(
            SegmentationRecord(None, start_times=tuple(reference), duration=duration),
            SegmentationRecord(None, start_times=tuple(hypothesis)),
        )

    for minutes in (5, 60):
        seconds = 60 * minutes
        calls = [
            (sample_start_times(seconds), sample_start_times(seconds), seconds)
            for _ in range(_RECORDING_COUNT)
        ]
        peer_calls = chunkseg.evaluate, calls
        yield _compare_speed(f"{minutes} minutes", (score_times, calls), "chunkseg", peer_calls)


def _compare_speed(metric: str, topicseg_calls: Any, peer: str, peer_calls: Any) -> dict[str, str]:
    times = [(_measure_per_call(*topicseg_calls), _measure_per_call(*peer_calls)) for _ in range(5)]
    seconds, peer_seconds = map(median, zip(*times, strict=True))
    return {
        "metric": metric,
        "µs a pair": f"{1e6 * seconds:.2f}",
        "peer": peer,
        "peer, µs": f"{1e6 * peer_seconds:.1f}",
        "× peer": f"{peer_seconds / seconds:.1f}",
    }
