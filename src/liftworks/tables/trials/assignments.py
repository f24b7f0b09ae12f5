"""Which unit is in which arm of a trial, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from liftworks.tables.cells.labels import parse_text
from liftworks.tables.cells.short_cuts import ids_of
from liftworks.tables.conventions import Conventions
from liftworks.tables.market import schemas
from liftworks.tables.sheets.headers import Matched, Schema, find_column, match_columns
from liftworks.tables.sheets.sheet import Column, Finding, Sheet
from liftworks.tables.trials.id_keys import are_distinct, keys_of
from liftworks.tables.trials.long_tables import LongTable
from liftworks.tables.trials.trial_table import ARM_HEADERS, UNIT_HEADERS

_DATES = schemas.CAMPAIGNS.synonyms
_SCHEMA = Schema(
    {"shop_id": [], "unit_id": UNIT_HEADERS, "arm": ARM_HEADERS, "start": _DATES["start"], "end": _DATES["end"]}
)


@dataclass(frozen=True)
class Assignment:
    """`rows` is indexed by unit. It has `arm`, `start` and `end` (missing if not given), and any others wanted."""

    path: Path
    rows: pd.DataFrame
    findings: list[Finding]


def read_assignment(
    path: Path, others: Sequence[str] = (), arm_header: str = "", conventions: Conventions | None = None
) -> Assignment:
    """Of `others`, the columns that the file has are read as text."""
    table, pieces = LongTable(path, _SCHEMA.keys, conventions), []
    for sheet in table:
        columns = match_columns(sheet, _SCHEMA, {"arm": arm_header} if arm_header else {})
        columns.require(unit := "shop_id" if "shop_id" in columns or "unit_id" not in columns else "unit_id", "arm")
        pieces.append(_rows(table, columns, unit, others))
    rows = pd.concat(pieces)
    pieces.clear()

    headers = {name: columns[ours].header for name, ours in [("unit", unit), ("start", "start")]}
    whole = Sheet(path, rows[list(headers)].rename(columns=headers))
    if rows["start"].notna().any():
        whole.column(headers["start"]).required(rows["start"], "a date")
    if not are_distinct(keys_of(rows["unit"])):
        rows = _once_each(rows, whole.column(headers["unit"]))
    table.keep_notes(whole)
    return Assignment(path, rows.set_index("unit"), table.findings("assignment"))


def _rows(table: LongTable, columns: Matched, unit: str, others: Sequence[str]) -> pd.DataFrame:
    sheet, arm, start, end = columns.sheet, columns["arm"], columns["start"], columns["end"]
    rows = pd.DataFrame(
        {
            **{name: parse_text(sheet.column(header)) for name in others if (header := find_column(sheet, name))},
            "unit": columns[unit].required(ids_of(columns[unit]), "a unit's id"),
            "arm": arm.required(parse_text(arm), "an arm"),
            "start": table.days(start, end.header),
            "end": table.days(end, start.header),
        }
    )
    end.refuse(rows["end"] < rows["start"], "is before the trial's start. Correct one of the dates.")
    return rows


def _once_each(rows: pd.DataFrame, unit: Column) -> pd.DataFrame:
    in_two_arms = rows["arm"] != rows.groupby("unit")["arm"].transform("first")
    unit.refuse(in_two_arms, "is in two arms. A unit may be in only one: correct or remove its rows.")
    unit.sheet.note("Repeated rows were dropped.", repeated := rows.duplicated())
    unit.refuse(rows["unit"][~repeated].duplicated(), "comes twice, with different dates or details. Keep one row.")
    return rows[~repeated]
