"""Files as people save them: from CSV, spreadsheets and Parquet to typed columns, and back.

`delimited` and `workbook` give grids of text, `sheet` and `margins` find the table in a grid,
`cells` reads one value, `deciding` says what a column is, and `converter` converts it.
"""
