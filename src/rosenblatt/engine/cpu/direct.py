"""Call kernels on arrays directly, for work that is not a network's step."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import Array
from . import target
from .kernel import Kernel, Setup
from .views import ELEMENTS, View


class Arguments:
    """A table of arrays for kernels to work on. The functions from `call` keep them alive."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.setup = Setup.of(target.host(), dtype)
        self.arrays: list[Array] = []
        self._addresses = (ctypes.c_void_p * 24)()
        vars(self._addresses)["arrays"] = self.arrays

    def view(self, array: Array) -> View:
        if not array.flags.c_contiguous:
            raise ValueError("A kernel's array must be C-contiguous.")
        slot = len(self.arrays)
        self.arrays.append(array)
        self._addresses[slot] = array.ctypes.data
        rows, columns = array.shape if array.ndim == 2 else (1, len(array))
        return View(slot, ELEMENTS[array.dtype.str[1:]], rows, columns, columns, padded=False)

    def swap(self, a: View, b: View) -> None:
        """Let each of two views of equal size show the other's memory."""
        table = self._addresses
        table[a.slot], table[b.slot] = table[b.slot], table[a.slot]

    def call(self, kernel: Kernel, **arguments: Any) -> Callable[[], None]:
        """Return a function that runs the kernel, and may be called any number of times."""
        return kernel(self.setup, **arguments).bound_to(self._addresses)
