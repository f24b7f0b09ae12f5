"""From an order's amounts as exported to its basket: what the customer saw before the discount."""

from liftworks.conventions import option
from liftworks.tables.market.lines import Lines
from liftworks.tables.sheets.headers import header_key

_CLEARLY = 0.25  # of the orders, by which one reading's amounts must look more like prices than the other's


def check_discounts(lines: Lines) -> None:
    """Before lines are summed. A column that the user has named is taken at their word."""
    table, header = lines.table, lines.header("discount_paid")
    if rate := lines.header("discount_rate"):
        (most,) = table.one("SELECT max(discount_rate) FROM lines")
        share = f"discount_rate / {100 if (most or 0) > 1 or (most == 1 and '%' in rate) else 1}"
        lines.refuse("discount_rate", f"{share} NOT BETWEEN 0 AND 1", "is not a rate. Write a share like 0.2, or 20%.")
        gross = f"basket / nullif(1 - {share}, 0)" if lines.given.answer("basket") == "net" else "basket"
        lines.rewrite(f"SELECT * REPLACE (abs(round({gross} * {share}))::BIGINT AS discount_paid) FROM lines")
        table.sheet.note(f"The discount is {rate!r} of each line's amount.")
    elif header and not (lines.export.name or "discount_paid" in lines.mapping or header_key(header) == "discountpaid"):
        count, most, whole, excess, row = table.one(
            """SELECT count(*), max(discount_paid), bool_and(discount_paid % 50 = 0), count_if(discount_paid > basket),
                min(row) FROM lines WHERE discount_paid > 0 AND basket > 0"""
        )
        are_shares = count and (most < 100 or (most == 100 and not whole))
        if are_shares or (count and most <= 10_000 and whole and excess > count / 50):
            cells = table.arrow(
                f"SELECT DISTINCT {table.names[header]}::TEXT AS cell FROM cells ORDER BY 1 DESC LIMIT 5"
            )
            lines.ask(
                row,
                f"the {count:,} discounts in {header!r}, such as {cells[0].drop_null().to_pylist()}, look like rates.",
                f"Give {option('discount_rate', header, 'column')} if they are, with {option('basket', 'net')} if the "
                f"amounts are after the discount. If they are money, give {option('discount_paid', header, 'column')}.",
            )


def to_baskets(lines: Lines, columns: tuple[str, ...]) -> None:
    """`columns` are those that the lines have beside the usual ones."""
    if lines.given.answer("basket") == "net":
        _add_discounts(lines, "goods" if "goods" in columns and not lines.header("discount_rate") else "NULL")
    if {"total", "tax"} <= set(columns) and lines.header("total") != lines.header("basket") and lines.any("tax > 0"):
        _add_tax(lines, "delivery_paid" in columns)


def _add_discounts(lines: Lines, goods: str) -> None:
    """A discount on delivery is in the same column. The items' prices show how much was taken off them."""
    off = f"if({goods} >= basket, least(discount_paid, {goods} - basket), discount_paid)::BIGINT"
    rows = "FROM lines WHERE discount_paid > 0 AND NOT is_refund"
    lines.table.note("Discounts on delivery were left out.", f"{rows} AND {off} < discount_paid")
    added = f"if(is_refund, basket, basket + coalesce({off}, 0)) AS basket, {off} AS discount_paid"
    lines.rewrite(f"SELECT * REPLACE ({added}) FROM lines", "The discount was added back to the amount.", rows)


def _add_tax(lines: Lines, has_fees: bool) -> None:
    """An export without tax may come from a shop whose prices include it, and then so did the customer's basket."""
    factor = "coalesce(total / nullif(total - tax, 0), 1)"
    discount = f"round(discount_paid * {factor})"
    # The total is exact to the cent, and the product is not.
    exact = f"total - round(coalesce(shipping, 0) * {factor}) + coalesce({discount}, 0)"
    basket = f"if(abs({exact} - basket * {factor}) < 3, {exact}, round(basket * {factor}))::BIGINT"
    taxed = "FROM lines WHERE tax > 0 AND NOT is_refund"
    priced = "avg(({0} % 50 = 0 OR {0} % 100 >= 90)::INT)"
    without, with_tax, row = lines.table.one(
        f"SELECT {priced.format('basket')}, {priced.format(basket)}, min(row) {taxed}"
    )
    if not (answer := lines.given.answer("tax")) and row and abs(with_tax - without) < _CLEARLY:
        lines.ask(
            row,
            f"{lines.header('basket')!r} is without tax, and its cents do not show whether the shop's prices are.",
            f"Give {option('tax', 'included')} if customers saw prices with tax, and else {option('tax', 'excluded')}.",
        )
    if answer == "included" or (not answer and row and with_tax > without):
        changed = f"{basket} AS basket, {discount}::BIGINT AS discount_paid"
        changed += f", round(delivery_paid * {factor})::BIGINT AS delivery_paid" * has_fees
        lines.rewrite(
            f"SELECT * REPLACE ({changed}) FROM lines", "Tax was added, as the shop's prices include it.", taxed
        )
    elif lines.header("refunded"):  # which has its share of the tax
        lines.rewrite(f"SELECT * REPLACE (round(refunded / greatest({factor}, 1))::BIGINT AS refunded) FROM lines")
