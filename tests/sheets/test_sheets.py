"""Files as people save them give the values that were meant, or a message that says what to do."""

import csv
import datetime
import io
import math
import re
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from rosenblatt.cli.reader import FileReader
from rosenblatt.sheets import delimited
from rosenblatt.sheets.options import Options, quoted
from rosenblatt.sheets.sheet import Sheet
from rosenblatt.tables import cells, frames
from rosenblatt.tables.reading import Reading

day = datetime.datetime


def values(path, wanted=(), **options):
    sheet, table = Sheet(path, Options(**options), wanted), {}
    reader = FileReader(sheet, {name: i for i, name in enumerate(sheet.names)}, True)
    reader.grid = sheet.whole()
    kinds = {sheet.find(n): k for k in ("number", "date", "category") for n in options.get(k, ())}
    for i, name in enumerate(sheet.names):
        kind = "category" if frames.is_categorical(reader.grid.columns[i]) else kinds.get(i, "")
        reading = reader.decide(name, reader.values(i), kind)
        reading, found = reader.learn_as(name, reading, reader.values(i))
        if reading.kind == "category":
            table[name] = [cells.tidy(found.distinct[j] or "") for j in found.codes]
        elif reading.kind == "date":
            table[name] = found.astype("M8[s]").tolist()
        else:
            table[name] = [None if math.isnan(x) else x for x in found]
    return table


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=(), **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return values(path, wanted, **options)

    return read


@pytest.fixture
def column(read):
    def column(texts, **options):
        return read("x\tk\n" + "".join(f"{text}\tk\n" for text in texts), ["x"], **options)["x"]

    return column


