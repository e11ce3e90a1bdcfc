"""scikit-learn's own checks and tests, run from the installed package on our classes."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from rosenblatt import (
    Autoencoder,
    MLPClassifier,
    MLPRegressor,
    Perceptron,
    PerceptronRegressor,
    TabularClassifier,
    TabularRegressor,
)

_WEIGHTS_ARE_NOT_REPEATS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "order and splits depend on the rows"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        Perceptron(),
        PerceptronRegressor(),
        Autoencoder(10, max_iter=20),
        MLPClassifier(),
        MLPRegressor(),
        TabularClassifier("fast"),
        TabularRegressor("fast"),
    ],
    expected_failed_checks=lambda model: (
        _WEIGHTS_ARE_NOT_REPEATS if repr(model).startswith(("Perceptron", "Tabular")) else {}
    ),
)
def test_estimator_checks(estimator, check):
    check(estimator)


SWAP = """
import sys, pytest, rosenblatt, sklearn.linear_model, sklearn.neural_network
sklearn.linear_model.Perceptron = rosenblatt.Perceptron
sklearn.neural_network.MLPClassifier = rosenblatt.MLPClassifier
sklearn.neural_network.MLPRegressor = rosenblatt.MLPRegressor
sys.exit(pytest.main(sys.argv[1:]))
"""
USE_PRIVATE_NAMES = [
    "fit",
    "gradient",
    "learning_rate_warmstart",
    "adaptive_learning_rate",
    "n_iter_no_change",
    "n_iter_no_change_inf",
]


@pytest.mark.parametrize(
    "module, count",
    [("linear_model.tests.test_perceptron", 4), ("neural_network.tests.test_mlp", 37)],
)
def test_shipped_tests_pass_with_our_classes(module, count, tmp_path):
    path = importlib.util.find_spec(f"sklearn.{module}").origin
    names = [
        line[4:].partition("(")[0]
        for line in Path(path).read_text().splitlines()
        if line.startswith("def test_")
    ]
    public = [
        f"{path}::{name}" for name in names if name.removeprefix("test_") not in USE_PRIVATE_NAMES
    ]
    assert len(public) >= count
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    command = [
        sys.executable,
        "-c",
        SWAP,
        "-q",
        "--tb=short",
        "-c",
        "pytest.ini",
        "-p",
        "no:cacheprovider",
        *public,
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout[-5000:]
