"""The description of an `MLPClassifier`, an `MLPRegressor` or an `Autoencoder`."""

from typing import Any

import scipy.sparse

from ...estimators.mlp.autoencoder import Autoencoder
from ...estimators.mlp.base import FORMULAS, MLPEstimator
from ...estimators.mlp.classifier import MLPClassifier
from ...estimators.mlp.fitted import FittedMLP, network_of
from ...estimators.sklearn_private import chosen_output
from ...formulas.activations import ACTIVATIONS
from ...formulas.graph import Formula
from ...model.mlp import dense_names
from . import common, training
from .graph import restore_parameters
from .section import Section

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


def describe(model: MLPEstimator) -> dict[str, Any]:
    fitted = FittedMLP.of(model)
    names = {kind: name for name, kind in _SPARSE_LABELS.items()}
    return {
        "weights": fitted.parameters,
        "output": fitted.output,
        "quantiles": fitted.quantiles,
        "sparse_labels": names.get(fitted.sparse_labels),
        "transform_output": chosen_output(model),
        "history": common.describe_history(model, _HISTORY),
        "training": fitted.training and training.describe(fitted.training, fitted.parameters),
    }


def restore(model: MLPEstimator, file: Section) -> None:
    _check_formulas(model, file.section("parameters"))
    weights = file.section("weights")
    weights.array(dense_names(0)[0], None, None)
    graph, parameters = network_of(model, restore_parameters(weights, of="biuf"))
    common.restore_features(model, file, graph.inputs)
    quantiles = sparse_labels = None
    if isinstance(model, MLPClassifier):
        if len(model.classes_) not in ((1, 2) if graph.outputs == 1 else (graph.outputs,)):
            file.refuse("classes", f"right for {graph.outputs} outputs")
        if "sparse_labels" in file:
            sparse_labels = _SPARSE_LABELS[file.choice("sparse_labels", _SPARSE_LABELS)]
    elif isinstance(model, Autoencoder):
        if graph.inputs != graph.outputs:
            file.refuse("weights", "an encoder and a decoder that gives back its inputs")
        if "transform_output" in file:
            kind = file.choice("transform_output", ["default", "pandas", "polars"])
            model.set_output(transform=kind)
    elif "quantiles" in file:
        quantiles = file.array("quantiles", graph.outputs)
    if isinstance(file.fields.get("output"), str):
        output = file.choice("output", [*ACTIVATIONS, "exp", "softmax"])
    else:
        output = file.formula("output")
    state = training.restore(file.section("training"), parameters) if "training" in file else None
    FittedMLP(graph, parameters, output, quantiles, sparse_labels, state).install(model)
    common.restore_history(model, file.section("history"), _HISTORY, _NULLABLE)


def _check_formulas(model: MLPEstimator, settings: Section) -> None:
    for name, inputs in FORMULAS.items():
        value = getattr(model, name, None)
        for item in value if isinstance(value, list | tuple) else [value]:
            if callable(item) and not (isinstance(item, Formula) and item.arity == inputs):
                settings.refuse(name, f"a formula of {inputs} input(s)")
