"""A shop as the search sees it, and the menus valued for it. Money is in cents."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from liftworks.menus.intervals import interval, margin_of_error
from liftworks.tiers import Menu

FIT_RATIOS = tuple(round(0.6 + 0.05 * step, 2) for step in range(17))
MIN_LIFT = 0.002  # below this, a change is not worth a seller's trouble
MIN_GAIN_IN_ERROR_MARGINS = 0.15  # for a gain that is marked down already


class Week(NamedTuple):
    """What each of several menus is expected to bring in a week.

    Both are (1 + draws + rivals, menus): the model's estimate, any draws of its uncertainty, and then any rivals,
    which are other responses that the log cannot rule out.
    """

    net_gmv: np.ndarray
    discount_cost: np.ndarray

    @property
    def gross(self) -> np.ndarray:
        return self.net_gmv + self.discount_cost

    def split(self, rivals: int) -> tuple["Week", "Week"]:
        """The estimate with its draws, and the rivals."""
        cut = len(self.net_gmv) - rivals
        return Week(*(part[:cut] for part in self)), Week(*(part[cut:] for part in self))


class TierWeek(NamedTuple):
    """A tier's expected orders in a week."""

    orders: float
    top_ups: float  # those of them that were topped up to it
    anyway: float  # those that would have reached it if the menu changed nobody's mind
    paid: float  # the discounts on all its orders
    windfall: float  # and on those that would have reached it anyway


def windfall(tiers: Sequence[TierWeek]) -> float:
    """The discounts paid on orders that would have come anyway: all that a menu does if nobody responds."""
    return sum(tier.windfall for tier in tiers)


class ThresholdFit(NamedTuple):
    """A shop's orders between the FIT_RATIOS of every threshold that it has shown."""

    seen: list[float]
    modelled: list[float]
    natural: list[float]  # as the model has them with no campaign


Forecast = Callable[[Sequence[Menu]], Week]


class Forecasts(NamedTuple):
    search: Forecast  # with few draws, since it values a thousand menus
    review: Forecast  # with many
    by_tier: Callable[[Sequence[Menu]], list[list[TierWeek]]] | None = None  # if the model knows of top-ups


@dataclass(frozen=True)
class Shop:
    id: str
    current: Menu | None  # None when discounts were paid that no campaign explains
    active: bool  # whether it still trades, and has enough recent orders; `models.dmcnet.demand` decides
    orders_seen: int
    evidence: str
    margin: float | None
    baskets: list[float]  # evenly spaced quantiles of its orders, mixed with the market's when it has few
    lowest: float  # the thresholds worth trying, and the largest share of one to give away
    highest: float
    deepest: float
    discounts_paid: float = 0.0  # in a recent week, by the log: all that is known of an unknown menu
    orders: list[float] = field(default_factory=list)  # its own recent baskets, rising
    bunches: list[int] = field(default_factory=list)  # amounts above which orders bunch, with no campaign there
    fit: ThresholdFit | None = None
    delivery_fee: int | None = None
    kinds_seen: Sequence[str] = ("amount",)  # of the tiers that the model has learnt from, at any shop
    rivals: int = 0  # how many end each `Week` of its forecasts

    @property
    def measured(self) -> bool:
        """Whether the log has shown both how its customers respond and what they are offered now."""
        return self.evidence != "assumed" and self.current is not None and not self.bunches


@dataclass(frozen=True)
class ValuedMenu:
    """A menu with its expected week."""

    menu: Menu
    net_gmv: int
    discount_cost: int
    value: float  # net GMV or profit, by the objective
    gain: float | None  # in value, over the current menu
    gain_draws: list[float]  # the same by each draw of the model's uncertainty
    profit: float = 0.0  # the margin on its baskets, less its discounts
    tiers: list[TierWeek] = field(default_factory=list)  # empty if the model cannot tell
    rival_gains: list[float] = field(default_factory=list)  # the gain under each rival response
    safe: bool = True  # no rival response makes it lose more than the objective accepts

    @property
    def gross(self) -> int:
        return self.net_gmv + self.discount_cost

    @property
    def windfall(self) -> float | None:
        return windfall(self.tiers) if len(self.tiers) == len(self.menu) else None


