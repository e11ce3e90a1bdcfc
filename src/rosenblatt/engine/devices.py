"""Where a network is trained, and all that the trainer asks of a back end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ..arrays import Array
from .cpu import machine as cpu
from .cpu.threads import thread_count
from .gpu import machine as gpu
from .operations import Matrix, Routine
from .pacing import Pace, pace_of

_GPU_SPEEDUP = 256
"""Over a slow core. It only sets the length of the first slice of steps, which is then timed."""


class Schedule(Protocol):
    """Steps to run in one go. Each scalar, by its name, has a number for each step."""

    def __contains__(self, name: str) -> bool: ...

    def __getitem__(self, name: str) -> Array: ...

    def __setitem__(self, name: str, values: Array | float) -> None: ...


S = TypeVar("S", bound=Schedule)


class Machine(Protocol[S]):
    """Holds a routine's matrices, and runs its steps."""

    def __contains__(self, matrix: Matrix) -> bool: ...

    def __getitem__(self, matrix: Matrix) -> Array:
        """A private matrix, to read or write in place until the next `run`."""

    def bind(self, arrays: dict[str, Any], order: Array) -> None:
        """Give every external matrix its array. The order may later be permuted, and only that."""

    def schedule(self, kinds: Sequence[tuple[str, int]], choices: Array, first_rows: Array) -> S:
        """Step i is `kinds[choices[i]]`, a step's name and its rows, from `first_rows[i]` on."""

    def run(self, schedule: S, long: bool) -> None:
        """Run the steps, which may each take `long`, and add their sums to the schedule."""

    def __exit__(self, *exception: object) -> None:
        """Let go of the caller's arrays. The private matrices can still be read."""


class Device(NamedTuple):
    name: str = "cpu"
    tf32: bool = False
    """Whether a GPU's products may round their operands to 10 bits."""

    def machine(
        self, routine: Routine, dtype: np.dtype[Any], capacity: int, n_jobs: int | None, work: int
    ) -> Machine[Any]:
        """For steps of at most `capacity` rows, and about `work` multiply-adds."""
        if self.name == "cuda":
            return gpu.Machine(routine, dtype, capacity, self.tf32)
        return cpu.Machine(routine, dtype, capacity, thread_count(n_jobs, work), ordered=True)

    def pace(self, work: int) -> Pace:
        return pace_of(work if self.name == "cpu" else work // _GPU_SPEEDUP)
