"""From a training file to typed features and a target, with an account of each decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..sheets import cells
from ..sheets.columns import ColumnFormat, Distinct
from ..sheets.converter import ColumnConverter, as_arrow
from ..sheets.deciding import decide, spellings
from ..sheets.grid import Grid
from ..sheets.options import quoted
from ..sheets.sheet import Sheet
from . import suspects

MAX_CLASSES = 1000
_FEW_CLASSES = 12
"""A target with no more whole numbers than this is taken for classes."""


@dataclass
class TrainingTable:
    """The rows of a training file that have a target, ready for a model."""

    task: str
    target: ColumnFormat
    y: Array
    features: pa.Table
    columns: list[ColumnFormat]
    left_out: dict[str, str]
    """The columns that are not used, each with the reason."""
    groups: Array | None
    rows_without_target: int


def read_table(sheet: Sheet, target: str, task: str | None, group: str | None) -> TrainingTable:
    options = sheet.options
    place = sheet.find(target)
    grid = sheet.whole()
    left_out = {sheet.names[i]: "--drop" for i in sheet.dropped()}
    if group is not None:
        left_out[sheet.names[sheet.find(group)]] = "--group"
    if sheet.names[place] in left_out:
        raise ValueError(f"{target!r} is the target, so --drop and --group cannot name it.")
    columns = {
        sheet.find(name): decide(sheet, name, values)
        for i, (name, values) in enumerate(zip(sheet.names, grid.columns))
        if name not in left_out and i != place
    }
    task, columns[place] = _task(sheet, place, grid.columns[place], task)
    converter = ColumnConverter(sheet, columns)
    y, target_column = _target(sheet, converter, grid, place, columns.pop(place))
    has_target = np.isfinite(y) if task == "regression" else np.not_equal(y, None)  # type: ignore[call-overload]
    grid, y = grid.where(has_target), y[has_target]
    _check_target(sheet.names[place], y, task)

    features, kept = {}, []
    for i, column in columns.items():
        if column.kind == "category":
            values = _categories(sheet, column.name, Distinct.of(grid.columns[i]), cells.NO_VALUE)
        else:
            floats = converter.read(grid, i)
            values, column = as_arrow(column, floats), converter.learned(i, floats)
        if values.null_count == len(values):
            if column.name != f"column {i + 1}":
                left_out[column.name] = "empty"
        elif not sheet.is_named_in(options.number + options.category, column.name) and (
            suspects.is_id(column.name, values, is_alone=len(columns) == 1)
        ):
            left_out[column.name] = "ID"
        else:
            features[column.name] = values
            kept.append(column)
    if not features:
        reasons = "".join(f"; {name!r}: {why}" for name, why in [*left_out.items()][:5])
        raise ValueError(
            f"There is no column to learn {target!r} from{reasons}. If the file has more columns, "
            "pass --delimiter. To use an ID, pass --number or --category."
        )
    groups = None
    if group is not None:
        distinct = Distinct.of(grid.columns[sheet.find(group)])
        groups = np.unique(distinct.texts, return_inverse=True)[1][distinct.indices]
    table = pa.table(features)
    without_target = int((~has_target).sum())
    return TrainingTable(task, target_column, y, table, kept, left_out, groups, without_target)


def _task(sheet: Sheet, place: int, values: pa.Array, task: str | None) -> tuple[str, ColumnFormat]:
    name = sheet.names[place]
    as_classes = "classification", ColumnFormat(name, "category")
    if task == "classification":
        return as_classes
    column = decide(sheet, name, values)
    if task == "regression" or sheet.is_named_in(sheet.options.number, name):
        return "regression", column._replace(kind="number")
    if column.kind == "date":
        raise ValueError(
            f"The target {name!r} holds dates. Predict a number of days instead, or pass "
            "--task classification."
        )
    texts = Distinct.of(values[: 100 * MAX_CLASSES]).texts
    if column.kind == "number" and len(texts) <= 4 * _FEW_CLASSES:
        numbers = [*filter(None, map(cells.number, Distinct.of(values).texts))]
        different = {np.fmax(number.first, number.second) for number in numbers}
        are_whole = all(np.fmin(*number[:2]) % 1 == 0 and not number.unit for number in numbers)
        are_few = len(different) <= min(_FEW_CLASSES, len(values) / 2)
        if len(different) <= 2 or (are_whole and are_few):
            return as_classes
    return ("regression", column) if column.kind == "number" else as_classes


def _target(
    sheet: Sheet, converter: ColumnConverter, grid: Grid, place: int, column: ColumnFormat
) -> tuple[Array, ColumnFormat]:
    if column.kind == "number":
        floats = converter.read(grid, place)
        return floats, converter.learned(place, floats)
    distinct = Distinct.of(grid.columns[place])
    # A class may be called NA or None. Among numbers, though, that is a gap.
    words = [text for text in distinct.texts if text.casefold() not in cells.NO_NUMBER]
    are_numbers = all(map(cells.number, words)) and len(words) > 1
    gaps = cells.NO_NUMBER if are_numbers else cells.SPREADSHEET_ERRORS | {""}
    labels = _categories(sheet, column.name, distinct, gaps)
    for label in labels.dictionary.to_pylist():
        if label.casefold() in cells.NO_VALUE:
            sheet.notices["label"] = (
                f"{label!r} in {column.name!r} counts as a class. If it means that the class is "
                f"not known, pass --missing {quoted(label)}."
            )
    return np.asarray(labels.dictionary_decode(), object), column


def _categories(sheet: Sheet, name: str, distinct: Distinct, gaps: frozenset[str]) -> Any:
    gaps |= sheet.missing_texts
    spelled = spellings(distinct, sheet.options.keep_case)
    levels = [None if text.casefold() in gaps else spelled[text] for text in distinct.texts]
    for text, level in zip(distinct.texts, levels):
        if level not in (None, text) and text.casefold() == level.casefold():
            sheet.notices.setdefault(
                "case",
                f"Spellings that differ only in case, as {level[:40]!r} and {text[:40]!r} do in "
                f"{name!r}, count as one. --keep-case keeps them apart.",
            )
            break
    return distinct.categories(levels)


def _check_target(name: str, y: Array, task: str) -> None:
    if len(y) < 3:
        raise ValueError(f"Training needs at least 3 rows with a value in {name!r}, not {len(y)}.")
    count = len(np.unique(y) if task == "regression" else set(y))
    if count == 1:
        raise ValueError(
            f"The target {name!r} is {y[:1].tolist()[0]!r} in every row, so there is nothing to "
            "learn. Add rows with other values."
        )
    if task == "classification" and (count > MAX_CLASSES or count > max(20, 0.7 * len(y))):
        raise ValueError(
            f"The target {name!r} has {count:,} different values in {len(y):,} rows, which is too "
            "many classes to learn. If they are numbers, pass --task regression."
        )
