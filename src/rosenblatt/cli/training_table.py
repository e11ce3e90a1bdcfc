"""From a training file to features and a target, with an account of each decision."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..sheets.margins import TOTAL
from ..sheets.options import quoted
from ..sheets.sheet import Sheet
from ..tables import cells, frames, kinds, levels
from ..tables.reading import Reading
from ..tables.values import Coded, coded
from .reader import AlreadyRead, FileReader, as_text

_TOTAL = re.compile(rf"(?i)(.{{1,40}} )?{TOTAL}:?")
MAX_CLASSES = 1000
_FEW_CLASSES = 12
"""A target with no more whole numbers than this is taken for classes."""


@dataclass
class TrainingTable:
    """The rows of a training file that have a target, ready for a model."""

    task: str
    target: str
    y: Array
    features: frames.Table
    columns: dict[str, Array | Coded]
    """The features as the model sees them, with the spellings of a category merged."""
    readings: dict[Any, Reading]
    """Those of the features and the target."""
    left_out: dict[str, str]
    """The columns that are not used, each with the reason."""
    groups: Array | None
    time_column: str | None
    rows_without_target: int
    warnings: list[str]


def read_table(
    sheet: Sheet, target: str, task: str | None, group: str | None, time: str | None
) -> TrainingTable:
    options, names = sheet.options, sheet.names
    place = sheet.find(target)
    left_out = {names[i]: "--drop" for i in sheet.dropped()}
    if group is not None:
        left_out[names[sheet.find(group)]] = "--group"
    if names[place] in left_out:
        raise ValueError(f"{target!r} is the target, so --drop and --group cannot name it.")
    flags = {"number": options.number, "date": options.date, "category": options.category}
    declared = {names[sheet.find(name)]: kind for kind in flags for name in flags[kind]}
    if time is not None:
        declared.setdefault(time := names[sheet.find(time)], "")
    places = {name: i for i, name in enumerate(names) if name not in left_out}
    may_be_figures = {name: i for name, i in places.items() if declared.get(name) != "category"}
    reader = FileReader(sheet, may_be_figures, is_like_training=True)
    reader.grid = sheet.whole()
    for name, i in places.items():
        if frames.is_categorical(reader.grid.columns[i]):
            declared.setdefault(name, "category")

    target = names[places.pop(names[place])]
    reading, y = _target(reader, place, declared.get(target, ""), task)
    task = "regression" if reading.kind == "number" else "classification"
    has_target = np.isfinite(y) if task == "regression" else np.not_equal(y, None)  # type: ignore[call-overload]
    reader.grid, y = reader.grid.where(has_target), y[has_target]
    _check_target(target, y, task)

    features, columns = {}, {}
    readings: dict[Any, Reading] = {target: reading}
    for name, i in places.items():
        given = kinds.coded_if_words(reader.values(i))
        reading = reader.decide(name, given, declared.get(name, ""))
        readings[name], values = reader.learn_as(name, reading, given)
        column = values
        if isinstance(values, Coded):
            column = _merged(reader, name, values, cells.NO_VALUE)
            total = next(filter(_TOTAL.fullmatch, filter(None, column.distinct)), None)
            if total and reading.kind != "text":
                reader.warn(f"{name!r} has {total!r}. If such rows sum others, delete them.")
        if is_missing(column).all():
            if name != f"column {i + 1}":
                left_out[name] = "empty"
        elif name not in declared and kinds.is_id(name, reading.kind, values, len(places) == 1):
            left_out[name] = "ID"
            reader.warn_of_id(name, reading)
        else:
            features[name], columns[name] = values, column
    if not features:
        reasons = "".join(f"; {name!r}: {why}" for name, why in [*left_out.items()][:5])
        raise ValueError(
            f"There is no column to learn {target!r} from{reasons}. If the file has more columns, "
            "pass --delimiter. To use an ID, pass --number or --category."
        )
    if time is not None and not (time in features and readings[time].has_figures):
        raise ValueError(
            f"--time needs dates or numbers that are neither the target nor left out, but {time!r} "
            "is not such a column. If it holds dates, also pass --date."
        )
    groups = None if group is None else _groups(reader, sheet.find(group))
    table = frames.Table(
        len(y),
        {name: partial(features.get, name) for name in features},
        kinds={name: readings[name].kind for name in features},
        reader=AlreadyRead(readings, options.keep_case),
    )
    lacking = int((~has_target).sum())
    return TrainingTable(
        task, target, y, table, columns, readings, left_out, groups, time, lacking, reader.warnings
    )


def is_missing(column: Array | Coded) -> Array:
    if isinstance(column, Coded):
        return np.array([value is None for value in column.distinct])[column.codes]
    return np.isnan(column)


def _texts(reader: FileReader, place: int) -> Coded:
    texts, codes = coded(as_text(reader.sheet.column(reader.grid, place)))
    return Coded([*map(cells.tidy, texts)], codes)


def _groups(reader: FileReader, place: int) -> Array:
    """Label each row's group. As in Python, a row without a value is a group of its own."""
    texts, codes = reader.categories(place, Reading("category"), _texts(reader, place))
    numbers = np.unique([text or "" for text in texts], return_inverse=True)[1][codes]
    is_gap = np.array([*map(levels.is_gap, texts)])[codes]
    return np.where(is_gap, -1 - np.arange(len(codes)), numbers)


