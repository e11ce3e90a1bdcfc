"""Convert columns of cells or typed values, settling what 1,234 and 01/02/2024 mean."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from . import cells, dates, kinds, zones
from .cells import Figure
from .reading import CONVENTIONS, Reading
from .values import Coded, Values, coded, is_text, take

_MEANINGS = {".": "a decimal point", ",": "a decimal comma"}
_MEANINGS |= {"day-first": "the day first", "month-first": "the month first"}
_FEW_VALUES = 32
"""A column with no more values than this loses little if it is read as categories."""
_GAP = Figure(math.nan, math.nan)

Columns = Iterable[tuple[Hashable, Values]]


class Reader:
    """Reads the columns of one table. The command line's subclass adds flags, and its own advice.

    A cell that fits both conventions follows, in this order: the other cells of its column, the
    user's flag, the other columns, and the training table. With none of those it is an error.
    """

    has_types = True
    """Whether the source tells numbers from text, as CSV does not."""
    keep_case = False
    default_decimal: str | None = "."
    """The mark in 1.234, when nothing shows which it is."""

    def __init__(
        self, warn: Callable[[str], None], evidence: Callable[[bool], Columns] = lambda _: ()
    ) -> None:
        """`evidence` gives the columns that may settle doubts: all their rows if asked, or some."""
        self.warn, self._evidence = warn, evidence
        self.notes: dict[str, str] = {}
        """What a user may like to know, one sentence for each topic."""
        self.flags: dict[str, str | None] = {}
        """The user's convention for "number" and "date", and how "percent" is written bare."""
        self._proofs: dict[tuple[str, Hashable], set[str]] = defaultdict(set)
        """For each kind and column, the conventions that some cell of it fits alone."""
        self._surveys: dict[tuple[str, bool], set[str]] = {}
        self._relied_on: dict[Hashable, str] = {}
        self._short_years: set[Hashable] = set()

    def row(self, index: int) -> int:
        """Return the number by which the user knows a row."""
        return index

    def adapted(self, name: Hashable, reading: Reading) -> Reading:
        """Return a reading with whatever the user says about this table."""
        return reading

    def advice(self, topic: str, name: Hashable, reading: Reading, cell: Any = None) -> str:
        """Say how to settle a "stray" cell, a "convention", a "percent" sign or an "id"."""
        codes = "If the column holds codes, fit with it in categorical_features."
        gaps = ", or fit with numeric_features to skip such cells" * (reading.kind == "number")
        return {
            "stray": f"Replace it with a {reading.kind} or a missing value{gaps}. {codes}",
            "convention": f"Convert it, as with read_csv(decimal=...) or to_datetime. {codes}",
            "percent": "Write 12% or 0.12 for twelve per cent.",
            "id": "To use it, name it in numeric_features or categorical_features.",
        }[topic]

    def met_unseen(self, name: Hashable, example: Any, rows: int, is_odd: bool) -> None:
        """Hear of a column's rows that match no level. It is odd if there are no others."""
        if is_odd:
            self.warn(
                f"Column {name!r} has values such as {example!r:.40}, and none that the model has "
                "learned. Check that it is coded as in training."
            )

    def warn_of_id(self, name: Hashable, reading: Reading) -> None:
        advice = self.advice("id", name, reading)
        self.warn(f"{name!r} looks like an ID, and was left out. {advice}")

    def decide(self, name: Hashable, values: Values, kind: str = "") -> Reading:
        """Choose a column's reading. If the user declares numbers, other cells count as gaps."""
        given = self.adapted(name, Reading(kind, is_lenient=kind == "number"))
        reading, stray = kinds.decide(name, values, given, self.has_types)
        if stray is not None and reading.kind == "category":
            message = f"{name!r} looks like figures, but has {stray!r:.40}, so it was read as "
            message += f"categories. {self.advice('stray', name, Reading('number'), stray)}"
            self._tell(message, is_warning=len(coded(values).distinct) > _FEW_VALUES)
        return reading

    def _tell(self, message: str, is_warning: bool) -> None:
        if is_warning:
            self.warn(message)
        else:
            self.notes[message] = message

    def learn(self, name: Hashable, values: Values, kind: str) -> tuple[Reading, Any]:
        """Decide and read. With no flags to settle a doubt, a few values stay categories."""
        values = kinds.coded_if_words(values)
        try:
            return self.learn_as(name, self.decide(name, values, kind), values)
        except ValueError as error:
            if kind or (count := len(coded(values).distinct)) > _FEW_VALUES:
                raise
            self._tell(f"{name!r} was read as categories. {error}", is_warning=count > kinds.FEW)
            return Reading("category"), coded(values)

    def learn_as(self, name: Hashable, reading: Reading, values: Values) -> tuple[Reading, Any]:
        """Return the reading with all that later tables may need, and its floats or categories."""
        if not reading.has_figures:
            return reading, self.categories(name, reading, values)
        floats = self.figures(name, reading, values, is_training=True)
        low, high = float(np.fmin.reduce(floats)), float(np.fmax.reduce(floats))
        if reading.kind == "number":
            reading = reading._replace(largest=max(0.0, -low, high))
        else:
            are_short = name in self._short_years
            years = dates.years(floats if are_short else np.array([low, high]))
            reading = reading._replace(last_year=dates.last_year_for(years, are_short))
            if are_short:
                years = dates.years(floats := self.figures(name, reading, values))
                self._tell(
                    f"{name!r} has years of two digits, which were read as {years[0]} to "
                    f"{years[-1]}. If the century is wrong, write them with four.",
                    is_warning=years[-1] > np.datetime64("today").item().year,
                )
        proofs = self._proofs.get((reading.kind, name), ())
        convention = min(proofs) if len(proofs) == 1 else self._relied_on.get(name)
        return reading._replace(convention=convention), floats

    def categories(self, name: Hashable, reading: Reading, values: Values) -> Coded:
        reading, values = self.adapted(name, reading), coded(values)
        is_plain = not (reading.missing or reading.zone)
        return values if is_plain else Coded([*map(reading.level, values.distinct)], values.codes)

    def figures(
        self, name: Hashable, reading: Reading, values: Values, is_training: bool = False
    ) -> Array:
        """Return a column as floats, with NaN for gaps. A date becomes its seconds since 1970."""
        reading, is_percent = self.adapted(name, reading), None
        floats = reading.at_once(values, partial(self._decimal, name, reading))
        if floats is None:
            floats, is_percent = self._parse_each(name, reading, coded(values))
        if reading.missing:
            floats = np.where(np.isin(floats, reading.missing_figures()), np.nan, floats)
        if reading.unit != "%" and (is_percent is None or not is_percent.any()):
            return floats
        is_percent = np.zeros(len(floats), bool) if is_percent is None else is_percent
        return self._fractions(name, reading, floats, is_percent, is_training)

    def _decimal(self, name: Hashable, reading: Reading) -> str | None:
        """Return the decimal mark, if one is safe to assume."""
        if shown := self._shown(name, "number", is_thorough=False):
            return min(shown) if len(shown) == 1 else None
        return None if reading.convention == "," else self.default_decimal

    def _shown(self, name: Hashable, kind: str, is_thorough: bool) -> set[str]:
        """Return the conventions that the column shows, or else the flag or the other columns."""
        own = self._proofs[kind, name]
        if not own and (kind, is_thorough) not in self._surveys:
            survey = self._surveys[kind, is_thorough] = set()
            for other, values in self._evidence(is_thorough):
                if not (proofs := self._proofs[kind, other]):
                    proofs |= _proofs(kind, _figures_in_text(kind, values, is_thorough))
                survey |= proofs
        if len(own) != 1 and (flag := self.flags.get(kind)):
            return {flag}
        return own or self._surveys[kind, is_thorough]

    def _parse_each(self, name: Hashable, reading: Reading, values: Coded) -> tuple[Array, Array]:
        """Return each row's figure, and whether it has a % sign."""
        distinct = [cells.tidy(v) if isinstance(v, str) else v for v in values.distinct]

        def place(i: int) -> str:
            row = self.row(int(np.argmax(values.codes == i)))
            return f"Column {name!r} has {distinct[i]!r:.60} in row {row:,}"

        figures, largest = [], dates.largest_number(distinct) if reading.kind == "date" else 0
        for i, (value, count) in enumerate(zip(distinct, values.counts().tolist())):
            is_gap = value is None or not count or (reading.missing and reading.is_users_gap(value))
            figure = _GAP if is_gap else reading.figure(value, largest)
            if not figure and not (isinstance(value, str) and cells.is_gap(value)):
                if not reading.is_lenient:
                    wanted = f"{reading.kind} in {reading.unit}" if reading.unit else reading.kind
                    advice = self.advice("stray", name, reading, value)
                    raise ValueError(f"{place(i)}, which is not a {wanted}. {advice}")
                if (topic := f"strays {name}") not in self.notes:
                    self.notes[topic] = f"{place(i)}. Such cells were read as missing."
            figures.append(figure or _GAP)
        if any(figure.has_short_year for figure in figures):
            self._short_years.add(name)
            if dates.begin_with_short_years([*map(str, distinct)]):
                raise ValueError(
                    f"{place(0)}, and its dates seem to begin with a two-digit year. Write them "
                    "with four digits, as in 2024-01-31."
                )
        self._proofs[reading.kind, name] |= _proofs(reading.kind, figures)
        first, second = (np.array([figure[i] for figure in figures], float) for i in (0, 1))
        if (is_doubtful := (first < second) | (first > second)).any():
            # If 1.234 has a decimal point, the first reading is the smaller.
            has_point = reading.kind == "number" and not (abs(first) > abs(second)).any()
            self._choose_convention(name, reading, place(int(is_doubtful.argmax())), has_point)
        elif name in self._relied_on:
            self._choose_convention(name, reading, f"Column {name!r} has a value above", True)
        if self._relied_on.get(name) == CONVENTIONS[reading.kind][1]:
            first, second = second, first
        floats = np.where(np.isnan(first), second, first)
        if reading.zone:
            utc = floats - np.array([figure.offset for figure in figures], float)
            floats = np.where(np.isnan(utc), floats, zones.local(reading.zone, utc))
        is_percent = np.array([figure.unit == "%" for figure in figures], bool)
        return floats[values.codes], is_percent[values.codes]

    def _choose_convention(
        self, name: Hashable, reading: Reading, place: str, has_point: bool
    ) -> None:
        # A sorted file may show no proof for long, so the whole of it is searched.
        shown = self._shown(name, reading.kind, is_thorough=True)
        own, advice = self._proofs[reading.kind, name], self.advice("convention", name, reading)
        if len(shown) == 1:
            choice: str | None = min(shown)
        elif not own and (choice := reading.convention):
            note = f"{place}, which was read with {_MEANINGS[choice]}, as in training."
            self.notes.setdefault(reading.kind, f"{note} Is this file different? {advice}")
        else:
            choice = self.default_decimal if has_point and not shown else None
        if not choice or self._relied_on.setdefault(name, choice) != choice:
            meanings = " or ".join(_MEANINGS[choice] for choice in CONVENTIONS[reading.kind])
            both = ", and the column has both" if len(own) > 1 else ""
            raise ValueError(f"{place}, which could have {meanings}{both}. {advice}")

    def _fractions(
        self, name: Hashable, reading: Reading, floats: Array, is_percent: Array, is_training: bool
    ) -> Array:
        """Turn 12% into 0.12, as a spreadsheet does, unless bare numbers are percentages too."""
        fractions = np.where(is_percent, floats / 100, floats)
        if (flag := self.flags.get("percent")) == "points":
            return floats / 100 if reading.unit == "%" else floats
        largest = np.abs(fractions[is_percent]).max(initial=0) if is_training else reading.largest
        if reading.unit == "%":
            is_doubtful = ~is_percent & (np.abs(floats) > 2 * largest)
        else:
            is_doubtful = is_percent & (reading.largest > 1)
        if is_doubtful.any() and not flag:
            row, advice = self.row(int(is_doubtful.argmax())), self.advice("percent", name, reading)
            message = f"Column {name!r} has had numbers both with and without a % sign (see row "
            message += f"{row:,}). {advice}"
            # A program's own numbers are taken at their word. A user with flags must choose.
            if is_percent.any() or self.flags:
                raise ValueError(message)
            self.warn(message)
        return fractions


