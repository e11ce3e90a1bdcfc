"""Before version 5, how to read each column was only in the notes that `rosenblatt fit` wrote."""

from contextlib import suppress
from typing import Any

from ...tables.reading import CONVENTIONS
from ..schema.section import Section


def migrate(file: Section) -> None:
    if "nets" not in file:
        return
    columns = {column.fields.get("name"): column.fields for column in file.sections("columns")}
    file.fields["has_labels"] = [*columns] != [*range(len(columns))]
    # Any other notes are the user's own, and stay as they are.
    with suppress(LookupError, TypeError, ValueError):
        notes, _ = file.fields["notes"]["reading"], file.fields["notes"]["account"]
        missing = tuple(notes["missing"])
        readings = {name: _reading(missing, *fields) for name, *fields in notes["columns"]}
        target, *fields = notes["target"]
        kept = {name: notes[name] for name in ("delimiter", "mean", "checksum")}
        file.fields["notes"]["reading"] = kept | {
            "target": target,
            "target_reading": _reading(missing, *fields),
        }
        for name, reading in readings.items():
            column = columns[name]
            # The model took a number for a category if only its infinities told rows apart.
            column.update(reading if reading["kind"] == column["kind"] else {"missing": missing})


def _reading(
    missing: Any, kind: str, unit: str, largest: Any, convention: int | None, is_lenient: bool
) -> dict[str, Any]:
    return {
        "kind": kind,
        "unit": unit,
        "largest": largest,
        "convention": None if convention is None else CONVENTIONS[kind][convention],
        "is_lenient": is_lenient,
        "missing": missing,
    }
