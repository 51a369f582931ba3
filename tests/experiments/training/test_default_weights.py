"""The recipe of the default model."""

from topicseg.experiments.training import default_weights
from topicseg.segmenters import Learned
from topicseg.segmenters.learned.model import list_card_lineage


def test_build_learned_weights_runs_the_recipes_of_the_default_model(monkeypatch):
    model, calls = Learned().model, []

    def record_call(corpus_weights, output_path, recipe, base_model=None):
        calls.append((recipe, base_model is not None))
        if output_path != default_weights.DEFAULT_WEIGHTS_PATH:
            model.save_file(output_path)

    monkeypatch.setattr(default_weights, "train_model", record_call)
    default_weights.build_learned_weights()
    assert calls == [
        (default_weights.Recipe(**card["recipe"]), card["from"] is not None)
        for card in reversed(list_card_lineage(model.card))
    ]
