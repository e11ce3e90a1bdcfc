"""Quick ways for `Perceptron.partial_fit`: its stream (see `streaming`), and narrowed rows."""

from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse

from ...arrays import Array
from ...engine.cpu.unit import Rows, learner_in_place
from ..base import float_type
from .plain import REAL_TYPES
from .streaming import Stream, class_numbers


def stream_for(model: Any, X: Array, y: Array) -> Stream | None:
    """None if the model's settings need the ordinary way."""
    coef, intercept = model.coef_, model.intercept_
    if (
        model.verbose
        or model.class_weight is not None
        or not isinstance(model.random_state, Integral)
        or not (type(coef) is np.ndarray and is_updatable(model, float_type(coef)))
        or not (X.dtype in REAL_TYPES and np.can_cast(X.dtype, coef.dtype))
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


def narrowed(model: Any, X: Any) -> tuple[Any, Array | slice]:
    """X with only the columns whose weights it can change, if those are few, and those columns.

    A batch of hashed text touches a tiny share of the weights, unless a penalty shrinks them all.
    """
    is_thin = scipy.sparse.issparse(X) and 0 < X.nnz < X.shape[1] // 8
    if not (is_thin and model.penalty is None and is_updatable(model, X.dtype)):
        return X, slice(None)
    # As `np.unique`, without its sort: one entry of each column finds its own number in `places`.
    indices, entries = X.indices[: X.nnz].astype(np.intp), np.arange(X.nnz, dtype=np.int32)
    places = np.empty(X.shape[1], np.int32)
    places[indices] = entries
    columns = indices[places[indices] == entries]
    places[columns] = entries[: len(columns)]
    arrays = X.data[: X.nnz], places[indices], X.indptr
    return scipy.sparse.csr_array(arrays, (X.shape[0], len(columns))), columns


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
