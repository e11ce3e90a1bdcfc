"""Descriptions of the parameters that many pictures take, written once."""

from collections.abc import Callable
from inspect import cleandoc
from string import Template
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

_PASSAGES = {
    "model": """model : fitted estimator, pipeline or book weights
    What to draw.""",
    "X": """X : array-like
    The inputs, in their original units: (n_points, n_inputs) with an estimator, and
    (n_inputs, n_points) with book weights.""",
    "y": """y : array-like
    The target of each point.""",
    "book": """activation : callable or str, default=np.tanh
    The activation of book weights. An estimator knows its own.
normalizer : pair of callables, optional
    The result of `book.standard_normalizer`, if book weights were trained on its output.""",
    "network": """network : fitted estimator, pipeline, book weights or layer sizes
    Sizes run from input to output. A size may be a symbol, and ``...`` stands for omitted
    layers: ``["N", "U_1", ..., "U_L", 1]``.""",
    "max_units": """max_units : int
    A wider layer is cut short with "⋮". At least 3.""",
    "ax": """ax : Axes, optional
    Where to draw. The default is a new figure.""",
    "random_state": """random_state : int or RandomState, optional
    The source of the weights.""",
}


def documented(function: _Function) -> _Function:
    """Replace each ``$name`` in a docstring by the passage of that name."""
    function.__doc__ = Template(cleandoc(function.__doc__ or "")).substitute(_PASSAGES)
    return function
