"""Read a sheet for a model, each column as the model learned it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..sheets.grid import Grid
from ..sheets.options import Options
from ..sheets.sheet import Sheet
from ..tables.frames import Table
from ..tables.reading import Reading
from .reader import FileReader
from .saved import Saved
from .terminal import listed, plural

_OUTPUTS_AT_A_TIME = 1 << 20


class Feed:
    """A sheet's rows, with each column read as the model learned it."""

    def __init__(
        self, saved: Saved, path: Path, options: Options, target: str | None = None
    ) -> None:
        wanted = [*saved.used] if saved.is_named else []
        self.sheet = sheet = Sheet(path, options, [*wanted, target] if target else wanted)
        self._saved, self.rows = saved, 0
        if saved.fit_notes.unnamed_columns and not sheet.has_header:
            self._number_columns(saved.fit_notes.unnamed_columns)
        self._target = sheet.find(target) if target else None
        places = self._by_name() if saved.is_named else self._by_position()
        own_names = dict(zip(saved.kinds, getattr(saved.model, "column_kinds_", saved.kinds)))
        self._places = {own_names[name]: place for name, place in places.items()}
        figures = {
            own_names[n]: place
            for n, place in places.items()
            if saved.kinds[n] in ("number", "date")
        }
        if self._target is not None and saved.classes is None:
            figures[target] = self._target
        self.reader = FileReader(sheet, figures, sheet.delimiter == saved.fit_notes.delimiter)

    def _number_columns(self, count: int) -> None:
        """Number the columns as in the training file, even if the target's has been left out."""
        sheet, names = self.sheet, [f"column {i + 1}" for i in range(count)]
        if len(sheet.names) == count - 1:
            sheet.name_columns([[name for name in names if name != self._saved.fit_notes.target]])
        elif len(sheet.names) != count:
            raise ValueError(
                f"{sheet.path.name} has {len(sheet.names)} columns and no header, but the training "
                f"file had {count}. Give it the same columns, with or without the target."
            )

    def _by_name(self) -> dict[str, int]:
        sheet, used = self.sheet, self._saved.used
        if absent := [name for name in used if not sheet.positions(name)]:
            names = listed([*map(repr, absent)], 8)
            raise ValueError(
                f"{sheet.path.name} is missing the {plural('column', len(absent))} {names}, "
                f"which the model needs; unknown values may be blank. {sheet.hint(absent[0])}"
            )
        known = {column["name"] for column in (self._saved.account or {}).get("columns", ())}
        # A name may be repeated if it was so in training.
        repeated = {
            name for name in used if f"{name}.1" in known or f"{name}.1" in self._saved.kinds
        }
        places = {n: sheet.positions(n)[0] if n in repeated else sheet.find(n) for n in used}
        if needed := [name for name, place in places.items() if place in sheet.dropped()]:
            raise ValueError(f"The model needs {needed[0]!r}, so --drop cannot leave it out.")
        if len({*places.values()}) < len(places):
            raise ValueError(
                "The model has columns whose names differ only in case or spaces. "
                f"Give {sheet.path.name} each of them, spelled exactly."
            )
        return places

    def _by_position(self) -> dict[str, int]:
        sheet, kinds = self.sheet, self._saved.kinds
        skipped = {self._target, *sheet.dropped()}
        places = [i for i in range(len(sheet.names)) if i not in skipped]
        if len(places) != len(kinds):
            raise ValueError(
                f"The model was trained on {len(kinds)} columns without names, so it takes them in "
                f"order, but {sheet.path.name} has {len(places)}. Leave out others with --drop."
            )
        return {name: place for name, place in zip(kinds, places) if kinds[name] != "ignored"}

    def __iter__(self) -> Iterator[tuple[Grid, Any]]:
        """Yield blocks of rows, each with the X to give the model."""
        classes = self._saved.classes
        step = _OUTPUTS_AT_A_TIME // max(16, 0 if classes is None else len(classes)) + 1
        for block in _read_ahead(self.sheet.blocks()):
            for start in range(0, len(block.rows), step):
                grid = self.reader.grid = block.part(start, start + step)
                self.rows += len(grid.rows)
                yield grid, self._table(grid) if self._saved.is_tabular else self._matrix(grid)

    def notes(self) -> Iterator[str]:
        yield from self.sheet.notices.values()
        for name, (count, example) in self.reader.unseen.items():
            yield (
                f"{name!r} has a value that the model has not learned, such as {example[:40]!r}, "
                f"in {count:,} of {self.rows:,} rows."
            )

    def _matrix(self, grid: Grid) -> Array:
        reader, reading = self.reader, Reading("number")
        X = np.column_stack(
            [reader.figures(name, reading, reader.values(i)) for name, i in self._places.items()]
        )
        gaps = np.argwhere(~np.isfinite(X))
        if len(gaps):
            row, column = gaps[0]
            raise ValueError(
                f"Row {grid.rows[row]:,} has no finite number in column "
                f"{self.sheet.names[[*self._places.values()][column]]!r}, and "
                f"{type(self._saved.model).__name__} needs one in every cell. Fill it in."
            )
        return X

    def _table(self, grid: Grid) -> Table:
        # A column that the model ignores has no place, and is never read.
        columns = {
            name: partial(self.reader.values, self._places.get(name, 0), grid)
            for name in self._saved.model.column_kinds_
        }
        return Table(len(grid.rows), dict(columns), reader=self.reader)


def _read_ahead(blocks: Iterator[Grid]) -> Iterator[Grid]:
    """Parse the next block while this one is in use. Arrow does so without the GIL."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block
