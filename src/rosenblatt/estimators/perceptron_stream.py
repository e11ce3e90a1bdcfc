"""A `Perceptron`'s stream: see `streaming`."""

from numbers import Integral
from typing import Any

import numpy as np

from ..engine.cpu.unit import Rows, learner_in_place
from ..engine.network import Array
from .base import REAL_TYPES, float_type
from .streaming import Stream, class_numbers


def stream_for(model: Any, X: Array, y: Array) -> Stream | None:
    """None if the model's settings need the ordinary way."""
    coef, intercept = model.coef_, model.intercept_
    if (
        model.verbose
        or model.class_weight is not None
        or not isinstance(model.random_state, Integral)
        or not (type(coef) is np.ndarray and is_updatable(model, float_type(coef)))
        or not (model._needs_no_check(X, REAL_TYPES) and np.can_cast(X.dtype, coef.dtype))
        or y.ndim != 1
    ):
        return None
    rows = Rows(np.zeros(X.shape, coef.dtype), np.zeros(len(X)), None)
    seeds = model._draw(rows.targets)[0] if model.shuffle else [None] * len(coef)
    units = [
        make(rows, weights=weights, bias=0, seed=seed)
        for make, weights, seed in zip(model._units(np.ones(len(model.classes_))), coef, seeds)
    ]
    features, count = rows.X[0], len(X)
    run, mistakes = learner_in_place(units, coef, intercept)
    write_targets = class_numbers(model.classes_, rows.targets)

    def learn(model: Any, X: Array, y: Array) -> bool:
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


def is_updatable(model: Any, dtype: np.dtype[Any]) -> bool:
    """Whether training in `dtype` can write its results into the model's present arrays."""
    units = len(model._positives())
    return all(
        type(array := getattr(model, name, None)) is np.ndarray
        and (array.shape, array.dtype) == (shape, kind)
        and array.flags.carray
        for name, shape, kind in [
            ("coef_", (units, model.n_features_in_), dtype),
            ("intercept_", (units,), dtype if units > 1 else float),
        ]
    )
