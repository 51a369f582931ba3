import math
import random

import pytest

from topicseg import TopicsegError, segment_text
from topicseg.titles import occurrences


def get_title(text, **options):
    return segment_text(text, "none", **options)[0].title


def test_title_is_keyphrase_in_surface_form():
    assert get_title("The Bank of England is old. We saw the Bank of England.") == "Bank of England"
    assert get_title("It is SHA-256. We use SHA-256 here.") == "SHA-256"
    assert get_title("It is the loom.² It is a loom.4 It is so.") == "loom"
    assert get_title("La pomme de terre est là. Il a une pomme de terre.") == "pomme de terre"
    assert get_title("小猫吃鱼。小猫睡觉。").startswith("小猫")


def test_title_excludes_fillers_and_speaker_names():
    words = "Yeah, um, you know, Ada Byron, I think, yeah, Ada Byron, basically the loom, yeah."
    assert get_title([(0, 1, words, "Ada Byron")]) == "loom"


def test_titles_are_unique_for_identical_segments():
    titles = segment_text("Cats purr. It is so. " * 6, "all").titles
    assert len(set(titles)) == 12
    assert titles[1] == "It is so."


def test_titler_overrides_default_title(cats):
    assert get_title(f"# *Pets*\n{cats}", titler=lambda prose: f" {prose[:8]}\n") == "Pets The"
    assert get_title(cats, titler=lambda prose: None) == get_title(cats)
    with pytest.raises(TopicsegError, match="`titler` must return a string"):
        get_title(cats, titler=len)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ダウンロードが遅い。ダウンロードを止めます。ダウンロードの後で寝ます。", "ダウンロード"),
        ("这个图书馆是新的。那个图书馆也开了。我在一个图书馆。", "图书馆"),
        ("MD-5を使います。MD-5は古い。", "MD-5"),
    ],
)
def test_title_has_complete_words_in_unspaced_scripts(text, expected):
    assert get_title(text) == expected


def test_keywords_are_complete_words_in_japanese():
    [segment] = segment_text("エンジンの音を聞きます。エンジンは静かです。", "none")
    assert segment.keywords[0] == "エンジン"
    assert not {"ます", "です", "聞"} & set(segment.keywords)


@pytest.mark.parametrize(
    ("speech", "expected"),
    [
        ("Sounds right. It sounds fine. Time for the tide chart. One more time.", "tide chart"),
        ("The pandemic of course. It was the pandemic of course.", "pandemic"),
        ("I am extremely happy. We are extremely happy with the kiln.", "kiln"),
        ("[MUSIC] (upbeat music) [Music] We fixed a loom. [music]", "loom"),
        ("We explain it. They explained it. You explain tides. I explain that.", "tides"),
        ("Tom, hello. Well, Tom, the team has a sourdough starter.", "sourdough starter"),
        ("It is a huge glacier. It is very fragile, too fragile.", "glacier"),
        ("Wir müssen eigentlich irgendwie schnell die Datenbank umbauen, sagt er.", "Datenbank"),
    ],
)
def test_title_of_speech_is_specific_noun_phrase(speech, expected):
    assert get_title(speech) == expected


@pytest.mark.parametrize(
    ("first", "second"), [("field mice", "field mouse"), ("LLMs", "LLM"), ("coding", "code")]
)
def test_titles_differ_by_more_than_inflection(first, second):
    repeated = f"The {second}, the {second}, the {second}, or a barn."
    assert segment_text([f"The {first}.", repeated], "all", language="en").titles == [first, "barn"]


def test_keyphrase_is_not_inflection_of_heading():
    text = f"The mouse, the mouse, the mouse, or a barn. {'It is so. ' * 9}\n\n# Mice\n\n"
    assert segment_text(text + "It is so. " * 9, "none").titles == ["barn", "Mice"]


def test_keywords_join_compound_that_icu_splits():
    [segment] = segment_text("神经元传递信号。神经元连接成网络。大脑里有神经元。", "none")
    assert segment.keywords[0] == "神经元"
    assert not {"神经", "元"} & set(segment.keywords)


def test_titles_are_independent_of_batch_size(cats, banks, monkeypatch):
    sentences = [cats, "", "Élan (of a sort).", banks] * 3
    expected = list(segment_text(sentences, "even", segment_count=3))
    monkeypatch.setattr(occurrences, "_BATCH_SENTENCES", 5)
    assert list(segment_text(sentences, "even", segment_count=3)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_keywords_match_brute_force(seed):
    rng, words = random.Random(seed), [f"zz{letter}" for letter in "abcdefghijklmnopqrst"]
    rows = [rng.choices(words, k=rng.randint(1, 15)) for _ in range(6)]
    tokens = [word for row in rows for word in row]

    def rank_words(row):
        def get_sort_key(word):
            idf = math.log((len(rows) + 1) / sum(word in other for other in rows))
            return -row.count(word) * (idf * min(tokens.count(word), 2)), tokens.index(word)

        return tuple(sorted(set(row), key=get_sort_key)[:5])

    result = segment_text(list(map(" ".join, rows)), "all", language="en")
    assert result.keywords == list(map(rank_words, rows))
