"""Turn a Python function that emits IR into a compiled kernel, specialised on its arguments."""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from . import compiler
from .ir import BITS, Builder, Pointer, Type, Value
from .target import Target
from .views import ELEMENTS, NOISE, RandomMatrix, StepValue, Strided, View

_SIGNATURE = ctypes.CFUNCTYPE(None)
"""Every kernel takes its argument words, the table of base addresses, and the current step.
They are not declared, since ctypes would then spend longer converting them than calling."""


class Setup(NamedTuple):
    """What every kernel is compiled for: a processor and the working type of real number."""

    target: Target
    element: str

    @classmethod
    def of(cls, target: Target, dtype: np.dtype[Any]) -> Setup:
        return cls(target, ELEMENTS[dtype.str[1:]])

    @property
    def itemsize(self) -> int:
        return BITS[self.element] // 8

    @property
    def lanes(self) -> int:
        return self.target.vector_bytes // self.itemsize


class KernelBuilder(Builder):
    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.target, self.lanes = setup.target, setup.lanes
        self.real, self.vector = Type(setup.element), Type(setup.element, setup.lanes)
        self.line = 64 // setup.itemsize
        """The number of elements in a cache line."""
        self.bases = Pointer(self, "ptr", "%bases")

    def first_lanes(self, count: Value) -> Value:
        """Return the mask of the lanes whose number is below `count`."""
        capped = self.intrinsic("smin", count, self.lift(self.lanes))
        element = f"i{self.real.bits}"
        return self.sequence(element, range(self.lanes)) < capped.to(element)

    def panel_masks(self, vectors: int, last_width: Value) -> list[Value | None]:
        """Return a mask for each vector of a panel. Only the last may be ragged, and needs one."""
        return [*[None] * (vectors - 1), self.first_lanes(last_width)]


@dataclass
class Call:
    """A kernel with its arguments. It runs without the GIL."""

    address: int
    words: list[int]

    @cached_property
    def _native(self) -> tuple[Callable[..., None], Any]:
        return _SIGNATURE(self.address), (ctypes.c_int64 * len(self.words))(*self.words)

    def run(self, bases: int) -> None:
        """Run the kernel, given the address of a table of base addresses."""
        function, words = self._native
        function(words, ctypes.c_void_p(bases), None)

    def bound_to(self, bases: Any) -> Callable[[], None]:
        """Return a function that runs it on a ctypes array of bases, with no Python frame."""
        function, words = self._native
        return partial(function, ctypes.byref(words), ctypes.byref(bases), None)


class Kernel:
    """Decorates `body(k, run-time arguments, *, compile-time arguments)`.

    Calling the result, by keyword, compiles or loads the right variant and returns a `Call`.
    The body gets a `Value` for an int, a `Strided` for a `View`, a `Pointer` for a `StepValue`,
    and a tuple for a tuple. Shapes are run-time values, so a new network seldom compiles anything.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        self.body = body
        parameters = list(inspect.signature(body).parameters.values())[1:]
        self._run_time = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
        self._addresses: dict[Any, int] = {}

    def __call__(self, setup: Setup, **arguments: Any) -> Call:
        words: list[int] = []
        forms = _flatten(tuple(arguments.pop(name) for name in self._run_time), words)
        key = (setup, forms, tuple(arguments.items()))
        if key not in self._addresses:
            self._addresses[key] = compiler.address_of(
                self.body.__name__, key, setup.target, lambda name: self.ir(name, *key)
            )
        return Call(self._addresses[key], words)

    def ir(self, name: str, setup: Setup, forms: Any, constants: Any) -> str:
        k = KernelBuilder(setup)
        table = Pointer(k, "i64", "%words")
        words = (table[i] for i in range(2**31))
        self.body(k, *_unflatten(k, forms, words), **dict(constants))
        return k.module(name, "ptr %words, ptr %bases, ptr %step")


class _ViewForm(NamedTuple):
    element: str
    column_stride: int | None
    padded: bool


def _flatten(argument: Any, words: list[int]) -> Any:
    """Append an argument's run-time words, and return its form, which is compiled in."""
    if isinstance(argument, View):
        slot, element, rows, columns, row_stride, column_stride, offset, padded = argument
        words += slot, offset, rows, columns, row_stride, column_stride
        return _ViewForm(element, column_stride if column_stride in (0, 1) else None, padded)
    if isinstance(argument, StepValue):
        words.append(argument.column)
        return "step value"
    if isinstance(argument, tuple):
        return tuple([_flatten(item, words) for item in argument])
    if argument is None:
        return None
    words.append(int(argument))
    return "integer"


def _unflatten(k: KernelBuilder, form: Any, words: Iterator[Value]) -> Any:
    if isinstance(form, _ViewForm):
        slot, offset, rows, columns, row_stride, column_stride = (next(words) for _ in range(6))
        if form.element == NOISE:
            seed = Pointer(k, "double", "%step")[slot].to("i64").to("i32")
            return RandomMatrix(seed, offset, row_stride, column_stride, k.real.element)
        start = k.bases.follow(slot, form.element) + offset
        known = column_stride if form.column_stride is None else form.column_stride
        return Strided(start, rows, columns, row_stride, known, form.padded)
    if form == "step value":
        return Pointer(k, "double", "%step") + next(words)
    if isinstance(form, tuple):
        return tuple(_unflatten(k, item, words) for item in form)
    return None if form is None else next(words)
