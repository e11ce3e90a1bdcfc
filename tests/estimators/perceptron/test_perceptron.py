import _thread
import itertools
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from helpers import classes
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score

from rosenblatt import Perceptron, PerceptronRegressor
from rosenblatt.training import perceptron_loop

SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
GATES = {"OR": [0, 1, 1, 1], "AND": [0, 0, 0, 1], "NAND": [1, 1, 1, 0], "XOR": [0, 1, 1, 0]}


def noisy(features=6, count=3, rows=150, seed=0):
    """No weights separate these classes, so the result is always scikit-learn's own."""
    X, y = classes(rows, features, count, seed)
    X[X > 0.8] = 0
    X[:, 0] += 0.01 * np.random.default_rng(seed).random(rows)
    return np.vstack([X, X[: 2 * count]]), np.append(y, np.roll(y[: 2 * count], 1))


def assert_same(ours, theirs):
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    for name in ["coef_", "intercept_"]:
        a, b = getattr(ours, name), getattr(theirs, name)
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        assert_allclose(a, b, 1e-9, 1e-9)


@settings(max_examples=150)
@given(
    features=st.integers(2, 70),
    count=st.integers(2, 4),
    sparse=st.booleans(),
    weighted=st.booleans(),
    options=st.fixed_dictionaries(
        {
            "penalty": st.sampled_from([None, "l1", "l2", "elasticnet"]),
            "alpha": st.sampled_from([1e-4, 0.01, 0.1]),
            "eta0": st.sampled_from([1, 0.3]),
            "fit_intercept": st.booleans(),
            "shuffle": st.booleans(),
            "tol": st.sampled_from([None, 1e-3]),
            "early_stopping": st.booleans(),
            "class_weight": st.sampled_from([None, "balanced", {0: 2.5, 1: 0.7}]),
            "random_state": st.integers(0, 50),
        }
    ),
)
def test_scikit_learns_weights(features, count, sparse, weighted, options):
    X, y = noisy(features, count)
    if options["penalty"] in ("l2", "elasticnet"):
        options["early_stopping"] = False  # There scikit-learn scores the wrong weights.
    if sparse:
        X, options["fit_intercept"] = scipy.sparse.csr_array(X), False
    weights = np.random.default_rng(0).random(len(y)) + 0.1 if weighted else None
    assert_same(
        *(
            kind(max_iter=30, **options).fit(X, y, sample_weight=weights)
            for kind in (Perceptron, linear_model.Perceptron)
        )
    )


@pytest.mark.parametrize("features", [1, 7, 8, 16, 33, 64, 65, 131])
@pytest.mark.parametrize("sparse", [False, True])
def test_every_width_between_guard_pages(features, sparse, dtype, every_width, fence):
    X, y = noisy(features)
    options = {"penalty": "elasticnet", "alpha": 0.01} if dtype == np.float64 else {}
    X = (X if options else np.round(3 * X)).astype(dtype)
    theirs = linear_model.Perceptron(fit_intercept=False, max_iter=4, tol=None, **options)
    if sparse:
        X = scipy.sparse.csr_array(X)
        X.data, X.indices, X.indptr = map(fence, (X.data, X.indices, X.indptr))
    else:
        X = fence(X)
    assert_same(Perceptron(**theirs.get_params()).fit(X, y), theirs.fit(X, y))


@pytest.mark.parametrize("count", [2, 3])
def test_continuing_as_in_scikit_learn(count):
    X, y = noisy(count=count)
    labels = np.array(["a", "b", "c"])[y]
    models = [
        kind(warm_start=True, penalty="l1", random_state=np.random.RandomState(3))
        for kind in (Perceptron, linear_model.Perceptron)
    ]
    for model in models:
        model.partial_fit(X[:1], labels[:1], classes=np.unique(labels)).partial_fit(X, labels)
    assert_same(*models)
    for model in models:
        model.fit(X, labels).set_params(early_stopping=True).fit(X, labels)
    assert_same(*models)
    ours, theirs = (model.sparsify() for model in models)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X))
    assert_array_equal(ours.densify().predict(X), theirs.predict(X))
    assert not hasattr(ours, "predict_proba")


