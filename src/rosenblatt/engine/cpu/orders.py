"""The order in which epochs visit the rows."""

import numpy as np

from ..network import Array
from . import target
from .kernel import Setup
from .kernels.shuffle import WORDS, shuffle
from .views import View


class Orders:
    """Holds the orders of a few epochs, end to end. Each is a shuffle of the one before."""

    def __init__(self, rows: Array, epochs: int, random: np.random.RandomState | None) -> None:
        self._table = np.tile(rows.astype(np.int64, copy=False), (epochs, 1))
        self.flat: Array = self._table.reshape(-1)
        self._random, self._latest = random, 0
        self._state, self._work = np.zeros(WORDS + 1, np.uint32), np.zeros((2, WORDS), np.uint32)
        arrays = self._table, self._state, self._work
        self._bases = np.array([array.ctypes.data for array in arrays], np.uintp)

    def advance(self, epochs: int) -> None:
        """Put the next `epochs` orders at the start of `flat`."""
        if self._random is None:
            return
        capacity, size = self._table.shape
        table = View(0, "i64", capacity, size, size)
        orders = table.part(range(epochs), range(size))
        previous, self._latest = self._latest, epochs - 1
        state = self._random.get_state(legacy=False)
        if state["bit_generator"] != "MT19937" or size > 2**32 or state["state"]["pos"] < 0:
            for epoch in range(epochs):
                self._table[epoch] = self._table[epoch - 1 if epoch else previous]
                self._random.shuffle(self._table[epoch])
            return
        self._state[:WORDS], self._state[WORDS] = state["state"]["key"], state["state"]["pos"]
        shuffle(
            Setup(target.host(), "double"),
            orders=orders,
            previous=table.part(range(previous, previous + 1), range(size)),
            state=View(1, "i32", 1, WORDS + 1, 0),
            work=View(2, "i32", 2, WORDS, WORDS),
        ).bound_to(self._bases.ctypes.data)()
        *key, position = self._state.tolist()  # NumPy reads a list ten times faster than an array.
        self._random.set_state({**state, "state": {"key": key, "pos": position}})
