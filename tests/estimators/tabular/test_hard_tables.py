"""Time, groups, text, many levels and rare events, with no argument given."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_validate

import rosenblatt
from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.estimators.tabular import splits
from rosenblatt.tables.correlation import intraclass
from rosenblatt.training.ridge import ridge

START = np.datetime64("2021-01-01")


def classifier(**settings):
    return TabularClassifier("fast", random_state=0, **settings)


def regressor(**settings):
    return TabularRegressor("fast", random_state=0, **settings)


@pytest.fixture
def random():
    return np.random.default_rng(7)


def season(day):
    return 20 * np.sin(day * 2 * np.pi / 365.25)


SERIES = {
    "the calendar wraps": (365, lambda day: 100 + 0.2 * day),
    "a year and a half": (550, lambda day: 100 + 0.2 * day),
    "the trend has ended": (730, lambda day: 100 + 0.2 * np.minimum(day, 550)),
    "the level has jumped": (500, lambda day: 100.0 + 20 * (day > 420)),
    "season and trend": (730, lambda day: 100 + 0.05 * day + season(day)),
    "season and weekend": (550, lambda day: 100 + season(day) + 10 * (day % 7 == 1)),
    "pay day": (600, lambda day: 100.0 + 15 * (pd.DatetimeIndex(START + day).day == 1)),
}


@pytest.mark.parametrize("name", SERIES)
def test_forecasts_go_on_from_the_last_day(name, random):
    (count, truth), days = SERIES[name], np.arange(SERIES[name][0] + 45)
    X, y = pd.DataFrame({"date": START + days}), truth(days) + random.normal(0, 3, len(days))
    model = regressor().fit(X[:count], y[:count])
    errors = model.predict(X) - truth(days)
    assert model.time_column_ == "date"
    assert np.sqrt(np.mean(errors[:count] ** 2)) < 2
    assert abs(errors[count]) < 3
    assert np.sqrt(np.mean(errors[count:] ** 2)) < 3


def test_a_trend_that_has_just_turned_is_not_followed(random):
    days = np.arange(460)
    y = np.minimum(days, 680 - days) + random.normal(0, 3, 460)
    X = pd.DataFrame({"date": START + days})
    assert regressor().fit(X[:400], y[:400]).predict(X[400:]).max() < y[395:400].mean() + 10


def test_a_number_can_be_time(random):
    order = random.permutation(400)
    X = pd.DataFrame({"batch": order, "x": random.normal(size=400)})
    y = 0.1 * order + X["x"]
    model = regressor(time_column="batch").fit(X, y)
    assert model.time_column_ == "batch"
    assert model.predict({"batch": 440, "x": 0.0}) == pytest.approx(44, abs=1.5)
    in_order = X.sort_values("batch").rename(columns={"batch": "week"})
    assert regressor().fit(in_order, y[in_order.index]).time_column_ == "week"
    assert regressor(time_column=False).fit(in_order, y[in_order.index]).time_column_ is None
    with pytest.raises(ValueError, match="time_column names 'day'"):
        regressor(time_column="day").fit(X, y)
    with pytest.raises(ValueError, match="must hold dates or numbers"):
        regressor(time_column="kind").fit({"kind": ["a", "b"] * 200}, y)


def test_time_is_the_latest_of_several_dates_and_classes_follow_it(random):
    days, x = np.arange(6000) // 15, random.normal(size=6000)
    X = pd.DataFrame({"born": START - random.integers(7000, 25_000, 6000), "day": START + days})
    chances = expit(x - 2 + days / 120)
    y, X["x"] = random.random(6000) < chances, x
    model = classifier().fit(X[:5475], y[:5475])
    assert model.time_column_ == "day"
    later = model.predict_proba(X[5475:])[:, 1]
    assert later.mean() == pytest.approx(chances[5475:].mean(), abs=0.06)


def people(form, random, count=12_000):
    """Return each person's class and features, and what makes rows of those people."""
    features = random.normal(size=(count, 15))
    y = random.random(count) < expit(0.9 * features[:, 0] - 0.5 * features[:, 1] - 2.85)
    features = features.round() if form == "coarse" else features

    def rows(who):
        X = features[who]
        if form == "any column differs":
            X[np.arange(len(who)), random.integers(2, 15, len(who))] = random.normal(size=len(who))
        elif form in ("noise", "an ID"):
            X += random.normal(0, 0.05 if form == "noise" else 0.5, X.shape)
        else:
            first = 3 if form == "few are fixed" else 14
            X[:, first:] = random.normal(size=(len(who), 15 - first))
        frame = pd.DataFrame(X).add_prefix("x")
        return frame.assign(customer_id=who + 1000) if form == "an ID" else frame

    return y, rows


