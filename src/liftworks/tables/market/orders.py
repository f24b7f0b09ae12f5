"""From lines to orders: which lines belong together, and whether an amount is each line's or the order's."""

from contextlib import suppress
from typing import NamedTuple

from liftworks.conventions import option
from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.market.lines import ORDER, Lines
from liftworks.tables.sheets.headers import header_key

MANY_AMOUNTS = 10  # so many orders do not each hold only items of one price by chance
_SOLD = "order_id IS NOT NULL AND NOT is_refund"


class AmountEvidence(NamedTuple):
    """Of the orders that have several lines, on one amount. Lines of zero do not count against `same`."""

    orders: int
    same: int
    amounts: int  # the distinct ones among those
    row: int


def sum_orders(lines: Lines, once: tuple[str, ...]) -> None:
    """Leave one line an order. `once` are further columns, most of which are the order's own."""
    table = lines.table
    if not lines.header("order_id") or not len(table.repeated(f"SELECT hash({ORDER}) FROM lines WHERE {_SOLD}")):
        return
    _group(lines, once, "lines", ORDER)
    _part_reused_numbers(lines, once)
    total = _is_the_orders(lines)
    discount = total or _is_the_orders_discount(lines)
    discount = {"line": False, "order": True}.get(lines.given.answer("discounts"), discount)
    for name, is_once in (("basket", total), ("discount_paid", discount)):
        if is_once and (row := table.one(f"SELECT min(row) FROM orders WHERE least_{name} <> most_{name}")[0]):
            question = "amounts" if name == "basket" else "discounts"
            doubt = f"this order's lines differ in {lines.header(name)!r}, so that is not the order's."
            lines.ask(row, doubt, f"Correct it, or give {option(question, 'line')} to sum the lines.")
    further = f"FROM lines WHERE {_SOLD} AND row NOT IN (SELECT row FROM orders)"
    if discount:
        why = "The order's discount is repeated on each of its lines, and was taken once."
        table.note(why, f"{further} AND discount_paid > 0")
    columns = f"row, date, {ORDER}, customer_id, {''.join(f'{name}, ' for name in once)}"
    amounts = f"{'most_' * total}basket AS basket, {'most_' * discount}discount_paid AS discount_paid"
    rest = f"SELECT {columns} basket, discount_paid, is_refund FROM lines WHERE NOT ({_SOLD})"
    query = f"SELECT {columns} {amounts}, false AS is_refund FROM orders UNION ALL {rest}"
    why = f"The order's {lines.header('basket')!r} is repeated on its lines, or on the first only, and was taken once."
    lines.rewrite(query, why if total else "Lines of one order_id were summed into its first.", further)
    table.run("DROP TABLE orders")


def _part_reused_numbers(lines: Lines, once: tuple[str, ...]) -> None:
    """Tills restart their numbers. An order has one customer, does not last for days, and seldom crosses midnight."""
    table, alike = lines.table, "least_basket = most_basket AND basket > most_basket AND NOT coalesce(shared, false)"
    several, crossing = table.one("SELECT count(*), count_if(days = 1) FROM orders WHERE lines > 1")
    lasts = "days > 0" if crossing and crossing > max(2, several / 5) else "days > 1"
    count, same, row = table.one(
        f"SELECT count(*), count_if({alike}), min(row) FILTER ({alike}) FROM orders WHERE {lasts}"
    )
    if lines.given.answer("amounts") == "order":
        lasts += f" AND ({alike}) IS NOT TRUE"
    elif same and 2 * same >= count and (same > 2 or lines.header("status")) and not lines.given.answer("amounts"):
        lines.ask(
            row,
            f"{same:,} order ids come with one amount on several days, as in a history of their statuses.",
            f"Give {option('amounts', 'order')} if each is one order, or {option('amounts', 'line')} if not.",
        )
    if table.one(f"FROM orders WHERE {lasts} OR shared"):
        numbers = f"SELECT {ORDER}, shared, true AS reused FROM orders WHERE {lasts} OR shared"
        source = f"lines LEFT JOIN ({numbers}) USING ({ORDER})"
        why = "One order_id on several days or with several customers was read as separate orders."
        table.note(why, f"FROM {source} WHERE reused AND {_SOLD}")
        _group(lines, once, source, f"{ORDER}, if(reused, date, NULL), if(shared, customer_id, NULL)")


