"""Train or fine-tune a segmenter on your corpora.

  topicseg train mine.jsonl --from learned --out mine.npz
  topicseg segment notes.txt --method learned --set weights=mine.npz

  topicseg train mine.jsonl --method transformer --out mine.safetensors
  topicseg segment notes.txt --method transformer --set weights=mine.safetensors

The model is trained on each corpus's train split and scored on its dev split. The test split is
never read. If a corpus has no splits, every tenth document is held out for scoring.

learned requires the train extra. After an interruption, the same command resumes from the last
checkpoint. transformer requires the transformer extra.
"""

import argparse
from pathlib import Path
from typing import Any
lazy from dataclasses import fields
lazy from importlib.util import find_spec

from topicseg.cli.options import (
    add_encoding_argument,
    add_language_argument,
    add_settings_argument,
)
from topicseg.runtime.errors import TopicsegError, make_unknown_name_error
lazy from topicseg.corpus_builder.catalogue import open_corpus
lazy from topicseg.experiments.training.sampling import CorpusWeight
lazy from topicseg.experiments.training.trainer import Recipe, train_model
lazy from topicseg.experiments.training.transformer import train_transformer
lazy from topicseg.runtime.filesystem import validate_output_path, walk_directory
lazy from topicseg.segmenters import Learned, Transformer, parse_settings
lazy from topicseg.segmenters.transformer.model import TrainingParameters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `topicseg train` to `parser`."""
    parser.usage = "%(prog)s CORPUS... --out MODEL [options]"
    parser.add_argument(
        "corpora", metavar="CORPUS", nargs="+", help="a path, or a name in `topicseg corpora`"
    )
    model = parser.add_argument_group("model")
    add = model.add_argument
    add("--out", metavar="MODEL", type=Path, required=True, help="the model file to write")
    add(
        "--method",
        metavar="NAME",
        type=str.lower,
        choices=("learned", "transformer"),
        default="learned",
        help="learned (the default) or transformer",
    )
    add(
        "--from",
        metavar="MODEL",
        dest="base_model",
        help="a model file to fine-tune, or `learned` for the default model (default: a new model)",
    )
    add_settings_argument(model, "a hyperparameter, such as passes=4, or epochs=3 for transformer")
    inputs = parser.add_argument_group("input")
    add_language_argument(inputs)
    add_encoding_argument(inputs)


def run(arguments: argparse.Namespace) -> None:
    """Validate `arguments`, train the model, and print how to use it."""
    output_path, language, encoding = arguments.out, arguments.language, arguments.encoding
    if output_path.is_dir():
        raise TopicsegError(f"--out {output_path} is a directory; specify a file path")
    input_paths = [path for name in arguments.corpora for path in walk_directory(Path(name))]
    validate_output_path(output_path, input_paths)
    if arguments.method == "transformer":
        settings = _parse_hyperparameters(arguments.set, TrainingParameters)
        system = Transformer(weights=arguments.base_model, **settings)
        corpora = [open_corpus(name, language, encoding) for name in arguments.corpora]
        train_transformer(system, corpora, output_path)
    else:
        _train_learned(arguments)
    print(f"Use it with: --method {arguments.method} --set weights={output_path}")


def _train_learned(arguments: argparse.Namespace) -> None:
    if find_spec("torch") is None:
        raise TopicsegError('training needs PyTorch; in the checkout, run: pip install ".[train]"')
    recipe, base_model = Recipe(**_parse_hyperparameters(arguments.set, Recipe)), None
    if source := arguments.base_model:
        base_model = Learned(weights=None if source == "learned" else source).model
    corpora = list(map(CorpusWeight, arguments.corpora))
    train_model(corpora, arguments.out, recipe, base_model, arguments.language, arguments.encoding)


def _parse_hyperparameters(assignments: list[str], owner: Any) -> dict[str, Any]:
    """Parse the values of --set, whose keys must be fields of the dataclass `owner`."""
    settings, valid_keys = parse_settings(assignments), [field.name for field in fields(owner)]
    for key in settings.keys() - valid_keys:
        raise make_unknown_name_error("setting", key, valid_keys)
    return settings
