"""`rosenblatt score`: compare a model's predictions with the truth in a file."""

from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..sheets import cells
from ..sheets.columns import ColumnFormat, Distinct
from ..sheets.grid import Grid
from ..sheets.levels import LevelMatcher
from ..sheets.options import Options
from . import measures, terminal
from .feed import Feed
from .saved import Saved, checksum


def run(model: Path, data: Path, target: str | None, as_json: bool, options: Options) -> None:
    terminal.require_standard_output()
    saved = Saved(model)
    if not hasattr(saved.model, "predict"):
        raise ValueError("An autoencoder has no target. predict gives each row's error.")
    learned = saved.fit_notes.target
    if learned and not target:
        target = learned.name
    if not target:
        raise ValueError(f"{model.name} does not record its target's name. Pass --target.")
    column = learned or ColumnFormat(target, "number" if saved.classes is None else "category")
    feed = Feed(saved, data, options, column._replace(name=target))
    place = feed.sheet.find(target)
    parts = []
    with terminal.progress("Scoring", None, "rows") as advance:
        for grid, X in feed:
            if saved.classes is None:
                truth = feed.converter.read(grid, place)
                part, is_known = [truth, _one_output(saved, X)], np.isfinite(truth)
            else:
                truth = _true_classes(saved.classes, feed, grid, place)
                part, is_known = [truth, *_choices(saved, X, truth)], truth >= 0
            parts.append([values[is_known] for values in part])
            advance(len(truth))
    if not (rows := sum(len(part[0]) for part in parts)):
        raise ValueError(f"No row of {data.name} has a value in {target!r} to compare with.")
    score = _score(saved, *map(np.concatenate, zip(*parts)))
    notes = [*feed.notes()]
    warnings = []
    if rows < feed.rows:
        notes.append(f"Left out {feed.rows - rows:,} of {feed.rows:,} rows, which have no target.")
    if saved.fit_notes.checksum and saved.fit_notes.checksum == checksum(data):
        warnings.append(
            "The model was trained on this file, so this score is too good. rosenblatt show gives "
            "the score on rows that were held out."
        )
    if as_json:
        return terminal.say_json({"target": target, **score, "notes": notes, "warnings": warnings})
    terminal.say(f"Score for {target!r} on {rows:,} rows of {data.name}:")
    terminal.say_table(measures.as_rows(score), "<>><")
    terminal.say_notes("Note", notes)
    terminal.say_notes("Warning", warnings)


def _one_output(saved: Saved, X: Any) -> Array:
    values = saved.call("predict", X)
    if values.size != len(values):
        raise ValueError("The model has several outputs, and score takes one target. Use predict.")
    return values.ravel()


def _true_classes(classes: Array, feed: Feed, grid: Grid, place: int) -> Array:
    """Return each row's class number: -1 if it has none, and `len(classes)` if it is unknown."""
    numbers = {label: i for i, label in enumerate(classes.tolist())}
    levels = LevelMatcher(numbers)
    distinct = Distinct.of(grid.columns[place])
    found = []
    gaps = cells.NO_VALUE | feed.sheet.missing_texts
    for text in distinct.texts:
        if (label := levels.get(text)) is not None or text.casefold() in gaps:
            found.append(numbers.get(label, -1))
        else:
            found.append(len(classes))
            feed.sheet.notices.setdefault(
                "class", f"Labels that the model never saw, such as {text[:40]!r}, count as errors."
            )
    return np.array(found)[distinct.indices]


def _choices(saved: Saved, X: Any, truth: Array) -> list[Array]:
    """Return each row's predicted class, and the probability of its true one if there is any."""
    if not saved.is_tabular:
        chosen = np.searchsorted(saved.model.classes_, _one_output(saved, X))
        if not hasattr(saved.model, "predict_proba"):
            return [chosen]
    probabilities = np.pad(saved.call("predict_proba", X), [(0, 0), (0, 1)])
    return [probabilities.argmax(axis=1), probabilities[np.arange(len(truth)), truth]]


def _score(
    saved: Saved, truth: Array, predicted: Array, probabilities: Array | None = None
) -> dict[str, Any]:
    """Score the model. The constant guess comes from the training rows, or else from these."""
    if saved.classes is None:
        mean = saved.fit_notes.mean
        return measures.of_numbers(truth, predicted, truth.mean() if mean is None else mean)
    counts = np.bincount(truth, minlength=len(saved.classes) + 1)
    if saved.account:
        counts = np.array([*map(saved.account["classes"].get, saved.classes), 0])
    constant = np.full(len(truth), counts.argmax()), (counts / counts.sum())[truth]
    return measures.of_classes(truth, (predicted, probabilities), constant)
