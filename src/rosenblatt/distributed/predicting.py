"""A fitted model's outputs for each partition, as a lazy collection."""

import copy
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import delayed

from ..arrays import Array
from ..estimators.base import Estimator, as_dense
from .fitting import require_supported
from .partitions import require_collection


def predict(estimator: Estimator, X: Any) -> Any:
    """Return the estimator's `predict` for each row, lazily and in the partitions of X.

    Parameters
    ----------
    estimator : MLPClassifier, MLPRegressor, Perceptron or PerceptronRegressor
        Fitted, on a cluster or not. Training it further does not change the result.
    X : Dask array or DataFrame of shape (n_samples, n_features)
        The rows.

    Returns
    -------
    Dask array, Series or DataFrame
        An array for an array. For a DataFrame it has the same index.

    Examples
    --------
    >>> import dask.array as da
    >>> from rosenblatt import Perceptron, distributed
    >>> model = Perceptron().fit([[-1], [1]], ["low", "high"])
    >>> distributed.predict(model, da.from_array([[-3], [3]], chunks=1)).compute().tolist()
    ['low', 'high']
    """
    return _lazily(estimator, "predict", X)


def predict_proba(estimator: Estimator, X: Any) -> Any:
    """Return an `MLPClassifier`'s probabilities, as `predict` does its classes.

    For a DataFrame the columns are `classes_`.

    Examples
    --------
    >>> import dask.array as da
    >>> from rosenblatt import MLPClassifier, distributed
    >>> model = MLPClassifier(solver="lbfgs", random_state=0).fit([[-1], [1]], ["low", "high"])
    >>> distributed.predict_proba(model, da.ones((1000, 1), chunks=100)).shape
    (1000, 2)
    """
    return _lazily(estimator, "predict_proba", X)


def transform(estimator: Estimator, X: Any) -> Any:
    """Return an `Autoencoder`'s code for each row, as `predict` does a model's predictions.

    Examples
    --------
    >>> import dask.array as da
    >>> from rosenblatt import Autoencoder, distributed
    >>> model = Autoencoder(4, 1, solver="lbfgs", random_state=0).fit([[0, 0], [1, 1]])
    >>> distributed.transform(model, da.ones((1000, 2), chunks=100)).shape
    (1000, 1)
    """
    return _lazily(estimator, "transform", X)


def _lazily(estimator: Estimator, method: str, X: Any) -> Any:
    require_supported(estimator)
    if not hasattr(estimator, method):
        other = "transform" if hasattr(estimator, "transform") else "predict"
        raise TypeError(f"{type(estimator).__name__} has no {method}. Use distributed.{other}.")
    X, model = require_collection(X, "X"), copy.deepcopy(estimator)
    # One made-up row shows the outputs' shape and dtype, and any fault in the model or columns.
    empty = as_dense(getattr(model, method)(_row_like(X, model)))[:0]
    shared, outputs = delayed(model, traverse=False), partial(_outputs, method, empty)
    if isinstance(X, da.Array):
        chunks = X.chunks[0], *((size,) for size in empty.shape[1:])
        dropped = [1] if empty.ndim == 1 else []
        return X.map_blocks(outputs, shared, chunks=chunks, drop_axis=dropped, meta=empty)
    columns = model.classes_ if method == "predict_proba" else None
    if method == "transform":
        columns = model.get_feature_names_out()
    framed = partial(_framed, outputs, columns)
    return X.map_partitions(framed, shared, meta=framed(X._meta, model), enforce_metadata=False)


def _row_like(X: Any, model: Estimator) -> Any:
    if isinstance(X, da.Array):
        width = getattr(model, "n_features_in_", 1) if np.isnan(X.shape[1]) else X.shape[1]
        return np.zeros((1, width), X.dtype)
    numeric = {name: kind for name, kind in X.dtypes.items() if kind.kind in "biuf"}
    return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns).astype(numeric)


def _outputs(method: str, empty: Array, X: Any, model: Estimator) -> Array:
    return (
        as_dense(getattr(model, method)(X)).astype(empty.dtype, copy=False) if X.shape[0] else empty
    )


def _framed(outputs: Any, columns: Any, X: pd.DataFrame, model: Estimator) -> Any:
    values = outputs(X, model)
    if values.ndim == 1:
        return pd.Series(values, X.index)
    return pd.DataFrame(values, X.index, columns)
