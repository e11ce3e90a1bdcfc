"""Each estimator's `predict`, as a graph."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from onnx import ModelProto
from sklearn.base import is_classifier

from ...arrays import Array
from ...engine.network import Layer
from ...estimators.base import float_type
from ...estimators.concurrency import lock_of
from ...estimators.mlp.weights import widths_of
from ...training.table_net import Net
from ..schema import check_exportable
from . import columns
from .graph import Graph, Value

Outputs: TypeAlias = dict[str, tuple[Value, Sequence[int]]]
"""Each with the shape of one row."""


def to_onnx(model: Any) -> ModelProto:
    """Return a fitted model as an ONNX graph, of opset 20 and IR version 9.

    Parameters
    ----------
    model : estimator
        Any of rosenblatt's. Activations of your own are lowered like the named ones.

    Returns
    -------
    onnx.ModelProto
        Its input is `X`, in the model's dtype, or for the `Tabular` models one input for each
        column. A classifier gives `label` and, unless it is a `Perceptron`, `probabilities`; a
        regressor `prediction`; an `Autoencoder` `code`, `reconstruction` and
        `reconstruction_error`.

    Examples
    --------
    >>> import onnxruntime, rosenblatt
    >>> model = rosenblatt.Perceptron().fit([[0], [1]], ["no", "yes"])
    >>> session = onnxruntime.InferenceSession(rosenblatt.to_onnx(model).SerializeToString())
    >>> session.run(["label"], {"X": [[2.0]]})[0].tolist()
    ['yes']
    """
    check_exportable(model)
    graph, name = Graph(), type(model).__name__
    with lock_of(model):
        converted: ModelProto = graph.finish(name, _BUILDERS[name](graph, model))
        classes = ", ".join(repr(str(label)) for label in getattr(model, "classes_", ()))
    for output in converted.graph.output:
        if output.name == "probabilities":
            output.doc_string = f"Of {classes}, in that order."
    return converted


def _perceptron(graph: Graph, model: Any) -> Outputs:
    weights = np.atleast_2d(
        coef.toarray() if scipy.sparse.issparse(coef := model.coef_) else coef
    ).T
    X = _rows(graph, float_type(weights), len(weights))
    scores = _sums(X, weights, np.atleast_1d(model.intercept_))
    if not is_classifier(model):
        return {"prediction": (_only_column(scores), [])}
    chosen = _only_column(scores) > 0 if weights.shape[1] == 1 else _largest(scores)
    return {"label": _label(model.classes_, chosen)}


def _mlp_classifier(graph: Graph, model: Any) -> Outputs:
    X, layers, parameters = _network(graph, model)
    sums, count = _forward(X, layers, parameters), len(model.classes_)
    p = _linked(sums, model)
    if model.n_outputs_ == 1:
        label = _label(model.classes_[[0, -1]], _only_column(p) > 0.5)
        p = 0 * p + 1 if count == 1 else (1 - p).then("Concat", p, axis=1)
    elif model.out_activation_ == "logistic":
        label = (p > 0.5).astype(np.int64), [count]
    else:
        label = _label(model.classes_, _largest(sums))
    return {"label": label, "probabilities": (p, [count])}


def _mlp_regressor(graph: Graph, model: Any) -> Outputs:
    X, layers, parameters = _network(graph, model)
    values, count = _linked(_forward(X, layers, parameters), model), layers[-1].units
    if (levels := getattr(model, "_levels", None)) is not None:
        ranks = np.argsort(np.argsort(levels))
        values = values.then("TopK", [count], largest=0).then("Gather", ranks, axis=1)
    return {"prediction": (values, [count]) if count > 1 else (_only_column(values), [])}


def _autoencoder(graph: Graph, model: Any) -> Outputs:
    (X, layers, parameters), depth = _network(graph, model), model._depth()
    code = _forward(X, layers[:depth], parameters[: 2 * depth])
    again = _linked(_forward(code, layers[depth:], parameters[2 * depth :]), model)
    miss = again - X
    return {
        "code": (code, [layers[depth].inputs]),
        "reconstruction": (again, [layers[0].inputs]),
        "reconstruction_error": ((miss * miss).then("ReduceMean", [1], keepdims=0), []),
    }


def _tabular_classifier(graph: Graph, model: Any) -> Outputs:
    table = columns.encode(graph, model._encoder, ["label", "probabilities"])
    shares = table.shares(table.numbers)
    each = [
        (model._sharpness * _net_sums(net, shares, table.codes)).astype(float).then("Softmax")
        for net in model._nets
    ]
    p = sum(each[1:], each[0]) / len(each)
    return {
        "label": _label(model.classes_, _largest(p)),
        "probabilities": (p, [len(model.classes_)]),
    }


def _tabular_regressor(graph: Graph, model: Any) -> Outputs:
    table = columns.encode(graph, model._encoder, ["prediction"])
    # The rows that leave a column's range go through the nets twice: as they are, and mirrored.
    beyond, mirrored = table.mirrored()
    shares = table.shares(table.numbers.then("Concat", mirrored, axis=0))
    codes = table.codes and table.codes.then("Concat", table.codes.then("Gather", beyond), axis=0)

    def values(net: Net) -> Any:
        sums = _net_sums(net, shares, codes).astype(float).then("Min", 80.0)  # As `predictions`.
        standard = sums.through(model._loss.link)
        return np.clip(model._offset + model._unit * standard, *model._limits)

    each = [*map(values, model._nets)]
    means, rows = (
        _only_column(sum(each[1:], each[0]) / len(each)),
        table.numbers.then("Shape", end=1),
    )
    own, inside = means.then("Slice", [0], rows), means.then("Slice", rows, means.then("Shape"))
    rise = own - own.then("ScatterElements", beyond, inside)
    return {"prediction": (np.clip(own + rise, *model._limits), [])}


_BUILDERS = {
    "Perceptron": _perceptron,
    "PerceptronRegressor": _perceptron,
    "MLPClassifier": _mlp_classifier,
    "MLPRegressor": _mlp_regressor,
    "Autoencoder": _autoencoder,
    "TabularClassifier": _tabular_classifier,
    "TabularRegressor": _tabular_regressor,
}


def _network(graph: Graph, model: Any) -> tuple[Value, Sequence[Layer], list[Array]]:
    parameters = model._parameters()
    X = _rows(graph, model._chosen_dtype() or float_type(*parameters), len(parameters[0]))
    return X, model._network(widths_of(parameters)).layers, parameters


def _rows(graph: Graph, dtype: np.dtype[Any], width: int) -> Value:
    return graph.input("X", dtype, [width], f"Rows of {width} numbers, in {dtype}.")


def _sums(x: Value, weights: Array, bias: Array) -> Value:
    return x.then("Gemm", weights.astype(x.dtype), bias.astype(x.dtype))


def _forward(x: Value, layers: Sequence[Layer], parameters: Sequence[Array]) -> Value:
    for layer, weights, bias in zip(layers, parameters[::2], parameters[1::2]):
        x = _sums(x, weights, bias).through(layer.activation)
    return x


def _linked(sums: Value, model: Any) -> Value:
    formula, softmax = model._link()
    return sums.then("Softmax") if softmax else sums.through(formula)


def _net_sums(net: Net, shares: Value, codes: Value | None) -> Value:
    """See `operations.Embed` and `TableLayer`. `shares` is (numbers, rows, bins)."""
    means, (first, *others) = net.first["means"], net.network.layers
    slopes = net.first["slopes"].reshape(*means.shape, -1)
    embedded = (shares - means[:, None]).then("MatMul", slopes)
    sums = _sums(embedded.then("Transpose", perm=[1, 0, 2]).then("Flatten"), *net.parameters[:2])
    if codes is not None:
        table = np.pad(net.first["table"], [(0, 1), (0, 0)])  # The code -1 finds these zeros.
        sums = sums + sums.graph.node("Gather", table, codes).then("ReduceSum", [1], keepdims=0)
    return _forward(sums.through(first.activation), others, net.parameters[2:])


def _only_column(matrix: Value) -> Value:
    return matrix.then("Squeeze", [1])


def _largest(scores: Value) -> Value:
    return scores.then("ArgMax", axis=1, keepdims=0, dtype=np.int64)


def _label(classes: Array, chosen: Value) -> tuple[Value, Sequence[int]]:
    return chosen.graph.node("Gather", columns.as_tensor(classes), chosen.astype(np.int64)), []
