"""Which menus are legal. Money is in cents."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from liftworks.errors import InputError
from liftworks.tables import Menu

Tier = tuple[int, int]


def money(cents: float) -> str:
    return f"{cents / 100:,.0f}" if cents % 100 == 0 else f"{cents / 100:,.2f}"


def describe(menu: Menu) -> str:
    return ", ".join(f"{money(discount)} off {money(threshold)}" for threshold, discount in menu) or "no campaign"


def discounts_on(baskets: np.ndarray, menu: Menu) -> np.ndarray:
    """Only the highest tier that a basket reaches pays out."""
    reached = np.searchsorted([threshold for threshold, _ in menu], baskets, side="right")
    return np.array([0, *(discount for _, discount in menu)])[reached]


def usual_step(typical_basket: float, past_amounts: Sequence[int]) -> int:
    """One unit of money, or in a currency with large numbers the round amount that plays its part."""
    step = 100 * 10 ** max(0, math.floor(math.log10(max(typical_basket, 1) / 2000)))
    customary = math.gcd(*past_amounts)
    return customary if step > 100 and customary and 10 <= typical_basket / customary <= 200 else step


@dataclass(frozen=True)
class Rules:
    """The marketplace's rules. Having no campaign never breaks them."""

    tiers: int = 3
    min_gap: int = 500
    step: int = 100
    max_rate: float = 0.3
    exact_tiers: bool = False

    def largest_discount(self, threshold: int) -> int:
        return int(self.max_rate * threshold / self.step + 1e-9) * self.step

    def in_order(self, menu: Menu) -> bool:
        """Whether thresholds are far enough apart and discounts rise, however many tiers there are."""
        gap = max(self.min_gap, 1)
        return all(high[0] - low[0] >= gap and high[1] > low[1] for low, high in pairwise(menu))

    def fits(self, count: int) -> bool:
        return count in (0, self.tiers) or (count < self.tiers and not self.exact_tiers)

    def broken_by(self, menu: Menu) -> list[str]:
        checks = {
            f"it has {len(menu)} tiers and the rule is {self.tiers}": self.fits(len(menu)),
            f"thresholds must be {money(self.min_gap)} apart with rising discounts": self.in_order(menu),
            f"amounts must be multiples of {money(self.step)}": all(x % self.step == 0 for tier in menu for x in tier),
            f"no discount may exceed {100 * self.max_rate:g}%": all(0 < d <= self.max_rate * t + 1e-6 for t, d in menu),
        }
        return [rule for rule, met in checks.items() if not met]

    def check_possible(self, highest: float) -> None:
        """Refuse rules that leave no campaign with thresholds up to `highest`."""
        if Space(self, 0, highest).simplest() is None:
            limits = f"--step {self.step / 100:g} and --max-rate {self.max_rate:g}"
            if Space(Rules(1, 0, self.step, self.max_rate), 0, highest).simplest():
                limits = f"--exact-tiers with --tiers {self.tiers}, --min-gap {self.min_gap / 100:g}, {limits}"
            raise InputError(
                f"No menu can meet {limits}: that needs a threshold above {money(round(highest, -2))}, "
                "beyond what these shops' baskets reach. Loosen one of these limits."
            )


@dataclass(frozen=True)
class Space:
    """The legal menus of one shop: the rules, a range of thresholds, and how far a tier may move from today's."""

    rules: Rules
    lowest: float
    highest: float
    current: Menu = ()
    max_change: float | None = None  # a shop with no campaign has nothing to stay near

    @cached_property
    def thresholds(self) -> range:
        step = self.rules.step
        first = max(math.ceil(self.lowest / step), math.ceil(1 / self.rules.max_rate - 1e-9))
        return range(first * step, int(self.highest) + 1, step)

    def has(self, tier: Tier) -> bool:
        threshold, discount = tier
        if threshold not in self.thresholds or discount % self.rules.step:
            return False
        return 0 < discount <= self.rules.largest_discount(threshold) and self._near_current(tier)

    def allows(self, menu: Menu) -> bool:
        return self.rules.fits(len(menu)) and self.rules.in_order(menu) and all(map(self.has, menu))

    def pairs(self) -> Iterator[Tier]:
        """The paper's Algorithm 1: every pair of a threshold and a discount, in order."""
        step = self.rules.step
        for threshold in self.thresholds:
            tiers = ((threshold, d) for d in range(step, self.rules.largest_discount(threshold) + 1, step))
            yield from filter(self._near_current, tiers)

    def nearest(self, threshold: float, discount: float) -> Tier:
        step = self.rules.step
        snapped = min(max(round(threshold / step) * step, self.thresholds[0]), self.thresholds[-1])
        return snapped, min(max(round(discount / step), 1) * step, self.rules.largest_discount(snapped))

    def simplest(self) -> Menu | None:
        """A legal menu with as few tiers as the rules take, or None if there is no legal campaign."""
        wanted = self.rules.tiers if self.rules.exact_tiers else 1
        if self.thresholds and self.thresholds[-1] - self.thresholds[0] < (wanted - 1) * self.rules.min_gap:
            return None
        menu: Menu = ()
        for tier in self.pairs():
            if self.rules.in_order((*menu[-1:], tier)):
                menu = (*menu, tier)
                if len(menu) == wanted:
                    return menu
        return None

    def _near_current(self, tier: Tier) -> bool:
        if self.max_change is None or not self.current:
            return True
        share = self.max_change
        return any(
            all(abs(new - old) <= share * old + 1e-6 for new, old in zip(tier, now, strict=True))
            for now in self.current
        )