def _target(reader: FileReader, place: int, kind: str, task: str | None) -> tuple[Reading, Array]:
    """Return the target's reading, and its numbers or labels. A label that is missing is None."""
    name, values = reader.sheet.names[place], reader.values(place)
    if task == "regression" and not kind:
        reading = reader.decide(name, values, "number")._replace(is_lenient=False)
    else:
        reading = reader.decide(name, values, "category" if task == "classification" else kind)
    if reading.kind == "date":
        raise ValueError(
            f"The target {name!r} holds dates. Predict a number of days instead, or pass "
            "--task classification."
        )
    if reading.kind == "number":
        reading, floats = reader.learn_as(name, reading, values)
        different = np.unique(floats[~np.isnan(floats)])
        are_whole = (different == np.floor(different)).all() and not reading.unit
        are_few = len(different) <= min(_FEW_CLASSES, len(floats) / 2)
        if task or kind or not (len(different) <= 2 or (are_whole and are_few)):
            return reading, floats
    reading = reader.adapted(name, Reading("category"))
    texts = reader.categories(name, reading, _texts(reader, place))
    # A class may be called NA or None. Among numbers, though, that is a gap.
    words = [text for text in texts.distinct if text and not cells.is_gap(text)]
    gaps = cells.SPREADSHEET_ERRORS | {""}
    if len(words) > 1 and all(map(cells.number, words)):
        gaps |= {text.casefold() for text in {*texts.distinct} - {*words, None}}
    labels = _merged(reader, name, texts, gaps)
    for label in filter(levels.is_gap, filter(None, labels.distinct)):
        reader.notes["label"] = (
            f"{label!r} in {name!r} counts as a class. If it means that the class is not known, "
            f"pass --missing {quoted(label)}."
        )
    return reading, np.array(labels.distinct, object)[labels.codes]


def _merged(reader: FileReader, name: str, values: Coded, gaps: frozenset[str]) -> Coded:
    """Return the column as tidy text, with each spelling replaced by the commonest of its kind."""
    order = np.argsort(-values.counts(), kind="stable")
    texts = [values.distinct[i] for i in order]
    texts = [None if value is None else cells.tidy(str(value)) for value in texts]
    merged = levels.merge_spellings(texts, gaps, reader.keep_case)
    for text, level in zip(texts, merged):
        if level not in (None, text) and text.casefold() == level.casefold():
            reader.notes.setdefault(
                "case",
                f"Spellings that differ only in case, as {level[:40]!r} and {text[:40]!r} do in "
                f"{name!r}, count as one. --keep-case keeps them apart.",
            )
            break
    distinct, codes = Coded.of(name, merged)
    return Coded(distinct, codes[np.argsort(order)][values.codes])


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
