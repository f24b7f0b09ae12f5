"""Which shops go first when only so many may change. Each shop's first option is to stay as it is."""

from collections.abc import Sequence

import numpy as np

from liftworks.menus import budget
from liftworks.menus.shop import ValuedMenu

Shops = Sequence[Sequence[ValuedMenu]]

HALVINGS = 30


def holding(shops: Shops, held: set[int]) -> Shops:
    return [options[:1] if i in held else options for i, options in enumerate(shops)]


def least_cost(shops: Shops, limit: int) -> int:
    savings = [options[0].discount_cost - min(option.discount_cost for option in options) for options in shops]
    return budget.total_cost(options[0] for options in shops) - sum(sorted(savings, reverse=True)[:limit])


def allocate(shops: Shops, wanted: Sequence[ValuedMenu], cents: float, limit: int) -> tuple[list[ValuedMenu], set[int]]:
    """An option for each shop, and the shops held, within a budget of at least their `least_cost`.

    `wanted` is the choice without the limit. Freeing the shops that gain most by it is optimal while money is no
    object, but it may not save enough. So shops are also ranked with a price on cost, and the best plan wins.
    """
    gains = np.array([option.value - options[0].value for option, options in zip(wanted, shops, strict=True)])
    plans = []
    for ranking in (np.argsort(-gains, kind="stable"), *_priced_rankings(shops, cents, limit)):
        held = set(ranking[limit:].tolist())
        if budget.least_cost(left := holding(shops, held)) <= cents:
            plans.append((budget.allocate(left, cents), held))
    return max(plans, key=lambda plan: sum(option.value for option in plan[0]))


def _priced_rankings(shops: Shops, cents: float, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The shops by what a change is worth, just below and just above the price at which the budget is met.

    This is Lagrangian relaxation, with the price written as a weight from 0 (value alone) to 1 (saving alone).
    Saving alone reaches `least_cost`, so the second ranking always fits.
    """
    gains, costs = np.zeros((2, len(shops), max(map(len, shops))))
    for i, options in enumerate(shops):
        gains[i, : len(options)] = [option.value - options[0].value for option in options]
        costs[i, : len(options)] = [option.discount_cost - options[0].discount_cost for option in options]
    room = cents - budget.total_cost(options[0] for options in shops)

    def rank(weight: float) -> tuple[np.ndarray, bool]:
        worth = (1 - weight) * gains - weight * costs
        leaders = np.argsort(-worth.max(1), kind="stable")
        free = leaders[:limit]
        return leaders, costs[free, worth[free].argmax(1)].sum() <= room

    low, high = 0.0, 1.0
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if rank(middle)[1] else (middle, high)
    return rank(low)[0], rank(high)[0]
