import io
import json
import os
import re
import subprocess
import sys
import textwrap

import pytest

from topicseg.runtime import parallel
from topicseg.segmenters import SYSTEMS

FRENCH = "L’élève a rangé son cahier à l'école. " * 10 + "Le marché vend des œufs frais. " * 10


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="mes notes, été.txt"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def segment_to_json(topicseg):
    def segment_to_json(*arguments):
        run = topicseg("segment", *arguments, "--format", "jsonl")
        assert run.status == 0, run.err
        return [json.loads(line) for line in run.out.splitlines()]

    return segment_to_json


@pytest.fixture
def get_lengths(segment_to_json, write_file):
    return lambda content, *options: segment_to_json(write_file(content), *options)[0]["segments"]


@pytest.fixture
def two_topics(cats, banks):
    return [cats] * 10 + [banks] * 10


@pytest.fixture
def corpus(write_file, two_topics):
    fields = {"sentences": two_topics, "segments": [10, 10]}
    return write_file("".join(json.dumps({"id": n, **fields}) + "\n" for n in range(12)), "c.jsonl")


@pytest.mark.parametrize("layout", ["\n".join, " ".join, lambda s: textwrap.fill(" ".join(s), 30)])
def test_segment_ignores_line_wrapping(get_lengths, two_topics, layout):
    assert get_lengths(layout(two_topics)) == [10, 10]


def test_segment_returns_one_segment_without_topic_change(get_lengths, cats):
    assert get_lengths(cats) == [1]
    assert get_lengths("It is so. And then he was. Or not. " * 4) == [12]
    assert get_lengths(f"{cats} " * 40) == [40]


def test_segment_satisfies_segment_count(get_lengths, cats, banks):
    assert get_lengths(f"{cats} {banks}", "--segments", 2) == [1, 1]
    assert len(get_lengths(f"{cats} " * 9, "--segments", 7)) == 7


def test_segment_satisfies_max_units(get_lengths, cats):
    sizes = get_lengths(f"{cats} " * 12, "--max-units", 5)
    assert len(sizes) == 3
    assert max(sizes) <= 5


def test_segment_handles_chinese(get_lengths):
    assert get_lengths("小猫喜欢吃鱼和老鼠。" * 20 + "银行提高了贷款利率。" * 20) == [20, 20]


def test_segment_detects_french(segment_to_json, write_file):
    assert segment_to_json(write_file(FRENCH)) == segment_to_json(
        write_file(FRENCH), "--language", "FR-fr"
    )


def test_segment_splits_unpunctuated_text_at_lines(get_lengths, two_topics):
    assert get_lengths("\n".join(two_topics).lower().replace(".", "")) == [10, 10]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_segment_handles_encodings_and_line_ends(segment_to_json, write_file, encoding, line_end):
    text = textwrap.fill(FRENCH, 50).replace("\n", line_end)
    [result] = segment_to_json(write_file(text.encode(encoding)))
    assert result["segments"] == [10, 10]
    assert result["spans"] == [[0, text.index("Le")], [text.index("Le"), len(text)]]
    assert "".join(result["texts"]) == text


def test_segment_uses_encoding_option(segment_to_json, write_file):
    [result] = segment_to_json(
        write_file("Кошка спит на диване.".encode("koi8-r")), "--encoding", "koi8-r"
    )
    assert "Кошка" in result["keywords"][0]


def test_segment_reports_transcript_times(segment_to_json, topicseg, write_file, two_topics):
    cues = (
        f"{n + 1}\n00:{n:02}:00,000 --> 00:{n:02}:30,500\n{s}\n\n" for n, s in enumerate(two_topics)
    )
    path = write_file("".join(cues), "talk.srt")
    assert segment_to_json(path)[0]["times"] == [[0, 570.5], [600, 1170.5]]
    assert "00:10:00-00:19:30" in topicseg("segment", path).out


def test_segment_reads_text_or_corpus_from_stdin(segment_to_json, monkeypatch, corpus):
    for data, ids in [(FRENCH.encode("cp1252"), ["stdin"]), (corpus.read_bytes(), ["0", "1"])]:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert [result["id"] for result in segment_to_json("-")][:2] == ids


