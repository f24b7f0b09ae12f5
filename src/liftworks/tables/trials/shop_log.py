"""As much of a log of visits as a trial needs, in a fraction of a `Dataset`'s memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.tables.cells.dates import DAY
from liftworks.tables.cells.expressions import key_of
from liftworks.tables.layout import is_simulated
from liftworks.tables.market import schemas
from liftworks.tables.market.campaign_arms import parted, with_arms
from liftworks.tables.market.dataset import MIN_BROWSING, Dataset
from liftworks.tables.market.market_files import opened_market
from liftworks.tables.market.prepared import read_prepared
from liftworks.tables.market.spells import spells
from liftworks.tables.sheets.sheet import Finding
from liftworks.tables.sheets.table import ROWS_NAMED
from liftworks.tiers import Menu, payouts

GUEST = -1
_NO_BASKETS = "This log holds offers, which have no baskets. A trial of shops needs visits or orders."


@dataclass(frozen=True)
class ShopLog:
    """The other attributes are as in a `Dataset`.

    Attributes:
        visits: `day` (see `day_numbers`), `shop` (a place in `shop_ids`), `customer` (a number, or `GUEST`), and
            `basket` and `discount_paid` in cents, as floats that are NaN where empty. The rows are in no order.
        shop_ids: Those of the visits.
        customer_ids: By their numbers. Empty unless they were asked for, or the campaigns have arms.
    """

    visits: pd.DataFrame
    shop_ids: pd.Index
    campaigns: pd.DataFrame
    shops: pd.DataFrame
    findings: tuple[Finding, ...]
    simulated: bool
    campaign_arms: pd.DataFrame
    customer_ids: pd.Index

    @classmethod
    def of(cls, dataset: Dataset) -> "ShopLog":
        if dataset.visits is None:
            raise InputError(_NO_BASKETS)
        log = dataset.visits
        shops, shop_ids = pd.factorize(log["shop_id"])
        customers, customer_ids = pd.factorize(log["customer_id"])
        money = {name: log[name].to_numpy(dtype="float64", na_value=np.nan) for name in ("basket", "discount_paid")}
        who = {"shop": shops.astype(np.int32), "customer": customers}
        visits = pd.DataFrame({"day": day_numbers(log["date"]), **who, **money}, copy=False)
        about = dataset.findings, dataset.simulated, dataset.campaign_arms
        return cls(visits, shop_ids, dataset.campaigns, dataset.shops, *about, customer_ids)

    @cached_property
    def first_day(self) -> pd.Timestamp:
        return pd.Timestamp(self.visits["day"].min(), unit="D").as_unit("us")

    @cached_property
    def last_day(self) -> pd.Timestamp:
        return pd.Timestamp(self.visits["day"].max(), unit="D").as_unit("us")

    @property
    def orders_only(self) -> bool:
        return bool(self.visits["basket"].isna().mean() < MIN_BROWSING)

    def discounts(self, orders: pd.DataFrame) -> np.ndarray:
        """In cents, for some of the visits: `discount_paid` and any fee waived, or else what the campaigns pay."""
        discounts = orders["discount_paid"].to_numpy(copy=True)
        waived = self.waived(orders)
        discounts += np.where(discounts == waived, 0, waived)  # some checkouts list the fee as the discount
        if (unknown := np.isnan(discounts)).any():
            discounts[unknown] = self._due(orders[unknown], delivery=True)
        return discounts

    def waived(self, orders: pd.DataFrame) -> np.ndarray:
        """The delivery fees that the campaigns waive on some of the visits."""
        if not any("delivery" in set(rows.get("kind", ())) for rows in (self.campaigns, self.campaign_arms)):
            return np.zeros(len(orders))
        return self._due(orders, delivery=True) - self._due(orders, delivery=False)

    def daily_revenue(self) -> Dataset:
        """The log with a single visit for each shop and day, whose basket is the sum of that day's."""
        sums = self.visits.groupby(["day", "shop"], as_index=False)["basket"].sum()
        visits = sums.assign(date=sums["day"].to_numpy().astype("datetime64[D]").astype(DAY))
        visits = visits.assign(shop_id=self.shop_ids[sums["shop"]]).reindex(columns=list(schemas.DTYPES["visits"]))
        visits = schemas.canonical("visits", visits)
        return Dataset(visits, campaigns=self.campaigns, shops=self.shops, simulated=self.simulated)

    def _due(self, orders: pd.DataFrame, delivery: bool) -> np.ndarray:
        starts, numbers, menus = self._calendar
        shop, day, customer, basket = (orders[name].to_numpy() for name in ("shop", "day", "customer", "basket"))
        spell = np.searchsorted(starts, _shop_days(shop, day), side="right") - 1
        due = payouts(numbers[spell], menus, basket, delivery=delivery)
        if self.campaign_arms.empty:
            return due
        ids = self.customer_ids.take(customer, fill_value=np.nan) if len(self.customer_ids) else None
        named = {"date": day.astype("datetime64[D]").astype(DAY), "shop_id": self.shop_ids[shop], "customer_id": ids}
        return with_arms(due, pd.DataFrame({**named, "basket": basket}), self.campaign_arms, delivery=delivery)

    @cached_property
    def _calendar(self) -> tuple[np.ndarray, np.ndarray, list[Menu]]:
        """Where each spell starts and the number of its menu, and the menus."""
        calendar = spells(self.campaigns, self.shop_ids, self.first_day, self.last_day)
        numbers, menus = pd.factorize(calendar["menu"])
        starts = _shop_days(self.shop_ids.get_indexer(calendar["shop_id"]), day_numbers(calendar["start"]))
        return starts, numbers, list(menus)


