"""The built-in segmenters and the functions that run any segmenter. Imports are lazy."""

from topicseg.segmenters.adapter import explain, segment, validate_request
from topicseg.segmenters.base import Explanation, Segmenter, System
from topicseg.segmenters.decoding import NO_CONSTRAINTS, DecodingConstraints, decode
from topicseg.segmenters.probabilistic import ProbabilisticSystem, ProbabilityDecoder
from topicseg.segmenters.registry import (
    DEFAULT_SYSTEM,
    SYSTEMS,
    TRIVIAL_SYSTEMS,
    create,
    parse_settings,
)
from topicseg.segmenters.trivial import EvenBoundaries, EveryBoundary, NoBoundary, RandomBoundaries
lazy from topicseg.segmenters.curve.f06 import F06, F06T
lazy from topicseg.segmenters.curve.f06c import F06C
lazy from topicseg.segmenters.curve.lcseg import LCseg
lazy from topicseg.segmenters.curve.texttiling import TextTiling, TextTilingStar
lazy from topicseg.segmenters.divisive.splitter import C99
lazy from topicseg.segmenters.embedding import C99Embed, CosineEmbed, KernelEmbed
lazy from topicseg.segmenters.learned import Learned
lazy from topicseg.segmenters.llm import LanguageModel
lazy from topicseg.segmenters.partition.multinomial import U00, BayesSeg
lazy from topicseg.segmenters.recurring import Recurring, RecurringEmbed
lazy from topicseg.segmenters.topics import TopicDiscovery, discover_topics
lazy from topicseg.segmenters.transformer import Transformer

__all__ = [
    "C99",
    "DEFAULT_SYSTEM",
    "F06",
    "F06C",
    "F06T",
    "NO_CONSTRAINTS",
    "SYSTEMS",
    "TRIVIAL_SYSTEMS",
    "U00",
    "BayesSeg",
    "C99Embed",
    "CosineEmbed",
    "DecodingConstraints",
    "EvenBoundaries",
    "EveryBoundary",
    "Explanation",
    "KernelEmbed",
    "LCseg",
    "LanguageModel",
    "Learned",
    "NoBoundary",
    "ProbabilisticSystem",
    "ProbabilityDecoder",
    "RandomBoundaries",
    "Recurring",
    "RecurringEmbed",
    "Segmenter",
    "System",
    "TextTiling",
    "TextTilingStar",
    "TopicDiscovery",
    "Transformer",
    "create",
    "decode",
    "discover_topics",
    "explain",
    "parse_settings",
    "segment",
    "validate_request",
]
