"""Parse a string into a `ParsedText`: detect its markup and language, and split it into units."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from topicseg.core.language import normalize_language_code
from topicseg.runtime.errors import TopicsegError, make_unknown_name_error
from topicseg.text.files import read_prefix, read_text
from topicseg.text.language import detect_language
from topicseg.text.markup.office import OFFICE_SUFFIXES
from topicseg.text.parsed_text import ParsedText
from topicseg.text.sentences import is_unpunctuated
from topicseg.text.transcripts import CueList, Transcript, json_cues
from topicseg.text.transcripts.caption_formats import detect_caption_reader
lazy from topicseg.text.markup.blocks import BlockSequence
lazy from topicseg.text.markup.html import parse_html
lazy from topicseg.text.markup.markdown import parse_markdown
lazy from topicseg.text.markup.plain import parse_plain_text
lazy from topicseg.text.transcripts.subtitles import is_subtitle_text, read_subtitles

MAX_CHARACTERS = 64_000_000
UNITS = ("sentence", "line", "paragraph")
# The parser of each markup. The lambdas defer the lazy imports until a parser is called.
MARKUPS: dict[str, Callable[[str], BlockSequence | CueList]] = {
    "plain": lambda source: parse_plain_text(_mask_ansi_colors(source)),
    "markdown": lambda source: parse_markdown(source),
    "html": lambda source: parse_html(source),
    "subtitles": lambda source: (detect_caption_reader(source) or _read_timed_lines)(source),
    "whisper": json_cues.read_json_cues,
}
_MARKUP_BY_SUFFIX = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".rmd", ".qmd", *OFFICE_SUFFIXES), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".srt", ".vtt", ".sbv", ".ass", ".ssa", ".smi"), "subtitles"),
}
_HTML_START = re.compile(r"\s*+(?:<\?xml[^>]*+>\s*+)?<(?:!doctype html|html|head|body)\b", re.I)
_HTML_TAG = re.compile(r"</\w++>|<(?:!|(?:article|br|div|h\d|main|p|section|table)\b)", re.I)
_MARKDOWN_PATTERNS = (
    re.compile(r"\n(?:#{1,6} \S|```)"),
    re.compile(r"\]\(https?://"),
    re.compile(r"\n\|? *+:?-++:? *+\| *+:?-[-:| ]*+\n"),  # a table's delimiter row
)
_ANSI_COLOR = re.compile(r"\x1b\[[\d;]{0,40}m")  # occurs in saved terminal output
# Avoids importing the subtitle reader for most texts.
_TIMING_FRAGMENT = re.compile(r"[:;>\d](?:(?<=[:;])\d\d|(?<=->)|(?<=\d) (?:[Mm]inu|[Ss]e[cgk]))")
_PREFIX_CHARS, _TIMING_PREFIX_CHARS = 20_000, 2000
_BYTE_ORDER_MARK = "\ufeff"
_SAMPLE_COUNT, _SAMPLE_CHARS = 10, 20_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextParser:
    """A parser for source texts. An option that is None is detected for each text.

    Attributes:
        language: An ISO 639 code.
        unit: One of `UNITS`.
        markup: A key of `MARKUPS`.
        strip_markup: Whether to replace the parsed text's source with its prose.
        keeps_source_order: Whether a transcript's units follow the source even if its cues are
            not in time order, so that their spans are contiguous.

    Raises:
        TopicsegError: `language`, `unit` or `markup` is unknown.
    """

    language: str | None = None
    unit: str | None = None
    markup: str | None = None
    strip_markup: bool = False
    keeps_source_order: bool = False

    def __post_init__(self) -> None:
        if self.unit not in (None, *UNITS):
            raise make_unknown_name_error("unit", self.unit, UNITS)
        if self.markup not in (None, *MARKUPS):
            raise make_unknown_name_error("markup", self.markup, MARKUPS)
        if self.language is not None:
            object.__setattr__(self, "language", normalize_language_code(self.language))

    def parse(self, source: str, id: str = "text") -> ParsedText:
        """Split `source` into units and return the parsed text.

        Args:
            source: The text, including its markup.
            id: The document's identifier. A file suffix in it is used to detect the markup.

        Raises:
            TopicsegError: `source` is empty, too long, malformed, or has no prose.
        """
        if not source.removeprefix(_BYTE_ORDER_MARK).strip():
            raise TopicsegError("it is empty; provide at least one sentence")
        markup = self._resolve_markup(source, id)
        content = self._parse_markup(source, markup)
        for warning in content.warnings if isinstance(content, Transcript) else ():
            logger.warning("%s: %s", id, warning)
        language = self.language or detect_language(content.prose)
        unit = self._resolve_unit(content.prose)
        units = content.split_units(language, unit)
        if not units.starts:
            cause = "only markup" + ", and no cue has speech" * isinstance(content, Transcript)
            remedy = "save the page after its scripts have run" if markup == "html" else "add text"
            raise TopicsegError(
                f"it holds {cause}; {remedy}, or segment the markup with `markup='plain'`"
            )
        is_single_unit = len(units.starts) == 1
        if is_single_unit and (line_count := len(content.split_units(language, "line").starts)) > 1:
            message = "%s is a single %s; `unit='line'` gives %d units"
            logger.warning(message, id, unit or "sentence", line_count)
        elif unit != self.unit and markup == "plain":
            logger.warning("%s has almost no sentence punctuation; using `unit='line'`", id)
        text = ParsedText(id, language, source, markup, unit or "sentence", units)
        return text.to_plain_text() if self.strip_markup else text

    def estimate_min_unit_count(self, source: str, id: str = "text") -> int:
        """Return a low estimate of the unit count of `source`, from evenly spaced samples.

        This lets a caller reject an oversized text without parsing it. `id` is as in `parse`.

        Raises:
            TopicsegError: `source` exceeds `MAX_CHARACTERS`.
        """
        step = len(source) // _SAMPLE_COUNT
        if step < 10 * _SAMPLE_CHARS:
            return 1
        markup = self._resolve_markup(source, id)
        gap_count = 0
        for start in range(0, step * _SAMPLE_COUNT, step):
            with suppress(TopicsegError):  # a sample of a transcript may contain no cue
                sample = self._parse_markup(source[start : start + _SAMPLE_CHARS], markup)
                units = sample.split_units(self.language or "en", self._resolve_unit(sample.prose))
                gap_count += max(0, len(units.starts) - 1)
        return max(1, int(0.8 * gap_count * step / _SAMPLE_CHARS))

    def _resolve_markup(self, source: str, id: str) -> str:
        """Return the configured or detected markup, after validating the length of `source`."""
        if len(source) > MAX_CHARACTERS:
            raise TopicsegError(
                f"it has {len(source):,} characters, and the limit is {MAX_CHARACTERS:,}; split it"
            )
        return self.markup or _detect_markup(_mask_byte_order_mark(source), id)

    def _parse_markup(self, source: str, markup: str) -> BlockSequence | Transcript:
        content = MARKUPS[markup](_mask_byte_order_mark(source))
        if not isinstance(content, CueList):
            return content
        return Transcript(content, len(source), self.keeps_source_order and not self.strip_markup)

    def _resolve_unit(self, prose: str) -> str | None:
        sample = prose[: _SAMPLE_COUNT * _SAMPLE_CHARS]
        return self.unit or ("line" if is_unpunctuated(sample) else None)


def is_transcript_file(path: Path, encoding: str | None) -> bool:
    """Return whether `path` is a transcript in JSON, CSV, XML, ASS or SAMI, and not other data.

    Raises:
        TopicsegError: `path` cannot be read, or cannot be decoded with `encoding`.
    """
    prefix = read_prefix(path, encoding)
    if not json_cues.FIRST_OBJECT.match(prefix):
        return detect_caption_reader(prefix) is not None
    is_complete = json_cues.decode_first_object(prefix)[0] is not None
    return json_cues.is_json_transcript(prefix if is_complete else read_text(path, encoding))


def _detect_markup(source: str, file_name: str) -> str:
    """Detect the markup by suffix, or else by content. A `.txt` file is never Markdown.

    A Markdown or office file is a transcript if it consists of timed turns.
    """
    suffix = PurePath(file_name).suffix.lower()
    markup = _MARKUP_BY_SUFFIX.get(suffix)
    if markup == "subtitles" or (markup != "markdown" and detect_caption_reader(source)):
        return "subtitles"
    if markup == "html" and _HTML_TAG.search(source):
        return markup
    has_timing = _TIMING_FRAGMENT.search(source, 0, _TIMING_PREFIX_CHARS)
    if markup != "markdown" and json_cues.is_json_transcript(source):
        return "whisper"
    if has_timing and is_subtitle_text(_mask_ansi_colors(source)):
        return "subtitles"
    if markup == "markdown":
        return markup
    if _HTML_START.match(source):
        return "html"
    prefix = "\n" + source[:_PREFIX_CHARS].replace("\r", "\n")
    if suffix != ".txt" and any(pattern.search(prefix) for pattern in _MARKDOWN_PATTERNS):
        return "markdown"
    return "html" if suffix != ".txt" and _HTML_TAG.match(prefix.lstrip()) else "plain"


def _read_timed_lines(source: str) -> CueList:
    return read_subtitles(_mask_ansi_colors(source))


def _mask_byte_order_mark(source: str) -> str:
    """Replace a leading byte-order mark with a line ending, preserving offsets."""
    return "\n" + source[1:] if source.startswith(_BYTE_ORDER_MARK) else source


def _mask_ansi_colors(source: str) -> str:
    """Replace ANSI color codes with spaces, preserving offsets."""
    return _ANSI_COLOR.sub(lambda code: " " * len(code[0]), source) if "\x1b" in source else source
