"""Place a table's number on a robust scale, and then among its column's bins."""

import numpy as np

from .graph import Real


def scale(x: Real, centre: Real, spread: Real) -> Real:
    """Standardise `x`, and turn NaN into 0. `centre` and `spread` are those of `x / 2`."""
    # The halving keeps the difference from overflowing.
    return np.where(np.isnan(x), 0, np.clip((x * 0.5 - centre) / spread, -1e100, 1e100))


def share_passed(scaled: Real, start: Real, steepness: Real) -> Real:
    """Return the share of a bin, `1 / steepness` wide, below `scaled`. Shares sum to a position."""
    return np.clip((scaled - start) * steepness, 0, 1)
