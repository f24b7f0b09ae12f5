"""What a menu is really worth in an ordinary week, by quadrature over intended baskets."""

import numpy as np

from liftworks.experiments.market.behaviours import Behaviour
from liftworks.experiments.market.population import SPENDS, TASTES, Shop
from liftworks.experiments.market.tiers import Floats, Tiers

# Edges of the panels, in typical baskets. Under a millionth of baskets lie past the last.
EDGES = np.array([0, 0.25, 0.5, 0.75, 1, 1.3, 1.65, 2.1, 2.7, 3.5, 4.6, 6.5, 10, 16])
NODES, WEIGHTS = np.polynomial.legendre.leggauss(4)


def expected_week(shop: Shop, behaviour: Behaviour, menus: Tiers) -> tuple[Floats, Floats]:
    """Net GMV and discount cost, in steps, for each of `menus`, whose arrays are (tiers, menus)."""
    intended, weights = _nodes(shop, menus.thresholds)  # (menus, nodes)
    spends = SPENDS[:, None, None]
    density = np.tensordot(shop.audience, shop.baskets.density(intended / spends) / spends, axes=1)

    tiers = Tiers(menus.thresholds[:, None, :, None], menus.discounts[:, None, :, None])
    draw, moves = behaviour.respond(shop, tiers, intended[None], TASTES[:, None, None])
    orders = shop.traffic * shop.appeal * draw * density * weights  # (tastes, menus, nodes)
    moved = (orders * moves).sum(axis=1)  # (tiers, menus, nodes)
    stayed = orders.sum(axis=0) - moved.sum(axis=0)
    arrivals = moved.sum(axis=2)

    landing = menus.thresholds + behaviour.overshoot.mean_share * behaviour.overshoot.room(shop, menus)
    gmv = (stayed * intended).sum(axis=1) + (arrivals * landing).sum(axis=0)
    cost = (stayed * menus.as_column().payout(intended)).sum(axis=1) + (arrivals * menus.discounts).sum(axis=0)
    return gmv - cost, cost


def _nodes(shop: Shop, thresholds: Floats) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on panels that are cut at each menu's thresholds.

    No panel straddles a jump, so the result is smooth in the thresholds and leaves no grid for a search to exploit.
    """
    fixed = np.broadcast_to(EDGES * shop.typical_basket, (thresholds.shape[1], len(EDGES)))
    edges = np.sort(np.hstack([fixed, thresholds.T]), axis=1)[..., None]
    half_widths = np.diff(edges, axis=1) / 2
    nodes = edges[:, :-1] + half_widths * (1 + NODES)
    return nodes.reshape(len(edges), -1), (half_widths * WEIGHTS).reshape(len(edges), -1)
