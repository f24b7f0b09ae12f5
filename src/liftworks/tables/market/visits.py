"""From the lines of a log to one row a visit."""

from collections.abc import Mapping

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.market.exports import read_lines
from liftworks.tables.sheets.sheet import Sheet

_ORDER = ["shop_id", "order_id"]
OUTLIER = 100  # times the median basket: what a lost decimal mark does


def check_visits(sheet: Sheet, mapping: Mapping[str, str]) -> pd.DataFrame:
    """The visits in a sheet, each indexed by its first row."""
    lines = read_lines(sheet, mapping)
    refund = (lines["basket"] < 0).fillna(False)
    visits = _sum_orders(sheet, lines[~refund])
    if refund.any():
        visits = _net_refunds(sheet, visits, lines[refund])
    if visits.empty:
        raise InputError(f"{sheet.path} holds only refunds, cancelled orders or totals. Export the orders as well.")
    _note_oddities(sheet, visits)
    return visits


def _sum_orders(sheet: Sheet, lines: pd.DataFrame) -> pd.DataFrame:
    numbered = lines[lines["order_id"].notna()]
    parts = numbered[numbered.duplicated(_ORDER, keep=False)]
    if parts.empty:
        return lines

    # Tills restart their numbers. One order may cross midnight, but has one customer and does not last for days.
    same_id = parts.groupby(_ORDER, sort=False)
    days = (same_id["date"].transform("max") - same_id["date"].transform("min")).dt.days
    shared = same_id["customer_id"].transform("nunique") > 1
    reused = (days > 1) | shared
    sheet.note("One order_id on several days or with several customers was read as separate orders.", reused)
    keys = [*_ORDER, parts["date"].where(reused), parts["customer_id"].where(shared)]

    orders = parts.groupby(keys, sort=False, dropna=False).ngroup()
    grouped = parts.assign(row=parts.index).groupby(orders)
    summed = grouped[["row", "shop_id", "customer_id", "order_id"]].first().assign(date=grouped["date"].min())
    summed = summed.join(grouped[["basket", "discount_paid"]].sum(min_count=1)).set_index("row")

    several = grouped["basket"].transform("size") > 1
    sheet.note("Lines of one order_id were summed.", several)
    sheet.note(
        "These lines repeat an earlier one in every cell, and were counted.", sheet.cells.loc[parts.index].duplicated()
    )
    if several.any() and (grouped["basket"].nunique() == 1).all():
        sheet.note(
            "Every order shows one amount on all its lines. If that is the order's total, head it 'order_total'.",
            several,
        )
    return pd.concat([lines.drop(index=parts.index), summed])


def _net_refunds(sheet: Sheet, visits: pd.DataFrame, refunds: pd.DataFrame) -> pd.DataFrame:
    """Take each refund off the latest order with its id, up to its day."""
    orders = visits.dropna(subset=["order_id", "basket"])
    orders = orders.assign(order=orders.index).sort_values(["date", "basket", "customer_id"])
    refunds = refunds.sort_values("date")
    owner = pd.merge_asof(refunds, orders[["date", *_ORDER, "order"]], on="date", by=_ORDER)["order"]
    owner = owner.astype("Int64").set_axis(refunds.index)
    sheet.note("Refunds that match no order were dropped.", owner.isna())
    sheet.note("Refunds were netted against their orders.", owner.notna())

    returned = refunds["basket"].groupby(owner).sum().reindex(visits.index, fill_value=0)
    visits = visits.assign(basket=visits["basket"] + returned)
    undone = ((returned < 0) & (visits["basket"] <= 0)).fillna(False)
    sheet.note("Fully refunded orders were dropped.", undone)
    return visits[~undone]


def _note_oddities(sheet: Sheet, visits: pd.DataFrame) -> None:
    basket = visits["basket"].astype("float64")
    sheet.note("Orders worth zero were kept.", basket == 0)
    if (basket > 0).any():
        large = basket > OUTLIER * basket[basket > 0].median()
        sheet.note(f"Baskets over {OUTLIER} times the median were kept. Check their decimal marks.", large)
    excess = visits["discount_paid"].astype("float64") > basket.fillna(0)
    sheet.note("The discount exceeds the basket, which should be the amount before discounts.", excess)

    counts = visits["customer_id"].value_counts()
    if len(counts) >= 20 and counts.iloc[0] > len(visits) / 4:
        sheet.note(
            f"Customer {counts.index[0]!r} makes over a quarter of all visits. If it stands for guests, blank it.",
            visits["customer_id"] == counts.index[0],
        )
