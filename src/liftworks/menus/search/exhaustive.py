"""Every legal menu: the yardstick for the other searches."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice

import numpy as np

from liftworks.errors import InputError
from liftworks.menus.rules import SearchSpace
from liftworks.menus.search.scoring import Score, best_of
from liftworks.tiers import Menu

MAX_MENUS = 500_000  # for one shop
BATCH_SIZE = 20_000


def check_small_enough(space: SearchSpace) -> None:
    if next(islice(all_menus(space), MAX_MENUS, None), None) is not None:
        raise InputError(
            f"Exhaustive search would try more than {MAX_MENUS:,} menus for one shop, which is its limit. "
            "Raise --step or --threshold-step, lower --tiers, or use --search best."
        )


def all_menus(space: SearchSpace) -> Iterator[Menu]:
    rules, gap = space.rules, space.rules.gap_on_grid
    discounts = {threshold: space.discounts(threshold) for threshold in space.thresholds}

    def grown(menu: Menu, lowest: int, last_discount: int) -> Iterator[Menu]:
        if rules.fits(len(menu)):
            yield menu
        if len(menu) < rules.tiers:
            room = (rules.tiers - len(menu) - 1) * gap if rules.exact_tiers else 0  # for the tiers still to come
            for threshold in range(lowest, space.thresholds.stop - room, rules.threshold_step):
                deepest = last_discount + threshold - menu[-1][0] if menu else threshold
                span = (bisect_right(discounts[threshold], amount) for amount in (last_discount, deepest))
                for discount in discounts[threshold][slice(*span)]:
                    tier = space.tier(threshold, discount)
                    if rules.kind != "percent" or rules.in_order((*menu[-1:], tier)):
                        yield from grown((*menu, tier), threshold + gap, discount)

    return grown((), space.thresholds.start, 0)


def exhaustive(space: SearchSpace, score: Score, rng: np.random.Generator) -> Menu:
    check_small_enough(space)
    menus = all_menus(space)
    leader: Menu = ()
    while more := list(islice(menus, BATCH_SIZE)):
        leader = best_of([leader, *more], score)
    return leader
