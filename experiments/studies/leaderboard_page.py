"""The leaderboard's page, with its CSVs, LaTeX tables and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from topicseg.core import TopicsegError
from topicseg.corpus_builder.catalogue import CATALOGUE, PUBLISHED_SCORES, CatalogueEntry
from topicseg.experiments import tables
from topicseg.experiments.comparison import add_best_system_columns, compare
from topicseg.experiments.evaluation.prediction import NO_DATA
from topicseg.experiments.evaluation.splits import MAX_DEV_UNITS
from topicseg.experiments.plots.leaderboard import plot_leaderboard, plot_speed
from topicseg.experiments.scoring import CODERS_SYSTEM_NAME
from topicseg.experiments.studies.study import CHOI_CAVEAT, Study
from topicseg.experiments.tables import Column, Table, format_percent, make_metric_column
from topicseg.runtime.filesystem import write_text

SAMPLE_SUFFIX = "_sample"  # of the name of a corpus's sample
TUNED_SUFFIX = "_tuned"  # of the name of a system's second, tuned row
MIN_DOCUMENTS = 30  # of a sample

_HELD_OUT, _IN_DOMAIN, _NO_MEAN = _GROUPS = "Held out", "In domain", "In no mean"
_COLLAGE_CORPUS = "choi"
_INTRODUCTION = (
    "Each corpus's test split, under [its protocol](../../docs/corpora.md), with the number of "
    "segments unknown. Pk and WindowDiff (WD) are errors. Pk rewards making few cuts, so read it "
    "beside `none`, F1 and the number of segments. [scores.csv](scores.csv) has every figure, also "
    "with the number given, and each row's training data, tuning data, parameters and layout.",
    "Systems are tuned with [one budget](../../docs/comparing.md#tuning) on up to {units:,} units "
    "of development data, from which `even` and `random` take their length too. These keep their "
    "defaults: {untuned}.",
)
_MEANS_NOTE = (
    "A corpus is held out if no system here was trained on any of its splits, though its genre, "
    "such as Wikipedia, may be familiar. "
    "Each corpus counts once, and scores are in percent. The 95% interval resamples the corpora. "
    "p: two-sided paired t-test against the best Pk, with Holm's correction. Ratio: segments per "
    "reference segment. A system that cannot run on all the corpora of a mean has no figure."
)
_HEAT_MAP = (
    "Pk in percent; blue is better than making no cut. \\* Degenerate: under 0.3 times the "
    "reference's segments, or the inverse. † Converted or built for this project. "
    f"‡ {CHOI_CAVEAT} It counts in no mean, nor does a single document or a corpus's second view."
)
_SAMPLES = (
    "The systems on sentence embeddings and the splitters of LangChain, LlamaIndex and chonkie are "
    "too slow for every corpus. They ran only on samples of corpora with short documents: {sizes}. "
    "Every system of this table was tuned on the same sample of development documents. Its means "
    "cannot be compared with those above, and with so few corpora its intervals and tests say "
    "little: scores.csv has those of each sample."
)
_SUPERVISED = (
    "Supervised systems ({systems}) are trained anew on each corpus's training split, and run only "
    "on a few small corpora. They count in no mean. Scores are in percent."
)
_SPEED = (
    "Speed is in characters per processor second, at default settings, on {corpus}: from sentences "
    "to segments, with models loaded and no stored embedding ([speed.csv](speed.csv))."
)
_CORPUS_NOTE = (
    "Means over documents, in percent, with 95% bootstrap intervals. p: two-sided paired t-test "
    "against the best Pk, with Holm's correction. Given: with the number of segments given."
)
_MEASURES = ["pk", "windowdiff", "f1"]
_PK_BY_AVERAGING = frozendict(pooled="pk_pooled", mean="pk")
_SYSTEM_COLUMN = Column("system", "System")
_P_COLUMN = Column("p_vs_best", "p", tables.format_p_value)
_MEAN_COLUMNS = [
    Column("windowdiff", "WD", format_percent, "low"),
    make_metric_column("f1"),
    Column("ratio", "Ratio", tables.make_decimal_formatter(2)),
]


def get_entry(corpus: str) -> CatalogueEntry:
    """Return the catalogue entry of `corpus`, which may be the name of a sample."""
    return CATALOGUE[corpus.removesuffix(SAMPLE_SUFFIX)]


def get_base_name(corpus: str) -> str:
    """Return the name of the corpus of which `corpus` is a sample or a view, or else its own."""
    return get_entry(corpus).view_of or get_entry(corpus).name


def write_page(
    study: Study, scores: pd.DataFrame, speeds: Mapping[str, float], omitted: Sequence[str]
) -> None:
    """Write scores.csv and the report. `omitted` names the corpora and systems that did not run."""
    _write_scores(study, scores)
    is_sample = scores["corpus"].str.endswith(SAMPLE_SUFFIX)
    latex = (_build_corpus_table(r) for _, r in scores[~is_sample].groupby("corpus", sort=False))
    write_text(study.directory / "corpora.tex", "\n".join(map(tables.as_latex, latex)))

    is_supervised = scores["system"].isin(list(study.config["supervised"]))
    groups_by_row = _assign_groups(scores[~is_supervised])
    rows = scores.assign(group=groups_by_row, degenerate=scores["degenerate"].eq(True))
    is_shown = ~scores["count_given"] & (scores["system"] != CODERS_SYSTEM_NAME) & ~is_supervised
    full, samples = rows[is_shown & ~is_sample], rows[is_shown & is_sample]
    if full.empty:
        raise TopicsegError("`systems` has only supervised systems; add a baseline, such as none")
    untuned = [f"`{name}`" for name in study.config["untuned"] if name in set(rows["system"])]
    fields = {"untuned": ", ".join(untuned) or "no system", "units": MAX_DEV_UNITS}
    study.add_text("# Leaderboard", *(text.format(**fields) for text in _INTRODUCTION))
    if omitted:
        study.add_text(f"Left out of this run: {'; '.join(omitted)}.")

    means = {"Whole corpora": _build_means_table(full, "leaderboard")}
    study.add_text("## Means")
    study.add_table(means["Whole corpora"], "overview", with_csv=False)

    study.add_text("## By corpus")
    labelled = full.assign(corpus=full["corpus"].map(_format_corpus_label))
    groups = {name: labelled[full["group"] == name] for name in _GROUPS}
    path = study.add_figure("heatmap", "Pk by system and corpus")
    plot_leaderboard({name: group for name, group in groups.items() if len(group)}, path)
    study.add_text(f"{_HEAT_MAP} ([LaTeX](corpora.tex))")
    supervised = rows[is_supervised & ~scores["count_given"]]
    if len(supervised):
        study.add_text("## Trained on each corpus")
        baselines = full[full["system"].isin(study.config["beside_supervised"])]
        study.add_table(_build_supervised_table(supervised, baselines), "supervised", False)
    _add_published_scores(study, full)

    study.add_text("## Error against speed")
    if len(samples):
        sizes = samples.groupby("corpus", sort=False)["documents"].max()
        names = (f"{get_entry(str(name)).name} ({size} documents)" for name, size in sizes.items())
        study.add_text(_SAMPLES.format(sizes=", ".join(names)))
        means["Samples"] = _build_means_table(samples, "leaderboard-samples")
        study.add_table(means["Samples"], "samples", with_csv=False)
    speed_rows = [(system, round(speed)) for system, speed in speeds.items()]
    study.save_frame(pd.DataFrame(speed_rows, columns=["system", "characters_per_second"]), "speed")
    points = {
        f"{name}, {table.frame['group'].iloc[0].lower()}": table.frame.assign(
            speed=table.frame["first_system"].str.removesuffix(TUNED_SUFFIX).map(speeds)
        )
        for name, table in means.items()
    }
    plot_speed(points, study.add_figure("speed", "Mean Pk against speed"))
    study.add_text(_SPEED.format(corpus=full["corpus"].iloc[0]))


def _write_scores(study: Study, scores: pd.DataFrame) -> None:
    rounded = scores.round(6).astype({"settings_tried": "Int64"})
    for key in ("p_vs_best", "p_vs_none"):
        rounded[key] = scores[key].map(lambda p: float(f"{p:.3g}"))
    for key in ("count_given", "in_training_domain", "degenerate"):
        rounded[key] = scores[key].eq(True).map({True: "true", False: "false"})
    tables.write_csv(rounded, study.directory / "scores.csv")


def _format_corpus_label(corpus: str) -> str:
    is_collage = get_base_name(corpus) == _COLLAGE_CORPUS
    return corpus + "†" * (get_entry(corpus).source is None) + "‡" * is_collage


def _assign_groups(scores: pd.DataFrame) -> pd.Series:
    """Return the mean that each row counts in: in domain if any system trained on its corpus."""
    trained = set(scores.loc[scores["in_training_domain"], "corpus"].map(get_base_name))

    def select_group(corpus: str) -> str:
        entry = get_entry(corpus)
        if entry.view_of or entry.counts["test"].documents == 1 or entry.name == _COLLAGE_CORPUS:
            return _NO_MEAN
        return _IN_DOMAIN if entry.name in trained else _HELD_OUT

    return scores["corpus"].map(select_group)


def _merge_identical_systems(rows: pd.DataFrame) -> pd.DataFrame:
    """Retain the first of the systems that have equal scores on every corpus, named `a = b`."""
    names: dict[str, list[str]] = {}
    for system, scores in rows.groupby("system", sort=False):
        key = scores[["corpus", *_MEASURES, "segments"]].to_csv(index=False)
        names.setdefault(key, []).append(str(system))
    labels = {systems[0]: " = ".join(systems) for systems in names.values()}
    rows = rows.assign(first_system=rows["system"], system=rows["system"].map(labels))
    return rows.dropna(subset="system")


def _compute_means(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the means of the systems that ran on all corpora, by Pk, and those corpora."""
    system_counts = rows.groupby("corpus")["system"].transform("size")
    rows = rows[2 * system_counts > system_counts.max()]  # as where the embedding model is missing
    corpus_counts = rows.groupby("system")["corpus"].transform("size")
    rows = rows[corpus_counts == corpus_counts.max()]
    rows = rows.assign(ratio=rows["segments"] / rows["reference_segments"])
    systems = list(rows["system"].unique())
    by_corpus = rows[["system", "pk"]].assign(document=rows["corpus"], corpus="all")
    frame = add_best_system_columns(compare(by_corpus, systems, two_sided=systems), systems)
    means = rows.groupby("system")[[column.key for column in _MEAN_COLUMNS]].mean()
    frame = frame.join(means, "system").sort_values("pk", kind="stable").set_index("system")
    return frame, [get_entry(name).name for name in rows["corpus"].unique()]


