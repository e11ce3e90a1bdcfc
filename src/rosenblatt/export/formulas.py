"""Turn a formula into plain lists, and back. A loaded one is compiled, so each node is checked."""

from typing import Any

from ..formulas.graph import CONDITIONS, PRIMITIVES, Formula, Node
from ..formulas.tracing import MAX_NODES

MAX_INPUTS = 16


def describe(formula: Formula) -> dict[str, Any]:
    def listed(primitive: str, arguments: tuple[int, ...], literal: str) -> list[Any]:
        if primitive == "input":
            return [primitive, int(literal)]
        return [primitive, literal] if primitive == "constant" else [primitive, *arguments]

    (result,) = formula.results
    return {"inputs": formula.arity, "nodes": [listed(*n) for n in formula.nodes], "result": result}


def restore(graph: dict[str, Any]) -> Formula:
    arity, listed, result = graph["inputs"], graph["nodes"], graph["result"]
    if len(listed) > MAX_NODES:
        raise ValueError(f"a formula has {len(listed)} nodes, and the limit is {MAX_NODES}")
    if type(arity) is not int or not 1 <= arity <= MAX_INPUTS:
        raise ValueError(f"a formula has 1 to {MAX_INPUTS} inputs, not {arity!r:.20}")
    nodes: list[Node] = []
    for i, node in enumerate(listed):
        match node:
            case ["input", position] if _is_below(position, arity):
                nodes.append(Node("input", (), str(position)))
            case ["constant", str(literal)]:
                nodes.append(Node("constant", (), float.fromhex(literal).hex()))
            case [str(primitive), *arguments] if primitive in PRIMITIVES:
                wanted = _argument_kinds(primitive)
                if [_kind(argument, nodes) for argument in arguments] != wanted:
                    raise ValueError(
                        f"node {i} of a formula is {node!r:.60}, but {primitive} takes these "
                        f"earlier nodes: {', '.join(wanted)}"
                    )
                nodes.append(Node(primitive, tuple(arguments)))
            case _:
                raise ValueError(f"node {i} of a formula is unknown: {node!r:.60}")
    if _kind(result, nodes) != "number":
        raise ValueError(f"a formula's result, {result!r:.20}, is not a node that gives a number")
    return Formula(arity, tuple(nodes), (result,))


def _argument_kinds(primitive: str) -> list[str]:
    if primitive == "where":
        return ["condition", "number", "number"]
    count: int = PRIMITIVES[primitive].nin  # type: ignore[attr-defined]
    return ["condition" if primitive.startswith("logical") else "number"] * count


def _kind(place: Any, nodes: list[Node]) -> str | None:
    if not _is_below(place, len(nodes)):
        return None
    return "condition" if nodes[place].primitive in CONDITIONS else "number"


def _is_below(place: Any, end: int) -> bool:
    return type(place) is int and 0 <= place < end
