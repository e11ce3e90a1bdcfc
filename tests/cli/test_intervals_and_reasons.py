"""`predict --interval` and `--explain` give what Python does."""

import io

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import rosenblatt
from rosenblatt.cli import main


def run(*arguments, status=0):
    ended = CliRunner().invoke(main, [*map(str, arguments)])
    assert ended.exit_code == status, ended.stderr or ended.exception
    return ended


def files(folder, target):
    """Return a model of the target, a file of new rows, and those rows."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(2600, 3)).round(2), columns=["debt", "age", "noise"])
    X["=town"] = random.choice(["Oslo", "=1+1"], len(X))
    X.assign(y=target(3 * X.debt + X.age + (X["=town"] == "Oslo"))).to_csv(
        folder / "a.csv", index=False
    )
    X[:30].to_csv(folder / "b.csv", index=False)
    run("fit", folder / "a.csv", "-t", "y", "--preset", "fast", "-o", folder / "model")
    return folder / "model", folder / "b.csv", X[:30]


def test_intervals_reach_the_output_and_onnx(tmp_path):
    model, data, X = files(tmp_path, np.exp2)
    bounds = rosenblatt.load(model).predict_interval(X, 0.8)
    found = pd.read_csv(io.StringIO(run("predict", model, data, "--interval", 0.8).stdout))
    assert_allclose(found[["lower", "upper"]], bounds)
    run("export", model, "--interval", 0.8, "-o", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (served,) = session.run(["interval"], {name: X[name].to_numpy() for name in X})
    assert_allclose(served, bounds, rtol=1e-3, atol=1e-3)
    assert "give 0.9" in run("predict", model, data, "--interval", 90, status=2).stderr


@pytest.mark.parametrize("event", ["bad", "risky"])
def test_reasons_are_the_largest_effects_on_the_event(tmp_path, event):
    model, data, X = files(tmp_path, lambda risk: np.where(risk > 3, event, "good"))
    text = run("predict", model, data, "--explain").stdout
    found, effects = pd.read_csv(io.StringIO(text)), rosenblatt.load(model).explain(X)["values"]
    effects = effects if event == "risky" else -effects
    for rank, places in enumerate(np.argsort(-abs(effects))[:, :3].T, 1):
        assert_allclose(found[f"reason_{rank}_effect"], effects[np.arange(30), places], atol=1e-12)
        assert [*found[f"reason_{rank}"].str.lstrip("'")] == [*X.columns[places]]
    riskiest = found.iloc[X.debt.argmax()]
    assert (riskiest.reason_1, float(riskiest.reason_1_value)) == ("debt", X.debt.max())
    assert riskiest.reason_1_effect > 0.3 and ",=" not in text and '"=' not in text
    assert "TabularRegressor" in run("predict", model, data, "--interval", 0.9, status=1).stderr
