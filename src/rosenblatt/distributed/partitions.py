"""A user's Dask collections: pair up their partitions, check them, and sum them up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import scipy.sparse
from dask.delayed import delayed
from dask.sizeof import sizeof
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_class_weight

from ..arrays import Array
from ..engine.trainer import Data
from ..estimators.base import Estimator, checked_rows
from ..estimators.given import Given
from ..estimators.mlp.training_state import checksum, fingerprint
from ..estimators.sklearn_private import check_sample_weight
from .cluster import Cluster

_COLLECTIONS: Any = da.Array, dd.DataFrame, dd.Series
_SAME_PARTITIONS = (
    "Cut them from one DataFrame, or give arrays the same chunks with y.rechunk(X.chunks[:1])."
)


class Block(NamedTuple):
    """Checked rows. An autoencoder's have no `y`, which would double their size."""

    X: Any
    y: Array | None
    weights: Array | None

    @classmethod
    def joined(cls, blocks: Sequence[Block]) -> Block:
        return cls(*(_stacked(parts) for parts in zip(*blocks)))

    def take(self, rows: Array | slice) -> Block:
        return Block(*(None if part is None else part[rows] for part in self))

    @property
    def data(self) -> Data:
        y = self.X if self.y is None else self.y
        return Data(self.X, y, self.weights, np.arange(len(y)))


def _stacked(parts: Sequence[Any]) -> Any:
    if scipy.sparse.issparse(parts[0]):
        return scipy.sparse.vstack(parts, format="csr")
    return None if parts[0] is None else np.concatenate(parts)


class Summary(NamedTuple):
    """All that the client learns of a partition."""

    rows: int = 0
    size: int = 0
    """In bytes."""
    classes: Array | None = None
    counts: Array | None = None
    """The rows of each class."""
    checksums: tuple[int, int] = (0, 0)
    """Of the rows, and of their weights."""


@dataclass(frozen=True)
class PartitionReader:
    """Checks partitions on the workers, with the model's own code."""

    kind: type
    parameters: dict[str, Any]
    description: dict[str, Any]
    """The attributes that describe X and y, or none if those are still to be found."""
    dtype: Any
    suffix: str

    def read(self, number: int, given: Given) -> tuple[Block, Estimator]:
        """Return the rows, and a model that describes them."""
        model = self.kind(**self.parameters)
        vars(model).update(self.description)
        X, y, weights = given
        try:
            if isinstance(y, pd.Series | pd.DataFrame) and y.isna().any(axis=None):
                raise ValueError("Input y contains NaN or another missing value. Drop those rows.")
            y = np.ravel(y) if getattr(y, "shape", ())[1:] == (1,) else y
            X, y = checked_rows(model, X, y, self.dtype, not self.description, some_classes=True)
            if weights is not None:
                weights = check_sample_weight(
                    weights,
                    X,
                    dtype=np.float64,
                    ensure_non_negative=True,
                    allow_all_zero_weights=True,
                )
        except ValueError as error:
            raise ValueError(f"In partition {number} of X{self.suffix}: {error}") from None
        return Block(X, None if y is X else y, weights), model

    def summary(self, number: int, *parts: Any) -> Summary:
        rows = parts[0].shape[0]
        for name, part in zip(Given._fields, parts):
            if part is not None and part.shape[0] != rows:
                raise ValueError(
                    f"X{self.suffix} and {name}{self.suffix} have different partitions: number "
                    f"{number} has {rows} rows in one and {part.shape[0]} in the other. "
                    + _SAME_PARTITIONS
                )
        if not rows:
            return Summary()
        block, model = self.read(number, Given(*parts))
        data, classes, counts = block.data, None, None
        if is_classifier(model) and data.y.ndim == 1:
            classes, counts = model.classes_, np.bincount(data.y.astype(np.intp))
        size = sum(sizeof(part) for part in block if part is not None)
        return Summary(rows, size, classes, counts, fingerprint(data)[1:])

    def extremes(self, number: int, *parts: Any) -> tuple[Any, Array, Any]:
        """The largest size in each column of X and of y, as one row; and the columns' names."""
        X, y, *_ = self.read(number, Given(*parts))[0].data
        largest = abs(X).max(axis=0).reshape(1, -1)
        largest = largest.tocsr() if scipy.sparse.issparse(X) else largest
        return largest, abs(y).max(axis=0, keepdims=True), getattr(parts[0], "columns", None)


def require_collection(collection: Any, name: str) -> Any:
    """Return it with each row in one piece."""
    if not isinstance(collection, _COLLECTIONS):
        raise TypeError(
            f"{name} must be a Dask array or DataFrame, but is a {type(collection).__name__}. "
            "For data that is in memory, use the estimator's own methods."
        )
    if collection.ndim not in ([2] if name.startswith("X") else [1, 2]):
        raise ValueError(
            f"{name} has {collection.ndim} dimension(s), but needs a row for each sample. "
            "Reshape it, or for a Series use to_frame()."
        )
    is_cut = isinstance(collection, da.Array) and collection.numblocks[1:] > (1,)
    return collection.rechunk({1: -1}) if is_cut else collection


