"""Order lines from a log: a plain one, or the export of a shop system with habits of its own.

Each reader gives the columns of `visits`, one row for each line of the file, indexed by row number.
"""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.amounts import parse_money, parse_numbers, round_to_cents
from liftworks.tables.cells.dates import parse_days
from liftworks.tables.cells.labels import parse_customer_ids, parse_ids, parse_text
from liftworks.tables.cells.spellings import with_one_spelling
from liftworks.tables.market import schemas
from liftworks.tables.sheets.clutter import without_totals
from liftworks.tables.sheets.headers import Matched, Schema, find_column, header_key, listed, match_columns
from liftworks.tables.sheets.sheet import Sheet

_VOID = (
    r"(?:wc-)?(?:(?:(?:customer|merchant|store|restaurant|order)[ _-])?cancell?ed(?:[ _-].*)?|(?:fully[ _])?refunded"
    r"|void(?:ed)?|failed|declined|rejected|expired|trash|(?:\w+-)?draft|storniert|annulée?|cancelad[oa])"
)
_KEYS = ("shop_id", "customer_id", "order_id")
MANY_ORDERS = 10  # so many do not each hold only items of one price by chance
_SHOPIFY = Schema(
    {
        **{name: [] for name in schemas.VISITS.synonyms},
        "order_id": ["Name"],
        "date": ["Created at"],
        "customer_id": ["Email"],
        "basket": ["Subtotal"],
        "discount_paid": ["Discount Amount"],
        "status": ["Financial Status"],
        "cancelled": ["Cancelled at"],
    }
)


def read_lines(sheet: Sheet, mapping: Mapping[str, str]) -> pd.DataFrame:
    if _has(sheet, "Name", "Subtotal", "Lineitem quantity") and "basket" not in mapping:
        return _shopify(match_columns(sheet, _SHOPIFY, mapping))
    columns = match_columns(sheet, schemas.VISITS, mapping)
    if "total" in header_key(columns["basket"].header):
        sheet.note(f"Check that {columns['basket'].header!r} is before discounts, tax and delivery, as a basket is.")
    by_item = "price" in mapping and "basket" not in mapping
    lines = _lines(columns, by_item=by_item)
    _note_missing_keys(columns)
    if _is_woocommerce(sheet):
        guests = lines["customer_id"] == "0"
        sheet.note("Customer 0 is WooCommerce's guest, and was read as one.", guests)
        lines["customer_id"] = lines["customer_id"].mask(guests)
    # Square gives each item its own share of the discount, so equal shares are not repeats.
    if _has(sheet, "Gross Sales", "Net Sales", "Transaction ID"):
        return lines
    if "basket" in columns and not by_item:
        lines = _basket_once(columns, lines)
    return _discount_once(sheet, lines)


def _has(sheet: Sheet, *headers: str) -> bool:
    return all(find_column(sheet, header) for header in headers)


def _is_woocommerce(sheet: Sheet) -> bool:
    keys = [header_key(header) for header in sheet.headers]
    billed = any("billing" in header.lower() for header in sheet.headers)
    return billed and any(key.startswith(("ordertotal", "ordersubtotal")) for key in keys)


def _note_missing_keys(columns: Matched) -> None:
    """An unknown header for the shop or the order would otherwise pass for a log of one shop, or of small orders."""
    if columns.spare and (missing := [name for name in _KEYS if name not in columns]):
        columns.sheet.note(
            f"The log has no {' or '.join(missing)}, and these columns were not used: {listed(columns.spare)}. "
            f"If one is that, name it like --column {missing[0]}=HEADER."
        )


def _shopify(columns: Matched) -> pd.DataFrame:
    """Totals stand on an order's first line only, and the subtotal is after the discount."""
    columns.sheet.note("Read as a Shopify export: a basket is Subtotal plus Discount Amount, before any refund.")
    sheet, names = columns.sheet, columns["order_id"].cells
    first_lines = columns["basket"].cells.notna()
    sheet.note("Orders without a subtotal were dropped.", ~names.isin(names[first_lines]))
    further = ~first_lines & names.isin(names[first_lines])
    sheet.note("These item lines were left out, since their order's first line holds its totals.", further)
    lines = _lines(replace(columns, sheet=replace(sheet, cells=sheet.cells[first_lines])), by_item=False)
    discounts, emails = lines["discount_paid"].fillna(0), lines["customer_id"].str.lower()
    sheet.note("The discount was added back to the subtotal.", discounts > 0)
    sheet.note("E-mail addresses were put in lower case.", emails.notna() & (emails != lines["customer_id"]))
    return lines.assign(basket=lines["basket"] + discounts, customer_id=emails)


