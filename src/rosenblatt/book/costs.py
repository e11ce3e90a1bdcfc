"""The book's cost functions. Each is a mean over the points, with no regulariser."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..engine.steps import Objective
from ..engine.trainer import Data, Trainer
from ..formulas import losses
from ..formulas.activations import IDENTITY, activation_formula
from ..formulas.graph import Formula
from ..formulas.optimisers import KeepGradient, Optimiser
from ..formulas.tracing import TraceError
from .models import Activation, forward, graph_of
from .points import columns
from .weights import WeightHistory, Weights, as_matrices, as_parameters, layers, nested_like

OWN_LOSS = """For a cost of your own, write the loss of one output, with no sum or mean:

    g = book.cost(lambda output, target: np.abs(output - target), x, y)

For any other function of the weights, such as one with a regulariser, also write its gradient:

    class SquaredLength:
        def __call__(self, w): return np.sum(w**2)
        def gradient(self, w): return 2 * w"""


class Cost:
    """A function of the weights, `g(w)`, that also has a gradient.

    `least_squares`, `softmax`, `multiclass_softmax`, `autoencoder` and `cost` make one.

    Attributes
    ----------
    x, y : ndarray
        The points and their targets, as columns.
    activation : callable or str
        That of the hidden layers.
    """

    def __init__(
        self, loss: losses.Loss, x: ArrayLike, y: ArrayLike, activation: Activation
    ) -> None:
        self.x, self.y, self.activation = columns(x, "x"), columns(y, "y"), activation
        if self.x.shape[1] != self.y.shape[1]:
            raise ValueError(
                f"Points are columns, so x is (N, P) and y is (M, P), but their shapes are "
                f"{self.x.shape} and {np.shape(y)}. If yours are rows, write x.T and y.T."
            )
        self._loss, self._formula = loss, activation_formula(activation)

    def __call__(self, w: Weights) -> float:
        return self._value_and_gradient(w)[0]

    def gradient(self, w: Weights) -> Weights:
        """Return the cost's slope in every weight, nested as `w` is."""
        return nested_like(w, iter(self._value_and_gradient(w)[1]))

    def _value_and_gradient(self, w: Weights) -> tuple[float, list[Array]]:
        with self._trainer(w, KeepGradient()) as trainer:
            (value,) = trainer.run(1, lambda _: 0)
            return value, as_matrices(trainer.state.arrays["slope"])

    def _trainer(self, w: Weights, optimiser: Optimiser, **options: Any) -> Trainer:
        matrices = self._layers(w)
        objective = Objective(graph_of(matrices, self._hidden_activations(w)), self._loss)
        rows, targets = (np.ascontiguousarray(points.T) for points in (self.x, self.y))
        data = Data(rows, targets, None, np.arange(len(rows)))
        trainer = Trainer(objective, optimiser, data, batch_size=len(rows), **options)
        trainer.parameters = as_parameters(matrices)
        return trainer

    def _layers(self, w: Weights) -> list[Array]:
        matrices = layers(w)
        columns(self.x, "x", len(matrices[0]) - 1)
        self._check_outputs(matrices[-1].shape[1])
        return matrices

    def _check_outputs(self, outputs: int) -> None:
        if outputs != len(self.y):
            raise ValueError(
                f"The last layer has {outputs} outputs, but the targets have dimension "
                f"{len(self.y)}. End layer_sizes with {len(self.y)}."
            )

    def _hidden_activations(self, w: Weights) -> list[Formula]:
        return [self._formula] * (len(layers(w)) - 1)


class ClassificationCost(Cost):
    """A cost whose targets are labels."""

    def misclassifications(self, w: Weights) -> Any:
        """Count the points that `w` gets wrong; for a whole history, count for each step.

        As in the book, a two-class output of exactly 0 counts a quarter.
        """
        if isinstance(w, WeightHistory):
            return np.array([self.misclassifications(entry) for entry in w])
        outputs = forward(self.x, self._layers(w), self._formula)
        if self._loss.softmax:
            return int((outputs.argmax(axis=0) != self.y[0]).sum())
        # After a divergence an output is NaN, which is a mistake.
        return float(np.nan_to_num((np.sign(outputs) - self.y) ** 2 / 4, nan=1).sum())

    def _check_outputs(self, outputs: int) -> None:
        if not self._loss.softmax:
            super()._check_outputs(outputs)
        elif outputs <= self.y.max():
            raise ValueError(
                f"The last layer has {outputs} outputs, but y has the label {self.y.max():.0f}. "
                "End layer_sizes with the number of classes."
            )


class _AutoencoderCost(Cost):
    def _hidden_activations(self, w: Weights) -> list[Formula]:
        if not (isinstance(w, list | tuple) and len(w) == 2):
            raise ValueError("An autoencoder's weights are [w_encoder, w_decoder].")
        first, second = ([self._formula] * (len(layers(half)) - 1) for half in w)
        return [*first, IDENTITY, *second]


def cost(
    loss: Callable[[Any, Any], Any], x: ArrayLike, y: ArrayLike, activation: Activation = np.tanh
) -> Cost:
    """Make a cost of your own `loss(output, target)`, an elementwise NumPy formula.

    It is summed over a point's outputs and averaged over the points.

    Examples
    --------
    >>> least_absolute_deviations = cost(lambda o, y: abs(o - y), [[1.0, 2.0]], [[3.0, -1.0]])
    >>> least_absolute_deviations([np.zeros((2, 1))])
    2.0
    """
    try:
        traced = losses.differentiated(loss)
    except TypeError as error:
        raise TraceError(f"loss(output, target) cannot be traced: {error}\n\n{OWN_LOSS}") from error
    return Cost(traced, x, y, activation)


def least_squares(x: ArrayLike, y: ArrayLike, activation: Activation = np.tanh) -> Cost:
    """The mean of ``(model(x, w) - y) ** 2`` over points and outputs."""
    share = 1 / len(columns(y, "y"))
    return cost(lambda output, y: share * (output - y) ** 2, x, y, activation)


def softmax(x: ArrayLike, y: ArrayLike, activation: Activation = np.tanh) -> ClassificationCost:
    """The mean of ``log(1 + exp(-y * model(x, w)))``, for the labels -1 and +1."""
    loss = losses.differentiated(lambda output, y: np.logaddexp(0, -y * output))
    g = ClassificationCost(loss, x, y, activation)
    if len(g.y) != 1 or (abs(g.y) != 1).any():
        raise ValueError(
            f"softmax needs one row of the labels -1 and +1, but y has {np.unique(g.y)[:9]}. "
            "For 0 and 1 write 2 * y - 1; for more classes use multiclass_softmax."
        )
    return g


def multiclass_softmax(
    x: ArrayLike, y: ArrayLike, activation: Activation = np.tanh
) -> ClassificationCost:
    """The mean cross entropy of the outputs' softmax, for the labels 0, 1, ..., C - 1."""
    g = ClassificationCost(losses.softmax_log_loss(), x, y, activation)
    if len(g.y) != 1 or g.y.min() < 0 or (g.y % 1).any():
        raise ValueError(
            "multiclass_softmax needs one row of the labels 0, 1, ..., C - 1, but y has shape "
            f"{g.y.shape} and values {np.unique(g.y)[:9]}. For -1 and +1 use softmax."
        )
    return g


def autoencoder(x: ArrayLike, activation: Activation = np.tanh) -> Cost:
    """The mean squared distance from each point to its reconstruction.

    Its weights are ``[w_encoder, w_decoder]``, each those of a `model`.
    """
    return _AutoencoderCost(losses.differentiated(lambda o, x: (o - x) ** 2), x, x, activation)
