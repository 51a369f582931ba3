"""The contract of every system. The embedding systems are covered in embedding/."""

import random
from dataclasses import dataclass
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from topicseg import Document, Segmentation, TopicsegError, segmenters
from topicseg.analyzers import Lemmas
from topicseg.segmenters.stages import enable_stage_cache

# test_llm.py has a server, and transformer/ a trained model.
LOCAL_SYSTEMS = [name for name in segmenters.SYSTEMS if name not in ("llm", "transformer")]
LEXICAL_SYSTEMS = [name for name in LOCAL_SYSTEMS if not name.endswith("_embed")]
COUNT_AWARE_SYSTEMS = [name for name in LEXICAL_SYSTEMS if name not in ("none", "all")]
NONTRIVIAL_SYSTEMS = [name for name in LEXICAL_SYSTEMS if name not in segmenters.TRIVIAL_SYSTEMS]

words = st.sampled_from(["cat", "mouse", "fur", "bank", "loan", "rate", "ship", "the", "of", "!"])
texts = st.lists(st.lists(words, max_size=25).map(" ".join), min_size=1, max_size=15)


def analyze_sentences(sentences):
    return Lemmas().analyze(sentences, "en")


@pytest.fixture(scope="module")
def create_system(tmp_path_factory, cats, banks):
    background = tmp_path_factory.mktemp("background") / "text.txt"
    background.write_text(f"{cats} " * 30 + f"{banks} " * 30)

    def create_system(name, **settings):
        if name == "f06c":
            settings["background"] = str(background)
        if name.startswith("texttiling"):
            settings.setdefault("unit", "sentence")
        return segmenters.create(name, settings)

    return create_system


@pytest.mark.parametrize("name", LEXICAL_SYSTEMS)
@given(sentences=texts, window=st.integers(1, 20))
def test_system_covers_short_text_with_any_window(create_system, name, sentences, window):
    settings = {"window": window} if hasattr(create_system(name), "window") else {}
    system, document = create_system(name, **settings), analyze_sentences(sentences)
    explanation = system.explain(document)
    assert explanation.segmentation == system.segment(document)
    assert explanation.segmentation.size == len(sentences)
    for gap_values in (explanation.scores, explanation.cohesion):
        assert gap_values is None or len(gap_values) == len(sentences) - 1


