"""`transformer`, on tiny randomly initialized encoders and a corpus in which "zebra" is the cue."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from random import Random

import numpy as np
import pytest
lazy import safetensors.numpy
lazy import tokenizers
lazy import torch
lazy import transformers

from topicseg import Document, Record, Segmentation, TopicsegError, evaluate, segmenters
from topicseg.core import Layout
from topicseg.formats import write_corpus
from topicseg.runtime.filesystem import get_cache_directory
from topicseg.segmenters import Transformer, transformer
from topicseg.segmenters.transformer.model import TransformerModel

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("transformers"), reason="needs the `transformer` extra"),
]

WORDS = ["cat", "bank", "ship", "loan", "fur", "sail"]
SPECIAL_TOKENS = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<?>"}
SETTINGS = {"epochs": 3, "batch_size": 1, "learning_rate": 0.003}


def write_encoder(directory, model_type="bert", seed=0):
    vocabulary = [*SPECIAL_TOKENS.values(), "zebra", *WORDS]
    ids = {word: index for index, word in enumerate(vocabulary)}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, "<?>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **SPECIAL_TOKENS)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes["hidden_dim" if model_type == "distilbert" else "intermediate_size"] = 16
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(ids), max_position_embeddings=42, pad_token_id=1, **sizes
    )
    torch.manual_seed(seed)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


def make_records(split, count, segment_count=4):
    generator, records = Random(split), []
    for index in range(count):
        reference = Segmentation([generator.randint(3, 6) for _ in range(segment_count)])
        units = tuple(
            " ".join(["zebra" if is_start else "cat", *generator.choices(WORDS, k=2)])
            for is_start in (1, *reference.flags)
        )
        records.append(Record(f"{split}{index}", "en", units, reference, split=split))
    return records


def make_document(units):
    return Document.from_terms(unit.split() for unit in units)


TRAIN_RECORDS = make_records("train", 12)
(LONG_RECORD,) = make_records("test", 1, segment_count=20)  # about twelve windows
LONG_DOCUMENT = make_document(LONG_RECORD.sentences)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def trained(encoder, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:  # `isolated_cache` is not active yet
        monkeypatch.setenv("TOPICSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        return Transformer(model=encoder, **SETTINGS).fit(TRAIN_RECORDS)


@pytest.fixture
def corpus_path(tmp_path):
    records = [*TRAIN_RECORDS, *make_records("dev", 2), *make_records("test", 4)]
    write_corpus(records, tmp_path / "zebra.jsonl")
    return tmp_path / "zebra.jsonl"


@pytest.fixture
def training_runs(monkeypatch):
    runs, train_model = [], transformer.train_model

    def record_run(*arguments):
        runs.append(arguments)
        return train_model(*arguments)

    monkeypatch.setattr(transformer, "train_model", record_run)
    return runs


@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert"])
def test_fit_learns_cue_and_saves_self_contained_model(model_type, tmp_path):
    system = Transformer(model=write_encoder(tmp_path / "encoder", model_type), **SETTINGS)
    fitted = system.fit(TRAIN_RECORDS)
    fitted.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "encoder")
    loaded = Transformer(weights=tmp_path / "model")
    assert loaded.segment(LONG_DOCUMENT) == LONG_RECORD.reference
    assert system.weights is None
    assert TransformerModel.load_file(tmp_path / "model") == fitted.weights


def test_fit_updates_encoder_but_not_its_frozen_copy(trained, encoder):
    pretrained = safetensors.numpy.load_file(f"{encoder}/model.safetensors")
    arrays = safetensors.numpy.load(trained.weights.tensors)
    name, words = "encoder.layer.0.output.dense.weight", "embeddings.word_embeddings.weight"
    assert not np.array_equal(arrays[f"encoder.{name}"], pretrained[name])
    assert np.array_equal(arrays[f"frozen_encoder.{name}"], pretrained[name])
    assert np.array_equal(arrays[f"encoder.{words}"], pretrained[words])
    assert f"frozen_encoder.{words}" not in arrays


def test_fit_learns_from_speakers(encoder):
    def hide_cue(record):
        speakers = tuple("AB"[label % 2] for label in record.reference.labels)
        return replace(record, sentences=("cat",) * len(speakers), layout=Layout(speakers=speakers))

    fitted = Transformer(model=encoder, **SETTINGS | {"epochs": 8}).fit(
        map(hide_cue, TRAIN_RECORDS)
    )
    record = hide_cue(LONG_RECORD)
    document = replace(make_document(record.sentences), layout=record.layout)
    assert fitted.segment(document, len(record.reference)) == record.reference


def test_fit_depends_only_on_seed(encoder):
    def fit_uncached(seed):
        shutil.rmtree(get_cache_directory("transformer"), ignore_errors=True)
        torch.rand(1)
        state = torch.get_rng_state()
        weights = Transformer(model=encoder, seed=seed).fit(TRAIN_RECORDS[:2]).weights
        assert torch.equal(torch.get_rng_state(), state)
        return weights

    assert fit_uncached(0) == fit_uncached(0) != fit_uncached(1)


def test_concurrent_fits_train_once(encoder, training_runs):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(Transformer(model=encoder).fit, [TRAIN_RECORDS[:2]] * 2)
    assert (first, len(training_runs)) == (second, 1)


def test_fit_rejects_invalid_input(encoder, tmp_path):
    with pytest.raises(TopicsegError, match="no boundary to train on"):
        Transformer(model=encoder).fit([Record("a", "en", ("a", "b"), Segmentation([2]))])
    shutil.copytree(encoder, tmp_path / "no_tokenizer", ignore=shutil.ignore_patterns("tokenizer*"))
    for model in (str(tmp_path), str(tmp_path / "no_tokenizer"), "not a/valid/name"):
        with pytest.raises(TopicsegError, match=r"cannot load the encoder.*set `model`"):
            Transformer(model=model).fit(TRAIN_RECORDS)


def test_untrained_system_names_remedy(tmp_path):
    with pytest.raises(TopicsegError, match=r"untrained.*topicseg train"):
        Transformer().segment(LONG_DOCUMENT)
    with pytest.raises(TopicsegError, match="untrained"):
        Transformer().save(tmp_path / "model")


@pytest.mark.parametrize(
    "units", [["cat"], ["", ""], ["cat " * 500, "", "zebra </s> <pad> " * 200, "é\ud800"] * 3]
)
def test_probabilities_handle_empty_and_long_units(trained, units):
    probabilities = trained.probabilities(make_document(units))
    assert probabilities.shape == (len(units) - 1,)
    assert ((probabilities > 0) & (probabilities < 1)).all()


def test_segment_meets_count_length_and_detail(trained):
    assert len(trained.segment(LONG_DOCUMENT, 7)) == 7
    assert max(segmenters.segment(trained, LONG_DOCUMENT, max_length=3).lengths) <= 3
    assert len(replace(trained, detail=-8).segment(LONG_DOCUMENT)) < len(LONG_RECORD.reference)


def test_save_replaces_only_models(trained, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes")
    for path, message in [(notes, "is not a `transformer` model"), (tmp_path, "is a directory")]:
        with pytest.raises(TopicsegError, match=message):
            trained.save(path)
    for name in ("first", "second"):
        trained.save(tmp_path / "model", [name])
        assert Transformer(weights=tmp_path / "model").trained_on == name
    assert notes.read_text() == "my notes"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "notes.txt"]


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda content: content[:-8], "truncated"),
        (lambda content: content[:-8] + b"12345678", "corrupt"),
        (lambda content: content.replace(b'"format\\": 1', b'"format\\": 7'), "format 7"),
        (lambda content: safetensors.numpy.save({"x": np.zeros(1)}), "not a `transformer` model"),
    ],
)
def test_load_rejects_invalid_file(trained, tmp_path, corrupt, message):
    trained.save(path := tmp_path / "model")
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(TopicsegError, match=message):
        Transformer(weights=path).segment(LONG_DOCUMENT)


def test_load_ignores_code_named_by_configuration(trained, tmp_path):
    (tmp_path / "custom.py").write_text("raise SystemExit('custom code was executed')")
    architecture = json.loads(trained.weights.architecture)
    architecture["config"] |= {
        "name_or_path": str(tmp_path),
        "auto_map": {"AutoModel": "custom.Model"},
        "attn_implementation": "unknown",
    }
    arrays = safetensors.numpy.load(trained.weights.tensors)
    model = TransformerModel.from_parts(trained.weights.metadata, architecture, arrays)
    model.save_file(tmp_path / "model", [])
    assert Transformer(weights=tmp_path / "model").segment(LONG_DOCUMENT) == LONG_RECORD.reference


def test_evaluate_trains_once_for_each_encoder_and_corpus(corpus_path, tmp_path, training_runs):
    settings = {"model": write_encoder(tmp_path / "encoder"), **SETTINGS}

    def run_evaluation(**options):
        return evaluate(corpus_path, ["transformer"], settings=settings, **options)

    first, repeated = run_evaluation(jobs=2), run_evaluation()
    row = first.summary.set_index("system").loc["transformer"]
    assert (row["pk"], row["trained_on"]) == (0, "zebra train")
    assert (first.reused_count, repeated.reused_count) == (0, 20)  # with four trivial baselines
    run_evaluation(tune=True)
    assert len(training_runs) == 1

    write_encoder(tmp_path / "encoder", seed=1)
    assert run_evaluation().reused_count == 16
    write_corpus(
        [*TRAIN_RECORDS[1:], *make_records("dev", 2), *make_records("test", 4)], corpus_path
    )
    assert run_evaluation().reused_count == 16
    assert len(training_runs) == 3


def test_train_command_writes_model_for_other_commands(
    topicseg, encoder, corpus_path, tmp_path, training_runs
):
    path, method = tmp_path / "model", ("--method", "transformer")
    settings = [f"--set={key}={value}" for key, value in (SETTINGS | {"model": encoder}).items()]
    result = topicseg("train", corpus_path, *method, "--out", path, *settings)
    assert (result.status, result.out.split()[-1]) == (0, f"weights={path}")
    assert "development Pk zebra 0.0" in result.err

    write_corpus([LONG_RECORD], tmp_path / "long.jsonl")
    options = "--set", f"weights={path}", "--format", "jsonl"
    result = topicseg("segment", tmp_path / "long.jsonl", *method, *options)
    assert Segmentation(json.loads(result.out)["segments"]) == LONG_RECORD.reference
    summary = evaluate(corpus_path, ["transformer"], settings={"weights": path}).summary
    assert summary.set_index("system").loc["transformer", "trained_on"] == "zebra"
    assert len(training_runs) == 1  # a saved model is scored as it is

    write_corpus(TRAIN_RECORDS[:1], more_path := tmp_path / "more.jsonl")
    assert topicseg("train", more_path, *method, "--from", path, "--out", path).status == 0
    continued = Transformer(weights=path)
    assert continued.trained_on == "zebra more"
    assert continued.segment(LONG_DOCUMENT) == LONG_RECORD.reference
