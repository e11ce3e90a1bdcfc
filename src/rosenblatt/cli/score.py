"""`rosenblatt score`: compare a model's predictions with the truth in a file."""

from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..sheets.options import Options
from ..tables import cells, levels
from ..tables.values import Coded
from . import measures, show, terminal
from .events import Event, Ranking
from .feed import Feed
from .saved import Saved, checksum


def run(
    model: Path,
    data: Path,
    target: str | None,
    threshold: float | None,
    as_json: bool,
    options: Options,
) -> None:
    terminal.require_standard_output()
    saved = Saved(model)
    if not hasattr(saved.model, "predict"):
        raise ValueError("An autoencoder has no target. predict gives each row's error.")
    if threshold is not None:
        saved.check_threshold()
    event = saved.event()
    target = target or saved.fit_notes.target
    if not target:
        raise ValueError(f"{model.name} does not record its target's name. Pass --target.")
    feed = Feed(saved, data, options, target)
    reader, reading, place = feed.reader, saved.target_reading, feed.sheet.find(target)
    parts = []
    with terminal.progress("Scoring", None, "rows") as advance:
        for _, X in feed:
            if saved.classes is None:
                truth = reader.figures(target, reading, reader.values(place))
                part, is_known = [truth, _one_output(saved, X)], np.isfinite(truth)
            else:
                labels = reader.categories(target, reading, reader.values(place))
                truth = _true_classes(saved.classes, labels, reader.notes)
                part, is_known = [truth, *_choices(saved, X, truth, event, threshold)], truth >= 0
            parts.append([values[is_known] for values in part])
            advance(len(truth))
    if not (rows := sum(len(part[0]) for part in parts)):
        raise ValueError(f"No row of {data.name} has a value in {target!r} to compare with.")
    score = _score(saved, event, threshold, *map(np.concatenate, zip(*parts)))
    notes = [*feed.notes()]
    warnings = []
    if rows < feed.rows:
        notes.append(f"Left out {feed.rows - rows:,} of {feed.rows:,} rows, which have no target.")
    if saved.fit_notes.checksum and saved.fit_notes.checksum == checksum(data):
        warnings.append(
            "The model was trained on this file, so this score is too good. rosenblatt show gives "
            "the score on rows that were held out."
        )
    if threshold is not None:
        terminal.warn(saved.event_notes())
    else:
        notes += saved.event_notes()
    if as_json:
        return terminal.say_json({"target": target, **score, "notes": notes, "warnings": warnings})
    terminal.say(f"Score for {target!r} on {rows:,} rows of {data.name}:")
    show.say_score(score)
    terminal.say_notes("Note", notes)
    terminal.say_notes("Warning", warnings)


def _one_output(saved: Saved, X: Any) -> Array:
    values = saved.call("predict", X)
    if values.size != len(values):
        raise ValueError("The model has several outputs, and score takes one target. Use predict.")
    return values.ravel()


def _true_classes(classes: Array, labels: Coded, notes: dict[str, str]) -> Array:
    """Return each row's class number: -1 if it has none, and `len(classes)` if it is unknown."""
    known = levels.Levels(classes.tolist())
    are_numbers = all(cells.number(str(label)) for label in known.values)
    found = []
    for label in labels.distinct:
        text = cells.tidy(str(label))
        number = known.find(text if isinstance(label, str) else label)
        if number is None and not (levels.is_gap(label) or (are_numbers and cells.is_gap(text))):
            number = len(classes)
            notes.setdefault(
                "class",
                f"Labels that the model never saw, such as {text[:40]!r}, count as errors. Any "
                "AUC, lift and thresholds leave their rows out.",
            )
        found.append(-1 if number is None else number)
    return np.array(found)[labels.codes]


def _choices(
    saved: Saved, X: Any, truth: Array, event: Event | None, threshold: float | None
) -> list[Array]:
    """Return each row's predicted class, and any probabilities of its true one and the event."""
    if not saved.is_tabular:
        chosen = np.searchsorted(saved.model.classes_, _one_output(saved, X))
        if not hasattr(saved.model, "predict_proba"):
            return [chosen]
    probabilities = saved.call("predict_proba", X)
    chosen = probabilities.argmax(axis=1)
    of_truth = np.pad(probabilities, [(0, 0), (0, 1)])[np.arange(len(truth)), truth]
    if event is None:
        return [chosen, of_truth]
    if threshold is not None:
        chosen = event.choose(probabilities, threshold)
    return [chosen, of_truth, event.risks(probabilities)]


def _score(
    saved: Saved,
    event: Event | None,
    threshold: float | None,
    truth: Array,
    predicted: Array,
    probabilities: Array | None = None,
    risks: Array | None = None,
) -> dict[str, Any]:
    """Score the model. The constant guess comes from the training rows, or else from these."""
    if saved.classes is None:
        mean = saved.fit_notes.mean
        return measures.of_numbers(truth, predicted, truth.mean() if mean is None else mean)
    counts = np.bincount(truth, minlength=len(saved.classes) + 1)
    if (sizes := saved.class_sizes()) is not None:
        counts = np.append(sizes, 0)
    constant = np.full(len(truth), counts.argmax()), (counts / counts.sum())[truth]
    score = measures.of_classes(truth, (predicted, probabilities), constant, counts)
    if event and risks is not None:
        is_known = truth < len(saved.classes)
        is_event = truth[is_known] != event.common
        ranking = Ranking(is_event, risks[is_known], np.zeros(len(is_event), np.int8))
        measures.add_event(score, event, ranking, threshold)
    return score
