"""The functions of *Machine Learning Refined*, §13.1, in the book's layout, on the engine.

Points are columns: `x` is (N, P) and `y` is (M, P). A layer is one matrix of shape
(inputs + 1, units), whose first row holds the biases. Everything is float64.

Examples
--------
>>> import numpy as np
>>> from rosenblatt import book
>>> x = np.linspace(-2, 2, 50)[None, :]
>>> g = book.least_squares(x, np.sin(2 * x))
>>> w = book.initialize_network_weights([1, 10, 1], scale=0.5, random_state=0)
>>> weight_history, cost_history = book.gradient_descent(g, 0.1, 2000, w)
>>> bool(cost_history[-1] < 0.01)
True
>>> book.model(x, weight_history[-1]).shape
(1, 50)
"""

from .costs import Cost, autoencoder, cost, least_squares, multiclass_softmax, softmax
from .descent import gradient_descent
from .models import decoder, encoder, feature_transforms, initialize_network_weights, model
from .points import standard_normalizer
from .weights import WeightHistory

__all__ = [
    "Cost",
    "WeightHistory",
    "autoencoder",
    "cost",
    "decoder",
    "encoder",
    "feature_transforms",
    "gradient_descent",
    "initialize_network_weights",
    "least_squares",
    "model",
    "multiclass_softmax",
    "softmax",
    "standard_normalizer",
]
