"""Percentages and free delivery in the simulator."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.experiments.market import BEHAVIOURS, Market
from liftworks.experiments.market.history import Season
from liftworks.tiers import AmountOff, FreeDelivery, as_cells, payout, percent_off

SHOP, SECOND_MONDAY = "shop-001", "2025-01-13"


def rows_of(menu):
    return pd.DataFrame([as_cells(tier) for tier in menu]).assign(shop_id=SHOP, start=SECOND_MONDAY, end=None)


def of_every_kind(market):
    step = 100 * market.currency
    return (
        FreeDelivery(25 * step, market.delivery_fee(SHOP)),
        AmountOff(48 * step, 7 * step),
        percent_off(60 * step, 1750),
        percent_off(80 * step, 2900, cap=24 * step),
    )


def second_week(market, menu):
    return market.continued(1, rows_of(menu)).tables()["visits"].query("date >= @SECOND_MONDAY").dropna()


@pytest.mark.parametrize("settings", [{}, {"currency": 100}, {"fixed_prices": True}])
def test_receipts_follow_the_products_rule_to_the_cent(settings):
    market = Market(shops=1, weeks=1, kind="mixed", visits_per_week=10_000, **settings)
    menu = of_every_kind(market)
    orders = second_week(market, menu)
    basket, discount, delivery = ((100 * orders[name]).round() for name in ("basket", "discount_paid", "delivery_paid"))
    assert (discount == payout(menu, basket, delivery=False)).all()
    assert (discount + menu[0].discount - delivery == payout(menu, basket)).all()
    assert set(delivery) == {0, menu[0].discount}
    assert discount.max() == menu[-1].cap


@pytest.mark.parametrize(
    "settings", [*({"behaviour": name} for name in BEHAVIOURS), {"fixed_prices": True, "noticing": 0.5}]
)
def test_an_ordinary_week_agrees_with_the_truth(settings, monkeypatch):
    monkeypatch.setattr("liftworks.experiments.market.market.draw_season", lambda *_: Season())
    market = Market(shops=1, weeks=1, kind="mixed", sellers="idle", visits_per_week=150_000, **settings)
    menu = of_every_kind(market)
    orders = second_week(market, menu)
    cost = orders.discount_paid + market.delivery_fee(SHOP) / 100 - orders.delivery_paid
    for amounts, expected in zip((orders.basket - cost, cost), market.true_week(SHOP, menu), strict=True):
        assert amounts.sum() == pytest.approx(expected, abs=4 * np.sqrt((amounts**2).sum()))


def test_the_truth_is_continuous_as_a_cap_stops_binding_and_exact_where_it_always_does():
    market = Market(shops=1, weeks=1, percent_value=1)

    def week(tier):
        return market.true_week(SHOP, (tier,))

    assert week(percent_off(5000, 2000, cap=700)) == pytest.approx(week((5000, 700)), rel=1e-4)
    assert week(percent_off(5000, 2000, cap=10**6)) == pytest.approx(week(percent_off(5000, 2000)), rel=1e-4)


@pytest.mark.parametrize("behaviour", BEHAVIOURS)
def test_customers_answer_to_what_a_tier_seems_worth_and_shops_pay_its_cost(behaviour):
    market = Market(shops=1, weeks=1, behaviour=behaviour, percent_value=0.5)
    at_face_value = Market(shops=1, weeks=1, behaviour=behaviour, percent_value=1)
    for tier, seems, value in [
        (FreeDelivery(5000, 500), (5000, 700), 1.4),
        (percent_off(5000, 2000), percent_off(5000, 1000), 0.5),
    ]:
        net_gmv, cost = at_face_value.true_week(SHOP, (seems,))
        assert market.true_week(SHOP, (tier,)) == pytest.approx((net_gmv + cost - cost / value, cost / value))


@pytest.mark.parametrize("sellers", ["restless", "settled"])
@pytest.mark.parametrize("kind", ["percent", "delivery", "mixed"])
def test_sellers_run_legal_menus_of_the_markets_kind(kind, sellers):
    market = Market(shops=16, weeks=3, kind=kind, sellers=sellers, confounded=True, visits_per_week=1)
    tables = market.tables()
    rows = tables["campaigns"]
    assert set(rows["kind"]) == ({"amount", "percent", "delivery"} if kind == "mixed" else {kind})
    assert ("delivery_paid" in tables["visits"]) == (kind != "percent")
    if kind == "percent":
        assert 0 < rows["cap"].notna().mean() < 0.7
    for (shop, _, its_kind), menu in rows.groupby(["shop_id", "start", "kind"]):
        assert (menu[["threshold", "discount"]] % 1 == 0).all(axis=None)
        assert (np.diff(menu.threshold) >= 5).all()
        assert (np.diff(menu.discount) > 0).all()
        assert (100 * menu.discount <= 30 * (100 if its_kind == "percent" else menu.threshold)).all()
        if its_kind == "delivery":
            assert list(100 * menu.discount) == [market.delivery_fee(shop)]


def test_a_continued_market_shows_the_campaigns_that_it_was_given():
    market = Market(shops=1, weeks=1, kind="delivery", visits_per_week=1)
    menu = of_every_kind(market)
    rows = rows_of(menu)
    as_typed = rows.assign(discount=[None, *rows.discount[1:]], kind=["delivery", None, "percent", "percent"])
    later = market.continued(1, as_typed)
    assert later.current_menu(SHOP) == menu
    cells = ["threshold", "discount", "kind", "cap"]
    pd.testing.assert_frame_equal(later.tables()["campaigns"][cells].tail(4).reset_index(drop=True), rows[cells])


def test_the_best_percentages_are_legal_and_match_or_beat_every_single_tier():
    market = Market(shops=1, weeks=1, kind="percent", behaviour="nearest")
    best = market.best_menu(SHOP)
    assert all(tier.threshold % 100 == tier.basis_points % 100 == tier.cap == 0 for tier in best)
    assert all(b.threshold - a.threshold >= 500 and a.basis_points < b.basis_points <= 3000 for a, b in pairwise(best))
    singles = [(percent_off(100 * t, 100 * p),) for t in range(20, 160, 5) for p in range(2, 31, 2)]
    assert market.true_week(SHOP, best)[0] >= max(market.true_week(SHOP, menu)[0] for menu in singles)


@pytest.mark.parametrize("noticing", [1, 0])
def test_the_best_free_delivery_is_the_best_of_all_that_are_legal_or_none(noticing):
    market = Market(shops=1, weeks=1, kind="delivery", noticing=noticing)
    fee = market.delivery_fee(SHOP)
    legal = [(), *((FreeDelivery(t, fee),) for t in range(100, 20_000, 100) if 10 * fee <= 3 * t)]
    assert market.best_menu(SHOP) == max(legal, key=lambda menu: market.true_week(SHOP, menu)[0])
    assert bool(market.best_menu(SHOP)) == bool(noticing)


def test_keeping_a_better_menu_of_another_kind_captures_all_there_is():
    market = Market(shops=2, weeks=1, kind="mixed")
    amounts = market.best_menu(SHOP)
    assert {tier.kind for tier in amounts} == {"amount"}
    later = market.continued(1, rows_of(amounts))
    assert later.judge({SHOP: later.best_menu(SHOP, "delivery")}, "delivery").lifts[SHOP] < 0
    assert later.judge({"shop-002": later.best_menu("shop-002", "delivery")}, "delivery").captured == 1


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda _: Market(kind="gift"), "kind must be"),
        (lambda _: Market(percent_value=0), "percent_value"),
        (lambda _: Market(shops=1, weeks=1).best_menu(SHOP, "delivery"), "no fee"),
        (lambda market: market.judge({}, "mixed"), "kind must be"),
        (lambda market: market.true_week(SHOP, (FreeDelivery(5000, 1),)), "its fee"),
        (lambda market: market.true_week(SHOP, ((5000, 10, "percent"),)), "A menu is"),
        (lambda market: market.true_week(SHOP, (percent_off(5000, 10_100),)), "A menu is"),
        (lambda market: market.continued(1, rows_of([(5000, 500)]).assign(kind="gift")), "gift"),
        (lambda market: market.continued(1, rows_of([(5000, 500)]).assign(cap=3)), "has a cap"),
    ],
)
def test_mistakes_are_named(mistake, named):
    with pytest.raises(InputError, match=named):
        mistake(Market(shops=1, weeks=1, kind="mixed"))