def _build_means_table(rows: pd.DataFrame, label: str) -> Table:
    """Build the table of the held-out and in-domain means. The first one's keys have no prefix."""
    rows = _merge_identical_systems(rows)
    groups = [name for name in _GROUPS[:2] if name in set(rows["group"])] or [_NO_MEAN]
    frames, columns, notes = [], [_SYSTEM_COLUMN], []
    for group, prefix in zip(groups, ("", "second_"), strict=False):
        frame, corpora = _compute_means(rows[rows["group"] == group])
        frames.append(frame.add_prefix(prefix))
        pk_column = Column("pk", f"{group}: Pk", format_percent, "low", interval=True)
        group_columns = [pk_column, *[_P_COLUMN] * (not prefix), *_MEAN_COLUMNS]
        columns += [replace(column, key=prefix + column.key) for column in group_columns]
        notes.append(f"{group}: {', '.join(corpora)}.")
    totals = rows.groupby("system").agg({"first_system": "first", "degenerate": "sum"})
    frame = pd.concat(frames, axis=1).join(totals).reset_index().assign(group=groups[0])
    columns.append(Column("degenerate", f"Degenerate, of {rows['corpus'].nunique()}"))
    return Table(frame, " ".join([*notes, _MEANS_NOTE]), columns, label=label)


