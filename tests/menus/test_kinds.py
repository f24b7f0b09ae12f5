"""Percentages and free delivery in the payout rule and the searches, and one menu for a chain."""

import json
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liftworks.menus.chain import recommend_one_menu
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules, SearchSpace
from liftworks.menus.search import SEARCHES
from liftworks.menus.search.exhaustive import all_menus
from liftworks.menus.shop import Forecasts, Shop, Week
from liftworks.tiers import AmountOff, FreeDelivery, as_menu, describe, payout, percent_off

thresholds = st.integers(0, 20_000)
menus = st.lists(
    st.builds(AmountOff, thresholds, st.integers(1, 2000))
    | st.builds(FreeDelivery, thresholds, st.integers(1, 900))
    | st.builds(percent_off, thresholds, st.integers(1, 5000), st.sampled_from([0, 150, 1500])),
    max_size=4,
).map(as_menu)


@given(menus, st.lists(st.integers(0, 10**7), max_size=5))
def test_only_the_highest_tier_pays_and_a_percentage_is_rounded_down(menu, baskets):
    def by_hand(basket, delivery):
        tier = max((tier for tier in menu if tier.threshold <= basket), default=AmountOff(0, 0))
        if tier.kind == "percent":
            return min(int(Fraction(tier.basis_points, 10_000) * basket), tier.cap or basket)
        return tier.discount if delivery or tier.kind == "amount" else 0

    baskets += [tier.threshold + near for tier in menu for near in (-1, 0, 1)]
    for delivery in (True, False):
        assert payout(menu, baskets, delivery=delivery).tolist() == [by_hand(basket, delivery) for basket in baskets]
    assert as_menu(json.loads(json.dumps(menu))) == menu


def test_each_kind_is_put_in_words():
    menu = AmountOff(3000, 250), FreeDelivery(4900, 495), percent_off(10_000, 1250, 1500)
    assert describe(menu) == "2.50 off 30, free delivery from 49, 12.5% off (at most 15) from 100"


def week_of(typical, fee=None):
    """Customers top up to a tier if that is within half of their basket, and gives them a sixth of the gap."""
    baskets = np.round(typical * np.exp(0.45 * np.random.default_rng(0).normal(size=200)))

    def forecast(menus):
        weeks = []
        for menu in menus:
            bought = baskets
            for tier in menu:
                worth_it = np.minimum(6 * (tier[1] - payout(menu, baskets)), baskets / 2) >= tier[0] - baskets
                bought = np.where((baskets < tier[0]) & worth_it, tier[0], bought)
            weeks.append((bought.sum() - (cost := payout(menu, bought).sum()), cost))
        return Week(*np.array(weeks).T[:, None])

    orders = np.sort(baskets).tolist()
    shop = Shop(str(typical), (), True, 200, "learned", 0.5, orders[::2], typical, 2 * typical, 0.3, orders=orders)
    return replace(shop, delivery_fee=fee, kinds_seen=("amount", "delivery")), Forecasts(forecast, forecast)


@pytest.mark.parametrize("cap", [0, 700])
def test_the_legal_percentages_are_those_of_brute_force(cap):
    space = SearchSpace(Rules(2, 1000, max_rate=0.12, threshold_step=1000, kind="percent", cap=cap), 4000, 8000)
    tiers = [(t, p) for t in range(4000, 8001, 1000) for p in range(1, 13) if t * p <= 100 * (cap or t)]
    wanted = [
        tuple(percent_off(t, 100 * p, cap) for t, p in menu)
        for size in range(3)
        for menu in combinations(tiers, size)
        if all(t2 > t1 and p2 > p1 and t2 * (100 - p2) >= t1 * (100 - p1) for (t1, p1), (t2, p2) in pairwise(menu))
    ]
    assert sorted(all_menus(space)) == sorted(wanted)
    assert all(map(space.allows, wanted))
    assert not space.allows((AmountOff(5000, 500),))


