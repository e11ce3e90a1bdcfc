"""Lower a formula to vector instructions."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence

from ...formulas.graph import ELEMENTARY, Formula, Node
from . import elementary
from .ir import Builder, Type, Value, multiply_add, where

_PRIMITIVES: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "absolute": abs,
    "sqrt": lambda x: x.k.intrinsic("sqrt", x),
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": Value.equals,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_not": operator.invert,
    "where": where,
    **{name: getattr(elementary, name) for name in ELEMENTARY},
    # These three come only from `_fuse`.
    "add_product": lambda c, a, b: multiply_add(a, b, c),
    "subtract_product": lambda c, a, b: multiply_add(-a, b, c),
    "product_subtract": lambda c, a, b: multiply_add(a, b, -c),
}


def lower(k: Builder, formula: Formula, inputs: Sequence[Value], type: Type) -> list[Value]:
    """Emit the instructions of `formula`, and return its results."""
    return _fuse(formula).evaluate(inputs, lambda constant: k.lift(constant, type), _PRIMITIVES)


def _fuse(formula: Formula) -> Formula:
    """Merge each product that has one use, a sum, into that sum.

    LLVM would decide this differently from one copy of a formula to the next, and so change bits.
    """
    nodes = list(formula.nodes)
    uses = Counter([*formula.results, *(i for node in nodes for i in node.arguments)])

    def is_lone_product(i: int) -> bool:
        return nodes[i].primitive == "multiply" and uses[i] == 1

    for i, (primitive, arguments, _) in enumerate(formula.nodes):
        if primitive in ("add", "subtract"):
            a, b = arguments
            if is_lone_product(b):
                nodes[i] = Node(f"{primitive}_product", (a, *nodes[b].arguments))
            elif is_lone_product(a):
                fused = "add_product" if primitive == "add" else "product_subtract"
                nodes[i] = Node(fused, (b, *nodes[a].arguments))
    return Formula(formula.arity, tuple(nodes), formula.results)
