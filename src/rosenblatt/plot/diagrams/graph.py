"""A network as a chain of operations on vectors and matrices."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Circle, RegularPolygon

from ..canvas import Drawing
from ..docstrings import documented
from .architecture import layers_of
from .sketch import GREY, LIGHT_BLUE, YELLOW, Point, Sketch, xy

_RADIUS, _STRIDE = 0.58, 1.75


def _node(sketch: Sketch, at: Point, text: str, colour: str, is_scalar: bool = False) -> None:
    if is_scalar:
        sketch.shape("vectors", Circle(xy(at), _RADIUS - 0.06, facecolor=colour))
    else:
        sketch.shape("vectors", RegularPolygon(xy(at), 4, radius=_RADIUS, facecolor=colour))
    sketch.inscribe(at, text, 0.32)


@documented
def computational_graph(network: Any, *, ax: Axes | None = None) -> Drawing:
    """Draw a network as products and activations.

    Circles are scalars, diamonds are vectors and squares are matrices. The input is grey, weights
    and products are yellow, and activations are blue.

    Parameters
    ----------
    $network
    $ax

    Returns
    -------
    dict
        The "vectors" (scalars among them), "matrices", "strokes" and "labels".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> len(computational_graph([2, 10, 10, 3])["matrices"].get_paths())
    3
    >>> plt.close()
    """
    layers = layers_of(network, 3)
    sketch = Sketch()
    x = 0.0

    def follow(text: str, colour: str, is_scalar: bool) -> None:
        nonlocal x
        sketch.arrow(x + _RADIUS, x + _STRIDE - _RADIUS - 0.05)
        x += _STRIDE
        _node(sketch, x, text, colour, is_scalar)

    _node(sketch, x, "x̊", GREY)
    for layer in layers[1:]:
        if layer.follows_gap:
            sketch.stroke(x + _RADIUS, x + _RADIUS + 0.35)
            sketch.slashes(x + _RADIUS + 0.7)
            x += 1.05
        is_scalar, is_last = len(layer.units) == 1, layer is layers[-1]
        follow("×", YELLOW, is_scalar)
        above = complex(x, _STRIDE)
        sketch.arrow(above - 1j * (_RADIUS if is_scalar else 0.42), x + 1j * (_RADIUS + 0.05))
        if is_scalar:
            _node(sketch, above, rf"$\mathbf{{w}}_{{{layer.name}}}^T$", YELLOW)
        else:
            sketch.matrix(above, rf"$\mathbf{{W}}_{{{layer.name}}}^T$")
        if layer.is_activated:
            # A hidden activation is a vector even for one unit: the ring puts a 1 on top of it.
            text = "a(·)" if is_last else "å(·)"
            follow(text, LIGHT_BLUE, is_scalar and is_last)
    return sketch.finish(ax)
