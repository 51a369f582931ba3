"""The default model, on development data and synthetic text."""

import random
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest

from topicseg import Layout, Segmentation, segment_text
from topicseg.analyzers import Lemmas, analyze_record
from topicseg.corpus_builder import open_corpus
from topicseg.metrics import pk
from topicseg.segmenters import Learned, ProbabilityDecoder, segment
from topicseg.segmenters.learned.tokens import WINDOW_SIZE

LEARNED = Learned()


def analyze_sentences(sentences):
    return Lemmas().analyze(sentences, "en")


def load_dev_examples(corpus_name, stop=None, step=1):
    corpus = open_corpus(corpus_name)
    records = islice(corpus.records("dev"), 0, stop, step)
    return [analyze_record(Lemmas(), corpus.as_shown(record)) for record in records]


def load_dev_sentences(corpus_name, min_length):
    records = open_corpus(corpus_name).records("dev")
    return [record.sentences for record in records if len(record.sentences) >= min_length]


def compute_mean_pk(system, examples):
    return np.nanmean(
        [pk(example.reference, segment(system, example.document)) for example in examples]
    )


@pytest.mark.parametrize(
    ("corpus_name", "max_pk"),
    [
        ("wikipedia-en", 0.23),
        ("wikipedia-en-paragraphs", 0.195),
        ("textbooks", 0.275),
        ("talks", 0.37),
        ("podcasts", 0.33),
        ("superdialseg", 0.205),
    ],
)
def test_learned_pk_on_dev_sample(reference_data, corpus_name, max_pk):
    """Each `max_pk` is about 0.02 above the default model's Pk."""
    assert compute_mean_pk(LEARNED, load_dev_examples(corpus_name, stop=80)) < max_pk


@pytest.mark.slow
def test_learned_segment_count_varies_smoothly_with_length(reference_data):
    talks = load_dev_sentences("talks", min_length=501)
    lengths = [round(100 * 1.1**step) for step in range(19)]
    counts = [
        np.mean([len(LEARNED.segment(analyze_sentences(talk[:length]))) for talk in talks])
        for length in lengths
    ]
    assert all(1 / 1.5 < after / before < 1.5 for before, after in pairwise(counts))


@pytest.mark.parametrize("corpus_name", ["wikipedia-en", "textbooks", "manuals", "talks"])
@pytest.mark.parametrize("excerpt_count", [10, 30, 60])
def test_learned_separates_concatenated_excerpts(reference_data, corpus_name, excerpt_count):
    texts = load_dev_sentences(corpus_name, min_length=10)
    rng, errors = random.Random(0), []
    for _ in range(180 // excerpt_count):
        sample = rng.sample(texts, min(excerpt_count, len(texts)))
        excerpts = [text[rng.randint(0, len(text) - 10) :][:10] for text in sample]
        document = analyze_sentences([sentence for excerpt in excerpts for sentence in excerpt])
        errors.append(pk([10] * len(sample), LEARNED.segment(document)))
    assert np.mean(errors) < (0.18 if corpus_name == "talks" else 0.12)  # talks share one subject


def test_learned_has_no_artifacts_at_window_edges(cats, banks):
    indices = range(2 * WINDOW_SIZE + 76)
    sentences = [f"{(cats, banks)[index // 10 % 2]} ({index % 10})" for index in indices]
    probabilities = LEARNED.probabilities(analyze_sentences(sentences))
    assert probabilities[9::10].min() > 10 * np.delete(probabilities, np.s_[9::10]).max()


def test_learned_prefers_paragraph_starts():
    sentences = [f"Bees visit flower number {index} in the meadow." for index in range(12)]
    document = replace(analyze_sentences(sentences), layout=Layout(Segmentation([4, 4, 4])))
    assert set(np.argsort(-LEARNED.probabilities(document))[:2] + 1) == {4, 8}


@pytest.mark.slow
def test_learned_segments_language_absent_from_training():
    text = "Kissa jahtasi hiirtä pihalla. " * 10 + "Pankki nosti lainan korkoa. " * 10
    assert segment_text(text, "learned").segmentation.lengths == (10, 10)


@pytest.mark.slow
def test_learned_negative_detail_selects_top_level_sections(reference_data):
    examples = load_dev_examples("top-level", step=5)
    baseline_pk = compute_mean_pk(ProbabilityDecoder(model=LEARNED, detail=-1), examples)
    assert compute_mean_pk(Learned(detail=-1), examples) < baseline_pk - 0.02