@pytest.mark.parametrize("name", COUNT_AWARE_SYSTEMS)
@given(sentences=texts, data=st.data())
def test_system_meets_segment_count_and_max_length(create_system, name, sentences, data):
    size = len(sentences)
    count = data.draw(st.integers(1, size))
    max_length = data.draw(st.integers(-(-size // count), size))
    system, document = create_system(name), analyze_sentences(sentences)
    assert len(system.segment(document, count)) == count
    constrained = segmenters.segment(system, document, count, max_length)
    assert (len(constrained), constrained.size) == (count, size)
    assert max(constrained.lengths) <= max_length
    assert max(segmenters.segment(system, document, max_length=max_length).lengths) <= max_length


@pytest.mark.parametrize("name", ["texttiling", "texttiling_star"])
@given(sentences=texts, data=st.data(), overlap=st.booleans(), stop_words=st.booleans())
def test_texttiling_meets_segment_count_with_token_sequences(
    name, sentences, data, overlap, stop_words
):
    settings = {"sequence_length": 5, "overlap": overlap, "count_stop_words": stop_words}
    count = data.draw(st.integers(1, len(sentences)))
    segmentation = segmenters.create(name, settings).segment(analyze_sentences(sentences), count)
    assert (len(segmentation), segmentation.size) == (count, len(sentences))


@pytest.mark.parametrize("name", NONTRIVIAL_SYSTEMS)
def test_system_returns_one_segment_without_topic_shift(create_system, name, cats):
    for sentences in ([cats], ["And so it is."] * 12, [cats] * 40):
        assert create_system(name).segment(analyze_sentences(sentences)) == Segmentation(
            [len(sentences)]
        )


@pytest.mark.parametrize("name", NONTRIVIAL_SYSTEMS)
def test_system_finds_single_clear_shift(create_system, name, cats, banks):
    assert create_system(name).segment(
        analyze_sentences([cats] * 10 + [banks] * 10), 2
    ) == Segmentation([10, 10])
    assert create_system(name).segment(analyze_sentences([cats, banks]), 2) == Segmentation([1, 1])


@pytest.mark.parametrize("name", NONTRIVIAL_SYSTEMS)
def test_max_length_adds_minimum_number_of_boundaries(create_system, name, cats):
    segmentation = segmenters.segment(
        create_system(name), analyze_sentences([cats] * 12), max_length=5
    )
    assert len(segmentation) == 3
    assert max(segmentation.lengths) <= 5


@pytest.mark.parametrize("name", LEXICAL_SYSTEMS)
def test_system_rejects_more_segments_than_units(create_system, name, cats, banks):
    with pytest.raises(TopicsegError, match="2 units into 3 segments"):
        create_system(name).segment(analyze_sentences([cats, banks]), 3)


@pytest.mark.parametrize("name", LEXICAL_SYSTEMS)
def test_system_keeps_no_state_between_documents(create_system, name, cats, banks):
    system = create_system(name)
    long, short = (
        analyze_sentences(([cats] * 7 + [banks] * 5) * 4),
        analyze_sentences([banks, cats]),
    )
    first = system.segment(long)
    with enable_stage_cache():
        assert [system.segment(document) for document in (long, short, long)][::2] == [first, first]


@pytest.mark.parametrize("name", LOCAL_SYSTEMS)
def test_system_rejects_document_above_max_sentences(name):
    system = segmenters.create(name)
    with pytest.raises(TopicsegError, match="f06"):
        segmenters.validate_request(system, system.MAX_SENTENCES + 1)


@pytest.mark.parametrize(("name", "lengths"), [("none", [4]), ("all", [1, 1, 1, 1])])
def test_none_and_all_ignore_segment_count(name, lengths, cats):
    assert segmenters.create(name).segment(analyze_sentences([cats] * 4), 2) == Segmentation(
        lengths
    )


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("f06", {"window": [1, 3], "min_distance": [0, 4], "alpha": [-1, 1]}),
        ("f06t", {"span": [2, 15], "topic_threshold": [0.1, 0.9], "alpha": [-1, 1]}),
        ("lcseg", {"p_limit": [0, 0.4], "hiatus": [1, 11], "alpha": [-1, 1]}),
        ("texttiling", {"window": [1, 3], "alpha": [-1, 1]}),
        ("c99", {"mask": [3, 11], "c": [-0.5, 1.2]}),
        ("u00", {"max_length": [None, 12], "penalty": [0.1, 3]}),
        ("recurring", {"seed": [0, 1], "detail": [-4, 4]}),
    ],
)
def test_stage_cache_preserves_results_across_settings(create_system, name, grid):
    rng = random.Random(0)
    themes = [[f"w{theme + index}" for index in range(9)] for theme in (0, 6, 12)]
    sentences = [rng.choices(theme, k=4) for theme in themes * 2 for _ in range(rng.randint(4, 9))]
    document = Document.from_terms(sentences)
    systems = [
        create_system(name, **dict(zip(grid, values, strict=True)))
        for values in product(*grid.values())
    ]
    requests = list(product(systems, (None, 5)))
    expected = [system.explain(document, count).segmentation for system, count in requests]
    with enable_stage_cache():
        assert [system.segment(document, count) for system, count in requests] == expected
    assert len(set(expected)) > 2


def test_stage_cache_shares_curve_between_alphas_except_in_user_subclass(monkeypatch):
    @dataclass(frozen=True)
    class UserSystem(segmenters.F06):
        pass

    calls, curve = [], segmenters.F06.curve
    monkeypatch.setattr(
        segmenters.F06, "curve", lambda self, document: calls.append(self) or curve(self, document)
    )
    document = Document.from_terms([["a"], ["a"], ["b"], ["b"]])
    with enable_stage_cache():
        for system_class, alpha in product((segmenters.F06, UserSystem), (0, 1)):
            system_class(alpha=alpha).segment(document)
    assert calls == [segmenters.F06(alpha=0), UserSystem(alpha=0), UserSystem(alpha=1)]
