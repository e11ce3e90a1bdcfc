"""`partial_fit` on a few rows, where checking and preparing would take far longer than learning.

The ordinary way runs first, and so vouches for the settings and for input of that shape and dtype.
Later calls of the same form go to a stream, which checks only the values. Whatever a stream does
not like, it leaves to the ordinary way, so errors and warnings have one source.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias, TypeVar, cast

from numpy import ndarray

from ...arrays import Array
from ..concurrency import lock_of
from . import plain, prepared

Stream: TypeAlias = Callable[[Any, Array, Any], bool]
"""Given the model, X and y, it learns and says so, or else changes nothing."""

F = TypeVar("F", bound=Callable[..., Any])


def streamed(partial_fit: F) -> F:
    """The model supplies `_stream`, and as its witnesses `_learned_now`."""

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
        with lock_of(self):
            if type(X) is not ndarray or (others and not _changes_nothing(self, **others)):
                return partial_fit(self, *given, **options)
            form = (X.shape, X.dtype) if y is None else (X.shape, X.dtype, y.shape, y.dtype)
            stream = prepared.recall(self, form, self._learned_now())
            if stream is None and prepared.recall(self, (form, "vouched for"), ()):
                stream = self._stream(X, y) or False
                prepared.keep(self, form, self._learned_now(), stream)
            if stream and stream(self, X, y):
                return self
            partial_fit(self, *given, **options)
        if plain.is_short(X):
            prepared.keep(self, (form, "vouched for"), (), True)
        return self

    return cast(F, either_way)


def class_numbers(classes: Array, out: Array) -> Callable[[Array], bool]:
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
    model: Any, /, classes: Any = None, sample_weight: Any = None, **others: Any
) -> bool:
    if others or sample_weight is not None:
        return False
    if classes is None or (known := getattr(model, "classes_", None)) is None:
        return classes is None
    given = classes.tolist() if type(classes) is ndarray else classes
    return type(given) is list and given == known.tolist()
