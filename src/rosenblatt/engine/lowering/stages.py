"""Group a graph's nodes into stages, each of which is one pass over memory.

A stage is at most one product, and then any number of elementwise nodes, fused into one formula.
Only its last node's value is stored.
"""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...formulas.activations import IDENTITY
from ...formulas.derivative import with_slope
from ...formulas.graph import Formula, Real
from ...formulas.tracing import trace
from ...model.graph import Graph
from ..operations import Noise, Scalar, Zeros

SEED = Scalar("seed")

_PRODUCTS, _ELEMENTWISE = ("dense", "row_sum"), ("elementwise", "dropout")

_DROPOUT = trace(lambda x, noise, share, boost: np.where(noise < share, 0, boost) * x, 4)
"""The units that stay are scaled up, so that prediction needs no correction."""


class Stage(NamedTuple):
    formula: Formula
    arguments: tuple[int | Noise | Scalar, ...]
    """What the formula takes. A number stands for a node. All but the `product` are stored."""
    product: int | None
    """If there is one, it is the first argument."""
    zeros: Zeros
    """Those of its values: half, if it ends in a function like ReLU."""


def stages_of(graph: Graph, dropout: bool) -> dict[int, Stage]:
    """Return each stage by the place of its last node. Other kinds of node stand alone."""
    nodes = graph.nodes
    users: dict[int, list[int]] = defaultdict(list)
    last_of: dict[int, int] = {}
    members: dict[int, list[int]] = defaultdict(list)
    for i in reversed(range(len(nodes))):
        for operand in nodes[i].operands:
            users[operand].append(i)
        if nodes[i].kind not in (*_PRODUCTS, *_ELEMENTWISE):
            continue
        last_of[i] = i
        if users[i] and all(nodes[user].kind in _ELEMENTWISE for user in users[i]):
            last, *others = {last_of[user] for user in users[i]}
            products = sum(nodes[j].kind in _PRODUCTS for j in [i, *members[last]])
            if not others and nodes[last].shape == nodes[i].shape and products <= 1:
                last_of[i] = last
        members[last_of[i]].insert(0, i)
    return {last: _fused(graph, places, dropout) for last, places in members.items()}


def _fused(graph: Graph, members: list[int], dropout: bool) -> Stage:
    product = next((i for i in members if graph.nodes[i].kind in _PRODUCTS), None)
    calls: dict[int, tuple[Formula, tuple[int | Noise | Scalar, ...]]] = {}
    last_function = IDENTITY
    for i in members:
        node = graph.nodes[i]
        if node.formula:
            calls[i], last_function = (node.formula, node.operands), node.formula
        elif node.kind == "dropout" and dropout:
            stream = sum(earlier.kind == "dropout" for earlier in graph.nodes[:i])
            settings = Noise(SEED, stream), Scalar("dropout"), Scalar("boost")
            calls[i] = _DROPOUT, (*node.operands, *settings)
        elif node.kind == "dropout":
            calls[i] = IDENTITY, node.operands
    given = [x for _, operands in calls.values() for x in operands if x not in calls]
    arguments = tuple(dict.fromkeys(given if product is None else [product, *given]))
    # In terms of positions, equal layers have equal programs, and so are traced only once.
    values = [*arguments, *calls]
    program = tuple((f, tuple(map(values.index, operands))) for f, operands in calls.values())
    formula = _composed(len(arguments), program)
    zeros = Zeros.HALF if _is_zero_below_zero(last_function) else Zeros.FEW
    return Stage(formula, arguments, product, zeros)


@lru_cache(maxsize=256)
def _composed(arity: int, program: tuple[tuple[Formula, tuple[int, ...]], ...]) -> Formula:
    def run(*arguments: Real) -> Real:
        values = list(arguments)
        for formula, operands in program:
            values.append(formula(*(values[i] for i in operands)))
        return values[-1]

    return trace(run, arity)


@lru_cache(maxsize=256)
def _is_zero_below_zero(formula: Formula) -> bool:
    with np.errstate(all="ignore"):
        return formula.arity == 1 and not np.any(formula(-np.logspace(-3, 1, 5)))


@lru_cache(maxsize=256)
def slope_of(formula: Formula, position: int) -> Formula:
    """Return the derivative in one argument, as a formula of them all."""

    def moved_to_the_front(first: Real, *others: Real) -> Real:
        return formula(*others[:position], first, *others[position:])

    both = with_slope(trace(moved_to_the_front, formula.arity))
    return trace(lambda *x: both(x[position], *x[:position], *x[position + 1 :])[1], formula.arity)


def arguments_used(formula: Formula) -> list[int]:
    return sorted(int(node.literal) for node in formula.nodes if node.primitive == "input")
