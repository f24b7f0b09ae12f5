"""The paper's two searches, and the algorithms that they are made of (section 5)."""

from itertools import islice

import numpy as np

from liftworks.errors import InputError
from liftworks.menus.rules import SearchSpace
from liftworks.menus.search.scoring import Score, best_of, one_fewer, top, with_tier
from liftworks.tiers import Menu

MAX_PAIRS = 500_000  # for one shop; the finest grids have tens of millions, which would not fit in memory


def candidates(space: SearchSpace, score: Score) -> Menu:
    """Algorithms 1 to 3: value every pair alone and, best first, keep those that fit beside the ones kept."""
    alone = [(tier,) for tier in islice(space.pairs(), MAX_PAIRS + 1)]
    if len(alone) > MAX_PAIRS:
        raise InputError(
            f"The greedy and usm searches value every pair of a threshold and a discount, and one shop has more than "
            f"{MAX_PAIRS:,}. Raise --step, or use --search best."
        )
    kept: Menu = ()
    for (tier,) in top(alone, score, len(alone)):
        if space.rules.in_order(longer := with_tier(kept, tier)):
            kept = longer
    return kept


def double_greedy(tiers: Menu, score: Score, rng: np.random.Generator) -> Menu:
    """Algorithm 4, from Buchbinder, Feldman, Naor and Schwartz (2015).

    The upper set starts full, as their proof needs; the paper starts it at random.
    """
    lower: Menu = ()
    upper = tiers
    for tier in tiers:
        added, removed = with_tier(lower, tier), tuple(other for other in upper if other != tier)
        values = score([added, lower, removed, upper])
        adding, removing = max(values[0] - values[1], 0), max(values[2] - values[3], 0)
        if rng.random() * (adding + removing) <= adding:
            lower = added
        else:
            upper = removed
    return lower


def greedy(space: SearchSpace, score: Score, rng: np.random.Generator) -> Menu:
    """Add the best of the candidates while the value rises."""
    tiers = candidates(space, score)
    menu: Menu = ()
    while len(menu) < space.rules.tiers and (longer := best_of([menu, *_additions(menu, tiers)], score)) != menu:
        menu = longer
    return _to_size(menu, tiers, space, score)


def usm(space: SearchSpace, score: Score, rng: np.random.Generator) -> Menu:
    """Unconstrained submodular maximisation of the candidates. Cutting to size voids its one-half guarantee."""
    tiers = candidates(space, score)
    return _to_size(double_greedy(tiers, score, rng), tiers, space, score)


def _additions(menu: Menu, tiers: Menu) -> list[Menu]:
    return [with_tier(menu, tier) for tier in tiers if tier not in menu]


def _to_size(menu: Menu, tiers: Menu, space: SearchSpace, score: Score) -> Menu:
    while not space.rules.fits(len(menu)):
        resized = one_fewer(menu) if len(menu) > space.rules.tiers else _additions(menu, tiers)
        menu = best_of(resized or [space.simplest() or ()], score)
    return best_of([(), menu], score)
