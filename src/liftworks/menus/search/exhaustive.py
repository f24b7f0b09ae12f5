"""Every legal menu: the yardstick for the other searches."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from liftworks.errors import InputError
from liftworks.menus.rules import Space, Tier
from liftworks.menus.search.scoring import Score, best_of
from liftworks.tables import Menu

MOST_MENUS = 500_000  # for one shop
AT_ONCE = 20_000


def count_menus(space: Space) -> int:
    """How many legal menus there are, the empty one included, without listing them."""
    rules, thresholds = space.rules, space.thresholds
    if not thresholds:
        return 1
    legal = np.zeros((len(thresholds), rules.largest_discount(thresholds[-1]) // rules.step + 1))
    for threshold, discount in space.pairs():
        legal[thresholds.index(threshold), discount // rules.step] = 1
    gap = max(1, -(-rules.min_gap // rules.step))
    total, ending_at = 1.0, legal
    for size in range(1, rules.tiers + 1):
        total += ending_at.sum() * rules.fits(size)
        below = np.pad(ending_at.cumsum(0).cumsum(1), ((gap, 0), (1, 0)))
        ending_at = legal * below[: len(legal), :-1]
    return int(total)


def check_small_enough(space: Space) -> None:
    if (count := count_menus(space)) > MOST_MENUS:
        raise InputError(
            f"Exhaustive search would try {count:,} menus for one shop, and its limit is {MOST_MENUS:,}. "
            "Raise --step, lower --tiers, or use --search best."
        )


def all_menus(space: Space) -> Iterator[Menu]:
    def grown(menu: Menu, above: list[Tier]) -> Iterator[Menu]:
        if space.rules.fits(len(menu)):
            yield menu
        if len(menu) < space.rules.tiers:
            above = [tier for tier in above if space.rules.in_order((*menu[-1:], tier))]
            for tier in above:
                yield from grown((*menu, tier), above)

    return grown((), list(space.pairs()))


def exhaustive(space: Space, score: Score, rng: np.random.Generator) -> Menu:
    check_small_enough(space)
    menus = all_menus(space)
    leader: Menu = ()
    while more := list(islice(menus, AT_ONCE)):
        leader = best_of([leader, *more], score)
    return leader
