"""`evaluate` on other splits, in time, with invalid predictions, and tuned for any metric."""

import json
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest

from topicseg import Record, Segmentation, TopicsegError, evaluate
from topicseg.experiments.scoring import Conventions, score_files
from topicseg.formats import write_corpus
from topicseg.segmenters import F06

SPLITS = ["dev", "test"] * 4


def segment_periodically(document, step=5):
    return Segmentation.from_boundaries(range(step, len(document), step), len(document))


def segment_at(document, boundary="1"):
    """Cut once. `boundary` is a string, so that tuning tries only the values of its grid."""
    return [int(boundary), len(document) - int(boundary)]


def write_documents(path, lengths, sentences=None, **fields):
    sentences = tuple(sentences or (f"Sentence {index}." for index in range(sum(lengths))))
    records = [Record("", "en", sentences, Segmentation(lengths), **fields)] * len(SPLITS)
    write_corpus(
        [
            replace(record, id=f"d{index}", split=split)
            for index, (record, split) in enumerate(zip(records, SPLITS, strict=True))
        ],
        path,
    )
    return path


def write_predictions(path, lengths_by_id):
    lines = (json.dumps({"id": id, "segments": value}) for id, value in lengths_by_id.items())
    path.write_text("\n".join(lines))
    return path


def get_row(evaluation, system):
    return evaluation.summary.set_index("system").loc[system]


@pytest.fixture
def small_corpus(tmp_path):
    return write_documents(tmp_path / "small.jsonl", [4, 6])


def test_evaluate_scores_split_up_to_limit(small_corpus):
    evaluation = evaluate(small_corpus, ["u00"], split="dev", limit=3)
    assert list(evaluation.per_document.query("system == 'u00'")["document"]) == ["d0", "d2", "d4"]
    assert "split:dev|limit:3" in get_row(evaluation, "u00")["signature"]


def test_evaluate_never_tunes_on_scored_dev_split(small_corpus):
    evaluation = evaluate(small_corpus, ["u00"], split="dev", tune=True)
    assert get_row(evaluation, "u00")["tuned_on"] == "nothing"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "train"}, "the splits of 'small' are: dev, test"),
        ({"split": "dev", "folds": 2}, "omit `split` or `folds`"),
        ({"limit": 0}, "`limit` must be at least 1"),
        ({"on_invalid": "nocut"}, "Did you mean 'no-cut'"),
        ({"columns": ["purity"]}, "unknown name in `columns`"),
        ({"conventions": Conventions(timed=True)}, "`timed` requires `times`"),
        ({"metric": "pk_time"}, "requires a reference with `times`"),
        ({"metric": "pk_time", "tune": True}, "development documents: `metric`"),
    ],
)
def test_evaluate_rejects_invalid_options(small_corpus, options, message):
    with pytest.raises(TopicsegError, match=message):
        evaluate(small_corpus, ["u00"], **options)


def test_evaluate_names_split_option_for_dev_predictions(small_corpus, tmp_path):
    path = write_predictions(tmp_path / "mine.jsonl", {f"d{n}": [4, 6] for n in (0, 2, 4, 6)})
    with pytest.raises(TopicsegError, match='`split="dev"`'):
        evaluate(small_corpus, predictions=[path])
    assert get_row(evaluate(small_corpus, predictions=[path], split="dev"), "mine")["pk"] == 0


def test_evaluate_scores_invalid_predictions_as_one_segment(small_corpus, tmp_path):
    path = write_predictions(tmp_path / "mine.jsonl", {"d1": [4, 6], "d3": [4, 6], "d5": [0, 7]})
    with pytest.raises(TopicsegError, match=r"(?s)'d7'.*'d5'"):
        evaluate(small_corpus, predictions=[path])
    evaluation = evaluate(small_corpus, predictions=[path], on_invalid="no-cut")
    row = get_row(evaluation, "mine")
    assert (row["invalid_rate"], row["segments"]) == (0.5, 1.5)
    assert row["pk"] == pytest.approx(get_row(evaluation, "none")["pk"] / 2)
    assert evaluation.predictions["small", "mine"].count("\n") == 2
    assert "Invalid" in str(evaluation)


@pytest.mark.parametrize(
    ("metric", "expected"), [("pk", 31), ("f1", 3), ("f1_pooled", 3), ("misses", 3)]
)
def test_tuning_optimizes_metric(tmp_path, metric, expected):
    """A cut at 3 is exact but gains few windows; a cut at 31 is far nearer to the middle one."""
    corpus = write_documents(tmp_path / "corpus.jsonl", [3, 30, 27])
    evaluation = evaluate(
        corpus, {"mine": segment_at}, metric=metric, grid={"boundary": ["3", "31"]}
    )
    assert get_row(evaluation, "mine")["parameters"] == f"boundary={expected}"


