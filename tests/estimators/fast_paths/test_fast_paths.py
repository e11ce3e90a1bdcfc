"""Small calls that are kept ready must be indistinguishable from the ordinary ones."""

import copy
import gc
import pickle
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.linear_model
import sklearn.neural_network
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone

from rosenblatt import Autoencoder, MLPClassifier, MLPRegressor, Perceptron, PerceptronRegressor
from rosenblatt.estimators import base, predicting
from rosenblatt.estimators.fast_paths import plain, prepared

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((400, 19))
THREE = np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)]
TWO, REAL = (X[:, 0] > 0).astype(int), X[:, :2] ** 2
LEARNERS = [
    (MLPClassifier((21, 3), random_state=0), THREE),
    (MLPClassifier(40, dropout=0.2, label_smoothing=0.1, weight_decay=0.1, random_state=1), TWO),
    (MLPClassifier(9, dropout=0.2), THREE),
    (MLPClassifier(9, solver="sgd", learning_rate="invscaling", shuffle=False), TWO),
    (MLPClassifier(9, solver="sgd", learning_rate="adaptive", n_iter_no_change=1), TWO),
    (MLPRegressor(hidden_layer_sizes=17, activation=lambda z: z * np.tanh(z)), REAL),
    (MLPRegressor("poisson", 17, random_state=np.random.RandomState(0)), REAL[:, 0]),
    (MLPRegressor("quantile", 17, quantile=[0.1, 0.9], random_state=0), REAL[:, 0]),
    (Autoencoder(12, random_state=0), None),
    (Perceptron(), TWO),
    (Perceptron(rule="classic", shuffle=False, fit_intercept=False), 2 * TWO - 1),
    (Perceptron(penalty="elasticnet", alpha=0.01), THREE),
]


def the_long_way():
    return mock.patch.object(prepared, "recall", lambda *_: None)


def feed(model, X, y, sizes, between=lambda model, call: None):
    np.random.seed(0)
    options = {"classes": np.unique(y)} if hasattr(model, "class_weight") else {}
    for call, size in enumerate(sizes):
        rows = slice(3 * call, 3 * call + size)
        model.partial_fit(*[part[rows] for part in (X, y) if part is not None], **options)
        between(model, call)
    return model


def assert_same(model, other):
    for name, value in vars(model).items():
        if name.endswith("_"):
            for ours, theirs in zip(
                *([v] if np.isscalar(v) or v is None else v for v in (value, vars(other)[name])),
                strict=True,
            ):
                assert_array_equal(ours, theirs, err_msg=name)
    assert vars(model).keys() == vars(other).keys()


def weights_of(model):
    return model.coef_ if hasattr(model, "coef_") else model.coefs_[0]


@pytest.mark.parametrize("model, y", LEARNERS)
def test_a_stream_learns_what_the_ordinary_way_does(model, y, dtype, fence):
    def meddle(model, call):
        if call == 12:
            weights_of(model)[0] *= 0.5
        if call == 16:
            model.set_params(alpha=0.02)
        if call == 25:
            vars(model).update(vars(copy.deepcopy(model)))

    sizes = [1] * 5 + [7, 40] * 15
    with the_long_way():
        expected = feed(clone(model), X.astype(dtype), y, sizes, meddle)
    kind = type(model)
    with mock.patch.object(kind, "_arrays", autospec=True, side_effect=kind._arrays) as checking:
        assert_same(feed(clone(model), X.astype(dtype), y, sizes, meddle), expected)
    assert checking.call_count <= 10


@pytest.mark.parametrize("model, y", [LEARNERS[0], LEARNERS[-1]])
def test_streams_at_every_width(model, y, every_width, fence):
    with the_long_way():
        expected = feed(clone(model), X, y, [3] * 4)
    assert_same(feed(clone(model), X, y, [3] * 4), expected)


