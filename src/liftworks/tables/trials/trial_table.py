"""A table of a trial's outcomes: an arm and some numbers on each row, and any number of rows for a unit."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.amounts import parse_numbers
from liftworks.tables.cells.labels import parse_flags, parse_ids, parse_text
from liftworks.tables.conventions import Conventions
from liftworks.tables.layout import files_of, is_simulated
from liftworks.tables.sheets.formats import require_rows
from liftworks.tables.sheets.headers import Matched, find_column, header_key
from liftworks.tables.sheets.sheet import Column, Finding
from liftworks.tables.sheets.table import ROWS_NAMED, Table, read_table
from liftworks.tables.trials.units import ARM, Tally, Units, labels_of

TABLE, UNIT, PERIOD = "trial", "unit", "period"
UNIT_HEADERS = (
    *("unit_id", "shop_id", "store_id", "user_id", "customer_id", "visitor_id"),
    *("unit", "shop", "store", "user", "customer", "merchant_id", "restaurant_id", "seller_id", "id"),
)
ARM_HEADERS = (ARM, "variant", "group")

_SYNONYMS = {UNIT: UNIT_HEADERS, ARM: ARM_HEADERS, "displays": ("displays", "impressions")}
# Not conversions, which attribution models split into fractions.
_COUNTS = {"displays", "visits", "clicks", "orders", "triggered_orders", "non_target_clicks"}
_GROUPED = r"\d+|[1-9]\d{0,2}(?:[.,]\d{3})+"
_IS_BEFORE = {"before": True, "pre": True, "baseline": True, "after": False, "post": False, "during": False}


@dataclass(frozen=True)
class Wanted:
    """What to read from a table.

    Attributes:
        required, optional: Columns of numbers.
        headers: The user's headers for `arm`, `unit`, `period` or any of those.
        empty_is_zero: Otherwise an empty cell makes its unit's sum unknown.
    """

    required: Collection[str] = ()
    optional: Collection[str] = ()
    segments: Sequence[str] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    empty_is_zero: bool = False

    @property
    def keys(self) -> set[str]:
        names = (*ARM_HEADERS, *UNIT_HEADERS, *self.required, *self.optional, *self.segments, *self.headers.values())
        return set(map(header_key, names))


def read_units(path: Path, wanted: Wanted, conventions: Conventions) -> Units:
    with read_table(files_of(path, "outcomes", conventions), wanted.keys, conventions, ROWS_NAMED) as table:
        require_rows(table.sheet)
        headers = _headers(table, wanted)
        # A total lacks the arm or the unit, which tells it from a shop called Total.
        unlabelled = " OR ".join(f"{table.names[headers[name]]} IS NULL" for name in (ARM, UNIT) if name in headers)
        count = table.rows - table.drop_totals(Matched(table.sheet, headers), ARM, unlabelled)
        labels = {name: labels_of(table, headers[name], name) for name in (ARM, *wanted.segments)}
        names = [name for name in (*wanted.required, *wanted.optional) if name in headers]
        values = [sql.numbers(table, headers[name], partial(_numbers, is_count=name in _COUNTS)) for name in names]
        unit = sql.ids(table, headers[UNIT], parse_ids) if UNIT in headers else "row"
        before = sql.parsed(table, headers[PERIOD], _is_before, "BOOL") if PERIOD in headers else "false"
        for name, value, what in [
            (UNIT, unit, "a unit's id"),
            (ARM, labels[ARM][0], "an arm"),
            (PERIOD, before, "a period"),
        ]:
            if name in headers:
                table.require(headers[name], value, what)

        empty = "0" if wanted.empty_is_zero else "'nan'"
        columns = {f"v{at}": f"coalesce({value}, {empty})" for at, value in enumerate(values)}
        columns |= {f"l{at}": places for at, (places, _) in enumerate(labels.values())}
        rows = table.select(unit=unit, before=before, **columns)
        tally = Tally(table, rows, {name: found for name, (_, found) in labels.items()}, names)
        arms, sums = tally.label(ARM), tally.sums()
        gaps = [
            name for name in names if wanted.empty_is_zero or any(np.isnan(each.get(name, 0)).any() for each in sums)
        ]
        for name in gaps:
            empties = f"FROM {table.select(value=values[names.index(name)], before=before)} WHERE value IS NULL"
            _note_empty_cells(table, headers[name], empties, wanted.empty_is_zero)
        findings = [_unit_finding(headers, count, len(arms)), *table.sheet.findings(TABLE)]
        segments = {name: tally.label(name) for name in wanted.segments}
        units = Units(arms, sums[0], sums[1], segments, findings, simulated=is_simulated(path))
        if gaps and not wanted.empty_is_zero:
            units.warnings.append("Some cells are empty, as the findings list. If empty means zero, use --empty zero.")
        return _with_absences(units, tally) if tally.has_before else units


def _numbers(column: Column, is_count: bool) -> pd.Series:
    """Yes and no are 1 and 0. Things that are counted come whole, so the mark in 1,056 or 1.056 groups thousands."""
    try:
        return parse_numbers(column)
    except InputError:
        with suppress(InputError):
            return parse_flags(column).astype("float64")
        if not (is_count and column.cells.dtype == "str" and column.cells.str.fullmatch(_GROUPED).all()):
            raise
    column.sheet.note(f"The marks in {column.header!r} were read as grouping thousands, since it is a count.")
    return parse_numbers(column.holding(column.cells.str.replace("[.,]", "", regex=True)))


def _headers(table: Table, wanted: Wanted) -> dict[str, str]:
    sheet = table.sheet
    headers: dict[str, str] = {}
    for name in dict.fromkeys([ARM, UNIT, PERIOD, *wanted.required, *wanted.optional, *wanted.segments]):
        words = [wanted.headers[name]] if name in wanted.headers else _SYNONYMS.get(name, [name])
        taken = headers.values() if name in (UNIT, PERIOD) and name not in wanted.headers else ()
        if found := [header for word in words if (header := find_column(sheet, word)) and header not in taken]:
            headers[name] = found[0]
        elif name in (ARM, *wanted.required, *wanted.segments) or wanted.headers.get(name):
            Matched(sheet, {}).require(words[0])
    if PERIOD in headers and PERIOD not in wanted.headers and not _names_periods(sql.distinct(table, headers[PERIOD])):
        sheet.note(
            f"The column {headers.pop(PERIOD)!r} says neither before nor after, so every row counts as the trial."
        )
    if PERIOD in headers and UNIT not in headers:
        raise InputError(
            f"{sheet.path} has a period column and none for the unit, so before and after cannot be paired. "
            "Name the column of shops or users with --unit."
        )
    return headers


def _names_periods(column: Column) -> bool:
    return bool(parse_text(column).str.lower().isin(_IS_BEFORE).any())


def _is_before(column: Column) -> pd.Series:
    flags = parse_text(column).str.lower().map(_IS_BEFORE).astype("boolean")
    column.refuse(flags.isna(), "is not a period. Write before or after.")
    return flags


def _note_empty_cells(table: Table, header: str, rows: str, as_zero: bool) -> None:
    where = f"Empty cells in {header!r}"
    if as_zero:
        table.note(f"{where} were counted as zero.", rows)
        return
    table.note(f"{where}: their units were left out of the metrics that need it.", f"{rows} AND NOT before")
    table.note(f"{where} before the trial: their units' before period is unknown.", f"{rows} AND before")


def _unit_finding(headers: Mapping[str, str], rows: int, units: int) -> Finding:
    if UNIT in headers:
        return Finding(TABLE, f"{rows:,} rows were summed to {units:,} units by {headers[UNIT]!r}.", 1)
    return Finding(TABLE, "Each row was taken as one unit. If rows share a shop or a user, name it with --unit.", 1)


def _with_absences(units: Units, tally: Tally) -> Units:
    """No rows in the trial are no sales. No rows before it may be a gap in the export, and are not taken for zero."""
    no_after, no_before = ~tally.present(before=False), ~tally.present(before=True)
    if no_after.all():
        raise InputError(
            f"{tally.table.sheet.path} has only rows from before the trial. Add those whose period is after."
        )
    fates = {"after": "in the trial, and count as zero", "before": "before the trial, so that period is unknown"}
    for period, absent in [("after", no_after), ("before", no_before)]:
        if absent.any():
            message = f"Units such as {tally.ids(absent).min()!r} have no rows {fates[period]}."
            units.findings.append(Finding(TABLE, message, int(absent.sum())))
    if not no_before.any():
        return units
    return replace(units, before={name: np.where(no_before, np.nan, sums) for name, sums in units.before.items()})
