"""Forward-mode differentiation of a formula."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .graph import CONDITIONS, Formula, Real
from .tracing import Traced, number, trace

_SLOPES: dict[str, tuple[Callable[..., Real], ...]] = {
    # For each primitive, its slope in each argument, given its result y and its arguments.
    "add": (lambda y, a, b: 1, lambda y, a, b: 1),
    "subtract": (lambda y, a, b: 1, lambda y, a, b: -1),
    "multiply": (lambda y, a, b: b, lambda y, a, b: a),
    "divide": (lambda y, a, b: 1 / b, lambda y, a, b: -y / b),
    "power": (lambda y, a, b: b * a ** (b - 1), lambda y, a, b: np.where(y == 0, 0, y * np.log(a))),
    "negative": (lambda y, x: -1,),
    "absolute": (lambda y, x: np.sign(x),),
    "sqrt": (lambda y, x: 0.5 / y,),
    "exp": (lambda y, x: y,),
    "expm1": (lambda y, x: y + 1,),
    "log": (lambda y, x: 1 / x,),
    "log1p": (lambda y, x: 1 / (1 + x),),
    "tanh": (lambda y, x: 1 - y * y,),
    "sin": (lambda y, x: np.cos(x),),
    "cos": (lambda y, x: -np.sin(x),),
    "expit": (lambda y, x: y * (1 - y),),
    "erf": (lambda y, x: 2 / math.sqrt(math.pi) * np.exp(-x * x),),
}

_INFINITE_SLOPE_AT_ZERO = {"sqrt", "power"}
"""These are finite at 0, but their slope is not. Times an inner slope of 0, it would give NaN."""

Dual = tuple[Traced, Traced | None]
"""A value and its derivative, which is None where it is known to be 0."""


def with_slope(formula: Formula) -> Formula:
    """Return the formula of `formula`'s result and of its derivative in the first input."""

    def value_and_slope(first: Traced, *others: Traced) -> tuple[Real, Real]:
        inputs: list[Dual] = [(first, number(1)), *((x, None) for x in others)]
        ((value, slope),) = formula.evaluate(inputs, lambda c: (number(c), None), _RULES)
        return value, 0 if slope is None else slope

    return trace(value_and_slope, formula.arity)


def _chain_rule(primitive: str, *duals: Dual) -> Dual:
    arguments = [value for value, _ in duals]
    result = Traced(primitive, *arguments)
    total = None
    for slope_of, (_, inner) in zip(_SLOPES.get(primitive, ()), duals):
        if inner is not None:
            term = _times(number(slope_of(result, *arguments)), inner)
            if primitive in _INFINITE_SLOPE_AT_ZERO and inner.value is None:
                term = np.where(inner == 0, 0, term)
            total = term if total is None else total + term
    return result, total


def _times(a: Traced, b: Traced) -> Real:
    if a.value == 1:
        return b
    return a if b.value == 1 else a * b


def _where_rule(condition: Dual, yes: Dual, no: Dual) -> Dual:
    # Choosing between slopes, not weighting them, keeps out a NaN from the branch not taken.
    value = Traced("where", condition[0], yes[0], no[0])
    if yes[1] is None and no[1] is None:
        return value, None
    slopes = (number(0) if slope is None else slope for _, slope in (yes, no))
    return value, Traced("where", condition[0], *slopes)


_RULES: dict[str, Callable[..., Dual]] = {
    **{primitive: partial(_chain_rule, primitive) for primitive in [*_SLOPES, *CONDITIONS]},
    "where": _where_rule,
}
