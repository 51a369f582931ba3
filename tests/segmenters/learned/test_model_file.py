"""Saving, loading and validation of model files."""

import json
import re

import numpy as np
import pytest

from topicseg import TopicsegError
from topicseg.segmenters.learned import DEFAULT_WEIGHTS_PATH, Learned
from topicseg.segmenters.learned.model import LearnedModel


@pytest.fixture
def arrays():
    with np.load(DEFAULT_WEIGHTS_PATH) as archive:
        return dict(archive)


def update_header(arrays, **fields):
    header = json.loads(arrays["header"].tobytes()) | fields
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)


def test_default_weights_are_under_12_megabytes():
    assert DEFAULT_WEIGHTS_PATH.stat().st_size < 12_000_000


def test_save_file_round_trips(tmp_path):
    model = Learned().model
    model.save_file(tmp_path / "copy")
    copy = LearnedModel.load_file(tmp_path / "copy")
    assert (copy.card, copy.vocabulary.words) == (model.card, model.vocabulary.words)
    for name, values in model.weights.items():
        assert np.array_equal(copy.weights[name], values)


def test_load_file_rejects_other_format_version(tmp_path, arrays):
    update_header(arrays, version=99)
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(TopicsegError, match="has format 99"):
        LearnedModel.load_file(tmp_path / "model.npz")


def test_load_file_rejects_missing_file(tmp_path):
    with pytest.raises(TopicsegError, match="check the path"):
        LearnedModel.load_file(tmp_path / "missing.npz")


def test_load_file_rejects_files_that_are_not_models(tmp_path):
    np.savez(tmp_path / "pickled.npz", header=np.array([{}], object))
    np.save(tmp_path / "array.npy", np.zeros(3))
    (tmp_path / "truncated.npz").write_bytes(DEFAULT_WEIGHTS_PATH.read_bytes()[:100_000])
    (tmp_path / "empty.npz").touch()
    for name in ["pickled.npz", "array.npy", "truncated.npz", "empty.npz"]:
        with pytest.raises(TopicsegError, match="invalid model file"):
            LearnedModel.load_file(tmp_path / name)


def assert_rejected(tmp_path, arrays, cause):
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(TopicsegError, match=re.escape(f"model.npz: invalid model file ({cause}")):
        LearnedModel.load_file(tmp_path / "model.npz")


@pytest.mark.parametrize("name", ["1.gates", "3.gates", "boundary.bias", "cues", "rarity"])
def test_load_file_rejects_missing_array(tmp_path, arrays, name):
    del arrays[name]
    assert_rejected(tmp_path, arrays, f"'{name}' is missing")


def test_load_file_rejects_missing_last_block(tmp_path, arrays):
    arrays = {name: values for name, values in arrays.items() if not name.startswith("3.")}
    assert_rejected(tmp_path, arrays, "'3.neighbours' is missing")


def test_load_file_rejects_unexpected_array(tmp_path, arrays):
    arrays["4.gates"] = arrays["3.gates"]
    assert_rejected(tmp_path, arrays, "unexpected array '4.gates'")


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["2.sides", "rarity"])
def test_load_file_rejects_non_finite_value(tmp_path, arrays, name, value):
    arrays[name].flat[-1] = value
    assert_rejected(tmp_path, arrays, f"'{name}' contains NaN or infinity")


@pytest.mark.parametrize("name", ["input", "input.bias", "words", "meanings", "cues", "rarity"])
def test_load_file_rejects_wrong_shape(tmp_path, arrays, name):
    values = arrays[name]
    arrays[name] = values[:1]
    cause = f"'{name}' is {values.dtype} {values[:1].shape}, expected {values.dtype} {values.shape}"
    assert_rejected(tmp_path, arrays, cause)


def test_load_file_rejects_wrong_dtype(tmp_path, arrays):
    arrays["cues"] = arrays["cues"].astype(np.float16)
    assert_rejected(tmp_path, arrays, "'cues' is float16")


def test_load_file_takes_architecture_from_base_model_card(tmp_path, arrays):
    base_card = Learned().model.card
    card = {"corpora": [], "recipe": {"width": 16, "blocks": 1}, "from": base_card}
    update_header(arrays, card=card)
    np.savez(tmp_path / "model.npz", **arrays)
    assert LearnedModel.load_file(tmp_path / "model.npz").card == card


# Byte offsets in a central directory entry: section 4.3.12 of the zip specification.
@pytest.mark.parametrize(
    ("offset", "value"),
    [
        pytest.param(0, 0, id="signature"),
        pytest.param(6, 255, id="version"),
        pytest.param(8, 1, id="encryption-flag"),
        pytest.param(10, 8, id="deflate-method"),
        pytest.param(10, 12, id="bzip2-method"),
        pytest.param(10, 255, id="unknown-method"),
        pytest.param(33, 255, id="comment-length"),
        pytest.param(45, 127, id="header-offset"),
    ],
)
def test_load_file_rejects_corrupt_zip_directory(tmp_path, offset, value):
    content = bytearray(DEFAULT_WEIGHTS_PATH.read_bytes())
    entry_offset = content.rindex(b"PK\x01\x02", 0, content.rindex(b"3.gates.npy"))
    content[entry_offset + offset] = value
    (tmp_path / "model.npz").write_bytes(content)
    with pytest.raises(TopicsegError, match="invalid model file"):
        LearnedModel.load_file(tmp_path / "model.npz")
