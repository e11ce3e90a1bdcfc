"""Model files: what comes back, what is refused, and what a failed save leaves."""

import copy
import dataclasses
import datetime
import enum
import hashlib
import json
import os
import pickle
import signal
import stat
import subprocess
import sys
import uuid
import warnings
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.sparse
import sklearn.linear_model
import sklearn.neural_network
from helpers import KINDS, TESTS, classes, problem, run_python, targets
from hypothesis import given, settings
from hypothesis import strategies as st
from model_files import record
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
    load,
    save,
)
from rosenblatt.export import container
from rosenblatt.export.atomic import replacing
from rosenblatt.export.files import read_notes
from rosenblatt.export.schema.training import Digest
from rosenblatt.formulas.graph import PRIMITIVES

SMALL = {"hidden_layer_sizes": (6, 4), "max_iter": 4, "batch_size": 32, "random_state": 0}
RECORDS = sorted(TESTS.glob("model_files/version_*/*.safetensors"))
VERSION_1 = {path.stem: path for path in RECORDS if path.parent.name == "version_1"}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "model.safetensors"


@pytest.fixture
def again(path):
    return lambda model: save(model, path) or load(path)


def assert_same(a, b, place="model"):
    """All the way down, private attributes too, so that new state cannot be left out unnoticed."""
    if isinstance(b, Digest):
        assert a == b, place
    elif scipy.sparse.issparse(a):
        assert type(a) is type(b), place
        assert_same(a.toarray(), b.toarray(), place)
    elif isinstance(a, np.ndarray):
        assert a.dtype == b.dtype, place
        assert_array_equal(a, b, place, strict=True)
    elif isinstance(a, np.random.RandomState):
        assert_same(a.get_state(legacy=False), b.get_state(legacy=False), place)
    elif isinstance(a, dict):
        assert a.keys() == b.keys(), place
        for key in a:
            assert_same(a[key], b[key], f"{place}.{key}")
    elif isinstance(a, list | tuple):
        assert type(a) is type(b) and len(a) == len(b), place
        for i, pair in enumerate(zip(a, b)):
            assert_same(*pair, f"{place}.{i}")
    elif dataclasses.is_dataclass(a):
        for field in dataclasses.fields(a):
            assert_same(getattr(a, field.name), getattr(b, field.name), f"{place}.{field.name}")
    elif type(a).__module__.startswith(("rosenblatt", "sklearn")):
        assert type(a) is type(b), place
        unread = {"_class_weights", "scale_"}  # Each is made anew before it is used.
        assert_same(*({k: v for k, v in vars(x).items() if k not in unread} for x in (a, b)), place)
    else:
        assert a == b or (a != a and b != b), place


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize("kind", KINDS)
def test_networks_come_back_whole(kind, solver, again):
    name, options, X, y = problem(kind)
    X = X.astype(np.float32 if solver == "sgd" else float)
    model = getattr(rosenblatt, name)(**SMALL, **options, solver=solver).fit(X, y)
    loaded = again(model)
    assert_same(model, loaded)
    assert_same(model.predict(X), loaded.predict(X))
    assert_same(loaded, pickle.loads(pickle.dumps(loaded)))


def swish(z):
    return z / (1 + np.exp(-1.5 * z))


