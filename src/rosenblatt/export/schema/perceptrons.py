"""The description of a `Perceptron` or a `PerceptronRegressor`."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import is_classifier
from sklearn.preprocessing import StandardScaler

from . import common
from .section import Section

FITTED = "coef_"

_HISTORY: common.History = {
    "epochs": ("n_iter_", int),
    "rows_seen": ("t_", float),
    "losses": ("loss_curve_", [float]),
    "mistakes": ("mistakes_curve_", [int]),
}


def describe(model: Any) -> dict[str, Any]:
    is_sparse = scipy.sparse.issparse(model.coef_)
    weights = np.asarray(model.coef_.toarray() if is_sparse else model.coef_)
    fields = {
        "weights": weights,
        "bias": np.atleast_1d(model.intercept_),
        # The order of a product's sums, and so its last bit, depends on this.
        "storage": "sparse" if is_sparse else "columns" if weights.flags.fnc else "rows",
        "history": common.describe_history(model, _HISTORY),
    }
    if hasattr(scaler := getattr(model, "_scaler", None), "mean_"):
        fields["columns_seen"] = _describe_columns(scaler, model._longest_row)
    return fields


def restore(model: Any, file: Section) -> None:
    storages = {"rows": np.ascontiguousarray, "columns": np.asfortranarray}
    if is_classifier(model):
        if (count := len(model.classes_)) < 2:
            file.refuse("classes", "two or more")
        units = 1 if count == 2 else count
        weights = file.array("weights", units, None)
    else:
        units, weights = 1, file.array("weights", None)
    storage = file.choice("storage", [*storages, *["sparse"] * is_classifier(model)])
    model.coef_ = storages.get(storage, np.asarray)(weights)
    model.intercept_ = file.array("bias", units)
    if storage == "sparse":
        model.sparsify()
    common.restore_features(model, file, weights.shape[-1])
    common.restore_history(model, file.section("history"), _HISTORY)
    if "columns_seen" in file:
        _restore_columns(model, file.section("columns_seen"))


def _describe_columns(scaler: Any, longest_row: float) -> dict[str, Any]:
    return {
        "rows": int(np.max(scaler.n_samples_seen_)),
        "means": scaler.mean_,
        "variances": scaler.var_,
        "longest_row": float(longest_row),
    }


def _restore_columns(model: Any, seen: Section) -> None:
    model._scaler = scaler = StandardScaler(with_mean=False)
    scaler.n_features_in_ = count = model.n_features_in_
    scaler.n_samples_seen_ = np.float64(seen.count("rows"))
    scaler.mean_, scaler.var_ = (seen.array(n, count, of=float) for n in ("means", "variances"))
    scaler.scale_ = np.sqrt(abs(scaler.var_))
    model._longest_row = seen.number("longest_row")
