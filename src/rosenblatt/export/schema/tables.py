"""The description of a `TabularClassifier` or a `TabularRegressor`."""

from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ...engine.operations import BINS
from ...estimators.tabular.base import TabularEstimator
from ...estimators.tabular.fitted import ClassTarget, FittedTable, RealTarget
from ...tables.bins import Bins
from ...tables.encoding import NUMBERS, Column, Encoder
from ...tables.levels import Levels
from ...tables.reading import CONVENTIONS, Reading
from ...training.table_net import Net
from . import common, graph
from .section import Section


def describe(model: TabularEstimator) -> dict[str, Any]:
    fitted = FittedTable.of(model)
    return {
        "columns": [_describe_column(*pair) for pair in fitted.encoder.columns.items()],
        "has_labels": fitted.encoder.has_labels,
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
        **describe_reading(column.reading),
        "numbers": [number(bins) if bins else {} for bins in column.bins],
    }
    if column.levels is None:
        return fields
    return fields | {
        "levels": column.levels.values,
        "pooled": column.levels.is_pooled,
        "spellings": column.levels.spellings or None,
    }


def describe_reading(reading: Reading) -> dict[str, Any]:
    """Return the fields that differ from their defaults."""
    defaults = Reading("")._asdict()
    return {name: value for name, value in reading._asdict().items() if value != defaults[name]}


def restore_reading(fields: Section) -> Reading:
    kind = fields.choice("kind", CONVENTIONS)
    fields = fields.with_defaults(Reading(kind)._asdict())
    missing = fields.fields["missing"]
    if not (isinstance(missing, tuple) and all(isinstance(text, str) for text in missing)):
        fields.refuse("missing", "a tuple of texts")
    if fields.count("last_year") not in range(50, 10_000):
        fields.refuse("last_year", "a year")
    return Reading(
        kind,
        fields.text("unit"),
        fields.number("largest"),
        fields.choice("convention", [None, *CONVENTIONS[kind]]),
        fields.flag("is_lenient"),
        missing,
        fields.text("zone") if "zone" in fields else None,
        fields.count("last_year"),
    )


def _restore_encoder(file: Section) -> Encoder:
    sections = file.sections("columns")
    columns = {column.fields.get("name"): _restore_column(column) for column in sections}
    if len(columns) < len(sections):
        raise ValueError("two columns have the same name")
    return Encoder([*columns.items()], file.flag("has_labels"))


def _restore_column(column: Section) -> Column:
    reading, levels = restore_reading(column), None
    numbers = column.sections("numbers", NUMBERS[reading.kind])
    if "levels" in column:
        spellings = column.items("spellings") if "spellings" in column else []
        levels = Levels(column.items("levels"), column.flag("pooled"), spellings)
        if len(set(levels.values)) < len(levels.values):
            column.refuse("levels", "all different")
        if not all(type(i) is int and 0 <= i < len(levels.values) for _, i in spellings):
            column.refuse("spellings", "pairs of a value and a level's position")
    return Column(reading, [_restore_bins(n) if n.fields else None for n in numbers], levels)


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
