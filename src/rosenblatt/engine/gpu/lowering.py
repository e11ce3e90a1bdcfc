"""Lower a formula to lines of Triton."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ...formulas import elementary
from ...formulas.graph import Formula, Real
from ...formulas.noise import STREAM_LENGTH, UNIFORM_SCALE, random_bits
from ...formulas.tracing import trace
from .source import SourceWriter

_PRIMITIVES: dict[str, str | Callable[..., Real]] = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "{0} * -1.0",  # Triton's own minus loses the sign of 0.
    "absolute": "tl.abs({0})",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "logical_and": "{0} & {1}",
    "logical_or": "{0} | {1}",
    "logical_not": "~{0}",
    "where": "tl.where({0}, {1}, {2})",
    **{name: f"tl.{name}({{0}})" for name in ["sqrt", "exp", "log", "sin", "cos", "erf"]},
    # The interpreter has no libdevice, so the rest are built from the above on every device.
    "expm1": elementary.expm1,
    "log1p": elementary.log1p,
    "tanh": elementary.tanh,
    "expit": elementary.expit,
}

_trace = cache(trace)


def lower(
    k: SourceWriter, formula: Formula, inputs: Sequence[str], shape: tuple[int, int]
) -> list[str]:
    """Write `formula` for tiles of a shape, and return the names of its results."""

    def constant(value: float) -> str:
        with np.errstate(over="ignore"):
            single = float(np.float32(value))
        literal = repr(single) if math.isfinite(single) else f'float("{single}")'
        return k.let(f"tl.full({shape}, {literal}, tl.float32)")

    def apply(rule: str | Callable[..., Real], *arguments: str) -> str:
        if isinstance(rule, str):
            return k.let(rule.format(*arguments))
        return lower(k, _trace(rule, len(arguments)), arguments, shape)[0]

    primitives = {name: partial(apply, rule) for name, rule in _PRIMITIVES.items()}
    return formula.evaluate(inputs, constant, {**primitives, "power": partial(_power, k)})


def _power(k: SourceWriter, x: str, y: str) -> str:
    """Write exp(y log x), in float64 because y magnifies the logarithm's rounding."""
    exponent = k.let(f"{y}.to(tl.float64) * tl.log(tl.abs({x}).to(tl.float64))")
    is_one = k.let(f"({y} == 0) | (tl.abs({x}) == 1)")
    size = k.let(f"tl.where({is_one}, 1.0, tl.exp({exponent}).to(tl.float32))")
    is_odd = k.let(f"{y} - 2 * tl.floor({y} * 0.5) == 1")
    signed = k.let(f"tl.where({is_odd} & ({x}.to(tl.int32, bitcast=True) < 0), -1.0, 1.0) * {size}")
    is_complex = k.let(f'({x} < 0) & ({x} > float("-inf")) & (tl.floor({y}) != {y})')
    return k.let(f'tl.where({is_complex}, float("nan"), {signed})')


@dataclass
class _Integers:
    """A named tile of integers, on which an operator writes a line of the kernel."""

    k: SourceWriter
    name: str

    def __xor__(self, other: "_Integers") -> "_Integers":
        return _Integers(self.k, self.k.let(f"{self.name} ^ {other.name}"))

    def __rshift__(self, bits: int) -> "_Integers":
        return _Integers(self.k, self.k.let(f"{self.name} >> {bits}"))

    def __mul__(self, factor: int) -> "_Integers":
        return _Integers(self.k, self.k.let(f"{self.name} * {factor}"))


def noise(k: SourceWriter, place: str, seed: str, stream: int) -> str:
    """Write the lines that give each element a uniform number, and return the result's name."""
    seed = k.let(f"{seed}.to(tl.int64).to(tl.uint32)")
    x = k.let(f"({place}).to(tl.uint32) + {seed} + {stream * STREAM_LENGTH % 2**32}")
    bits = random_bits(_Integers(k, x), _Integers(k, seed))
    return k.let(f"{bits.name}.to(tl.float32) * {UNIFORM_SCALE}")
