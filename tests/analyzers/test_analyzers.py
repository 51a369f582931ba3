import os
import pickle
import unicodedata
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from simplemma.strategies import DefaultDictionaryFactory

from topicseg import Layout, TopicsegError
from topicseg.analyzers import (
    Lemmas,
    PartsOfSpeech,
    Stems,
    analyze_lazily,
    analyze_together,
    dictionary,
    token_cache,
)
from topicseg.analyzers.lemma_table import load_lemma_table
from topicseg.analyzers.words import normalize_text, tokenize_words


def list_terms(document):
    return [
        [document.vocabulary[term] for term in document.span_terms(index, index + 1)]
        for index in range(len(document))
    ]


def list_spans(document):
    spans = document.word_spans.spans.tolist()
    return [spans[start:stop] for start, stop in pairwise(document.word_offsets)]


def list_surface_forms(document):
    return [
        [sentence[start:stop] for start, stop in spans]
        for sentence, spans in zip(document.sentences, list_spans(document), strict=True)
    ]


def test_lemmas_retain_content_words_and_empty_sentences():
    document = Lemmas().analyze(["The cats won’t chase 12 mice.", "Of it!", "", "A CAT."], "en")
    assert list_terms(document) == [["cat", "chase", "mouse"], [], [], ["cat"]]
    assert document.positions.tolist() == [1, 3, 5, 9]
    assert document.word_offsets.tolist() == [0, 6, 8, 8, 10]
    assert document.unfiltered_vocabulary_size == 9


def test_stems_reduce_words_and_reject_unsupported_language():
    assert list_terms(Stems().analyze(["The running connections"], "en")) == [["run", "connect"]]
    with pytest.raises(TopicsegError, match="stems"):
        Stems().analyze(["猫"], "zh")


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("apostrophe", "'’")
def test_lemmas_retain_accents_in_any_normalization_form(form, apostrophe):
    text = unicodedata.normalize(form, f"l{apostrophe}élève côté marché l{apostrophe}été")
    assert list_terms(Lemmas().analyze([text], "fr")) == [["élève", "côté", "marché"]]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("zh", "这家银行提高了贷款利率。", "银行 提高 贷款 利率"),
        ("ja", "ディープラーニングの資料を持った。", "ディープラーニング 資料 持った"),
        ("th", "น้ำตาลสำคัญ", "น้ำตาล สำคัญ"),
    ],
)
def test_lemmas_split_unspaced_scripts_into_words(language, text, expected):
    [terms] = list_terms(Lemmas().analyze([text], language))
    assert terms[-len(expected.split()) :] == expected.split()


def test_analyze_is_independent_of_earlier_documents(cats, banks, monkeypatch):
    monkeypatch.setattr(dictionary, "_MAX_CACHED_TOKENS", 12)
    first, _, second = (Lemmas().analyze([text], "en") for text in (cats, banks * 2, cats))
    assert (first.vocabulary, first.terms.tolist()) == (second.vocabulary, second.terms.tolist())


@pytest.mark.parametrize("sentences", [[], "One string."])
def test_analyze_rejects_empty_list_and_string(sentences):
    with pytest.raises(TopicsegError, match="non-empty list of strings"):
        Lemmas().analyze(sentences, "en")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "model", "sentence", "expected"),
    [
        ("en", "en_core_web_sm", "The old cats were quickly chasing us.", ["old", "cat", "chase"]),
        (
            "fr",
            "fr_core_news_md",
            "Les chats ont vite mangé l’oiseau.",
            ["chat", "manger", "oiseau"],
        ),
    ],
)
def test_parts_of_speech_retains_nouns_verbs_and_adjectives(language, model, sentence, expected):
    pytest.importorskip("spacy", reason="needs the pos extra")
    package = pytest.importorskip(model, reason=f"run: python -m spacy download {model}")
    directory = next(Path(package.__file__).parent.glob(f"{model}-*"))
    for analyzer in (PartsOfSpeech(), PartsOfSpeech(os.fspath(directory))):
        assert list_terms(analyzer.analyze([sentence, ""], language)) == [expected, []]