def goods_of(lines: Lines) -> str:
    """Each line's price times quantity in cents, where the log has them beside its amounts."""
    with suppress(InputError):  # in columns that the log does not need
        if not lines.by_item and lines.header("price") and lines.header("quantity"):
            price, quantity = (sql.numbers(lines.table, lines.header(name)) for name in ("price", "quantity"))
            return f"round({price} * {quantity} * 100)"
    return ""


def _group(lines: Lines, once: tuple[str, ...], source: str, keys: str) -> None:
    # If no order's lines differ in their refunds, each is the order's, unless it is each line's whole amount.
    is_repeated = "bool_and(min(coalesce(refunded, 0)) = max(refunded)) OVER () AND sum(refunded) <> sum(basket)"
    ways = {"goods": "sum(goods)", "refunded": f"if({is_repeated}, max(refunded), sum(refunded))::BIGINT"}
    sums = [f"{ways.get(name, f'max({name})')} AS {name}" for name in once]
    for name in ("basket", "discount_paid"):
        sums += [f"sum({name})::BIGINT AS {name}, min(nullif({name}, 0)) AS least_{name}, max({name}) AS most_{name}"]
    customer = f"if(customer_id IS NULL, NULL, {sql.key_of('customer_id')})"
    lines.table.run(
        f"""CREATE OR REPLACE TABLE orders AS SELECT {ORDER}, min(row) AS row, min(date) AS date, count(*) AS lines,
            any_value(customer_id) AS customer_id, {", ".join(sums)}, max(date) - min(date) AS days,
            min({customer}) < max({customer}) AS shared
        FROM {source} WHERE {_SOLD} GROUP BY {keys}"""
    )


def _evidence(lines: Lines, name: str) -> AmountEvidence:
    same = f"least_{name} = most_{name}"
    query = f"count(*), count_if({same}), count(DISTINCT most_{name}) FILTER ({same}), min(row) FILTER ({same})"
    return AmountEvidence(*lines.table.one(f"SELECT {query} FROM orders WHERE {name} > most_{name}"))


def _is_the_orders(lines: Lines) -> bool:
    if lines.by_item or lines.given.answer("amounts"):
        return not lines.by_item and lines.given.answer("amounts") == "order"
    seen, header = _evidence(lines, "basket"), lines.columns.headers["basket"]
    key = header_key(header)
    if not seen.same or seen.same < seen.orders / 2 or key.startswith(("line", "item")):
        return False
    is_constant = seen.same == seen.orders
    if goods_of(lines):
        gaps = "avg(abs(basket - goods)), avg(abs(most_basket - goods))"
        as_lines, as_total = lines.table.one(f"SELECT {gaps} FROM orders WHERE basket > most_basket")
        if as_lines is not None and (2 * as_lines < as_total or (is_constant and 2 * as_total < as_lines)):
            return as_total < as_lines
    if is_constant and (key.startswith("order") or (seen.amounts >= MANY_AMOUNTS and key != "basket")):
        return True
    if (is_constant and key != "basket") or seen.same > 2 or key.startswith("order") or "total" in key:
        _ask(lines, seen, header, "amounts")
    return False


def _is_the_orders_discount(lines: Lines) -> bool:
    if not (header := lines.header("discount_paid")) or lines.given.answer("discounts"):
        return False
    seen = _evidence(lines, "discount_paid")
    (on_every_line,) = lines.table.one("SELECT bool_and(discount_paid IN (most_discount_paid * lines, 0)) FROM orders")
    if not seen.same or seen.same < seen.orders / 2 or header_key(header).startswith(("line", "item")):
        return False
    if not on_every_line and seen.same > 2:
        _ask(lines, seen, header, "discounts")
    return bool(on_every_line)


def _ask(lines: Lines, seen: AmountEvidence, header: str, question: str) -> None:
    (cell,) = lines.table.one(f"SELECT {lines.table.names[header]} FROM cells WHERE row = {seen.row}")
    lines.ask(
        seen.row,
        f"{seen.same:,} of the {seen.orders:,} orders with several lines repeat one {header!r}, such as {str(cell)!r}.",
        f"Give {option(question, 'order')} if that is the whole order's, or {option(question, 'line')} if each line's.",
    )