def read_shop_log(
    path: Path, mapping: Mapping[str, str], conventions: Conventions, *, customers: bool = False
) -> ShopLog:
    """The visits that `read_dataset` would give, with numbers in place of their ids. `customers` keeps theirs too."""
    if path.is_dir() and (prepared := read_prepared(path)):
        return ShopLog.of(prepared)
    with opened_market(path, mapping, conventions, ROWS_NAMED) as market:
        if market.kind != "visits":
            raise InputError(_NO_BASKETS)
        table = market.log
        shop_ids = table.frame("SELECT DISTINCT shop_id FROM lines")["shop_id"].sort_values(ignore_index=True)
        table.add("shops", shop_ids.rename_axis("shop").reset_index())
        frames = market.other_tables(shop_ids)
        campaigns, arms = parted(frames.get("campaigns", schemas.empty("campaigns"))).values()
        ids, key = pd.Series(dtype="str"), key_of("customer_id")
        if customers := customers or len(arms) > 0:
            named = (
                f"SELECT {key} AS key, any_value(customer_id) AS id FROM lines WHERE customer_id NOTNULL GROUP BY key"
            )
            ids = table.frame(named).set_index("key")["id"]
        columns = table.arrays(
            f"""SELECT (date - DATE '1970-01-01')::INT AS day, shop::INT AS shop, basket::DOUBLE AS basket,
                discount_paid::DOUBLE AS discount_paid,
                if(basket IS NULL AND NOT {customers} OR customer_id IS NULL, 0, {key}) AS customer
            FROM lines JOIN shops USING (shop_id)"""
        )
        findings = (*(Finding("totals", line, 1) for line in market.reconciliation), *market.findings())
    keys = columns["customer"]
    columns["customer"] = np.where(
        keys == 0, GUEST, ids.index.get_indexer(keys) if customers else pd.factorize(keys)[0]
    ).astype(np.int32)
    visits = pd.DataFrame(columns, copy=False).astype({"basket": "float64", "discount_paid": "float64"})
    shops = schemas.canonical("shops", frames.get("shops", schemas.empty("shops")))
    return ShopLog(visits, pd.Index(shop_ids), campaigns, shops, findings, is_simulated(path), arms, pd.Index(ids))


def day_numbers(dates: pd.Series) -> np.ndarray:
    """Days since 1970."""
    return dates.to_numpy().astype("datetime64[D]").astype(np.int32)


def _shop_days(shops: np.ndarray, days: np.ndarray) -> np.ndarray:
    return (shops.astype(np.int64) << 32) + days