@dataclass(frozen=True)
class Shortlist:
    """The menus worth considering for one shop, by falling value."""

    shop: Shop
    current: ValuedMenu | None
    options: list[ValuedMenu]
    evaluations: int
    locked: bool = False
    margin: float = 1.0
    guarded: bool = False  # a menu that is expected to lower profit is not proposed
    trial: bool = False  # no gain is sure enough to act on, so a proposal is to be tested first
    test_menus: list[ValuedMenu] = field(default_factory=list)  # worth a trial though not expected to pay; best first
    near_miss: ValuedMenu | None = None  # where nothing pays, the menu that comes nearest
    nearby: dict[Menu, list[ValuedMenu]] = field(default_factory=dict)  # the best and current menus, a threshold moved

    @property
    def as_it_is(self) -> ValuedMenu:
        """The current menu. One that is unknown has no tiers to show, but its discounts are still a cost."""
        if self.current:
            return self.current
        none, paid = next(option for option in self.options if not option.menu), math.ceil(self.shop.discounts_paid)
        less = {name: getattr(none, name) - paid for name in ("net_gmv", "value", "profit")}
        return replace(none, discount_cost=paid, **less)

    @property
    def open_options(self) -> list[ValuedMenu]:
        """None, for a shop that must stay as it is."""
        return self.options if self.shop.active and not self.locked else []

    @property
    def allowed(self) -> list[ValuedMenu]:
        """The open options that the objective's guard on profit lets through."""
        floor = self.as_it_is.profit if self.guarded else -math.inf
        return [option for option in self.open_options if option.profit >= floor]

    @property
    def safe(self) -> list[ValuedMenu]:
        """Those of them that are only to be tested, or that are safe under every rival response."""
        return [option for option in self.allowed if self.trial or option.safe]

    @property
    def worthwhile(self) -> list[ValuedMenu]:
        """Those of them whose gain is large enough and, unless it is to be tested, likely enough to be real."""
        now = self.as_it_is

        def least(option: ValuedMenu) -> float:
            doubt = 0 if self.trial else margin_of_error(option.gain or 0, option.gain_draws, now.value) or 0
            return max(MIN_LIFT * abs(now.value), MIN_GAIN_IN_ERROR_MARGINS * doubt)

        return [option for option in self.safe if option.value - now.value > least(option)]

    def gain_if_ignored(self, option: ValuedMenu) -> float | None:
        """If nobody responds. None where the log has shown how they do."""
        now = self.as_it_is
        if self.shop.evidence != "assumed" or option.windfall is None or now.windfall is None:
            return None
        return now.windfall - option.windfall

    def range_of(self, option: ValuedMenu) -> tuple[float, float]:
        """Of its gain. NaN if that is unknown."""
        if option.gain is None:
            return math.nan, math.nan
        ignored = self.gain_if_ignored(option)
        return interval(option.gain, option.gain_draws, self.as_it_is.value, ignored, option.rival_gains)

    def is_change(self, option: ValuedMenu) -> bool:
        return bool(self.open_options) and option.menu != self.shop.current


class ForecastCache:
    """Remembers every menu valued for a shop, so that none is valued twice and runners-up can be found later."""

    def __init__(self, forecast: Forecast) -> None:
        self._forecast = forecast
        self.weeks: dict[Menu, np.ndarray] = {}

    def __call__(self, menus: Sequence[Menu]) -> Week:
        if new := [menu for menu in dict.fromkeys(menus) if menu not in self.weeks]:
            self.weeks.update(zip(new, np.array(self._forecast(new)).T, strict=True))
        return Week(*np.array([self.weeks[menu] for menu in menus]).T)
