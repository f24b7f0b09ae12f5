import re
from dataclasses import replace
from datetime import date
from html import unescape
from xml.etree import ElementTree

import pytest
from reports.toy_plans import HOSTILE, page, plan, shop

from liftworks.reports.menus import budget_chart
from liftworks.tables.sheets.sheet import Finding
from liftworks.tiers import describe

TODAY = ((2000, 200), (3600, 400))
ASSUMED = {"why_assumed": "The log holds no campaigns"}


def words(html, part=None):
    """What a reader sees of the page, or of its part with this id."""
    if part:
        html = re.search(rf'<(\w+) id="{part}".*?</\1>', html, re.DOTALL)[0]
    html = re.sub(r"<(style|script)>.*?</\1>", "", html, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", html)).split())


def whole(cents):
    return f"{cents / 100:,.0f}"


@pytest.fixture(scope="module")
def market():
    return plan(
        shop("small", orders_seen=400, evidence="pooled"),
        shop("large", orders_seen=4000, current=TODAY),
        shop("held", current=TODAY),
        shop("asleep", active=False, orders_seen=3, evidence="pooled"),
        locked=("held",),
    )


def test_totals_agree_with_the_table_of_menus(market):
    firsts = market.table().query("rank == 1").drop_duplicates("shop_id")
    before = round(sum(advice.shortlist.current.net_gmv for advice in market.advice) / 100)
    after, lift = round(firsts["net_gmv"].sum()), market.total_lift()
    totals = words(page(market), "totals")
    assert f"Net GMV {before:,} {after:,} +{after - before:,}" in totals
    assert f"{lift.lift:+.1%} +{after - before:,} a week; 95% interval: {lift.low:+.1%} to {lift.high:+.1%}" in totals
    assert "By status 2 change 1 keep 1 inactive By evidence 2 learned 2 pooled" in totals


def test_shops_are_listed_by_gain_and_link_to_their_cards(market):
    html = page(market)
    links = re.findall(r'<a href="#(shop-\d+)">(\w+)</a>', html)
    assert [name for _, name in links] == ["large", "small", "held"]
    assert all(words(html, anchor).startswith(name) for anchor, name in links)
    assert "asleep no campaign 3" in words(html, "inactive")


def test_a_card_shows_each_ranked_menu_and_the_current_one(market):
    html, advice = page(market), market.advice[1]
    card, now = words(html, "shop-1").replace("\N{MINUS SIGN}", "-"), advice.shortlist.current
    assert len(advice.ranked) == 3
    for rank, option in enumerate(advice.ranked, 1):
        lift = advice.lift(option)
        cost, profit = option.discount_cost - now.discount_cost, 0.4 * (option.gross - now.gross)
        pays = f"over {cost / (option.gross - now.gross):.0%}" if cost > 0 else "any"
        figures = f"{whole(option.net_gmv)} {whole(option.discount_cost)} {(profit - cost) / 100:+,.0f} {pays}"
        assert f"{rank} {describe(option.menu)} {figures} {lift.lift:+.1%} {lift.low:+.1%} to" in card
    assert "Now 2 off 20, 4 off 36" in card
    assert "learned 4,000 orders seen" in card
    assert "Locked." in words(html, "shop-3")


def test_a_card_shows_its_first_menu_tier_by_tier_with_nearby_thresholds(market):
    first, card = market.advice[1].ranked[0], words(page(market), "shop-1")
    (threshold, discount), *rest = first.menu
    assert f"{describe(first.menu[:1])} 30 12 {whole(30 * discount)} {whole(18 * discount)} at" in card
    moved = next(each for each in market.advice[1].shortlist.nearby[first.menu] if each.menu[0][0] < threshold)
    assert list(moved.menu[1:]) == rest
    assert f"at {whole(moved.menu[0][0])}: \N{MINUS SIGN}{(first.value - moved.value) / 100:,.2f}" in card


def test_the_fit_is_drawn_for_all_shops_together_unless_there_are_few_orders(market):
    assert "The 2,280 orders around past thresholds" in words(page(market), "fit")
    assert 'class="fit"' not in page(plan(shop(fit=None)))


def test_an_assumed_response_comes_first_and_gives_a_range_and_the_trials_command():
    tested = plan(shop(evidence="assumed"))
    html, lift = page(tested, **ASSUMED), tested.total_lift("test")
    assert re.search(r'<section id="(\w+)"', html)[1] == "assumed"
    for phrase in ("The log holds no campaigns.", "not measurements", "only for a test"):
        assert phrase in words(html, "assumed")
    assert "95%" not in words(html)
    assert f"from \N{MINUS SIGN}{-lift.low:.1%} to {lift.high:+.1%}" in words(html, "trial")
    assert "liftworks ab design orders.csv" in words(html, "trial")
    assert "record it and its dates" in words(page(tested, trial_command=""), "trial")


def test_a_bunch_that_no_campaign_explains_is_pointed_out():
    assert "corner just above 300." in words(page(plan(shop(bunches=[30_000]))), "bunches")


@pytest.mark.parametrize(
    ("provenance", "warning"),
    [
        ({"simulated": True}, "SIMULATED · Campaign menus for orders.csv Simulated."),
        ({"model_last_day": date(2025, 5, 30)}, "The model is 30 days behind the log."),
        ({"orders_only": True}, "show only as higher counts"),
        (ASSUMED, "cannot show how customers respond"),
    ],
)
def test_a_warning_shows_only_when_it_applies(market, provenance, warning):
    assert warning in words(page(market, **provenance))
    assert warning not in words(page(market, model_last_day=date(2025, 6, 25)))


def test_an_unknown_current_menu_is_left_out_of_the_comparison():
    def compared(html):
        return re.search(r"A week .* Discount cost \S+ \S+ \S+", words(html, "totals"))[0]

    html = page(plan(shop("hazy", current=None), shop()))
    assert compared(html) == compared(page(plan(shop())))
    assert "leaves out 1 shop whose current menu is unknown" in words(html)
    assert "Current: unknown" in words(html, "shop-2")


def test_profit_is_shown_whatever_the_objective_and_so_is_an_assumed_margin():
    for objective in ("gmv", "profit"):
        made = plan(shop(), objective=objective)
        now, first = made.advice[0].shortlist.current, made.advice[0].ranked[0]
        profits = (whole(0.4 * option.gross - option.discount_cost) for option in (now, first))
        assert f"Profit {' '.join(profits)}" in words(page(made), "totals")
        assert ("lift in profit" in words(page(made))) == (objective == "profit")
        assert "assumed to have" not in words(page(made))
    assert "assumed to have a margin of 30%" in words(page(plan(shop(margin=None))), "margin")


def test_the_page_records_its_rules_findings_and_origin(market):
    html = page(market, findings=[Finding("visits", "Refunds were dropped.", 7, tuple(range(2, 9)))])
    assert "Step Discounts are multiples of 2, chosen from the data Gap Thresholds at least 6 apart" in words(
        html, "rules"
    )
    assert "visits Refunds were dropped. Rows 2, 3, 4, 5, 6 and 2 more 7" in words(html, "findings")
    assert "dmcnet-orders version 3 , which saw data up to 29 June 2025" in words(html, "provenance")
    assert '<meta name="liftworks-report-format" content="1">' in html


def test_the_budget_chart_stands_alone_and_marks_a_point_within_the_budget():
    limited = plan(shop("a"), shop("b", 5000), budget=150)
    svg = ElementTree.fromstring(budget_chart(limited))
    plot = svg.find("{*}svg")
    limit, chosen = plot.find("{*}line[@stroke-dasharray]").get("x1"), plot.find("{*}circle").get("cx")
    spend = sum(advice.ranked[0].discount_cost for advice in limited.advice)
    assert float(chosen[:-1]) / float(limit[:-1]) == pytest.approx(spend / 15000, abs=0.01)
    assert budget_chart(limited) in page(limited)
    assert "With no limit" in words(page(limited), "budget")


def test_current_menus_are_marked_unless_that_would_dwarf_the_curve():
    assert "Current" in budget_chart(plan(shop(current=((6000, 400),)), budget=50))
    assert "Current" not in budget_chart(plan(shop(current=((1000, 900),)), budget=50))


def test_there_is_no_curve_without_a_budget(market):
    assert 'id="budget"' not in page(market)
    with pytest.raises(ValueError, match="without a budget"):
        budget_chart(market)


@pytest.mark.parametrize("budget", [None, 0, 1e9])
@pytest.mark.parametrize(
    ("odd", "step", "expected"),
    [
        (shop(active=False), 200, "No shop has enough recent orders"),
        (shop(orders_seen=0), 200, "No change is proposed"),
        (shop(current=None), 200, "leaves out 1 shop"),
        (shop(spread=0), 200, "typical basket 30.00"),
        (shop(baskets=[0.0] * 100), 200, "typical basket 0.00"),
        (shop(typical=30, spread=0), 2, "typical basket 0.30"),
        (shop(typical=300_000, spread=0), 20_000, "typical basket 3,000"),
        (shop(current=((10**8, 1000),)), 200, "10 off 1,000,000 →"),
    ],
)
def test_odd_shops_make_a_clean_page(odd, step, expected, budget):
    html = page(plan(odd, step=step, budget=budget, search="greedy", tiers=1))
    assert expected in words(html)
    assert not re.search(r"\b(nan|inf)\b|\de[+-]\d", html)


@pytest.mark.parametrize("text", HOSTILE)
def test_users_text_stays_text(market, text):
    advice = market.advice[0]
    renamed = replace(advice, shortlist=replace(advice.shortlist, shop=shop(text)), note=text)
    said = dict.fromkeys(("source", "model", "why_assumed"), text)
    html = page(replace(market, advice=[renamed]), findings=[Finding(text, text, 1)], **said)
    counts = {"assumed": 1, "overview": 1, "shop-1": 2, "findings": 2, "provenance": 2}
    assert {part: words(html, part).count(text) for part in counts} == counts


def test_a_thousand_shops_fit_in_an_email(market):
    assert len(page(replace(market, advice=market.advice[1:2] * 1000)).encode()) < 10_000_000
