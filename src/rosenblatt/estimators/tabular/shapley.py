"""Shapley values of a table's columns, by sampling orders in which they join (Castro, 2009).

A walk starts at a row of the background, and takes over the explained row's columns one at a time.
Each column is credited with the change that it makes. The changes add up along every walk, so the
values add up to the prediction however few the walks are.
"""

import math

import numpy as np

from ...arrays import Array
from ...tables.encoding import Encoded, Encoder
from ...training.table_net import Net
from .background import Cells
from .bag import Bag
from .fitted import FittedTable
from .splits import sample_of

_WORK = 6e7
"""The multiply-adds to spend on a row, as far as these limits on the pairs of walks allow."""
_FEWEST_PAIRS, _MOST_PAIRS = 64, 512
_MOST_GIVEN = 1024
"""The most rows to use of a background that the user gives."""
_CELLS_AT_ONCE = 2**18


def explain(
    table: FittedTable,
    encoded: Encoded,
    background: Encoded | None,
    n_jobs: int | None,
    like: Encoded | None = None,
) -> tuple[Array, Array]:
    """Return the values, by row, column and output, and each row's base values.

    Each row is explained by its own bag, or by that of a row in `like`.
    """
    count, outputs = len(encoded.codes), table.bags[0].nets[0].graph.outputs
    values = np.empty((count, len(table.encoder.columns), outputs))
    bases = np.empty((count, outputs))
    if background is not None:
        background = background.take(sample_of(np.arange(len(background.codes)), _MOST_GIVEN))
    for bag, rows in table.routes(encoded if like is None else like):
        starts = bag.background if background is None else Cells.of(background, bag.inputs.wide)
        if starts is None:
            raise ValueError(
                "This model was saved before models could explain themselves. Fit it again, or "
                "pass typical rows to compare with, as in explain(X, background=X_train)."
            )
        explainer = _Explainer(table.encoder, bag, starts, background is not None, n_jobs)
        values[rows], bases[rows] = explainer.values(encoded.take(rows)), explainer.base_values
    return values, bases


class _Explainer:
    def __init__(
        self, encoder: Encoder, bag: Bag, background: Cells, is_given: bool, n_jobs: int | None
    ) -> None:
        self._bag, self._n_jobs = bag, n_jobs
        self._columns = len(encoder.columns)
        owners = _owners(encoder, len(bag.inputs.wide.bins) if bag.inputs.wide else 0)
        self._players = np.unique(np.concatenate(owners))
        self._owners = [self._players.searchsorted(own) for own in owners]

        work = 2 * len(self._players) * bag.nets[0].graph.weight_count
        pairs = min(max(2 ** math.floor(math.log2(_WORK / work)), _FEWEST_PAIRS), _MOST_PAIRS)
        size = len(background.codes)
        if is_given or pairs > size:  # Made-up rows are so ordered that the first few will do.
            pairs = size * math.ceil(pairs / size)
        turns = np.random.default_rng(0).random((pairs, len(self._players))).argsort(axis=1)
        # With its reverse, an order shares the interaction of two columns exactly between them.
        self._turns = np.vstack([turns, len(self._players) - 1 - turns])
        self._starts = background.take(np.tile(np.arange(pairs) % size, 2))
        # Each pair of walks takes one net, since more walks are worth more than the whole bag.
        parts = np.array_split(np.arange(pairs), len(bag.nets))
        self._walks = [np.append(part, part + pairs) for part in parts]
        self._firsts = [
            self._predict(net, self._starts.take(walks))
            for net, walks in zip(bag.nets, self._walks)
        ]
        self.base_values: Array = np.mean([own.mean(axis=0) for own in self._firsts], axis=0)

    def values(self, encoded: Encoded) -> Array:
        """Return an array of rows, columns and outputs."""
        cells, outputs = Cells.of(encoded, self._bag.inputs.wide), len(self.base_values)
        values = np.zeros((len(cells.codes), self._columns, outputs))
        steps = len(self._walks[0]) * len(self._players)
        size = max(1, _CELLS_AT_ONCE // (steps * (len(self._players) + outputs)))
        for start in range(0, len(values), size):
            block = slice(start, start + size)
            each = (self._credits(cells.take(block), i) for i in range(len(self._walks)))
            values[block, self._players] = sum(each) / len(self._walks)
        return values

    def _credits(self, cells: Cells, number: int) -> Array:
        """Return the mean change that each column makes, over the walks of one net."""
        net, steps = self._bag.nets[number], np.arange(1, len(self._players))
        rows, last = len(cells.codes), self._predict(net, cells)[:, None, None]
        size = max(1, _CELLS_AT_ONCE // (rows * len(self._players) ** 2))
        credits = np.zeros((rows, len(self._players), last.shape[-1]))
        for start in range(0, len(self._walks[number]), size):
            walks = self._walks[number][start : start + size]
            turns, mixed = self._turns[walks], []
            for own, starts, owners in zip(cells, self._starts, self._owners):
                has_joined = turns[:, None, owners] < steps[:, None]
                part = np.where(has_joined, own[:, None, None], starts[walks, None])
                mixed.append(part.reshape(rows * len(walks) * len(steps), own.shape[1]))
            path = np.empty((rows, len(walks), len(steps) + 2, last.shape[-1]))
            path[:, :, 0], path[:, :, -1:] = self._firsts[number][start : start + size], last
            if len(steps):
                path[:, :, 1:-1] = self._predict(net, Cells(*mixed)).reshape(path[:, :, 1:-1].shape)
            changes = np.diff(path, axis=2)
            credits += changes[:, np.arange(len(walks))[:, None], turns].sum(axis=1)
        return credits / len(self._walks[number])

    def _predict(self, net: Net, cells: Cells) -> Array:
        inputs, count = self._bag.inputs, len(cells.codes)
        encoded, texts = Encoded(cells.positions, cells.codes, [], np.zeros(count)), []
        if inputs.wide is not None and cells.text_scores.size:
            texts = [*cells.text_scores.reshape(count, -1, len(inputs.wide.bins)).swapaxes(0, 1)]
        sums = net.sums(
            inputs.positions(encoded, texts), inputs.levels(encoded), None, self._n_jobs
        )
        return self._bag.target.predictions(sums)


def _owners(encoder: Encoder, scores: int) -> list[Array]:
    """Return, for each part of `Cells`, the column that each of its places comes from."""
    blank, texts = encoder.blank(0), []
    positions, codes = (np.zeros(part.shape[1], np.intp) for part in blank[:2])
    for i, (_, column, numbers, code) in enumerate(encoder.places()):
        positions[numbers], codes[code] = i, i
        if column.vocabulary is not None:
            texts += [i] * scores
    return [positions, codes, np.array(texts, np.intp)]
