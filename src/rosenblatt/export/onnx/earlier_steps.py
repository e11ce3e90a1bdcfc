"""What `to_onnx` does with a `Pipeline`: the last step goes on from a graph of the others."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, helper
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline

from ...estimators.base import Estimator
from .graph import Graph, Value
from .models import to_onnx
from .pipelines import Step, check_step, graph_of


def split(pipeline: Pipeline, X: Any) -> tuple[Graph, Estimator]:
    """Return a graph of all steps but the last, and the model that is to go on from it."""
    *steps, model = _steps(pipeline)
    if not isinstance(model, Estimator):
        raise TypeError(
            f"The pipeline must end in one of rosenblatt's estimators, but ends in a "
            f"{type(model).__module__}.{type(model).__name__}. Use skl2onnx.to_onnx for it."
        )
    if not steps:
        return Graph(), model
    check_step(model)
    if X is None:
        X = _sample(steps, model)
    if not hasattr(X, "columns"):
        X = np.asarray(X)
    return _After(graph_of(steps, X)), model


def _steps(pipeline: Pipeline) -> Iterator[Any]:
    for _, step in pipeline.steps:
        if isinstance(step, Pipeline):
            yield from _steps(step)
        elif step not in (None, "passthrough"):
            yield step


def _sample(steps: list[Any], model: Estimator) -> Any:
    """Return a row of numbers in the model's dtype, if that is sure to be what the steps take."""
    parts = make_pipeline(*steps).get_params().values()
    is_mixed = any(isinstance(p, ColumnTransformer) or hasattr(p, "categories_") for p in parts)
    if is_mixed or not hasattr(steps[0], "n_features_in_"):
        raise ValueError(
            "The fitted pipeline does not say what types its columns have. "
            "Give a row of the training data: to_onnx(pipeline, X[:1])."
        )
    kind = to_onnx(model).graph.input[0].type.tensor_type.elem_type
    return np.zeros((1, steps[0].n_features_in_), helper.tensor_dtype_to_np_dtype(kind))


class _After(Step):
    """A graph that starts as skl2onnx's graph of the earlier steps."""

    def __init__(self, earlier: ModelProto) -> None:
        super().__init__([output.name for output in earlier.graph.output])
        self._nodes += earlier.graph.node
        self._inputs += earlier.graph.input
        self._constants += earlier.graph.initializer
        self._earlier = earlier

    def finish(self, name: str, outputs: Mapping[str, tuple[Value, Sequence[int]]]) -> ModelProto:
        # A column, or a value of an earlier step, may have the name of one of our outputs.
        taken = {tensor for node in self._nodes for tensor in node.output}
        taken.update(given.name for given in self._inputs)
        renamed = {}
        for output in outputs:
            renamed[output] = output
            while renamed[output] in taken:
                renamed[output] += "_"
        for given in self._inputs:
            given.name = renamed.get(given.name, given.name)
        for node in self._nodes:
            for tensors in (node.input, node.output):
                tensors[:] = [renamed.get(tensor, tensor) for tensor in tensors]
        converted = super().finish(name, outputs)
        del converted.opset_import[1:]
        converted.opset_import.extend(o for o in self._earlier.opset_import if o.domain)
        converted.functions.extend(self._earlier.functions)
        return converted