@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier(**SMALL, dropout=0.2, class_weight={0: 3, np.int64(2): 0.5}),
        MLPClassifier(**{**SMALL, "random_state": np.random.RandomState(np.random.Philox(1))}),
        MLPRegressor(**SMALL, solver="sgd", learning_rate="invscaling", dtype=np.float32),
        MLPRegressor(**SMALL, solver="sgd", learning_rate="adaptive", tol=9, n_iter_no_change=1),
        MLPRegressor("quantile", **SMALL, quantile=(0.9, 0.1), n_iter_no_change=np.inf),
        MLPRegressor(lambda p, y: abs(p - y) ** 1.5, **SMALL, output_activation=lambda z: 2 * z),
        Autoencoder(**SMALL, activation=("relu", swish), dtype=np.dtype("float32")),
        Perceptron(penalty="l1", random_state=np.random.RandomState(0)),
        PerceptronRegressor(),
        PerceptronRegressor(eta0=0.01),
    ],
    ids=lambda model: type(model).__name__,
)
def test_partial_fit_goes_on_as_if_never_stopped(model, again):
    X, y = classes()
    first = {"classes": [0, 1, 2]} if sklearn.base.is_classifier(model) else {}
    loaded = again(model.partial_fit(X, y, **first))
    for i in range(6):
        rows, weights = slice(10 * i, None), np.linspace(1, 2 + i, len(y) - 10 * i)
        model.partial_fit(X[rows], y[rows], sample_weight=weights)
        loaded = again(loaded.partial_fit(X[rows], y[rows], sample_weight=weights))
    for name in vars(model):
        if name.endswith("_"):
            assert_same(getattr(model, name), getattr(loaded, name), name)


@pytest.mark.parametrize(
    "options",
    [
        {"early_stopping": True, "learning_rate_init": 0.3},
        {"early_stopping": True, "activation": swish, "loss": lambda p, y: swish(p - y) ** 2},
        {"tol": 0.5, "n_iter_no_change": 6},
        {"solver": "lbfgs"},
    ],
)
def test_warm_starts_keep_their_split_and_their_patience(options, again):
    X, y = targets()
    options = {**SMALL, **options, "warm_start": True, "random_state": np.random.RandomState(0)}
    model = loaded = MLPRegressor(**options).fit(X, y)
    for _ in range(4):
        loaded = again(loaded).fit(X, y)
        assert_same(model.fit(X, y)._training, again(loaded)._training)
        assert_same(model.coefs_, loaded.coefs_)
        assert model.loss_curve_ == loaded.loss_curve_


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["007", "é\n"], object),
        np.array(["no", "yes"], "U10"),
        np.array([False, True]),
        np.array([3, 2**63 + 1], np.uint64),
        np.array([-1, 1], np.float32),
        np.array(["2020-01-01", "2021-06-30T12"], "M8[ns]"),
        np.array([1, 2], "m8[D]"),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_and_feature_names_keep_their_types(labels, again):
    X, y = classes(count=2)
    X = pd.DataFrame(X, columns=["a", "$tensor", "", "<b>", "名"])
    for model in (Perceptron(), MLPClassifier(**SMALL)):
        loaded = again(model.fit(X, labels[y]))
        assert_same(model, loaded)
        assert_same(model.predict(X), loaded.predict(X))


class Suit(enum.StrEnum):
    HEARTS = "hearts"


LEVELS = [
    *(
        None,
        True,
        2,
        2.5,
        np.inf,
        10**30,
        "2",
        "\ud800",
        b"\xff",
        ("a", 1),
        frozenset([1]),
        Decimal("0.1"),
    ),
    *(datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC)),
    *(datetime.time(4, 5), datetime.timedelta(-1, 2, 3), uuid.UUID(int=5), Suit.HEARTS),
    *(np.float32(0.1), pd.Interval(0.5, 1), pd.Period("2020Q3"), pd.Timestamp(1), pd.Timedelta(9)),
    pd.Timestamp("2020-06-01", tz="Europe/Oslo"),
]


@pytest.mark.parametrize("kind", [TabularClassifier, TabularRegressor])
@pytest.mark.parametrize("names", [[*"abcde"], [0, (1, "x"), 2.5, "$", datetime.date.min]])
def test_tables_come_back_whole(kind, names, again):
    levels = np.fromiter(LEVELS * 4, object)
    steps = np.arange(len(levels))
    columns = [
        levels,
        np.where(steps % 5, steps, np.nan),
        np.datetime64("2020-01-01") + steps.astype("m8[D]"),
        pd.cut(steps, 3),
        0 * steps,
    ]
    X = pd.DataFrame(dict(enumerate(columns))).set_axis(pd.Index(names, object), axis=1)
    model = kind("fast", categorical_features={0}, random_state=0).fit(X, steps % 3)
    loaded = again(model)
    assert_same(model, loaded)
    for method in {"predict", "predict_proba", "predict_interval"} & {*dir(model)}:
        for rows in (X, X.iloc[1].to_dict()):
            assert_same(getattr(model, method)(rows), getattr(loaded, method)(rows))


