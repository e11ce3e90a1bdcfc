import datetime
import pickle
import tracemalloc
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import SHARED_DATA, run_python
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.callback import ProgressBar
from sklearn.metrics import recall_score

from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.engine.cpu.machine import Machine
from rosenblatt.engine.pacing import Pace
from rosenblatt.estimators.tabular import bagging, base
from rosenblatt.tables import wide_fitting
from rosenblatt.tables.bins import Bins
from rosenblatt.tables.dates import as_seconds, calendar
from rosenblatt.tables.encoding import Encoder
from rosenblatt.training import ridge, table_net
from rosenblatt.training.table_net import Recipe

TABLES = SHARED_DATA / "tables"


def messy(rows, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": 1e6 + 1e3 * random.standard_normal(rows),
            "count": pd.array(random.integers(5, size=rows), "Int64"),
            "code": random.choice([101, 7, 55], rows),
            "flag": random.random(rows) < 0.5,
            "city": random.choice(["Oslo", "Lima", "Pune"], rows),
            "when": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(700, size=rows), "D"),
            "constant": 1.0,
            "empty": np.nan,
            "id": [f"row {seed} {i}" for i in range(rows)],
            "noise": random.random(rows),
        }
    )
    frame.loc[::9, "count"] = frame.loc[1::11, "city"] = None
    y = (
        (frame["size"] - 1e6) / 1e3
        + 2 * frame["count"].isna()
        + (frame["code"] == 55)
        + frame["flag"]
    )
    y += 3 * (frame["city"] == "Lima") + 2 * (frame["when"].dt.day_of_week > 4)
    return frame, y.to_numpy(float) + 0.1 * random.standard_normal(rows)


FRAME, Y = messy(2000)
NEW, NEW_Y = messy(2000, seed=1)


@pytest.fixture(scope="module")
def model():
    return TabularRegressor(categorical_features=["code"], random_state=0).fit(FRAME, Y)


def test_every_kind_of_column_is_learned(model):
    assert model.score(NEW, NEW_Y) > 0.99
    assert model.validation_score_ == pytest.approx(model.score(NEW, NEW_Y), abs=0.01)
    kinds = [
        "number",
        "number",
        "category",
        "category",
        "category",
        "date",
        *["ignored"] * 3,
        "number",
    ]
    assert model.column_kinds_ == dict(zip(FRAME, kinds))
    importances = dict(zip(FRAME, model.feature_importances_))
    assert max(importances, key=importances.get) == "city"
    assert importances["when"] > 0.1 > 0.002 > importances["noise"] >= importances["id"] == 0


def test_a_row_predicts_the_same_however_it_is_given(model):
    rows = NEW[:30]
    expected = model.predict(rows)
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    with_null = pd.concat([rows, pd.DataFrame([{"size": 1.0}])], ignore_index=True)
    for table in [
        rows[rows.columns[::-1]].assign(extra=1),
        rows.astype({"city": "category"}).drop(columns="id"),
        rows.assign(when=rows["when"].dt.tz_localize("Asia/Tokyo")),
        rows.assign(when=rows["when"].dt.strftime("%Y-%m-%d")),
        pl.from_pandas(rows),
        pl.from_pandas(rows).with_columns(pl.col("when").dt.date()),
        pa.Table.from_pandas(rows),
        rows.to_numpy(),
        records,
        rows.to_dict("records"),
        with_null,
    ]:
        assert_array_equal(model.predict(table)[:30], expected)
    assert_array_equal([model.predict(record)[0] for record in records], expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(rows), expected)


def test_any_library_and_any_number_of_threads_train_the_same_model(model):
    for table, n_jobs in [(pl.from_pandas(FRAME), 1), (pa.Table.from_pandas(FRAME), 2)]:
        assert_array_equal(
            clone(model).set_params(n_jobs=n_jobs).fit(table, Y).predict(NEW), model.predict(NEW)
        )


