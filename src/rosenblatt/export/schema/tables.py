"""The description of a `TabularClassifier` or a `TabularRegressor`."""

from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ...engine.operations import BINS
from ...estimators.tabular.base import TabularEstimator
from ...estimators.tabular.fitted import ClassTarget, FittedTable, RealTarget
from ...tables.bins import Bins
from ...tables.encoding import Column, Encoder, Levels
from ...training.table_net import Net
from . import common, graph
from .section import Section

_NUMBERS = {"category": 0, "number": 1, "date": 5}
"""How many numbers each kind of column gives."""


def describe(model: TabularEstimator) -> dict[str, Any]:
    fitted = FittedTable.of(model)
    return {
        "columns": [_describe_column(*pair) for pair in fitted.encoder.columns.items()],
        "nets": [*map(_describe_net, fitted.nets)],
        "target": asdict(fitted.target),
        "importances": np.asarray(model.feature_importances_, float),
        "validation_score": float(model.validation_score_),
    }


def restore(model: TabularEstimator, file: Section) -> None:
    encoder, fields = _restore_encoder(file), file.section("target")
    common.restore_features(model, file, len(encoder.columns))
    target: ClassTarget | RealTarget
    if is_classifier(model):
        target = ClassTarget(fields.finite("inverse_temperature", positive=True))
    else:
        target = RealTarget(
            fields.flag("is_skewed"),
            fields.finite("offset"),
            fields.finite("unit", positive=True),
            fields.finite("low"),
            fields.finite("high"),
            fields.array("residuals", None, of=float),
        )
    outputs = len(model.classes_) if is_classifier(model) else 1
    nets = [_restore_net(net, encoder, outputs) for net in file.sections("nets")]
    FittedTable(encoder, nets, target).install(model)
    model.feature_importances_ = file.array("importances", len(encoder.columns), of=float)
    model.validation_score_ = file.number("validation_score")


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
    return {
        "graph": graph.describe(net.graph),
        "weights": net.parameters,
        "validation_errors": np.array(net.validation_curve, float),
    }


def _restore_net(net: Section, encoder: Encoder, outputs: int) -> Net:
    parameters = graph.restore_parameters(net.section("weights"), of=np.float32)
    restored = graph.restore(net.sections("graph"), parameters)
    levels = next((node.shape[1] for node in restored.nodes if node.kind == "levels"), 0)
    wanted = max(1, len(encoder.bins)), encoder.level_count, outputs
    if (restored.inputs, levels, restored.outputs) != wanted:
        net.refuse("graph", "from {} numbers and {} levels to {} outputs".format(*wanted))
    curve = net.array("validation_errors", None, of=float, empty=True).tolist()
    return Net(restored, {p.name: parameters[p.name] for p in restored.parameters}, curve)
