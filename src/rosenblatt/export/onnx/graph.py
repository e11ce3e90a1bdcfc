"""Build an ONNX graph by computing with NumPy on values that stand for its tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.polynomial import Chebyshev, Polynomial
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from scipy.special import erfcx

from ... import __version__
from ...arrays import Array
from ...formulas import elementary
from ...formulas.activations import activation_formula
from ...formulas.graph import CONDITIONS, PRIMITIVES, Formula, Real

OPSET, ML_OPSET, IR_VERSION = 20, 4, 9
ML_DOMAIN = "ai.onnx.ml"
ROWS = "rows"
"""The name of the batch's dimension, which may have any size."""


class Graph:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._constants: list[TensorProto] = []
        self._scalars: dict[tuple[str, bytes], Value] = {}
        self._names: set[str] = set()

    def input(self, name: str, dtype: Any, shape: Sequence[int] = (), about: str = "") -> Value:
        """Declare an input of the graph. `shape` is that of one row."""
        self._names.add(name)
        self._inputs.append(_declared(name, dtype, shape, about))
        return Value(self, name, dtype)

    def constant(self, values: Any, dtype: Any = None) -> Value:
        with np.errstate(over="ignore"):
            array = np.asarray(values, dtype)
        key = None if array.ndim else (array.dtype.str, array.tobytes())
        if key is not None and key in self._scalars:
            return self._scalars[key]
        value = Value(self, self._new_name("constant"), array.dtype)
        self._constants.append(numpy_helper.from_array(array, value.name))
        return value if key is None else self._scalars.setdefault(key, value)

    def node(self, operator: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> Value:
        """Add a node. Plain inputs become constants. `dtype` is by default the first input's."""
        values = [x if isinstance(x, Value) else self.constant(x) for x in inputs]
        names = [self._new_name(operator) for _ in range(2 if operator == "TopK" else 1)]
        self._nodes.append(
            helper.make_node(operator, [x.name for x in values], names, names[0], **attributes)
        )
        return Value(self, names[0], values[0].dtype if dtype is None else dtype)

    def finish(self, name: str, outputs: Mapping[str, tuple[Value, Sequence[int]]]) -> ModelProto:
        """Return the model. Each output comes with the shape of one row."""
        declared = []
        for output, (value, shape) in outputs.items():
            self._nodes.append(helper.make_node("Identity", [value.name], [output], output))
            declared.append(_declared(output, value.dtype, shape))
        opsets = {"": OPSET, **{node.domain: ML_OPSET for node in self._nodes if node.domain}}
        return helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, declared, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
            ir_version=IR_VERSION,
            producer_name="rosenblatt",
            producer_version=__version__,
        )

    def _new_name(self, kind: str) -> str:
        name = f"{kind}:{len(self._names)}"
        while name in self._names:  # A column may be called anything.
            name += "_"
        self._names.add(name)
        return name


def _declared(name: str, dtype: Any, shape: Sequence[int], about: str = "") -> ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, [ROWS, *shape], about)


class Value(NDArrayOperatorsMixin):
    """A tensor of a graph. Operators and NumPy's functions on it add nodes."""

    def __init__(self, graph: Graph, name: str, dtype: Any) -> None:
        self.graph, self.name, self.dtype = graph, name, np.dtype(dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> Real:
        return self._lowered(ufunc.__name__, inputs)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Real:
        return self._lowered(function.__name__, inputs)

    def then(self, operator: str, *others: Any, **attributes: Any) -> Value:
        return self.graph.node(operator, self, *others, **attributes)

    def astype(self, dtype: Any) -> Value:
        return self.then("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), dtype=dtype)

    def through(self, formula: Formula, *others: Value | Array) -> Value:
        """Apply a formula to this value, and to the others if it has more inputs."""
        if formula == activation_formula("relu"):
            return self.then("Relu")  # Runtimes fuse this into the product before it.
        constant = partial(self.graph.constant, dtype=self.dtype)
        inputs = [self, *(x if isinstance(x, Value) else constant(x) for x in others)]
        (result,) = formula.evaluate(inputs, constant, PRIMITIVES)
        if any(node.primitive == "input" for node in formula.nodes):
            return result
        return result.then("Expand", self.then("Shape"))

    def _lowered(self, name: str, inputs: Sequence[Any]) -> Real:
        lowering = _LOWERINGS[name]
        if callable(lowering):
            return lowering(*inputs)
        numbers = [x.dtype for x in inputs if isinstance(x, Value) and x.dtype != bool]
        dtype = numbers[0] if numbers else float
        values = [x if isinstance(x, Value) else self.graph.constant(x, dtype) for x in inputs]
        is_condition = name in (*CONDITIONS, "isnan")
        return self.graph.node(lowering, *values, dtype=bool if is_condition else dtype)


def _cos(x: Real) -> Real:
    """Return the cosine. Runtimes often lack Cos in float64, though they have Sin."""
    if x.dtype == np.float32:
        return x.then("Cos")
    sine = np.sin(x / 2)
    return 1 - 2 * sine * sine


def _erf(x: Real) -> Real:
    """Return erf(x). Runtimes often lack Erf in float64, so that is a series, good to 1e-13."""
    if x.dtype == np.float32:
        return x.then("Erf")
    t = (3 - abs(x)) / (3 + abs(x))
    series, *coefficients = _scaled_erfc()
    for coefficient in coefficients:
        series = series * t + coefficient
    size = np.where(abs(x) > 6, 1, 1 - np.exp(-x * x) * series)
    return np.where(x < 0, -size, size)


@cache
def _scaled_erfc() -> list[float]:
    """Fit exp(x²) erfc(x) from 0 to 6, in falling powers of t = (3 - x) / (3 + x)."""
    fit = Chebyshev.interpolate(lambda t: erfcx(3 * (1 - t) / (1 + t)), 16, [-1 / 3, 1])
    return [*map(float, fit.convert(kind=Polynomial).coef[::-1])]


_LOWERINGS: dict[str, str | Callable[..., Real]] = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "absolute": "Abs",
    "sqrt": "Sqrt",
    "power": "Pow",
    "exp": "Exp",
    "log": "Log",
    "tanh": "Tanh",
    "sin": "Sin",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "equal": "Equal",
    "logical_and": "And",
    "logical_or": "Or",
    "logical_not": "Not",
    "where": "Where",
    "cos": _cos,
    "erf": _erf,
    "expm1": elementary.expm1,
    "log1p": elementary.log1p,
    # onnxruntime's Sigmoid is right only to 1e-7, which is too coarse for a small probability.
    "expit": elementary.expit,
    # The rest are not primitives of formulas, but the exporter's own code uses them.
    "isnan": "IsNaN",
    "greater": lambda a, b: np.less(b, a),
    # Unlike ONNX's Clip, this is sure to keep a NaN.
    "clip": lambda x, low, high: np.where(x < low, low, np.where(x > high, high, x)),
}
