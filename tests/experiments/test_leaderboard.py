import shutil
import subprocess

import pandas as pd
import pytest

from topicseg import evaluate
from topicseg.corpus_builder.catalogue import CATALOGUE, PUBLISHED_SCORES
from topicseg.experiments.config import compose_config
from topicseg.experiments.evaluation.splits import DatasetSplit
from topicseg.experiments.studies import leaderboard, leaderboard_page, reproduce
from topicseg.experiments.studies.study import Study
from topicseg.experiments.training import recurring
from topicseg.runtime.filesystem import get_cache_directory

SMALL_RUN = ["catalogue=[tiage,stargazer]", "systems=[u00,even,none]", "slow=[]"]


@pytest.fixture
def in_process_jobs(monkeypatch):
    monkeypatch.setattr(leaderboard, "launch_jobs", lambda jobs, overrides: [job() for job in jobs])


def read_reproducible_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.name: path.read_bytes() for path in paths if path.stem != "speed"}


@pytest.mark.slow
def test_leaderboard_matches_evaluate_and_is_reproducible(
    reference_data, in_process_jobs, tmp_path
):
    directory = reproduce("leaderboard", tmp_path / "a", overrides=SMALL_RUN).parent
    scores = pd.read_csv(directory / "scores.csv", dtype={"count_given": str})
    row = scores.set_index(["corpus", "count_given", "system"]).loc["tiage", "false", "u00"]
    expected = evaluate("tiage", ["u00"], tune=True, cache=False).summary.iloc[0]
    for key in ("documents", "pk", "pk_low", "pk_pooled", "f1", "segments", "settings_tried"):
        assert row[key] == pytest.approx(expected[key], abs=1e-6)
    assert (row["parameters"], row["layout"]) == (expected["parameters"], "speakers")
    assert scores.query("corpus == 'tiage' and degenerate")["system"].unique().tolist() == ["none"]
    assert set(scores.query("corpus == 'stargazer'")["system"]) >= {"(coders)", "none"}

    shutil.rmtree(get_cache_directory("predictions"))
    rerun = reproduce("leaderboard", tmp_path / "b", overrides=SMALL_RUN).parent
    assert read_reproducible_files(rerun) == read_reproducible_files(directory)
    assert r"\label{tab:leaderboard-tiage}" in (directory / "corpora.tex").read_text()
    if shutil.which("pdflatex"):
        body = "".join(path.read_text() for path in directory.glob("*.tex"))
        (tmp_path / "all.tex").write_text(
            f"\\documentclass{{article}}\\begin{{document}}\n{body}\\end{{document}}"
        )
        subprocess.run(["pdflatex", "-halt-on-error", "all"], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_leaderboard_computes_only_added_system(reference_data, in_process_jobs, tmp_path, caplog):
    for systems in ("systems=[u00,none]", "systems=[u00,none,all]"):
        reproduce("leaderboard", tmp_path, overrides=["catalogue=[tiage]", systems, "slow=[]"])
    assert "reused 400 of 600 predictions" in caplog.text


def test_leaderboard_omits_system_without_its_extra(
    reference_data, in_process_jobs, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(leaderboard, "find_spec", lambda name: None)
    overrides = ["catalogue=[tiage]", "slow=[c99_embed,langchain]"]
    overrides.append("systems=[none,all,transformer]")
    report = reproduce("leaderboard", tmp_path, overrides=overrides).read_text(encoding="utf-8")
    assert "Left out of this run: c99_embed; langchain; transformer" in report
    assert 'pip install ".[embed]"' in caplog.text
    assert 'pip install ".[peers]"' in caplog.text
    assert 'pip install ".[transformer]"' in caplog.text


def test_leaderboard_runs_supervised_system_only_on_its_corpora(
    reference_data, in_process_jobs, tmp_path
):
    overrides = ["catalogue=[tiage,stargazer]", "systems=[none,all,even]", "slow=[]"]
    overrides.append("+supervised.even=[tiage]")
    directory = reproduce("leaderboard", tmp_path, overrides=overrides).parent
    assert set(pd.read_csv(directory / "scores.csv").query("system == 'even'")["corpus"]) == {
        "tiage"
    }
    assert set(pd.read_csv(directory / "speed.csv")["system"]) == {"none", "all"}


@pytest.mark.slow
def test_leaderboard_samples_only_named_corpora(reference_data, in_process_jobs, tmp_path):
    overrides = ["catalogue=[tiage,stargazer]", "systems=[learned,learned_tuned]", "slow=[u00]"]
    overrides += ["beside_slow=[none]", "sample.test=1"]
    directory = reproduce("leaderboard", tmp_path, overrides=overrides).parent
    scores = pd.read_csv(directory / "scores.csv")
    documents = scores.groupby("corpus")["documents"].min().to_dict()
    assert documents == {"stargazer": 1, "tiage": 100, "tiage_sample": 30}
    assert set(scores.query("in_training_domain")["corpus"]) == {"tiage"}
    assert scores.query("system == 'learned_tuned' and count_given").empty
    assert "tiage (30 documents)" in (directory / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("character_count", "expected"), [(0, 30), (10**6, 40)])
def test_sample_split_has_at_least_thirty_documents(records, character_count, expected):
    split = DatasetSplit.from_records("test", list(records(40)))
    assert len(list(leaderboard._sample_split(split, character_count))) == expected


@pytest.mark.parametrize(
    ("corpus", "trained_on", "expected"),
    [
        ("tiage_sample", "qmsum tiage", True),
        ("wikipedia-en-paragraphs", "wikipedia-en", True),
        ("wikipedia-levels", "wikipedia-levels-top train", True),
        ("manuals", "top-level dev", True),
        ("podcasts-de", "podcasts", False),
        ("wiki50", "nothing", False),
    ],
)
def test_is_trained_on_resolves_views_and_parts(corpus, trained_on, expected):
    assert leaderboard._is_trained_on(corpus, trained_on.split()) == expected


def test_leaderboard_config_names_training_corpora_of_recurring():
    names = compose_config(["experiment=leaderboard"]).training_corpora.recurring
    assert list(names) == ["english", "french", *recurring._GENRES]


def test_published_scores_have_unit_of_their_corpus():
    scores = [score for score in PUBLISHED_SCORES if score.corpus in CATALOGUE and score.unit]
    assert {score.unit == CATALOGUE[score.corpus].unit for score in scores} == {True}


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """A page whose corpora each have one Pk. `twin` equals `a`, and `a` was trained on tiage."""
    pks = {"wiki50": 0.1, "dialseg": 0.3, "tiage": 0.4, "choi": 0.7, "wiki50-all": 0.8}
    rows = [
        dict.fromkeys(leaderboard._COLUMNS, 1.0)
        | {"corpus": corpus, "system": system, "count_given": False, "tuned_on": "nothing"}
        | {"pk": pk + offset, "pk_pooled": pk + offset + 0.05, "degenerate": system == "none"}
        | {"in_training_domain": (system, corpus) == ("a", "tiage")}
        for corpus, pk in pks.items()
        for system, offset in {"a": 0, "twin": 0, "none": 0.1}.items()
    ]
    rows.append(rows[0] | {"system": "fitted", "pk": 0.05, "in_training_domain": True})
    config = {"untuned": [], "beside_published": ["a"]}
    config |= {"supervised": {"fitted": ["wiki50"]}, "beside_supervised": ["none"]}
    study = Study(config, tmp_path_factory.mktemp("page"), None, {})
    leaderboard_page.write_page(study, pd.DataFrame(rows), {"a": 1000}, [])
    return study


def test_page_separates_held_out_from_in_domain_mean(page):
    text = next(paragraph for paragraph in page.paragraphs if "Held out: Pk" in paragraph)
    rows = [[cell.strip(" *") for cell in line.split("|")] for line in text.splitlines()[2:4]]
    cells = [(row[1], row[2][:4], row[7][:4], row[11]) for row in rows]
    assert cells == [("a = twin", "20.0", "40.0", "0"), ("none", "30.0", "50.0", "5")]
    assert "Held out: wiki50, dialseg. In domain: tiage." in text


def test_page_lists_supervised_system_in_own_table(page):
    (text,) = (paragraph for paragraph in page.paragraphs if "fitted" in paragraph)
    rows = [[cell.strip(" *") for cell in line.split("|")] for line in text.splitlines()[2:4]]
    cells = [(row[1], row[2], row[3][:3]) for row in rows]
    assert cells == [("wiki50", "fitted", "5.0"), ("wiki50", "none", "20.")]


def test_page_matches_convention_of_published_scores(page):
    table = pd.read_csv(page.directory / "published.csv").set_index("system")
    assert table.loc["a", ["wiki50 (pooled)", "tiage (mean)"]].tolist() == pytest.approx(
        [0.15, 0.4]
    )
    assert table.loc["Def-DTS with GPT-4o (Lee et al. 2025)", "figure"].endswith("second-hand")
    assert not table.index.str.contains("CobSeg").any()
    assert "- CobSeg (2026): dialseg 1.0" in "".join(page.paragraphs)


def test_page_has_caveat_in_each_table_with_choi(page):
    for name in ("published.tex", "corpora.tex"):
        assert (page.directory / name).read_text().count("Choi is not unseen") == 1


@pytest.mark.slow
def test_leaderboard_runs_jobs_through_submitit(reference_data, tmp_path, capfd):
    overrides = ["catalogue=[tiage]", "systems=[none,all]", "slow=[]"]
    overrides.append("hydra/launcher=submitit_local")
    directory = reproduce("leaderboard", tmp_path / "été, 1", overrides=overrides).parent
    assert len(pd.read_csv(directory / "scores.csv")) == 4
    assert "tiage: done" not in capfd.readouterr().err  # submitit captures its jobs' output
