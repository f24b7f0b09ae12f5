"""Exports that overlap, and so hold some orders twice. Equal rows also come about by chance, and those stay."""

import math
import re

import pandas as pd

from liftworks.conventions import option
from liftworks.errors import InputError
from liftworks.tables.market.lines import Lines
from liftworks.tables.sheets.headers import is_unnamed

_ODDS = 7  # bits: chance must be this much less likely than one in the number of days searched
_PART = re.compile(r"=.*/|/(?:part|chunk|batch|data)[-_.]?\d|[0-9a-f]{16}|/\d+_\d+$")  # as tools name a table's pieces
_DROPPED = "Rows that overlapping exports repeat were counted once."


def drop_overlaps(lines: Lines) -> None:
    if lines.given.answer("repeats") == "keep":
        return
    files = [file for _, file in lines.table.sheet.parts]
    are_cut = bool(files) and all(_PART.search(f"{file.parent.name}/{file.name}") for file in files)
    if len(lines.table.headings) > 1 or files:
        _across_files(lines, are_cut)
    _within_a_file(lines)
    if files and not (are_cut or lines.header("shop_id") or lines.given.answer("repeats")):
        _check_periods(lines)


def _settle(lines: Lines, copies: str, doubt: str, other: str = "") -> None:
    """`copies` is a query of the rows to drop."""
    count, row, first, last = lines.table.one(
        f"SELECT count(*), min(row), min(date), max(date) FROM lines WHERE row IN ({copies})"
    )
    if count and not lines.given.answer("repeats"):
        lines.ask(
            row,
            f"{count:,} rows, dated {first} to {last}, {doubt}, as when two exports overlap.",
            f"Give {option('repeats', 'drop')} to count them once, or {option('repeats', 'keep')} if all are sales."
            + other,
        )
    lines.drop(f"row IN ({copies})", _DROPPED)


def _across_files(lines: Lines, are_cut: bool) -> None:
    """An order may have changed between two exports, so the rows of the one that reaches furthest stay."""
    table = lines.table
    starts = sorted({*table.headings, *(before + 1 for before, _ in table.sheet.parts)})
    stamp = table.names[lines.columns.headers["date"]]
    # Without numbers, two files overlap where they have just the same rows for a shop at one date and time.
    same = "shop_id, date, order_id, is_refund, if(order_id IS NULL, stamp, NULL)"
    placed = f"""(SELECT *, hash({same}) AS same FROM lines JOIN (SELECT row, {stamp} AS stamp FROM cells) USING (row)
        ASOF JOIN (SELECT unnest({starts}) AS start) ON row >= start WHERE date IS NOT NULL)"""
    table.run(
        f"""CREATE TABLE shares AS WITH placed AS MATERIALIZED {placed}
        SELECT same, (reach, start) AS age, order_id, list(row) AS rows,
            list(DISTINCT (customer_id, basket)::TEXT) AS sales
        FROM placed JOIN (SELECT start, max(date) AS reach FROM placed GROUP BY start) USING (start)
        WHERE same IN (SELECT same FROM placed GROUP BY same HAVING min(start) < max(start)) GROUP BY ALL"""
    )
    within = "list_has_all(b.sales, a.sales) AND (a.age < b.age OR NOT list_has_all(a.sales, b.sales))"
    copies = f"""SELECT unnest(a.rows) FROM shares a WHERE EXISTS (
        FROM shares b WHERE a.same = b.same AND a.order_id IS NOT DISTINCT FROM b.order_id AND a.age <> b.age
        AND if({are_cut} OR a.order_id IS NULL, {within}, a.age < b.age))"""
    (shared,) = table.one(f"SELECT count(*) FROM ({copies})")
    (meeting,) = table.one("SELECT sum(len(rows)) FROM shares")
    # Files that were cut from one table part an order or a day, and seldom have the same rows on both sides.
    if shared and (lines.given.answer("repeats") or shared > meeting / 5 or (lines.header("order_id") and not are_cut)):
        other = f" Files of several shops need a shop_id, and another table needs {option('ignore', 'FILE')}."
        _settle(lines, copies, "are in another file too", other)


def _check_periods(lines: Lines) -> None:
    """berlin.csv and paris.csv are not two periods of one shop."""
    parts = lines.table.sheet.parts
    placed = f"lines ASOF JOIN (SELECT unnest({[before for before, _ in parts]}) AS start) ON row > start"
    days = f"SELECT min(start) AS one, max(start) AS other FROM {placed} GROUP BY date"
    share, one, other = lines.table.one(
        f"SELECT avg((one < other)::INT), min(one), max(other) FROM ({days}) HAVING count(*) > 1"
    ) or (0, 0, 0)
    if share > 0.5:
        raise InputError(
            f"{dict(parts)[one]} and {dict(parts)[other].name} cover the same days, and name no shop. If they are "
            f"different shops, give each a shop_id column. If they are one log, give {option('repeats', 'keep')}."
        )


