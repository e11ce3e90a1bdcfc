"""`residual` and `normalization`, against a forward pass in NumPy and its finite differences."""

import copy
import itertools
import pickle

import numpy as np
import pytest
import scipy.sparse
from helpers import assert_same_model, classes, targets
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import rosenblatt
from rosenblatt import Autoencoder, MLPClassifier, MLPRegressor

X, Y = targets(60, count=2)
BOTH = {"residual": True, "normalization": "layer"}
OPTIONS = [BOTH, {"residual": True}, {"normalization": "layer"}]
# The first layer is as wide as X, and the second and the fourth are as wide as the one before.
WIDTHS = (5, 5, 19, 19)


def regressor(**options):
    options = {"max_iter": 3, "learning_rate_init": 0.05, "random_state": 0, **options}
    return MLPRegressor(hidden_layer_sizes=WIDTHS, activation="tanh", **options)


def by_hand(model, x, layers=4):
    for i in range(layers):
        z = x @ model.coefs_[i] + model.intercepts_[i]
        if model.normalization:
            gain, shift = (model.extra_parameters_[f"layer {i} {n}"] for n in ("gain", "shift"))
            deviation = np.sqrt(z.var(axis=1, keepdims=True) + 1e-5)
            z = (z - z.mean(axis=1, keepdims=True)) / deviation * gain + shift
        x = x + np.tanh(z) if model.residual and i in (1, 3) else np.tanh(z)
    return x if layers < 4 else x @ model.coefs_[-1] + model.intercepts_[-1]


def arrays(model):
    return [*model.coefs_, *model.intercepts_, *model.extra_parameters_.values()]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_predictions_and_gradients(options, storage):
    model, rows = regressor(**options).fit(storage(X), Y), storage(X)
    assert_allclose(model.predict(rows), by_hand(model, X), atol=1e-12)
    assert_allclose(model.hidden_activations(rows, 1), by_hand(model, X, 2), atol=1e-12)
    slopes = [(by_hand(model, X + d) - by_hand(model, X - d)) / 2e-6 for d in 1e-6 * np.eye(5)]
    assert_allclose(model.input_gradients(rows), np.stack(slopes, axis=2), atol=1e-6)

    stepped = copy.deepcopy(model).set_params(solver="sgd", momentum=0, alpha=0.7)
    stepped.set_params(learning_rate_init=1).partial_fit(rows, Y)
    random = np.random.default_rng(0)
    for array, moved in zip(arrays(model), arrays(stepped), strict=True):
        start, direction, losses = array.copy(), random.standard_normal(array.shape), []
        for step in (1e-6, -1e-6, 0):
            array[...] = start + step * direction
            penalty = 0.7 * sum((weights**2).sum() for weights in model.coefs_)
            losses.append((((by_hand(model, X) - Y) ** 2).sum() + penalty) / 2 / len(X))
        assert_allclose(((start - moved) * direction).sum(), (losses[0] - losses[1]) / 2e-6, 1e-5)


@pytest.mark.parametrize(
    "options, lowest, highest", [({}, 0, 0.5), (BOTH, 0.94, 1), ({"residual": True}, 0.94, 1)]
)
def test_forty_layers_learn_digits_only_with_these_options(options, lowest, highest):
    digits, digit = load_digits(return_X_y=True)
    train, test, y, y_test = train_test_split(digits / 16, digit, random_state=0)
    model = MLPClassifier((48,) * 40, max_iter=30, dtype="float32", random_state=0, **options)
    assert lowest <= model.fit(train, y).score(test, y_test) <= highest


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor, Autoencoder])
def test_files_onnx_and_going_on(kind, solver, tmp_path):
    rows, y = classes(60)
    rows = 100 * rows + 1000
    model = kind(hidden_layer_sizes=WIDTHS, solver=solver, max_iter=3, random_state=0, **BOTH)
    rosenblatt.save(model.fit(rows, y), tmp_path / "model")
    loaded = rosenblatt.load(tmp_path / "model")
    method = {MLPClassifier: "predict_proba", MLPRegressor: "predict", Autoencoder: "transform"}[
        kind
    ]
    expected = getattr(model, method)(rows)
    assert_array_equal(getattr(loaded, method)(rows), expected)
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(rosenblatt.to_onnx(model).SerializeToString())
    assert_allclose(session.run(None, {"X": rows})[kind is MLPClassifier], expected, atol=1e-9)
    for one in (model, loaded):
        one.set_params(solver="adam").partial_fit(rows, y)
    for a, b in zip(arrays(model), arrays(loaded), strict=True):
        assert_array_equal(a, b)


def test_small_calls_give_the_same_bits_and_see_edits():
    quick, slow = regressor(dropout=0.2, **BOTH), regressor(dropout=0.2, **BOTH)
    for start in range(0, 60, 3):
        if start == 48:
            for model in (quick, slow):
                model.extra_parameters_["layer 1 gain"] = np.full(5, 2.0)
        quick.partial_fit(X[start : start + 3], Y[start : start + 3])
        slow = pickle.loads(pickle.dumps(slow)).partial_fit(
            X[start : start + 3], Y[start : start + 3]
        )
    assert_same_model(quick, slow)
    for row, shift in itertools.product(X[:4, None], (0.0, 1.0)):
        quick.extra_parameters_["layer 3 shift"][:] = shift
        assert_allclose(quick.predict(row), by_hand(quick, row))


def test_early_stopping_keeps_the_gains_of_the_best_epoch():
    model = regressor(
        early_stopping=True, learning_rate_init=0.3, max_iter=30, scoring="r2", **BOTH
    )
    model.fit(X[:40], Y[:40], X_val=X[40:], y_val=Y[40:])
    assert model.validation_scores_[-1] < model.best_validation_score_
    assert model.score(X[40:], Y[40:]) == pytest.approx(model.best_validation_score_)


@pytest.mark.parametrize("components", [1, 3])
def test_an_autoencoders_input_gradients_are_those_of_its_code(components):
    model = Autoencoder((7, 7), components, activation="tanh", max_iter=3, **BOTH).fit(X)
    slopes = [(model.transform(X + d) - model.transform(X - d)) / 2e-6 for d in 1e-6 * np.eye(5)]
    assert_allclose(model.input_gradients(X), np.stack(slopes, axis=2).squeeze(), atol=1e-6)
    again = model.inverse_transform(model.transform(X))
    assert_allclose(model.reconstruction_error(X), ((again - X) ** 2).mean(axis=1))


def test_settings_that_do_not_fit_the_weights_are_refused():
    model = regressor(**BOTH).fit(X, Y)
    with pytest.raises(ValueError, match="residual connections or normalization"):
        rosenblatt.to_sklearn(model)
    plain = clone(model).set_params(normalization=None).fit(X, Y)
    for changed in (plain.set_params(normalization="layer"), model.set_params(normalization=None)):
        with pytest.raises(ValueError, match=r"layer 0 gain.*Change the settings back"):
            changed.predict(X)
