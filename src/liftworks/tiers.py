"""The kinds of tier, a menu of them, and the one rule for what a basket is paid. Money is in cents.

Every kind begins with `threshold` and `discount`, which is what the tier is worth to a basket at its threshold. Rules
on menus go by those two. A plain pair is an amount off, and as JSON each kind is the list of its fields.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

Kind = Literal["amount", "percent", "delivery"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Array = Any  # of numpy or of torch

_SLACK = 1e-6  # of a cent, since in floating point 0.29 * 100 falls short of 29


class AmountOff(NamedTuple):
    threshold: int
    discount: int

    @property
    def kind(self) -> Kind:
        return "amount"


class PercentOff(NamedTuple):
    """A share of the whole basket, rounded down to the cent. `percent_off` makes one."""

    threshold: int
    discount: int
    kind: Literal["percent"]
    basis_points: int  # hundredths of a percent
    cap: int  # the most that it pays, or 0 for no limit


class FreeDelivery(NamedTuple):
    """`discount` is the fee that is waived: the customer's gain, and the shop's cost."""

    threshold: int
    discount: int
    kind: Literal["delivery"] = "delivery"


Tier = AmountOff | PercentOff | FreeDelivery

Menu = tuple[Tier, ...]
"""A shop's tiers, sorted by threshold. No campaign is `()`."""


class Reward(NamedTuple):
    """Any kind of tier, as numbers or as arrays that broadcast against the baskets."""

    threshold: Array
    fixed: Array
    rate: Array = 0.0
    cap: Array = math.inf

    @classmethod
    def of(cls, tier: Sequence[Any]) -> "Reward":
        if isinstance(known := as_tier(tier), PercentOff):
            return cls(known.threshold, 0, known.basis_points / 10_000, known.cap or math.inf)
        return cls(known.threshold, known.discount)

    def on(self, baskets: Array) -> Array:
        """What it pays on baskets that reach it."""
        return (self.fixed + self.rate * baskets).clip(max=self.cap)


def percent_off(threshold: int, basis_points: int, cap: int = 0) -> PercentOff:
    worth = threshold * basis_points // 10_000
    return PercentOff(threshold, min(worth, cap) if cap else worth, "percent", basis_points, cap)


def moved_to(tier: Tier, threshold: int) -> Tier:
    """The same reward, from another threshold."""
    if isinstance(tier, PercentOff):
        return percent_off(threshold, tier.basis_points, tier.cap)
    return as_tier((threshold, *tier[1:]))


def as_tier(fields: Sequence[Any]) -> Tier:
    """From a tier's fields, such as its JSON."""
    return {2: AmountOff, 3: FreeDelivery, 5: PercentOff}[len(fields)](*fields)


def as_menu(tiers: Iterable[Sequence[Any]]) -> Menu:
    """Sort tiers into a menu. Of two with one threshold, the one that is worth more there stays."""
    return tuple({tier.threshold: tier for tier in sorted(map(as_tier, tiers))}.values())


def as_cells(tier: Tier | None) -> dict[str, Any]:
    """A tier as tables have it: in money, and with a percentage as its `discount`. None is no campaign."""
    if tier is None:
        return {"threshold": math.nan, "discount": math.nan, "kind": None, "cap": math.nan}
    tier = as_tier(tier)
    discount, cap = (tier.basis_points, tier.cap) if isinstance(tier, PercentOff) else (tier.discount, 0)
    return {
        "threshold": tier.threshold / 100,
        "discount": discount / 100,
        "kind": tier.kind,
        "cap": cap / 100 or math.nan,
    }


def as_written(tier: Tier | None) -> dict[str, Any]:
    """`as_cells` for a file, where a bare percentage of 0.5 could be read as a half."""
    cells = as_cells(tier)
    is_small = cells["kind"] == "percent" and cells["discount"] < 1
    return cells | {"discount": f"{cells['discount']:g}%"} if is_small else cells


def money(cents: float) -> str:
    return f"{cents / 100:,.0f}" if cents % 100 == 0 else f"{cents / 100:,.2f}"


def reward_in_words(tier: Tier) -> str:
    """Such as `5 off`, `10% off (at most 15)` or `free delivery`."""
    match tier := as_tier(tier):
        case PercentOff():
            return f"{tier.basis_points / 100:g}% off" + f" (at most {money(tier.cap)})" * bool(tier.cap)
        case FreeDelivery():
            return "free delivery"
    return f"{money(tier.discount)} off"


def describe(menu: Menu) -> str:
    words = (f"{reward_in_words(tier)}{' from' * (len(tier) > 2)} {money(tier[0])}" for tier in menu)
    return ", ".join(words) or "no campaign"


def reaches(baskets: Array, threshold: Array) -> Array:
    """A basket that is exactly at the threshold reaches it. An unknown basket reaches none."""
    return baskets >= threshold


def tiers_reached(thresholds: Iterable[Array], baskets: Array) -> Array:
    return sum((reaches(baskets, threshold) for threshold in thresholds), start=0 * (baskets > 0))


def pay(rewards: Iterable[Reward], baskets: Array) -> Array:
    """The rule, for numpy and torch alike: the highest tier that a basket reaches pays, and no other."""
    paid = 0 * (baskets > 0)
    for reward in rewards:
        reached = reaches(baskets, reward.threshold)
        paid = paid * ~reached + reward.on(baskets) * reached
    return paid


def payout(menu: Menu, baskets: Array, *, delivery: bool = True) -> np.ndarray:
    """What a menu pays on each basket, in whole cents. Without `delivery`, only what a receipt shows as a discount."""
    return payouts(np.zeros(np.shape(baskets), int), [menu], baskets, delivery=delivery)


def payouts(numbers: np.ndarray, menus: Sequence[Menu], baskets: Array, *, delivery: bool = True) -> np.ndarray:
    """`payout` for each basket, under the menu of its number."""
    rewards = np.full((max(map(len, menus), default=0), len(menus), len(Reward._fields)), Reward(math.inf, 0))
    for number, menu in enumerate(menus):
        for place, tier in enumerate(map(as_tier, menu)):
            unpaid = tier.kind == "delivery" and not delivery
            rewards[place, number] = Reward(tier.threshold, 0) if unpaid else Reward.of(tier)
    known = np.nan_to_num(np.asarray(baskets, float), nan=-1)
    return np.floor(pay((Reward(*tier.T[:, numbers]) for tier in rewards), known) + _SLACK)
