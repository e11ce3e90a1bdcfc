"""The report: one page of HTML with no script, which needs no other file."""

import html
import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from ..arrays import Array
from . import measures, show
from .charts import Chart
from .measures import Predictions
from .terminal import printable, shortened

_MOST_CLASSES, _MOST_BARS, _MOST_DOTS = 26, 20, 1500


def render(account: dict[str, Any], held_out: Predictions, curves: list[list[float]]) -> str:
    score = account["score"]
    if held_out.classes is None:
        figures = [*_residuals(held_out), _mean_calibration(held_out)]
    else:
        figures = [_confusion(held_out, held_out.classes), _calibration(held_out)]
    figures += [_importances(account["columns"]), _learning(curves, held_out.classes is None)]
    remarks = [f'<p class="warning">{_text(text)}</p>' for text in account["warnings"]]
    remarks += [f'<p class="note">{_text(text)}</p>' for text in account["notes"]]
    forecast = ""
    if latest := account["latest_score"]:
        forecast = f"<p>On {_text(show.about_latest(latest))}.</p>"
        forecast += _table(measures.as_rows(latest), "score")
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Predicting {_text(account["target"])}</title>
<style>{style}</style>
<h1>Predicting {_text(shortened(account["target"], 80))}</h1>
<p>{_text(show.headline(account))}</p>
<h2>Score</h2>
<p>On {score["rows"]:,} rows that were not trained on, {score["method"]}. The constant guess
ignores every column. The saved model was then trained on all rows.</p>
{_table(measures.as_rows(score), "score")}
{forecast}
{"".join(remarks)}
<h2>A closer look</h2>
<div class="figures">{"".join(figures)}</div>
<h2>Columns</h2>
{_table(show.column_rows(account["columns"]), "columns")}
</html>
"""


def _text(text: str) -> str:
    return html.escape(printable(text))


def _name(text: str, most: int) -> str:
    """Shorten a name for a chart. The whole name shows when the pointer rests on it."""
    return f'<bdi title="{_text(text)}">{_text(shortened(text, most))}</bdi>'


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


def _confusion(held_out: Predictions, classes: list[str]) -> str:
    truth, chosen = held_out.truth, held_out.predicted.argmax(axis=1)
    sizes = np.bincount(truth, minlength=len(classes))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    places = np.full(len(classes), len(shown))
    places[shown] = np.arange(len(shown))
    labels = [classes[i] for i in shown]
    if len(shown) < len(classes):
        labels.append("(others)")
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, (places[truth], places[chosen]), 1)
    is_upright = max(map(len, labels)) * len(labels) > 36 and max(map(len, labels)) > 3
    headings = "".join(f"<th><span>{_name(label, 20)}</span></th>" for label in labels)
    lines = [f"<th></th>{headings}"]
    for i, (label, row) in enumerate(zip(labels, counts)):
        cells = [
            f'<td class="{"right" if i == j else "wrong"}" '
            f'style="--share:{(count / max(1, row.sum())) ** 0.6:.2f}">{count:,}</td>'
            if count
            else '<td class="none">0</td>'
            for j, count in enumerate(row)
        ]
        lines.append(f"<th>{_name(label, 20)}</th>{''.join(cells)}")
    is_dense = len(labels) > 6
    style = f"confusion{' upright' if is_upright else ''}{' dense' if is_dense else ''}"
    advice = "Rows are true classes, and columns predicted ones."
    return _figure("Confusion matrix", advice, _wrapped(lines, style), is_wide=is_dense)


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
        f"<td>{_name(column['name'], 26)}</td><td>{column['importance']:.0%}</td>"
        f'<td><div style="width:{column["importance"] / most:.1%}"></div></td>'
        for column in used[:_MOST_BARS]
    ]
    advice = "Each column's share in the error that shuffling it adds."
    if len(used) > _MOST_BARS:
        advice += f" These are the first {_MOST_BARS} of {len(used):,}."
    return _figure("Column importances", advice, _wrapped(lines, "bars"))


def _learning(curves: list[list[float]], is_regression: bool) -> str:
    measure = "squared error / variance" if is_regression else "Brier score"
    longest = max(map(len, curves))
    chart = Chart("checkpoint", [0, max(longest, 5)], measure, np.concatenate([[0], *curves]))
    for curve in filter(None, curves):
        done = np.arange(1, len(curve) + 1)
        chart.line(done, curve)
        chart.dots([done[np.argmin(curve)]], [min(curve)])
    advice = "Each net's validation error. A dot marks its lowest, and a net stops if it rises."
    return _figure("Learning curves", advice, chart.svg())
