"""Record what a Python function does to its arguments, as a `Formula`."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .graph import CONDITIONS, PRIMITIVES, Formula, Node, Real

MAX_NODES = 2000
"""Far above any activation or loss in use, and still compiled in a second or two."""

_SUPPORTED = (
    "Write it with arithmetic, powers, comparisons, np.where, maximum, minimum, clip, abs, "
    "sign, sqrt, square, exp, expm1, log, log1p, logaddexp, tanh, sin, cos and sinc, and "
    "scipy.special.expit and erf."
)


class TraceError(ValueError, TypeError):
    """A function does something that an elementwise formula cannot."""


@dataclass(frozen=True, eq=False)
class _Term:
    primitive: str
    arguments: tuple[_Term, ...]
    literal: str


class Traced(NDArrayOperatorsMixin):
    """Stands for an array while a function is traced, and remembers how it was computed."""

    def __init__(self, primitive: str, *arguments: Traced, literal: str = "") -> None:
        self.term: _Term = _Term(primitive, tuple(argument.term for argument in arguments), literal)

    @property
    def value(self) -> float | None:
        """The number if this is a constant, and otherwise None."""
        return float.fromhex(self.term.literal) if self.term.primitive == "constant" else None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            _unsupported(f"{ufunc.__name__}.{method}")
        (out,) = options.pop("out", (None,))
        result = _call(ufunc.__name__, inputs, options)
        if out is None:
            return result
        if not isinstance(out, Traced):
            raise TraceError(f"{ufunc.__name__} cannot write into an array. Leave out `out=`.")
        # As with an array, every alias of `out` changes, but earlier results computed from it stay.
        out.term = result.term
        return out

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        return _call(function.__name__, inputs, options)

    def clip(self, min: Real = None, max: Real = None) -> Real:
        return _call("clip", (self, min, max), {})

    def copy(self) -> Real:
        return _call("positive", (self,), {})

    def astype(self, dtype: Any) -> Real:
        if not np.issubdtype(dtype, np.floating):
            _unsupported(f".astype({np.dtype(dtype)})")
        return self.copy()

    def __bool__(self) -> NoReturn:
        raise TraceError(
            "`if`, `and`, `or`, `max` and `min` need one value, but a formula sees many at once. "
            "Write np.where(z > 0, a, b), `&`, `|`, np.maximum or np.minimum instead."
        )

    def __float__(self) -> NoReturn:
        raise TraceError(
            "float(), int() and the math module need one value, but a formula sees many at once. "
            "Write np.exp(z) instead of math.exp(z), and so on."
        )

    __int__ = __index__ = __float__

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TraceError(
            "The argument cannot be turned into an array (by np.asarray, np.array or a function "
            f"that calls them). Use it as it is. {_SUPPORTED}"
        )

    def __getitem__(self, *_: Any) -> NoReturn:
        raise TraceError(
            "Indexing, len() and loops over the argument are not elementwise. "
            "Write np.where(z < 0, 0, z) instead of z[z < 0] = 0."
        )

    __setitem__ = __len__ = __iter__ = __getitem__

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        _unsupported(f".{name}")


def trace(function: Callable[..., Real], arity: int = 1) -> Formula:
    """Call `function` on `arity` stand-ins and return the graph of its result or results."""
    returned = function(*(Traced("input", literal=str(i)) for i in range(arity)))
    outputs = returned if isinstance(returned, tuple) else (returned,)
    results = [number(output).term for output in outputs]
    nodes: dict[Node, int] = {}  # Equal subexpressions become one node.
    places: dict[_Term, int] = {}
    pending = results[::-1]
    while pending:
        term = pending[-1]
        if missing := [argument for argument in term.arguments if argument not in places]:
            pending += missing[::-1]
            continue
        node = Node(term.primitive, tuple(places[a] for a in term.arguments), term.literal)
        places[pending.pop()] = nodes.setdefault(node, len(nodes))
        if len(nodes) > MAX_NODES:
            raise TraceError(f"The formula has over {MAX_NODES} operations. Write a shorter one.")
    return Formula(arity, tuple(nodes), tuple(places[term] for term in results))


def number(x: Real) -> Traced:
    """Return `x` as a traced number. True and false count as 1 and 0."""
    if isinstance(x, Traced):
        return _where(x, 1, 0) if x.term.primitive in CONDITIONS else x
    array = np.asarray(x)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise TraceError(
            f"A formula works on its arguments and single real numbers, but met {x!r:.60}. "
            "Use one number for all units, and return the result."
        )
    return Traced("constant", literal=float(array.item()).hex())


def _condition(x: Real) -> Traced:
    if isinstance(x, Traced) and x.term.primitive in CONDITIONS:
        return x
    return Traced("logical_not", _apply("equal", x, 0))


def _apply(primitive: str, *arguments: Real) -> Traced:
    return Traced(primitive, *map(number, arguments))


def _logic(primitive: str, *arguments: Real) -> Traced:
    return Traced(primitive, *map(_condition, arguments))


def _where(condition: Real, yes: Real, no: Real) -> Traced:
    return Traced("where", _condition(condition), number(yes), number(no))


def _add(a: Real, b: Real) -> Traced:
    if all(isinstance(x, Traced) and x.term.primitive in CONDITIONS for x in (a, b)):
        return _logic("logical_or", a, b)  # In NumPy, True + True is True.
    return _apply("add", a, b)


def _extreme(beats: np.ufunc, a: Real, b: Real) -> Traced:
    """Trace a maximum or minimum. NaN wins. A constant wins a tie, so ReLU's slope at 0 is 0."""
    a, b = number(a), number(b)
    if a.value is not None:
        a, b = b, a
    if b.value is not None and not math.isnan(b.value):
        return _where(beats(b, a), b, a)
    return _where(beats(b, a) | (b != b), b, a)


