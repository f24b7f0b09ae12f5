"""A shop as the search sees it, and the menus valued for it. Money is in cents."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from liftworks.tables import Menu


class Week(NamedTuple):
    """What each of several menus is expected to bring in a week."""

    net_gmv: np.ndarray
    discount_cost: np.ndarray


Forecast = Callable[[Sequence[Menu]], Week]


@dataclass(frozen=True)
class Shop:
    id: str
    current: Menu | None  # None when discounts were paid that no campaign explains
    active: bool
    orders_seen: int
    evidence: str
    margin: float | None
    baskets: list[float]  # evenly spaced quantiles of its orders, mixed with the market's when it has few
    lowest: float  # the thresholds worth trying, and the largest share of one to give away
    highest: float
    deepest: float
    discounts_paid: float = 0.0  # in a recent week, by the log: all that is known of an unknown menu


@dataclass(frozen=True)
class Option:
    """A menu with its expected week."""

    menu: Menu
    net_gmv: int
    discount_cost: int
    value: float  # net GMV or profit, by the objective
    gain: float | None  # in value, over the current menu
    gain_draws: list[float]  # the same by each bootstrap replica; none when the response is assumed


@dataclass(frozen=True)
class Shortlist:
    """The menus worth considering for one shop, by falling value."""

    shop: Shop
    current: Option | None
    options: list[Option]
    evaluations: int
    locked: bool = False

    @property
    def as_it_is(self) -> Option:
        """The current menu. One that is unknown has no tiers to show, but its discounts are still a cost."""
        if self.current:
            return self.current
        none, paid = next(option for option in self.options if not option.menu), math.ceil(self.shop.discounts_paid)
        return replace(none, net_gmv=none.net_gmv - paid, discount_cost=paid, value=none.value - paid)

    @property
    def open_options(self) -> list[Option]:
        """None, for a shop that must stay as it is."""
        return self.options if self.shop.active and not self.locked else []

    def is_change(self, option: Option) -> bool:
        return bool(self.open_options) and option.menu != self.shop.current


class Ledger:
    """Remembers every menu valued for a shop, so that none is valued twice and runners-up can be found later."""

    def __init__(self, forecast: Forecast) -> None:
        self._forecast = forecast
        self.weeks: dict[Menu, tuple[float, float]] = {}

    def __call__(self, menus: Sequence[Menu]) -> Week:
        if new := [menu for menu in dict.fromkeys(menus) if menu not in self.weeks]:
            net_gmv, cost = self._forecast(new)
            self.weeks.update(zip(new, zip(net_gmv.tolist(), cost.tolist(), strict=True), strict=True))
        return Week(*np.array([self.weeks[menu] for menu in menus]).reshape(-1, 2).T)
