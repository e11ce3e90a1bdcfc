"""`fit` on a cluster, for each kind of estimator."""

from numbers import Integral
from typing import Any, TypeVar

from sklearn.utils import get_tags

from ..estimators.base import Estimator
from ..estimators.given import Given
from ..estimators.mlp.base import MLPEstimator
from ..estimators.mlp.fitting import fit_from
from ..estimators.perceptron.classifier import Perceptron
from ..estimators.perceptron.regressor import PerceptronRegressor
from ..estimators.sklearn_private import fit_context
from . import perceptrons
from .cluster import Cluster
from .networks import OnCluster

_Model = TypeVar("_Model")


def fit(
    estimator: _Model,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight_val: Any = None,
    n_models: int | None = None,
    mix: bool = True,
) -> _Model:
    """Fit an estimator on the workers of the current `dask.distributed.Client`.

    In each round the workers train copies of the model on their own rows, and the copies are then
    averaged. The same partitions, `random_state` and `n_models` give the same model.

    Parameters
    ----------
    estimator : MLPClassifier, MLPRegressor, Autoencoder, Perceptron or PerceptronRegressor
        It is fitted in place, as by its own `fit`.
    X : Dask array or DataFrame of shape (n_samples, n_features)
        The rows. Partitions may be uneven or empty, and an array's may be SciPy sparse matrices.
        They are read twice, and must be the same both times.
    y : Dask array, Series or DataFrame, optional
        The targets, in the same partitions as X. An `Autoencoder` has none.
    sample_weight : Dask array or Series, optional
        How much each row counts, in the same partitions as X.
    X_val, y_val, sample_weight_val : Dask collections, optional
        For a network, validation rows to use in place of a share of X.
    n_models : int, optional
        The copies that train side by side. The default is one for each worker. There are never
        more than batches in an epoch.
    mix : bool, default=True
        Whether to shuffle the rows across partitions first, which costs one trip over the network
        and the workers' disks. Turn it off only if they are in random order already.

    Returns
    -------
    estimator
        An ordinary fitted estimator, which needs no cluster.

    Examples
    --------
    >>> import dask.array as da
    >>> from dask.distributed import Client
    >>> from rosenblatt import MLPClassifier, distributed
    >>> X = da.random.default_rng(0).normal(size=(4000, 2), chunks=1000)
    >>> y = X[:, 0] * X[:, 1] > 0
    >>> local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    >>> with Client(n_workers=2, dashboard_address=None, **local):
    ...     model = distributed.fit(MLPClassifier(max_iter=20, random_state=0), X, y)
    >>> model.predict([[1, 1], [1, -1]])
    array([ True, False])
    """
    require_supported(estimator)
    if not (n_models is None or (isinstance(n_models, Integral) and int(n_models) > 0)):
        raise ValueError(f"n_models must be a positive whole number or None, not {n_models!r}.")
    held_out = Given(X_val, y_val, sample_weight_val)
    validates = any(part is not None for part in held_out)
    given = Given(X, y, sample_weight)
    fit_context(_fit)(estimator, given, held_out if validates else None, n_models, mix)
    return estimator


def require_supported(estimator: object) -> None:
    if not isinstance(estimator, MLPEstimator | Perceptron | PerceptronRegressor):
        kind = type(estimator)
        raise TypeError(
            "Expected rosenblatt's MLPClassifier, MLPRegressor, Autoencoder, Perceptron or "
            f"PerceptronRegressor, but got a {kind.__module__}.{kind.__name__}. Searches and the "
            'Tabular estimators use a cluster through joblib.parallel_config(backend="dask").'
        )


def _fit(
    model: Estimator, given: Given, held_out: Given | None, n_models: int | None, mix: bool
) -> None:
    name = type(model).__name__
    if given.y is None and get_tags(model).target_tags.required:
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if isinstance(model, MLPEstimator):
        if model.device != "cpu":
            raise ValueError(f'Workers cannot train on device={model.device!r}. Use "cpu".')
        cluster = Cluster(n_models)
        fit_from(model, given, lambda draft: OnCluster(cluster, draft, given, held_out, mix))
    elif held_out is not None:
        raise ValueError(f"{name} takes no validation rows. Leave out X_val and y_val.")
    elif isinstance(model, Perceptron):
        perceptrons.fit_classifier(Cluster(n_models), model, given, mix)
    elif isinstance(model, PerceptronRegressor):
        perceptrons.fit_regressor(Cluster(n_models), model, given, mix)
