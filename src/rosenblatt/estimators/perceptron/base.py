"""What the two perceptrons share: they predict as a network of one layer."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy import ndarray

from ...arrays import Array
from ...model.graph import Graph
from ...model.mlp import linear_model
from ...model.parameters import Parameters
from ..base import as_dense, check_fitted, float_type
from ..predicting import Finish, Predicting


class Linear(Predicting):
    _weights_name = "coef_"

    def _scores(self, X: Any, finish: Finish | None = None) -> Array:
        """Return `finish(X @ coef_.T + intercept_, X)`, with a column for each unit."""
        is_dense = type(X) is ndarray or not scipy.sparse.issparse(X)
        if is_dense and type(self.__dict__.get("coef_")) is ndarray:
            return self._outputs(X, None, None, finish)
        # A vector of outputs is mostly padding here, so SciPy's scalar loop is the faster.
        check_fitted(self)
        X = self._checked(X, "no_validation", "numeric", False, order=None)
        if scipy.sparse.issparse(self.coef_):
            scores = as_dense(X @ self.coef_.T)
        elif X.size < X.shape[1]:  # One product would first copy every weight, to transpose them.
            scores = np.array([X @ weights for weights in np.atleast_2d(self.coef_)]).T.copy()
        else:
            scores = X @ np.atleast_2d(self.coef_).T
        scores = scores + self.intercept_
        return np.asarray(finish(scores, X) if finish else scores)

    def _network(self, X: Any) -> tuple[Graph, Parameters]:
        graph, parameters = network_of(self)
        dtype = float_type(X, self.coef_)
        return graph, {name: np.ascontiguousarray(a, dtype) for name, a in parameters.items()}

    def _weight_arrays(self) -> tuple[Any, ...]:
        return self.coef_, self.intercept_

    def _live_parameters(self) -> Parameters | None:
        return network_of(self)[1] if isinstance(self.intercept_, ndarray) else None


def network_of(model: Linear) -> tuple[Graph, Parameters]:
    """Return a fitted model's graph, and views of its weights and biases."""
    coef = model.coef_
    weights = np.atleast_2d(as_dense(coef))
    if weights.shape != (len(weights), getattr(model, "n_features_in_", weights.shape[-1])):
        raise ValueError(
            f"coef_ has shape {coef.shape}, but needs a column for each of the "
            f"{model.n_features_in_} features."
        )
    parameters = {"weights": weights, "bias": np.broadcast_to(model.intercept_, len(weights))}
    return linear_model(weights.shape[1], len(weights)), parameters
