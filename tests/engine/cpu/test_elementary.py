"""The vector functions, against NumPy's and SciPy's in higher precision."""

import numpy as np
import pytest
from helpers import compiled
from numpy.testing import assert_array_equal
from scipy.special import erf, expit

from rosenblatt.formulas.tracing import trace

FUNCTIONS = [
    np.exp,
    np.expm1,
    np.log,
    np.log1p,
    np.tanh,
    np.sin,
    np.cos,
    expit,
    erf,
    np.sqrt,
    np.sign,
]
EDGES = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan]


def assert_within_ulps(function, arguments, ulps):
    dtype = arguments[0].dtype
    ours = compiled(trace(function, len(arguments)), *arguments)
    with np.errstate(all="ignore"):
        exact = function(
            *(x.astype(float if function is erf else np.longdouble) for x in arguments)
        )
        rounded = exact.astype(dtype)
        # Results below the normal range are flushed to zero.
        allowed = ulps * np.spacing(abs(rounded)) + 4 * np.finfo(dtype).smallest_normal * (
            abs(rounded) < 4 * np.finfo(dtype).smallest_normal
        )
        wrong = np.isfinite(rounded) & ~(abs(ours - exact) <= allowed)
    assert not wrong.any(), ([x[wrong][:5] for x in arguments], ours[wrong][:5], rounded[wrong][:5])
    assert_array_equal(ours[~np.isfinite(rounded)], rounded[~np.isfinite(rounded)])


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda f: f.__name__)
def test_within_four_ulps_everywhere(function, dtype, every_width):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    sizes = np.exp(
        random.uniform(np.log(limits.smallest_normal * 8), np.log(limits.max) - 1e-3, 20_000)
    )
    overflow = np.log(limits.max) + np.linspace(-2, 2, 2001)
    x = np.concatenate(
        [sizes, overflow, random.uniform(0, 8, 20_000), np.arange(63_000) * np.pi / 2, [limits.max]]
    )
    x = np.concatenate([x, -x, EDGES]).astype(dtype)
    if function in (np.sin, np.cos):
        huge = np.isfinite(x) & (abs(x) > 1e5)
        assert (abs(compiled(trace(function), x[huge])) <= 1).all()
        x = x[~huge]
    assert_within_ulps(function, [x], 4)


def test_powers(dtype, every_width):
    random = np.random.default_rng(0)
    x, y = np.exp(random.uniform(-12, 12, 30_000)), random.uniform(-30, 30, 30_000)
    x[::3], y[::3] = -x[::3], y[::3].round()
    special = np.array([*EDGES, 2, -2, 3, -3, 0.5, -0.5, 1e30, -1e30])
    bases, exponents = (a.ravel() for a in np.meshgrid(special, special))
    assert_within_ulps(
        np.power, [np.append(x, bases).astype(dtype), np.append(y, exponents).astype(dtype)], 4
    )


@pytest.mark.parametrize("function", [np.logaddexp, np.maximum, np.minimum, np.divide])
def test_functions_of_two_arguments(function, dtype):
    values = np.array([*EDGES, 3, 0.25, 50, -700, 1e30, -1e30], dtype)
    assert_within_ulps(function, [a.ravel() for a in np.meshgrid(values, values)], 4)


def test_sinc(dtype, every_width):
    x = np.concatenate([np.linspace(-50, 50, 10_001), np.logspace(-30, 0, 500)]).astype(dtype)
    assert (
        abs(compiled(trace(np.sinc), x) - np.sinc(x.astype(np.longdouble))).max()
        < 2 * np.finfo(dtype).eps
    )
