"""Which menus are legal. Money is in cents."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from liftworks.errors import InputError
from liftworks.tables import Menu

Tier = tuple[int, int]

SLACK = 1e-6  # of a cent, since in floating point 0.29 * 100 falls short of 29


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

    @property
    def gap_on_grid(self) -> int:
        """The least distance between two thresholds that are both multiples of the step."""
        return max(1, math.ceil(self.min_gap / self.step)) * self.step

    def largest_discount(self, threshold: int) -> int:
        return int((self.max_rate * threshold + SLACK) / self.step) * self.step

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
            f"no discount may exceed {100 * self.max_rate:g}%": all(
                0 < d <= self.max_rate * t + SLACK for t, d in menu
            ),
        }
        return [rule for rule, met in checks.items() if not met]

    def check_possible(self, highest: float) -> None:
        """Refuse rules that leave no campaign with thresholds up to `highest`, naming the limits that clash."""
        grid = f"--step {self.step / 100:.15g} and --max-rate {self.max_rate:g}"
        size = f"--exact-tiers with --tiers {self.tiers}"
        stricter_and_stricter = {
            grid: replace(self, exact_tiers=False),
            f"{size}, {grid}": replace(self, min_gap=0),
            f"{size}, --min-gap {self.min_gap / 100:.15g}, {grid}": self,
        }
        for limits, rules in stricter_and_stricter.items():
            if Space(rules, 0, highest).simplest() is None:
                raise InputError(
                    f"No menu can meet {limits}: that needs a threshold above {money(int(highest))}, "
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
        step, rate = self.rules.step, self.rules.max_rate
        if self.rules.largest_discount(int(self.highest)) < step:
            return range(0)
        lowest = max(self.lowest, (step - SLACK) / rate)
        return range(math.ceil(lowest / step) * step, int(self.highest) + 1, step)

    def discounts(self, threshold: int) -> Sequence[int]:
        """Those that may go with this threshold, rising."""
        if threshold not in self.thresholds:
            return ()
        legal = range(self.rules.step, self.rules.largest_discount(threshold) + 1, self.rules.step)
        if not self._near_current:
            return legal
        spans = (discounts for thresholds, discounts in self._near_current if threshold in thresholds)
        near = (legal[bisect_left(legal, span.start) : bisect_left(legal, span.stop)] for span in spans)
        return sorted(set().union(*near))

    def has(self, tier: Tier) -> bool:
        threshold, discount = tier
        if threshold not in self.thresholds or discount % self.rules.step:
            return False
        if self._near_current and not any(threshold in ts and discount in ds for ts, ds in self._near_current):
            return False
        return 0 < discount <= self.rules.largest_discount(threshold)

    def allows(self, menu: Menu) -> bool:
        return self.rules.fits(len(menu)) and self.rules.in_order(menu) and all(map(self.has, menu))

    def pairs(self) -> Iterator[Tier]:
        """The paper's Algorithm 1: every pair of a threshold and a discount, in order."""
        return ((threshold, discount) for threshold in self.thresholds for discount in self.discounts(threshold))

    def nearest(self, threshold: float, discount: float) -> Tier:
        step = self.rules.step
        snapped = min(max(round(threshold / step) * step, self.thresholds[0]), self.thresholds[-1])
        return snapped, min(max(round(discount / step), 1) * step, self.rules.largest_discount(snapped))

    def simplest(self) -> Menu | None:
        """A legal menu with as few tiers as the rules take, or None if there is no legal campaign."""
        wanted = self.rules.tiers if self.rules.exact_tiers else 1
        gap = self.rules.gap_on_grid
        # Of each length, the menu that ends on the lowest discount so far, and so leaves most room above it.
        # Each length is tried one gap further along than the last, which keeps the thresholds apart.
        menus: dict[int, Menu] = {0: ()}
        for base in range(self.thresholds.start, self.thresholds.stop - (wanted - 1) * gap, self.rules.step):
            for length in range(wanted):
                if length not in menus:
                    break
                threshold, below, rival = base + length * gap, menus[length], menus.get(length + 1)
                discounts = self.discounts(threshold)
                above = discounts[bisect_right(discounts, below[-1][1]) :] if below else discounts
                if above and (rival is None or above[0] < rival[-1][1]):
                    menus[length + 1] = (*below, (threshold, above[0]))
            if wanted in menus:
                return menus[wanted]
        return None

    @cached_property
    def _near_current(self) -> list[tuple[range, range]]:
        """For each of today's tiers, the thresholds and discounts that it may move to. Empty when nothing binds."""
        if (share := self.max_change) is None:
            return []

        def around(amount: int) -> range:
            leeway = int(share * amount + SLACK)
            return range(amount - leeway, amount + leeway + 1)

        return [(around(threshold), around(discount)) for threshold, discount in self.current]
