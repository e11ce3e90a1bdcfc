"""The report: one page of HTML with no script, which needs no other file."""

import html
import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from sklearn.calibration import calibration_curve

from ..arrays import Array
from . import wording
from .charts import Chart
from .events import Ranking
from .measures import Predictions
from .terminal import printable

_MOST_CLASSES, _MOST_BARS, _MOST_DOTS = 26, 20, 1500


def render(account: dict[str, Any], held_out: Predictions) -> str:
    score = account["score"]
    if held_out.classes is None:
        figures = [*_residuals(held_out), _mean_calibration(held_out)]
    elif event := held_out.event():
        ranking = held_out.ranking(event)
        figures = []
        if score["model"]["roc_auc"] is not None:
            figures = [_gains(ranking), _event_calibration(ranking)]
        threshold = _example_threshold(ranking) if score["is_rare"] else None
        figures.append(_confusion(held_out, held_out.classes, threshold))
    else:
        figures = [_confusion(held_out, held_out.classes, None), _calibration(held_out)]
    figures.append(_importances(account["columns"]))
    remarks = [f'<p class="warning">{_text(text)}</p>' for text in account["warnings"]]
    remarks += [f'<p class="note">{_text(text)}</p>' for text in account["notes"]]
    forecast = ""
    if latest := account["latest_score"]:
        forecast = f"<p>On {_text(wording.about_latest(latest))}.</p>{_score(latest)}"
    thresholds = ""
    if score.get("thresholds"):
        thresholds = f"<h2>Thresholds</h2><p>{_text(wording.about_thresholds(score))}</p>"
        thresholds += _table(wording.threshold_rows(score), "thresholds")
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Predicting {_text(account["target"])}</title>
<style>{style}</style>
<h1>Predicting {_text(account["target"])}</h1>
<p>{_text(wording.headline(account))}</p>
<h2>Score</h2>
<p>On {score["rows"]:,} rows that were not trained on, {score["method"]}. The constant guess
ignores every column. The saved model was then trained on all rows.</p>
{_score(score)}
{forecast}
{"".join(remarks)}
{thresholds}
<h2>A closer look</h2>
<div class="figures">{"".join(figures)}</div>
<h2>Columns</h2>
{_table(wording.column_rows(account["columns"]), "columns")}
</html>
"""


def _text(text: str) -> str:
    return html.escape(printable(text))


def _name(text: str) -> str:
    return f"<bdi>{_text(text)}</bdi>"


def _score(score: dict[str, Any]) -> str:
    event = wording.about_event(score)
    table = _table(wording.score_rows(score), "score")
    return f"<p>{_text(event)}</p>{table}" if event else table


def _table(rows: Sequence[Sequence[str]], style: str) -> str:
    headings = "".join(f"<th>{_text(cell)}</th>" for cell in rows[0])
    lines = ["".join(f"<td>{_text(cell)}</td>" for cell in row) for row in rows[1:]]
    return _wrapped([headings, *lines], style)


def _wrapped(lines: list[str], style: str) -> str:
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="scroll"><table class="{style}">{body}</table></div>'


def _figure(title: str, advice: str, body: str, is_wide: bool = False) -> str:
    opening = '<figure class="wide">' if is_wide else "<figure>"
    return f"{opening}<figcaption><h3>{title}</h3>{advice}</figcaption>{body}</figure>\n"


def _example_threshold(ranking: Ranking) -> float | None:
    """Return the highest round threshold that catches at least half of the events."""
    enough = [at["threshold"] for at in ranking.thresholds(None) if (at["recall"] or 0) >= 0.5]
    return max(enough, default=None)


def _confusion(held_out: Predictions, classes: list[str], threshold: float | None) -> str:
    truth, chosen = held_out.truth, held_out.predicted.argmax(axis=1)
    title, advice = "Confusion matrix", "Rows are true classes, and columns predicted ones."
    if threshold is not None and (event := held_out.event()):
        chosen = event.choose(held_out.predicted, threshold)
        title += f" at the threshold {threshold:g}"
        advice += " This is the highest round threshold that catches half of the events."
        if event.label is None:
            advice += " A row whose event probability reaches it gets its likeliest rare class."
    sizes = np.bincount(truth, minlength=len(classes))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    places = np.full(len(classes), len(shown))
    places[shown] = np.arange(len(shown))
    labels = [classes[i] for i in shown]
    if len(shown) < len(classes):
        labels.append("(others)")
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, (places[truth], places[chosen]), 1)
    longest = max(map(len, labels))
    is_upright = len(labels) > 2 and longest > 3 and longest * len(labels) > 36
    headings = "".join(f"<th><span>{_name(label)}</span></th>" for label in labels)
    lines = [f"<th></th>{headings}"]
    for i, (label, row) in enumerate(zip(labels, counts)):
        cells = [
            f'<td class="{"right" if i == j else "wrong"}" '
            f'style="--share:{(count / max(1, row.sum())) ** 0.6:.2f}">{count:,}</td>'
            if count
            else '<td class="none">0</td>'
            for j, count in enumerate(row)
        ]
        lines.append(f"<th>{_name(label)}</th>{''.join(cells)}")
    is_dense = len(labels) > 6
    style = f"confusion{' upright' if is_upright else ''}{' dense' if is_dense else ''}"
    return _figure(title, advice, _wrapped(lines, style), is_wide=is_dense)


def _binned(predicted: Array, truth: Array) -> tuple[Array, Array]:
    """Sort rows by prediction into up to ten equal groups, and return each group's two means."""
    groups = np.array_split(np.argsort(predicted), min(10, max(1, len(predicted) // 15)))
    mean_predicted = np.array([predicted[group].mean() for group in groups])
    return mean_predicted, np.array([truth[group].mean() for group in groups])


def _along_diagonal(x_title: str, xs: Array, y_title: str, ys: Array, ends: Any) -> Chart:
    chart = Chart(x_title, ends, y_title, ends)
    chart.line(ends, ends, "ideal")
    chart.line(xs, ys)
    chart.dots(xs, ys)
    return chart


def _calibration(held_out: Predictions) -> str:
    is_right = held_out.predicted.argmax(axis=1) == held_out.truth
    given, observed = _binned(held_out.predicted.max(axis=1), is_right)
    ends = [100 * min(0.5, given.min(), observed.min()), 100]
    chart = _along_diagonal("probability given, %", 100 * given, "right, %", 100 * observed, ends)
    advice = "On the dashed line, 80% sure means right 8 times in 10."
    return _figure("Calibration", advice, chart.svg())


def _gains(ranking: Ranking) -> str:
    shares = np.linspace(0, 1, 101)
    chart = Chart("riskiest rows, %", [0, 100], "events caught, %", [0, 100])
    chart.line([0, 100], [0, 100], "ideal")
    chart.line(100 * shares, 100 * ranking.gains(shares))
    advice = "What checking the riskiest rows first would catch. The dashed line is a random order."
    return _figure("Gains", advice, chart.svg())


def _event_calibration(ranking: Ranking) -> str:
    # A group's rate is mostly noise unless it has several events.
    groups = int(np.clip(ranking.is_event.sum() // 8, 2, 10))
    observed, given = 100 * np.array(
        calibration_curve(
            ranking.is_event, ranking.risks.clip(0, 1), n_bins=groups, strategy="quantile"
        )
    )
    ends = [0, max(given.max(), observed.max())]
    chart = _along_diagonal("event probability, %", given, "observed rate, %", observed, ends)
    advice = "Each dot is a group of rows. On the dashed line, events are as common as predicted."
    return _figure("Calibration", advice, chart.svg())


def _mean_calibration(held_out: Predictions) -> str:
    given, observed = _binned(held_out.predicted, held_out.truth)
    ends = [min(given.min(), observed.min()), max(given.max(), observed.max())]
    chart = _along_diagonal("mean prediction", given, "mean true value", observed, ends)
    advice = "Groups on the dashed line are right on average."
    return _figure("Calibration", advice, chart.svg())


def _residuals(held_out: Predictions) -> list[str]:
    step = math.ceil(len(held_out.truth) / _MOST_DOTS)
    truth, predicted = held_out.truth[::step], held_out.predicted[::step]
    sampled = f" One row in {step} is drawn." if step > 1 else ""
    ends = [min(truth.min(), predicted.min()), max(truth.max(), predicted.max())]
    fit = Chart("prediction", ends, "true value", ends)
    fit.dots(predicted, truth, "cloud", 2.5)
    fit.line(ends, ends, "ideal")
    errors = Chart("prediction", predicted, "true value − prediction", [0, *(truth - predicted)])
    errors.dots(predicted, truth - predicted, "cloud", 2.5)
    errors.line([predicted.min(), predicted.max()], [0, 0], "ideal")
    return [
        _figure("Predictions", f"Exact ones lie on the dashed line.{sampled}", fit.svg()),
        _figure("Residuals", "A funnel shows where the model is less sure.", errors.svg()),
    ]


def _importances(columns: list[dict[str, Any]]) -> str:
    used = sorted((c for c in columns if "importance" in c), key=lambda c: -c["importance"])
    most = max((column["importance"] for column in used), default=0) or 1
    lines = [
        f"<td>{_name(column['name'])}</td><td>{wording.importance(column)}</td>"
        f'<td><div style="width:{column["importance"] / most:.1%}"></div></td>'
        for column in used[:_MOST_BARS]
    ]
    advice = "Each column's share in the error that shuffling it adds, ± its standard error."
    if len(used) > _MOST_BARS:
        advice += f" These are the first {_MOST_BARS} of {len(used):,}."
    return _figure("Column importances", advice, _wrapped(lines, "bars"))
