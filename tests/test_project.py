"""The docs' examples, the command, and the direction of imports."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner
from helpers import run_python

from rosenblatt import MLPClassifier
from rosenblatt.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.M | re.S):
        exec(block, names)
    plt.close("all")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_xor_call_in_the_docs_learns_xor_from_nearly_every_seed():
    page = (ROOT / "docs/textbook.md").read_text(encoding="utf-8")
    (call,) = re.findall(r"XOR without inner targets \| `(.*)`", page)
    model = eval(call, {"MLPClassifier": MLPClassifier})
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    scores = [model.set_params(random_state=seed).fit(X, y).score(X, y) for seed in range(100, 150)]
    assert scores.count(1) >= 47


def test_the_demo_reaches_scikit_learns_accuracy():
    output = CliRunner().invoke(main, ["demo"], catch_exceptions=False).output
    theirs, *ours = map(
        float, re.findall(r"^(?:scikit-learn|rosenblatt)\D+(0\.\d{4})", output, re.M)
    )
    assert theirs > 0.96
    assert ours == pytest.approx([theirs] * 2, abs=0.005)


def test_the_command_also_runs_as_a_module():
    command = [sys.executable, "-m", "rosenblatt", "--help"]
    assert subprocess.check_output(command, text=True).startswith("Usage: rosenblatt [OPTIONS]")


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, rosenblatt.cli; print({'numpy', 'pyarrow', 'llvmlite'} & {*sys.modules})"
    assert run_python(code) == "set()"


LAYERS = [
    "formulas",
    "model",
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
                assert top != "sklearn" or layer not in LAYERS[:4], path
                if top == "rosenblatt" and rest and rest[0] in LAYERS:
                    assert LAYERS.index(rest[0]) <= LAYERS.index(layer), path


RMSPROP = """
import sys, numpy as np, rosenblatt
from rosenblatt.formulas import optimisers
exec({addition!r}, vars(optimisers))
X, y = np.array([[1.0, 2.0], [3.0, -1.0]]), np.array([1.0, 5.0])
model = rosenblatt.MLPRegressor(hidden_layer_sizes=(), solver="rmsprop", beta_2=0.9, alpha=0)
model.partial_fit(X, y).coefs_[0][:] = model.intercepts_[0][:] = 0
rosenblatt.save(model, {path!r})
square = model._training.optimiser.arrays["square"]["layer 0 weights"][:, 0]
square = 0.9 * square + 0.1 * (X.T @ y / 2) ** 2
moved = rosenblatt.load({path!r}).partial_fit(X, y).coefs_[0][:, 0]
print(np.allclose(moved, 1e-3 * (X.T @ y / 2) / np.sqrt(square)))
"""


def test_the_optimiser_that_the_docs_add_trains_and_is_saved(tmp_path):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    _, addition = re.findall(r"^```py\n(.*?)^```", page, re.M | re.S)
    assert run_python(RMSPROP.format(addition=addition, path=str(tmp_path / "model"))) == "True"


GATED = """
import inspect, numpy as np, onnxruntime, rosenblatt
from rosenblatt.model import mlp
exec({addition!r}, vars(mlp))
line = "            outputs = net.dropout("
call = "            z = gated(net, x, z, layer_name(i), bound)\\n"
exec(inspect.getsource(mlp.mlp).replace(line, call + line), vars(mlp))

X = np.random.default_rng(0).normal(100, 30, (200, 3))
model = rosenblatt.MLPRegressor(hidden_layer_sizes=8, activation="tanh", learning_rate_init=0.02)
rosenblatt.save(model.set_params(random_state=0).fit(X, X[:, 0]), {path!r})
gate = [model.extra_parameters_["layer 0 gate " + name] for name in ("weights", "bias")]
z = (X @ model.coefs_[0] + model.intercepts_[0]) / (1 + np.exp(-X @ gate[0] - gate[1]))
expected = np.tanh(z) @ model.coefs_[1][:, 0] + model.intercepts_[1]
session = onnxruntime.InferenceSession(rosenblatt.to_onnx(model).SerializeToString())
answers = rosenblatt.load({path!r}).predict(X), session.run(None, dict(X=X))[0]
print(model.score(X, X[:, 0]) > 0.9 and all(np.allclose(a, expected) for a in answers))
"""


def test_the_layer_that_the_docs_add_trains_and_is_exported(tmp_path):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    addition, _ = re.findall(r"^```py\n(.*?)^```", page, re.M | re.S)
    assert run_python(GATED.format(addition=addition, path=str(tmp_path / "model"))) == "True"


def test_no_package_reads_the_private_attributes_of_anothers_models():
    found = []
    for path in (ROOT / "src/rosenblatt").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_private = isinstance(node, ast.Attribute) and re.fullmatch(r"_[a-z]\w*", node.attr)
            if is_private and "estimators" not in path.parts:
                owner = ast.unparse(node.value)
                if re.search(r"model|estimator|fitted", owner) and node.attr != "_replace":
                    found.append(f"{path.name}: {owner}.{node.attr}")
    assert not found