def _figures_in_text(kind: str, values: Values, is_thorough: bool) -> list[Figure | None]:
    """Parse a column's first texts, and then the rest if asked and they are of this kind."""
    figures: list[Figure | None] = []
    for rows in [slice(50), slice(None)] if isinstance(values, Coded) or is_text(values) else []:
        distinct, codes = coded(take(values, rows))
        texts = [cells.tidy(v) for i in np.unique(codes) if isinstance(v := distinct[i], str)]
        parse = dates.date if kind == "date" else cells.number
        figures = [parse(text) for text in texts if not cells.is_gap(text)]
        if 2 * figures.count(None) > len(figures):
            return []
        if not is_thorough:
            break
    return figures


def _proofs(kind: str, figures: list[Any]) -> set[str]:
    """Return the conventions that some figure fits alone."""
    fits = {(math.isnan(f.first), math.isnan(f.second)) for f in figures if f}
    proofs = {name for name, fit in zip(CONVENTIONS[kind], [(0, 1), (1, 0)]) if fit in fits}
    if proofs or kind != "number":
        return proofs
    # Beside 950 and 870, many cells such as 1,234 are thousands. Decimals would give 950,000.
    hundreds = [f for f in figures if f and f.first == f.second and 100 <= abs(f.first) < 1000]
    marks = [
        "." if abs(f.first) > abs(f.second) else ","
        for f in figures
        if f and f.first != f.second and not math.isnan(f.first)
    ]
    return {*marks} if len(hundreds) >= 2 and len(marks) >= 10 else set()
