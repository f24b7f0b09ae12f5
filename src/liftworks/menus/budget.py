"""One discount budget across all shops: a multiple-choice knapsack, solved greedily along each shop's convex hull."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from liftworks.menus.shop import ValuedMenu


class Upgrade(NamedTuple):
    shop: int
    option: ValuedMenu
    cost: int
    value: float

    @classmethod
    def between(cls, shop: int, old: ValuedMenu, new: ValuedMenu) -> "Upgrade":
        return cls(shop, new, new.discount_cost - old.discount_cost, new.value - old.value)


def undominated(costs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The positions, by rising cost, of those that are worth more than anything cheaper."""
    order = np.lexsort((-values, costs))
    return order[np.diff(np.maximum.accumulate(values[order]), prepend=-np.inf) > 0]


def total_cost(options: Iterable[ValuedMenu]) -> int:
    return sum(option.discount_cost for option in options)


def least_cost(shops: Sequence[Sequence[ValuedMenu]]) -> int:
    return sum(min(option.discount_cost for option in options) for options in shops)


def curve(shops: Sequence[Sequence[ValuedMenu]]) -> list[tuple[int, float]]:
    """Total cost against the most total value that it buys, from the cheapest menus to the best."""
    cheapest, upgrades = _upgrades(shops)
    points = [(total_cost(cheapest), sum(option.value for option in cheapest))]
    for upgrade in upgrades:
        points.append((points[-1][0] + upgrade.cost, points[-1][1] + upgrade.value))
    return points


def allocate(shops: Sequence[Sequence[ValuedMenu]], budget: float) -> list[ValuedMenu]:
    """One option for each shop, within a budget of at least their `least_cost`.

    Buying upgrades by falling return is optimal but for the last one that does not fit, so the result is short of the
    optimum by less than one upgrade at one shop. What is left over then buys the best single swaps.
    """
    best = [max(options, key=lambda option: option.value) for options in shops]
    if total_cost(best) <= budget:
        return best

    chosen, upgrades = _upgrades(shops)
    left = budget - total_cost(chosen)

    def buy(offers: Iterable[Upgrade]) -> None:
        nonlocal left
        for shop, option, _, _ in offers:
            cost = option.discount_cost - chosen[shop].discount_cost
            if cost <= left and option.value > chosen[shop].value:
                chosen[shop], left = option, left - cost

    buy(upgrades)
    swaps = [
        Upgrade.between(shop, now, option)
        for shop, (options, now) in enumerate(zip(shops, chosen, strict=True))
        for option in options
        if option.value > now.value and option.discount_cost - now.discount_cost <= left
    ]
    buy(sorted(swaps, key=lambda swap: (-swap.value, swap.cost)))
    return chosen


def _upgrades(shops: Sequence[Sequence[ValuedMenu]]) -> tuple[list[ValuedMenu], list[Upgrade]]:
    hulls = [_hull(options) for options in shops]
    upgrades = [Upgrade.between(shop, *pair) for shop, hull in enumerate(hulls) for pair in pairwise(hull)]
    return [hull[0] for hull in hulls], sorted(upgrades, key=lambda upgrade: -upgrade.value / upgrade.cost)


def _hull(options: Sequence[ValuedMenu]) -> list[ValuedMenu]:
    def slope(cheaper: ValuedMenu, dearer: ValuedMenu) -> float:
        return (dearer.value - cheaper.value) / (dearer.discount_cost - cheaper.discount_cost)

    hull: list[ValuedMenu] = []
    for i in undominated(*np.array([(option.discount_cost, option.value) for option in options]).T):
        while len(hull) > 1 and slope(hull[-2], hull[-1]) <= slope(hull[-1], options[i]):
            hull.pop()
        hull.append(options[i])
    return hull
