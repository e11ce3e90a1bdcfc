"""One interface to fitted estimators and book weights, so that each picture is written once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .. import book
from .canvas import Array

Activation = str | Callable[[Any], Any]
Normalizer = tuple[Callable[[Any], Any], Callable[[Any], Any]] | None

_UNCHANGED: tuple[Callable[[Any], Any], ...] = (np.asarray, np.asarray)


def is_estimator(model: Any) -> bool:
    return hasattr(model, "fit")


def final_step(estimator: Any) -> Any:
    """Return the estimator at the end of a pipeline, or the estimator itself."""
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def preprocessed(estimator: Any, X: Any) -> Any:
    """Return `X` as the final step of a pipeline sees it."""
    if not isinstance(estimator, Pipeline):
        return X
    return preprocessed(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)


def is_book_autoencoder(w: Any) -> bool:
    """Whether `w` is ``[w_encoder, w_decoder]``, the only form that ends in a list."""
    return isinstance(w, list | tuple) and len(w) == 2 and isinstance(w[-1], list | tuple)


def matrices(model: Any) -> list[Array]:
    """Return the weights of each layer in the book's layout, biases in row 0."""
    if isinstance(model, np.ndarray):
        return [model.reshape(len(model), -1)]
    if isinstance(model, list | tuple):
        return [matrix for part in model for matrix in matrices(part)]
    if not is_estimator(model):
        raise TypeError(f"Expected a fitted estimator or a list of weight arrays, not {model!r}.")
    last = final_step(model)
    check_is_fitted(last)
    if hasattr(last, "coefs_"):
        return [np.vstack(layer) for layer in zip(last.intercepts_, last.coefs_)]
    if not hasattr(last, "coef_"):
        raise TypeError(f"{type(last).__name__} has no weights to draw: no coef_ or coefs_.")
    return [np.vstack([last.intercept_, np.atleast_2d(last.coef_).T])]


def input_names(X: Any, count: int) -> list[str]:
    if hasattr(X, "columns"):
        return [str(name) for name in X.columns]
    return ["$x$"] if count == 1 else [f"$x_{n + 1}$" for n in range(count)]


def one_target_each(y: Any, rows: Array) -> Array:
    targets = np.ravel(y)
    if len(targets) != len(rows):
        raise ValueError(f"There are {len(rows)} points but {len(targets)} targets; give one each.")
    return targets


class Subject(ABC):
    """The model and data that a picture shows. Its points are rows, whatever the caller gave."""

    layout: str

    def __init__(self, model: Any, X: Any, rows: Array, inputs: Sequence[int]) -> None:
        if rows.ndim != 2 or rows.shape[1] not in inputs or not len(rows):
            raise ValueError(
                f"This picture shows {' or '.join(map(str, inputs))} inputs, but the data has "
                f"shape {np.shape(X)}. {self.layout}"
            )
        self.model, self.rows = model, rows
        self.names = input_names(X, rows.shape[1])

    @abstractmethod
    def predictions(self, rows: Array) -> Array:
        """Return what a regression predicts, a column for each output."""

    @abstractmethod
    def classes(self) -> Array:
        """Return the labels, in the order of the columns of `scores`."""

    @abstractmethod
    def reconstructions(self, rows: Array) -> Array:
        """Return the rows encoded and decoded, in their original units."""

    @abstractmethod
    def network_inputs(self, rows: Array) -> Array:
        """Return the rows as the first layer sees them."""

    def _logits(self, rows: Array) -> Array:
        return self.predictions(rows)

    def scores(self, rows: Array) -> Array:
        """Return a column for each class, even if there are two; the highest score wins."""
        logits = self._logits(rows).reshape(len(rows), -1)
        return np.hstack([-logits, logits]) if logits.shape[1] == 1 else logits


class _Estimator(Subject):
    layout = "With an estimator, points are rows."

    def __init__(self, model: Any, X: Any, inputs: Sequence[int]) -> None:
        super().__init__(model, X, np.asarray(X, float), inputs)
        self._X = X

    def _like_X(self, rows: Array) -> Any:
        # An estimator fitted on a data frame selects columns by name, or warns without them.
        if hasattr(self._X, "columns"):
            return type(self._X)(dict(zip(self._X.columns, rows.T)))
        return rows

    def predictions(self, rows: Array) -> Array:
        return np.reshape(self.model.predict(self._like_X(rows)), (len(rows), -1))

    def classes(self) -> Array:
        check_is_fitted(self.model)
        if not hasattr(self.model, "classes_"):
            raise TypeError(f"This picture needs a classifier, not {final_step(self.model)!r}.")
        return np.asarray(self.model.classes_)

    def reconstructions(self, rows: Array) -> Array:
        if not hasattr(self.model, "inverse_transform"):
            raise TypeError(f"This picture needs an autoencoder, not {final_step(self.model)!r}.")
        return np.asarray(self.model.inverse_transform(self.model.transform(self._like_X(rows))))

    def network_inputs(self, rows: Array) -> Array:
        return np.asarray(preprocessed(self.model, self._like_X(rows)))

    def _logits(self, rows: Array) -> Array:
        if hasattr(self.model, "decision_function"):
            return np.asarray(self.model.decision_function(self._like_X(rows)))
        probabilities = np.asarray(self.model.predict_proba(self._like_X(rows)), float)
        return np.asarray(np.log(np.maximum(probabilities, np.finfo(float).tiny)))


class _BookWeights(Subject):
    layout = "With book weights, points are columns."

    def __init__(
        self, w: Any, x: Any, inputs: Sequence[int], activation: Activation, normalizer: Normalizer
    ) -> None:
        super().__init__(w, x, np.atleast_2d(np.asarray(x, float)).T, inputs)
        self._activation = activation
        self._normalize, self._inverse = normalizer or _UNCHANGED

    def predictions(self, rows: Array) -> Array:
        return book.model(self._normalize(rows.T), self.model, activation=self._activation).T

    def classes(self) -> Array:
        outputs = matrices(self.model)[-1].shape[1]
        return np.array([-1, 1]) if outputs == 1 else np.arange(outputs)

    def reconstructions(self, rows: Array) -> Array:
        if not is_book_autoencoder(self.model):
            raise TypeError("This picture needs an autoencoder's weights, [w_encoder, w_decoder].")
        code = book.encoder(self._normalize(rows.T), self.model[0], activation=self._activation)
        decoded = book.decoder(code, self.model[1], activation=self._activation)
        return np.asarray(self._inverse(decoded)).T

    def network_inputs(self, rows: Array) -> Array:
        return np.asarray(self._normalize(rows.T)).T


def subject_of(
    model: Any, X: Any, activation: Activation, normalizer: Normalizer, inputs: Sequence[int] = (2,)
) -> Subject:
    """Pair a model with its data, which must have one of the given numbers of inputs."""
    if not is_estimator(model):
        return _BookWeights(model, X, inputs, activation, normalizer)
    if normalizer is not None:
        raise ValueError(
            "normalizer= is for book weights. Put an estimator's scaler in a Pipeline."
        )
    return _Estimator(model, X, inputs)