def test_classes_in_parallel_change_no_number(any_thread_count):
    X, y = noisy(count=5)
    assert_array_equal(Perceptron(n_jobs=1).fit(X, y).coef_, Perceptron(n_jobs=3).fit(X, y).coef_)


@pytest.mark.parametrize(
    "gate, coef, intercept, epochs",
    [
        ("OR", [1.9960042868, 1.9951058155], -1, 7),
        ("AND", [1.9960053450, 0.9981019482], -2, 9),
        ("NAND", [-1.9960053450, -0.9981019482], 2, 9),
        ("XOR", [0.0004979332, 0.9949069937], -1, 10),
    ],
)
def test_the_lectures_table(gate, coef, intercept, epochs):
    model = Perceptron(penalty="l2", max_iter=10).fit(SQUARE, GATES[gate])
    assert_allclose(model.coef_[0], coef, atol=1e-10)
    assert (model.intercept_[0], model.n_iter_) == (intercept, epochs)
    assert f1_score(GATES[gate], model.predict(SQUARE)) == (gate != "XOR")


def test_xor_from_three_perceptrons():
    gate = {
        name: Perceptron(penalty="l2", max_iter=10**6).fit(SQUARE, GATES[name]) for name in GATES
    }
    hidden = np.column_stack([gate[name].predict(SQUARE) for name in ("OR", "NAND")])
    assert f1_score(GATES["XOR"], gate["AND"].predict(hidden)) == 1


@pytest.mark.parametrize("labels, gap", [([0, 1], 1), ([-1, 1], 2), (["no", "yes"], 1)])
@pytest.mark.parametrize(
    "gate, weights, updates, clean",
    [("OR", [0, 1, 1], 4, 4), ("AND", [-2, 2, 1], 10, 6), ("NAND", [3, -2, -1], 11, 6)],
)
def test_the_lectures_own_rule(gate, weights, updates, clean, labels, gap):
    model = Perceptron(rule="classic", shuffle=False).fit(SQUARE, np.array(labels)[GATES[gate]])
    assert [*model.intercept_, *model.coef_[0]] == [gap * w for w in weights]
    assert (sum(model.mistakes_curve_), model.mistakes_curve_.index(0) + 1) == (updates, clean)
    assert len(model.mistakes_curve_) == model.n_iter_


def test_the_classic_rule_cycles_on_xor():
    with pytest.warns(ConvergenceWarning):
        Perceptron(max_iter=3).fit(SQUARE, GATES["XOR"])
    model = Perceptron(rule="classic", shuffle=False, tol=None, max_iter=50).fit(
        SQUARE, GATES["XOR"]
    )
    assert model.mistakes_curve_[-40:] == [4] * 40


@pytest.mark.parametrize("gate", ["OR", "AND", "NAND"])
def test_default_settings_learn_the_gates_for_every_seed(gate):
    for seed in range(100):
        model = Perceptron(random_state=seed).fit(SQUARE, GATES[gate])
        assert model.predict(SQUARE).tolist() == GATES[gate]
        assert model.t_ == 1 + 4 * model.n_iter_


def test_early_stopping_scores_the_real_weights(monkeypatch):
    X, y = noisy(count=2, rows=2000)
    X += 1
    options = {"penalty": "l2", "alpha": 0.001, "early_stopping": True, "tol": 0, "max_iter": 3}
    scored = []
    monkeypatch.setattr(
        "rosenblatt.estimators.perceptron.classification._accuracy_on",
        lambda *_: lambda _, w, b: scored.append(w) or 0,
    )
    assert_array_equal(Perceptron(**options).fit(X, y).coef_[0], scored[-1])


def test_the_callers_arrays_are_left_alone():
    X, y = noisy(count=2)
    start = np.ones((1, 6))
    model = Perceptron(warm_start=True).fit(X, y, coef_init=start)
    first, copy = model.coef_, model.coef_.copy()
    model.fit(X, y).partial_fit(X, y)
    assert_array_equal(start, 1)
    assert_array_equal(first, copy)


