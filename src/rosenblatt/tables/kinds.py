"""Decide from a column's training rows what it is."""

import re
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from . import cells, dates, words, zones
from .cells import Figure
from .levels import is_gap
from .reading import Reading
from .values import Coded, Values, coded, is_text

_SAMPLE = 3000
FEW = 10
"""Up to this many whole numbers with a word among them, as in 1, 2, 3 and 4+, are categories."""
_CODE = re.compile(r"(?=.*\d)(\d[\d.-]*)?[A-Z][-\w./]*")
_LIKE_FIGURE = re.compile(r"\d[\d.,]*([ :/'_+]|[a-zA-Z]\+|-\d+-)|[A-Z]{3} \d")
_EIGHT_DIGITS = re.compile(r"(19|20)\d{6}(\.0)?")
_PADDED = re.compile(r"0\d+")
_MAY_BE_FIGURE = re.compile(r"\d|∞|(?i:inf)")
_DATE_NAME = re.compile(r"(?<![A-Za-z])(?i:(?<!\bto )(?<!_to_)date|datum)(?![a-z])|[a-z]Date")

_ID_WORDS = {"id", "uuid", "guid"}
_COUNTER_WORDS = {"no", "nr", "number", "key", "index", "idx", "row", "serial", "unnamed", "#"}
_TIME_WORDS = {"t", "time", "timestamp", "step", "hour", "day", "week", "month", "year", "period"}
_REPEATING = 0.8
"""A column named as an ID, with fewer values than this share of its rows, names groups."""


def decide(
    name: Hashable, values: Values, given: Reading, has_types: bool
) -> tuple[Reading, Any | None]:
    """Fill in the kind, if it is not given, and the unit or the time zone.

    A few stray cells do not change the kind; converting reports them. If more of them make a column
    of figures into categories, one is returned too. Where the source `has_types`, digits that
    were kept as text are codes, such as postcodes.
    """
    reading, stray = _by_cells(name, values, given, has_types)
    if not given.kind and is_called_id(name):
        if reading.kind == "number" and _are_repeating_ids(coded(values)):
            return given._replace(kind="category"), None
    elif not given.kind and reading.kind == "category" and words.is_text(coded(values)):
        return given._replace(kind="text"), None
    return reading, stray


def coded_if_words(values: Values) -> Values:
    """Find the distinct cells of a column of words once, since each later step would need them."""
    if is_text(values) and not any(map(cells.number, pa.array(values[:5]).drop_null().to_pylist())):
        return coded(values)
    return values


def _are_repeating_ids(values: Coded) -> bool:
    if not FEW < len(values.distinct) <= _REPEATING * len(values.codes):
        return False
    numbers = filter(None, map(cells.number, values.distinct[:_SAMPLE]))
    return all(number.either % 1 == 0 and not number.unit for number in numbers)


def _by_cells(
    name: Hashable, values: Values, given: Reading, has_types: bool
) -> tuple[Reading, Any | None]:
    if not given.kind and _are_day_numbers(name, values, given):
        return given._replace(kind="date"), None
    if isinstance(values, np.ndarray):
        kind = given.kind or ("date" if values.dtype.kind == "M" else "number")
        return given._replace(kind=kind, unit="s" if values.dtype.kind == "m" else ""), None
    if isinstance(values, pa.TimestampArray):
        return given._replace(kind=given.kind or "date", zone=values.type.tz), None
    if given.kind == "category":
        return given, None
    if not given.kind and not has_types and is_text(values) and _are_plain_numbers(values):
        return given._replace(kind="number"), None

    values = coded(values)
    texts = [value.strip() for value in values.distinct if isinstance(value, str)]
    is_all_text = len(texts) + values.distinct.count(None) == len(values.distinct)
    if not given.kind and has_types and is_all_text and "".join(texts).isdecimal():
        return given._replace(kind="category"), None
    counts = _sample(values, given)
    numbers, moments = {}, {}
    for value in counts:
        if isinstance(value, bool | np.bool_) or not _MAY_BE_FIGURE.search(str(value)):
            continue
        if number := cells.number(value):
            numbers[value] = number
        elif moment := dates.date(value):
            moments[value] = moment
    as_numbers = given._replace(kind="number", unit=_unit(numbers))
    as_dates = given._replace(kind="date", zone=_zone(moments))
    if given.kind:
        return as_numbers if given.kind == "number" else as_dates, None

    as_categories = given._replace(kind="category")
    has_fractions = any(n.first % 1 > 0 or n.second % 1 > 0 for n in numbers.values())
    if not counts or (not has_fractions and any(map(_PADDED.fullmatch, texts))):
        return as_categories, None
    # Mixed currencies count as numbers here, so that converting them reports the mixture.
    fitting = {v for v, n in numbers.items() if cells.is_currency(n.unit) or as_numbers.figure(v)}
    reading = as_numbers if len(fitting) >= len(moments) else as_dates
    strays = [v for v in counts if v not in (fitting if reading is as_numbers else moments)]
    if not strays:
        return reading, None
    if _are_postcodes(fitting, counts):
        return as_categories, None
    if fitting and _are_codes(strays, len(counts) < 0.8 * counts.total()):
        return as_categories, None
    share = sum(counts[value] for value in strays) / counts.total()
    is_varied = len(counts) - len(strays) > FEW or reading is as_dates or has_fractions
    if is_varied and len(strays) < len(counts) and share <= (0.5 if len(strays) <= 3 else 0.1):
        return reading, None
    alike = {*numbers, *moments, *(v for v in strays if _LIKE_FIGURE.match(str(v)))}
    return as_categories, strays[0] if 2 * sum(counts[v] for v in alike) > counts.total() else None


