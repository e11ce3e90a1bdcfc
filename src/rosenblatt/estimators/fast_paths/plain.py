"""Everyday input, recognised in a small part of the time that scikit-learn's checks take.

Nothing here raises or warns. Whatever is in doubt is left to those checks.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse

from ...arrays import Array

REAL_TYPES = tuple(map(np.dtype, "dfqlihbQLIHB?"))
_FEW_ROWS = 512
_CSR = (scipy.sparse.csr_array, scipy.sparse.csr_matrix)


def matrix(X: Any, names: Any) -> Any:
    """X as a real array or CSR matrix, if its columns have just these `names`. Else None."""
    if type(X).__name__ == "DataFrame":
        X = _of_frame(X, names)
    elif names is not None:
        return None
    elif type(X) is list:
        X = _of_list(X)
    if not (type(X) is np.ndarray or type(X) in _CSR):
        return None
    return X if X.ndim == 2 and all(X.shape) and X.dtype in REAL_TYPES else None


def target(y: Any) -> Array | None:
    """y as an array of any kind, or None."""
    if type(y) is np.ndarray:
        return y
    if type(y).__name__ == "Series" and _library(y) in ("pandas", "polars"):
        return np.asarray(y)
    return _of_list(y) if type(y) is list else None


def is_short(given: Any) -> bool:
    """Whether it has so few rows that checking them would outlast the arithmetic."""
    shape = (len(given),) if type(given) is list else getattr(given, "shape", None)
    return (
        type(shape) is tuple and len(shape) > 0 and type(shape[0]) is int and shape[0] <= _FEW_ROWS
    )


def is_finite(array: Array) -> bool:
    # A NaN or an infinity survives a sum, which needs no temporary array.
    return array.dtype.kind != "f" or math.isfinite(np.einsum(array, range(array.ndim), ()))


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _of_list(items: list[Any]) -> Array | None:
    try:
        return np.array(items) if len(items) <= _FEW_ROWS else None
    except (TypeError, ValueError):
        return None


def _of_frame(X: Any, names: Any) -> Array | None:
    if _library(X) == "polars":
        is_plain = names is not None and X.columns == list(names)
        return np.asarray(X) if is_plain and all(t.is_numeric() for t in {*X.dtypes}) else None
    if _library(X) != "pandas":
        return None
    labels, dtypes = X.columns.tolist(), {*X.dtypes.tolist()}
    is_plain = labels == [*(range(len(labels)) if names is None else names)]
    # Nullable, categorical and sparse columns have dtypes of pandas' own.
    if is_plain and labels and all(isinstance(t, np.dtype) and t in REAL_TYPES for t in dtypes):
        return np.asarray(X.to_numpy(np.result_type(*dtypes)))
    return None
