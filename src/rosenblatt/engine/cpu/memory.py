"""Allocation, and the limit on it."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import numpy as np
import psutil

from ...arrays import Array

LINE_BYTES = 64


def allocate(sizes: Sequence[int]) -> list[tuple[Array, int]]:
    """Return zeroed bytes of each size, with their address, all from one block.

    One large block gets huge pages where many small ones would not. Each buffer starts on a cache
    line, and an odd number of lines after the last, so that equal ones do not collide in the cache.
    """
    odd_lines = [((size + LINE_BYTES - 1) // LINE_BYTES) | 1 for size in sizes]
    starts = [0, *accumulate(lines * LINE_BYTES for lines in odd_lines)]
    block = np.zeros(starts[-1] + LINE_BYTES, np.uint8)
    address = block.ctypes.data
    skip = -address % LINE_BYTES
    return [
        (block[skip + start : skip + start + size], address + skip + start)
        for start, size in zip(starts, sizes)
    ]


def require(size: int, what: str) -> None:
    """Refuse what cannot fit. Linux would grant it, and kill the process when it is touched."""
    if size < 2**27:
        return
    limit = psutil.virtual_memory().available
    if size > limit:
        with suppress(OSError, RuntimeError):  # Windows may have its counters of swap turned off.
            limit += psutil.swap_memory().free
    for quota in ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]:
        with suppress(OSError, ValueError):
            limit = min(limit, int(Path(quota).read_text()))
    if size > limit:
        raise MemoryError(
            f"{what} needs {size / 2**30:,.1f} GiB, but {limit / 2**30:,.1f} GiB are free. "
            "Use fewer or narrower layers, or float32."
        )