class Partitions:
    """Rows that a first pass has found to be sound. They stay lazy, to be read once more."""

    def __init__(
        self, cluster: Cluster, model: Estimator, given: Given, dtype: Any, suffix: str = ""
    ) -> None:
        self._cluster, self._model, self._suffix = cluster, model, suffix
        self.is_weighted = given.sample_weight is not None
        self._parts = _paired(given, suffix)
        self._reader = reader = self._reading(dtype, {})
        tasks = [delayed(partial(reader.summary, i))(*parts) for i, parts in enumerate(self._parts)]
        summaries = enumerate(cluster.gather(cluster.start(tasks)))
        self.summaries: dict[int, Summary] = {i: one for i, one in summaries if one.rows}
        """Of the partitions that have rows, by their numbers."""
        if not self.summaries:
            raise ValueError(f"X{suffix} has no rows in any partition. Pass at least one.")
        self.rows = sum(one.rows for one in self.summaries.values())
        self.row_bytes = sum(one.size for one in self.summaries.values()) / self.rows

    def stand_in(self, fresh: bool, **options: Any) -> Data:
        """Put made-up rows, with the columns and classes of the real ones, through the model.

        That sets the attributes that describe them, or for a warm start compares them.
        """
        number = max(self.summaries, key=lambda i: self.summaries[i].rows)
        task = delayed(partial(self._reader.extremes, number))(*self._parts[number])
        ((X, y, columns),) = self._cluster.gather(self._cluster.start([task]))
        if self.summaries[number].classes is not None:
            y = np.unique(self._of_all("classes"))
        X = X[np.zeros(len(y), np.intp)]
        X = X if columns is None else pd.DataFrame(X, columns=columns)
        X, y = checked_rows(self._model, X, y, self._reader.dtype, fresh, **options)
        names = {"n_features_in_", "feature_names_in_", "classes_"} & vars(self._model).keys()
        self._reader = self._reading(X.dtype, {name: vars(self._model)[name] for name in names})
        return Data(X, y, np.ones(len(y)) if self.is_weighted else None, np.arange(len(y)))

    def balanced(self) -> Array:
        """The weight of each class that makes them all count the same."""
        labels, counts = self._of_all("classes"), self._of_all("counts")
        return np.asarray(
            compute_class_weight(
                "balanced", classes=self._model.classes_, y=labels, sample_weight=counts
            )
        )

    def fingerprint(self) -> tuple[Any, ...]:
        sums = np.array([one.checksums for one in self.summaries.values()])
        return (self.rows, self._model.n_features_in_), *(checksum([column]) for column in sums.T)

    def blocks(self, class_weights: Array | None) -> list[Any]:
        """A delayed `Block` for each partition that has rows. Call `stand_in` first."""
        read = partial(_read_again, self._reader, class_weights)
        return [
            delayed(partial(read, i, one.rows))(*self._parts[i])
            for i, one in self.summaries.items()
        ]

    def _of_all(self, field: str) -> Array:
        return np.concatenate([getattr(one, field) for one in self.summaries.values()])

    def _reading(self, dtype: Any, description: dict[str, Any]) -> PartitionReader:
        parameters = self._model.get_params(deep=False)
        return PartitionReader(type(self._model), parameters, description, dtype, self._suffix)


def _paired(given: Given, suffix: str) -> list[tuple[Any, ...]]:
    """For each partition, its delayed X, y and weights."""
    columns: list[list[Any]] = []
    for name, collection in zip(Given._fields, given):
        if collection is None and columns:
            columns.append([None] * len(columns[0]))
            continue
        # Optimised one by one, X and y could have their files merged into unlike partitions.
        parts = require_collection(collection, name + suffix).to_delayed(optimize_graph=False)
        columns.append(parts.ravel().tolist() if isinstance(parts, np.ndarray) else parts)
        if len(columns[-1]) != len(columns[0]):
            raise ValueError(
                f"X{suffix} and {name}{suffix} have different partitions: {len(columns[0])} and "
                f"{len(columns[-1])} of them. {_SAME_PARTITIONS}"
            )
    return list(zip(*columns))


def _read_again(
    reader: PartitionReader, class_weights: Array | None, number: int, rows: int, *parts: Any
) -> Block:
    if parts[0].shape[0] != rows:
        raise ValueError(
            f"Partition {number} had {rows} rows, but now has {parts[0].shape[0]}. Data must not "
            "change during a fit: seed whatever draws it, or persist it."
        )
    block, _ = reader.read(number, Given(*parts))
    if class_weights is None:
        return block
    weights = class_weights[block.data.y.astype(np.intp)]
    return block._replace(weights=weights if block.weights is None else weights * block.weights)
