"""Each estimator's `predict`, as a graph."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from onnx import ModelProto
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from ...arrays import Array
from ...estimators.base import Estimator, float_type
from ...estimators.concurrency import lock_of
from ...estimators.mlp.base import MLPEstimator, link_of
from ...estimators.mlp.fitted import FittedMLP
from ...estimators.perceptron.base import Linear, network_of
from ...estimators.tabular.base import TabularEstimator
from ...estimators.tabular.fitted import FittedTable
from ...model.mlp import code_layer, layer_name
from ..schema import check_exportable
from . import columns, network, tables
from .graph import Graph, Value

Outputs: TypeAlias = dict[str, tuple[Value, Sequence[int]]]
"""Each with the shape of one row."""


def to_onnx(
    model: Estimator | Pipeline, X: Any = None, *, interval: float | None = None
) -> ModelProto:
    """Return a fitted model as an ONNX graph, of opset 20 and IR version 9.

    Parameters
    ----------
    model : estimator or Pipeline
        Any of rosenblatt's, or a pipeline that ends in one. Activations of your own are lowered
        like the named ones.
    X : ndarray or pandas.DataFrame, optional
        A row of the training data, from which a pipeline's inputs take their names and types.
        It is needed if the pipeline has a `ColumnTransformer`, or encodes categories or text.
    interval : float, optional
        A coverage such as 0.9. A `TabularRegressor` then gives `interval` too, as
        `predict_interval` does.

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
    graph = Graph()
    if isinstance(model, Pipeline):
        # skl2onnx is slow to import, and a bare model needs none.
        from .earlier_steps import split

        graph, model = split(model, X)
    check_exportable(model)
    name = type(model).__name__
    build = BUILDERS[name]
    if interval is not None:
        if build is not _table_regressor:
            raise ValueError(f"An interval needs a TabularRegressor, but this is a {name}.")
        build = partial(_table_regressor, coverage=interval)
    with lock_of(model):
        converted: ModelProto = graph.finish(name, build(graph, model))
        classes = ", ".join(repr(str(label)) for label in getattr(model, "classes_", ()))
    for output in converted.graph.output:
        if output.name == "probabilities":
            output.doc_string = f"Of {classes}, in that order."
        if output.name == "interval":
            output.doc_string = f"The lower and upper bound, for a coverage of {interval}."
    return converted


def _perceptron(graph: Graph, model: Linear) -> Outputs:
    scoring, parameters = network_of(model)
    X = _rows(graph, float_type(parameters["weights"]), scoring.inputs)
    scores = network.run(scoring, parameters, X)
    if not is_classifier(model):
        return {"prediction": (_only_column(scores), [])}
    chosen = _only_column(scores) > 0 if scoring.outputs == 1 else _largest(scores)
    return {"label": _label(model.classes_, chosen)}


def _mlp_classifier(graph: Graph, model: MLPEstimator) -> Outputs:
    fitted, X = _fitted_mlp(graph, model)
    sums, count = network.run(fitted.graph, fitted.parameters, X), len(model.classes_)
    p = _linked(sums, fitted)
    if fitted.graph.outputs == 1:
        label = _label(model.classes_[[0, -1]], _only_column(p) > 0.5)
        p = 0 * p + 1 if count == 1 else (1 - p).then("Concat", p, axis=1)
    elif fitted.output == "logistic":
        label = (p > 0.5).astype(np.int64), [count]
    else:
        label = _label(model.classes_, _largest(sums))
    return {"label": label, "probabilities": (p, [count])}


def _mlp_regressor(graph: Graph, model: MLPEstimator) -> Outputs:
    fitted, X = _fitted_mlp(graph, model)
    values = _linked(network.run(fitted.graph, fitted.parameters, X), fitted)
    count = fitted.graph.outputs
    if fitted.quantiles is not None:
        ranks = np.argsort(np.argsort(fitted.quantiles))
        values = values.then("TopK", [count], largest=0).then("Gather", ranks, axis=1)
    return {"prediction": (values, [count]) if count > 1 else (_only_column(values), [])}


def _autoencoder(graph: Graph, model: MLPEstimator) -> Outputs:
    fitted, X = _fitted_mlp(graph, model)
    label = layer_name(code_layer(len(model.coefs_)))
    encoder, decoder = fitted.graph.part(end=label), fitted.graph.part(start=label)
    code = network.run(encoder, fitted.parameters, X)
    again = _linked(network.run(decoder, fitted.parameters, code), fitted)
    error = again - X
    return {
        "code": (code, [encoder.outputs]),
        "reconstruction": (again, [decoder.outputs]),
        "reconstruction_error": ((error * error).then("ReduceMean", [1], keepdims=0), []),
    }


def _table_regressor(
    graph: Graph, model: TabularEstimator, coverage: float | None = None
) -> Outputs:
    fitted = FittedTable.of(model)
    count, found = fitted.bags[0].nets[0].graph.outputs, tables.values(graph, fitted, coverage)
    shapes = {"prediction": [], "interval": [2]}
    if count == 1:
        return {name: (_only_column(value), shapes[name]) for name, value in found.items()}
    return {name: (value, [count, *shapes[name]]) for name, value in found.items()}


def _table_classifier(graph: Graph, model: TabularEstimator) -> Outputs:
    fitted = FittedTable.of(model)
    p = tables.probabilities(graph, fitted)
    return {
        "label": _label(model.classes_, _largest(p)),
        "probabilities": (p, [len(model.classes_)]),
    }


BUILDERS: dict[str, Callable[[Graph, Any], Outputs]] = {
    "Perceptron": _perceptron,
    "PerceptronRegressor": _perceptron,
    "MLPClassifier": _mlp_classifier,
    "MLPRegressor": _mlp_regressor,
    "Autoencoder": _autoencoder,
    "TabularClassifier": _table_classifier,
    "TabularRegressor": _table_regressor,
}


def _fitted_mlp(graph: Graph, model: MLPEstimator) -> tuple[FittedMLP, Value]:
    """Return the model's description, and the input for its rows."""
    fitted = FittedMLP.of(model)
    dtype = float_type(*fitted.parameters.values()) if model.dtype is None else model.dtype
    if str(dtype) == "bfloat16":  # That is only for training.
        dtype = np.float32
    return fitted, _rows(graph, np.dtype(dtype), fitted.graph.inputs)


def _rows(graph: Graph, dtype: np.dtype[Any], width: int) -> Value:
    return graph.input("X", dtype, [width], f"Rows of {width} numbers, in {dtype}.")


def _linked(sums: Value, fitted: FittedMLP) -> Value:
    formula, softmax = link_of(fitted.output)
    return sums.then("Softmax") if softmax else sums.through(formula)


def _only_column(matrix: Value) -> Value:
    return matrix.then("Squeeze", [1])


def _largest(scores: Value) -> Value:
    return scores.then("ArgMax", axis=1, keepdims=0, dtype=np.int64)


def _label(classes: Array, chosen: Value) -> tuple[Value, Sequence[int]]:
    return chosen.graph.node("Gather", columns.as_tensor(classes), chosen.astype(np.int64)), []
