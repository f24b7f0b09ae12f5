"""The best legal menu under the truth, by pattern search from several starts, or by trying every one."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

from liftworks.experiments.market.population import SimulatedShop
from liftworks.experiments.market.tiers import MAX_PERCENT, MAX_TIERS, Floats, Ints, TierArrays, least_threshold, rises
from liftworks.tiers import Kind

Value = Callable[[TierArrays], Floats]

SCREENED = 256
STARTS = 4
MOVES_PER_STRIDE = 20  # without a limit, a harmful top tier would retreat upwards for ever
STRIDES = ((8, 2), (3, 1), (1, 1))  # of threshold and of depth, from coarse to fine
FURTHEST_DELIVERY = 8  # the highest threshold that is tried, in typical baskets


class Ladder(NamedTuple):
    """A kind of menu whose tiers each have a threshold and a depth: whole steps off, or a whole percentage."""

    tiers: Callable[[Ints, Ints], TierArrays]
    whole_basket: Callable[[NDArray], NDArray | int]  # the depth that would give away a basket at these thresholds

    def legal(self, menus: Ints) -> Ints:
        # Capping depths, rather than dropping the menu, lets a climb slide along the highest rate.
        capped = np.array([menus[0], np.minimum(menus[1], self.whole_basket(menus[0]) * MAX_PERCENT // 100)])
        return capped[..., rises(*capped) & (capped[0, 0] > 0)]


LADDERS = {
    "amount": Ladder(TierArrays, lambda thresholds: thresholds),
    "percent": Ladder(TierArrays.percentages, lambda _: 100),
}


def best_tiers(value: Value, shop: SimulatedShop, kind: Kind) -> TierArrays:
    """The best menu found of any legal length. `value` scores a batch of menus, as arrays of (tiers, menus)."""
    if kind == "delivery":
        thresholds = np.arange(least_threshold(shop.fee), FURTHEST_DELIVERY * shop.typical_basket)
        every = TierArrays.free_delivery(thresholds[None], shop.fee)
        finalists = [every.indexed(np.s_[:, [value(every).argmax()]])]
    else:
        ladder, finalists = LADDERS[kind], []
        for length in range(1, MAX_TIERS + 1):
            # Menus here are arrays of (threshold or depth, tiers, menus).
            menus = _scatter(ladder, length, shop.typical_basket)
            starts = np.argsort(-value(ladder.tiers(*menus)))[:STARTS]
            finalists += [ladder.tiers(*_climb(value, ladder, menus[..., [start]])) for start in starts]
    no_campaign = TierArrays(*np.zeros((2, 0, 1), dtype=np.int64))
    return max([no_campaign, *finalists], key=lambda menu: value(menu)[0]).indexed(np.s_[:, 0])


def _scatter(ladder: Ladder, length: int, typical_basket: float) -> Ints:
    """Legal menus, spread evenly over thresholds and rates."""
    positions, rates = _even_points(2 * length).reshape(2, length, -1)
    thresholds = np.sort(typical_basket * (0.4 + 3.6 * positions), axis=0)
    depths = np.sort(np.ceil(ladder.whole_basket(thresholds) * rates * MAX_PERCENT / 100), axis=0)
    return ladder.legal(np.array([thresholds, depths], dtype=np.int64))


def _climb(value: Value, ladder: Ladder, menu: Ints) -> Ints:
    height = value(ladder.tiers(*menu))[0]
    for stride in STRIDES:
        moves = _moves(menu.shape[1]) * np.array(stride)[:, None, None]
        for _ in range(MOVES_PER_STRIDE):
            neighbours = ladder.legal(menu + moves)
            heights = value(ladder.tiers(*neighbours))
            if heights.max() <= height:
                break
            menu, height = neighbours[..., [heights.argmax()]], heights.max()
    return menu


@cache
def _moves(length: int) -> Ints:
    """Every shift of a run of neighbouring tiers. A tier's worth depends on the one below, so they move together."""
    tiers = np.arange(length)
    runs = [(first <= tiers) & (tiers < end) for first, end in combinations(range(length + 1), 2)]
    shifts = [shift for shift in product((-1, 0, 1), repeat=2) if any(shift)]
    return np.stack([np.outer(shift, run) for shift in shifts for run in runs], axis=-1)


@cache
def _even_points(dimensions: int) -> Floats:
    return qmc.Sobol(dimensions, scramble=False).random(SCREENED).T
