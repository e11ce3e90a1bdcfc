"""Shapley values against their definition, and the importances' standard errors."""

import itertools
import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import TESTS
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import rosenblatt
from rosenblatt import TabularClassifier, TabularRegressor, plot


def exact_values(predict, row, background):
    """Average over the background for every coalition of columns, and apply Shapley's formula."""
    count = background.shape[1]
    coalitions = [*itertools.product([False, True], repeat=count)]
    mixed = {
        name: np.where(np.array(coalitions)[:, j, None], row[name], column.to_numpy()).ravel()
        for j, (name, column) in enumerate(background.items())
    }
    worth = dict(zip(coalitions, predict(mixed).reshape(len(coalitions), -1).mean(axis=1)))
    values = np.zeros(count)
    for members, j in itertools.product(coalitions, range(count)):
        if not members[j]:
            gain = worth[(*members[:j], True, *members[j + 1 :])] - worth[members]
            values[j] += gain / (count * math.comb(count - 1, sum(members)))
    return values


def table(rows):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.standard_normal((rows, 7)), columns=[*"abcdefg"])
    X["b"] += X.a
    X["town"] = random.choice(["Oslo", "Lima", "Pune"], rows, p=[0.6, 0.3, 0.1])
    return X, (X.a + np.sin(X.b) + X.c * X.d + (X.town == "Lima") * X.e).to_numpy()


X, Y = table(3000)


@pytest.fixture(scope="module")
def model():
    return TabularRegressor("fast", random_state=0).fit(X, Y)


def test_values_are_near_the_exact_ones(model):
    rows = X[:3]
    for background, given in [(X[:50], X[:50]), (X[:1000], None)]:
        exact = [exact_values(model.predict, row, background) for _, row in rows.iterrows()]
        error = np.linalg.norm(model.explain(rows, given)["values"] - exact)
        # A thousand real rows are themselves some way from the whole table.
        assert error < (0.08 if given is None else 0.05) * np.linalg.norm(exact)


def test_values_add_up_beyond_the_range_and_are_the_same_in_any_batch(model, tmp_path):
    rows = X[:40].assign(a=np.linspace(-9, 9, 40), c=np.nan)
    found = model.explain(rows)
    assert set(found) == {"values", "base_values", "data", "feature_names"}
    assert found.feature_names == [*X] and found.data[0, -1] == X.town[0]
    assert_allclose(found["values"].sum(axis=1) + found.base_values, model.predict(rows), atol=1e-9)
    assert_allclose(found.base_values, Y.mean(), atol=0.05)
    rosenblatt.save(model, tmp_path / "model")
    alone = rosenblatt.load(tmp_path / "model").explain(rows.iloc[7].to_dict())
    assert_allclose(alone["values"], found["values"][7:8], atol=1e-12)


def test_the_background_is_no_training_row(model):
    made_up = model._table.bags[0].background.positions
    real = model._encode(X, model._table.encoder).positions
    assert (made_up[:, None] == real).sum(axis=2).max() <= 3
    assert_allclose(np.corrcoef(made_up.T), np.corrcoef(real.T), atol=0.1)


@pytest.mark.parametrize("classes", [2, 3])
def test_text_dates_and_many_levels_have_one_value_each(classes):
    random, rows = np.random.default_rng(0), 1500
    y, shop = random.integers(classes, size=rows), random.integers(80, size=rows)
    words = np.array([*["the", "red", "hat", "fits", "my", "old", "dog", "well", "in", "june"]])
    X = pd.DataFrame(
        {
            "id": [f"r{i}" for i in range(rows)],
            "review": [f"{' '.join(random.choice(words, 7))} grade{k}" for k in y],
            "day": np.datetime64("2021-01-01") + random.integers(700, size=rows),
            "shop": [f"s{i}" for i in shop],
        }
    )
    model = TabularClassifier("fast", random_state=0).fit(X, y)
    new = X[:20].assign(day=np.datetime64("2022-12-20") + np.arange(20)).drop(columns="id")
    found, wanted = model.explain(new), model.predict_proba(new)
    total = found["values"].sum(axis=1) + found.base_values
    assert_allclose(total, wanted[:, 1] if classes == 2 else wanted, atol=1e-9)
    sizes = abs(found["values"]).reshape(20, 4, -1).mean(axis=(0, 2))
    assert sizes[0] == 0 and sizes[1] > 10 * sizes[2:].max()
    assert len(plot.reasons(found, 3, max_columns=2)["bars"]) == 3
    plt.close("all")


def test_the_picture_steps_from_the_base_value_to_the_prediction(model):
    found = model.explain(X[:2])
    bars = plot.reasons(found, 1, max_columns=3)["bars"]
    assert bars[0].get_x() == pytest.approx(found.base_values[1])
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(model.predict(X[:2])[1])
    assert abs(bars[-1].get_width()) == pytest.approx(abs(found["values"][1]).max())
    plt.close("all")


def test_a_model_from_an_older_file_needs_a_background():
    old = rosenblatt.load(TESTS / "model_files/version_2/TabularRegressor.safetensors")
    rows = {"size": [0.3, -0.2], "colour": ["red", 7], "when": ["2024-03-05"] * 2, "id": [*"ab"]}
    with pytest.raises(ValueError, match="background=X_train"):
        old.explain(rows)
    assert_allclose(old.explain(rows, rows).base_values, old.predict(rows).mean())
    assert_array_equal(old.feature_importances_stderr_, [np.nan] * 4)


def test_standard_errors_tell_weak_signal_from_strong(model):
    assert model.feature_importances_stderr_.max() < 0.04
    shares, errors = [], []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.standard_normal((1200, 3))
        y = random.random(1200) < expit(0.5 * X[:, 0] + 0.4 * X[:, 1])
        weak = TabularClassifier("fast", random_state=seed).fit(X, y)
        shares.append(weak.feature_importances_[0])
        errors.append(weak.feature_importances_stderr_[0])
    assert 0.4 < np.mean(errors) / np.std(shares, ddof=1) < 2.5
