"""A trial by customer: each shop shows every arm's menu at once, to the customers whose ids hash to that arm."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special

from liftworks.experiments.ab.candidates import Randomization, SalesHistory
from liftworks.experiments.ab.comparison import ALPHA
from liftworks.experiments.ab.order_sums import BEFORE_DAYS
from liftworks.experiments.ab.plan import MenuPlan
from liftworks.experiments.ab.power import POWER, Sensitivity
from liftworks.experiments.ab.split import ArmShares
from liftworks.tables.market.campaign_arms import HASH_RANGE

MIN_IDENTIFIED = 0.5  # of the orders
MIN_CUSTOMERS = 20  # in an arm


class ByCustomer:
    unit = "customers"

    def __init__(self, history: SalesHistory, shop_ids: pd.Index, split: ArmShares, control: str, seed: int) -> None:
        self.shop_ids, self._history, self._seed = shop_ids, history.at(shop_ids), seed
        self._control, self._treated = split[control], [share for arm, share in split.items() if arm != control]

    def unsuitable_reason(self, weeks: int) -> str:
        if (share := self.counted(weeks)) < MIN_IDENTIFIED:
            return f"only {share:.0%} of the orders have a customer id" if share else "the log has no customer ids"
        count = self._history.identified["customer"].nunique()
        return f"the log has only {count} customers" * (count * min(self._control, *self._treated) < MIN_CUSTOMERS)

    def sensitivity(self, weeks: int, lift: float | None) -> Sensitivity | None:
        return Sensitivity.by_length(self._detectable, weeks, lift) if len(self._autocovariances) > 1 else None

    def counted(self, weeks: int) -> float:
        return len(self._history.identified) / max(len(self._history.orders), 1)

    def draw(self, plan: MenuPlan, rng: np.random.Generator) -> Randomization:
        # With the start in the salt, the next trial does not inherit this one's arms and what they did to customers.
        plan = replace(plan, salt=f"menus-{plan.start}-{self._seed}")
        ids = self._history.customer_ids[self._history.identified["customer"].unique()].sort_values()
        days = {"start": plan.start, "end": plan.end}
        # The control's menu is the shop's own, so guests see it too.
        ranges = {arm: None if arm == plan.control else str(own) for arm, own in plan.hash_ranges().items()}
        spells = [
            {"shop_id": shop, **days, "arm": arm, HASH_RANGE: ranges[arm]} for shop in self.shop_ids for arm in ranges
        ]
        how = (
            "The checkout must show each customer their arm's menu. assignment.csv lists the known customers; place "
            f"new ones by the hash of their id, with the salt {plan.salt}. If it cannot, choose another --by."
        )
        return Randomization(
            plan, pd.DataFrame({"customer_id": ids, "arm": plan.arms_of(ids), **days}), pd.DataFrame(spells), (how,)
        )

    @cached_property
    def _autocovariances(self) -> np.ndarray:
        """By lag, the sum over customers of the product of their shares of two weeks' sales."""
        orders = self._history.identified
        totals = orders.groupby("ago")["net"].transform("sum")
        orders, weeks = orders[totals > 0], np.unique(orders["ago"][totals > 0], return_inverse=True)[1]
        if orders.empty:
            return np.empty(0)
        shares = sparse.csr_array((orders["net"] / totals[orders.index], (orders["customer"], weeks)))
        products = (shares.T @ shares).toarray()
        return np.array([products.diagonal(lag).mean() for lag in range(len(products))])

    def _detectable(self, weeks: int) -> float:
        """From what CUPED leaves of the customers' spread. Lags beyond the history are taken to be like its longest."""
        known = self._autocovariances
        before = min(max(weeks, BEFORE_DAYS // 7), len(known))
        longest = np.full(weeks, known[max(len(known) * 2 // 3, 1) :].mean())
        products = linalg.toeplitz(np.append(known, longest)[: before + weeks])
        both, earlier = products[:before, before:].mean(), products[:before, :before].mean()
        spread, explained = products[before:, before:].mean(), both**2 / earlier
        errors = special.ndtri(1 - ALPHA / 2 / len(self._treated)) + special.ndtri(POWER)
        lift = 0.0
        for _ in range(30):  # a lift widens its own arm's spread
            treated = (1 + lift) ** 2 * (spread - explained) + explained * (lift * self._control) ** 2
            lift = min(errors * math.sqrt(treated / min(self._treated) + (spread - explained) / self._control), 9)
        return lift
