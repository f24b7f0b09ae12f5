"""Which menus are a real choice beside each other."""

import math
from collections.abc import Sequence

import numpy as np

from liftworks.menus.shop import Shop
from liftworks.tiers import Menu, payout

MIN_DIFFERENCE = 0.3  # between the discounts of two menus
ALIKE_THRESHOLDS, ALIKE_DISCOUNTS = 0.1, 0.2


def different(menus: Sequence[Menu], shop: Shop, count: int) -> list[Menu]:
    """The first `count` of these menus that each differ from all taken before it.

    They must differ to the eye, and in what they pay on the shop's orders: a tier that nobody reaches is no choice.
    """
    taken: list[Menu] = []
    baskets = np.array(shop.orders)
    for menu in menus:
        if all(not _look_alike(menu, other) and _pay_differently(menu, other, baskets) for other in taken):
            taken.append(menu)
            if len(taken) == count:
                break
    return taken


def _look_alike(one: Menu, other: Menu) -> bool:
    return len(one) == len(other) and all(
        kind[:1] == other_kind[:1]
        and math.isclose(t, u, rel_tol=ALIKE_THRESHOLDS)
        and math.isclose(d, e, rel_tol=ALIKE_DISCOUNTS)
        for (t, d, *kind), (u, e, *other_kind) in zip(one, other, strict=True)
    )


def _pay_differently(one: Menu, other: Menu, baskets: np.ndarray) -> bool:
    """Whether the differences of their discounts, order by order, add up to enough of the larger discounts."""
    first, second = (payout(menu, baskets) for menu in (one, other))
    return abs(first - second).sum() > MIN_DIFFERENCE * np.maximum(first, second).sum()
