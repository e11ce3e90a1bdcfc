"""Python values as JSON and tensors, and back. What JSON lacks is written `{"$kind": content}`."""

import datetime
import math
import re
import uuid
from collections.abc import Callable, Set
from decimal import Decimal
from importlib import import_module
from typing import Any

import numpy as np

from ..arrays import Array
from ..formulas.graph import Formula
from . import formulas

MAX_ARRAY_BYTES = 2**28
"""The limit on all arrays in the header together. NumPy pads each text to its dtype's width."""

_DTYPE = re.compile(
    r"[<|](b1|[iu][1248]|f[248]|O|[US][1-9]\d{0,8}|[Mm]8\[([1-9]\d{0,8})?[a-zA-Z]s?\])"
)
_TYPES = {"float": float, "float32": np.float32, "float64": np.float64}
_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")

_SIMPLE: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    # Each kind's class, encoder and decoder. A datetime is also a date, and so must come first.
    "tuple": (tuple, list, tuple),
    "dict": (dict, lambda d: [[*pair] for pair in d.items()], dict),
    "set": (Set, list, frozenset),
    "float": (float, lambda x: str(float(x)), float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda t: [t.days, t.seconds, t.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "dtype": (np.dtype, lambda dtype: dtype.str, lambda name: _checked_dtype(name)),
    "generator": (
        np.random.RandomState,
        lambda random: random.get_state(legacy=False),
        lambda state: generator(state),
    ),
}

_PANDAS: dict[str, Callable[[Any], list[Any]]] = {
    # The levels that `cut`, `to_period` and the like make, and their constructors' arguments.
    "Interval": lambda interval: [interval.left, interval.right, interval.closed],
    "Period": lambda period: [str(period.start_time), period.freqstr],
    "Timedelta": lambda duration: [duration.value],
    "Timestamp": lambda time: [time.isoformat()],
}


class Writer:
    """Encodes values as JSON, and collects tensors, each named for its place in the document."""

    def __init__(self) -> None:
        self.tensors: dict[str, Array] = {}

    def encode(self, value: Any, place: str = "") -> Any:
        if isinstance(value, np.generic):
            return {"$scalar": self._listed(np.asarray(value), place)}
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            return str.__str__(value)  # An enumeration's `str` is its name.
        if isinstance(value, int):
            return int(value)
        if isinstance(value, float) and math.isfinite(value):
            return float(value)
        if isinstance(value, list | range):
            return [self.encode(item, f"{place}.{i}") for i, item in enumerate(value)]
        if isinstance(value, dict) and all(type(k) is str and k[:1] != "$" for k in value):
            return {key: self.encode(item, f"{place}.{key}") for key, item in value.items()}
        kind, content = self._tagged(value, place)
        return {f"${kind}": content}

    def _tagged(self, value: Any, place: str) -> tuple[str, Any]:
        if isinstance(value, Formula):
            return "formula", formulas.describe(value)
        if any(value is kind for kind in _TYPES.values()):
            return "type", value.__name__
        name = type(value).__name__
        if type(value).__module__.startswith("pandas") and name in _PANDAS:
            return "pandas", self.encode([name, *_PANDAS[name](value)], place)
        for kind, (cls, content, _) in _SIMPLE.items():
            if isinstance(value, cls):
                return kind, self.encode(content(value), place)
        if not hasattr(value, "__array__"):
            raise TypeError(
                f"{place[1:]} is {value!r:.60}, and a model file cannot hold a {name}. "
                "Use text, numbers or dates"
            )
        array = np.asarray(value)
        array = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
        _checked_dtype(array.dtype.str)
        if array.dtype.kind not in "biuf":
            return "array", self._listed(array, place)
        while place[1:] in self.tensors:
            place += "_"
        # It is a copy, so that training may go on while the file is written.
        self.tensors[place[1:]] = np.array(array, order="C")
        return "tensor", place[1:]

    def _listed(self, array: Array, place: str) -> list[Any]:
        if array.ndim > 1:
            raise TypeError(f"{place[1:]} is a matrix of {array.dtype}. Use numbers")
        plain = array.astype(np.int64) if array.dtype.kind in "Mm" else array
        return [array.dtype.str, self.encode(plain.tolist(), place)]


class Reader:
    """Decodes values. Each tensor is used once, so a small file cannot describe a vast model."""

    def __init__(self, tensors: dict[str, Array]) -> None:
        self.unused = dict(tensors)
        self._array_bytes = 0

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [*map(self.decode, node)]
        if not isinstance(node, dict):
            return node
        if not any(key.startswith("$") for key in node):
            return {key: self.decode(item) for key, item in node.items()}
        tag, content = next(iter(node.items()))
        try:
            if len(node) == 1:
                return self._untagged(tag[1:], content)
        except (TypeError, LookupError, AttributeError, ArithmeticError):
            pass
        raise ValueError(f"the value {node!r:.80} cannot be read")

    def _untagged(self, kind: str, content: Any) -> Any:
        match kind:
            case "formula":
                return formulas.restore(content)
            case "type":
                return _TYPES[content]
            case "tensor":
                tensor = self.unused.pop(content)
                _checked_dtype(tensor.dtype.str)
                return tensor
            case "array":
                return self._array(*self.decode(content))
            case "scalar":
                name, item = self.decode(content)
                return self._array(name, [item])[0]
            case "pandas" if content[0] in _PANDAS:
                name, *arguments = self.decode(content)
                return getattr(import_module("pandas"), name)(*arguments)
        _, _, restore = _SIMPLE[kind]
        return restore(self.decode(content))

    def _array(self, name: str, items: list[Any]) -> Array:
        dtype = _checked_dtype(name)
        self._array_bytes += dtype.itemsize * len(items)
        if self._array_bytes > MAX_ARRAY_BYTES:
            raise ValueError(f"its labels and names take over {MAX_ARRAY_BYTES >> 20} MiB")
        if dtype.kind in "Mm":
            return np.fromiter(items, np.int64).view(dtype)
        with np.errstate(over="raise"):
            return np.fromiter(items, dtype)


def generator(state: Any) -> np.random.RandomState:
    """Restore a random generator. NumPy would read out of bounds at an unchecked position."""
    name, inner = state["bit_generator"], state["state"]
    if (
        name not in _GENERATORS
        or inner.get("pos", 0) not in range(625)
        or state.get("buffer_pos", 0) not in range(5)
    ):
        raise ValueError("a random generator has a state that none can have")
    random = np.random.RandomState(getattr(np.random, name)(0))
    random.set_state(state)
    return random


def _checked_dtype(name: str) -> np.dtype[Any]:
    if not _DTYPE.fullmatch(name):
        raise TypeError(f"a model file cannot hold the dtype {name}. Use float64, int64 or text")
    return np.dtype(name)