def _lines(columns: Matched, *, by_item: bool) -> pd.DataFrame:
    by_item = by_item or ("basket" not in columns and "price" in columns and "quantity" in columns)
    columns.require("date", "price" if by_item else "basket")
    columns = without_totals(columns, "date")
    currency = parse_text(columns["currency"]).dropna().str.upper()
    if not currency.empty:
        first = currency.iloc[0]
        columns["currency"].refuse(currency != first, f"differs from {first} above. Convert to one currency.")

    lines = pd.DataFrame(
        {
            "date": parse_days(columns["date"]),
            "shop_id": parse_ids(columns["shop_id"]) if "shop_id" in columns else schemas.DEFAULT_SHOP,
            "customer_id": parse_customer_ids(columns["customer_id"]),
            "basket": _item_totals(columns) if by_item else parse_money(columns["basket"]),
            "discount_paid": parse_money(columns["discount_paid"]),
            "order_id": parse_ids(columns["order_id"].without_null_words()),
        }
    )
    for name in ("shop_id", "customer_id"):
        lines[name] = with_one_spelling(columns.sheet, lines[name])
    columns.sheet.note("Negative discounts, as tills write them, were made positive.", lines["discount_paid"] < 0)
    lines["discount_paid"] = lines["discount_paid"].abs()
    for name, what in [("date", "a date"), ("shop_id", "a shop id")]:
        if lines[name].hasnans:  # some exports fill these on an order's first line only
            columns.sheet.note(f"An empty {name} was taken from the order's line above.", lines[name].isna())
            lines[name] = lines[name].fillna(lines.groupby("order_id")[name].ffill())
        columns[name].required(lines[name], what)
    columns["date"].refuse(~lines["date"].dt.year.between(1971, 2199), "is not a likely date for a visit. Correct it.")
    return _without_void(columns, lines) if "status" in columns or "cancelled" in columns else lines


def _without_void(columns: Matched, lines: pd.DataFrame) -> pd.DataFrame:
    status = parse_text(columns["status"]).str.lower()
    status = status.fillna(status.groupby([lines["shop_id"], lines["order_id"]]).ffill())
    void = status.str.fullmatch(_VOID) | parse_text(columns["cancelled"]).notna()
    void &= (lines["basket"] >= 0).fillna(True)  # a negative line is the refund itself, and nets against its order
    columns.sheet.note("Cancelled and fully refunded orders were dropped.", void)
    return lines[~void]


def _item_totals(columns: Matched) -> pd.Series:
    price = parse_numbers(columns["price"])
    if "quantity" not in columns:
        return round_to_cents(columns["price"], price)
    columns.sheet.note(f"A line's amount is {columns['price'].header!r} times {columns['quantity'].header!r}.")
    quantity = parse_numbers(columns["quantity"])
    columns["quantity"].required(quantity[price.notna()], "a quantity")
    # A return may carry its minus on both.
    totals = (price * quantity).mask((price < 0) & (quantity < 0), -price * quantity)
    return round_to_cents(columns["price"], totals)


def _basket_once(columns: Matched, lines: pd.DataFrame) -> pd.DataFrame:
    """Where every order's lines all show one amount, there may be signs that it is the order's."""
    column = columns["basket"]
    key = header_key(column.header)
    if key in ("basket", "linetotal") or lines["order_id"].isna().all():
        return lines
    sales = lines[lines["order_id"].notna() & (lines["basket"] >= 0).fillna(False)]
    orders = sales["basket"].groupby([sales["date"], sales["shop_id"], sales["order_id"]])
    repeats = sales.index[orders.cumcount() > 0]
    if repeats.empty or (sales["basket"] != orders.transform("first")).any():
        return lines
    repeated = sales.loc[repeats, "basket"]
    if not (key.startswith("order") or repeated.nunique() >= MANY_ORDERS or _exceed_their_items(columns, repeated)):
        return lines
    column.sheet.note(f"The order's {column.header!r} is repeated on each of its lines, and was taken once.", repeats)
    return lines.assign(basket=lines["basket"].mask(lines.index.isin(repeats), 0))


def _exceed_their_items(columns: Matched, amounts: pd.Series) -> bool:
    """Whether each of these amounts is more than its line's price times quantity, and so is not the line's own."""
    try:
        items = parse_numbers(columns["price"]) * parse_numbers(columns["quantity"])
    except InputError:  # in columns that the log does not need
        return False
    return bool((amounts.astype("float64") > 100 * items.loc[amounts.index] + 1).all())


def _discount_once(sheet: Sheet, lines: pd.DataFrame) -> pd.DataFrame:
    """Where every order's lines all show one discount, it is the order's, repeated."""
    if not lines["discount_paid"].any():
        return lines
    sales = lines[lines["order_id"].notna() & (lines["basket"] >= 0).fillna(False)]
    paid = sales["discount_paid"].fillna(0)
    orders = paid.groupby([sales["date"], sales["shop_id"], sales["order_id"]])
    if (paid != orders.transform("first")).any():
        return lines
    repeats = sales.index[(orders.cumcount() > 0) & (paid > 0)]
    sheet.note("The order's discount is repeated on each of its lines, and was taken once.", repeats)
    return lines.assign(discount_paid=lines["discount_paid"].mask(lines.index.isin(repeats), 0))
