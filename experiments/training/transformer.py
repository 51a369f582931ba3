"""Train `transformer` on corpora, save it, and score it on their development documents."""

from collections.abc import Sequence
from pathlib import Path

from topicseg.corpus_builder.catalogue import Corpus
from topicseg.experiments.evaluation.prediction import RunOptions
from topicseg.experiments.evaluation.runner import run_system
from topicseg.experiments.evaluation.splits import Task
from topicseg.experiments.evaluation.tuning import SystemSpec
from topicseg.experiments.training.data import split_corpus
from topicseg.runtime.logging_setup import print_warning
from topicseg.segmenters.transformer import Transformer
from topicseg.segmenters.transformer.model import validate_model_path


def train_transformer(system: Transformer, corpora: Sequence[Corpus], output_path: Path) -> None:
    """Fit `system` on `corpora`, write it to `output_path`, and print each development Pk.

    The documents have the layout that their corpus's protocol allows, as in an evaluation.

    Raises:
        TopicsegError: A corpus has nothing to train on, training fails, or `output_path` is
            another kind of file or cannot be written.
    """
    validate_model_path(output_path)
    splits = {corpus: split_corpus(corpus) for corpus in corpora}
    trained = system.fit(
        corpus.as_shown(record) for corpus, (records, _) in splits.items() for record in records
    )
    trained.save(output_path, [corpus.name for corpus in corpora])
    for corpus, (_, dev_records) in splits.items():
        if dev_records:
            task = Task.from_records(corpus.name, list(map(corpus.as_shown, dev_records)))
            scores = run_system(SystemSpec(trained), task, RunOptions()).to_frame()
            print_warning(f"development Pk {corpus.name} {100 * scores['pk'].mean():.1f}")
