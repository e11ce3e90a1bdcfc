"""Where a table's number lies: on a robust scale, and then among its column's bins."""

import numpy as np

from .graph import Real


def scale(x: Real, centre: Real, spread: Real) -> Real:
    """`centre` and `spread` are those of `x / 2`, of which no difference overflows. NaN gives 0."""
    return np.where(np.isnan(x), 0, np.clip((x * 0.5 - centre) / spread, -1e100, 1e100))


def share_passed(scaled: Real, start: Real, steepness: Real) -> Real:
    """How much of a bin, `1 / steepness` wide, lies below. Summed over bins, it is a position."""
    return np.clip((scaled - start) * steepness, 0, 1)
