"""What the designs of a trial of menus have in common: the history that they are judged on, and how they are asked."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from liftworks.experiments.ab.plan import MenuPlan
from liftworks.experiments.ab.power import Sensitivity
from liftworks.tables.trials.shop_log import GUEST, ShopLog

HISTORY_WEEKS, RECENT_WEEKS = 26, 8
MAX_IDLE_DAYS, MAX_CLOSED_DAYS, MIN_EXPECTED_ORDERS = 28, 7, 12  # days; days; and the orders that such a closing misses


@dataclass(frozen=True)
class SalesHistory:
    """The orders of the last whole weeks before a trial, with `net` in cents and the weeks `ago`."""

    orders: pd.DataFrame
    shop_ids: pd.Index  # which `shop` points into
    customer_ids: pd.Index
    weeks: int

    @classmethod
    def of(cls, log: ShopLog) -> "SalesHistory":
        """A log of under a week counts as one."""
        ago = (log.visits["day"].max() - log.visits["day"]) // 7
        weeks = min(max(((log.last_day - log.first_day).days + 1) // 7, 1), HISTORY_WEEKS)
        orders = log.visits[(ago < weeks) & log.visits["basket"].notna()]
        orders = orders.assign(net=orders["basket"] - log.discounts(orders), ago=ago)
        return cls(orders, log.shop_ids, log.customer_ids, weeks)

    def at(self, shop_ids: pd.Index) -> "SalesHistory":
        orders = self.orders[self.shop_ids.isin(shop_ids)[self.orders["shop"]]]
        return SalesHistory(orders, self.shop_ids, self.customer_ids, self.weeks)

    @cached_property
    def recent(self) -> pd.DataFrame:
        return self.orders[self.orders["ago"] < RECENT_WEEKS]

    @property
    def recent_weeks(self) -> int:
        return max(self.recent["ago"].nunique(), 1)

    @cached_property
    def identified(self) -> pd.DataFrame:
        """The orders that are not guests'."""
        return self.orders[self.orders["customer"] != GUEST]

    def weekly_sales(self, shop_ids: pd.Index) -> pd.DataFrame:
        """Net GMV by shop, oldest week first. A week with no order at any shop is a hole, and is left out."""
        sales = self.orders.groupby(["shop", "ago"])["net"].sum().unstack(fill_value=0) / 100
        return sales.set_axis(self.shop_ids[sales.index]).reindex(shop_ids, fill_value=0).iloc[:, ::-1]

    def stopped(self) -> pd.Index:
        """The shops that no longer trade: long silent, or for a week in which many orders were due."""
        days = self.orders.groupby("shop")["day"].agg(["min", "max", "size"]).reindex(range(len(self.shop_ids)))
        silence = self.orders["day"].max() - days["max"]
        due = silence * days["size"] / (days["max"] - days["min"] + 7)
        return self.shop_ids[~(silence < MAX_IDLE_DAYS) | ((silence >= MAX_CLOSED_DAYS) & (due >= MIN_EXPECTED_ORDERS))]


class Randomization(NamedTuple):
    """A design's random part. `spells` has shop_id, start, end and arm, and a hash_range where it is not everyone's."""

    plan: MenuPlan
    assignment: pd.DataFrame
    spells: pd.DataFrame
    remarks: tuple[str, ...] = ()


class DesignCandidate(Protocol):
    """One way to randomise."""

    unit: str
    shop_ids: pd.Index  # of those that take part

    def unsuitable_reason(self, weeks: int) -> str:
        """Empty if it can be run."""

    def sensitivity(self, weeks: int, lift: float | None) -> Sensitivity | None:
        """None if the history cannot tell."""

    def counted(self, weeks: int) -> float:
        """The share of its shops' orders that the trial measures."""

    def draw(self, plan: MenuPlan, rng: np.random.Generator) -> Randomization: ...


def too_few_units_reason(counts: Mapping[str, int], unit: str) -> str:
    small = next((arm for arm, count in counts.items() if count < 2), None)
    total = sum(counts.values())
    return f"the arm {small!r} needs two {unit}, and would get {counts[small]} of {total:,}" if small else ""
