"""CSR matrices as kernels' arguments. SciPy does not check what is in their arrays, so we must."""

from typing import Any

import numpy as np

from ..network import Array


def checked_arrays(X: Any) -> tuple[Array, Array, Array]:
    """Return the values, their columns and the rows' starts, safe for a kernel to follow."""
    data, indices, indptr = map(np.ascontiguousarray, (X.data, X.indices, X.indptr))
    is_whole = (
        all(array.dtype in (np.int32, np.int64) for array in (indices, indptr))
        and data.ndim == indices.ndim == 1
        and indptr.shape == (X.shape[0] + 1,)
        and indptr[0] == 0
        and indptr[-1] <= min(len(data), len(indices))
        and bool((indptr[:-1] <= indptr[1:]).all())
    )
    # Seen as unsigned, a negative column is too large, so one pass finds both faults.
    unsigned = indices.dtype.str.replace("i", "u")
    if not is_whole or indices[: indptr[-1]].view(unsigned).max(initial=0) >= X.shape[1]:
        raise ValueError(
            "The sparse matrix is damaged: its indices or indptr point outside it. "
            "X.check_format(full_check=True) says more; rebuild it from its rows."
        )
    return data, indices, indptr
