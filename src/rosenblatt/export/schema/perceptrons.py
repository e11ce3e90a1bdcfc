"""The description of a `Perceptron` or a `PerceptronRegressor`."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import is_classifier

from ...estimators.perceptron.base import Linear
from ...estimators.perceptron.regression import ColumnsSeen
from ...estimators.perceptron.regressor import PerceptronRegressor
from ...training.statistics import Moments
from . import common
from .section import Section

_HISTORY: common.History = {
    "epochs": ("n_iter_", int),
    "rows_seen": ("t_", float),
    "losses": ("loss_curve_", [float]),
    "mistakes": ("mistakes_curve_", [int]),
}


def describe(model: Linear) -> dict[str, Any]:
    is_sparse = scipy.sparse.issparse(model.coef_)
    weights = np.asarray(model.coef_.toarray() if is_sparse else model.coef_)
    fields = {
        "weights": weights,
        "bias": np.atleast_1d(model.intercept_),
        # The order of a product's sums, and so its last bit, depends on this.
        "storage": "sparse" if is_sparse else "columns" if weights.flags.fnc else "rows",
        "history": common.describe_history(model, _HISTORY),
    }
    if isinstance(model, PerceptronRegressor) and (seen := ColumnsSeen.of(model)):
        rows, means, variances = seen.moments
        fields["columns_seen"] = {
            "rows": int(rows),
            "means": means,
            "variances": variances,
            "longest_row": float(seen.longest_row),
        }
    return fields


def restore(model: Linear, file: Section) -> None:
    storages = {"rows": np.ascontiguousarray, "columns": np.asfortranarray}
    if is_classifier(model):
        if (count := len(model.classes_)) < 2:
            file.refuse("classes", "two or more")
        units = 1 if count == 2 else count
        weights = file.array("weights", units, None)
    else:
        units, weights = 1, file.array("weights", None)
    storage = file.choice("storage", [*storages, "sparse"] if is_classifier(model) else storages)
    model.coef_ = storages.get(storage, np.asarray)(weights)
    model.intercept_ = file.array("bias", units)
    if storage == "sparse":
        model.sparsify()
    common.restore_features(model, file, weights.shape[-1])
    common.restore_history(model, file.section("history"), _HISTORY)
    if isinstance(model, PerceptronRegressor) and "columns_seen" in file:
        seen = file.section("columns_seen")
        arrays = (seen.array(name, len(weights), of=float) for name in ("means", "variances"))
        ColumnsSeen(Moments(seen.count("rows"), *arrays), seen.number("longest_row")).install(model)