def _within_a_file(lines: Lines) -> None:
    table = lines.table
    cells = ", ".join(name for header, name in table.names.items() if not is_unnamed(header))
    amount = table.names[lines.columns.headers["price" if lines.by_item else "basket"]]
    if not len(digests := table.repeated(f"SELECT hash({cells}) FROM cells WHERE {amount} NOT NULL")):
        return
    table.add("digests", pd.DataFrame({"digest": digests}))
    stamp = f"{table.names[lines.columns.headers['date']]}::VARCHAR AS stamp"
    table.run(
        f"""CREATE TABLE twins AS SELECT date, shop_id, order_id, customer_id, {stamp}, count(*) AS copies,
            list(row) AS rows
        FROM lines JOIN (FROM cells WHERE hash({cells}) IN (FROM digests)) USING (row)
        GROUP BY date, shop_id, order_id, customer_id, {cells} HAVING count(*) > 1"""
    )
    # The orders, or without numbers the moments of a customer, all of whose rows have copies.
    whole = "(shop_id, order_id, if(order_id IS NULL, (stamp, customer_id), NULL))"
    stamps = f"JOIN (SELECT row, {stamp} FROM cells) USING (row)"
    stamps = stamps if lines.any("order_id IS NULL AND basket NOT NULL") else ", (SELECT '' AS stamp)"
    stamped = f"(SELECT *, {whole} AS whole FROM lines {stamps} WHERE basket NOT NULL)"
    table.run(
        f"""CREATE TABLE doubled AS FROM (SELECT *, {whole} AS whole FROM twins)
        JOIN (SELECT whole, count(*) AS size FROM {stamped} WHERE shop_id IN (SELECT shop_id FROM twins)
            AND whole IN (SELECT {whole} FROM twins) GROUP BY whole) USING (whole)
        SELECT *, min(copies) OVER (PARTITION BY whole) AS times QUALIFY sum(copies) OVER (PARTITION BY whole) = size"""
    )
    if not table.one("FROM doubled"):
        return
    # Where a row is a whole order, and has its number or its customer and second, a copy cannot be chance.
    named = r"(order_id NOT NULL OR customer_id NOT NULL AND regexp_matches(stamp, ':\d\d:([1-9]\d|0[1-9])'))"
    is_certain = False
    if table.one(f"FROM doubled WHERE {named}"):
        rows, copies = table.one("SELECT count(basket), (SELECT sum(copies - 1) FROM twins) FROM lines")
        is_certain = len(table.repeated(f"SELECT hash(whole) FROM {stamped}")) - copies < (rows - copies) / 20
    days = " OR ".join(filter(None, (_doubled_days(lines, shop) for shop in ("shop_id", "''"))))
    if days or is_certain:
        where = f"{days or 'false'} OR {named} AND {bool(is_certain or lines.given.answer('repeats'))}"
        kept = f"copies // if({named} OR copies % 2 = 1, times, 2)"
        later = f"SELECT unnest(list_sort(rows)[{kept} + 1:]) FROM doubled WHERE {where}"
        _settle(lines, later, "repeat an earlier row in every cell")


def _doubled_days(lines: Lines, shop: str) -> str:
    """A condition for runs of days on which every row comes an even number of times, if chance cannot explain them."""
    table, name = lines.table, f"runs_of_{'shops' if shop.isidentifier() else 'all'}"
    table.run(
        f"""CREATE TABLE {name} AS SELECT *, count_if(even < kinds) OVER (PARTITION BY shop ORDER BY date) AS run
        FROM (SELECT shop, date, sum(kinds) AS kinds, sum(even) AS even FROM (
            SELECT {shop} AS shop, date, count(*) AS kinds, 0 AS even FROM lines WHERE basket NOT NULL GROUP BY ALL
            UNION ALL SELECT {shop}, date, 1 - copies, 1 - copies % 2 FROM twins
        ) GROUP BY ALL)"""
    )
    (searched,) = table.one(f"SELECT count(*) FROM {name}")
    # By Laplace's rule of succession from the other days, and never more than a half for each row.
    bits = "greatest(k, (lgamma(n + 2) + lgamma(e - k + 1) - lgamma(n - k + 2) - lgamma(e + 1)) / ln(2))"
    runs = f"""SELECT (shop, run) FROM (SELECT shop, run, sum(kinds) AS k FROM {name} WHERE even = kinds GROUP BY ALL)
        JOIN (SELECT shop, sum(kinds) AS n, sum(even) AS e FROM {name} GROUP BY shop) USING (shop)
        WHERE {bits} > {math.log2(searched) + _ODDS}"""
    days = f"SELECT (shop, date) FROM {name} WHERE even = kinds AND (shop, run) IN ({runs})"
    return f"({shop}, date) IN ({days})" if table.one(days) else ""
