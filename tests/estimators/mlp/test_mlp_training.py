"""Where training differs from scikit-learn's on purpose: Ctrl-C, divergence, early stopping."""

import _thread
import threading

import numpy as np
import psutil
import pytest
from helpers import assert_same_model, classes, problem, targets
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

import rosenblatt
from rosenblatt import MLPClassifier, MLPRegressor
from rosenblatt.engine import pacing
from rosenblatt.engine.cpu import memory
from rosenblatt.engine.cpu.machine import Machine
from rosenblatt.training import splitting


@pytest.mark.parametrize("long_steps", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"n_jobs": 3}, {"early_stopping": True}, {"solver": "lbfgs", "tol": 0}]
)
@pytest.mark.usefixtures("ctrl_c_is_heard")
def test_ctrl_c_is_raised_and_leaves_a_usable_model(
    options, long_steps, monkeypatch, any_thread_count
):
    X, y = classes(3000, 20)
    calls, run = [], Machine.run

    def run_and_interrupt(*arguments):
        calls.append(None)
        if len(calls) == 40:
            threading.Timer(0.001, _thread.interrupt_main).start()
        run(*arguments)

    monkeypatch.setattr(Machine, "run", run_and_interrupt)
    monkeypatch.setattr(pacing.Pace, "is_long", long_steps)
    monkeypatch.setattr(pacing.Pace, "steps", 16)  # So that a slow machine gets as far.
    model = MLPClassifier(
        max_iter=10**9, n_iter_no_change=np.inf, learning_rate_init=0.01, random_state=0, **options
    )
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.score(X, y) > 0.7
    assert len(model.loss_curve_) == model.n_iter_


def test_divergence_raises_at_once_and_names_the_scale(capsys):
    X, y = targets()
    model = MLPRegressor(
        solver="sgd", max_iter=10**9, n_iter_no_change=np.inf, random_state=0, verbose=True
    )
    with pytest.raises(ValueError, match=r"non-finite parameter.*column 2.*StandardScaler.*scale="):
        model.set_params(scale=False).fit(X * [1, 1, 1e8, 1, 1], y)
    assert capsys.readouterr().out.count("Iteration") < 30
    assert not hasattr(model, "coefs_")
    assert not hasattr(model, "n_features_in_")


def test_divergence_in_the_very_last_update_is_caught():
    with pytest.raises(ValueError, match="non-finite"):
        MLPRegressor(solver="sgd", max_iter=1, learning_rate_init=1e308, scale=False).fit(
            [[1.0], [2.0]], [1e3, 1e4]
        )


def test_divergence_under_early_stopping_keeps_the_best_finite_weights_and_warns():
    X, y = targets(300)
    model = MLPRegressor(
        solver="sgd",
        learning_rate_init=3,
        activation="identity",
        early_stopping=True,
        n_iter_no_change=100,
        random_state=0,
    )
    with pytest.warns(ConvergenceWarning, match="diverged.*best weights"):
        model.fit(X, y)
    assert np.isnan(model.validation_scores_[-1])
    assert np.isfinite(model.predict(X)).all()
    assert model.best_validation_score_ == np.nanmax(model.validation_scores_)


@pytest.mark.parametrize("scale, advice", [(1, r"yet\.$"), (1e4, "StandardScaler")])
def test_the_convergence_warning_points_at_the_caller_and_at_the_scale(scale, advice):
    X, y = classes()
    with pytest.warns(ConvergenceWarning, match=advice) as caught:
        MLPClassifier(max_iter=2, scale=False).fit(X * scale, y)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("counts, stratified", [((900, 80, 20), True), ((900, 99, 1), False)])
def test_the_multiclass_split_is_stratified_if_it_can_be(counts, stratified, monkeypatch):
    y = np.repeat([0, 1, 2], counts)
    splits, split = [], splitting.split
    monkeypatch.setattr(splitting, "split", lambda *a: splits.append(split(*a)) or splits[-1])
    for seed in range(5):
        MLPClassifier(early_stopping=True, max_iter=1, random_state=seed).fit(y[:, None], y)
    assert (len({tuple(np.bincount(y[held_out])) for _, held_out in splits}) == 1) == stratified


def test_early_stopping_waits_while_accuracy_is_flat_on_unbalanced_classes():
    random = np.random.default_rng(0)
    X = random.standard_normal((3000, 10))
    y = random.random(3000) < 1 / (1 + np.exp(3.5 - X[:, 0]))
    model = MLPClassifier(early_stopping=True, random_state=0).fit(X[:2000], y[:2000])
    assert_allclose(model.validation_scores_[3:], model.validation_scores_[3], atol=0.006)
    assert roc_auc_score(y[2000:], model.predict_proba(X[2000:])[:, 1]) > 0.68


def test_a_users_activation_trains_like_a_named_one():
    X, y = classes()
    named, own = (
        MLPClassifier(activation=a, max_iter=20, random_state=0).fit(X, y)
        for a in ["silu", lambda z: z / (1 + np.exp(-z))]
    )
    assert_allclose(own.predict_proba(X), named.predict_proba(X), 1e-9)


@pytest.mark.parametrize("kind", ["regression", "multilabel"])
def test_early_stopping_where_a_permutation_is_int32(kind):
    class AsOnWindows(np.random.RandomState):
        def permutation(self, rows):
            return super().permutation(rows).astype(np.int32)

    name, _, X, y = problem(kind)
    model = getattr(rosenblatt, name)(early_stopping=True, max_iter=3)
    fits = [
        clone(model).set_params(random_state=random(0)).fit(X, y)
        for random in (AsOnWindows, np.random.RandomState)
    ]
    assert_same_model(*fits)


def test_the_check_of_memory_does_without_counters_of_swap(monkeypatch):
    def fail():
        raise RuntimeError("PdhAddEnglishCounterW failed.")

    monkeypatch.setattr(psutil, "swap_memory", fail)
    memory.require(2**27, "A network that fits")
    with pytest.raises(MemoryError, match="GiB are free"):
        memory.require(2**60, "A network that does not")
