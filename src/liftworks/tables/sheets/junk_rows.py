"""Rows that are no part of a table: blanks, totals and notes."""

from dataclasses import replace

import pandas as pd

from liftworks.tables.cells.labels import as_text
from liftworks.tables.sheets.headers import MatchedColumns, is_unnamed
from liftworks.tables.sheets.sheet import Sheet

_TOTALS = r"(?i)(?:grand |sub-?)?(?:totals?|totale|sum|summe|gesamt\w*)(?:\W.*)?|合计|总计|合計"
TOTALS_DROPPED = "Totals and notes were dropped."
NOTE_WINDOW = 10  # closing rows searched for notes


def without_junk_rows(sheet: Sheet) -> Sheet:
    """Drop what cannot be data in any table."""
    cells = sheet.cells
    blank = cells.index
    for _, column in cells.items():
        if len(blank):
            some = column if len(blank) == len(cells) else column.loc[blank]
            blank = blank[some.isna() | some.str.isspace()]
    unused = [header for header in cells if is_unnamed(header) and cells[header].isna().all()]
    sheet = replace(sheet, cells=(cells.drop(index=blank) if len(blank) else cells).drop(columns=unused))
    if sheet.headers and len(sheet.cells) and sheet.cells.iat[-1, 0] == "```":
        sheet = sheet.without(_last_row(sheet), "A closing code fence was dropped.")
    if len(sheet.headers) < 2:
        return sheet
    if _ends_with_sums(sheet.cells):
        sheet = sheet.without(_last_row(sheet), TOTALS_DROPPED)

    lone = _closing_lone_cells(sheet.cells)
    apart = [row for row in lone.index[lone.str.contains(r"\pL.* | .*\pL")] if row - 1 in blank]
    if not apart:
        return sheet
    return sheet.without(sheet.cells.index.to_series() >= apart[0], "Notes under the table were dropped.")


def without_totals(columns: MatchedColumns, dated_by: str) -> MatchedColumns:
    """Drop totals, and the notes under them. They have no date, which tells them from a shop called Total."""
    cells, dates = columns.sheet.cells, columns[dated_by]
    if dates.cells.dtype.kind != "O":
        return columns
    dated = dates.per_value(lambda some: as_text(some.cells).str.contains(r"\d") & ~_says_total(some.cells))
    undated = cells[~dated.fillna(False)]
    text = undated.select_dtypes("str").stack()
    totals = set(text.index[_says_total(text)].get_level_values(0)) if len(text) else set()
    lone = _closing_lone_cells(cells)
    notes = {row for row, text in lone.items() if text.startswith("#") or (totals and row > max(totals))}
    if not (dropped := totals | notes):
        return columns
    return columns.without(cells.index.to_series().isin(dropped), TOTALS_DROPPED)


def _last_row(sheet: Sheet) -> pd.Series:
    return sheet.cells.index.to_series() == sheet.cells.index[-1]


def _ends_with_sums(cells: pd.DataFrame) -> bool:
    """Whether the last row says Total, and otherwise holds only its columns' sums, as no shop called Total would."""
    if len(cells) < 3:
        return False
    last = cells.iloc[-1].dropna()
    summed = last.index[~_says_total(last)]
    if len(summed) != len(last) - 1 or summed.empty:
        return False
    for header in summed:
        numbers = pd.to_numeric(as_text(cells[header]).str.replace(",", "."), errors="coerce").astype("float64")
        parts = numbers.iloc[:-1].fillna(0)
        if (parts != 0).sum() < 2 or not abs(parts.sum() - numbers.iloc[-1]) < 0.005:
            return False
    return True


def _says_total(cells: pd.Series) -> pd.Series:
    return as_text(cells).str.fullmatch(_TOTALS)


def _closing_lone_cells(cells: pd.DataFrame) -> pd.Series:
    """The text of the table's last rows, as far back as each holds a single cell."""
    lone = {}
    for row, values in cells.tail(NOTE_WINDOW).iloc[::-1].iterrows():
        if values.count() != 1:
            break
        lone[row] = str(values.dropna().iloc[0])
    return pd.Series(lone, dtype="str").sort_index()
