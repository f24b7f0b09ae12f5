import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from menus.toy_shops import forecasts, listed, shoppers, toy_shop

from liftworks.errors import InputError
from liftworks.menus.recommendation import make_recommendation
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.shortlist import shortlist


def plan_of(*shortlists, **asked):
    return make_recommendation(shortlists, Rules(), Request(**asked))


def costs(plan):
    return [advice.ranked[0].discount_cost for advice in plan.advice]


def statuses(plan):
    return [advice.status(advice.ranked[0]) for advice in plan.advice]


def test_the_table_has_a_row_a_tier_in_money():
    table = plan_of(listed("a", (0, 100_000), (1234, 110_000))).table()
    assert table[["rank", "net_gmv", "discount_cost", "lift", "status"]].to_numpy().tolist() == [
        [1, 1100, 12.34, 0.1, "change"],
        [2, 1000, 0, 0, "keep"],
    ]
    assert table.loc[0, ["threshold", "discount"]].tolist() == [20, 2]
    assert table.loc[1, ["threshold", "discount"]].isna().all()
    assert table[["lift_low", "lift_high"]].isna().all(axis=None)


@pytest.mark.parametrize("budget", [None, 1000])
def test_a_tiny_or_doubtful_gain_is_not_worth_a_change(budget):
    tiny = listed("a", (500, 100_000), (400, 100_100))
    doubtful = listed("b", (500, 100_000), (400, 105_000), draws=(-3, 5, 1))
    sure = listed("c", (500, 100_000), (400, 105_000), draws=(0.9, 1.1, 1))
    assert statuses(plan_of(tiny, doubtful, sure, budget=budget)) == ["keep", "keep", "change"]


def test_only_the_first_menu_is_ever_a_change():
    table = plan_of(listed("a", (0, 1000), (5, 1100), (9, 900))).table()
    assert table[["rank", "status"]].to_numpy().tolist() == [[1, "change"], [2, "keep"], [3, "alternative"]]


def test_a_menu_to_test_is_not_counted_in_the_promise():
    plan = plan_of(listed("a", (0, 1000), (5, 1100)), listed("b", (0, 1000), (5, 1400), trial=True))
    assert statuses(plan) == ["change", "test"]
    assert (plan.total_lift().lift, plan.total_lift("test").lift) == (0.05, 0.2)


def test_a_saving_that_the_budget_needs_is_a_change_and_not_a_test():
    shop = listed("a", (500, 1000), (100, 1100), trial=True)
    assert statuses(plan_of(shop, budget=5)) == ["test"]
    assert statuses(plan_of(shop, budget=4)) == ["change"]


@pytest.mark.parametrize(("asked", "tests"), [({}, 3), ({"budget": 0.12}, 2), ({"max_changed_shops": 1}, 1)])
def test_untested_menus_take_what_room_the_limits_leave(asked, tests):
    shops = [listed(name, (0, 1000), (5, 990), trial=True) for name in "abc"]
    plan = plan_of(*(replace(shop, test_menus=shop.options[1:]) for shop in shops), **asked)
    assert statuses(plan).count("test") == tests


def test_a_current_menu_outside_the_rules_may_be_kept_and_is_flagged():
    rules = Rules(1, 500, 100, max_rate=0.05)
    shortlists = [
        shortlist(toy_shop(current=((3050, 600),)), forecasts(shoppers(3000)), rules, Request(objective="gmv"))
    ]
    first = make_recommendation(shortlists, rules, Request()).table().iloc[0]
    assert first[["threshold", "discount", "status"]].tolist() == [30.5, 6, "keep"]
    assert "outside the rules: thresholds must be multiples of 1; no discount may exceed 5%" in first["note"]


def test_the_shops_that_gain_most_change_first():
    plan = plan_of(*(listed(f"s{gain}", (0, 1000), (5, 1000 + gain)) for gain in (20, 90, 0, 50)), max_changed_shops=2)
    assert statuses(plan) == ["keep", "change", "keep", "change"]
    assert ["other shops come first" in advice.note for advice in plan.advice] == [True, False, False, False]