def test_unseen_missing_and_infinite_values_predict_within_reason(model):
    row = NEW.iloc[2].to_dict()
    strange = [{**row, name: None} for name in row] + [{**row, "city": "Atlantis", "code": -1}]
    strange += [{**row, "size": size} for size in (np.inf, -np.inf, 1e308)]
    strange.append({**row, "when": datetime.date(2900, 1, 1)})
    assert abs(model.predict(strange) - model.predict(row)).max() < 6


def test_intervals_cover_their_share(model):
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(NEW, coverage).T
        assert coverage - 0.03 < np.mean((low <= NEW_Y) & (high >= NEW_Y)) < coverage + 0.08
    assert np.isinf(model.predict_interval(NEW[:1], 0.99999)).all()


def test_a_linear_trend_goes_on_just_outside_the_range():
    x = np.random.default_rng(0).uniform(0, 10, (2000, 1))
    inside, edge, outside = (
        TabularRegressor(random_state=0).fit(x, 3 * x[:, 0]).predict([[9], [10], [11]])
    )
    assert_allclose([inside, edge], [27, 30], atol=0.3)
    assert outside > edge + 1


def test_a_skewed_target():
    random = np.random.default_rng(0)
    X = random.standard_normal((6000, 3))
    mean = np.exp(1.5 * X[:, 0] + 0.5 * X[:, 1])
    y = mean * random.gamma(10, 0.1, 6000)
    model = TabularRegressor(random_state=0).fit(X[:4000], y[:4000])
    assert np.median(abs(np.log(model.predict(X[4000:]) / mean[4000:]))) < 0.1
    low, high = model.predict_interval(X[4000:]).T
    assert 0.87 < np.mean((low <= y[4000:]) & (y[4000:] <= high)) < 0.93


def test_probabilities_are_calibrated_and_class_weights_work():
    random = np.random.default_rng(0)
    X = random.standard_normal((8000, 3))
    truth = expit(2 * X[:, 0] - 3)
    y = random.random(8000) < truth
    plain, balanced = (
        TabularClassifier("fast", class_weight=w, random_state=0).fit(X, y)
        for w in (None, "balanced")
    )
    assert abs(plain.predict_proba(X)[:, 1] - truth).mean() < 0.02
    assert recall_score(y, balanced.predict(X)) > 0.75 > 0.55 > recall_score(y, plain.predict(X))


def test_rows_of_weight_zero_and_a_validation_set_and_callbacks():
    y, weights = np.where(np.arange(2000) % 2, Y, -Y), np.arange(2000) % 2
    model = TabularRegressor("fast", random_state=0).set_callbacks(ProgressBar())
    assert model.fit(FRAME, y, weights, X_val=NEW, y_val=NEW_Y).score(NEW, NEW_Y) > 0.97
    assert model.validation_score_ == pytest.approx(model.score(NEW, NEW_Y), abs=0.02)


@pytest.fixture
def now(monkeypatch):
    """A clock by which each native call takes two hundredths of a second, and nothing else any."""
    seconds, run = [0.0], Machine.run

    def slow_run(*arguments):
        seconds[0] += 0.02
        return run(*arguments)

    monkeypatch.setattr(Machine, "run", slow_run)
    monkeypatch.setattr(Pace, "steps", 16)
    for module in (table_net, ridge, wide_fitting, bagging, base):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: seconds[0]))
    return lambda: seconds[0]


def test_the_shortest_time_limit_still_gives_a_model(now):
    model = TabularRegressor(time_limit=1e-9, n_jobs=1, random_state=0).fit(FRAME, Y)
    assert len(model.validation_curves_) < base.PRESETS["default"].nets
    assert model.score(NEW, NEW_Y) > 0.3


@pytest.mark.parametrize("shape", ["wide", "levels", "tall"])
def test_a_time_limit_holds_within_half_of_itself(shape, now):
    random = np.random.default_rng(0)
    table = {
        "wide": lambda: random.standard_normal((600, 500)),
        "levels": lambda: random.integers(300, size=(3000, 20)),
        "tall": lambda: random.standard_normal((100_000, 3)),
    }[shape]()
    codes = range(20) if shape == "levels" else None
    model = TabularRegressor(time_limit=2, categorical_features=codes, n_jobs=1, random_state=0)
    assert model.fit(table, table[:, 0]).feature_importances_.argmax() == 0
    assert now() < 3


