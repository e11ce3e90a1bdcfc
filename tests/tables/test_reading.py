"""A model reads cells and typed values alike, from a frame, a dict or a file."""

import datetime
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from helpers import SHARED_DATA
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rosenblatt
from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.cli import main
from rosenblatt.estimators.tabular import base
from rosenblatt.training.table_net import Recipe

STEPS = np.random.default_rng(0).permutation(120)
DAYS = pd.Timestamp("2023-11-01") + pd.to_timedelta(3 * STEPS, "D")
MOMENTS = pd.Series(pd.date_range("2024-01-01", periods=120, freq="61h", tz="America/Chicago"))


@pytest.fixture(autouse=True)
def small_nets(monkeypatch):
    monkeypatch.setitem(base.PRESETS, "fast", Recipe(width=16, epochs=6, nets=1))


def fitted(X, y=STEPS, kind=TabularRegressor, **options):
    return kind("fast", random_state=0, n_jobs=1, **options).fit(X, y)


def with_gaps(values, gap):
    return [gap if i % 4 == 0 else value for i, value in enumerate(values)]


@pytest.mark.parametrize(
    "cells, typed",
    [
        ([f"{n} kg" for n in STEPS], STEPS),
        ([f"{n},5 €" for n in STEPS], STEPS + 0.5),
        ([f"{n}%" for n in STEPS], STEPS / 100),
        ([f"${n / 4:g}M" if n > 3 else f"${250 * n}K" for n in STEPS], 250e3 * STEPS),
        ([f"{n}k" for n in STEPS], 1000 * STEPS),
        ([f"{n} K" for n in STEPS], STEPS),
        (with_gaps(STEPS.astype(str), "?"), with_gaps(STEPS, np.nan)),
        (with_gaps(STEPS.tolist(), "not recorded"), with_gaps(STEPS, None)),
        ([f"{n // 6}:{n % 6}0" for n in STEPS], [datetime.time(n // 6, n % 6 * 10) for n in STEPS]),
        (
            [f"{n // 6}h {n % 6}0m" if n > 5 else f"{10 * n} min" for n in STEPS],
            (600 * STEPS).astype("m8[s]"),
        ),
        (with_gaps(DAYS.strftime("%Y-%m-%d"), ""), with_gaps(DAYS, None)),
        (with_gaps(DAYS.strftime("%b %d, %Y"), "N/A"), with_gaps(DAYS.date, None)),
        (DAYS.strftime("%m/%d/%y"), DAYS),
        (DAYS.strftime("%Y%m%d"), DAYS),
        ([f"{n} year" if n == 1 else f"{n} years" for n in STEPS], STEPS),
        (MOMENTS.astype(str), MOMENTS),
        (np.array(["Yes", "no", "yes ", "NO"])[STEPS % 4], np.array(["yes", "no"])[STEPS % 2]),
        (np.array(["TRUE", "FALSE", "NA"])[STEPS % 3], np.array([True, False, None])[STEPS % 3]),
    ],
)
def test_cells_and_typed_values_are_one_column(cells, typed):
    frames = pd.DataFrame({"x": cells}), pd.DataFrame({"x": typed})
    from_cells, from_typed = map(fitted, frames)
    expected = from_typed.predict(frames[1])
    assert from_cells.column_kinds_ == from_typed.column_kinds_ != {"x": "ignored"}
    for frame in frames:
        assert_allclose(from_cells.predict(frame), expected, atol=1e-3)
        rows = [from_cells.predict(row)[0] for row in frame[:12].to_dict("records")]
        assert_array_equal(rows, from_cells.predict(frame[:12]))


@pytest.mark.parametrize(
    "texts",
    [
        [f"V{n % 5}" if n % 15 == 0 else f"{400 + n % 40}" for n in STEPS],
        [f"E{n % 2}" if n % 30 == 0 else f"25{n % 4}.{n % 11}" for n in STEPS],
        [f"{85_000 + n % 40}{'ABCDE'[n % 5] if n % 9 == 0 else ''}" for n in STEPS],
        [str(10_000 + n % 40) for n in STEPS],
    ],
)
def test_codes_are_categories(texts):
    assert fitted({"x": texts}).column_kinds_ == {"x": "category"}


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the tables are not shipped with us")
def test_diagnoses_fit_as_they_are():
    X = pd.read_parquet(SHARED_DATA / "hard_tables/diabetes130.parquet")
    kinds = fitted(X.drop(columns="target"), X.target, TabularClassifier).column_kinds_
    assert [kinds[f"diag_{i}"] for i in (1, 2, 3)] == ["category"] * 3


def test_ids_are_left_out_unless_they_are_declared():
    X = pd.DataFrame({"customer_id": 7 * STEPS, "year": 1900 + STEPS, "area": 7 * STEPS})
    assert [*fitted(X).column_kinds_.values()] == ["ignored", "number", "number"]
    assert fitted(X, numeric_features=["customer_id"]).column_kinds_["customer_id"] == "number"
    with pytest.warns(UserWarning, match="'n' looks like an ID.*numeric_features"):
        assert fitted(X.assign(n=range(120))).column_kinds_["n"] == "ignored"
    assert fitted(np.column_stack([STEPS, STEPS % 2])).column_kinds_[0] == "number"


def test_figures_that_become_categories_are_named():
    masses = [f"{n % 50} {'kg' if n % 2 else 'lb'}" for n in STEPS]
    with pytest.warns(UserWarning, match="'x' looks like figures"):
        fitted({"x": masses})
    with pytest.warns(UserWarning, match="'x' was read as categories.*day first"):
        fitted({"x": [f"01/{n % 12 + 1:02}/2024" for n in STEPS]})


def test_a_row_follows_the_training_table_and_not_its_other_cells():
    days = DAYS.strftime("%d/%m/%Y")
    model = fitted({"a": days, "b": DAYS.strftime("%m/%d/%Y"), "c": [f"{n},5" for n in STEPS]})
    meant = model.predict({"a": "2024-03-13", "b": "2024-01-02", "c": 1.125})
    assert model.predict({"a": "13/03/2024", "b": "01/02/2024", "c": "1,125"}) == meant


@pytest.mark.parametrize("trained_on", [MOMENTS, MOMENTS.astype(str)], ids=["typed", "text"])
def test_the_same_moment_predicts_the_same_in_any_zone(trained_on):
    model = fitted(trained_on.to_frame("at"), MOMENTS.dt.hour)
    expected, utc = model.predict(MOMENTS.to_frame("at")), MOMENTS.dt.tz_convert("UTC")
    for column in [
        utc,
        utc.astype(str),
        utc.astype(object),
        utc.dt.strftime("%d %b %Y %H:%M GMT"),
        MOMENTS.dt.tz_localize(None),
        MOMENTS.astype(pd.ArrowDtype(pa.timestamp("us", "America/Chicago"))),
        pl.Series(MOMENTS.dt.tz_convert("Asia/Tokyo")),
        [moment.value // 10**6 for moment in utc],
    ]:
        assert_array_equal(model.predict({"at": column}), expected)
        assert model.predict({"at": [*column][70]}) == expected[70]


def test_a_frame_survives_csv_json_float32_and_other_libraries():
    X = pd.DataFrame(
        {
            "when": DAYS,
            "member": STEPS % 2 == 0,
            "dose": pd.Categorical(np.array([0.1, 0.2, 0.7])[STEPS % 3]),
            "code": np.array(["007", "012"])[STEPS // 60],
            "veneer": np.array(["None", "stone"])[STEPS // 7 % 2],
            "band": pd.cut(STEPS, 3),
        }
    )
    model = fitted(X)
    expected, text = model.predict(X), X.astype({"band": str})
    for table in [
        pd.read_csv(io.StringIO(X.to_csv())),
        pd.read_csv(io.StringIO(X.to_csv()), dtype=str).rename(columns=str.upper),
        pd.read_csv(io.StringIO(X.to_csv()), dtype_backend="pyarrow"),
        pl.read_csv(io.StringIO(X.to_csv())),
        json.loads(text.to_json(orient="records", date_format="iso")),
        X.astype({"dose": "float32", "member": "float32"}),
        pa.RecordBatch.from_pandas(text[X.columns[::-1]]),
    ]:
        assert_array_equal(model.predict(table), expected)
    assert model.predict(X.iloc[5]) == expected[5]


def test_a_batch_with_no_known_level_is_named():
    model = fitted({"city": np.array(["east", "west"])[STEPS % 2]})
    for batch in [{"city": [0, 1, None]}, [{"city": 0}, {"city": 1}], STEPS[:, None]]:
        with pytest.warns(UserWarning, match="'city' has values such as .* none that"):
            model.predict(batch)
    assert len(model.predict({"city": ["east", "north", "south"]})) == 3


def test_numbered_columns_are_matched_by_their_numbers():
    table = pd.DataFrame(np.random.default_rng(0).random((120, 3)))
    for target in (0, 2):
        model = fitted(X := table.drop(columns=target), table[1])
        assert_array_equal(model.predict(table), model.predict(X.to_numpy()))
    with pytest.raises(ValueError, match="X has 3 features"):
        fitted(X.to_numpy(), table[1]).predict(table)
    with pytest.raises(ValueError, match="X has 120 features"):
        fitted(table[[0]].to_numpy()).predict(table[0])


@pytest.mark.parametrize(
    "y",
    [pd.Series(STEPS > 60, dtype=object), pd.cut(STEPS, 2), pd.Series(STEPS // 60, dtype=object)],
)
def test_labels_of_any_type_come_back(y, monkeypatch):
    monkeypatch.setitem(base.PRESETS, "fast", Recipe(width=32, epochs=30, nets=1))
    model = fitted(X := {"x": STEPS}, y, TabularClassifier)
    assert model.predict({"x": STEPS[0]}).tolist() == [y[0]]
    assert model.score(X, y) == model.score(X, [*map(str, y)]) > 0.9


@pytest.mark.parametrize(
    "y",
    [
        pd.to_timedelta(STEPS, "min").as_unit("ns"),
        [datetime.timedelta(minutes=int(n)) for n in STEPS],
        [f"${60 * n:,}" for n in STEPS],
    ],
)
def test_durations_and_amounts_are_targets(y):
    X = {"x": STEPS}
    model, plain = fitted(X, y), fitted(X, 60 * STEPS)
    assert_array_equal(model.predict(X), plain.predict(X))
    assert model.score(X, y) == plain.score(X, 60 * STEPS)


def random_column(kind, random, rows):
    def moments(unit, most):
        return pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(most, size=rows), unit)

    return {
        "real": lambda: (random.normal(size=rows) * 10.0 ** random.integers(-2, 7)).round(3),
        "whole": lambda: pd.array(random.integers(-5, 900, rows), "Int64"),
        "flag": lambda: pd.array(random.random(rows) < 0.4, "boolean"),
        "word": lambda: random.choice(["Köln", "köln", "a, b", 'say "a"', "N/A", "x;y"], rows),
        "code": lambda: random.choice(["007", "012", "100"], rows),
        "mixed": lambda: random.choice(["V57", "428", "250.01", "E849"], rows),
        "day": lambda: moments("D", 900),
        "moment": lambda: moments("s", 10**8),
        "spelled day": lambda: moments("D", 900).strftime("%d %b %Y"),
        "time": lambda: moments("min", 1440).time,
        "mass": lambda: [f"{n} kg" for n in random.integers(40, 99, rows)],
        "share": lambda: [f"{n}%" for n in random.integers(99, size=rows)],
        "row id": lambda: 1000 + random.permutation(rows),
        "constant": lambda: np.ones(rows),
    }[kind]()


KINDS = ["real", "whole", "flag", "word", "code", "mixed", "day", "moment", "spelled day", "time"]
KINDS += ["mass", "share", "row id", "constant"]


def command(*arguments):
    ended = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert ended.exit_code == 0, ended.stderr
    return ended.stdout


@settings(max_examples=4)
@given(st.lists(st.sampled_from(KINDS), min_size=4, unique=True), st.integers(0, 1000))
def test_a_frame_and_its_files_give_the_same_model(tmp_path_factory, kinds, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("files")
    rows, saved = random.integers(40, 130), folder / "model"
    X = pd.DataFrame({kind: random_column(kind, random, rows) for kind in kinds})
    X = X.mask(random.random(X.shape) < random.choice([0, 0.2], len(kinds)))
    table = X.assign(y=random.normal(size=rows).round(4))
    model = fitted(X, table.y)
    expected = model.predict(X)
    table.to_csv(folder / "csv", index=False)
    table.to_excel(folder / "a.xlsx", index=False, engine="openpyxl")
    table.to_parquet(folder / "parquet")
    for path in [folder / name for name in ("csv", "a.xlsx", "parquet")]:
        account = json.loads(
            command("fit", path, "-t", "y", "-o", saved, "--preset", "fast", "--json")
        )
        assert {c["name"]: c["kind"] for c in account["columns"]} == model.column_kinds_
        assert_allclose(rosenblatt.load(saved).predict(X), expected, atol=1e-6)
        rosenblatt.save(model, saved)
        from_file = pd.read_csv(io.StringIO(command("predict", saved, path))).prediction
        assert_allclose(from_file, expected, atol=1e-6)


def test_hundreds_beside_them_show_that_a_comma_groups_thousands():
    areas = np.arange(300, 9000, 70)
    model = TabularRegressor("fast", random_state=0).fit({"a": [f"{n:,} m2" for n in areas]}, areas)
    assert_array_equal(model.predict({"a": ["2,400 m2"]}), model.predict({"a": [2400]}))
