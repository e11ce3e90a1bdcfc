"""SciPy's L-BFGS on the engine's loss and gradient."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.optimize

from ..engine.network import Array
from ..engine.trainer import Trainer


class Lbfgs:
    """Minimises over one batch, given a trainer whose optimiser is `KeepGradient`.

    After an interruption, `parameters` and `losses` are those of the last whole iteration.
    """

    def __init__(self, trainer: Trainer, report: Callable[[str], None] | None = None) -> None:
        self._trainer, self._report = trainer, report
        self.parameters = trainer.parameters
        self.losses: list[float] = []
        self._shapes = [parameter.shape for parameter in self.parameters]
        self._edges = np.cumsum([p.size for p in _weights_first(self.parameters)])[:-1]

    def run(self, max_iterations: int, max_calls: int, tolerance: float) -> Any:
        """Return SciPy's result."""
        result = scipy.optimize.minimize(
            self._loss_and_gradient,
            _flatten(self.parameters),
            method="L-BFGS-B",
            jac=True,
            callback=self._end_iteration,
            options={"maxiter": max_iterations, "maxfun": max_calls, "gtol": tolerance},
        )
        self.parameters = self._unflatten(result.x)
        return result

    def _loss_and_gradient(self, vector: Array) -> tuple[float, Array]:
        with np.errstate(over="ignore"):  # A trial point may lie beyond float32.
            self._trainer.parameters = self._unflatten(vector)
        (loss,) = self._trainer.run(1, lambda _: 0)
        return loss, _flatten(self._trainer.state.arrays["slope"])

    def _end_iteration(self, intermediate_result: Any) -> None:
        self.parameters = self._unflatten(intermediate_result.x.copy())
        self.losses.append(float(intermediate_result.fun))
        if self._report:
            self._report(f"Iteration {len(self.losses)}, loss = {self.losses[-1]:.8f}")

    def _unflatten(self, vector: Array) -> list[Array]:
        pieces = np.split(vector, self._edges)
        half = len(pieces) // 2
        in_turn = [piece for pair in zip(pieces[:half], pieces[half:]) for piece in pair]
        return [piece.reshape(shape) for piece, shape in zip(in_turn, self._shapes)]


def _weights_first(parameters: Sequence[Array]) -> list[Array]:
    return [*parameters[::2], *parameters[1::2]]


def _flatten(parameters: Sequence[Array]) -> Array:
    return np.concatenate([p.ravel() for p in _weights_first(parameters)], dtype=np.float64)
