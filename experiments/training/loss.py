"""The PyTorch backend of the network, training batches, and the gradients of the loss."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits

from topicseg.experiments.training.examples import UNKNOWN_LABEL
from topicseg.experiments.training.sampling import TrainingWindow
from topicseg.runtime.arrays import Float32Array, Int64Array
from topicseg.runtime.jit import compile_kernel
from topicseg.segmenters.learned import network
from topicseg.segmenters.learned.features import AFTER, BEFORE, WindowFeatures
from topicseg.segmenters.learned.model import LearnedModel
from topicseg.segmenters.learned.network import LEFT, RIGHT, ArrayOperations, NetworkWeights

_NEARBY_OFFSETS = (1, 2, 4, 8, 16, 32, -1, -2, -4, -8, -16, -32)  # units
# The output sizes of the heads that only training uses.
AUXILIARY_HEADS = frozendict(paragraph=1, nearby=len(_NEARBY_OFFSETS), title=network.WORD_WIDTH)
_LABEL_LOSS_WEIGHTS = frozendict(boundary=1.0, top_level=0.6, paragraph=0.3)
_PK_LOSS_WEIGHT, _NEARBY_LOSS_WEIGHT, _TITLE_LOSS_WEIGHT = 0.5, 0.75, 2.4
_TITLE_EMBEDDING_NORM = 4.0
_PK_RATE_FACTOR = 1.1  # above 1, because nearby gaps are alternatives for the same boundary
_DROPOUT_MASK_COUNT = 64
_CUE_DROPOUT_EXPONENT = 4  # a `dropout` of 0.15 drops about half of the cues
# The distribution of the error of a misplaced label, in units. A late label is the more common.
_LABEL_ERRORS = frozendict({-2: 0.12, -1: 0.33, 1: 0.38, 2: 0.17})
# The features that index each embedding table, and those whose first axis is not token or unit.
_INDEX_FEATURES = frozendict(words=("word_ids", "prefix_words"), cues=("unit_cues", "prefix_cues"))
_STACKED_FEATURES = "token_weights", "prefix_cues", "unit_cues"


class TorchOperations(ArrayOperations):
    """Differentiable operations on concatenated windows, with the dropout probability `dropout`."""

    concatenate_arrays = staticmethod(torch.cat)
    apply_relu = staticmethod(torch.relu)
    apply_sigmoid = staticmethod(torch.sigmoid)

    def __init__(self, dropout: float) -> None:
        self.dropout = dropout

    def apply_layer_norm(self, values: Tensor) -> Tensor:
        return functional.layer_norm(values, values.shape[1:])

    def apply_dropout(self, values: Tensor) -> Tensor:
        """Apply one of a few shared masks to each unit: one per unit costs as much as a layer."""
        noise = torch.rand(_DROPOUT_MASK_COUNT, values.shape[1], device=values.device)
        masks = (noise >= self.dropout) / (1 - self.dropout)
        return values * masks[torch.randint(_DROPOUT_MASK_COUNT, (len(values),))]

    def apply_cue_dropout(self, embeddings: Tensor) -> Tensor:
        """Drop entire cues, at a higher rate: a hashed phrase can identify a training sentence."""
        rate = 1 - (1 - self.dropout) ** _CUE_DROPOUT_EXPONENT
        return embeddings * functional.dropout(torch.ones_like(embeddings[..., :1]), rate)

    def apply_linear(self, weights: NetworkWeights, name: str, values: Tensor) -> Tensor:
        return torch.addmm(weights[f"{name}.bias"], values, weights[name])

    def get_embeddings(self, weights: NetworkWeights, name: str, indices: Tensor) -> Tensor:
        return functional.embedding(indices, weights[name])

    def project_words(self, weights: NetworkWeights, name: str, word_ids: Tensor) -> Tensor:
        """Project the table, which holds only the batch's distinct words, before the lookup."""
        return functional.embedding(word_ids, self.apply_linear(weights, name, weights["words"]))

    def sum_embeddings(
        self, table: Tensor, words: Tensor, weights: Tensor, lengths: Tensor
    ) -> Tensor:
        start = lengths.cumsum(0) - lengths
        return functional.embedding_bag(words, table, start, mode="sum", per_sample_weights=weights)

    def average_windows(self, values: Tensor, edge_distances: Tensor) -> Tensor:
        membership = functional.one_hot((edge_distances[:, BEFORE] == 0).cumsum(0) - 1).float()
        return membership @ ((membership / membership.sum(0)).T @ values)

    def compute_running_means(
        self, gates: Tensor, values: Tensor, edge_distances: Tensor
    ) -> Tensor:
        return _RunningMeans.apply(gates.cpu(), values.cpu(), edge_distances.cpu()).to(gates.device)