@pytest.mark.slow
def test_parts_of_speech_spans_index_original_text():
    pytest.importorskip("fr_core_news_md", reason="run: python -m spacy download fr_core_news_md")
    document = PartsOfSpeech().analyze(["  L’e\u0301le\u0300ve \n\t lit, ici.", ""], "fr")
    assert list_surface_forms(document) == [["L", "e\u0301le\u0300ve", "lit", "ici"], []]


@pytest.mark.slow
def test_parts_of_speech_reports_install_command_for_missing_model():
    with pytest.raises(TopicsegError, match=r"spacy download xx_absent_sm|pip install"):
        PartsOfSpeech("xx_absent_sm").analyze(["Text."], "en")


@given(st.lists(st.text("aZé’'n-t 1.\n猫\u0301\xad\ud800ﷺ") | st.text(), min_size=1))
def test_token_cache_matches_tokenizing_each_sentence(sentences):
    document = Lemmas().analyze(sentences, "zh")  # which does not reduce words
    expected = list(map(tokenize_words, sentences))
    assert list_spans(document) == [[span for _, *span in words] for words in expected]
    words = [word for sentence in expected for word, _, _ in sentence]
    assert [document.vocabulary[term] for term in document.terms] == [
        words[position] for position in document.positions
    ]
    assert document.unfiltered_vocabulary_size == len(set(words))


FRAGMENTS = [*"abnNtT .-1é小猫ー。я…ﬁİ😀", "e\u0301", "a\xadb", "don't ", "N’T ", " ' ", "l'a", "ｶﾞ"]


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS)).map("".join), min_size=1, max_size=4))
def test_word_spans_select_surface_form_of_each_term(sentences):
    document = Lemmas().analyze(sentences, "zh")
    forms = [form for sentence in list_surface_forms(document) for form in sentence]
    assert [normalize_text(forms[position]) for position in document.positions] == [
        document.vocabulary[term] for term in document.terms
    ]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Été—won’t, CATS", ["Été", "won’t", "CATS"]),
        ("e\u0301te\u0301…", ["e\u0301te\u0301"]),  # the length changes cancel out
        ("ate ½ pie", ["ate", "½", "½", "pie"]),
        ("\u1112\u1161\u11ab…ok", ["\u1112\u1161\u11ab", "ok"]),
        ("ﷺ", ["ﷺ"] * 4),  # more words than bytes
    ],
)
def test_word_spans_survive_unicode_normalization(sentence, expected):
    assert list_surface_forms(Lemmas().analyze([sentence], "zh")) == [expected]


def test_token_cache_grows_within_one_sentence():
    words = [f"é{number}" for number in range(20_000)]
    document = Lemmas().analyze([" ".join(words)] * 2, "zh")
    assert list_terms(document) == list_surface_forms(document) == [words, words]


def test_token_cache_is_independent_of_batch_sizes(monkeypatch):
    sentences = ["Owls’ wings don't flap.", "", "Fish swim; owls hunt 2 voles.", "½", "Go"]
    expected = Lemmas().analyze(sentences, "en")
    dictionary.clear_token_caches()
    monkeypatch.setattr(token_cache, "_BATCH_SENTENCES", 2)
    monkeypatch.setattr(token_cache, "_BATCH_TOKENS", 3)
    document = Lemmas().analyze(sentences, "en")
    assert list_terms(document) == list_terms(expected)
    assert list_spans(document) == list_spans(expected)


@pytest.mark.parametrize("language", ["en", "fr"])
def test_lemma_table_matches_simplemma_dictionary(language):
    lemmas = DefaultDictionaryFactory(cache_max_size=0).get_dictionary(language)
    words = [form.lower() for form in list(lemmas)[::40]] + ["qqq", "cats" + "s" * 100]
    expected = [(lemmas.get(w) or lemmas.get(w.capitalize()) or w).lower() for w in words]
    assert load_lemma_table(language).find_lemmas(words) == expected
    assert load_lemma_table(language).find_lemmas([]) == []


