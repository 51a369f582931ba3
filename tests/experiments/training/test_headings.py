"""Labels derived from headings: levels and title words."""

from topicseg import Record, Segmentation
from topicseg.experiments.training.examples import UNKNOWN_LABEL, TrainingExample, hash_title_words
from topicseg.segmenters.learned.tokens import WORD, tokenize_units


def make_record(*sections):
    titles, levels = zip(*sections, strict=True)
    sentences, reference = ("Text.",) * len(titles), Segmentation([1] * len(titles))
    return Record("a", "en", sentences, reference, levels=levels, titles=titles)


def test_from_record_retains_complete_levels():
    example = TrainingExample.from_record(make_record(("", 0), ("Life", 1), ("Youth", 2)))
    assert example.levels.tolist() == [0, 1, 2]


def test_from_record_retains_only_lead_of_incomplete_levels():
    example = TrainingExample.from_record(make_record(("", 0), ("Life", 1), ("Legacy", None)))
    assert example.levels.tolist() == [0, UNKNOWN_LABEL, UNKNOWN_LABEL]


def test_hash_title_words_uses_innermost_heading_without_stop_words():
    hashes = hash_title_words(make_record(("", 0), ("Life > The end of empire", 1)))
    expected = tokenize_units(["end empire"], "en").rows[:, WORD]
    assert hashes.tolist() == [[0] * 4, [*expected, 0, 0]]