@pytest.mark.parametrize("kind", ["percent", "delivery"])
@pytest.mark.parametrize("search", ["best", "greedy", "usm"])
def test_each_search_finds_a_legal_menu_of_the_kind_and_ours_nearly_the_best(kind, search):
    space = SearchSpace(Rules(2, max_rate=0.1, threshold_step=1000, kind=kind), 4000, 8000, fee=495)
    forecast = week_of(4000)[1].search

    def gain(menus):
        return (week := forecast([(), *menus]).net_gmv[0])[1:] - week[0]

    found = SEARCHES[search](space, gain, np.random.default_rng(0))
    assert (space.allows(found), {tier.kind for tier in found}) == (True, {kind})
    assert search != "best" or gain([found])[0] >= 0.97 * gain(list(all_menus(space))).max()


@pytest.mark.parametrize("kind", ["amount", "delivery"])
def test_a_chain_gets_the_menu_with_the_best_total_and_a_locked_shop_stays(kind):
    shops, rules = [week_of(3000, 400), week_of(4000, 500), week_of(9000)], Rules(1, threshold_step=500, kind=kind)
    request = Request(objective="gmv", search="exhaustive", one_menu=True, locked=("9000",))
    *chain, locked = recommend_one_menu(shops, rules, request).advice
    assert [each.verdict for each in (*chain, locked)] == ["change", "change", "keep"]

    def total(threshold, discount):
        own = (
            (FreeDelivery(threshold, shop.delivery_fee) if kind == "delivery" else (threshold, discount),)
            for shop, _ in shops
        )
        return sum(each.search([menu]).net_gmv[0, 0] for (_, each), menu in zip(shops[:2], own, strict=False))

    (first,), (second,) = (each.ranked[0].menu for each in chain)
    assert (
        first == second
        if kind == "amount"
        else (first, second) == (FreeDelivery(first[0], 400), FreeDelivery(first[0], 500))
    )
    assert total(*first[:2]) == max(
        total(t, d) for t in range(4000, 7001, 500) for d in range(100, int(0.3 * t) + 1, 100)
    )


def test_a_chain_keeps_its_shops_own_menus_where_no_single_one_beats_them():
    shops, rules = [week_of(2000), week_of(9000)], Rules(1, threshold_step=500)
    request = Request(objective="gmv", search="exhaustive")
    own = [recommend_one_menu([each], rules, request).advice[0].ranked[0].menu for each in shops]
    running = [(replace(shop, current=menu), each) for (shop, each), menu in zip(shops, own, strict=True)]
    advice = recommend_one_menu(running, rules, request).advice
    assert [(each.verdict, each.ranked[0].menu) for each in advice] == [("keep", menu) for menu in own]
    assert advice[0].ranked[1].menu == advice[1].ranked[1].menu


def test_a_shop_with_an_unknown_menu_or_fee_is_left_out_and_changes_nothing_for_the_others():
    shops, rules = [week_of(3000, 400), week_of(4000, 500)], Rules(1, threshold_step=500, kind="delivery")
    request, (odd, its) = Request(objective="gmv", budget=10**6), week_of(3500)
    alone = recommend_one_menu(shops, rules, request).advice
    for stranger, cause in [(odd, "fee is unknown"), (replace(odd, delivery_fee=900, current=None), "menu is unknown")]:
        *chain, left = recommend_one_menu([*shops, (stranger, its)], rules, request).advice
        assert [each.ranked for each in chain] == [each.ranked for each in alone]
        assert (left.verdict, cause in left.note) == ("keep", True)
    assert all(other.discount_cost <= each.ranked[0].discount_cost for each in alone for other in each.ranked)


def test_a_sale_on_everything_breaks_only_the_rule_on_thresholds():
    assert Rules().broken_by((percent_off(0, 1000),)) == ["a campaign needs a threshold above zero"]