@pytest.mark.parametrize(
    "form", ["one differs", "coarse", "any column differs", "few are fixed", "noise", "an ID"]
)
def test_repeated_customers_do_as_well_as_one_row_each(form, random):
    y, rows = people(form, random)
    known, new = np.arange(2000), np.arange(2000, len(y))
    who = random.permutation(known.repeat(5))
    model, features = classifier().fit(rows(who), y[who]), [f"x{j}" for j in range(15)]
    oracle = LogisticRegression().fit(rows(known)[features], y[known])
    least = log_loss(y[new], oracle.predict_proba(rows(new)[features]))
    assert model.n_groups_ == pytest.approx(2000, rel=0.03)
    assert log_loss(y[new], model.predict_proba(rows(new))) < 1.03 * least
    assert model.validation_score_ < 0.94
    if form == "coarse":
        assert classifier().fit(rows(who[:900]), y[who[:900]], groups=range(900)).n_groups_ == 0
    assert model.validation_scores_["log_loss"] == pytest.approx(least, rel=0.15)
    if form in ("one differs", "an ID"):
        assert log_loss(y[known], model.predict_proba(rows(known))) < 0.05


def test_groups_can_be_given_and_routed(random):
    y, rows = people("an ID", random, 300)
    who = np.arange(1500) % 300
    X, y = rows(who).drop(columns="customer_id"), y[who]
    assert classifier().fit(X, y).validation_scores_["roc_auc"] > 0.9
    model = classifier().fit(X, y, groups=[f"p{i}" for i in who])
    assert model.n_groups_ == 300
    assert model.validation_scores_["roc_auc"] < 0.8
    with sklearn.config_context(enable_metadata_routing=True):
        model, folds = classifier().set_fit_request(groups=True), GroupKFold(2)
        found = cross_validate(model, X, y, cv=folds, params={"groups": who}, return_estimator=True)
    assert [fitted.n_groups_ for fitted in found["estimator"]] == [150, 150]
    with pytest.raises(ValueError, match="a label for each of the 1500 rows"):
        classifier().fit(X, y, groups="customer_id")
    with pytest.raises(ValueError, match="one group"):
        classifier().fit(X, y, groups=np.ones(1500))


def test_rows_that_repeat_by_chance_are_no_groups(random):
    X = pd.DataFrame(random.integers(4, size=(3000, 5))).add_prefix("x")
    assert classifier().fit(X, X.sum(axis=1) % 2).n_groups_ == 0


def test_three_thousand_products(random):
    products, effects = random.permutation(np.arange(45_000) % 3000), random.normal(size=3000)
    X = pd.DataFrame({"product": [f"P{i}" for i in products], "x": random.normal(size=45_000)})
    y = effects[products] + 0.3 * X["x"] + random.normal(0, 0.2, 45_000)
    model = regressor().fit(X[:36_000], y[:36_000])
    assert model.score(X[36_000:], y[36_000:]) > 0.95
    assert 0.8 < model.feature_importances_[0] < 0.97
    new = X[:99].assign(product="P9999")
    assert_allclose(model.predict(new), 0.3 * new["x"], atol=0.2)
    widths = [np.diff(model.predict_interval(rows)).mean() for rows in (X[:99], new)]
    assert_allclose(widths, [0.7, 3.3], rtol=0.15)


def test_pairs_of_levels(random):
    a, b = random.integers(60, size=(2, 30_000))
    y = random.normal(size=(60, 60))[a, b] + random.normal(0, 0.3, 30_000)
    model = regressor(categorical_features=[0, 1]).fit(np.column_stack([a, b])[:24_000], y[:24_000])
    assert model.score(np.column_stack([a, b])[24_000:], y[24_000:]) > 0.85


