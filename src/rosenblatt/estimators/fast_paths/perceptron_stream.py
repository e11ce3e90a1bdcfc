"""The fast path of `Perceptron.partial_fit`."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Array
from ...engine.cpu.unit import Rows
from ..base import float_type
from ..perceptron.classification import draw, is_updatable, learner_of
from .plain import REAL_TYPES
from .streaming import Stream, label_writer

if TYPE_CHECKING:
    from ..perceptron.classifier import Perceptron


def sources(model: Perceptron) -> tuple[Any, ...]:
    """Return the objects that a stream is made from."""
    get = model.__dict__.get
    return get("coef_"), get("intercept_")


def stream_for(model: Perceptron, X: Array, y: Array) -> Stream | None:
    """Return None if the model's settings, or this form of rows, need the full path."""
    coef, intercept = model.coef_, model.intercept_
    if (
        model.verbose
        or type(X) is not np.ndarray
        or model.class_weight is not None
        or not isinstance(model.random_state, Integral)
        or not (type(coef) is np.ndarray and is_updatable(model, float_type(coef)))
        or not (X.dtype in REAL_TYPES and np.can_cast(X.dtype, coef.dtype))
        or y.ndim != 1
    ):
        return None
    rows = Rows(np.zeros(X.shape, coef.dtype), np.zeros(len(X)), None)
    features, count = rows.X[0], len(X)
    seeds, _ = draw(model, rows.targets)
    run, mistakes = learner_of(model, rows, np.ones(len(model.classes_)), seeds)
    write_targets = label_writer(model.classes_, rows.targets)

    def learn(model: Perceptron, X: Array, y: Array) -> bool:
        if not (write_targets(y) and coef.flags.writeable and intercept.flags.writeable):
            return False
        features[...] = X
        run()
        if (made := mistakes[0]) < 0:
            return False
        model.__dict__["t_"] += count
        model.mistakes_curve_.append(made)
        return True

    return learn