def _build_corpus_table(scores: pd.DataFrame) -> Table:
    is_given = scores["count_given"]
    given = scores.loc[is_given, ["system", *_MEASURES]]
    rows = scores[~is_given].merge(given, "left", "system", suffixes=("", "_given"))
    first = rows.iloc[0]
    columns = [_SYSTEM_COLUMN, make_metric_column("pk", interval=True), _P_COLUMN]
    columns += map(make_metric_column, ("pk_pooled", "windowdiff", "f1", "segments"))
    columns += [
        replace(column, key=f"{column.key}_given", title=f"{column.title}, given")
        for column in map(make_metric_column, _MEASURES)
    ]
    tuned_on = rows["tuned_on"][rows["settings_tried"] > 0].mode()
    caption = (
        f"{first['corpus']}. Test documents: {first['documents']}, of "
        f"{first['reference_segments']:.1f} segments on average. Protocol: {first['protocol']}. "
        f"Layout seen: {first['layout']}. Tuned on: {next(iter(tuned_on), NO_DATA)}. {_CORPUS_NOTE}"
    )
    if get_base_name(first["corpus"]) == _COLLAGE_CORPUS:
        caption += f" {CHOI_CAVEAT}"
    return Table(rows, caption, columns, label=f"leaderboard-{first['corpus']}")


