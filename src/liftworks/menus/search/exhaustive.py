"""Every legal menu: the yardstick for the other searches."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from liftworks.errors import InputError
from liftworks.menus.rules import Space
from liftworks.menus.search.scoring import Score, best_of
from liftworks.tables import Menu

MOST_MENUS = 500_000  # for one shop
AT_ONCE = 20_000
COUNTLESS = 10**15  # floats count exactly up to here, and nobody needs to know more


def count_menus(space: Space) -> int:
    """How many legal menus there are, the empty one included, without listing them. At most `COUNTLESS`."""
    rules, thresholds = space.rules, space.thresholds
    if not thresholds:
        return 1
    # The menus so far, by length and last discount in steps. Each length runs one gap ahead of the one before, so
    # whatever has been counted at one length lies far enough below the next tier.
    counts = np.zeros((rules.tiers + 1, rules.largest_discount(thresholds[-1]) // rules.step + 1))
    counts[0, 0] = total = 1
    for base in thresholds:
        for length in range(rules.tiers):
            if discounts := space.discounts(base + length * rules.gap_on_grid):
                steps = _as_array(discounts) // rules.step
                longer = counts[length, : steps[-1]].cumsum()[steps - 1]
                counts[length + 1, steps] += longer
                total += int(longer.sum()) if rules.fits(length + 1) else 0
        if total >= COUNTLESS:
            return COUNTLESS
    return total


def _as_array(amounts: Sequence[int]) -> np.ndarray:
    """NumPy would walk through a range one number at a time."""
    return np.arange(amounts.start, amounts.stop, amounts.step) if isinstance(amounts, range) else np.array(amounts)


def check_small_enough(space: Space) -> None:
    if (count := count_menus(space)) > MOST_MENUS:
        raise InputError(
            f"Exhaustive search would try {'at least ' if count == COUNTLESS else ''}{count:,} menus for one shop, "
            f"and its limit is {MOST_MENUS:,}. Raise --step, lower --tiers, or use --search best."
        )


def all_menus(space: Space) -> Iterator[Menu]:
    rules, gap = space.rules, space.rules.gap_on_grid
    discounts = {threshold: space.discounts(threshold) for threshold in space.thresholds}

    def grown(menu: Menu, lowest: int, last_discount: int) -> Iterator[Menu]:
        if rules.fits(len(menu)):
            yield menu
        if len(menu) < rules.tiers:
            room = (rules.tiers - len(menu) - 1) * gap if rules.exact_tiers else 0  # for the tiers still to come
            for threshold in range(lowest, space.thresholds.stop - room, rules.step):
                for discount in discounts[threshold][bisect_right(discounts[threshold], last_discount) :]:
                    yield from grown((*menu, (threshold, discount)), threshold + gap, discount)

    return grown((), space.thresholds.start, 0)


def exhaustive(space: Space, score: Score, rng: np.random.Generator) -> Menu:
    check_small_enough(space)
    menus = all_menus(space)
    leader: Menu = ()
    while more := list(islice(menus, AT_ONCE)):
        leader = best_of([leader, *more], score)
    return leader
