"""Calls that a model has ready for small inputs, where preparing would outlast the arithmetic.

They are kept outside the model, so that they are never pickled or compared, and for each thread.
Setting an attribute of the model drops them. Witnesses cover what that misses, such as the items of
`coefs_`.
"""

import weakref
from collections.abc import Hashable, Sequence
from operator import is_
from threading import get_ident
from typing import Any, TypeVar

T = TypeVar("T")

_MOST = 64
"""For one model. Threads that have ended leave theirs behind."""

_kept: dict[int, dict[tuple[Hashable, int], tuple[Sequence[object], Any]]] = {}


def recall(model: object, key: Hashable, witnesses: Sequence[object]) -> Any:
    """The shortcut kept under `key`, or None unless its `witnesses` are the very same objects."""
    try:
        known, shortcut = _kept[id(model)][key, get_ident()]
    except KeyError:
        return None
    return shortcut if len(known) == len(witnesses) and all(map(is_, known, witnesses)) else None


def keep(model: object, key: Hashable, witnesses: Sequence[object], shortcut: T) -> T:
    """`shortcut` must not refer to the model, or neither would ever be freed."""
    if id(model) not in _kept:
        weakref.finalize(model, _kept.pop, id(model), None)
    own = _kept.setdefault(id(model), {})
    if len(own) >= _MOST:
        own.clear()
    own[key, get_ident()] = witnesses, shortcut
    return shortcut


def drop(model: object) -> None:
    """Forget the model's shortcuts, and so let go of the weights that they hold."""
    if own := _kept.get(id(model)):
        own.clear()
