"""Convert a sheet's columns, settling from evidence what 1,234 and 01/02/2024 mean."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrays import Array
from . import cells
from .cells import Readings
from .columns import ColumnFormat, Distinct, convert_with_arrow, typed_kind
from .grid import Grid
from .options import quoted
from .sheet import Sheet


class _Ambiguity(NamedTuple):
    flag: str
    choices: tuple[str, str]
    meanings: tuple[str, str]
    parse: Callable[[str], Readings | None]


_BOOLEANS = {"false": Readings(0, 0), "true": Readings(1, 1)}
_AMBIGUITIES = {
    "number": _Ambiguity(
        "decimal",
        (".", ","),
        ("a decimal point", "a decimal comma"),
        lambda text: cells.number(text) or _BOOLEANS.get(text.casefold()),
    ),
    "date": _Ambiguity(
        "dates",
        ("day-first", "month-first"),
        ("the day first", "the month first"),
        lambda text: cells.date(text) or cells.date_from_number(text),
    ),
}
_SAMPLE_ROWS = 50


class ColumnConverter:
    """Converts the columns of numbers and dates in one sheet's blocks, and ignores categories.

    A cell that fits both conventions follows, in this order: the other cells of its column, the
    user's flag, the other columns, and the training file. With none of those it is an error.
    """

    def __init__(self, sheet: Sheet, columns: dict[int, ColumnFormat]) -> None:
        self._sheet = sheet
        self._columns = {i: column for i, column in columns.items() if column.kind != "category"}
        self._proofs: dict[int, set[int]] = defaultdict(set)
        """For each column, the conventions that some cell of it fits alone."""
        self._relied_on: dict[int, int] = {}
        self._has_sampled = self._has_searched = False
        self._gaps = cells.NO_NUMBER | sheet.missing_texts

    def read(self, grid: Grid, position: int) -> Array:
        """Return a column as floats, with NaN for gaps. A date becomes its seconds since 1970."""
        if not self._has_sampled:
            self._has_sampled = True
            self._find_proofs(grid.part(0, _SAMPLE_ROWS), self._columns)
        column, values = self._columns[position], grid.columns[position]
        floats = convert_with_arrow(values, column.kind, self._plain_decimal(position))
        if floats is None:
            floats, is_percent = self._parse_each_text(grid, position)
        else:
            is_percent = np.zeros(len(floats), bool)
        parse = _AMBIGUITIES[column.kind].parse
        for sentinel in filter(None, map(parse, self._sheet.options.missing)):
            if sentinel.first == sentinel.second and not sentinel.unit:
                floats = np.where(floats == sentinel.first, np.nan, floats)
        if column.unit == "%" or is_percent.any():
            return self._scaled(column, floats, is_percent, grid.rows)
        return floats

    def learned(self, position: int, floats: Array) -> ColumnFormat:
        """Return the column's format, with what this file showed and a later one may need."""
        proofs = self._proofs[position]
        convention = min(proofs) if len(proofs) == 1 else self._relied_on.get(position)
        largest = float(np.abs(floats[np.isfinite(floats)]).max(initial=0))
        return self._columns[position]._replace(largest=largest, convention=convention)

    def _plain_decimal(self, position: int) -> str | None:
        """Return the decimal mark, if one is safe to assume. Semicolons hint at decimal commas."""
        proofs, flag = self._proofs[position], self._sheet.options.decimal
        if proofs:
            return ".,"[min(proofs)] if len(proofs) == 1 else None
        if flag:
            return flag
        others = self._file_proofs("number")
        if others == {1}:
            return ","
        return "." if others == {0} or not (others or self._sheet.delimiter == ";") else None

    def _file_proofs(self, kind: str) -> set[int]:
        own = [self._proofs[i] for i, column in self._columns.items() if column.kind == kind]
        return set().union(*own)

    def _find_proofs(self, grid: Grid, positions: Iterable[int]) -> None:
        for i in positions:
            kind = self._columns[i].kind
            if typed_kind(grid.columns[i]) != kind:
                texts = Distinct.of(grid.columns[i]).texts
                self._note_proofs(i, map(_AMBIGUITIES[kind].parse, texts))

    def _note_proofs(self, position: int, values: Iterable[Readings | None]) -> None:
        for value in filter(None, values):
            if math.isnan(value.first) or math.isnan(value.second):
                self._proofs[position].add(1 if math.isnan(value.first) else 0)

    def _parse_each_text(self, grid: Grid, position: int) -> tuple[Array, Array]:
        column, distinct = self._columns[position], Distinct.of(grid.columns[position])
        parse = _AMBIGUITIES[column.kind].parse

        def place(i: int) -> str:
            row = grid.rows[np.argmax(distinct.indices == i)]
            return f"Row {row:,} has {distinct.texts[i][:60]!r} in column {column.name!r}"

        if column.kind == "date" and cells.begin_with_short_years(distinct.texts):
            raise ValueError(
                f"{place(0)}, whose dates seem to begin with a two-digit year. Save them with "
                "four digits, as in 2024-01-31."
            )
        values: list[Readings | None] = []
        for i, text in enumerate(distinct.texts):
            is_gap = text.casefold() in self._gaps
            value = None if is_gap else parse(text)
            if value and not _fits(value.unit, column):
                value = None
            if not (value or is_gap):
                if not column.is_lenient:
                    raise ValueError(f"{place(i)}, {_remedy(column, text)}")
                if (topic := f"strays {column.name}") not in self._sheet.notices:
                    self._sheet.notices[topic] = f"{place(i)}. Such cells were read as missing."
            values.append(value)
        self._note_proofs(position, values)
        first, second = np.array([v[:2] if v else (np.nan, np.nan) for v in values], float).T
        is_doubtful = (first < second) | (first > second)
        if is_doubtful.any():
            self._choose_convention(position, place(int(is_doubtful.argmax())))
        elif position in self._relied_on:
            self._choose_convention(position, f"Column {column.name!r} has a value above")
        if self._relied_on.get(position):
            first, second = second, first
        is_percent = np.array([bool(value and value.unit == "%") for value in values])
        floats = np.where(np.isnan(first), second, first)
        return floats[distinct.indices], is_percent[distinct.indices]

    def _choose_convention(self, position: int, place: str) -> None:
        column = self._columns[position]
        ambiguity, proofs = _AMBIGUITIES[column.kind], self._proofs[position]
        flag = getattr(self._sheet.options, ambiguity.flag)
        if not proofs and not self._has_searched:
            self._search_whole_file()
        others = self._file_proofs(column.kind)
        if len(proofs) == 1:
            choice = min(proofs)
        elif flag:
            choice = ambiguity.choices.index(flag)
        elif len(others) == 1:
            choice = min(others)
        elif not proofs and column.convention is not None:
            choice = column.convention
            other = f"--{ambiguity.flag} {quoted(ambiguity.choices[1 - choice])}"
            notice = f"{place}, which was read with {ambiguity.meanings[choice]}, as in training."
            notice += f" If this file differs, pass {other}."
            self._sheet.notices.setdefault(ambiguity.flag, notice)
        else:
            choice = None
        if choice is None or self._relied_on.setdefault(position, choice) != choice:
            meanings = " or ".join(ambiguity.meanings)
            both = ", and the column has both" if len(proofs) > 1 else ""
            flags = " or ".join(f"--{ambiguity.flag} {quoted(x)}" for x in ambiguity.choices)
            raise ValueError(f"{place}, which could have {meanings}{both}. Pass {flags}.")

    def _search_whole_file(self) -> None:
        """Look through the whole file for proof, since a sorted one may show none for long."""
        self._has_searched = True
        for grid in self._sheet.blocks():
            for i, column in self._columns.items():
                values = grid.columns[i]
                if not self._proofs[i] and convert_with_arrow(values, column.kind, None) is None:
                    self._find_proofs(grid, [i])

    def _scaled(self, column: ColumnFormat, floats: Array, is_percent: Array, rows: Array) -> Array:
        """Turn 12% into 0.12, as a spreadsheet does, unless bare numbers are percentages too."""
        fractions = np.where(is_percent, floats / 100, floats)
        flag = self._sheet.options.percent
        if column.unit == "%":
            if flag == "points":
                return floats / 100
            largest = column.largest or np.abs(fractions[is_percent]).max(initial=0)
            is_doubtful = ~is_percent & (np.abs(floats) > 2 * largest)
        else:
            if flag == "points":
                return floats
            is_doubtful = is_percent & (column.largest is None or column.largest > 1)
        if is_doubtful.any() and not flag:
            raise ValueError(
                f"Column {column.name!r} has had numbers both with and without a % sign (see row "
                f"{rows[is_doubtful.argmax()]:,}). Pass --percent points if 12 stands for 12%, or "
                "--percent fraction if 0.12 does."
            )
        return fractions


