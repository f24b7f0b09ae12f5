"""Which rows of a table of outcomes are from before the trial, and which column dates them."""

import re
from collections.abc import Collection
from functools import partial

import pandas as pd

from liftworks.conventions import Conventions, option
from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.labels import parse_text, some_of
from liftworks.tables.sheets.headers import header_key
from liftworks.tables.sheets.sheet import Column
from liftworks.tables.sheets.table import Table
from liftworks.tables.trials.unit_column import MAX_COLUMNS

ROWS_SAMPLED = 500_000

_STAGE = "(test|trial|exp|experiment|treatment|campaign|launch|intervention)"
_BEFORE = re.compile(rf"(before|pre|prior|baseline|historical|vor(her)?|avant|antes){_STAGE}?(period|phase)?")
_DURING = re.compile(rf"((during|in){_STAGE}?|{_STAGE}|live)(period|phase)?")
_AFTER = re.compile(rf"(after|post|followup|nach(her)?|apres|despues){_STAGE}?(period|phase)?")
# Headers, each with the most values at which such a column may well part before from after.
_HEADERS = {
    r"(time)?period|phase": float("inf"),
    rf".*(period|phase|prepost|beforeafter|stage).*|timeframe|window|(is)?(pre|post|before|after){_STAGE}?": 3,
    r"t|time(point)?|wave|round|week|month|quarter|year|zeitraum|periode|periodo": 2,
}
_DATE = re.compile(r".*(date|time|timestamp)(utc|ms|local|micros)?|day|ts|dt|.*ed(at|on)")
_NOT_OF_THE_ROW = re.compile(r"birth|signup|regist|join|first|export|load|updat|insert|expir")
_NONE = "none"


def find_date(headers: Collection[str]) -> str | None:
    keys = {header: header_key(header) for header in headers}
    return next(
        (header for header, key in keys.items() if _DATE.fullmatch(key) and not _NOT_OF_THE_ROW.search(key)), None
    )


def find_period(table: Table, unused: Collection[str], unit: str | None) -> str | None:
    """A column with a word for before, or else one whose header says that it may part before from after."""
    doubtful = None
    for header in list(unused)[:MAX_COLUMNS]:
        name = table.names[header]
        (count,) = table.one(f"SELECT approx_count_distinct({name}) FROM cells")
        most = next((most for pattern, most in _HEADERS.items() if re.fullmatch(pattern, header_key(header))), 0)
        says_before = count <= 60 and any(map(_is_before, _names(table, header)))
        if says_before and (most or _varies(table, name, unit)):
            return header
        if not doubtful and 1 < count <= most and (_varies(table, name, unit) if unit else most > 3):
            doubtful = header
    return doubtful


def before_of(table: Table, header: str, conventions: Conventions) -> str | None:
    """An expression that is true of the rows from before the trial. None if the column does not divide them."""
    names, given = _names(table, header), conventions.all_of("before")
    if unknown := [name for name in given if name not in (*names, _NONE)]:
        raise InputError(f"--answer names the period {unknown[0]!r}, and column {header!r} has {some_of(names)}.")
    earlier = [name for name in names if (name in given if given else _is_before(name))]
    if len(names) > 1 and not earlier and not given:
        raise InputError(
            f"{table.sheet.path}: column {header!r} has the periods {some_of(names)}, and does not say which came "
            f"before the trial. Name each that did, as {option('before', min(names))}, or give "
            f"{option('before', _NONE)} if all rows are from the trial."
        )
    if not earlier:
        return None
    during, after = ([name for name in names if each.fullmatch(header_key(name))] for each in (_DURING, _AFTER))
    if during and after:
        late = sql.parsed(table, header, lambda column: parse_text(column).isin(after), "BOOL")
        table.note("Rows from after the trial were left out.", rows := f"FROM {table.select(late=late)} WHERE late")
        table.delete(f"SELECT row {rows}")
    known = names if given else [*earlier, *during, *after]
    return sql.parsed(table, header, partial(_flags, earlier=earlier, known=known), "BOOL")


def _names(table: Table, header: str) -> list[str]:
    return parse_text(sql.distinct(table, header)).dropna().unique().tolist()


def _is_before(name: str) -> bool:
    return bool(_BEFORE.fullmatch(header_key(name)))


def _varies(table: Table, name: str, unit: str | None) -> bool:
    """Within units, as a period does and a unit's own trait does not."""
    if unit is None:
        return True
    sampled = f"hash({table.names[unit]}) % {1 + table.rows // ROWS_SAMPLED} = 0"
    each = f"SELECT min({name}) <> max({name}) AS varies FROM cells WHERE {sampled} GROUP BY {table.names[unit]}"
    return (table.one(f"SELECT avg(varies::INT) FROM ({each})")[0] or 0) > 0.1


def _flags(column: Column, earlier: list[str], known: list[str]) -> pd.Series:
    names = parse_text(column)
    remedy = f"Write before or after, or name each earlier one, as {option('before', earlier[0])}."
    column.refuse(~names.isin(known), f"is not a period. {remedy}")
    return names.isin(earlier)
