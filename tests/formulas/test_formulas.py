"""Tracing and differentiation, against NumPy and finite differences."""

import math
import pickle

import numpy as np
import pytest
import scipy.special
from helpers import compiled
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rosenblatt.formulas.activations import ACTIVATIONS, activation_formula
from rosenblatt.formulas.derivative import with_slope
from rosenblatt.formulas.tracing import TraceError, trace

POINTS = np.linspace(-4, 4, 101) + 0.013

DEFINITIONS = {
    "identity": lambda z: z,
    "logistic": lambda z: 1 / (1 + math.exp(-z)),
    "tanh": math.tanh,
    "relu": lambda z: max(z, 0),
    "leaky_relu": lambda z: max(z, z / 100),
    "elu": lambda z: z if z > 0 else math.exp(z) - 1,
    "selu": lambda z: 1.0507009873554805 * z if z > 0 else 1.7580993408473766 * (math.exp(z) - 1),
    "gelu": lambda z: z * math.erfc(-z / math.sqrt(2)) / 2,
    "silu": lambda z: z / (1 + math.exp(-z)),
    "mish": lambda z: z * math.tanh(math.log(1 + math.exp(z))),
    "softplus": lambda z: math.log(1 + math.exp(z)),
    "sin": math.sin,
    "sinc": lambda z: math.sin(math.pi * z) / (math.pi * z),
}


def in_place(z):
    z = z.copy()
    doubled = 2 * z
    alias = z
    z *= z
    np.maximum(z, 1, out=z)
    return alias + doubled


FUNCTIONS = [
    lambda z: z * np.tanh(z),
    lambda z: z / (1 + np.abs(z)) - (-z) ** 3 + z**-2,
    lambda z: 2**z + np.abs(z) ** 1.5 + (z * z + 1) ** z + z**9,
    lambda z: np.clip(z, -1, 2) + z.clip(min=0) + np.clip(z, None, z / 2) + np.minimum(z, 1 - z),
    lambda z: (z > 0) * z + (z <= 1) - 0.5 * ((z >= -2) & ~(z == 1) | (z < -3)),
    lambda z: (z > 0) + (z > 1),
    lambda z: np.sign(z) * np.sqrt(abs(z)) + np.square(z),
    lambda z: np.exp(z) + np.expm1(z) + np.log(z * z) + np.log1p(z * z) + np.cos(z),
    lambda z: np.logaddexp(z, 1 - z) + scipy.special.erf(z) * scipy.special.expit(z),
    lambda z: np.where(z, np.float32(2), np.zeros_like(z)) * (z > 0).astype(float),
    lambda z: 1.0,
    in_place,
]


def check(function, formula):
    value, slope = compiled(with_slope(formula), POINTS)
    assert_allclose(value, function(POINTS), rtol=1e-13, atol=1e-14)
    above, below = (np.asarray(function(POINTS + h), float) for h in (1e-6, -1e-6))
    assert_allclose(slope, (above - below) / 2e-6, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_named_activations_and_their_slopes(name):
    check(np.vectorize(DEFINITIONS[name], otypes=[float]), activation_formula(name))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_users_functions_and_their_slopes(function):
    check(function, trace(function))
    assert_allclose(trace(function)(POINTS), function(POINTS), rtol=1e-13)


_UNARY = st.sampled_from([np.tanh, np.sin, np.cos, np.negative, scipy.special.expit, np.sinc])
_BINARY = st.sampled_from([np.add, np.subtract, np.multiply, np.logaddexp])
_EXPRESSIONS = st.recursive(
    st.floats(-1, 1).map(lambda c: lambda z: c * z + 0.5),
    lambda inner: (
        st.builds(lambda f, a: lambda z: f(a(z)), _UNARY, inner)
        | st.builds(lambda f, a, b: lambda z: f(a(z), b(z)), _BINARY, inner, inner)
    ),
    max_leaves=4,
)


@settings(max_examples=25)
@given(_EXPRESSIONS)
def test_random_expressions(function):
    check(function, trace(function))


@pytest.mark.parametrize(
    "function, z, slope",
    [
        (lambda z: np.maximum(z, 0), 0, 0),
        (lambda z: np.maximum(0, z), 0, 0),
        (np.abs, 0, 0),
        (lambda z: np.logaddexp(z, 0), 0, 0.5),
        (lambda z: np.logaddexp(0, z), 1e4, 1),
        (lambda z: np.where(z > 0, np.log(z), z), -1, 1),
        (lambda z: np.where(z > 0, z, np.expm1(z)), 1e4, 1),
        (lambda z: np.sqrt(np.maximum(z, 0)), -1, 0),
        (lambda z: np.maximum(z, 0) ** 0.7, -1, 0),
        (np.sinc, 0, 0),
        (np.sinc, 1e-6, -(np.pi**2) / 3 * 1e-6),
        (scipy.special.expit, -1e4, 0),
    ],
)
def test_slopes_at_awkward_points(function, z, slope, dtype):
    assert_allclose(
        compiled(with_slope(trace(function)), np.array([z], dtype))[1], slope, rtol=1e-6
    )


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_no_activation_hides_a_nan_or_makes_one(name, dtype):
    value, slope = compiled(
        with_slope(activation_formula(name)), np.array([np.nan, -1e30, 1e30], dtype)
    )
    assert_array_equal(np.isfinite(value), [False, True, True])
    assert np.isfinite(slope[1:]).all()


def assign(z):
    z[z < 0] = 0


@pytest.mark.parametrize(
    "function, advice",
    [
        (lambda z: z if z > 0 else 0, "np.where"),
        (lambda z: max(z, 0), "np.maximum"),
        (math.exp, r"np.exp\(z\) instead of math.exp"),
        (np.arctan, "`arctan` is not.*tanh"),
        (lambda z: z - z.mean(), r"`\.mean` is not"),
        (lambda z: z / np.sum(z), "`sum` is not"),
        (lambda z: np.add.reduce(z), "`add.reduce` is not"),
        (lambda z: np.tanh(np.asarray(z)), "np.asarray"),
        (lambda z: z * np.arange(3), "single real numbers"),
        (lambda z: np.exp(z, where=True), r"exp\(\.\.\., where=\)"),
        (lambda z: None, "return the result"),
        (lambda z: (z, z), "one value"),
        (assign, "np.where"),
    ],
)
def test_what_cannot_be_traced_is_named_with_a_remedy(function, advice):
    with pytest.raises(TraceError, match=advice):
        activation_formula(function)


def test_an_enormous_formula_is_refused():
    with pytest.raises(TraceError, match="over 2000 operations"):
        trace(lambda z: sum(np.sin(z + i) for i in range(5000)))


def test_a_formula_is_known_by_its_graph_and_not_by_its_function():
    def scaled(factor):
        return trace(lambda z: factor * z + np.nan)

    assert scaled(2) == scaled(2.0) == pickle.loads(pickle.dumps(scaled(2)))
    assert scaled(2) != scaled(3)
    assert scaled(0.0) != scaled(-0.0)