CLEAN = 'town,when,cost,code\nKöln,2024-01-31,1234.5,007\n"b, c",2024-02-01,-3.25,012\nd,,,100\n'
GERMAN = "town;when;cost;code\nKöln;31.01.2024;1.234,5;007\nb, c;01.02.2024;-3,25;012\nd;;;100\n"
MEANT = {
    "town": ["Köln", "b, c", "d"],
    "when": [day(2024, 1, 31), day(2024, 2, 1), None],
    "cost": [1234.5, -3.25, None],
    "code": ["007", "012", "100"],
}
SAVED = {
    "clean": CLEAN,
    "german": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "bars": GERMAN.replace(";", "|"),
    **{name: GERMAN.encode(name) for name in ["utf-8-sig", "utf-16", "cp1252"]},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Costs, 2024\n\n" + GERMAN,
    "title like the target": "cost,,,\n,,,\n" + CLEAN,
    "two headers": "Place,,Money,Other\n" + CLEAN,
    "units": CLEAN.replace("code\n", "code\n,,(EUR),\n"),
    "empty rows": CLEAN.replace("\nd", "\n\n,,,\n  \nd") + ",,,\n\n",
    "header again": CLEAN.replace("\nd", "\ntown,when,cost,code\nd"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "ragged": CLEAN.replace("007", "007,,"),
    "total": CLEAN + "Total,,1231.25,\n",
    "remark": CLEAN + "\nSource: the town hall\n",
    "spaces": GERMAN.replace(";", " ; "),
    "space before quotes": CLEAN.replace('\n"', '\n "').replace(",2", ", 2"),
    "quoted newline": CLEAN.replace("b, c", "b,\nc"),
    "decomposed": CLEAN.replace("ö", "o\u0308"),
    "gaps": CLEAN.replace("d,,", "d,NA,#DIV/0!"),
    "no last line end": CLEAN[:-1],
}


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_same_table(read, way):
    assert read(SAVED[way], ["COST"]) == MEANT


@pytest.mark.parametrize(
    "texts, meant",
    [
        (["1,234.5", "2,000", "1,23,456"], [1234.5, 2000, 123456]),
        (["1.234.567", "2.000"], [1234567, 2000]),
        (["1\xa0234,5", "1'234,5", "2,000"], [1234.5, 1234.5, 2]),
        (["1.5", "2,5"], [1.5, 2.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["$1,200.50", "-$3", "($4)", "$ (5)", "6"], [1200.5, -3, -4, -5, 6]),
        (["12,5 €", "3 €", "-"], [12.5, 3, None]),
        (["12%", "7.5 %", "0", "0.1"], [0.12, 0.075, 0, 0.1]),
        (["−2", "3-", "１２", "1E3", "+.5", "-inf"], [-2, -3, 12, 1000, 0.5, -math.inf]),
        (["3 kg", "4kg", "n/a"], [3, 4, None]),
        (["1:30", "12:05 AM", "1:00:30 pm"], [5400, 300, 46830]),
        (["05", "2.5"], [5, 2.5]),
        (["1"] * 5000 + ["1.5"], [1] * 5000 + [1.5]),
        (["31/01/2024", "1/2/24"], [day(2024, 1, 31), day(2024, 2, 1)]),
        (["1/31/2024", "1/2/2024 1:05 PM"], [day(2024, 1, 31), day(2024, 1, 2, 13, 5)]),
        (["1.2.2024", "2024/2/1", "1-Feb-24", "Thu, Feb 1st, 2024"], [day(2024, 2, 1)] * 4),
        (["2024-02", "February 2024", "02/2024"], [day(2024, 2, 1)] * 3),
        (["2024-02-01T10:00:00+05:00", "2024-02-01 05:00Z"], [day(2024, 2, 1, 10)] * 2),
    ],
)
def test_figures_are_read_as_meant(column, texts, meant):
    assert column(texts) == meant


@pytest.mark.parametrize(
    "texts",
    [
        ["yes", "no"],
        ["007", "12"],
        ["1", "2", "3", "4+"],
        ["12k", "900", "3m"],
        ["1st", "2nd"],
        ["1.2.3", "1.2.10"],
        ["10-20", "20-30"],
        ["10²", "10³"],
    ],
)
def test_what_only_resembles_a_figure_stays_text(column, texts):
    assert column(texts) == texts


MANY = [*map(str, range(20))]


@pytest.mark.parametrize(
    "texts, complaint, flag, first",
    [
        (["1,234", "2,500"], "'1,234' in row 2.*--decimal", {"decimal": ","}, 1.234),
        (["1,234", "2.5", "3,5"], "has both.*--decimal", {"decimal": "."}, 1234),
        (["01/02/2024"], "'01/02/2024'.*--dates", {"dates": "month-first"}, day(2024, 1, 2)),
        (["15", "12%", "11%"], "row 2.*--percent", {"percent": "points"}, 0.15),
        (["tbd", *MANY], "'tbd' in row 2.*--missing \"tbd\"", {"missing": ("TBD",)}, None),
        (["12g", *MANY], "'12g'.*--number \"x\"", {"number": ("X",)}, None),
        (["€5", "$1", "$2"], r"not a number in \$.*--category", {"category": ("x",)}, "€5"),
        (["2024-02-30", "2024-02-01"], "not a date", {"missing": ("2024-02-30",)}, None),
    ],
)
def test_a_doubt_is_named_with_the_flag_that_settles_it(column, texts, complaint, flag, first):
    with pytest.raises(ValueError, match=complaint):
        column(texts)
    assert column(texts, **flag)[0] == first


def test_evidence_comes_from_the_column_first_and_then_from_the_file(read):
    assert read("a;b\n1.234;2,5\n") == {"a": [1234], "b": [2.5]}
    assert read("a;b\n1.234;2,5\n1.5;1\n")["a"] == [1.234, 1.5]
    assert read('a,b\n1.234,"2,5"\n')["a"] == [1234]
    with pytest.raises(ValueError, match="--decimal"):
        read("a;b\n1.234;2\n")


def test_sentinels_and_dates_that_are_numbers(read, column):
    assert column(["-999.0", "3"], missing=("-999",)) == [None, 3]
    assert column(["1900-01-01", "2024-01-01"], missing=("1900-01-01",))[0] is None
    assert column(["45322", "20240131"], date=("x",)) == [day(2024, 1, 31)] * 2
    assert read("OrderDate,update\n45322,45322\n") == {
        "OrderDate": [day(2024, 1, 31)],
        "update": [45322],
    }
    with pytest.raises(ValueError, match="two-digit year"):
        column([f"24-01-{n}" for n in range(10, 30)])


def test_proof_at_the_end_of_a_file_settles_its_first_block(tmp_path):
    path = tmp_path / "sorted.csv"
    path.write_text("when,k\n" + "01/02/2024,k\n" * 500 + "01/31/2024,k\n")
    sheet = Sheet(path, Options(), ["when"])
    reader = FileReader(sheet, {"when": 0}, True)
    reader.grid = sheet.whole().part(0, 1)
    first = reader.figures("when", Reading("date", convention="day-first"), reader.values(0))
    assert first.astype("M8[s]").tolist() == [day(2024, 1, 2)]


@pytest.mark.parametrize("above", [1, 300])
@pytest.mark.parametrize(
    "row, complaint",
    [
        ("a,1,5\n", "more cells than the 2"),
        ('"a,1\n', "opens a quote"),
        ('a,"1\n', "opens a quote"),
        ('"a,1\nb,2\n"c,3\n', "opens a quote"),
    ],
)
def test_a_broken_row_is_named(read, above, row, complaint):
    with pytest.raises(ValueError, match=f"Row {above + 2} .*{complaint}"):
        read("k,x\n" + "a,1\n" * above + row + "a,1\n" * 3, ["x"], delimiter=",")


def test_a_short_row_is_kept_and_reported(tmp_path):
    path = tmp_path / "short.csv"
    path.write_text("a,b,c\n" + "1,2,3\n" * 200 + "4,5\n" + "1,2,3\n")
    sheet = Sheet(path, Options(), ["a"])
    assert sheet.whole().texts()[200] == ["4", "5", ""]
    assert "row 202" in sheet.notices["short"]


def test_rows_that_only_resemble_titles_and_totals_are_data(read):
    assert read("kind,n\npart,1\ntotal,2\npart,3\ntotal,4\n")["n"] == [1, 2, 3, 4]
    assert read("grade,n\ngood,1\npoor,2\naverage,3\n")["n"] == [1, 2, 3]
    assert read("n,label\n1,ham\n2,spam\n3,ham\n", ["spam"])["n"] == [1, 2, 3]
    assert read(",y\n0,5\n1,6\n", ["y"])["y"] == [5, 6]
    assert read("x\n1\n\n3\n\n", ["x"]) == {"x": [1, None, 3]}
    assert read("1,2.5\n3,4\n") == {"column 1": [1, 3], "column 2": [2.5, 4]}


def test_accents_beyond_the_first_block(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 1000)
    text = "k,x\n" + "a,1\n" * 9000 + "é,2\n"
    assert read(text)["k"][-1] == read(text.encode("cp1252"), encoding="cp1252")["k"][-1] == "é"
    with pytest.raises(ValueError, match="--encoding cp1252"):
        read(text.encode("cp1252"))
    for shift in range(3):  # The first block may end within a character.
        assert read("k" * shift + "k,x\n" + "荡禾,1\n" * 300)["k" * shift + "k"][0] == "荡禾"


@settings(max_examples=150)
@given(
    st.lists(st.tuples(*[st.text('ab,;"\n', max_size=5)] * 2), min_size=1, max_size=20),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.integers(1, 60),
)
def test_blocks_may_end_anywhere(tmp_path_factory, rows, quoting, block):
    path, text = tmp_path_factory.getbasetemp() / "blocks.csv", io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_top", lambda file: [file.readline()])
        patch.setattr(delimited, "BLOCK", block)
        grids = [*delimited.Delimited(path, Options("utf-8", ","), set()).grids()]
    assert [row for grid in grids for row in zip(*(c.to_pylist() for c in grid.columns))] == rows


@settings(max_examples=150)
@given(st.text('a1,.;\t"\n\r %-/(é²٣\0', max_size=40))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode())
    try:
        assert len({len(column) for column in values(path).values()}) == 1
    except ValueError as error:
        assert type(error) is ValueError
        assert str(error).endswith(".")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbooks_with_typed_cells_and_several_sheets(tmp_path):
    rows = [["Costs"], [], [*MEANT], *zip(*MEANT.values())]
    path = workbook(tmp_path / "a.xlsx", notes=[["cost"], ["is in euros"]], data=rows)
    assert values(path, ["cost"]) == MEANT
    path = workbook(tmp_path / "b.xlsx", first=rows, second=[["cost", "k"], [1.234, "2,5"]])
    with pytest.raises(ValueError, match=r'"first", "second".*--sheet'):
        values(path, ["cost"])
    assert values(path, ["cost"], sheet="Second")["cost"] == [1.234]
    path = workbook(tmp_path / "c.xlsx", only=[["x", "k"], ["#N/A", True], [2, False]])
    assert values(path, ["x"]) == {"x": [None, 2], "k": ["TRUE", "FALSE"]}
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="cannot be read as a workbook"):
        values(path)


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["town", "Money", None], [None, "in", "out"], ["Bonn", 1, 2], [None, 3, 4]]:
        book.active.append(row)
    for cells_merged in ["A1:A2", "B1:C1", "A3:A4"]:
        book.active.merge_cells(cells_merged)
    book.save(tmp_path / "a.xlsx")
    meant = {"town": ["Bonn", "Bonn"], "in": [1, 3], "out": [2, 4]}
    assert values(tmp_path / "a.xlsx", ["town"]) == meant


