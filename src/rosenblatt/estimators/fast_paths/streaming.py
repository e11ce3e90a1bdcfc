"""Send `partial_fit` on a few rows to a stream: a call that is prepared for rows of that form."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeAlias, TypeVar, cast

from numpy import ndarray

from ...arrays import Array
from ..concurrency import lock_of, locks
from . import plain, prepared
from .prepared import recall

Stream: TypeAlias = Callable[[Any, Any, Any], bool]
"""Given the model, dense or CSR X, and y, it learns and says so, or else changes nothing."""

F = TypeVar("F", bound=Callable[..., Any])


def streamed(
    stream_for: Callable[[Any, Array, Any], Stream | None],
    sources: Callable[[Any], tuple[Any, ...]],
) -> Callable[[F], F]:
    """Decorate a `partial_fit`, given what makes its streams and what those are made from."""
    return partial(_with_streams, stream_for, sources)


def _with_streams(stream_for: Callable[..., Any], sources: Callable[..., Any], partial_fit: F) -> F:
    names = [*inspect.signature(partial_fit).parameters][1:]

    @wraps(partial_fit)
    def either_way(self: Any, *given: Any, **options: Any) -> Any:
        if len(given) == 2 and not options:
            (X, y), others = given, None
        else:
            others = dict(zip(names, given)) | options
            if len(others) < len(given) + len(options):  # Too many, or one of them twice.
                return partial_fit(self, *given, **options)
            X, y = others.pop("X", None), others.pop("y", None)
        if type(X) is not ndarray or "feature_names_in_" in self.__dict__:
            X = self._plain(X) if plain.is_short(X) else None
        if type(y) is not ndarray and y is not None:
            y = plain.target(y) if plain.is_short(y) else None
            X = None if y is None else X
        # Calling `lock_of`, or a `with`, would each add 3% to the time for one row.
        lock = locks.get(id(self)) or lock_of(self)
        lock.acquire()
        try:
            if X is None or (others and not _changes_nothing(self, **others)):
                return partial_fit(self, *given, **options)
            kind: Any = type(X)
            form = (
                (kind, X.shape, X.dtype)
                if y is None
                else (kind, X.shape, X.dtype, y.shape, y.dtype)
            )
            stream = recall(self, form, sources(self))
            if stream is None and recall(self, (form, "checked"), ()):
                stream = stream_for(self, X, y) or False
                prepared.keep(self, form, sources(self), stream)
            if stream and stream(self, X, y):
                return self
            partial_fit(self, *given, **options)
        finally:
            lock.release()
        if plain.is_short(X):
            prepared.keep(self, (form, "checked"), (), prepared.CHECKED)
        return self

    return cast(F, either_way)


def label_writer(classes: Array, out: Array) -> Callable[[Array], bool]:
    """Return what writes the number of each label into `out`, and says if it knew them all."""
    known = classes.tolist()
    number = {label: float(i) for i, label in enumerate(known)}
    cells: Any = out.data

    def write(y: Array) -> bool:
        try:
            for i, label in enumerate(y.tolist()):
                cells[i] = number[label]
        except (KeyError, TypeError):
            return False
        return bool(classes.tolist() == known)

    return write


def _changes_nothing(
    model: object, /, classes: Any = None, sample_weight: Any = None, **others: Any
) -> bool:
    if others or sample_weight is not None:
        return False
    if classes is None or (known := getattr(model, "classes_", None)) is None:
        return classes is None
    given = classes.tolist() if type(classes) is ndarray else classes
    return type(given) is list and given == known.tolist()
