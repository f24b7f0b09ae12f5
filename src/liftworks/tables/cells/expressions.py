"""A column of a `Table` as an SQL expression of typed values.

DuckDB converts the plain cells. The distinct others go through the parsers of this package, and are looked up.
"""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from liftworks.tables.cells.amounts import parse_money, parse_numbers
from liftworks.tables.cells.dates import TIME, parse_days
from liftworks.tables.cells.labels import GUESTS, parse_text
from liftworks.tables.cells.similar_ids import merge_lookalike_ids
from liftworks.tables.sheets.sheet import Column
from liftworks.tables.sheets.store import INTEGERS, quoted
from liftworks.tables.sheets.table import Table

Parser = Callable[[Column], pd.Series]


def distinct(table: Table, header: str, key: str = "", where: str = "true") -> Column:
    """Each value of `key`, which is the cell itself unless given, at its first row."""
    key = key or table.names[header]
    found = table.frame(
        f"SELECT {key} AS key, min(row) AS row FROM cells WHERE {table.names[header]} IS NOT NULL AND ({where}) "
        "GROUP BY key ORDER BY row"
    )
    return replace(table.sheet, cells=found.set_index("row").set_axis([header], axis=1), notes=[]).column(header)


def looked_up(table: Table, cells: Column, parse: Parser, key: str = "") -> str:
    """For the values of `distinct`. The parser's findings are spread over all the rows that have those values."""
    key, values = key or table.names[cells.header], parse(cells)
    for message, rows, _ in cells.sheet.notes:
        if rows:
            table.add("noted", cells.cells.loc[list(rows)].to_frame("key"))
            table.note(message, f"FROM cells WHERE {key} IN (SELECT key FROM noted)")
        else:
            table.sheet.note(message)
    return table.lookup(key, cells.cells, values)


def parsed(table: Table, header: str, parse: Parser, kind: str) -> str:
    """For a column of few values, to the SQL type `kind`."""
    return f"{looked_up(table, distinct(table, header), parse)}::{kind}"


def numbers(table: Table, header: str | None, parse: Parser = parse_numbers) -> str:
    plain = {"VARCHAR": r"regexp_full_match({0}, '-?\d{{1,15}}(\.\d\d?|\.\d{{4,}})?|-?0\.\d+')"}
    plain |= dict.fromkeys(["DOUBLE", *INTEGERS], "isfinite({0})")
    return _unless_plain(table, header, parse, plain, "{0}::DOUBLE", "DOUBLE")


def cents(table: Table, header: str | None) -> str:
    plain = {"VARCHAR": r"regexp_full_match({0}, '-?\d{{1,12}}(\.\d\d?)?')"}
    plain |= dict.fromkeys(["DOUBLE", *INTEGERS], "abs({0}) < 1e12 AND round({0}, 2) = {0}")
    return _unless_plain(table, header, parse_money, plain, "({0}::DOUBLE * 100)::BIGINT", "BIGINT")


def ids(table: Table, header: str | None, parse: Parser) -> str:
    """Those that differ only in how an accent or a space is stored get one spelling."""

    def alike(column: Column) -> pd.Series:
        return merge_lookalike_ids(column.sheet, parse(column))

    words = ", ".join(map(quoted, sorted(GUESTS | {"na"})))
    # ASCII with nothing to trim or unwrap, that is not like 17.0, 1.2E+15 or a placeholder. A pattern would be slower.
    text = "strlen({0}) = length({0}) AND ascii({0}) > 32 AND ascii({0}) <> 61 AND NOT contains({0}, ' ')"
    text += "".join(f" AND NOT suffix({{0}}, {quoted(end)})" for end in ("\t", "\r", "\n", ".0"))
    text += f" AND NOT contains({{0}}, '+') AND if(strlen({{0}}) > 9, true, lower({{0}}) NOT IN ({words}))"
    plain = {"VARCHAR": text} | dict.fromkeys(INTEGERS, "true")
    return _unless_plain(table, header, alike, plain, "{0}::VARCHAR", "VARCHAR")


def key_of(text: str) -> str:
    """64 bits for an id, which two of ten million share by a chance of three in a million.

    DuckDB's hash alone gives many padded numbers one value, so the text is also hashed at another alignment.
    """
    return f"hash({text}, '....' || {text})"


def labels(table: Table, header: str) -> tuple[str, list[str]]:
    """Each row's place among the column's distinct names, and those names."""
    cells = distinct(table, header)
    codes, names = pd.factorize(parse_text(cells), sort=True)
    places = pd.Series(codes, index=cells.cells.index, dtype="Int32").mask(codes < 0)
    return looked_up(table, cells, lambda _: places), names.tolist()


def days(table: Table, header: str | None, beside: str | None = None) -> str:
    """As `parse_days`. Times are cut short first, so that few values are left to parse."""
    if not header:
        return "NULL::DATE"
    key, sample = _without_times(table, header), table.sheet.cells[header]
    hints = beside and distinct(table, beside, _without_times(table, beside))
    cells = distinct(table, header, key)
    return f"{looked_up(table, cells, lambda some: parse_days(some, beside=hints or None, sample=sample), key)}::DATE"


def _without_times(table: Table, header: str) -> str:
    name, kind, given = table.names[header], table.types[header], table.sheet.conventions
    has_zone = bool(given and given.time_zone)
    if kind == "TIMESTAMP":
        return f"date_trunc('{'minute' if has_zone else 'day'}', {name})"
    if kind != "VARCHAR":
        return name
    if has_zone:
        return rf"regexp_replace({name}, '(\d:\d\d):\d\d([.,]\d+)?', '\1')"
    iso = f"{name} LIKE '____-__-__ __:%' OR {name} LIKE '____-__-__T__:%'"
    return rf"CASE WHEN {iso} THEN left({name}, 10) ELSE regexp_replace({name}, {quoted(TIME)}, '\1') END"


def _unless_plain(table: Table, header: str | None, parse: Parser, plain: dict[str, str], cast: str, kind: str) -> str:
    """`plain` has, for each type of column, the condition under which `cast` gives what `parse` would."""
    if header is None:
        return f"NULL::{kind}"
    name = table.names[header]
    is_plain = plain.get(table.types[header], "false").format(name)
    odd = f"{name} IS NOT NULL AND NOT ({is_plain})"
    (repeats,) = table.one(
        f"SELECT approx_count_distinct({name}) < count(*) / 2 FROM (SELECT {name} FROM cells LIMIT 100000)"
    )
    among_few = f"SELECT 1 FROM (SELECT DISTINCT {name} FROM cells) HAVING bool_or({odd})"
    if not table.one(among_few if repeats else f"SELECT 1 FROM cells WHERE {odd}"):
        return cast.format(name)
    # One plain cell goes along, since it may show the decimal mark.
    (witness,) = table.one(
        f"SELECT coalesce(min(row) FILTER ({name}::TEXT LIKE '%.%'), min(row), 0) FROM cells WHERE {is_plain}"
    )
    found = looked_up(table, distinct(table, header, where=f"{odd} OR row = {witness}"), parse)
    return f"(CASE WHEN {is_plain} THEN {cast.format(name)} ELSE {found}::{kind} END)"
