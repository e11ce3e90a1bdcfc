"""Pictures of networks, drawn with matplotlib, for fitted estimators and book weights alike.

An estimator or pipeline goes with data whose points are rows; weights from `rosenblatt.book` go
with data whose points are columns. Every function takes `ax=`. Like matplotlib's `boxplot`, it
returns a dictionary of the artists that it drew; `training_animation` returns the animation.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError(
        'Pictures need matplotlib: run pip install ".[plot]" in your clone of rosenblatt.',
        name="matplotlib",
    )

from .animation import training_animation
from .autoencoders import autoencoder_summary, decoded_data, learned_manifold, projection_field
from .boundaries import decision_regions, decision_surface, perceptron_lines
from .diagrams.graph import computational_graph
from .diagrams.layers import condensed_diagram, unfolded_diagram
from .diagrams.neurons import biological_neuron, neuron_diagram
from .fits import data_points, regression_fit
from .histories import cost_history, misclassification_history
from .reasons import reasons
from .untrained import random_autoencoders, random_units

__all__ = [
    "autoencoder_summary",
    "biological_neuron",
    "computational_graph",
    "condensed_diagram",
    "cost_history",
    "data_points",
    "decision_regions",
    "decision_surface",
    "decoded_data",
    "learned_manifold",
    "misclassification_history",
    "neuron_diagram",
    "perceptron_lines",
    "projection_field",
    "random_autoencoders",
    "random_units",
    "reasons",
    "regression_fit",
    "training_animation",
    "unfolded_diagram",
]
