"""The parameter `scale`, against scikit-learn's MLP behind a `StandardScaler`."""

import copy
import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.neural_network as reference
from helpers import SHARED_DATA, assert_same_model, both, classes, targets
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, minmax_scale, normalize, scale

import rosenblatt
from rosenblatt import Autoencoder, MLPClassifier, MLPRegressor
from rosenblatt.training import statistics

TABLES = SHARED_DATA / "tables"
UNITS, OFFSETS = np.array([1e-4, 1, 300, 5e4, 2]), np.array([0, -40, 1e3, 0, 2020])
PLAIN, PLAIN_Y = targets(400)
X, Y = PLAIN * UNITS + OFFSETS, 2e5 + 7e4 * PLAIN_Y


def pipeline(name, **options):
    model = getattr(reference, name)(**{"random_state": 0, **options})
    model = make_pipeline(StandardScaler(), model)
    if name == "MLPClassifier":
        return model
    return TransformedTargetRegressor(model, transformer=StandardScaler(), check_inverse=False)


def by_hand(model, rows):
    for weights, bias in zip(model.coefs_[:-1], model.intercepts_[:-1]):
        rows = np.maximum(rows @ weights + bias, 0)
    return rows @ model.coefs_[-1] + model.intercepts_[-1]


# When it applies


@pytest.mark.parametrize(
    "x_unit, x_offset, y_unit, y_offset",
    [
        (1, 0, 1e-3, 0),
        (1, 0, 1e5, 0),
        (1, 0, 1, 1e4),
        (1e-3, 0, 1, 0),
        (1e3, 0, 1, 0),
        (1, 500, 1, 0),
        (1, 1.7e9, 1, 0),
        ([1e-6, 1, 1], 0, 1, 0),
        ([1, 1e4, 1], 0, 1, 0),
    ],
)
def test_a_line_is_learned_in_any_units(x_unit, x_offset, y_unit, y_offset):
    x = np.random.default_rng(0).standard_normal((1000, 3))
    rows, y = x * x_unit + x_offset, x[:, 0] * y_unit + y_offset
    assert MLPRegressor(random_state=0).fit(rows, y).score(rows, y) > 0.99


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_rare_large_values_are_noticed_wherever_they_lie(storage):
    x = np.random.default_rng(0).standard_normal((3000, 64))
    for first in range(3):
        x[:, 1] = 0
        x[first::1000, 1] = 1e6
        auto, always = (
            MLPRegressor(hidden_layer_sizes=8, max_iter=2, random_state=0, scale=scale)
            for scale in ("auto", True)
        )
        assert_same_model(auto.fit(storage(x), x[:, 0]), always.fit(storage(x), x[:, 0]))


def harmless_data():
    digits, digit = load_digits(return_X_y=True)
    wine, cultivar = load_wine(return_X_y=True)
    yield "raw digits", digits, digit
    yield "digits over 16", digits / 16, digit
    yield "iris", *load_iris(return_X_y=True)
    yield "standardised", scale(wine), cultivar
    yield "from 0 to 1", minmax_scale(wine**8), cultivar
    yield "rows of length 1", normalize(digits), digit
    yield "components", PCA(random_state=0).fit_transform(np.tile(scale(wine), 2)), cultivar
    yield "tf-idf", TfidfTransformer().fit_transform(digits**4), digit
    yield "gates", np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
@pytest.mark.parametrize("data", [*harmless_data()], ids=lambda data: data[0])
def test_harmless_units_keep_scikit_learns_numbers(name, data):
    ours, theirs = (model.fit(*data[1:]) for model in both(name, max_iter=2))
    assert_same_model(ours, theirs, 1e-9)


def test_any_two_raw_digits_and_a_stream_of_them_are_left_alone():
    digits, digit = load_digits(return_X_y=True)
    for pair in itertools.combinations(range(10), 2):
        rows = np.isin(digit, pair)
        fits = (MLPClassifier(2, max_iter=1, random_state=0, scale=s) for s in ("auto", False))
        assert_same_model(*(model.fit(digits[rows], digit[rows]) for model in fits))
    ours, theirs = both("MLPClassifier", hidden_layer_sizes=4)
    for row, model in itertools.product(range(50), (ours, theirs)):
        model.partial_fit(digits[row, None], digit[row, None], classes=range(10))
    assert_same_model(ours, theirs, 1e-9)
    fits = (Autoencoder(4, max_iter=1, random_state=0, scale=s) for s in ("auto", False))
    assert_same_model(*(model.fit(digits) for model in fits))


