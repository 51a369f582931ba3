import json

import pytest

from topicseg import chapters
from topicseg.output.captions import format_timestamp


@pytest.fixture
def write_talk(tmp_path, cats, banks):
    def write_srt(cue_seconds, cue_count=20):
        def format_time(cue_index):
            return f"{format_timestamp(cue_index * cue_seconds)},000"

        cues = (
            f"{n + 1}\n{format_time(n)} --> {format_time(n + 1)}\n"
            f"{banks if n // 10 % 2 else cats}\n\n"
            for n in range(cue_count)
        )
        (tmp_path / "talk.srt").write_text("".join(cues))
        return tmp_path / "talk.srt"

    return write_srt


def list_durations(result):
    return [end - start for start, end in result.times]


def test_chapters_follow_topic_changes(topicseg, write_talk):
    lines = topicseg("chapters", write_talk(18, 40)).out.splitlines()
    assert [line.split()[0] for line in lines] == ["0:00", "3:00", "6:00", "9:00"]
    assert all(line.split()[1][0].isupper() for line in lines)


@pytest.mark.parametrize(("method", "expected_count"), [("none", 1), ("all", 60)])
def test_chapters_apply_only_default_min_duration(write_talk, method, expected_count):
    durations = list_durations(chapters(write_talk(6, 600), method))
    assert len(durations) == expected_count
    assert min(durations) >= 60
    assert sum(durations) == 3600


def test_chapters_prefer_long_pauses(cats):
    cues = [(10 * n + 8 * (n >= 17), 10 * n + 8 * (n >= 17) + 9, cats) for n in range(40)]
    assert chapters(cues).segmentation.lengths == (17, 23)


def test_chapters_satisfy_count_and_min_duration(write_talk):
    path = write_talk(18, 40)
    assert len(chapters(str(path), segment_count=20)) == 20
    assert min(list_durations(chapters(path.read_text(), min_duration=200))) >= 200


def test_chapters_satisfy_max_duration(topicseg, write_talk):
    run = topicseg("chapters", write_talk(18, 40), "--max-duration", 100, "--format", "jsonl")
    assert all(50 <= end - start <= 100 for start, end in json.loads(run.out)["times"])
    run = topicseg("chapters", write_talk(18, 40), "--max-duration", 12)
    assert (run.status, run.out) == (2, "")
    assert "--max-duration to 18" in run.err.replace("`", "")


def test_chapters_report_short_recording(topicseg, write_talk):
    run = topicseg("chapters", write_talk(6))
    assert (len(run.out.splitlines()), run.status) == (3, 0)
    assert "for 3 chapters of 60 s or more; using a minimum of 30 s" in run.err
    run = topicseg("chapters", write_talk(1))
    assert (run.out, run.status) == ("", 2)
    assert "20 s is too short" in run.err
    assert topicseg("chapters", write_talk(1), "--format", "vtt").out.count("-->") == 1


def test_chapters_select_format_by_suffix(topicseg, write_talk, tmp_path):
    prefixes = {
        "txt": "0:00 ",
        "vtt": "WEBVTT",
        "ffmeta": ";FFMETADATA1",
        "json": "{\n",
        "md": "# talk",
    }
    for suffix, prefix in (prefixes | {"jsonl": '{"id"'}).items():
        topicseg("chapters", write_talk(18, 40), "--out", out := tmp_path / f"out.{suffix}")
        assert out.read_text().startswith(prefix)
    fields = json.loads(out.read_text())
    assert (len(fields["titles"]), fields["headings"]) == (4, [[]] * 4)


def test_chapters_reject_invalid_input(topicseg, write_talk, tmp_path, cats):
    (tmp_path / "notes.txt").write_text(cats)
    (tmp_path / "other.srt").write_text(write_talk(18).read_text())
    for arguments, message in [
        ([tmp_path / "notes.txt"], "it has no times"),
        ([write_talk(18), tmp_path / "other.srt"], "holds one document"),
        ([write_talk(18), "--segments", 2], "YouTube needs 3"),
        (
            [write_talk(18), "--segments", 5, "--min-duration", 100],
            "too short for 5 chapters of 100 s",
        ),
        ([write_talk(18), "--min-duration", "nan"], "in seconds"),
        ([write_talk(18), "--out", tmp_path / "a.srt"], "does not write .srt"),
    ]:
        run = topicseg("chapters", *arguments)
        assert (run.status, run.out) == (2, "")
        assert message in run.err


def test_chapters_no_titles_numbers_chapters(topicseg, write_talk):
    lines = topicseg("chapters", write_talk(18, 30), "--no-titles").out.splitlines()
    assert lines == ["0:00 Chapter 1", "3:00 Chapter 2", "6:00 Chapter 3"]
