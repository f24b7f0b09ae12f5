"""Menus as arrays, what they pay, and the rules that a legal one follows.

Inside the simulator money is counted in steps: one unit of a dollar-sized currency, or 100 of a yen-sized one.
"""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from liftworks.errors import InputError
from liftworks.tiers import AmountOff, FreeDelivery, Menu, PercentOff, Tier, as_tier, percent_off

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_TIERS = 3
MIN_GAP = 5
MAX_PERCENT = 30


class Terms(NamedTuple):
    """What sets percentages and free delivery apart from an amount off, tier by tier."""

    basis_points: NDArray  # zero, except for a percentage
    caps: NDArray  # infinite where there is none
    waives: NDArray  # whether the discount is a waived delivery fee


class TierArrays(NamedTuple):
    """A menu in steps. The first axis runs over its tiers; further axes hold other menus of the same length."""

    thresholds: NDArray
    discounts: NDArray  # the amount off, or the fee that is waived; zero for a percentage
    terms: Terms | None = None  # None if every tier is an amount off

    @classmethod
    def percentages(cls, thresholds: NDArray, percents: NDArray, caps: ArrayLike = np.inf) -> Self:
        zeros = np.zeros_like(thresholds)
        return cls(thresholds, zeros, Terms(100 * percents, zeros + np.asarray(caps), zeros.astype(bool)))

    @classmethod
    def free_delivery(cls, thresholds: NDArray, fee: int) -> Self:
        zeros = np.zeros_like(thresholds)
        return cls(thresholds, zeros + fee, Terms(zeros, zeros + np.inf, zeros == 0))

    @classmethod
    def from_menu(cls, menu: Menu, step_cents: int) -> Self:
        """Convert any well-formed menu, legal or not."""
        if not _is_well_formed(menu):
            raise InputError(
                "A menu is (threshold, discount) pairs in whole cents, or tiers of liftworks.tiers, with rising "
                "thresholds and each discount between zero and its threshold, such as ((5000, 400), (8000, 900)); "
                f"got {menu!r}."
            )
        if all(len(tier) == 2 for tier in menu):
            return cls(*np.array(menu, dtype=float).reshape(-1, 2).T / step_cents)
        rows = [
            (tier.threshold, 0, tier.basis_points, tier.cap or np.inf, False)
            if isinstance(tier, PercentOff)
            else (tier.threshold, tier.discount, 0, np.inf, isinstance(tier, FreeDelivery))
            for tier in map(as_tier, menu)
        ]
        thresholds, discounts, basis_points, caps, waives = map(np.array, zip(*rows, strict=True))
        return cls(thresholds / step_cents, discounts / step_cents, Terms(basis_points, caps / step_cents, waives))

    def to_menu(self, step_cents: int) -> Menu:
        def tier(threshold: float, discount: float, points: int = 0, cap: float = np.inf, waives: bool = False) -> Tier:
            start = round(threshold * step_cents)
            if points:
                return percent_off(start, int(points), round(cap * step_cents) if cap < np.inf else 0)
            return (FreeDelivery if waives else AmountOff)(start, round(discount * step_cents))

        return tuple(map(tier, self.thresholds, self.discounts, *(self.terms or ())))

    def indexed(self, index: Any) -> "TierArrays":
        """Every array under one index, such as one that adds axes."""
        terms = self.terms and Terms(*(each[index] for each in self.terms))
        return TierArrays(self.thresholds[index], self.discounts[index], terms)

    def as_column(self) -> "TierArrays":
        """Add a last axis, so that the tiers broadcast against a row of baskets."""
        return self.indexed((..., None))

    def in_whole(self, price: float) -> "TierArrays":
        """The tiers as they are to someone who can only buy whole items at this price. Zero is any amount."""
        return TierArrays(np.ceil(self.thresholds / price) * price, self.discounts, self.terms) if price else self

    def perceived(self, percent_value: float, delivery_value: float) -> "TierArrays":
        """The tiers as they seem to someone who values a step of each kind at so many steps of an amount off."""
        if not self.terms:
            return self
        basis_points, caps, waives = self.terms
        terms = Terms(basis_points * percent_value, caps * np.where(basis_points > 0, percent_value, 1), waives)
        return TierArrays(self.thresholds, self.discounts * np.where(waives, delivery_value, 1), terms)

    def worth(self, baskets: Floats) -> Floats:
        """What each tier would give these baskets, were it the highest that they reached."""
        if not self.terms:
            return self.discounts
        return np.minimum(self.discounts + baskets * self.terms.basis_points / 10_000, self.terms.caps)

    def payout(self, baskets: Floats) -> Floats:
        """The discount on each basket, a waived fee included: that of the highest tier that it reaches."""
        return self._of_highest(self.worth(baskets), baskets)

    def receipt(self, baskets: Floats, currency: int) -> tuple[Floats, NDArray[np.bool_] | bool]:
        """The discount that the till prints for each basket, in units, and whether delivery is free."""
        if not self.terms:
            return self.payout(baskets) * currency, False
        basis_points, caps, waives = self.terms
        share = in_hundredths(baskets) * currency * basis_points // 10_000
        cents = np.minimum(np.round(self.discounts * 100 * currency) + share, np.round(caps * 100 * currency))
        return self._of_highest(cents * ~waives, baskets) / 100, self._of_highest(1 * waives, baskets) > 0

    def full_baskets(self) -> Floats | None:
        """The basket at which each tier meets its cap, or infinity. None if no tier has a cap."""
        if not self.terms or np.isinf(self.terms.caps).all():
            return None
        return self.terms.caps * 10_000 / np.maximum(self.terms.basis_points, 1)

    def ceilings(self) -> Floats:
        """Where each tier gives way to the next."""
        return np.concatenate([self.thresholds[1:], np.full(self.thresholds[:1].shape, np.inf)])

    def _of_highest(self, values: NDArray, baskets: Floats) -> Floats:
        return (np.diff(values, axis=0, prepend=0) * (baskets >= self.thresholds)).sum(axis=0)


def in_hundredths(baskets: Floats) -> Floats:
    """Baskets as the log has them. Rounding down never lifts one over a threshold that it fell short of."""
    return np.maximum(np.floor(baskets * 100), 1)


def rises(thresholds: Ints, depths: Ints) -> NDArray[np.bool_] | np.bool_:
    """Whether each menu keeps the rules on gaps and on rising amounts or percentages."""
    return (np.diff(thresholds, axis=0) >= MIN_GAP).all(axis=0) & (np.diff(depths, axis=0, prepend=0) > 0).all(axis=0)


def max_discount(thresholds: Ints) -> Ints:
    return thresholds * MAX_PERCENT // 100


def least_threshold(fee: int) -> int:
    """The lowest from which this fee may be waived."""
    return -(-fee * 100 // MAX_PERCENT)


def _is_well_formed(menu: Menu) -> bool:
    try:
        sound = all(_is_sound(as_tier(tier)) for tier in menu)
    except (TypeError, KeyError):
        return False
    return sound and all(lower[0] < upper[0] for lower, upper in pairwise(menu))


def _is_sound(tier: Tier) -> bool:
    if not all(isinstance(field, int | np.integer) and field >= 0 for field in (*tier[:2], *tier[3:])):
        return False
    if isinstance(tier, PercentOff):
        return tier == percent_off(tier.threshold, tier.basis_points, tier.cap) and 0 < tier.discount <= tier.threshold
    return tier[2:] in ((), ("delivery",)) and 0 < tier.discount <= tier.threshold
