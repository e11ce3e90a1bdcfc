"""The description of one bag of a table's nets."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ...arrays import Array
from ...estimators.tabular.background import Cells
from ...estimators.tabular.bag import Bag, Inputs
from ...estimators.tabular.intervals import LEVELS, Calibration, Intervals
from ...estimators.tabular.targets import ClassTarget, RealTarget, Target
from ...model.graph import BINS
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
        "validation_errors": [np.array(curve, float) for curve in bag.curves],
        "intervals": bag.intervals and _describe_intervals(bag.intervals),
        "background": bag.background and bag.background._asdict(),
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
    target, intervals, background = _restore_target(bag.section("target"), classes), None, None
    outputs = len(target.unit) if isinstance(target, RealTarget) else classes or 0
    if not classes:
        intervals = _restore_intervals(bag.section("intervals"), inputs, outputs)
    if "background" in bag:
        background = _restore_background(bag.section("background"), encoder, wide)
    shape = inputs.numbers, inputs.level_count, outputs
    nets = [_restore_net(net, shape) for net in bag.sections("nets")]
    numbers = {name: scores.number(name) for name in scores.fields}
    curves = [curve.tolist() for curve in bag.vectors("validation_errors", empty=True)]
    return Bag(inputs, nets, target, numbers, curves, intervals, background)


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
    is_skewed = target.array("is_skewed", None, of=bool)
    names = "offset", "unit", "low", "high"
    restored = RealTarget(is_skewed, *(_finite(target, name, len(is_skewed)) for name in names))
    if not (restored.unit > 0).all():
        target.refuse("unit", "above 0")
    return restored


def _finite(section: Section, name: str, *shape: int | None, of: Any = float) -> Array:
    array = section.array(name, *shape, of=of, empty=True)
    if not np.isfinite(array).all():
        section.refuse(name, "finite")
    return array


def _describe_intervals(intervals: Intervals) -> dict[str, Any]:
    targets = [vars(own) | {"bins": describe_bins(own.bins)} for own in intervals.targets]
    return {"nets": [*map(_describe_net, intervals.nets)] or None, "targets": targets}


def _restore_intervals(intervals: Section, inputs: Inputs, targets: int) -> Intervals:
    shape = inputs.numbers + targets, inputs.level_count, len(LEVELS) * targets
    nets = intervals.sections("nets") if "nets" in intervals else []
    calibrations = [*map(_restore_calibration, intervals.sections("targets", targets))]
    return Intervals([_restore_net(net, shape) for net in nets], calibrations)


def _restore_calibration(own: Section) -> Calibration:
    edges = _finite(own, "edges", None)
    return Calibration(
        restore_bins(own.section("bins")),
        _finite(own, "usual_error", 2),
        edges,
        own.vectors("scores", len(edges) + 1),
        own.number("floor"),
        _finite(own, "widening", 2),
    )


def _restore_background(background: Section, encoder: Encoder, wide: Wide | None) -> Cells:
    positions = background.array("positions", None, max(1, len(encoder.bins)), of=np.float32)
    if not ((positions >= 0) & (positions <= BINS)).all():
        background.refuse("positions", "positions among the bins")
    texts = sum(column.vocabulary is not None for column in encoder.columns.values())
    scores = texts * len(wide.bins) if wide else 0
    return Cells(
        positions,
        background.array("codes", len(positions), len(encoder.levels), of=np.int32),
        _finite(background, "text_scores", len(positions), scores, of=np.float32),
    )


def _describe_net(net: Net) -> dict[str, Any]:
    return {"graph": graph.describe(net.graph), "weights": net.parameters}


def _restore_net(net: Section, wanted: tuple[int, int, int]) -> Net:
    parameters = graph.restore_parameters(net.section("weights"), of=np.float32)
    restored = graph.restore(net.sections("graph"), parameters)
    levels = next((node.shape[1] for node in restored.nodes if node.kind == "levels"), 0)
    if (restored.inputs, levels, restored.outputs) != wanted:
        net.refuse("graph", "from {} numbers and {} levels to {} outputs".format(*wanted))
    return Net(restored, {p.name: parameters[p.name] for p in restored.parameters})
