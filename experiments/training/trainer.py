"""A training run: its recipe, weight initialization, checkpoints and development scores."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Any, cast

import numpy as np
lazy import torch

from topicseg.core import Segmentation
from topicseg.experiments.training.data import TrainingData, load_training_data
from topicseg.experiments.training.sampling import CorpusWeight, TrainingWindow, draw_windows
from topicseg.experiments.training.translation import build_translation_tables
from topicseg.metrics import pk
from topicseg.runtime.arrays import Float32Array
from topicseg.runtime.cache import compute_hash, get_or_compute, hash_code
from topicseg.runtime.filesystem import get_cache_directory
from topicseg.runtime.logging_setup import track_progress
from topicseg.runtime.parallel import limit_blas_threads
from topicseg.segmenters.decoding import NO_CONSTRAINTS, decode
from topicseg.segmenters.learned import network
from topicseg.segmenters.learned.features import CUE_COUNT
from topicseg.segmenters.learned.model import LearnedModel
from topicseg.segmenters.learned.network import EMBEDDING_SCALES, WORD_WIDTH
from topicseg.segmenters.learned.tokens import SHAPE_COUNT, Vocabulary
from topicseg.segmenters.parameters import Parameters, define_parameter
lazy from topicseg.experiments.training import loss
lazy from topicseg.experiments.training.optimizer import Optimizer
lazy from topicseg.segmenters.embedding.encoder import embed_sentences, resolve_revision

_CHECKPOINT_COUNT = 10
_MIN_STEP_COUNT = 60
_WARMUP_STEPS = 40
_FINE_TUNING_RATE_SCALE = 0.3
# Initialization gains by layer name, without the block index. Output heads have _HEAD_GAIN.
_GAINS = frozendict(
    openers=0.7, opening=1, input=1, neighbours=0.7, overall=0.3, values=1, gates=0.5, sides=0.7
)
_HEAD_GAIN = 0.1
_PRIOR_LOGITS = np.array([-2.2, 0.5], np.float32)  # of a boundary, and of its being top-level


@dataclass(frozen=True)
class Recipe(Parameters):
    """The hyperparameters of a training run. The field names are the keys of `--set`."""

    steps: int | None = define_parameter(None, "number of batches; null: from `passes`", minimum=1)
    passes: float = define_parameter(8.0, "number of epochs", minimum=0)
    batch: int = define_parameter(1000, "batch size in units", minimum=2)
    rate: float = define_parameter(1.0, "learning rate multiplier", 0, 100)
    cooldown: float = define_parameter(
        0.7, "final fraction of the steps with a falling rate", 0.01, 1
    )
    dropout: float = define_parameter(0.1, "dropout probability", 0, 0.9)
    decay: float = define_parameter(0.1, "weight decay of the layers", 0, 10)
    seed: int = define_parameter(0, "random seed for initialization and sampling", minimum=0)
    words: int = define_parameter(72_000, "maximum vocabulary size of a new model", 1, 500_000)
    width: int = define_parameter(64, "hidden size of a new model", 16, 1024)
    blocks: int = define_parameter(4, "number of blocks in a new model", 1, 16)
    encoder: str | None = define_parameter(None, "sentence encoder for the initial word embeddings")


def train_model(
    corpus_weights: Sequence[CorpusWeight],
    output_path: Path,
    recipe: Recipe,
    base_model: LearnedModel | None = None,
    language: str | None = None,
    encoding: str | None = None,
) -> None:
    """Train and save a model. After an interruption, the same call resumes from a checkpoint.

    Args:
        corpus_weights: The corpora, with their sampling weights.
        output_path: The model file to write.
        recipe: The hyperparameters.
        base_model: The model to fine-tune, or None to train a new one.
        language: The language of the corpora, or None to use the stated or detected language.
        encoding: The encoding of the corpus files, or None to detect it.

    Raises:
        TopicsegError: A corpus cannot be trained on, or `output_path` cannot be written.
    """
    vocabulary = base_model.vocabulary if base_model else recipe.words
    data = load_training_data(corpus_weights, vocabulary, language, encoding)
    unit_count = sum(corpus["units"] for corpus in data.corpus_metadata)
    steps = recipe.steps or max(_MIN_STEP_COUNT, ceil(recipe.passes * unit_count / recipe.batch))
    recipe, base_card = replace(recipe, steps=steps), base_model and base_model.card
    card = {"corpora": data.corpus_metadata, "recipe": asdict(recipe), "from": base_card}
    code_hash = hash_code("topicseg.segmenters.learned", __package__)
    run_hash = compute_hash(card, corpus_weights, language, code_hash)
    checkpoint_path = get_cache_directory("checkpoints") / run_hash

    weights = _initialize_weights(data.vocabulary, recipe, base_model)
    embeddings = base_model.initial_embeddings if base_model else _export_weights(weights)["words"]
    rate_scale = recipe.rate * (_FINE_TUNING_RATE_SCALE if base_model else 1)
    optimizer = Optimizer(weights, rate_scale, recipe.decay)
    first_step = optimizer.load_checkpoint(checkpoint_path)
    model = LearnedModel(data.vocabulary, _export_weights(weights), embeddings, card)
    if base_model or first_step:
        _print_progress(f"resuming at step {first_step}" if first_step else "before", model, data)
    checkpoint_steps = np.unique(np.linspace(0, steps, _CHECKPOINT_COUNT + 1).astype(int)).tolist()
    tables = build_translation_tables(data.word_counts, embeddings)
    draw_batch = partial(draw_windows, data.samplers, recipe.batch, translation_tables=tables)
    with _configure_cpu():
        for start, stop in pairwise(checkpoint_steps[checkpoint_steps.index(first_step) :]):
            _run_steps(range(start, stop), optimizer, recipe, draw_batch, model)
            optimizer.save_checkpoint(checkpoint_path, stop)
            model = replace(model, weights=_export_weights(weights))
            _print_progress(f"step {stop} of {steps}", model, data)
    model.save_file(output_path)
    checkpoint_path.unlink(missing_ok=True)


def _initialize_weights(
    vocabulary: Vocabulary, recipe: Recipe, base_model: LearnedModel | None
) -> dict[str, torch.Tensor]:
    """Return new or `base_model` weights with new auxiliary heads, on the GPU if there is one."""
    rng = np.random.default_rng(recipe.seed)
    if base_model:
        weights, shapes, width = dict(base_model.weights), {}, len(base_model.weights["input.bias"])
        for name, scale in EMBEDDING_SCALES.items():
            weights[name] = np.float32(scale) * weights[name]
    else:
        words = rng.normal(size=(len(vocabulary.rarity), WORD_WIDTH)).astype(np.float32)
        if recipe.encoder:
            words = _embed_words(vocabulary.words.split("\n"), recipe.encoder)
        cues = np.zeros((CUE_COUNT, network.CUE_WIDTH), np.float32)
        weights, width = {"words": 0.7 * words, "cues": cues}, recipe.width
        shapes = network.get_layer_shapes(width, recipe.blocks)
    shapes |= {name: (width, output_size) for name, output_size in loss.AUXILIARY_HEADS.items()}
    for name, (input_size, output_size) in shapes.items():
        layer_type = name.rpartition(".")[2]
        deviation = _GAINS.get(layer_type, _HEAD_GAIN) / input_size**0.5
        weights[name] = rng.normal(0, deviation, (input_size, output_size)).astype(np.float32)
        weights[f"{name}.bias"] = bias = np.zeros(output_size, np.float32)
        if layer_type == "gates":  # spreads each side's running means over short to long ranges
            bias += np.tile(np.linspace(0, 4, output_size // 2), 2)
        elif layer_type == "boundary":
            bias += _PRIOR_LOGITS
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return {name: torch.tensor(values, device=device) for name, values in weights.items()}


def _embed_words(words: list[str], encoder: str) -> Float32Array:
    """Return the principal components of `encoder`'s vectors by word ID, with unit variance."""
    key = encoder, resolve_revision(encoder), compute_hash(words)
    vectors = get_or_compute("word-vectors", key, lambda: embed_sentences(tuple(words), encoder))
    centered = vectors - vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(centered.T @ centered)
    reduced = centered @ axes[:, -WORD_WIDTH:] / variances[-WORD_WIDTH:] ** 0.25  # half whitened
    return np.pad(reduced / reduced.std(), ((SHAPE_COUNT, 0), (0, 0))).astype(np.float32)


