"""An account and its score as sentences and tables, for both the terminal and the report.

Scores that earlier releases stored have no event, so its keys may be absent.
"""

from typing import Any

NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "AUC",
    "log_loss": "log loss",
    "lift": "lift",
    "r2": "R²",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
}


def figure(value: float) -> str:
    """Format a number with four digits, or with all those before the point."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def _percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def headline(account: dict[str, Any]) -> str:
    lacking = account["rows_without_target"]
    left_out = f" Left out {lacking:,} more with no target." if lacking else ""
    source = f"{account['rows']:,} rows of {account['data']}"
    return f"{account['task'].capitalize()} of {account['target']!r}, from {source}.{left_out}"


def about_latest(score: dict[str, Any]) -> str:
    return f"the latest {score['rows']:,} rows by {score['time']!r}, forecast from the earlier ones"


def importance(column: dict[str, Any]) -> str:
    share = f"{column['importance']:.0%}" if "importance" in column else ""
    if "importance_stderr" in column:
        return f"{share} ± {100 * column['importance_stderr']:.0f}"
    return share


def column_rows(columns: list[dict[str, Any]]) -> list[list[str]]:
    """Return the columns as a table, with a row of headings."""
    rows = [["column", "read as", "importance", "missing", "values"]]
    for column in columns:
        share = importance(column)
        missing = f"{column['missing']:,}" if column.get("missing") else ""
        rows.append([column["name"], column["kind"], share, missing, column.get("detail", "")])
    return rows


def about_event(score: dict[str, Any]) -> str | None:
    if "events" not in score:
        return None
    name = repr(score["event"])
    if score["event"] is None:
        name = f"any class but {score['common_class']!r}"
    share = _percent(score["events"] / score["rows"])
    text = f"The event is {name}, in {score['events']:,} of the scored rows ({share})."
    if score["model"]["roc_auc"] is None:
        text += " AUC and lift need rows both with and without it."
    return text


def score_rows(score: dict[str, Any]) -> list[list[str]]:
    """Return the score as a table, with a row of headings."""
    model, remarks = score["model"], _remarks(score)
    keys = [*NAMES]
    if score.get("is_rare"):
        keys = ["roc_auc", "log_loss", "lift"]
        # At 0.5 a useful model may flag no row, so the table of thresholds takes accuracy's place.
        if not score.get("thresholds") or "threshold" in score:
            keys += ["balanced_accuracy", "accuracy"]
    rows = [["", "model", "constant guess", ""]]
    for key in keys:
        if model.get(key) is not None:
            values = _shown(key, model[key]), _shown(key, score["constant"][key])
            rows.append([NAMES[key], *values, remarks.get(key, "")])
    return rows


def _shown(key: str, value: float) -> str:
    if key in ("rmse", "mae"):
        return figure(value)
    if "accuracy" in key:
        return f"{value:.1%}"
    digits = {"lift": 2, "log_loss": 4 if value < 0.1 else 3}.get(key, 3)
    return f"{round(value, digits) + 0.0:.{digits}f}"


def _remarks(score: dict[str, Any]) -> dict[str, str]:
    remarks = {
        "roc_auc": "how often an event ranks above a non-event",
        "log_loss": "the probabilities' error; lower is better",
    }
    if (lift := score["model"].get("lift")) is not None:
        remarks["lift"] = f"the riskiest tenth has {lift:.1f} times the overall event rate"
    if interval := score.get("accuracy_interval"):
        remarks["accuracy"] = "95% interval: {:.1%} to {:.1%}".format(*interval)
    if "threshold" in score:
        remarks["balanced_accuracy"] = f"at the threshold {score['threshold']}"
    elif score.get("is_rare"):
        remarks["balanced_accuracy"] = "of the likeliest class, so low if events are rare"
    return remarks


def about_thresholds(score: dict[str, Any]) -> str:
    return (
        f"With --threshold, predict and score flag a row as {score['event']!r} if its probability "
        "is at least that. Precision is the share of flagged rows that are events."
    )


def threshold_rows(score: dict[str, Any]) -> list[list[str]]:
    """Return the thresholds as a table, with a row of headings."""
    rows = [["threshold", "rows flagged", "events caught", "precision", "false alarms"]]
    for at in score["thresholds"]:
        caught = f"{at['caught']:,}"
        if at["recall"] is not None:
            caught += f" ({at['recall']:.0%})"
        flagged, precision = _percent(at["flagged_share"]), _percent(at["precision"])
        rows.append([f"{at['threshold']:g}", flagged, caught, precision, f"{at['false_alarms']:,}"])
    return rows
