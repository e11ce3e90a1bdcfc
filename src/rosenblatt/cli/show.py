"""`rosenblatt show`, and the account that `fit` prints too."""

from pathlib import Path
from typing import Any

from . import terminal, wording
from .saved import Saved

_MOST_COLUMNS = 100


def run(path: Path, as_json: bool) -> None:
    terminal.require_standard_output()
    saved = Saved(path)
    model = saved.model
    about = saved.account
    if about is None:
        columns = [{"name": name, "kind": kind} for name, kind in saved.kinds.items()]
        for column, share in zip(columns, getattr(model, "feature_importances_", [])):
            column["importance"] = share
        classes = None if saved.classes is None else [*map(str, saved.classes.tolist())]
        about = {"classes": classes, "columns": columns}
    if hasattr(model, "coefs_"):
        about["layers"] = [model.n_features_in_, *(weights.shape[1] for weights in model.coefs_)]
    defaults = type(model)().get_params()
    settings = {
        name: value if isinstance(value, str | int | None) else _shown(value)
        for name, value in model.get_params().items()
        if repr(value) != repr(defaults[name])
    }
    if as_json:
        return terminal.say_json({"estimator": type(model).__name__, "settings": settings, **about})
    listed = ", ".join(f"{name}={value}" for name, value in settings.items())
    terminal.say(f"{type(model).__name__}({listed})")
    if saved.account:
        return say_account(about)
    if "layers" in about:
        terminal.say(f"Layers: {'-'.join(map(str, about['layers']))}")
    if about["classes"]:
        terminal.say(f"Classes: {terminal.listed(about['classes'], 12)}")
    if not saved.is_named:
        terminal.say("Its columns have no names, so they are taken in order.")
    _say_columns(about["columns"])


def _shown(value: Any) -> Any:
    is_plain = isinstance(value, float) and abs(value) < float("inf")
    return value if is_plain else getattr(value, "__name__", None) or str(value)


def say_account(account: dict[str, Any]) -> None:
    terminal.say(wording.headline(account))
    if classes := account["classes"]:
        counted = [f"{label} ({n:,})" for label, n in classes.items()]
        terminal.say_notes("Classes", [terminal.listed(counted, 12)])
    _say_columns(account["columns"])
    score = account["score"]
    terminal.say(f"Score on {score['rows']:,} rows that were not trained on, {score['method']}:")
    say_score(score)
    if latest := account.get("latest_score"):
        terminal.say(f"Score on {wording.about_latest(latest)}:")
        say_score(latest, with_thresholds=False)
    terminal.say_notes("Note", account["notes"])
    terminal.say_notes("Warning", account["warnings"])


def say_score(score: dict[str, Any], with_thresholds: bool = True) -> None:
    if event := wording.about_event(score):
        terminal.say_wrapped(event)
    terminal.say_table(wording.score_rows(score), "<>><")
    if with_thresholds and score.get("thresholds"):
        terminal.say_wrapped(wording.about_thresholds(score))
        terminal.say_table(wording.threshold_rows(score), "<>>>>")


def _say_columns(columns: list[dict[str, Any]]) -> None:
    rows = wording.column_rows(columns[:_MOST_COLUMNS])
    if more := len(columns[_MOST_COLUMNS:]):
        rows.append([f"and {more:,} more, in --json", "", "", "", ""])
    filled = [i for i, column in enumerate(zip(*rows)) if any(column[1:])]
    alignment = "".join("<<>><"[i] for i in filled)
    terminal.say_table([[row[i] for i in filled] for row in rows], alignment)