def test_analyze_lazily_runs_lemmas_once_on_first_term_access(monkeypatch):
    calls, analyze, layout = [], Lemmas.analyze, Layout(speakers=("Ann", "Bo"))
    monkeypatch.setattr(Lemmas, "analyze", lambda *args: calls.append(args) or analyze(*args))
    document = analyze_lazily(Lemmas(), ["Owls hunt.", "Mice hide."], "EN-gb", "owls", layout)
    assert (len(document), document.language, document.layout, calls) == (2, "en", layout, [])
    assert list_surface_forms(document) == [["Owls", "hunt"], ["Mice", "hide"]]
    assert list_terms(document) == [["owl", "hunt"], ["mouse", "hide"]]
    assert (len(calls), document.id, document.layout) == (1, "owls", layout)


@pytest.mark.parametrize("copy", [replace, lambda document: pickle.loads(pickle.dumps(document))])
def test_analyze_lazily_returns_copyable_document(copy):
    document = copy(analyze_lazily(Lemmas(), ["Owls hunt."], "en", "owls", Layout()))
    assert list_terms(document) == [["owl", "hunt"]]
    assert list_surface_forms(document) == [["Owls", "hunt"]]


def test_analyze_lazily_runs_other_analyzers_at_once():
    with pytest.raises(TopicsegError, match="stems"):
        analyze_lazily(Stems(), ["猫"], "zh", "cat", Layout())


@pytest.mark.parametrize(("sentence", "expected"), [("Owls hunt an owl.", 2), ("Of it.", 0)])
def test_vocabulary_size_matches_vocabulary(sentence, expected):
    lazy_document = analyze_lazily(Lemmas(), [sentence], "en", "owls", Layout())
    for document in (lazy_document, Lemmas().analyze([sentence], "en"), replace(lazy_document)):
        assert document.vocabulary_size == len(document.vocabulary) == expected


def test_vocabulary_is_unaffected_by_later_documents():
    document = Lemmas().analyze(["Otters nibble."], "en")
    Lemmas().analyze([" ".join(f"w{number}" for number in range(5000))], "en")
    dictionary.clear_token_caches()
    assert document.vocabulary == ("otter", "nibble")


def test_analyze_together_matches_separate_analysis_in_one_pass(monkeypatch):
    texts = {"owls": ["Owls hunt.", "Mice don't."], "empty": ["Of it."], "mice": ["Mice hide."]}
    expected = [Lemmas().analyze(sentences, "en") for sentences in texts.values()]
    calls, analyze_batch = [], Lemmas.analyze_batch
    monkeypatch.setattr(
        Lemmas, "analyze_batch", lambda *args: calls.append(args) or analyze_batch(*args)
    )
    with analyze_together(texts, "en"):
        documents = [analyze_lazily(Lemmas(), texts[id], "en", id, Layout()) for id in texts]
        other = analyze_lazily(Lemmas(), ["Otters swim."], "en", "owls", Layout())
    for describe in (list_terms, list_surface_forms, lambda item: item.positions.tolist()):
        assert list(map(describe, documents)) == list(map(describe, expected))
    assert len(calls) == 1
    assert list_terms(other) == [["otter", "swim"]]


def test_label_terms_and_get_term_match_vocabulary_as_lexicon_grows():
    dictionary.clear_token_caches()
    labels = frozendict(owl=3, otter=7)
    first = Lemmas().analyze(["Owls hunt."], "en")
    assert first.label_terms(labels).tolist() == [3, 0]
    second = Lemmas().analyze(["Otters chase owls."], "en")
    for document in (second, replace(second)):
        assert document.label_terms(labels).tolist() == [7, 0, 3]
        assert list(map(document.get_term, range(3))) == ["otter", "chase", "owl"]
    assert first.label_terms(labels).tolist() == [3, 0]
    assert first.label_terms(frozendict(hunt=1)).tolist() == [0, 1]
