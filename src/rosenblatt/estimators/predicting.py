"""Run a fitted model's graph on rows that a user gave."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from numpy import ndarray  # Each `np.` costs 2% of a call on one row.

from ..arrays import Array
from ..engine import small_predictions, steps
from ..engine.lowering.storage import InputForm
from ..engine.operations import Routine
from ..engine.predictor import run
from ..engine.steps import Link
from ..model.graph import Graph
from ..model.parameters import Parameters
from .base import Estimator, check_fitted
from .fast_paths import plain, prepared
from .fast_paths.prepared import CHECKED, recall

_BLOCK_ELEMENTS = 2**20
"""Input that must be converted, and output that is reduced, pass through in blocks of this size."""

SUMS = Link()

Finish: TypeAlias = Callable[[Array, Array], Array]
"""It turns a block's outputs and its rows into a new array, which is returned for them."""


class Predicting(Estimator):
    """The weights that users see are the only truth: every call reads what is in them now."""

    def _network(self, X: Any) -> tuple[Graph, Parameters]:
        """Return the graph, and its parameters in the dtype for X."""
        raise NotImplementedError

    def _link(self) -> Link:
        return SUMS

    def _weight_arrays(self) -> tuple[Any, ...]:
        """Return the objects that hold the weights. Replacing one outdates a prepared call."""
        raise NotImplementedError

    def _live_parameters(self) -> Parameters | None:
        """Return views of the user's arrays, or None if they must be read anew at each call."""
        raise NotImplementedError

    def _rows(self, X: Any) -> Any:
        """Check X, but leave a plain array's NaNs for the engine to notice."""
        check_fitted(self)
        return self._checked(X, "no_validation", "numeric", False, order=None, scan=False)

    def _outputs(
        self,
        X: Any,
        link: Link | None = None,
        end: str | None = None,
        finish: Finish | None = None,
        paired: bool = False,
    ) -> Array:
        """Check X and run it `_through` the graph, by the fast path if it is small."""
        rows, fitted = X, self.__dict__
        if type(X) is not ndarray or "feature_names_in_" in fitted:
            rows = self._plain(X) if plain.is_short(X) else None
        if type(rows) is not ndarray or self._weights_name not in fitted:
            return self._through(self._rows(X), link, None, end, finish, paired)
        # Sizes within a factor of two share a prepared call.
        form = rows.size.bit_length(), rows.shape[1:], rows.dtype, link, end, paired
        weights = self._weight_arrays()
        predict = recall(self, form, weights)
        if predict is CHECKED:
            predict = prepared.keep(self, form, weights, self._prepare(rows, link, end, paired))
        if predict and (found := predict(rows)) is not None:
            out, rows = found
            return finish(out, rows) if finish else out.copy()
        result = self._through(self._rows(X), link, None, end, finish, paired)
        if predict is None and rows.nbytes < small_predictions.FEW_BYTES:
            prepared.keep(self, form, weights, CHECKED)
        return result

    def _prepare(self, X: Array, link: Link | None, end: str | None, paired: bool) -> Any:
        """Return the fast path for rows like X, or False if there is none."""
        if X.dtype not in plain.REAL_TYPES or (callers := self._live_parameters()) is None:
            return False
        graph, parameters, routine = self._plan(X, link, None, end, paired)
        return small_predictions.prepare(graph, routine, parameters, callers, X) or False

    def _through(
        self,
        X: Any,
        link: Link | None = None,
        start: str | None = None,
        end: str | None = None,
        finish: Finish | None = None,
        paired: bool = False,
    ) -> Array:
        """Run checked rows through the graph between two labels, then `link`, and then `finish`.

        Without a `link`, the model's own is used. If `paired`, a single output p becomes two,
        1 - p and p.
        """
        count, is_sparse = X.shape[0], type(X) is not ndarray and scipy.sparse.issparse(X)
        graph, parameters, routine = self._plan(X, link, start, end, paired)
        dtype, n_jobs = next(iter(parameters.values())).dtype, getattr(self, "n_jobs", None)
        if X.dtype == dtype and (is_sparse or X.flags.c_contiguous):
            size = max(256, _BLOCK_ELEMENTS // graph.outputs) if finish else count
        else:
            width = X.nnz // count if is_sparse else X.shape[1]
            size = max(256, _BLOCK_ELEMENTS // (width + graph.outputs))
        out = None
        for first in range(0, count, size):
            rows = _converted(X if count <= size else X[first : first + size], dtype)
            block = run(
                graph, routine, parameters, {"X": rows}, None, n_jobs, partial(self._rescan, X)
            )
            if finish:
                block = finish(block, rows)
            if count <= size:
                return block
            if out is None:
                out = np.empty((count, *block.shape[1:]), block.dtype)
            out[first : first + size] = block
        return np.asarray(out)

    def _plan(
        self, X: Any, link: Link | None, start: str | None, end: str | None, paired: bool
    ) -> tuple[Graph, Parameters, Routine]:
        """The plan is kept if its parameters are the user's own arrays, and so cannot go stale."""
        form, weights = InputForm.of(X), self._weight_arrays()
        key = X.dtype, form, link, start, end, paired
        plan: tuple[Graph, Parameters, Routine] | None = recall(self, key, weights)
        if plan is None:
            graph, everything = self._network(X)
            graph = graph.part(start, end)
            parameters = {p.name: everything[p.name] for p in graph.parameters}
            is_paired = paired and graph.outputs == 1
            plan = graph, parameters, steps.prediction(graph, form, link or self._link(), is_paired)
            callers = self._live_parameters()
            if callers and all(np.may_share_memory(a, callers[n]) for n, a in parameters.items()):
                prepared.keep(self, key, weights, plan)
        return plan


def _converted(X: Any, dtype: np.dtype[Any]) -> Any:
    with np.errstate(over="raise"):
        try:
            if scipy.sparse.issparse(X):
                return X.astype(dtype, copy=False)
            return np.ascontiguousarray(X, dtype)
        except FloatingPointError:
            raise ValueError(f"Input X contains a value too large for {dtype}.") from None
