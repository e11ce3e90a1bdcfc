"""All that a fitted table model is, beyond its public attributes. Other packages see only this."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Array
from ...formulas import losses
from ...tables.encoding import Encoder
from ...training.table_net import Net, predictions

if TYPE_CHECKING:
    from .base import TabularEstimator


@dataclass(frozen=True)
class ClassTarget:
    inverse_temperature: float = 1
    """The factor on a net's sums that calibrates its probabilities."""

    @property
    def loss(self) -> losses.Loss:
        return losses.softmax_log_loss()

    def predictions(self, sums: Array) -> Array:
        return predictions(self.loss, self.inverse_temperature * sums)


@dataclass(frozen=True)
class RealTarget:
    """A net predicts `offset + unit * link(sum)`, kept between `low` and `high`."""

    is_skewed: bool
    """If so, the link is exp. The Poisson loss still estimates the mean, as log(y) would not."""
    offset: float
    unit: float
    low: float
    high: float
    residuals: Array
    """The sizes of the errors on held-out rows, as multiples of their `spread`, in rising order."""

    @property
    def loss(self) -> losses.Loss:
        return losses.regression("poisson" if self.is_skewed else "squared_error")

    def predictions(self, sums: Array) -> Array:
        values = self.offset + self.unit * predictions(self.loss, sums)[..., 0]
        return np.asarray(values.clip(self.low, self.high))

    def spread(self, values: Array) -> Array | float:
        """The errors of a skewed target grow with its size."""
        return values + 0.1 * self.unit if self.is_skewed else 1.0


@dataclass(frozen=True)
class FittedTable:
    encoder: Encoder
    nets: list[Net]
    target: ClassTarget | RealTarget

    @classmethod
    def of(cls, model: TabularEstimator) -> FittedTable:
        return cls(model._encoder, model._nets, model._target)

    def install(self, model: TabularEstimator) -> None:
        """Make a new model this fitted one."""
        model._encoder, model._nets, model._target = self.encoder, self.nets, self.target
        model.column_kinds_ = self.encoder.kinds()
        model.validation_curves_ = [net.validation_curve for net in self.nets]
