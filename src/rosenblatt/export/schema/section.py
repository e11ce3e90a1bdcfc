"""Read the fields of a file's description, each checked, with errors that say which is wrong."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NoReturn

import numpy as np

from ...arrays import Array
from ...formulas.graph import Formula


class Section:
    """One object of the description. A field that is absent counts as null."""

    def __init__(self, fields: Any, place: str = "") -> None:
        if not isinstance(fields, dict):
            raise ValueError(f"{place[:-1] or 'its description'} must be an object")
        self.fields: dict[str, Any] = fields
        self._place = place

    def __contains__(self, name: str) -> bool:
        return self.fields.get(name) is not None

    def refuse(self, name: str, wanted: str) -> NoReturn:
        value = self.fields.get(name)
        is_array = isinstance(value, np.ndarray)
        found = f"{value.dtype} of shape {value.shape}" if is_array else f"{value!r:.60}"  # type: ignore[union-attr]
        raise ValueError(f"{self._place}{name} must be {wanted}, but is {found}")

    def with_defaults(self, defaults: dict[str, Any]) -> Section:
        given = {name: value for name, value in self.fields.items() if value is not None}
        return Section(defaults | given, self._place)

    def section(self, name: str) -> Section:
        return Section(self.fields.get(name), f"{self._place}{name}.")

    def items(self, name: str, count: int | None = None) -> list[Any]:
        """A list of `count` items, or else of at least one."""
        items = self.fields.get(name)
        if not isinstance(items, list) or len(items) != (
            (len(items) or 1) if count is None else count
        ):
            self.refuse(name, f"a list of {'one or more' if count is None else count}")
        return items

    def sections(self, name: str, count: int | None = None) -> list[Section]:
        items = enumerate(self.items(name, count))
        return [Section(item, f"{self._place}{name}.{i}.") for i, item in items]

    def choice(self, name: str, options: Collection[Any]) -> Any:
        value = self.fields.get(name)
        if not any(type(value) is type(option) and value == option for option in options):
            self.refuse(name, f"one of {', '.join(map(repr, options))}")
        return value

    def flag(self, name: str) -> bool:
        return bool(self.choice(name, (False, True)))

    def count(self, name: str) -> int:
        value = self.fields.get(name)
        if type(value) is not int or not 0 <= value < 2**62:
            self.refuse(name, "a count")
        return value

    def number(self, name: str) -> float:
        """Which may be infinite or NaN."""
        value = self.fields.get(name)
        if not (type(value) is float or (type(value) is int and abs(value) < 2**62)):
            self.refuse(name, "a number")
        return float(value)

    def finite(self, name: str, positive: bool = False) -> float:
        if not (0 if positive else -np.inf) < (value := self.number(name)) < np.inf:
            self.refuse(name, "finite and above 0" if positive else "finite")
        return value

    def text(self, name: str) -> str:
        if not isinstance(value := self.fields.get(name), str):
            self.refuse(name, "text")
        return value

    def array(self, name: str, *shape: int | None, of: Any = "biuf", empty: bool = False) -> Array:
        """`of` is a dtype, or NumPy's letters for kinds. A size of None is any, or 0 if `empty`."""
        value = self.fields.get(name)
        if not (
            isinstance(value, np.ndarray)
            and (value.dtype.kind in of if isinstance(of, str) else value.dtype == of)
            and value.ndim == len(shape)
            and all(
                (n or empty) if size is None else n == size for n, size in zip(value.shape, shape)
            )
        ):
            sizes = ", ".join("any" if size is None else str(size) for size in shape)
            kind = "an array" if isinstance(of, str) else np.dtype(of).name
            self.refuse(name, f"{kind} of shape ({sizes})")
        return value

    def vectors(self, name: str, count: int | None = None, empty: bool = False) -> list[Array]:
        """A list of float64 arrays, each of any length."""
        items = {f"{name}.{i}": item for i, item in enumerate(self.items(name, count))}
        return [Section(items, self._place).array(n, None, of=float, empty=empty) for n in items]

    def formula(self, name: str) -> Formula:
        value = self.fields.get(name)
        if not isinstance(value, Formula) or value.arity != 1:
            self.refuse(name, "a formula of one input")
        return value
