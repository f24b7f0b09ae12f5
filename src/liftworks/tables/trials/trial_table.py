"""A table of a trial's outcomes: an arm and some numbers on each row, and any number of rows for a unit."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.conventions import Conventions, option
from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.amounts import parse_numbers
from liftworks.tables.cells.labels import parse_flags, parse_ids
from liftworks.tables.layout import files_of, is_simulated
from liftworks.tables.sheets.formats import require_rows
from liftworks.tables.sheets.headers import MatchedColumns, find_column, header_key
from liftworks.tables.sheets.sheet import Column, Finding
from liftworks.tables.sheets.table import ROWS_NAMED, Table, read_table
from liftworks.tables.trials.outcomes import check_sums, refuse_placeholders, yes_no_columns
from liftworks.tables.trials.periods import before_of, find_date, find_period
from liftworks.tables.trials.repeats import could_matter
from liftworks.tables.trials.unit_column import UNIT_HEADERS, randomised_column
from liftworks.tables.trials.units import ARM, Progress, Units, UnitSums, labels_of

TABLE, UNIT, PERIOD = "trial", "unit", "period"
ARM_HEADERS = (ARM, "variant", "group")

_SYNONYMS = {UNIT: UNIT_HEADERS, ARM: ARM_HEADERS, "displays": ("displays", "impressions")}
# Not conversions, which attribution models split into fractions.
_COUNTS = {"displays", "visits", "clicks", "orders", "triggered_orders", "non_target_clicks"}
_GROUPED = r"\d+|[1-9]\d{0,2}(?:[.,]\d{3})+"


@dataclass(frozen=True)
class WantedColumns:
    """What to read from a table.

    Attributes:
        required, optional: Columns of numbers.
        headers: The user's headers for `arm`, `unit`, `period` or any of those.
        empty_is_zero: If false, an empty cell makes its unit's sum unknown. If None, the user has not said.
        in_ratios: The columns that a ratio reads, in which every yes counts.
    """

    required: Collection[str] = ()
    optional: Collection[str] = ()
    segments: Sequence[str] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    empty_is_zero: bool | None = None
    in_ratios: Collection[str] = ()

    @property
    def keys(self) -> set[str]:
        names = (*ARM_HEADERS, *UNIT_HEADERS, *self.required, *self.optional, *self.segments, *self.headers.values())
        return set(map(header_key, names))


def read_units(path: Path, wanted: WantedColumns, conventions: Conventions) -> Units:
    with read_table(files_of(path, "outcomes", conventions), wanted.keys, conventions, ROWS_NAMED) as table:
        require_rows(table.sheet)
        headers = _headers(table, wanted)
        # A total lacks the arm or the unit, which tells it from a shop called Total.
        unlabelled = " OR ".join(f"{table.names[headers[name]]} IS NULL" for name in (ARM, UNIT) if name in headers)
        count = table.rows - table.drop_totals(MatchedColumns(table.sheet, headers), ARM, unlabelled)
        labels = {name: labels_of(table, headers[name], name) for name in (ARM, *wanted.segments)}
        table.require(headers[ARM], labels[ARM][0], "an arm")
        names = [name for name in (*wanted.required, *wanted.optional) if name in headers]
        values = {
            name: sql.numbers(table, headers[name], partial(_numbers, is_count=name in _COUNTS)) for name in names
        }
        unit, before = _unit_and_period(table, headers, wanted, labels[ARM][0], conventions)

        means = {name: values[name] for name in wanted.required if name not in wanted.in_ratios}
        yes_no = yes_no_columns(table, means) if conventions.answer("yeses") != "count" else frozenset()
        refuse_placeholders(table, {headers[name]: value for name, value in means.items()})
        if UNIT in headers and (summed := {headers[name]: values[name] for name in names if name not in yes_no}):
            keys, averaged = (
                [headers[name] for name in (UNIT, PERIOD) if name in headers],
                [headers[name] for name in means],
            )
            count -= check_sums(table, keys, summed, averaged, _unused(table, headers), conventions)
        # Some exports put every unit in the control before the trial.
        if table.one(
            f"SELECT count(DISTINCT arm) = 1 FROM {table.select(arm=labels[ARM][0], before=before)} WHERE before"
        )[0]:
            labels[ARM] = f"if({before}, NULL, {labels[ARM][0]})", labels[ARM][1]

        empty = "0" if wanted.empty_is_zero else "'nan'"
        columns = {f"v{at}": f"coalesce({value}, {empty})" for at, value in enumerate(values.values())}
        columns |= {f"l{at}": places for at, (places, _) in enumerate(labels.values())}
        rows = table.select(unit=unit, before=before, **columns)
        tally = UnitSums(table, rows, {name: found for name, (_, found) in labels.items()}, names)
        arms, sums = tally.label(ARM), tally.sums()
        for name, value in values.items():
            if wanted.empty_is_zero or any(np.isnan(each.get(name, 0)).any() for each in sums):
                empties = f"FROM {table.select(value=value, before=before)} WHERE value IS NULL"
                _settle_empty_cells(table, headers[name], empties, wanted.empty_is_zero)
            if name in yes_no and (sums[0][name] > 1).any():
                table.sheet.note(
                    f"{headers[name]!r} says yes or no, so a unit counts once however many of its rows say yes. To "
                    f"count them all, give {option('yeses', 'count')}."
                )
        findings = [_unit_finding(headers, count, len(arms)), *table.sheet.findings(TABLE)]
        segments = {name: tally.label(name) for name in wanted.segments}
        ids = {place: name if UNIT in headers else f"row {name}" for place, name in tally.notable_ids(*sums).items()}
        units = Units(arms, *sums, segments, findings, simulated=is_simulated(path), ids=ids, yes_no=yes_no)
        units = replace(units, progress=_progress(table, headers, before))
        return (_with_before(units, tally) if tally.has_before else units).only(~arms.isna())


def _unit_and_period(
    table: Table, headers: dict[str, str], wanted: WantedColumns, arm: str, conventions: Conventions
) -> tuple[str, str]:
    """Expressions for each row's unit, and for whether it is from before the trial. Their columns join `headers`."""
    if conventions.answer("rows"):
        headers.pop(UNIT, None)
    elif UNIT not in wanted.headers and (
        found := randomised_column(table, arm, headers.get(UNIT), _unused(table, headers))
    ):
        headers[UNIT] = found
    if PERIOD not in wanted.headers and (period := find_period(table, _unused(table, headers), headers.get(UNIT))):
        headers[PERIOD] = period
    if before := before_of(table, headers[PERIOD], conventions) if PERIOD in headers else None:
        table.require(headers[PERIOD], before, "a period")
    if UNIT in headers:
        table.require(headers[UNIT], unit := sql.ids(table, headers[UNIT], parse_ids), "a unit's id")
        return unit, before or "false"
    if before:
        raise InputError(
            f"{table.sheet.path} has a period column and none for the unit, so before and after cannot be paired. "
            "Name the column of shops or users with --unit."
        )
    return "row", "false"