def test_a_time_limit_samples_short_texts_but_not_categories(now, monkeypatch):
    random, sizes, learn = np.random.default_rng(0), [], Encoder.learn
    monkeypatch.setattr(Encoder, "learn", lambda X, how: sizes.append(X.rows) or learn(X, how))
    words = ["".join(letters) for letters in random.choice([*"abcdefgh"], (300, 5))]
    titles = [" ".join(some) for some in random.choice(words, (8000, 4))]
    for column in (titles, random.choice(titles[:300], 8000)):
        TabularRegressor("fast", time_limit=0.5, n_jobs=1).fit({"x": column}, random.random(8000))
    assert sizes[0] < 4000 and sizes[1] == 8000


def test_a_target_that_a_time_limit_leaves_out_spoils_no_other(now):
    random = np.random.default_rng(0)
    shops = random.integers(100, size=20_000)
    y = np.column_stack([random.normal(size=100)[shops], np.full(len(shops), np.nan)])
    y[7, 1] = 1
    model = TabularRegressor("fast", time_limit=1e-3, n_jobs=1, random_state=0)
    assert model.fit({"shop_id": shops}, y).n_groups_ == 100


def test_many_classes_are_worked_through_in_blocks(monkeypatch):
    monkeypatch.setitem(base.PRESETS, "fast", Recipe(width=16, epochs=2, nets=6))
    x = np.random.default_rng(0).random((80_000, 1))
    y, model = (500 * x[:, 0]).astype(int), TabularClassifier("fast", random_state=0)
    tracemalloc.start()
    labels = model.fit(x, y).predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 500 * len(x) / 4
    assert_array_equal(labels[:3000], model.classes_[model.predict_proba(x[:3000]).argmax(axis=1)])


def test_joblibs_multiprocessing_backend_gives_the_same_model(tmp_path):
    (tmp_path / "program.py").write_text("""
import joblib, numpy as np
from rosenblatt import TabularRegressor

if __name__ == "__main__":
    X = np.random.default_rng(0).random((100, 2))
    model = TabularRegressor("fast", n_jobs=2, random_state=0)
    expected = model.fit(X, X[:, 0]).predict(X)
    with joblib.parallel_config(backend="multiprocessing"):
        print((model.fit(X, X[:, 0]).predict(X) == expected).all())
""")
    code = "import runpy; runpy.run_path('program.py', run_name='__main__')"
    assert run_python(code, cwd=tmp_path) == "True"


def test_nets_stop_if_they_overfit_but_outlast_a_plateau():
    X = np.random.default_rng(0).standard_normal((4000, 12))
    parity = X[:, :3].prod(axis=1) > 0  # No one or two columns say anything about it.
    model = TabularClassifier("fast", random_state=0).fit(X[:3000], parity[:3000])
    assert model.score(X[3000:], parity[3000:]) > 0.97
    checkpoints = max(map(len, model.validation_curves_))
    noise = TabularClassifier("fast", random_state=0).fit(X[:1000, 1:], X[:1000, 0] > 0)
    stopped = [curve for curve in noise.validation_curves_ if len(curve) < checkpoints]
    assert stopped
    assert all(min(curve[-2:]) > 1.01 * min(curve) for curve in stopped)


def test_twenty_rows_and_a_class_with_one_row():
    X, y = np.arange(20.0)[:, None], ["low"] * 10 + ["high"] * 9 + ["odd"]
    model = TabularClassifier(random_state=0).fit(X, y)
    assert model.predict([[2], [14]]).tolist() == ["low", "high"]
    assert model.predict_proba(X).shape == (20, 3)


