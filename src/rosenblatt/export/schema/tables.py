"""The description of a `TabularClassifier` or a `TabularRegressor`."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ...engine.network import Network
from ...engine.operations import BINS, EMBEDDED
from ...estimators.mlp.weights import widths_of
from ...formulas import losses
from ...tables.bins import Bins
from ...tables.encoding import Column, Encoder, Levels
from ...training.table_net import Net
from . import common
from .section import Section

FITTED = "_nets"

_NUMBERS = {"category": 0, "number": 1, "date": 5}
"""How many numbers each kind of column gives."""


def describe(model: Any) -> dict[str, Any]:
    fields = {
        "columns": [_describe_column(*pair) for pair in model._encoder.columns.items()],
        "nets": [*map(_describe_net, model._nets)],
        "importances": np.asarray(model.feature_importances_, float),
        "validation_score": float(model.validation_score_),
    }
    if is_classifier(model):
        return {**fields, "sharpness": float(model._sharpness)}
    low, high = map(float, model._limits)
    target = {
        "link": "exp" if model._is_skewed else "identity",
        "offset": float(model._offset),
        "unit": float(model._unit),
        "low": low,
        "high": high,
        "misses": model._misses,
    }
    return {**fields, "target": target}


def restore(model: Any, file: Section) -> None:
    model._encoder = encoder = _restore_encoder(file)
    common.restore_features(model, file, len(encoder.columns))
    model.column_kinds_ = encoder.kinds()
    outputs = len(model.classes_) if is_classifier(model) else 1
    model._nets = [_restore_net(net, encoder, outputs) for net in file.sections("nets")]
    model.validation_curves_ = [net.validation_curve for net in model._nets]
    model.feature_importances_ = file.array("importances", len(encoder.columns), of=float)
    model.validation_score_ = file.number("validation_score")
    if is_classifier(model):
        model._loss = losses.softmax_log_loss()
        model._sharpness = file.finite("sharpness", positive=True)
        return
    target = file.section("target")
    model._is_skewed = target.choice("link", ["identity", "exp"]) == "exp"
    model._loss = losses.regression("poisson" if model._is_skewed else "squared_error")
    model._offset, model._unit = target.finite("offset"), target.finite("unit", positive=True)
    model._limits = target.finite("low"), target.finite("high")
    model._misses = target.array("misses", None, of=float)


def _describe_column(name: Any, column: Column) -> dict[str, Any]:
    def number(bins: Bins) -> dict[str, Any]:
        return {
            "centre": float(bins.centre),
            "spread": float(bins.spread),
            "transform": bins.transform,
            "low": float(bins.low),
            "high": float(bins.high),
            "edges": bins.edges,
        }

    fields = {
        "name": name,
        "kind": column.kind,
        "numbers": [number(bins) if bins else {} for bins in column.bins],
    }
    if column.levels is None:
        return fields
    return {**fields, "levels": [*column.levels.numbers], "pooled": column.levels.other >= 0}


def _restore_encoder(file: Section) -> Encoder:
    sections = file.sections("columns")
    columns = {column.fields.get("name"): _restore_column(column) for column in sections}
    if len(columns) < len(sections):
        raise ValueError("two columns have the same name")
    return Encoder(columns)


def _restore_column(column: Section) -> Column:
    kind, levels = column.choice("kind", _NUMBERS), None
    numbers = column.sections("numbers", _NUMBERS[kind])
    if "levels" in column:
        values = column.items("levels")
        places = {level: i for i, level in enumerate(values)}
        if len(places) < len(values):
            column.refuse("levels", "all different")
        levels = Levels(places, len(places) if column.flag("pooled") else -1)
    return Column(kind, [_restore_bins(n) if n.fields else None for n in numbers], levels)


def _restore_bins(number: Section) -> Bins:
    edges = number.array("edges", None, of=float)
    if not (
        2 <= len(edges) <= BINS + 1 and np.isfinite(edges).all() and all(edges[:-1] < edges[1:])
    ):
        number.refuse("edges", f"2 to {BINS + 1} rising numbers")
    centre, spread = number.finite("centre"), number.finite("spread", positive=True)
    transform = number.formula("transform") if "transform" in number else None
    return Bins(centre, spread, number.finite("low"), number.finite("high"), edges, transform)


def _describe_net(net: Net) -> dict[str, Any]:
    layers = common.describe_layers(net.parameters)
    for fields, layer in zip(layers, net.network.layers[:-1]):
        fields["activation"] = layer.activation
    return {
        "bin_slopes": net.first["slopes"].reshape(*net.first["means"].shape, -1),
        "bin_means": net.first["means"],
        "level_rows": net.first["table"] if len(net.first["table"]) else None,
        "layers": layers,
        "validation_errors": np.array(net.validation_curve, float),
    }


def _restore_net(net: Section, encoder: Encoder, outputs: int) -> Net:
    numbers, layers = max(1, len(encoder.bins)), net.sections("layers")
    parameters = common.restore_layers(layers, numbers * EMBEDDED, of=np.float32)
    widths = widths_of(parameters)
    if len(layers) < 2 or widths[-1] != outputs:
        net.refuse("layers", f"two or more, that end in {outputs} outputs")
    slopes = net.array("bin_slopes", numbers, BINS, EMBEDDED, of=np.float32)
    first = {
        "slopes": slopes.reshape(numbers, -1),
        "means": net.array("bin_means", numbers, BINS, of=np.float32),
        "table": net.array("level_rows", encoder.level_count, widths[1], of=np.float32)
        if encoder.level_count or "level_rows" in net
        else np.empty((0, 0), np.float32),
    }
    network = Network.dense(widths, [layer.formula("activation") for layer in layers[:-1]])
    curve = net.array("validation_errors", None, of=float, empty=True).tolist()
    return Net(network, parameters, first, curve)
