"""The shapes that networks take with random weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .. import book
from .autoencoders import trace_curve
from .canvas import RED, Array, Box, Drawing, panels
from .docstrings import documented
from .subjects import Activation, subject_of

_DRAWS = 1000


@documented
def random_units(
    widths: Sequence[int] = (1,),
    *,
    activation: Activation = np.tanh,
    random_state: Any = None,
    ax: Any = None,
) -> Drawing:
    """Draw random instances of one unit of a scalar input, each scaled to lie within ±1.

    Parameters
    ----------
    widths : sequence of int, default=(1,)
        The width of each layer; the last is 1, the unit itself. A chain of single tanh units is
        monotone, so bumps need a wider layer, as in ``(10, 1)``.
    activation : callable or str, default=np.tanh
        The activation of every layer.
    $random_state
    ax : Axes or several, optional
        Each gets one unit. The default is a new row of four.

    Returns
    -------
    dict
        The "curves".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> len(random_units((10, 1), activation="relu", random_state=0)["curves"])
    4
    >>> plt.close()
    """
    if not widths or widths[-1] != 1:
        raise ValueError(f"The last layer is the unit itself: write widths={(*widths, 1)}.")
    random = check_random_state(random_state)
    x = np.linspace(-5, 5, 1000)
    curves = []
    for panel in panels(ax, 1, 4, (2.8, 2.6)):
        panel.axhline(0, color="black", linewidth=0.8)
        panel.axvline(0, color="black", linewidth=0.8)
        curves += panel.plot(x, _non_flat_unit(x, widths, activation, random), color=RED, lw=2.4)
        panel.grid(True, color="0.9")
        panel.locator_params(nbins=4)
        panel.set(title=f"$f^{{({len(widths)})}}(x)$", xlabel="$x$")
    return {"curves": curves}


def _non_flat_unit(x: Array, widths: Sequence[int], activation: Activation, random: Any) -> Array:
    for _ in range(_DRAWS):
        hidden, _ = book.initialize_network_weights([1, *widths, 1], 1.0, random)
        values = book.feature_transforms(x[None], hidden, activation=activation)[0]
        if values.std() > 0.01:
            return np.asarray(values / abs(values).max())
    raise ValueError(f"All of {_DRAWS} random units were flat on [-5, 5]. Check the activation.")


@documented
def random_autoencoders(
    encoder_sizes: Sequence[int] = (2, 10, 1),
    decoder_sizes: Sequence[int] = (1, 10, 10, 10, 10, 10, 2),
    *,
    scale: float = 0.5,
    activation: Activation = np.sinc,
    random_state: Any = None,
    ax: Any = None,
) -> Drawing:
    """Draw the curves onto which untrained autoencoders fold the square [-1, 1]².

    Parameters
    ----------
    encoder_sizes, decoder_sizes : sequence of int
        The layer sizes of each half, from 2 inputs to the code and back to 2.
    scale : float, default=0.5
        The standard deviation of the weights.
    activation : callable or str, default=np.sinc
        The activation of the hidden layers.
    $random_state
    ax : Axes or several, optional
        Each gets one autoencoder. The default is a new grid of nine.

    Returns
    -------
    dict
        The "curves".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> len(random_autoencoders(random_state=0, ax=plt.gca())["curves"])
    1
    >>> plt.close()
    """
    random = check_random_state(random_state)
    square = Box(np.full(2, -1.0), np.ones(2)).grid(200)
    halves = encoder_sizes, decoder_sizes
    curves = []
    for panel in panels(ax, 3, 3, (2.4, 2.4)):
        w = [book.initialize_network_weights(list(sizes), scale, random) for sizes in halves]
        folded = subject_of(w, square.T, activation, None).reconstructions(square)
        curves.append(trace_curve(panel, folded))
        panel.set_axis_off()
    return {"curves": curves}
