"""Fitted models from scikit-learn's classes to ours, and back."""

import copy
from typing import Any

import numpy as np
import scipy.sparse
import sklearn.linear_model
import sklearn.neural_network
from sklearn.base import BaseEstimator
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.validation import check_is_fitted

from ..engine.trainer import OptimiserState
from ..training.progress import Progress
from ..training.rates import LearningRate
from .concurrency import lock_of
from .mlp import weights
from .mlp.classifier import MLPClassifier
from .mlp.regressor import MLPRegressor
from .mlp.training_state import TrainingState
from .perceptron.classifier import Perceptron
from .sklearn_private import AdamOptimizer, SGDOptimizer

_THEIRS: dict[type, type] = {
    MLPClassifier: sklearn.neural_network.MLPClassifier,
    MLPRegressor: sklearn.neural_network.MLPRegressor,
    Perceptron: sklearn.linear_model.Perceptron,
}
_STATE_NAMES = {"mean": "ms", "square": "vs", "velocity": "velocities"}
_ONLY_OURS = ("validation_loss_curve_", "mistakes_curve_", "extra_parameters_")


def from_sklearn(fitted: BaseEstimator) -> Any:
    """Turn scikit-learn's fitted MLP or Perceptron into ours, which predicts the same.

    Parameters, attributes and the optimiser's state are copied, and `fitted` is not changed.

    Examples
    --------
    >>> import rosenblatt, sklearn.linear_model
    >>> theirs = sklearn.linear_model.Perceptron().fit([[0], [1]], ["no", "yes"])
    >>> rosenblatt.from_sklearn(theirs).predict([[2]]).tolist()
    ['yes']
    """
    our_classes = {theirs: ours for ours, theirs in _THEIRS.items()}
    model = _copied(fitted, _counterpart(fitted, our_classes, "scikit-learn's"))
    if isinstance(model, Perceptron):
        model.mistakes_curve_ = []
        return model
    for name in ["best_loss_", "validation_scores_", "best_validation_score_", _ONLY_OURS[0]]:
        vars(model).setdefault(name, None)
    vars(model).setdefault("loss_curve_", [])
    model.extra_parameters_ = {}
    if getattr(getattr(fitted, "_label_binarizer", None), "sparse_input_", False):
        model._sparse_labels = scipy.sparse.csr_matrix

    bad = getattr(fitted, "_no_improvement_count", 0)
    best = np.inf if model.best_loss_ is None else model.best_loss_
    training = TrainingState(
        Progress(model.t_, best, None, bad, stopped=bad > model.n_iter_no_change)
    )
    if (optimiser := getattr(fitted, "_optimizer", None)) is not None:
        layers = len(model.coefs_)
        arrays = {
            ours: copy.deepcopy(weights.named(kept[:layers], kept[layers:], {}))
            for ours, theirs in _STATE_NAMES.items()
            if (kept := getattr(optimiser, theirs, None)) is not None
        }
        training.optimiser = OptimiserState(getattr(optimiser, "t", 0), arrays)
        training.solver = "adam" if isinstance(optimiser, AdamOptimizer) else "sgd"
        if training.solver == "sgd":
            schedule = optimiser.lr_schedule, optimiser.learning_rate_init, optimiser.power_t
            training.rate = LearningRate(*schedule, model.warmup_fraction, optimiser.learning_rate)
    model._training = training
    return model


def to_sklearn(fitted: BaseEstimator) -> Any:
    """Turn our fitted MLP or Perceptron into scikit-learn's, for tools that go by the class.

    Options that only shaped training, such as `dropout` or the Huber loss, are left behind. A
    model that scikit-learn could not make predict the same is a `ValueError`. scikit-learn does
    not standardise, so a model for which `scale` did so is fit for prediction, not for training on.

    Examples
    --------
    >>> import rosenblatt
    >>> ours = rosenblatt.Perceptron().fit([[0], [1]], ["no", "yes"])
    >>> type(rosenblatt.to_sklearn(ours)).__module__
    'sklearn.linear_model._perceptron'
    """
    kind = _counterpart(fitted, _THEIRS, "rosenblatt's")
    with lock_of(fitted):
        return _as_theirs(fitted, kind)


