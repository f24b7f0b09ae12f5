"""What a plan promises, for random markets and requests, from the search to the table."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from menus.toy_shops import any_menus, forecasts, legal, near, shoppers, toy_shop

from liftworks.errors import InputError
from liftworks.menus.recommendation import make_recommendation
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.search import SEARCHES
from liftworks.menus.shortlist import shortlist

TYPICAL = 1200

shops = st.fixed_dictionaries(
    {
        "current": st.one_of(any_menus(2 * TYPICAL), st.sampled_from([((1200, 200),), None])),
        "active": st.sampled_from([True, True, True, False]),
        "margin": st.sampled_from([None, 0, 0.7]),
        "evidence": st.sampled_from(["learned", "learned", "assumed"]),
    }
)
markets = st.lists(st.tuples(shops, st.sampled_from([3.0, 1.5, 0.2])), min_size=2, max_size=4)
rule_sets = st.builds(Rules, st.integers(1, 3), st.sampled_from([300, 0]), st.just(200), exact_tiers=st.booleans())
requests = st.builds(
    Request,
    search=st.sampled_from(list(SEARCHES)),
    objective=st.sampled_from(["gmv-no-loss", "gmv", "profit"]),
    margin=st.just(0.5),
    budget=st.sampled_from([None, 0, 40, 150, 400.01, 1e6]),
    max_change=st.sampled_from([None, 0, 0.3]),
    max_changed_shops=st.sampled_from([None, 0, 1, 2]),
    locked=st.sampled_from([(), ("s0",)]),
    seed=st.integers(0, 9),
)


@settings(max_examples=120)
@given(markets, rule_sets, requests)
def test_a_plan_keeps_its_promises(market, rules, request):
    truths = {f"s{i}": shoppers(TYPICAL, pull) for i, (_, pull) in enumerate(market)}
    by_id = {f"s{i}": toy_shop(f"s{i}", TYPICAL, **fields) for i, (fields, _) in enumerate(market)}

    def plan_for(ids):
        return make_recommendation(
            [shortlist(by_id[i], forecasts(truths[i]), rules, request) for i in ids], rules, request
        )

    if request.budget is not None and least_possible(by_id, truths, request) > 100 * request.budget:
        with pytest.raises(InputError, match="cannot be met"):
            plan_for(by_id)
        return

    plan = plan_for(by_id)
    assert plan_for(reversed(by_id)).advice[::-1] == plan.advice
    for advice in plan.advice:
        check_shop(advice, rules, request)

    menus = plan.table().drop_duplicates(["shop_id", "rank"])
    firsts = menus[menus["rank"] == 1]
    assert firsts["shop_id"].tolist() == list(by_id)
    if request.max_changed_shops is not None:
        assert firsts["status"].isin(["change", "test"]).sum() <= request.max_changed_shops
    if request.budget is not None:
        # Even if every seller adopts the dearest menu on offer.
        assert menus.groupby("shop_id")["discount_cost"].max().sum() <= request.budget + 1e-9
        weeks = [truths[a.shortlist.shop.id]([option.menu for option in a.ranked]) for a in plan.advice]
        assert sum(week.discount_cost.max() for week in weeks) <= 100 * request.budget + 1e-5
        applied = [a.shortlist.as_it_is if a.verdict == "test" else a.ranked[0] for a in plan.advice]
        assert sum(option.discount_cost for option in applied) <= 100 * request.budget + 1e-5
    assert set(menus.loc[menus["rank"] > 1, "status"]) <= {"alternative", "keep"}
    unknown = menus["shop_id"].map(lambda i: by_id[i].current is None)
    assert menus.loc[unknown, ["lift", "lift_low", "lift_high"]].isna().all(axis=None)


def least_possible(by_id, truths, request):
    """Today's cost, with the dearest campaigns ended as far as the limits allow."""
    costs = {i: truths[i]([shop.current or ()]).discount_cost.item() for i, shop in by_id.items()}
    free = sorted((costs[i] for i, shop in by_id.items() if shop.active and i not in request.locked), reverse=True)
    return round(sum(costs.values()) - sum(free[: request.max_changed_shops]), 3)


def check_shop(advice, rules, request):
    shop, menus = advice.shortlist.shop, [option.menu for option in advice.ranked]
    assert 1 <= len(menus) <= 3
    for one, other in combinations(menus, 2):
        paid = payouts(one, shop), payouts(other, shop)
        assert abs(paid[0] - paid[1]).sum() > 0.3 * np.maximum(*paid).sum()
    if not shop.active or shop.id in request.locked:
        assert menus == [shop.current or ()]
        assert advice.status(advice.ranked[0]) == ("keep" if shop.active else "inactive")
    for option in advice.ranked:
        if advice.status(option) in ("change", "test", "alternative"):
            assert option.menu != shop.current
            assert legal(option.menu, rules)
            assert near(option.menu, shop.current, request.max_change)
        else:
            assert option.menu == (shop.current or ())
    assert ("outside the rules" in advice.note) == (not legal(menus[0], rules))
    assert ("is unknown" in advice.note) == (shop.current is None)
    if request.budget is None and advice.verdict == "change":
        assert shop.evidence != "assumed"
        assert advice.ranked[0].gain > 0
        if request.objective == "gmv-no-loss":
            keeps_profit = [advice.profit_change(option) >= 0 for option in advice.ranked]
            assert keeps_profit[0]
            assert keeps_profit == sorted(keeps_profit, reverse=True)


def payouts(menu, shop):
    return np.array([next((d for t, d in reversed(menu) if basket >= t), 0) for basket in shop.orders])
