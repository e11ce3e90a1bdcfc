"""The sheets of a workbook as grids of text, so that typed and typed-in cells read alike."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import python_calamine as calamine

from .grid import Grid


def sheets(path: Path, chosen: str | None) -> Iterator[tuple[str, Grid]]:
    """Each visible sheet that holds anything, or only the chosen one."""
    try:
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.typ == calamine.SheetTypeEnum.WorkSheet
                and (
                    sheet.visible == calamine.SheetVisibleEnum.Visible
                    if chosen is None
                    else sheet.name.strip().casefold() == chosen.strip().casefold()
                )
            ]
            if chosen is not None and not names:
                raise ValueError(
                    f"{path.name} has no sheet {chosen!r}. Choose --sheet from "
                    f"{', '.join(map(repr, book.sheet_names))}."
                )
            for name in names:
                if rows := _rows(book.get_sheet_by_name(name, load_merged_cells=True)):
                    yield name, Grid.of_rows(rows, 1)
    except calamine.CalamineError as error:
        raise ValueError(
            f"{path.name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV, "
            "with no password."
        ) from None


def _rows(sheet: calamine.CalamineSheet) -> list[list[str]]:
    rows = [[*map(_text, row)] for row in sheet.to_python(skip_empty_area=False)]
    # A cell that is merged with those beneath it stands for each of their rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(value: Any) -> str:
    match value:
        case bool():
            return str(value).upper()
        case datetime.timedelta():
            return _text(value.total_seconds())
        case float() if value.is_integer() and abs(value) < 1e18:
            return str(int(value))
        case float():
            text = f"{value:.15g}" if abs(value - round(value)) < 1e-13 else repr(value)
            # As text, 1.234 could be taken for a thousand and more.
            return text + "0" * (text[-4:-3] == ".")
    return str(value)
