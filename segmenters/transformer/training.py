"""Load a pretrained encoder, and fine-tune it with its heads on segmented documents."""

import json
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from topicseg.core import Record, TopicsegError
from topicseg.runtime.logging_setup import track_progress
from topicseg.segmenters.transformer.model import (
    TrainingParameters,
    TransformerModel,
    make_encoder_error,
)
from topicseg.segmenters.transformer.network import (
    ENCODER_OPTIONS,
    BoundaryNetwork,
    Passage,
    build_network,
)
from topicseg.segmenters.transformer.windows import split_into_windows

_HEAD_LEARNING_RATE = 2e-3
_WARMUP_FRACTION = 0.1  # of the steps; the learning rates then fall linearly to 0
_MAX_GRADIENT_NORM = 1.0
_LENGTH_JITTER = 0.05  # varies which windows of similar length share a batch
_RESERVED_POSITIONS = 2  # RoBERTa's position ids start at 2


class _TrainingWindow(NamedTuple):
    passage: Passage
    labels: Sequence[int]  # 1 for each gap that is a boundary


def train_model(
    records: Sequence[Record], parameters: TrainingParameters, base: TransformerModel | str
) -> TransformerModel:
    """Train a model, without changing the state of PyTorch's random generators.

    Args:
        records: The training documents, each of at least two units.
        parameters: The encoder's name and the hyperparameters.
        base: A model to continue training, or the revision of the pretrained encoder.

    Raises:
        TopicsegError: The encoder cannot be loaded, or training diverges.
    """
    with torch.random.fork_rng(range(torch.accelerator.device_count())):
        torch.manual_seed(parameters.seed)
        if isinstance(base, TransformerModel):
            network, metadata = build_network(base), base.metadata
        else:
            network = _load_pretrained_network(parameters, base)
            metadata = {"revisions": {parameters.model: base}, "corpora": []}
        windows = [
            window
            for record in track_progress(records, "embedding")
            for window in _split_record(network, record)
        ]
        _optimize_network(network, list(_draw_batches(windows, parameters)), parameters)
    arrays = {
        name: parameter.detach().cpu().contiguous().numpy()
        for name, parameter in network.named_parameters()
    }
    return TransformerModel.from_parts(metadata, network.architecture, arrays)


def _load_pretrained_network(parameters: TrainingParameters, revision: str) -> BoundaryNetwork:
    directory = Path(parameters.model).expanduser()
    source, commit = (str(directory), None) if directory.is_dir() else (parameters.model, revision)
    try:
        tokenizer = AutoTokenizer.from_pretrained(source, revision=commit, trust_remote_code=False)
        special_ids = [tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id]
        if None in special_ids:
            raise ValueError("its tokenizer lacks a start, separator or padding token")
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # the library's result without files
            raise ValueError("its tokenizer has no vocabulary")
        encoder = AutoModel.from_pretrained(source, revision=commit, **ENCODER_OPTIONS)
        position_count = encoder.config.max_position_embeddings - _RESERVED_POSITIONS
        architecture = {
            "config": json.loads(encoder.config.to_json_string(use_diff=False)),
            "tokenizer": tokenizer.backend_tokenizer.to_str(),
            "special_ids": special_ids,
            "window_tokens": min(parameters.window_tokens, position_count),
        }
    except Exception as error:  # the library has no common base class
        raise make_encoder_error(parameters.model, error) from error
    architecture["config"].pop("_name_or_path", None)  # a private directory, in a file to share
    return BoundaryNetwork(encoder, architecture)


def _split_record(network: BoundaryNetwork, record: Record) -> Iterator[_TrainingWindow]:
    """Yield windows that contain each gap of `record` exactly once."""
    passage, flags = (
        network.prepare_passage(record.sentences, record.layout),
        record.reference.flags,
    )
    for units in split_into_windows(passage.tokens, network.capacity, overlap=0):
        yield _TrainingWindow(passage.select_units(units), flags[units.start : units.stop - 1])


def _draw_batches(
    windows: Sequence[_TrainingWindow], parameters: TrainingParameters
) -> Iterator[tuple[_TrainingWindow, ...]]:
    """Yield the batches of all epochs. Windows in a batch have similar lengths, to pad little."""
    generator = Random(parameters.seed)

    def draw_sort_key(window: _TrainingWindow) -> float:
        token_count = sum(len(ids) + 1 for ids in window.passage.tokens)
        return token_count * generator.uniform(1 - _LENGTH_JITTER, 1 + _LENGTH_JITTER)

    for _ in range(parameters.epochs):
        ordered = sorted(windows, key=draw_sort_key)
        batches = list(batched(ordered, parameters.batch_size, strict=False))
        generator.shuffle(batches)
        yield from batches


def _optimize_network(
    network: BoundaryNetwork,
    batches: Sequence[Sequence[_TrainingWindow]],
    parameters: TrainingParameters,
) -> None:
    """Take one AdamW step on each batch, for the cross-entropy of each head."""
    groups = [
        {"params": network.encoder.parameters(), "lr": parameters.learning_rate},
        {"params": network.heads.parameters(), "lr": _HEAD_LEARNING_RATE},
    ]
    optimizer, step_count = torch.optim.AdamW(groups, fused=True), len(batches)

    def compute_rate_factor(step: int) -> float:
        warmup_factor = (step + 1) / (_WARMUP_FRACTION * step_count)
        return min(1, warmup_factor, (1 - step / step_count) / (1 - _WARMUP_FRACTION))

    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, compute_rate_factor)
    network.heads.train()  # the encoder's dropout stays off, as it is slow on a CPU
    for batch in track_progress(batches, "training"):
        logits = torch.cat(network([window.passage for window in batch]), 1)
        labels = logits.new_tensor([label for window in batch for label in window.labels])
        loss = functional.binary_cross_entropy_with_logits(logits, labels.expand_as(logits))
        if not loss.isfinite():
            raise TopicsegError(
                f"training diverged; lower `learning_rate` ({parameters.learning_rate})"
            )
        (len(logits) * loss).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
