"""Tell a table from what people put round it: titles, further headers, totals and remarks."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ..tables import cells, dates
from .grid import Grid
from .workbook_process import UNCALCULATED

TOP, TAIL = 1000, 100
"""The most rows that may lie above a header, and beneath the data."""
TOTAL = r"((grand|sub) ?)?(total[se]?|totaal|totalt|summe|gesamt\w*|insgesamt|итого|[合总][計计])"
_PROSE = re.compile(r"[*#]|\D+[:=] |\S+ = |(\S+ ){3}")
_SUMMARY = re.compile(rf"({TOTAL}|sum|(?P<common>average|avg|mean|median|min|max|count)):?")

Rows = list[list[str]]


def top(grid: Grid) -> Rows:
    return grid.part(0, min(TOP, max(100, 20_000 // len(grid.columns)))).texts()


def matches(rows: Rows, wanted: set[str]) -> list[int]:
    """Count the wanted names in each row."""
    return [len(wanted.intersection(map(str.casefold, row))) for row in rows]


def is_figure(cell: str) -> bool:
    return bool(cells.number(cell) or dates.date(cell)) or cell == UNCALCULATED


def filled(row: list[str]) -> int:
    return len(row) - row.count("")


def header_row(rows: Rows, wanted: set[str]) -> int:
    """Return the first row that is wider than a title, unless another has more wanted names."""
    counts, found = [*map(filled, rows)], matches(rows, wanted)
    widths = Counter(n for n, row in zip(counts, rows) if n > 1 and not row[0].startswith("#"))
    typical = max(widths, key=lambda width: width * widths[width], default=1)
    first = next(
        i
        for i, row in enumerate(rows)
        if (2 * counts[i] > typical or (typical == 2 and row[1] and not row[0]))
        and not (row[0].startswith("# ") and counts[i] < typical)
    )
    # A label may be spelled like the target, but its row has figures in it.
    others = [
        i
        for i, row in enumerate(rows)
        if found[i] > 1 or (found[i] and counts[i] > 1 and not any(map(is_figure, row)))
    ]
    best = max([first, *others], key=lambda i: (found[i], counts[i]))
    # Beneath a row that has the wanted names, a fuller one is only taken if it is no data.
    earliest = min([i for i in others if found[i] == found[best]], default=best)
    return earliest if earliest < best and is_data(rows[best:], False) else best


def _verdicts(row: list[str], data: Rows) -> Iterator[str]:
    """Say how each cell compares with its column of the data, where that shows anything."""
    for cell, *column in islice(zip(row, *data), 200):
        values = Counter({v: n for v, n in Counter(column).items() if not cells.is_gap(v)})
        sample = [*islice(values, 7)]
        has_figures = sum(map(is_figure, sample)) > 0.7 * len(sample)
        if cells.is_gap(cell) and not re.fullmatch(r":?---+:?", cell):
            if not cell and has_figures and all(column):
                yield "blank among figures"
        elif has_figures:
            yield "figure" if is_figure(cell) else "word among figures"
        elif cell in values:
            yield "known" if len(values) > 1 or all(column) else "ticked"
        elif cell[0] in "([{" or (values.total() >= 10 and min(values.values()) > 1):
            yield "odd"
        elif values:
            yield "new"


def is_data(rows: Rows, if_in_doubt: bool) -> bool:
    """Whether the first row is like those beneath it."""
    if len(rows) == 1:
        return if_in_doubt or all(map(is_figure, rows[0]))
    seen = Counter(_verdicts(rows[0], rows[1:50]))
    balance = seen["figure"] + seen["known"] + seen["ticked"] - seen["odd"]
    return not seen["word among figures"] and (balance > 0 or (balance == 0 and if_in_doubt))


def is_subheader(rows: Rows) -> bool:
    """Whether the first row has units or more names, and nothing that the data beneath it has."""
    seen = Counter(_verdicts(rows[0], rows[3:50] if len(rows) > 10 else rows[1:]))
    words = seen["word among figures"] + seen["odd"]
    if seen["figure"] or seen["known"] or words <= seen["new"] or len(rows[0]) < 2:
        return False
    return bool(seen["word among figures"]) or words + seen["blank among figures"] > 1


def data_rows(grid: Grid) -> int:
    """Count the rows that lie above any totals, remarks and legends."""
    start = max(0, len(grid.rows) - TAIL)
    tail = grid.part(start)
    rows, end = tail.texts(), len(tail.rows)
    while end > 1:
        apart = max((i for i in range(1, end) if tail.rows[i] > tail.rows[i - 1] + 1), default=0)
        is_short = not tail.columns[1][end - 1].is_valid
        if apart and _are_remarks(rows[apart:end], rows[:apart], True):
            end = apart
        elif _is_total(rows[end - 1], rows[: end - 1], not start) or _are_remarks(
            rows[end - 1 : end], rows[: end - 1], is_short
        ):
            end -= 1
        else:
            break
    return start + end


def _are_remarks(rows: Rows, data: Rows, is_set_apart: bool) -> bool:
    """Whether rows are prose or a legend: they fill few cells, or have words among figures."""
    text, early = " ".join(rows[0]).strip(), data[: 1 + len(data) // 2]
    # Some tables have a column of prose, with blanks beside it.
    is_remark = text == rows[0][0] and _PROSE.match(text)
    if not (is_set_apart or (is_remark and not any(_PROSE.match(row[0]) for row in early))):
        return not text
    for i, row in enumerate(rows):
        seen = Counter(_verdicts(row, data))
        is_prose = " " in text or not text[:1].isalnum() or len(rows) > 1
        is_heading = is_prose and not (seen["figure"] or seen["known"] or seen["ticked"])
        is_sparse = filled(row) <= min(max(2, len(row) / 2), len(row) - 1) and (i > 0 or is_heading)
        if not (is_sparse or seen["word among figures"] > seen["figure"]):
            return False
    return True


def _is_total(row: list[str], data: Rows, is_whole: bool) -> bool:
    """Whether a row has a new label or none, and either says or shows that it sums the others."""
    labels = {i: cell for i, cell in enumerate(row) if not (cells.is_gap(cell) or is_figure(cell))}
    if any(other[i] == label for i, label in labels.items() for other in data):
        return False
    label, has_blanks = " ".join(labels.values()).casefold(), "" in row
    # A full row that begins with "average" may well be data.
    word = _SUMMARY.fullmatch(label)
    if word and (has_blanks or (len(data) > 1 and not word["common"])):
        return True
    if has_blanks and len(labels) == 1 and re.search(rf"\b{TOTAL}\b", label):
        return True
    if not (has_blanks or labels):
        return False
    are_sums = []
    for last, *column in islice(zip(row, *data), 50):
        if figure := cells.number(last):
            above = [number.either for number in map(cells.number, column) if number]
            is_sum = math.isclose(figure.either, sum(above), rel_tol=1e-3)
            if not is_whole:
                is_sum = abs(figure.either) > sum(map(abs, above))
            are_sums.append(is_sum and sum(map(bool, above)) >= 5)
    return any(are_sums) and 2 * sum(are_sums) >= len(are_sums)
