"""Tiers as people type them, in a table of campaigns, menus or offers."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import pandas as pd

from liftworks.conventions import option, remedy
from liftworks.tables.cells.amounts import parse_money, parse_numbers
from liftworks.tables.cells.labels import parse_text
from liftworks.tables.market.tier_columns import columns_of, tiers_from
from liftworks.tables.sheets.headers import MatchedColumns, Schema, match_columns
from liftworks.tables.sheets.sheet import NULL_WORDS, Column, Sheet

_KINDS = {
    "amount": r"(fixed|flat|absolute)( amount| value| rate)?|amount|value|money|cash|betrag|[$€£¥]|eur|usd|gbp",
    "percent": r"%|per ?cent(age)?|pct|perc|relative|prozent",
    "delivery": r"(free ?)?(delivery|ship(ping)?|postage)( free)?|versandkostenfrei|(gratis|kostenloser) ?versand",
    "": "",  # such as `discount`, which leaves it to the amount's cell
}
_FILLERS = r"\b(off|discount|order|cart|basket|tier|tiered|threshold)\b|[-_]"
_NUMBER = r"-?[.,]?\d[\d.,]*(?:e-?\d+)?"
_PERCENTAGE = (
    rf"^(?P<rate>{_NUMBER}) ?(?:%|per ?cent|pct)(?: off| discount)?"
    r"(?:,? \(?(?:up to|at most|max(?:imum|\.)?|capped at) (?P<cap>[^()]+)\)?)?$"
)
_NO_CAP = NULL_WORDS | {"no", "no cap", "no limit", "unlimited", "uncapped"}
_KNOWN = "A tier is an amount off (5.00), a percentage off (10%) or free delivery."


def match_tier_columns(sheet: Sheet, schema: Schema, mapping: Mapping[str, str] | None = None) -> MatchedColumns:
    """A column that holds nothing but kinds is the kind, whatever its header."""
    columns = match_columns(sheet, schema, mapping)
    for header in columns.spare if "kind" not in columns and "kind" not in (mapping or {}) else ():
        words = _words(sheet.column(header)).dropna()
        kinds = set(map(_kind, words.unique()))
        # A bare `delivery` may as well be a kind of order.
        if kinds <= _KINDS.keys() and ("percent" in kinds or words.str.startswith("free").any()):
            sheet.note(f"The column {header!r} was read as 'kind'.")
            return replace(columns, headers={**columns.headers, "kind": header})
    return columns


def require_tiers(columns: MatchedColumns) -> None:
    columns.require("threshold", *([] if "kind" in columns or "percent" in columns else ["discount"]))


def has_no_tier(columns: MatchedColumns) -> pd.Series:
    empty = _words(columns["threshold"]).isna() & _words(columns["discount"]).isna() & _words(columns["percent"]).isna()
    return empty & _words(columns["kind"]).fillna("").map(_kind).isin(["", "amount"])


def parse_amounts_off(columns: MatchedColumns) -> dict[str, pd.Series]:
    """The `threshold` and `discount` of every row, in cents, for a table that has no other kind of tier."""
    tiers = {name: _required_cents(columns[name], name) for name in ("threshold", "discount")}
    _note_swapped(columns.sheet, **tiers)
    return tiers


def parse_tiers(columns: MatchedColumns) -> pd.DataFrame:
    """The cells of `tiers_from`. Free delivery that names no fee has a `discount` of 0, for `priced` to fill in."""
    discount, words = columns["discount"], _words(columns["discount"])
    spelt = words.str.extract(_PERCENTAGE)
    is_free = words.fillna("").map(_kind).eq("delivery")
    kinds = _kinds(columns, spelt["rate"].notna(), is_free)
    threshold = _required_cents(columns["threshold"], "threshold")

    in_money = (kinds != "percent") & spelt["rate"].isna() & ~is_free
    discount.refuse(in_money & words.notna() & ~words.str.contains(r"\d"), f"is not a number or a reward. {_KNOWN}")
    with_word = words.str.endswith(" off")
    cells = discount.cells.mask(with_word, parse_text(discount).str[:-4]) if with_word.any() else discount.cells
    cents = _cents(discount.holding(cells.where(in_money)), "discount")
    kinds, points = _with_percent_column(columns, kinds, cents, threshold)
    own = spelt["rate"].fillna(words.str.removesuffix(" off")).where((kinds == "percent") & points.isna())
    points = points.fillna(_basis_points(discount.holding(own), spelt["rate"].notna()))

    is_delivery = kinds == "delivery"
    discount.refuse(
        is_delivery & spelt["rate"].notna() & ~spelt["rate"].str.fullmatch(r"100([.,]0*)?"),
        "is a part of the delivery fee. Write the amount that is waived, like 2.50.",
    )
    discount.refuse(
        is_delivery & (cents == 10_000) & (threshold <= 10_000),
        "may mean 100% of the delivery fee. Write the fee, or leave the cell empty for the shop's own.",
    )
    values = points.where(kinds == "percent", cents.mask(is_delivery, cents.fillna(0)))
    if values.hasnans:
        columns.require("percent" if "percent" in columns else "discount")
    named = discount if "discount" in columns else columns["percent"]
    tiers = pd.DataFrame(
        {
            "threshold": threshold,
            "discount": named.required(values, "a discount").astype("int64"),
            "kind": kinds.replace("", "amount"),
            "cap": _caps(columns, kinds, values, spelt["cap"]),
        }
    )
    _note_swapped(columns.sheet, threshold, tiers["discount"].where(tiers["kind"] == "amount", 0))
    return tiers


def priced(
    tiers: pd.DataFrame, columns: MatchedColumns, fees_of: Callable[[pd.DataFrame], list[int | None]], sources: str
) -> pd.DataFrame:
    """Rows of `parse_tiers`, each with its shop_id, as `tier_columns` has them. `sources` says what else gives fees."""
    unpriced = ((tiers["kind"] == "delivery") & (tiers["discount"] == 0)).to_numpy()
    values, rows = tiers["discount"].to_numpy(copy=True), tiers[unpriced]
    values[unpriced] = fees = [fee or 0 for fee in fees_of(rows)]
    for row, shop in rows.loc[values[unpriced] == 0, "shop_id"].head(1).items():
        columns["discount" if pd.notna(columns["discount"].cells[row]) else "kind"].refuse(
            pd.Series({row: True}),
            f"needs the fee that the shop {shop!r} charges for delivery, which is what the tier is worth. Write the "
            f"fee as the discount, with delivery in a column 'kind'{sources}.",
        )
    if fees:
        worth = " to ".join(dict.fromkeys(f"{fee / 100:,.2f}" for fee in (min(fees), max(fees))))
        columns.sheet.note(f"Free delivery was valued at the shop's fee: {worth}.", rows.index.unique())
    typed = columns_of(tiers_from(tiers.assign(discount=values)))
    return tiers.drop(columns=["kind", "cap"]).assign(**typed).astype({"threshold": "int64", "discount": "int64"})


def _words(column: Column) -> pd.Series:
    words = parse_text(column).str.normalize("NFKC").str.lower().str.replace(r"\s+", " ", regex=True)
    return words.mask(words.isin(NULL_WORDS))


def _kind(words: str) -> str | None:
    bare = " ".join(re.sub(_FILLERS, " ", words.replace("_", " ")).split())
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, bare)), None)


def _kinds(columns: MatchedColumns, is_percentage: pd.Series, is_free: pd.Series) -> pd.Series:
    """By the kind's cell and the discount's. Empty where neither says."""
    kind = columns["kind"]
    kinds = _words(kind).fillna("").map(_kind).astype("str")
    way_out = f"give {option('kind', '', 'column')}" if columns.mappable else "rename it"
    kind.refuse(
        kinds.isna(),
        "is not a kind of tier that liftworks can value. Write amount, percent or delivery, or delete the row. "
        f"If the column is about something else, {way_out}.",
    )
    columns["discount"].refuse(
        (is_percentage & (kinds == "amount")) | (is_free & kinds.isin(["amount", "percent"])),
        f"is another kind of tier than {kind.header!r} says. Correct one of them.",
    )
    return kinds.mask(is_free, "delivery").mask(is_percentage & (kinds == ""), "percent")


def _with_percent_column(
    columns: MatchedColumns, kinds: pd.Series, cents: pd.Series, threshold: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """The kinds, and the basis points in a column of their own. Beside an amount, that may only restate the amount."""
    percent, words = columns["percent"], _words(columns["percent"])
    has_amount = cents.fillna(0) > 0
    rates = parse_numbers(percent, small=True).fillna(0)
    share = (cents / threshold).astype("float64")
    restates = ((rates - share).abs() < 0.01) | ((rates / 100 - share).abs() < 0.01)
    percent.refuse(
        (kinds == "") & has_amount & (rates != 0) & ~restates,
        f"stands beside an amount in {columns['discount'].header!r}. Keep one, or say which counts in a column 'kind'.",
    )
    used = (rates != 0) & ((kinds == "percent") | ((kinds == "") & ~has_amount))
    points = _basis_points(percent.holding(words.str.rstrip("% ").where(used)), words.str.endswith("%"))
    return kinds.mask(used, "percent"), points


def _basis_points(column: Column, signed: pd.Series) -> pd.Series:
    """From percentages without their signs. `signed` are those that had one."""
    column.refuse(
        column.cells.notna() & ~column.cells.str.fullmatch(_NUMBER), "is not a percentage. Write it like 10%."
    )
    rates = parse_numbers(column, small=True)
    column.refuse((rates < 0) | (rates > 100), "is not a percentage from 0 to 100. Write it like 10%.")
    fractions, answer = ~signed & (rates > 0) & (rates < 1), column.sheet.answer("percentages")
    if fractions.any() and not answer:
        rate, ways = rates[fractions].iloc[0], ["fraction", "percent"]
        settle = remedy(column.sheet.conventions, "percentages", ways, "it with a % sign")
        column.refuse(fractions, f"may be a fraction, for {100 * rate:g}%, or {rate:g} percent. {settle}")
    return (rates.mask(fractions & (answer == "fraction"), rates * 100) * 100).round().astype("Int64")


def _caps(columns: MatchedColumns, kinds: pd.Series, values: pd.Series, spelt: pd.Series) -> pd.Series:
    cap, discount = columns["cap"], columns["discount"]
    caps = _cents(cap.holding(cap.cells.mask(_words(cap).isin(_NO_CAP))), "cap").fillna(0)
    inline = _cents(discount.holding(spelt.str.upper()), "cap")
    cap.refuse((caps > 0) & (caps != inline), f"is not the cap in {discount.header!r}. Correct one of them.")
    # Beside a bare number, a cap is the only sign of a percentage.
    needless = (caps == 0) | (caps == values) | ((kinds != "") & (caps > values) & (values > 0))
    cap.refuse(
        (kinds != "percent") & ~needless,
        "is a cap, which only a percentage has. Write the discount like 10% if it is one, or else empty this cell.",
    )
    return inline.fillna(caps).where(kinds == "percent", 0).astype("int64")


def _cents(column: Column, name: str) -> pd.Series:
    cents = parse_money(column)
    column.refuse(cents < 0, f"is negative. Write the {name} as a positive amount.")
    return cents


def _required_cents(column: Column, name: str) -> pd.Series:
    return column.required(_cents(column, name), f"a {name}").astype("int64")


def _note_swapped(sheet: Sheet, threshold: pd.Series, discount: pd.Series) -> None:
    sheet.note(
        "The discount is as large as the threshold, or larger. Check that the columns are not swapped.",
        (discount >= threshold) & (discount > 0),
    )
