"""Turn a table's numbers into positions among their bins."""

import ctypes
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ...arrays import Array
from ..operations import BINS
from . import target
from .kernel import Call, Setup
from .kernels.embedding import locate
from .views import View

DESCRIPTION = 2 + 2 * BINS
"""The numbers that describe a column: its centre and spread, and each bin's start and steepness."""

_DOUBLE, _FLOAT = np.dtype(float), np.dtype(np.float32)
_Addresses = ctypes.c_void_p * 3


def locator(values: Array, descriptions: Array, out: Array) -> Callable[[], None]:
    """Return a function that fills `out` from whatever is in `values` when it is called.

    `descriptions` has a column for each value, or one column for all. `out` may be a column.
    """
    count = values.size
    if (
        (values.dtype, descriptions.dtype, out.dtype) != (_DOUBLE, _DOUBLE, _FLOAT)
        or descriptions.shape not in [(DESCRIPTION, 1), (DESCRIPTION, count)]
        or not values.shape == out.shape == (count,)
        or not (values.flags.c_contiguous and descriptions.flags.c_contiguous)
        or not (out.flags.writeable and out.flags.aligned)
    ):
        raise ValueError("The values, their descriptions and their positions do not match.")
    addresses = _Addresses(values.ctypes.data, descriptions.ctypes.data, out.ctypes.data)
    vars(addresses)["arrays"] = values, descriptions, out
    stride = out.strides[0] // out.itemsize
    return _call(target.host(), count, descriptions.shape[1], stride).bound_to(addresses)


@lru_cache(maxsize=64)
def _call(processor: target.Target, count: int, described: int, stride: int) -> Call:
    """A table's columns all take the same call, which takes longer to make than to run."""
    about = View(1, "double", DESCRIPTION, described, described, padded=False)
    return locate(
        Setup(processor, "double"),
        values=View(0, "double", 1, count, count, padded=False),
        descriptions=about._replace(column_stride=int(described > 1)),
        out=View(2, "float", 1, count, 0, stride, padded=False),
    )
