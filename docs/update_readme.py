"""Regenerate the README's marked blocks and docs/example.png. A test fails if a block is stale."""

import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
README_PATH = ROOT / "README.md"
MEAN_SYSTEMS = ("learned", "u00", "bayesseg", "texttiling", "c99", "none")
SAMPLE_SYSTEMS = ("learned", "langchain", "llamaindex", "chonkie", "none")
PUBLISHED_SYSTEMS = ("BiLSTM", "CATS", "learned", "none")


def run_command(*arguments: str) -> str:
    """Return the standard output of `topicseg` with `arguments`, run at the project's root."""
    command = [sys.executable, "-m", "topicseg", *arguments]
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def format_session(arguments: str, output: str) -> str:
    """Return a Markdown code block with the command `topicseg` `arguments` and its `output`."""
    return f"```console\n$ topicseg {arguments}\n{output}```\n"


def format_table(frame: pd.DataFrame) -> str:
    """Return `frame`, whose index holds system names, as a Markdown table."""
    rows = [["system", *frame.columns], ["---", *["---:"] * frame.shape[1]], *frame.itertuples()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def read_leaderboard_table(
    heading: str, systems: Sequence[str], columns: Sequence[str]
) -> pd.DataFrame:
    """Return part of the leaderboard's first table after `heading`, without intervals or bold.

    A row is selected if its name starts with a word in `systems`, or with its `_tuned` variant.
    """
    page = (ROOT / "results/leaderboard/README.md").read_text(encoding="utf-8")
    table = re.findall(r"(?:^\|.*\n)+", page.split(f"\n## {heading}\n")[1], re.M)[0]
    lines = re.sub(r"\*\*|\\\[.*?\\\]", "", table).splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    frame = pd.DataFrame(rows, columns=header).set_index("System")
    mask = [name.split()[0].removesuffix("_tuned") in systems for name in frame.index]
    return frame.loc[mask, list(columns)]


def read_paper_table() -> pd.DataFrame:
    """Return our word-level Pk and the paper's, in percent, by system and language."""
    columns = {}
    for language, name in (("English", "table4_english"), ("French", "table3_french")):
        scores = pd.read_csv(ROOT / f"results/{name}.csv", index_col="system")
        scores = scores.dropna(subset="paper_pk")
        columns |= {language: scores["pk_words"], f"{language}, paper": scores["paper_pk"]}
    return (100 * pd.DataFrame(columns)).map("{:.1f}".format)


def build_blocks() -> dict[str, str]:
    """Return the current content of each marked block of the README, by name."""
    chapters = run_command("chapters", "docs/talk.vtt")
    output_lines = run_command("segment", "docs/example.txt").splitlines(keepends=True)
    segments = "".join(line for line in output_lines if "Segment" in line)
    pooled_columns = [f"{corpus} (pooled)" for corpus in ("wiki50", "cities", "elements")]
    tables = {
        "means": read_leaderboard_table("Means", MEAN_SYSTEMS, ["Held out: Pk", "In domain: Pk"]),
        "samples": read_leaderboard_table("Error against speed", SAMPLE_SYSTEMS, ["Held out: Pk"]),
        "published": read_leaderboard_table("Published figures", PUBLISHED_SYSTEMS, pooled_columns),
        "paper": read_paper_table(),
    }
    return {
        "chapters": format_session("chapters docs/talk.vtt", chapters),
        "segments": format_session("segment docs/example.txt | grep Segment", segments),
        **{name: format_table(table) for name, table in tables.items()},
    }


def render_readme() -> str:
    """Return the README with current content between each `<!-- NAME -->` and `<!-- /NAME -->`."""
    text = README_PATH.read_text(encoding="utf-8")
    for name, content in build_blocks().items():
        start_marker, end_marker = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        start, end = text.index(start_marker) + len(start_marker), text.index(end_marker)
        text = f"{text[:start]}\n{content}\n{text[end:]}"
    return text


if __name__ == "__main__":
    README_PATH.write_text(render_readme(), encoding="utf-8")
    run_command("segment", "docs/example.txt", "--plot", "docs/example.png")
