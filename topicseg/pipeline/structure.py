"""The preference for a boundary at each gap, from a document's headings and paragraphs."""

import numpy as np

from topicseg.core import Document
from topicseg.runtime.arrays import Float64Array
from topicseg.text.markup.blocks import find_overlong_paragraphs

# The preference for a boundary at each kind of gap. A topic shift scores about 1.
_AT_HEADING, _PER_HEADING_LEVEL, _AT_SHORT_SECTION, _IN_PARAGRAPH = 40.0, -3.0, -5.0, -20.0
_MIN_SECTION_WORDS = 15  # for a section to be a segment of its own, heading included


def score_structure(document: Document) -> Float64Array:
    """Return the preference for a boundary at each gap of `document`; shape (unit count - 1,)."""
    preference, paragraphs = np.zeros(len(document)), document.layout.paragraphs
    if paragraphs is not None and len(paragraphs) > 1:
        is_atomic = ~find_overlong_paragraphs(paragraphs)
        preference[is_atomic.repeat(paragraphs.lengths)] = _IN_PARAGRAPH
        preference[paragraphs.edges[1:] - 1] = 0
    levels = {heading.unit: heading.level for heading in reversed(document.layout.headings)}
    if not (units := sorted(levels.keys() - {0})):
        return preference[:-1]  # reading `word_offsets` would run a deferred analysis
    word_offsets = document.word_offsets[[*units, len(document), len(document)]].tolist()
    segment_start = 0  # the word offset of the latest heading that is a boundary
    for index, unit in enumerate(units):
        start, stop, next_stop = word_offsets[index : index + 3]
        # A short section merges with its subsection or the next short one, or else the previous.
        merges_forward = index + 1 < len(units) and (
            levels[units[index + 1]] > levels[unit]
            or next_stop - stop < _MIN_SECTION_WORDS <= next_stop - start
        )
        word_count = (word_offsets[-1] if merges_forward else stop) - start
        if min(start - segment_start, word_count) >= _MIN_SECTION_WORDS:
            preference[unit - 1] = _AT_HEADING + _PER_HEADING_LEVEL * min(levels[unit], 6)
            segment_start = start
        else:
            preference[unit - 1] = _AT_SHORT_SECTION
    return preference[:-1]
