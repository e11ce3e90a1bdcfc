"""Every call to PyTorch, which holds the memory and the graphs, and to Triton.

Both are imported on first use, since they take seconds to load and belong to an extra.
"""

import hashlib
import linecache
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import psutil

from ...arrays import Array

Tensor: TypeAlias = Any

_lock = threading.RLock()
"""Fits take turns. PyTorch shares its streams between threads, so a capture could record another
fit's work; and Triton's interpreter keeps its state in globals."""


class Runtime:
    """Memory and graphs. This base class serves Triton's interpreter, which runs on the CPU."""

    def __init__(self) -> None:
        self._torch = import_module("torch")
        self._device = "cpu"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the GPU for this thread. Every other method must be called within this."""
        # The interpreter computes with NumPy, which would warn of a branch that is not taken.
        with _lock, np.errstate(all="ignore"):
            yield

    def free_bytes(self) -> int:
        return int(psutil.virtual_memory().available)

    def zeros(self, shape: Sequence[int], dtype: str = "float32") -> Tensor:
        return self._torch.zeros(shape, dtype=getattr(self._torch, dtype), device=self._device)

    def copy_of(self, array: Array) -> Tensor:
        return self._torch.tensor(array, device=self._device)

    def upload(self, array: Array, tensor: Tensor) -> None:
        """Fill a tensor's first rows from an array of ours, after the work that is queued."""
        tensor[: len(array)].copy_(self._torch.from_numpy(array))

    def download(self, tensor: Tensor, array: Array) -> None:
        """Wait for the work that is queued, and fill an array from a tensor's first rows."""
        self._torch.from_numpy(array).copy_(tensor[: len(array)])

    def capture(self, launch: Callable[[], None]) -> Callable[[], None]:
        """Record the launches that `launch` makes, and return a function that runs them."""
        return launch


class Cuda(Runtime):
    """PyTorch's current GPU. All work is queued, in order, on the caller's current stream."""

    def __init__(self) -> None:
        super().__init__()
        self._cuda = self._torch.cuda
        self._device_index = self._cuda.current_device()
        self._device = f"cuda:{self._device_index}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        with super().locked(), self._cuda.device(self._device_index):
            yield

    def free_bytes(self) -> int:
        cached = self._cuda.memory_reserved() - self._cuda.memory_allocated()
        return int(self._cuda.mem_get_info()[0] + cached)

    def capture(self, launch: Callable[[], None]) -> Callable[[], None]:
        """Record a graph. Each kernel must have run before, as none may be loaded meanwhile."""
        # `torch.cuda.graph` would also wait for the GPU and empty PyTorch's cache, each time.
        graph = self._cuda.CUDAGraph()
        with self._cuda.stream(self._cuda.Stream()):  # The default stream cannot be captured.
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                launch()
            finally:
                graph.capture_end()
        replay: Callable[[], None] = graph.replay
        return replay


def connect() -> Runtime:
    try:
        torch, triton = import_module("torch"), import_module("triton")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'device="cuda" needs PyTorch and Triton: run pip install ".[gpu]" in your clone of '
            "rosenblatt.",
            name=error.name,
        ) from error
    if triton.knobs.runtime.interpret:
        return Runtime()
    if not torch.cuda.is_available():
        raise RuntimeError(
            f'device="cuda" needs an NVIDIA GPU, but PyTorch {torch.__version__} finds none. '
            'Check the driver and that PyTorch is built for CUDA, or use device="cpu".'
        )
    return Cuda()


@cache
def jit(source: str) -> Any:
    """Return the Triton function of a kernel's source. It is compiled when it is first launched.

    It is kept for good, since graphs point into its code.
    """
    triton = import_module("triton")
    name = hashlib.sha256(source.encode()).hexdigest()[:16]
    # Triton reads a function's source through `inspect`, which looks here before it tries a file.
    file = f"rosenblatt_{name}.py"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace = {"__name__": __name__, "tl": import_module("triton.language")}
    exec(compile(source, file, "exec"), namespace)
    # Otherwise Triton compiles anew for a 1 or a multiple of 16, in the middle of a capture.
    return triton.jit(namespace["kernel"], do_not_specialize=["ahead", "slots"])
