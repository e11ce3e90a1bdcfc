"""The book's models."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from numbers import Integral
from threading import get_ident
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..engine import small_predictions
from ..engine.lowering.storage import InputForm
from ..engine.predictor import predict
from ..engine.steps import Link, prediction
from ..formulas.activations import IDENTITY, activation_formula
from ..formulas.graph import Formula
from ..model.graph import Graph
from ..model.mlp import mlp
from .points import columns
from .weights import Weights, as_parameters, layers, leaves

Activation: TypeAlias = str | Callable[[Any], Any]


def initialize_network_weights(
    layer_sizes: Sequence[int],
    scale: float,
    random_state: int | np.random.RandomState | None = None,
) -> Weights:
    """Draw every weight and bias as `scale` times a standard normal.

    Parameters
    ----------
    layer_sizes : sequence of int
        ``[N, U_1, ..., U_L, M]``: the input's dimension, each hidden layer's units, the output's.
    scale : float
        The standard deviation.
    random_state : int, RandomState or None
        None draws from NumPy's global generator, as the book does.

    Returns
    -------
    list
        ``[[W_1, ..., W_L], w_last]``.

    Examples
    --------
    >>> hidden, last = initialize_network_weights([2, 12, 5, 3], scale=0.1, random_state=0)
    >>> [matrix.shape for matrix in hidden], last.shape
    ([(3, 12), (13, 5)], (6, 3))
    """
    if len(layer_sizes) < 2 or not all(isinstance(n, Integral) and n > 0 for n in layer_sizes):
        raise ValueError(
            f"layer_sizes must be [N, U_1, ..., U_L, M], positive whole numbers, not {layer_sizes}."
        )
    random: Any = np.random if random_state is None else random_state
    random = np.random.RandomState(random) if isinstance(random, int | np.integer) else random
    matrices = [scale * random.standard_normal((a + 1, b)) for a, b in pairwise(layer_sizes)]
    return [matrices[:-1], matrices[-1]]


def feature_transforms(x: ArrayLike, w: Weights, activation: Activation = np.tanh) -> Array:
    """Run the points `x` through hidden layers: a list of matrices, or just one.

    Examples
    --------
    >>> feature_transforms([[-2.0, 3.0]], np.array([[1.0], [1.0]]), activation="relu")
    array([[0., 4.]])
    """
    if isinstance(w, list | tuple) and not w:
        return columns(x, "x")
    formula = activation_formula(activation)
    return forward(x, w, formula, last=formula)


def model(x: ArrayLike, w: Weights, activation: Activation = np.tanh) -> Array:
    """Combine the hidden layers' features linearly, giving one column for each point.

    Parameters
    ----------
    x : array-like of shape (N, P)
        The points.
    w : list
        ``[[W_1, ..., W_L], w_last]``, or the same matrices in one flat list.
    activation : callable or str, default=np.tanh
        An elementwise NumPy function, or the name of one, such as "relu" or "sinc".

    Examples
    --------
    >>> w = initialize_network_weights([2, 5, 3], scale=0.1, random_state=0)
    >>> model(np.zeros((2, 10)), w).shape
    (3, 10)
    """
    return forward(x, w, activation_formula(activation))


def encoder(x: ArrayLike, w: Weights, activation: Activation = np.tanh) -> Array:
    """The `model` that maps points to their codes. `w` is the first half of an autoencoder."""
    return model(x, w, activation)


def decoder(v: ArrayLike, w: Weights, activation: Activation = np.tanh) -> Array:
    """The `model` that maps codes back to points. `w` is the second half of an autoencoder."""
    return model(v, w, activation)


def graph_of(matrices: Sequence[Array], hidden_activations: Sequence[Formula]) -> Graph:
    return mlp((len(matrices[0]) - 1, *(m.shape[1] for m in matrices)), tuple(hidden_activations))


def forward(x: ArrayLike, w: Weights, activation: Formula, last: Formula = IDENTITY) -> Array:
    """Few points take a prepared call. Whatever is in doubt goes on to the full checks."""
    matrices, points = leaves(w), np.asarray(x, float)
    points = points if points.ndim == 2 else points[None]
    if 0 < points.nbytes < small_predictions.FEW_BYTES:
        shapes = tuple([matrix.shape for matrix in matrices])
        form = points.shape[:-1], points.size.bit_length()
        buffers, predict_few = _prepared(shapes, form, activation, last, get_ident())
        for buffer, matrix in zip(buffers, matrices):
            buffer[...] = matrix
        if predict_few and (found := predict_few(points.T)):
            return found[0].copy().T
    matrices = layers(matrices)
    rows = np.ascontiguousarray(columns(x, "x", len(matrices[0]) - 1).T)
    graph = graph_of(matrices, [activation] * (len(matrices) - 1))
    return predict(graph, as_parameters(matrices), rows, Link(last)).T


@lru_cache(maxsize=32)
def _prepared(
    shapes: tuple[tuple[int, ...], ...],
    form: tuple[tuple[int, ...], int],
    activation: Formula,
    last: Formula,
    thread: int,
) -> tuple[list[Array], small_predictions.Predict | None]:
    """Return a thread's buffers for the weights, since descent makes new arrays, and their call."""
    if sum(map(math.prod, shapes)) > small_predictions.FEW_COPIES:
        return [], None
    buffers, (dimensions, bits) = [*map(np.empty, shapes)], form
    matrices = layers(buffers)
    graph = graph_of(matrices, [activation] * (len(matrices) - 1))
    if dimensions != (graph.inputs,):
        return [], None
    routine, parameters = prediction(graph, InputForm(), Link(last)), as_parameters(matrices)
    rows = np.empty(((2**bits - 1) // graph.inputs, graph.inputs))
    return buffers, small_predictions.prepare(graph, routine, parameters, parameters, rows)
