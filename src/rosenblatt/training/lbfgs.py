"""SciPy's L-BFGS on the engine's loss and gradient."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.optimize

from ..arrays import Array
from ..model.parameters import Parameters
from .loop import Ending, Observer, Run


@dataclass
class Lbfgs(Run):
    """Minimises over one batch, given a trainer whose optimiser is `KeepGradient`."""

    max_calls: int

    def __post_init__(self) -> None:
        super().__post_init__()
        start = self.trainer.parameters
        self._dtype = next(iter(start.values())).dtype
        self._places, end = {}, 0
        for name, array in start.items():
            self._places[name] = slice(end, end + array.size), array.shape
            end += array.size
        self._vector = _flatten(start)
        self.result: Any = None

    @property
    def latest(self) -> Parameters:
        return self._unflatten(self._vector.astype(self._dtype))

    def run(self, observer: Observer | None) -> Ending:
        called_off = False

        def end_iteration(intermediate_result: Any) -> None:
            nonlocal called_off
            if observer:  # Only now is it known that there was another iteration.
                observer.before_epoch()
            self._vector = intermediate_result.x.copy()
            self._record(float(intermediate_result.fun))
            called_off = observer is not None and observer.after_epoch()
            if called_off:
                raise StopIteration

        self.result = result = scipy.optimize.minimize(
            self._loss_and_gradient,
            self._vector,
            method="L-BFGS-B",
            jac=True,
            callback=end_iteration,
            options={"maxiter": self.max_epochs, "maxfun": self.max_calls, "gtol": self.tolerance},
        )
        self._vector = result.x
        if not (np.isfinite(result.fun) and np.isfinite(result.x).all()):
            return Ending.DIVERGED
        if called_off:
            return Ending.CALLED_OFF
        return Ending.OUT_OF_EPOCHS if result.status else Ending.CONVERGED

    def _loss_and_gradient(self, vector: Array) -> tuple[float, Array]:
        with np.errstate(over="ignore"):  # A trial point may lie beyond float32.
            self.trainer.parameters = self._unflatten(vector)
        (loss,) = self.trainer.run(1, lambda _: 0)
        return loss, _flatten(self.trainer.live_state["slope"])

    def _unflatten(self, vector: Array) -> Parameters:
        return {name: vector[place].reshape(shape) for name, (place, shape) in self._places.items()}


def _flatten(parameters: Parameters) -> Array:
    return np.concatenate([*parameters.values()], axis=None, dtype=np.float64)