def test_false_and_true_overrule_the_data():
    ours, theirs = both("MLPRegressor", max_iter=5)
    assert_same_model(ours.set_params(scale=False).fit(X, Y), theirs.fit(X, Y), 1e-9)
    ours.set_params(scale=True).fit(PLAIN + 1, PLAIN_Y)
    expected = pipeline("MLPRegressor", max_iter=5).fit(PLAIN + 1, PLAIN_Y)
    assert_allclose(ours.predict(PLAIN), expected.predict(PLAIN), atol=1e-9)


@pytest.mark.skipif(not TABLES.exists(), reason="needs the public tables")
@pytest.mark.parametrize("name", ["abalone", "ames", "credit_g", "kin8nm", "letter"])
def test_public_tables_near_the_border_are_standardised(name):
    table = pd.read_parquet(TABLES / f"{name}.parquet").drop(columns="fold")
    y, rows = table.pop("target").to_numpy(), table.select_dtypes("number").fillna(0)
    kind = MLPRegressor if y.dtype.kind == "f" else MLPClassifier
    fits = (kind(4, scale=s) if kind is MLPClassifier else kind(scale=s) for s in ("auto", True))
    assert_same_model(*(m.set_params(max_iter=1, random_state=0).fit(rows, y) for m in fits))


# What it computes


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "sgd", "alpha": 0.5},
        {"solver": "lbfgs", "max_iter": 4},
        {"hidden_layer_sizes": ()},
        {"hidden_layer_sizes": (1, 37), "activation": "tanh", "batch_size": 7},
    ],
)
def test_it_is_a_standardising_pipeline(storage, options, every_width, fence):
    options = {"max_iter": 6, **options}
    ours = MLPRegressor(random_state=0, **options).fit(storage(fence(X)), Y)
    theirs = pipeline("MLPRegressor", **options).fit(X, Y)
    assert_allclose(ours.predict(X), theirs.predict(X), 1e-7)
    assert ours.loss_ == pytest.approx(theirs.regressor_[-1].loss_, 1e-7)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_classes_in_a_batch_of_several_chunks_on_any_threads(storage, any_thread_count):
    plain, y = classes(5000)
    rows, options = plain * UNITS + OFFSETS, {"batch_size": 5000, "max_iter": 4}
    one, three = (
        MLPClassifier(random_state=0, n_jobs=n, **options).fit(storage(rows), y) for n in (1, 3)
    )
    assert_same_model(one, three)
    theirs = pipeline("MLPClassifier", **options).fit(rows, y)
    assert_allclose(one.predict_proba(rows), theirs.predict_proba(rows), 1e-7)


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1))
def test_the_model_does_not_depend_on_the_units(seed):
    random = np.random.default_rng(seed)
    y = targets(400, count=2)[1]
    x_units, y_units = 10 ** random.uniform(-8, 8, 5), 10 ** random.uniform(-8, 8, 2)
    rows, values = (PLAIN + random.uniform(-99, 99, 5)) * x_units, (y + 50) * y_units
    model = MLPRegressor(hidden_layer_sizes=9, max_iter=3, random_state=0, scale=True)
    expected = (model.fit(PLAIN, y).predict(PLAIN) + 50) * y_units
    assert_allclose(model.set_params(scale="auto").fit(rows, values).predict(rows), expected, 1e-9)


