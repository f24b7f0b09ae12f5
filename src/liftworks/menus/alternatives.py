"""Which menus are a real choice beside each other."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from liftworks.menus.shop import Shop
from liftworks.tables import Menu

MIN_DIFFERENCE = 0.3  # between the discounts of two menus
ALIKE_THRESHOLDS, ALIKE_DISCOUNTS = 0.1, 0.2


def different(menus: Sequence[Menu], shop: Shop, count: int) -> list[Menu]:
    """The first `count` of these menus that each differ from all taken before it.

    They must differ to the eye, and in what they pay on the shop's orders: a tier that nobody reaches is no choice.
    """
    taken: list[Menu] = []
    for menu in menus:
        if all(not _look_alike(menu, other) and _pay_differently(menu, other, shop.orders) for other in taken):
            taken.append(menu)
            if len(taken) == count:
                break
    return taken


def _look_alike(one: Menu, other: Menu) -> bool:
    return len(one) == len(other) and all(
        math.isclose(t, u, rel_tol=ALIKE_THRESHOLDS) and math.isclose(d, e, rel_tol=ALIKE_DISCOUNTS)
        for (t, d), (u, e) in zip(one, other, strict=True)
    )


def _pay_differently(one: Menu, other: Menu, baskets: Sequence[float]) -> bool:
    """Whether the differences of their discounts, order by order, add up to enough of the larger discounts."""
    difference = larger = 0
    for low, high in pairwise([*sorted({threshold for threshold, _ in one + other}), math.inf]):
        orders = bisect_left(baskets, high) - bisect_left(baskets, low)
        first, second = (next((d for t, d in reversed(menu) if t <= low), 0) for menu in (one, other))
        difference, larger = difference + orders * abs(first - second), larger + orders * max(first, second)
    return difference > MIN_DIFFERENCE * larger