def _clip(
    a: Real, a_min: Real = None, a_max: Real = None, min: Real = None, max: Real = None
) -> Real:
    # NumPy has two names for each limit.
    for bound, limits in [(np.maximum, (a_min, min)), (np.minimum, (a_max, max))]:
        for limit in limits:
            if limit is not None:
                a = bound(number(a), limit)
    return +number(a)


def _power(base: Real, exponent: Real) -> Real:
    base = number(base)
    value = number(exponent).value
    if value == 0.5:
        return np.sqrt(base)
    if value == 0:
        return number(1)
    if value is not None and value.is_integer() and abs(value) <= 6:
        product = reduce(np.multiply, [base] * int(abs(value)))
        return +product if value > 0 else 1 / product
    return _apply("power", base, exponent)


def _logaddexp(a: Real, b: Real) -> Traced:
    a, b = number(a), number(b)
    # Both choices use one condition, so that a tie gets the true slope of 1/2.
    high, low = _where(a > b, a, b), _where(a > b, b, a)
    both_infinite = (a == b) & (abs(a) == np.inf)
    return _where(both_infinite, high, high + np.log1p(np.exp(low - high)))


def _sinc(x: Real) -> Traced:
    angle = np.pi * number(x)
    # Near 0 the derivative of sin(x) / x loses its digits, so a Taylor series is used there.
    square = angle * angle
    series = 1 / math.factorial(19)
    for n in range(17, 0, -2):
        series = 1 / math.factorial(n) - square * series
    return _where(square < 1, series, np.sin(angle) / angle)


_OPERATIONS: dict[str, Callable[..., Real]] = {
    **{name: partial(_logic if "logical" in name else _apply, name) for name in PRIMITIVES},
    "bitwise_and": partial(_logic, "logical_and"),
    "bitwise_or": partial(_logic, "logical_or"),
    "invert": partial(_logic, "logical_not"),
    "greater": lambda a, b: _apply("less", b, a),
    "greater_equal": lambda a, b: _apply("less_equal", b, a),
    "not_equal": lambda a, b: _logic("logical_not", _apply("equal", a, b)),
    "isnan": lambda x: x != x,
    "add": _add,
    "positive": lambda x: copy.copy(number(x)),
    "fabs": partial(_apply, "absolute"),
    "where": _where,
    "maximum": partial(_extreme, np.greater_equal),
    "minimum": partial(_extreme, np.less_equal),
    "clip": _clip,
    "sign": lambda x: _where(x > 0, 1, _where(x < 0, -1, _where(x == 0, 0, np.nan))),
    "square": lambda x: _power(x, 2),
    "reciprocal": lambda x: 1 / x,
    "power": _power,
    "logaddexp": _logaddexp,
    "sinc": _sinc,
    "zeros_like": lambda x: number(0),
    "ones_like": lambda x: number(1),
}


def _call(name: str, inputs: Any, options: dict[str, Any]) -> Real:
    if name not in _OPERATIONS:
        _unsupported(name)
    try:
        return _OPERATIONS[name](*inputs, **options)
    except TraceError:
        raise
    except TypeError:
        given = ", ".join([*["..."] * len(inputs), *(f"{option}=" for option in options)])
        raise TraceError(
            f"{name}({given}) cannot be traced. Pass it the values to work on, and no options."
        ) from None


def _unsupported(name: str) -> NoReturn:
    raise TraceError(f"`{name}` is not an operation that a formula can use. {_SUPPORTED}")
