"""A table's model as a graph. Every bag predicts every row, and each row then takes its own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...estimators.tabular.bag import Bag, Inputs
from ...estimators.tabular.fitted import FittedTable
from ...estimators.tabular.intervals import LEVELS, ends_of
from ...estimators.tabular.targets import ClassTarget, RealTarget
from ...formulas.graph import Real
from ...tables import facts
from ...tables.wide import RADIX, Wide
from . import columns, network
from .columns import Table
from .graph import Graph, Value


def probabilities(graph: Graph, fitted: FittedTable) -> Any:
    table = columns.encode(graph, fitted.encoder, ["label", "probabilities"])
    positions = columns.positions(table.numbers, table.bins)

    def predict(bag: Bag) -> Real:
        assert isinstance(bag.target, ClassTarget)
        factor, sums = bag.target.inverse_temperature, _sums(bag, positions, table.codes)
        return _mean([(factor * own).astype(float).then("Softmax") for own in sums])

    return _routed(fitted, table, positions, predict)


def values(graph: Graph, fitted: FittedTable, coverage: float | None) -> dict[str, Any]:
    """Return the predictions, by row and target, and any intervals, with a last axis of two."""
    names = ["prediction", "interval"] if coverage is not None else ["prediction"]
    table = columns.encode(graph, fitted.encoder, names)
    # The rows that leave a column's range go through the nets twice: as they are, and mirrored.
    beyond, mirrored = table.mirrored(fitted.encoder.reaches())
    both = columns.positions(table.numbers.then("Concat", mirrored, axis=0), table.bins)
    codes, rows = table.codes, table.numbers.then("Shape", end=1)
    positions = both.then("Slice", [0], rows)
    if codes is not None:
        codes = codes.then("Concat", codes.then("Gather", beyond), axis=0)

    def predict(bag: Bag) -> Real:
        target = bag.target
        assert isinstance(target, RealTarget)
        capped: list[Real] = [
            own.astype(float).then("Min", 80.0) for own in _sums(bag, both, codes)
        ]
        if target.is_skewed.any():
            is_skewed: Real = graph.constant(target.is_skewed)
            capped = [np.where(is_skewed, np.exp(z), z) for z in capped]
        each = [target.offset + target.unit * x for x in capped]
        means = _mean([np.clip(own, target.low, target.high) for own in each])
        own = means.then("Slice", [0], rows)
        inside = means.then("Slice", rows, means.then("Shape", end=1))
        rise = own - own.then("ScatterND", beyond.then("Unsqueeze", [1]), inside)
        return np.clip(own + rise, target.low, target.high)

    centres = _routed(fitted, table, positions, predict)
    if coverage is None:
        return {"prediction": centres}
    horizons: Real = 0 * table.numbers.then("Gather", [0], axis=1)
    if (time := fitted.encoder.time) is not None:
        times, bins = table.numbers.then("Gather", [time], axis=1), table.bins[time]
        horizons = np.where(times > bins.high, (times - bins.high) / (bins.high - bins.low), 0)

    def bounds(bag: Bag) -> Real:
        return _bounds(bag, *_inputs(bag, positions, table.codes), centres, horizons, coverage)

    flat = _routed(fitted, table, positions, bounds)
    shape = [0, fitted.bags[0].nets[0].graph.outputs, 2]
    return {"prediction": centres, "interval": flat.then("Reshape", shape)}


def _bounds(
    bag: Bag,
    positions: Value,
    codes: Value | None,
    centres: Value,
    horizons: Value,
    coverage: float,
) -> Value:
    """Return the lower and the upper bound of each target, side by side."""
    intervals, sums = bag.intervals, None
    assert intervals is not None
    if intervals.nets:
        located = columns.positions(centres, [own.bins for own in intervals.targets])
        inputs = positions.then("Concat", located, axis=1)
        each = [network.run(net.graph, net.parameters, inputs, codes) for net in intervals.nets]
        sums = _mean([own.astype(float) for own in each])
    ends = []
    for j, own in enumerate(intervals.targets):
        centre, places = (
            centres.then("Gather", [j], axis=1),
            range(j * len(LEVELS), (j + 1) * len(LEVELS)),
        )
        spread = own.spread(centre, sums and [sums.then("Gather", [i], axis=1) for i in places])
        ends += [own.quantile(centre, spread, horizons, share) for share in ends_of(coverage)]
    return centres.graph.node("Concat", *ends, axis=1)


def _routed(
    fitted: FittedTable, table: Table, positions: Value, predict: Callable[[Bag], Real]
) -> Real:
    results = [*map(predict, fitted.bags)]
    if (known := fitted.known) is not None:
        whole: Real = (facts.STEPS * positions).then("Round").astype(np.int64)
        if table.codes is not None:
            whole = whole.then("Concat", table.codes + 1, axis=1)
        terms = whole.then("Gather", known.places, axis=1) * facts.factors(len(known.places))
        # Runtimes may add integers in ReduceSum as floats, which would round these.
        own = [terms.then("Gather", [j], axis=1) for j in range(len(known.places))]
        found: Real = columns.looked_up(sum(own[1:], own[0]), known.fingerprints)
        is_new = np.equal(found, len(known.fingerprints))
        results = [np.where(is_new, new, old) for old, new in zip(results[::2], results[1::2])]
    if (time := fitted.encoder.time) is None:
        return results[0]
    is_later = table.numbers.then("Gather", [time], axis=1) > table.bins[time].high
    return np.where(is_later, results[1], results[0])


def _sums(bag: Bag, positions: Value, codes: Real) -> list[Value]:
    inputs = _inputs(bag, positions, codes)
    return [network.run(net.graph, net.parameters, *inputs) for net in bag.nets]


def _inputs(bag: Bag, positions: Value, codes: Real) -> tuple[Value, Value | None]:
    inputs = bag.inputs
    if not inputs.keeps_positions:
        positions = positions * inputs.factors
    if inputs.wide is not None:
        positions = positions.then("Concat", *_wide_positions(inputs.wide, codes), axis=1)
    return positions, _codes(inputs, codes) if inputs.level_count else None


def _codes(inputs: Inputs, codes: Value) -> Real:
    places, counts, firsts = inputs.lookups
    own: Real = codes.then("Gather", places, axis=1)
    return np.where(np.logical_and(own > -1, own < counts), own + firsts, -1)


def _wide_positions(wide: Wide, codes: Value) -> tuple[Value, Value]:
    first, second = (codes.then("Gather", places, axis=1) + 1 for places in wide.terms.T)
    keys = first * RADIX + second + np.arange(len(wide.terms)) * RADIX**2
    places, graph = columns.looked_up(keys, wide.keys), codes.graph
    weights = graph.node("Gather", wide.weights, places).astype(float)
    scores = weights.then("ReduceSum", [1], keepdims=0)
    return graph.node("Gather", wide.commonness, places), columns.positions(scores, wide.bins)


def _mean(each: list[Real]) -> Real:
    return sum(each[1:], each[0]) / len(each)
