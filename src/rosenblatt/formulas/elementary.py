"""Elementary functions built from exp and log, for the targets that lack them."""

import math

import numpy as np

from .graph import Real


def expm1(x: Real) -> Real:
    """Return exp(x) - 1. Near 0 the subtraction would cancel, so a series takes its place."""
    series: Real = 0
    for n in range(14, 0, -1):
        series = x * (1 / math.factorial(n) + series)
    return np.where(abs(x) < 0.5, series, np.exp(x) - 1)


def log1p(x: Real) -> Real:
    """Return log(1 + x). Near 0, a quotient makes up for rounding 1 + x (Goldberg, 1991)."""
    rounded = 1 + x
    small = np.where(rounded == 1, x, np.log(rounded) * (x / (rounded - 1)))
    return np.where(abs(x) < 0.5, small, np.log(rounded))


def tanh(x: Real) -> Real:
    less_one = np.expm1(-2 * abs(x))
    return np.where(x < 0, less_one, -less_one) / (less_one + 2)


def expit(x: Real) -> Real:
    return 1 / (1 + np.exp(-x))
