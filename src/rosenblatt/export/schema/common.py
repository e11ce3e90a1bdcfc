"""The parts of a description that several estimators share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ...arrays import Array
from .section import Section

_ANY_KIND = "biufUSMmO"


def describe_names(model: Any) -> dict[str, Any]:
    names = {"feature_names": "feature_names_in_", "classes": "classes_"}
    return {
        field: np.asarray(getattr(model, attribute))
        for field, attribute in names.items()
        if hasattr(model, attribute)
    }


def restore_classes(model: Any, file: Section) -> None:
    if is_classifier(model):
        model.classes_ = file.array("classes", None, of=_ANY_KIND)


def restore_features(model: Any, file: Section, count: int) -> None:
    model.n_features_in_ = count
    if "feature_names" in file:
        model.feature_names_in_ = file.array("feature_names", count, of="OU")


def describe_layers(parameters: Sequence[Array]) -> list[dict[str, Any]]:
    return [{"weights": w, "bias": b} for w, b in zip(parameters[::2], parameters[1::2])]


def restore_layers(
    layers: list[Section], inputs: int | None = None, of: Any = "biuf"
) -> list[Array]:
    """Weights and biases in turn, each layer fitting the one before it."""
    parameters: list[Array] = []
    for layer in layers:
        weights = layer.array("weights", inputs, None, of=of)
        inputs = weights.shape[1]
        parameters += weights, layer.array("bias", inputs, of=of)
    return parameters


History = Mapping[str, tuple[str, Any]]
"""For each field, its attribute and its type: `int`, `float`, or a list of one for a curve."""


def describe_history(model: Any, history: History) -> dict[str, Any]:
    def plain(value: Any, kind: Any) -> Any:
        if value is None:
            return None
        return np.array(value, kind[0]) if isinstance(kind, list) else kind(value)

    return {
        field: plain(getattr(model, attribute), kind)
        for field, (attribute, kind) in history.items()
        if hasattr(model, attribute)
    }


def restore_history(
    model: Any, file: Section, history: History, nullable: Sequence[str] = ()
) -> None:
    for field, (attribute, kind) in history.items():
        if field not in file.fields:
            continue
        value: Any
        if field in nullable and field not in file:
            value = None
        elif isinstance(kind, list):
            value = file.array(field, None, of=kind[0], empty=True).tolist()
        else:
            value = file.count(field) if kind is int else file.number(field)
        setattr(model, attribute, value)
