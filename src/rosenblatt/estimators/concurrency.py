"""What lets several threads use one model.

Training works on a draft, and then replaces the model's whole `__dict__` in one assignment. A
prediction takes no lock: it only notices if that happened under it. `partial_fit` also writes into
the present arrays, so it holds the model's lock, and so does whatever needs them to stand still.
"""

import os
import weakref
from collections.abc import Callable
from functools import wraps
from threading import RLock
from typing import Any, TypeVar, cast

Model = TypeVar("Model")
Method = TypeVar("Method", bound=Callable[..., Any])

locks: dict[int, RLock] = {}
"""They are kept outside the models, which must stay fit to be pickled and compared."""

if hasattr(os, "register_at_fork"):
    # The thread that holds a lock does not exist in the child, and would never release it.
    os.register_at_fork(after_in_child=locks.clear)


def lock_of(model: object) -> RLock:
    """Return the lock that is held while the model's fitted state changes."""
    try:
        return locks[id(model)]
    except KeyError:
        weakref.finalize(model, locks.pop, id(model), None)
        return locks.setdefault(id(model), RLock())


def shallow_copy(model: Model) -> Model:
    """Return a model with the same attributes. Unlike `copy.copy`, this pickles nothing."""
    twin = object.__new__(type(model))
    twin.__dict__ = model.__dict__.copy()
    return twin


def from_one_fit(method: Method) -> Method:
    """Make a method of X answer from one fitted model, even if another thread replaces that."""

    @wraps(method)
    def answer(self: object, X: Any, *more: Any, **options: Any) -> Any:
        state = self.__dict__
        try:
            result = method(self, X, *more, **options)
            if self.__dict__ is state:
                return result
        except Exception:
            if self.__dict__ is state:
                raise
        # It may have mixed two models. Nothing can replace the state of a copy.
        return method(shallow_copy(self), X, *more, **options)

    @wraps(method)
    def answer_with_only_X(self: object, X: Any) -> Any:
        """Passing further arguments on would add a twentieth to the time for one row."""
        state = self.__dict__
        try:
            result = method(self, X)
        except Exception:
            if self.__dict__ is state:
                raise
        return result if self.__dict__ is state else answer(self, X)

    return cast(Method, answer_with_only_X if method.__code__.co_argcount == 2 else answer)
