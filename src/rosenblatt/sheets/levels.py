"""Recognise a model's categories in a file that spells them another way."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

from . import cells


class LevelMatcher:
    def __init__(self, known: Iterable[Any]) -> None:
        self._exact: dict[Hashable, Any] = {}
        alike: dict[Hashable, list[Any]] = {}
        for level in known:
            if level is not None:
                text = cells.tidy(str(level))
                self._exact.setdefault(text, level)
                alike.setdefault(_meaning(text), []).append(level)
        self._alike = {key: levels[0] for key, levels in alike.items() if len(levels) == 1}

    def get(self, text: str) -> Any:
        """Return the level that this tidy text stands for, or None."""
        return self._exact[text] if text in self._exact else self._alike.get(_meaning(text))


def _meaning(text: str) -> Hashable:
    """Return what survives a trip through a spreadsheet, where 007 becomes 7, and true TRUE."""
    if text.isdecimal() and len(text) < 100:
        return int(text)
    if (number := cells.number(text)) and not number.unit:
        return number.second if math.isnan(number.first) else number.first
    if (date := cells.date(text)) and date.first == date.second:
        return "date", date.first
    key = text.casefold()
    return {"true": 1, "false": 0}.get(key, key)
