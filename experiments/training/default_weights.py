"""Rebuild the default weights (`make train`). Arguments select some of: learned, recurring."""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from topicseg import conf, segmenters
from topicseg.experiments.training.recurring import fit_recurring, fit_recurring_embed
from topicseg.experiments.training.sampling import CorpusWeight
from topicseg.experiments.training.trainer import Recipe, train_model
from topicseg.segmenters.learned import DEFAULT_WEIGHTS_PATH
from topicseg.segmenters.learned.model import LearnedModel


def build_learned_weights() -> None:
    """Train `learned` as conf/training/learned.yaml specifies, and overwrite its weights."""
    config = yaml.safe_load((Path(conf.__file__).parent / "training/learned.yaml").read_bytes())
    corpora, recipe, changes = config["corpora"], config["recipe"], config["fine_tuning"]
    with TemporaryDirectory() as directory:
        corpus_weights = [CorpusWeight(name, **fields) for name, fields in corpora.items()]
        train_model(corpus_weights, base_path := Path(directory, "base.npz"), Recipe(**recipe))
        base_model = LearnedModel.load_file(base_path)
    corpus_weights = [
        replace(weight, **changes["corpora"].get(weight.corpus, {})) for weight in corpus_weights
    ]
    recipe |= changes["recipe"]
    train_model(corpus_weights, DEFAULT_WEIGHTS_PATH, Recipe(**recipe), base_model)


def build_recurring_weights() -> None:
    """Fit `recurring` and `recurring_embed`, and overwrite their weights."""
    directory = Path(segmenters.__file__).with_name("recurring")
    fit_recurring(directory / "recurring.json")
    fit_recurring_embed(directory / "recurring_embed.json")


if __name__ == "__main__":
    BUILDERS = {"learned": build_learned_weights, "recurring": build_recurring_weights}
    for build_weights in [BUILDERS[name] for name in sys.argv[1:] or BUILDERS]:
        build_weights()
