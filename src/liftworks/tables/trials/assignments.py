"""Which unit is in which arm of a trial, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from liftworks.conventions import Conventions
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.dates import DAY
from liftworks.tables.cells.labels import parse_ids, parse_text
from liftworks.tables.market import schemas
from liftworks.tables.sheets.formats import require_rows
from liftworks.tables.sheets.headers import Schema, find_column, match_columns
from liftworks.tables.sheets.sheet import Column, Finding
from liftworks.tables.sheets.table import ROWS_NAMED, read_table
from liftworks.tables.trials.trial_table import ARM_HEADERS
from liftworks.tables.trials.unit_column import UNIT_HEADERS
from liftworks.tables.trials.units import crossovers_refused

COUNTED_FROM = "counted_from"  # in a switchback, the first day of a period after its washout
_DATES = schemas.CAMPAIGNS.synonyms
_SCHEMA = Schema(
    {
        "shop_id": [],
        "unit_id": UNIT_HEADERS,
        "arm": ARM_HEADERS,
        "start": _DATES["start"],
        "end": _DATES["end"],
        COUNTED_FROM: [],
    }
)


@dataclass(frozen=True)
class Assignment:
    """`rows` is indexed by unit. It has `arm`, `start` and `end` (missing if not given), and any others wanted.

    A switchback has a row for each of a shop's periods, with `counted_from`. `header` is that of the units.
    """

    path: Path
    rows: pd.DataFrame
    findings: list[Finding]
    header: str


def read_assignment(
    path: Path, others: Sequence[str] = (), arm_header: str = "", conventions: Conventions | None = None
) -> Assignment:
    """Of `others`, the columns that the file has are read as text."""
    with read_table(path, _SCHEMA.keys, conventions, ROWS_NAMED) as table:
        require_rows(sheet := table.sheet)
        columns = match_columns(sheet, _SCHEMA, {"arm": arm_header} if arm_header else {})
        columns.require(unit := "shop_id" if "shop_id" in columns or "unit_id" not in columns else "unit_id", "arm")
        unit, arm, start, end = (columns[name].header for name in (unit, "arm", "start", "end"))
        texts = {name: header for name in others if (header := find_column(sheet, name))} | {"arm": arm}
        values = {name: sql.parsed(table, header, parse_text, "VARCHAR") for name, header in texts.items()}
        values |= {
            "unit": sql.ids(table, unit, parse_ids),
            "start": sql.days(table, start, end),
            "end": sql.days(table, end, start),
        }
        if switchback := columns.headers.get(COUNTED_FROM):
            columns.require("start", "end")
            values[COUNTED_FROM] = sql.days(table, switchback, start)
            for header, name in [(start, "start"), (end, "end"), (switchback, COUNTED_FROM)]:
                table.require(header, values[name], "a date")
        table.require(unit, values["unit"], "a unit's id")
        table.require(arm, values["arm"], "an arm")
        rows = table.frame(f"FROM {table.select(**{f'v{at}': value for at, value in enumerate(values.values())})}")
        rows = (
            rows.set_index("row").sort_index().set_axis(list(values), axis="columns").astype({"start": DAY, "end": DAY})
        )
        if rows["start"].notna().any():
            table.require(start, values["start"], "a date")
        if (backwards := rows["end"] < rows["start"]).any():
            table.column(end).refuse(backwards, "is before the trial's start. Correct one of the dates.")
        if switchback:
            rows = rows.astype({COUNTED_FROM: DAY}).drop_duplicates()
        elif len(table.repeated(f"SELECT {sql.key_of('unit')} FROM {table.select(unit=values['unit'])}")):
            rows = _once_each(rows, table.column(unit))
        return Assignment(path, rows.set_index("unit"), sheet.findings("assignment"), unit)


def _once_each(rows: pd.DataFrame, unit: Column) -> pd.DataFrame:
    in_two_arms = rows["arm"] != rows.groupby("unit")["arm"].transform("first")
    if len(crossed := rows.loc[in_two_arms, "unit"].unique()):
        if not (unit.sheet.conventions and unit.sheet.conventions.answer("crossovers")):
            example = f"{crossed[0]!r} in row {in_two_arms.idxmax():,}"
            raise crossovers_refused(unit.sheet.path, len(crossed), rows["unit"].nunique(), example)
        unit.sheet.note("Units in more than one arm were left out.", gone := rows["unit"].isin(crossed))
        rows = rows[~gone]
    unit.sheet.note("Repeated rows were dropped.", repeated := rows.duplicated())
    unit.refuse(rows["unit"][~repeated].duplicated(), "comes twice, with different dates or details. Keep one row.")
    return rows[~repeated]
