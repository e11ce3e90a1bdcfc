"""Parquet files as grids, with their own types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from .grid import Grid

_CELLS_AT_A_TIME = 1 << 19


def names(path: Path) -> list[str]:
    with _opened(path) as file:
        return list(file.schema_arrow.names)


def grids(path: Path) -> Iterator[Grid]:
    first = 1
    with _opened(path) as file:
        for batch in file.iter_batches(1 + _CELLS_AT_A_TIME // max(8, len(file.schema_arrow))):
            yield Grid(batch.columns, first + np.arange(len(batch)))
            first += len(batch)


@contextmanager
def _opened(path: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        # Without these, a whole group of rows is read at once, however large.
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"{path.name} cannot be read as Parquet ({str(error).strip()}). Save or copy it again."
        ) from None
