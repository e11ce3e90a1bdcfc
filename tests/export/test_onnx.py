"""onnxruntime, which shares no code with us, must predict what the model does."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import sklearn.neural_network
from helpers import KINDS, classes, problem, run_python, targets
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import rosenblatt
from rosenblatt import (
    Autoencoder,
    MLPClassifier,
    MLPRegressor,
    Perceptron,
    PerceptronRegressor,
    TabularClassifier,
    TabularRegressor,
    to_onnx,
)
from rosenblatt.export.onnx import columns
from rosenblatt.export.onnx.graph import Graph
from rosenblatt.formulas.activations import ACTIVATIONS
from rosenblatt.formulas.graph import ARITHMETIC, CONDITIONS, ELEMENTARY, PRIMITIVES
from rosenblatt.formulas.tracing import trace

SMALL = {"hidden_layer_sizes": (7, 5), "max_iter": 5, "learning_rate_init": 0.05, "random_state": 0}


def session_of(proto):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def served(model, X):
    """Feed a table as the docs say: text with "" for a gap, and else float64 with NaN."""
    session = session_of(to_onnx(model))

    def tensor(column, kind):
        if kind == "tensor(string)":
            return np.array(["" if pd.isna(x) else str(x) for x in column], object)
        if column.dtype.kind in "Mm":
            since = column - pd.Timestamp(0) if column.dtype.kind == "M" else column
            column = since / pd.Timedelta(seconds=1)
        return np.array([np.nan if pd.isna(x) else x for x in column], float)

    if isinstance(X, pd.DataFrame):
        pairs = zip(session.get_inputs(), X.items(), strict=True)
        feeds = {given.name: tensor(column, given.type) for given, (_, column) in pairs}
    else:
        feeds = {"X": X}
    outputs = session.get_outputs()
    results = session.run(None, feeds)
    for declared, result in zip(outputs, results):
        assert result.shape == (len(X), *declared.shape[1:])
    return {output.name: result for output, result in zip(outputs, results)}


def assert_agrees(model, X, tolerance=1e-4, relative=0):
    methods = {
        "label": "predict",
        "probabilities": "predict_proba",
        "prediction": "predict",
        "code": "transform",
        "reconstruction_error": "reconstruction_error",
    }
    outputs = served(model, X)
    assert ("probabilities" in outputs) == hasattr(model, "predict_proba")
    for name, result in outputs.items():
        if name == "reconstruction":
            expected = model.inverse_transform(model.transform(X))
        else:
            expected = getattr(model, methods[name])(X)
        assert result.shape == expected.shape
        if name == "label":
            assert_array_equal(result, expected)
        else:
            assert_allclose(result, expected, rtol=relative, atol=tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_target(kind, dtype):
    name, options, X, y = problem(kind)
    model = getattr(rosenblatt, name)(**SMALL, **options).fit(X.astype(dtype), y)
    assert_agrees(model, X.astype(dtype))
    assert_agrees(model, X[:1].astype(dtype))


OWN = {
    "own": lambda z: np.where((z > 1) | ~(z > -1), np.cos(z), abs(z) ** 1.5),
    "constant": lambda z: 0.5,
    "scaled": lambda z: z * 0.123456789012,
    "list": ["gelu", np.tanh],
}


@pytest.mark.parametrize("name", [*ACTIVATIONS, *OWN])
def test_every_activation(name, dtype):
    X, y = targets()
    model = MLPRegressor(**SMALL, dtype=dtype).fit(X, y).set_params(activation=OWN.get(name, name))
    X = np.vstack([X, 3 * X, 0 * X]).astype(dtype)
    assert_agrees(model, X, 1e-4 if dtype == np.float32 else 1e-11)


@pytest.mark.parametrize("name", [*ARITHMETIC, *ELEMENTARY, *CONDITIONS])
def test_every_primitive_means_what_numpys_does(name, dtype):
    sizes = [0, 1e-20, 1e-7, 1e-3, *np.linspace(0.1, 7, 70), 1, 30, 80, np.inf, np.nan]
    x = np.array([*sizes, *np.negative(sizes)], dtype)
    function, graph = PRIMITIVES[name], Graph()
    formula = trace(lambda z: function(*[z, np.array(1.5, dtype)][: function.nin]))
    out = graph.input("x", dtype).through(formula)
    (result,) = session_of(graph.finish(name, {"y": (out, [])})).run(None, {"x": x})
    with np.errstate(all="ignore"):
        expected = formula(x.astype(float))
    close = 2e-6 if dtype == np.float32 else 1e-12
    assert_allclose(result, expected, close, close * (name in ("sin", "cos", "erf")))


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "quantile", "quantile": [0.9, 0.1, 0.5], "max_iter": 1},
        {"output_activation": "softplus"},
        {"output_activation": lambda z: 3 * np.tanh(z)},
        {"hidden_layer_sizes": ()},
    ],
)
def test_regressors_outputs(options):
    X, y = targets()
    assert_agrees(MLPRegressor(**{**SMALL, **options}).fit(X, y), X)


def test_autoencoder(dtype):
    X = targets()[0].astype(dtype)
    model = Autoencoder(**SMALL, activation=["tanh", "elu"], output_activation="tanh").fit(X)
    assert [*served(model, X)] == ["code", "reconstruction", "reconstruction_error"]
    assert_agrees(model, X)


@pytest.mark.parametrize("count", [2, 4])
def test_perceptrons(count, dtype):
    X, y = classes(count=count)
    model = Perceptron().fit(X.astype(dtype), y)
    assert_agrees(model, X.astype(dtype))
    assert_agrees(model.sparsify(), X.astype(dtype))
    assert not isinstance(model.coef_, np.ndarray)
    assert_agrees(PerceptronRegressor().fit(X, y), X)


@pytest.mark.parametrize(
    "labels, expected",
    [
        (np.array([False, True]), [False, True]),
        (np.array([3, 200], np.uint8), [3, 200]),
        (np.array([-1.0, 1.0]), [-1.0, 1.0]),
        (np.array(["007", "é"], object), ["007", "é"]),
        (np.array(["1970-01-02", "1971"], "M8[D]"), [86_400.0, 365 * 86_400.0]),
    ],
)
def test_labels_keep_their_type(labels, expected):
    X = np.array([[-1.0], [1.0]])
    got = served(Perceptron().fit(X, labels), X)["label"].tolist()
    assert [(type(x), x) for x in got] == [(type(x), x) for x in expected]


def test_one_class_a_converted_model_and_a_changed_dtype():
    X, y = classes()
    assert_agrees(MLPClassifier(**SMALL).fit(X, 0 * y), X)
    theirs = sklearn.neural_network.MLPRegressor(**SMALL).fit(X, y)
    model = rosenblatt.from_sklearn(theirs).set_params(dtype="float32")
    assert_allclose(served(model, X.astype(np.float32))["prediction"], theirs.predict(X), atol=1e-4)


def test_versions_are_fixed_and_the_model_is_untouched():
    model = MLPClassifier(**SMALL).fit(*classes())
    before, proto = pickle.dumps(model), to_onnx(model)
    assert (proto.ir_version, [(o.domain, o.version) for o in proto.opset_import]) == (
        9,
        [("", 20)],
    )
    assert pickle.dumps(model) == before
    with pytest.raises(NotFittedError):
        to_onnx(MLPClassifier())
    with pytest.raises(TypeError, match="from_sklearn"):
        to_onnx(sklearn.neural_network.MLPClassifier())


def test_a_missing_extra_is_named_and_model_files_do_not_need_it():
    code = """
        import sys, rosenblatt
        sys.modules["onnx"] = None
        rosenblatt.save
        try:
            rosenblatt.to_onnx
        except ModuleNotFoundError as error:
            print(error)
    """
    assert 'pip install ".[onnx]"' in run_python(code)


def table(rows, seed, wild=False):
    """Every kind of column. A wild table has what training did not: gaps, extremes, new levels."""
    random = np.random.default_rng(seed)

    def gaps(values, share=0.15):
        return pd.Series(values).mask(random.random(rows) < share)

    def pick(*levels):
        return random.choice(np.array(levels, object), rows)

    stretch = 1.5 if wild else 1
    seconds = pd.to_timedelta(random.integers(-2e8 * stretch, 2e8 * stretch, rows), "s")
    frame = {
        "size": gaps(random.normal(size=rows) * stretch),
        "whole": gaps(random.uniform(-stretch, stretch, rows), 0.1 * wild),
        "huge": random.uniform(-1, 1, rows) * 1e300 * stretch,
        "colour": gaps(pick("red", "grün", "None", *["new"] * wild)),
        "shop": gaps(pick("a", "b", *["new"] * wild), 0.1 * wild),
        "rare": [f"level {n}" for n in random.zipf(1.5, rows)],
        "flag": gaps(pick(True, False)),
        "code": gaps(pick(0, 1, 2.5, *[-0.0, 7] * wild)).astype(float).astype("category"),
        "mixed": pick(1, "one", 2.5),
        "when": gaps(pd.Timestamp("1970-03-01") + seconds),
        "wait": seconds,
        "day": pick(*pd.to_datetime(["2020-01-01", "2024-02-29"])).astype("M8[s]"),
        "band": pd.cut(random.random(rows), [0, 0.5, 1]),
        "id": [f"row {seed} {i}" for i in range(rows)],
        "same": np.ones(rows),
    }
    frame = pd.DataFrame(frame)
    if wild:
        frame.loc[:3, "size"] = [np.inf, -np.inf, 1e308, -1e308]
    effects = [frame["size"].fillna(1).clip(-3, 3), frame.whole.fillna(0), frame.colour == "red"]
    effects += [
        frame.when.dt.day_of_week > 4,
        frame.code == 1,
        frame.flag.isna(),
        frame.shop == "a",
    ]
    return frame, sum(effect.to_numpy(float) for effect in effects)


def tabular(kind, **options):
    return kind("fast", n_jobs=1, random_state=0, **options)


@pytest.mark.parametrize("target", ["two", "several", "real", "skewed"])
def test_tables_with_gaps_extremes_and_unseen_levels(target):
    X, y = table(600, 0)
    y = {"two": y > 1, "several": pd.qcut(y, 3, [*"abc"]), "real": y, "skewed": np.exp(y)}[target]
    kind = TabularClassifier if target in ("two", "several") else TabularRegressor
    model = tabular(kind, categorical_features=["day"]).fit(X, y)
    assert model.validation_score_ > 0.3
    assert target != "skewed" or model._table.bags[0].target.is_skewed
    for rows in (X, X[:1], table(300, 1, wild=True)[0]):
        # The skewed target reaches the hundreds, where float32's own steps are 1e-5 apart.
        assert_agrees(model, rows, relative=1e-5 * (target == "skewed"))
    inputs = {i.name: i.type for i in session_of(to_onnx(model)).get_inputs()}
    assert [*inputs] == [*X]
    texts = [name for name, kind in inputs.items() if kind != "tensor(double)"]
    assert texts == ["colour", "shop", "rare", "mixed", "band", "id"]


@pytest.mark.parametrize("names", [["size"], ["colour"], ["when"], ["same"]])
def test_tables_of_one_kind_of_column(names):
    X, y = table(100, 0)
    model = tabular(TabularRegressor).fit(X[names], y)
    assert_agrees(model, table(100, 1, wild=True)[0][names])


def test_a_target_in_large_units_agrees_to_a_share_of_its_spread():
    X, y = table(100, 0)
    model = tabular(TabularRegressor).fit(X, 1e6 * y)
    assert_agrees(model, X, 1e-5 * np.std(1e6 * y))
    assert served(model, X[:0])["prediction"].shape == (0,)


def test_inputs_are_renamed_only_where_names_clash():
    X, y = table(60, 0)
    X = X.iloc[:, :7].set_axis(["label", "label_", 0, "0", "", "constant:7", "Mul:9"], axis=1)
    model = tabular(TabularClassifier).fit(X, y > 1)
    names = [given.name for given in to_onnx(model).graph.input]
    assert names == ["label__", "label_", "0", "0_", "_", "constant:7", "Mul:9"]
    assert_agrees(model, X)


def test_gaps_and_other_spellings_mean_what_they_do_in_predict():
    X = {"text": ["", "None", None, "New York", "nEW  york ", "N/A", "007"] * 30}
    model = tabular(TabularRegressor).fit(X, [0, 1, 0, 2, 2, 0, 3] * 30)
    proto = to_onnx(model)
    assert "'' if missing" in proto.graph.input[0].doc_string
    texts = ["", "<NA>", "nan", "N/A", "?", "None", "nEW  york ", "NEW YORK", "7"]
    (result,) = session_of(proto).run(None, {"text": np.array(texts, object)})
    assert_allclose(result, model.predict({"text": texts}), atol=1e-4)
    assert_allclose(result, [0, 0, 0, 0, 0, 1, 2, 2, 3], atol=0.2)


def test_each_input_says_what_it_takes():
    steps = np.arange(60)
    moments = pd.date_range("2024-03-09", periods=60, freq="7h", tz="America/Chicago")
    X = {
        "mass": [f"{i % 9} kg" for i in steps],
        "share": [f"{i % 7}%" for i in steps],
        "clock": [f"{i % 24}:30" for i in steps],
        "at": moments.to_series(),
    }
    model = tabular(TabularRegressor).fit(X, steps % 9 + steps % 7 + moments.hour)
    proto = to_onnx(model)
    about = ["A number in kg", "0.12 for 12%", "seconds, from midnight", "clock of America/Chicago"]
    assert all(text in given.doc_string for text, given in zip(about, proto.graph.input))
    wall = (moments.tz_localize(None) - pd.Timestamp(0)).total_seconds().to_numpy()
    values = [1.0 * (steps % 9), steps % 7 / 100, 3600 * (steps % 24 + 0.5), wall]
    (result,) = session_of(proto).run(None, dict(zip(X, values)))
    assert_allclose(result, model.predict(X), atol=1e-4)


@pytest.mark.parametrize("levels", [[2**60, 2**60 + 1], [Decimal("0.1"), Decimal(2)]])
def test_levels_that_float64_may_not_hold(levels):
    X = pd.DataFrame({"code": pd.Series(levels * 30, dtype=object)})
    assert_agrees(tabular(TabularRegressor, categorical_features=[0]).fit(X, [0, 1] * 30), X)


def test_levels_that_would_be_confused_are_refused():
    X = {"code": [Decimal("0.1"), Decimal("0.10000000000000000001"), Decimal(3)] * 20}
    model = tabular(TabularRegressor, categorical_features=[0]).fit(X, [0, 1, 2] * 20)
    with pytest.raises(ValueError, match=r"'code'.*cannot tell apart"):
        to_onnx(model)


def test_the_calendar_is_pythons():
    graph = Graph()
    parts = columns._calendar(graph.input("t", float))
    session = session_of(graph.finish("dates", {f"y{i}": (p, []) for i, p in enumerate(parts)}))
    leap_years = [datetime.datetime(year, 1, 1) for year in (1900, 2000, 2023, 2024, 2100)]

    def check(times):
        seconds = [(t - datetime.datetime(1970, 1, 1)).total_seconds() for t in times]
        expected = [
            (s, t.timetuple().tm_yday - 1, t.day - 1, t.weekday(), t.hour + t.minute / 60)
            for s, t in zip(seconds, times)
        ]
        assert_allclose(np.transpose(session.run(None, {"t": seconds})), expected, 0, 1e-9)

    check([start + datetime.timedelta(n) for start in leap_years for n in range(366)])
    minutes = st.datetimes().map(lambda t: t.replace(second=0, microsecond=0))
    given(st.lists(minutes, min_size=1))(check)()
