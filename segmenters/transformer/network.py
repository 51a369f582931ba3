"""The network of `transformer`, in PyTorch.

The fine-tuned encoder reads a window of units, with a separator after each. A frozen copy embeds
each unit alone, which retains the pretrained similarities that a shared context blurs. Each
encoder has a BiLSTM head with its own loss, and a gap's logit is the mean of the two heads'.
"""

import json
from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, AutoModel

from topicseg.core import Layout, TopicsegError
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.logging_setup import track_progress
from topicseg.segmenters.transformer.model import TransformerModel
from topicseg.segmenters.transformer.windows import (
    LAYOUT_FEATURE_COUNT,
    compute_layout_features,
    split_into_windows,
    tokenize_units,
)

# No setting in a model's configuration may select remote code, a remote kernel or half precision.
ENCODER_OPTIONS = frozendict(
    trust_remote_code=False, attn_implementation=None, experts_implementation=None, dtype="float32"
)
_HEAD_WIDTH = 64
_HEAD_DROPOUT = 0.1
_PRIOR_LOGIT = -1.3
_UNIT_PAIRS = ((-1, 0), (-2, 0), (-3, 0), (-1, 1), (-2, 1), (0, 1), (0, 2))  # offsets from a unit
_BLOCK_SIZES = (2, 4)  # units on each side of the gap before a unit
_COSINE_COUNT = len(_UNIT_PAIRS) + len(_BLOCK_SIZES)
_COSINE_MEAN, _COSINE_SCALE = 0.25, 5.0  # approximately standardize the cosines
_EMBEDDING_BATCH_SIZE = 8  # units; small, so that the units of one short document need no padding
_PREDICTION_BATCH_SIZE = 4  # windows
_PREDICTION_OVERLAP = 0.25  # of a window


class Passage(NamedTuple):
    """The input for n consecutive units: a whole document, or a window of it."""

    tokens: list[list[int]]
    embeddings: Tensor
    """From the frozen encoder; shape (n, hidden size)."""
    features: Tensor
    """The layout flags and the cosines of `embeddings`; shape (n, feature count)."""

    def select_units(self, units: slice) -> Passage:
        return Passage(self.tokens[units], self.embeddings[units], self.features[units])


class _Head(nn.Module):  # type: ignore[misc]
    """A BiLSTM from the vectors and features of n units to the logits of the n - 1 gaps."""

    def __init__(self, vector_size: int, feature_count: int) -> None:
        super().__init__()
        self.vector_projection = nn.Sequential(
            nn.LayerNorm(vector_size),
            nn.Dropout(_HEAD_DROPOUT),
            nn.Linear(vector_size, _HEAD_WIDTH),
            nn.GELU(),
        )
        self.feature_projection = nn.Linear(feature_count, _HEAD_WIDTH)
        self.lstm = nn.LSTM(2 * _HEAD_WIDTH, _HEAD_WIDTH, bidirectional=True)
        self.output = nn.Linear(4 * _HEAD_WIDTH + feature_count, 1)
        nn.init.constant_(self.output.bias, _PRIOR_LOGIT)

    def forward(self, vectors: Tensor, features: Tensor) -> Tensor:
        inputs = torch.cat([self.vector_projection(vectors), self.feature_projection(features)], 1)
        return self.output(torch.cat([inputs, self.lstm(inputs)[0], features], 1))[1:, 0]


