"""All that other packages need to know of a fitted MLP or autoencoder, beyond its public names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...arrays import Array
from ...formulas.graph import Formula
from ...model.graph import Graph
from ...model.parameters import Parameters
from . import weights
from .base import FORMULAS, MLPEstimator
from .training_state import TrainingState


@dataclass(frozen=True)
class FittedMLP:
    """It shares its arrays with the model, so hold the model's lock while it is in use."""

    graph: Graph
    parameters: Parameters
    output: str | Formula
    """What follows the graph: an activation's name, "exp", "softmax", or a formula."""
    quantiles: Array | None
    """The levels, if there are several. A row's outputs are sorted to match them."""
    sparse_labels: type | None
    """The class of multilabel predictions, if they are sparse."""
    training: TrainingState | None

    @classmethod
    def of(cls, model: MLPEstimator) -> FittedMLP:
        graph, parameters = network_of(model, model._parameters())
        output = model.out_activation_
        return cls(
            graph,
            parameters,
            model._link().formula if output == "custom" else output,
            getattr(model, "_levels", None),
            getattr(model, "_sparse_labels", None),
            getattr(model, "_training", None),
        )

    def install(self, model: MLPEstimator) -> None:
        """Make a new model this fitted one. Any function among its settings must be a `Formula`."""
        model._chosen_dtype()  # That checks it.
        model.__dict__.update(weights.as_attributes(self.parameters))
        model.n_layers_, model.n_outputs_ = len(model.coefs_) + 1, self.graph.outputs
        model._traced = {name: (getattr(model, name, None),) * 2 for name in FORMULAS}
        if isinstance(self.output, str):
            model.out_activation_ = self.output
        else:
            # If the setting was changed after the fit, it is not this formula's source.
            given = getattr(model, "output_activation", None)
            model._traced["output_activation"] = given if given == self.output else (), self.output
            model.out_activation_ = "custom"
        if self.quantiles is not None:
            model._levels = self.quantiles
        if self.sparse_labels is not None:
            model._sparse_labels = self.sparse_labels
        if self.training is not None:
            model._training = self.training


def network_of(model: MLPEstimator, parameters: Parameters) -> tuple[Graph, Parameters]:
    """Return the graph for the model's settings and these parameters, and them in its order."""
    graph = model._graph(weights.widths_of(parameters))
    return graph, weights.in_order(graph, parameters)


def traced_settings(model: MLPEstimator) -> dict[str, Any]:
    """Return the settings that may hold functions, with each function replaced by its formula."""
    return {name: model._function(name) for name in FORMULAS if hasattr(model, name)}
