"""Searches one shop's menus, and keeps those worth considering."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liftworks.menus.budget import undominated
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules, Space, discounts_on
from liftworks.menus.search import SEARCHES
from liftworks.menus.shop import Forecast, Ledger, Option, Shop, Shortlist, Week
from liftworks.tables import Menu

ALTERNATIVES = 5
LEAST_DIFFERENCE = 0.3  # between the discounts of two menus, for them to be a real choice
TOPPED_UP = (1.0, 1.25)  # menus are compared on baskets as they are, and as they might be topped up
PRICES = (0.4, 1.0, 2.0)  # under a budget: the returns asked of a unit of discount, to find cheaper menus
FRONTIER = 60


def space_of(shop: Shop, rules: Rules, request: Request) -> Space:
    near = replace(rules, max_rate=min(rules.max_rate, shop.deepest))
    return Space(near, shop.lowest, shop.highest, shop.current or (), request.max_change)


def shortlist(
    shop: Shop, forecast: Forecast, replicas: Sequence[Forecast], rules: Rules, request: Request
) -> Shortlist:
    """`replicas` are bootstrap refits of `forecast`. They value the final few menus only."""
    ledger, locked = Ledger(forecast), shop.id in request.locked

    def value(week: Week) -> np.ndarray:
        if request.objective == "gmv":
            return week.net_gmv
        return (shop.margin or request.margin or 0) * (week.net_gmv + week.discount_cost) - week.discount_cost

    menus: list[Menu] = []
    if shop.active and not locked:
        space = space_of(shop, rules, request)
        # Seeded by the shop, so that its answer does not depend on its batch or its worker.
        rng = np.random.default_rng([request.seed, zlib.crc32(shop.id.encode())])
        search = SEARCHES[request.search]
        leader = search(space, lambda some: value(ledger(some)), rng)
        for price in PRICES if request.budget is not None else ():
            search(space, lambda some, price=price: value(week := ledger(some)) - price * week.discount_cost, rng)  # type: ignore[misc]

        # Of the paper's searches, only the result counts as the leader, not whatever they valued on the way.
        tried = [menu for menu in ledger.weeks if space.allows(menu)]
        values = value(ledger(tried))
        ranked = [tried[i] for i in np.argsort(-values, kind="stable") if values[i] <= value(ledger([leader]))[0]]
        menus = [*different([leader, *ranked], shop, ALTERNATIVES), ()]
        if request.budget is not None:
            week = ledger(ranked)
            frontier = undominated(week.discount_cost, value(week))
            menus += [ranked[i] for i in frontier[np.linspace(0, len(frontier) - 1, FRONTIER).astype(int)]]

    menus = list(dict.fromkeys([shop.current or (), *menus]))
    net_gmv, cost = week = ledger(menus)
    draws = np.array([value(week), *(value(replica(menus)) for replica in replicas)])
    values, gains, known = draws[0], draws - draws[:, :1], shop.current is not None
    options = [
        Option(
            menu,
            round(net_gmv[i]),
            round(cost[i]),
            float(values[i]),
            float(values[i] - values[0]) if known else None,
            gains[1:, i].tolist() if known else [],
        )
        for i, menu in enumerate(menus)
    ]
    by_value = sorted(options, key=lambda option: -option.value)
    return Shortlist(shop, options[0] if known else None, by_value, len(ledger.weeks), locked)


def different(menus: Sequence[Menu], shop: Shop, count: int) -> list[Menu]:
    """The first `count` of these menus that each differ from all taken before it.

    Menus are compared by what they pay on the shop's baskets, so a tier that nobody reaches makes no difference.
    """
    baskets = np.outer(TOPPED_UP, shop.baskets).ravel()
    taken: dict[Menu, np.ndarray] = {}
    for menu in menus:
        paid = discounts_on(baskets, menu)
        if all(abs(paid - other).sum() > LEAST_DIFFERENCE * np.maximum(paid, other).sum() for other in taken.values()):
            taken[menu] = paid
            if len(taken) == count:
                break
    return list(taken)
