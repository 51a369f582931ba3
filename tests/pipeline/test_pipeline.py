import json
from dataclasses import dataclass, fields, replace
from unicodedata import normalize

import numpy as np
import pytest

from topicseg import (
    Document,
    Layout,
    Segmentation,
    TopicsegError,
    render,
    segment_files,
    segment_text,
)
from topicseg.analyzers import Lemmas
from topicseg.pipeline import Pipeline
from topicseg.pipeline.inputs import Input
from topicseg.segmenters import C99, F06, Explanation, System

RAIN = "Heavy rain flooded the river valley."


@dataclass(frozen=True)
class RecurringTopicSystem(System):
    def _compute_explanation(self, document, segment_count):
        scores = np.array([0.9, 0.75])
        words = (("cat",), ("bank",))
        return Explanation(
            Segmentation([1, 1, 1]), scores, "probability", None, None, None, words, (0, 1, 0)
        )


def test_segment_text_partitions_text_and_extracts_keywords(cats, banks):
    text = "\r\n" + f"{cats}\r\n" * 10 + f"{banks}\r\n" * 10
    first, second = segment_text(text)
    assert first.text + second.text == text
    assert (first.units, second.units) == ((0, 10), (10, 20))
    assert second.span == (text.index(banks), len(text))
    assert "cat" in first.keywords
    assert "bank" in second.keywords


def test_keywords_rank_rare_terms_above_shared_terms():
    text = "People like cats, people. Cats purr. People like banks, people. Banks lend."
    result = segment_text(text, "even", segment_count=2)
    assert [segment.keywords[0] for segment in result] == ["cats", "banks"]


def test_boundaries_omit_words_shared_by_both_segments():
    [boundary] = segment_text("Cats drink milk. Dogs drink water.", "all").boundaries
    assert boundary == (1, None, ("Cats", "milk"), ("Dogs", "water"))


@pytest.mark.parametrize("analyzer", ["lemmas", "stems"])
def test_keywords_use_surface_forms(analyzer):
    text = "Beans are growing. The police didn't find Nam. Mice ate ½ of it. Two mice ran."
    [segment] = segment_text(text, "none", analyzer=analyzer)
    assert segment.keywords == ("mice", "Beans", "growing", "police", "find")


class FromTerms:
    def analyze(self, sentences, language, id="document"):
        return Document.from_terms(map(str.split, sentences), id, language)


class PositionalConstructor:
    """Calls the constructor with only the fields that release 0.2.0 had."""

    def analyze(self, sentences, language, id="document"):
        document = Lemmas().analyze(sentences, language, id)
        return Document(
            *[getattr(document, field.name) for field in fields(document)[:9]], self, Layout()
        )


class ReplacedSentences:
    """Returns word spans that index other strings than its sentences."""

    def analyze(self, sentences, language, id="document"):
        document = Lemmas().analyze([text[4:] for text in sentences], language, id)
        return replace(document, sentences=tuple(sentences))


@pytest.mark.parametrize("analyzer", [FromTerms(), PositionalConstructor(), ReplacedSentences()])
def test_segment_text_extracts_keywords_with_custom_analyzer(cats, banks, analyzer):
    text = [cats] * 6 + [banks] * 6
    assert list(segment_text(text, "u00", analyzer=analyzer)) == list(segment_text(text, "u00"))


@pytest.mark.parametrize("empty_text", ["", " \r\n", [], [" "]])
def test_segment_text_returns_no_segments_for_empty_text(empty_text):
    result = segment_text(empty_text, max_chars=10)
    assert (len(result), list(result), result.boundaries) == (0, [], [])
    assert json.loads(render(result, "jsonl"))["segments"] == []
    assert all("0 segments" in render(result, name, True) for name in ("text", "markdown", "html"))


def test_detail_increases_segment_count(cats):
    class RisingProbabilities:
        def probabilities(self, document):
            return np.linspace(0.01, 0.2, len(document) - 1)

    counts = [
        len(segment_text([cats] * 60, RisingProbabilities(), detail=detail))
        for detail in (-2, 0, 2)
    ]
    assert counts[0] < counts[1] < counts[2]


def test_returns_to_is_none_for_continuing_topic(cats):
    class ContinuingTopicSystem(RecurringTopicSystem):
        def _compute_explanation(self, document, segment_count):
            return replace(super()._compute_explanation(document, None), segment_topics=(0, 0, 1))

    assert [
        segment.returns_to for segment in segment_text([cats] * 3, ContinuingTopicSystem())
    ] == [None] * 3


