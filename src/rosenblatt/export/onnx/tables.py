"""A table's model as a graph. Every bag predicts every row, and each row then takes its own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...estimators.tabular.bag import Bag, Inputs
from ...estimators.tabular.fitted import FittedTable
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


def values(graph: Graph, fitted: FittedTable) -> Any:
    table = columns.encode(graph, fitted.encoder, ["prediction"])
    # The rows that leave a column's range go through the nets twice: as they are, and mirrored.
    beyond, mirrored = table.mirrored(fitted.encoder.reaches())
    both = columns.positions(table.numbers.then("Concat", mirrored, axis=0), table.bins)
    codes, rows = table.codes, table.numbers.then("Shape", end=1)
    if codes is not None:
        codes = codes.then("Concat", codes.then("Gather", beyond), axis=0)

    def predict(bag: Bag) -> Real:
        target = bag.target
        assert isinstance(target, RealTarget)
        links = [own.astype(float).then("Min", 80.0) for own in _sums(bag, both, codes)]
        each: list[Real] = [
            target.offset + target.unit * x.through(target.loss.link) for x in links
        ]
        means = _mean([np.clip(own, target.low, target.high) for own in each])
        own = means.then("Slice", [0], rows)
        inside = means.then("Slice", rows, means.then("Shape", end=1))
        rise = own - own.then("ScatterND", beyond.then("Unsqueeze", [1]), inside)
        return np.clip(own + rise, target.low, target.high)

    return _routed(fitted, table, both.then("Slice", [0], rows), predict).then("Squeeze", [1])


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
    inputs = bag.inputs
    if not inputs.keeps_positions:
        positions = positions * inputs.factors
    if inputs.wide is not None:
        positions = positions.then("Concat", *_wide_positions(inputs.wide, codes), axis=1)
    own = _codes(inputs, codes) if inputs.level_count else None
    return [network.run(net.graph, net.parameters, positions, own) for net in bag.nets]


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