def with_stray_cell(path, cell, sheet="data", dimension=None):
    """A small table, and one more cell. `dimension` replaces the size that the file states."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheets = {name: book.add_worksheet(name) for name in ["data", "notes"]}
        for i, row in enumerate([["x", "y"], [1, 2], [3, 4]]):
            sheets["data"].write_row(i, 0, row)
        sheets[sheet].write(cell, "stray")
    with zipfile.ZipFile(content) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            xml = old.read(name)
            new.writestr(name, xml if dimension is None else re.sub(b"<dim.*?>", dimension, xml))
    return path


@pytest.mark.parametrize(
    "cell, sheet, dimension",
    [
        ("Z1048576", "data", None),
        ("XFD1048576", "data", None),
        ("Z1048576", "notes", None),
        ("Z1048576", "data", b""),
        ("Z1048576", "data", b'<dimension ref="A1:B3"/>'),
    ],
)
def test_a_stray_cell_that_would_take_gigabytes_is_refused(tmp_path, cell, sheet, dimension):
    path = with_stray_cell(tmp_path / "a.xlsx", cell, sheet, dimension)
    with pytest.raises(ValueError, match=f"'{sheet}' of a.xlsx takes too much memory.*stray cell"):
        Sheet(path, Options(), ["y"])
    if sheet == "notes":
        assert values(path, ["y"], sheet="data") == {"x": [1, 3], "y": [2, 4]}


@pytest.mark.parametrize(
    "cell, dimension, more",
    [
        ("XFD2", None, {"column 3": ["stray", ""]}),
        ("D2", None, {"column 3": [None, None], "column 4": ["stray", ""]}),
        ("C2", b'<dimension ref="A1:XFD1048576"/>', {"column 3": ["stray", ""]}),
    ],
)
def test_a_stray_cell_beside_the_table_is_read(tmp_path, cell, dimension, more):
    path = with_stray_cell(tmp_path / "a.xlsx", cell, dimension=dimension)
    assert len(Sheet(path, Options(), ["y"]).names) == 2 + len(more)
    assert values(path, ["y"]) == {"x": [1, 3], "y": [2, 4]} | more


def test_parquet_has_the_same_limit_on_columns_as_text(tmp_path):
    table = pa.table({f"c{i}": [1] for i in range(20_001)})
    pyarrow.parquet.write_table(table, tmp_path / "wide")
    with pytest.raises(ValueError, match="20,001 columns, and the limit is 20,000"):
        Sheet(tmp_path / "wide", Options())


def test_parquet_times_are_read_by_the_local_clock(tmp_path):
    noon = day(2024, 1, 31, 12, tzinfo=datetime.UTC)
    zoned = pa.array([noon], pa.timestamp("ns", "Europe/Berlin"))
    pyarrow.parquet.write_table(pa.table({"zoned": zoned}), tmp_path / "table")
    assert values(tmp_path / "table") == {"zoned": [day(2024, 1, 31, 13)]}


def test_parquet_keeps_its_types(tmp_path):
    extra = {
        "wait": [datetime.timedelta(minutes=1), None, None],
        "marked": pa.array(["1", "2", "1"]).dictionary_encode(),
        "text": pa.array(["1,5", None, "2"], pa.large_string()),
        "nested": [[1], [2], None],
    }
    pyarrow.parquet.write_table(pa.table(MEANT | extra), tmp_path / "table")
    assert values(tmp_path / "table") == MEANT | {
        "wait": [60, None, None],
        "marked": ["1", "2", "1"],
        "text": [1.5, None, 2],
        "nested": ["[1]", "[2]", ""],
    }


def test_a_quoted_value_survives_the_systems_shell():
    texts = [";", "*", "a b", "it's", "$5", "12%", "a&b|c", 'say "a&b"', "a\\", 'a\\"', "`a`", "^"]
    script = "import sys; print(*sys.argv[1:], sep=chr(10))"
    command = f'"{sys.executable}" -c "{script}" {" ".join(map(quoted, texts))}'
    ended = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert ended.stdout.splitlines() == texts
