"""Find the table in a file: its header, and the rows that are data."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from . import cells, margins, parquet, workbook
from .delimited import MAX_COLUMNS, TOP, Delimited
from .grid import Grid
from .options import Options, quoted


class Sheet:
    """A table with named columns, which can be read any number of times.

    `wanted` are names that the header should have, and help to find it. Without any, a table that
    begins with numbers is taken to have no header.
    """

    def __init__(self, path: Path, options: Options, wanted: Sequence[str] = ()) -> None:
        self.path, self.options = path, options
        self.missing_texts = frozenset(map(cells.folded, options.missing))
        self.delimiter: str | None = None
        self.names: list[str] = []
        self.notices: dict[str, str] = {}
        """What the user should hear about how the file was read, one sentence for each topic."""
        self._wanted = {*map(cells.folded, wanted)}
        self._grids: Callable[[], Iterator[Grid]]
        if not path.is_file():
            raise ValueError(f"{path} is not a regular file. Save the table to a file first.")
        with path.open("rb") as file:
            signature = file.read(4)
        self._is_parquet = signature == b"PAR1"
        if self._is_parquet:
            self.names = [*map(cells.tidy, parquet.names(path))]
        elif signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            grid = self._chosen_sheet()
            self._grids = lambda: iter([grid])
            self._read_header(grid)
        else:
            text = Delimited(path, options)
            self.delimiter, self._grids = text.delimiter, text.grids
            if not options.encoding and not text.encoding.casefold().startswith("utf"):
                self.notices["encoding"] = (
                    f"Read as {text.encoding} text. If letters look wrong, pass --encoding."
                )
            self._read_header(next(text.grids(), Grid.of_rows([], 1)))
        if len(self.names) > MAX_COLUMNS:
            raise ValueError(
                f"{path.name} has {len(self.names):,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Save it with only the columns that are needed."
            )
        self._places: dict[str, list[int]] = {}
        for i, name in enumerate(self.names):
            self._places.setdefault(name.casefold(), []).append(i)

    def positions(self, name: str) -> list[int]:
        """Return the columns of this name, or else those that differ from it only in case."""
        alike = self._places.get(cells.folded(name), [])
        return [i for i in alike if self.names[i] == cells.tidy(name)] or alike

    def find(self, name: str) -> int:
        found = self.positions(name)
        if len(found) > 1:
            raise ValueError(
                f"{self.path.name} has {len(found)} columns called {name!r}. Rename all but one."
            )
        if not found:
            raise ValueError(f"{self.path.name} has no column {name!r}. {self.hint(name)}")
        return found[0]

    def is_named_in(self, given: Sequence[str], name: str) -> bool:
        """Whether one of a flag's values refers to the column `name`."""
        return any(self.find(other) in self.positions(name) for other in given)

    def dropped(self) -> list[int]:
        return [i for name in self.options.drop for i in self.positions(name) or [self.find(name)]]

    def hint(self, absent: str) -> str:
        if "," in absent and all(map(self.positions, absent.split(","))):
            return "For several columns, repeat the flag."
        if close := difflib.get_close_matches(absent, self.names, 1, 0.75):
            return f"The nearest is {close[0]!r}."
        listed = ", ".join(repr(name[:40]) for name in self.names[:12])
        listed += ", …" if len(self.names) > 12 else ""
        if self._is_parquet:
            return f"It has {listed}."
        flags = "--header-row or --delimiter" if self.delimiter else "--header-row"
        return f"It has {listed}. If those are not its column names, pass {flags}."

    def blocks(self) -> Iterator[Grid]:
        """Yield the rows of data, a few megabytes at a time. No block is empty."""
        if self._is_parquet:
            yield from parquet.grids(self.path)
            return
        pending, last_row = None, None
        for grid in self._grids():
            grid = self._fitted(grid.part(max(0, self._first_row - grid.rows[0])))
            if not len(grid.rows):
                continue
            gaps = np.flatnonzero(np.diff(grid.rows, prepend=last_row or grid.rows[0]) > 1)
            if len(gaps):
                self.notices.setdefault(
                    "gaps",
                    "Skipped empty rows or repeated headers among the data, first at row "
                    f"{grid.rows[gaps[0]] - 1:,}.",
                )
            last_row = grid.rows[-1]
            if pending is not None and min(len(pending.rows), len(grid.rows)) <= TOP:
                grid = _joined([pending, grid])  # A footer is judged by the rows above it.
            elif pending is not None:
                yield self._padded(pending)
            pending = grid
        if pending is not None:
            yield self._padded(self._without_footer(pending))

    def whole(self) -> Grid:
        if not (blocks := [*self.blocks()]):
            raise ValueError(f"{self.path.name} has column names, but no rows beneath them.")
        return _joined(blocks)

    def _chosen_sheet(self) -> Grid:
        sheets = workbook.sheets(self.path, self.options.sheet)
        if not sheets:
            return Grid.of_rows([], 1)
        matches = {
            name: max(margins.matches(margins.top(grid), self._wanted))
            for name, grid in sheets.items()
        }
        best = [name for name, count in matches.items() if count == max(matches.values())]
        if len(best) > 1:
            # A sheet of notes may mention a column too, but it has no rows beneath the name.
            best = [name for name in best if self._has_table(sheets[name])] or best
        if len(best) > 1:
            raise ValueError(
                f"{self.path.name} has several sheets that could be meant: "
                f"{', '.join(map(quoted, best))}. Choose one with --sheet."
            )
        if len(sheets) > 1:
            self.notices["sheet"] = f"Read the sheet {best[0]!r}. --sheet chooses another."
        return sheets[best[0]]

    def _has_table(self, grid: Grid) -> bool:
        return len(grid.columns) > 1 and any(margins.matches(margins.top(grid)[:-1], self._wanted))

    def _read_header(self, grid: Grid) -> None:
        top = margins.top(grid)
        filled = [sum(map(bool, row)) for row in top]
        if not any(filled):
            raise ValueError(f"{self.path.name} is empty.")
        if (chosen := self.options.header_row) is None:
            index = margins.header_row(top, self._wanted)
        elif 0 < chosen <= len(top) and filled[chosen - 1]:
            index = chosen - 1
        else:
            raise ValueError(
                f"Row {chosen} holds no names. --header-row takes one of the first {TOP} rows."
            )
        header = top[index]
        self._header = grid.row(index)
        if self.delimiter:
            # In text, a cell beyond the last name means that a delimiter has split another.
            header = header[: max(i for i, name in enumerate(header) if name) + 1]
        is_counting = header == [*map(str, range(len(header)))] and len(header) > 1
        if not (self._wanted or chosen or is_counting) and all(map(margins.is_figure, header)):
            header = [""] * len(header)
            self._header = []
            index -= 1
        self.names = [name or f"column {i}" for i, name in enumerate(header, start=1)]
        self._first_row = index + 2
        if any(filled[: max(0, index)]):
            self.notices["header"] = f"Took the column names from row {index + 1}."
        if margins.are_units(top[index + 1 : index + 22]):
            self.notices["units"] = f"Skipped row {self._first_row}, which holds units."
            self._first_row += 1

    def _fitted(self, grid: Grid) -> Grid:
        """Return the grid with one column for each name, and no empty rows or repeated headers."""
        width = len(self.names)
        for column in grid.columns[width:]:
            is_blank = _is_blank(column)
            if not is_blank.all():
                raise ValueError(
                    f"Row {grid.rows[is_blank.argmin()]:,} has more cells than the {width} that "
                    f"the header names. Put quotes round any value with {self.delimiter!r} in it, "
                    "name every column, or pass --delimiter or --header-row."
                )
        absent = [pa.nulls(len(grid.rows), pa.string())] * (width - len(grid.columns))
        grid = Grid(grid.columns[:width] + absent, grid.rows)
        kept = np.ones(len(grid.rows), bool)
        if width > 1:  # In a single column, a blank is a missing value.
            kept[_rows_where(grid, lambda _, column: _is_blank(column))] = False
            if self._header:
                repeats = _rows_where(grid, lambda i, column: _is_equal(column, self._header[i]))
                kept[repeats] = False
        return grid.where(kept)

    def _without_footer(self, grid: Grid) -> Grid:
        end = len(grid.rows)
        if len(grid.columns) == 1:
            return grid.part(0, np.flatnonzero(~_is_blank(grid.columns[0])).max(initial=0) + 1)
        while end > 1 and margins.is_footer(grid.part(max(0, end - TOP), end)):
            end -= 1
            self.notices["footer"] = (
                f"Skipped the totals or notes from row {grid.rows[end]:,} to the end."
            )
        return grid.part(0, end)

    def _padded(self, grid: Grid) -> Grid:
        if len(grid.columns) > 1 and grid.columns[-1].null_count:
            row = grid.rows[pc.index(grid.columns[-1].is_null(), True).as_py()]
            self.notices.setdefault(
                "short",
                f"Some rows have fewer cells than the header, first row {row:,}. Their last "
                "columns were read as missing; check that no cell was left out earlier.",
            )
        columns = [c.fill_null("") if c.null_count else c for c in grid.columns]
        return Grid(columns, grid.rows)


def _joined(grids: list[Grid]) -> Grid:
    columns = [pa.concat_arrays(parts) for parts in zip(*(grid.columns for grid in grids))]
    return Grid(columns, np.concatenate([grid.rows for grid in grids]))


def _is_blank(column: pa.Array) -> Array:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True))


def _is_equal(column: pa.Array, text: str) -> Array:
    return np.asarray(pc.equal(column, text).fill_null(False))


def _rows_where(grid: Grid, test: Callable[[int, pa.Array], Array]) -> Array:
    """Return the rows whose every cell passes. The first column usually rules out nearly all."""
    rows = np.flatnonzero(test(0, grid.columns[0]))
    for i, column in enumerate(grid.columns[1:], start=1):
        if len(rows):
            rows = rows[test(i, column.take(rows))]
    return rows
