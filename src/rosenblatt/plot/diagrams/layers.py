"""A network as layers of units: condensed, with shared nodes, or unfolded into copies."""

from dataclasses import replace
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch

from ..canvas import Drawing
from ..docstrings import documented
from .architecture import DrawnLayer, DrawnUnit, layers_of
from .sketch import GREY, Point, Sketch, xy

_LABEL_BACKING = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0}


class Outlet(NamedTuple):
    """Where edges leave a unit, or leave the constant 1 if `unit` is `None`."""

    at: Point
    unit: DrawnUnit | None


def _column(sketch: Sketch, layer: DrawnLayer, centre: Point, has_constant: bool) -> list[Outlet]:
    """Return a place for the constant and for each unit, from the top down, and draw any "⋮"."""
    first_row = 1 if has_constant else 0
    top = centre + 0.5j * (first_row + len(layer.units) - 1)
    places = [Outlet(top, None)] if has_constant else []
    for row, unit in enumerate(layer.units, start=first_row):
        if unit is None:
            sketch.label(top - 1j * row + (0.44 if layer.is_activated else 0), "⋮", 0.42)
        else:
            places.append(Outlet(top - 1j * row, unit))
    return places


def draw_inputs(sketch: Sketch, layer: DrawnLayer, centre: Point) -> list[Outlet]:
    outlets = _column(sketch, layer, centre, has_constant=True)
    for at, unit in outlets:
        sketch.dot(at)
        sketch.label(at - 0.2, "1" if unit is None else f"$x_{{{unit.name}}}$", ha="right")
    sketch.label(centre - 0.6, "")  # Keeps room for the names, which lie left of their anchors.
    return outlets


def draw_layer(
    sketch: Sketch, layer: DrawnLayer, centre: Point, sources: list[Outlet], is_last: bool
) -> list[Outlet]:
    """Draw a layer and the edges into it."""
    outlets = []
    if layer.follows_gap:
        sketch.slashes(complex((max(s.at.real for s in sources) + centre.real) / 2, centre.imag))
    for at, unit in _column(sketch, layer, centre, has_constant=not is_last):
        if unit is None:
            outlets.append(Outlet(at + (0.44 if layer.is_activated else 0), None))
            sketch.dot(outlets[-1].at)
            sketch.label(outlets[-1].at - 0.25, "1")
            continue
        for source in sources:
            run = at - source.at
            if layer.follows_gap:
                sketch.edge(source.at, source.at + 0.2 * run)
                sketch.edge(at - 0.2 * run, at)
            else:
                sketch.edge(source.at, at, layer.weight(source.unit, unit))
        name = unit.name if unit.name.isdigit() else f"${unit.name}$"
        outlets.append(Outlet(sketch.unit(at, name if layer.is_activated else None), unit))
    return outlets


def name_edges(sketch: Sketch, sources: list[Outlet], end: Point, layer: DrawnLayer | None) -> None:
    """Write w_0, w_1, … on the edges into one sum, or the weights of `layer` if it has any."""
    for at, unit in sources:
        weight = None if layer is None else layer.weight(unit, DrawnUnit(0, ""))
        symbol = f"$w_{{{0 if unit is None else unit.name}}}$"
        text = symbol if weight is None else f"{weight:.3g}".replace("-", "−")
        sketch.label(at + 0.36 * (end - at), text, 0.28, bbox=_LABEL_BACKING)


def _draw_output(
    sketch: Sketch, layers: list[DrawnLayer], x: float, sources: list[Outlet], whole: str
) -> None:
    """Draw the last layer, and the brackets over everything."""
    outlets = draw_layer(sketch, layers[-1], x, sources, is_last=True)
    if len(outlets) == 1 and not layers[-1].follows_gap:
        name_edges(sketch, sources, x, None)
    for at, _ in outlets:
        sketch.arrow(at, at + 0.8)
    if len(layers) > 2:
        sketch.bracket(-0.6, max(at.real for at, _ in sources), "feature transformations")
    sketch.bracket(-0.6, outlets[0].at.real + 0.8, whole)


