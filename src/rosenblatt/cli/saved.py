"""A model file, as the commands see it. Files saved from Python have no notes to go by."""

import hashlib
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..export.files import load_with_notes
from ..export.schema.columns import restore_reading
from ..export.schema.section import Section
from ..tables.reading import Reading
from .events import Event


class FitNotes(NamedTuple):
    """What `fit` notes for later commands. Model files store these fields under these names."""

    target: str | None = None
    target_reading: Any = None
    """As a model file describes a column's."""
    delimiter: str | None = None
    mean: float | None = None
    checksum: str = ""
    """The hash of the whole training file. Hashes of single rows would tell who was in it."""
    unnamed_columns: int | None = None
    """How many columns the training file had, if it had no header."""


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Saved:
    def __init__(self, path: Path) -> None:
        self.model, notes = load_with_notes(path)
        self.classes: Array | None = getattr(self.model, "classes_", None)
        self.account, self.fit_notes = None, FitNotes()
        self.target_reading = Reading("number" if self.classes is None else "category")
        if "account" in notes and "reading" in notes:
            try:
                self.fit_notes = FitNotes(**notes["reading"])
                self.target_reading = restore_reading(Section(self.fit_notes.target_reading))
                self.account = dict(notes["account"])
            except (TypeError, ValueError):
                raise ValueError(f"The notes in {path} are damaged. Run fit again.") from None
        self.is_tabular = hasattr(self.model, "column_kinds_")
        self.is_named = hasattr(self.model, "feature_names_in_")
        count = self.model.n_features_in_
        names = getattr(self.model, "feature_names_in_", [f"column {i + 1}" for i in range(count)])
        kinds = self.model.column_kinds_.values() if self.is_tabular else ["number"] * count
        self.kinds: dict[str, str] = dict(zip(map(str, names), kinds))
        self.used = [name for name, kind in self.kinds.items() if kind != "ignored"]

    def class_sizes(self) -> Array | None:
        """Return how many training rows each class had, if the notes say."""
        if not self.account or self.classes is None:
            return None
        return np.array([self.account["classes"][label] for label in self.classes])

    def event(self) -> Event | None:
        """Return the event, if it has a probability. Without notes it is the second of two."""
        if self.classes is None or not hasattr(self.model, "predict_proba"):
            return None
        labels = [*map(str, self.classes.tolist())]
        if (sizes := self.class_sizes()) is not None:
            return Event.of(labels, sizes)
        return Event(labels, 0) if len(labels) == 2 else None

    def check_threshold(self) -> None:
        """Refuse --threshold, unless the model gives the probabilities of two classes."""
        if self.classes is None:
            problem = "predicts numbers"
        elif not hasattr(self.model, "predict_proba"):
            problem = "gives no probabilities"
        elif not self.is_tabular and self.call("predict", self.blank_row()).size > 1:
            problem = "has several outputs"
        elif len(self.classes) != 2:
            problem = f"has {len(self.classes):,}"
        else:
            return
        raise ValueError(
            "--threshold needs the probabilities of two classes, but this "
            f"{type(self.model).__name__} {problem}. Leave the flag out."
        )

    def event_notes(self) -> list[str]:
        """Say which class is taken for the event, if the file does not show that."""
        if self.account or not (event := self.event()):
            return []
        return [
            f"The model does not record which class is rarer, so the second, {event.label!r}, is "
            "the event, to which thresholds and effects apply."
        ]

    def blank_row(self) -> Any:
        if self.is_tabular:
            return dict.fromkeys(self.model.column_kinds_)
        return np.zeros((1, len(self.kinds)))

    def call(self, method: str, X: Any) -> Array:
        with warnings.catch_warnings():
            # Columns were matched by name already.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return np.asarray(getattr(self.model, method)(X))