def test_edited_weights_are_saved_as_they_predict(again):
    X, y = targets()
    model = MLPRegressor(**SMALL).fit(X, y)
    first, second, third = model.coefs_
    model.coefs_ = [first[:, ::2], np.asfortranarray(second[::2]), third.astype(">f4")[::-1]]
    model.intercepts_ = [model.intercepts_[0][::2], [1, 2, 3, 4], 0.5]
    loaded = again(model)
    assert_same(model.predict(X), loaded.predict(X))
    assert_same(model.partial_fit(X, y).coefs_, loaded.partial_fit(X, y).coefs_)
    loaded = again(model)
    loaded.coefs_[0][:] = 0
    assert len(set(loaded.predict(X))) == 1


def test_perceptrons_keep_their_storage_and_models_their_containers(again):
    X, y = classes(features=40)
    model = Perceptron().fit(X, y)
    for store in (np.asfortranarray, scipy.sparse.csr_matrix):
        model.coef_ = store(model.coef_)
        assert_same(model, again(model))
        assert_same(model.decision_function(X), again(model).decision_function(X))
    model = MLPClassifier(**SMALL).fit(X, scipy.sparse.csr_array(X[:, :3] > 0))
    assert_same(model.predict(X), again(model).predict(X))
    model = Autoencoder(**SMALL).set_output(transform="pandas").fit(X)
    assert again(model).transform(X).equals(model.transform(X))


@pytest.mark.parametrize(
    "theirs",
    [
        sklearn.linear_model.Perceptron(),
        sklearn.neural_network.MLPClassifier(**SMALL),
        sklearn.neural_network.MLPRegressor(**SMALL, solver="sgd"),
        sklearn.neural_network.MLPRegressor(**SMALL, solver="lbfgs"),
    ],
)
def test_models_from_scikit_learn(theirs, again):
    X, y = classes()
    model = rosenblatt.from_sklearn(theirs.fit(X, y))
    loaded = again(model)
    assert_same(theirs.predict(X), rosenblatt.to_sklearn(loaded).predict(X))
    for one in (model, loaded):
        getattr(one, "partial_fit", one.set_params(warm_start=True).fit)(X, y)
    assert_same(model.predict(X), loaded.predict(X))


def test_a_formula_is_saved_as_it_was_at_fit_and_loads_in_another_process(path):
    X, y = targets()
    slope = [0.5]
    model = MLPRegressor(**SMALL, output_activation=lambda z: slope[0] * z)
    model.set_params(activation=lambda z: np.maximum(z, slope[0] * z)).fit(X, y)
    expected, slope[0] = model.predict(np.eye(5)), 9
    save(model.set_params(output_activation=None, device="cuda"), path)
    code = f"""
        import numpy, pickle, rosenblatt
        pickle.load = pickle.loads = None
        print(rosenblatt.load({str(path)!r}).predict(numpy.eye(5)).tobytes().hex())
    """
    assert run_python(code) == expected.tobytes().hex()


def test_a_scoring_function_is_left_out_with_a_warning(again):
    model = MLPRegressor(**SMALL, early_stopping=True, scoring=lambda *_: 1).fit(*targets())
    with pytest.warns(UserWarning, match="set it again"):
        assert again(model).scoring is None


