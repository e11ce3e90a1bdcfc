"""Keep the calls that a model has prepared for small inputs.

They are kept outside the model, so that they are never pickled or compared, and for each thread.
Setting an attribute of the model drops them. That misses a new item in a list such as `coefs_`, so
each is kept with the `sources` that it was made from, and is used only while they are the same.
"""

import weakref
from collections.abc import Hashable, Sequence
from operator import is_
from threading import get_ident
from typing import Any, TypeVar

T = TypeVar("T")

CHECKED = object()
"""Kept in place of a call whose form has passed the full checks once.

Preparing costs as much as several calls, so it waits until that form comes again.
"""

_MOST = 64
"""The limit for one model, since threads that have ended leave their calls behind."""

_kept: dict[int, dict[tuple[Hashable, int], tuple[Sequence[object], Any]]] = {}


def recall(model: object, key: Hashable, sources: Sequence[object]) -> Any:
    """Return what is kept under `key`, or None unless its `sources` are the very same objects."""
    try:
        known, call = _kept[id(model)][key, get_ident()]
    except KeyError:
        return None
    return call if len(known) == len(sources) and all(map(is_, known, sources)) else None


def keep(model: object, key: Hashable, sources: Sequence[object], call: T) -> T:
    """Keep a call and return it. It must not refer to the model, or neither would ever be freed."""
    if id(model) not in _kept:
        weakref.finalize(model, _kept.pop, id(model), None)
    own = _kept.setdefault(id(model), {})
    if len(own) >= _MOST:
        own.clear()
    own[key, get_ident()] = sources, call
    return call


def drop(model: object) -> None:
    """Forget the model's prepared calls, and so let go of the weights that they hold."""
    if own := _kept.get(id(model)):
        own.clear()