def _progress(table: Table, headers: Mapping[str, str], before: str) -> Progress | None:
    """A date is only a hint here, so one that cannot be read is no reason to stop."""
    if header := find_date(_unused(table, headers)):
        with suppress(InputError):
            days = table.select(day=sql.days(table, header), before=before)
            first, last = table.one(f"SELECT min(day), max(day) FROM {days} WHERE NOT before")
            return first and Progress.if_fresh(first, last)
    return None


def _unused(table: Table, headers: Mapping[str, str]) -> list[str]:
    return [header for header in table.names if header not in headers.values()]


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


def _headers(table: Table, wanted: WantedColumns) -> dict[str, str]:
    sheet = table.sheet
    headers: dict[str, str] = {}
    for name in dict.fromkeys(
        [ARM, UNIT, *[PERIOD] * (PERIOD in wanted.headers), *wanted.required, *wanted.optional, *wanted.segments]
    ):
        words = [wanted.headers[name]] if name in wanted.headers else _SYNONYMS.get(name, [name])
        taken = headers.values() if name == UNIT and name not in wanted.headers else ()
        if found := [header for word in words if (header := find_column(sheet, word)) and header not in taken]:
            headers[name] = found[0]
        elif name in (ARM, *wanted.required, *wanted.segments) or wanted.headers.get(name):
            MatchedColumns(sheet, {}).require(words[0])
    return headers


def _settle_empty_cells(table: Table, header: str, rows: str, as_zero: bool | None) -> None:
    where = f"Empty cells in {header!r}"
    if as_zero:
        table.note(f"{where} were counted as zero.", rows)
        return
    count, first = table.one(f"SELECT count(*), min(row) {rows} AND NOT before")
    if as_zero is None and could_matter(count, table.rows):
        raise InputError(
            f"{table.sheet.path}: column {header!r} has {count:,} empty cells, such as in row {first:,}. If empty "
            "means none, as for users who bought nothing, give --empty zero. If the values are missing, give --empty "
            "unknown, which leaves their units out."
        )
    table.note(f"{where}: their units were left out of the metrics that need it.", f"{rows} AND NOT before")
    table.note(f"{where} before the trial: their units' before period is unknown.", f"{rows} AND before")


def _unit_finding(headers: Mapping[str, str], rows: int, units: int) -> Finding:
    if UNIT in headers:
        return Finding(TABLE, f"{rows:,} rows were summed to {units:,} units by {headers[UNIT]!r}.", 1)
    return Finding(TABLE, "Each row was taken as one unit. If rows share a shop or a user, name it with --unit.", 1)


def _with_before(units: Units, tally: UnitSums) -> Units:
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
    # Where every unit has four rows before and two after, they are weeks or the like, and the periods differ in length.
    rows = [tally.rows(before=each)[~absent] for each, absent in [(False, no_after), (True, no_before)]]
    scale = rows[0][0] / rows[1][0] if all(each.min() == each.max() for each in rows) else 1
    if scale == 1 and not no_before.any():
        return units
    before = {name: np.where(no_before, np.nan, sums * np.float64(scale)) for name, sums in units.before.items()}
    return replace(units, before=before)
