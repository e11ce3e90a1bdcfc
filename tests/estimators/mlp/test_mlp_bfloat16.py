"""`dtype="bfloat16"` changes the large products of training, and nothing else."""

import copy

import numpy as np
import onnxruntime
import pytest
import scipy.sparse
from helpers import assert_same_model, classes, targets
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import rosenblatt
from rosenblatt import Autoencoder, MLPClassifier, MLPRegressor
from rosenblatt.engine.cpu.target import Target

pytestmark = pytest.mark.usefixtures("bfloat16_anywhere")
X, y = classes(128, 64)


def both(kind=MLPClassifier, data=(X, y), sizes=(64, 64), **options):
    options = {"hidden_layer_sizes": sizes, "max_iter": 2, "random_state": 0, **options}
    return [kind(dtype=dtype, **options).fit(*data) for dtype in ("bfloat16", "float32")]


@pytest.mark.parametrize(
    "kind, data",
    [
        (MLPClassifier, (X, y)),
        (MLPClassifier, (scipy.sparse.csr_matrix(X), y)),
        (MLPRegressor, targets(128, 64)),
        (Autoencoder, (X,)),
    ],
)
def test_training_is_rounded_but_the_model_is_float32(kind, data):
    ours, exact = both(kind, data, (64, 64, 64))
    assert ours.loss_curve_ != exact.loss_curve_
    assert_allclose(ours.loss_curve_, exact.loss_curve_, rtol=0.005)
    assert {array.dtype for array in ours.coefs_ + ours.intercepts_} == {np.dtype(np.float32)}
    assert_same_model(clone(ours).fit(*data), ours)


def test_prediction_and_exports_are_those_of_float32(tmp_path):
    model, _ = both()
    p = model.predict_proba(X)
    assert_array_equal(copy.copy(model).set_params(dtype="float32").predict_proba(X), p)
    assert_array_equal(model.predict_proba(X[:1]), p[:1])
    assert_allclose(rosenblatt.to_sklearn(model).predict_proba(X), p, atol=1e-6)
    session = onnxruntime.InferenceSession(rosenblatt.to_onnx(model).SerializeToString())
    assert_allclose(session.run(None, {"X": np.float32(X)})[1], p, atol=1e-6)

    rosenblatt.save(model, tmp_path / "model")
    loaded = rosenblatt.load(tmp_path / "model")
    assert loaded.dtype == "bfloat16"
    assert_same_model(*(m.set_params(warm_start=True).fit(X, y) for m in (loaded, model)))


@pytest.mark.parametrize("rows, density", [(128, 1), (520, 1), (520, 0.1)])
def test_a_prepared_partial_fit_has_the_bits_of_the_full_one(rows, density):
    X, y = classes(rows, 64)
    X *= np.random.default_rng(0).random(X.shape) < density
    prepared, _ = both(data=(X, y), batch_size=rows, n_jobs=1)
    full = copy.deepcopy(prepared)
    for _ in range(4):
        prepared.partial_fit(X, y)
        full = copy.deepcopy(full).partial_fit(X, y)
    assert_same_model(prepared, full)


def test_what_would_not_gain_stays_in_float32(monkeypatch):
    assert_same_model(*both(sizes=(32, 32)))
    assert_same_model(*both(batch_size=16))
    assert_same_model(*both(solver="lbfgs"))
    pixels, labels = classes(520, 64)
    assert_same_model(*both(data=(pixels * (pixels > 1), labels), sizes=(64,)))
    monkeypatch.setattr(Target, "gains_from_bfloat16", False)
    assert_same_model(*both(sizes=(64, 63)))


def test_divergence_is_still_reported():
    model = MLPRegressor(solver="sgd", learning_rate_init=1e3, dtype="bfloat16", random_state=0)
    with pytest.raises(ValueError, match="non-finite"):
        model.fit(*targets(128, 64))
