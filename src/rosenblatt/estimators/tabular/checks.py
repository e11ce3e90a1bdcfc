"""Check the tables, targets, groups and names of columns that a user gives."""

from collections.abc import Hashable
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from ...arrays import Array
from ...tables import frames
from ...tables.correlation import numbered
from ...tables.encoding import Encoder
from ...tables.values import coded, is_missing, values_of
from .. import advice


def warn(message: str) -> None:
    advice.warn(message, UserWarning)


def checked_table(X: Any) -> frames.Table:
    table = frames.read(X)
    rows, columns = table.rows, len(table.columns)
    if not columns or rows < 2:
        raise ValueError(
            f"Found {rows} sample(s) and {columns} feature(s) (shape=({rows}, {columns})) while a "
            "minimum of 1 is required, and of 2 rows. A Series counts as one row."
        )
    return table


def checked_target(y: Any, rows: int, name: str) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    label = getattr(y, "name", None) or name
    values: Array = column_or_1d(np.asarray(y), warn=True)
    # Among text, NumPy would spell a NaN out.
    items = np.asarray(y, object).ravel() if isinstance(y, list | tuple) else values
    if len(values) != rows:
        raise ValueError(f"X has {rows} rows, but {name} has {len(values)}. They must match.")
    missing = np.array([*map(is_missing, items)]) if items.dtype == object else items != items
    if missing.any():
        raise ValueError(
            f"The target {label!r} is missing (NaN) in {missing.sum()} of {rows} rows, first in "
            f"row {missing.argmax()}. Drop those rows."
        )
    if values.dtype == object and all(isinstance(item, Real | np.bool_) for item in values):
        return np.array(values.tolist())  # Dropping the gaps among booleans leaves them as objects.
    return values


def checked_groups(groups: Any, rows: int) -> Array:
    """Number the groups from 0. A row whose label is missing is a group of its own."""
    if isinstance(groups, str) or np.ndim(groups) != 1 or len(groups) != rows:
        raise ValueError(f"groups must hold a label for each of the {rows} rows, as X['id'] does.")
    distinct, codes = coded(values_of("groups", groups))
    is_gap = np.array([label is None for label in distinct])[codes]
    return numbered(np.where(is_gap, -1 - np.arange(rows), codes))


def matched(X: Any, encoder: Encoder, model_name: str) -> frames.Table:
    """Return X with the names of the model's columns."""
    given = frames.read(X)
    table = given.renamed(encoder.columns.keys())
    has_all = table.columns.keys() >= encoder.columns.keys()
    # Labels such as 0, 1, 2 may be names, or only places.
    are_places = any([*names] == [*range(len(names))] for names in (given.columns, encoder.columns))
    is_by_name = given.has_labels and encoder.has_labels and (has_all or not are_places)
    if not (is_by_name or frames.are_records(X)):
        if len(given.columns) != len(encoder.columns):
            raise ValueError(
                f"X has {len(given.columns)} features, but {model_name} is expecting "
                f"{len(encoder.columns)} features as input."
            )
        table = given
        if given.columns.keys() != encoder.columns.keys():
            table = given._replace(columns=dict(zip(encoder.columns, given.columns.values())))
    if not table.rows:
        raise ValueError("X has 0 sample(s). Pass at least one row.")
    return table


def columns_in(parameter: str, given: Any, names: list[Hashable]) -> list[Hashable]:
    """Return the columns that a parameter lists by name, by position or as a mask."""
    given = [] if given is None else list(given)
    if given and all(isinstance(item, bool | np.bool_) for item in given):
        if len(given) != len(names):
            raise ValueError(
                f"{parameter} is a mask of {len(given)} values, but X has {len(names)} "
                "columns. Give one for each, or the columns' names."
            )
        return [*compress(names, given)]
    known = set(names)
    if unknown := [x for x in given if x not in known and x not in range(len(names))]:
        raise ValueError(f"{parameter} names {unknown[0]!r}, which is not a column of X.")
    return [name if name in known else names[name] for name in given]
