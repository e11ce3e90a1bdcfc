"""The description of a table's column: how it is read, and its bins, levels or words."""

from typing import Any

import numpy as np

from ...engine.operations import BINS
from ...tables.bins import Bins
from ...tables.encoding import NUMBERS, Column
from ...tables.levels import Levels
from ...tables.reading import CONVENTIONS, Reading
from ...tables.words import Vocabulary
from .section import Section


def describe(name: Any, column: Column) -> dict[str, Any]:
    fields = {
        "name": name,
        **describe_reading(column.reading),
        "numbers": [describe_bins(bins) if bins else {} for bins in column.bins],
    }
    if column.vocabulary is not None:
        return fields | {"words": dict(vars(column.vocabulary))}
    if column.levels is None:
        return fields
    return fields | {
        "levels": column.levels.values,
        "pooled": column.levels.is_pooled,
        "spellings": column.levels.spellings or None,
    }


def describe_bins(bins: Bins) -> dict[str, Any]:
    return {
        "centre": float(bins.centre),
        "spread": float(bins.spread),
        "transform": bins.transform,
        "low": float(bins.low),
        "high": float(bins.high),
        "edges": bins.edges,
    }


def describe_reading(reading: Reading) -> dict[str, Any]:
    """Return the fields that differ from their defaults."""
    defaults = Reading("")._asdict()
    return {name: value for name, value in reading._asdict().items() if value != defaults[name]}


def restore_reading(fields: Section) -> Reading:
    kind = fields.choice("kind", CONVENTIONS)
    fields = fields.with_defaults(Reading(kind)._asdict())
    missing = fields.fields["missing"]
    if not (isinstance(missing, tuple) and all(isinstance(text, str) for text in missing)):
        fields.refuse("missing", "a tuple of texts")
    if fields.count("last_year") not in range(50, 10_000):
        fields.refuse("last_year", "a year")
    return Reading(
        kind,
        fields.text("unit"),
        fields.number("largest"),
        fields.choice("convention", [None, *CONVENTIONS[kind]]),
        fields.flag("is_lenient"),
        missing,
        fields.text("zone") if "zone" in fields else None,
        fields.count("last_year"),
    )


def restore(column: Section) -> Column:
    reading, levels = restore_reading(column), None
    numbers = column.sections("numbers", NUMBERS[reading.kind])
    if "levels" in column:
        spellings = column.items("spellings") if "spellings" in column else []
        levels = Levels(column.items("levels"), column.flag("pooled"), spellings)
        if len(set(levels.values)) < len(levels.values):
            column.refuse("levels", "all different")
        if not all(type(i) is int and 0 <= i < len(levels.values) for _, i in spellings):
            column.refuse("spellings", "pairs of a value and a level's position")
    vocabulary = None
    if "words" in column and reading.kind == "text":
        words = column.section("words")
        hashes = words.array("hashes", None, of=np.uint32)
        vocabulary = Vocabulary(hashes, words.array("rarities", len(hashes), of=np.float32))
    bins = [restore_bins(number) if number.fields else None for number in numbers]
    return Column(reading, bins, levels, vocabulary)


def restore_bins(number: Section) -> Bins:
    edges = number.array("edges", None, of=float)
    if not (
        2 <= len(edges) <= BINS + 1 and np.isfinite(edges).all() and all(edges[:-1] < edges[1:])
    ):
        number.refuse("edges", f"2 to {BINS + 1} rising numbers")
    centre, spread = number.finite("centre"), number.finite("spread", positive=True)
    transform = number.formula("transform") if "transform" in number else None
    return Bins(centre, spread, number.finite("low"), number.finite("high"), edges, transform)
