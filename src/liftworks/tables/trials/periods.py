"""Which rows of a table of outcomes are from before the trial."""

import re
from collections.abc import Collection
from functools import partial

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.labels import parse_text, some_of
from liftworks.tables.conventions import Conventions, option
from liftworks.tables.sheets.headers import header_key
from liftworks.tables.sheets.sheet import Column
from liftworks.tables.sheets.table import Table

_HEADER = re.compile(r".*(period|phase|prepost|beforeafter).*|stage|timeframe|window|(is)?(pre|post|before|after)")
_STAGE = "(test|trial|experiment|treatment|campaign|launch|intervention)"
_BEFORE = re.compile(rf"(before|pre|prior|baseline|historical|vorher|avant|antes){_STAGE}?(period|phase)?")
_AFTER = re.compile(rf"((after|post|during|in|nachher|apres|despues){_STAGE}?|{_STAGE})(period|phase)?")
_NONE = "none"


def find_period(table: Table, unused: Collection[str]) -> str | None:
    """The column that is called a period, or else one whose values say before and after."""
    for header in unused:
        if _HEADER.fullmatch(header_key(header)) and 1 < _distinct(table, header) <= _most_values(header):
            return header
    for header in unused:
        first = table.sheet.cells[header].dropna()
        likely = len(first) and _meaning(str(first.iloc[0])) is not None and _distinct(table, header) <= 8
        if likely and {True} <= {*map(_meaning, parse_text(sql.distinct(table, header)).dropna())} <= {True, False}:
            return header
    return next((header for header in unused if header_key(header) == "period"), None)


def before_of(table: Table, header: str, conventions: Conventions) -> str | None:
    """An expression that is true of the rows from before the trial. None if the column does not divide them."""
    names = parse_text(sql.distinct(table, header)).dropna().unique().tolist()
    given = conventions.all_of("before")
    if unknown := [name for name in given if name not in (*names, _NONE)]:
        raise InputError(f"--answer names the period {unknown[0]!r}, and column {header!r} has {some_of(names)}.")
    meanings = {name: name in given if given else _meaning(name) for name in names}
    if len(names) > 1 and not any(meanings.values()) and not given:
        raise InputError(
            f"{table.sheet.path}: column {header!r} has the periods {some_of(names)}, and does not say which came "
            f"before the trial. Name each that did, as {option('before', min(names))}, or give "
            f"{option('before', _NONE)} if all rows are from the trial."
        )
    return sql.parsed(table, header, partial(_flags, meanings=meanings), "BOOL") if any(meanings.values()) else None


def _most_values(header: str) -> float:
    """Other columns, such as a trial_period_days, only mention one."""
    return float("inf") if header_key(header) in ("period", "phase", "timeperiod") else 3


def _distinct(table: Table, header: str) -> int:
    return table.one(f"SELECT approx_count_distinct({table.names[header]}) FROM cells")[0]


def _meaning(name: str) -> bool | None:
    key = header_key(name)
    return True if _BEFORE.fullmatch(key) else False if _AFTER.fullmatch(key) else None


def _flags(column: Column, meanings: dict[str, bool | None]) -> pd.Series:
    flags = parse_text(column).map(meanings).astype("boolean")
    column.refuse(
        flags.isna(), "is not a period. Write before or after, or name the earlier ones with --answer before=."
    )
    return flags
