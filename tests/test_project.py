"""The docs' examples, the command, and the direction of imports."""

import ast
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner
from helpers import run_python

from rosenblatt.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.M | re.S):
        exec(block, names)
    plt.close("all")
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()


def test_the_demo_reaches_scikit_learns_accuracy():
    output = CliRunner().invoke(main, ["demo"], catch_exceptions=False).output
    theirs, *ours = map(
        float, re.findall(r"^(?:scikit-learn|rosenblatt)\D+(0\.\d{4})", output, re.M)
    )
    assert theirs > 0.96
    assert ours == pytest.approx([theirs] * 2, abs=0.005)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, rosenblatt.cli; print({'numpy', 'pyarrow', 'llvmlite'} & {*sys.modules})"
    assert run_python(code) == "set()"


LAYERS = [
    "formulas",
    "engine",
    "training",
    "tables",
    "sheets",
    "book",
    "estimators",
    "export",
    "distributed",
    "plot",
    "gallery",
    "cli",
]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    for path in (ROOT / "src/rosenblatt" / layer).rglob("*.py"):
        package = path.relative_to(ROOT / "src").parts[:-1]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                modules = [alias.name.split(".") for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) + 1 - node.level] if node.level else ()
                modules = [[*base, *(node.module or node.names[0].name).split(".")]]
            else:
                continue
            for top, *rest in modules:
                assert top != "llvmlite" or "cpu" in package, path
                assert top != "sklearn" or layer not in LAYERS[:3], path
                if top == "rosenblatt" and rest and rest[0] in LAYERS:
                    assert LAYERS.index(rest[0]) <= LAYERS.index(layer), path
