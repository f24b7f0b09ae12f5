"""Which menus are legal. Money is in cents."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from liftworks.errors import InputError
from liftworks.tiers import AmountOff, FreeDelivery, Kind, Menu, PercentOff, Reward, Tier, money, percent_off

SLACK = 1e-6  # of a cent, since in floating point 0.29 * 100 falls short of 29
MIN_PERCENT_THRESHOLD = 300  # below this, two percentages could come to the same cents


def usual_step(typical_basket: float, past_amounts: Sequence[int]) -> int:
    """One unit of money, or in a currency with large numbers the round amount that plays its part."""
    step = 100 * 10 ** max(0, math.floor(math.log10(max(typical_basket, 1) / 2000)))
    customary = math.gcd(*past_amounts)
    return customary if step > 100 and customary and 10 <= typical_basket / customary <= 200 else step


def usual_threshold_step(typical_basket: float, step: int) -> int:
    """The round amount in which a shop would print thresholds: 5 for baskets of 40, and 20 for baskets of 200."""
    if typical_basket < 1500:
        return step
    amounts = (multiple * 10**power for power in range(2, 16) for multiple in (1, 2, 5))
    fitting = [amount for amount in amounts if amount <= max(500, typical_basket / 8) and amount % step == 0]
    return max(fitting, default=step)


@dataclass(frozen=True)
class Rules:
    """The marketplace's rules. Having no campaign never breaks them."""

    tiers: int = 3
    min_gap: int = 500
    step: int = 100  # of discounts
    max_rate: float = 0.3
    exact_tiers: bool = False
    threshold_step: int = 0  # left out, it is the step of discounts
    kind: Kind = "amount"  # of the tiers that are proposed
    cap: int = 0  # on a percentage, if any

    def __post_init__(self) -> None:
        object.__setattr__(self, "threshold_step", self.threshold_step or self.step)

    @property
    def gap_on_grid(self) -> int:
        """The least distance between two thresholds that are both multiples of their step."""
        return max(1, math.ceil(self.min_gap / self.threshold_step)) * self.threshold_step

    def largest_discount(self, threshold: int) -> int:
        return int((self.max_rate * threshold + SLACK) / self.step) * self.step

    def in_order(self, menu: Menu) -> bool:
        """Whether thresholds are far enough apart, discounts rise, and a higher tier never costs the customer less."""
        gap = max(self.min_gap, 1)
        return all(
            upper[0] - lower[0] >= gap and _pays_more(lower, upper) and upper[1] - lower[1] <= upper[0] - lower[0]
            for lower, upper in pairwise(menu)
        )

    def fits(self, count: int) -> bool:
        return count in (0, self.tiers) or (count < self.tiers and not self.exact_tiers)

    def broken_by(self, menu: Menu) -> list[str]:
        checks = {
            f"it has {len(menu)} tiers and the rule is {self.tiers}": self.fits(len(menu)),
            f"thresholds must be {money(self.min_gap)} apart with rising discounts": all(
                upper[0] - lower[0] >= self.min_gap and _pays_more(lower, upper) for lower, upper in pairwise(menu)
            ),
            "a higher tier may not cost the customer less": all(
                t2 - d2 >= t1 - d1 for (t1, d1, *_), (t2, d2, *_) in pairwise(menu)
            ),
            f"thresholds must be multiples of {money(self.threshold_step)}": all(
                t % self.threshold_step == 0 for t, *_ in menu
            ),
            f"discounts must be multiples of {money(self.step)}": all(
                d % self.step == 0 for _, d, *kind in menu if not kind
            ),
            "a campaign needs a threshold above zero": all(t > 0 for t, *_ in menu),
            f"no discount may exceed {100 * self.max_rate:g}%": all(
                0 < d <= self.max_rate * t + SLACK for t, d, *_ in menu if t
            ),
        }
        return [rule for rule, met in checks.items() if not met]

    def check_possible(self, highest: float) -> None:
        """Refuse rules that leave no campaign with thresholds up to `highest`, naming the limits that clash."""
        steps = f"--threshold-step {self.threshold_step / 100:.15g}, --step {self.step / 100:.15g}"
        grid = f"{steps}{f', --kind {self.kind}' * (self.kind != 'amount')} and --max-rate {self.max_rate:g}"
        size = f"--exact-tiers with --tiers {self.tiers}"
        stricter_and_stricter = {
            grid: replace(self, exact_tiers=False),
            f"{size}, {grid}": replace(self, min_gap=0),
            f"{size}, --min-gap {self.min_gap / 100:.15g}, {grid}": self,
        }
        for limits, rules in stricter_and_stricter.items():
            if SearchSpace(rules, 0, highest, fee=rules.step).simplest() is None:
                raise InputError(
                    f"No menu can meet {limits}: that needs a threshold above {money(int(highest))}, "
                    "beyond what these shops' baskets reach. Loosen one of these limits."
                )


def _pays_more(lower: Tier, upper: Tier) -> bool:
    """Than the tier below would have paid at the same basket, which for a percentage is more than at its own."""
    if isinstance(lower, PercentOff):
        return upper[1] > Reward.of(lower).on(np.float64(upper[0])) + SLACK
    return upper[1] > lower[1]


