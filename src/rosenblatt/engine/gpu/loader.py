"""Copy the data to the GPU: all at once if it fits, and otherwise a few steps' rows at a time."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arrays import Array
from .runtime import Runtime, Tensor

_MEMORY_SHARE = 0.8
"""The data may fill this much of the free memory. Kernels, graphs and others need the rest."""

_BLOCK_BYTES = 2**27


class BatchLoader:
    """Uploads the data, and a table whose row i holds the numbers of step i's rows in it."""

    def __init__(
        self, gpu: Runtime, arrays: dict[str, Array], order: Array, steps: int, capacity: int
    ) -> None:
        self._gpu, self._order, self._capacity = gpu, order, capacity
        # An autoencoder's X is also its y, and is uploaded only once.
        keys = {name: (array.ctypes.data, array.shape) for name, array in arrays.items()}
        distinct = {keys[name]: array for name, array in arrays.items()}
        room = int(_MEMORY_SHARE * gpu.free_bytes())
        self._blocks: list[tuple[Array, Tensor]] = []
        if sum(array.nbytes for array in distinct.values()) <= room:
            tensors = {key: gpu.copy_of(array) for key, array in distinct.items()}
        else:
            step_bytes = capacity * sum(array[0].nbytes for array in distinct.values())
            require_memory(step_bytes, room, "One batch")
            steps = max(1, min(steps, min(room, _BLOCK_BYTES) // step_bytes))
            tensors = {k: gpu.zeros((steps * capacity, a.shape[1])) for k, a in distinct.items()}
            self._blocks = [(distinct[key], tensor) for key, tensor in tensors.items()]
        self.steps = steps
        """The most steps that can be loaded at once."""
        self.buffers = {name: tensors[key] for name, key in keys.items()}
        self.buffers["row_numbers"] = gpu.zeros((steps, capacity), "int64")

    def load(self, first_rows: Array) -> None:
        """Prepare for the steps that start at these places in the order."""
        start, stop = first_rows.min(), first_rows.max() + self._capacity
        order = self._order[start:stop]
        # A short batch is filled up with rows that exist. The kernels discard their results.
        order = np.concatenate([order, np.zeros(stop - start - len(order), order.dtype)])
        row_numbers = sliding_window_view(order, self._capacity)[first_rows - start]
        if self._blocks:
            for array, tensor in self._blocks:
                self._gpu.upload(array.take(row_numbers.ravel(), axis=0), tensor)
            row_numbers = np.arange(row_numbers.size, dtype=np.int64).reshape(row_numbers.shape)
        self._gpu.upload(row_numbers, self.buffers["row_numbers"])


def require_memory(size: int, free: int, what: str) -> None:
    if size > free:
        raise MemoryError(
            f"{what} needs {size / 2**20:,.1f} MiB on the GPU, but {free / 2**20:,.1f} MiB are "
            'free. Use narrower layers, a smaller batch_size, or device="cpu".'
        )
