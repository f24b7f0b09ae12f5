"""Small shops with cheap forecasts, and the rules restated without the package's help."""

import zlib
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
from hypothesis import strategies as st

from liftworks.menus.rules import Rules, SearchSpace
from liftworks.menus.shop import Forecasts, Shop, Shortlist, ValuedMenu, Week

BELL = np.sort(np.random.default_rng(0).normal(size=40))


def legal(menu, rules):
    rate = Fraction(str(rules.max_rate))
    return not menu or (
        (len(menu) == rules.tiers if rules.exact_tiers else len(menu) <= rules.tiers)
        and all(t % rules.threshold_step == 0 and d % rules.step == 0 and 0 < d <= rate * t for t, d in menu)
        and all(t2 > t1 and t2 - t1 >= rules.min_gap and d2 > d1 for (t1, d1), (t2, d2) in pairwise(menu))
        and all(t2 - d2 >= t1 - d1 for (t1, d1), (t2, d2) in pairwise(menu))
    )


def near(menu, current, max_change):
    if max_change is None or not current:
        return True
    share = Fraction(str(max_change))
    return all(any(abs(t - t0) <= share * t0 and abs(d - d0) <= share * d0 for t0, d0 in current) for t, d in menu)


def inside(menu, space):
    in_range = all(space.lowest <= threshold <= space.highest for threshold, _ in menu)
    return in_range and legal(menu, space.rules) and near(menu, space.current, space.max_change)


def brute_force(space):
    rules = space.rules
    grid = range(100, int(space.highest) + 1, 100)
    alone = replace(space, rules=replace(rules, tiers=1, exact_tiers=False))
    tiers = [(t, d) for t in grid for d in grid if inside(((t, d),), alone)]
    return [menu for size in range(rules.tiers + 1) for menu in combinations(tiers, size) if legal(menu, rules)]


def any_menus(highest):
    """Current menus, which need obey no rule."""
    tiers = st.dictionaries(st.integers(6, highest // 50), st.integers(1, 8), max_size=3)
    return tiers.map(lambda tiers: tuple(sorted((50 * t, 50 * d) for t, d in tiers.items())))


small_spaces = st.builds(
    SearchSpace,
    st.builds(
        Rules,
        tiers=st.sampled_from([3, 2, 1]),
        min_gap=st.sampled_from([200, 0, 100, 250, 900]),
        step=st.sampled_from([100, 200]),
        max_rate=st.sampled_from([0.3, 0.35, 0.25, 0.1]),
        exact_tiers=st.booleans(),
        threshold_step=st.sampled_from([100, 200, 300]),
    ),
    lowest=st.floats(0, 800),
    highest=st.sampled_from([1200, 1149.5, 1000, 600]),
    current=any_menus(1200),
    max_change=st.sampled_from([None, 0, 0.25, 0.5, 2]),
)


def rugged(seed):
    """A score with no pattern for a search to rely on."""
    return lambda menus: np.array(
        [zlib.crc32(repr((seed, tuple(map(tuple, menu)))).encode()) / 2**32 for menu in menus]
    )


def shoppers(typical, pull=3.0, visits=200):
    """A smooth forecast: each visitor picks, by logit, among leaving, their own basket, and topping up to a tier."""
    baskets = typical * np.exp(0.45 * BELL)

    def forecast(menus):
        width = max(1, *map(len, menus))
        tiers = np.array([[*menu, *[(np.inf, 0)] * (width - len(menu))] for menu in menus])
        thresholds, discounts = tiers[:, :, :1], tiers[:, :, 1:]
        shown = np.isfinite(thresholds)
        top_up = np.where(shown, typical / 20 * np.logaddexp(0, 20 * (thresholds - baskets) / typical), 0)
        # A tier counts only until the next one takes over.
        passed = 1 / (1 + np.exp(np.clip(20 * (thresholds - baskets) / typical, -50, 50)))
        share = shown * (1 - np.concatenate([passed[:, 1:], np.zeros_like(passed[:, :1])], 1))
        appeal = share * np.exp(pull * np.sqrt(discounts / baskets) - 6 * top_up / baskets - 0.5 * (1 - passed))
        appeal = appeal * (passed + (1 - passed) * np.tanh(8 * discounts / baskets))
        plain = 1 - passed[:, 0]
        total = 1 + plain + appeal.sum(1)
        gross = (plain * baskets + (appeal * (baskets + top_up)).sum(1)) / total
        cost = (appeal * discounts).sum(1) / total
        return Week(visits * (gross - cost).mean(1), visits * cost.mean(1))

    return forecast


def forecasts(estimate, *draws, by_tier=None):
    def stacked(menus):
        return Week(*np.stack([each(menus) for each in (estimate, *draws)], 1))

    return Forecasts(stacked, stacked, by_tier)


def toy_shop(shop_id="a", typical=3000, **changes):
    fields = {
        "current": (),
        "active": True,
        "orders_seen": 100,
        "evidence": "learned",
        "margin": None,
        "baskets": (typical * np.exp(0.45 * BELL)).tolist(),
        "orders": (typical * np.exp(0.45 * BELL)).tolist(),
        "lowest": typical / 2,
        "highest": typical * 2,
        "deepest": 1.0,
    }
    return Shop(id=shop_id, **fields | changes)


def listed(shop_id, *figures, draws=(), known=True, locked=False, **fields):
    """A shortlist from (cost, value) pairs, the first being the current menu. A cost of 0 there is no campaign.

    `draws` are the draws' gains, as multiples of the gain.
    """
    options = []
    for i, (cost, value) in enumerate(figures):
        menu = ((1000 * (i + 1), 100 * 2**i),) if i or cost else ()
        gain = value - figures[0][1]
        options.append(ValuedMenu(menu, value, cost, value, gain if known else None, [gain * share for share in draws]))
    shop = toy_shop(shop_id, current=options[0].menu if known else None, discounts_paid=0 if known else 10)
    return Shortlist(shop, options[0] if known else None, sorted(options, key=lambda o: -o.value), 0, locked, **fields)