def _as_theirs(fitted: BaseEstimator, kind: type) -> Any:
    model = _copied(fitted, kind)
    for name in _ONLY_OURS:
        vars(model).pop(name, None)
    if isinstance(fitted, Perceptron):
        return model
    model.activation = _shared_activation(fitted)
    if model.learning_rate == "cosine":
        model.learning_rate = "constant"
    if isinstance(fitted, MLPRegressor):
        model.loss = "poisson" if model.out_activation_ == "exp" else "squared_error"
    else:
        is_multilabel = model.out_activation_ == "logistic" and model.n_outputs_ > 1
        labels = np.eye(model.n_outputs_, dtype=int) if is_multilabel else model.classes_
        model._label_binarizer = LabelBinarizer().fit(
            getattr(fitted, "_sparse_labels", np.asarray)(labels)
        )

    training: TrainingState = getattr(fitted, "_training", TrainingState())
    model._no_improvement_count = training.progress.bad_epochs
    model._best_coefs, model._best_intercepts = copy.deepcopy((model.coefs_, model.intercepts_))
    # The state of an optimiser that ran on standardised data would mislead one that does not.
    if training.optimiser and training.solver == model.solver and not training.units.is_scaled:
        model._optimizer = _their_optimiser(model, training.optimiser, training.rate)
    return model


def _counterpart(fitted: BaseEstimator, classes: dict[type, type], whose: str) -> type:
    kind = next((new for old, new in classes.items() if isinstance(fitted, old)), None)
    if kind is None:
        raise TypeError(
            f"Expected {whose} MLPClassifier, MLPRegressor or Perceptron, but got a "
            f"{type(fitted).__module__}.{type(fitted).__name__}. "
            "For a Pipeline, convert its last step."
        )
    return kind


def _copied(fitted: BaseEstimator, kind: type) -> Any:
    check_is_fitted(fitted)
    model, given = kind(), fitted.get_params(deep=False)
    model.set_params(
        **{name: copy.deepcopy(given[name]) for name in model.get_params() if name in given}
    )
    for name, value in vars(fitted).items():
        if name.endswith("_") and not name.startswith("_"):
            setattr(model, name, copy.deepcopy(value))
    return model


def _shared_activation(fitted: BaseEstimator) -> str:
    activation = fitted.activation
    names = list(activation) if isinstance(activation, list | tuple) else [activation]
    obstacle = None
    if len(set(names)) > 1 or not set(names) <= {"identity", "logistic", "tanh", "relu"}:
        obstacle = f"activation={activation!r}"
    elif fitted.residual or getattr(fitted, "extra_parameters_", None):
        obstacle = "residual connections or normalization"
    elif getattr(fitted, "output_activation", None) not in (None, "identity"):
        obstacle = "an output_activation"
    elif getattr(fitted, "_levels", None) is not None:
        obstacle = "several quantiles"
    elif len(getattr(fitted, "classes_", ())) == 1:
        obstacle = "a single class"
    if obstacle:
        raise ValueError(f"scikit-learn's MLP cannot predict with {obstacle}. Train without it.")
    return str(names[0]) if names else "identity"


def _their_optimiser(model: BaseEstimator, state: OptimiserState, rate: LearningRate | None) -> Any:
    parameters, initial = model.coefs_ + model.intercepts_, model.learning_rate_init
    if model.solver == "adam":
        optimiser = AdamOptimizer(parameters, initial, model.beta_1, model.beta_2, model.epsilon)
        optimiser.t = state.updates
    else:
        momentum = model.momentum, model.nesterovs_momentum
        optimiser = SGDOptimizer(parameters, initial, model.learning_rate, *momentum, model.power_t)
        optimiser.learning_rate = rate.current if rate else initial
    for name, arrays in state.arrays.items():
        kept = copy.deepcopy(weights.as_attributes(arrays))
        setattr(optimiser, _STATE_NAMES[name], kept["coefs_"] + kept["intercepts_"])
    return optimiser