def test_partial_fit_casts_to_the_models_dtype():
    X, y = noisy()
    assert Perceptron().fit(X, y).partial_fit(X.astype(np.float32), y).coef_.dtype == np.float64


@pytest.mark.parametrize(
    "kind", [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array]
)
def test_the_bias_moves_alike_on_sparse_and_dense_data(kind):
    X, y = noisy()
    assert_same(Perceptron().fit(kind(X), y), Perceptron().fit(X, y))


@pytest.mark.parametrize(
    "array, value", [("indices", 6), ("indices", -1), ("indptr", 10**6), ("indptr", -5)]
)
def test_a_damaged_sparse_matrix_is_refused(array, value):
    X, y = noisy()
    X = scipy.sparse.csr_array(X)
    getattr(X, array)[3] = value
    with pytest.raises(ValueError, match="damaged"):
        Perceptron().fit(X, y)


def test_a_failed_call_leaves_the_model_as_it_was():
    X, y = noisy()
    model = Perceptron().fit(X, y)
    before = model.coef_.copy(), list(model.mistakes_curve_)
    for call, cause in [
        (lambda: model.fit(X, 0 * y), "greater than one"),
        (lambda: model.fit(X, y, coef_init=np.ones(3)), "coef_init"),
        (lambda: model.partial_fit(X, y + 1), "classes"),
        (lambda: model.set_params(eta0=1e308).fit(X, y), "overflow"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
        assert_array_equal(model.coef_, before[0])
        assert (model.mistakes_curve_, len(model.classes_)) == (before[1], 3)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.usefixtures("ctrl_c_is_heard")
def test_ctrl_c_is_raised_and_leaves_a_usable_model(n_jobs, any_thread_count, monkeypatch):
    X, y = classes(5000, 20, 4)
    calls, run_epoch = itertools.count(), perceptron_loop.run_epoch

    def run_and_interrupt(*arguments):
        if next(calls) == 20:
            threading.Timer(0.001, _thread.interrupt_main).start()
        return run_epoch(*arguments)

    monkeypatch.setattr(perceptron_loop, "run_epoch", run_and_interrupt)
    model = Perceptron(n_jobs=n_jobs, tol=None, max_iter=10**6)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.score(X, y) > 0.3


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("options", [{}, {"penalty": "l2"}, {"class_weight": {0: 3}, "eta0": 0.3}])
def test_a_stream_of_hashed_text_is_scikit_learns(count, options, dtype):
    random = np.random.default_rng(0)
    words = random.zipf(1.5, (200, 6)) % 5000
    X = scipy.sparse.csr_matrix(
        (random.random(words.size, dtype), (np.arange(words.size) // 6, words.ravel())), (200, 5000)
    )
    y, options = words[:, 0] % count, {**options, "fit_intercept": False}  # Its step differs.
    ours, theirs = Perceptron(**options), linear_model.Perceptron(**options)
    tolerance = 1000 * np.finfo(dtype).eps
    for rows in (slice(50), slice(50, 51), slice(51, 80), slice(200), slice(80, 120)):
        for model in (ours, theirs):
            model.partial_fit(X[rows], y[rows], classes=range(count))
        assert_allclose(ours.coef_, theirs.coef_, atol=tolerance, strict=True)
        assert_allclose(
            ours.decision_function(X[rows]), theirs.decision_function(X[rows]), atol=tolerance
        )
    before = ours.coef_.copy()
    with pytest.raises(ValueError, match="overflow"):
        ours.set_params(eta0=1e308).partial_fit(X[:9] * 1e30, (y[:9] + 1) % count)
    assert_array_equal(ours.coef_, before)


@pytest.mark.parametrize("penalty, alpha", [("l1", 0.01), ("elasticnet", 0.01), ("l2", 0.4)])
def test_a_penalty_reaches_columns_that_a_batch_lacks(penalty, alpha, every_width, fence):
    """The strongest makes the weights' scale so small that it is folded in during an epoch."""
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array((90, 301), density=0.01, format="csr", rng=random)
    y, row_weights = np.arange(90) % 3, random.random(90)
    options = {"penalty": penalty, "alpha": alpha, "fit_intercept": False}
    ours, theirs = (
        kind(**options).partial_fit(X, y, range(3))
        for kind in (Perceptron, linear_model.Perceptron)
    )
    theirs.coef_ = random.standard_normal((3, 301))
    ours.coef_ = fence(theirs.coef_.copy())
    for rows in (X[:1], scipy.sparse.csr_array((2, 301)), X[:50], X):
        for model in (ours, theirs):
            model.partial_fit(rows, y[: rows.shape[0]], sample_weight=row_weights[: rows.shape[0]])
        assert_allclose(ours.coef_, theirs.coef_, rtol=1e-9)


@pytest.mark.parametrize("sparse", [False, True])
def test_x_is_neither_copied_nor_densified(sparse):
    X = np.random.default_rng(0).random((20_000, 200))
    y, X = X[:, 0] > 0.5, scipy.sparse.csr_array(X) if sparse else X
    tracemalloc.start()
    Perceptron().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * 20_000 * 200 * 8


def regression(scales=1, offsets=0, noise=0.3):
    random = np.random.default_rng(0)
    X = random.standard_normal((400, 3))
    return X * scales + offsets, X @ [1, -2, 3] + 50 + noise * random.standard_normal(400)


def test_the_regressor_follows_the_rule():
    X, y = regression()
    w = np.zeros(4)
    for x, target in [*zip(np.column_stack([np.ones(400), X]), y)] * 2:
        w += 0.01 * (target - w @ x) * x
    whole = PerceptronRegressor(eta0=0.01, shuffle=False, max_iter=2).fit(X, y)
    online = (
        PerceptronRegressor(eta0=0.01, shuffle=False)
        .partial_fit(X, y)
        .partial_fit(X[:9], y[:9])
        .partial_fit(X[9:], y[9:])
    )
    for model in (whole, online):
        assert_allclose([*model.intercept_, *model.coef_], w, 1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scales, offsets", [(1, 0), ([1e6, 1, 1e-6], [0, 2000, 0])])
def test_the_regressors_default_step_finds_least_squares_at_any_scale(scales, offsets):
    X, y = regression(scales, offsets)
    best = (
        linear_model.LinearRegression()
        .fit((X - offsets) / scales, y)
        .score((X - offsets) / scales, y)
    )
    assert PerceptronRegressor().fit(X, y).score(X, y) > best - 1e-4
    online = PerceptronRegressor()
    for i in range(400):
        online.partial_fit(X[i : i + 1], y[i : i + 1])
    assert online.score(X, y) > best - 0.01


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_the_regressor_ignores_rows_without_weight(storage):
    X, y = regression()
    X[:3, 0] = 9999
    weighted = PerceptronRegressor().fit(storage(X), y, np.arange(400) >= 3)
    assert_array_equal(weighted.coef_, PerceptronRegressor().fit(storage(X[3:]), y[3:]).coef_)


def test_the_regressor_on_sparse_data_and_with_too_long_a_step():
    X, y = regression([1e4, 1, 1e-3])
    assert PerceptronRegressor().fit(scipy.sparse.csr_array(X), y).score(X, y) > 0.99
    with pytest.raises(ValueError, match="eta0"):
        PerceptronRegressor(eta0=1).fit(X, y)


def test_the_regressor_on_offset_sparse_data_and_after_other_data():
    X, y = regression(offsets=[100, 100, 0])
    assert PerceptronRegressor().fit(scipy.sparse.csr_array(X), y).score(X, y) > 0.99
    assert PerceptronRegressor(warm_start=True).fit(1000 * X, y).fit(X, y).score(X, y) > 0.99
    with pytest.warns(ConvergenceWarning, match="fit_intercept=True"):
        PerceptronRegressor(fit_intercept=False).fit(X, y)
    with pytest.raises(ValueError, match="Scale it down"):
        PerceptronRegressor().fit(1e200 * X, y)
