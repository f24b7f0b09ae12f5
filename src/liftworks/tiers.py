"""A tier, a menu, and the one rule for what a basket is paid. Money is in cents.

The rule takes numpy arrays and torch tensors alike, so the reader, the search, the trials and the networks share it.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

Array = Any  # of numpy or of torch


class Tier(NamedTuple):
    """Spend `threshold`, and get `discount` off."""

    threshold: int
    discount: int


Menu = tuple[Tier, ...]
"""A shop's tiers, sorted by threshold. No campaign is `()`."""


def as_menu(tiers: Iterable[tuple[int, int]]) -> Menu:
    """Sort tiers into a menu. Of two with one threshold, the larger discount stays."""
    return tuple(map(Tier._make, dict(sorted(tiers)).items()))


def reaches(baskets: Array, threshold: Array) -> Array:
    """A basket that is exactly at the threshold reaches it. An unknown basket reaches none."""
    return baskets >= threshold


def tiers_reached(thresholds: Iterable[Array], baskets: Array) -> Array:
    return sum((reaches(baskets, threshold) for threshold in thresholds), start=0 * (baskets > 0))


def payout(tiers: Iterable[tuple[Array, Array]], baskets: Array) -> Array:
    """The discount of the highest tier that each basket reaches, and of no other.

    `tiers` is a menu. Its amounts may be arrays that broadcast against the baskets, to give each a menu of its own.
    """
    paid = 0 * (baskets > 0)
    for threshold, discount in tiers:
        reached = reaches(baskets, threshold)
        paid = paid * ~reached + discount * reached
    return paid


def payouts(numbers: np.ndarray, menus: Sequence[Menu], baskets: np.ndarray) -> np.ndarray:
    """`payout` for each basket, under the menu of its number."""
    tiers = np.full((max(map(len, menus), default=0), len(menus), 2), (np.inf, 0.0))
    for number, menu in enumerate(menus):
        tiers[: len(menu), number] = np.reshape(menu, (-1, 2))
    return payout(((tier[numbers, 0], tier[numbers, 1]) for tier in tiers), baskets).astype(float)