@given(
    st.dictionaries(
        st.text(),
        st.recursive(
            st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.dates(),
            lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["$x", "a", 1]), inner),
            max_leaves=8,
        ),
    )
)
@settings(max_examples=40)
def test_notes_come_back(path, notes):
    save(load(VERSION_1["Perceptron"]), path, notes=notes)
    assert_same(notes, read_notes(path))


def test_what_cannot_be_saved_is_explained_and_the_old_file_stays(path):
    class Mine(Perceptron):
        pass

    X, y = classes()
    save(Perceptron().fit(X, y), path)
    old, broken = path.read_bytes(), MLPClassifier(**SMALL).fit(X, y)
    broken.classes_ = broken.classes_[:2]
    for model, notes, error, message in [
        (MLPRegressor(), None, NotFittedError, "not fitted"),
        (TabularRegressor(), None, NotFittedError, "not fitted"),
        (Mine().fit(X, y), None, TypeError, "subclass of Perceptron"),
        (sklearn.linear_model.Perceptron().fit(X, y), None, TypeError, "from_sklearn"),
        (broken, None, ValueError, "classes must be right for 3 outputs"),
        (load(path), {"a": [print]}, ValueError, r"notes\.a\.0 is <built-in"),
        (load(path), [1], ValueError, "notes must be an object"),
        (load(path), {"a": json.loads("[" * 40 + "]" * 40)}, ValueError, "32 deep"),
    ]:
        with pytest.raises(error, match=message):
            save(model, path, notes=notes)
    assert path.read_bytes() == old and read_notes(path) == {}


@pytest.mark.parametrize("file", RECORDS, ids=lambda file: f"{file.parent.name} {file.stem}")
def test_files_of_every_release_still_answer_the_same(file):
    model, expected = load(file), json.loads(file.with_suffix(".json").read_text())
    assert type(model).__name__ == file.stem and read_notes(file) == {"target": "y"}
    found = record.answers(model)
    for name, values in expected.items():
        if isinstance(values[0], str):
            assert found[name] == values
        else:
            assert_allclose(found[name], values, 1e-4, 1e-5, err_msg=name)


@pytest.mark.parametrize("name", ["TabularClassifier", "TabularRegressor"])
def test_a_table_model_of_version_1_keeps_its_scale_when_saved_again(name, path):
    save(model := load(VERSION_1[name]), path)
    assert record.answers(load(path)) == record.answers(model)


def test_every_estimator_is_on_record():
    estimators = {name for name in rosenblatt.__all__ if name[0].isupper()}
    for version in range(1, container.VERSION + 1):
        assert {p.stem for p in RECORDS if p.parent.name == f"version_{version}"} == estimators


def opened(name, version=1):
    path = TESTS / f"model_files/version_{version}/{name}.safetensors"
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["model"]), safetensors.numpy.load_file(path)


def forge(path, document, tensors, **metadata):
    """Write a file as the docs say to, with a checksum that holds."""
    text = document if isinstance(document, str) else json.dumps(document)
    content = text.encode()
    for name, tensor in sorted(tensors.items()):
        content += f"\n{name} {tensor.dtype} {[*tensor.shape]}\n".encode() + tensor.tobytes()
    ours = {"format": "rosenblatt", "format_version": "1", "model": text}
    ours["sha256"] = hashlib.sha256(content).hexdigest()
    path.write_bytes(safetensors.numpy.save(tensors, {**ours, **metadata}))
    return path


def assert_refused(path, message):
    with pytest.raises(ValueError, match=f"^Cannot load .*{path.name}: .*{message}") as caught:
        load(path)
    assert len(str(caught.value)) < 700


@pytest.mark.parametrize(
    "field, value",
    [
        *[("convention", "day-first"), ("missing", [1]), ("last_year", 10**9), ("zone", 5)],
        *[("unit", 5), ("spellings", [["x", 99]]), ("spellings", [["x"]])],
    ],
)
def test_a_columns_reading_is_checked(field, value, path):
    document, tensors = opened("TabularRegressor", container.VERSION)
    document["columns"][0][field] = value
    assert_refused(forge(path, document, tensors, format_version=str(container.VERSION)), "")


