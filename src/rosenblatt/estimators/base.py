"""What all our estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from numbers import Integral
from typing import Any, ClassVar, TypeVar

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ..arrays import Array
from ..engine.cpu.sparse import check_structure
from .concurrency import lock_of, shallow_copy
from .fast_paths import plain, prepared
from .sklearn_private import Interval, validate_parameter_constraints


def interval(kind: type, low: float, high: float | None = None, closed: str = "left") -> list[Any]:
    return [Interval(kind, low, high, closed=closed)]


def float_type(*arrays: Any) -> np.dtype[Any]:
    """Return float32 if that is what NumPy promotes the arrays to, and else float64."""
    promoted = np.result_type(*(array.dtype for array in arrays))
    return promoted if promoted == np.float32 else np.dtype(np.float64)


def as_dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if scipy.sparse.issparse(matrix) else matrix)


FLOATS = (np.float64, np.float32)
_PLAIN = {int, float, bool, str, type(None)}
_RECORDS_OF_TRAINING = {"n_iter_", "t_", "loss_", "best_loss_", "loss_curve_"}
"""Each `partial_fit` changes these, and no prepared call depends on them."""


def _is_public(attribute: str) -> bool:
    return not attribute.startswith("_") or attribute == "_skl_callbacks"


def _plain_numbers(y: Any, rows: int, multi_output: bool) -> Array | None:
    has_own_dtype = not isinstance(getattr(y, "dtype", np.dtype(float)), np.dtype)
    if has_own_dtype or (values := plain.target(y)) is None:
        return None
    is_shaped = values.ndim == 1 or (multi_output and values.ndim == 2 and values.shape[1] > 1)
    is_plain = is_shaped and len(values) == rows and values.flags.c_contiguous
    is_plain = is_plain and values.dtype.kind in "biuf"
    return values if is_plain and plain.is_finite(values) else None


N_JOBS = [None, *interval(Integral, 1), Interval(Integral, None, -1, closed="right")]


class Estimator(BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, list[Any]]]
    _fitted_state: ClassVar[tuple[str, ...]]
    """What a fit leaves behind. A subclass's own attributes are not ours to clear."""
    _weights_name: ClassVar[str]
    """The attribute whose presence means that the model is fitted."""

    @classmethod
    @cache
    def _get_param_names(cls) -> Any:
        """Inspecting the signature at every `fit` would take longer than many epochs."""
        return super()._get_param_names()

    @classmethod
    @cache
    def _accepted(cls) -> set[tuple[str, type, Any]]:
        return set()

    def _validate_params(self) -> None:
        """Plain values that have passed before are not checked again, which saves 0.2 ms."""
        accepted, unchecked, new = self._accepted(), {}, set()
        for name, value in self.get_params(deep=False).items():
            if type(value) not in _PLAIN:
                unchecked[name] = value
            elif (setting := (name, type(value), value)) not in accepted:
                unchecked[name] = value
                new.add(setting)
        validate_parameter_constraints(self._parameter_constraints, unchecked, type(self).__name__)
        if len(accepted) > 1000:
            accepted.clear()
        accepted |= new

    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        for name in self._parameter_constraints:
            if name in arguments:
                setattr(self, name, arguments[name])

    def __setattr__(self, name: str, value: Any) -> None:
        """Any change may outdate a prepared call, so the fast paths write to `__dict__`."""
        if _is_public(name) and self.__dict__.get(name, self) is not value:
            prepared.drop(self)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if _is_public(name):
            prepared.drop(self)
        super().__delattr__(name)

    def __getstate__(self) -> dict[str, Any]:
        """Store a dict as pairs unless its keys are text, since skops would change them."""
        state = dict(super().__getstate__())
        paired = [
            name
            for name, value in state.items()
            if type(value) is dict and not all(type(key) is str for key in value)
        ]
        return state | {name: [*state[name].items()] for name in paired} | {"_paired": paired}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state | {name: dict(state[name]) for name in state.get("_paired", ())}
        state.pop("_paired", None)
        super().__setstate__(state)

    def _plain(self, X: Any, reset: bool = False) -> Any:
        """Return X as a matrix that this model can take if it is finite, or None if in doubt."""
        names = getattr(self, "feature_names_in_", None)
        rows = None if reset and names is not None else plain.matrix(X, names)
        if rows is None or reset or rows.shape[1] == getattr(self, "n_features_in_", None):
            return rows
        return None

    def _rescan(self, X: Array) -> None:
        """Raise what `_checked` would have raised for a NaN or an infinity, had it looked."""
        check_array(X, input_name="X", estimator=self)

    def _checked(
        self,
        X: Any,
        y: Any,
        dtype: Any,
        reset: bool,
        order: str | None = "C",
        scan: bool = True,
        **options: Any,
    ) -> Any:
        """Do as scikit-learn's `validate_data`, but save its 120 µs if the arrays need nothing."""
        sparse = scipy.sparse.issparse(X) and self.__sklearn_tags__().input_tags.sparse
        if sparse:
            check_structure(X)
        rows = self._plain(X, reset) if sparse or not scipy.sparse.issparse(X) else None
        # Only an array is sure to keep a dtype that is not the first choice.
        choices = dtype if isinstance(dtype, tuple) else (dtype,)
        if not hasattr(X, "dtype"):
            choices = choices[:1]
        if rows is not None and (isinstance(dtype, str) or rows.dtype in choices):
            is_alone = isinstance(y, str) and y == "no_validation"
            targets = (
                None if is_alone else _plain_numbers(y, rows.shape[0], "multi_output" in options)
            )
            # The engine looks for NaN only in dense rows.
            is_finite = not (scan or sparse) or plain.is_finite(rows.data if sparse else rows)
            if is_finite and (is_alone or targets is not None):
                if reset:
                    self.n_features_in_ = rows.shape[1]
                rows = np.ascontiguousarray(rows) if order and not sparse else rows
                return rows if is_alone else (rows, targets)
        return validate_data(
            self,
            X,
            y,
            accept_sparse="csr" if sparse else False,
            dtype=dtype,
            order=order,
            reset=reset,
            **options,
        )

    def _arrays(self, X: Any, y: Any, dtype: Any, reset: bool, **options: Any) -> tuple[Any, Array]:
        """Check rows and encode their targets. If `reset`, describe them in attributes."""
        raise NotImplementedError

    def _forget(self) -> None:
        for name in self._fitted_state:
            self.__dict__.pop(name, None)

    def onnx_parser(self) -> Any:
        """Register our converters. skl2onnx calls this when it meets the model."""
        return import_module("rosenblatt.export.onnx.pipelines").parser_of(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


Model = TypeVar("Model", bound=Estimator)


@contextmanager
def drafting(model: Model) -> Iterator[Model]:
    """Yield a copy to train, whose state the model takes over if the block succeeds.

    Until then other threads see the earlier model. Ctrl-C, or a warning that is set to raise,
    keeps the draft too if its new weights were stored.
    """
    draft = shallow_copy(model)
    earlier = draft.__dict__.copy()
    try:
        yield draft
    except (KeyboardInterrupt, Warning):
        weights = draft.__dict__.get(model._weights_name)
        if weights is not None and weights is not earlier.get(model._weights_name):
            _take_over(model, draft.__dict__, earlier)
        raise
    _take_over(model, draft.__dict__, earlier)


def _take_over(model: Estimator, drafted: dict[str, Any], earlier: dict[str, Any]) -> None:
    """Apply the draft's changes at once. Parameters that were set meanwhile stay set."""
    changed = {
        name: value
        for name, value in drafted.items()
        if name not in earlier or earlier[name] is not value
    }
    removed = earlier.keys() - drafted.keys()
    with lock_of(model):
        state = model.__dict__ | changed
        for name in removed:
            state.pop(name, None)
        object.__setattr__(model, "__dict__", state)
        if any(map(_is_public, (changed.keys() | removed) - _RECORDS_OF_TRAINING)):
            prepared.drop(model)


def checked_rows(
    model: Estimator, X: Any, y: Any, dtype: Any, reset: bool, **options: Any
) -> tuple[Any, Array]:
    """Check rows and encode their targets as the model's own `fit` would."""
    return model._arrays(X, y, dtype, reset, **options)


def check_settings(model: Estimator) -> None:
    """Check the constructor's parameters as the model's own `fit` would."""
    model._validate_params()


def check_fitted(model: Estimator) -> None:
    # scikit-learn's check builds the tags, which is slow.
    if not hasattr(model, model._weights_name):
        check_is_fitted(model, model._weights_name)