def test_segment_rejects_empty_stdin(topicseg, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    assert "error: standard input: it is empty" in topicseg("segment", "-").err


def test_segment_reads_directory_in_order_and_skips_non_text(topicseg, write_file, tmp_path, cats):
    for name, content in {
        "b/c.md": cats,
        "a.txt": cats,
        "d.png": b"\x89PNG\0",
        "e.txt": "",
    }.items():
        write_file(content, name)
    run = topicseg("segment", tmp_path)
    assert re.findall("=== (.*?):", run.out) == ["a.txt", "b/c.md"]
    assert re.search(r"d\.png.*\n.*e\.txt", run.err)


def test_segment_disambiguates_equal_file_names(segment_to_json, write_file, cats):
    paths = [write_file(cats, "a/x.txt"), write_file(cats, "b/x.txt")]
    assert [result["id"] for result in segment_to_json(*paths)] == [
        path.as_posix() for path in paths
    ]


def test_segment_output_can_be_scored(topicseg, corpus, write_file, two_topics, tmp_path):
    separator = "=" * 10
    choi = write_file(
        "\n".join([separator, *two_topics[:10], separator, *two_topics[10:], separator]),
        "choi/0.ref",
    )
    for reference in (corpus, choi, choi.parent):
        topicseg("segment", reference, "--out", tmp_path / "result.jsonl")
        run = topicseg("score", reference, tmp_path / "result.jsonl", "--format", "json")
        assert json.loads(run.out)[0]["pk"] == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_segment_output_is_independent_of_jobs(segment_to_json, corpus, monkeypatch, tmp_path):
    monkeypatch.setattr(parallel, "_SERIAL_SECONDS", 0.0)
    assert segment_to_json(corpus, "--jobs", 2, "--plot", tmp_path / "a.svg") == segment_to_json(
        corpus, "--jobs", 1
    )


def test_segment_warns_when_plot_omits_documents(topicseg, corpus, tmp_path):
    assert "first 8 of 12" in topicseg("segment", corpus, "--plot", tmp_path / "a.svg").err


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "été.txt: it is empty"),
        (" \r\n\t", [], "été.txt: it is empty"),
        (b"%PDF-1.7 text", [], "été.txt: .*(pdftotext|office)"),
        (bytes(range(256)), [], "été.txt: .*binary"),
        ("Cats purr. Banks lend.", ["--segments", 3], "2 units into 3 segments"),
        ("Cats purr.", ["--segments", 0], "1 or more"),
        ("Cats purr.", ["--method", "c98"], "Did you mean 'c99'"),
        ("Cats purr.", ["--method", "f06", "--set", "windw=3"], "Did you mean 'window'"),
        ("Cats purr.", ["--language", "qq"], "unknown language 'qq'"),
        ("Cats purr.", ["--encoding", "utf-9"], "check --encoding"),
        ("Cats purr.", ["--plot", "curve.doc"], r"curve.doc: .*\.png"),
        (
            "Cats purr.",
            ["--analyzer", "stems", "--spacy-model", "m"],
            "--spacy-model requires --analyzer pos",
        ),
    ],
)
def test_segment_rejects_invalid_input(topicseg, write_file, content, options, message):
    run = topicseg("segment", write_file(content), "--format", "html", *options)
    assert (run.status, run.out) == (2, "")
    assert re.search(message, run.err)


@pytest.mark.parametrize("option", ["--out", "--plot"])
def test_segment_rejects_output_that_is_an_input(topicseg, write_file, cats, option):
    path = write_file(cats, "notes.svg")
    for input_path in (path, path.parent):
        assert (
            "also an input" in topicseg("segment", input_path, option, path, "--format", "text").err
        )
    assert path.read_text() == cats


def test_segment_preserves_existing_output_on_failure(topicseg, write_file, tmp_path):
    out = write_file("earlier", "out.html")
    assert topicseg("segment", write_file("<!-- to do -->", "a.md"), "--out", out).status == 2
    assert out.read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_segment_skips_invalid_documents(topicseg, write_file, cats, tmp_path):
    for name, content in {"a.txt": cats, "b.md": "<!-- to do -->", "c.txt": cats}.items():
        write_file(content, f"notes/{name}")
    run = topicseg("segment", tmp_path / "notes", "--out", out := tmp_path / "out.jsonl")
    assert [json.loads(line)["id"] for line in out.read_text().splitlines()] == ["a.txt", "c.txt"]
    assert run.status == 2
    assert re.search(r"skipped .*b\.md: it holds only markup", run.err)
    assert "1 of 3 documents" in run.err


