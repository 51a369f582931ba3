"""A trained model: inference over a document, and the model file."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from topicseg.core import TopicsegError
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.filesystem import write_atomically
from topicseg.segmenters.decoding import DecodingConstraints
from topicseg.segmenters.learned import network
from topicseg.segmenters.learned.features import CUE_COUNT, WindowFeatures, extract_features
from topicseg.segmenters.learned.tokens import WINDOW_SIZE, ModelInput, Vocabulary

FORMAT_NAME, FORMAT_VERSION = "topicseg learned model", 3
TRAINED_WORD_COUNT = 16_000  # the most frequent words; the rest retain their initial embeddings
_CONTEXT_SIZE = 64  # units at each edge of a window that are only context for its middle
# `exact_match_weight` rises over this range of mean lengths. Chosen on the development splits.
_LONG_SEGMENT_RANGE = 35, 55
_INT8_ARRAYS = "meanings", *network.EMBEDDING_SCALES
_OPERATIONS = network.ArrayOperations()


@dataclass(frozen=True, eq=False)
class LearnedModel:
    """A vocabulary and the network's weights.

    Attributes:
        vocabulary: The known words.
        weights: The float32 layers and the int8 embedding tables, by name.
        initial_embeddings: The word embeddings before training, which measure the similarity of
            two units better than the trained ones. The file stores them as "meanings".
        card: The training corpora, the recipe and, under "from", the base model's card or None.
        max_exact_match_weight: The decoder's `exact_match_weight` where segments are long.
    """

    vocabulary: Vocabulary
    weights: dict[str, Any]
    initial_embeddings: NDArray[np.int8]
    card: dict[str, Any]
    max_exact_match_weight: float = 3.5

    def extract_features(self, window: ModelInput) -> WindowFeatures:
        """Compute the network's input for a `window` of at most `WINDOW_SIZE` units."""
        embed_units = partial(_OPERATIONS.sum_embeddings, self.initial_embeddings)
        return extract_features(window, self.vocabulary.rarity, embed_units)

    def predict_probabilities(self, document: ModelInput) -> Float64Array:
        """Run the network over `document`, in overlapping windows of equal size.

        Returns:
            Shape (2, gap_count): the probability of a boundary at each gap, and the probability
            that a boundary there starts a top-level section.
        """
        size = document.tokens.unit_count
        logits, output_start = np.zeros((2, size)), 0
        while size > 1 and output_start < size:
            start = max(0, min(output_start - _CONTEXT_SIZE, size - WINDOW_SIZE))
            stop = min(size, start + WINDOW_SIZE)
            output_stop = stop if stop == size else stop - _CONTEXT_SIZE
            features = self.extract_features(document.slice_units(start, stop))
            state = network.encode_units(_OPERATIONS, self.weights, features)
            state = state[output_start - start : output_stop - start]
            outputs = _OPERATIONS.apply_linear(self.weights, "boundary", state)
            logits[:, output_start:output_stop], output_start = outputs.T, output_stop
        return _OPERATIONS.apply_sigmoid(logits[:, 1:])

    def extend_constraints(
        self, constraints: DecodingConstraints, outputs: Float64Array
    ) -> DecodingConstraints:
        """Set `prominence` and `exact_match_weight` from the `outputs` of `predict_probabilities`.

        Where segments are long, as in most speech, each boundary's probability is spread over many
        gaps, and the lowest expected Pk alone gives half of the boundaries that the model expects.
        """
        probabilities, prominence = outputs
        mean_length = (len(probabilities) + 1) / (probabilities.sum() + 1)
        weight = np.interp(mean_length, _LONG_SEGMENT_RANGE, (0, self.max_exact_match_weight))
        return replace(constraints, prominence=prominence, exact_match_weight=float(weight))

    def save_file(self, path: Path) -> None:
        """Write `path` atomically, as an .npz archive that loads without executing code."""
        header = {
            "format": FORMAT_NAME,
            "version": FORMAT_VERSION,
            "card": self.card,
            "max_exact_match_weight": self.max_exact_match_weight,
            "split_characters": self.vocabulary.split_characters,
        }
        arrays: dict[str, Any] = {
            "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
            "vocabulary": np.frombuffer(self.vocabulary.words.encode(), np.uint8),
            "rarity": self.vocabulary.rarity.astype(np.float16),
        }
        for name, values in (self.weights | {"meanings": self.initial_embeddings}).items():
            arrays[name] = values if values.dtype == np.int8 else values.astype(np.float16)
        arrays["words"] = arrays["words"][:TRAINED_WORD_COUNT]
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load_file(cls, path: Path) -> Self:
        """Load the model that `save_file` wrote to `path`.

        Raises:
            TopicsegError: The file is unreadable or corrupt, has another format version, or has
                an array that is missing, unexpected, not finite, or of the wrong shape or dtype.
        """
        try:
            file = path.open("rb")
        except OSError as error:
            raise TopicsegError(f"{path}: {error.strerror or error}; check the path") from None
        try:
            with file, NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = _migrate_header(json.loads(arrays.pop("header").tobytes()))
            if (header["format"], header["version"]) == (FORMAT_NAME, FORMAT_VERSION):
                return cls._from_arrays(arrays, header)
        except Exception as error:  # each decompressor and parser has its own exception types
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise TopicsegError(
                f"{path}: invalid model file ({cause:.200}); use one that `topicseg train` wrote"
            ) from None
        raise TopicsegError(
            f"{path}: the model has format {header['version']}, but this version of topicseg reads "
            f"formats 2 to {FORMAT_VERSION}; retrain it, or use the version that wrote it"
        )

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Any], header: dict[str, Any]) -> Self:
        words, card = arrays.pop("vocabulary").tobytes().decode(), header["card"]
        weights = {
            name: values if name in _INT8_ARRAYS else values.astype(np.float32)
            for name, values in arrays.items()
        }
        vocabulary = Vocabulary(words, weights.pop("rarity"), bool(header["split_characters"]))
        embeddings = weights.pop("meanings")
        # Fine-tuning keeps the architecture, so only the oldest recipe describes it.
        _validate_arrays(arrays, len(vocabulary.hashes), list_card_lineage(card)[-1]["recipe"])
        weights["words"] = np.concatenate((weights["words"], embeddings[TRAINED_WORD_COUNT:]))
        return cls(vocabulary, weights, embeddings, card, float(header["max_exact_match_weight"]))


