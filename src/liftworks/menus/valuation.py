"""What a menu is worth beside the current one: its gain, its profit, and the margin at which it breaks even."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liftworks.errors import InputError
from liftworks.menus.options import DEFAULT_MARGIN
from liftworks.menus.request import Request
from liftworks.menus.rules import SLACK
from liftworks.menus.shop import Forecast, Forecasts, Shop, ValuedMenu, Week
from liftworks.tiers import Menu

# A search favours the menus on which the model errs upwards, and those are the ones it is least sure of. So every
# gain is marked down by this many of its standard deviations, before menus are compared and in what is promised.
CAUTION = 0.5


class Gains(NamedTuple):
    """Of each of several menus over the current one, as marked down."""

    value: np.ndarray  # in the objective
    profit: np.ndarray
    gross: np.ndarray  # in baskets, before discounts
    cost: np.ndarray
    risk: np.ndarray  # the most that a rival response makes it lose, beyond what the objective accepts


@dataclass(frozen=True)
class Valuation:
    shop: Shop
    request: Request
    trial: bool = False  # a menu that is only to be tested promises nothing, so its gain is not marked down

    @property
    def margin(self) -> float:
        margin = self.request.margin if self.shop.margin is None else self.shop.margin
        if margin is None and self.request.objective == "profit":
            raise InputError(
                f"--objective profit needs margins, and there is none for {self.shop.id!r}. Give --margin."
            )
        return DEFAULT_MARGIN if margin is None else margin

    @property
    def share(self) -> float:
        """Of a basket, that counts towards the objective."""
        return self.margin if self.request.objective == "profit" else 1.0

    def gains(self, forecast: Forecast, menus: Sequence[Menu]) -> Gains:
        return self._gains(forecast([self.shop.current or (), *menus]), slice(1, None))

    def options(self, forecasts: Forecasts, others: Sequence[Menu]) -> list[ValuedMenu]:
        """The current menu (no campaign, if it is unknown) and then the others, each valued against it."""
        menus, known = [self.shop.current or (), *others], self.shop.current is not None
        gains = self._gains(week := forecasts.review(menus))
        week, rivals = week.split(self.shop.rivals)
        values, by_rival = (self.share * each.gross - each.discount_cost for each in (week, rivals))
        draws = (values - values[:, :1]) - (values[0] - values[0, 0]) + gains.value
        gross, cost = week.gross[0, 0] + gains.gross, week.discount_cost[0]
        tiers = forecasts.by_tier(menus) if forecasts.by_tier else [[] for _ in menus]
        return [
            ValuedMenu(
                menu,
                net_gmv=round(gross[i] - cost[i]),
                # Rounded up, or the fractions of a cent could add up to more than the budget.
                discount_cost=math.ceil(cost[i] - SLACK),
                value=float(values[0, 0] + gains.value[i]),
                gain=float(gains.value[i]) if known else None,
                gain_draws=draws[1:, i].tolist() if known else [],
                profit=float(self.margin * gross[i] - cost[i]),
                tiers=tiers[i],
                rival_gains=(by_rival[:, i] - by_rival[:, 0]).tolist() if known else [],
                safe=not gains.risk[i],
            )
            for i, menu in enumerate(menus)
        ]

    def _gains(self, week: Week, wanted: slice = slice(None)) -> Gains:
        """The week's first menu is the current one."""
        changes, rivals = Week(*((part - part[:, :1])[:, wanted] for part in week)).split(self.shop.rivals)
        gross, cost = changes.gross, changes.discount_cost

        def markdown(share: float) -> np.ndarray:
            gains = share * gross - cost
            return CAUTION * (not self.trial) * np.sqrt(np.square(gains - gains[0]).sum(0) / max(len(gains) - 1, 1))

        def loss(share: float) -> np.ndarray:
            return (rivals.discount_cost - share * rivals.gross).max(0, initial=0)

        corrected = gross[0] - (markdown(self.share) / self.share if self.share else 0)
        profit = np.minimum(self.margin * corrected, self.margin * gross[0] - markdown(self.margin)) - cost[0]
        # The default objective accepts no loss. The others may stake as much as they expect to gain.
        if self.request.objective == "gmv-no-loss":
            risk = np.maximum(loss(self.share), loss(self.margin))
        else:
            risk = (loss(self.share) - (self.share * gross[0] - cost[0]).clip(min=0)).clip(min=0)
        return Gains(self.share * corrected - cost[0], profit, corrected, cost[0], risk)


class BreakEven(NamedTuple):
    """The margin at which a menu leaves profit as it is: zero if it pays at any, and over 1 or NaN if at none."""

    margin: float = math.nan
    pays_above: bool = True  # a menu that saves discounts and loses sales pays below that margin instead

    @classmethod
    def of(cls, gross: float, cost: float) -> "BreakEven":
        """From what it adds to baskets, and to discounts."""
        if cost <= min(gross, 0):
            return cls(0.0)
        return cls(cost / gross, gross > 0) if gross and cost / gross > 0 else cls()

    @classmethod
    def between(cls, now: ValuedMenu, option: ValuedMenu) -> "BreakEven":
        return cls.of(option.gross - now.gross, option.discount_cost - now.discount_cost)
