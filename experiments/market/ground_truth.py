"""What a menu is really worth in an ordinary week, by quadrature over intended baskets."""

from collections.abc import Callable

import numpy as np

from liftworks.experiments.market.behaviours import Behaviour
from liftworks.experiments.market.population import SPENDS, TASTES, SimulatedShop
from liftworks.experiments.market.tiers import Floats, TierArrays

# Edges of the panels, in typical baskets. Under a millionth of baskets lie past the last.
EDGES = np.array([0, 0.25, 0.5, 0.75, 1, 1.3, 1.65, 2.1, 2.7, 3.5, 4.6, 6.5, 10, 16])
NODES, WEIGHTS = np.polynomial.legendre.leggauss(4)
CARRYOVER_ROUNDS = 4  # a top-up shrinks the next basket, which changes that one's top-up, and so on


def expected_week(shop: SimulatedShop, behaviour: Behaviour, menus: TierArrays) -> tuple[Floats, Floats]:
    """Net GMV and discount cost, in steps, for each of `menus`, whose arrays are (tiers, menus)."""
    full = None if shop.price else menus.full_baskets()  # whole items need no care at a cap
    cuts = menus.thresholds if full is None else np.vstack([menus.thresholds, full.clip(max=_last_edge(shop))])
    intended, masses = _intended(shop, cuts)  # (menus, nodes)
    tiers = menus.indexed(np.s_[:, None, :, None])
    draw, moves = behaviour.answer(shop, tiers, intended[None], TASTES[:, None, None])
    landing = behaviour.landings(shop, menus, behaviour.overshoot.mean_share)  # (tiers, menus)
    usual = masses(SPENDS[None, :, None, None])
    orders = shop.audience[..., None, None] * draw[:, None] * usual  # (tastes, spends, menus, nodes)

    if behaviour.carryover:
        # Each kind of customer follows a top-up, of their mean size, as often as their orders hold one.
        gaps = np.maximum(landing[:, None, :, None] - intended, 0)
        topping_up, adding = ((moves * each).sum(axis=0)[:, None] for each in (gaps > 0, gaps))
        for _ in range(CARRYOVER_ROUNDS):
            total, top_ups, added = ((orders * each).sum(axis=3, keepdims=True) for each in (1, topping_up, adding))
            spends = SPENDS[:, None, None]
            left = behaviour.left_after(added / np.maximum(top_ups, 1e-300), shop.baskets.mean * spends)
            mixed = usual + top_ups / np.maximum(total, 1e-300) * (masses(spends * left) - usual)
            orders = shop.audience[..., None, None] * draw[:, None] * mixed

    orders = shop.traffic * shop.appeal * orders.sum(axis=1)
    moved = (orders * moves).sum(axis=1)  # (tiers, menus, nodes)
    stayed, arrivals = orders.sum(axis=0) - moved.sum(axis=0), moved.sum(axis=2)
    gmv = (stayed * intended).sum(axis=1) + (arrivals * landing).sum(axis=0)
    if full is None:
        paid = menus.indexed(np.s_[:, None]).payout(landing)
    else:  # under a cap, the mean payout is less than the payout on the mean basket
        column = menus.as_column()
        paid = column.worth(behaviour.landings(shop, column, behaviour.overshoot.even_shares())).mean(axis=2)
    cost = (stayed * menus.as_column().payout(intended)).sum(axis=1) + (arrivals * paid).sum(axis=0)
    return gmv - cost, cost


def _last_edge(shop: SimulatedShop) -> float:
    return EDGES[-1] * shop.typical_basket


def _intended(shop: SimulatedShop, cuts: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The baskets to sum over, and their shares among customers who spend these multiples of the middling one."""
    if not shop.price:
        nodes, weights = _nodes(shop, cuts)
        return nodes, lambda spends: shop.baskets.density(nodes / spends) / spends * weights
    items = np.arange(1, _last_edge(shop) / shop.price)
    halfway = np.append(0, items + 0.5) * shop.price
    return np.tile(items * shop.price, (cuts.shape[1], 1)), lambda spends: np.diff(
        shop.baskets.share_below(halfway / spends)
    )


def _nodes(shop: SimulatedShop, cuts: Floats) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on panels that are cut at each menu's thresholds, and where its caps bind.

    No panel straddles a jump, so the result is smooth in the thresholds and leaves no grid for a search to exploit.
    """
    fixed = np.broadcast_to(EDGES * shop.typical_basket, (cuts.shape[1], len(EDGES)))
    edges = np.sort(np.hstack([fixed, cuts.T]), axis=1)[..., None]
    half_widths = np.diff(edges, axis=1) / 2
    nodes = edges[:, :-1] + half_widths * (1 + NODES)
    return nodes.reshape(len(edges), -1), (half_widths * WEIGHTS).reshape(len(edges), -1)
