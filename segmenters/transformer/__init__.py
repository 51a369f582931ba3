"""The `transformer` system: a Hugging Face encoder that is fine-tuned on the user's corpus."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
lazy from filelock import FileLock

from topicseg.core import Document, Record, TopicsegError
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.cache import (
    compute_hash,
    get_library_versions,
    get_or_compute,
    get_writable_cache_directory,
    hash_code,
)
from topicseg.segmenters.parameters import define_parameter
from topicseg.segmenters.probabilistic import ProbabilisticSystem
from topicseg.segmenters.stages import get_or_compute_stage
from topicseg.segmenters.transformer.model import (
    TrainingParameters,
    TransformerModel,
    resolve_revision,
)
lazy from topicseg.segmenters.transformer.network import load_network
lazy from topicseg.segmenters.transformer.training import train_model

_CACHE_NAMESPACE = "transformer"
_LIBRARIES = ("safetensors", "tokenizers", "torch", "transformers")


@dataclass(frozen=True)
class Transformer(TrainingParameters, ProbabilisticSystem):
    """The supervised baseline. It has no weights until `fit` trains them or `weights` names them.

    It requires the `transformer` extra, and runs on a GPU if PyTorch finds one.
    """

    MAX_SENTENCES: ClassVar[int] = 100_000  # about an hour on one core

    weights: Path | None | TransformerModel = define_parameter(  # noqa: RUF036 - validated in order
        None, "model file from `topicseg train --method transformer`; null: untrained"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.weights, Path | TransformerModel | None):
            raise TopicsegError(f"`weights` must be a path or null; got {self.weights!r}")

    @property
    def trained_on(self) -> str:
        """The space-separated names of the training corpora, if the model records them."""
        return " ".join(self._load_model().metadata["corpora"]) or "not known"

    def fit(self, records: Iterable[Record]) -> Self:
        """Return a copy trained on `records`, starting from `weights` if set, or else `model`.

        The trained model is cached on disk, so the same call does not train a second time.
        With `weights`, the encoder and `window_tokens` are those of that model.

        Raises:
            TopicsegError: The extra is missing, the encoder cannot be loaded, or `records` have
                no boundary.
        """
        _require_extra()
        training_records = [record for record in records if len(record.sentences) > 1]
        if all(len(record.reference) == 1 for record in training_records):
            raise TopicsegError("`records` have no boundary to train on; check their `segments`")
        parameters = self.extract_group(TrainingParameters)
        base = resolve_revision(self.model) if self.weights is None else self._load_model()
        examples = [compute_hash(r.sentences, r.layout, r.reference) for r in training_records]
        versions = hash_code(__name__), self.get_library_versions()
        key = compute_hash(parameters, base, examples, versions)
        # Another process that needs the same model, as in a sweep, waits for it.
        with FileLock(get_writable_cache_directory(_CACHE_NAMESPACE) / f"{key}.lock"):
            model = get_or_compute(
                _CACHE_NAMESPACE, key, lambda: train_model(training_records, parameters, base)
            )
        return replace(self, weights=model)

    def save(self, path: str | PathLike[str], corpora: Sequence[str] = ()) -> None:
        """Write the trained model atomically to the file `path`, which `weights` can then name.

        `corpora` are added to the names in `trained_on`. Raises TopicsegError if the system is
        untrained, or `path` exists and is not such a model file.
        """
        self._load_model().save_file(Path(path).expanduser(), corpora)

    def probabilities(self, document: Document) -> Float64Array:
        """Return the boundary probability of each gap, with shape (len(document) - 1,)."""
        model = self._load_model()
        # With the model as the key, a sweep would retain the tensors of every setting.
        probabilities: Float64Array = get_or_compute_stage(
            document, model.digest, _predict_document, document, model
        )
        return probabilities

    def get_model_revisions(self, languages: Iterable[str]) -> dict[str, str]:
        """Return the revision of the pretrained encoder, which is the same for all `languages`."""
        if self.weights is None:
            _require_extra()
            return {self.model: resolve_revision(self.model)}
        return self._load_model().metadata["revisions"]

    def get_library_versions(self) -> dict[str, str]:
        """Return the version of each library that affects training and predictions."""
        return get_library_versions(*_LIBRARIES)

    def _load_model(self) -> TransformerModel:
        _require_extra()
        if self.weights is None:
            raise TopicsegError(
                "`transformer` is untrained, as it ships no weights; set `weights` to a file from "
                "`topicseg train CORPUS --method transformer --out MODEL`, use the system that "
                "`fit` returns, or evaluate it on a corpus with a training split"
            )
        if isinstance(self.weights, Path):
            return TransformerModel.load_file(self.weights.expanduser())
        return self.weights


def _require_extra() -> None:
    if not all(map(find_spec, _LIBRARIES)):
        raise TopicsegError(
            "`transformer` requires PyTorch and transformers; in the topicseg checkout, run: "
            'pip install ".[transformer]"'
        )


def _predict_document(document: Document, model: TransformerModel) -> Float64Array:
    if len(document) < 2:
        return np.zeros(0)
    return load_network(model).predict_probabilities(document.sentences, document.layout)