@pytest.mark.parametrize("model, y", [LEARNERS[0], LEARNERS[1], LEARNERS[7]])
def test_a_stream_of_sparse_rows(model, y, dtype, fence):
    rows, sizes = scipy.sparse.csr_matrix((X * (X > 1)).astype(dtype)), [40] * 5 + [1] * 5
    model = clone(model).set_params(scale=False)
    with the_long_way():
        expected = feed(clone(model), rows, y, sizes)
    kind = type(model)
    with mock.patch.object(kind, "_arrays", autospec=True, side_effect=kind._arrays) as checking:
        assert_same(feed(model, rows, y, sizes), expected)
    assert checking.call_count <= 3
    for array, value, cause in [("indices", 19, "damaged"), ("data", np.nan, "NaN")]:
        bad = scipy.sparse.csr_matrix(X[:1].astype(dtype))
        getattr(bad, array)[-1] = value
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(bad, y[:1])
    feed(model, rows, y, [1] * 2)
    with the_long_way():
        feed(expected, rows, y, [1] * 2)
    assert_same(model, expected)


@pytest.mark.parametrize("kind", [bool, int, float])
def test_a_multilabel_stream_is_scikit_learns(kind):
    labels, options = (X[:, :3] > 0).astype(kind), {"random_state": 0, "shuffle": False}
    ours = MLPClassifier(5, **options)
    theirs = sklearn.neural_network.MLPClassifier(5, **options)
    for model in (ours, theirs):
        for i in range(0, 64, 4):  # A stream starts once 32 rows have settled the units.
            model.partial_fit(X[i : i + 4], labels[i : i + 4], classes=[0, 1, 2])
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    if kind is not bool:
        with pytest.raises(ValueError, match="Unknown label type"):
            ours.partial_fit(X[:4], np.arange(12, dtype=kind).reshape(4, 3))


def test_a_long_stream_keeps_its_schedule():
    model, rows, y = MLPClassifier(5, random_state=0), np.tile(X, (3, 1)), np.tile(TWO, 3)
    with the_long_way():
        expected = feed(clone(model), rows, y, [2] * 300)
    assert_same(feed(model, rows, y, [2] * 300), expected)


@pytest.mark.parametrize("model", [MLPClassifier(8, random_state=0), Perceptron()])
@pytest.mark.parametrize(
    "row, label, cause",
    [(np.nan, 0, "NaN"), (np.inf, 1, "infinity"), (0.0, 5, "classes not in")],
)
def test_a_stream_refuses_bad_rows_and_loses_nothing(model, row, label, cause):
    model, twin = (feed(clone(model), X, TWO, [1] * 5) for _ in range(2))
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(np.full((1, 19), row), np.array([label]))
    assert_same(feed(model, X, TWO, [1] * 3), feed(twin, X, TWO, [1] * 3))


def test_a_stream_that_diverges_keeps_its_weights():
    model = MLPRegressor(hidden_layer_sizes=3, activation=lambda z: np.log(z + 50), random_state=0)
    before = copy.deepcopy(feed(model.set_params(scale=False), X, REAL[:, 0], [1] * 5))
    with pytest.raises(ValueError, match="non-finite"):
        model.partial_fit(1e4 * X[:1], REAL[:1, 0])
    assert_same(model, before)
    assert np.isfinite(feed(model, X, REAL[:, 0], [1] * 5).loss_)


@pytest.mark.parametrize("model", [MLPClassifier(8), Perceptron()])
def test_partial_fit_updates_in_place_unless_it_may_not(model):
    weights = weights_of(feed(model := clone(model), X, TWO, [50]))
    assert weights_of(feed(model, X, TWO, [50, 50, 300])) is weights
    model = pickle.loads(pickle.dumps(model))
    (frozen := weights_of(model)).flags.writeable, before = False, weights.copy()
    feed(model, X, 1 - TWO, [50] * 3)
    assert_array_equal(frozen, before)
    assert (weights_of(model) != before).any()


def by_hand(model, rows):
    (w, v), (b, c) = model.coefs_, model.intercepts_
    return softmax(np.maximum(rows @ w + b, 0) @ v + c, axis=1)


