"""The campaign tables: the headers that they go by in files, and their columns and row order in memory."""

import difflib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.dates import DAY
from liftworks.tables.sheets.headers import Schema

DEFAULT_SHOP = "shop"
MONEY = ("basket", "discount_paid", "threshold", "discount")


def _words(text: str) -> list[str]:
    return text.split()


_DATE = _words("""order_date visit_date transaction_date purchase_date invoice_date sale_date created_at ordered_at
    placed_at date_ordered date_submitted date_created order_placed_at order_time timestamp_local_date datetime
    timestamp created_date created day time datum bestelldatum fecha 日期 订单付款时间 订单创建时间""")
_SHOP = _words("""store_id merchant_id restaurant_id location_id outlet_id branch_id seller_id vendor_id shop store
    merchant restaurant outlet branch location shop_name store_name restaurant_name merchant_name
    location_name store_number shop_number filiale""")
_CUSTOMER = _words("""user_id client_id buyer_id member_id household_id visitor_id cust_id customer_number customer
    user client customer_email billing_email email kundennummer kunde""")
_THRESHOLD = _words("min_spend minimum_spend min_order minimum_order min_basket spend")
_DISCOUNT = _words("discount_amount amount_off off rabatt")
_TYPED_TIER = {
    "threshold": _THRESHOLD + _words("minimum_amount min_amount min_order_value minimum_order_value minimum_purchase"),
    "discount": _DISCOUNT + _words("discount_value reward benefit value amount"),
    "kind": _words(
        "discount_type discount_kind reward_type value_type benefit_type promotion_type promo_type offer_type type"
    ),
    "cap": _words(
        "max_discount maximum_discount max_discount_amount discount_cap discount_limit capped_at max_off up_to"
    ),
    "percent": [
        "discount %",
        "% off",
        *_words("discount_percent discount_percentage discount_pct discount_rate percent_off percentage"),
    ],
}
# Synonyms of a log's delivery_paid, which count only where the column holds amounts.
DELIVERY_PAID = _words("""delivery_fee delivery_fees delivery_charge delivery_charges shipping_paid shipping_fee
    shipping_fees shipping_charge shipping_charges order_shipping_amount shipping_total total_shipping shipping_amount
    delivery_amount shipping_cost delivery_cost shipping delivery postage versandkosten liefergebühr 运费 配送费""")
_PLACE = {"city": ["town"], "lat": ["latitude"], "lon": ["longitude", "lng", "long"]}

VISITS = Schema(
    {
        "date": _DATE,
        "shop_id": _SHOP,
        "customer_id": _CUSTOMER,
        "basket": _words("""basket_value basket_amount basket_total gross_sales subtotal order_subtotal
            order_subtotal_amount line_total order_value order_amount order_total order_total_amount amount
            total_amount total sales sales_value revenue gmv spend
            betrag umsatz 金额 总金额"""),
        "order_id": _words("""order_number order_no transaction_id receipt_id receipt_number invoice_id invoice_no
            invoice_number transaction_number order_ref order_reference basket_id bestellnummer 订单编号"""),
        "discount_paid": _words("""discount discounts cart_discount_amount discount_amount order_discount total_discount
            discount_total rabatt descuento remise sconto desconto korting"""),
        "price": _words("unit_price item_price"),
        "quantity": _words("qty item_quantity"),
        "status": _words("order_status final_order_status financial_status transaction_status payment_status"),
        "currency": _words("currency_code order_currency transaction_currency ccy währung devise moneda 币种"),
        "discount_rate": [],
        "delivery_paid": [],
        "refunded": [],
        "sale_id": _words(
            "original_order_id original_transaction_id original_invoice_number original_invoice refund_of"
        ),
    }
)
OFFERS = Schema(
    {
        "date": ["date_received", *_DATE],
        "shop_id": _SHOP,
        "customer_id": _CUSTOMER,
        "threshold": _THRESHOLD,
        "discount": _DISCOUNT,
        "triggered": _words("redeemed used"),
    }
)
CAMPAIGNS = Schema(
    {
        "shop_id": _SHOP,
        "start": _words("start_date starts starts_at from valid_from begin first_day"),
        "end": _words("end_date ends ends_at to valid_to valid_until until last_day"),
        **_TYPED_TIER,
        "arm": ["variant"],
        "hash_range": [],
    }
)
SHOPS = Schema(
    {
        "shop_id": [*_SHOP, "id"],
        "category": _words("type shop_type cuisine"),
        "margin": ["gross_margin", "margin %", "gross_margin %"],
        **_PLACE,
    }
)
CUSTOMERS = Schema(
    {"customer_id": [*_CUSTOMER, "id"], "age": _words("age_band age_group age_range"), "gender": ["sex"], **_PLACE}
)
MENUS = Schema({"shop_id": _SHOP, **_TYPED_TIER, "rank": []})
SHOP_IDS = Schema({"shop_id": [*_SHOP, "shop_ids", "shops", "id"]})

_WHO = {"date": DAY, "shop_id": "str", "customer_id": "str"}
_TIER = {"threshold": "int64", "discount": "int64"}
_POINT = {"lat": "float64", "lon": "float64"}
DTYPES: Mapping[str, Mapping[str, str]] = {
    "visits": {**_WHO, "basket": "Int64", "discount_paid": "Int64", "order_id": "str"},
    "offers": {**_WHO, **_TIER, "triggered": "int8"},
    "campaigns": {"shop_id": "str", "start": DAY, "end": DAY, **_TIER},
    "shops": {"shop_id": "str", "city": "str", "category": "str", **_POINT, "margin": "float64"},
    "customers": {"customer_id": "str", "age": "float64", "gender": "str", "city": "str", **_POINT},
}


def check_names(mapping: Mapping[str, str], tables: Iterable[Schema]) -> None:
    """Refuse a column mapping that gives a header for a name which none of these tables has."""
    names = sorted({name for schema in tables for name in schema.synonyms})
    for name in mapping:
        if name not in names:
            near = "".join(f" (did you mean {match!r}?)" for match in difflib.get_close_matches(name, names, n=1))
            raise InputError(f"The column mapping names {name!r}{near}, which no table has. Use {', '.join(names)}.")


def empty(table: str) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in DTYPES[table].items()})


def features(table: str, frame: pd.DataFrame) -> list[str]:
    """The user's own columns, in the file's order."""
    return [name for name in frame if name not in DTYPES[table]]


def canonical(table: str, frame: pd.DataFrame) -> pd.DataFrame:
    """The table with its columns typed and in order, and its rows sorted by all of them."""
    own, extra = list(DTYPES[table]), features(table, frame)
    frame = frame[own + extra].astype(DTYPES[table])
    return frame.take(_sort_order(frame, own + sorted(extra))).reset_index(drop=True)


def _sort_order(frame: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Pack the columns' ranks into one integer a row, which sorts several times faster than column by column."""
    key, size = np.zeros(len(frame), dtype=np.int64), 1
    for name in names:
        ranks, values = pd.factorize(frame[name], sort=True)
        if size * (len(values) + 1) >= 2**63:
            key, size = np.unique(key, return_inverse=True)[1], len(frame)
        key, size = key * (len(values) + 1) + ranks + 1, size * (len(values) + 1)
    return np.argsort(key)
