"""Tiers as people type them, in a table of campaigns or of menus."""

import pandas as pd

from liftworks.tables.cells.amounts import parse_money
from liftworks.tables.cells.labels import parse_text
from liftworks.tables.market.tier_columns import columns_of
from liftworks.tables.sheets.headers import MatchedColumns
from liftworks.tiers import AmountOff, FreeDelivery, percent_off


def parse_tiers(columns: MatchedColumns) -> dict[str, pd.Series]:
    """The `threshold` and `discount` of every row, in cents."""
    tiers = {}
    for name in ("threshold", "discount"):
        column = columns[name]
        cents = column.required(parse_money(column), f"a {name}")
        column.refuse(cents < 0, f"is negative. Write the {name} as a positive amount.")
        tiers[name] = cents.astype("int64")
    columns.sheet.note(
        "The discount is as large as the threshold, or larger. Check that the columns are not swapped.",
        (tiers["discount"] >= tiers["threshold"]) & (tiers["discount"] > 0),
    )
    return tiers


def parse_kinds(columns: MatchedColumns) -> dict[str, pd.Series]:
    amounts, kinds = parse_tiers(columns), parse_text(columns["kind"]).fillna("amount")
    columns["kind"].refuse(~kinds.isin(["amount", "percent", "delivery"]), "is not amount, percent or delivery.")
    rows = zip(*(each.tolist() for each in (*amounts.values(), kinds, parse_money(columns["cap"]).fillna(0))))
    tiers = [
        percent_off(low, off, cap)
        if kind == "percent"
        else (FreeDelivery if kind == "delivery" else AmountOff)(low, off)
        for low, off, kind, cap in rows
    ]
    return {
        name: pd.Series(values, kinds.index, "str" if name == "kind" else "int64")
        for name, values in columns_of(tiers).items()
    }
