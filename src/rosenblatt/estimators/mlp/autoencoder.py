"""A network that learns to reproduce its input through a narrow code."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if

from ...arrays import Array
from ...formulas import losses
from ...formulas.activations import IDENTITY
from ...model.graph import Graph
from ...model.mlp import code_layer, layer_name, mlp
from .. import docstrings
from ..base import check_fitted, interval
from ..concurrency import from_one_fit
from ..fast_paths import mlp_stream
from ..fast_paths.streaming import streamed
from ..given import Given
from ..predicting import SUMS
from ..sklearn_private import fit_context
from . import fitting
from .base import ACTIVATION, Activation, MLPEstimator, Task


@docstrings.shared
class Autoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MLPEstimator):
    """Nonlinear dimension reduction: an encoder, a linear code, and a mirrored decoder.

    It minimises the squared error between each row and its reconstruction. Where `scale`
    standardises the columns, each one's error counts against its own spread.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The units in each hidden layer of the encoder. The decoder has the same, in reverse.
    n_components : int, default=2
        The dimension of the code.
    $parameters
    output_activation : str, callable or None, default=None
        Applied to the last layer to bound the predictions: "logistic" keeps them between 0 and 1,
        and "softplus" above 0.

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> import numpy as np
    >>> from rosenblatt import Autoencoder
    >>> t = np.linspace(-1, 1, 500)
    >>> curve = np.column_stack([t, t**2])
    >>> model = Autoencoder((20,), 1, activation="tanh", solver="lbfgs", random_state=0).fit(curve)
    >>> model.transform(curve).shape
    (500, 1)
    >>> model.reconstruction_error([[0.5, 0.25], [0.0, 1.0]]) > 0.01
    array([False,  True])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **MLPEstimator._parameter_constraints,
        "n_components": interval(Integral, 1),
        "output_activation": [None, *ACTIVATION],
    }

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        n_components: int = 2,
        *,
        activation: Activation | Sequence[Activation] = "relu",
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        residual: bool = False,
        normalization: str | None = None,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        warmup_fraction: float = 0.1,
        scoring: str | Callable[..., float] | None = None,
        output_activation: Activation | None = None,
        scale: bool | str = "auto",
        dtype: DTypeLike | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        tf32: bool = False,
    ) -> None:
        self._keep_arguments(locals())

    @fit_context
    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
    ) -> Self:
        """Train on the rows of `X` until the loss stalls, or for `max_iter` epochs."""
        fitting.fit(self, Given(X, None, sample_weight), Given(X_val, None, None))
        return self

    @available_if(MLPEstimator._is_incremental)
    @streamed(mlp_stream.stream_for, mlp_stream.sources)
    @fit_context
    def partial_fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train for one epoch, going on from the present weights and optimiser."""
        fitting.fit(self, Given(X, None, sample_weight), incremental=True)
        return self

    @from_one_fit
    def transform(self, X: ArrayLike) -> Array:
        """Return the code of each row."""
        return self._outputs(X, SUMS, self._code_label())

    @from_one_fit
    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the row that each code stands for."""
        code, codes = self._code_label(), check_array(X)
        if codes.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.shape[1]} columns, but a code has {self._n_features_out}. "
                "Pass what transform returns."
            )
        return self._through(codes, start=code)

    @from_one_fit
    def reconstruction_error(self, X: ArrayLike) -> Array:
        """Return each row's mean squared error. It is large for rows unlike the training ones."""
        return self._outputs(X, finish=lambda new, old: ((new - old) ** 2).mean(axis=1))

    @from_one_fit
    def input_gradients(self, X: ArrayLike) -> Array:
        """Return how fast each row's code changes with each of its features.

        Returns
        -------
        ndarray of shape (n_samples, n_components, n_features)
            With one component the shape is (n_samples, n_features).
        """
        return self._input_gradients(X, SUMS, self._code_label())

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the mean `reconstruction_error`, so that higher is better."""
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return -float(np.average(self.reconstruction_error(X), weights=weights))

    @property
    def _n_features_out(self) -> int:
        check_fitted(self)
        return len(self.intercepts_[code_layer(len(self.coefs_))])

    def _code_label(self) -> str:
        check_fitted(self)
        return layer_name(code_layer(len(self.coefs_)))

    def _widths(self, features: int, outputs: int) -> tuple[int, ...]:
        encoder = [features, *self._hidden_widths()]
        return *encoder, int(self.n_components), *reversed(encoder)

    def _graph(self, widths: tuple[int, ...]) -> Graph:
        if len(widths) % 2 == 0:
            raise ValueError(f"An encoder and its decoder cannot have the widths {widths}.")
        code = code_layer(len(widths) - 1)
        encoder = self._hidden_activations(code)
        activations = *encoder, IDENTITY, *reversed(encoder)
        return mlp(widths, activations, bool(self.residual), self.normalization, code)

    def _arrays(self, X: Any, y: Any, dtype: Any, reset: bool, **options: Any) -> tuple[Any, Array]:
        X = self._checked(X, "no_validation", dtype, reset)
        return X, X

    def _task(self, y: Array) -> Task:
        name, link = self._output_activation()
        loss = losses.regression("squared_error", link)
        return Task(y.shape[1], loss, name, "r2", loss_scale=1 / y.shape[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
