"""The description of an `MLPClassifier`, an `MLPRegressor` or an `Autoencoder`."""

from typing import Any

import scipy.sparse

from ...estimators.mlp.autoencoder import Autoencoder
from ...estimators.mlp.base import FORMULAS
from ...estimators.mlp.classifier import MLPClassifier
from ...estimators.mlp.weights import widths_of
from ...formulas.activations import ACTIVATIONS
from ...formulas.graph import Formula
from . import common, training
from .section import Section

FITTED = "coefs_"

_HISTORY: common.History = {
    "epochs": ("n_iter_", int),
    "rows_seen": ("t_", int),
    "loss": ("loss_", float),
    "losses": ("loss_curve_", [float]),
    "best_loss": ("best_loss_", float),
    "validation_scores": ("validation_scores_", [float]),
    "validation_losses": ("validation_loss_curve_", [float]),
    "best_validation_score": ("best_validation_score_", float),
}
_NULLABLE = ("best_loss", "validation_scores", "validation_losses", "best_validation_score")
_SPARSE_LABELS = {"matrix": scipy.sparse.csr_matrix, "array": scipy.sparse.csr_array}


def describe(model: Any) -> dict[str, Any]:
    parameters, output = model._parameters(), model.out_activation_
    sparse_labels = getattr(model, "_sparse_labels", None)
    memory = getattr(model, "_training", None)
    return {
        "layers": common.describe_layers(parameters),
        "output": model._link().formula if output == "custom" else output,
        "quantiles": getattr(model, "_levels", None),
        "sparse_labels": next((k for k, v in _SPARSE_LABELS.items() if v is sparse_labels), None),
        "transform_output": getattr(model, "_sklearn_output_config", {}).get("transform"),
        "history": common.describe_history(model, _HISTORY),
        "training": memory and training.describe(memory, parameters),
    }


def restore(model: Any, file: Section) -> None:
    parameters = common.restore_layers(file.sections("layers"))
    widths = widths_of(parameters)
    model.coefs_, model.intercepts_ = parameters[::2], parameters[1::2]
    model.n_layers_, model.n_outputs_ = len(widths), widths[-1]
    common.restore_features(model, file, widths[0])
    _restore_functions(model, file)
    if isinstance(model, MLPClassifier):
        if len(model.classes_) not in ((1, 2) if widths[-1] == 1 else (widths[-1],)):
            file.refuse("classes", f"right for {widths[-1]} outputs")
        if "sparse_labels" in file:
            model._sparse_labels = _SPARSE_LABELS[file.choice("sparse_labels", _SPARSE_LABELS)]
    elif isinstance(model, Autoencoder):
        if len(widths) % 2 == 0 or widths[0] != widths[-1]:
            raise ValueError(f"an encoder and its decoder cannot have the widths {widths!r:.60}")
        if "transform_output" in file:
            kind = file.choice("transform_output", ["default", "pandas", "polars"])
            model.set_output(transform=kind)
    else:
        model._levels = file.array("quantiles", widths[-1]) if "quantiles" in file else None
    model._network(widths)  # There must be an activation for each layer.
    common.restore_history(model, file.section("history"), _HISTORY, _NULLABLE)
    if "training" in file:
        model._training = training.restore(file.section("training"), parameters)


def _restore_functions(model: Any, file: Section) -> None:
    model._chosen_dtype()
    model._traced = {}
    for name, inputs in FORMULAS.items():
        value = getattr(model, name, None)
        for item in value if isinstance(value, list | tuple) else [value]:
            if callable(item) and not (isinstance(item, Formula) and item.arity == inputs):
                file.section("parameters").refuse(name, f"a formula of {inputs} input(s)")
        model._traced[name] = value, value
    if isinstance(file.fields.get("output"), str):
        model.out_activation_ = file.choice("output", [*ACTIVATIONS, "exp", "softmax"])
    else:
        # The parameter may have been changed since the fit, and then is not this formula's source.
        model.out_activation_, link = "custom", file.formula("output")
        given = getattr(model, "output_activation", None)
        model._traced["output_activation"] = given if given == link else (), link
