"""Turn a table's numbers into positions among their bins."""

from collections.abc import Callable

import numpy as np

from ...arrays import Array
from ..operations import BINS
from .direct import Arguments
from .kernels.embedding import locate

DESCRIPTION = 2 + 2 * BINS
"""What describes a column: its centre and spread, and then each bin's start and steepness."""


def locator(values: Array, descriptions: Array, out: Array) -> Callable[[], None]:
    """Return what fills `out` from whatever is then in `values`.

    `descriptions` has a column for each value, or one column for all.
    """
    if (
        [array.dtype for array in (values, descriptions, out)] != [float, float, np.float32]
        or descriptions.shape not in [(DESCRIPTION, 1), (DESCRIPTION, values.size)]
        or not values.shape == out.shape == (values.size,)
        or not out.flags.writeable
    ):
        raise ValueError("The values, their descriptions and their positions do not match.")
    a = Arguments(values.dtype)
    described = a.view(descriptions)._replace(column_stride=int(descriptions.shape[1] > 1))
    return a.call(locate, values=a.view(values), descriptions=described, out=a.view(out))
