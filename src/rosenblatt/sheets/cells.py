"""The text of one cell as a name, a number or a date."""

import datetime
import functools
import math
import re
import unicodedata
from typing import NamedTuple

SPREADSHEET_ERRORS = frozenset(
    {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#nv"}
)
NO_VALUE = SPREADSHEET_ERRORS | {"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "?", "\\n"}
NO_NUMBER = NO_VALUE | {"none", "nil", "missing", "-", "--", "–", "—", "."}
"""Among categories, "none" and "-" are answers."""

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def tidy(text: str) -> str:
    """Remove the differences that nobody sees: kinds and runs of space, and forms of accents."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def folded(text: str) -> str:
    return tidy(text).casefold()


def is_code(text: str) -> bool:
    """Whether these digits would not survive as a number, as 007 would not."""
    return text.isdecimal() and len(text) > 1 and text[0] == "0"


class Readings(NamedTuple):
    """What a cell means under each of two conventions, or NaN where it cannot be of that one.

    Numbers are read with a decimal point and a decimal comma, and dates day first and month first.
    """

    first: float
    second: float
    unit: str = ""


_CURRENCY = r"[A-Z]{0,2}[$¢£¥֏฿\u20a0-\u20c0]|(?:EUR|USD|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|Rs\.?)"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<late_sign>[-)]?)"
    rf" ?(?P<unit>{_CURRENCY}|%|°|°?[^\W\d_]{{1,8}}[23]?(?:/[^\W\d_]{{1,4}}[23]?)?)?"
)
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?", re.I)
_DIGITS = {
    # India groups digits in twos, as in 1,00,000.
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{group}'’ ])(?:\d{{2,3}}\2)*\d{{3}})(?:[{mark}](\d*))?"
    )
    for mark, group in [(".", ","), (",", ".")]
}


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def number(text: str) -> Readings | None:
    """Read 1,234.5, 1.234,5 €, (12), 12-, 5%, 3 kg, or a time in seconds. `text` is tidy."""
    if len(text) > 60:
        return None
    if not text.isascii():
        # Full-width digits are digits, but a raised one after a digit is not.
        variants = r"(?<!\d)[²³]|[\uff01-\uff5e℃]"
        text = re.sub(variants, lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = text.replace("−", "-").replace("–", "-")
    if text.casefold().lstrip("+-") in ("inf", "infinity", "∞"):
        return _unambiguous(-math.inf if text[0] == "-" else math.inf)
    if (seconds := _seconds(text)) is not None:
        return _unambiguous(seconds)
    is_bracketed = text[:1] + text[-1:] == "()"
    if not (parts := _NUMBER.fullmatch(text[1:-1] if is_bracketed else text)):
        return None
    brackets = "()" if is_bracketed else ""
    signs = brackets + "".join(parts.group("sign", "inner_sign", "late_sign"))
    if signs not in ("", "+", "-", "()") or (parts["currency"] and parts["unit"]):
        return None
    values = []
    for pattern in _DIGITS.values():
        if digits := pattern.fullmatch(parts["digits"]):
            whole = digits[1].replace(digits[2], "") if digits[2] else digits[1]
            values.append(float(f"0{whole}.{digits[3] or 0}{parts['exponent'] or ''}"))
        else:
            values.append(math.nan)
    sign = -1 if signs in ("-", "()") else 1
    return _readings(sign * values[0], sign * values[1], parts["currency"] or parts["unit"] or "")


def _unambiguous(value: float) -> Readings:
    return Readings(value, value)


def _readings(first: float, second: float, unit: str = "") -> Readings | None:
    return None if math.isnan(first) and math.isnan(second) else Readings(first, second, unit)


def _seconds(text: str) -> float | None:
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    hours = int(clock[1])
    if clock[4]:
        hours = hours % 12 + (12 if clock[4] in "pP" else 0)
    return 3600 * hours + 60 * int(clock[2]) + float((clock[3] or "0").replace(",", "."))


_DAYS_TO_1970 = 25_569
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: month
    for month, name in enumerate(_MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
_DATE_AND_TIME = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<day>.+?)"
    r"(?:(?:t|,? )(?P<clock>\d\d?:[\d:.,]+(?: ?[ap]\.?m\.?)?) ?(?:z|utc|gmt)?(?:[-+][\d:]{2,5})?)?"
)
_NAMED_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>\d{4}|\d\d)"
_DATE_FORMS = [
    re.compile(pattern)
    for pattern in [
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>\d{4})[-/](?P<month>\d\d)",
        r"(?P<month>\d\d)/(?P<year>\d{4})",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"(?P<day>\d\d?)(?P<swappable>[-/])(?P<month>\d\d?)(?P=swappable){_YEAR}",
        rf"{_DAY}[-/ ]?{_NAMED_MONTH},?[-/ ]?{_YEAR}",
        rf"{_NAMED_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
        rf"{_NAMED_MONTH}[- ](?P<year>\d{{4}})",
    ]
]


def date(text: str) -> Readings | None:
    """Read a date as seconds since 1970, ignoring any time zone. `text` is tidy."""
    if len(text) > 60 or not (moment := _DATE_AND_TIME.fullmatch(text.casefold())):
        return None
    day = _day(moment["day"])
    time = _seconds(moment["clock"]) if moment["clock"] else 0
    return None if day is None or time is None else Readings(day.first + time, day.second + time)


def date_from_number(text: str) -> Readings | None:
    """Read 20240131, or a spreadsheet's count of days, in a column that is known to hold dates."""
    if re.fullmatch(r"(19|20)\d{6}", text):
        return _day(f"{text[:4]}-{text[4:6]}-{text[6:]}")
    if re.fullmatch(r"[1-6]\d{4}([.,]\d+)?", text):
        return _unambiguous(round((float(text.replace(",", ".")) - _DAYS_TO_1970) * 86_400))
    return None


def begin_with_short_years(texts: list[str]) -> bool:
    """Whether a column's 24-01-15 and 24-01-16 are days of one year, and not years of one day."""
    found = [*filter(None, (re.match(r"(\d\d)[-/.]\d\d[-/.](\d\d)(?!\d)", t) for t in texts))]
    firsts, lasts = ({int(parts[i]) for parts in found} for i in (1, 2))
    return len(lasts) > 2 * len(firsts) and min(firsts) > 12 and max(lasts) <= 31


@functools.lru_cache(maxsize=1 << 14)
def _day(text: str) -> Readings | None:
    found = next(filter(None, (form.fullmatch(text) for form in _DATE_FORMS)), None)
    if not found:
        return None
    parts = found.groupdict()
    year, day = int(parts["year"]), int(parts.get("day", 1))
    month = int(parts["month"]) if parts["month"].isdecimal() else _MONTHS.get(parts["month"], 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= 50 else 2000
    swapped = (day, month) if "swappable" in parts else (month, day)
    return _readings(_midnight(year, month, day), _midnight(year, *swapped))


def _midnight(year: int, month: int, day: int) -> float:
    try:
        return (datetime.date(year, month, day) - datetime.date(1970, 1, 1)).total_seconds()
    except ValueError:
        return math.nan
