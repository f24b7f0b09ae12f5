"""Plans made by the real search, on a forecast simple enough to cost nothing."""

from dataclasses import replace
from datetime import date

import numpy as np
from menus.toy_shops import forecasts
from scipy.special import ndtri

from liftworks.menus.recommendation import make_recommendation
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.shop import Shop, ThresholdFit, TierWeek, Week
from liftworks.menus.shortlist import shortlist
from liftworks.reports.menus import Provenance, menus_page

HOSTILE = ["<b>x</b>", "=1+1", "\"'><img src=x onerror=alert(1)>", "</script><script>alert(1)</script>", "{{ 7 * 7 }}"]
PROVENANCE = Provenance(
    source="orders.csv",
    first_day=date(2025, 1, 6),
    last_day=date(2025, 6, 29),
    model="dmcnet-orders version 3",
    model_last_day=date(2025, 6, 29),
    simulated=False,
    orders_only=False,
    why_assumed="",
    trial_command="liftworks ab design orders.csv",
    findings=(),
)


def shop(id="corner", typical=3000, spread=0.5, **fields):
    baskets = typical * np.exp(spread * ndtri((np.arange(100) + 0.5) / 100))
    usual = Shop(id, (), True, 800, "learned", 0.4, baskets.round().tolist(), 0.7 * typical, 2.5 * typical, 1.0)
    bars = [40.0] * 6 + [20.0] * 2 + [80.0] + [30.0] * 7
    return replace(usual, **{"orders": usual.baskets, "fit": ThresholdFit(bars, bars, [35.0] * 16)} | fields)


def discounts_on(baskets, menu):
    return np.array([0, *(d for _, d in menu)])[np.searchsorted([t for t, _ in menu], baskets, side="right")]


def forecast(shop, propensity):
    """Customers top up to the next threshold, more often the more of the gap its extra discount covers."""
    baskets = np.array(shop.baskets)

    def week(menu):
        paid = discounts_on(baskets, menu)
        thresholds = np.array([*(threshold for threshold, _ in menu), np.inf])
        above = thresholds[np.searchsorted(thresholds, baskets, side="right")]
        gap = np.where(np.isfinite(above), above - baskets, 0)
        extra = discounts_on(baskets + gap, menu) - paid
        chance = np.exp(-2 * gap / (baskets + 1)) * propensity * extra / (propensity * extra + gap + 1)
        cost = np.mean(paid + chance * extra)
        return np.mean(baskets + chance * gap) - cost, cost

    return lambda menus: Week(*(shop.orders_seen / 8 * np.array([week(menu) for menu in menus]).T))


def plan(*shops, step=200, **asked):
    rules, request = Rules(min_gap=3 * step, step=step), Request(**{"objective": "gmv"} | asked)

    def listed(shop):
        def by_tier(menus):
            return [
                [TierWeek(30 / n, 12 / n, 18 / n, 30 / n * off, 18 / n * off) for n, (_, off) in enumerate(menu, 1)]
                for menu in menus
            ]

        model = forecasts(*(forecast(shop, propensity) for propensity in (20, 18, 19, 23)), by_tier=by_tier)
        return shortlist(shop, model, rules, request)

    return make_recommendation([listed(shop) for shop in shops], rules, request)


def page(plan, **provenance):
    return menus_page(plan, replace(PROVENANCE, **provenance))