def test_older_notes_become_the_columns_readings_unless_they_are_the_users_own(path):
    document, tensors = opened("TabularRegressor", 4)
    document["notes"] = {"account": 1, "reading": {"columns": "mine"}}
    assert read_notes(forge(path, document, tensors, format_version="4")) == document["notes"]
    document["notes"]["reading"] = {
        "columns": [["size", "number", "K", 1000.0, 1, True]],
        "target": ["y", "number", "", 9.0, None, False],
        **{"missing": ["-999"], "delimiter": ";", "mean": 1.0, "checksum": ""},
    }
    model, row = load(forge(path, document, tensors, format_version="4")), {"colour": 7, "when": ""}
    found = model.predict([row | {"size": cell} for cell in ["0,125K", "tbd", -999]])
    assert_array_equal(found, model.predict([row | {"size": x} for x in [0.125, None, None]]))


def test_parameters_that_a_file_lacks_take_their_defaults(path):
    document, tensors = opened("Perceptron")
    document["parameters"] = {"alpha": 0.5}
    assert load(forge(path, document, tensors)).get_params() == Perceptron(alpha=0.5).get_params()


def test_foreign_and_newer_files_are_named_as_such(path):
    tensors = {"weight": np.ones(3)}
    for content in [
        b"",
        b"a,b,c,d,{e}\n1,2,3,4,5\n",
        pickle.dumps(Perceptron()),
        safetensors.numpy.save(tensors),
        safetensors.numpy.save(tensors, {"format": "pt"}),
    ]:
        path.write_bytes(content)
        assert_refused(path, "not a model file")
        with pytest.raises(ValueError, match="not a model file"):
            read_notes(path)
    assert_refused(forge(path, "anything", tensors, format_version="99"), "version 99.*Upgrade")
    with pytest.raises(FileNotFoundError):
        load(path.with_name("absent"))


def test_headers_past_the_limits_are_refused(path, monkeypatch):
    path.write_bytes((2**26 + 1).to_bytes(8, "little") + b"{")
    assert_refused(path, "larger than 64 MiB")
    for depth in (33, 10**6):
        assert_refused(forge(path, "[" * depth + "]" * depth, {}), "more than 32 deep")
    model = load(VERSION_1["Perceptron"])
    monkeypatch.setattr(container, "MAX_HEADER_BYTES", 5000)
    with pytest.raises(ValueError, match=r"Cannot save.*larger than"):
        save(model, path, notes={"quotes": '"' * 1500})


Z = ["input", 0]


@pytest.mark.parametrize(
    "nodes, message",
    [
        ([], "result"),
        ([Z, ["less", 0, 0]], "gives a number"),
        ([Z, ["less", 0, 0], ["exp", 1]], "exp takes"),
        ([Z, ["where", 0, 0, 0]], "condition, number, number"),
        ([Z, ["logical_not", 0]], "logical_not takes"),
        ([Z, ["add", 0]], "add takes"),
        ([Z, ["exp", 0, 0]], "exp takes"),
        ([Z, ["exp", 1]], "earlier nodes"),
        ([Z, ["exp", -1]], "earlier nodes"),
        ([Z, ["add_product", 0, 0, 0]], "unknown"),
        ([["input", 1]], "unknown"),
        ([["constant", "print(1)"]], "hexadecimal"),
        ([Z] + [["sin", i] for i in range(2000)], "2001 nodes, and the limit is 2000"),
    ],
)
def test_graphs_are_checked(nodes, message, path):
    document, tensors = opened("MLPClassifier")
    document["parameters"]["activation"]["$formula"].update(nodes=nodes, result=len(nodes) - 1)
    assert_refused(forge(path, document, tensors), message)


