"""CSR matrices as kernels' arguments. SciPy does not check what is in their arrays, so we must."""

from typing import Any

import numpy as np

from ...arrays import Array


def check_structure(X: Any) -> None:
    """Check a user's matrix before SciPy converts or slices it, which follows its indices too."""
    if X.format in ("csr", "csc") and X.ndim == 2:
        checked_arrays(X)


def checked_arrays(X: Any) -> tuple[Array, Array, Array]:
    """Return the values, their columns and the rows' starts, safe for a kernel to follow."""
    data, indices, indptr = map(np.ascontiguousarray, (X.data, X.indices, X.indptr))
    lines, width = X.shape if X.format == "csr" else X.shape[::-1]
    is_whole = (
        all(array.dtype in (np.int32, np.int64) for array in (indices, indptr))
        and data.ndim == indices.ndim == 1
        and indptr.shape == (lines + 1,)
        and indptr[0] == 0
        and indptr[-1] <= min(len(data), len(indices))
        and bool((indptr[:-1] <= indptr[1:]).all())
    )
    # Seen as unsigned, a negative column is too large, so one pass finds both faults.
    unsigned = indices.dtype.str.replace("i", "u")
    if not is_whole or indices[: indptr[-1]].view(unsigned).max(initial=0) >= max(width, 1):
        raise ValueError(
            "The sparse matrix is damaged: its indices or indptr point outside it. "
            "X.check_format(full_check=True) says more; rebuild it from its rows."
        )
    return data, indices, indptr


def for_layer(X: Any, shape: tuple[int, int], dtype: np.dtype[Any]) -> list[Array]:
    """Return `checked_arrays`, with the one pair of index types that a layer's kernels take."""
    if (X.format, X.shape, X.dtype) != ("csr", shape, dtype) or shape[1] >= 2**31:
        raise ValueError(f"X must be a {dtype} CSR matrix of shape {shape}, but is {X!r}.")
    data, indices, indptr = checked_arrays(X)
    return [data, indices.astype(np.int32, copy=False), indptr.astype(np.int64, copy=False)]
