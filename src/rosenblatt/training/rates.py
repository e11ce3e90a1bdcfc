"""How the learning rate changes in the course of training."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array

_SMALLEST_ADAPTIVE = 1e-6


@dataclass
class LearningRate:
    """`constant`; `invscaling`, by the rows seen; `adaptive`, on a plateau; or `cosine`."""

    schedule: str
    initial: float
    power: float
    warmup: float
    """The share of a cosine schedule in which the rate rises from 0."""
    current: float

    def ahead(self, epochs: Array, rows_seen: int, rows_per_epoch: int) -> Array | float:
        """The rates of the batches that come after so many more epochs."""
        if self.schedule != "invscaling":
            return self.current
        later = self._falling(rows_seen + np.floor(epochs) * rows_per_epoch)
        return np.where(epochs < 1, self.current, later)

    def cosine(self, done: Array) -> Array:
        """The rates when these shares of all training are done."""
        falling = 0.5 + 0.5 * np.cos(np.pi * (done - self.warmup) / (1 - self.warmup))
        rising = done / self.warmup if self.warmup else falling
        return self.initial * np.where(done < self.warmup, rising, falling)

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
