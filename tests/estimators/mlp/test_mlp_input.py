"""Input of every kind: what is accepted gives the clean model, and the rest a clear error."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.neural_network as reference
from helpers import assert_same_model, classes, run_python, targets
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from rosenblatt import MLPClassifier, MLPRegressor

X, y = classes()
X = np.round(4 * X)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(b"." + array.tobytes(), offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(int),
        lambda a: a.astype(np.float16),
        lambda a: a.astype(">f8"),
        lambda a: a.astype(object),
        np.ndarray.tolist,
        pd.DataFrame,
        read_only,
        misaligned,
    ],
)
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_any_layout_gives_the_model_of_the_clean_copy(kind, disguise):
    clean = kind(max_iter=3, random_state=0).fit(X, y)
    model = clone(clean).fit(disguise(X), np.repeat(y, 2)[::2])
    assert_same_model(model, clean)
    assert_array_equal(model.predict(disguise(X)), clean.predict(X))


def with_value(array, value):
    array = array.astype(float)
    array.flat[-1] = value
    return array


@pytest.mark.parametrize(
    "options, rows, labels",
    [
        *(({}, with_value(X, bad), y) for bad in (np.nan, np.inf)),
        *(({}, X, with_value(y, bad)) for bad in (np.nan, np.inf)),
        ({}, X[:0], y[:0]),
        ({}, X[:, :0], y),
        ({}, X, y[1:]),
        ({}, X, None),
        ({}, X[:, 0], y),
        ({}, X[:, :, None], y),
        ({}, X + 1j, y),
        ({}, np.full(X.shape, "text"), y),
        ({"hidden_layer_sizes": (5, 0)}, X, y),
        ({"hidden_layer_sizes": (5.5,)}, X, y),
        ({"activation": "swoosh"}, X, y),
        ({"solver": "newton"}, X, y),
        ({"alpha": -1}, X, y),
        ({"batch_size": 0}, X, y),
        ({"max_iter": 1e3}, X, y),
        ({"learning_rate_init": np.nan}, X, y),
        ({"early_stopping": True, "validation_fraction": 0.001}, X, y),
        ({"early_stopping": True, "validation_fraction": 0}, X, y),
    ],
)
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_bad_input_raises_what_scikit_learn_raises_and_keeps_the_model(kind, options, rows, labels):
    with pytest.raises((ValueError, TypeError)) as theirs:
        getattr(reference, kind.__name__)(**options).fit(rows, labels)
    model = kind(max_iter=1).fit(X, y)
    before, settings = model.predict(X), model.get_params()
    with pytest.raises(theirs.type):
        model.set_params(**options).fit(rows, labels)
    assert_array_equal(model.set_params(**settings).predict(X), before)


def test_bad_input_to_predict():
    with pytest.raises(NotFittedError):
        MLPClassifier().predict(X)
    model = MLPClassifier(max_iter=1, dtype="float32").fit(X, y)
    for rows, cause in [
        (X[:, 1:], "4 features"),
        (with_value(X, np.nan), "NaN"),
        (X[:0], "0 sample"),
        (X * 1e100, "too large"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(rows)


def test_real_targets_are_refused_by_the_classifier():
    with pytest.raises(ValueError, match="Unknown label type: continuous"):
        MLPClassifier().fit(*targets())


@pytest.mark.parametrize("dtype", ["float32", np.float32, np.dtype("float32")])
def test_dtype_trains_and_predicts_in_float32_whatever_x_is(dtype):
    model = MLPRegressor(max_iter=3, random_state=0, dtype=dtype).fit(X, y)
    assert_same_model(model, MLPRegressor(max_iter=3, random_state=0).fit(X.astype(np.float32), y))
    assert model.predict(X).dtype == model.coefs_[0].dtype == np.float32


@pytest.mark.parametrize("options", [{"dtype": "float16"}, {"dtype": np.dtype(int)}, {"n_jobs": 0}])
def test_bad_values_of_our_own_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MLPClassifier(**options).fit(X, y)


@pytest.mark.parametrize("sizes", [(10**6, 10**6), (10**12,), (2**62, 2**62), (60_000,) * 200])
def test_a_network_too_large_for_memory(sizes):
    with pytest.raises(MemoryError, match="GiB"):
        MLPClassifier(sizes).fit(X, y)


def test_a_lambda_pickles_and_a_changed_closure_alters_nothing(tmp_path):
    slope = [0.3]
    model = MLPClassifier(activation=lambda z: np.maximum(z, slope[0] * z), max_iter=5).fit(X, y)
    expected = model.predict_proba(X)
    slope[0] = 0.9
    assert_array_equal(model.predict_proba(X), expected)
    (tmp_path / "model").write_bytes(pickle.dumps((model, X, expected)))
    code = """
    import pickle, sklearn.base
    model, X, expected = pickle.load(open("model", "rb"))
    sklearn.base.clone(model).fit(X, X[:, 0] > 0)
    print((model.predict_proba(X) == expected).all())
    """
    assert run_python(code, cwd=tmp_path) == "True"


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("options", [{}, {"batch_size": 2_000_000}, {"early_stopping": True}])
def test_a_large_memory_map_is_not_copied(options, tmp_path):
    rows = 2_000_000
    with open(tmp_path / "X", "wb") as file:
        file.truncate(rows * 50 * 4)
    data = np.memmap(tmp_path / "X", np.float32, "r", shape=(rows, 50))
    labels = np.arange(rows) % 40
    model = MLPClassifier(16, max_iter=1, **options)
    assert peak_bytes(lambda: model.fit(data, labels)) < 0.25 * data.nbytes
    assert peak_bytes(lambda: model.predict(data)) < 0.25 * data.nbytes
