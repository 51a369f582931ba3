import re
from pkgutil import iter_modules

import pytest

from topicseg.cli import commands

COMMAND_NAMES = [module.name.replace("_", "-") for module in iter_modules(commands.__path__)]


def test_main_help_lists_every_command_once_with_segment_first(topicseg):
    listed_names = re.findall(r"^ +([a-z][\w-]+)  ", topicseg("--help").out, re.M)
    assert sorted(listed_names) == sorted(COMMAND_NAMES)
    assert listed_names[0] == "segment"


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_command_help_starts_with_usage(topicseg, name):
    run = topicseg(name, "--help")
    assert run.status == 0
    assert run.out.startswith(f"usage: topicseg {name} ")


def test_segment_help_groups_options_by_job(topicseg):
    groups = dict(re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", topicseg("segment", "-h").out, re.M))
    assert re.findall(r"--[\w-]+", groups["options"]) == ["--help"]
    assert "--overlap" in groups["chunk size"]
    assert list(groups)[-1] == "system"
