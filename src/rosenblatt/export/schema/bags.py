"""The description of one bag of a table's nets."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ...estimators.tabular.bag import Bag, Inputs
from ...estimators.tabular.targets import ClassTarget, RealTarget, Target
from ...tables.encoding import Encoder
from ...tables.wide import Wide
from ...training.table_net import Net
from . import graph
from .columns import describe_bins, restore_bins
from .section import Section


def describe(bag: Bag) -> dict[str, Any]:
    wide = bag.inputs.wide
    return {
        "factors": bag.inputs.factors,
        "looked_up": bag.inputs.looked_up,
        "wide": wide and vars(wide) | {"bins": [*map(describe_bins, wide.bins)]},
        "nets": [*map(_describe_net, bag.nets)],
        "target": asdict(bag.target),
        "scores": bag.scores,
    }


def restore(bag: Section, encoder: Encoder, classes: int | None) -> Bag:
    looked_up = bag.array("looked_up", len(encoder.levels), of=np.int64, empty=True)
    if not all(0 <= count <= len(levels) for count, levels in zip(looked_up, encoder.levels)):
        bag.refuse("looked_up", "counts of levels")
    factors = bag.array("factors", max(1, len(encoder.bins)), of=np.float32)
    if not ((factors >= 0) & (factors <= 1)).all():
        bag.refuse("factors", "between 0 and 1")
    wide = _restore_wide(bag.section("wide"), encoder) if "wide" in bag else None
    inputs, scores = Inputs(factors, looked_up, wide), bag.section("scores")
    scores.number("accuracy" if classes else "r2")
    return Bag(
        inputs,
        [_restore_net(net, inputs, classes or 1) for net in bag.sections("nets")],
        _restore_target(bag.section("target"), classes),
        {name: scores.number(name) for name in scores.fields},
    )


def _restore_wide(wide: Section, encoder: Encoder) -> Wide:
    terms = wide.array("terms", None, 2, of=np.int64, empty=True)
    if not ((terms >= 0) & (terms < len(encoder.levels))).all():
        wide.refuse("terms", "places of columns with levels")
    keys = wide.array("keys", None, of=np.int64, empty=not len(terms))
    commonness = wide.array("commonness", len(keys) + 1, of=np.float32)
    words = sum(len(column.vocabulary or ()) for column in encoder.columns.values())
    bins = [*map(restore_bins, wide.sections("bins"))]
    weights = wide.array("weights", len(commonness) + words, len(bins), of=np.float32)
    return Wide(terms, keys, commonness, weights, bins)


def _restore_target(target: Section, classes: int | None) -> Target:
    if classes:
        return ClassTarget(target.finite("inverse_temperature", positive=True))
    return RealTarget(
        target.flag("is_skewed"),
        target.finite("offset"),
        target.finite("unit", positive=True),
        target.finite("low"),
        target.finite("high"),
        target.array("residuals", None, of=float),
    )


def _describe_net(net: Net) -> dict[str, Any]:
    return {
        "graph": graph.describe(net.graph),
        "weights": net.parameters,
        "validation_errors": np.array(net.validation_curve, float),
    }


def _restore_net(net: Section, inputs: Inputs, outputs: int) -> Net:
    parameters = graph.restore_parameters(net.section("weights"), of=np.float32)
    restored = graph.restore(net.sections("graph"), parameters)
    levels = next((node.shape[1] for node in restored.nodes if node.kind == "levels"), 0)
    wanted = inputs.numbers, inputs.level_count, outputs
    if (restored.inputs, levels, restored.outputs) != wanted:
        net.refuse("graph", "from {} numbers and {} levels to {} outputs".format(*wanted))
    curve = net.array("validation_errors", None, of=float, empty=True).tolist()
    return Net(restored, {p.name: parameters[p.name] for p in restored.parameters}, curve)
