"""A model file, as the commands see it. Files saved from Python have no notes to go by."""

import hashlib
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..estimators.tabular.fitted import FittedTable
from ..export.files import load_with_notes
from ..sheets.columns import ColumnFormat


class FitNotes(NamedTuple):
    """What `fit` notes for later commands. Model files store these fields under these names."""

    columns: Sequence[ColumnFormat] = ()
    target: ColumnFormat | None = None
    missing: Sequence[str] = ()
    delimiter: str | None = None
    mean: float | None = None
    checksum: str = ""
    """The hash of the whole training file. Hashes of single rows would tell who was in it."""


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Saved:
    def __init__(self, path: Path) -> None:
        self.model, notes = load_with_notes(path)
        self.account = None
        self.fit_notes = FitNotes()
        if "account" in notes and "reading" in notes:
            try:
                fit_notes = FitNotes(**notes["reading"])
                self.fit_notes = fit_notes._replace(
                    columns=[ColumnFormat(*fields) for fields in fit_notes.columns],
                    target=ColumnFormat(*notes["reading"]["target"]),
                )
                self.account = dict(notes["account"])
            except (TypeError, KeyError):
                raise ValueError(f"The notes in {path} are damaged. Run fit again.") from None
        self.is_tabular = hasattr(self.model, "column_kinds_")
        self.is_named = hasattr(self.model, "feature_names_in_")
        self.classes: Array | None = getattr(self.model, "classes_", None)
        count = self.model.n_features_in_
        names = getattr(self.model, "feature_names_in_", [f"column {i + 1}" for i in range(count)])
        kinds = self.model.column_kinds_.values() if self.is_tabular else ["number"] * count
        self.kinds: dict[str, str] = dict(zip(map(str, names), kinds))
        self.used = [name for name, kind in self.kinds.items() if kind != "ignored"]

    def levels(self, name: str) -> list[Any]:
        encoded = [*FittedTable.of(self.model).encoder.columns.values()][[*self.kinds].index(name)]
        return list(encoded.levels.numbers) if encoded.levels else []

    def blank_row(self) -> Any:
        if self.is_tabular:
            return dict.fromkeys(self.model.column_kinds_)
        return np.zeros((1, len(self.kinds)))

    def call(self, method: str, X: Any) -> Array:
        with warnings.catch_warnings():
            # Columns were matched by name already.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return np.asarray(getattr(self.model, method)(X))