def test_memory_does_not_grow_with_levels():
    random = np.random.default_rng(0)
    level = np.concatenate([np.arange(100_000), random.integers(10, size=20_000)])
    tracemalloc.start()
    model = TabularClassifier("fast", random_state=0).fit({"level": level.astype(str)}, level < 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert model.predict({"level": ["3", "7", "99999", "new"]}).tolist() == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda m: m.fit(FRAME, pd.Series(Y, name="price").shift()), "'price' is missing"),
        (lambda m: m.fit(FRAME, FRAME["id"]), "TabularClassifier"),
        (lambda m: m.fit(FRAME, Y[1:]), "1999"),
        (lambda m: TabularClassifier().fit(FRAME, ["a"] * 2000), "one class, 'a'"),
        (lambda m: m.fit(FRAME.rename(columns={"id": "city"}), Y), "called 'city'"),
        (lambda m: m.fit(FRAME.assign(size=["tbd", *Y[1:]]), Y), "'size'.*'tbd'"),
        (lambda m: m.fit(FRAME.drop(columns="code"), Y), "'code'"),
        (lambda m: m.predict(NEW.drop(columns="city")), "'city' is missing"),
        (lambda m: m.predict(NEW.assign(size="large")), "'size'.*'large'"),
        (lambda m: m.predict(NEW.assign(when="Monday")), "'when'.*'Monday'"),
    ],
)
def test_errors_name_the_column_and_keep_the_model(call, cause, model):
    before = model.predict(NEW[:5])
    with pytest.raises(ValueError, match=cause):
        call(model)
    assert_array_equal(model.predict(NEW[:5]), before)


@pytest.mark.skipif(not TABLES.is_dir(), reason="the tables are not shipped with us")
@pytest.mark.parametrize("name, most", [("segment", 0.04), ("churn", 0.05), ("ames", 0.36)])
def test_real_tables(name, most):
    X = pd.read_parquet(TABLES / f"{name}.parquet")
    test, y = X.pop("fold") == 0, X.pop("target")
    model = (TabularRegressor if name == "ames" else TabularClassifier)(random_state=0)
    score = model.fit(X[~test], y[~test]).score(X[test], y[test])
    assert (1 - score) ** (0.5 if name == "ames" else 1) < most


def test_periods_are_dates_and_infinity_alone_tells_rows_apart():
    months = pd.period_range("2000-01", periods=400, freq="M")
    ratio = np.where(np.arange(400) % 7, 0, np.inf)
    frame, y = pd.DataFrame({"month": months, "ratio": ratio}), months.year + 9.0 * np.isinf(ratio)
    model = TabularRegressor("fast", random_state=0).fit(frame, y)
    assert model.column_kinds_ == {"month": "date", "ratio": "category"}
    assert model.score(frame, y) > 0.98


def test_rows_of_weight_zero_leave_no_trace():
    both = pd.concat([FRAME, NEW.assign(size=-1e9, city="Atlantis")], ignore_index=True)
    weights = np.repeat([1, 0], 2000)
    model = TabularRegressor("fast", random_state=0)
    expected = clone(model).fit(FRAME, Y).predict(NEW)
    assert_allclose(model.fit(both, [*Y, *1e6 * Y], weights).predict(NEW), expected, atol=1e-4)


def test_positions_agree_with_interpolation(every_width, fence):
    random = np.random.default_rng(0)
    for values in [random.lognormal(size=1001), random.integers(5, size=77).astype(float)]:
        bins = Bins.learn(values)
        values = np.append(values, [np.nan, np.inf, -np.inf, 1e308])
        v = np.nan_to_num((values.clip(-1e9, 1e9) / 2 - bins.centre) / bins.spread)
        expected = np.interp(v, bins.edges, range(len(bins.edges)))
        assert_allclose(bins.positions(fence(values)), expected, atol=1e-5)


def test_a_straight_line_stays_straight_through_a_long_tail():
    X = np.random.default_rng(0).lognormal(0, 1.3, (5000, 3))
    model = TabularRegressor("fast", random_state=0).fit(X, X[:, 0] - X[:, 1])
    far = np.quantile(X[:, 0], [0.99, 0.997, 0.999])
    assert_allclose(model.predict(np.column_stack([far, np.ones((3, 2))])), far - 1, rtol=0.15)


