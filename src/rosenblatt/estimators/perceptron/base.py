"""What the two perceptrons share: they predict as a network of one layer."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy import ndarray

from ...arrays import Array
from ...engine.layers import ByUnits, Wiring
from ...engine.network import Network
from ..base import float_type
from ..predicting import ALL, Predicting


class Linear(Predicting):
    _weights_name = "coef_"

    def _scores(self, X: Any, finish: Any = None) -> Array:
        """`finish(X @ coef_.T + intercept_, X)`, with a column for each unit."""
        is_dense = type(X) is ndarray or not scipy.sparse.issparse(X)
        if is_dense and type(self.__dict__.get("coef_")) is ndarray:
            return self._outputs(X, None, ALL, finish)
        # A vector of outputs is mostly padding here, so SciPy's scalar loop is the faster.
        self._require_fitted()
        X = self._checked(X, "no_validation", "numeric", False, order=None)
        if scipy.sparse.issparse(self.coef_):
            scores = X @ self.coef_.T
            scores = scores.toarray() if scipy.sparse.issparse(scores) else scores
        elif X.size < X.shape[1]:  # One product would first copy every weight, to transpose them.
            scores = np.array([X @ weights for weights in np.atleast_2d(self.coef_)]).T.copy()
        else:
            scores = X @ np.atleast_2d(self.coef_).T
        scores = scores + self.intercept_
        return np.asarray(finish(scores, X) if finish else scores)

    def _layer(self) -> list[Array]:
        weights = np.atleast_2d(self.coef_)
        if weights.shape != (len(weights), getattr(self, "n_features_in_", weights.shape[-1])):
            raise ValueError(
                f"coef_ has shape {self.coef_.shape}, but needs a column for each of the "
                f"{self.n_features_in_} features."
            )
        return [weights, np.broadcast_to(self.intercept_, len(weights))]

    def _prepared(self, X: Any, layers: slice) -> tuple[Network, list[Array]]:
        parameters = [np.ascontiguousarray(p, float_type(X, self.coef_)) for p in self._layer()]
        return Network.dense(parameters[0].shape[::-1], []), parameters

    def _wiring(self, X: Any) -> Wiring:
        return ByUnits()

    def _weights_now(self) -> tuple[Any, ...]:
        return self.coef_, self.intercept_

    def _live_parameters(self) -> list[Array] | None:
        return self._layer() if isinstance(self.intercept_, ndarray) else None