@documented
def condensed_diagram(network: Any, *, max_units: int = 7, ax: Axes | None = None) -> Drawing:
    """Draw the layered picture of a network, each edge red if positive and blue if negative.

    Parameters
    ----------
    $network
    $max_units
    $ax

    Returns
    -------
    dict
        The "edges" (pass them to ``colorbar``), "dots", "sums", "activations", "matrices",
        "strokes" and "labels".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> len(condensed_diagram([2, 3, 1])["edges"].get_segments())
    13
    >>> plt.close()
    """
    layers = layers_of(network, max_units)
    sketch = Sketch()
    tallest = max(len(layer.units) for layer in layers) + 1
    stride = max(3.0, 0.5 * tallest)
    outlets = draw_inputs(sketch, layers[0], 0)
    for depth, layer in enumerate(layers[1:], start=1):
        is_last = layer is layers[-1]
        if not is_last or len(layer.units) > 1:
            middle = (outlets[-1].at.real + depth * stride) / 2
            sketch.matrix(complex(middle, tallest / 2 + 0.2), rf"$\mathbf{{W}}_{{{layer.name}}}$")
        if not is_last:
            outlets = draw_layer(sketch, layer, depth * stride, outlets, is_last)
    _draw_output(sketch, layers, (len(layers) - 1) * stride, outlets, "model")
    return sketch.finish(ax)


@documented
def unfolded_diagram(
    network: Any, *, unit: bool = False, max_units: int = 4, ax: Axes | None = None
) -> Drawing:
    """Draw each unit of the last hidden layer in a grey blob, with a copy of all that feeds it.

    Parameters
    ----------
    $network
    unit : bool, default=False
        Whether the final sum is activated, which makes the whole one unit of a deeper layer.
    $max_units
    $ax

    Returns
    -------
    dict
        As `condensed_diagram`, with the blobs as "backdrops".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> len(unfolded_diagram([2, 3, 1])["backdrops"].get_paths())
    3
    >>> plt.close()
    """
    layers = layers_of(network, max_units)
    sketch = Sketch()
    stride = 2.6
    if len(layers) < 3:
        raise ValueError("There is no hidden layer to unfold. Use neuron_diagram for a perceptron.")
    # Every blob repeats the layers that feed it, so a deep network shows fewer of their units.
    *feeders, last_hidden, output = layers_of(network, max_units if len(layers) == 3 else 3)
    last_hidden = replace(last_hidden, units=layers[-2].units)
    output = replace(layers[-1], is_activated=unit or output.is_activated)
    height, end = max(len(layer.units) for layer in feeders) + 0.9, len(feeders) * stride

    room = [0.7 if shown is None else height + 0.2 for shown in last_hidden.units]
    top = (sum(room) + 0.7) / 2
    sources = [Outlet(complex(end + 0.78, top - 0.3), None)]
    sketch.dot(sources[0].at)
    sketch.label(sources[0].at - 0.25, "1")
    for row, shown in enumerate(last_hidden.units):
        middle = 1j * (top - 0.7 - sum(room[:row]) - room[row] / 2)
        if shown is None:
            sketch.label(middle + end / 2, "⋮", 0.42)
            continue
        corner, rounded = xy(middle - 0.95 - 0.5j * height), "round,pad=0,rounding_size=0.7"
        sketch.shape("backdrops", FancyBboxPatch(corner, end + 2, height, rounded, facecolor=GREY))
        outlets = draw_inputs(sketch, feeders[0], middle)
        for depth, layer in enumerate(feeders[1:], start=1):
            outlets = draw_layer(sketch, layer, middle + depth * stride, outlets, is_last=False)
        alone = replace(last_hidden, units=[shown])
        sources += draw_layer(sketch, alone, middle + end, outlets, is_last=True)
    _draw_output(sketch, [*layers[:-1], output], end + 4, sources, "unit" if unit else "model")
    return sketch.finish(ax)
