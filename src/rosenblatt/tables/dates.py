"""One cell as a date. Every date is a count of seconds since 1970, by the clock on the wall."""

import datetime
import functools
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from ..arrays import Array
from . import cells
from .cells import Figure

DAY = 86_400
CYCLES = (1, 365 * DAY, 30 * DAY, 6 * DAY, DAY)
"""The seconds that data must span to cover each number of `calendar`."""
LAST_YEAR = 2049
"""A year of two digits lies in the century that ends here, unless its column shows otherwise."""
_EPOCH = datetime.datetime(1970, 1, 1)
_SPREADSHEET_DAYS_TO_1970 = 25_569

_MONTH_NAMES = [
    # English, German, French, Spanish, Italian, Portuguese and Dutch.
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
]
_MONTHS = {
    spelling: month
    for month, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for spelling in (name, name[:3], name[:4], name[:5])
} | {"jui": 0}  # It could be juin or juillet.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "jst": 9}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6}
_ZONE_HOURS |= {"pst": -8, "pdt": -7}
_TIME = re.compile(
    r"(?:(?<=\d)[t:]|,? (?:at |- )?|^)"
    r"(?<!^\d{4}:)(?P<clock>\d\d?(?::\d\d(?::[\d.,]+)?(?: ?[ap]\.?m\b\.?)?| ?[ap]\.?m\b\.?))"
    r"(?: ?(?P<zone>z|utc|[a-z]{2,3}t)\b)?"
    r"(?: ?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?\b)?(?: ?[(\[].*| [a-z]+[t/]\S*$)?"
)
_FILLERS = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|^[^\W\d]+\.?,(?= \d\d?\b)|(?<=\d)(st|nd|rd|th|er)\b"
    r"|\b(of|de|the)\b|[日일]$"
)
_YEAR, _NAME = r"(?P<year>\d{4}|'?\d\d)", r"(?P<month>[^\W\d_]{3,})"
_FORMS = [
    re.compile(form.replace("~", "[-/., ]*"))  # Here ~ stands for any separators.
    for form in [
        r"(?P<year>\d{4})(?P<mark>[-/._: ]) ?(?P<month>\d\d?)(?P=mark) ?(?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)?",
        r"(?P<year>[12]\d{3})[-/m](?P<month>\d\d)",
        r"(?P<month>\d\d)[-/](?P<year>[12]\d{3})",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"(?P<day>\d\d?)(?P<swappable>[-/])(?P<month>\d\d?)(?P=swappable){_YEAR}",
        rf"(?P<day>\d\d?)~{_NAME}~{_YEAR}",
        rf"{_NAME}~(?P<day>\d\d?)\b~{_YEAR}",
        rf"(?P<year>\d{{4}})~{_NAME}~(?P<day>\d\d?)?",
        rf"{_NAME}~(?P<year>\d{{4}}|(?<=-)\d\d|'\d\d)",
        r"(?P<year>\d{4})~q(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])~(?P<year>\d{4})",
    ]
]


def date(value: Any, last_year: int = LAST_YEAR) -> Figure | None:
    """Read a date of any type, or text that spells one. Text must be tidy."""
    if isinstance(value, str):
        return _date_in(value, last_year) if 5 < len(value) <= 80 else None
    if type(value).__name__ == "Period":
        value = value.start_time
    if isinstance(value, datetime.datetime):
        # pandas' own arithmetic is slow.
        minutes = 60 * (24 * (value.toordinal() - _EPOCH.toordinal()) + value.hour) + value.minute
        seconds = (10**6 * (60 * minutes + value.second) + value.microsecond) / 10**6
        offset = value.utcoffset()
        return Figure(seconds, seconds, "", None if offset is None else offset.total_seconds())
    if isinstance(value, datetime.date | np.datetime64):
        seconds = float(as_seconds(np.datetime64(value)))
        return Figure(seconds, seconds)
    return None


