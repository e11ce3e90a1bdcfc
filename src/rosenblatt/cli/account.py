"""What `fit` has to say about a table: its columns, and the reasons to doubt the score."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import Array
from ..estimators.tabular.fitted import FittedTable
from ..sheets.options import quoted
from ..sheets.sheet import Sheet
from ..tables import words
from ..tables.reading import Reading
from ..tables.values import Coded
from . import measures, suspects, terminal, wording
from .training_table import TrainingTable, is_missing

_FEW_ROWS = 100
_FEW_EVENTS = 30
_RARE = 5


def about_groups(model: Any, is_rare: bool) -> str:
    names = model.group_columns_
    by = f"by {names[0]!r}" if len(names) == 1 else "of near copies"
    note = f"The rows fall into {model.n_groups_:,} groups {by}. Each was held out whole, so the "
    note += "score is for new groups."
    if not names:
        return note
    scores = FittedTable.of(model).bags[0].scores
    name = "accuracy" if "accuracy" in scores else "r2"
    if is_rare:
        name = "roc_auc" if "roc_auc" in scores else "log_loss"
    return f"{note} For further rows of known ones, {wording.NAMES[name]} is {scores[name]:.3f}."


def about_copies(count: int, are_copies: bool) -> str:
    repeated = f"{count:,} {'rows repeat' if count > 1 else 'row repeats'} an earlier row's values"
    if are_copies:
        return f"{repeated}. Copies were held out together, so the score is for new rows."
    return f"{repeated}. The columns have so few values that new rows are expected to as well."


def about_columns(sheet: Sheet, table: TrainingTable, model: Any) -> Iterator[dict[str, Any]]:
    importances = dict(zip(table.columns, model.feature_importances_.tolist()))
    errors = dict(zip(table.columns, model.feature_importances_stderr_.tolist()))
    for name in sheet.names:
        if name in table.left_out:
            yield {"name": name, "kind": "ignored", "detail": table.left_out[name]}
        elif name in table.columns:
            values = table.columns[name]
            is_gap = is_missing(values)
            about = {"name": name, "kind": model.column_kinds_[name], "missing": int(is_gap.sum())}
            present = np.unique((values.codes if isinstance(values, Coded) else values)[~is_gap])
            if about["kind"] == "ignored":
                yield about | {"detail": "constant" if len(present) == 1 else "no value is common"}
                continue
            if about["kind"] == "text" and isinstance(values, Coded):
                detail = f"about {np.median(words.lengths(values)[~is_gap]):,.0f} characters each"
            elif isinstance(values, Coded):
                detail = _listed([values.distinct[code] for code in present])
            else:
                detail = _range(present[[0, -1]], table.readings[name])
            about |= {"importance": importances[name], "importance_stderr": errors[name]}
            yield about | {"detail": detail}


def _listed(levels: list[str]) -> str:
    # Only a cell that is longer than any label is cut.
    listed = ", ".join(f"{text[:99]}…" if text[100:] else text for text in sorted(levels)[:3])
    more = ", …" if len(levels) > 3 else ""
    return f"{len(levels):,} {terminal.plural('value', len(levels))}: {listed}{more}"


def _range(ends: Array, reading: Reading) -> str:
    if reading.kind == "date":
        return " to ".join(np.datetime_as_string(np.floor(ends).astype("M8[s]"), "D"))
    if reading.unit == "%":
        return " to ".join(f"{wording.figure(100 * end)}%" for end in ends)
    # Years and codes read badly with a comma.
    shown = [f"{end:.0f}" if 1000 <= abs(end) < 10_000 else wording.figure(end) for end in ends]
    return f"{' to '.join(shown)} {reading.unit}".rstrip()


def warnings(table: TrainingTable, score: dict[str, Any], unique_rows: Array) -> Iterator[str]:
    is_classification = table.task == "classification"
    for name in suspects.leaks(table.columns, table.y, is_classification, unique_rows):
        yield (
            f"{name!r} alone gives the target away. If it is not known in advance, it is a leak "
            f"and the score is too good: pass --drop {quoted(name)}."
        )
    yield from table.warnings
    codes = {}
    for name, values in reversed([(table.target, table.y), *table.columns.items()]):
        if table.readings[name].kind == "number" and not isinstance(values, Coded):
            codes[suspects.code_for_missing(values)] = name
    for code in filter(None, codes):
        yield (
            f"{codes[code]!r} is often {code:.15g}, far from its other values. If that stands for "
            f"no value, pass --missing {code:.15g}."
        )
    class_sizes = Counter(table.y if is_classification else [])
    if rare := [repr(label) for label, size in class_sizes.items() if size < _RARE]:
        listed = terminal.listed(rare, 5)
        yield f"These classes have under {_RARE} rows, too few to learn or to judge: {listed}."
    if score["rows"] < _FEW_ROWS:
        yield f"The score rests on only {score['rows']} rows, so it may be far off on new ones."
    elif score.get("is_rare") and score["events"] < _FEW_EVENTS:
        events = f"{score['events']} {terminal.plural('event', score['events'])}"
        yield f"The scored rows hold only {events}, so the score may be far off on new ones."
    if measures.is_no_better(score):
        yield "The model is hardly better than a constant guess, if at all."
