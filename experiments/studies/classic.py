"""Three small studies of the classic systems: ablations, Choi's benchmark and the Stargazer."""

from dataclasses import replace
from statistics import fmean

import pandas as pd

from topicseg.analyzers import create_analyzer
from topicseg.core import Layout
from topicseg.corpus_builder.catalogue import open_corpus
from topicseg.corpus_builder.catalogue.protocols import MIN_JUDGE_COUNT
from topicseg.experiments.comparison import compare
from topicseg.experiments.config import Config, bind_target
from topicseg.experiments.evaluation import build_stored_spec
from topicseg.experiments.evaluation.runner import run_systems
from topicseg.experiments.evaluation.splits import Task
from topicseg.experiments.evaluation.tuning import SystemSpec
from topicseg.experiments.studies.study import (
    BRIEF_COLUMNS,
    CHOI_CAVEAT,
    COUNT_GIVEN_SUFFIX,
    Study,
    add_count_given,
    score_systems,
)
from topicseg.experiments.tables import (
    Column,
    Table,
    format_percent,
    make_decimal_formatter,
    pivot_by_column,
)
from topicseg.runtime.logging_setup import track_progress
from topicseg.segmenters import F06
from topicseg.segmenters.registry import create_systems

_ABLATION_COLUMNS = {
    "f06_pk": ("F06", format_percent),
    "f06t_pk": ("F06T", format_percent),
    "purity": ("purity", make_decimal_formatter(3)),
}


def run_ablations(study: Study) -> None:
    """Score each choice that Ferret 2007 leaves open, on the development corpora."""
    seeds = {f"corpus seed {seed}": {"corpus": {"seed": seed}} for seed in study.config["seeds"]}
    corpora = study.fetch_corpora()
    frames = (
        _score_variant(study, corpus, name, variant)
        for name, variant in track_progress((study.config["variants"] | seeds).items(), "ablations")
        for corpus in corpora
    )
    scores = study.save_frame(pd.concat(frames), "scores")
    corpus_means = [
        rows.groupby("variant", sort=False)[list(_ABLATION_COLUMNS)].mean().add_prefix(f"{corpus}_")
        for corpus, rows in scores.groupby("corpus", sort=False)
    ]
    means = pd.concat(corpus_means, axis=1)
    means.loc["mean over the seeds"] = means.loc[list(seeds)].mean()
    means.loc["deviation over the seeds"] = means.loc[list(seeds)].std()
    columns = [Column("variant", "Variant")] + [
        Column(f"{corpus}_{key}", f"{corpus.title()} {title}", formatter)
        for corpus in corpora
        for key, (title, formatter) in _ABLATION_COLUMNS.items()
    ]
    caption = (
        "Pk over sentences, in percent, and topic purity, on the development corpora. Each row "
        "changes one thing from the defaults."
    )
    study.add_text("# Ablations")
    study.add_table(Table(means.reset_index(), caption, columns), "ablations")


def _score_variant(study: Study, corpus: str, name: str, variant: Config) -> pd.DataFrame:
    analyzer = create_analyzer(variant["analyzer"]) if "analyzer" in variant else study.analyzer
    examples = study.load_examples(corpus, "dev", analyzer, **variant.get("corpus", {}))
    systems = create_systems(["f06", "f06t"], variant.get("settings", {}))
    specs = {system: SystemSpec(segmenter) for system, segmenter in systems.items()}
    options = replace(study.options, analyzer=analyzer, score_topics=True).replace_examples(
        examples
    )
    results = run_systems(specs, Task.from_records(corpus, list(examples)), options)
    study.results += results.values()
    f06, f06t = (results[system].to_frame(variant=name, corpus=corpus) for system in specs)
    rows = f06[["variant", "corpus", "document"]]
    return rows.assign(f06_pk=f06["pk"], f06t_pk=f06t["pk"], purity=f06t["purity"])


def run_choi(study: Study) -> None:
    """Score Choi's four ranges beside the published figures, which count words."""
    results = score_systems(study, add_count_given(study.fetch_corpora()))
    study.add_text("# Choi's benchmark", study.config["introduction"])
    for mode, suffix in {"unknown": "", "given": COUNT_GIVEN_SUFFIX}.items():
        ranges = {corpus + suffix: corpus.removeprefix("choi_") for corpus in study.corpora}
        scores = results.select_scores(ranges, BRIEF_COLUMNS)
        summary = compare(scores.assign(corpus=scores["corpus"].map(ranges)))
        frame = pivot_by_column(summary, "corpus", ["pk_words", "windowdiff_words", "pk"])
        frame["all_pk_words"] = frame["system"].map(scores.groupby("system")["pk_words"].mean())
        published = pd.DataFrame.from_dict(study.config["published"][mode], orient="index")
        frame = frame.join(published.add_prefix("published_"), "system")
        columns = [Column("system", "System")]
        for name in [*ranges.values(), "all"]:
            columns.append(Column(f"{name}_pk_words", name, format_percent, "low"))
            columns.append(Column(f"published_{name}", "published", lambda pk: f"{100 * pk:g}"))
        caption = (
            f"Pk over words, in percent, with the number of segments {mode}. F06 and F06T have a "
            f"window of {F06().window} sentences a side; their paper does not give its own. "
            f"{CHOI_CAVEAT}"
        )
        study.add_text(f"## Count {mode}")
        study.add_table(Table(frame, caption, columns), f"count_{mode}")


def run_stargazer(study: Study) -> None:
    """Score TextTiling, and each of Hearst's seven judges, against the judges' consensus."""
    (record,) = open_corpus("stargazer").records()
    judges, gap_count = record.references, record.reference.size - 1
    reference_count = len(record.reference.boundaries)
    boundary_count = round(fmean(len(judge.boundaries) for judge in judges.values()))
    systems = {
        name: SystemSpec(bind_target(node)(), segment_count=boundary_count + 1)
        for name, node in study.config["readings"].items()
    }
    judge_specs = {f"judge {name}": build_stored_spec({record.id: judges[name]}) for name in judges}
    task = Task.from_records("stargazer", [replace(record, references={}, layout=Layout())])
    results = run_systems(systems | judge_specs, task, study.options)
    study.results += (results[name] for name in systems)
    scores = {
        row: [fmean(results[n].columns[key][0] for n in names) for key in ("precision", "recall")]
        for row, names in ({name: [name] for name in systems} | {"judges": [*judge_specs]}).items()
    }
    scores["random"] = [reference_count / gap_count, boundary_count / gap_count]  # expected values
    frame = pd.DataFrame(
        [(name, *values, *study.config["published"][name]) for name, values in scores.items()],
        columns=["system", "precision", "recall", "published_precision", "published_recall"],
    )
    titles = ("Precision", "Recall", "Hearst's precision", "Hearst's recall")
    columns = [Column("system", "System")] + [
        Column(key, title, make_decimal_formatter(2))
        for key, title in zip(frame.columns[1:], titles, strict=True)
    ]
    caption = (
        f"Against the {reference_count} of {gap_count} paragraph breaks that {MIN_JUDGE_COUNT} "
        f"or more of the {len(judges)} judges marked. Each system gives its {boundary_count} best "
        "gaps, the judges' mean. A judge's own marks count towards the reference."
    )
    study.add_text("# TextTiling on the Stargazer article", study.config["introduction"])
    study.add_table(Table(frame, caption, columns), "stargazer")
