"""How the learning rate changes from epoch to epoch."""

from dataclasses import dataclass

import numpy as np

from ..engine.network import Array

_SMALLEST_ADAPTIVE = 1e-6


@dataclass
class LearningRate:
    """`constant`; `invscaling`, which falls with the rows seen; or `adaptive`, on a plateau."""

    schedule: str
    initial: float
    power: float
    current: float

    def ahead(self, epochs: Array, rows_seen: int, rows_per_epoch: int) -> Array | float:
        """The rates of the batches that come after so many more epochs."""
        if self.schedule != "invscaling":
            return self.current
        later = self._falling(rows_seen + np.floor(epochs) * rows_per_epoch)
        return np.where(epochs < 1, self.current, later)

    def end_epoch(self, rows_seen: int) -> None:
        if self.schedule == "invscaling":
            self.current = float(self._falling(rows_seen))

    def lower(self) -> bool:
        """Answer a plateau with a lower rate, if this schedule does and there is room."""
        if self.schedule != "adaptive" or self.current <= _SMALLEST_ADAPTIVE:
            return False
        self.current /= 5
        return True

    def _falling(self, rows_seen: Array | int) -> Array:
        return np.asarray(self.initial / (rows_seen + 1.0) ** self.power)