@pytest.mark.parametrize("command", ["segment", "topics"])
def test_commands_select_format_by_suffix(topicseg, write_file, cats, tmp_path, command):
    inputs = write_file(cats, "a.txt"), write_file(cats, "b.txt")
    for name in ("ch.vtt", "ch.csv", "ch.json"):
        assert topicseg(command, *inputs, "--out", tmp_path / name).status == 2
        assert not (tmp_path / name).exists()
    topicseg(command, inputs[0], "--out", tmp_path / "ch.JSON")
    assert json.loads((tmp_path / "ch.JSON").read_text())["id"] == "a.txt"


def test_segment_ignores_reference_structure_of_corpus(segment_to_json, write_file, two_topics):
    fields = {"id": 1, "sentences": two_topics, "segments": [7, 13], "paragraphs": [7, 13]}
    [result] = segment_to_json(
        write_file(json.dumps(fields | {"titles": ["X", "Y"]}), "c.jsonl"), "--method", "u00"
    )
    assert (result["segments"], result["headings"]) == ([10, 10], [[], []])
    assert not {"X", "Y"} & set(result["titles"])


def test_segment_help_lists_all_methods(topicseg):
    words = topicseg("segment", "--help").out
    assert set(SYSTEMS) <= set(re.findall(r"\w+", words))


@pytest.mark.parametrize(
    ("options", "heavy_modules"),
    [
        (["--help"], {"numpy", "multiprocessing", "threadpoolctl"}),
        (["--format", "markdown"], {"pandas", "matplotlib", "hydra", "topicseg.experiments"}),
    ],
)
def test_segment_avoids_heavy_imports(write_file, cats, options, heavy_modules):
    command = [sys.executable, "-X", "importtime", "-m", "topicseg", "segment", write_file(cats)]
    run = subprocess.run([*command, *options], capture_output=True, text=True, check=True)
    assert not heavy_modules & {line.split()[-1] for line in run.stderr.splitlines()}


def test_segment_filters_directory_by_patterns(segment_to_json, write_file, cats, tmp_path):
    for name in ("a.md", "b.md", "c.txt"):
        write_file(cats, name)
    assert [result["id"] for result in segment_to_json(tmp_path, "--exclude", "*.md")] == ["c.txt"]
    assert (
        len(segment_to_json(tmp_path, "--include", "*.md", "--exclude", "a*", "--max-chars", 20))
        == 1
    )


def test_segment_attaches_html_heading_and_strips_markup(segment_to_json, write_file, cats):
    page = write_file(
        f"<style>{'p { margin: 0 } ' * 40}</style><h1>Cats</h1><p>{cats}</p>", "a.html"
    )
    [raw] = segment_to_json(page, "--max-chars", 200)
    assert (raw["texts"], raw["prose"]) == ([f"Cats\n\n{cats}"], [f"Cats {cats}"])
    assert raw["titles"] == ["Cats"]
    [stripped] = segment_to_json(page, "--max-chars", 200, "--strip-markup")
    assert stripped["texts"] == [f"Cats\n\n{cats}"]


@pytest.mark.slow
def test_segment_compiles_kernels_once_on_first_run(write_file, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "code"), "NUMBA_DEBUG_CACHE": "1"}
    command = [sys.executable, "-m", "topicseg", "segment", write_file(FRENCH), "--format", "jsonl"]
    command += ["--jobs", "2"]  # one job starts no subprocess
    output = subprocess.check_output(command, env=environment, encoding="utf-8")
    assert '"segments": [10, 10]' in output
    assert "data loaded" in output  # kernels that the subprocess compiled
    assert len(list(tmp_path.rglob("*.nbc"))) == len(list(tmp_path.rglob("*.nbi")))


def test_segment_no_titles_omits_only_titles_and_keywords(segment_to_json, write_file, two_topics):
    path = write_file(" ".join(two_topics))
    [expected] = segment_to_json(path)
    del expected["titles"], expected["keywords"]
    assert segment_to_json(path, "--no-titles") == [expected]
