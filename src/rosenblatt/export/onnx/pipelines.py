"""Our models as steps in the graphs of skl2onnx. Only this module knows its internals."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

from onnx import ModelProto, helper
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

from ...estimators.base import Estimator
from ...estimators.concurrency import lock_of, shallow_copy
from ...estimators.perceptron.base import network_of
from ...estimators.perceptron.classifier import Perceptron
from ...estimators.tabular.base import TabularEstimator
from ..schema import CLASSES, check_exportable
from . import network
from .graph import ML_DOMAIN, ML_OPSET, OPSET, Graph, Value
from .models import BUILDERS

if find_spec("skl2onnx") is None:
    raise ModuleNotFoundError(
        'A Pipeline needs skl2onnx: run pip install ".[onnx]" in your clone of rosenblatt.',
        name="skl2onnx",
    )

import skl2onnx
from skl2onnx._parse import _parse_sklearn
from skl2onnx._supported_operators import sklearn_operator_name_map
from skl2onnx.common import data_types
from skl2onnx.common.utils_classifier import get_label_classes

_LOWEST_OPSET = 13
"""Before this, Squeeze and ReduceSum took their axes in another way."""
_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [True, False],
}


def register() -> None:
    """Tell skl2onnx how to convert our estimators, except those that it has a converter for."""
    for name, kind in CLASSES.items():
        if kind in sklearn_operator_name_map:
            continue
        options = _CLASSIFIER_OPTIONS if is_classifier(kind()) else None
        if kind is Perceptron:
            options = _CLASSIFIER_OPTIONS | {"raw_scores": [True, False]}
        skl2onnx.update_registered_converter(
            kind, f"Rosenblatt{name}", _set_types, _convert, options=options
        )


def parser_of(model: Estimator) -> Callable[..., Any] | None:
    """Answer skl2onnx's call of `onnx_parser`. None tells it to go on as usual."""
    if type(model) in sklearn_operator_name_map:
        return None
    check_exportable(model)
    register()

    def parse_again(scope: Any, inputs: Any) -> Any:
        # skl2onnx has just declared an operator for an unknown model, which gets no options such as
        # zipmap. It will hand on that operator's outputs, so they are those of a second parse.
        # Their own `extend` would refuse variables that another operator computes.
        _, unknown = scope.operators.popitem()
        list.extend(unknown.outputs, _parse_sklearn(scope, model, inputs))
        return []

    return parse_again


def _set_types(operator: Any) -> None:
    """Give each output the type and shape that it has for scikit-learn's estimators."""
    _, outputs = _build(operator)
    for position, (variable, (value, shape)) in enumerate(zip(operator.outputs, outputs)):
        if is_classifier(operator.raw_operator) and position == 0:
            is_text = value.dtype.kind in "OU"
            kind = data_types.StringTensorType if is_text else data_types.Int64TensorType
        elif any(reader.type == "SklearnZipMap" for reader in variable.operators_inputs_):
            kind = data_types.FloatTensorType  # ZipMap takes nothing else.
        else:
            kind = type(data_types.guess_tensor_type(variable.type))
        variable.type = kind([None, *shape])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset_onnx < _LOWEST_OPSET:
        raise ValueError(
            f"{type(operator.raw_operator).__name__} needs target_opset={_LOWEST_OPSET} or later, "
            f"but got {container.target_opset_onnx}."
        )
    graph, outputs = _build(operator)
    graph.copy_into(container, [value for value, _ in outputs], operator.outputs)


def _build(operator: Any) -> tuple["_Inside", list[tuple[Value, Sequence[int]]]]:
    """Return the nodes of an operator's model, and its outputs in skl2onnx's order."""
    model, scope = operator.raw_operator, operator.scope_inst
    check_step(model)
    graph = _Inside(scope, [variable.full_name for variable in operator.inputs])
    with lock_of(model):
        step = shallow_copy(model)
        if is_classifier(model):
            step.classes_ = get_label_classes(scope, model)  # These follow the option nocl.
        (first, shape), *others = BUILDERS[type(model).__name__](graph, step).values()
        if isinstance(step, Perceptron):
            scores = network.run(*network_of(step), graph.rows)
            if len(step.classes_) == 2:
                scores = scores.then("Neg").then("Concat", scores, axis=1)
            others = [(scores, [len(step.classes_)])]
    if is_classifier(model):
        return graph, [(first, shape), *others]
    # A regressor's prediction and an autoencoder's code are each a matrix.
    return graph, [(first, shape) if shape else (first.then("Unsqueeze", [1]), [1])]


def check_step(model: Estimator) -> None:
    check_exportable(model)
    if isinstance(model, TabularEstimator):
        raise TypeError(
            f"{type(model).__name__} encodes raw columns itself, so it cannot be a step of "
            "skl2onnx's graph. Fit it on the table with no steps before it, and call "
            "rosenblatt.to_onnx(model)."
        )


def graph_of(steps: list[Any], X: Any) -> ModelProto:
    """Return skl2onnx's graph of these steps, in our opsets."""
    register()
    opsets = {"": OPSET, ML_DOMAIN: ML_OPSET}
    graph: ModelProto = skl2onnx.to_onnx(make_pipeline(*steps), X, target_opset=opsets)
    return graph


class Step(Graph):
    """A graph whose input is what an earlier step gives: one matrix, or each of its columns."""

    def __init__(self, sources: list[str]) -> None:
        super().__init__()
        self._sources = sources

    def input(self, name: str, dtype: Any, shape: Sequence[int] = (), about: str = "") -> Value:
        if len(self._sources) not in (1, *shape):
            raise ValueError(
                f"The model takes one matrix or {shape[0]} columns, but skl2onnx gives it "
                f"{self._sources}. Put a step that has several outputs in a ColumnTransformer."
            )
        parts = [Value(self, source, dtype).astype(dtype) for source in self._sources]
        self.rows = self.node("Concat", *parts, axis=1)
        return self.rows


class _Inside(Step):
    """A part of the graph that skl2onnx is building."""

    def __init__(self, scope: Any, sources: list[str]) -> None:
        super().__init__(sources)
        self._scope = scope

    def _new_name(self, kind: str) -> str:
        return str(self._scope.get_unique_variable_name(f"rosenblatt_{kind}"))

    def copy_into(self, container: Any, results: list[Value], variables: Any) -> None:
        """Compute the variables. Nodes that no result needs, such as a decoder's, are left out."""
        needed = {value.name for value in results}
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                needed.update(node.input)
        container.initializers.extend(c for c in self._constants if c.name in needed)
        for node in self._nodes:
            if node.output[0] in needed:
                attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
                container.add_node(node.op_type, [*node.input], [*node.output], **attributes)
        for value, variable in zip(results, variables):
            kind = data_types.guess_proto_type(variable.type)
            container.add_node("Cast", value.name, variable.full_name, to=kind)
