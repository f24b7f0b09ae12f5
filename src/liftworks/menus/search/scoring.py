"""The scoring function, as the searches know it."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from liftworks.tiers import Menu, Tier

Score = Callable[[Sequence[Menu]], np.ndarray]  # a value for each menu; one call for many is far cheaper


def top(menus: Iterable[Menu], score: Score, count: int) -> list[Menu]:
    """The most valuable of these menus, best first. Of equals, the earlier wins."""
    distinct = list(dict.fromkeys(menus))
    return [distinct[i] for i in np.argsort(-score(distinct), kind="stable")[:count]] if distinct else []


def best_of(menus: Iterable[Menu], score: Score) -> Menu:
    return top(menus, score, 1)[0]


def with_tier(menu: Menu, tier: Tier) -> Menu:
    return tuple(sorted((*menu, tier)))


def one_fewer(menu: Menu) -> list[Menu]:
    return [menu[:i] + menu[i + 1 :] for i in range(len(menu))]
