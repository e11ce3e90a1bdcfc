"""Run a fitted model's layers on rows that a user gave."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from numpy import ndarray  # Each `np.` costs 2% of a call on one row.
from sklearn.utils.validation import check_is_fitted

from ..arrays import Array
from ..engine import steps
from ..engine.layers import Wiring, wiring_for
from ..engine.network import Link, Network
from ..engine.operations import Routine
from ..engine.predictor import PreparedPrediction, run
from .base import Estimator
from .fast_paths import plain, prepared

_BLOCK_ELEMENTS = 2**20
"""Input that must be converted, and output that is reduced, pass through in blocks of this size."""
_FEW_BYTES, _LITTLE_WORK = 2**19, 2**25
"""Up to these sizes of data and of arithmetic, a call is kept ready for the next time. Beyond them,
copying the rows costs more than the checks that it saves, or those no longer count."""

_FEW_COPIES = 2**16
_VOUCHED_FOR = object()
"""By the ordinary way. Preparing costs several calls, so it waits until the form comes again."""

ALL = slice(None)
SUMS = Link()

Finish: TypeAlias = Callable[[Array, Array], Array]
"""From a block's outputs and its rows to what is returned for them."""


class Predicting(Estimator):
    """The weights that users see are the only truth: every call reads what is in them now."""

    def _prepared(self, X: Any, layers: slice) -> tuple[Network, list[Array]]:
        """The layers, and their parameters in the dtype for X."""
        raise NotImplementedError

    def _wiring(self, X: Any) -> Wiring:
        return wiring_for(X)

    def _link(self) -> Link:
        return SUMS

    def _weights_now(self) -> tuple[Any, ...]:
        """The objects that hold the weights, as witnesses of a shortcut."""
        raise NotImplementedError

    def _live_parameters(self) -> list[Array] | None:
        """Views of the users' arrays, which show edits. None if they must be read at each call."""
        raise NotImplementedError

    def _require_fitted(self) -> None:
        # scikit-learn's check builds the tags, which is slow.
        if not hasattr(self, self._weights_name):
            check_is_fitted(self, self._weights_name)

    def _rows(self, X: Any) -> Any:
        """Checked, except that a plain array's NaNs are left for the engine to notice."""
        self._require_fitted()
        return self._checked(X, "no_validation", "numeric", False, order=None, scan=False)

    def _outputs(
        self,
        X: Any,
        link: Link | None = None,
        layers: slice = ALL,
        finish: Finish | None = None,
        paired: bool = False,
    ) -> Array:
        """`_through` from the first layer on, for rows that are not yet checked."""
        rows, fitted = X, self.__dict__
        if type(X) is not ndarray or "feature_names_in_" in fitted:
            rows = self._plain(X) if plain.is_short(X) else None
        if type(rows) is not ndarray or self._weights_name not in fitted:
            return self._through(self._rows(X), link, layers, finish, paired)
        # Sizes within a factor of two share a shortcut.
        form = rows.size.bit_length(), rows.shape[1:], rows.dtype, link, layers.stop, paired
        witnesses = self._weights_now()
        shortcut = prepared.recall(self, form, witnesses)
        if shortcut is _VOUCHED_FOR:
            made = self._shortcut(rows, link, layers, paired)
            shortcut = prepared.keep(self, form, witnesses, made)
        if shortcut and (outputs := shortcut(rows)) is not None:
            out, rows = outputs
            return finish(out, rows) if finish else out.copy()
        result = self._through(self._rows(X), link, layers, finish, paired)
        if shortcut is None and rows.nbytes < _FEW_BYTES:
            prepared.keep(self, form, witnesses, _VOUCHED_FOR)
        return result

    def _through(
        self,
        X: Any,
        link: Link | None = None,
        layers: slice = ALL,
        finish: Finish | None = None,
        paired: bool = False,
    ) -> Array:
        """Return `finish(link(sums of the last of the layers), X)`. None is the model's own link.

        If `paired`, a single output p becomes two, 1 - p and p. `finish` must make a new array.
        """
        count, is_sparse = X.shape[0], type(X) is not ndarray and scipy.sparse.issparse(X)
        network, parameters, routine = self._plan(X, link, layers, paired)
        dtype, refuse = parameters[0].dtype, partial(self._rescan, X)
        width = X.nnz // count if is_sparse else X.shape[1]
        is_usable = X.dtype == dtype and (is_sparse or X.flags.c_contiguous)
        size = max(256, _BLOCK_ELEMENTS // (width * (not is_usable) + network.widths[-1]))
        size, out = count if is_usable and not finish else size, None
        for start in range(0, count, size):
            rows = _converted(X if count <= size else X[start : start + size], dtype)
            block = run(
                network,
                routine,
                parameters,
                {"X": rows},
                None,
                getattr(self, "n_jobs", None),
                refuse,
            )
            block = finish(block, rows) if finish else block
            if count <= size:
                return block
            out = np.empty((count, *block.shape[1:]), block.dtype) if out is None else out
            out[start : start + size] = block
        return np.asarray(out)

    def _plan(
        self, X: Any, link: Link | None, layers: slice, paired: bool
    ) -> tuple[Network, list[Array], Routine]:
        """Remembered if the parameters are the users' own arrays, and so can never be stale."""
        first = self._wiring(X)
        key = X.dtype, first, link, layers.start, layers.stop, paired
        witnesses = self._weights_now()
        plan: tuple[Network, list[Array], Routine] = prepared.recall(self, key, witnesses)
        if plan:
            return plan
        network, parameters = self._prepared(X, layers)
        paired = paired and network.widths[-1] == 1
        plan = (
            network,
            parameters,
            steps.prediction(network, first, link or self._link(), paired),
        )
        own = (self._live_parameters() or [])[2 * (layers.start or 0) :]
        if own and all(map(np.may_share_memory, parameters, own)):
            prepared.keep(self, key, witnesses, plan)
        return plan

    def _shortcut(self, X: Array, link: Link | None, layers: slice, paired: bool) -> Any:
        """False, or a function from such rows to the arguments of `Finish`, or to None."""
        if not (X.dtype in plain.REAL_TYPES and (own := self._live_parameters())):
            return False
        network, parameters, routine = self._plan(X, link, layers, paired)
        copies = [pair for pair in zip(parameters, own) if not np.may_share_memory(*pair)]
        dtype, most = parameters[0].dtype, (2 ** X.size.bit_length() - 1) // X.shape[1]
        is_much = (
            len(X) * network.weight_count > _LITTLE_WORK
            or len(X) * network.widths[-1] * dtype.itemsize > _FEW_BYTES
        )
        if (is_much and most > 1) or sum(copy.size for copy, _ in copies) > _FEW_COPIES:
            return False
        buffer = np.empty((most, X.shape[1]), dtype)
        standing = PreparedPrediction(network, routine, parameters, {"X": buffer})

        @lru_cache(maxsize=256)
        def first(count: int) -> tuple[Callable[[], None], Any, Array, Array]:
            return *standing.first(count), standing.out[:count], buffer[:count]

        def outputs(X: Array) -> tuple[Array, Array] | None:
            compute, alarms, out, rows = first(len(X))
            rows[...] = X
            compute()
            if any(alarms):
                first.cache_clear()
                return None
            return out, rows

        def converting(X: Array) -> tuple[Array, Array] | None:
            for copy, original in copies:
                copy[...] = original
            return outputs(X)

        if all(np.can_cast(given.dtype, dtype) for given in (X, *own)):
            return converting if copies else outputs
        return np.errstate(over="ignore")(converting)  # What overflows in X sets off the alarm.


def _converted(X: Any, dtype: np.dtype[Any]) -> Any:
    with np.errstate(over="raise"):
        try:
            return (
                X.astype(dtype, copy=False)
                if scipy.sparse.issparse(X)
                else np.ascontiguousarray(X, dtype)
            )
        except FloatingPointError:
            raise ValueError(f"Input X contains a value too large for {dtype}.") from None
