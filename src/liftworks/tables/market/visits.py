"""The rules that take a log from its lines to one row a visit, in their order. Every command reads orders here."""

import re
from collections.abc import Collection, Mapping
from functools import partial

from liftworks.conventions import option
from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.amounts import parse_numbers
from liftworks.tables.market.baskets import check_discounts, to_baskets
from liftworks.tables.market.column_checks import check_amount, check_order_id
from liftworks.tables.market.delivery_fees import delivery_paid
from liftworks.tables.market.duplicate_exports import drop_overlaps
from liftworks.tables.market.lines import Lines
from liftworks.tables.market.orders import goods_of, sum_orders
from liftworks.tables.market.refunds import find_refunded, keep_sold_lines, net_refunds, sign_refunds
from liftworks.tables.market.status_words import PAID, bare
from liftworks.tables.market.statuses import Statuses
from liftworks.tables.sheets.headers import header_key
from liftworks.tables.sheets.table import Table

OUTLIER = 100  # times the median basket: what a lost decimal mark does


def check_visits(table: Table, mapping: Mapping[str, str], events: Collection[str] | None = None) -> list[str]:
    """Leave the visits in the table's relation `lines`, as `Lines` describes it, and say how the total came about.

    `events` is for a log of conversions, in which a row counts without an amount too: the columns that name their kind.
    """
    if "discount_rate" in mapping:
        mapping = {"discount_paid": ""} | dict(mapping)
    lines = Lines(table, mapping)
    more = _further_columns(lines)
    statuses = Statuses(lines, events)
    rates = (
        {"discount_rate": sql.numbers(table, rate, partial(parse_numbers, small=True))}
        if (rate := lines.header("discount_rate"))
        else {}
    )
    lines.begin(**more, **statuses.verdicts, **rates)
    if "refunded" in more:
        sign_refunds(lines)
    check_amount(lines)
    check_order_id(lines)
    undated = _fill_down(lines)
    drop_overlaps(lines)
    statuses.settle()
    if undated:
        lines.refuse("date", "date IS NULL", "stands where a date is needed. Fill it in, or delete the row.")
        lines.refuse("shop_id", "shop_id IS NULL", "stands where a shop id is needed. Fill it in, or delete the row.")
    check_discounts(lines)
    if has_refunds := lines.any("is_refund" + " OR refunded > 0" * ("refunded" in more)):
        keep_sold_lines(lines)
    sum_orders(lines, tuple(more))
    if lines.export.name:
        lines.drop("basket IS NULL", "Orders without an amount were dropped.")
    to_baskets(lines, tuple(more))
    if has_refunds:
        net_refunds(lines)
    _check_what_is_left(lines)
    return _reconciliation(lines)


def _further_columns(lines: Lines) -> dict[str, str]:
    names = ["total", "tax", "shipping"] if lines.header("tax") else ["total"] * ("total" in lines.export.columns)
    more = {name: f"abs({sql.cents(lines.table, lines.header(name))})" for name in names}
    more |= {"refunded": f"abs({refunded})"} if (refunded := find_refunded(lines)) else {}
    more |= {"sale_id": lines.ids("sale_id")} if lines.header("sale_id") else {}
    more |= {"delivery_paid": fee} if (fee := delivery_paid(lines)) else {}
    return more | ({"goods": goods} if (goods := goods_of(lines)) else {})


def _fill_down(lines: Lines) -> bool:
    """Some exports have the date and the shop on an order's first line only. Says whether any was empty."""
    if not lines.any("date IS NULL OR shop_id IS NULL"):
        return False
    for name in ("date", "shop_id") if lines.header("order_id") else ():
        above = f"last_value({name} IGNORE NULLS) OVER (PARTITION BY order_id ORDER BY row)"
        filled = (
            f"coalesce({name}, if(order_id IS NULL, NULL, coalesce({above}, min({name}) OVER (PARTITION BY order_id))))"
        )
        rows = f"FROM lines QUALIFY {name} IS NULL AND {filled} NOT NULL"
        if lines.table.note(f"An empty {name} was taken from the order's line above.", f"FROM ({rows})"):
            lines.rewrite(f"SELECT * REPLACE ({filled} AS {name}) FROM lines")
    if re.fullmatch(PAID, bare(lines.columns.headers["date"])):
        lines.drop("date IS NULL", "Orders with no time of payment were dropped.")
    if not lines.header("order_id"):
        problem = (
            f"stands in what may be a further line of an order. Name its id: {option('order_id', 'HEADER', 'column')}."
        )
        lines.refuse("date", "date IS NULL AND basket IS NULL", problem)
    return True


