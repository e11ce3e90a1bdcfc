"""Quantiles for each row, for forecasts, and for several targets."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import gamma, norm
from sklearn.metrics import r2_score

import rosenblatt
from rosenblatt import TabularRegressor


def fitted(X, y, **options):
    return TabularRegressor("fast", random_state=0).fit(X, y, **options)


def are_inside(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


def through_onnx(model, X, coverage):
    graph = rosenblatt.to_onnx(model, interval=coverage)
    seconds = {name: X[name].to_numpy("M8[s]").astype(float) for name in X.select_dtypes("M")}
    feeds = {name: X[name].to_numpy() for name in X} | seconds
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, feeds)


def prices(rows, seed):
    """Errors grow with the size, lean upwards, and are wider in a shop that changes no mean."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"size": random.uniform(1, 10, rows), "shop": random.choice([*"ab"], rows)})
    shape = np.where(X.shop == "a", 4, 50)
    truth = gamma(shape, scale=X["size"].to_numpy() ** 2 / shape)
    return X, truth.rvs(random_state=random), truth


@pytest.fixture(scope="module")
def model():
    return fitted(*prices(10_000, 0)[:2])


NEW, NEW_Y, TRUTH = prices(10_000, 1)


def test_intervals_hold_in_every_fifth_and_in_every_shop(model):
    is_inside = are_inside(model.predict_interval(NEW), NEW_Y)
    fifths = np.array_split(np.argsort(model.predict(NEW)), 5)
    for rows in [*fifths, NEW.shop == "a", NEW.shop == "b"]:
        assert 0.85 < is_inside[rows].mean() < 0.95


def test_quantiles_are_near_the_true_ones(model):
    shares = [0.9, 0.1, 0.5]
    for found, share in zip(model.predict_quantiles(NEW, shares).T, shares):
        assert np.median(abs(found / TRUTH.ppf(share) - 1)) < 0.06
    assert_array_equal(model.predict_quantiles(NEW, [0.25, 0.75]), model.predict_interval(NEW, 0.5))


@given(
    st.lists(st.floats(1e-9, 1 - 1e-9), min_size=2, max_size=6),
    st.none() | st.floats(allow_nan=False),
    st.sampled_from(["a", "new", None]),
)
def test_quantiles_never_cross_and_are_never_negative(model, shares, size, shop):
    (found,) = model.predict_quantiles({"size": size, "shop": shop}, sorted(shares))
    assert found[0] >= 0 and (found[1:] >= found[:-1]).all()


@pytest.mark.parametrize("shares", [[], [0], [0.5, 90], [[0.5]], [np.nan]])
def test_bad_quantiles_are_refused(model, shares):
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_quantiles(NEW, shares)


def test_onnx_gives_the_same_intervals(model):
    rows = NEW[:500].assign(size=lambda X: X["size"].where(X.index % 9 > 0) * 1.1)
    _, bounds = through_onnx(model, rows, 0.8)
    assert_allclose(bounds, model.predict_interval(rows, 0.8), rtol=1e-4, atol=1e-3)
    with pytest.raises(ValueError, match="needs a TabularRegressor"):
        rosenblatt.to_onnx(rosenblatt.Perceptron().fit([[0], [1]], [0, 1]), interval=0.9)


def test_a_target_that_is_never_negative():
    x = np.random.default_rng(0).standard_normal((3000, 2))
    y = 100 * np.maximum(0, x[:, 0])
    model = fitted(x[:2000], y[:2000])
    assert model.predict(x).min() == model.predict_interval(x).min() == 0
    assert are_inside(model.predict_interval(x[2000:]), y[2000:]).mean() > 0.85


def test_forecasts_of_shops_that_drift_are_covered_and_widen():
    random, days, shops = np.random.default_rng(0), 250, 40
    levels = 100 + random.normal(0, 1, (days, shops)).cumsum(axis=0)
    y = (levels + random.normal(0, 1, levels.shape)).ravel()
    day, shop = np.divmod(np.arange(len(y)), shops)
    X = pd.DataFrame({"day": np.datetime64("2021-01-01") + day, "shop": [f"s{i}" for i in shop]})
    is_past = day < 200
    model = fitted(X[is_past], y[is_past])
    bounds = model.predict_interval(X)
    assert 0.8 < are_inside(bounds, y)[~is_past].mean() < 0.97
    past, near, far = (np.diff(bounds[day == d]).mean() for d in (190, 200, 249))
    assert past < near < far / 1.2
    assert_allclose(through_onnx(model, X[::7], 0.9)[1], bounds[::7], rtol=1e-4)


