"""Bring the data to the GPU: once if it fits, and else the rows of a few steps at a time."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arrays import Array
from .runtime import Runtime, Tensor

_SHARE = 0.8
"""Of the free memory. The rest is left for kernels, graphs and other programs."""

_BLOCK_BYTES = 2**27


class Feed:
    """Fills `picks`, in which row i names the rows of the buffers that step i reads."""

    def __init__(
        self, gpu: Runtime, arrays: dict[str, Array], order: Array, steps: int, capacity: int
    ) -> None:
        self._gpu, self._order, self._capacity = gpu, order, capacity
        # An autoencoder's X is also its y.
        keys = {name: (array.ctypes.data, array.shape) for name, array in arrays.items()}
        distinct = {keys[name]: array for name, array in arrays.items()}
        room = int(_SHARE * gpu.free_bytes())
        self._blocks: list[tuple[Array, Tensor]] = []
        if sum(array.nbytes for array in distinct.values()) <= room:
            tensors = {key: gpu.copy_of(array) for key, array in distinct.items()}
        else:
            step_bytes = capacity * sum(array[0].nbytes for array in distinct.values())
            require(step_bytes, room, "One batch")
            steps = max(1, min(steps, min(room, _BLOCK_BYTES) // step_bytes))
            tensors = {k: gpu.zeros((steps * capacity, a.shape[1])) for k, a in distinct.items()}
            self._blocks = [(distinct[key], tensor) for key, tensor in tensors.items()]
        self.steps = steps
        """The most that can be loaded at once."""
        self.buffers = {name: tensors[key] for name, key in keys.items()}
        self.buffers["picks"] = gpu.zeros((steps, capacity), "int64")

    def load(self, first_rows: Array) -> None:
        """Prepare for the steps that start at these places in the order."""
        start, stop = first_rows.min(), first_rows.max() + self._capacity
        order = self._order[start:stop]
        # A short batch is filled up with rows that exist. The kernels discard their results.
        order = np.concatenate([order, np.zeros(stop - start - len(order), order.dtype)])
        picks = sliding_window_view(order, self._capacity)[first_rows - start]
        if self._blocks:
            for array, tensor in self._blocks:
                self._gpu.upload(array.take(picks.ravel(), axis=0), tensor)
            picks = np.arange(picks.size, dtype=np.int64).reshape(picks.shape)
        self._gpu.upload(picks, self.buffers["picks"])


def require(size: int, free: int, what: str) -> None:
    if size > free:
        raise MemoryError(
            f"{what} needs {size / 2**20:,.1f} MiB on the GPU, but {free / 2**20:,.1f} MiB are "
            'free. Use narrower layers, a smaller batch_size, or device="cpu".'
        )