def _check_what_is_left(lines: Lines) -> None:
    table, header = lines.table, lines.header("basket") or ""
    count, median = table.one("SELECT count(*), approx_quantile(nullif(basket, 0), 0.5) FROM lines")
    if not count:
        raise InputError(
            f"{table.sheet.path} holds only refunds, cancelled orders or totals. Export the orders as well."
        )
    lines.refuse(
        "date", "date NOT BETWEEN '1971-01-01' AND '2199-12-31'", "is not a likely date for a visit. Correct it."
    )
    if "total" in header_key(header) and not lines.export.name:
        table.sheet.note(f"Check that {header!r} is before discounts, tax and delivery, as a basket is.")
    table.note("Orders worth zero were kept.", "FROM lines WHERE basket = 0")
    large = f"FROM lines WHERE basket > {OUTLIER} * {median or 'NULL'}::BIGINT"
    table.note(f"Baskets over {OUTLIER} times the median were kept. Check their decimal marks.", large)
    excess = "FROM lines WHERE discount_paid > coalesce(basket, 0)"
    table.note("The discount exceeds the basket, which should be the amount before discounts.", excess)
    _find_guests(lines, count)


def _find_guests(lines: Lines, visits: int) -> None:
    table = lines.table
    (commonest,) = table.one("SELECT approx_top_k(customer_id, 20) FROM lines") if lines.header("customer_id") else [[]]
    counting = "SELECT customer_id, count(*) FROM lines WHERE customer_id IN (SELECT unnest(?)) GROUP BY ALL"
    counts = table.arrow(f"{counting} ORDER BY 2 DESC, 1", commonest) if commonest else []
    if not len(counts):
        return
    name, most, second = counts[0][0].as_py(), counts[1][0].as_py(), sum(counts[1][1:2].to_pylist())
    rows = f"FROM lines WHERE customer_id = {sql.quoted(name)}"
    if name in ("0", "-1") and most > 3 * second and most > 1:
        table.note(f"Customer {name!r} has far more orders than any other, and was read as a guest.", rows)
        lines.rewrite(f"SELECT * REPLACE (nullif(customer_id, {sql.quoted(name)}) AS customer_id) FROM lines")
    elif len(counts) >= 20 and most > visits / 4:
        table.note(f"Customer {name!r} makes over a quarter of all visits. If it stands for guests, blank it.", rows)


def _reconciliation(lines: Lines) -> list[str]:
    def counted(count: int, noun: str) -> str:
        return f"{count:,} {noun}{'s' * (count != 1)}"

    orders, visits, total, discounts = lines.table.one(
        "SELECT count(basket), count(*), coalesce(sum(basket), 0), sum(discount_paid) FROM lines"
    )
    totals = f", without {counted(lines.totals, 'row')} of totals or notes" * bool(lines.totals)
    changes = [f"{counted(rows, 'row')}, {cents / 100:+,.2f}: {why}" for why, rows, cents in lines.changes]
    kept = f"Kept {counted(orders, 'order')} of {total / 100:,.2f} in all"
    kept += f", before discounts of {(discounts or 0) / 100:,.2f}" * bool(discounts)
    kept += f", and {counted(visits - orders, 'visit')} without an order" * (visits > orders)
    read = f"Read {counted(lines.table.rows - lines.totals, 'row')} of {lines.read / 100:,.2f} in all{totals}."
    return [read, *changes, f"{kept}."]
