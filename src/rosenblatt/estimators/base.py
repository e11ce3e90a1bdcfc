"""What all our estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval


def interval(kind: type, low: float, high: float | None = None, closed: str = "left") -> list[Any]:
    return [Interval(kind, low, high, closed=closed)]


def float_type(*arrays: Any) -> np.dtype[Any]:
    """float32 if that is what NumPy promotes the arrays to, and else float64."""
    promoted = np.result_type(*(array.dtype for array in arrays))
    return promoted if promoted == np.float32 else np.dtype(np.float64)


N_JOBS = [None, *interval(Integral, 1), Interval(Integral, None, -1, closed="right")]


class Estimator(BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, list[Any]]]
    _fitted_state: ClassVar[tuple[str, ...]]
    """What a fit leaves behind. A subclass's own attributes are not ours to clear."""

    @classmethod
    @cache
    def _get_param_names(cls) -> Any:
        """Inspecting the signature at every `fit` would take longer than many epochs."""
        return super()._get_param_names()

    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        for name in self._parameter_constraints:
            if name in arguments:
                setattr(self, name, arguments[name])

    def _forget(self) -> None:
        for name in self._fitted_state:
            self.__dict__.pop(name, None)

    @contextmanager
    def _all_or_nothing(self, weights: str) -> Iterator[None]:
        """Put the earlier model back if the block fails.

        Ctrl-C, or a warning that is set to raise, keeps new `weights` if they were stored.
        """
        state = self.__dict__
        earlier = dict(state)
        try:
            yield
        except BaseException as error:
            stored = weights in state and state[weights] is not earlier.get(weights)
            if not (stored and isinstance(error, KeyboardInterrupt | Warning)):
                state.clear()
                state.update(earlier)
            raise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