def as_seconds(moments: Any) -> Any:
    return (moments.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _date_in(text: str, last_year: int) -> Figure | None:
    if text[4] == "-" or text[8:9] == "T":
        with suppress(ValueError):
            return date(datetime.datetime.fromisoformat(text))
    text, seconds, offset = text.casefold(), 0.0, None
    if time := _TIME.search(text):
        if (found := cells.clock(time["clock"])) is None:
            return None
        text, seconds = f"{text[: time.start()]} {text[time.end() :]}", found
        if time["sign"]:
            minutes = 60 * int(time["hours"]) + int(time["minutes"] or 0)
            offset = 60 * (minutes if time["sign"] == "+" else -minutes)
        elif time["zone"] in _ZONE_HOURS:
            offset = 3600 * _ZONE_HOURS[time["zone"]]
    if not (day := _day(text, last_year)) or abs(offset or 0) >= DAY:
        return None
    return Figure(day.first + seconds, day.second + seconds, "", offset, day.has_short_year)


@functools.lru_cache(maxsize=1 << 14)
def _day(text: str, last_year: int) -> Figure | None:
    text = _FILLERS.sub("", text).strip("., ")
    if not (found := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)):
        return None
    parts = found.groupdict()
    year, day = int(parts["year"].lstrip("'")), int(parts.get("day") or 1)
    name = parts.get("month") or str(3 * int(parts["quarter"]) - 2)
    month = int(name) if name.isdecimal() else _MONTHS.get(name, 0)
    if is_short := len(parts["year"]) < 4:
        year = last_year - (last_year - year) % 100
    first = _midnight(year, month, day)
    second = _midnight(year, day, month) if "swappable" in parts else first
    if math.isnan(first) and math.isnan(second):
        return None
    return Figure(first, second, has_short_year=is_short)


def _midnight(year: int, month: int, day: int) -> float:
    try:
        return (datetime.datetime(year, month, day) - _EPOCH).total_seconds()
    except ValueError:
        return math.nan


def from_number(number: float, largest: float = 0) -> Figure | None:
    """Read a number among dates: 20240131, a spreadsheet's count of days, or time since 1970.

    That time may be in seconds or, as in JSON, in finer units. The column's `largest` says which.
    """
    if 19e6 < number < 21e6 and number % 1 == 0 and largest < 21e6:
        return _day(f"{number:.0f}", LAST_YEAR)
    if 1e4 <= number < 7e4 and largest < 21e6:
        seconds = round((number - _SPREADSHEET_DAYS_TO_1970) * DAY)
        return Figure(seconds, seconds)
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= largest < 5e9 * per_second:
            return Figure(number / per_second, number / per_second, offset=0)
    return None


def largest_number(values: list[Any]) -> float:
    """Return the largest magnitude among a date column's bare numbers."""
    bare = [v for v in values if isinstance(v, int | float) or str(v).lstrip("-").isdecimal()]
    return max((abs(number.first) for number in map(cells.number, bare) if number), default=0)


def begin_with_short_years(texts: list[str]) -> bool:
    """Whether a column's 24-01-15 and 24-01-16 are days of one year, and not years of one day."""
    found = [*filter(None, (re.match(r"(\d\d)[-/.]\d\d[-/.](\d\d)(?!\d)", t) for t in texts))]
    firsts, lasts = ({int(parts[i]) for parts in found} for i in (1, 2))
    return len(lasts) > 2 * len(firsts) and min(firsts) > 12 and max(lasts) <= 31


def years(seconds: Array) -> list[int]:
    """Return the distinct years of some dates, in order."""
    days = (seconds[np.isfinite(seconds)] // DAY).astype("M8[D]")
    return sorted({1970 + year for year in days.astype("M8[Y]").astype(int).tolist()})


def last_year_for(seen: list[int], are_short: bool) -> int:
    """Choose the century for a column's years of two digits, so that it has those `seen`."""
    if are_short and seen[-1] - seen[0] >= 90:
        # Years such as 48, 49, 50 and 51 belong together, so the widest gap is the century's end.
        cut = int(np.diff([seen[-1] - 100, *seen]).argmax())
        if cut:
            seen = [year - 100 for year in seen[cut:]] + seen[:cut]
    if not seen or seen[-1] - seen[0] >= 100 or LAST_YEAR - 100 < seen[0] <= seen[-1] <= LAST_YEAR:
        return LAST_YEAR
    return (seen[0] + seen[-1]) // 2 + 50


def calendar(seconds: Any) -> list[Any]:
    """Return the trend in seconds, the day of the year, month and week, and the hour."""
    days = np.floor(seconds / DAY)
    span = np.ptp(days) if days.ndim else np.inf  # NaN if any is missing.
    if span < days.size / 2:
        # NumPy's calendar is slow, so it is asked only once about each day.
        first = days.min()
        places = (days - first).astype(np.intp)
        counts = [c.take(places) for c in _day_counts(first + np.arange(span + 1))]
    else:
        counts = _day_counts(days)
    return [seconds, *counts, (seconds - DAY * days) / 3600]


def _day_counts(days: Any) -> list[Any]:
    dates = days.astype("M8[D]")  # Multiplying by a timedelta would warn of NaN on Windows.
    year, month = ((dates - dates.astype(u)) / np.timedelta64(1, "D") for u in ("M8[Y]", "M8[M]"))
    return [year, month, days + 3 - 7 * np.floor((days + 3) / 7)]
