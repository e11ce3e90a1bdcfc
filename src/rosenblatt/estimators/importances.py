"""How much each column of a table matters to a bag of nets."""

from collections.abc import Sequence

import numpy as np

from ..engine.network import Array
from ..engine.trainer import Data
from ..formulas.losses import Loss
from ..tables.encoding import Encoded, Encoder
from ..training.table_net import Net, squared_errors

_ROWS = 1200
"""Held-out rows, of all nets together."""
_CELLS_AT_ONCE = 2**20


def by_shuffling(
    encoder: Encoder,
    loss: Loss,
    pairs: Sequence[tuple[Net, Data]],
    encoded: Encoded,
    random: np.random.RandomState,
) -> Array:
    """How much worse held-out rows are predicted when a column is shuffled, as shares."""
    # The first version of the rows is intact, and each of the others has one column shuffled.
    versions = [[slice(0), slice(0)], *(places for _, _, *places in encoder.places())]
    errors = np.zeros(len(versions))
    for net, data in pairs:
        rows = random.permutation(data.rows)[: _ROWS // len(pairs)]
        own, others = ([part[order] for part in encoded] for order in (rows, np.roll(rows, 1)))
        weights = np.ones(len(rows)) if data.sample_weight is None else data.sample_weight[rows]
        at_once = max(1, _CELLS_AT_ONCE // (len(rows) * len(versions)))
        for start in range(0, len(versions), at_once):
            some = versions[start : start + at_once]
            parts = [np.tile(part, (len(some), 1, 1)) for part in own]
            for i, places in enumerate(some):
                for part, other, place in zip(parts, others, places):
                    part[i, :, place] = other[:, place]
            mixed = Encoded(*(np.concatenate(part) for part in parts))
            sums = net.sums(mixed.positions, mixed.levels(encoder.level_count))
            each = squared_errors(loss, sums, np.tile(data.y[rows], len(some)))
            errors[start : start + at_once] += (each.reshape(len(some), -1) * weights).sum(axis=1)
    gains = (errors[1:] - errors[0]).clip(0)
    return np.asarray(gains / (gains.sum() or 1))