@pytest.mark.parametrize("outliers", [[99999] * 9, [-1e4, 1e6, -1e12, 1e300], [-999] * 400])
def test_outliers_do_not_crowd_the_other_values_of_their_bin(outliers):
    values = np.random.default_rng(0).standard_normal(5000)
    bins = Bins.learn(np.append(values, outliers))
    assert np.diff(bins.positions(np.array([-3, -2.5, 2.5, 3]))).min() > 0.1


def test_nets_train_in_other_processes_too(model):
    with joblib.parallel_config("loky"):
        spread = clone(model).set_params(n_jobs=2).fit(FRAME, Y)
    assert_array_equal(spread.predict(NEW), model.predict(NEW))


def test_a_wide_table_finds_the_columns_that_matter():
    X = np.random.default_rng(0).standard_normal((1500, 333))
    model = TabularRegressor("fast", random_state=0).fit(X, 2 * X[:, 332] + X[:, 17])
    assert np.argsort(-model.feature_importances_)[:2].tolist() == [332, 17]
    assert model.feature_importances_[[332, 17]].sum() > 0.9


def test_one_dict_gives_the_bits_of_a_table():
    model = TabularClassifier("fast", random_state=0).fit(FRAME, np.digitize(Y, [1, 3]))
    rows = NEW[:40].astype(object).where(NEW[:40].notna(), None).to_dict("records")
    rows += [{**rows[2], name: gap} for name in FRAME for gap in (None, np.nan, pd.NA)]
    rows += [{**rows[2], "city": "Atlantis", "size": "1000001.5", "when": "2024-03-01"}]
    expected = model.predict_proba(rows)
    assert_array_equal(np.vstack([model.predict_proba(row) for row in rows]), expected)
    few = [model.predict_proba(rows[i : i + 7]) for i in range(0, len(rows), 7)]
    assert_array_equal(np.vstack(few), expected)
    gapped = {name: value for name, value in rows[2].items() if name != "size"}
    assert_array_equal(model.predict_proba([rows[0], gapped]), expected[[0, 40]])
    with pytest.raises(ValueError, match=r"'size'.*'large'"):
        model.predict_proba({**rows[0], "size": "large"})


@pytest.mark.parametrize("span, gaps", [(40, False), (40, True), (90_000, False)])
def test_the_calendar_agrees_with_pandas(span, gaps):
    hours = np.random.default_rng(0).integers(-24 * span, 24 * span, 1000)
    times = pd.Series(np.datetime64(0, "us") + hours.astype("m8[h]")).shift(int(gaps))
    on = times.dt
    expected = [on.day_of_year - 1, on.day - 1, on.day_of_week, on.hour]
    assert_array_equal(calendar(as_seconds(times.to_numpy()))[1:], expected)


DAYS = [datetime.date(2024, 1, day) for day in (1, 9, 20)]
MOMENTS = pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")
HUGE = [10**18, 10**18 + 1, 10**18 + 2]


@pytest.mark.parametrize(
    "column, given",
    [
        (pl.Series([*"abc"] * 60, dtype=pl.Categorical), "abc"),
        (pl.Series([*"abc"] * 60, dtype=pl.Enum([*"cba"])), "abc"),
        (pl.Series([1, 2, 3] * 60, dtype=pl.Int128), ["1", "2", "3.0"]),
        (pl.Series(DAYS * 60), DAYS),
        (pl.Series(DAYS * 60), np.array(DAYS, "M8[ns]")),
        (pd.Series([*MOMENTS] * 60), MOMENTS),
        (pd.Series(HUGE * 60), HUGE),
        (pd.Series(["New York", "köln", "007"] * 60), ["new york", "Köln", "7"]),
        (pd.Series([*HUGE[:2], None] * 60, dtype="int64[pyarrow]"), [*HUGE[:2], None]),
        (pd.Series(["00501", "94105", "10001"] * 60), [501, 94105.0, 10001]),
        (pd.Series(np.arange(180) % 3, dtype="m8[s]"), np.arange(3).astype("m8[s]")),
    ],
)
def test_a_level_is_found_however_it_is_spelled(column, given):
    frame = column.to_frame("c")
    model = TabularRegressor("fast", categorical_features=[True], random_state=0)
    expected = model.fit(frame, [0, 10, 20] * 60).predict(frame[:3])
    assert_allclose(expected, [0, 10, 20], atol=1)
    rows = [{"c": value} for value in given]
    assert_array_equal(model.predict(rows), expected)
    assert_array_equal([model.predict(row)[0] for row in rows], expected)


