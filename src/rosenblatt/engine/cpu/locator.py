"""Turn a table's numbers into positions among their bins."""

from collections.abc import Callable

import numpy as np

from ...arrays import Array
from ..operations import BINS
from .direct import Arguments
from .kernels.embedding import locate

DESCRIPTION = 2 + 2 * BINS
"""The numbers that describe a column: its centre and spread, and each bin's start and steepness."""


def locator(values: Array, descriptions: Array, out: Array) -> Callable[[], None]:
    """Return a function that fills `out` from whatever is in `values` when it is called.

    `descriptions` has a column for each value, or one column for all.
    """
    if (
        [array.dtype for array in (values, descriptions, out)] != [float, float, np.float32]
        or descriptions.shape not in [(DESCRIPTION, 1), (DESCRIPTION, values.size)]
        or not values.shape == out.shape == (values.size,)
        or not out.flags.writeable
    ):
        raise ValueError("The values, their descriptions and their positions do not match.")
    table = Arguments(values.dtype)
    about = table.view(descriptions)._replace(column_stride=int(descriptions.shape[1] > 1))
    return table.call(locate, values=table.view(values), descriptions=about, out=table.view(out))