@pytest.mark.parametrize("share, rows", [(0.001, 100_000), (0.003, 40_000), (0.03, 5000)])
def test_rare_events_are_as_well_calibrated_as_by_logistic_regression(share, rows, random):
    X = random.normal(size=(rows + 100_000, 10))
    sums = X[:, :4] @ [1, -0.8, 0.6, 0.5]
    chances = expit(sums + brentq(lambda bias: expit(sums + bias).mean() - share, -20, 0))
    y, truth = (random.random(len(X)) < chances)[:rows], chances[rows:]
    # "fast" holds out only half of the events, and 50 of them leave the highest risks uncertain.
    model = TabularClassifier(random_state=0).fit(X[:rows], y)
    oracle = LogisticRegression().fit(X[:rows], y)
    ours, theirs = (one.predict_proba(X[rows:])[:, 1] for one in (model, oracle))
    losses = [-np.mean(truth * np.log(p) + (1 - truth) * np.log1p(-p)) for p in (ours, theirs)]
    assert losses[0] < 1.02 * losses[1]
    assert ours.mean() == pytest.approx(y.mean(), rel=0.15)
    assert np.sort(ours)[-1000:].mean() == pytest.approx(np.sort(theirs)[-1000:].mean(), rel=0.3)
    assert model.validation_scores_["log_loss"] < model.validation_scores_["constant_log_loss"]


SCRIPTS = {
    "English": ("great lovely perfect", "awful cheap broken", "the dress it was and fit size", " "),
    "Hindi": ("अच्छा सुंदर बढ़िया", "खराब बुरा सस्ता", "यह कपड़ा है और था बहुत का", " "),
    "Chinese": ("漂亮 舒服 完美", "糟糕 便宜 难看", "这件 衣服 我 的 是 尺寸 了", ""),
}


def reviews(script, random, rows=1500):
    *kinds, space = SCRIPTS[script]
    good, bad, other = (words.split() for words in kinds)
    y = random.random(rows) < 0.5
    words = [[*random.choice(other, 7), random.choice(good if liked else bad)] for liked in y]
    texts = [space.join(random.permutation(own)) for own in words]
    return pd.DataFrame({"review": texts, "age": random.integers(18, 80, rows)}), y


@pytest.mark.parametrize("script", SCRIPTS)
def test_reviews_are_read_in_any_script(script, random):
    X, y = reviews(script, random)
    X.loc[::50, "review"] = None
    model = classifier().fit(X[:1000], y[:1000])
    assert model.column_kinds_ == {"review": "text", "age": "number"}
    assert roc_auc_score(y[1000:], model.predict_proba(X[1000:])[:, 1]) > 0.98
    assert model.feature_importances_[0] > 0.9
    shouted = X.assign(review=X["review"].str.upper())
    assert_array_equal(model.predict_proba(shouted), model.predict_proba(X))


def test_names_are_read_by_their_pieces_and_codes_are_not(random):
    stems = ["".join(random.choice([*"bdklmnraeiou"], 6)).title() for _ in range(900)]
    y = random.random(900) < 0.5
    names = [stem + ("sson" if is_north else "elli") for stem, is_north in zip(stems, y)]
    X = pd.DataFrame({"surname": names, "order": [f"AB-{i:05}" for i in range(900)]})
    with pytest.warns(UserWarning, match="'order' looks like an ID"):
        model = classifier().fit(X[:600], y[:600])
    assert model.column_kinds_ == {"surname": "text", "order": "ignored"}
    assert model.score(X[600:], y[600:]) > 0.98


@pytest.mark.parametrize("task", ["values", "skewed", "classes", "rare events", "text"])
def test_rows_files_and_onnx_agree_in_every_situation(task, random, tmp_path):
    who, days = random.integers(330, size=3000), np.sort(random.integers(800, size=3000))
    X = pd.DataFrame({"customer_id": who, "day": START + days, "x": random.normal(size=3000)})
    X["shop"], X["kind"] = [f"s{i}" for i in who % 70], random.choice([*"abc"], 3000)
    sums = 2 * random.normal(size=330)[who] + days / 200 + X["x"].to_numpy()
    y = {"values": sums, "skewed": np.exp(sums / 2), "rare events": sums > 6}.get(task, sums > 2)
    if task == "text":
        X["review"] = reviews("English", random, 3000)[0]["review"]
    is_used = (who < 300) & (days < 720)
    model = (regressor if y.dtype == float else classifier)().fit(X[is_used], y[is_used])
    assert (model.time_column_, model.group_columns_) == ("day", ["customer_id"])

    method = "predict" if y.dtype == float else "predict_proba"
    expected = getattr(model, method)(X)
    rosenblatt.save(model, tmp_path / "model")
    loaded = rosenblatt.load(tmp_path / "model")
    assert_array_equal(getattr(loaded, method)(X), expected)
    assert loaded.validation_scores_ == model.validation_scores_
    singles = [getattr(loaded, method)(row) for row in X[::10].to_dict("records")]
    assert_array_equal(np.concatenate(singles), expected[::10])
    if task == "text":
        with pytest.raises(ValueError, match="'review' is text, which ONNX cannot"):
            rosenblatt.to_onnx(model)
        return
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(rosenblatt.to_onnx(model).SerializeToString())
    inputs = {name: X[name].to_numpy(object) for name in ("shop", "kind")}
    inputs |= {name: X[name].to_numpy(float) for name in ("customer_id", "x")}
    inputs["day"] = (START + days).astype("M8[s]").astype(float)
    assert_allclose(session.run(None, inputs)[-1], expected, rtol=1e-4, atol=1e-4)


