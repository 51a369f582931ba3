"""Turn Hydra's configs into corpora and other objects, so that the library never sees a config."""

import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from topicseg.analyzers import ANALYZERS, analyze_record
from topicseg.core import Example, Record, TopicsegError
from topicseg.core.document import SPLITS
from topicseg.corpus_builder import choi_style_corpus, two_source_corpus
from topicseg.corpus_builder.catalogue import CATALOGUE, open_corpus
from topicseg.experiments.evaluation.prediction import RunOptions
from topicseg.experiments.evaluation.splits import (
    DatasetSplit,
    Fold,
    build_fold,
    open_related_corpus,
)
from topicseg.formats import read_corpus
from topicseg.runtime.cache import compute_hash, get_or_compute
from topicseg.runtime.errors import make_unknown_name_error
from topicseg.runtime.logging_setup import track_progress
from topicseg.segmenters import SYSTEMS

type Config = dict[str, Any]
type CorpusLoader = partial[list[Record]]

_SYNTHETIC_CORPORA = {"two_source": two_source_corpus, "choi_style": choi_style_corpus}
_CORPUS_ALIASES = {"wiki": "wiki50-all", "dialogue": "dialseg", "file": MISSING}
_DEV_STRIDE = 3  # in a corpus without splits, every third document is for development


class _SharedRepository(dict[str, Any]):
    """The nodes of Hydra's store, which each composition would copy whole, but never modifies."""

    def __deepcopy__(self, memo: object) -> _SharedRepository:
        return self


def register_configs() -> None:
    """Register every system and corpus with Hydra, with the defaults of its Python signature.

    A file in conf/ takes precedence, and can include those defaults as `/_defaults: NAME`.
    """
    config_store = ConfigStore.instance()
    config_store.repo, store = _SharedRepository(config_store.repo), config_store.store
    paths = {name: name for name in CATALOGUE} | _CORPUS_ALIASES
    corpus_node = _build_node(load_corpus_split)
    groups = {
        "segmenter": {name: _build_node(system) for name, system in SYSTEMS.items()},
        "corpus": {name: corpus_node | {"path": path} for name, path in paths.items()},
    }
    for group, nodes in groups.items():
        for name, node in nodes.items():
            if not (files("topicseg.conf") / group / f"{name}.yaml").is_file():
                store(name, node, group=group)
    targets: dict[str, Any] = {**ANALYZERS, **_SYNTHETIC_CORPORA}
    for name, target in targets.items():
        store(name, _build_node(target), group="_defaults")


def _build_node(target: Callable[..., Any]) -> Config:
    return {"_target_": f"{target.__module__}.{target.__name__}"} | {
        key: MISSING if parameter.default is parameter.empty else parameter.default
        for key, parameter in inspect.signature(target).parameters.items()
    }


def escape_interpolation(text: object) -> str:
    """Escape each `${` in `text`, which a config would otherwise interpolate."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", str(text))


def compose_config(overrides: Sequence[str]) -> DictConfig:
    """Compose conf/config.yaml with `overrides`. Raises TopicsegError for an invalid one."""
    register_configs()
    with convert_hydra_errors(), hydra.initialize_config_module("topicseg.conf", version_base=None):
        return hydra.compose("config", list(overrides))


def resolve_config(config: DictConfig) -> Config:
    """Return `config` as plain containers. Raises TopicsegError for a missing value."""
    with convert_hydra_errors():
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return resolved


def bind_target(node: Mapping[str, Any]) -> partial[Any]:
    """Return the `_target_` of `node`, with the node's other keys bound as its arguments."""
    arguments = dict(node)
    try:
        target = hydra.utils.get_object(arguments.pop("_target_"))
    except ImportError as error:
        raise TopicsegError(str(error)) from error
    parameters = inspect.signature(target).parameters
    for key in arguments.keys() - parameters:
        raise make_unknown_name_error(f"setting of {target.__name__}", key, parameters)
    return partial(target, **arguments)


@contextmanager
def convert_hydra_errors() -> Iterator[None]:
    """Convert the errors of Hydra and OmegaConf to a one-line TopicsegError."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        message = str(error).partition("Config search path")[0].partition("    full_key")[0]
        raise TopicsegError(
            f"{' '.join(message.split())} (`python -m topicseg.experiments --help` lists the "
            "groups and keys; quote a value that contains commas, accents or brackets: "
            "\"key='value'\")"
        ) from error


def load_corpus_split(
    path: str,
    format: str | None = None,
    language: str | None = None,
    split: str | None = None,
    ids: str = "*",
) -> list[Record]:
    """Load one split of a corpus, sorted by id, with the layout that its protocol allows.

    Args:
        path: A file, a directory or a catalogue name.
        format: The format of `path`, if it should not be detected.
        language: A language code that overrides the documents' own.
        split: train, dev, test or all; by default, the first of dev, train and test that exists.
        ids: A shell pattern that the documents' ids must match.

    Raises:
        TopicsegError: The split does not exist, or no document is selected.
    """
    if split not in (None, "all", *SPLITS):
        raise make_unknown_name_error("split", split, ["all", *SPLITS])
    if format is not None and Path(path).exists():
        records = list(read_corpus(path, format, language))
        split = split or _choose_split({record.split for record in records})
    else:
        corpus = open_corpus(str(path), language)
        split = split or _choose_split(corpus.splits)
        if split == "dev" and "dev" not in corpus.splits and corpus.tune_on:
            raise TopicsegError(
                f"all of {corpus.name} is test data; tune on corpus={corpus.tune_on} instead"
            )
        stored_split = split if corpus.splits and split != "all" else None
        records = list(map(corpus.as_shown, corpus.records(stored_split)))
    matches = sorted((r for r in records if fnmatchcase(r.id, str(ids))), key=lambda r: r.id)
    selected = [
        record
        for index, record in enumerate(matches)
        if split in ("all", record.split or ("test" if index % _DEV_STRIDE else "dev"))
    ]
    if not selected:
        raise TopicsegError(f"{path}: no document matches ids={ids!r} and split={split}")
    return selected


def _choose_split(splits: Collection[str | None]) -> str:
    return next((split for split in ("dev", "train", "test") if split in splits), "all")


def load_fold(loader: CorpusLoader, split: str, records: Sequence[Record]) -> Fold:
    """Return the fold that scores `records` of `split`, and trains and tunes as `evaluate` does."""
    test, keywords = DatasetSplit.from_records(split, records), loader.keywords
    if split not in SPLITS:
        return Fold(test)
    if "path" in keywords and not keywords["format"]:
        corpus = open_corpus(str(keywords["path"]), keywords["language"])
        if corpus.splits:
            fold = build_fold(corpus, open_related_corpus(corpus), split)
            return Fold(test, fold.train, fold.dev)
    earlier = []
    for name in SPLITS[: SPLITS.index(split)]:
        with suppress(TopicsegError):  # the corpus has no such split
            earlier.append(DatasetSplit.from_records(name, loader(split=name)))
    return Fold(test, earlier[0], earlier[-1]) if earlier else Fold(test)


def analyze_records(records: Sequence[Record], options: RunOptions) -> dict[Record, Example]:
    """Analyze `records` with the analyzer of `options`. The terms are cached on disk."""

    def compute_examples() -> list[Example]:
        return [analyze_record(options.analyzer, r) for r in track_progress(records, "analyzing")]

    key = compute_hash(records), options.analyzer_key
    examples = get_or_compute("terms", key, compute_examples) if key[1] else compute_examples()
    return dict(zip(records, examples, strict=True))
