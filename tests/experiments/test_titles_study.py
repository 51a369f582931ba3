import json

import pandas as pd
import pytest

from topicseg.experiments.studies import reproduce


@pytest.mark.slow
def test_titles_study_scores_titles_and_chapters(cats, banks, tmp_path, monkeypatch):
    pytest.importorskip("yake")
    monkeypatch.chdir(tmp_path)
    document = {"id": 1, "split": "test", "sentences": [cats] * 10 + [banks] * 10}
    document |= {"segments": [10, 10], "titles": ["Trains", "Money > Mortgage loans"]}
    (tmp_path / "c.jsonl").write_text(json.dumps(document))
    overrides = ["titled=[c.jsonl]", "spoken=[c.jsonl]", "words_a_minute=50"]
    directory = reproduce("titles", tmp_path / "out", overrides=overrides).parent
    titles = pd.read_csv(directory / "titles.csv").set_index("titler")
    assert titles.loc["titles", ["sections", "hit"]].tolist() == [2, 0.5]
    assert pd.read_csv(directory / "chapters.csv")["pk"].tolist() == [0, 0, 0]
