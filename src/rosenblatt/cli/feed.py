"""Read a sheet for a model, each column as the model learned it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..sheets import cells
from ..sheets.columns import ColumnFormat, Distinct
from ..sheets.converter import ColumnConverter, as_arrow
from ..sheets.grid import Grid
from ..sheets.levels import LevelMatcher
from ..sheets.options import Options
from ..sheets.sheet import Sheet
from .saved import Saved
from .terminal import plural

_OUTPUTS_AT_A_TIME = 1 << 20


class Feed:
    """A sheet's rows, with each column read as the model learned it."""

    def __init__(
        self, saved: Saved, path: Path, options: Options, target: ColumnFormat | None = None
    ) -> None:
        options = replace(options, missing=(*saved.fit_notes.missing, *options.missing))
        wanted = [*saved.used] if saved.is_named else []
        if target:
            wanted.append(target.name)
        self.sheet = sheet = Sheet(path, options, wanted)
        self._saved = saved
        self._target = sheet.find(target.name) if target else None
        self._places = self._by_name() if saved.is_named else self._by_position()
        learned = {column.name: column for column in saved.fit_notes.columns}
        columns = {
            # A model saved from Python records no units, so a % sign needs --percent to settle it.
            place: learned.get(name, ColumnFormat(name, saved.kinds[name], largest=np.inf))  # type: ignore[arg-type]
            for name, place in self._places.items()
        }
        if target and target.kind == "number":
            columns[sheet.find(target.name)] = target
        self._columns = {place: self._adapted(column) for place, column in columns.items()}
        self._levels = {
            column.name: LevelMatcher(saved.levels(column.name))
            for column in columns.values()
            if column.kind == "category"
        }
        self._are_texts = all(
            isinstance(level, str | None) for name in self._levels for level in saved.levels(name)
        )
        self._unseen: dict[str, tuple[int, str]] = {}
        self.converter = ColumnConverter(sheet, self._columns)
        self.rows = 0

    def _by_name(self) -> dict[str, int]:
        sheet, used = self.sheet, self._saved.used
        if absent := [name for name in used if not sheet.positions(name)]:
            listed = ", ".join(map(repr, absent[:8]))
            if len(absent) > 8:
                listed += f" and {len(absent) - 8} more"
            raise ValueError(
                f"{sheet.path.name} is missing the {plural('column', len(absent))} {listed}, "
                f"which the model needs; unknown values may be blank. {sheet.hint(absent[0])}"
            )
        places = {name: sheet.find(name) for name in used}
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

    def _adapted(self, column: ColumnFormat) -> ColumnFormat:
        if self.sheet.is_named_in(self.sheet.options.number, column.name):
            column = column._replace(is_lenient=True)
        # Another delimiter means another program or country, and perhaps another decimal mark.
        if column.kind == "number" and self.sheet.delimiter != self._saved.fit_notes.delimiter:
            column = column._replace(convention=None)
        return column

    def __iter__(self) -> Iterator[tuple[Grid, Any]]:
        """Yield blocks of rows, each with the X to give the model."""
        classes = self._saved.classes
        step = _OUTPUTS_AT_A_TIME // max(16, 0 if classes is None else len(classes)) + 1
        for block in _read_ahead(self.sheet.blocks()):
            for start in range(0, len(block.rows), step):
                grid = block.part(start, start + step)
                self.rows += len(grid.rows)
                yield grid, self._table(grid) if self._saved.is_tabular else self._matrix(grid)

    def notes(self) -> Iterator[str]:
        yield from self.sheet.notices.values()
        for name, (count, example) in self._unseen.items():
            yield (
                f"{name!r} has a value that the model has not learned, such as {example[:40]!r}, "
                f"in {count:,} of {self.rows:,} rows."
            )

    def _matrix(self, grid: Grid) -> Array:
        X = np.column_stack([self.converter.read(grid, place) for place in self._places.values()])
        gaps = np.argwhere(~np.isfinite(X))
        if len(gaps):
            row, column = gaps[0]
            raise ValueError(
                f"Row {grid.rows[row]:,} has no finite number in column "
                f"{self.sheet.names[[*self._places.values()][column]]!r}, and "
                f"{type(self._saved.model).__name__} needs one in every cell. Fill it in."
            )
        return X

    def _table(self, grid: Grid) -> Any:
        table: dict[str, Any] = {}
        for name, kind in self._saved.kinds.items():
            if kind == "ignored":
                table[name] = pa.nulls(len(grid.rows), pa.float64())
            elif kind == "category":
                table[name] = self._categories(name, Distinct.of(grid.columns[self._places[name]]))
            else:
                place = self._places[name]
                table[name] = as_arrow(self._columns[place], self.converter.read(grid, place))
        if self._are_texts and self._saved.is_named:
            return pa.table(table)
        return dict(zip(self._saved.model.column_kinds_, map(np.asarray, table.values())))

    def _categories(self, name: str, distinct: Distinct) -> Any:
        missing_texts = self.sheet.missing_texts
        levels, unseen = [], []
        gaps = cells.NO_VALUE | missing_texts
        for i, text in enumerate(distinct.texts):
            level = None if text.casefold() in missing_texts else self._levels[name].get(text)
            if level is None and text.casefold() not in gaps:
                unseen.append(i)
                level = text
            levels.append(level)
        if unseen:
            so_far, example = self._unseen.get(name, (0, distinct.texts[unseen[0]]))
            self._unseen[name] = so_far + distinct.counts()[unseen].sum(), example
        if self._are_texts:
            return distinct.categories(levels)
        return np.array(levels, object)[distinct.indices]


def _read_ahead(blocks: Iterator[Grid]) -> Iterator[Grid]:
    """Parse the next block while this one is in use. Arrow does so without the GIL."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block