@dataclass(frozen=True)
class SearchSpace:
    """The legal menus of one shop: the rules, a range of thresholds, and how far a tier may move from today's."""

    rules: Rules
    lowest: float
    highest: float
    current: Menu = ()
    max_change: float | None = None  # a shop with no campaign has nothing to stay near
    fee: int | None = None  # for delivery

    @cached_property
    def thresholds(self) -> range:
        rules = self.rules
        least = {"amount": rules.step, "percent": MIN_PERCENT_THRESHOLD * rules.max_rate, "delivery": self.fee}[
            rules.kind
        ]
        highest = min(self.highest, 100 * rules.cap or math.inf)
        if (
            not least
            or rules.max_rate * int(highest) + SLACK < least
            or (rules.kind == "percent" and rules.max_rate < 0.01)
        ):
            return range(0)
        lowest, step = max(self.lowest, (least - SLACK) / rules.max_rate), rules.threshold_step
        return range(math.ceil(lowest / step) * step, int(highest) + 1, step)

    def tier(self, threshold: int, discount: int) -> Tier:
        """Of the kind that is proposed, given one of `discounts`."""
        if self.rules.kind == "percent":
            return percent_off(threshold, 100 * round(100 * discount / threshold), self.rules.cap)
        return FreeDelivery(threshold, discount) if self.rules.kind == "delivery" else AmountOff(threshold, discount)

    def step_at(self, threshold: float) -> float:
        """From one discount to the next."""
        return threshold / 100 if self.rules.kind == "percent" else self.rules.step

    def discounts(self, threshold: int) -> Sequence[int]:
        """What a tier may be worth at this threshold, rising."""
        if threshold not in self.thresholds:
            return ()
        legal = self._on_the_grid(threshold)
        if not self._near_current:
            return legal
        spans = (discounts for thresholds, discounts in self._near_current if threshold in thresholds)
        near = (legal[bisect_left(legal, span.start) : bisect_left(legal, span.stop)] for span in spans)
        return sorted(set().union(*near))

    def has(self, tier: Tier) -> bool:
        threshold, discount, *_ = tier
        if threshold not in self.thresholds or discount not in self._on_the_grid(threshold):
            return False
        if self._near_current and not any(threshold in ts and discount in ds for ts, ds in self._near_current):
            return False
        return tier == self.tier(threshold, discount)

    def allows(self, menu: Menu) -> bool:
        return self.rules.fits(len(menu)) and self.rules.in_order(menu) and all(map(self.has, menu))

    def pairs(self) -> Iterator[Tier]:
        """The paper's Algorithm 1: every pair of a threshold and a discount, in order."""
        return (
            self.tier(threshold, discount) for threshold in self.thresholds for discount in self.discounts(threshold)
        )

    def nearest(self, threshold: float, discount: float) -> Tier:
        across = self.rules.threshold_step
        snapped = min(max(round(threshold / across) * across, self.thresholds[0]), self.thresholds[-1])
        legal = self._on_the_grid(snapped)
        return self.tier(snapped, legal[min(max(round(discount / self.step_at(snapped)), 1), len(legal)) - 1])

    def simplest(self) -> Menu | None:
        """A legal menu with as few tiers as the rules take, or None if there is no legal campaign."""
        wanted, gap = self.rules.tiers if self.rules.exact_tiers else 1, self.rules.gap_on_grid
        # With no current menu to stay near, a deeper discount never makes room for more tiers.
        tried = None if self._near_current or self.rules.kind == "percent" else 1

        @cache
        def ending(below: Tier | None, count: int) -> Menu | None:
            """`count` tiers that can follow this one."""
            if not count:
                return ()
            start = below[0] + gap if below else self.thresholds.start
            for threshold in range(start, self.thresholds.stop - (count - 1) * gap, self.rules.threshold_step):
                discounts = self.discounts(threshold)
                for discount in discounts[bisect_right(discounts, below[1] if below else 0) :][:tried]:
                    tier = self.tier(threshold, discount)
                    if (not below or self.rules.in_order((below, tier))) and (
                        rest := ending(tier, count - 1)
                    ) is not None:
                        return (tier, *rest)
            return None

        return ending(None, wanted)

    def _on_the_grid(self, threshold: int) -> Sequence[int]:
        rules = self.rules
        if rules.kind == "percent":
            # A percentage that is capped at its own threshold would be an amount off.
            percents = min(int(100 * rules.max_rate + SLACK), 100 * rules.cap // threshold or 100)
            return [threshold * percent // 100 for percent in range(1, percents + 1)]
        if rules.kind == "delivery":
            return [self.fee or 0]
        return range(rules.step, rules.largest_discount(threshold) + 1, rules.step)

    @cached_property
    def _near_current(self) -> list[tuple[range, range]]:
        """For each of today's tiers, the thresholds and discounts that it may move to. Empty when nothing binds."""
        if (share := self.max_change) is None:
            return []

        def around(amount: int) -> range:
            leeway = int(share * amount + SLACK)
            return range(amount - leeway, amount + leeway + 1)

        return [(around(threshold), around(discount)) for threshold, discount, *_ in self.current]
