"""Rows of a trial that repeat another in every cell: an export's fault, or only equal outcomes of one unit."""

import math
from collections.abc import Sequence

import pandas as pd

from liftworks.conventions import Conventions, option
from liftworks.errors import InputError
from liftworks.tables.sheets.table import Table

FEW_VALUES = 0.1  # the chance that two rows are equal, above which outcomes are prices or counts that recur


def could_matter(count: int, among: int) -> bool:
    """Whether so many rows could move a count by a tenth of its standard error."""
    return count > 0.1 * math.sqrt(among)


def settle_repeats(
    table: Table, unit: str, counted: str, conventions: Conventions, *, detailed: bool, only: Sequence[str] = ()
) -> int:
    """Drop or keep repeated rows as the user has answered, or ask. Returns how many were dropped.

    Args:
        unit: The header of the units.
        counted: A condition for the rows that add to some metric.
        detailed: Whether rows have a date or the like, by which two true ones would differ.
        only: The headers to compare, if not all. Rows may repeat an outcome with a new row number or time of export.
    """
    if (answer := conventions.answer("repeats")) == "keep":
        return 0
    others = ", ".join(table.names[header] for header in only or table.names if header != unit)
    cells = table.select(unit=table.names[unit], rest=f"hash({others})", counted=counted)
    rows = f"(SELECT row, unit, rest, hash(unit, '....' || unit, rest) AS key FROM {cells} WHERE counted)"
    if not len(keys := table.repeated(f"SELECT key FROM {rows}")):
        return 0
    if (only or not (detailed or answer)) and _by_chance(table, rows, habits=bool(only)):
        return 0
    table.add("twice", pd.DataFrame({"key": keys}))
    table.run(
        f"CREATE OR REPLACE TABLE repeats AS SELECT row FROM {rows} WHERE key IN (FROM twice) "
        "QUALIFY row > min(row) OVER (PARTITION BY key)"
    )
    if answer == "drop":
        table.delete("FROM repeats")
        return table.note("Repeated rows were dropped.", "FROM repeats")
    count, first = table.one("SELECT count(*), min(row) FROM repeats")
    if could_matter(count, table.one(f"SELECT count(*) FROM {rows}")[0]):
        raise InputError(
            f"{table.sheet.path}: {count:,} rows, such as row {first:,}, repeat an earlier one in "
            f"{'their unit and outcomes' if only else 'every cell'}. If the export holds them twice, give "
            f"{option('repeats', 'drop')}. If each is a true outcome, give {option('repeats', 'keep')}."
        )
    table.note("These rows repeat an earlier one. They are too few to matter, and were kept.", "FROM repeats")
    return 0


def _by_chance(table: Table, rows: str, *, habits: bool) -> bool:
    """Whether two rows of one unit are equal not much oftener than any two rows are.

    With `habits`, a unit may often spend the same again, and only most of its rows being equal is suspect.
    """

    def pairs(of: str) -> float:
        return table.one(f"SELECT sum(n * (n - 1.0)) FROM (SELECT count(*) AS n FROM {rows} GROUP BY {of})")[0]

    within, equal, chance = pairs("unit"), pairs("key"), pairs("rest") / pairs("()")
    if habits:
        return chance > FEW_VALUES or equal < within * (1 + chance) / 2
    return equal < min(10 * within * chance + 6, within * (1 + chance) / 2)
