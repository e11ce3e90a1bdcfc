"""One cell as a name, a gap or a number."""

import datetime
import math
import numbers
import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

SPREADSHEET_ERRORS = frozenset(
    {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#nv"}
)
NO_VALUE = SPREADSHEET_ERRORS | {"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "?", "\\n"}
"""These are missing in any column."""
_NO_FIGURE = re.compile(
    r"[-–—.?*_/ ]+|none|nil|missing|unknown|undefined|no data|n[./]?d\.?|not (a\w+ble|known|\w+ed)"
)

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def tidy(text: str) -> str:
    """Remove the differences that nobody sees: kinds and runs of space, and forms of accents."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def folded(text: str) -> str:
    return tidy(text).casefold()


def is_gap(text: str) -> bool:
    """Whether tidy text is missing among numbers or dates. Among categories, "none" is a value."""
    return text.casefold() in NO_VALUE or _NO_FIGURE.fullmatch(text.casefold()) is not None


class Figure(NamedTuple):
    """A number, or a date in seconds since 1970, under each of two conventions.

    Numbers are read with a decimal point and a decimal comma, and dates day first and month first.
    A convention that the cell does not fit gives NaN.
    """

    first: float
    second: float
    unit: str = ""
    offset: float | None = None
    """The seconds by which a date's clock is ahead of UTC, if the cell says so."""
    has_short_year: bool = False

    @property
    def either(self) -> float:
        return self.second if math.isnan(self.first) else self.first


MULTIPLES = {
    **dict.fromkeys(["k", "K", "thousand"], 1e3),
    **dict.fromkeys(["M", "MM", "mn", "Mio", "million", "Million"], 1e6),
    **dict.fromkeys(["B", "bn", "Bn", "Mrd", "billion", "Billion"], 1e9),
}
_MULTIPLES_OF_MONEY = MULTIPLES | {"m": 1e6, "b": 1e9, "T": 1e12, "tn": 1e12, "trillion": 1e12}
SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
}

_CURRENCY = r"[A-Z]{0,2}[$¢£¥֏฿\u20a0-\u20c0]|(?:EUR|USD|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|Rs\.?)"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<late_sign>[-)]?)"
    rf" ?(?:(?P<multiple>{'|'.join(_MULTIPLES_OF_MONEY)})\.? ?(?={_CURRENCY}))??"
    rf"(?P<unit>{_CURRENCY}|%|°|(?:°|sq\.? )?[^\W\d_]{{1,8}}[23]?(?:/[^\W\d_]{{1,4}}[23]?)?)?"
)
_DIGITS = [
    # India groups digits in twos, as in 1,00,000.
    re.compile(rf"(\d*|[1-9]\d{{0,2}}([{group}'’ ])(?:\d{{2,3}}\2)*\d{{3}})(?:[{mark}](\d*))?")
    for mark, group in [(".", ","), (",", ".")]
]
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<hours>\d{1,3})"
    r"(?:[:h](?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_TIME_PART = r"(\d+(?:\.\d+)?) ?([a-z]+)"


def singular(unit: str) -> str:
    return unit.casefold().removesuffix("s") if len(unit) > 2 else unit.casefold()


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def number(value: Any) -> Figure | None:
    """Read a number, a duration or a time of day, of any type. Text must be tidy."""
    if isinstance(value, str):
        return _number_in(value) if len(value) <= 60 else None
    if isinstance(value, datetime.time):
        return _number_in(value.replace(tzinfo=None).isoformat())
    if isinstance(value, datetime.timedelta | np.timedelta64):
        seconds = float(np.timedelta64(value, "us") / np.timedelta64(1, "s"))
        return Figure(seconds, seconds, "s")
    if isinstance(value, numbers.Real | Decimal | np.bool_):
        amount = float(Decimal(value) if isinstance(value, int) else value)  # It may be infinite.
        return Figure(amount, amount)
    return None


def _number_in(text: str) -> Figure | None:
    """Read 1,234.5, 1.234,5 €, (12), 12-, 5%, 3 kg, $1.2M, 11:50 or 1h 30m."""
    if not text.isascii():
        # Full-width digits are digits, but a raised one after a digit is not.
        variants = r"(?<!\d)[²³]|[\uff01-\uff5e℃]"
        text = re.sub(variants, lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = text.replace("−", "-").replace("–", "-")
    if text.casefold().lstrip("+-") in ("inf", "infinity", "∞"):
        return number(-math.inf if text[0] == "-" else math.inf)
    if (seconds := clock(text.casefold())) is not None:
        return Figure(seconds, seconds, "s")
    is_bracketed = text[:1] + text[-1:] == "()"
    if not (parts := _NUMBER.fullmatch(text[1:-1] if is_bracketed else text)):
        return _duration(text.casefold())
    brackets = "()" if is_bracketed else ""
    signs = brackets + "".join(parts.group("sign", "inner_sign", "late_sign"))
    unit, multiple = parts["unit"] or "", parts["multiple"]
    if parts["currency"]:
        unit, multiple = parts["currency"], unit
    if signs not in ("", "+", "-", "()") or (multiple and multiple not in _MULTIPLES_OF_MONEY):
        return None
    factor = (-1 if signs in ("-", "()") else 1) * _MULTIPLES_OF_MONEY.get(multiple, 1)
    first, second = math.nan, math.nan
    if digits := _DIGITS[0].fullmatch(parts["digits"]):
        first = factor * _amount(digits, parts["exponent"])
    # Nobody who writes these signs first has a decimal comma, so $1,200 has one meaning.
    has_thousands = digits and digits[2] == "," and parts["currency"] in ("$", "£", "¥", "₹")
    if not has_thousands and (digits := _DIGITS[1].fullmatch(parts["digits"])):
        second = factor * _amount(digits, parts["exponent"])
    return None if math.isnan(first) and math.isnan(second) else Figure(first, second, unit)


def _amount(digits: re.Match[str], exponent: str | None) -> float:
    whole = digits[1].replace(digits[2], "") if digits[2] else digits[1]
    return float(f"0{whole}.{digits[3] or 0}{exponent or ''}")


def clock(text: str) -> float | None:
    """Return the seconds in 11:50, 5 pm or 2 days 01:30:00. The text is in lower case."""
    if not (parts := _CLOCK.fullmatch(text)):
        return None
    hours = int(parts["hours"])
    if parts["half"]:
        hours = hours % 12 + (12 if parts["half"] == "p" else 0)
    minutes = 60 * (24 * int(parts["days"] or 0) + hours) + int(parts["minutes"] or 0)
    return 60 * minutes + float((parts["seconds"] or "0").replace(",", "."))


def _duration(text: str) -> Figure | None:
    """Read 1h 30m, or ISO 8601's PT1H30M."""
    if iso := re.fullmatch(r"p(\d+d)?t(.+)", text):
        text = (iso[1] or "") + iso[2]
    if not re.fullmatch(rf"(?:{_TIME_PART},? ?)+", text):
        return None
    parts = re.findall(_TIME_PART, text)
    seconds = sum(float(count) * SECONDS.get(unit, math.nan) for count, unit in parts)
    return None if math.isnan(seconds) else Figure(seconds, seconds, "s")