def _build_supervised_table(supervised: pd.DataFrame, baselines: pd.DataFrame) -> Table:
    """Build the table of the `supervised` rows, each followed by the `baselines` of its corpus."""
    rows = pd.concat([supervised, baselines[baselines["corpus"].isin(supervised["corpus"])]])
    columns = [Column("corpus", "Corpus"), _SYSTEM_COLUMN, make_metric_column("pk", interval=True)]
    columns += map(make_metric_column, ("windowdiff", "f1", "segments"))
    caption = _SUPERVISED.format(systems=", ".join(supervised["system"].unique()))
    frame = rows.sort_values("corpus", kind="stable", ignore_index=True)
    return Table(frame, caption, columns, group_by="corpus", label="leaderboard-supervised")


def _add_published_scores(study: Study, rows: pd.DataFrame) -> None:
    """Add each published Pk: beside ours if its convention is known, and else in a list."""
    published = pd.DataFrame(PUBLISHED_SCORES)
    published = published[published["corpus"].isin(rows["corpus"]) & (published["metric"] == "pk")]
    if published.empty:
        return
    study.add_text("## Published figures")
    is_known = published["averaging"].notna()
    if is_known.any():
        ours = rows[rows["system"].isin(study.config["beside_published"])]
        study.add_table(_build_published_table(ours, published[is_known]), "published")
    items = [
        f"- {system}{', second-hand' * bool(scores['second_hand'].any())}: "
        + ", ".join(f"{c} {format_percent(v)}" for c, v in scores[["corpus", "value"]].to_numpy())
        for system, scores in published[~is_known].groupby("system", sort=False)
    ]
    if items:
        study.add_text(
            "We do not know whether these are pooled or means, so none of ours stands beside them:",
            "\n".join(items),
        )


def _build_published_table(ours: pd.DataFrame, published: pd.DataFrame) -> Table:
    conventions = published[["corpus", "averaging"]].drop_duplicates()
    ours = ours.merge(conventions).assign(figure="ours")
    ours["value"] = [row[_PK_BY_AVERAGING[row["averaging"]]] for row in ours.to_dict("records")]
    figures = published["second_hand"].map({False: "published", True: "published, second-hand"})
    rows = pd.concat([published.assign(figure=figures), ours])
    rows["column"] = rows["corpus"] + " (" + rows["averaging"] + ")"
    frame = rows.pivot_table("value", ["system", "figure"], "column", sort=False)
    notes = [
        "Pk in percent. In each column all figures are pooled over the windows of all documents, "
        "or all are means over documents. Published figures are copied, not rerun; a second-hand "
        "one was not read in its paper."
    ]
    for (source, note), scores in published.groupby(["source", "note"], sort=False):
        notes.append(f"{', '.join(scores['corpus'].unique())} ({source}): {note}")
    if _COLLAGE_CORPUS in set(published["corpus"]):
        notes.append(CHOI_CAVEAT)
    columns = [_SYSTEM_COLUMN, Column("figure", "Figure")]
    columns += [  # Choi has no bold figure, since its best published one is a range, in a note
        Column(name, name, format_percent, None if name.startswith(_COLLAGE_CORPUS) else "low")
        for name in frame.columns
    ]
    return Table(frame.reset_index(), " ".join(notes), columns)
