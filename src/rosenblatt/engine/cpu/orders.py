"""The order in which epochs visit the rows."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ...arrays import Array
from . import target
from .kernel import Setup
from .kernels.shuffle import WORDS, shuffle
from .views import View


class Orders:
    """Holds the orders of a few epochs, end to end. Each is a shuffle of the one before."""

    def __init__(self, rows: Array, epochs: int, random: np.random.RandomState | None) -> None:
        self._table = np.tile(rows.astype(np.int64, copy=False), (epochs, 1))
        self.flat: Array = self._table.reshape(-1)
        self._random = random
        self._latest = 0
        self._bases = None
        generator = None if random is None else random._bit_generator
        if type(generator) is np.random.MT19937 and len(rows) <= 2**32:
            # The kernel advances the generator in place: `get_state` takes longer than an epoch.
            self._work = np.zeros((2, WORDS), np.uint32)
            self._generator = generator
            state = self._generator.ctypes.state_address
            addresses = [self._table.ctypes.data, state, self._work.ctypes.data]
            self._bases = np.array(addresses, np.uintp)

    def advance(self, epochs: int) -> None:
        """Put the next `epochs` orders at the start of `flat`."""
        if self._random is None:
            return
        previous, self._latest = self._latest, epochs - 1
        if self._bases is None:
            for epoch in range(epochs):
                self._table[epoch] = self._table[epoch - 1 if epoch else previous]
                self._random.shuffle(self._table[epoch])
        else:
            run = _shuffler(target.host(), *self._table.shape, epochs, previous)
            with self._generator.lock:
                run(self._bases.ctypes.data)


@lru_cache(maxsize=64)
def _shuffler(
    processor: target.Target, capacity: int, size: int, epochs: int, previous: int
) -> Callable[[int], None]:
    table = View(0, "i64", capacity, size, size)
    return shuffle(
        Setup(processor, "double"),
        orders=table.part(range(epochs), range(size)),
        previous=table.part(range(previous, previous + 1), range(size)),
        state=View(1, "i32", 1, WORDS + 1, 0),
        work=View(2, "i32", 2, WORDS, WORDS),
    ).run