def _export_weights(weights: dict[str, torch.Tensor]) -> dict[str, Any]:
    """Convert `weights` for inference: no auxiliary heads, and int8 embedding tables."""
    names = [name for name in weights if name.removesuffix(".bias") not in loss.AUXILIARY_HEADS]
    arrays = {name: weights[name].cpu().numpy() for name in sorted(names)}
    for name, scale in EMBEDDING_SCALES.items():
        arrays[name] = (arrays[name] / scale).round().clip(-127, 127).astype(np.int8)
    return arrays


@contextmanager
def _configure_cpu() -> Iterator[None]:
    """Reserve one core for building batches, and flush denormals, which are slow, to zero."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(max(1, min(4, thread_count - 1)))
    torch.set_flush_denormal(True)
    try:
        with limit_blas_threads():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(thread_count)


def _run_steps(
    steps: range,
    optimizer: Optimizer,
    recipe: Recipe,
    draw_batch: Callable[[np.random.Generator], Iterator[TrainingWindow]],
    model: LearnedModel,
) -> None:
    """Run `steps`, a part of `range(recipe.steps)`, while a thread prefetches the next batch."""
    weights, total_steps = optimizer.weights, cast(int, recipe.steps)

    def build_batch(step: int) -> loss.TrainingBatch:
        windows = list(draw_batch(np.random.default_rng([recipe.seed, step])))
        return loss.TrainingBatch.from_windows(windows, model)

    with ThreadPoolExecutor(1) as pool:
        next_batch = pool.submit(build_batch, steps.start)
        for step in track_progress(steps, "training"):
            batch, next_batch = next_batch.result(), pool.submit(build_batch, step + 1)
            warmup = (step + 1) / min(_WARMUP_STEPS, total_steps / 10)
            schedule = min(1, warmup, (1 - step / total_steps) / recipe.cooldown)
            torch.manual_seed(recipe.seed + step)  # for dropout
            gradients = loss.compute_gradients(weights, batch, recipe.dropout, recipe.batch)
            optimizer.apply_gradients(gradients, batch.embedding_rows, schedule)


def _print_progress(label: str, model: LearnedModel, data: TrainingData) -> None:
    """Print `label` and the development Pk of `model` on each corpus to stderr."""
    scores = []
    for name, examples in data.dev_examples.items():
        errors = []
        for example in examples:
            outputs = model.predict_probabilities(example.inputs)
            reference = Segmentation.from_flags(example.segment_starts[1:].tolist())
            limits = model.extend_constraints(NO_CONSTRAINTS, outputs)
            predicted = decode(outputs[network.BOUNDARY_OUTPUT], None, limits)
            errors.append(pk(reference, predicted))
        scores.append(f"{name} {100 * np.nanmean(errors):.1f}")
    print(f"{label}: development Pk {', '.join(scores)}" if scores else label, file=sys.stderr)
