"""The checked tables that every campaign job starts from."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.market import schemas
from liftworks.tables.market.campaign_arms import joined, no_arms, with_arms
from liftworks.tables.market.spells import discounts_due, spells
from liftworks.tables.market.tier_columns import with_kinds
from liftworks.tables.sheets.sheet import Finding

EVERY_SHOP = ""  # which is no shop's id
MIN_BROWSING = 0.03  # fewer empty baskets than this are gaps in a log of orders, not a record of who did not buy
RECENT = pd.Timedelta(weeks=8)
COUPON_SHARE = 0.2  # of a shop's orders; unexplained discounts on this many are more than coupons
MIN_PAID, TIER_SHARE = 5, 0.8  # so are those on this many orders, if they are this share of all above some amount


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A log of visits or of offers, with the campaigns, shops and customers behind it.

    Money is integer cents, ids are text, and dates are midnights of the shop's own day. Rows are sorted by every
    column in turn, so their order in the files never matters. Treat the frames as read-only.

    Attributes:
        visits: date, shop_id, customer_id (missing for guests), basket (missing without an order), discount_paid,
            order_id.
        offers: date, shop_id, customer_id, threshold, discount, triggered, then the user's features.
        campaigns: shop_id, start, end (missing while open), and the tier, as `tier_columns` has it.
        campaign_arms: The same, with arm and hash_range, for the rows that only some customers saw.
        shops: shop_id, city, category, lat, lon, margin.
        customers: customer_id, age, gender, city, lat, lon.
        findings: Everything that the reader changed, dropped or distrusts.
        simulated: Whether a simulator made the data, which reports must say.
        reconciliation: From the rows read to the orders kept, in a few lines. A prepared folder has none.
        delivery_fees: What shops charge for delivery, by the log or, under `EVERY_SHOP`, by the user's word.
    """

    visits: pd.DataFrame | None = None
    offers: pd.DataFrame | None = None
    campaigns: pd.DataFrame = field(default_factory=lambda: schemas.empty("campaigns"))
    shops: pd.DataFrame = field(default_factory=lambda: schemas.empty("shops"))
    customers: pd.DataFrame = field(default_factory=lambda: schemas.empty("customers"))
    findings: tuple[Finding, ...] = ()
    simulated: bool = False
    reconciliation: tuple[str, ...] = ()
    campaign_arms: pd.DataFrame = field(default_factory=no_arms)
    delivery_fees: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.visits is None) == (self.offers is None):
            raise ValueError("A dataset has either visits or offers.")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Dataset):
            return NotImplemented
        return (self.fingerprint, self.findings, self.simulated) == (other.fingerprint, other.findings, other.simulated)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"Dataset({', '.join(f'{len(frame):,} {name}' for name, frame in self.tables.items())})"

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables by name, the log first."""
        tables = {name: frame for name in schemas.DTYPES if (frame := getattr(self, name)) is not None}
        return tables | {"campaigns": joined(self.campaigns, self.campaign_arms)}

    @property
    def log(self) -> pd.DataFrame:
        """The visits or the offers, whichever it holds."""
        return self.offers if self.visits is None else self.visits

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the checked content, whatever the format and row order that it came in."""
        digest = hashlib.sha256()
        for table, frame in self.tables.items():
            for name in sorted(frame):
                digest.update(json.dumps([table, name, len(frame)]).encode())
                digest.update(_content(frame[name]))
        return digest.hexdigest()

    @cached_property
    def first_day(self) -> pd.Timestamp:
        return self.log["date"].min()

    @cached_property
    def last_day(self) -> pd.Timestamp:
        return self.log["date"].max()

    @cached_property
    def orders_only(self) -> bool:
        """Whether the log is of visits that nearly all have a basket, and so says nothing of those who did not buy."""
        return self.visits is not None and bool(self.visits["basket"].isna().mean() < MIN_BROWSING)

    @cached_property
    def shop_ids(self) -> list[str]:
        """Every shop that any table names, sorted."""
        return sorted({shop for frame in (self.log, self.campaigns, self.shops) for shop in frame["shop_id"].unique()})

    @cached_property
    def unexplained_shops(self) -> frozenset[str]:
        """Shops whose recent discounts look like a campaign that the table lacks, so their current menu is unknown."""
        if self.visits is None:
            return frozenset()
        return shops_with_unknown_menus(
            self.visits, unexplained_orders(self.visits, self.campaigns, self.campaign_arms)
        )

    def delivery_fee(self, shop_id: str) -> int | None:
        """What free delivery is worth at a shop: by the user's word, by the log, or by its latest such campaign."""
        return self.delivery_fees.get(EVERY_SHOP) or self.delivery_fees.get(shop_id) or self._waived_fees.get(shop_id)

    @cached_property
    def _waived_fees(self) -> dict[str, int]:
        tiers = with_kinds(self.tables["campaigns"]).sort_values("start", kind="stable")
        waived = tiers[tiers["kind"] == "delivery"]
        return dict(zip(waived["shop_id"], waived["discount"].tolist(), strict=True))

    def until(self, day: date | np.datetime64 | str) -> "Dataset":
        """The same, with the log up to and including `day`."""
        last = pd.Timestamp(day)
        if last < self.first_day:
            raise InputError(f"The log starts on {self.first_day:%Y-%m-%d}, after {last:%Y-%m-%d}. Choose a later day.")
        log = self.log[self.log["date"] <= last].reset_index(drop=True)
        return replace(self, offers=log) if self.visits is None else replace(self, visits=log)