@st.composite
def graphs(draw):
    """Well typed, but with much that tracing would never write, such as sums of constants."""
    constant = draw(st.sampled_from([0.0, 0.5, -2.0, 1e300, np.inf, np.nan]))
    nodes, numbers, conditions = [Z, ["constant", constant.hex()], ["less", 0, 1]], [0, 1], [2]
    for name in draw(st.lists(st.sampled_from([*PRIMITIVES]), min_size=3, max_size=9)):
        pools = [conditions if "logical" in name else numbers] * getattr(PRIMITIVES[name], "nin", 0)
        pools = pools or [conditions, numbers, numbers]
        nodes.append([name, *(draw(st.sampled_from(pool)) for pool in pools)])
        is_condition = name.startswith(("logical", "less", "equal"))
        (conditions if is_condition else numbers).append(len(nodes) - 1)
    return {"inputs": 1, "nodes": nodes, "result": numbers[-1]}


@given(graphs())
@settings(max_examples=20)
def test_any_graph_that_is_accepted_compiles(path, graph):
    document, tensors = opened("MLPClassifier")
    document["parameters"]["activation"] = {"$formula": graph}
    assert load(forge(path, document, tensors)).predict_proba(record.X).shape == (40, 3)


def places(node):
    """Every (container, key) of a JSON tree."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize(
    "name, field, value, message",
    [
        ("Perceptron", "estimator", "os.system", "estimator must be one of"),
        ("Perceptron", "parameters", {"novelty": 1}, "no parameter 'novelty'.*upgrade"),
        ("Perceptron", "bias", {"$tensor": "weights"}, "cannot be read"),
        ("Perceptron", "classes", {"$array": ["<U500000000", [*"abc"]]}, "over 256 MiB"),
        ("Perceptron", "classes", {"$array": ["<M8[0s]", [1, 2, 3]]}, "cannot be read"),
        ("Perceptron", "classes", {"$pandas": ["read_pickle", "x"]}, "cannot be read"),
        ("MLPClassifier", "pos", 10**6, "random generator"),
        ("MLPClassifier", "inputs", 2, "activation must be a formula of 1"),
        ("MLPClassifier", "solver", "newton", "'solver' parameter"),
        ("MLPRegressor", "activation", ["relu", "relu"], "each of the 1 hidden"),
        ("TabularClassifier", "pooled", True, "graph must be from .* levels"),
        ("TabularRegressor", "spread", 0, "above 0"),
    ],
)
def test_a_true_checksum_does_not_excuse_a_false_description(name, field, value, message, path):
    document, tensors = opened(name)
    for node, key in [*places(document)]:
        if key == field:
            node[key] = value
    assert_refused(forge(path, document, tensors), message)


@pytest.mark.parametrize("version", [1, container.VERSION])
@pytest.mark.parametrize("name", VERSION_1)
def test_every_tensors_shape_is_checked(name, version, path):
    document, tensors = opened(name, version)
    any_length = ("history", "validation_errors", "misses", "residuals", "widths_asked")
    any_length += ("known.places", "known.fingerprints", ".scores.", "bins.edges")
    any_length += ("net share", "linear share", "offsets")  # A formula broadcasts these.
    for key, tensor in tensors.items():
        if tensor.size and not any(word in key for word in any_length):
            grown = [np.concatenate([tensor, tensor], axis) for axis in range(tensor.ndim)]
            if key == "weights":  # Nothing else says how many features a perceptron has.
                grown.pop()
            if not key.endswith(".key"):
                for wrong in [*grown, tensor[None], tensor[:0]]:
                    forge(path, document, {**tensors, key: wrong}, format_version=str(version))
                    assert_refused(path, "")


@given(st.sampled_from([*VERSION_1]), st.randoms(use_true_random=True))
@settings(max_examples=500)
def test_any_damage_to_the_bytes_is_noticed(path, name, random):
    content = VERSION_1[name].read_bytes()
    at, end = random.randrange(len(content)), 8 + int.from_bytes(content[:8], "little")
    at, byte = random.choice([at, at % end, at % 9]), bytes([random.randrange(256)])
    damaged = content[:at] + random.choice(
        [b"", content[at + 1 :], byte + content[at:], byte + content[at + 1 :], content[at:] + byte]
    )
    if damaged.split() != content.split():  # JSON has several kinds of space.
        path.write_bytes(damaged)
        assert_refused(path, "")


ODD = [None, True, -1, 0, 1, 3, 2**70, 10**400, 0.5, "", "x", "relu", "softmax", [], [0], {}, [[]]]
ODD += [{"$float": "nan"}, {"$tuple": 1}, {"$dict": [[[], 1]]}, {"$type": "float"}, {"$x": 1}]


@pytest.mark.parametrize("version", [1, container.VERSION])
@given(name=st.sampled_from([*VERSION_1]), random=st.randoms(use_true_random=True))
@settings(max_examples=700)
def test_a_forged_file_is_refused_or_is_a_working_model(path, version, name, random):
    document, tensors = opened(name, version)
    everywhere = [*places(document)]
    (node, key), (other, other_key) = random.choices(everywhere, k=2)
    match random.randrange(5):
        case 0:
            del node[key]
        case 1:
            node[key], other[other_key] = copy.deepcopy([other[other_key], node[key]])
        case 2:
            tensor = tensors[key := random.choice([*tensors])]
            kind = random.choice([bool, np.int8, np.float16, np.float32, float, np.complex64])
            with np.errstate(all="ignore"):
                tensors[key] = (tensor * random.choice([1, 0, -1.0, np.nan, 1e30])).astype(kind)
        case _:
            node[key] = random.choice(ODD)
    try:
        model = load(forge(path, document, tensors, format_version=str(version)))
    except ValueError as error:
        assert str(error).startswith("Cannot load")
        return
    with warnings.catch_warnings(action="ignore"):
        if hasattr(model, "preset"):
            rows = dict(zip(model.column_kinds_, record.NEW_TABLE.values()))
            assert len(model.predict(pd.DataFrame(rows).to_numpy())) == 4
            return
        apply = model.transform if name == "Autoencoder" else model.predict
        assert len(apply(record.X)) == 40
        # Training may diverge, or refuse a parameter as it would refuse it from a constructor.
        with suppress(ValueError, TypeError, OverflowError):
            model.set_params(max_iter=2)
            record.answers(model)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_killing_a_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(old := VERSION_1["Perceptron"].read_bytes())
    # The system kills a process whose file outgrows this limit, so in the middle of the write.
    code = f"""if True:
        import resource, signal, rosenblatt
        model, save = rosenblatt.load({str(VERSION_1["MLPClassifier"])!r}), rosenblatt.save
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        save(model, {str(path)!r})
    """
    assert subprocess.run([sys.executable, "-B", "-c", code]).returncode == -signal.SIGXFSZ
    assert sorted(file.stat().st_size for file in tmp_path.iterdir()) == [1000, len(old)]
    assert path.read_bytes() == old


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("new")
        raise KeyboardInterrupt
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and pipes")
def test_writes_treat_permissions_links_and_pipes_as_open_does(tmp_path):
    new, plain, old, link, pipe = (tmp_path / n for n in ["new", "plain", "old", "link", "pipe"])
    plain.write_text("")
    old.touch(0o640)
    link.symlink_to(old)
    for path in (new, link):
        with replacing(path) as temporary:
            temporary.write_text("text")
    assert new.stat().st_mode == plain.stat().st_mode
    assert link.is_symlink() and old.read_text() == "text"
    assert stat.S_IMODE(old.stat().st_mode) == 0o640
    os.mkfifo(pipe)
    with replacing(pipe) as same:
        assert same == pipe
    assert pipe.is_fifo()
    with pytest.raises(FileNotFoundError, match="absent/file"), replacing(tmp_path / "absent/file"):
        pass
