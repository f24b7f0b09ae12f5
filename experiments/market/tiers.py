"""Menus as callers write them and as arrays, and the rules that a legal one follows.

Inside the simulator money is counted in steps: one unit of a dollar-sized currency, or 100 of a yen-sized one.
"""

from itertools import pairwise
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from liftworks.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Menu = tuple[tuple[int, int], ...]
"""(threshold, discount) pairs in cents, sorted by threshold."""

MAX_TIERS = 3
MIN_GAP = 5
MAX_PERCENT = 30


class TierArrays(NamedTuple):
    """A menu in steps. The first axis runs over its tiers; further axes hold other menus of the same length."""

    thresholds: NDArray
    discounts: NDArray

    @classmethod
    def from_menu(cls, menu: Menu, step_cents: int) -> Self:
        """Convert any well-formed menu, legal or not."""
        if not _is_well_formed(menu):
            raise InputError(
                "A menu is (threshold, discount) pairs in whole cents, with rising thresholds and each discount "
                f"between zero and its threshold, such as ((5000, 400), (8000, 900)); got {menu!r}."
            )
        return cls(*np.array(menu, dtype=float).reshape(-1, 2).T / step_cents)

    def to_menu(self, step_cents: int) -> Menu:
        pairs = zip(self.thresholds, self.discounts, strict=True)
        return tuple((round(threshold * step_cents), round(discount * step_cents)) for threshold, discount in pairs)

    def as_column(self) -> "TierArrays":
        """Add a last axis, so that the tiers broadcast against a row of baskets."""
        return TierArrays(self.thresholds[..., None], self.discounts[..., None])

    def in_whole(self, price: float) -> "TierArrays":
        """The tiers as they are to someone who can only buy whole items at this price. Zero is any amount."""
        return TierArrays(np.ceil(self.thresholds / price) * price, self.discounts) if price else self

    def payout(self, baskets: Floats) -> Floats:
        """The discount on each basket: that of the highest tier that it reaches."""
        raises = np.diff(self.discounts, axis=0, prepend=0)
        return (raises * (baskets >= self.thresholds)).sum(axis=0)

    def ceilings(self) -> Floats:
        """Where each tier gives way to the next."""
        return np.concatenate([self.thresholds[1:], np.full(self.thresholds[:1].shape, np.inf)])

    def is_legal(self) -> NDArray[np.bool_] | np.bool_:
        """Whether each menu keeps the rules on gaps, rising discounts and the highest rate."""
        return (
            (np.diff(self.thresholds, axis=0) >= MIN_GAP).all(axis=0)
            & (np.diff(self.discounts, axis=0, prepend=0) > 0).all(axis=0)
            & (self.discounts <= max_discount(self.thresholds)).all(axis=0)
        )


def max_discount(thresholds: Ints) -> Ints:
    return thresholds * MAX_PERCENT // 100


def _is_well_formed(menu: Menu) -> bool:
    try:
        sound = all(isinstance(t, Integral) and isinstance(d, Integral) and 0 < d <= t for t, d in menu)
    except (TypeError, ValueError):
        return False
    return sound and all(lower[0] < upper[0] for lower, upper in pairwise(menu))
