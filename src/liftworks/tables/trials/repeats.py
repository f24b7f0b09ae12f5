"""Rows of a trial that repeat another in every cell: an export's fault, or only equal outcomes of one unit."""

import math

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.conventions import Conventions, option
from liftworks.tables.sheets.table import Table


def could_matter(count: int, among: int) -> bool:
    """Whether so many rows could move a count by a tenth of its standard error."""
    return count > 0.1 * math.sqrt(among)


def settle_repeats(table: Table, unit: str, counted: str, conventions: Conventions, *, detailed: bool) -> int:
    """Drop or keep repeated rows as the user has answered, or ask. Returns how many were dropped.

    Args:
        unit: The header of the units.
        counted: A condition for the rows that add to some metric.
        detailed: Whether rows have a date or the like, by which two true ones would differ.
    """
    if (answer := conventions.answer("repeats")) == "keep":
        return 0
    others = ", ".join(name for header, name in table.names.items() if header != unit)
    cells = table.select(unit=table.names[unit], rest=f"hash({others})", counted=counted)
    rows = f"(SELECT row, unit, rest, hash(unit, '....' || unit, rest) AS key FROM {cells} WHERE counted)"
    if not len(keys := table.repeated(f"SELECT key FROM {rows}")):
        return 0
    table.add("twice", pd.DataFrame({"key": keys}))
    table.run(
        f"CREATE OR REPLACE TABLE repeats AS SELECT row FROM {rows} WHERE key IN (FROM twice) "
        "QUALIFY row > min(row) OVER (PARTITION BY key)"
    )
    if answer == "drop":
        count = table.note("Repeated rows were dropped.", "FROM repeats")
        table.delete("FROM repeats")
        return count
    (count, first), (among,) = (
        table.one("SELECT count(*), min(row) FROM repeats"),
        table.one(f"SELECT count(*) FROM {rows}"),
    )
    if not detailed and _by_chance(table, rows):
        return 0
    if could_matter(count, among):
        raise InputError(
            f"{table.sheet.path}: {count:,} rows, such as row {first:,}, repeat an earlier one in every cell. If the "
            f"export holds them twice, give {option('repeats', 'drop')}. If each is a true outcome, give "
            f"{option('repeats', 'keep')}."
        )
    table.note("These rows repeat an earlier one. They are too few to matter, and were kept.", "FROM repeats")
    return 0


def _by_chance(table: Table, rows: str) -> bool:
    """Whether two rows of one unit are equal not much oftener than any two rows are."""

    def pairs(of: str) -> float:
        return table.one(f"SELECT sum(n * (n - 1.0)) FROM (SELECT count(*) AS n FROM {rows} GROUP BY {of})")[0]

    within, equal = pairs("unit"), pairs("key")
    expected = within * pairs("rest") / pairs("()")
    return equal < min(10 * expected + 6, (within + expected) / 2)
