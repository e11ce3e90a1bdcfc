"""Convert a sheet's columns, settling from evidence what 1,234 and 01/02/2024 mean."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrays import Array
from . import cells
from .cells import Value
from .columns import Column, Distinct, quickly, typed_kind
from .grid import Grid
from .options import quoted
from .sheet import Sheet


class _Doubt(NamedTuple):
    flag: str
    choices: tuple[str, str]
    meanings: tuple[str, str]
    parse: Callable[[str], Value | None]


_TRUTHS = {"false": Value(0, 0), "true": Value(1, 1)}
_DOUBTS = {
    "number": _Doubt(
        "decimal",
        (".", ","),
        ("a decimal point", "a decimal comma"),
        lambda text: cells.number(text) or _TRUTHS.get(text.casefold()),
    ),
    "date": _Doubt(
        "dates",
        ("day-first", "month-first"),
        ("the day first", "the month first"),
        lambda text: cells.date(text) or cells.date_from_number(text),
    ),
}
_GLANCE = 50


class Reader:
    """Reads the columns of numbers and dates in the blocks of one sheet.

    A cell that fits both conventions follows, in this order: the other cells of its column, the
    user's flag, the other columns, and the training file. With none of those it is an error.
    """

    def __init__(self, sheet: Sheet, columns: dict[int, Column]) -> None:
        self._sheet, self._columns = sheet, columns
        self._proofs: dict[int, set[int]] = defaultdict(set)
        """For each column, the conventions that some cell of it fits alone."""
        self._relied_on: dict[int, int] = {}
        self._has_glanced = self._has_searched = False
        self._gaps = cells.NO_NUMBER | sheet.said_missing

    def read(self, grid: Grid, position: int) -> Array:
        """Floats, with NaN for gaps. A date is its seconds since 1970."""
        if not self._has_glanced:
            self._has_glanced = True
            self._gather(grid.part(0, _GLANCE), self._columns)
        column, values = self._columns[position], grid.columns[position]
        floats = quickly(values, column.kind, self._plain_decimal(position))
        if floats is None:
            floats, is_percent = self._carefully(grid, position)
        else:
            is_percent = np.zeros(len(floats), bool)
        for sentinel in filter(None, map(_DOUBTS[column.kind].parse, self._sheet.options.missing)):
            if sentinel.first == sentinel.second and not sentinel.unit:
                floats = np.where(floats == sentinel.first, np.nan, floats)
        if column.unit == "%" or is_percent.any():
            return self._in_one_scale(column, floats, is_percent, grid.rows)
        return floats

    def learned(self, position: int, floats: Array) -> Column:
        """The column, with what a later file may need to know of this one."""
        proofs = self._proofs[position]
        convention = min(proofs) if len(proofs) == 1 else self._relied_on.get(position)
        largest = float(np.abs(floats[np.isfinite(floats)]).max(initial=0))
        return self._columns[position]._replace(largest=largest, convention=convention)

    def _plain_decimal(self, position: int) -> str | None:
        """The decimal mark, where it is safe to assume. Semicolons hint at commas."""
        proofs, flag = self._proofs[position], self._sheet.options.decimal
        if proofs:
            return ".,"[min(proofs)] if len(proofs) == 1 else None
        if flag or (others := self._file_proofs("number")) == {1}:
            return flag or ","
        return "." if others == {0} or not (others or self._sheet.delimiter == ";") else None

    def _file_proofs(self, kind: str) -> set[int]:
        own = [self._proofs[i] for i, column in self._columns.items() if column.kind == kind]
        return set().union(*own)

    def _gather(self, grid: Grid, positions: Iterable[int]) -> None:
        for i in positions:
            if typed_kind(grid.columns[i]) != (kind := self._columns[i].kind):
                self._prove(i, [*map(_DOUBTS[kind].parse, Distinct.of(grid.columns[i]).texts)])

    def _prove(self, position: int, values: Sequence[Value | None]) -> None:
        for value in filter(None, values):
            if math.isnan(value.first) or math.isnan(value.second):
                self._proofs[position].add(int(math.isnan(value.first)))

    def _carefully(self, grid: Grid, position: int) -> tuple[Array, Array]:
        column, distinct = self._columns[position], Distinct.of(grid.columns[position])
        parse = _DOUBTS[column.kind].parse

        def place(i: int) -> str:
            row = grid.rows[distinct.first_row(i)]
            return f"Row {row:,} has {distinct.texts[i][:60]!r} in column {column.name!r}"

        if column.kind == "date" and cells.begin_with_short_years(distinct.texts):
            raise ValueError(
                f"{place(0)}, whose dates seem to begin with a two-digit year. Save them with "
                "four digits, as in 2024-01-31."
            )
        values: list[Value | None] = []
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
        self._prove(position, values)
        first, second = np.array([v[:2] if v else (np.nan, np.nan) for v in values], float).T
        if (is_doubtful := (first < second) | (first > second)).any():
            self._settle(position, place(int(is_doubtful.argmax())))
        elif position in self._relied_on:
            self._settle(position, f"Column {column.name!r} has a value above")
        if self._relied_on.get(position):
            first, second = second, first
        is_percent = np.array([bool(value and value.unit == "%") for value in values])
        floats = np.where(np.isnan(first), second, first)
        return floats[distinct.indices], is_percent[distinct.indices]

    def _settle(self, position: int, place: str) -> None:
        column = self._columns[position]
        doubt, proofs = _DOUBTS[column.kind], self._proofs[position]
        flag = getattr(self._sheet.options, doubt.flag)
        if not proofs and not self._has_searched:
            self._search()
        others = self._file_proofs(column.kind)
        if len(proofs) == 1:
            choice = min(proofs)
        elif flag:
            choice = doubt.choices.index(flag)
        elif len(others) == 1:
            choice = min(others)
        elif not proofs and column.convention is not None:
            choice = column.convention
            self._sheet.notices.setdefault(
                doubt.flag,
                f"{place}, which was read with {doubt.meanings[choice]}, as in training. "
                f"If this file differs, pass --{doubt.flag} {quoted(doubt.choices[1 - choice])}.",
            )
        else:
            choice = None
        if choice is None or self._relied_on.setdefault(position, choice) != choice:
            raise ValueError(
                f"{place}, which could have {' or '.join(doubt.meanings)}"
                f"{', and the column has both' * (len(proofs) > 1)}. Pass --{doubt.flag} "
                f"{quoted(doubt.choices[0])} or --{doubt.flag} {quoted(doubt.choices[1])}."
            )

    def _search(self) -> None:
        """Look through the whole file for proof, since a sorted one may show none for long."""
        self._has_searched = True
        for grid in self._sheet.blocks():
            for i, column in self._columns.items():
                if not self._proofs[i] and quickly(grid.columns[i], column.kind, None) is None:
                    self._gather(grid, [i])

    def _in_one_scale(self, column: Column, floats: Array, is_percent: Array, rows: Array) -> Array:
        """12% is 0.12, as in a spreadsheet, unless the numbers without a sign are percentages."""
        fractions = np.where(is_percent, floats / 100, floats)
        said = self._sheet.options.percent
        if column.unit == "%":
            if said == "points":
                return floats / 100
            largest = column.largest or np.abs(fractions[is_percent]).max(initial=0)
            is_doubtful = ~is_percent & (np.abs(floats) > 2 * largest)
        else:
            if said == "points":
                return floats
            is_doubtful = is_percent & (column.largest is None or column.largest > 1)
        if is_doubtful.any() and not said:
            raise ValueError(
                f"Column {column.name!r} has had numbers both with and without a % sign (see row "
                f"{rows[is_doubtful.argmax()]:,}). Pass --percent points if 12 stands for 12%, or "
                "--percent fraction if 0.12 does."
            )
        return fractions


def _fits(unit: str, column: Column) -> bool:
    if unit.casefold() in ("", column.unit.casefold()):
        return True
    return not column.unit and (unit == "%" or cells.is_currency(unit))


def _remedy(column: Column, text: str) -> str:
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


def as_arrow(column: Column, floats: Array) -> pa.Array:
    """Numbers or timestamps, with nulls for gaps."""
    is_gap = np.isnan(floats)
    if column.kind == "number":
        return pa.array(floats, mask=is_gap if is_gap.any() else None)
    microseconds = np.round(np.where(is_gap, 0, floats) * 1e6).astype(np.int64)
    return pa.array(microseconds, pa.timestamp("us"), mask=is_gap)
