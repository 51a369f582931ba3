"""The training parameters, and a trained model as data. Nothing here imports PyTorch.

A model file is one safetensors file. Its header holds the encoder's configuration and tokenizer
as JSON, so loading it needs no network and executes no code.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

lazy import safetensors.numpy
lazy from huggingface_hub import hf_hub_download, try_to_load_from_cache
lazy from safetensors import SafetensorError, safe_open

from topicseg.runtime.cache import hash_path
from topicseg.runtime.errors import TopicsegError
from topicseg.runtime.filesystem import write_atomically
from topicseg.segmenters.parameters import Parameters, define_parameter

MIN_WINDOW_TOKENS = 16
_HEADER_KEY = "topicseg.transformer"
_FORMAT = 1


@dataclass(frozen=True)
class TrainingParameters(Parameters):
    """The parameters that affect `fit`. The defaults are ours, chosen on development dialogues."""

    model: str = define_parameter(
        "sentence-transformers/all-MiniLM-L6-v2", "hub name or directory of the encoder"
    )
    epochs: int = define_parameter(2, "passes over the training documents", 1)
    learning_rate: float = define_parameter(1e-4, "peak learning rate of the encoder", 0, 1)
    batch_size: int = define_parameter(3, "windows in a training step", 1)
    window_tokens: int = define_parameter(512, "maximum tokens in a window", MIN_WINDOW_TOKENS)
    seed: int = define_parameter(0, "random seed of training", 0)


@dataclass(frozen=True)
class TransformerModel:
    """A trained model. It holds only strings and bytes, so its pickle is equal in every process.

    Attributes:
        digest: The SHA-256 of the other attributes.
        description: The JSON of `metadata`.
        architecture: The JSON from which the network is built.
        tensors: The weights, in safetensors format.
    """

    digest: str
    description: str = field(compare=False, repr=False)
    architecture: str = field(compare=False, repr=False)
    tensors: bytes = field(compare=False, repr=False)

    @staticmethod
    def from_parts(
        metadata: dict[str, Any], architecture: dict[str, Any], arrays: dict[str, Any]
    ) -> TransformerModel:
        """Serialize two JSON objects, and the NumPy `arrays` of the weights by name."""
        description, architecture_text = json.dumps(metadata), json.dumps(architecture)
        digest = hashlib.sha256((description + architecture_text).encode())
        digest.update(tensors := safetensors.numpy.save(arrays))
        return TransformerModel(digest.hexdigest(), description, architecture_text, tensors)

    @staticmethod
    def load_file(path: Path) -> TransformerModel:
        """Load `path`, or raise TopicsegError. It is read again only if it has changed."""
        if not path.is_file():
            raise TopicsegError(f"{path}: no such file; set `weights` to a model file")
        status = path.stat()
        return _load_file(path.absolute(), (status.st_ino, status.st_mtime_ns, status.st_size))

    @property
    def metadata(self) -> dict[str, Any]:
        """The `revisions` of the encoder by its name, and the names of the training `corpora`."""
        return json.loads(self.description)

    def save_file(self, path: Path, corpora: Sequence[str]) -> None:
        """Write the model to `path` atomically, with `corpora` added to its metadata."""
        validate_model_path(path)
        metadata, architecture = self.metadata, json.loads(self.architecture)
        arrays = safetensors.numpy.load(self.tensors)
        metadata["corpora"] = list(dict.fromkeys([*metadata["corpora"], *corpora]))
        header = {
            "format": _FORMAT,
            "digest": self.from_parts(metadata, architecture, arrays).digest,
            "metadata": metadata,
            "architecture": architecture,
        }
        with write_atomically(path) as temporary_path:
            content = safetensors.numpy.save(arrays, {_HEADER_KEY: json.dumps(header)})
            temporary_path.write_bytes(content)


def validate_model_path(path: Path) -> None:
    """Raise TopicsegError if writing `path` would replace anything but a model or an empty file."""
    if path.is_dir():
        raise TopicsegError(f"{path}: this is a directory; specify a file")
    if path.is_file() and path.stat().st_size:
        try:
            _read_header(path)
        except TopicsegError:
            raise TopicsegError(
                f"{path}: this file exists and is not a `transformer` model; move it, or choose "
                "another path"
            ) from None


def resolve_revision(model: str) -> str:
    """Return the commit of the hub model `model`, or the content hash of that directory.

    A downloaded model is not checked for updates. Raises TopicsegError if `model` is unavailable.
    """
    if (directory := Path(model).expanduser()).is_dir():
        return hash_path(directory)
    try:
        if not isinstance(path := try_to_load_from_cache(model, "config.json"), str):
            path = hf_hub_download(model, "config.json")
    except Exception as error:  # the library's, its HTTP client's, or that of an invalid name
        raise make_encoder_error(model, error) from error
    return Path(path).parent.name


def make_encoder_error(model: str, error: Exception) -> TopicsegError:
    """Return the error for a pretrained `model` whose loading raised `error`."""
    cause = str(error).strip().partition("\n")[0]
    return TopicsegError(
        f"cannot load the encoder {model!r} ({cause}); set `model` to the name of a text encoder "
        "on the Hugging Face hub, or to its directory"
    )


def _read_header(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_HEADER_KEY])
        if header["format"] == _FORMAT:
            return header
    except OSError as error:
        raise TopicsegError(f"{path}: {error}; check the file's permissions") from error
    except (SafetensorError, LookupError, TypeError, ValueError) as error:
        raise TopicsegError(
            f"{path}: this is not a `transformer` model file, or it is truncated; set `weights` to "
            "a file from `topicseg train --method transformer`"
        ) from error
    raise TopicsegError(f"{path}: model format {header['format']!r} is unknown; upgrade topicseg")


@lru_cache(maxsize=2)
def _load_file(path: Path, file_version: object) -> TransformerModel:
    """Load `path`. `file_version` is only a cache key, so that a modified file is reloaded."""
    header = _read_header(path)
    arrays = safetensors.numpy.load_file(path)
    metadata, architecture = header.get("metadata", {}), header.get("architecture", {})
    model = TransformerModel.from_parts(metadata, architecture, arrays)
    if model.digest != header.get("digest"):
        raise TopicsegError(f"{path}: the model file is corrupt; copy or train it again")
    return model