def test_returns_to_indexes_earlier_segment_with_same_topic(cats, banks):
    result = segment_text(f"{cats} {banks} {cats}", RecurringTopicSystem())
    assert [(segment.topic, segment.returns_to) for segment in result] == [
        (0, None),
        (1, None),
        (0, 0),
    ]
    for format in ("text", "markdown", "html"):
        output = render(result, format, explain=True)
        assert "probability 0.75" in output
        assert output.count("returns to segment 1") == 1
    assert output.count('<mark class="c0">cat</mark>') == 2


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("apostrophe", "'’")
def test_keywords_retain_accents_in_any_normalization_form(form, apostrophe):
    text = normalize(form, f"L{apostrophe}élève est à côté du marché.")
    assert segment_text(text)[0].keywords == ("élève", "côté", "marché")


def test_segment_text_rejects_oversized_text_before_parsing(cats, monkeypatch):
    monkeypatch.delattr("topicseg.text.TextParser.parse")
    with pytest.raises(TopicsegError, match=r"low estimate.*C99 takes up to"):
        segment_text(f"{cats} " * 60_000, C99())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": b"rain"}, "`text` must be a string"),
        ({"unit": "word"}, "unknown unit"),
        ({"markup": "srt"}, "unknown markup"),
        ({"analyzer": "lemma"}, "Did you mean 'lemmas'"),
        ({"segment_count": 1.5}, "`segment_count` must be an integer"),
        ({"max_units": 0}, "1 or more"),
        ({"method": "f06", "detail": 1}, "f06 gives no probabilities"),
        ({"max_tokens": 9}, "must be set together"),
        ({"max_chars": 9, "max_tokens": 9, "tokenizer": len}, "not both"),
        ({"max_chars": 9, "overlap": 9}, r"`overlap` \(9\) must be less than `max_chars` \(9\)"),
        ({"overlap": 9}, r"less than `max_chars` \(not set\)"),
        ({"max_chars": 9, "min_chars": 10}, "must not exceed `max_chars`"),
        ({"max_tokens": 9, "tokenizer": 3}, "`tokenizer` must be a name"),
        ({"max_tokens": 1, "tokenizer": lambda text: 2 * len(text)}, "alone counts as 2 tokens"),
        ({"method": F06(), "settings": {"window": 2}}, "an instance without `settings`"),
    ],
)
def test_segment_text_rejects_invalid_options(options, message):
    with pytest.raises(TopicsegError, match=message) as error:
        segment_text(**{"text": RAIN} | options)
    assert "--" not in str(error.value)


def test_segment_files_yields_one_result_per_file(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(f"{RAIN} {RAIN}")
    results = segment_files(tmp_path, "all", language="en")
    assert [(result.id, len(result)) for result in results] == [("a", 2), ("b", 2)]


def test_segment_files_continues_after_failure_and_reports_it(tmp_path):
    for name, content in {"a.txt": RAIN, "b.md": "<!-- to do -->", "c.txt": RAIN}.items():
        (tmp_path / name).write_text(content)
    results, errors = segment_files(tmp_path), []
    assert [next(results).id, next(results).id] == ["a.txt", "c.txt"]
    with pytest.raises(TopicsegError, match=r"b\.md: it holds only markup"):
        next(results)
    assert len(list(segment_files(tmp_path, on_error=errors.append))) == 2
    assert len(errors) == 1


def test_segment_batch_matches_segment_and_returns_errors(cats, banks):
    texts = [f"{cats} " * 5 + f"{banks} " * 5, " ", "Le chat est dans la cour. Il dort.", RAIN]
    sources = [Input(f"file {index}", str(index), text) for index, text in enumerate(texts)]
    pipeline = Pipeline("f06")
    first, error, *others = pipeline.segment_batch(sources)
    assert str(error) == "file 1: it is empty; provide at least one sentence"
    expected = map(pipeline.segment, [sources[0], *sources[2:]])
    assert render([first, *others], "jsonl", True) == render(expected, "jsonl", True)


def test_pipeline_without_evidence_retains_segmentation_and_segment_topics(cats, banks):
    text = [cats] * 5 + [banks] * 5
    result = Pipeline("u00", needs_evidence=False).segment_text(text)
    assert (result.segmentation, result.curve) == (segment_text(text, "u00").segmentation, None)
    result = Pipeline(RecurringTopicSystem(), needs_evidence=False).segment_text(text[:3])
    assert [segment.topic for segment in result] == [0, 1, 0]


def test_segment_text_validates_options_that_equal_cached_ones():
    segment_text("", titles=True, segment_count=1)
    with pytest.raises(TopicsegError, match="`titles` must be True or False"):
        segment_text("", titles=1, segment_count=1)
    with pytest.raises(TopicsegError, match="`segment_count` must be an integer"):
        segment_text("", titles=True, segment_count=[1])
