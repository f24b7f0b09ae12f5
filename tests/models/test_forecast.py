"""Ideas and past campaigns, against the simulator's truth."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.experiments.market import BEHAVIOURS, Market
from liftworks.menus.forecast import ASSUMED, BEYOND, RULES, compare
from liftworks.menus.forecast_figures import MEASURES
from liftworks.menus.forecast_ideas import read_ideas
from liftworks.menus.recommendation import make_recommendation
from liftworks.menus.request import Request
from liftworks.models.dmcnet.demand import ShopForecaster
from liftworks.models.dmcnet.past_campaigns import earned
from liftworks.models.dmcnet.recommendation import recommend, shortlists
from liftworks.tables import menu_calendar
from liftworks.tiers import AmountOff, FreeDelivery, describe, payout, percent_off


@pytest.fixture
def read(small, tmp_path):
    def read(text, dataset=small):
        (tmp_path / "ideas.csv").write_text(text)
        return read_ideas(tmp_path / "ideas.csv", dataset)

    return read


@pytest.fixture(scope="module")
def valued(learned):
    """Values ideas beside a plan that searches three shops, and locks the others to save time."""
    _, dataset, model = learned
    demand, request = ShopForecaster(model, dataset), Request(tiers=2, locked=tuple(dataset.shop_ids[3:]))
    rules, shops = request.rules_for(dataset), list(demand.of(dataset.shop_ids, request))
    plan = make_recommendation(shortlists(demand, dataset.shop_ids, rules, request), rules, request)

    def valued(**menu_at):
        ideas = {name: {shop.id: at(shop) for shop, _ in shops if at(shop) is not None} for name, at in menu_at.items()}
        return compare(plan, shops, ideas, [])

    valued.plan = plan
    return valued


def true_change(market, row, other):
    (net, cost), (net_before, cost_before) = (market.true_week(row.shop_id, menu) for menu in (row.menu, other))
    net, cost = 100 * (net - net_before), 100 * (cost - cost_before)
    return np.array([net, cost, row.margin * (net + cost) - cost])


def holds(row, truth):
    changes = map(row.figures.change, MEASURES)
    return [change.low <= true <= change.high for change, true in zip(changes, truth, strict=True)]


def tier_at(share, rate):
    return lambda shop: (AmountOff(at := int(round(shop.baskets[share], -2)), int(round(rate * at, -2))),)


def test_the_intervals_of_ideas_hold_the_truth_and_tell_good_from_bad(learned, valued):
    market, comparison = learned[0], valued(giveaway=tier_at(25, 0.2), stretch=tier_at(80, 0.1), stop=lambda _: ())
    for total in comparison.totals[2:]:
        rows = [row for row in comparison.weeks if row.name == total.name]
        truths = [true_change(market, row, market.current_menu(row.shop_id)) for row in rows]
        assert np.mean(list(map(holds, rows, truths)), 0).min() >= 0.85
        assert all(holds(total, np.sum(truths, 0)))
    giveaway, stretch, _ = (total.figures.change("profit") for total in comparison.totals[2:])
    assert giveaway.high < min(0, stretch.low)


def test_without_campaigns_the_ranges_span_from_no_response_to_a_strong_one(simulate, train_briefly):
    idle = {"shops": 3, "weeks": 8, "sellers": "idle", "orders_only": True, "visits_per_week": 900}
    dataset = simulate(**idle)[1]  # with no menu to answer, customers of every behaviour leave this same log
    model, request = train_briefly(dataset), Request(locked=tuple(dataset.shop_ids))
    shops = list(ShopForecaster(model, dataset).of(dataset.shop_ids, request))
    ideas = defaultdict(dict)
    for (shop, _), share in product(shops, (30, 60, 90)):
        (tier,) = tier_at(share, 0.12)(shop)
        for each in (tier, percent_off(tier.threshold, 1200), FreeDelivery(*tier)):
            ideas[f"{each.kind} {share}"][shop.id] = (each,)
    rows = [row for row in compare(recommend(model, dataset, request), shops, ideas, []).weeks if row.source == "idea"]
    for customers in ({"noticing": 0}, *({"behaviour": name} for name in BEHAVIOURS)):
        market = Market(**idle, **customers)
        assert np.mean([holds(row, true_change(market, row, ())) for row in rows], 0).min() >= 0.9, customers
    assert np.mean([row.figures.lift.high - row.figures.lift.low for row in rows]) < 0.35


def test_ours_is_the_recommendation_and_only_a_picked_menu_is_marked_down(valued):
    advice = next(each for each in valued.plan.advice if each.verdict == "change")
    first, shop_id = advice.ranked[0], advice.shortlist.shop.id
    nearly = (*first.menu[:-1], AmountOff(first.menu[-1].threshold + 1, first.menu[-1].discount))
    comparison = valued(same=lambda shop: first.menu if shop.id == shop_id else None)
    _, ours, same = comparison.by_shop[shop_id]
    assert ours.figures.lift == pytest.approx(advice.lift(first), abs=1e-4)
    assert same.figures.change("profit") == ours.figures.change("profit")
    assert comparison.totals[2].figures.change("net_gmv") == pytest.approx(ours.figures.change("net_gmv"))

    own = valued(own=lambda shop: nearly if shop.id == shop_id else None).by_shop[shop_id][2]
    assert own.markdown == 0 < ours.markdown
    assert own.figures.amount("net_gmv") == pytest.approx(first.net_gmv + ours.markdown, abs=0.2 * ours.markdown)


def test_doubtful_ideas_are_valued_and_marked_and_their_range_allows_for_no_response(valued):
    def at(menu):
        return lambda shop: menu if shop.id == "shop-001" else None

    (usual,) = tier_at(70, 0.1)(shop := valued.plan.advice[0].shortlist.shop)
    comparison = valued(
        usual=at((usual,)),
        odd=at((AmountOff(usual.threshold + 50, usual.discount),)),
        deep=at((AmountOff(usual.threshold, 6 * usual.discount),)),
        percent=at((percent_off(usual.threshold, 1000),)),
        delivery=at((FreeDelivery(*usual),)),
        always=at((percent_off(0, 500),)),
        stop=at(()),
    )
    ideas = {row.name: row for row in comparison.by_shop["shop-001"][2:]}
    marks = [set(), {RULES}, {BEYOND, RULES}, {ASSUMED}, {ASSUMED}]
    assert [set(row.marks) for row in ideas.values()][:5] == marks
    assert [set(total.marks) for total in comparison.totals[2:7]] == marks
    assert np.isfinite([row.figures.change("profit") for row in ideas.values()]).all()

    # If nobody answers it, the shop sells as with no campaign, and pays on the orders that reach it anyway.
    unmoved = ideas["stop"].figures.change("net_gmv").value - payout((usual,), shop.orders).sum() / 8
    assert ideas["delivery"].figures.if_ignored[0] == pytest.approx(unmoved, abs=2000)
    assert ideas["delivery"].figures.change("net_gmv").low < ideas["delivery"].figures.if_ignored[0]
    assert ideas["usual"].figures.if_ignored is None


def test_past_campaigns_earned_what_the_simulator_says(learned, valued):
    market, dataset, model = learned
    margins = dict(zip(dataset.shops["shop_id"], dataset.shops["margin"], strict=True))
    rows = earned(model, dataset, read_ideas(None, dataset).past, margins)
    truths = [true_change(market, row, ()) * ((row.end - row.start).days + 1) / 7 for row in rows]
    assert np.mean(list(map(holds, rows, truths)), 0)[[0, 2]].min() >= 0.9

    (total,) = replace(valued(), past=rows).past_totals
    assert holds(total, np.sum(truths, 0))[::2] == [True, True]
    assert total.figures.change("profit").high < 0
    assert total.figures.changes[0, :2].sum() == pytest.approx(np.sum(truths, 0)[:2].sum(), rel=0.2)  # extra baskets
    assert set(total.figures.change("discount_cost")) == {dataset.visits["discount_paid"].sum()}


def test_ideas_are_read_as_people_type_them(read, small):
    ideas = read(
        "Name;Store;Min spend;Discount\nLadder;;60;8\nladder;;40;4,50\nLadder;shop-002;30;3\n"
        "Ten;shop-001;50;10% up to 15\nShip;all;45;free delivery\nStop;;;\n",
        replace(small, delivery_fees=dict.fromkeys(small.shop_ids, 495)),
    ).ideas
    everywhere = dict.fromkeys(small.shop_ids, ((4000, 450), (6000, 800)))
    assert ideas == {
        "Ladder": everywhere | {"shop-002": ((3000, 300),)},
        "Ten": {"shop-001": (percent_off(5000, 1000, 1500),)},
        "Ship": dict.fromkeys(small.shop_ids, (FreeDelivery(4500, 495),)),
        "Stop": dict.fromkeys(small.shop_ids, ()),
    }


def test_an_earlier_menus_csv_is_an_idea_for_each_rank(read, learned, valued):
    ideas = read(valued.plan.table().to_csv(index=False), learned[1]).ideas
    assert list(ideas) == ["rank 1", "rank 2", "rank 3"]
    assert ideas["rank 2"] == {each.shortlist.shop.id: each.ranked[1].menu for each in valued.plan.advice[:3]}


def test_dated_rows_must_be_campaigns_of_the_log(read, small):
    calendar = menu_calendar(small)
    spell = next(each for each in calendar[calendar["end"] < small.last_day].itertuples() if each.menu)

    def rows(start, end):
        lines = (f"spring,{spell.shop_id},{start.date()},{end.date()},{t / 100},{d / 100}\n" for t, d in spell.menu)
        return "campaign,shop_id,start,end,threshold,discount\n" + "".join(lines)

    day = pd.Timedelta(days=1)
    asked = read(rows(spell.start + day, spell.end))
    assert not asked.ideas
    assert asked.past.to_dict("records") == [
        {"name": "spring", "shop_id": spell.shop_id, "start": spell.start + day, "end": spell.end, "menu": spell.menu}
    ]
    cause = f"row 2: on {spell.end + day:%Y-%m-%d} the shop '{spell.shop_id}' did not run {describe(spell.menu)}."
    with pytest.raises(InputError, match=re.escape(cause)):
        read(rows(spell.start, spell.end + day))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("threshold,discount\n40,5\n40,6\n", "row 3.*name each idea"),
        ("shop,threshold,discount\nshop-9,40,5\n", "'shop-9' is not a shop of this data"),
        ("idea,threshold,discount\na,40,5\n,60,8\n", "row 3.*the name of its idea"),
        ("start,threshold,discount\n2031-01-06,40,5\n", "after the log's last day"),
        ("start,end,threshold,discount\n2011-01-06,2011-02-06,40,5\n", "before the log's first day"),
        ("end,threshold,discount\n2025-01-20,40,5\n", "has no start"),
        ("threshold,discount,segment\n40,5,students\n", "may limit who gets"),
    ],
)
def test_a_table_that_cannot_be_valued_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
