"""`make` never goes on with an environment that it failed to create."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(
    os.name == "nt" or not shutil.which("make"), reason="the Makefile needs make and a POSIX shell"
)


def make_demo(folder, change):
    """Run `make demo` with a Python that first runs the code `change`."""
    for name in ["Makefile", "pyproject.toml"]:
        shutil.copy(ROOT / name, folder)
    (folder / "sitecustomize.py").write_text(f"import os, sys, venv\n{change}")
    settings = {"PATH": os.environ["PATH"], "PYTHONPATH": str(folder), "PIP_NO_INDEX": "1"}
    command = ["make", "demo", f'PYTHON="{sys.executable}"']
    return subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)


FAILING = "venv.EnvBuilder._setup_pip = lambda *_: sys.exit('There is no ensurepip.')"


def test_an_old_python_is_refused_before_anything_is_made(tmp_path):
    ended = make_demo(tmp_path, f"sys.version_info = (3, 10, 0)\n{FAILING}")
    assert ended.returncode != 0
    assert "Python 3.11 or later" in ended.stderr and "PYTHON=" in ended.stderr
    assert not (tmp_path / ".venv").exists()


def test_a_failed_environment_is_removed(tmp_path):
    assert "no ensurepip" in make_demo(tmp_path, FAILING).stderr
    assert not (tmp_path / ".venv").exists()


def test_an_unfinished_environment_is_made_again(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv"], check=True)
    assert "no ensurepip" in make_demo(tmp_path, FAILING).stderr
