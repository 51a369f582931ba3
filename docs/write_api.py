"""Print api.md from the code: `make api`. A test fails if the page differs."""

import ast
import inspect
import textwrap
from itertools import pairwise

import topicseg

INTRODUCTION = """# Python reference

Every name that `import topicseg` offers, besides `__version__`. `make api` writes this page from
the code. The [systems](systems.md), [metrics](metrics.md) and [file formats](corpora.md) are in
`topicseg.segmenters`, `topicseg.metrics` and `topicseg.formats`.
"""


def format_signature(function: ast.FunctionDef) -> str:
    arguments = ast.unparse(function.args).removeprefix("self").removeprefix("cls").lstrip(", ")
    is_property = any("property" in ast.unparse(decorator) for decorator in function.decorator_list)
    returned = ast.unparse(function.returns) if function.returns else "None"
    return function.name + (f": {returned}" if is_property else f"({arguments}) -> {returned}")


def format_members(body: list[ast.stmt]) -> list[str]:
    lines = []
    for node, next_node in pairwise([*body, ast.Pass()]):
        if isinstance(node, ast.AnnAssign):
            name = f"{ast.unparse(node.target)}: {ast.unparse(node.annotation)}"
            docstring = ast.literal_eval(next_node.value) if isinstance(next_node, ast.Expr) else ""
        elif isinstance(node, ast.FunctionDef):
            name, docstring = format_signature(node), ast.get_docstring(node) or ""
        else:
            continue
        if not name.startswith("_") or name.startswith("__init__"):
            lines.append(" ".join([f"- `{name}`", *docstring.split()]))
    return lines


def format_section(name: str) -> str:
    (node,) = ast.parse(inspect.getsource(getattr(topicseg, name))).body
    assert isinstance(node, ast.FunctionDef | ast.ClassDef)
    parts = [f"## `{name}`", ast.get_docstring(node)]
    if isinstance(node, ast.ClassDef):
        parts.append("\n".join(format_members(node.body)))
    else:
        wrapped = textwrap.fill(format_signature(node), 100, subsequent_indent="    ")
        parts.insert(1, f"```text\n{wrapped}\n```")
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    print(INTRODUCTION, *map(format_section, topicseg.__all__), sep="\n", end="")
