"""Readers and writers for corpora, predictions and codings."""

from topicseg.formats.corpus import corpus_format, read_corpus, write_corpus
lazy from topicseg.formats.codings import read_codings
lazy from topicseg.formats.predictions import SegmentationRecord, count_words, read_segmentations

__all__ = [
    "SegmentationRecord",
    "corpus_format",
    "count_words",
    "read_codings",
    "read_corpus",
    "read_segmentations",
    "write_corpus",
]