def _sample(values: Coded, given: Reading) -> Counter[Any]:
    """Count some of the distinct values, with text made tidy, and without gaps."""
    counts, step = Counter[Any](), 1 + len(values.distinct) // _SAMPLE
    for value, count in zip(values.distinct[::step], values.counts()[::step].tolist()):
        if isinstance(value, str) and cells.is_gap(value := cells.tidy(value)):
            continue
        if count and value is not None and not given.is_users_gap(value):
            counts[value] += count
    return counts


def _are_day_numbers(name: Hashable, values: Values, given: Reading) -> bool:
    """Whether many numbers are all like 20240131, or a column that is called dates has such."""
    first = values.distinct[values.codes[0]] if isinstance(values, Coded) else values[0]
    is_named = _DATE_NAME.search(str(name))
    if not (is_named or _EIGHT_DIGITS.fullmatch(str(first))):
        return False
    figures = [*map(cells.number, _sample(coded(values), given))]
    least = 0 if is_named else 19e6
    return len(figures) > (0 if is_named else FEW) and all(
        f and not f.unit and f.either > least and dates.from_number(f.either) for f in figures
    )


def _are_plain_numbers(text: pa.Array) -> bool:
    if Reading("number").at_once(text, lambda: ".") is None:
        return False
    candidates = text.filter(pc.starts_with(pc.ascii_ltrim_whitespace(text), "0"))
    return not pc.any(pc.match_substring_regex(candidates, r"^\s*0\d+\s*$")).as_py()


def _are_postcodes(numbers: set[Any], counts: Counter[Any]) -> bool:
    """Whether the numbers, which have strays such as 98146-1067 among them, are all five digits."""
    are_alike = sum(bool(re.fullmatch(r"\d{5}", str(value))) for value in numbers)
    has_long_form = any(re.fullmatch(r"\d{5}[- ]\d{4}", str(value)) for value in counts)
    return has_long_form and are_alike >= 0.8 * len(numbers)


def _are_codes(strays: list[Any], do_values_repeat: bool) -> bool:
    """Whether the strays among numbers are codes, as V57 is, and not words or slips like 1O5."""
    codes = [value for value in strays if isinstance(value, str) and _CODE.fullmatch(value)]
    are_many = len(codes) > 3 or (do_values_repeat and any(code[0].isalpha() for code in codes))
    return are_many and 2 * len(codes) >= len(strays)


def _unit(numbers: dict[Any, Figure]) -> str:
    """Return the column's unit. Cells may omit a sign such as %, but not letters: 12g is not 12."""
    units = Counter(number.unit for number in numbers.values())
    if len({*map(cells.SECONDS.get, units)}) > 1 and units.keys() <= cells.SECONDS.keys():
        return "s"
    singulars = Counter(map(cells.singular, units.elements()))
    for unit, _ in units.most_common():
        if unit in cells.MULTIPLES:  # 300K is 300,000, but a column such as 300 K is in kelvins.
            if len(unit) == 1 and all(str(value).endswith(f" {unit}") for value in numbers):
                return unit
        elif (
            unit == "%"
            or cells.is_currency(unit)
            or singulars[cells.singular(unit)] >= 0.9 * len(numbers)
        ):
            return unit
    return ""


def _zone(moments: dict[Any, Figure]) -> str | None:
    for value in moments:
        if name := getattr(getattr(value, "tzinfo", None), "key", None):
            return str(name)
    zoned = [(m.either - m.offset, m.offset) for m in moments.values() if m.offset is not None]
    return zones.fitting(zoned) if zoned else None


def is_called_id(name: Hashable) -> bool:
    parts = _words(name)
    return not _ID_WORDS.isdisjoint(parts[:1] + parts[-1:])


def is_called_time(name: Hashable) -> bool:
    return not _TIME_WORDS.isdisjoint(_words(name))


def is_id(name: Hashable, kind: str, values: Array | Coded, is_alone: bool) -> bool:
    """Whether a column only identifies rows. Numbers must have an ID's name, or count the rows."""
    if kind == "text":
        return False
    if isinstance(values, Coded):
        counts = values.counts()
        commonest = np.argsort(-counts)[:10]  # Gaps do not count, and only common ones matter.
        counts[[i for i in commonest if is_gap(values.distinct[i])]] = 0
        rows = counts.sum()
        least = _REPEATING if rows >= 20 and is_called_id(name) else 0.95
        return bool(rows >= 10 and np.count_nonzero(counts) > least * rows)
    if kind != "number" or not len(values) or abs(float(values[0])) % 1 > 0:
        return False
    numbers, parts = values[~np.isnan(values)], _words(name)
    rows, is_named = len(numbers), is_called_id(name)
    if not is_named:
        if rows < 20 or is_alone or is_called_time(name) or "age" in parts:
            return False
        low, high = float(numbers.min()), float(numbers.max())
        counts_rows = 0.98 * rows <= high - low + 1 <= rows and not 1700 < low < 2100  # Not years.
        is_counter = name == "column 1" or _COUNTER_WORDS.intersection(parts[-1:])
        if not (counts_rows or is_counter):
            return False
    if not (rows and np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all()):
        return False
    count = len(pc.unique(numbers))
    return count == rows or count > max(20, _REPEATING * rows) if is_named else count >= 0.98 * rows


def _words(name: Hashable) -> list[str]:
    return re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())
