"""Tell a table from what people put round it: titles, units, totals and remarks."""

import re
from statistics import median_high

from . import cells
from .delimited import TOP
from .grid import Grid

_TOTAL = re.compile(
    r"((grand|sub) ?)?(total[se]?|totaal|sum|summe|gesamt|(?P<common>average|mean)):?"
)


def top(grid: Grid) -> list[list[str]]:
    columns = [column[:TOP].to_pylist() for column in grid.columns]
    return [[cells.tidy(cell or "") for cell in row] for row in zip(*columns)]


def matches(rows: list[list[str]], wanted: set[str]) -> list[int]:
    """Count the wanted names in each row."""
    return [len(wanted & {cell.casefold() for cell in row}) for row in rows]


def header_row(rows: list[list[str]], wanted: set[str]) -> int:
    """Return the first row that is wider than a title, unless another has more wanted names."""
    filled = [sum(map(bool, row)) for row in rows]
    found = matches(rows, wanted)
    typical = median_high([count for count in filled if count > 1] or [1])
    first, *others = [
        i
        for i, row in enumerate(rows)
        if 2 * filled[i] > typical or (typical == 2 and row[-1] and not row[0])
    ]
    # A label may be spelled like the target, but its row has figures in it.
    others = [i for i in others if found[i] > 1 or (found[i] and not any(map(is_figure, rows[i])))]
    return max([first, *others], key=lambda i: (found[i], filled[i]))


def is_figure(cell: str) -> bool:
    return bool(cells.number(cell) or cells.date(cell))


def are_units(rows: list[list[str]]) -> bool:
    """Whether the first row has words above figures, and nothing but brackets above other cells."""
    above_figures = False
    for first, *rest in zip(*rows):
        if first.casefold() in cells.NO_NUMBER:
            continue
        below = [cell for cell in rest if cell.casefold() not in cells.NO_NUMBER]
        if below and all(map(is_figure, below)) and not re.search(r"(^|[ <>~])-?\d", first):
            above_figures = True
        elif first[0] not in "([" or is_figure(first):
            return False
    return above_figures and len(rows[0]) > 1


def is_footer(grid: Grid) -> bool:
    """Whether the last row is a total, or a remark beneath the table."""
    last = [*map(cells.tidy, grid.row(-1))]
    filled = [i for i, cell in enumerate(last) if cell]
    if not filled:
        return True
    text, others = last[filled[0]], grid.columns[filled[0]][:-1].fill_null("").to_pylist()
    if text in map(cells.tidy, others):
        return False
    if word := _TOTAL.fullmatch(text.casefold()):
        # A full row that begins with "average" may well be data.
        is_likely = len(filled) < len(last) or (len(grid.rows) > 2 and not word["common"])
        return is_likely and all(is_figure(last[i]) for i in filled[1:])
    is_set_apart = grid.rows[-1] > grid.rows[-2] + 1 or not grid.columns[1][-1].is_valid
    is_prose = " " in text or text.startswith("```")
    return filled == [0] and is_prose and is_set_apart and not is_figure(text)
