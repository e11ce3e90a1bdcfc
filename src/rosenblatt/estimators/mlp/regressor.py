"""The multilayer perceptron for real targets."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.metaestimators import available_if

from ...arrays import Array
from ...formulas import losses
from .. import docstrings
from ..base import interval
from ..concurrency import from_one_fit
from ..fast_paths import mlp_stream
from ..fast_paths.streaming import streamed
from ..given import Given
from ..sklearn_private import InvalidParameterError, StrOptions, fit_context
from . import fitting
from .base import ACTIVATION, Activation, MLPEstimator, Task


@docstrings.shared
class MLPRegressor(RegressorMixin, MLPEstimator):
    """A multilayer perceptron for one real target or several.

    It has the parameters and attributes of scikit-learn's class of this name, and for the same
    `random_state` it learns the same weights, unless the data needs to be standardised (`scale`).

    Parameters
    ----------
    loss : str or callable, default="squared_error"
        One of "squared_error", "absolute_error", "huber", "quantile" and "poisson", which suits
        counts; or your own elementwise NumPy formula ``loss(prediction, target)``.
    $layers
    $parameters
    output_activation : str, callable or None, default=None
        Applied to the last layer to bound the predictions: "logistic" keeps them between 0 and 1,
        and "softplus" above 0.
    quantile : float or sequence of float, default=0.5
        The level of the "quantile" loss. Several levels need a single target, and give one column
        of predictions each, which never cross.
    huber_delta : float, default=1.0
        The error at which the "huber" loss turns from squared to linear.

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> import numpy as np
    >>> from rosenblatt import MLPRegressor
    >>> X = np.linspace(-3, 3, 1000)[:, None]
    >>> model = MLPRegressor(hidden_layer_sizes=(32, 32), random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.score(X, np.sin(X[:, 0])) > 0.99
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **MLPEstimator._parameter_constraints,
        "loss": [StrOptions(set(losses.REGRESSION_LOSSES)), callable],
        "output_activation": [None, *ACTIVATION],
        "quantile": ["array-like", *interval(Real, 0, 1, "neither")],
        "huber_delta": interval(Real, 0, closed="neither"),
    }

    def __init__(
        self,
        loss: str | Callable[[Any, Any], Any] = "squared_error",
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: Activation | Sequence[Activation] = "relu",
        *,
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
        quantile: float | Sequence[float] = 0.5,
        huber_delta: float = 1.0,
        scale: bool | str = "auto",
        dtype: DTypeLike | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        tf32: bool = False,
    ) -> None:
        self._keep_arguments(locals())

    @fit_context
    @docstrings.shared
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Train until the loss stalls, or for `max_iter` epochs.

        Parameters
        ----------
        $data
        $validation
        """
        fitting.fit(self, Given(X, y, sample_weight), Given(X_val, y_val, sample_weight_val))
        return self

    @available_if(MLPEstimator._is_incremental)
    @streamed(mlp_stream.stream_for, mlp_stream.sources)
    @fit_context
    @docstrings.shared
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train for one epoch, going on from the present weights and optimiser.

        Parameters
        ----------
        $data
        """
        fitting.fit(self, Given(X, y, sample_weight), incremental=True)
        return self

    @from_one_fit
    def predict(self, X: Any) -> Array:
        """Return a value for each row, or several if there are several targets or quantiles."""
        outputs = self._outputs(X)
        if (levels := getattr(self, "_levels", None)) is not None:
            # Sorting never makes the loss worse (Chernozhukov, Fernández-Val and Galichon, 2010).
            return np.sort(outputs, axis=1)[:, np.argsort(np.argsort(levels))]
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    @from_one_fit
    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R², or for several quantiles the mean share of their loss that is explained."""
        if (levels := getattr(self, "_levels", None)) is None:
            return float(super().score(X, y, sample_weight))
        columns = zip(self.predict(X).T, levels)
        return float(
            np.mean(
                [d2_pinball_score(y, p, sample_weight=sample_weight, alpha=a) for p, a in columns]
            )
        )

    @from_one_fit
    def input_gradients(self, X: Any) -> Array:
        """Return how fast each row's prediction changes with each of its features.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            With several outputs the shape is (n_samples, n_outputs, n_features).
        """
        gradients = self._input_gradients(X)
        if (levels := getattr(self, "_levels", None)) is None:
            return gradients
        sources = np.argsort(self._outputs(X))[:, np.argsort(np.argsort(levels))]
        return np.take_along_axis(gradients, sources[:, :, None], axis=1)

    def _validate_params(self) -> None:
        if isinstance(self.loss, tuple | list | Integral):
            raise InvalidParameterError(
                f"The first parameter of MLPRegressor is `loss`, but it got {self.loss!r}. "
                f"Write hidden_layer_sizes={self.loss!r}."
            )
        super()._validate_params()

    def _arrays(self, X: Any, y: Any, dtype: Any, reset: bool, **options: Any) -> tuple[Any, Array]:
        X, y = self._checked(X, y, dtype, reset, multi_output=True, y_numeric=True)
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        if type(y) is not np.ndarray or y.dtype != X.dtype or not y.flags.c_contiguous:
            with np.errstate(over="ignore"):
                y = check_array(y, dtype=X.dtype, order="C", ensure_2d=False, input_name="y")
        if self.loss == "poisson" and y.min() < 0:
            raise ValueError(
                f"The Poisson loss needs y >= 0, but y has {y.min():g}. Use another loss."
            )
        return X, y

    def _task(self, y: Array) -> Task:
        outputs = 1 if y.ndim == 1 else y.shape[1]
        self.__dict__.pop("_levels", None)
        if self.loss == "poisson":
            if self.output_activation is not None:
                raise ValueError(
                    "The Poisson loss has its own output_activation, exp. Leave it None."
                )
            return Task(outputs, losses.poisson(), "exp", "r2")
        name, link = self._output_activation()
        loss = losses.regression(self._function("loss"), link)
        if self.loss != "quantile":
            # R² is the squared error, which the other losses are chosen to get away from.
            scoring = "r2" if self.loss == "squared_error" else "loss"
            delta = self.huber_delta if loss.has_constant else 0
            return Task(outputs, loss, name, scoring, delta, 1 / outputs)
        levels = np.atleast_1d(np.asarray(self.quantile, float))
        if levels.ndim != 1 or not len(levels) or not ((levels > 0) & (levels < 1)).all():
            raise InvalidParameterError(
                f"quantile must hold levels between 0 and 1, not {self.quantile}."
            )
        if len(levels) > 1:
            if outputs > 1:
                raise ValueError(
                    "Several quantiles need a single target. Fit a model for each column of y."
                )
            outputs, self._levels = len(levels), levels
        return Task(outputs, loss, name, "loss", tuple(levels.tolist()), 1 / outputs)
