"""Score titles against the authors' hidden headings, and measure the cost of the chapter rules."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import Any

import pandas as pd
lazy import yake

from topicseg.analyzers import Stems
from topicseg.core import Layout, Record, Segmentation, TopicsegError
from topicseg.corpus_builder.catalogue import open_corpus
from topicseg.experiments.evaluation import build_stored_spec
from topicseg.experiments.evaluation.runner import run_systems
from topicseg.experiments.evaluation.splits import Task
from topicseg.experiments.studies.study import Study
from topicseg.experiments.tables import Column, Table, format_percent, make_decimal_formatter
from topicseg.metrics.times import DEFAULT_BIN_SECONDS, f1_time, pk_time
from topicseg.pipeline import Pipeline, SegmentedText
from topicseg.pipeline.chapter_rules import (
    DEFAULT_MIN_DURATION_SECONDS,
    ChapterPipeline,
    compute_chapter_times,
)
from topicseg.pipeline.inputs import Input
from topicseg.runtime.cache import get_library_versions
from topicseg.segmenters import Explanation
from topicseg.text import ParsedText

_TITLERS: dict[str, Callable[[SegmentedText], list[str]]] = {
    "titles": lambda result: result.titles,
    "key words, the first two": lambda result: [" ".join(w[:2]) for w in result.keywords],
    "key words, all five": lambda result: list(map(" ".join, result.keywords)),
    "YAKE, its first phrase": lambda result: _extract_yake_titles(result, 1),
    "YAKE, its first three": lambda result: _extract_yake_titles(result, 3),
}


def run_titles(study: Study) -> None:
    """Add the tables of titles and of chapters. Raises TopicsegError if YAKE is not installed."""
    if find_spec("yake") is None:
        raise TopicsegError("this study needs YAKE; run: pip install yake")
    study.versions |= get_library_versions("nltk", "yake")
    study.add_text("# Titles and chapters", "## Titles")
    study.add_table(_build_titles_table(study), "titles")
    study.add_text("## Chapters")
    study.add_table(_build_chapters_table(study), "chapters")


def _read_records(study: Study, name: str) -> Iterator[Record]:
    corpus = open_corpus(name)
    study.manifest["corpora"][f"{name} {study.config['split']}"] = {"digest": corpus.digest}
    return map(corpus.as_shown, corpus.records(study.config["split"]))


def _build_titles_table(study: Study) -> Table:
    rows = []
    for corpus in study.config["titled"]:
        for record in _read_records(study, corpus):
            if not any(record.titles):
                continue
            layout = Layout(speakers=record.layout.speakers)
            text = ParsedText.from_units(record.id, record.language, record.sentences, layout)
            document = study.analyzer.analyze(record.sentences, record.language)
            result = SegmentedText("reference", text, document, Explanation(record.reference))
            headings = [_extract_stems(title.rpartition(" > ")[2]) for title in record.titles]
            for name, titler in _TITLERS.items():
                titles = map(_extract_stems, titler(result))
                for stems, heading in zip(titles, headings, strict=True):
                    if heading:
                        f1 = 2 * len(stems & heading) / (len(stems) + len(heading))
                        rows.append((corpus, name, f1, float(f1 > 0)))
    groups = pd.DataFrame(rows, columns=["corpus", "titler", "f1", "hit"]).groupby(
        ["corpus", "titler"], sort=False, as_index=False
    )
    frame = groups.agg(sections=("f1", "size"), f1=("f1", "mean"), hit=("hit", "mean"))
    caption = (
        f"Each section or chapter of the {study.config['split']} split is titled without its "
        "heading. F1 is the mean overlap of the title's and the heading's stems, less stop words, "
        "in percent. A hit shares at least one."
    )
    columns = [Column(key, key.capitalize()) for key in ("corpus", "titler", "sections")]
    scores = [
        Column("f1", "F1", format_percent, "high"),
        Column("hit", "Hits", format_percent, "high"),
    ]
    return Table(frame, caption, [*columns, *scores], group_by="corpus")


def _extract_stems(title: str) -> set[str]:
    return set(Stems().analyze([title], "en").vocabulary)


def _extract_yake_titles(result: SegmentedText, count: int) -> list[str]:
    return [" ".join(_extract_yake_phrases(segment.prose)[:count]) for segment in result]


@lru_cache(1000)
def _extract_yake_phrases(text: str) -> list[str]:
    return [phrase for phrase, _ in yake.KeywordExtractor(lan="en", top=3).extract_keywords(text)]


def _build_chapters_table(study: Study) -> Table:
    config = study.config
    frame = pd.concat(_score_chapters(study, corpus) for corpus in config["spoken"])
    caption = (
        f"{Pipeline().method} on the {config['split']} split: as plain segments, and under the "
        "default rules for chapters. A recording without times is timed at "
        f"{config['words_a_minute']} words a minute. Scores are means over recordings, in percent; "
        f"those in time use bins of {DEFAULT_BIN_SECONDS:g} s."
    )
    columns = [
        Column("corpus", "Corpus"),
        Column("cuts", "Cuts"),
        Column("pk", "Pk", format_percent),
        Column("pk_time", "Pk in time", format_percent),
        Column("f1_time", "F1 in time", format_percent),
        Column("per_hour", "Per hour", make_decimal_formatter(1)),
        Column("short", "Under a minute (%)", format_percent),
    ]
    return Table(frame, caption, columns, group_by="corpus")


def _score_chapters(study: Study, corpus: str) -> pd.DataFrame:
    """Return a row each for the plain segments, the chapters and the reference of `corpus`."""
    plain = Pipeline(titles=False)
    pipelines = {"segments": plain, "chapters": ChapterPipeline(plain, None, youtube=False)}
    rows: list[dict[str, Any]] = []
    records = list(_read_records(study, corpus))
    predictions: dict[str, dict[str, Segmentation]] = {}
    for record in records:
        source = Input(record.id, record.id, _add_times(record, study.config["words_a_minute"]))
        results = {name: pipeline.segment(source) for name, pipeline in pipelines.items()}
        results["reference"] = replace(
            results["segments"], explanation=Explanation(record.reference)
        )
        expected_starts = [start for start, _ in compute_chapter_times(results["reference"])]
        for name, result in results.items():
            predictions.setdefault(name, {})[record.id] = result.segmentation
            times = compute_chapter_times(result)
            starts, duration = [start for start, _ in times], times[-1][1]
            min_seconds = DEFAULT_MIN_DURATION_SECONDS - 1e-6
            rows.append({
                "cuts": name,
                "pk_time": pk_time(expected_starts, starts, duration),
                "f1_time": f1_time(expected_starts, starts, duration),
                "count": len(times),
                "hours": duration / 3600,
                "short": sum(end - start < min_seconds for start, end in times),
            })  # fmt: skip
    specs = {name: build_stored_spec(by_id) for name, by_id in predictions.items()}
    scores = run_systems(specs, Task.from_records(corpus, records), study.options)
    means = pd.DataFrame(rows).groupby("cuts", sort=False).mean()
    return means[["pk_time", "f1_time"]].reset_index().assign(
        corpus=corpus,
        pk=[scores[name].to_frame()["pk"].mean() for name in means.index],
        per_hour=(means["count"] / means["hours"]).to_numpy(),
        short=(means["short"] / means["count"]).to_numpy(),
    )  # fmt: skip


def _add_times(record: Record, words_per_minute: float) -> ParsedText:
    seconds = (60 * len(sentence.split()) / words_per_minute for sentence in record.sentences)
    times = record.layout.times or tuple(pairwise(accumulate(seconds, initial=0.0)))
    layout = replace(record.layout, times=times)
    return ParsedText.from_units(record.id, record.language, record.sentences, layout)
