"""The input of `transformer`, and the errors that need no optional library."""

import subprocess
import sys
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from topicseg import Document, Record, Segmentation, TopicsegError
from topicseg.core import Layout
from topicseg.segmenters import Transformer, transformer
from topicseg.segmenters.transformer.windows import (
    compute_layout_features,
    split_into_windows,
    tokenize_units,
)

BYTE_TOKENIZER = SimpleNamespace(
    encode=lambda text, add_special_tokens: SimpleNamespace(ids=list(text.encode()))
)


@given(
    lengths=st.lists(st.integers(0, 40), min_size=2, max_size=40),
    capacity=st.integers(15, 60),
    overlap_fraction=st.sampled_from([0, 0.25, 0.5]),
)
def test_split_into_windows_covers_each_gap_within_capacity(lengths, capacity, overlap_fraction):
    tokens = tokenize_units(BYTE_TOKENIZER, ["x" * length for length in lengths], capacity)
    windows = list(split_into_windows(tokens, capacity, int(overlap_fraction * capacity)))
    gaps = [gap for window in windows for gap in range(window.start, window.stop - 1)]
    assert (sorted(set(gaps)) if overlap_fraction else gaps) == list(range(len(lengths) - 1))
    assert all(sum(len(ids) + 1 for ids in tokens[window]) <= capacity for window in windows)
    assert all(first.start < second.start for first, second in pairwise(windows))


def test_tokenize_units_retains_both_ends_of_long_unit():
    tokens = tokenize_units(BYTE_TOKENIZER, ["abcdefghij", "", "a\ud800"], capacity=24)
    assert list(map(bytes, tokens)) == [b"abcij", b"", b"a?"]


def test_compute_layout_features_marks_speakers_and_paragraphs():
    layout = Layout(paragraphs=Segmentation([1, 3]), speakers=("Ada", "Ada", "Bo", "Ada"))
    assert compute_layout_features(layout, 4).T.tolist() == [
        [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 1], [1, 1, 0, 1], [0, 1, 0, 0],
    ]  # fmt: skip


def test_transformer_names_missing_extra(monkeypatch):
    monkeypatch.setattr(transformer, "find_spec", lambda name: None)
    with pytest.raises(TopicsegError, match=r"\.\[transformer\]"):
        Transformer().fit([Record("a", "en", ("a", "b"), Segmentation([1, 1]))])
    with pytest.raises(TopicsegError, match=r"\.\[transformer\]"):
        Transformer(weights="model").segment(Document.from_terms(["ab", "cd"]))


def test_transformer_rejects_weights_of_other_type():
    with pytest.raises(TopicsegError, match="`weights` must be a path or null; got 3"):
        Transformer(weights=3)


def test_listing_systems_does_not_import_torch():
    code = (
        "import sys; from topicseg.segmenters import SYSTEMS; dict(SYSTEMS)['transformer'](); "
        "sys.exit(bool({'torch', 'transformers', 'huggingface_hub'} & sys.modules.keys()))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
