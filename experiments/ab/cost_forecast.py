"""What a trial of menus will cost, and what it will show of baskets, by the shops' recent orders."""

import math
from dataclasses import dataclass

import numpy as np

from liftworks.experiments.ab.candidates import SalesHistory
from liftworks.experiments.ab.order_sums import near_thresholds
from liftworks.experiments.ab.plan import MenuPlan
from liftworks.experiments.ab.power import DETECTABLE_ERRORS
from liftworks.tiers import money, payouts


@dataclass(frozen=True)
class CostForecast:
    """Weekly figures of the shops that take part, if no customer responds."""

    sales: float
    extra_discounts: float
    near: float  # orders near the thresholds on trial
    reaching: float
    unevenness: float  # the sum of the reciprocals of the shares of the control and the smallest treated arm

    @classmethod
    def of(cls, history: SalesHistory, plan: MenuPlan) -> "CostForecast":
        orders, weeks = history.at(list(plan.menus)).recent, history.recent_weeks
        shops, baskets, thresholds = (
            orders["shop"].to_numpy(),
            orders["basket"].to_numpy(),
            plan.thresholds(history.shop_ids),
        )
        extra, counts = 0.0, np.zeros(2)
        for turn in range(plan.turns):
            due = {
                arm: payouts(shops, [plan.menu(shop, arm, turn) for shop in history.shop_ids], baskets)
                for arm in plan.split
            }
            extra += sum(share * (due[arm] - due[plan.control]).sum() for arm, share in plan.split.items())
            counts += np.sum(near_thresholds(baskets, thresholds[shops, turn]), axis=1) if thresholds.size else 0
        smallest = min(share for arm, share in plan.split.items() if arm != plan.control)
        extra, near, reaching = np.array([extra, *counts]) / plan.turns / weeks
        return cls(orders["net"].sum() / weeks, extra, near, reaching, 1 / smallest + 1 / plan.split[plan.control])

    def detectable_shift(self, weeks: float) -> float:
        """As a share of the baskets just below a threshold. It takes orders to be independent."""
        if not 0 < self.reaching < self.near or not weeks:
            return math.inf
        odds = self.reaching / (self.near - self.reaching)
        return DETECTABLE_ERRORS * math.sqrt(odds * self.unevenness / (self.near * weeks))

    def in_words(self, weeks: int, counted: float) -> list[str]:
        lines = []
        if (shift := self.detectable_shift(weeks * counted)) < 1:
            lines.append(
                f"It will show whether customers top up, if about {shift:.0%} or more of the baskets just below a "
                "threshold move above it. In real shops' logs, 3% to 46% do."
            )
        elif self.near:
            lines.append("Too few orders come near the thresholds to show whether customers top up.")
        if self.sales > 0:
            amount, share = money(round(abs(self.extra_discounts) * weeks, -2)), abs(self.extra_discounts) / self.sales
            verb = "costs" if self.extra_discounts >= 0 else "saves"
            lines.append(f"If nobody responds, it {verb} {amount} in discounts: {share:.1%} of those weeks' sales.")
        return lines
