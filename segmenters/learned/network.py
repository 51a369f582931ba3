"""The network's architecture, shared by NumPy (inference) and PyTorch (training)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topicseg.runtime.arrays import Float32Array, Int64Array
from topicseg.runtime.jit import compile_nonallocating_kernel
from topicseg.segmenters.learned.features import AFTER, BEFORE, DENSE_FEATURE_COUNT, WindowFeatures

type Array = Any  # a NumPy array or a PyTorch tensor
type NetworkWeights = Mapping[str, Array]

# For inference, the embedding tables are int8 multiples of these scales.
EMBEDDING_SCALES = frozendict(words=1 / 24, cues=1 / 160)
WORD_WIDTH, CUE_WIDTH, _PREFIX_WIDTH = 64, 32, 64
BOUNDARY_OUTPUT, TOP_LEVEL_OUTPUT = range(2)  # outputs of the "boundary" layer
LEFT, RIGHT = range(2)  # the first axis of the running means


def get_layer_shapes(width: int, block_count: int) -> dict[str, tuple[int, int]]:
    """Return (input_size, output_size) of each linear layer, by its name in the model file."""
    shapes = {
        "openers": (WORD_WIDTH, CUE_WIDTH),
        "opening": (3 * CUE_WIDTH, _PREFIX_WIDTH),
        "input": (2 * WORD_WIDTH + _PREFIX_WIDTH + CUE_WIDTH + DENSE_FEATURE_COUNT, width),
    }
    for block in range(block_count):
        shapes[f"{block}.neighbours"] = 3 * width, width
        shapes[f"{block}.overall"] = width, width
        shapes[f"{block}.values"] = width, width // 2
        shapes[f"{block}.gates"] = width, 2 * (width // 2)
        shapes[f"{block}.sides"] = width + 3 * (width // 2), width
    return shapes | {"boundary": (width, 2)}


class ArrayOperations:
    """The operations that differ between backends, implemented in NumPy for a single window."""

    def concatenate_arrays(self, arrays: list[Array], axis: int) -> Array:
        return np.concatenate(arrays, axis)

    def apply_relu(self, values: Array) -> Array:
        return values.clip(0, np.inf, out=values)  # faster than np.maximum

    def apply_sigmoid(self, values: Array) -> Array:
        return 1 / (1 + np.exp(-values.clip(-60, 60)))

    def apply_layer_norm(self, values: Array) -> Array:
        width = values.shape[1]
        centered = values - values @ np.full((width, 1), 1 / width, np.float32)
        return centered / np.sqrt(np.vecdot(centered, centered) / width + 1e-5)[:, None]

    def apply_dropout(self, values: Array) -> Array:
        return values

    def apply_cue_dropout(self, embeddings: Array) -> Array:
        return embeddings

    def apply_linear(self, weights: NetworkWeights, name: str, values: Array) -> Array:
        outputs = values @ weights[name]
        outputs += weights[f"{name}.bias"]
        return outputs

    def get_embeddings(self, weights: NetworkWeights, name: str, indices: Array) -> Array:
        return weights[name].take(indices, 0) * np.float32(EMBEDDING_SCALES[name])

    def project_words(self, weights: NetworkWeights, name: str, word_ids: Array) -> Array:
        """Apply the linear layer `name` to the embeddings of `word_ids`."""
        return self.apply_linear(weights, name, self.get_embeddings(weights, "words", word_ids))

    def sum_embeddings(self, table: Array, words: Array, weights: Array, lengths: Array) -> Array:
        """Sum the rows `words` of `table`, scaled by `weights`, over units of `lengths` tokens."""
        sums = np.zeros((len(lengths), table.shape[1]), np.float32)
        _fill_embedding_sums(table, words, weights, lengths, sums)
        return sums * EMBEDDING_SCALES["words"]

    def average_windows(self, values: Array, edge_distances: Array) -> Array:
        """Return the mean of `values` over each unit's window, broadcastable to `values`."""
        return np.full((1, len(values)), 1 / len(values), np.float32) @ values

    def compute_running_means(self, gates: Array, values: Array, edge_distances: Array) -> Array:
        """Compute gated running means of `values` on both sides of the gap before each unit.

        Args:
            gates: Shape (unit_count, 2 * width): the left gates, then the right gates. A gate
                near 0 resets its mean.
            values: Shape (unit_count, width).
            edge_distances: As in `WindowFeatures`. No mean crosses the edge of a window.

        Returns:
            Shape (2, unit_count, width). The RIGHT mean includes the unit, and the LEFT does not.
        """
        means = np.zeros((2, len(values) + 1, values.shape[1]), np.float32)
        _fill_running_means(gates, values, edge_distances, means)
        return means[:, :-1]


