import json

import pytest

from topicseg import TopicsegError, chapters, render, segment_text
from topicseg.integrations import build_pipeline, split_document


@pytest.fixture
def text(cats, banks):
    return f"# Pets\n\n{f'{cats} ' * 6}\n\n# Money\n\n{f'{banks} ' * 6}\n"


def test_no_titles_changes_only_titles_and_keywords(text):
    expected = [segment._replace(title="", keywords=()) for segment in segment_text(text, "u00")]
    assert list(segment_text(text, "u00", titles=False)) == expected
    assert [segment.headings for segment in expected] == [("Pets",), ("Money",)]


@pytest.mark.parametrize(
    ("format", "keys"), [("jsonl", {"titles", "keywords"}), ("records", {"title"})]
)
def test_no_titles_omits_json_keys(text, format, keys):
    titled, untitled = (
        json.loads(render(segment_text(text, "u00", titles=titles), format).splitlines()[0])
        for titles in (True, False)
    )
    assert keys < titled.keys()
    assert untitled == {key: value for key, value in titled.items() if key not in keys}


@pytest.mark.parametrize(
    ("format", "expected"),
    [("text", "--- Segment 2 (sentences 7-12)\n# Money"), ("markdown", "## Segment 2\n")],
)
def test_no_titles_numbers_segments_without_counting_terms(text, format, expected):
    result = segment_text(text, "u00", titles=False)
    assert expected in render(result, format)
    assert "term_counts" not in vars(result)


def test_no_titles_disables_keyword_highlighting(text):
    assert "<mark" in render(segment_text(text, "u00"), "html")
    page = render(segment_text(f"{text} A < B.", "u00", titles=False), "html")
    assert "<mark" not in page
    assert "<title>2</title>" in page
    assert "A &lt; B." in page


def test_no_titles_numbers_chapters(cats):
    cues = [(60 * index, 60 * index + 60, cats) for index in range(3)]
    result = chapters(cues, "all", youtube=True, titles=False)
    assert render(result, "youtube") == "0:00 Chapter 1\n1:00 Chapter 2\n2:00 Chapter 3\n"


def test_no_titles_omits_chunk_title(text):
    pipeline = build_pipeline(2000, 0, len, False, {"method": "u00", "titles": False})
    assert split_document(pipeline, text, {})[0].metadata == {"headings": "Pets"}


def test_no_titles_applies_to_empty_text():
    assert "titles" not in json.loads(render(segment_text("", titles=False), "jsonl"))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"titles": False, "titler": str}, "conflicts"), ({"titles": ["A"]}, "True or False")],
)
def test_segment_text_rejects_invalid_title_options(options, message):
    with pytest.raises(TopicsegError, match=message):
        segment_text("Cats purr.", **options)