def test_tuning_keeps_segment_count_within_bounds(tmp_path):
    """Boundaries are clustered, so that Pk prefers no cut to any period."""
    corpus = write_documents(tmp_path / "corpus.jsonl", [1] * 5 + [55])
    options = {"methods": {"mine": segment_periodically}, "grid": {"step": [40, 50, 60]}}
    bounded = evaluate(corpus, **options)
    assert 3 <= get_row(bounded, "mine")["segments"] <= 12
    assert not get_row(bounded, "mine")["degenerate"] and "too few" not in str(bounded)
    unbounded = evaluate(corpus, segment_bounds=False, **options)
    assert get_row(unbounded, "mine")["segments"] == 1
    assert get_row(unbounded, "mine")["degenerate"]
    assert "too few or too many segments: mine on corpus" in unbounded.table.caption


def test_evaluate_considers_trivial_baselines_for_best(small_corpus):
    evaluation = evaluate(small_corpus, {"mine": lambda document: [1] * 10})
    assert get_row(evaluation, "mine")["best"] in ("none", "even", "random")
    assert get_row(evaluation, "mine")["trained_on"] == "not known"


def test_evaluate_makes_titles_only_for_title_scores(tmp_path):
    sentences = ["Honey bees gather nectar."] * 4 + ["Steam trains need coal."] * 6
    corpus = write_documents(tmp_path / "c.jsonl", [4, 6], sentences, titles=("Bees", "Trains"))
    assert "title_rouge_l" not in evaluate(corpus, ["u00"]).summary
    row = get_row(evaluate(corpus, ["u00"], columns=["title_rouge_l"]), "u00")
    assert row["title_match_rate"] == 1 and row["title_rouge_l"] >= 0.4


@pytest.fixture
def recordings(tmp_path, cats, banks):
    """WebVTT files beside their chapter lists, and a user's chapters that are 2 or 40 s late."""
    for name in ("talks", "mine"):
        (tmp_path / name).mkdir()
    for minute, delay in [(2, 2), (3, 2), (4, 40)]:
        cues = (
            f"{t // 60:02}:{t % 60:02}.000 --> {t // 60:02}:{t % 60 + 9:02}.000\n"
            f"{cats if t < 60 * minute else banks}\n"
            for t in range(0, 420, 10)
        )
        (tmp_path / f"talks/t{minute}.vtt").write_text("\n".join(["WEBVTT\n", *cues]))
        (tmp_path / f"talks/t{minute}.txt").write_text(f"0:00 Cats\n{minute}:00 Banks\n")
        (tmp_path / f"mine/t{minute}.txt").write_text(f"0:00 Cat\n{minute}:{delay:02} Loans\n")
    return tmp_path


def test_evaluate_scores_chapter_files_in_time_as_score_does(recordings):
    paths = recordings / "talks", [recordings / "mine"]
    conventions = Conventions(timed=True)
    evaluation = evaluate(paths[0], ["u00"], paths[1], conventions=conventions)
    assert evaluation.metric == "pk_time"
    assert get_row(evaluation, "mine")["f1_collar"] == pytest.approx(2 / 3)
    assert get_row(evaluation, "u00")["pk_time"] == 0
    columns = ["pk_time", "f1_collar", "title_rouge_l", "pk"]
    expected = score_files(*paths, conventions)[columns].to_numpy()
    actual = evaluation.per_document.query("system == 'mine'")[columns].to_numpy()
    assert actual == pytest.approx(expected)
    evaluation.write(recordings / "out")
    saved = [recordings / "out/predictions/talks/mine.jsonl"]
    assert score_files(paths[0], saved, conventions)[columns].to_numpy() == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_evaluate_command_writes_timed_latex_table_that_compiles(recordings, topicseg):
    options = "--methods", "learned,u00", "--predictions", recordings / "mine", "--timed"
    run = topicseg("evaluate", recordings / "talks", *options, "--out", recordings / "out")
    assert run.status == 0, run.err
    assert {"learned", "u00", "mine"} < set(pd.read_csv(recordings / "out/summary.csv")["system"])
    assert "Pk (6 s)" in (recordings / "out/summary.tex").read_text()
    (recordings / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}\input{out/summary}\input{out/significance}"
        r"\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "paper.tex"]
    process = subprocess.run(command, cwd=recordings, capture_output=True, input=b"")
    assert process.returncode == 0, process.stdout


@pytest.mark.parametrize("on_invalid", ["error", "no-cut"])
def test_evaluate_and_score_name_split_of_predictions(records, tmp_path, on_invalid):
    dev, test = records(2)
    corpus, path = tmp_path / "splits.jsonl", tmp_path / "mine.jsonl"
    write_corpus([replace(dev, split="dev"), replace(test, split="test")], corpus)
    path.write_text(json.dumps({"id": dev.id, "segments": dev.reference.lengths}))
    message = "for the dev split, not the test split"
    with pytest.raises(TopicsegError, match=message):
        evaluate(corpus, predictions=[path], on_invalid=on_invalid)
    with pytest.raises(TopicsegError, match=message):
        score_files(corpus, [path], on_invalid=on_invalid)


def test_evaluate_isolates_builtin_system_from_user_who_modifies_its_scores(corpus):
    def overwrite_scores(document):
        F06().explain(document).scores[:] = 1
        return [len(document)]

    alone, after_user = (
        evaluate(corpus, methods | {"f06": F06()}, cache=False).summary.set_index("system")
        for methods in ({}, {"mine": overwrite_scores})
    )
    assert after_user.loc["f06", "segments"] == alone.loc["f06", "segments"]