def test_ending_unknown_discounts_counts_as_a_change():
    unknown = listed("a", (0, 1000), (5, 900), known=False)
    assert statuses(plan_of(unknown)) == ["change"]
    assert statuses(plan_of(unknown, max_changed_shops=0)) == ["keep"]


def test_the_one_change_allowed_goes_to_the_shop_that_can_meet_the_budget():
    # Without the limit, the two small shops would do the saving.
    small = [listed(name, (300, 1000), (0, 990)) for name in "ab"]
    plan = plan_of(*small, listed("c", (700, 9000), (0, 5000)), budget=7, max_changed_shops=1)
    assert costs(plan) == [300, 300, 0]


def test_the_one_change_allowed_is_not_spent_on_a_menu_beyond_the_budget():
    dear = listed("a", (0, 1000), (100, 9000))
    cheap = [listed(name, (0, 1000), (5, value)) for name, value in (("b", 1010), ("c", 1020))]
    assert costs(plan_of(dear, *cheap, budget=0.1, max_changed_shops=1)) == [0, 0, 5]


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 30), st.integers(50, 99)), min_size=1, max_size=3), max_size=4),
    st.integers(0, 60),
    st.integers(0, 3),
)
def test_a_budget_with_a_change_limit_is_refused_only_when_no_plan_fits(market, cents, limit):
    picks = (pick for pick in product(*(range(len(shop)) for shop in market)) if np.count_nonzero(pick) <= limit)
    least = min(sum(shop[i][0] for shop, i in zip(market, pick, strict=True)) for pick in picks)
    shortlists = [listed(f"s{i}", *shop) for i, shop in enumerate(market)]
    if least > cents:
        with pytest.raises(InputError, match=f"--budget .* cannot be met: .* cost {least / 100:g}0? a week"):
            plan_of(*shortlists, budget=cents / 100, max_changed_shops=limit)
    else:
        plan = plan_of(*shortlists, budget=cents / 100, max_changed_shops=limit)
        assert sum(costs(plan)) <= cents
        assert statuses(plan).count("change") <= limit


@pytest.mark.parametrize("asked", [{"budget": 0.05}, {"max_changed_shops": 1}])
def test_ties_between_shops_do_not_depend_on_their_order(asked):
    twins = [listed(name, (0, 1000), (5, 1100)) for name in "abc"]
    assert plan_of(*twins, **asked).advice == plan_of(*twins[::-1], **asked).advice[::-1]


def test_shops_share_their_errors_so_twins_are_no_surer_together():
    twins = [listed(name, (0, 1000), (5, 1100), draws=(0.9, 1.1, 1.05)) for name in "ab"]
    plan = plan_of(*twins, listed("unknown", (0, 5000), (5, 9000), known=False), listed("kept", (0, 0)))
    lift = plan.total_lift()
    assert lift == pytest.approx(plan.advice[0].lift(plan.advice[0].ranked[0]))
    assert lift.low < lift.lift == 0.1 < lift.high


@pytest.mark.parametrize("draws", [(), (0.9, 1.1)])
def test_a_gain_without_draws_leaves_the_total_without_an_interval(draws):
    plan = plan_of(listed("a", (0, 1000), (5, 1100), draws=draws), listed("b", (0, 3000), (5, 3100)))
    assert plan.total_lift() == pytest.approx((0.05, math.nan, math.nan), nan_ok=True)


def test_there_is_no_total_lift_without_a_known_current_value():
    for shortlists in ([], [listed("a", (0, 1000), (5, 1100), known=False)], [listed("a", (0, 0))]):
        assert np.isnan(plan_of(*shortlists).total_lift()).all()


@pytest.mark.parametrize("limited", [False, True])
def test_a_budget_too_small_for_any_best_upgrade_is_still_spent(limited):
    shortlists = [listed(f"s{i}", (0, 1000), (1, 1010 + i % 7), (10**6, 10**9)) for i in range(200)]
    plan = plan_of(*shortlists, budget=1, max_changed_shops=50 if limited else None)
    assert sum(costs(plan)) == (50 if limited else 100)
