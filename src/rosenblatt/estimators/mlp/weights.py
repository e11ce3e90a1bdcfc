"""A network's parameters as users see them: drawn at first, and later theirs to edit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from ...arrays import Array
from ...engine.network import Network


def glorot(
    network: Network, logistic: Sequence[bool], random: np.random.RandomState, dtype: np.dtype[Any]
) -> list[Array]:
    """Uniform weights and biases (Glorot and Bengio, 2010), drawn in scikit-learn's order."""
    parameters: list[Array] = []
    for (inputs, units, _), is_logistic in zip(network.layers, logistic, strict=True):
        bound = np.sqrt((2 if is_logistic else 6) / (inputs + units))
        for shape in [(inputs, units), (units,)]:
            parameters.append(random.uniform(-bound, bound, shape).astype(dtype, copy=False))
    return parameters


def interleaved(coefs: Sequence[Any], intercepts: Sequence[Any], inputs: int | None) -> list[Array]:
    """Return the engine's list of parameters, having checked that they fit together."""
    if not len(coefs) == len(intercepts) > 0:
        raise ValueError(
            f"coefs_ has {len(coefs)} arrays and intercepts_ has {len(intercepts)}. "
            "Each needs one for every layer."
        )
    parameters: list[Array] = []
    for i, (weights, bias) in enumerate(zip(map(_dense, coefs), map(np.asarray, intercepts))):
        if weights.ndim != 2 or not weights.size or inputs not in (None, len(weights)):
            raise ValueError(
                f"coefs_[{i}] has shape {weights.shape}, but must be a matrix with a row for each "
                f"of the layer's {inputs} inputs."
            )
        inputs = weights.shape[1]
        if bias.shape not in [(), (1,), (inputs,), (1, inputs)]:
            raise ValueError(
                f"intercepts_[{i}] has shape {bias.shape}, but coefs_[{i}] needs ({inputs},)."
            )
        parameters += (
            weights,
            bias.reshape(-1) if bias.size == inputs else np.repeat(bias, weights.shape[1]),
        )
    return parameters


def are_updatable(coefs: Sequence[Any], intercepts: Sequence[Any], dtype: Any) -> bool:
    """Whether training in `dtype` can write its results into these very arrays."""
    arrays = [*coefs, *intercepts]
    return (
        len({*map(id, arrays)}) == len(arrays) > 0
        and all(type(a) is np.ndarray and a.dtype == dtype and a.flags.carray for a in arrays)
        and all(bias.shape == matrix.shape[1:] for matrix, bias in zip(coefs, intercepts))
    )


def _dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if scipy.sparse.issparse(matrix) else matrix)


def widths_of(parameters: Sequence[Array]) -> list[int]:
    return [len(parameters[0]), *(len(bias) for bias in parameters[1::2])]
