"""Taking each refund off the order that it undoes."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from liftworks.conventions import option
from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.market.lines import ORDER, Lines
from liftworks.tables.market.status_words import REFUND_OF, REFUNDS, RETURNS, plain_words

GUEST_DAYS = 14  # for which a guest's refund is sought among all guests' orders
_MONEY = r"(?:amount|amt|total|value|sum|order|partial|eur|usd|gbp|betrag|montant|importe|valor|de|金?[额額]|сумма)*"
_MAYBE_NET = r"\bnet|after|final|paid|^(?:total )?sales|revenue|gmv|spend|umsatz|^total$"
_NET = "Amount (- Refund)"  # as WooCommerce ends the header of an amount after refunds


def find_refunded(lines: Lines) -> str:
    """Each line's refund in cents, or empty. A column in doubt stays spare, and is then asked about as a status."""
    table, export, taken = lines.table, lines.export, lines.columns.headers
    if "refunded" in taken or "refunded" in lines.mapping or "refunded" in export.columns:
        return sql.cents(table, taken["refunded"]) if "refunded" in taken else ""
    if _NET in taken.get("basket", ""):
        lines.mapping = {**lines.mapping, "refunded": ""}
        return ""
    for header in (each for each in table.names if _NET in each):
        if header in taken.values() or "Order Refund Amount" not in table.names:
            remedy = f"Export 'Order Total Amount' and 'Order Refund Amount' too, or give {option('ignore', header)}."
            raise InputError(f"{table.sheet.path}: {header!r} is after refunds, and the basket is not. {remedy}")
    said = " ".join(lines.given.answers or ()).casefold()
    for header in (each for each in lines.columns.spare if f"={each}:".casefold() not in said):
        if re.fullmatch(f"{_MONEY}(?:{REFUNDS}){_MONEY}", key := plain_words(header).replace(" ", "")):
            no_count = "back > 0" if export.name else "false" if re.fullmatch(RETURNS, key) else "back > 500"
            with suppress(InputError):  # such as dates, or yes and no
                cents = sql.cents(table, header)
                if table.one(f"FROM {table.select(back=f'abs({cents})')} WHERE back % 100 > 0 OR {no_count} LIMIT 1"):
                    table.sheet.note(f"The column {header!r} was read as 'refunded'.")
                    lines.columns = replace(lines.columns, headers={**taken, "refunded": header})
                    return cents
    return ""


def sign_refunds(lines: Lines) -> None:
    """A row with a refund and no sale is that of an earlier order, just as a negative amount is."""
    amount, spare = lines.header("basket") or "", " ".join(map(plain_words, lines.columns.spare))
    if re.search(_MAYBE_NET, plain_words(amount)) or (amount and re.search(r"\b(?:gross|brutto)", spare)):
        _doubt(lines, "refunded > 0 AND basket >= 0", f"may have been taken off {amount!r} already.")
    alone = "coalesce(refunded > 0 AND coalesce(basket, 0) <= 0, false)"
    signed = f"if({alone}, -least(-nullif(basket, 0), refunded), basket) AS basket, is_refund OR {alone} AS is_refund"
    why = f"On rows without a sale, {lines.header('refunded')!r} was read as a negative amount."
    lines.rewrite(f"SELECT * REPLACE ({signed}) FROM lines", why, f"FROM lines WHERE {alone}")


def _doubt(lines: Lines, condition: str, doubt: str) -> None:
    """About a column of refunds that only its header points to."""
    if not (lines.export.name or "refunded" in lines.mapping):
        header = lines.columns.headers["refunded"]
        remedy = f"Give {option('refunded', header, 'column')} to subtract it, or else {option('ignore', header)}."
        lines.refuse("refunded", condition, f"{doubt} {remedy}")


def keep_sold_lines(lines: Lines) -> None:
    """Before lines are summed: those that a credit note for a part of an order may name by their amount."""
    own = "SELECT (shop_id, customer_id, -basket) FROM lines WHERE is_refund AND customer_id IS NOT NULL"
    sold = f"NOT is_refund AND basket > 0 AND (shop_id, customer_id, basket) IN ({own})"
    lines.table.run(f"CREATE TABLE sold AS SELECT date, {ORDER}, customer_id, basket FROM lines WHERE {sold}")
    named = f"verdict = {REFUND_OF}" if "verdict" in lines.table.arrow("FROM lines LIMIT 0").column_names else "false"
    lines.table.run(f"CREATE TABLE by_number AS SELECT row FROM lines WHERE {named}")


