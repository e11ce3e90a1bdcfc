"""Find the table in a file: its header, and the rows that are data."""

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..tables import cells
from . import margins, parquet, workbook
from .delimited import MAX_COLUMNS, Delimited
from .grid import Grid
from .options import Options, quoted
from .workbook_process import UNCALCULATED


class Sheet:
    """A table with named columns, which can be read any number of times.

    `wanted` are names that the header should have, and help to find it. A column without a name is
    called "column 3", and the second one called "Other" becomes "Other.1", as in pandas.
    """

    def __init__(self, path: Path, options: Options, wanted: Sequence[str] = ()) -> None:
        self.path, self.options = path, options
        self.delimiter: str | None = None
        self.has_header = True
        self.notices: dict[str, str] = {}
        """What the user should hear about how the file was read, one sentence for each topic."""
        self._wanted = {*map(cells.folded, wanted)}
        self._grids: Callable[[], Iterator[Grid]]
        if not path.is_file():
            raise ValueError(f"{path} is not a regular file. Save the table to a file first.")
        with path.open("rb") as file:
            signature = file.read(4)
        self.is_parquet = signature == b"PAR1"
        self._is_workbook = signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
        if self.is_parquet:
            headers = [[*map(cells.tidy, parquet.names(path))]]
        elif self._is_workbook:
            grid = self._chosen_sheet()
            self._grids = lambda: iter([grid])
            headers = self._read_header(grid)
        else:
            text = Delimited(path, options, self._wanted)
            self.delimiter, self._grids = text.delimiter, text.grids
            if not options.encoding and not text.encoding.casefold().startswith("utf"):
                self.notices["encoding"] = "Read as cp1252. If letters look wrong, pass --encoding."
            headers = self._read_header(next(text.grids(), Grid.of_rows([], 1)))
        if len(headers[0]) > MAX_COLUMNS:
            raise ValueError(
                f"{path.name} has {len(headers[0]):,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Save it with only the columns that are needed."
            )
        self.name_columns(headers)

    def name_columns(self, headers: list[list[str]]) -> None:
        """Take names from the first header. A column answers to its cell in the others too."""
        self.names: list[str] = []
        self._places: dict[tuple[bool, str], list[int]] = {}
        taken = set[str]()
        for i, texts in enumerate(zip(*headers)):
            first, *others = filter(None, [*texts, "" if texts[0] else f"column {i + 1}"])
            name, count = first, 0
            while name in taken or (count and name in headers[0]):
                name, count = f"{first}.{count + 1}", count + 1
            taken.add(name)
            self.names.append(name)
            for text in {first, name}:
                self._places.setdefault((True, text), []).append(i)
            for text in {*map(str.casefold, [first, name, *others])}:
                self._places.setdefault((False, text), []).append(i)

    def positions(self, name: str) -> list[int]:
        """Return the columns of this name, or else those that differ from it only in case."""
        exact = self._places.get((True, cells.tidy(name)))
        return exact or self._places.get((False, cells.folded(name)), [])

    def column(self, grid: Grid, position: int) -> pa.Array:
        """Return a column whose values are needed, and so must be known."""
        values = grid.columns[position]
        if self._is_workbook and (i := pc.index(values, UNCALCULATED).as_py()) >= 0:
            raise ValueError(
                f"Row {grid.rows[i]:,} of column {self.names[position]!r} is a formula that was "
                f"never calculated. Open {self.path.name} in a spreadsheet, recalculate, and save."
            )
        return values

    def find(self, name: str) -> int:
        found = self.positions(name)
        if len(found) > 1:
            raise ValueError(
                f"{self.path.name} has {len(found)} columns called {name!r}. Rename all but one."
            )
        if not found:
            raise ValueError(f"{self.path.name} has no column {name!r}. {self.hint(name)}")
        return found[0]

    def dropped(self) -> list[int]:
        return [i for name in self.options.drop for i in self.positions(name) or [self.find(name)]]

    def hint(self, absent: str) -> str:
        if "," in absent and all(map(self.positions, absent.split(","))):
            return "For several columns, repeat the flag."
        if close := self.has_header and difflib.get_close_matches(absent, self.names, 1, 0.75):
            return f"The nearest is {close[0]!r}."
        listed = ", ".join(repr(name[:40]) for name in self.names[:12])
        listed += ", …" if len(self.names) > 12 else ""
        flags = "--header-row, --no-header" + (" or --delimiter" if self.delimiter else "")
        advice = "" if self.is_parquet else f" If those are not its column names, pass {flags}."
        return f"It has {listed}.{advice}"

    def blocks(self) -> Iterator[Grid]:
        """Yield the rows of data, a few megabytes at a time. No block is empty."""
        if self.is_parquet:
            yield from parquet.grids(self.path)
            return
        pending, last_row = None, None
        for grid in self._grids():
            grid = self._fitted(grid.part(max(0, self._first_row - grid.rows[0])))
            if not len(grid.rows):
                continue
            after_gaps = grid.rows[np.diff(grid.rows, prepend=last_row or grid.rows[0]) > 1]
            if len(after_gaps):
                note = f"Skipped empty rows or repeated headers, first row {after_gaps[0] - 1:,}."
                self.notices.setdefault("gaps", note)
            last_row = grid.rows[-1]
            if pending is not None and min(len(pending.rows), len(grid.rows)) <= margins.TAIL:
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
        scores = {}
        for name, grid in sheets.items():
            found = margins.matches(margins.top(grid), self._wanted)
            # A sheet of notes may mention a column too, but it has no rows beneath the name.
            scores[name] = max(found), len(grid.columns) > 1 and any(found[:-1])
        best = [name for name, score in scores.items() if score == max(scores.values())]
        if len(best) > 1:
            raise ValueError(
                f"{self.path.name} has several sheets that could be meant: "
                f"{', '.join(map(quoted, best))}. Choose one with --sheet."
            )
        if len(sheets) > 1:
            self.notices["sheet"] = f"Read the sheet {best[0]!r}. --sheet chooses another."
        return sheets[best[0]]

    def _read_header(self, grid: Grid) -> list[list[str]]:
        """Find where the data begins, and return the rows of names, with the main one first."""
        top, chosen = margins.top(grid), self.options.header_row
        if not any(map(any, top)):
            raise ValueError(f"{self.path.name} is empty.")
        if chosen is not None and not (0 < chosen <= len(top) and any(top[chosen - 1])):
            raise ValueError(
                f"Row {chosen} holds no names. --header-row takes one of the first {len(top)} rows."
            )
        index = chosen - 1 if chosen else margins.header_row(top, self._wanted)
        header, below = top[index], [row for row in top[index + 1 :] if any(row)]
        self._header = [column[index].as_py() for column in grid.columns]
        width = len(header) - self._header.count(None)
        if self._has_row_names(width, below):
            header, width = ["", *header[:-1]], width + 1
            self.notices["row names"] = "The header is one cell short, so column 1 has no name."
        self._first_row = index + 2
        if self.options.no_header or (not chosen and self._is_data(header, below)):
            self.has_header, self._first_row = False, index + 1
            self.notices["header"] = (
                f"The data begins in row {index + 1}, with no header, so the columns are called "
                f"'column 1' and so on. If that row has names, pass --header-row {index + 1}."
            )
            return [[""] * width]
        if any(map(any, top[:index])):
            self.notices["header"] = f"Took the column names from row {index + 1}."
        headers = [header]
        while len(headers) < 4 and margins.is_subheader(top[self._first_row - 1 :] or [[]]):
            headers.append(top[self._first_row - 1])
            self.notices["units"] = f"Skipped units or further names up to row {self._first_row}."
            self._first_row += 1
        if index and margins.filled(top[index - 1]) > 1:
            headers.append(top[index - 1])
        # In text, a rare cell beyond the last name means that a delimiter has split another.
        while self.delimiter and not any(row[width - 1] for row in headers):
            if 5 * sum(bool(row[width - 1]) for row in below) > len(below):
                break
            width -= 1
        return [row[:width] for row in headers]

    def _has_row_names(self, width: int, below: margins.Rows) -> bool:
        """Whether rows begin with a name of their own that the header lacks, as R writes them."""
        longer = [row for row in below if any(row[width : width + 1])]
        are_distinct = len({row[0] for row in longer}) == len(longer)
        return width > 1 and are_distinct and len(longer) > 0.8 * len(below)

    def _is_data(self, row: list[str], below: margins.Rows) -> bool:
        """Whether the row that should have the names is data. Years can be names, if wanted."""
        are_numbered = [re.fullmatch(r"column \d+", name) for name in self._wanted]
        if row == [*map(str, range(max(2, len(row))))] or not margins.is_data(
            [row, *below], any(are_numbered) and all(are_numbered)
        ):
            return False
        named = [i for i, cell in enumerate(row) if cell.casefold() in self._wanted]
        if not named or (len(named) == 1 and row[named[0]] in (r[named[0]] for r in below)):
            return True
        self.notices["doubt"] = "The header looks like a row of data. If it is, pass --no-header."
        return False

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
        if width > 1 and self.has_header:
            header = [cell or "" for cell in self._header]
            kept[_rows_where(grid, lambda i, column: _is_equal(column, header[i]))] = False
        return grid.where(kept)

    def _without_footer(self, grid: Grid) -> Grid:
        if len(grid.columns) == 1:
            return grid.part(0, np.flatnonzero(~_is_blank(grid.columns[0])).max(initial=0) + 1)
        if (kept := margins.data_rows(grid)) < len(grid.rows):
            self.notices["footer"] = f"Skipped totals or notes, row {grid.rows[kept]:,} to the end."
        return grid.part(0, kept)

    def _padded(self, grid: Grid) -> Grid:
        if len(grid.columns) > 1 and grid.columns[-1].null_count:
            row = grid.rows[pc.index(grid.columns[-1].is_null(), True).as_py()]
            if (self.delimiter or "").startswith(" "):
                raise ValueError(
                    f"Row {row:,} has fewer cells than the header, and spaces do not show which "
                    "is missing. Write NA in its place."
                )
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