class _RunningMeans(torch.autograd.Function):  # type: ignore[misc]
    """`ArrayOperations.compute_running_means`, with a compiled backward pass."""

    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        arrays = [tensor.detach().numpy() for tensor in inputs]
        context.arrays = *arrays, ArrayOperations().compute_running_means(*arrays)
        return torch.from_numpy(context.arrays[-1].copy())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gates, values, distances, means = context.arrays
        gradients = _run_backward_pass(gates, values, distances, means, gradient.numpy().copy())
        return *map(torch.from_numpy, gradients), None


@compile_kernel
def _run_backward_pass(
    gates: Float32Array, values: Float32Array, edge_distances: Int64Array, means: Float32Array,
    mean_gradients: Float32Array,
) -> tuple[Float32Array, Float32Array]:  # fmt: skip
    """Return the gradients of `gates` and `values`. `mean_gradients` is modified in place."""
    size, width = values.shape
    gate_gradients, value_gradients = np.zeros_like(gates), np.zeros_like(values)
    for row in range(size - 2, -1, -1):
        if edge_distances[row, AFTER]:
            for column in range(width):
                gradient, value = mean_gradients[LEFT, row + 1, column], values[row, column]
                gate_gradients[row, column] = gradient * (means[LEFT, row, column] - value)
                value_gradients[row, column] = gradient - gradient * gates[row, column]
                mean_gradients[LEFT, row, column] += gradient * gates[row, column]
    for row in range(size):
        next_row, has_next = min(size - 1, row + 1), np.float32(edge_distances[row, AFTER] > 0)
        for column in range(width):
            gradient, gate = mean_gradients[RIGHT, row, column], gates[row, width + column]
            next_mean = has_next * means[RIGHT, next_row, column]
            gate_gradients[row, width + column] = gradient * (next_mean - values[row, column])
            value_gradients[row, column] += gradient - gradient * gate
            mean_gradients[RIGHT, next_row, column] += has_next * gradient * gate
    return gate_gradients, value_gradients


class TrainingBatch(NamedTuple):
    """Concatenated windows. Word and cue indices in `features` refer to `embedding_rows`."""

    features: WindowFeatures
    embedding_rows: dict[str, Int64Array]  # the rows of each embedding table that are used
    labels: dict[str, Int64Array]  # (unit,) for each output: 0, 1 or UNKNOWN_LABEL
    pk_window_sizes: Int64Array  # (unit,): the k of Pk for the unit's window
    title_embeddings: Float32Array  # (unit, WORD_WIDTH): zero without a title
    label_noise: Float32Array  # (unit,): as in `TrainingExample`

    @classmethod
    def from_windows(cls, windows: Sequence[TrainingWindow], model: LearnedModel) -> Self:
        """Collate the `windows` that `draw_windows` yields, with the features of `model`."""
        examples = [example for example, _ in windows]
        columns = zip(*(model.extract_features(window.inputs) for window in examples), strict=True)
        arrays = {
            name: np.concatenate(column, axis=int(name in _STACKED_FEATURES))
            for name, column in zip(WindowFeatures._fields, columns, strict=True)
        }
        embedding_rows = {}
        for table, names in _INDEX_FEATURES.items():
            is_used = np.zeros(len(model.weights[table]), np.bool_)
            for name in names:
                is_used[arrays[name]] = True
            embedding_rows[table], new_indices = np.flatnonzero(is_used), is_used.cumsum() - 1
            arrays |= {name: new_indices[arrays[name]] for name in names}
        starts = np.concatenate([example.segment_starts for example in examples])
        levels = np.concatenate([example.levels for example in examples])
        paragraph_labels = [
            np.full(len(example), UNKNOWN_LABEL) if paragraph_starts is None else paragraph_starts
            for example, paragraph_starts in windows
        ]
        labels = {
            "boundary": starts.astype(np.int64),
            "top_level": np.where(starts & (levels >= 0), levels <= 1, UNKNOWN_LABEL),
            "paragraph": np.concatenate(paragraph_labels, dtype=np.int64),
        }
        lengths = np.array([len(example) for example in examples])
        segment_counts = np.array([example.segment_starts.sum() for example in examples]).clip(1)
        pk_window_sizes = (lengths / segment_counts / 2).round().clip(1).astype(np.int64)
        words = np.concatenate([example.title_words for example in examples])
        word_weights = model.vocabulary.rarity[words] * (words > 0)
        titles = np.einsum("uw,uwa->ua", word_weights, model.initial_embeddings[words])
        titles *= _TITLE_EMBEDDING_NORM / (np.linalg.norm(titles, axis=1, keepdims=True) + 1e-6)
        features = WindowFeatures(**arrays)
        noise = np.array([example.label_noise for example in examples], np.float32).repeat(lengths)
        return cls(features, embedding_rows, labels, pk_window_sizes.repeat(lengths), titles, noise)