@pytest.mark.parametrize("given", [np.float32, np.float64, np.int64])
def test_small_predictions_follow_every_edit(dtype, given):
    model = MLPClassifier(20, max_iter=3, random_state=0).fit(X.astype(dtype), THREE)
    rows = (3 * X[:2]).astype(given)
    for edit in [
        lambda: None,
        lambda: model.coefs_[0].__imul__(2),
        lambda: model.intercepts_.__setitem__(1, np.arange(3, dtype=dtype)),
        lambda: setattr(model, "coefs_", [np.asfortranarray(w) for w in model.coefs_]),
        lambda: model.coefs_[1].__imul__(-1),
        lambda: model.intercepts_.__setitem__(1, [0.0, 1.0, 0.0]),
        lambda: model.intercepts_[1].reverse() or model.intercepts_[1].__setitem__(0, 4.0),
        lambda: model.fit(X, THREE[::-1]),
    ]:
        edit()
        for _ in range(3):
            assert_allclose(model.predict_proba(rows), by_hand(model, rows), atol=1e-5)


@pytest.mark.parametrize("y", [TWO, THREE, np.arange(400) % 37])
@pytest.mark.parametrize("hidden", [5, (100,), (64, 64)])
def test_a_row_has_the_same_bits_in_any_batch(y, hidden, every_width, fence):
    model = MLPClassifier(hidden, max_iter=1, random_state=0).fit(X.astype("f4"), y)
    rows = fence(np.tile(X.astype("f4"), (3, 1)))
    expected = model.predict_proba(rows)
    for count in (1, 1, 13, 13, 400, 400):
        assert_array_equal(model.predict_proba(rows[:count]), expected[:count])


