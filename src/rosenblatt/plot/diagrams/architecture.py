"""Which layers and units of a network a diagram has room for."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from ..canvas import Array
from ..subjects import final_step, is_book_autoencoder, is_estimator, matrices

_MAX_LAYERS = 8


@dataclass(frozen=True)
class DrawnUnit:
    index: int
    name: str


@dataclass(frozen=True)
class DrawnLayer:
    """A column of a diagram. The first is the input; `None` among the units is a "⋮"."""

    name: str
    units: list[DrawnUnit | None]
    is_activated: bool
    weights: Array | None
    follows_gap: bool = False

    def weight(self, source: DrawnUnit | None, target: DrawnUnit) -> float | None:
        """Return the weight from a unit of the layer before, or from the constant if `None`."""
        if self.weights is None or self.follows_gap:
            return None
        return float(self.weights[0 if source is None else source.index + 1, target.index])


def layers_of(network: Any, max_units: int) -> list[DrawnLayer]:
    """Read an estimator, book weights or a list of sizes."""
    if max_units < 3:
        raise ValueError(f'max_units must be at least 3, to leave room for "⋮", not {max_units}.')
    is_sizes = isinstance(network, list | tuple) and all(
        isinstance(size, Integral | str) or size is ... for size in network
    )
    layers = _from_sizes(list(network), max_units) if is_sizes else _from_model(network, max_units)
    if len(layers) > _MAX_LAYERS:
        layers = [*layers[:4], replace(layers[-3], follows_gap=True), *layers[-2:]]
    return layers


def _from_sizes(sizes: list[Any], max_units: int) -> list[DrawnLayer]:
    widths = [size for size in sizes if size is not ...]
    gap = sizes.index(...) if ... in sizes else len(sizes)
    is_valid = len(widths) >= 2 and all(isinstance(width, str) or width > 0 for width in widths)
    if not is_valid or sizes.count(...) > 1 or ... in (sizes[0], sizes[-1]):
        raise ValueError(
            f"Layer sizes are positive and run from input to output, with at most one ... "
            f"between them, like [2, 10, 1]; got {sizes}."
        )
    last = len(widths) - 1
    return [
        DrawnLayer(
            name=str(depth) if depth < gap else _counted_from_L(depth - last + 1),
            units=_shown(width, max_units),
            is_activated=0 < depth < last,
            weights=None,
            follows_gap=depth == gap,
        )
        for depth, width in enumerate(widths)
    ]


def _counted_from_L(offset: int) -> str:
    return f"L{offset:+}" if offset else "L"


def _from_model(model: Any, max_units: int) -> list[DrawnLayer]:
    weights = matrices(model)
    linear = {0, len(weights)}
    if is_book_autoencoder(model):
        linear.add(len(matrices(model[0])))
    elif is_estimator(model) and hasattr(final_step(model), "inverse_transform"):
        linear.add(len(weights) // 2)
    elif len(weights) == 1 and hasattr(model, "classes_"):
        linear = {0}  # A perceptron ends in its step.
    widths = [len(weights[0]) - 1, *(matrix.shape[1] for matrix in weights)]
    return [
        DrawnLayer(str(depth), _shown(width, max_units), depth not in linear, matrix)
        for depth, (width, matrix) in enumerate(zip(widths, [None, *weights]))
    ]


def _shown(width: int | str, max_units: int) -> list[DrawnUnit | None]:
    if isinstance(width, str):
        return [*_shown(min(2, max_units - 2), max_units), None, DrawnUnit(-1, width)]
    if width <= max_units:
        return [DrawnUnit(index, str(index + 1)) for index in range(width)]
    return [*_shown(max_units - 2, max_units), None, DrawnUnit(width - 1, str(width))]
