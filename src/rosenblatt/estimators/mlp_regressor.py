"""The multilayer perceptron for real targets."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import RegressorMixin, _fit_context
from sklearn.utils import check_array, column_or_1d
from sklearn.utils._param_validation import InvalidParameterError, StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from ..engine.network import Array
from ..formulas import losses
from . import docstrings
from .fitting import Task, TrainedNetwork


@docstrings.shared
class MLPRegressor(RegressorMixin, TrainedNetwork):
    """A multilayer perceptron for one real target or several.

    It has the parameters and attributes of scikit-learn's class of this name, and for the same
    `random_state` it learns the same weights.

    Parameters
    ----------
    loss : {"squared_error", "poisson"}, default="squared_error"
        What is minimised. "poisson" suits counts, and makes every prediction positive.
    $layers
    $parameters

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
        **TrainedNetwork._parameter_constraints,
        "loss": [StrOptions({"squared_error", "poisson"})],
    }

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Callable[[Any], Any] = "relu",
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
        dtype: DTypeLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())

    @_fit_context(prefer_skip_nested_validation=True)
    @docstrings.shared
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train until the loss stalls, or for `max_iter` epochs.

        Parameters
        ----------
        $data
        """
        self._fit(X, y, sample_weight, incremental=False)
        return self

    @available_if(TrainedNetwork._is_incremental)
    @_fit_context(prefer_skip_nested_validation=True)
    @docstrings.shared
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train for one epoch, going on from the present weights and optimiser.

        Parameters
        ----------
        $data
        """
        self._fit(X, y, sample_weight, incremental=True)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return one value for each row, or a row of values if there are several targets."""
        check_is_fitted(self, "coefs_")
        loss = losses.poisson() if self.out_activation_ == "exp" else losses.squared_error()
        outputs = self._outputs(X, link=loss.link)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _validate_params(self) -> None:
        if isinstance(self.loss, tuple | list | Integral):
            raise InvalidParameterError(
                f"The first parameter of MLPRegressor is `loss`, but it got {self.loss!r}. "
                f"Write hidden_layer_sizes={self.loss!r}."
            )
        super()._validate_params()

    def _task(self, X: Any, y: Any, dtype: Any, fresh: bool, **options: Any) -> Task:
        X, y = validate_data(
            self, X, y, multi_output=True, y_numeric=True, dtype=dtype, order="C", reset=fresh
        )
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        with np.errstate(over="ignore"):
            y = check_array(y, dtype=X.dtype, order="C", ensure_2d=False, input_name="y")
        outputs = 1 if y.ndim == 1 else y.shape[1]
        if self.loss == "squared_error":
            return Task(X, y, outputs, losses.squared_error(), "identity", loss_scale=1 / outputs)
        if y.min() < 0:
            raise ValueError(
                f"The Poisson loss needs y >= 0, but y has {y.min():g}. Use squared_error."
            )
        return Task(X, y, outputs, losses.poisson(), "exp")