class BoundaryNetwork(nn.Module):  # type: ignore[misc]
    """Both encoders and their heads, on a GPU if there is one, in evaluation mode.

    Args:
        encoder: A transformers model. Its word embeddings are frozen, and shared with the copy.
        architecture: The encoder's `config`, the `tokenizer` as JSON, the ids of the start,
            separator and padding tokens as `special_ids`, and the length limit `window_tokens`.
    """

    def __init__(self, encoder: Any, architecture: dict[str, Any]) -> None:
        super().__init__()
        self.architecture = architecture
        self.capacity: int = architecture["window_tokens"] - 1  # less the start token
        self.start_id, self.separator_id, self.padding_id = architecture["special_ids"]
        self.tokenizer = Tokenizer.from_str(architecture["tokenizer"])
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text stays text
        words = encoder.get_input_embeddings()
        self.encoder = encoder
        self.frozen_encoder = deepcopy(encoder, {id(words): words}).requires_grad_(False)
        size, feature_count = encoder.config.hidden_size, LAYOUT_FEATURE_COUNT + _COSINE_COUNT
        self.heads = nn.ModuleDict({
            "context": _Head(2 * size, feature_count + _COSINE_COUNT),
            "frozen": _Head(size, feature_count),
        })  # fmt: skip
        self.device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self.to(self.device).eval()

    def prepare_passage(self, units: Sequence[str], layout: Layout) -> Passage:
        """Tokenize and embed the `units` of a document. The tensors are in main memory."""
        tokens = tokenize_units(self.tokenizer, units, self.capacity)
        embeddings = torch.empty(len(units), self.encoder.config.hidden_size)
        order = sorted(range(len(units)), key=lambda index: len(tokens[index]))
        for indices in batched(order, _EMBEDDING_BATCH_SIZE, strict=False):
            states, mask = self._encode_sequences(
                self.frozen_encoder, [[tokens[i]] for i in indices]
            )
            means = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
            embeddings[list(indices)] = means.cpu()
        flags = torch.from_numpy(compute_layout_features(layout, len(units)))
        return Passage(tokens, embeddings, torch.cat([flags, _compute_cosines(embeddings)], 1))

    def forward(self, windows: Sequence[Passage]) -> list[Tensor]:
        """Return the logits of the two heads for each window of n units, with shape (2, n - 1)."""
        batch_states, _ = self._encode_sequences(
            self.encoder, [window.tokens for window in windows]
        )
        logits = []
        for window, states in zip(windows, batch_states, strict=True):
            lengths = [len(ids) + 1 for ids in window.tokens]
            unit_states = states[1 : 1 + sum(lengths)].split(lengths)
            means = torch.stack([rows.mean(0) for rows in unit_states])
            vectors = torch.cat([means, torch.stack([rows[0] for rows in unit_states])], 1)
            features = window.features.to(self.device)
            cosines = _compute_cosines(means - means.mean(0))
            context_logits = self.heads["context"](vectors, torch.cat([features, cosines], 1))
            frozen_logits = self.heads["frozen"](window.embeddings.to(self.device), features)
            logits.append(torch.stack([context_logits, frozen_logits]))
        return logits

    def predict_probabilities(self, units: Sequence[str], layout: Layout) -> Float64Array:
        """Return the boundary probability of each gap between two or more `units`.

        Where windows overlap, each is weighted by the gap's distance from its nearer end.
        """
        sums, weight_sums = np.zeros((2, len(units) - 1))
        with torch.inference_mode():
            passage = self.prepare_passage(units, layout)
            overlap = int(_PREDICTION_OVERLAP * self.capacity)
            windows = split_into_windows(passage.tokens, self.capacity, overlap)
            batches = list(batched(windows, _PREDICTION_BATCH_SIZE, strict=False))
            for batch in track_progress(batches, "transformer"):
                outputs = self(list(map(passage.select_units, batch)))
                for window, logits in zip(batch, outputs, strict=True):
                    gaps = np.arange(window.start, window.stop - 1)
                    weights = 1 + np.minimum(gaps - gaps[0], gaps[-1] - gaps)
                    sums[gaps] += weights * logits.mean(0).sigmoid().cpu().numpy()
                    weight_sums[gaps] += weights
        return sums / weight_sums

    def _encode_sequences(
        self, encoder: Any, sequences: Sequence[Sequence[list[int]]]
    ) -> tuple[Tensor, Tensor]:
        """Encode sequences of units, and return the padded token states and the mask of tokens."""
        rows = [
            torch.tensor(
                [self.start_id, *(id for ids in units for id in (*ids, self.separator_id))]
            )
            for units in sequences
        ]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1).to(self.device)
        mask = ids >= 0
        inputs = ids.where(mask, self.padding_id)
        return encoder(input_ids=inputs, attention_mask=mask.long())[0], mask


def build_network(model: TransformerModel) -> BoundaryNetwork:
    """Return a new network with the weights of `model`, or raise TopicsegError."""
    try:
        architecture = json.loads(model.architecture)
        with torch.random.fork_rng([]):  # the initial weights must not advance the user's generator
            config = AutoConfig.for_model(**architecture["config"])
            network = BoundaryNetwork(
                AutoModel.from_config(config, **ENCODER_OPTIONS), architecture
            )
        tensors = safetensors.torch.load(model.tensors)
        with torch.no_grad():
            for name, parameter in network.named_parameters():
                parameter.copy_(tensors[name].view_as(parameter))
    except Exception as error:  # the libraries have no common base class
        raise TopicsegError(
            f"cannot build the network of `weights` ({type(error).__name__}: {error!s:.200}); use "
            "the version of transformers that trained it, or train it again"
        ) from error
    return network


load_network = lru_cache(maxsize=1)(build_network)  # shared, so only for prediction


def _compute_cosines(vectors: Tensor) -> Tensor:
    """Return the similarities around the gap before each of n units, shape (n, _COSINE_COUNT)."""
    margin = max(_BLOCK_SIZES)
    padded = functional.pad(functional.normalize(vectors), (0, 0, margin, margin))
    shifted = {k: padded[margin + k : margin + k + len(vectors)] for k in range(-margin, margin)}
    cosines = [(shifted[left] * shifted[right]).sum(1) for left, right in _UNIT_PAIRS]
    for size in _BLOCK_SIZES:
        blocks = (sum(shifted[k] for k in offsets) for offsets in (range(-size, 0), range(size)))
        cosines.append(functional.cosine_similarity(*blocks))
    return (torch.stack(cosines, 1) - _COSINE_MEAN) * _COSINE_SCALE
