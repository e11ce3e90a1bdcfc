"""`rosenblatt fit`: judge trial models on rows that they never saw, then train on every row."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .. import save
from ..arrays import Array
from ..estimators.tabular.classifier import TabularClassifier
from ..estimators.tabular.fitted import FittedTable
from ..estimators.tabular.regressor import TabularRegressor
from ..export.atomic import replacing
from ..export.schema.columns import describe_reading
from ..sheets.options import Options, quoted
from ..sheets.sheet import Sheet
from ..tables import cells, words
from ..tables.reading import Reading
from ..tables.values import Coded
from . import measures, page, show, suspects, terminal, trial, wording
from .ending import error_message
from .outputs import check_outputs
from .saved import FitNotes, checksum
from .training_table import TrainingTable, is_missing, read_table

_FEW_ROWS = 100
_FEW_EVENTS = 30
_RARE = 5


def run(
    data: Path,
    target: str,
    output: Path,
    report: Path | None,
    task: str | None,
    group: str | None,
    time: str | None,
    preset: str,
    time_limit: float | None,
    seed: int,
    as_json: bool,
    options: Options,
) -> None:
    check_outputs([output, report] if report else [output], [data])
    sheet = Sheet(data, options, [target])
    table = read_table(sheet, target, task, group, time)
    random = np.random.default_rng(seed)
    rows = np.arange(len(table.y))
    hashes = suspects.row_hashes(table.columns, len(rows))
    firsts = np.unique(hashes, return_index=True)[1]
    are_copies = not suspects.repeat_by_chance(table.columns, len(rows), firsts)
    time, groups = trial.find_time_and_groups(table)
    held_together = (hashes if are_copies else rows) if groups is None else groups
    folds, method = trial.split(table, held_together, random)
    is_latest = None if time is None else trial.latest(table.columns[time])

    fits = len(folds) + (1 if is_latest is None else 2)
    kind = TabularRegressor if table.task == "regression" else TabularClassifier
    seconds = None if time_limit is None else time_limit / fits
    with terminal.progress("Training", fits, "models") as advance:

        def train(is_used: Array | None) -> Any:
            model = kind(
                preset, time_limit=seconds, time_column=table.time_column, random_state=seed
            )
            if is_used is None:
                model.fit(table.features, table.y, groups=groups)
            else:
                own = None if groups is None or not np.ptp(groups[is_used]) else groups[is_used]
                X = table.features.take(np.flatnonzero(is_used))
                model.fit(X, table.y[is_used], groups=own)
            advance(1)
            return model

        held_out = trial.run(table, folds, train)
        model = train(None)
        latest_score = None
        if is_latest is not None:
            latest_score = {"time": time, **measures.score_of(trial.run(table, [is_latest], train))}

    score = {"method": method, **measures.score_of(held_out)}
    unique_rows = random.permutation(firsts if are_copies else rows)
    notes = [*sheet.notices.values()]
    labels = held_out.classes or []
    if not task and len(labels) > 2 and all(map(cells.number, labels)):
        notes.append("The target's numbers count as classes. For amounts, pass --task regression.")
    if group is not None:
        notes.append(f"Rows with the same {group!r} were held out together.")
    elif groups is not None:
        notes.append(_about_groups(model, score.get("is_rare", False)))
    elif copies := len(rows) - len(firsts):
        notes.append(_about_copies(copies, are_copies))
    account = {
        "data": data.name,
        "task": table.task,
        "target": table.target,
        "rows": len(rows),
        "rows_without_target": table.rows_without_target,
        "classes": dict(sorted(Counter(table.y).items())) if held_out.classes else None,
        "columns": [*_about_columns(sheet, table, model)],
        "score": score,
        "latest_score": latest_score,
        "notes": notes,
        "warnings": [*_warnings(table, score, unique_rows)],
    }
    fit_notes = FitNotes(
        table.target,
        describe_reading(table.readings[table.target]),
        sheet.delimiter,
        None if held_out.classes else float(table.y.mean()),
        checksum(data),
        None if sheet.has_header else len(sheet.names),
    )
    with replacing(output, rescue=True) as temporary:
        save(model, temporary, notes={"account": account, "reading": fit_notes._asdict()})
    if report:
        html = page.render(account, held_out)
        try:
            with replacing(report, rescue=True) as temporary:
                temporary.write_text(html, encoding="utf-8")
        except OSError as error:
            raise OSError(f"{error_message(error)} The model was saved as {output}.") from None
    if as_json:
        paths = {"model": str(output), "report": str(report) if report else None}
        return terminal.say_json(account | paths)
    show.say_account(account)
    terminal.say(f"Saved {output}, trained on all {len(rows):,} rows.")
    if report:
        terminal.say(f"Saved the report as {report}.")


def _about_groups(model: Any, is_rare: bool) -> str:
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


def _about_copies(count: int, are_copies: bool) -> str:
    repeated = f"{count:,} {'rows repeat' if count > 1 else 'row repeats'} an earlier row's values"
    if are_copies:
        return f"{repeated}. Copies were held out together, so the score is for new rows."
    return f"{repeated}. The columns have so few values that new rows are expected to as well."


def _about_columns(sheet: Sheet, table: TrainingTable, model: Any) -> Iterator[dict[str, Any]]:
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


def _warnings(table: TrainingTable, score: dict[str, Any], unique_rows: Array) -> Iterator[str]:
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
    if rare := [label for label, size in class_sizes.items() if size < _RARE]:
        listed = ", ".join(map(repr, rare[:5]))
        listed += ", …" if len(rare) > 5 else ""
        yield f"These classes have under {_RARE} rows, too few to learn or to judge: {listed}."
    if score["rows"] < _FEW_ROWS:
        yield f"The score rests on only {score['rows']} rows, so it may be far off on new ones."
    elif score.get("is_rare") and score["events"] < _FEW_EVENTS:
        events = f"{score['events']} {terminal.plural('event', score['events'])}"
        yield f"The scored rows hold only {events}, so the score may be far off on new ones."
    if measures.is_no_better(score):
        yield "The model is hardly better than a constant guess, if at all."
