"""Which data sets are exports of one marketplace.

Paths change from week to week, and any two marketplaces may each have a shop `001`. So a market is known by its
content: what some of its shops took on some days. A later export that shares enough of those days agrees on them.
"""

import zlib
from datetime import date

import pandas as pd
from pydantic import BaseModel

from liftworks.online.database import OnlineStore
from liftworks.tables import Dataset
from liftworks.tables.market.dataset import RECENT

SAMPLED_SHOP_DAYS = 2000
MIN_SHARED = 5
MIN_AGREEMENT = 0.5  # the rest may be corrections, refunds and late orders


class MarketSignature(BaseModel):
    simulated: bool
    takings: list[tuple[str, date, int]]  # a shop, a day and its revenue in cents, under the name that is stored

    @classmethod
    def of(cls, dataset: Dataset) -> "MarketSignature":
        revenue = _daily_revenue(dataset, since=dataset.last_day - RECENT)
        spread = sorted(revenue, key=lambda key: zlib.crc32(repr(key).encode()))[:SAMPLED_SHOP_DAYS]
        return cls(simulated=dataset.simulated, takings=[(*key, revenue[key]) for key in spread])

    def fits(self, dataset: Dataset) -> bool:
        if dataset.simulated != self.simulated or dataset.visits is None or not self.takings:
            return False
        found = _daily_revenue(dataset, since=pd.Timestamp(min(day for _, day, _ in self.takings)))
        agree = [found[shop, day] == cents for shop, day, cents in self.takings if (shop, day) in found]
        return len(agree) >= min(MIN_SHARED, len(self.takings)) and sum(agree) >= MIN_AGREEMENT * len(agree)


def market_of(store: OnlineStore, dataset: Dataset) -> int | None:
    """The market that this data continues, if menus have ever been published for it."""
    markets = store.rows("SELECT * FROM markets ORDER BY id DESC")
    return next(
        (row["id"] for row in markets if MarketSignature.model_validate_json(row["record"]).fits(dataset)), None
    )


def _daily_revenue(dataset: Dataset, since: pd.Timestamp) -> dict[tuple[str, date], int]:
    visits = dataset.log[dataset.log["date"] >= since]
    sums = visits.groupby(["shop_id", "date"])["basket"].sum()
    return {(shop, day.date()): int(cents) for (shop, day), cents in sums[sums > 0].items()}
