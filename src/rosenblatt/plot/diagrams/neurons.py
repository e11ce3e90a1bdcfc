"""One artificial neuron, and the cell that it is named after."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Polygon

from ..canvas import Drawing
from ..docstrings import documented
from .architecture import DrawnUnit, layers_of
from .layers import draw_inputs, name_edges
from .sketch import LIGHT_BLUE, Point, Sketch, xy


@documented
def neuron_diagram(
    network: Any = ("N", 1), *, symbol: str = "$a$", max_units: int = 5, ax: Axes | None = None
) -> Drawing:
    """Draw the first unit of a network: its inputs, weights, sum, activation and output.

    Parameters
    ----------
    $network
    symbol : str, default="$$a$$"
        What is written on the activation.
    $max_units
    $ax

    Returns
    -------
    dict
        The "edges", "dots", "sums", "activations", "strokes" and "labels".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> labels = neuron_diagram(np.array([3.0, 2.0, 0.5]), symbol="step")["labels"]
    >>> {"3", "2", "0.5", "step"} <= {label.get_text() for label in labels}
    True
    >>> plt.close()
    """
    inputs, first, *_ = layers_of(network, max_units)
    sketch = Sketch()
    sum_at = 3.6
    sources = draw_inputs(sketch, inputs, 0)
    for at, unit in sources:
        sketch.edge(at, sum_at, first.weight(unit, DrawnUnit(0, "")))
    name_edges(sketch, sources, sum_at, first)
    outlet = sketch.unit(sum_at, symbol)
    sketch.arrow(outlet, outlet + 1.6)
    below = -1j * (len(inputs.units) / 2 + 0.7)
    for x, text in [(0, "inputs"), (1.5, "weights"), (3.8, "sum, activation"), (5.8, "output")]:
        sketch.label(x + below, text, 0.25, color="0.3")
    sketch.label(6.1, "")  # Keeps room for the last caption.
    return sketch.finish(ax)


def _branch(sketch: Sketch, start: Point, growth: Point, forks: int) -> None:
    sketch.stroke(start, start + growth * (0.5 + 0.07j), start + growth)
    for turn in (0.45, -0.4) if forks else ():
        _branch(sketch, start + growth, growth * 0.62 * np.exp(1j * turn), forks - 1)


@documented
def biological_neuron(*, ax: Axes | None = None) -> Drawing:
    """Draw a nerve cell. Its dendrites, soma and axon match a unit's edges, sum and output.

    Parameters
    ----------
    $ax

    Returns
    -------
    dict
        The soma and its nucleus as "activations" and "sums", the fibres as "strokes", the "labels".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> [label.get_text() for label in biological_neuron()["labels"]]
    ['dendrites', 'soma', 'axon']
    >>> plt.close()
    """
    sketch = Sketch()
    # The soma is drawn out to a point wherever a fibre leaves it: five dendrites and the axon.
    roots = np.array([0, 1.5, 2.3, np.pi, 3.95, 4.8])
    angles = np.linspace(0, 2 * np.pi, 361)
    from_root = np.abs(np.angle(np.exp(1j * (angles[:, None] - roots)))).min(axis=1)
    soma = (0.52 + 0.4 * np.exp(-6 * from_root)) * np.exp(1j * angles)
    sketch.shape("activations", Polygon([xy(point) for point in soma], facecolor=LIGHT_BLUE))
    sketch.shape("sums", Circle((0, 0), 0.18))
    for direction in np.exp(1j * roots[1:]):
        _branch(sketch, 0.88 * direction, 0.62 * direction, forks=3)
    along = np.linspace(0, 1, 40)
    sketch.stroke(*(0.88 + 2.7 * along + 0.12j * np.sin(2 * np.pi * along) * along))
    _branch(sketch, 3.58, 0.45, forks=2)
    for x, text in [(-1.5, "dendrites"), (0.1, "soma"), (2.4, "axon")]:
        sketch.label(x - 2.7j, text, 0.25, color="0.3")
    return sketch.finish(ax)
