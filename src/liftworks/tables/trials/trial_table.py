"""A table of a trial's outcomes: an arm and some numbers on each row, and any number of rows for a unit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from liftworks.errors import InputError
from liftworks.tables.cells.labels import parse_text, plainly_spelt
from liftworks.tables.cells.short_cuts import ids_of, labels_of
from liftworks.tables.conventions import Conventions
from liftworks.tables.layout import SIMULATED
from liftworks.tables.sheets.headers import Matched, find_column, header_key
from liftworks.tables.sheets.sheet import Column, Finding, Sheet
from liftworks.tables.trials.long_tables import LongTable, without_unlabelled_totals
from liftworks.tables.trials.units import ARM, Tally, Units

TABLE, UNIT, PERIOD = "trial", "unit", "period"
UNIT_HEADERS = (
    *("unit_id", "shop_id", "store_id", "user_id", "customer_id", "visitor_id"),
    *("unit", "shop", "store", "user", "customer", "merchant_id", "restaurant_id", "seller_id", "id"),
)
ARM_HEADERS = (ARM, "variant", "group")

_SYNONYMS = {UNIT: UNIT_HEADERS, ARM: ARM_HEADERS, "displays": ("displays", "impressions")}
# Not conversions, which attribution models split into fractions.
_COUNTS = {"displays", "visits", "clicks", "orders", "triggered_orders", "non_target_clicks"}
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


def read_units(path: Path, wanted: Wanted, conventions: Conventions | None = None) -> Units:
    table, tally = LongTable(path, wanted.keys, conventions), Tally(path)
    headers: dict[str, str] = {}
    has_empty_cells = False
    for sheet in table:
        headers = headers or _headers(sheet, wanted)
        columns = without_unlabelled_totals(Matched(sheet, headers), ARM, UNIT)
        ids = columns[UNIT].required(plainly_spelt(ids_of(columns[UNIT])), "a unit's id") if UNIT in columns else None
        labels = {name: labels_of(columns[name]) for name in (ARM, *wanted.segments)}
        columns[ARM].required(labels[ARM], "an arm")
        before = _is_before(columns[PERIOD]) if PERIOD in columns else np.zeros(len(labels[ARM]), dtype=bool)
        values = {
            name: (table.counts if name in _COUNTS else table.numbers_or_flags)(columns[name])
            for name in (*wanted.required, *wanted.optional)
            if name in columns
        }
        for name, numbers in values.items():
            if (empty := np.isnan(numbers)).any():
                has_empty_cells = True
                _note_empty_cells(columns[name], empty, before, wanted.empty_is_zero)
                values[name] = np.where(empty, 0, numbers) if wanted.empty_is_zero else numbers
        tally.add(ids, labels, values, before)

    tally.close()
    units = Units(
        tally.label(ARM),
        *tally.sums(),
        segments={name: tally.label(name) for name in wanted.segments},
        findings=[_unit_finding(headers, table.rows, tally.size), *table.findings(TABLE)],
        simulated=(path.parent / SIMULATED).is_file(),
    )
    if has_empty_cells and not wanted.empty_is_zero:
        units.warnings.append("Some cells are empty, as the findings list. If empty means zero, use --empty zero.")
    return _with_absences(units, tally, path) if units.before else units


def _headers(sheet: Sheet, wanted: Wanted) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name in dict.fromkeys([ARM, UNIT, PERIOD, *wanted.required, *wanted.optional, *wanted.segments]):
        words = [wanted.headers[name]] if name in wanted.headers else _SYNONYMS.get(name, [name])
        taken = headers.values() if name in (UNIT, PERIOD) and name not in wanted.headers else ()
        if found := [header for word in words if (header := find_column(sheet, word)) and header not in taken]:
            headers[name] = found[0]
        elif name in (ARM, *wanted.required, *wanted.segments, *wanted.headers):
            Matched(sheet, {}).require(words[0])
    if PERIOD in headers and PERIOD not in wanted.headers and not _names_periods(sheet.column(headers[PERIOD])):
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


def _is_before(column: Column) -> np.ndarray:
    flags = column.per_value(lambda some: parse_text(some).str.lower().map(_IS_BEFORE).astype("boolean"))
    column.refuse(flags.isna(), "is not a period. Write before or after.")
    return flags.to_numpy(dtype=bool)


def _note_empty_cells(column: Column, empty: np.ndarray, before: np.ndarray, as_zero: bool) -> None:
    rows, where = column.cells.index, f"Empty cells in {column.header!r}"
    if as_zero:
        column.sheet.note(f"{where} were counted as zero.", rows[empty])
        return
    column.sheet.note(f"{where}: their units were left out of the metrics that need it.", rows[empty & ~before])
    column.sheet.note(f"{where} before the trial: their units' before period is unknown.", rows[empty & before])


def _unit_finding(headers: Mapping[str, str], rows: int, units: int) -> Finding:
    if UNIT in headers:
        return Finding(TABLE, f"{rows:,} rows were summed to {units:,} units by {headers[UNIT]!r}.", 1)
    return Finding(TABLE, "Each row was taken as one unit. If rows share a shop or a user, name it with --unit.", 1)


def _with_absences(units: Units, tally: Tally, path: Path) -> Units:
    """No rows in the trial are no sales. No rows before it may be a gap in the export, and are not taken for zero."""
    no_after, no_before = ~tally.present(before=False), ~tally.present(before=True)
    if no_after.all():
        raise InputError(f"{path} has only rows from before the trial. Add those whose period is after.")
    fates = [(no_after, "in the trial, and count as zero"), (no_before, "before the trial, so that period is unknown")]
    for absent, fate in fates:
        if absent.any():
            message = f"Units such as {tally.ids(absent).min()!r} have no rows {fate}."
            units.findings.append(Finding(TABLE, message, int(absent.sum())))
    if not no_before.any():
        return units
    return replace(units, before={name: np.where(no_before, np.nan, sums) for name, sums in units.before.items()})
