"""Read a file's columns with the user's flags, and give advice in terms of those flags."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from ..sheets.grid import Grid
from ..sheets.options import quoted
from ..sheets.sheet import Sheet
from ..tables import cells, dates
from ..tables.reader import Reader
from ..tables.reading import CONVENTIONS, Reading
from ..tables.values import Values, values_of


class FileReader(Reader):
    grid: Grid
    """The rows that are being read."""

    def __init__(self, sheet: Sheet, places: Mapping[Any, int], is_like_training: bool) -> None:
        """`places` has the columns that may be figures, and so may settle each other's doubts."""
        self.warnings: list[str] = []
        super().__init__(self.warnings.append, self._columns)
        self.sheet, self.notes, self.places = sheet, sheet.notices, places
        options = sheet.options
        self.has_types, self.keep_case = sheet.is_parquet, options.keep_case
        self.default_decimal = None if sheet.delimiter == ";" else "."
        self.flags = {"number": options.decimal, "date": options.dates, "percent": options.percent}
        self.unseen: dict[Hashable, tuple[int, str]] = {}
        """For each column, the rows whose value the model has not learned, and an example."""
        self._is_like_training = is_like_training
        self._lenient = {sheet.find(name) for name in options.number}

    def values(self, place: int, grid: Grid | None = None) -> Values:
        column = self.sheet.column(grid or self.grid, place)
        return values_of(place, as_text(column) if pa.types.is_nested(column.type) else column)

    def row(self, index: int) -> int:
        return int(self.grid.rows[index])

    def adapted(self, name: Hashable, reading: Reading) -> Reading:
        missing = tuple(dict.fromkeys(reading.missing + self.sheet.options.missing))
        is_lenient = reading.is_lenient or self.places.get(name) in self._lenient
        # Another delimiter means another program or country, and perhaps another decimal mark.
        is_foreign = reading.kind == "number" and not self._is_like_training
        convention = None if is_foreign else reading.convention
        return reading._replace(missing=missing, is_lenient=is_lenient, convention=convention)

    def _columns(self, is_thorough: bool) -> Iterator[tuple[Hashable, Values]]:
        for grid in self.sheet.blocks() if is_thorough else [self.grid]:
            for name, place in self.places.items():
                yield name, self.values(place, grid)

    def met_unseen(self, name: Hashable, example: Any, rows: int, is_odd: bool) -> None:
        so_far, example = self.unseen.get(name, (0, cells.tidy(str(example))))
        self.unseen[name] = so_far + rows, example

    def advice(self, topic: str, name: Hashable, reading: Reading, cell: Any = None) -> str:
        column, text = quoted(str(name)), str(cell)
        if topic == "convention":
            flag = "--decimal" if reading.kind == "number" else "--dates"
            return f"Pass {' or '.join(f'{flag} {quoted(x)}' for x in CONVENTIONS[reading.kind])}."
        if topic == "percent":
            return "Pass --percent points if 12 stands for 12%, or --percent fraction if 0.12 does."
        if topic == "id":
            return "To use it, name it in --category, or if it holds amounts, in --number."
        if text.startswith("="):
            return "It is a formula that was never calculated. Save the file with the results."
        if reading.kind == "number" and dates.date(text):
            return f"If the column holds dates, fit with --date {column}."
        text = quoted(text) if len(text) <= 200 else "and the cell's whole text"
        remedy = f"Correct it, or read it as a gap with --missing {text}"
        if reading.kind == "number":
            remedy += f", or all such cells with --number {column}"
        return f"{remedy}. If the column holds codes, fit with --category {column}."


class AlreadyRead(Reader):
    """Serves a table that a `FileReader` has read, so that all trial models share one reading."""

    def __init__(self, readings: dict[Hashable, Reading], keep_case: bool) -> None:
        super().__init__(lambda _: None)
        self._readings, self.keep_case = readings, keep_case

    def learn(self, name: Hashable, values: Any, kind: str) -> tuple[Reading, Any]:
        return self._readings[name], values

    def figures(
        self, name: Hashable, reading: Reading, values: Any, is_training: bool = False
    ) -> Any:
        return values


def as_text(values: pa.Array) -> pa.Array:
    """Return values as one would type them. Lists and the like take their printed form."""
    try:
        text = values.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        text = pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())
    return text.fill_null("") if text.null_count else text
