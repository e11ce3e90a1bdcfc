"""`rosenblatt fit`: judge trial models on rows that they never saw, then train on every row."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from .. import save
from ..arrays import Array
from ..estimators.tabular.classifier import TabularClassifier
from ..estimators.tabular.regressor import TabularRegressor
from ..export.atomic import replacing
from ..export.schema.columns import describe_reading
from ..sheets.options import Options
from ..sheets.sheet import Sheet
from ..tables import cells
from . import account, measures, page, show, suspects, terminal, trial
from .ending import error_message
from .outputs import check_outputs
from .saved import FitNotes, checksum
from .training_table import read_table

_UNITS = {"s": "in seconds", "%": "fractions, with 0.12 for 12%"}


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
    if unit := _UNITS.get(table.readings[table.target].unit):
        notes.append(f"The errors and the predictions are {unit}.")
    if group is not None:
        notes.append(f"Rows with the same {group!r} were held out together.")
    elif groups is not None:
        notes.append(account.about_groups(model, score.get("is_rare", False)))
    elif copies := len(rows) - len(firsts):
        notes.append(account.about_copies(copies, are_copies))
    summary = {
        "data": data.name,
        "task": table.task,
        "target": table.target,
        "rows": len(rows),
        "rows_without_target": table.rows_without_target,
        "classes": dict(sorted(Counter(table.y).items())) if held_out.classes else None,
        "columns": [*account.about_columns(sheet, table, model)],
        "score": score,
        "latest_score": latest_score,
        "notes": notes,
        "warnings": [*account.warnings(table, score, unique_rows)],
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
        save(model, temporary, notes={"account": summary, "reading": fit_notes._asdict()})
    if report:
        html = page.render(summary, held_out)
        try:
            with replacing(report, rescue=True) as temporary:
                temporary.write_text(html, encoding="utf-8")
        except OSError as error:
            raise OSError(f"{error_message(error)} The model was saved as {output}.") from None
    if as_json:
        paths = {"model": str(output), "report": str(report) if report else None}
        return terminal.say_json(summary | paths)
    show.say_account(summary)
    terminal.say(f"Saved {output}, trained on all {len(rows):,} rows.")
    if report:
        terminal.say(f"Saved the report as {report}.")