@pytest.mark.parametrize("model", [MLPRegressor(max_iter=1), Perceptron(), PerceptronRegressor()])
@pytest.mark.parametrize("rows", [1, 5000])
@pytest.mark.parametrize("value, cause", [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_prediction_notices_what_is_not_finite(model, rows, value, cause):
    model, good = clone(model).fit(X, TWO), np.ones((rows, 19))
    expected, bad = model.predict(good), good.copy()
    bad[-1, -1] = value
    with pytest.raises(ValueError, match=cause):
        model.predict(bad)
    assert_array_equal(model.predict(good), expected)


@pytest.mark.parametrize("y", [TWO, THREE])
@pytest.mark.parametrize("rows", [1, 3, 400])
def test_perceptron_scores_are_scikit_learns(y, rows, dtype):
    ours, theirs = (
        kind(max_iter=3, tol=None).fit(X.astype(dtype), y)
        for kind in (Perceptron, sklearn.linear_model.Perceptron)
    )
    ours.coef_[...], ours.intercept_[...] = theirs.coef_, theirs.intercept_
    for given in (X[:rows], X[:rows].astype(dtype)) * 2:
        assert_allclose(
            ours.decision_function(given), theirs.decision_function(given), atol=1e-4, strict=True
        )
        assert_array_equal(ours.predict(given), theirs.predict(given), strict=True)


def test_threads_share_a_model_and_results_are_their_own():
    model = MLPClassifier(20, max_iter=3, random_state=0).fit(X, THREE)
    with ThreadPoolExecutor(8) as pool:
        results = [*pool.map(model.predict_proba, np.tile(X, (5, 1))[:, None])]
    assert_array_equal(np.vstack(results), np.tile(model.predict_proba(X), (5, 1)))


@pytest.mark.parametrize("model", [MLPClassifier(8), Perceptron()])
def test_shortcuts_die_with_their_model(model):
    model = feed(clone(model), X, TWO, [1] * 3)
    model.predict(X[:1]), model.predict(X[:1])
    weights = weakref.ref(weights_of(model))
    del model
    gc.collect()
    assert weights() is None


@pytest.mark.parametrize(
    "learner, edit",
    [
        (7, lambda model: model.quantile.__setitem__(0, 0.4)),
        (1, lambda model: delattr(model, "loss_curve_")),
        (1, lambda model: model.coefs_[1].setflags(write=False)),
        (9, lambda model: delattr(model, "coef_")),
        (9, lambda model: delattr(model, "mistakes_curve_")),
        (9, lambda model: model.coef_.setflags(write=False)),
    ],
)
def test_a_stream_notices_rare_edits(learner, edit):
    model, y = LEARNERS[learner]
    course = [3] * 12, lambda model, call: call == 5 and edit(model)
    with the_long_way():
        expected = feed(clone(model), X, y, *course)
    assert_same(feed(clone(model), X, y, *course), expected)


def test_repeated_calls_keep_their_dtype():
    model = Autoencoder(5, max_iter=1, dtype="float32").fit(X)
    assert {model.reconstruction_error(X[:2]).dtype for _ in range(3)} == {np.dtype("f4")}


def test_a_perceptron_predicts_by_its_subclasss_scores():
    class Eager(Perceptron):
        def decision_function(self, X):
            return super().decision_function(X) + 1e9

    assert Eager().fit(X, TWO).predict(X).all()


@pytest.mark.parametrize("model", [MLPClassifier(8, random_state=0), Perceptron()])
def test_a_stream_takes_its_arguments_in_any_way(model):
    model, twin = (feed(clone(model), X, TWO, [2] * 4) for _ in range(2))
    rows, y, weights = X[:2], 1 - TWO[:2], np.array([0.5, 3])
    third = {"classes": [0, 1]} if isinstance(model, Perceptron) else {"sample_weight": weights}

    def course(model):
        for _ in range(3):
            model.partial_fit(y=y, X=rows).partial_fit(rows, y=y)
            model.partial_fit(rows, y, *third.values()).partial_fit(rows, y, sample_weight=weights)
        return model

    with the_long_way():
        course(twin)
    assert_same(course(model), twin)
    for call in (
        lambda: model.partial_fit(rows, y, X=rows),
        lambda: model.partial_fit(rows, y, None, None, None),
        lambda: model.partial_fit(rows),
    ):
        with pytest.raises(TypeError, match="argument"):
            call()


@pytest.mark.parametrize("width, count", [(3, 2), (129, 2), (200, 5), (1100, 17), (40, 70)])
def test_linear_scores_of_any_shape_are_numpys(width, count, dtype, every_width, fence):
    rows = fence(RANDOM.standard_normal((150, width)).astype(dtype))
    model = Perceptron(max_iter=1).fit(rows, np.arange(150) % count)
    model.coef_[:, -1] = 0  # Even a column that has no say must be finite.
    model.coef_ = fence(model.coef_)
    expected = np.squeeze(rows.astype(float) @ model.coef_.T + model.intercept_)
    for size in (150, 150, 17, 17, 1, 1):
        assert_allclose(model.decision_function(rows[:size]), expected[:size], 1e-4, 1e-3)
    rows[0, -1] = np.inf
    for size in (150, 1):
        with pytest.raises(ValueError, match="infinity"):
            model.predict(rows[:size])


def the_checked_way():
    return mock.patch.object(plain, "matrix", lambda *_: None)


def outcome(call):
    """What a call returns or raises, and what it warns of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call()
        except (TypeError, ValueError) as error:
            result = np.array(repr(error))
    return result, [str(warning.message) for warning in caught]


NAMES = [*"abcd"]
FRAME = pd.DataFrame(X[:3, :4], columns=NAMES)
FORMS = {
    "array": X[:3, :4],
    "columns first": np.asfortranarray(X[:3, :4], np.float32),
    "no rows": X[:0, :4],
    "one dimension": X[0, :4],
    "no dimensions": np.array(1.0),
    "three dimensions": X[:3, :4, None],
    "list": X[:3, :4].tolist(),
    "list of integers": [[1, 2, 3, True]] * 3,
    "list of float32 rows": [*X[:3, :4].astype("f4")],
    "list with None": [[1, 2, 3, None]] * 3,
    "list with NaN": [[1, 2, 3, np.nan]] * 3,
    "list of text": [[*"1234"]] * 3,
    "ragged list": [[1, 2, 3, 4], [1], [2]],
    "narrow list": [[1, 2]] * 3,
    "pandas": FRAME,
    "float32": FRAME.astype("f4"),
    "mixed": FRAME.astype({"a": bool, "b": "i1", "c": "f4"}),
    "nullable": FRAME.astype("Float32"),
    "categorical": FRAME.astype({"a": "category"}),
    "a sparse column": FRAME.astype({"a": pd.SparseDtype(float, 0)}),
    "dates": FRAME.assign(a=pd.Timestamp(0)),
    "infinite": FRAME.assign(a=np.inf),
    "reordered": FRAME[NAMES[::-1]],
    "renamed": FRAME.rename(columns={"a": "z"}),
    "numbered": FRAME.set_axis(range(4), axis=1),
    "half named": FRAME.set_axis([0, 1, "c", "d"], axis=1),
    "polars": pl.from_pandas(FRAME),
    "polars float32": pl.from_pandas(FRAME.astype("f4")),
    "polars null": pl.from_pandas(FRAME).with_columns(a=pl.lit(None, pl.Int32)),
    "polars decimal": pl.from_pandas(FRAME).cast({"a": pl.Decimal(9, 2)}),
    "polars reordered": pl.from_pandas(FRAME[NAMES[::-1]]),
    "CSR": scipy.sparse.csr_array(X[:3, :4]),
    "CSR float32": scipy.sparse.csr_matrix(X[:3, :4].astype("f4")),
    "CSR of truths": scipy.sparse.csr_array(X[:3, :4] > 0),
    "CSR with NaN": scipy.sparse.csr_array(X[:3, :4] * np.nan),
    "CSC": scipy.sparse.csc_array(X[:3, :4]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("is_named", [False, True])
def test_every_form_of_input_fares_as_under_scikit_learns_checks(form, is_named):
    training, rows = X[:30, :4].astype("f4"), FORMS[form]
    training = pd.DataFrame(training, columns=NAMES) if is_named else training

    def course(model, predict, y):
        model = clone(model).fit(training, np.arange(30) % 3)
        calls = [lambda: getattr(model, predict)(rows)] * 3
        calls += [lambda: weights_of(model.partial_fit(rows, y)).copy()] * 4
        calls += [lambda: weights_of(model.fit(rows, y)), lambda: np.array(sorted(vars(model)))]
        return [*map(outcome, calls)]

    for case in [
        (MLPClassifier(3, max_iter=1, random_state=0), "predict_proba", pd.Series([0, 1, 2])),
        (Perceptron(max_iter=1), "decision_function", [0, 1, 2]),
        (Autoencoder(3, max_iter=1, random_state=0), "transform", None),
    ]:
        with the_long_way(), the_checked_way():
            expected = course(*case)
        for (result, warned), (wanted, due) in zip(course(*case), expected):
            assert_array_equal(result, wanted, strict=True)
            assert warned == due


@pytest.mark.parametrize("form", ["list", "pandas", "mixed", "polars", "CSR"])
def test_everyday_input_needs_none_of_scikit_learns_checks(form):
    model = MLPClassifier(3, max_iter=1).fit(FORMS[form], [0, 1, 2])
    with mock.patch.object(base, "validate_data", side_effect=AssertionError):
        assert model.partial_fit(FORMS[form], [0, 1, 2]).predict(FORMS[form]).shape == (3,)


def test_batches_of_every_length_share_a_few_shortcuts(every_width, fence):
    model = MLPClassifier(20, max_iter=3, random_state=0).fit(X, THREE)
    rows = np.tile(X, (2, 1))
    expected = model.predict_proba(rows)
    with mock.patch.object(predicting, "run", side_effect=predicting.run) as ordinary:
        for count in np.random.default_rng(0).permutation(np.r_[1:60, 60:800:7]):
            assert_array_equal(model.predict_proba(rows[-count:]), expected[-count:])
    assert ordinary.call_count <= 11
    rows[600, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict_proba(rows[:700])
    assert_array_equal(model.predict_proba(rows[:600]), expected[:600])
