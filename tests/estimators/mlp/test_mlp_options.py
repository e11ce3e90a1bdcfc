"""What scikit-learn's MLP does not have: each option has the right gradient and does its job."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from conftest import TARGETS
from helpers import assert_same_model, classes, targets
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_softmax
from sklearn.base import clone
from sklearn.callback import FitCallback, ProgressBar
from sklearn.metrics import f1_score, log_loss, recall_score

from rosenblatt import Autoencoder, MLPClassifier, MLPRegressor
from rosenblatt.engine.cpu import target as processors

X, y = classes(40, 4)
_, real = targets(40, 4)
random = np.random.default_rng(0)


def one_step(model, start, X, y, **options):
    """The loss at `start`, and the move of one plain step at a rate of 1: minus the gradient."""
    model = clone(model).set_params(
        solver="sgd",
        momentum=0,
        learning_rate_init=1,
        max_iter=1,
        random_state=0,
        shuffle=False,
        **options,
    )
    model.set_params(learning_rate_init=1e-30).fit(X, y)
    model.coefs_, model.intercepts_ = start[: len(start) // 2], start[len(start) // 2 :]
    model.set_params(learning_rate_init=1, warm_start=True).fit(X, y)
    return model.loss_, [old - new for old, new in zip(start, model.coefs_ + model.intercepts_)]


def sums(start, X, activations=(np.tanh,)):
    for weights, bias, activation in zip(
        start, start[len(start) // 2 :], [*activations, np.positive]
    ):
        X = activation(X @ weights + bias)
    return X


def huber(miss, delta):
    return np.where(abs(miss) < delta, miss**2 / 2, delta * abs(miss) - delta**2 / 2)


def pinball(miss, levels):
    return np.maximum(np.multiply(levels, miss), np.subtract(levels, 1) * miss)


SMOOTHED = 0.8 * np.eye(3)[y] + 0.2 / 3
CLASS_WEIGHTS = np.array([5, 1, 0.5])[y]
CASES = {
    "absolute error": (
        MLPRegressor("absolute_error"),
        real,
        lambda w: abs(sums(w, X)[:, 0] - real).mean(),
    ),
    "huber": (
        MLPRegressor("huber", huber_delta=0.4),
        real,
        lambda w: huber(sums(w, X)[:, 0] - real, 0.4).mean(),
    ),
    "quantile": (
        MLPRegressor("quantile", quantile=0.2),
        real,
        lambda w: pinball(real - sums(w, X)[:, 0], 0.2).mean(),
    ),
    "quantiles": (
        MLPRegressor("quantile", quantile=[0.1, 0.7]),
        real,
        lambda w: pinball(real[:, None] - sums(w, X), [0.1, 0.7]).mean(),
    ),
    "own loss": (
        MLPRegressor(lambda p, t: np.log1p((p - t) ** 2)),
        real,
        lambda w: np.log1p((sums(w, X)[:, 0] - real) ** 2).mean(),
    ),
    "output activation": (
        MLPRegressor(output_activation="logistic"),
        real,
        lambda w: ((expit(sums(w, X)[:, 0]) - real) ** 2).mean() / 2,
    ),
    "smoothing": (
        MLPClassifier(label_smoothing=0.2),
        y,
        lambda w: -(SMOOTHED * log_softmax(sums(w, X), axis=1)).sum() / 40,
    ),
    "binary smoothing": (
        MLPClassifier(label_smoothing=0.2),
        y > 0,
        lambda w: np.mean(np.logaddexp(0, z := sums(w, X)[:, 0]) - z * (0.1 + 0.8 * (y > 0))),
    ),
    "class weights": (
        MLPClassifier(class_weight={0: 5, 2: 0.5}),
        y,
        lambda w: log_loss(y, np.exp(log_softmax(sums(w, X), axis=1)), sample_weight=CLASS_WEIGHTS),
    ),
    "layers": (
        MLPRegressor(hidden_layer_sizes=(5, 3), activation=["sin", np.square]),
        real,
        lambda w: ((sums(w, X, [np.sin, np.square])[:, 0] - real) ** 2).mean() / 2,
    ),
    "autoencoder": (
        Autoencoder(output_activation=np.tanh),
        None,
        lambda w: ((np.tanh(sums(w, X, [np.tanh, np.positive, np.tanh])) - X) ** 2).mean() / 2,
    ),
    "dropout": (MLPClassifier(dropout=0.4), y, None),
}


@pytest.mark.parametrize("name", CASES)
def test_gradients_against_finite_differences(name):
    model, target, expected = CASES[name]
    model = clone(model).set_params(alpha=0, max_iter=1, random_state=0)
    if name != "layers":
        model.set_params(hidden_layer_sizes=5, activation="tanh")
    start = model.fit(X, target).coefs_ + model.intercepts_
    # A seed fixes dropout's mask, and then the loss that the model reports is a plain function.
    expected = expected or (lambda w: one_step(model, w, X, target)[0])
    loss, gradient = one_step(model, start, X, target)
    assert loss == pytest.approx(expected(start), rel=1e-10)
    # As in scikit-learn, a regressor reports the mean over its outputs but descends on the sum.
    outputs = 1 if isinstance(model, MLPClassifier) else model.n_outputs_
    for _ in range(3):
        direction = [random.standard_normal(w.shape) for w in start]
        above, below = (
            expected([w + h * d for w, d in zip(start, direction)]) for h in (1e-7, -1e-7)
        )
        slope = sum((g * d).sum() for g, d in zip(gradient, direction))
        assert slope == pytest.approx(outputs * (above - below) / 2e-7, rel=1e-5)


def test_weight_decay_shrinks_weights_apart_from_the_gradient_and_spares_biases():
    plain, decayed = (
        MLPClassifier(max_iter=1, random_state=0, weight_decay=d).fit(X, y) for d in (0, 50)
    )
    start = MLPClassifier(max_iter=1, random_state=0, learning_rate_init=1e-30).fit(X, y)
    for a, b, initial in zip(plain.coefs_, decayed.coefs_, start.coefs_):
        assert_allclose(a - b, 1e-3 * 50 * initial, 1e-9)
    assert_array_equal(plain.intercepts_[0], decayed.intercepts_[0])


def test_dropout_drops_its_share_independently_and_scales_up_the_rest():
    # With one row and a linear network, a unit's outgoing weight moves only if it was kept.
    model = MLPRegressor(
        hidden_layer_sizes=20_000,
        activation="identity",
        solver="sgd",
        momentum=0,
        alpha=0,
        dropout=0.3,
        learning_rate_init=1e-9,
        random_state=0,
        scale=False,
    )
    weights = [model.partial_fit([[1.0]], [1e3]).coefs_[1][:, 0].copy() for _ in range(3)]
    first, second = np.diff(weights, axis=0) == 0
    assert first.mean() == pytest.approx(0.3, abs=0.01)
    assert (first & second).mean() == pytest.approx(0.09, abs=0.01)
    assert (first[1:] & first[:-1]).mean() == pytest.approx(0.09, abs=0.01)
    activations = model.hidden_activations([[1.0]])[0]
    assert_allclose(
        (weights[2] - weights[1])[~second], 1e-9 * 1e3 * activations[~second] / 0.7, 0.01, 1e-11
    )


def test_dropout_is_the_same_on_any_threads_and_vectors(any_thread_count, monkeypatch):
    X, y = classes(300, 9)
    model = MLPClassifier((70, 10), dropout=0.5, max_iter=3, random_state=0).fit(X, y)
    for processor in TARGETS.values():
        monkeypatch.setattr(processors, "host", lambda processor=processor: processor)
        one, many = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 5))
        assert_same_model(one, many)
        assert_same_model(one, model, 1e-10)


@pytest.mark.parametrize(
    "option", [{"dropout": 0.7}, {"weight_decay": 2}, {"label_smoothing": 0.3}]
)
def test_regularisers_curb_overfitting(option):
    X, y = classes(600, 20)
    y = np.where(np.random.default_rng(0).random(600) < 0.4, np.roll(y, 1), y)
    model = MLPClassifier(learning_rate_init=0.01, random_state=0)
    plain, curbed = (
        log_loss(y[300:], m.fit(X[:300], y[:300]).predict_proba(X[300:]))
        for m in (model, clone(model).set_params(**option))
    )
    assert curbed < 0.9 * plain


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_the_cosine_schedule(solver):
    # The gradient of the bias is constantly -1, so the loss falls by exactly the rates so far.
    model = MLPRegressor(
        "absolute_error",
        (),
        solver=solver,
        momentum=0,
        alpha=0,
        learning_rate="cosine",
        learning_rate_init=1,
        warmup_fraction=0.2,
        max_iter=50,
        epsilon=1e-30,
        tol=9,
        scale=False,
    )
    rates = -np.diff(model.fit([[0.0]], [1e3]).loss_curve_)
    done = (np.arange(49) + 0.5) / 50
    assert_allclose(
        rates,
        np.where(done < 0.2, done / 0.2, np.cos(np.pi / 2 * (done - 0.2) / 0.8) ** 2),
        atol=1e-9,
    )


def test_class_weights_raise_the_rare_classs_recall():
    X = random.standard_normal((3000, 3))
    y = X[:, 0] + random.standard_normal(3000) > 2.5
    plain, balanced = (
        recall_score(y, MLPClassifier(class_weight=w, random_state=0).fit(X, y).predict(X))
        for w in (None, "balanced")
    )
    assert balanced > 0.75 > 0.4 > plain


def test_quantile_intervals_cover_their_share_and_never_cross():
    X = random.uniform(0, 3, (8000, 1))
    y = np.sin(2 * X[:, 0]) + (0.1 + 0.3 * X[:, 0]) * random.standard_normal(8000)
    model = MLPRegressor(
        "quantile",
        (32, 32),
        quantile=[0.9, 0.1, 0.5],
        random_state=0,
        early_stopping=True,
        learning_rate_init=0.005,
    ).fit(X[:4000], y[:4000])
    high, low, _ = model.predict(X[4000:]).T
    assert np.mean((low < y[4000:]) & (y[4000:] < high)) == pytest.approx(0.8, abs=0.03)
    high, low, middle = model.predict(np.linspace(-100, 100, 999)[:, None]).T
    assert ((low <= middle) & (middle <= high)).all()
    assert model.score(X, y) > 0.2


@pytest.mark.parametrize("loss", ["absolute_error", "huber", lambda p, t: np.log1p((p - t) ** 2)])
def test_robust_losses_shrug_off_outliers(loss):
    X, clean = targets(1000)
    y = clean + 50 * (np.arange(1000) % 20 == 0)
    robust = pickle.loads(pickle.dumps(MLPRegressor(loss, random_state=0).fit(X, y)))
    assert robust.score(X, clean) > 0.9 > 0 > MLPRegressor(random_state=0).fit(X, y).score(X, clean)


@pytest.mark.parametrize("bound", ["tanh", lambda z: np.sin(z)])
def test_an_output_activation_bounds_predictions(bound):
    model = pickle.loads(
        pickle.dumps(MLPRegressor(output_activation=bound, random_state=0).fit(X, real))
    )
    assert model.score(X, real) > 0.9
    assert abs(model.predict(1e3 * X)).max() <= 1


@pytest.mark.parametrize(
    "scoring", [None, "loss", "f1_macro", lambda model, X, y: -log_loss(y, model.predict_proba(X))]
)
def test_a_validation_set_of_ones_own(scoring):
    X, y = classes(400)
    X, y = pd.DataFrame(X, columns=list("abcde")), np.array(["x", "y", "z"])[y]
    model = MLPClassifier(
        early_stopping=True, scoring=scoring, learning_rate_init=0.05, random_state=0
    )
    model.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
    loss, best = (
        log_loss(y[300:], model.predict_proba(X[300:])),
        np.argmax(model.validation_scores_),
    )
    expected = {
        None: model.score(X[300:], y[300:]),
        "f1_macro": f1_score(y[300:], model.predict(X[300:]), average="macro"),
    }
    assert model.best_validation_score_ == pytest.approx(expected.get(scoring, -loss))
    assert model.validation_loss_curve_[best] == pytest.approx(loss)
    assert model.t_ == 300 * model.n_iter_ < 300 * 200


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_without_early_stopping_a_validation_set_is_only_watched(solver):
    model = MLPRegressor(solver=solver, max_iter=9, random_state=0)
    watched = clone(model).fit(X, real, X_val=X[:9], y_val=real[:9], sample_weight_val=np.arange(9))
    assert_same_model(watched, model.fit(X, real))
    assert watched.validation_scores_[8] == pytest.approx(
        model.score(X[:9], real[:9], np.arange(9))
    )
    assert len(Autoencoder(solver=solver, max_iter=9).fit(X, X_val=X).validation_loss_curve_) == 9


def test_hidden_activations():
    model = MLPClassifier((7, 3), activation=["relu", np.sin], max_iter=2).fit(X, y)
    first = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0)
    assert_allclose(model.hidden_activations(X, layer=0), first, atol=1e-12)
    assert_allclose(
        model.hidden_activations(X), np.sin(first @ model.coefs_[1] + model.intercepts_[1])
    )


@pytest.mark.parametrize(
    "model, target",
    [
        (MLPClassifier((19, 6), "gelu"), y),
        (MLPClassifier((), "tanh"), y > 0),
        (
            MLPClassifier((5, 5), "tanh", residual=True, normalization="layer"),
            np.arange(len(y)) % 19,
        ),
        (MLPClassifier(7, "tanh"), X[:, :2] > 0),
        (MLPRegressor("poisson", 7, "silu"), y),
        (
            MLPRegressor("quantile", 7, "sin", quantile=[0.6, 0.2, 0.4], output_activation="tanh"),
            real,
        ),
    ],
)
def test_input_gradients(model, target, every_width, fence):
    model = clone(model).set_params(max_iter=3, random_state=0).fit(X, target)
    model.coefs_ = [*map(fence, model.coefs_)]
    predict = getattr(model, "predict_proba", model.predict)
    expected = np.stack(
        [(predict(X + h) - predict(X - h)) / 2e-6 for h in 1e-6 * np.eye(4)], axis=-1
    )
    is_binary = isinstance(model, MLPClassifier) and model.n_outputs_ == 1
    assert_allclose(model.input_gradients(X), expected[:, 1] if is_binary else expected, atol=1e-8)


class StopAfter(FitCallback):
    def __init__(self, epochs):
        self.epochs, self.events = epochs, []

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context):
        self.events.append(f"end {context.task_name}")
        return context.task_id + 1 == self.epochs

    def teardown(self, estimator, context):
        self.events.append("teardown")


class Scorer(StopAfter):
    def __init__(self):
        self.events, self.scores = [], []

    def on_fit_task_end(self, estimator, context, *, X=None, y=None, fitted_estimator=None):
        self.scores.append(fitted_estimator.score(X, y))


@pytest.mark.parametrize("routing", [False, True])
def test_callbacks_that_want_no_weights_do_not_get_in_their_way(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        model = MLPRegressor().set_callbacks(StopAfter(2)).fit(X, real, np.ones(len(X)))
    assert model.n_iter_ == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_callbacks_see_each_epoch_and_can_stop_training(solver):
    stopper, monitor = StopAfter(3), Scorer()
    model = (
        MLPRegressor(solver=solver, random_state=0)
        .set_callbacks(stopper, monitor, ProgressBar())
        .fit(X, real)
    )
    assert stopper.events == [
        "setup",
        "begin fit",
        *["begin epoch", "end epoch"] * 3,
        "end fit",
        "teardown",
    ]
    assert model.n_iter_ == len(model.loss_curve_) == 3
    scores = monitor.scores
    assert scores[0] < scores[2] == pytest.approx(model.score(X, real))


@pytest.mark.parametrize(
    "call, advice",
    [
        (lambda: MLPClassifier((3, 3), ["relu"]).fit(X, y), "each of the 2 hidden"),
        (lambda: MLPClassifier(3, ["swoosh"]).fit(X, y), "Choose from"),
        (lambda: MLPClassifier(solver="lbfgs", dropout=0.1).fit(X, y), "adam"),
        (lambda: MLPClassifier(dropout=1).fit(X, y), "dropout"),
        (lambda: MLPClassifier(class_weight="balanced").fit(X, X > 0), "sample_weight"),
        (
            lambda: MLPClassifier(class_weight="balanced").partial_fit(X, y, classes=y),
            "compute_class_weight",
        ),
        (lambda: MLPClassifier(class_weight={0: -1}).fit(X, y), "negative"),
        (lambda: MLPRegressor(learning_rate="cosine").partial_fit(X, y), "one call of fit"),
        (lambda: MLPClassifier().fit(X, y, X_val=X), "y_val"),
        (lambda: MLPClassifier().fit(X, y, X_val=X, y_val=y + 1), "classes"),
        (lambda: MLPClassifier().fit(X, y, X_val=X[:, :2], y_val=y), "2 features"),
        (lambda: MLPRegressor().fit(X, y, X_val=X, y_val=X), "y_val has shape"),
        (lambda: MLPRegressor("quantile", quantile=[0.5, 1]).fit(X, y), "between 0 and 1"),
        (lambda: MLPRegressor("quantile", quantile=[0.1, 0.9]).fit(X, X), "single target"),
        (lambda: MLPRegressor("poisson", output_activation="relu").fit(X, y), "exp"),
        (lambda: MLPRegressor(lambda p, t: np.mean(p - t)).fit(X, y), "`mean` is not"),
        (lambda: MLPRegressor(max_iter=1).fit(X, y).hidden_activations(X, 1), "1 hidden layers"),
    ],
)
def test_mistakes_name_the_remedy(call, advice):
    with pytest.raises(ValueError, match=advice):
        call()
