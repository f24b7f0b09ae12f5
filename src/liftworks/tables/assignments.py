"""Which unit is in which arm of a trial, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from liftworks.tables import schemas
from liftworks.tables.dates import parse_days
from liftworks.tables.formats import read_sheet, require_rows
from liftworks.tables.headers import Schema, find_column, match_columns
from liftworks.tables.labels import parse_text
from liftworks.tables.long_tables import ids_of
from liftworks.tables.sheet import Finding
from liftworks.tables.trial_table import ARM_HEADERS, UNIT_HEADERS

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


def read_assignment(path: Path, others: Sequence[str] = (), arm_header: str = "") -> Assignment:
    """Of `others`, the columns that the file has are read as text."""
    sheet = read_sheet(path, _SCHEMA.keys)
    columns = match_columns(sheet, _SCHEMA, {"arm": arm_header} if arm_header else {})
    columns.require("unit_id" if "unit_id" in columns else "shop_id", "arm")
    require_rows(sheet)
    unit, arm = columns["shop_id" if "shop_id" in columns else "unit_id"], columns["arm"]
    start, end = columns["start"], columns["end"]
    rows = pd.DataFrame(
        {
            "unit": unit.required(ids_of(unit), "a unit's id"),
            "arm": arm.required(parse_text(arm), "an arm"),
            "start": parse_days(start, beside=end),
            "end": parse_days(end, beside=start),
            **{name: parse_text(sheet.column(header)) for name in others if (header := find_column(sheet, name))},
        }
    )
    if rows["start"].notna().any():
        start.required(rows["start"], "a date")
    end.refuse(rows["end"] < rows["start"], "is before the trial's start. Correct one of the dates.")

    if not rows["unit"].is_unique:
        in_two_arms = rows["arm"] != rows.groupby("unit")["arm"].transform("first")
        unit.refuse(in_two_arms, "is in two arms. A unit may be in only one: correct or remove its rows.")
        sheet.note("Repeated rows were dropped.", rows.duplicated())
        rows = rows.drop_duplicates()
        unit.refuse(rows["unit"].duplicated(), "comes twice, with different dates or details. Keep one row.")
    return Assignment(path, rows.set_index("unit").sort_index(), sheet.findings("assignment"))
