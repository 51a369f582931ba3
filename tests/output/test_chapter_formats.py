import io
import json
import re
import shutil
import subprocess
from html import unescape
from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from topicseg import TopicsegError, chapters, render, segment_text

SPECIAL_TITLES = ["a=b; #c \\ d", "<b>x</b> & y --> z", "[CHAPTER] é 猫 at 1:30\\"]


def make_chapters(titles):
    title_iterator = iter(titles)
    cues = [(0.5 + 1800.25 * n, 1800.25 * (n + 1), "Cats purr.", "A*a") for n in range(len(titles))]
    return chapters(cues, segment_count=len(titles), titler=lambda _: next(title_iterator))


def test_render_youtube_replaces_reserved_characters_and_truncates():
    lines = render(make_chapters([*SPECIAL_TITLES[1:], "long " * 30]), "youtube").splitlines()
    assert lines[:2] == ["0:00 ‹b›x‹/b› & y --› z", "30:00 [CHAPTER] é 猫 at 1.30\\"]
    assert lines[2] == "1:00:01 " + "long " * 13 + "long…"


def test_render_rejects_too_few_chapters_and_missing_times(cats):
    with pytest.raises(TopicsegError, match="YouTube needs 3"):
        render(make_chapters(["a", "b"]), "youtube")
    with pytest.raises(TopicsegError, match="no times"):
        render(segment_text(cats), "vtt")


def test_render_vtt_is_readable_by_webvtt_parser():
    webvtt = pytest.importorskip("webvtt")
    cues = webvtt.from_buffer(io.StringIO(render(make_chapters(SPECIAL_TITLES), "vtt")))
    assert [unescape(cue.raw_text) for cue in cues] == SPECIAL_TITLES
    assert (cues[1].start, cues[1].end) == ("00:30:00.750", "01:00:01.000")


def test_render_ffmetadata_is_readable_by_ffprobe(tmp_path):
    if not shutil.which("ffprobe"):
        pytest.skip("install FFmpeg to test its chapters")
    titles = [*SPECIAL_TITLES, "last"]
    (tmp_path / "chapters").write_text(
        render(make_chapters(titles), "ffmetadata"), encoding="utf-8"
    )
    command = ["ffprobe", "-show_chapters", "-of", "json", tmp_path / "chapters"]
    entries = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[
        "chapters"
    ]
    assert [entry["tags"]["title"].rstrip() for entry in entries] == titles
    assert [entry["start"] for entry in entries] == [0, 1800750, 3601000, 5401250]


def test_render_transcript_escapes_titles_and_speakers():
    html = MarkdownIt().render(render(make_chapters(SPECIAL_TITLES), "transcript"))
    assert "<h2>30:00 &lt;b&gt;x&lt;/b&gt; &amp; y --&gt; z</h2>" in html
    assert "<p><strong>A*a</strong> (1:00:01) Cats purr.</p>" in html


@given(
    st.lists(st.tuples(st.floats(1e-6, 200), st.floats(0, 30), st.text(max_size=90)), max_size=40),
    st.sampled_from([None, 0, 25, 300]),
)
def test_chapters_are_valid_unless_recording_is_too_short(steps, min_duration):
    starts = accumulate(step for step, _, _ in steps)
    cues = [
        (start, start + duration, f"x{words}")
        for start, (_, duration, words) in zip(starts, steps, strict=True)
    ]
    options = {"min_duration": min_duration, "language": "en"}
    entries = json.loads(render(chapters(cues, **options), "podcast"))["chapters"]
    assert all(a["endTime"] == b["startTime"] for a, b in pairwise(entries))
    shortest_duration = min((entry["endTime"] - entry["startTime"] for entry in entries), default=1)
    assert shortest_duration > (
        0 if len(entries) < 2 else (60 if min_duration is None else min_duration or 1e-3) - 1e-6
    )
    try:
        lines = render(chapters(cues, youtube=True, **options), "youtube").splitlines()
    except TopicsegError as error:
        assert "YouTube needs" in str(error)
        assert len(entries) < 3 or min_duration == 0
        return
    times = [re.fullmatch(r"(?:(\d+):)?(\d+):(\d\d) [^<>]{1,70}", line).groups(0) for line in lines]
    seconds = [3600 * int(h) + 60 * int(m) + int(s) for h, m, s in times]
    assert len(seconds) >= 3
    assert seconds[0] == 0
    assert all(later - earlier >= 10 for earlier, later in pairwise(seconds))


def test_render_transcript_credits_each_speaker_of_cue():
    result = chapters("WEBVTT\n\n00:00.000 --> 01:00.000\n<v Tom>Yes.</v> <v Ida>No.</v>\n", "none")
    assert result[0].speakers == ("Tom", "Ida")
    assert "**Tom** (0:00) Yes.\n\n**Ida** (0:00) No.\n" in render(result, "transcript")
