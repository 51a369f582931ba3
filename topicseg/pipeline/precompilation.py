"""Compile the numba kernels in parallel, which shortens the first run after installation."""

from functools import partial

from topicseg.core import Document
from topicseg.pipeline.pipeline import Pipeline
from topicseg.runtime.jit import needs_compilation
from topicseg.runtime.parallel import run_concurrently
from topicseg.segmenters import Learned
from topicseg.segmenters.learned.features import describe_units

_WARM_UP_SENTENCES = ["Cats chase mice", "Banks raise rates"]


def precompile_kernels(pipeline: Pipeline) -> None:
    """Compile the kernels on two cores, if `pipeline` uses `learned` and they are not cached."""
    if isinstance(pipeline.segmenter, Learned) and needs_compilation(describe_units):
        run_concurrently(
            partial(_compile_pipeline_kernels, pipeline.titles), _compile_model_kernels
        )


def _compile_pipeline_kernels(titles: bool) -> None:
    list(
        Pipeline("none", language="en", max_units=1, titles=titles).segment_text(_WARM_UP_SENTENCES)
    )


def _compile_model_kernels() -> None:
    Learned().probabilities(Document.from_terms(map(str.split, _WARM_UP_SENTENCES)))