def encode_units(ops: ArrayOperations, weights: NetworkWeights, features: WindowFeatures) -> Array:
    """Return the (unit_count, width) hidden states. Row i also describes the gap before unit i."""
    pooled_words = [
        ops.sum_embeddings(weights["words"], features.word_ids, pooling, features.unit_lengths)
        for pooling in features.token_weights
    ]
    words = ops.concatenate_arrays([*pooled_words, _encode_prefixes(ops, weights, features)], 1)
    words = ops.apply_dropout(words)
    cues = ops.apply_cue_dropout(ops.get_embeddings(weights, "cues", features.unit_cues)).sum(0)
    inputs = ops.concatenate_arrays([words, cues, features.dense], 1)
    state, block = ops.apply_linear(weights, "input", inputs), 0
    while f"{block}.gates" in weights:
        for sublayer in (_apply_convolution, _compare_sides):
            normalized = ops.apply_layer_norm(state)
            residual = sublayer(ops, weights, block, normalized, features.edge_distances)
            state = state + ops.apply_dropout(ops.apply_relu(residual))
        block += 1
    return ops.apply_layer_norm(state)


def _encode_prefixes(
    ops: ArrayOperations, weights: NetworkWeights, features: WindowFeatures
) -> Array:
    """Apply a convolution of width 3 to the first tokens of each unit, and pool it."""
    size, length = features.prefix_words.shape
    tokens = ops.project_words(weights, "openers", features.prefix_words.reshape(-1))
    tokens = tokens.reshape(size, length, -1)
    tokens = tokens + ops.get_embeddings(weights, "cues", features.prefix_cues).sum(0)
    trigrams = ops.concatenate_arrays([tokens[:, :-2], tokens[:, 1:-1], tokens[:, 2:]], 2)
    outputs = ops.apply_linear(weights, "opening", trigrams.reshape(size * (length - 2), -1))
    return ops.apply_relu(outputs).reshape(size, length - 2, -1).sum(1) / 3


def _apply_convolution(
    ops: ArrayOperations, weights: NetworkWeights, block: int, state: Array, edge_distances: Array
) -> Array:
    """Add a convolution with dilation `block + 1` to a projection of the window's mean."""
    dilation = block + 1
    in_window = edge_distances[:, :, None] >= dilation
    left = ops.concatenate_arrays([state[-dilation:], state[:-dilation]], 0) * in_window[:, BEFORE]
    right = ops.concatenate_arrays([state[dilation:], state[:dilation]], 0) * in_window[:, AFTER]
    inputs = ops.concatenate_arrays([state, left, right], 1)
    outputs = ops.apply_linear(weights, f"{block}.neighbours", inputs)
    window_means = ops.average_windows(state, edge_distances)
    return outputs + ops.apply_linear(weights, f"{block}.overall", window_means)


def _compare_sides(
    ops: ArrayOperations, weights: NetworkWeights, block: int, state: Array, edge_distances: Array
) -> Array:
    """Compare the gated running means before and after each gap."""
    gates = ops.apply_sigmoid(ops.apply_linear(weights, f"{block}.gates", state))
    values = ops.apply_linear(weights, f"{block}.values", state)
    left, right = ops.compute_running_means(gates, values, edge_distances)
    inputs = ops.concatenate_arrays([state, left, right, left * right], 1)
    return ops.apply_linear(weights, f"{block}.sides", inputs)


@compile_nonallocating_kernel
def _fill_embedding_sums(
    table: NDArray[np.int8], word_ids: Int64Array, weights: Float32Array, lengths: Int64Array,
    sums: Float32Array,
) -> None:  # fmt: skip
    token = 0
    for unit in range(len(lengths)):
        for _ in range(lengths[unit]):
            total, embedding, weight = sums[unit], table[word_ids[token]], weights[token]
            for column in range(len(embedding)):
                total[column] += weight * np.float32(embedding[column])
            token += 1


@compile_nonallocating_kernel
def _fill_running_means(
    gates: Float32Array, values: Float32Array, edge_distances: Int64Array, means: Float32Array
) -> None:
    size, width = values.shape
    for row in range(size):
        if edge_distances[row, AFTER]:
            for column in range(width):
                value, previous_mean = values[row, column], means[LEFT, row, column]
                means[LEFT, row + 1, column] = value + gates[row, column] * (previous_mean - value)
    for row in range(size - 1, -1, -1):
        has_next = np.float32(edge_distances[row, AFTER] > 0)
        for column in range(width):
            value, next_mean = values[row, column], has_next * means[RIGHT, row + 1, column]
            means[RIGHT, row, column] = value + gates[row, width + column] * (next_mean - value)
