"""Predictions reach a file whole, and text stays text."""

import csv
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
import python_calamine

from rosenblatt.cli import writing

FORMULAS = ["=1+1", "+a", "-1+1", "@SUM(A1)", "=5", "\t=1", " =1"]
HARMLESS = ["-1.5", "-2e-3", "+3", "-", "007", "a;=1", 'say "a"', "{=1}", "http://example.org"]


def test_no_formula_reaches_a_spreadsheet(tmp_path):
    texts = FORMULAS + HARMLESS
    batch = pa.record_batch({"=name": texts, "number": -np.arange(1.0, len(texts) + 1)})
    writing.write([batch], tmp_path / "out.csv", ".csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["'=name", "number"]
    assert [row[0] for row in rows] == ["'" + text for text in FORMULAS] + HARMLESS
    assert [float(row[1]) for row in rows] == batch["number"].to_pylist()
    writing.write([batch], tmp_path / "out.xlsx", ".xlsx")
    written = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in written] == [
        (t, "s") for t in ["=name", *texts]
    ]


def test_xlsx_output_keeps_every_character_and_digit(tmp_path):
    texts = [
        "a" * 32_767,
        "http://" + "a" * 3000,
        "<r>a&b</r>",
        "_x000D_",
        " a\r\n\x01",
        "\U0001f600",
    ]
    numbers = [1, -7, 10**15 - 1, 10**15 + 1, 2**63 - 1, -(2**53) - 1]
    writing.write([pa.record_batch({"text": texts, "n": numbers})], tmp_path / "a.xlsx", ".xlsx")
    with python_calamine.load_workbook(tmp_path / "a.xlsx") as book:
        _, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in rows] == texts
    assert [row[1] for row in rows] == [*numbers[:3], *map(str, numbers[3:])]


@pytest.mark.parametrize(
    "make, complaint",
    [
        (lambda: {"note": ["a", "a" * 32_768], "n": [1, 2]}, "Row 3 .* 'note'.* 32,767"),
        (lambda: {"note": ["\U0001f600" * 16_384]}, "Row 2 .* 'note'.* 32,767"),
        (lambda: {"a" * 32_768: [1], "n": [2]}, "Row 1 .* 32,767"),
        (lambda: {"n": np.zeros(2**20)}, "1,048,576 rows"),
        (lambda: {f"c{i}": [1] for i in range(2**14 + 1)}, "16,384 columns"),
    ],
    ids=["cell", "emoji count twice", "header", "rows", "columns"],
)
def test_what_xlsx_cannot_hold_is_refused(tmp_path, make, complaint):
    with pytest.raises(ValueError, match=f"{complaint}.*Write .csv"):
        writing.write([pa.record_batch(make())], tmp_path / "a.xlsx", ".xlsx")


def test_xlsx_output_may_outgrow_a_plain_zip_file(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1000)  # In place of 2 GB.
        writing.write([pa.record_batch({"n": range(100)})], tmp_path / "a.xlsx", ".xlsx")
    assert [cell.value for cell in openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]] == [
        "n",
        *range(100),
    ]