def menu_calendar(dataset: Dataset) -> pd.DataFrame:
    """Each shop's spells of one menu (shop_id, start, end, menu), without gaps from the log's first day to its last."""
    return spells(dataset.campaigns, dataset.shop_ids, dataset.first_day, dataset.last_day)


def unexplained_orders(visits: pd.DataFrame, campaigns: pd.DataFrame, arms: pd.DataFrame) -> pd.DataFrame:
    """The orders that got a discount other than the one that their shop's menu pays."""
    paid = visits[(visits["discount_paid"] > 0).fillna(False) & visits["basket"].notna()].sort_values("date")
    if paid.empty:
        return paid
    calendar = spells(campaigns, paid["shop_id"].unique(), paid["date"].min(), paid["date"].max())
    tiers, shown = with_kinds(joined(campaigns, arms)), paid["discount_paid"].to_numpy("int64")

    def excess(delivery: bool) -> np.ndarray:
        return shown - with_arms(discounts_due(paid, calendar, delivery=delivery), paid, arms, delivery=delivery)

    # Some checkouts round a percentage up, and some list the fee that they waive as a discount.
    rounded = paid["shop_id"].isin(tiers.loc[tiers["kind"] == "percent", "shop_id"]).to_numpy()
    over = excess(delivery=False)
    explained = (over == 0) | (rounded & (over == 1) & (shown > 1))
    if (tiers["kind"] == "delivery").any():
        explained |= excess(delivery=True) == 0
    return paid[~explained]


def shops_with_unknown_menus(visits: pd.DataFrame, unexplained: pd.DataFrame) -> frozenset[str]:
    """Coupons fall on a few orders of any size. A campaign pays on many, or on nearly all above some amount."""
    if unexplained.empty:
        return frozenset()
    last_day, found = visits["date"].max(), set()
    orders = visits.loc[visits["basket"].notna() & (visits["date"] > last_day - RECENT), ["date", "shop_id", "basket"]]
    orders = orders.assign(odd=orders.index.isin(unexplained.index)).sort_values(
        "basket", ascending=False, kind="stable"
    )
    # The last days alone too, since a campaign that has just begun would be lost among eight weeks.
    for least, days in ((1, RECENT.days), (MIN_PAID, 14), (MIN_PAID, 5), (MIN_PAID, 2)):
        some = orders[orders["date"] > last_day - pd.Timedelta(days=days)]
        by_shop = some.groupby("shop_id")["odd"]
        among_largest = by_shop.cumsum()
        tiered = (among_largest >= MIN_PAID) & (among_largest >= TIER_SHARE * (by_shop.cumcount() + 1))
        common = (by_shop.transform("mean") >= COUPON_SHARE) & (by_shop.transform("sum") >= least)
        found.update(some.loc[tiered | common, "shop_id"])
    return frozenset(found)


def _content(column: pd.Series) -> bytes:
    """A column's values as bytes that do not depend on how pandas holds them."""
    if column.dtype.kind == "M":
        return column.to_numpy().astype("datetime64[D]").astype("<i8").tobytes()
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(dtype="float64", na_value=np.nan)
        return np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype("<f8").tobytes()  # one NaN, and one zero
    codes, values = pd.factorize(column)
    return codes.astype("<i4").tobytes() + json.dumps(values.tolist()).encode()
