"""The same `random_state` gives scikit-learn's numbers."""

import numpy as np
import pytest
import sklearn.neural_network
from helpers import KINDS, assert_same_model, both, classes, problem, targets
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import train_test_split

from rosenblatt import MLPClassifier
from rosenblatt.training.splitting import split

SOLVERS = st.fixed_dictionaries(
    {
        "solver": st.just("adam"),
        "beta_1": st.sampled_from([0.9, 0.5, 0]),
        "beta_2": st.sampled_from([0.999, 0.9]),
        "epsilon": st.sampled_from([1e-8, 1e-3]),
    }
) | st.fixed_dictionaries(
    {
        "solver": st.just("sgd"),
        "momentum": st.sampled_from([0.9, 0.3, 0]),
        "nesterovs_momentum": st.booleans(),
        "learning_rate": st.sampled_from(["constant", "invscaling", "adaptive"]),
        "power_t": st.sampled_from([0.5, 0.1]),
    }
)


@settings(max_examples=60)
@given(
    kind=st.sampled_from(KINDS),
    features=st.integers(1, 40),
    batch=st.sampled_from([1, 7, 32, 50, "auto", 83]),
    solver=SOLVERS,
    options=st.fixed_dictionaries(
        {
            "hidden_layer_sizes": st.lists(st.integers(1, 300), max_size=3),
            "activation": st.sampled_from(["identity", "logistic", "tanh", "relu"]),
            "alpha": st.sampled_from([1e-4, 0, 0.5]),
            "shuffle": st.booleans(),
            "random_state": st.integers(0, 100),
        }
    ),
)
def test_twenty_epochs(kind, features, batch, solver, options):
    name, loss, X, y = problem(kind, 19 if batch == 1 else 83, features)
    # Larger steps make wide networks chaotic, and then scikit-learn differs from itself.
    rate = 1e-4 if batch in (1, 7) else 1e-3
    ours, theirs = both(
        name, max_iter=20, batch_size=batch, learning_rate_init=rate, **loss, **solver, **options
    )
    assert_same_model(ours.fit(X, y), theirs.fit(X, y), 1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_attributes_and_predictions(kind, dtype):
    name, loss, X, y = problem(kind)
    X = X.astype(dtype)
    ours, theirs = (model.fit(X, y) for model in both(name, max_iter=30, **loss))
    tolerance = 1e-10 if dtype == np.float64 else 2e-4
    public = [
        {key for key in vars(m) if key.endswith("_") and key[0] != "_"} for m in (ours, theirs)
    ]
    assert public[0] - public[1] == {"validation_loss_curve_", "extra_parameters_"}
    assert public[1] <= public[0]
    for key in public[1] - {"coefs_", "intercepts_"}:
        a, b = getattr(ours, key), getattr(theirs, key)
        assert_allclose(a, b, tolerance) if "loss" in key else assert_array_equal(a, b)
    assert all(w.dtype == dtype and w.flags.c_contiguous for w in ours.coefs_ + ours.intercepts_)
    for method in ["predict", "predict_proba", "predict_log_proba"][
        : 3 if name == "MLPClassifier" else 1
    ]:
        for rows in (X, X.astype(np.float32), X.astype(np.float64), X.astype(int)):
            a, b = getattr(ours, method)(rows), getattr(theirs, method)(rows)
            assert (a.dtype, a.shape) == (b.dtype, b.shape)
            assert_allclose(
                a, b, tolerance, tolerance
            ) if a.dtype.kind == "f" else assert_array_equal(a, b)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=tolerance)


@pytest.mark.parametrize("patience", [1, 3, 10])
@pytest.mark.parametrize(
    "options", [{}, {"solver": "sgd"}, {"solver": "sgd", "learning_rate": "adaptive"}]
)
def test_stops_in_the_same_epoch_and_says_the_same(options, patience, capsys):
    X, y = classes()
    outputs, models = (
        [],
        both(
            "MLPClassifier",
            tol=5e-3,
            n_iter_no_change=patience,
            learning_rate_init=0.02,
            verbose=True,
            **options,
        ),
    )
    for model in models:
        model.fit(X, y)
        outputs.append(capsys.readouterr().out)
    assert_same_model(*models, 1e-8)
    assert models[0].n_iter_ < 200
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("kind", ["binary", "regression", "several targets", "poisson"])
def test_early_stopping(kind):
    name, loss, X, y = problem(kind, 600)
    ours, theirs = (
        m.fit(X, y)
        for m in both(name, early_stopping=True, learning_rate_init=0.03, tol=1e-3, **loss)
    )
    assert_same_model(ours, theirs, 1e-8)
    assert ours.n_iter_ < 200
    assert ours.best_loss_ is None
    assert_allclose(ours.validation_scores_, theirs.validation_scores_, 1e-8)
    assert ours.best_validation_score_ == pytest.approx(theirs.best_validation_score_)


@pytest.mark.parametrize("batch", [2500, 5000])
def test_batches_that_are_cut_into_chunks(batch):
    X, y = classes(5000)
    X, y = X[: 5000 - 7 * (batch < 5000)], y[: 5000 - 7 * (batch < 5000)]
    assert_same_model(
        *(m.fit(X, y) for m in both("MLPClassifier", batch_size=batch, max_iter=20)), 1e-8
    )


def test_an_epoch_that_takes_several_native_calls():
    X, y = targets(40_000, 2)
    models = both("MLPRegressor", hidden_layer_sizes=3, batch_size=1, max_iter=1)
    assert_same_model(*(model.fit(X, y) for model in models), 1e-8)


def test_a_generator_and_the_global_one_advance_as_in_scikit_learn():
    X, y = classes()
    draws = []
    for model in both("MLPClassifier", tol=0.01):
        generator = np.random.RandomState(1)
        np.random.seed(2)
        model.set_params(random_state=generator).fit(X, y)
        model.set_params(random_state=None).fit(X, y)
        draws.append((generator.random(), np.random.random(), round(model.loss_, 9)))
    assert draws[0] == draws[1]


@given(st.lists(st.integers(0, 6), min_size=30, max_size=200), st.floats(0.25, 0.7), st.booleans())
def test_the_split_is_train_test_splits(labels, fraction, stratify):
    labels = np.array(labels + list(range(7)) * 2) if stratify else np.array(labels)
    by, (ours, theirs) = labels if stratify else None, map(np.random.RandomState, (0, 0))
    expected = train_test_split(
        np.arange(len(labels)), test_size=fraction, random_state=theirs, stratify=by
    )
    for a, b in zip(split(len(labels), fraction, ours, by), expected):
        assert_array_equal(a, b)
    assert ours.random() == theirs.random()


@pytest.mark.parametrize("hidden", [(130,), (57, 9)])
def test_data_that_is_mostly_zeros(hidden, every_width, fence, any_thread_count):
    random = np.random.default_rng(0)
    X = fence(random.random((700, 131)) * (random.random((700, 131)) < 0.2))
    y = X[:, :3].argmax(axis=1)
    theirs = sklearn.neural_network.MLPClassifier(hidden, max_iter=3, random_state=0).fit(X, y)
    ours, threaded = (
        MLPClassifier(hidden, max_iter=3, random_state=0, n_jobs=n).fit(X, y) for n in (1, 3)
    )
    assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-9)
    assert_array_equal(ours.coefs_[0], threaded.coefs_[0])
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    assert_array_equal(ours.predict_proba(X)[:5], ours.predict_proba(X[:5]))
