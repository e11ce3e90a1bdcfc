"""Standardisation that is part of a training step, and that a network's weights can absorb."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array


class Scaling(NamedTuple):
    """The units that a network trains in. Each field has a float64 for each input or output.

    The network sees `(x - input_centres) / input_spreads`. Its last sums z stand for
    `output_centres + output_spreads * z`, and each output's loss is divided by its `loss_units`.
    """

    input_centres: Array
    input_spreads: Array
    output_centres: Array
    output_spreads: Array
    loss_units: Array


def to_callers_units(scaling: Scaling | None, parameters: Sequence[Array]) -> list[Array]:
    """Return parameters that compute the same function from and to unscaled data."""
    result = list(parameters)
    if scaling is None:
        return result
    dtype = result[0].dtype
    with np.errstate(all="ignore"):  # Weights that have diverged are reported elsewhere.
        result[-2] = result[-2] * scaling.output_spreads
        result[-1] = result[-1] * scaling.output_spreads + scaling.output_centres
        # The bias makes up for the weights as they are rounded, or a large centre would magnify
        # their rounding error.
        result[0] = (result[0] / scaling.input_spreads[:, None]).astype(dtype, copy=False)
        result[1] = result[1] - scaling.input_centres @ result[0]
        return [array.astype(dtype, copy=False) for array in result]


def to_training_units(scaling: Scaling | None, parameters: Sequence[Array]) -> list[Array]:
    """Undo `to_callers_units`."""
    result = list(parameters)
    if scaling is None:
        return result
    dtype = result[0].dtype
    with np.errstate(all="ignore"):
        result[1] = result[1] + scaling.input_centres @ result[0]
        result[0] = result[0] * scaling.input_spreads[:, None]
        result[-1] = (result[-1] - scaling.output_centres) / scaling.output_spreads
        result[-2] = result[-2] / scaling.output_spreads
        return [array.astype(dtype, copy=False) for array in result]
