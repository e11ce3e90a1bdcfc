"""The table is found among titles, further headers, totals and legends, and no row is mistaken."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from rosenblatt.sheets.options import Options
from rosenblatt.sheets.sheet import Sheet

NAMES = ["town", "paid by", "items", "amount"]


def orders(count=30, seed=0):
    random = np.random.default_rng(seed)
    towns, ways = (
        random.choice(["Bonn", "New York", "Köln"], count),
        random.choice(["card", "cash"], count),
    )
    numbers = random.integers(1, 9, count), random.uniform(5, 500, count).round(2)
    return [[*map(str, row)] for row in zip(towns, ways, *numbers)]


ROWS = orders()
ITEMS, AMOUNT = (round(sum(float(row[i]) for row in ROWS), 2) for i in (2, 3))


def lines(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.fixture
def opened(tmp_path):
    def opened(text, wanted=("amount",), **options):
        (tmp_path / "a").write_bytes(text.encode() if isinstance(text, str) else text)
        return Sheet(tmp_path / "a", Options(**options), wanted)

    return opened


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    "above",
    [
        "# These readings are for practice, and may be revised later\n" * 300,
        "".join(f"setting {i},{i}\n" for i in range(45)) + "\n",
        "Orders of one year; all towns\nTarget,amount\n",
    ],
)
def test_preambles(opened, above, delimiter):
    sheet = opened(above + lines([NAMES, *ROWS], delimiter))
    assert (sheet.names, sheet.whole().texts()) == (NAMES, ROWS)
    assert str(above.count("\n") + 1) in sheet.notices["header"]


@pytest.mark.parametrize(
    "beneath",
    [
        ",,pieces,EUR\n",
        ",,in 2024,10^3 EUR\n",
        "Response,Response,,\n",
        'Which town?,How did you pay?,How many?,How much?\n{"q":1},{"q":2},{"q":3},{"q":4}\n',
        "----,----,----,----\n",
    ],
)
def test_further_header_rows(opened, beneath):
    sheet = opened(lines([NAMES]) + beneath + lines(ROWS))
    assert (sheet.names, sheet.whole().texts()) == (NAMES, ROWS)
    assert "Skipped" in sheet.notices["units"]


@pytest.mark.parametrize(
    "footer",
    [
        f"Account Total,,,{AMOUNT}\n",
        f"Total of all towns,,{ITEMS},\nAverage,,4,250\n",
        f",,{ITEMS},{AMOUNT}\n",
        f"Yhteensä,,{ITEMS},{AMOUNT}\n",
        "\nLegend\ncard,paid by card\ncash,paid in cash\n",
        f"Total,,,{AMOUNT}\n\nNotes:\n1,Rounded\n\n* provisional,,,\n",
        "Source: the town hall,,,\n",
        "a = apples,,,\nb = beans,,,\n",
        "(30 rows affected)\n",
    ],
)
def test_totals_and_legends(opened, footer):
    sheet = opened(lines([NAMES, *ROWS]) + footer)
    assert sheet.whole().texts() == ROWS
    assert "to the end" in sheet.notices["footer"]


@pytest.mark.parametrize(
    "last",
    ["Total Recall,card,3,9.5\n", "\nBonn,,,\n", "Paris,,4,70\n", "\nRome,cash,2,5\n", ",,8,\n"],
)
def test_unusual_last_rows_are_data(opened, last):
    assert len(opened(lines([NAMES, *ROWS]) + last).whole().rows) == 31


def test_prose_with_blanks_beside_it_is_data(opened):
    rows = [[f"it was worth {i} stars", "5" if i < 20 else ""] for i in range(30)]
    assert opened(lines([["review", "amount"], *rows])).whole().texts() == rows


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(2, 150), st.permutations(range(4)), st.integers(2, 4))
def test_no_row_of_a_plain_table_is_lost(tmp_path_factory, seed, count, order, width):
    random, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "plain"
    rows = [[row[i] for i in order[:width]] for row in [NAMES, *orders(count, seed)]]
    for row in rows[1:]:
        if random.random() < 0.2:
            row[random.integers(width)] = ""
    path.write_text(lines(rows, random.choice([*",;\t|"])), "utf-8")
    sheet = Sheet(path, Options(), rows[0][:1])
    assert [sheet.names, *sheet.whole().texts()] == rows


@pytest.mark.parametrize("wanted", [["column 2"], ["cash"], []])
@pytest.mark.parametrize("width", [2, 4])
def test_no_header(opened, wanted, width):
    rows = [row[:width] for row in [["Bonn", "cash", "1", "2.5"], *ROWS]]
    sheet = opened(lines(rows), wanted)
    assert (sheet.names[1], sheet.whole().texts()) == ("column 2", rows)
    assert "--header-row 1" in sheet.notices["header"]


def test_a_header_of_years_is_a_doubt_that_flags_settle(opened):
    text = "2022,2023\n" + lines(row[2:] for row in ROWS)
    assert "--no-header" in opened(text, ["2023"]).notices["doubt"]
    assert opened(text, ["2023"]).names == opened(text, [], header_row=1).names == ["2022", "2023"]
    assert len(opened(text, ["2023"], no_header=True).whole().rows) == 31


def test_gaps_and_repeats_among_the_names(opened):
    sheet = opened("Place,,Other,Other,amount\n" + lines(["x", *row] for row in ROWS))
    assert sheet.names == ["Place", "column 2", "Other", "Other.1", "amount"]
    sheet = opened("amount,Paid,,\n,by,items,sum\n" + lines([r[3], r[1], r[2], r[2]] for r in ROWS))
    assert sheet.names == ["amount", "Paid", "items", "sum"]
    assert [sheet.find(name) for name in ("by", "column 4")] == [1, 3]


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
def test_row_names_from_r(opened, delimiter):
    rows = [[f'"{i}"', f'"{row[0]}"', *row[1:]] for i, row in enumerate(ROWS, start=1)]
    sheet = opened(lines([[f'"{name}"' for name in NAMES], *rows], delimiter))
    assert sheet.names == ["column 1", *NAMES]
    assert [row[1:] for row in sheet.whole().texts()] == ROWS


def test_spaces_between_cells(opened):
    aligned = "".join("  {:<11}{:<9}{:>5}{:>9}\n".format(*row) for row in [NAMES, *ROWS])
    assert opened(aligned).whole().texts() == ROWS
    sheet = opened("".join(f'{r[2]}  {r[3]} 1\t"{r[0]}"\n' for r in ROWS), ["column 1"])
    assert sheet.whole().texts() == [[r[2], r[3], "1", r[0]] for r in ROWS]
    with pytest.raises(ValueError, match=r"Row 32 has fewer cells.*Write NA"):
        opened(aligned + "  Bonn                    3     12.5\n").whole()


@pytest.mark.parametrize("cells", [["1,5", "2,5", "3"], ["New York", "San Jose"], ["Jan 31, 2024"]])
def test_a_single_column_is_not_split(opened, cells):
    assert opened(lines([cell] for cell in ["amount", *cells])).whole().texts() == [
        [c] for c in cells
    ]


def test_encodings(opened):
    text = "k,amount\n€5,1\n£3,2\nl’été,3\n"
    for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]:
        assert lines(opened(text.encode(encoding)).whole().texts()) == text[9:]
    assert lines(opened(text.encode("cp1252") + b"\x8f,4\n").whole().texts()[:3]) == text[9:]
    assert opened(b"\xfe\xff" + '"a,b",amount\n1,2'.encode("utf-16-be")).names == ["a,b", "amount"]
    with pytest.raises(ValueError, match=r"--encoding .*utf-16-le"):
        opened(text.encode("utf-16-le"))


def test_ods_with_merged_cells(tmp_path):
    pytest.importorskip("odf")
    table = pd.DataFrame(sorted(ROWS), columns=NAMES).astype({"items": int, "amount": float})
    table.set_index(NAMES[:2]).to_excel(tmp_path / "a.ods", engine="odf")
    with zipfile.ZipFile(tmp_path / "a.ods") as archive:
        assert b"number-rows-spanned" in archive.read("content.xml")
    sheet = Sheet(tmp_path / "a.ods", Options(), ["amount"])
    found = pd.DataFrame(sheet.whole().texts(), columns=sheet.names)
    pd.testing.assert_frame_equal(found.astype(table.dtypes), table)


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter", "odf"])
def test_formulas_that_were_never_calculated(tmp_path, engine):
    pytest.importorskip(engine)
    path = tmp_path / ("a.ods" if engine == "odf" else "a.xlsx")
    pd.DataFrame({"a": [1, 2], "b": [2, "=A3*2"]}).to_excel(path, index=False, engine=engine)
    if engine == "odf":  # pandas writes text there.
        from odf import opendocument, table

        book = opendocument.load(path)
        old = book.getElementsByType(table.TableCell)[-1]
        old.parentNode.addElement(table.TableCell(formula="of:=[.A3]*2"))
        old.parentNode.removeChild(old)
        book.save(path)
    sheet = Sheet(path, Options(), ["a"])
    assert sheet.column(sheet.whole(), 0).to_pylist() == ["1", "2"]
    with pytest.raises(ValueError, match="Row 3 of column 'b' is a formula that was never calc"):
        sheet.column(sheet.whole(), 1)


def test_formulas_with_results_are_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["a", "b"])
        for row in (1, 2, 3):
            page.write(row, 0, row)
            page.write_formula(row, 1, f"=A{row + 1}-1", None, row - 1)
    sheet = Sheet(tmp_path / "a.xlsx", Options(), ["a"])
    assert sheet.column(sheet.whole(), 1).to_pylist() == ["0", "1", "2"]
