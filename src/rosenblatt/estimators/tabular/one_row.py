"""Predict single rows, as a server gets them, in buffers that are used again and again."""

from typing import Any

import numpy as np

from ...arrays import Array
from ...tables.encoding import Encoded
from ...tables.row import RowEncoder
from .bag import Bag
from .fitted import FittedTable, bag_numbers


class RowPredictor:
    def __init__(self, table: FittedTable) -> None:
        self._table, self._encoder = table, RowEncoder(table.encoder)
        self._bags: dict[int, _PreparedBag] = {}

    def mean(self, record: Any, allow_unseen: bool, within_range: bool) -> Array | None:
        """Return what `Bag.mean` would, or None if the row needs the way of whole tables."""
        row, table = self._encoder, self._table
        if type(record) is not dict or not row.encode(record, allow_unseen):
            return None
        if within_range and row.is_beyond_range:
            return None
        number = 0 if len(table.bags) == 1 else int(bag_numbers(table.known, row.encoded)[0])
        if number not in self._bags:
            self._bags[number] = _PreparedBag(table.bags[number], row.encoded)
        return self._bags[number].mean()


class _PreparedBag:
    def __init__(self, bag: Bag, encoded: Encoded) -> None:
        self._bag, self._encoded = bag, encoded
        self._positions = bag.inputs.positions(encoded)
        self._levels = bag.inputs.levels(encoded)
        self._levels.indices = self._levels.indices.astype(np.int32)
        self._sums = np.empty((len(bag.nets), 1, bag.nets[0].graph.outputs), np.float32)
        self._runs = [
            net.prepared(self._positions, self._levels, out)
            for net, out in zip(bag.nets, self._sums)
        ]
        self._lookups = [*zip(*(part.tolist() for part in bag.inputs.lookups))]

    def mean(self) -> Array:
        inputs = self._bag.inputs
        if not inputs.keeps_positions:
            self._positions[:] = inputs.positions(self._encoded)
        if self._lookups:
            # For one row, Python is quicker than the NumPy of `Inputs.levels`.
            own = self._encoded.codes[0].tolist()
            codes = [first + own[j] if 0 <= own[j] < n else -1 for j, n, first in self._lookups]
            self._levels.data[:] = 1
            if -1 in codes:
                self._levels.data[:] = [code >= 0 for code in codes]
                codes = [max(code, 0) for code in codes]
            self._levels.indices[:] = codes
        for run in self._runs:
            run()
        # Unlike `sum`, this adds in the order of `Bag.mean`, and so gives the same bits.
        total = np.add.accumulate(self._bag.target.predictions(self._sums))[-1]
        return np.asarray(total / len(self._runs))
