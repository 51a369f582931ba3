"""Linear topic segmentation. These names are the public interface; each loads on first use."""

lazy from topicseg.core import (
    Analyzer,
    Cue,
    Document,
    Example,
    Heading,
    Layout,
    Record,
    Segmentation,
    TopicsegError,
)
lazy from topicseg.experiments.evaluation import evaluate
lazy from topicseg.output.rendering import render
lazy from topicseg.pipeline import (
    Boundary,
    Pipeline,
    Segment,
    SegmentedText,
    chapters,
    segment_files,
    segment_text,
)
lazy from topicseg.segmenters import Segmenter

__version__ = "0.3.0"
__all__ = [  # noqa: RUF022 - in the order of docs/api.md
    "segment_text", "segment_files", "chapters", "render", "evaluate",
    "Pipeline", "SegmentedText", "Segment", "Boundary", "Cue",
    "Segmentation", "Document", "Layout", "Heading", "Record", "Example",
    "Segmenter", "Analyzer", "TopicsegError",
]  # fmt: skip
