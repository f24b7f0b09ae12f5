"""Taking each refund off the order that it undoes."""

from collections import defaultdict

import pandas as pd

from liftworks.tables.market.lines import ORDER, Lines
from liftworks.tables.market.status_words import REFUND_OF

GUEST_DAYS = 14  # for which a guest's refund is sought among all guests' orders


def keep_sold_lines(lines: Lines) -> None:
    """Before lines are summed: those that a credit note for a part of an order may name by their amount."""
    own = "SELECT (shop_id, customer_id, -basket) FROM lines WHERE is_refund AND customer_id IS NOT NULL"
    sold = f"NOT is_refund AND basket > 0 AND (shop_id, customer_id, basket) IN ({own})"
    lines.table.run(f"CREATE TABLE sold AS SELECT date, {ORDER}, customer_id, basket FROM lines WHERE {sold}")
    named = f"verdict = {REFUND_OF}" if "verdict" in lines.table.arrow("FROM lines LIMIT 0").column_names else "false"
    lines.table.run(f"CREATE TABLE by_number AS SELECT row FROM lines WHERE {named}")


def net_refunds(lines: Lines) -> None:
    """By the order's number, then by the sale that an export names, then by customer and amount."""
    table = lines.table
    table.run("CREATE TABLE owners (row INTEGER, owner INTEGER)")
    table.run("CREATE VIEW sales AS FROM lines WHERE NOT is_refund AND basket IS NOT NULL")
    table.run("CREATE VIEW unplaced AS FROM lines WHERE is_refund AND row NOT IN (SELECT row FROM owners)")
    _to_latest(lines, "order_id", "order_id")
    if lines.header("sale_id"):
        _to_latest(lines, "sale_id", "unnest([order_id] || string_split(sale_id, ', '))")  # of a split payment too
    free = "row NOT IN (FROM by_number) AND basket < 0" + " AND sale_id IS NULL" * bool(lines.header("sale_id"))
    notes = f"""SELECT list(row) AS rows, max(date) AS date, {ORDER}, customer_id, -sum(basket)::BIGINT AS basket
        FROM unplaced WHERE {free} AND (order_id NOT NULL OR customer_id NOT NULL)
        GROUP BY {ORDER}, customer_id, {{}}"""
    unrefunded = "FROM sales WHERE row NOT IN (SELECT owner FROM owners)"
    if table.one("FROM duckdb_tables() WHERE table_name = 'voided'"):  # such an order still takes its own credit note
        unrefunded += f""" UNION ALL BY NAME SELECT 0 AS row, date, {ORDER}, customer_id,
            unnest(list_distinct([lost, all_lost]))::BIGINT AS basket
            FROM voided WHERE undone AND kept IS NULL AND NOT is_refunded"""
    _by_amount(lines, notes.format("if(order_id IS NULL, row, 0)"), unrefunded)
    standing = f"""SELECT s.* REPLACE (sold.basket AS basket) FROM sales s JOIN sold USING ({ORDER}, customer_id, date)
        WHERE s.basket + coalesce((SELECT sum(basket) FROM owners JOIN lines USING (row) WHERE owner = s.row), 0) > 0"""
    _by_amount(lines, notes.format("row"), standing)

    lines.drop("is_refund AND row NOT IN (SELECT row FROM owners)", "Refunds that match no order were dropped.")
    back = "SELECT owner AS row, sum(basket)::BIGINT AS back FROM owners JOIN lines USING (row) GROUP BY owner"
    netted = "SELECT * REPLACE (basket + coalesce(back, 0) AS basket)"
    query = f"{netted} FROM lines LEFT JOIN ({back}) USING (row) WHERE NOT is_refund"
    if lines.rewrite(query, "Refunds were netted against their orders.", "FROM owners"):
        # A till may refund what was paid, which is the basket less its discount.
        lines.drop("back < 0 AND (basket <= 0 OR basket = discount_paid)", "Fully refunded orders were dropped.")


def _to_latest(lines: Lines, theirs: str, named: str) -> None:
    """The latest order, up to the refund's day, that is `named` as a column of the refunds has it."""
    lines.table.run(
        f"""INSERT INTO owners SELECT r.row, arg_max(s.row, (s.date, s.basket, s.customer_id))
        FROM unplaced r JOIN (SELECT *, {named} AS name FROM sales) s
        ON r.shop_id = s.shop_id AND r.{theirs} = s.name AND s.date <= r.date GROUP BY r.row"""
    )


def _by_amount(lines: Lines, refunds: str, sales: str) -> None:
    """Each refund takes its customer's latest sale of that amount which no other has taken."""
    key = "shop_id, coalesce(customer_id, ''), basket"
    events = lines.table.arrow(
        f"""WITH refunds AS ({refunds}) SELECT {key}, date, rows, row FROM (
            FROM ({sales}) WHERE ({key}) IN (SELECT ({key}) FROM refunds) UNION ALL BY NAME FROM refunds
        ) ORDER BY date, rows IS NOT NULL, order_id, discount_paid"""
    )
    stacks, owners = defaultdict[tuple, list](list), []
    for shop, customer, amount, day, rows, row in zip(*(column.to_pylist() for column in events.columns), strict=True):
        stack = stacks[shop, customer, amount]
        if rows is None:
            stack.append((day, row))
        elif stack and (customer or (day - stack[-1][0]).days <= GUEST_DAYS):
            _, owner = stack.pop()
            owners += [(each, owner) for each in rows]
    lines.table.add("found", pd.DataFrame(owners, columns=["row", "owner"], dtype="int32"))
    lines.table.run("INSERT INTO owners FROM found")
