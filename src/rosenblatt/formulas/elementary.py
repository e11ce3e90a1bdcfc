"""Elementary functions built from others, for the targets that lack them.

The two forms of expm1, and those of log1p, round differently, so a target must keep to its own.
"""

import math

import numpy as np

from .graph import Real


def expm1_by_series(x: Real) -> Real:
    """Return exp(x) - 1. Near 0 the subtraction would cancel. The series suits only float32."""
    series: Real = 0
    for n in range(9, 0, -1):
        series = x * (1 / math.factorial(n) + series)
    return np.where(abs(x) < 0.5, series, np.exp(x) - 1)


def expm1_by_tanh(x: Real) -> Real:
    """Return exp(x) - 1 in any precision, for a target that has a tanh of its own."""
    growth = np.exp(x)
    return np.where(abs(x) < 0.5, np.tanh(x / 2) * (growth + 1), growth - 1)


def log1p_by_sum(x: Real) -> Real:
    """Return log(1 + x), with a term added for what 1 + x rounds away."""
    total = 1 + x
    lost = (x - (total - 1)) / total
    return np.log(total) + np.where(np.isnan(lost), 0, lost)


def log1p_by_quotient(x: Real) -> Real:
    """Return log(1 + x). Near 0, a quotient makes up for rounding 1 + x (Goldberg, 1991)."""
    rounded = 1 + x
    small = np.where(rounded == 1, x, np.log(rounded) * (x / (rounded - 1)))
    return np.where(abs(x) < 0.5, small, np.log(rounded))


def tanh(x: Real) -> Real:
    less_one = np.expm1(-2 * abs(x))
    return np.where(x < 0, less_one, -less_one) / (less_one + 2)


def expit(x: Real) -> Real:
    return 1 / (1 + np.exp(-x))
