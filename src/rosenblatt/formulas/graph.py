"""The expression graph: the one form in which a formula is differentiated, cached and lowered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import scipy.special

Real: TypeAlias = Any
"""What a formula computes with: a number, a NumPy array or a traced value."""

T = TypeVar("T")

CONDITIONS = ("less", "less_equal", "equal", "logical_and", "logical_or", "logical_not")
"""The primitives whose result is true or false. Only the logical ones and `where` take one."""

ARITHMETIC = ("add", "subtract", "multiply", "divide", "negative", "absolute", "sqrt")
ELEMENTARY = ("power", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "expit", "erf")

PRIMITIVES: dict[str, Callable[..., Real]] = {
    name: getattr(np, name, None) or getattr(scipy.special, name)
    for name in (*CONDITIONS, *ARITHMETIC, *ELEMENTARY, "where")
}
"""Each primitive means what NumPy's or SciPy's function of that name does."""


class Node(NamedTuple):
    """One primitive, applied to earlier nodes."""

    primitive: str
    arguments: tuple[int, ...] = ()
    literal: str = ""
    """An input's position, or a constant's `float.hex`. As text, NaN equals NaN and -0 is not 0."""


@dataclass(frozen=True)
class Formula:
    """An elementwise function as a list of nodes. Formulas with equal nodes are equal."""

    arity: int
    nodes: tuple[Node, ...]
    results: tuple[int, ...]

    def evaluate(
        self,
        inputs: Sequence[T],
        constant: Callable[[float], T],
        primitives: Mapping[str, Callable[..., T]],
    ) -> list[T]:
        """Compute the results in any kind of value, given a table of its primitives."""
        values: list[T] = []
        for primitive, arguments, literal in self.nodes:
            if primitive == "input":
                values.append(inputs[int(literal)])
            elif primitive == "constant":
                values.append(constant(float.fromhex(literal)))
            else:
                values.append(primitives[primitive](*(values[i] for i in arguments)))
        return [values[i] for i in self.results]

    def __call__(self, *inputs: Real) -> Real:
        """Apply the formula to arrays, or to traced values, to make it part of a larger one."""
        results = self.evaluate(inputs, float, PRIMITIVES)
        return results[0] if len(results) == 1 else tuple(results)

    @cached_property
    def _hash(self) -> int:
        return hash((self.nodes, self.results))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # Strings hash differently in every process, so the cached hash must not be pickled.
        return Formula, (self.arity, self.nodes, self.results)
