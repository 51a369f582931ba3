"""`topicseg train`, on a synthetic corpus in which "Zebra" starts each segment."""

import random
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
lazy import torch

from topicseg import Record, Segmentation, evaluate
from topicseg.formats import write_corpus
from topicseg.segmenters import Learned
from topicseg.segmenters.learned.network import EMBEDDING_SCALES, ArrayOperations, encode_units
from topicseg.segmenters.learned.tokens import WORD, ModelInput, tokenize_units
lazy from topicseg.experiments.training.loss import TorchOperations, add_label_noise
lazy from topicseg.experiments.training.optimizer import Optimizer

pytestmark = pytest.mark.skipif(find_spec("torch") is None, reason="install the train extra")

WORDS = ["hive", "wax", "honey", "queen", "drone", "comb", "the", "and", "pollen", "swarm"]
SMALL_RECIPE = "--set", "steps=60", "--set", "batch=200", "--set", "width=16"


@pytest.fixture
def corpus_path(tmp_path):
    rng = random.Random(0)

    def make_record(index, split):
        reference = Segmentation([rng.randint(2, 9) for _ in range(5)])
        sentences = tuple(
            " ".join(["Zebra" if is_start else "Here", *rng.choices(WORDS, k=6)]) + "."
            for is_start in (1, *reference.flags)
        )
        return Record(f"{split}{index}", "en", sentences, reference, split=split)

    sizes = {"train": 30, "dev": 5, "test": 10}
    records = (make_record(index, split) for split, size in sizes.items() for index in range(size))
    write_corpus(records, tmp_path / "zebra.jsonl")
    return tmp_path / "zebra.jsonl"


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--from", "learned")], ids=["new", "fine-tuned"])
def test_train_improves_pk_on_test_split(topicseg, corpus_path, tmp_path, options):
    result = topicseg("train", corpus_path, "--out", tmp_path / "model", *options, *SMALL_RECIPE)
    assert result.status == 0, result.err
    assert "step 60 of 60: development Pk zebra " in result.err
    systems = {"trained": Learned(weights=tmp_path / "model"), "default": Learned()}
    scores = evaluate(corpus_path, systems).summary.set_index("system")["pk"]
    assert scores["trained"] < 0.1 < scores["default"]


@pytest.mark.slow
def test_train_resumes_to_identical_weights(topicseg, corpus_path, tmp_path, monkeypatch):
    command = "train", corpus_path, *SMALL_RECIPE, "--out"
    topicseg(*command, tmp_path / "uninterrupted")
    save_checkpoint = Optimizer.save_checkpoint

    def save_and_interrupt(self, path, step_count):
        save_checkpoint(self, path, step_count)
        if step_count == 30:
            raise KeyboardInterrupt

    monkeypatch.setattr(Optimizer, "save_checkpoint", save_and_interrupt)
    assert topicseg(*command, tmp_path / "resumed").status == 130
    assert not (tmp_path / "resumed").exists()
    assert "resuming at step 30" in topicseg(*command, tmp_path / "resumed").err
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "uninterrupted").read_bytes()


@pytest.mark.slow
def test_encode_units_agrees_between_numpy_and_pytorch(cats, banks):
    model, tokens = Learned().model, tokenize_units([cats, "", banks] * 4, "en")
    model.vocabulary.replace_hashes(tokens.rows[:, WORD])
    features = model.extract_features(ModelInput(tokens))
    tensors = {name: torch.from_numpy(values) for name, values in model.weights.items()}
    tensors |= {name: tensors[name] * scale for name, scale in EMBEDDING_SCALES.items()}
    state = encode_units(
        TorchOperations(0), tensors, features._make(map(torch.from_numpy, features))
    )
    assert np.allclose(encode_units(ArrayOperations(), model.weights, features), state, atol=1e-3)


@pytest.mark.slow
def test_running_means_gradient_matches_finite_differences():
    torch.manual_seed(0)
    gates, values = torch.rand(5, 4, requires_grad=True), torch.randn(5, 2, requires_grad=True)
    inputs = gates, values, torch.tensor([[0, 2], [1, 1], [2, 0], [0, 1], [1, 0]])
    function = TorchOperations(0).compute_running_means
    with pytest.warns(UserWarning, match="not a double"):
        assert torch.autograd.gradcheck(function, inputs, eps=1e-2, atol=1e-3)


@pytest.mark.slow
def test_apply_cue_dropout_drops_entire_cues_and_preserves_the_mean():
    torch.manual_seed(0)
    embeddings = TorchOperations(0.15).apply_cue_dropout(torch.ones(5, 1000, 4))
    assert (embeddings == embeddings[..., :1]).all()
    assert (embeddings == 0).float().mean() == pytest.approx(0.48, abs=0.03)
    assert embeddings.mean() == pytest.approx(1, abs=0.05)


@pytest.mark.slow
def test_add_label_noise_spreads_probability_and_preserves_its_sum():
    distances = torch.tensor([[index, 7 - index] for index in range(8)])
    logits = torch.full((8,), -20.0).index_fill(0, torch.tensor(4), 0)
    probabilities = add_label_noise(logits, torch.full((8,), 0.4), distances).sigmoid()
    assert (probabilities > 0.01).nonzero()[:, 0].tolist() == [2, 3, 4, 5, 6]
    assert [probabilities[4], probabilities.sum()] == pytest.approx([0.3, 0.5], abs=1e-4)
    assert torch.equal(add_label_noise(logits, torch.zeros(8), distances), logits)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "stepz=3"], "Did you mean 'steps'"),
        (["--from", "zebra.jsonl"], "invalid model file"),
        (["--out", "zebra.jsonl"], "also an input"),
        (["--out", "."], "is a directory"),
    ],
)
def test_train_rejects_invalid_arguments(topicseg, corpus_path, monkeypatch, arguments, message):
    monkeypatch.chdir(corpus_path.parent)
    result = topicseg("train", corpus_path.name, "--out", "model", *arguments)
    assert result.status == 2
    assert message in result.err
    assert not Path("model").exists()


def test_train_rejects_test_only_corpus(topicseg, reference_data, tmp_path):
    assert "only for testing" in topicseg("train", "wiki50", "--out", tmp_path / "model").err
