"""Logs as people have them: orders only, and one round menu or none. Judged by the simulator's truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from liftworks.menus.request import Request
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.tables import offers_in, read_dataset

SETTLED = {"shops": 10, "weeks": 20, "sellers": "settled", "orders_only": True, "visits_per_week": 600, "seed": 7}
GMV = Request(objective="gmv")


def true_lift(market, plan):
    def total(menu_of):
        return sum(market.true_week(each.shortlist.shop.id, menu_of(each))[0] for each in plan.advice)

    applied = total(lambda each: each.ranked[0].menu if each.verdict == "change" else each.shortlist.shop.current)
    return applied / total(lambda each: each.shortlist.shop.current) - 1


def true_profit_change(market, plan):
    profits = np.zeros(2)
    for each in plan.advice:
        shop, margin = each.shortlist.shop, each.shortlist.margin
        menus = shop.current, each.ranked[0].menu if each.verdict == "change" else shop.current
        profits += [margin * (net + cost) - cost for net, cost in (market.true_week(shop.id, m) for m in menus)]
    return profits[1] / profits[0] - 1


def assert_honest(market, plan):
    lift = true_lift(market, plan)
    assert plan.total_lift().lift <= max(1.5 * lift, lift + 0.005)
    return lift


@pytest.fixture(scope="module")
def settled(simulate, train_briefly):
    market, dataset = simulate(**SETTLED)
    return market, dataset, train_briefly(dataset)


def test_the_bunch_above_an_unchanged_threshold_is_enough_to_learn_from(settled):
    market, dataset, model = settled
    plan = recommend(model, dataset, GMV)
    assert assert_honest(market, plan) > 0.02
    assert [each.shortlist.shop.evidence for each in plan.advice].count("bunching") >= 7
    assert model.network.carryover[0] < 0.1
    assert not model.card.evidence.bunches


def test_menus_are_round_and_stay_near_what_the_log_has_seen(settled):
    _, dataset, model = settled
    orders, past = dataset.visits, dataset.campaigns
    typical = np.exp(np.log(orders["basket"].astype(float)).groupby(orders["shop_id"]).mean())
    ordinary = orders.groupby("shop_id")["basket"].quantile(0.98)
    rows = recommend(model, dataset, GMV).table().query("status != 'keep'").dropna(subset="threshold")
    farthest = (past["threshold"] / past["shop_id"].map(typical)).max()
    assert (100 * rows["threshold"] <= rows["shop_id"].map(np.maximum(1.151 * farthest * typical, ordinary))).all()
    assert (rows["discount"] / rows["threshold"]).max() <= 1.15 * (past["discount"] / past["threshold"]).max()
    assert (rows["threshold"] % 5 == 0).all()


def test_the_default_does_not_cost_sellers_their_profit(settled):
    market, dataset, model = settled
    plan = recommend(model, dataset)
    assert true_lift(market, plan) > 0.01
    assert true_profit_change(market, plan) > 0 > true_profit_change(market, recommend(model, dataset, GMV))


def test_the_charts_model_follows_the_orders_around_past_thresholds(settled):
    _, dataset, model = settled
    seen, modelled, natural = model.network.fit.sum(0).numpy()
    tiers = dataset.campaigns.merge(dataset.visits, on="shop_id").query("start <= date <= end")
    assert seen[8:].sum() == pytest.approx((tiers["basket"] / tiers["threshold"]).between(1, 1.4).sum(), rel=0.01)
    assert modelled == pytest.approx(seen, rel=0.15)
    assert natural[7] > 2 * seen[7]


def test_customers_who_ignore_menus_are_found_out(simulate, train_briefly):
    market, dataset = simulate(**SETTLED | {"shops": 4, "noticing": 0})
    plan = recommend(train_briefly(dataset), dataset, GMV)
    assert assert_honest(market, plan) > 0.02
    assert all(each.ranked[0].discount_cost < each.shortlist.current.discount_cost for each in plan.advice)


def test_discounts_that_look_wasted_are_not_cut_where_they_may_draw_the_customers(simulate, train_briefly):
    market, dataset = simulate(**SETTLED | {"shops": 4, "weeks": 10, "behaviour": "headline"})
    plan = recommend(train_briefly(dataset), dataset, Request(tiers=2))
    assert true_lift(market, plan) >= 0
    assert true_profit_change(market, plan) >= 0
    assert any("cannot rule out" in each.note for each in plan.advice if each.verdict == "test")


def test_one_shop_learns_from_its_offers_and_its_pause(simulate, train_briefly):
    market, dataset = simulate(**SETTLED | {"shops": 1, "weeks": 48, "sellers": "pausing", "visits_per_week": 1800})
    plan = recommend(train_briefly(dataset), dataset, GMV)
    assert (plan.advice[0].verdict, plan.advice[0].shortlist.shop.evidence) == ("change", "learned")
    assert max(0, plan.total_lift().low) < true_lift(market, plan) < plan.total_lift().high


@pytest.mark.slow
def test_what_a_top_up_takes_from_the_next_order_is_counted(simulate, train_briefly):
    market, dataset = simulate(**SETTLED | {"sellers": "restless", "carryover": 0.7})
    model = train_briefly(dataset)
    assert model.network.carryover[0] == pytest.approx(0.7, abs=0.2)
    assert assert_honest(market, recommend(model, dataset, GMV)) > 0.01

    guests = replace(dataset, visits=dataset.visits.assign(customer_id=None).astype(dataset.visits.dtypes))
    assert train_briefly(guests).network.carryover[0] == pytest.approx(0.125, abs=0.01)


def test_baskets_at_fixed_prices_reach_a_threshold_all_or_none(simulate, train_briefly):
    market, dataset = simulate(**SETTLED | {"shops": 6, "fixed_prices": True})
    model = train_briefly(dataset)
    assert_honest(market, recommend(model, dataset, GMV))

    baskets = dataset.visits.query("shop_id == 'shop-001'")["basket"] / 100
    price = baskets.min()
    thresholds = [2 * price + 0.01, 3 * price - 0.5, 3 * price, 3 * price + 0.01]
    probe = pd.DataFrame({"date": "2026-01-05", "shop_id": "shop-001", "threshold": thresholds, "discount": 0.01})
    *between, above = model.score(offers_in(probe))
    assert between == pytest.approx([between[0]] * 3, abs=0.01)
    assert above < between[0] - 0.1


def test_a_campaign_that_nobody_came_near_teaches_nothing(settled, train_briefly):
    dataset = settled[1]
    visits = dataset.visits.query("shop_id == 'shop-001'").assign(discount_paid=pd.NA).astype(dataset.visits.dtypes)
    remote = dataset.campaigns[:1].assign(shop_id="shop-001", threshold=10**6)
    model = train_briefly(replace(dataset, visits=visits, campaigns=remote, shops=dataset.shops[:1]))
    assert "Too few orders came near" in model.card.evidence.why_assumed


@pytest.mark.parametrize("overshoot", [0.04, 0])
def test_a_bunch_that_no_campaign_explains_is_not_taken_for_natural_baskets(tmp_path, train_briefly, overshoot):
    rng = np.random.default_rng(0)
    natural = rng.lognormal(5.4, 0.6, 20_000).round(2)
    topped_up = (natural < 300) & (rng.random(len(natural)) < 0.6 * np.exp((natural - 300) / 50))
    baskets = np.where(topped_up, 303 + 300 * rng.exponential(overshoot, len(natural)), natural).round(2)
    dates = pd.Timestamp("2026-01-05") + pd.to_timedelta(rng.integers(0, 56, len(baskets)), unit="D")
    pd.DataFrame({"date": dates, "basket": baskets}).to_csv(tmp_path / "orders.csv", index=False)
    dataset = read_dataset(tmp_path / "orders.csv")
    model = train_briefly(dataset)

    assert "bunch just above 300," in recommend(model, dataset).advice[0].note
    probe = pd.DataFrame({"date": ["2026-03-02"], "shop_id": "shop", "threshold": 300.0, "discount": 0.01})
    assert model.score(offers_in(probe))[0] == pytest.approx((natural >= 300).mean(), abs=topped_up.mean() / 3)


def test_a_popular_price_is_no_bunch(tmp_path, train_briefly):
    rng = np.random.default_rng(0)
    baskets = np.where(rng.random(20_000) < 0.1, 50, rng.lognormal(3.8, 0.6, 20_000).round(2))
    dates = pd.Timestamp("2026-01-05") + pd.to_timedelta(rng.integers(0, 56, len(baskets)), unit="D")
    pd.DataFrame({"date": dates, "basket": baskets}).to_csv(tmp_path / "orders.csv", index=False)
    assert not train_briefly(read_dataset(tmp_path / "orders.csv")).card.evidence.bunches
