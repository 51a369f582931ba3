"""A model file that topicseg 0.2.0 trained on synthetic text, and the output it recorded.

The file is stored gzipped, because its cue table is 828 KB of mostly zeros.
"""

import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from topicseg import Layout, Segmentation
from topicseg.analyzers import Lemmas
from topicseg.segmenters import Learned
from topicseg.segmenters.decoding import NO_CONSTRAINTS

RELEASE_DIRECTORY = Path(__file__).with_name("0.2.0")
# The segments of `ambiguous_document` in 0.2.0, by `detail`.
RECORDED_LENGTHS = {-1: (56,), 0: (13, 14, 14, 15), 1: (5, 4, 4, 10, 4, 6, 4, 4, 14, 1)}
CHINESE = ["蜜蜂在花园里采蜜。", "花园里的蜜蜂很多。", "银行提高了利率。", "利率影响银行贷款。"]
RECORDED_CHINESE_PROBABILITIES = [0.0871607, 0.126693, 0.0647503]


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(gzip.decompress((RELEASE_DIRECTORY / "model.npz.gz").read_bytes()))
    return path


@pytest.fixture
def expected():
    return json.loads((RELEASE_DIRECTORY / "model_probabilities.json").read_bytes())


@pytest.fixture
def ambiguous_document(expected):
    """A text without the model's cue word, so that its probabilities are diffuse."""
    sentences = [sentence.replace("Next", "The") for sentence in expected["sentences"]]
    return Lemmas().analyze(sentences * 4, "en")


def test_model_file_reproduces_recorded_probabilities(model_path, expected):
    layout = Layout(Segmentation(expected["paragraphs"]), speakers=tuple(expected["speakers"]))
    document = replace(Lemmas().analyze(expected["sentences"], "en"), layout=layout)
    system = Learned(weights=model_path)
    assert system.model.card == expected["card"]
    # The tolerance covers float32 rounding, which depends on the processor.
    assert system.probabilities(document) == pytest.approx(expected["probabilities"], rel=1e-4)


@pytest.mark.parametrize(("detail", "lengths"), RECORDED_LENGTHS.items())
def test_model_file_reproduces_recorded_segments(model_path, ambiguous_document, detail, lengths):
    assert Learned(detail=detail, weights=model_path).segment(ambiguous_document).lengths == lengths


def test_model_file_reproduces_recorded_probabilities_for_chinese(model_path):
    probabilities = Learned(weights=model_path).probabilities(Lemmas().analyze(CHINESE, "zh"))
    assert probabilities == pytest.approx(RECORDED_CHINESE_PROBABILITIES, rel=1e-4)


def test_migrated_model_is_saved_with_its_decoder_and_tokenizer_settings(model_path):
    Learned(weights=model_path).model.save_file(new_path := model_path.with_name("new.npz"))
    model = Learned(weights=new_path).model
    assert (model.max_exact_match_weight, model.vocabulary.split_characters) == (0, True)


def test_only_migrated_model_omits_exact_match_reward_for_long_segments(model_path):
    migrated, default = Learned(weights=model_path).model, Learned().model
    outputs = np.full((2, 500), 0.01)
    assert migrated.extend_constraints(NO_CONSTRAINTS, outputs).exact_match_weight == 0
    assert default.extend_constraints(NO_CONSTRAINTS, outputs).exact_match_weight > 1
