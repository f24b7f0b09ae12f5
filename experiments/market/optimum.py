"""The best legal menu under the truth, by pattern search from several starts."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, product

import numpy as np
from scipy.stats import qmc

from liftworks.experiments.market.tiers import MAX_PERCENT, MAX_TIERS, Floats, Ints, TierArrays, max_discount

Value = Callable[[TierArrays], Floats]

SCREENED = 256
STARTS = 4
MOVES_PER_STRIDE = 20  # without a limit, a harmful top tier would retreat upwards for ever
STRIDES = ((8, 2), (3, 1), (1, 1))  # steps of threshold and of discount, from coarse to fine


def best_tiers(value: Value, typical_basket: float) -> TierArrays:
    """The best menu found of any legal length. `value` scores a batch of menus, as arrays of (tiers, menus)."""
    # Menus here are arrays of (threshold or discount, tiers, menus).
    finalists = [np.zeros((2, 0, 1), dtype=np.int64)]
    for length in range(1, MAX_TIERS + 1):
        menus = _scatter(length, typical_basket)
        starts = np.argsort(-value(TierArrays(*menus)))[:STARTS]
        finalists += [_climb(value, menus[..., [start]]) for start in starts]
    best = max(finalists, key=lambda menu: value(TierArrays(*menu))[0])
    return TierArrays(*best[..., 0])


def _scatter(length: int, typical_basket: float) -> Ints:
    """Legal menus, spread evenly over thresholds and rates."""
    positions, depths = _even_points(2 * length).reshape(2, length, -1)
    thresholds = np.sort(typical_basket * (0.4 + 3.6 * positions), axis=0)
    discounts = np.sort(np.ceil(thresholds * depths * MAX_PERCENT / 100), axis=0)
    return _legal(np.array([thresholds, discounts], dtype=np.int64))


def _climb(value: Value, menu: Ints) -> Ints:
    height = value(TierArrays(*menu))[0]
    for stride in STRIDES:
        moves = _moves(menu.shape[1]) * np.array(stride)[:, None, None]
        for _ in range(MOVES_PER_STRIDE):
            neighbours = _legal(menu + moves)
            heights = value(TierArrays(*neighbours))
            if heights.max() <= height:
                break
            menu, height = neighbours[..., [heights.argmax()]], heights.max()
    return menu


def _legal(menus: Ints) -> Ints:
    # Capping discounts, rather than dropping the menu, lets a climb slide along the highest rate.
    capped = np.array([menus[0], np.minimum(menus[1], max_discount(menus[0]))])
    return capped[..., TierArrays(*capped).is_legal()]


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
