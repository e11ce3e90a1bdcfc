"""Any network's graph as ONNX nodes."""

import numpy as np

from ...formulas.graph import Real
from ...model.graph import BINS, Graph
from ...model.parameters import Parameters
from .graph import Value


def run(graph: Graph, parameters: Parameters, X: Value, codes: Value | None = None) -> Value:
    """Return the graph's output. For a table, X has the positions, and `codes` the levels."""
    values: list[Real] = []
    value: Real
    for node in graph.nodes:
        operands = [values[i] for i in node.operands]
        match node.kind:
            case "input":
                value = X
            case "levels":
                value = codes
            case "parameter":
                assert node.parameter is not None
                array = parameters[node.parameter.name]
                value = X.graph.constant(array.T if node.parameter.transposed else array, X.dtype)
            case "dense":
                value = X.graph.node("Gemm", *operands)
            case "elementwise":
                value = operands[0].through(node.formula, *operands[1:])
            case "dropout":
                value = operands[0]
            case "row_sum":
                value = operands[0].then("ReduceSum", [1])
            case "embed":
                value = _embed(*operands)
            case "look_up":
                value = _look_up(*operands)
        values.append(value)
    output: Value = values[-1]
    return output


def _embed(positions: Value, slopes: Value, means: Value) -> Value:
    by_number: Real = positions.then("Transpose").then("Unsqueeze", [2])
    shares: Real = np.clip(by_number - np.arange(BINS), 0, 1)
    by_bin = slopes.then("Reshape", [0, BINS, -1])
    embedded: Value = (shares - means.then("Unsqueeze", [1])).then("MatMul", by_bin)
    return embedded.then("Transpose", perm=[1, 0, 2]).then("Flatten")


def _look_up(codes: Value, table: Value) -> Value:
    padded = table.then("Pad", [0, 0, 1, 0])  # The code -1, for no level, finds this row of zeros.
    return padded.then("Gather", codes).then("ReduceSum", [1], keepdims=0)
