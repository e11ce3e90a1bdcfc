"""Decide from every row of a training file what a column is."""

import re
from collections import Counter
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from . import cells
from .columns import ColumnFormat, Distinct, Kind, convert_with_arrow, typed_kind
from .sheet import Sheet

_SAMPLE = 3000
_FEW = 10
"""Up to this many whole numbers with a word among them, as in 1, 2, 3 and 4+, are categories."""


def decide(sheet: Sheet, name: str, values: pa.Array) -> ColumnFormat:
    """Choose a column's format. A few stray cells do not change it; converting reports them."""
    options = sheet.options
    gaps = cells.NO_NUMBER | sheet.missing_texts
    if sheet.is_named_in(options.category, name):
        return ColumnFormat(name, "category")
    if sheet.is_named_in(options.date, name):
        return ColumnFormat(name, "date")
    is_forced = sheet.is_named_in(options.number, name)
    if not is_forced and re.search(r"(?<![A-Za-z])(?i:date|datum)(?![a-z])|[a-z]Date", name):
        texts = [text for text in Distinct.of(values).texts if text.casefold() not in gaps]
        if texts and all(map(cells.date_from_number, texts)):
            return ColumnFormat(name, "date")
    kind = typed_kind(values)
    if kind and not (is_forced and kind == "category"):
        return ColumnFormat(name, kind)
    if convert_with_arrow(values, "number", ".") is not None and not _has_codes(values):
        return ColumnFormat(name, "number")

    distinct = Distinct.of(values)
    counts = Counter[str]()
    step = 1 + len(distinct.texts) // _SAMPLE
    for text, count in zip(distinct.texts[::step], distinct.counts()[::step].tolist()):
        if text.casefold() not in gaps:
            counts[text] += count
    numbers = {text: value for text in counts if (value := cells.number(text))}
    unit = _unit(Counter(value.unit for value in numbers.values()))
    if is_forced:
        return ColumnFormat(name, "number", unit, is_lenient=True)
    has_fractions = any(value.first % 1 > 0 or value.second % 1 > 0 for value in numbers.values())
    if not counts or (any(map(cells.is_code, distinct.texts)) and not has_fractions):
        return ColumnFormat(name, "category")

    def is_number(text: str) -> bool:
        # Mixed currencies count as numbers here, so that converting them reports the mixture.
        own = numbers[text].unit if text in numbers else None
        return own is not None and (own in ("", unit, "%") or cells.is_currency(own))

    tests: dict[Kind, Callable[[str], object]] = {"number": is_number, "date": cells.date}
    for kind, test in tests.items():
        strays = [text for text in counts if not test(text)]
        stray_share = sum(counts[text] for text in strays) / counts.total()
        is_varied = len(counts) - len(strays) > _FEW or kind == "date" or has_fractions
        if not strays or (is_varied and stray_share <= (0.5 if len(strays) <= 3 else 0.1)):
            return ColumnFormat(name, kind, unit if kind == "number" else "")
        if stray_share < 0.5:
            sheet.notices[f"mixed {name}"] = (
                f"{name!r} is mostly {kind}s, but has {strays[0][:40]!r}, so it was read as "
                "categories. If that stands for no value, pass it to --missing."
            )
    return ColumnFormat(name, "category")


def _has_codes(values: pa.Array) -> bool:
    """Whether any cell is like 007."""
    values = pc.ascii_trim_whitespace(values)
    candidates = values.filter(pc.starts_with(values, "0"))
    is_long = pc.greater(pc.binary_length(candidates), 1)
    return bool(pc.any(pc.and_(is_long, pc.ascii_is_decimal(candidates))).as_py())


def _unit(units: Counter[str]) -> str:
    """Return the column's unit. Cells may omit a sign such as %, but not letters: 12k is not 12."""
    for unit, count in units.most_common():
        if unit == "%" or cells.is_currency(unit) or count >= 0.9 * units.total():
            return unit
    return ""


def spellings(distinct: Distinct, keep_case: bool) -> dict[str, str]:
    """Map each text to the commonest of those that mean the same, as yes and Yes, or 1 and 1.0."""
    counts = Counter[str]()
    for text, count in zip(distinct.texts, distinct.counts().tolist()):
        counts[text] += count
    # In short codes, such as letters and genotypes, case is the meaning.
    words = {text.casefold() for text in counts} - cells.NO_VALUE
    keep_case |= max(map(len, words), default=0) <= 2 and words not in ({"y", "n"}, {"m", "f"})
    commonest: dict[str, str] = {}
    spelled = {}
    for text, _ in counts.most_common():
        meaning = _without_point_zero(text if keep_case else text.casefold())
        spelled[text] = commonest.setdefault(meaning, text)
    return spelled


def _without_point_zero(text: str) -> str:
    return text[:-2] if re.fullmatch(r"-?\d+[.,]0", text) else text