def test_durations_are_seconds_in_any_unit():
    waits = np.arange(300).astype("m8[s]")
    model = TabularRegressor("fast", random_state=0).fit({"wait": waits}, np.arange(300))
    for wait in (waits[100], waits[100].astype("m8[ns]"), datetime.timedelta(seconds=100)):
        assert (
            model.predict({"wait": wait})
            == model.predict([{"wait": wait}])
            == model.predict({"wait": waits[100:101]})
        )


def test_columns_with_labels_are_never_matched_by_position():
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["a", "b", 0])
    model = TabularRegressor("fast", categorical_features=[False] * 3, random_state=0)
    expected = model.fit(frame, frame["a"]).predict(frame)
    assert set(model.column_kinds_.values()) == {"number"}
    assert_array_equal(model.predict(frame[[0, "b", "a"]].assign(extra=1)), expected)
    with pytest.raises(ValueError, match="column 0 is missing"):
        model.predict(frame.rename(columns={0: 1}))
    with pytest.raises(ValueError, match="column 0 is missing"):
        model.fit(frame.to_numpy(), frame["a"]).predict({"a": 1, "b": 2, "c": 3})


@pytest.mark.parametrize("preset", ["fast", "default"])
@pytest.mark.parametrize("positives", [2, 5, 10])
def test_a_rare_class_keeps_about_its_rate(preset, positives):
    random = np.random.default_rng(0)
    X, y = random.standard_normal((2000, 3)), random.permutation(2000) < positives
    rate = TabularClassifier(preset, random_state=0).fit(X, y).predict_proba(X)[:, 1].mean()
    assert 0.2 < rate / y.mean() < 5


def test_validation_rows_count_once_in_intervals():
    model = TabularRegressor("fast", random_state=0).fit(FRAME, Y, X_val=NEW[:4], y_val=NEW_Y[:4])
    assert np.isinf(model.predict_interval(NEW[:1])).all()


def test_bad_labels_and_class_weights_are_refused():
    with pytest.raises(ValueError, match="missing"):
        TabularClassifier().fit([[1], [2], [3]], ["a", "b", np.nan])
    with pytest.raises(ValueError, match="class_weight"):
        TabularClassifier(class_weight={0: np.nan, 1: 1}).fit([[1], [2]], [0, 1])


def test_text_is_read_as_dates_only_where_that_is_certain(model):
    for form in ["%Y-%m-%d", "%d/%m/%Y"]:
        as_text = FRAME.assign(when=FRAME["when"].dt.strftime(form))
        assert_array_equal(clone(model).fit(as_text, Y).predict(NEW), model.predict(NEW))
    for spelled in [
        [f"0{i % 9 + 1}/02/{1900 + i // 20}" for i in range(2000)],
        [f"1,{i % 999:03}" for i in range(2000)],
    ]:
        with pytest.raises(ValueError, match=r"'when' has .* could have .* categorical_features"):
            clone(model).fit(FRAME.assign(when=spelled), Y)


def test_weights_that_decay_beyond_float32():
    age, x = np.arange(900)[::-1], np.random.default_rng(0).standard_normal(900)
    X = {"day": np.datetime64("2024-01-01") - age, "x": x}
    model = TabularRegressor("fast", random_state=0).fit(X, x, 0.5 ** (age / 2))
    assert np.isfinite(model.predict_interval(X)).all()


def test_validation_rows_of_a_class_that_weighs_nothing():
    X, y = np.random.default_rng(0).standard_normal((90, 2)), np.arange(90) % 3
    model = TabularClassifier("fast", class_weight={0: 0}, random_state=0)
    model.fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])
    assert model.validation_scores_["constant_log_loss"] == pytest.approx(np.log(2))