def _migrate_header(header: dict[str, Any]) -> dict[str, Any]:
    """Convert a `header` of format 2 (topicseg 0.2.0), so that its segments are unchanged."""
    if header["version"] != 2:
        return header
    return header | {"version": 3, "max_exact_match_weight": 0, "split_characters": True}


def _validate_arrays(arrays: dict[str, Any], word_count: int, recipe: dict[str, Any]) -> None:
    """Raise KeyError or ValueError unless `arrays` are those of the model that `recipe` specifies.

    The kernels do not check bounds, and the network runs with any number of blocks.
    """
    shapes = {
        "rarity": (word_count,),
        "meanings": (word_count, network.WORD_WIDTH),
        "words": (min(word_count, TRAINED_WORD_COUNT), network.WORD_WIDTH),
        "cues": (CUE_COUNT, network.CUE_WIDTH),
    }
    block_count = min(recipe["blocks"], len(arrays))  # bounds the time spent on a corrupt recipe
    for name, layer_shape in network.get_layer_shapes(recipe["width"], block_count).items():
        shapes |= {name: layer_shape, f"{name}.bias": layer_shape[1:]}
    for name, shape in shapes.items():
        values, dtype = arrays[name], "int8" if name in _INT8_ARRAYS else "float16"
        if (values.dtype.name, values.shape) != (dtype, shape):
            raise ValueError(f"{name!r} is {values.dtype} {values.shape}, expected {dtype} {shape}")
        if dtype == "float16" and not np.isfinite(values).all():
            raise ValueError(f"{name!r} contains NaN or infinity")
    if unexpected_names := arrays.keys() - shapes:
        raise ValueError(f"unexpected array {min(unexpected_names)!r}")


def list_card_lineage(card: dict[str, Any]) -> list[dict[str, Any]]:
    """Return `card`, then the cards of the models it was fine-tuned from, newest first."""
    return [card, *list_card_lineage(card["from"])] if card["from"] else [card]