def _fits(unit: str, column: ColumnFormat) -> bool:
    if unit.casefold() in ("", column.unit.casefold()):
        return True
    return not column.unit and (unit == "%" or cells.is_currency(unit))


def _remedy(column: ColumnFormat, text: str) -> str:
    name = quoted(column.name)
    if column.kind == "number" and column.largest is not None and cells.date(text):
        return f"which was trained on as numbers. If they were dates, fit with --date {name}."
    wanted = f"a {column.kind} in {column.unit}" if column.unit else f"a {column.kind}"
    cell = quoted(text) if len(text) <= 200 else "and the cell's whole text"
    remedy = f"which is not {wanted}. Correct it, or read it as a gap with --missing {cell}"
    if column.kind == "number":
        remedy += f", or all such cells with --number {name}"
    if column.largest is None:
        remedy += f". If the column holds codes, pass --category {name}"
    return remedy + "."


def as_arrow(column: ColumnFormat, floats: Array) -> pa.Array:
    """Return numbers or timestamps, with nulls for gaps."""
    is_gap = np.isnan(floats)
    if column.kind == "number":
        return pa.array(floats, mask=is_gap if is_gap.any() else None)
    microseconds = np.round(np.where(is_gap, 0, floats) * 1e6).astype(np.int64)
    return pa.array(microseconds, pa.timestamp("us"), mask=is_gap)
