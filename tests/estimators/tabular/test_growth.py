"""The table chooses its bag's size and width, and a student predicts only where it is as good."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.metrics import brier_score_loss

from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.estimators.tabular import base, student


def widths(model):
    return {net.graph.dense_layers[0].shape[1] for net in model._table.bags[0].nets}


def test_nets_that_agree_are_few():
    random = np.random.default_rng(0)
    X = random.standard_normal((20_000, 2))
    truth = expit(2 * X[:, 0])
    model = TabularClassifier(random_state=0).fit(X, random.random(len(X)) < truth)
    assert len(model.validation_curves_) <= 3
    assert abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.015


def test_a_rough_function_gets_wider_nets(monkeypatch):
    narrow = base.PRESETS["default"]._replace(width=16, nets=3)
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (9000, 6))
    y = np.tanh(3 * X @ random.standard_normal((6, 60))) @ random.standard_normal(60)
    errors = []
    for recipe in (narrow._replace(may_widen=False), narrow):
        monkeypatch.setitem(base.PRESETS, "default", recipe)
        model = TabularRegressor(random_state=0).fit(X[:8000], y[:8000])
        errors.append(1 - model.score(X[8000:], y[8000:]))
    assert min(widths(model)) > 16
    assert errors[1] < 0.7 * errors[0]


def test_a_student_predicts_as_well_as_its_bag_or_not_at_all(monkeypatch):
    random = np.random.default_rng(0)
    X = random.standard_normal((13_000, 4))
    y = random.random(len(X)) < expit(2 * X[:, 0] * X[:, 1] + X[:, 2])

    def fitted():
        model = TabularClassifier(random_state=0).fit(X[:3000], y[:3000])
        return model, brier_score_loss(y[3000:], model.predict_proba(X[3000:])[:, 1])

    taught, error = fitted()
    assert len(taught._table.bags[0].nets) == 1 < len(taught.validation_curves_)
    monkeypatch.setattr(student, "_TOLERANCE", 1e-5)
    monkeypatch.setattr(student, "_HOPELESS", np.inf)
    whole, least = fitted()
    assert len(whole._table.bags[0].nets) == len(whole.validation_curves_)
    assert error < 1.015 * least


def test_best_mixes_nets_and_does_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setitem(base.PRESETS, "best", base.PRESETS["best"]._replace(width=32, epochs=12))
    X = np.random.default_rng(0).standard_normal((1500, 3))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2])
    one, two = (
        TabularRegressor("best", n_jobs=n, random_state=0).fit(X[:1000], y[:1000]) for n in (1, 2)
    )
    assert_array_equal(one.predict(X), two.predict(X))
    assert one.score(X[1000:], y[1000:]) > 0.95
    assert 10 < len(one.validation_curves_) < 18  # Some of the trials were dropped.


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_of_one_row_is_predicted_as_in_a_batch(library):
    steps = np.arange(200)
    columns = {"size": steps / 7, "count": steps % 5, "hash": 2**60 + steps % 3}
    model = TabularRegressor("fast", categorical_features=["hash"], random_state=0)
    for more in ({}, {"town": ["a", None] * 100, "day": np.datetime64("2024-01-01") + steps % 9}):
        X = library.DataFrame(columns | more)
        model.fit(X, steps % 3 + steps % 2)
        rows = [model.predict(X[i : i + 1]) for i in range(6)]
        assert_array_equal(np.concatenate(rows), model.predict(X[:6]))


@dataclass
class StopAt:
    last: int
    nets: int = 0

    def setup(self, estimator, context): ...
    def teardown(self, estimator, context): ...
    def on_fit_task_begin(self, estimator, context): ...

    def on_fit_task_end(self, estimator, context):
        self.nets += context.task_name == "net"
        return self.nets == self.last


@pytest.mark.parametrize("preset, last", [("default", 1), ("default", 3), ("best", 8)])
def test_a_callback_stops_the_bag_at_any_net(preset, last):
    X, stop = np.random.default_rng(0).standard_normal((100, 2)), StopAt(last)
    model = TabularClassifier(preset, random_state=0).set_callbacks(stop).fit(X, X[:, 0] > 0)
    assert stop.nets == len(model.validation_curves_) == last


@pytest.mark.parametrize("small", [slice(5), slice(95, None)])
def test_best_leaves_rows_to_train_on_if_one_of_two_groups_is_small(small):
    X, groups = np.random.default_rng(0).standard_normal((100, 2)), np.zeros(100)
    groups[small] = 1
    model = TabularClassifier("best", random_state=0).fit(X, X[:, 0] > 0, groups=groups)
    assert model.score(X, X[:, 0] > 0) > 0.8