@settings(max_examples=40)
@given(st.integers(0, 2**32 - 1), st.booleans())
def test_statistics_agree_with_numpy(seed, is_sparse):
    random = np.random.default_rng(seed)
    shape = random.integers(1, [3000, 90])
    dense = (random.standard_normal(shape) + 1e6) * (random.random(shape) < random.random(shape[1]))
    rows, weights = random.permutation(shape[0])[: shape[0] // 2 + 1], random.random(shape[0])
    stored = scipy.sparse.csr_array(dense) if is_sparse else dense
    found = statistics.ColumnStatistics.of(stored, rows, weights)
    dense, weights = dense[rows], weights[rows]
    mean = np.average(dense, 0, weights)
    assert_allclose(found.moments.mean, mean)
    assert_allclose(found.moments.variance, np.average((dense - mean) ** 2, 0, weights), 1e-6, 1e-9)
    assert_array_equal([found.low, found.high], [dense.min(0), dense.max(0)])
    assert_allclose(found.nonzero, weights @ (dense != 0))


def test_the_weights_are_in_the_callers_units():
    model = MLPRegressor(max_iter=20, random_state=0).fit(X, Y)
    predictions = model.predict(X)
    assert_allclose(by_hand(model, X)[:, 0], predictions)
    assert_allclose(rosenblatt.to_sklearn(model).predict(X), predictions)
    step = 1e-6 * UNITS * np.eye(5)
    slopes = [(model.predict(X[:9] + d) - model.predict(X[:9] - d)) / (2 * d.sum()) for d in step]
    assert_allclose(model.input_gradients(X[:9]), np.transpose(slopes), 1e-4)
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(rosenblatt.to_onnx(model).SerializeToString())
    assert_allclose(session.run(None, {"X": X})[0], predictions)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_float32_bears_a_mean_that_dwarfs_the_spread(storage):
    # The last column varies only in its last bit, and the one before it not at all.
    extra = np.column_stack([np.full(400, 3e7), 1e9 + 64 * (PLAIN[:, 1] > 0)])
    rows = storage(np.hstack([PLAIN + 2e4, extra]).astype(np.float32))
    y = (1e4 + PLAIN[:, 0]).astype(np.float32)
    model = MLPRegressor(random_state=0).fit(rows, y)
    assert model.coefs_[0].dtype == np.float32
    assert model.score(rows, y) > 0.98


def test_rows_without_weight_do_not_count():
    rows, y, weights = np.vstack([PLAIN, X[:9]]), np.append(PLAIN_Y, Y[:9]), np.arange(409) < 400
    fits = (MLPRegressor(max_iter=1, random_state=0, scale=s) for s in ("auto", False))
    assert_same_model(*(model.fit(rows, y, weights) for model in fits))


def test_rare_sparse_columns_are_not_magnified():
    random = np.random.default_rng(0)
    words = scipy.sparse.random_array((1500, 2000), density=0.005, rng=random) > 0
    price = random.normal(3e5, 5e4, (1500, 1))
    rows, y = scipy.sparse.hstack([price, words], format="csr"), price[:, 0] > 3e5
    before = rows.copy()
    ours, theirs = both("MLPClassifier", hidden_layer_sizes=16, max_iter=5)
    scaled = scipy.sparse.hstack([scale(price), words], format="csr")
    assert_allclose(
        ours.fit(rows, y).predict_proba(rows), theirs.fit(scaled, y).predict_proba(scaled)
    )
    assert (rows != before).nnz == 0


def test_x_is_not_copied():
    rows = np.random.default_rng(0).normal(1e3, 50, (100_000, 50))
    model = MLPRegressor(hidden_layer_sizes=4, max_iter=1).fit(rows[:999], rows[:999, 0])
    y = rows[:, 0].copy()
    tracemalloc.start()
    model.fit(rows, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 4


# Losses and links


@pytest.mark.parametrize("unit", [1e-4, 1e5])
@pytest.mark.parametrize(
    "options",
    [
        {"loss": "absolute_error"},
        {"loss": "huber"},
        {"loss": "poisson"},
        {"loss": lambda prediction, target: 7 * (prediction - target) ** 2},
        {"output_activation": "softplus"},
    ],
    ids=["absolute", "huber", "poisson", "own", "softplus"],
)
def test_every_loss_learns_in_any_units(options, unit):
    y = unit * np.exp(PLAIN[:, 0] / 3)
    assert MLPRegressor(random_state=0, **options).fit(X, y).score(X, y) > 0.97


def test_the_huber_delta_stays_in_the_targets_units():
    y = 1e4 * np.append(np.zeros(90), np.full(10, 50))
    model = MLPRegressor("huber", (), huber_delta=9e3, solver="lbfgs", alpha=0, tol=1e-9)
    # Ten outliers pull by delta each, and ninety zeros pull back by the prediction.
    assert model.fit(np.zeros((100, 1)), y).predict([[0]]) == pytest.approx(1e3, 1e-3)


def test_quantiles_cover_their_share():
    random = np.random.default_rng(0)
    x = random.uniform(1000, 4000, (4000, 1))
    y = 1e-6 * x[:, 0] * (1 + 0.1 * random.standard_normal(4000))
    bounds = MLPRegressor("quantile", quantile=[0.1, 0.9], random_state=0).fit(x, y).predict(x)
    assert_allclose((y[:, None] < bounds).mean(axis=0), [0.1, 0.9], atol=0.03)


def test_a_loss_in_other_units_than_the_target_is_respected():
    # Its prediction is the logarithm of a rate, in a loss of the user's own.
    y = np.random.default_rng(0).poisson(np.exp(7 + PLAIN[:, 0] / 2))
    model = MLPRegressor(lambda z, y: np.exp(z) - y * z, random_state=0).fit(PLAIN, y)
    assert r2_score(y, np.exp(model.predict(PLAIN))) > 0.97
    # No guess fits this one, whose prediction is a hundredth of the target.
    model = MLPRegressor(lambda z, y: (z - y / 100) ** 2, random_state=0).fit(PLAIN, 100 * PLAIN_Y)
    assert model.score(PLAIN, PLAIN_Y) > 0.95


def test_targets_beyond_float32s_squares_are_refused():
    with pytest.raises(ValueError, match=r"too small or too large.*float64"):
        MLPRegressor(dtype="float32").fit(PLAIN, 1e-22 * PLAIN_Y)


def test_an_autoencoder_reconstructs_every_column():
    rows = PLAIN[:, [0, 1, 0, 1, 0]] * UNITS + OFFSETS
    model = Autoencoder(max_iter=100, random_state=0).fit(rows)
    again = model.inverse_transform(model.transform(rows))
    assert r2_score(rows, again, multioutput="raw_values").min() > 0.98


@pytest.mark.parametrize("scoring", [None, "loss", "neg_mean_absolute_error"])
def test_validation_judges_the_weights_that_are_kept(scoring):
    model = MLPRegressor(early_stopping=True, scoring=scoring, max_iter=30, random_state=0)
    model.fit(X[:300], Y[:300], X_val=X[300:], y_val=Y[300:])
    errors = model.predict(X[300:]) - Y[300:]
    expected = {
        None: r2_score(Y[300:], Y[300:] + errors),
        "loss": -0.5 * np.mean(errors**2) / Y[:300].var(),
        "neg_mean_absolute_error": -np.mean(abs(errors)),
    }
    assert model.best_validation_score_ == pytest.approx(expected[scoring])


# Going on


def test_partial_fit_and_warm_starts_go_on_in_the_same_units():
    options = {"max_iter": 3, "shuffle": False, "random_state": 0}
    whole, stream = MLPRegressor(**options).fit(X, Y), MLPRegressor(**options)
    for _ in range(3):
        stream.partial_fit(X, Y)
    assert_allclose(stream.predict(X), whole.predict(X), 1e-9)

    ours = MLPRegressor(warm_start=True, **options).fit(X, Y).fit(X[:99], Y[:99])
    scaled, y = scale(X), scale(Y)
    theirs = reference.MLPRegressor(warm_start=True, **options).fit(scaled, y)
    expected = Y.mean() + Y.std() * theirs.fit(scaled[:99], y[:99]).predict(scaled)
    assert_allclose(ours.predict(X), expected, 1e-9)


@pytest.mark.parametrize("first, then", itertools.permutations([False, True]))
def test_changing_scale_keeps_the_function_and_the_users_edits(first, then):
    model = MLPRegressor(max_iter=2, scale=first, random_state=0).fit(X, Y)
    model.intercepts_[-1] += 1e4
    before = model.predict(X)
    model.set_params(scale=then, learning_rate_init=1e-300).partial_fit(X, Y)
    assert_allclose(model.predict(X), before, 1e-9)


@pytest.mark.parametrize("size", [1, 8, 200])
@pytest.mark.parametrize("order", ["shuffled", "in time"])
def test_a_stream_learns_from_raw_rows(order, size):
    plain, y = targets(300 * max(size, 8))
    rows, y = plain * UNITS + OFFSETS, 1e-3 * y
    if order == "in time":  # The first batch says nothing about how far this column will go.
        rows = np.column_stack([rows, 1e9 + np.arange(len(y)) ** 2])
    model = MLPRegressor(learning_rate_init=0.003, random_state=0)
    for start in range(0, len(y), size):
        model.partial_fit(rows[start : start + size], y[start : start + size])
    assert model.score(rows[-300:], y[-300:]) > 0.8


@pytest.mark.parametrize("kind", [MLPRegressor, Autoencoder])
def test_small_batches_give_the_same_bits_as_the_full_checks(kind, dtype):
    quick, slow = (kind(hidden_layer_sizes=7, random_state=0, dtype=dtype) for _ in range(2))
    rows = X.copy()
    rows[150] *= 1e3
    for start in range(0, 300, 3):
        quick.partial_fit(rows[start : start + 3], Y[start : start + 3])
        slow = pickle.loads(pickle.dumps(slow))
        slow.partial_fit(rows[start : start + 3], Y[start : start + 3])
    assert_same_model(quick, slow)


@pytest.mark.parametrize("seen", [3, 200])
@pytest.mark.parametrize("rows", [X, PLAIN], ids=["raw", "plain"])
def test_a_loaded_model_goes_on_as_if_never_stopped(rows, seen, tmp_path):
    y = 1e-3 * PLAIN_Y
    model = MLPRegressor(random_state=0).partial_fit(rows[:seen], y[:seen])
    rosenblatt.save(model, tmp_path / "model")
    loaded = rosenblatt.load(tmp_path / "model")
    assert_same_model(*(m.partial_fit(rows[200:], y[200:]) for m in (loaded, model)))


def test_a_model_that_was_trained_unscaled_stays_so():
    theirs = reference.MLPRegressor(max_iter=2, random_state=0).fit(X, Y)
    ours = rosenblatt.from_sklearn(theirs).partial_fit(X, Y)
    assert_same_model(ours, copy.deepcopy(theirs).partial_fit(X, Y), 1e-9)


# Outliers and constants


@pytest.mark.parametrize("loss", ["huber", "absolute_error", "quantile"])
@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_outliers_do_not_defeat_a_robust_loss(loss, unit):
    rows, y = targets(2000)
    spoiled = np.where(np.arange(2000) % 100, y, 9999)
    model = MLPRegressor(loss, huber_delta=unit, random_state=0).fit(rows, unit * spoiled)
    assert model.score(rows, unit * y) > 0.95


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("unit, every", [(1, 2000), (1, 100), (1e3, 2000)])
def test_a_code_such_as_9999_does_not_erase_its_column(storage, unit, every):
    rows = unit * targets(2000)[0]
    spoiled = rows.copy()
    spoiled[::every, 0] = -9999 * unit
    model = MLPClassifier(random_state=0).fit(storage(spoiled), rows[:, 0] > 0)
    assert model.score(rows, rows[:, 0] > 0) > 0.95


@pytest.mark.parametrize("cell, target", [(0, 200), (0, 9999), (-9999, 10)])
def test_one_odd_row_in_a_stream_does_not_destroy_the_model(cell, target):
    model = MLPRegressor(random_state=0).fit(PLAIN, PLAIN_Y + 10)
    model.partial_fit([[cell, 0, 0, 0, 0]], [target])
    assert model.score(PLAIN, PLAIN_Y + 10) > 0.9


@pytest.mark.parametrize("constant, later", [(1e-17, 0.01), (0, 15_000), (2020, 2021)])
def test_a_constant_column_that_changes_moves_no_prediction(constant, later):
    before, after = (np.column_stack([X, np.full(400, value)]) for value in (constant, later))
    model = MLPRegressor(max_iter=20, random_state=0).fit(before, Y)
    assert_allclose(model.predict(after), model.predict(before))


def test_a_warm_start_leaves_units_that_the_data_has_outgrown():
    model = MLPRegressor(warm_start=True, random_state=0).fit(PLAIN[:50], np.full(50, 7.0))
    assert model.fit(PLAIN, PLAIN_Y + 7).score(PLAIN, PLAIN_Y + 7) > 0.9


def test_an_autoencoder_bears_a_tiny_constant_in_float32():
    rows = np.column_stack([X, np.full(400, 1e-14)]).astype(np.float32)
    assert np.isfinite(Autoencoder(max_iter=2).fit(rows).loss_)