@given(st.integers(0, 2**32 - 1))
@settings(max_examples=30)
def test_no_split_cuts_a_group(seed):
    random = np.random.default_rng(seed)
    groups = np.unique(np.append(random.integers(40, size=90), [0, 1]), return_inverse=True)[1]
    parts = [*splits.deal(groups, groups % 3, 8, 8, np.random.RandomState(seed))]
    assert_array_equal(np.sort(np.concatenate(parts)), np.arange(len(groups)))
    assert sum(len({*groups[rows]}) for rows in parts) == groups.max() + 1


def test_ridge_agrees_with_scikit_learn_in_each_fold(random):
    matrix = scipy.sparse.random_array((300, 40), density=0.1, format="csr", dtype="f", rng=random)
    y, weights = random.normal(size=300), random.integers(3, size=(300, 4)).astype("f")
    for found, own in zip(ridge(matrix, y, weights, np.full(40, 3)).T, weights.T):
        oracle = Ridge(3, fit_intercept=False).fit(matrix.toarray(), y, own)
        assert_allclose(found, oracle.coef_, atol=0.02)


def test_intraclass_correlation_is_the_levels_share_of_the_variance(random):
    levels = random.integers(2000, size=20_000)
    y = (random.normal(size=2000)[levels] + random.normal(0, 2, 20_000))[:, None]
    assert intraclass(levels, y).share == pytest.approx(0.2, abs=0.02)
    assert abs(intraclass(random.permutation(levels), y).z) < 3
    assert abs(intraclass(levels // 4, y, groups=levels).z) < 3


def test_shops_that_grow_and_shrink_are_each_followed(random):
    days, shops = np.divmod(np.arange(5600), 10)
    X = pd.DataFrame({"date": START + days, "shop": [f"shop {i}" for i in shops]})
    truth = 200 + 10 * shops + 0.03 * (shops - 4.5) * days
    model = regressor().fit(X[:5000], truth[:5000] + random.normal(0, 3, 5000))
    assert np.sqrt(np.mean((model.predict(X[5000:]) - truth[5000:]) ** 2)) < 3


def test_parts_of_the_date_make_no_groups_and_no_jump(random):
    dates = pd.Series(START + np.arange(400))
    parts = {part: getattr(dates.dt, part) for part in ("month", "day_of_year", "quarter")}
    X = pd.DataFrame({"date": dates, "week": dates.dt.isocalendar().week, **parts})
    truth = 100 + 0.2 * np.arange(400)
    model = regressor().fit(X[:365], truth[:365] + random.normal(0, 3, 365))
    assert model.n_groups_ == 0
    assert_allclose(model.predict(X[365:]), truth[365:], atol=3)


def test_a_class_with_a_season_and_a_trend_does_not_fall_at_new_year(random):
    days = np.arange(15_200) // 20
    chances = expit(days / 300 - 2 + season(days) / 20)
    X, y = pd.DataFrame({"date": START + days}), random.random(len(days)) < chances
    later = classifier().fit(X[:14_600], y[:14_600]).predict_proba(X[14_600:])[:, 1]
    assert_allclose(later, chances[14_600:], atol=0.1)


def test_long_postcodes_among_short_ones_are_categories(random):
    codes = [str(code) for code in random.integers(98_100, 98_160, 400)] + ["98146-1067"]
    model = regressor().fit({"zip": codes}, random.normal(size=401))
    assert model.column_kinds_ == {"zip": "category"}
