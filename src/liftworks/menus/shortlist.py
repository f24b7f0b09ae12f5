"""Searches one shop's menus, and keeps those worth considering."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from liftworks.errors import InputError
from liftworks.menus.budget import undominated
from liftworks.menus.request import Request
from liftworks.menus.rules import SLACK, Rules, Space, discounts_on
from liftworks.menus.search import SEARCHES
from liftworks.menus.search.scoring import Score, best_of, top
from liftworks.menus.shop import Forecast, Ledger, Option, Shop, Shortlist, Week
from liftworks.tables import Menu

ALTERNATIVES = 5
LEAST_DIFFERENCE = 0.3  # between the discounts of two menus, for them to be a real choice
ALIKE_THRESHOLDS, ALIKE_DISCOUNTS = 0.1, 0.2
TOPPED_UP = (1.0, 1.25)  # menus are compared on baskets as they are, and as they might be topped up
PRICES = (0.4, 1.0, 2.0)  # under a budget: the returns asked of a unit of discount, to find cheaper menus
FRONTIER = 60  # menus kept for the budget to choose among

Value = Callable[[Week], np.ndarray]


def space_of(shop: Shop, rules: Rules, request: Request) -> Space:
    near = replace(rules, max_rate=min(rules.max_rate, shop.deepest))
    return Space(near, shop.lowest, shop.highest, shop.current or (), request.max_change)


def shortlist(
    shop: Shop, forecast: Forecast, replicas: Sequence[Forecast], rules: Rules, request: Request
) -> Shortlist:
    """`replicas` are bootstrap refits of `forecast`. They value the final few menus only."""
    ledger, locked, value = Ledger(forecast), shop.id in request.locked, _objective(shop, request)
    found = _search(shop, ledger, value, rules, request) if shop.active and not locked else []
    others = [menu for menu in dict.fromkeys(found) if menu != (shop.current or ())]
    options = options_of(shop, others, ledger, replicas, request)
    by_value = sorted(options, key=lambda option: -option.value)
    return Shortlist(shop, None if shop.current is None else options[0], by_value, len(ledger.weeks), locked)


def options_of(
    shop: Shop, others: Sequence[Menu], forecast: Forecast, replicas: Sequence[Forecast], request: Request
) -> list[Option]:
    """The current menu (no campaign, if it is unknown) and then the others, each valued against it."""
    menus, value = [shop.current or (), *others], _objective(shop, request)
    week = forecast(menus)
    values = np.array([value(week), *(value(replica(menus)) for replica in replicas)])
    gains, known = values - values[:, :1], shop.current is not None
    return [
        Option(
            menu,
            net_gmv=round(week.net_gmv[i]),
            # Rounded up, or the fractions of a cent could add up to more than the budget.
            discount_cost=math.ceil(week.discount_cost[i] - SLACK),
            value=float(values[0, i]),
            gain=float(gains[0, i]) if known else None,
            gain_draws=gains[1:, i].tolist() if known else [],
        )
        for i, menu in enumerate(menus)
    ]


def _objective(shop: Shop, request: Request) -> Value:
    if request.objective == "gmv":
        return lambda week: week.net_gmv
    margin = request.margin if shop.margin is None else shop.margin
    if margin is None:
        raise InputError(f"--objective profit needs margins, and there is none for {shop.id!r}. Give --margin.")
    return lambda week: margin * (week.net_gmv + week.discount_cost) - week.discount_cost


def _search(shop: Shop, ledger: Ledger, value: Value, rules: Rules, request: Request) -> list[Menu]:
    """The best menu, real alternatives to it, no campaign, and under a budget the best menus at lower costs."""

    def score_at(price: float) -> Score:
        return lambda menus: value(week := ledger(menus)) - price * week.discount_cost

    space, score = space_of(shop, rules, request), score_at(0)
    # Seeded by the shop, so that its answer does not depend on its batch or its worker.
    rng = np.random.default_rng([request.seed, zlib.crc32(shop.id.encode())])
    prices = (0,) if request.budget is None else (0, *PRICES)
    leader = best_of([SEARCHES[request.search](space, score_at(price), rng) for price in prices], score)

    # Only a search's result may lead, not whatever it valued on the way: that would flatter the paper's searches.
    tried = top([leader, *filter(space.allows, ledger.weeks)], score, len(ledger.weeks))
    ranked = tried[tried.index(leader) :]
    menus = [*different(ranked, shop, ALTERNATIVES), ()]
    if request.budget is not None:
        week = ledger(ranked)
        frontier = undominated(week.discount_cost, value(week))
        menus += [ranked[i] for i in frontier[np.linspace(0, len(frontier) - 1, FRONTIER).astype(int)]]
    return menus


def different(menus: Sequence[Menu], shop: Shop, count: int) -> list[Menu]:
    """The first `count` of these menus that each differ from all taken before it.

    They must differ to the eye, and in what they pay on the shop's baskets: a tier that nobody reaches is no choice.
    """
    baskets = np.outer(TOPPED_UP, shop.baskets).ravel()
    taken: dict[Menu, np.ndarray] = {}
    for menu in menus:
        if any(_look_alike(menu, other) for other in taken):
            continue
        paid = discounts_on(baskets, menu)
        if all(abs(paid - other).sum() > LEAST_DIFFERENCE * np.maximum(paid, other).sum() for other in taken.values()):
            taken[menu] = paid
            if len(taken) == count:
                break
    return list(taken)


def _look_alike(one: Menu, other: Menu) -> bool:
    return len(one) == len(other) and all(
        math.isclose(t, u, rel_tol=ALIKE_THRESHOLDS) and math.isclose(d, e, rel_tol=ALIKE_DISCOUNTS)
        for (t, d), (u, e) in zip(one, other, strict=True)
    )
