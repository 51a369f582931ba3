"""The docs' examples run, their links resolve, and the README's figures are current."""

import json
import os
import re
import runpy
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from topicseg.cli.commands import COMMAND_OVERVIEW
from topicseg.segmenters import SYSTEMS, Learned

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LINKED_PAGES = [*PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("results/**/*.md"))]
# One interpreter runs all blocks of a page in order, so that Python blocks share a namespace.
RUN_PAGE = """
import json, subprocess, sys
for language, code in json.loads(sys.argv.pop()):
    if language == "python":
        exec(code)
    else:
        subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
"""


def read_page(path):
    return path.read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples_run(page, tmp_path):
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name in ("metrics.py", "experiments.py", "conf.py"):
        (tmp_path / name).write_text("raise SystemExit('a file of the user was imported')")
    (tmp_path / "documents").mkdir()
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```$", read_page(page), re.M | re.S)
    process = subprocess.run(
        [sys.executable, "-c", RUN_PAGE, json.dumps(blocks)],
        cwd=tmp_path,
        env=os.environ | {"PATH": search_path},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr


def list_anchors(path):
    """Return the anchors that GitHub generates for the headings of a Markdown file."""
    prose = re.sub(r"^```.*?^```$", "", read_page(path), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", LINKED_PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page_links_and_anchors_resolve(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_page(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / (name or page.name)
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(link)
    assert broken_links == []


def test_readme_links_every_page():
    readme = read_page(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in readme] == []


def test_readme_matches_command_output_and_results():
    generated = runpy.run_path(ROOT / "docs/update_readme.py")["render_readme"]()
    assert read_page(ROOT / "README.md") == generated, "run `python docs/update_readme.py`"


@pytest.mark.parametrize("command", re.findall(r"^  (\S+)", COMMAND_OVERVIEW, re.M))
def test_command_options_are_documented(topicseg, command):
    options = re.findall(r"^  (--[\w-]+)", topicseg(command, "--help").out, re.M)
    documented_options = re.findall(r"--[\w-]+", "".join(map(read_page, PAGES)))
    assert options
    assert set(options) - set(documented_options) == set()


def test_model_card_lists_training_corpora():
    page = read_page(ROOT / "docs/learned.md")
    rows = re.findall(r"^\| `([\w-]+)` \| [\d,]+ \|.*`(\w+)` \|$", page, re.M)
    assert rows == [(entry["corpus"], entry["digest"]) for entry in Learned().model.card["corpora"]]


@pytest.mark.parametrize("name", SYSTEMS)
def test_system_parameters_are_documented(name):
    manual = "".join(
        read_page(ROOT / f"docs/{page}.md") for page in ("systems", "learned", "training")
    )
    assert [field.name for field in fields(SYSTEMS[name]) if f"`{field.name}`" not in manual] == []


def test_api_reference_matches_code():
    generated = subprocess.check_output([sys.executable, ROOT / "docs/write_api.py"], text=True)
    assert generated == read_page(ROOT / "docs/api.md"), "run `make api`"