def test_several_targets_with_gaps(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.standard_normal((5000, 3)), columns=[*"abc"])
    means = np.column_stack([1e6 * X.a, np.exp(1.2 * X.b), 0.01 * np.sin(2 * X.c)])
    noise = np.column_stack([np.full(5000, 1e5), 0.1 * means[:, 1], np.full(5000, 0.001)])
    y = pd.DataFrame(norm(means, noise).rvs(random_state=random), columns=[*"xyz"])
    # The gaps depend on the row, so filling them in with a mean or a zero would show.
    gappy = y.mask(random.random(y.shape) < np.where(X > 0, 0.8, 0.1))
    model = fitted(X[:4000], gappy[:4000].convert_dtypes())
    X, y, gappy = X[4000:], y[4000:].to_numpy(), gappy[4000:]
    predicted, bounds = model.predict(X), model.predict_interval(X)
    assert (r2_score(means[4000:], predicted, multioutput="raw_values") > 0.9).all()
    assert_allclose(are_inside(bounds, y).mean(axis=0), 0.9, atol=0.06)
    each = [
        r2_score(real.dropna(), p[real.notna()]) for (_, real), p in zip(gappy.items(), predicted.T)
    ]
    assert model.score(X, gappy) == pytest.approx(np.mean(each))
    assert_array_equal(model.predict(X.iloc[0].to_dict()), predicted[:1])
    found = model.explain(X[:3])
    assert_allclose(found["values"].sum(axis=1) + found.base_values, predicted[:3], atol=1e-6)

    rosenblatt.save(model, tmp_path / "model")
    assert_array_equal(rosenblatt.load(tmp_path / "model").predict_interval(X), bounds)
    sizes = y.std(axis=0)
    values, ends = through_onnx(model, X, 0.9)
    assert_allclose(values / sizes, predicted / sizes, atol=1e-4)
    assert_allclose(ends / sizes[:, None], bounds / sizes[:, None], atol=1e-3)
    with pytest.raises(ValueError, match="has 3 target"):
        model.score(X, y[:, :2])
    with pytest.raises(ValueError, match="Column 1 of y has no value"):
        fitted(X, gappy.assign(y=np.nan))


def test_each_of_several_targets_follows_its_own_trend():
    random, day = np.random.default_rng(0), np.arange(400)
    means = np.column_stack([100 + 0.2 * day, 50 - 0.1 * day, 0 * day])
    y = np.where(random.random(means.shape) < 0.2, np.nan, random.normal(means, 2))
    X = pd.DataFrame({"day": np.datetime64("2021-01-01") + day})
    assert_allclose(fitted(X[:365], y[:365]).predict(X[365:]), means[365:], atol=2.5)


@pytest.mark.parametrize("is_skewed", [False, True])
def test_later_validation_rows_are_judged_with_the_trend_that_predict_follows(is_skewed):
    random, day = np.random.default_rng(0), np.arange(3000) // 5
    X = pd.DataFrame({"day": np.datetime64("2021-01-01") + day, "x": random.normal(size=3000)})
    size = np.exp(X.x.clip(-2.5, 2.5)).to_numpy() if is_skewed else 1
    y = size * random.normal(100 + 0.2 * day, 2)
    later, later_y = X[2500:], y[2500:]
    model = fitted(X[:2500], y[:2500], X_val=later, y_val=later_y)
    assert model._table.bags[1].target.is_skewed == is_skewed
    errors = model.predict(later) - later_y
    assert model.validation_scores_["mae"] == pytest.approx(abs(errors).mean(), rel=0.25)
    medians = model.predict_quantiles(later, 0.5)[:, 0]
    assert abs(np.median(medians - later_y)) < 1
