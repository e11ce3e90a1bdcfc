"""The activations that have names. Each is a plain function, as a user's own would be."""

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from scipy.special import erf, expit

from .graph import Formula, Real
from .tracing import TraceError, trace


def identity(z: Real) -> Real:
    return z


def relu(z: Real) -> Real:
    return np.maximum(z, 0)


def leaky_relu(z: Real) -> Real:
    return np.where(z > 0, z, 0.01 * z)


def elu(z: Real) -> Real:
    return np.where(z > 0, z, np.expm1(z))


def selu(z: Real) -> Real:
    """Scale an ELU so that mean 0 and variance 1 pass unchanged (Klambauer et al., 2017)."""
    return 1.0507009873554805 * np.where(z > 0, z, 1.6732632423543772 * np.expm1(z))


def gelu(z: Real) -> Real:
    """Compute the exact GELU, not its approximation by tanh."""
    return z * (0.5 + 0.5 * erf(z * math.sqrt(0.5)))


def silu(z: Real) -> Real:
    return z * expit(z)


def softplus(z: Real) -> Real:
    return np.logaddexp(z, 0)


def mish(z: Real) -> Real:
    return z * np.tanh(softplus(z))


ACTIVATIONS: dict[str, Callable[[Real], Real]] = {
    "identity": identity,
    "logistic": expit,
    "tanh": np.tanh,
    "relu": relu,
    "leaky_relu": leaky_relu,
    "elu": elu,
    "selu": selu,
    "gelu": gelu,
    "silu": silu,
    "mish": mish,
    "softplus": softplus,
    "sin": np.sin,
    "sinc": np.sinc,
}


def activation_formula(activation: str | Callable[[Real], Real]) -> Formula:
    """Return the graph of a named activation, or trace a function as it behaves now."""
    if isinstance(activation, str):
        return _named(activation)
    if isinstance(activation, np.ufunc):  # Unlike a closure it cannot change, so it is cached.
        return _of_ufunc(activation)
    formula = activation if isinstance(activation, Formula) else trace(activation)
    if len(formula.results) != 1:
        raise TraceError("An activation returns one value. Leave its derivative to rosenblatt.")
    return formula


@cache
def _named(name: str) -> Formula:
    if name not in ACTIVATIONS:
        raise ValueError(f"No activation is called {name!r}. Choose from {', '.join(ACTIVATIONS)}.")
    return trace(ACTIVATIONS[name])


_of_ufunc = lru_cache(maxsize=32)(trace)

IDENTITY, EXP = trace(identity), trace(np.exp)