def compute_gradients(
    weights: Mapping[str, Tensor], batch: TrainingBatch, dropout: float, batch_size: int
) -> dict[str, Tensor]:
    """Compute the gradients of the loss. Boundaries are sparse, so it includes auxiliary tasks.

    Args:
        weights: The network's weights, including `AUXILIARY_HEADS`.
        batch: The inputs and labels.
        dropout: The dropout probability.
        batch_size: The nominal number of units, by which the summed loss is divided.

    Returns:
        A gradient for each of `weights`. For a table, it covers only `batch.embedding_rows`.
    """

    def to_tensor(values: Int64Array | Float32Array) -> Tensor:
        return torch.from_numpy(values).to(weights["words"].device)

    tables = {name: weights[name][to_tensor(rows)] for name, rows in batch.embedding_rows.items()}
    leaves = {name: tables.get(name, weights[name]).detach().requires_grad_() for name in weights}
    features, ops = WindowFeatures(*map(to_tensor, batch.features)), TorchOperations(dropout)
    state = network.encode_units(ops, leaves, features)
    heads = {name: ops.apply_linear(leaves, name, state) for name in ("boundary", *AUXILIARY_HEADS)}
    outputs = *heads["boundary"].T, heads["paragraph"][:, 0]
    logits = dict(zip(_LABEL_LOSS_WEIGHTS, outputs, strict=True))
    labels = {name: to_tensor(values).float() for name, values in batch.labels.items()}
    starts, distances = labels["boundary"], features.edge_distances
    titles, window_sizes = to_tensor(batch.title_embeddings), to_tensor(batch.pk_window_sizes)
    noise = to_tensor(batch.label_noise)
    logits["boundary"] = add_label_noise(logits["boundary"], noise, distances)
    loss = _PK_LOSS_WEIGHT * _compute_pk_loss(logits["boundary"], starts, window_sizes, distances)
    loss += _NEARBY_LOSS_WEIGHT * _compute_nearby_loss(heads["nearby"], starts, distances)
    loss += _TITLE_LOSS_WEIGHT * (heads["title"] - titles).square().mean(1) @ titles.any(1).float()
    for name, loss_weight in _LABEL_LOSS_WEIGHTS.items():
        mask = loss_weight * ((labels[name] != UNKNOWN_LABEL) & (distances[:, BEFORE] > 0))
        loss += binary_cross_entropy_with_logits(logits[name], labels[name], mask, reduction="sum")
    gradients = torch.autograd.grad(loss / batch_size, list(leaves.values()))
    return dict(zip(leaves, gradients, strict=True))


def add_label_noise(logits: Tensor, noise: Tensor, edge_distances: Tensor) -> Tensor:
    """Return the logits of the labels, which miss the boundary with the probability `noise`."""
    probabilities = logits.sigmoid()
    misplaced = probabilities * noise * (edge_distances[:, BEFORE] > 0)
    shifted = sum(weight * misplaced.roll(error) for error, weight in _LABEL_ERRORS.items())
    return torch.where(noise > 0, (probabilities * (1 - noise) + shifted).logit(1e-6), logits)


def _compute_pk_loss(
    logits: Tensor, labels: Tensor, window_sizes: Tensor, edge_distances: Tensor
) -> Tensor:
    """Return the cross-entropy of whether each Pk window has a boundary: near misses cost less."""
    starts = (edge_distances[:, AFTER] >= window_sizes).nonzero()[:, 0]
    stops, segment_ids = starts + window_sizes[starts], labels.cumsum(0)
    cumulative_rates = functional.softplus(logits).double().cumsum(0)
    rates = _PK_RATE_FACTOR * (cumulative_rates[stops] - cumulative_rates[starts]) + 1e-6
    has_boundary = segment_ids[stops] > segment_ids[starts]
    losses = torch.where(has_boundary, -torch.log(-torch.expm1(-rates)), rates)
    return (losses / window_sizes[starts].sqrt()).sum().float()


def _compute_nearby_loss(logits: Tensor, labels: Tensor, edge_distances: Tensor) -> Tensor:
    """Return the cross-entropy of whether the units at `_NEARBY_OFFSETS` are in another segment."""
    offsets, segment_ids = torch.tensor(_NEARBY_OFFSETS, device=logits.device), labels.cumsum(0)
    indices = (torch.arange(len(labels), device=logits.device)[:, None] + offsets) % len(labels)
    mask = (offsets >= -edge_distances[:, [BEFORE]]) & (offsets <= edge_distances[:, [AFTER]])
    targets = (segment_ids[indices] != segment_ids[:, None]).float()
    return binary_cross_entropy_with_logits(logits, targets, mask / len(offsets), reduction="sum")
