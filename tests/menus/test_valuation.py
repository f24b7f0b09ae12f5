"""Gains as they are promised, the guard on profit, and what would make a menu pay."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from menus.toy_shops import forecasts, shoppers, toy_shop

from liftworks.menus.recommendation import make_recommendation
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.search.exhaustive import all_menus
from liftworks.menus.shop import TierWeek, Week
from liftworks.menus.shortlist import shortlist, space_of
from liftworks.menus.valuation import BreakEven

RULES, CURRENT = Rules(2, 600, 300), ((3600, 300),)


def advice_for(shop, model, **asked):
    request = Request(**asked)
    return make_recommendation([shortlist(shop, model, RULES, request)], RULES, request).advice[0]


def simple(added, anyway=10.0, top_ups=5.0):
    """Any menu adds this much to baskets, and pays its last discount on these orders."""

    def forecast(menus):
        cost = np.array([(anyway + top_ups) * menu[-1][1] if menu else 0 for menu in menus])
        return Week(100_000 + added * (cost > 0) - cost, cost)

    def by_tier(menus):
        def last(discount):
            return TierWeek(anyway + top_ups, top_ups, anyway, (anyway + top_ups) * discount, anyway * discount)

        return [[*[TierWeek(0, 0, 0, 0, 0)] * (len(menu) - 1), last(menu[-1][1])] if menu else [] for menu in menus]

    return forecast, by_tier


@pytest.mark.parametrize(
    ("objective", "added_by_rival", "verdict"),
    [
        ("gmv-no-loss", 18_000, "change"),
        ("gmv-no-loss", 12_000, "test"),  # gains sales, but loses profit
        ("gmv", -10_000, "change"),  # loses less than it is expected to gain
        ("gmv", -25_000, "test"),
    ],
)
def test_a_menu_that_a_rival_response_makes_lose_is_only_tested(objective, added_by_rival, verdict):
    """The cheapest menu pays 4,500 in discounts, and is expected to add 30,000 to baskets."""
    estimate, rival = simple(30_000)[0], simple(added_by_rival)[0]
    advice = advice_for(toy_shop(rivals=1), forecasts(estimate, estimate, estimate, rival), objective=objective)
    assert advice.verdict == verdict
    assert ("cannot rule out" in advice.note) == (verdict == "test")
    assert advice.lift(advice.ranked[0]).low < (added_by_rival - 4500) / 100_000


def test_a_safe_menu_is_preferred_to_one_that_is_expected_to_gain_more():
    def model(second_tier_adds):
        def forecast(menus):
            added = np.array([(0, 5000, 5000 + second_tier_adds)[len(menu)] for menu in menus])
            return Week(100_000.0 + added, np.zeros(len(menus)))

        return forecast

    advice = advice_for(toy_shop(rivals=1), forecasts(model(3000), model(-6000)))
    assert (advice.verdict, len(advice.ranked[0].menu)) == ("change", 1)


def test_the_promise_allows_for_the_searchs_choice_of_lucky_errors():
    """No menu does anything, and the model errs on each by chance, as its draws say."""
    promised, naive = [], []
    for seed in range(5):

        def noisy(*streams):
            def forecast(menus):
                draw = [
                    [np.random.default_rng([*each, *np.ravel(menu).astype(int)]).normal() for each in streams]
                    for menu in menus
                ]
                sizes = np.array([len(menu) ** 2 for menu in menus])
                return Week(100_000 + 1000 * sizes * np.sum(draw, 1), np.zeros(len(menus)))

            return forecast

        estimate = noisy((seed,))
        model = forecasts(estimate, *(noisy((seed,), (seed, draw)) for draw in range(1, 9)))
        first = advice_for(toy_shop(), model, objective="gmv").ranked[0]
        promised.append(first.gain)
        naive.append(estimate([first.menu]).net_gmv.item() - 100_000)
    assert np.mean(promised) < 0.85 * np.mean(naive)


def test_of_two_equal_gains_the_surer_is_chosen():
    def forecast(error):
        return lambda menus: Week(
            np.array([(1e5, 104_000, 104_100 + error)[len(menu)] for menu in menus]), np.zeros(len(menus))
        )

    assert len(advice_for(toy_shop(), forecasts(forecast(0))).ranked[0].menu) == 2
    assert len(advice_for(toy_shop(), forecasts(forecast(0), forecast(900), forecast(-900))).ranked[0].menu) == 1


@pytest.mark.parametrize(("own", "given", "margin"), [(None, None, 0.3), (None, 0.25, 0.25), (0.35, 0.25, 0.35)])
def test_the_default_is_the_most_gmv_that_keeps_the_profit(own, given, margin):
    shop, truth = toy_shop(current=CURRENT, margin=own), shoppers(3000)
    advice = advice_for(shop, forecasts(truth), margin=given)
    week = truth([CURRENT, advice.ranked[0].menu, *all_menus(space_of(shop, RULES, Request()))])
    gain, profit = week.net_gmv - week.net_gmv[0], margin * week.gross - week.discount_cost

    assert advice.shortlist.margin == margin
    assert advice.profit_change(advice.ranked[0]) == pytest.approx(profit[1] - profit[0], abs=1e-6)
    assert profit[1] >= profit[0] > profit[gain.argmax()]
    assert gain[1] >= 0.95 * gain[profit >= profit[0]].max() > 0


@given(st.integers(-50, 50), st.integers(-50, 50), st.integers(1, 99))
def test_a_menu_pays_on_the_stated_side_of_its_break_even_margin(gross, cost, percent):
    point, profit = BreakEven.of(gross, cost), percent * gross - 100 * cost
    if profit:
        pays = percent > 100 * point.margin if point.pays_above else percent < 100 * point.margin
        assert pays == (profit > 0)


def test_where_nothing_pays_the_note_gives_a_margin_and_a_response_that_would():
    forecast, by_tier = simple(added=9000)
    advice = advice_for(toy_shop(), forecasts(forecast, by_tier=by_tier))
    margin, multiple = map(
        float,
        re.search(r"would pay at a margin of (\d+)%, or if customers responded (\S+) times", advice.note).groups(),
    )
    assert advice.verdict == "keep"

    assert advice_for(toy_shop(), forecasts(forecast), margin=margin / 100 + 0.02).verdict == "change"
    for factor, verdict in ((0.95, "keep"), (1.05, "change")):
        keener, _ = simple(9000 * multiple * factor, top_ups=5 * multiple * factor)
        assert advice_for(toy_shop(), forecasts(keener)).verdict == verdict


@pytest.mark.parametrize("added", [9000, 30_000])
def test_an_assumed_response_gives_a_test_whose_range_takes_in_no_response(added):
    forecast, by_tier = simple(added)
    model = forecasts(forecast, simple(0.9 * added)[0], simple(1.1 * added)[0], by_tier=by_tier)
    advice = advice_for(toy_shop(evidence="assumed"), model)
    first, lift = advice.ranked[0], advice.lift(advice.ranked[0])
    assert advice.verdict == "test"
    assert lift.low < -10 * first.menu[-1][1] / 100_000 < lift.lift < lift.high


@pytest.mark.parametrize("fields", [{"bunches": [5000]}, {"current": None}])
def test_an_offer_that_the_table_lacks_leaves_only_tests(fields):
    assert advice_for(toy_shop(**fields), forecasts(simple(30_000)[0])).verdict == "test"
