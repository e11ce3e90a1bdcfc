"""How much each column of a table matters to a bag of nets."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ...engine.trainer import Data
from ...formulas.losses import Loss
from ...tables.encoding import Encoded, Encoder
from ...training.table_net import Net, squared_errors

_ROWS = 1200
"""Held-out rows, of all nets together."""
_FEWEST_ROWS = 4
"""For each net, however short the time."""
_TRIALS = 100
"""Each trial passes over all columns, so a wider table's columns are first tried in groups."""
_CELLS_AT_ONCE = 2**20


def by_shuffling(
    encoder: Encoder,
    loss: Loss,
    pairs: Sequence[tuple[Net, Data]],
    encoded: Encoded,
    random: np.random.RandomState,
    most_predictions: float,
) -> Array:
    """How much worse held-out rows are predicted when a column is shuffled, as shares."""
    places = [places for _, _, *places in encoder.places()]
    trials = 1 + (len(places) if len(places) <= _TRIALS else 2 * _TRIALS)
    each = max(_FEWEST_ROWS, int(min(_ROWS, most_predictions / trials)) // len(pairs))
    samples = [random.permutation(data.rows)[:each] for _, data in pairs]

    def harm(groups: list[range]) -> Array:
        spans = [
            [slice(a.start, b.stop) for a, b in zip(places[group[0]], places[group[-1]])]
            for group in groups
        ]
        intact, *errors = sum(
            _errors(encoder, loss, net, data._replace(rows=rows), encoded, [[], *spans])
            for (net, data), rows in zip(pairs, samples)
        )  # type: ignore[misc]
        return np.asarray((np.array(errors) - intact).clip(0))

    columns = range(len(places))
    size = -(-len(columns) // _TRIALS)
    groups = [columns[start : start + size] for start in columns[::size]]
    found = harm(groups)
    gains = np.repeat(found / size, size)[: len(columns)]
    if size > 1:
        singles = [j for i in np.argsort(-found)[: max(1, _TRIALS // size)] for j in groups[i]]
        gains[singles] = harm([columns[j : j + 1] for j in singles])
    gains *= [column.is_used for column in encoder.columns.values()]
    return np.asarray(gains / (gains.sum() or 1))


def _errors(
    encoder: Encoder, loss: Loss, net: Net, data: Data, encoded: Encoded, trials: list[list[slice]]
) -> Array:
    """The error on the data's rows in each trial, which shuffles some positions and some codes."""
    rows = data.rows
    own, others = ([part[order] for part in encoded] for order in (rows, np.roll(rows, 1)))
    weights = 1 if data.sample_weight is None else data.sample_weight[rows]
    cells = sum(part.size for part in own) + len(rows) * net.graph.outputs
    at_once, errors = max(1, _CELLS_AT_ONCE // cells), []
    for start in range(0, len(trials), at_once):
        some = trials[start : start + at_once]
        parts = [np.tile(part, (len(some), 1, 1)) for part in own]
        for i, places in enumerate(some):
            for part, other, place in zip(parts, others, places):
                part[i, :, place] = other[:, place]
        mixed = Encoded(*(np.concatenate(part) for part in parts))
        sums = net.sums(mixed.positions, mixed.levels(encoder.level_count))
        each = squared_errors(loss, sums, np.tile(data.y[rows], len(some)))
        errors.append((each.reshape(len(some), -1) * weights).sum(axis=1))
    return np.concatenate(errors)
