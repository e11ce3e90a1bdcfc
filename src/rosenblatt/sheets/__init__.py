"""Files as people save them: from CSV, spreadsheets and Parquet to columns of cells.

`delimited`, `workbook` and `parquet` give grids, and `sheet` and `margins` find the table in one.
"""
