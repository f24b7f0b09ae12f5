"""Menus that teach the model most about which menu is best, for a limited cost.

The model's draws stand for what it does not know. A week under a menu shows its sales and its discounts, with the noise
of that many orders, and so narrows the draws as a linear regression would. Menus are picked one at a time, each for how
much it narrows the gains of those menus that some draw holds to be the best.
"""

from typing import NamedTuple

import numpy as np

from liftworks.menus.request import Request
from liftworks.menus.rules import Rules, SearchSpace
from liftworks.menus.shop import Forecasts, Shop
from liftworks.menus.shortlist import space_of
from liftworks.menus.valuation import Valuation
from liftworks.tiers import Menu, payout

USUAL_BUDGET = 0.03  # of a shop's sales
WINDFALL = 0.6  # of the budget: the most that may go to orders that would have come anyway
# The menus start in different bands of the baskets, by quantile, so that not all rests on the model's own form.
BANDS = (0.45, 0.68, 0.82, 0.93)
THRESHOLDS, RATES = 12, (0.05, 0.08, 0.12, 0.16, 0.22, 0.3)
LADDERS = (1.35, 1.7)  # from one threshold of a menu to its next


class LearningMenu(NamedTuple):
    """A menu to try, with what a week of it is expected to do if every customer sees it."""

    menu: Menu
    lift: float
    extra_discounts: float


def most_informative_menus(
    shop: Shop, forecasts: Forecasts, rules: Rules, request: Request, *, allowance: float, exposure: float
) -> list[LearningMenu]:
    """None if no menu fits.

    Args:
        allowance: The most that a menu may be expected to add to discounts, or take from sales, as a share of sales.
        exposure: The weeks' worth of orders that the trial's menus get between them.
    """
    current, edges = shop.current or (), np.quantile(shop.baskets, BANDS)
    menus = [
        current,
        *(menu for menu in _candidates(space_of(shop, rules, request), edges[0], edges[-1]) if menu != current),
    ]
    week, _ = forecasts.review(menus).split(shop.rivals)
    gross, cost, sales = week.gross, week.discount_cost, week.net_gmv[0, 0]
    extra, lift = cost[0] - cost[0, 0], week.net_gmv[0] / sales - 1
    paid = np.array([payout(menu, np.array(shop.baskets)).sum() for menu in menus])
    costs = np.max([extra / sales, -lift, (paid - paid[0]) / sum(shop.baskets) / WINDFALL], axis=0)
    affordable = [i for i in range(1, len(menus)) if costs[i] <= allowance]
    if len(gross) < 3 or not affordable:
        return []

    def doubt(values: np.ndarray) -> np.ndarray:
        gains = values - values[:, :1]
        return (gains[1:] - gains[0]) / np.sqrt(len(gains) - 1)

    values = Valuation(shop, request).share * gross - cost
    contenders = doubt(values)[:, values.argmax(axis=1)]
    # Each total is a sum over orders, and is compared with the control's.
    basket, discount = (
        np.mean(np.square(shop.baskets)) / np.mean(shop.baskets),
        np.array([max((d for _, d, *_ in menu), default=1) for menu in menus]),
    )
    noise = (
        np.stack([2 * gross[0] * basket, (cost[0] + cost[0].clip(min=1e-3 * sales)) * discount])
        * (len(BANDS) - 1)
        / exposure
    )
    readings = np.stack([doubt(gross), doubt(cost)]) / np.sqrt(noise)[:, None]

    precision, chosen = np.eye(len(contenders)), list[int]()
    bands = np.searchsorted(edges[1:-1], [menu[0][0] if menu else 0 for menu in menus])
    for _ in range(min(len(BANDS) - 1, len(affordable))):
        left_over = [i for i in affordable if i not in chosen]
        open_bands = [i for i in left_over if bands[i] not in bands[chosen]]
        after = {i: precision + readings[..., i].T @ readings[..., i] for i in open_bands or left_over}
        left = {i: np.sum(contenders * np.linalg.solve(each, contenders)) for i, each in after.items()}
        chosen.append(best := min(left, key=lambda i: left[i]))
        precision = after[best]
    return [LearningMenu(menus[i], float(lift[i]), float(extra[i])) for i in chosen]


def _candidates(space: SearchSpace, lowest: float, highest: float) -> list[Menu]:
    """Single tiers, and ladders of tiers at one rate."""
    if not space.thresholds:
        return []
    starts = np.geomspace(max(lowest, 1), max(highest, 1), THRESHOLDS)
    steps = [np.ones(1), *(ratio ** np.arange(count) for ratio in LADDERS for count in range(2, space.rules.tiers + 1))]
    menus = (
        tuple(space.nearest(threshold, rate * threshold) for threshold in (start * each).tolist())
        for start in starts
        for each in steps
        for rate in RATES
    )
    return [menu for menu in dict.fromkeys(menus) if space.allows(menu)]
