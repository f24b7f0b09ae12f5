"""The `best` search: a coarse beam over all legal menus, then hill climbing with a shrinking stride.

The paper keeps only tiers that do well alone, but a good upper tier is one that suits the tier below it. So here tiers
are always valued within a menu. All climbers move in step, which makes each round one call of the scoring function.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from liftworks.menus.rules import SearchSpace
from liftworks.menus.search.scoring import Score, best_of, one_fewer, top, with_tier
from liftworks.tiers import Menu, Tier

COARSE_THRESHOLDS = 7
COARSE_DEPTHS = (0.2, 0.45, 0.8)  # as shares of the largest legal discount
BEAM = 3
# A stride as a share of the amount that it moves (zero is one step), and how many climbers go on at that stride.
STAGES = ((0.24, 2), (0.1, 2), (0.0, 1))
MAX_ROUNDS = 40
MAX_RESTARTS, MIN_PROGRESS = 3, 2e-4


def best(space: SearchSpace, score: Score, rng: np.random.Generator) -> Menu:
    simplest = space.simplest()
    if simplest is None:
        return ()
    coarse = _coarse_tiers(space)
    climbers = [menu for menu in (*_beam(space, score, coarse), space.current, simplest) if menu and space.allows(menu)]
    for stride, count in STAGES:
        climbers = _climb(top(climbers, score, count), space, score, stride)
    # A coarse grid has more false summits and shorter climbs, so it gets more climbers.
    leader, count = climbers[0], min(max(150 // len(space.thresholds), 1), 5)
    for _ in range(MAX_RESTARTS):
        leaps = (menu for menu in _regrouped(leader, space, coarse) if menu != leader and space.allows(menu))
        local_best = best_of([leader, *_climb(top(leaps, score, count), space, score, 0.0)], score)
        before, after = score([leader, local_best])
        leader = local_best
        if after - before <= MIN_PROGRESS * abs(before):
            break
    return best_of([(), leader], score)


def _regrouped(menu: Menu, space: SearchSpace, coarse: Sequence[Tier]) -> Iterator[Menu]:
    """Leaps that no climb makes: a tier is added or moved, to a coarse place or right beside another."""
    gap = space.rules.gap_on_grid
    for rest in (menu, *one_fewer(menu)):
        beside = [
            _moved(tier, side * gap, side * rise, space)
            for tier in rest
            for side in (1, -1)
            for rise in (space.step_at(tier[0]), max(space.step_at(tier[0]), tier[1] / 3))
        ]
        yield from (with_tier(rest, tier) for tier in (*coarse, *beside))


def _coarse_tiers(space: SearchSpace) -> list[Tier]:
    rate, thresholds = space.rules.max_rate, space.thresholds
    spread = np.geomspace(thresholds[0], thresholds[-1], 2 * COARSE_THRESHOLDS + 1)[1::2]
    tiers = [space.nearest(threshold, threshold * rate * depth) for threshold in spread for depth in COARSE_DEPTHS]
    if space.max_change is not None:
        shares = (1 - space.max_change / 2, 1, 1 + space.max_change / 2)
        tiers += [space.nearest(t * a, d * b) for t, d, *_ in space.current for a in shares for b in shares]
    return list(filter(space.has, dict.fromkeys(tiers)))


def _beam(space: SearchSpace, score: Score, coarse: Sequence[Tier]) -> list[Menu]:
    """The best few menus of each length, each made by adding a coarse tier to one of the best shorter ones."""
    found: list[Menu] = []
    beam: list[Menu] = [()]
    for _ in range(space.rules.tiers):
        longer = (with_tier(menu, tier) for menu in beam for tier in coarse)
        found += (beam := top(filter(space.rules.in_order, longer), score, BEAM))
    return found


def _climb(climbers: list[Menu], space: SearchSpace, score: Score, stride: float) -> list[Menu]:
    summits: list[Menu] = []
    for _ in range(MAX_ROUNDS):
        options = {
            menu: [menu, *filter(space.allows, dict.fromkeys(_neighbours(menu, space, stride)))] for menu in climbers
        }
        score([option for around in options.values() for option in around])
        moves = {menu: best_of(around, score) for menu, around in options.items()}
        summits += [menu for menu, move in moves.items() if move == menu]
        climbers = [move for menu, move in moves.items() if move != menu]
        if not climbers:
            break
    return summits + climbers


def _neighbours(menu: Menu, space: SearchSpace, stride: float) -> Iterator[Menu]:
    """Move one tier, or a tier and all above it. Threshold and discount also move together, along the usual ridge."""
    yield from filter(None, one_fewer(menu))
    for i, (threshold, discount, *_) in enumerate(menu):
        across, up = (
            max(space.rules.threshold_step, stride * threshold / 2),
            max(space.step_at(threshold), stride * discount),
        )
        for dt, dd in ((across, 0), (0, up), (across, up), (max(across, 4 * up), up), (across, 2 * up)):
            for sign in (1, -1):
                moved = tuple(_moved(tier, sign * dt, sign * dd, space) for tier in menu[i:])
                yield (*menu[:i], moved[0], *menu[i + 1 :])
                yield (*menu[:i], *moved)


def _moved(tier: Tier, across: float, up: float, space: SearchSpace) -> Tier:
    """A percentage keeps its rate as its threshold moves, and an amount keeps its size."""
    threshold, discount, *_ = tier
    growth = (threshold + across) / threshold if space.rules.kind == "percent" else 1
    return space.nearest(threshold + across, (discount + up) * growth)
