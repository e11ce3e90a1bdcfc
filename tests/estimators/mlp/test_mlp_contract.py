"""The rest of scikit-learn's contract: lbfgs, sparse data, weights, continuing, and its fixes."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
import sklearn.neural_network as reference
from helpers import KINDS, assert_same_model, both, classes, problem, targets
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rosenblatt import MLPClassifier, MLPRegressor, Perceptron, from_sklearn, to_sklearn
from rosenblatt.training import splitting

X, y = classes()


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel", "regression"])
@pytest.mark.parametrize("rows", [120, 5000])
def test_lbfgs(kind, rows):
    name, _, X, y = problem(kind, rows)
    weights = np.random.default_rng(0).random(rows)
    ours, theirs = (
        m.fit(X, y, weights)
        for m in both(name, solver="lbfgs", hidden_layer_sizes=9, activation="tanh", max_iter=10)
    )
    assert_same_model(ours, theirs, 1e-8)
    assert ours.loss_ == pytest.approx(theirs.loss_) == ours.loss_curve_[-1]
    assert (len(ours.loss_curve_), ours.t_) == (10, 0)


def test_lbfgs_on_several_targets_minimises_the_loss_that_its_gradient_belongs_to():
    X, y = targets(300, 5, 10)
    ours = MLPRegressor(solver="lbfgs", max_iter=300, random_state=0).fit(X, y)
    penalty = 1e-4 * sum((w**2).sum() for w in ours.coefs_)
    assert ours.loss_ == pytest.approx((((ours.predict(X) - y) ** 2).sum() + penalty) / 600)
    assert ours.score(X, y) > 0.999


@pytest.mark.parametrize("hidden", [(), (1,), (37, 5), (150,)])
def test_sparse_data_at_every_width_on_any_threads(
    hidden, dtype, every_width, fence, any_thread_count
):
    dense, y = classes(90, 43)
    dense[abs(dense) < 1] = dense[7] = dense[:, 3] = 0
    X = scipy.sparse.csr_array(dense.astype(dtype))
    X.data, X.indices = fence(X.data), fence(X.indices)
    ours, theirs = both("MLPClassifier", hidden_layer_sizes=hidden, batch_size=32, max_iter=3)
    tolerance = 1e-9 if dtype == np.float64 else 1e-4
    assert_same_model(ours.fit(X, y), theirs.fit(X, y), tolerance)
    assert_same_model(sklearn.clone(ours).set_params(n_jobs=3).fit(X, y), ours)
    ours.coefs_ = [*map(fence, ours.coefs_)]
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=tolerance)


@pytest.mark.parametrize(
    "kind", [scipy.sparse.csc_matrix, scipy.sparse.coo_array, scipy.sparse.lil_array]
)
@pytest.mark.parametrize(
    "options",
    [{"early_stopping": True}, {"solver": "lbfgs"}, {"solver": "sgd", "batch_size": 3000}],
)
def test_sparse_data_gives_the_dense_model(kind, options):
    X, y = targets(3000)
    X[X < 0.5] = 0
    sparse, dense = (
        MLPRegressor(max_iter=5, random_state=0, **options).fit(rows, y) for rows in (kind(X), X)
    )
    assert_same_model(sparse, dense, 1e-9)
    assert_allclose(sparse.input_gradients(kind(X)), dense.input_gradients(X), atol=1e-9)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_a_damaged_sparse_matrix_is_refused(kind):
    model, damaged = MLPClassifier(max_iter=1).fit(X, y), kind(X)
    damaged.indices[5] = 10**8
    for call in (model.predict, lambda rows: model.fit(rows, y)):
        with pytest.raises(ValueError, match="damaged"):
            call(damaged)


def test_sparse_labels_come_back_sparse():
    labels = scipy.sparse.csr_matrix(X[:, :3] > 0).astype(int)
    ours, theirs = (model.fit(X, labels).predict(X) for model in both("MLPClassifier", max_iter=5))
    assert ours.format == "csr"
    assert_array_equal(ours.toarray(), theirs.toarray())


@pytest.mark.parametrize("kind", KINDS)
def test_sample_weights_in_one_batch(kind):
    name, loss, X, y = problem(kind)
    weights = np.random.default_rng(0).integers(4, size=len(y))
    assert_same_model(
        *(m.fit(X, y, weights) for m in both(name, max_iter=10, alpha=0.5, **loss)), 1e-9
    )


@pytest.mark.parametrize("online", [False, True])
def test_sample_weights_do_not_cancel_in_small_batches(online):
    rows, values, weights = np.zeros((400, 1)), np.tile([0.0, 1.0], 200), np.tile([1, 9], 200)
    model = MLPRegressor(
        hidden_layer_sizes=(),
        solver="sgd",
        batch_size=1,
        momentum=0,
        learning_rate_init=0.02,
        max_iter=1,
        shuffle=False,
    )
    for part in np.split(np.arange(400), 400 if online else 1):
        model.partial_fit(rows[part], values[part], weights[part])
    assert model.predict([[0]])[0] == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    "weights", [-np.ones(120), np.zeros(120), np.ones(7), np.full(120, np.nan)]
)
def test_bad_sample_weights(weights):
    with pytest.raises(ValueError, match=r"(?i)weight"):
        MLPClassifier().fit(X, y, weights)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "sgd", "learning_rate": "invscaling"},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 1, "n_iter_no_change": 2},
    ],
)
def test_partial_fit_after_fit_edits_and_pickling(kind, options):
    name, loss, X, y = problem(kind)
    models = []
    for model in both(name, max_iter=2, batch_size=25, **loss, **options):
        model.fit(X, y).partial_fit(X[:50], y[:50])
        model.coefs_[0][0] = 0.5
        model.intercepts_[1] = model.intercepts_[1] + 1
        model = pickle.loads(pickle.dumps(model))
        for _ in range(6):
            model.partial_fit(X, y)
        models.append(model)
    assert_same_model(*models, 1e-9)
    assert models[0].t_ == models[1].t_
    assert models[0].best_loss_ == pytest.approx(models[1].best_loss_)


def test_warm_fits():
    models = both("MLPClassifier", max_iter=4, warm_start=True, batch_size=30)
    assert_same_model(*(model.fit(X, y).fit(X, y).fit(X, y) for model in models), 1e-9)
    with pytest.raises(ValueError, match="warm_start=False"):
        models[0].set_params(hidden_layer_sizes=7).fit(X, y)
    with pytest.raises(ValueError, match="same classes"):
        models[0].fit(X, y % 2)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("first_epochs", [30, 2000])
def test_a_warm_fit_learns_new_data_whatever_the_old_best_was(early_stopping, first_epochs):
    X, y = targets(400)
    model = MLPRegressor(
        warm_start=True,
        early_stopping=early_stopping,
        max_iter=first_epochs,
        learning_rate_init=0.01,
        random_state=0,
    )
    noisy = -3 * y + np.random.default_rng(1).normal(0, 0.7, 400)
    assert model.fit(X, y).set_params(max_iter=2000).fit(X, noisy).score(X, noisy) > 0.88


def test_a_warm_fit_keeps_its_validation_rows_and_does_not_lose_to_worse_weights(monkeypatch):
    splits, split = [], splitting.split
    monkeypatch.setattr(splitting, "split", lambda *a: splits.append(split(*a)) or splits[-1])
    X, y = targets(400)
    model = MLPRegressor(warm_start=True, early_stopping=True, learning_rate_init=0.01).fit(X, y)
    before = model.predict(X)
    model.set_params(learning_rate_init=5, max_iter=3).fit(X, y)
    assert_array_equal(splits[0][1], splits[1][1])
    assert_array_equal(model.predict(X), before)


def test_a_new_rate_between_partial_fits_is_used_with_the_old_moments():
    moves = []
    for rate in (1e-3, 1e-2):
        model = MLPClassifier(max_iter=3, random_state=0).fit(X, y)
        before = model.coefs_[0].copy()
        moves.append(model.set_params(learning_rate_init=rate).partial_fit(X, y).coefs_[0] - before)
    assert_allclose(moves[1], 10 * moves[0], 1e-6)


@pytest.mark.parametrize("count", [2, 3])
def test_log_probabilities_are_finite_for_confident_rows(count):
    model = MLPClassifier(max_iter=50, random_state=0).fit(X, y % count)
    rows = np.vstack([X, 1e5 * X])
    logarithms, p = model.predict_log_proba(rows), model.predict_proba(rows)
    assert np.isfinite(logarithms).all()
    assert logarithms[p == 0].max() < -30
    assert_array_equal(logarithms[p > 0], np.log(p[p > 0]))


def test_one_class_has_one_column():
    model = MLPClassifier(max_iter=1).fit(X, ["only"] * len(X))
    assert_array_equal(model.predict_proba(100 * X), np.ones((len(X), 1)))
    assert_array_equal(model.predict_log_proba(X), np.zeros((len(X), 1)))
    assert set(model.predict(100 * X)) == {"only"}


def test_a_fresh_fit_clears_all_earlier_state():
    model = MLPClassifier(early_stopping=True, max_iter=3, random_state=0).fit(
        pd.DataFrame(X, columns=list("abcde")), y
    )
    fresh = sklearn.clone(model.set_params(solver="lbfgs")).fit(X, y)
    assert_same_model(model.fit(X, y), fresh)
    assert vars(model).keys() == vars(fresh).keys()
    assert model.validation_scores_ is None
    assert not hasattr(MLPRegressor(solver="lbfgs"), "partial_fit")


def test_layers_in_place_of_the_loss_get_advice():
    with pytest.raises(ValueError, match=r"hidden_layer_sizes=\(64, 32\)"):
        MLPRegressor((64, 32)).fit(X, y)


def test_edited_weights_are_used_or_clearly_refused():
    model = MLPRegressor(hidden_layer_sizes=4, max_iter=1).fit(X, y)
    model.coefs_ = [np.asfortranarray(np.ones((5, 2), int)), [[1], [2]]]
    model.intercepts_ = [[0, 0], np.broadcast_to(3.0, 1)]
    expected = 3 * np.maximum(X.sum(axis=1), 0) + 3
    assert_allclose(model.predict(X), expected)
    assert (
        model.set_params(hidden_layer_sizes=2).partial_fit(X, expected).score(X, expected) > 0.999
    )
    for name, wrong in [
        ("coefs_", np.ones((3, 1))),
        ("intercepts_", np.ones(9)),
        ("coefs_", np.ones(2)),
    ]:
        broken = pickle.loads(pickle.dumps(model))
        getattr(broken, name)[1] = wrong
        with pytest.raises(ValueError, match=rf"{name}\[1\] has shape"):
            broken.predict(X)


def test_meta_estimators_and_inspection():
    import matplotlib.pyplot as plt

    X, y = classes(300)
    model = MLPClassifier(20, learning_rate_init=0.02, random_state=0)
    grid = {"mlpclassifier__activation": ["tanh", lambda z: z * np.tanh(z)]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model), grid, n_jobs=2, cv=2, error_score="raise"
    )
    for meta in [
        search,
        BaggingClassifier(model, 3, random_state=0),
        CalibratedClassifierCV(model, cv=2),
    ]:
        assert meta.fit(X, y).score(X, y) > 0.9
    regressor = MLPRegressor(random_state=0).fit(X, X[:, 2])
    assert (
        permutation_importance(regressor, X, X[:, 2], random_state=0).importances_mean.argmax() == 2
    )
    (result,) = PartialDependenceDisplay.from_estimator(regressor, X, [2]).pd_results
    plt.close("all")
    assert_allclose(result.average[0], result.grid_values[0], atol=0.15)


def test_metadata_routing():
    weights = np.where(y == 0, 0.0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            MLPClassifier(random_state=0)
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=False)
        )
        model.set_partial_fit_request(classes=True)
        Perceptron().set_fit_request(coef_init=True, intercept_init=True)
        fitted = cross_validate(
            model, X, y, cv=2, params={"sample_weight": weights}, return_estimator=True
        )
    assert 0 not in fitted["estimator"][0].predict(X)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options", [{}, {"solver": "sgd", "learning_rate": "invscaling"}, {"solver": "lbfgs"}]
)
def test_conversion_both_ways_predicts_and_trains_on_alike(kind, options):
    name, loss, X, y = problem(kind)
    ours, theirs = (model.fit(X, y) for model in both(name, max_iter=3, **loss, **options))
    for original, converted, kind in [
        (ours, to_sklearn(ours), type(theirs)),
        (theirs, from_sklearn(theirs), type(ours)),
    ]:
        assert type(converted) is kind
        assert converted.score(X, y) == pytest.approx(original.score(X, y))
        if options.get("solver") != "lbfgs":
            assert_same_model(converted.partial_fit(X, y), original.partial_fit(X, y), 1e-9)


def test_conversion_of_the_perceptron_and_of_what_cannot_be_converted():
    ours = Perceptron().fit(X, y)
    back = from_sklearn(to_sklearn(ours).partial_fit(X, y))
    assert_allclose(back.partial_fit(X, y).coef_, ours.partial_fit(X, y).partial_fit(X, y).coef_)
    with pytest.raises(ValueError, match="gelu"):
        to_sklearn(MLPClassifier(activation="gelu", max_iter=1).fit(X, y))
    with pytest.raises(NotFittedError):
        from_sklearn(reference.MLPClassifier())
    with pytest.raises(TypeError, match="last step"):
        from_sklearn(make_pipeline(StandardScaler()))


@pytest.mark.parametrize("seed", range(3))
def test_a_loop_of_short_warm_fits_with_early_stopping_keeps_learning(seed):
    X, y = load_iris(return_X_y=True)
    X = StandardScaler().fit_transform(X)
    model = MLPClassifier(
        warm_start=True, early_stopping=True, max_iter=5, n_iter_no_change=100, random_state=seed
    )
    for _ in range(20):
        model.fit(X, y)
    assert model.score(X, y) > 0.75


@pytest.mark.parametrize("history", ["partial_fit", "from_sklearn", "sample_weight"])
def test_no_way_of_coming_by_a_best_loss_makes_it_count_on_other_data(history):
    X, y = targets()
    ours, theirs = (
        m.fit(X, y)
        for m in both(
            "MLPRegressor", warm_start=True, max_iter=30, learning_rate_init=0.01, tol=1e-6
        )
    )
    model = from_sklearn(theirs) if history == "from_sklearn" else ours
    if history == "sample_weight":
        weights = 1 + 1e4 * (abs(model.predict(X) - y) > 0.1)
        model.set_params(learning_rate_init=1e-5).fit(X, y, weights)
    else:
        model = model.partial_fit(X, y) if history == "partial_fit" else model
        model.set_params(learning_rate_init=1e-3).fit(X, -y)
    assert model.n_iter_ == 30


@pytest.mark.parametrize("kind", [MLPClassifier, Perceptron])
def test_a_subclasss_attributes_survive_fit(kind):
    class Centred(kind):
        def fit(self, X, y):
            self.mean_ = X.mean(axis=0)
            return super().fit(X - self.mean_, y)

    assert_array_equal(Centred().fit(X, y).mean_, X.mean(axis=0))


def test_a_new_function_replaces_the_old_graph():
    model = MLPRegressor(activation=lambda z: np.tanh(z), max_iter=1).fit(X, y)
    model = pickle.loads(pickle.dumps(model.set_params(activation=lambda z: np.sin(z))))
    assert model.activation(1.0) == np.sin(1)
    assert_allclose(model.hidden_activations(X), np.sin(X @ model.coefs_[0] + model.intercepts_[0]))


def test_an_overflow_in_adams_square_only_stops_that_weight():
    assert np.isfinite(
        MLPRegressor(max_iter=3).fit((1e10 * X).astype(np.float32), y).coefs_[0]
    ).all()


def test_edits_that_scikit_learn_allows():
    models = both("MLPClassifier", hidden_layer_sizes=6, max_iter=2, warm_start=True)
    for model in models:
        model.fit(X, np.array(list("abc"), object)[y])
        model.coefs_ = [scipy.sparse.csr_array(model.coefs_[0][:, :4]), model.coefs_[1][:4]]
        model.intercepts_, model.out_activation_ = [model.intercepts_[0][:4], 0.5], "identity"
    ours, theirs = models
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
    assert ours.fit(X, np.array(list("abc"))[y]).coefs_[0].shape == (5, 4)


def test_scorers_get_only_the_weights_that_were_given():
    def scorer(model, X, y):
        return model.score(X, y)

    model = MLPClassifier(class_weight="balanced", early_stopping=True, scoring=scorer, max_iter=3)
    assert model.fit(X, y, X_val=X, y_val=y).best_validation_score_ == model.score(X, y)
    with pytest.raises(ValueError, match='Use "loss"'):
        MLPRegressor("quantile", quantile=[0.1, 0.9], early_stopping=True, scoring="r2").fit(X, y)
