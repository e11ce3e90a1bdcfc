"""A run of a file's rows, as columns."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..tables.cells import tidy


class Grid(NamedTuple):
    columns: list[pa.Array]
    """Text, with a null where a row ended early. Only Parquet gives other types."""
    rows: Array
    """Each row's number, as a spreadsheet would show it."""

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]], first: int) -> Self:
        columns = [pa.array(column, pa.string()) for column in zip_longest(*rows)]
        return cls(columns or [pa.nulls(len(rows), pa.string())], first + np.arange(len(rows)))

    def texts(self) -> list[list[str]]:
        """Return the rows, with each cell tidy."""
        columns = [column.to_pylist() for column in self.columns]
        return [[tidy(cell) if cell else "" for cell in row] for row in zip(*columns)]

    def part(self, start: int, stop: int | None = None) -> Self:
        return type(self)([column[start:stop] for column in self.columns], self.rows[start:stop])

    def where(self, kept: Array) -> Self:
        if kept.all():
            return self
        return type(self)([column.filter(kept) for column in self.columns], self.rows[kept])