def net_refunds(lines: Lines) -> None:
    """By the order's number, then by the sale that an export names, then by customer and amount, then by customer."""
    table = lines.table
    table.run("CREATE TABLE owners (row INTEGER, owner INTEGER)")
    table.run("CREATE VIEW sales AS FROM lines WHERE NOT is_refund AND basket IS NOT NULL")
    table.run("CREATE VIEW unplaced AS FROM lines WHERE is_refund AND row NOT IN (SELECT row FROM owners)")
    _to_latest(lines, "order_id", "order_id")
    if lines.header("sale_id"):
        _to_latest(lines, "sale_id", "unnest([order_id] || string_split(sale_id, ', '))")  # of a split payment too
    free = "row NOT IN (FROM by_number) AND basket < 0" + " AND sale_id IS NULL" * bool(lines.header("sale_id"))
    notes = f"""SELECT list(row) AS rows, max(date) AS date, {ORDER}, customer_id, -sum(basket)::BIGINT AS basket
        FROM unplaced WHERE {free} GROUP BY {ORDER}, customer_id, {{}}"""
    unrefunded = "FROM sales WHERE row NOT IN (SELECT owner FROM owners)"
    if table.one("FROM duckdb_tables() WHERE table_name = 'voided'"):  # such an order still takes its own credit note
        unrefunded += f""" UNION ALL BY NAME SELECT 0 AS row, date, {ORDER}, customer_id,
            unnest(list_distinct([lost, all_lost]))::BIGINT AS basket
            FROM voided WHERE undone AND kept IS NULL AND NOT is_refunded"""
    _by_amount(lines, notes.format("if(order_id IS NULL, row, 0)"), unrefunded)
    back = """(SELECT owner AS row, -sum(basket)::BIGINT AS back, sum(discount_paid)::BIGINT AS its_discount
        FROM owners JOIN lines USING (row) GROUP BY owner)"""
    rest = f"SELECT * REPLACE (basket - coalesce(back, 0) AS basket) FROM sales LEFT JOIN {back} USING (row)"
    standing = f"FROM ({rest}) s JOIN sold USING ({ORDER}, customer_id, date) WHERE s.basket > 0"
    _by_amount(lines, notes.format("row"), f"SELECT s.* REPLACE (sold.basket AS basket) {standing}")
    # An unknown number may be that of an order before the log, and a guest's order may be any.
    _by_amount(lines, notes.format("row HAVING order_id IS NULL AND customer_id NOT NULL"), rest, exactly=False)

    lines.drop("is_refund AND row NOT IN (SELECT row FROM owners)", "Refunds that match no order were dropped.")
    both = f"lines LEFT JOIN {back} USING (row)"
    column = _own_refund(lines, both) if lines.header("refunded") else "NULL"
    # A refund's discount is its share of the order's, unless it only repeats that or is already off its amount.
    shared = f"its_discount {'<=' if lines.given.answer('discounts') == 'line' else '<'} discount_paid"
    discount = f"discount_paid - if({shared} AND {lines.given.answer('basket') != 'net'}, its_discount, 0)"
    netted = f"""SELECT * EXCLUDE (back, its_discount) REPLACE (basket - coalesce(back, {column}, 0) AS basket,
        {discount} AS discount_paid), coalesce(back, {column}) AS back FROM {both} WHERE NOT is_refund"""
    refunds = f"FROM lines WHERE is_refund OR {column} > 0"
    if lines.rewrite(netted, "Refunds were netted against their orders.", refunds):
        # A till may refund what was paid, which is the basket less its discount, and perhaps delivery.
        lines.drop("back > 0 AND basket <= coalesce(discount_paid, 0)", "Fully refunded orders were dropped.")


def _own_refund(lines: Lines, both: str) -> str:
    """What the column of refunds takes off each order. In `both`, `back` is what rows of refunds do."""
    header = lines.columns.headers["refunded"]
    problem = f"differs from the rows that refund this order. To go by the rows, give {option('ignore', header)}."
    lines.table.refuse(header, f"FROM {both} WHERE refunded > 0 AND back <> refunded", problem)
    _doubt(lines, "refunded > 2 * basket AND NOT is_refund", "is far more than its order, and may not be money.")
    if lines.export.nets_partial_refunds or "refunded" in lines.mapping:
        return "nullif(refunded, 0)"
    part = "refunded < coalesce(total, basket)"
    why = f"Partly refunded orders keep their baskets at checkout. {option('refunded', header, 'column')} nets them."
    lines.table.note(why, f"FROM lines WHERE refunded > 0 AND {part}")
    return f"if({part}, NULL, nullif(refunded, 0))"


def _to_latest(lines: Lines, theirs: str, named: str) -> None:
    """The latest order, up to the refund's day, that is `named` as a column of the refunds has it."""
    lines.table.run(
        f"""INSERT INTO owners SELECT r.row, arg_max(s.row, (s.date, s.basket, s.customer_id))
        FROM unplaced r JOIN (SELECT *, {named} AS name FROM sales) s
        ON r.shop_id = s.shop_id AND r.{theirs} = s.name AND s.date <= r.date GROUP BY r.row"""
    )


def _by_amount(lines: Lines, refunds: str, sales: str, exactly: bool = True) -> None:
    """Each refund takes its customer's latest sale of which that amount is left, exactly or at least."""
    key = f"shop_id, coalesce(customer_id, ''), {'basket' if exactly else 0}"
    events = lines.table.arrow(
        f"""WITH refunds AS ({refunds}) SELECT {key}, basket, date, rows, row FROM (
            FROM ({sales}) WHERE ({key}) IN (SELECT ({key}) FROM refunds) UNION ALL BY NAME FROM refunds
        ) ORDER BY date, rows IS NOT NULL, order_id, basket, discount_paid"""
    )
    stacks, owners = defaultdict[tuple, list](list), []
    for *group, amount, day, rows, row in zip(*(column.to_pylist() for column in events.columns), strict=True):
        stack, customer = stacks[tuple(group)], group[1]
        if rows is None:
            stack.append((day, row, amount))
        elif (fit := next((at for at in reversed(range(len(stack))) if stack[at][2] >= amount), None)) is not None:
            sold, owner, left = stack[fit]
            if customer or (day - sold).days <= GUEST_DAYS:
                stack[fit : fit + 1] = [(sold, owner, left - amount)] * (left > amount)
                owners += [(each, owner) for each in rows]
    lines.table.add("found", pd.DataFrame(owners, columns=["row", "owner"], dtype="int32"))
    lines.table.run("INSERT INTO owners FROM found")
