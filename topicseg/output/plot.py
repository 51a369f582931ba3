"""The style of all figures, and plots of a system's curve or matrix with its boundaries."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import MaxNLocator

from topicseg.runtime.arrays import Float32Array
from topicseg.runtime.errors import add_error_context, make_unknown_name_error
from topicseg.runtime.filesystem import write_atomically
lazy from topicseg.pipeline.result import SegmentedText

# Okabe and Ito's color-blind-safe palette
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#999999"

_CURVE_COLOR, _SCORE_COLOR = COLOURS[:2]
_STYLE: Any = {
    "text.parse_math": False,  # `$x_1$` in a name is literal text
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "legend.frameon": False,
    "savefig.dpi": 130,
}
_MAX_LABELS = 25
_MIN_LABEL_CHARS, _AXIS_WIDTH_CHARS = 6, 110
_MAX_SEGMENTS = 150  # more are illegible
_MAX_MATRIX_ROWS = 1000
_IMAGE_FORMATS = sorted(set(FigureCanvasBase.get_supported_filetypes()) - {"pgf", "raw", "rgba"})


@contextmanager
def create_figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of `width` by `height` inches, and save it to `path` if the block succeeds."""
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path)


def validate_plot_path(path: Path) -> None:
    """Raise `TopicsegError` unless the suffix of `path` names a supported image format."""
    if path.suffix[1:].lower() not in _IMAGE_FORMATS:
        suffixes = [f".{name}" for name in _IMAGE_FORMATS]
        with add_error_context(path):
            raise make_unknown_name_error("image format", path.suffix, suffixes)


def save_plot(results: SegmentedText | Sequence[SegmentedText], path: Path | str) -> None:
    """Save a figure with one panel for each of `results`, in the format of the suffix of `path`.

    Raises:
        TopicsegError: The suffix is not an image format, or `path` cannot be written.
    """
    panels = [results] if isinstance(results, SegmentedText) else results
    validate_plot_path(Path(path))
    width, height = (11, 3.6) if panels[0].explanation.matrix is None else (7.5, 7)
    with create_figure(Path(path), width, height * len(panels)) as figure:
        for row, result in enumerate(panels, 1):
            draw(result, figure.add_subplot(len(panels), 1, row))


def draw(result: SegmentedText, axes: Axes) -> None:
    """Draw the similarity matrix of `result`, or else its curve, with its boundaries on `axes`."""
    if result.explanation.matrix is None:
        _draw_curve(result, axes)
    else:
        _draw_matrix(result, result.explanation.matrix, axes)
    title = _replace_missing_glyphs(f"{result.id[-60:]}: {result.summary}")
    axes.set_title(title, loc="left", parse_math=False)
    axes.set(xlim=(0, len(result.text) or 1), xlabel=f"{result.text.unit}s")
    if result.explanation.matrix is None and len(result) > _MAX_SEGMENTS:
        axes.set_xlim(0, result.segmentation.boundaries[_MAX_SEGMENTS - 1])
        axes.set_xlabel(f"{result.text.unit}s of the first {_MAX_SEGMENTS} segments")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_matrix(result: SegmentedText, matrix: Float32Array, axes: Axes) -> None:
    size, step = len(matrix), -(-len(matrix) // _MAX_MATRIX_ROWS)
    axes.imshow(matrix[::step, ::step], "Blues", extent=(0, size, size, 0))
    squares = [[(a, a), (a, b), (b, b), (b, a)] for a, b in result.segmentation.spans]
    axes.add_collection(PolyCollection(squares, fc="none", ec=_SCORE_COLOR, lw=1.5))
    axes.set_ylabel("darker is more alike; squares are segments")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_curve(result: SegmentedText, axes: Axes) -> None:
    explanation, transform = result.explanation, axes.get_xaxis_transform()
    boundaries = np.array(result.segmentation.boundaries, int)
    gaps = np.arange(1, len(result.text))
    _draw_segments(result, axes)
    scale = 1.0 if len(result) <= _MAX_LABELS else 0.5
    axes.vlines(boundaries, 0, 1, "#444444", lw=0.8 * scale, transform=transform, label="boundary")
    if result.curve is None:
        axes.set_yticks([])
    else:
        curve_name, values = result.curve
        axes.plot(gaps, values, color=_CURVE_COLOR, lw=1.3 * scale, label=curve_name)
        axes.margins(y=0.2)
        if curve_name == "probability":
            axes.set(ylim=(0, 1.2), yticks=np.linspace(0, 1, 5))
    if explanation.scores is not None:
        positions = boundaries if explanation.cohesion is None else gaps
        label = None if explanation.cohesion is None else explanation.score_name
        scores = explanation.scores[positions - 1]
        axes.plot(positions, scores, "o", c=_SCORE_COLOR, ms=5 * scale, label=label)
    if explanation.threshold is not None:
        axes.axhline(explanation.threshold, c=_SCORE_COLOR, ls="dashed", lw=1, label="threshold")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _draw_segments(result: SegmentedText, axes: Axes) -> None:
    """Draw each segment as a band in its topic's color, labelled with its title if that fits."""
    transform = axes.get_xaxis_transform()
    bands = [[(a, 0), (a, 1), (b, 1), (b, 0)] for a, b in result.segmentation.spans]
    topics = result.explanation.segment_topics
    colors = [COLOURS[topic % len(COLOURS)] for topic in topics] or ["none", GREY]
    shading = PolyCollection(bands, fc=colors, alpha=0.13, transform=transform)
    axes.add_collection(shading, autolim=False)
    titles = result.titles if len(result) <= _MAX_LABELS else ()
    for (start, stop), title in zip(result.segmentation.spans, titles, strict=False):
        width = int(_AXIS_WIDTH_CHARS * (stop - start) / len(result.text))
        if width >= _MIN_LABEL_CHARS and title == _replace_missing_glyphs(title):
            lines = textwrap.wrap(
                title, width, max_lines=2, placeholder="…", break_long_words=False
            )
            lines = [line if len(line) <= width else f"{line[: width - 1]}…" for line in lines]
            style = {"size": 9, "ha": "center", "va": "top", "parse_math": False}
            axes.text((start + stop) / 2, 0.98, "\n".join(lines), style, transform=transform)


def _replace_missing_glyphs(text: str) -> str:
    font = get_font(findfont(FontProperties()))
    return "".join(c if c.isprintable() and font.get_char_index(ord(c)) else "?" for c in text)
