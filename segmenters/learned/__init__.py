"""The `learned` system: a small trained network for real documents and speech."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from topicseg.core import Document
from topicseg.runtime.arrays import Float64Array
from topicseg.runtime.parallel import limit_blas_threads
from topicseg.segmenters.base import Explanation
from topicseg.segmenters.decoding import DecodingConstraints
from topicseg.segmenters.learned.model import LearnedModel, list_card_lineage
from topicseg.segmenters.learned.network import BOUNDARY_OUTPUT
from topicseg.segmenters.learned.tokens import CAPITALIZED, SHAPE, WORD, ModelInput, tokenize_units
from topicseg.segmenters.parameters import define_parameter
from topicseg.segmenters.probabilistic import ProbabilisticSystem
from topicseg.segmenters.stages import cache_stage

DEFAULT_WEIGHTS_PATH = Path(__file__).with_name("weights.npz")


@dataclass(frozen=True)
class Learned(ProbabilisticSystem):
    """Predict boundaries from cue words, cohesion and layout with a small neural network.

    docs/learned.md is the model card.
    """

    weights: Path | None = define_parameter(
        None, "model file from `topicseg train`; null: the default model"
    )

    @property
    def model(self) -> LearnedModel:
        """The model in `weights`, reloaded whenever that file changes."""
        if self.weights is None:
            return _load_model(DEFAULT_WEIGHTS_PATH, None)
        path = self.weights.expanduser()
        status = path.stat() if path.is_file() else None
        return _load_model(path.absolute(), status and (status.st_mtime_ns, status.st_size))

    @property
    def trained_on(self) -> str:
        """The space-separated names of the training corpora, including those of base models."""
        cards = list_card_lineage(self.model.card)
        names = (corpus["corpus"] for card in cards for corpus in card["corpora"])
        return " ".join(dict.fromkeys(names))

    def probabilities(self, document: Document) -> Float64Array:
        """Return the boundary probability of each gap, with shape (len(document) - 1,)."""
        return _predict_document(document, self.model)[BOUNDARY_OUTPUT]

    def explain_with_constraints(
        self, document: Document, segment_count: int | None, limits: DecodingConstraints
    ) -> Explanation:
        """Decode `document` under `limits`, with top-level probabilities as the prominence."""
        model = self.model
        outputs = _predict_document(document, model)
        limits = model.extend_constraints(limits, outputs)
        return self.decode_probabilities(outputs[BOUNDARY_OUTPUT], segment_count, limits)


@lru_cache(maxsize=4)
def _load_model(path: Path, file_version: object) -> LearnedModel:
    """Load `path`. `file_version` is only a cache key, so that a modified file is reloaded."""
    return LearnedModel.load_file(path)


@cache_stage
def _predict_document(document: Document, model: LearnedModel) -> Float64Array:
    """Return the boundary and top-level probabilities, with shape (2, gap_count)."""
    units = document.sentences
    tokens = tokenize_units(units, document.language, model.vocabulary.split_characters)
    model.vocabulary.replace_hashes(tokens.rows[:, WORD])
    with limit_blas_threads():
        probabilities = model.predict_probabilities(ModelInput.from_layout(tokens, document.layout))
    # There is no boundary between identical units, or in a document without a content word.
    units_differ = np.fromiter(map(str.__ne__, units[:-1], units[1:], strict=True), np.bool_)
    probabilities[BOUNDARY_OUTPUT] *= units_differ & (tokens.rows[:, SHAPE] <= CAPITALIZED).any()
    return probabilities
