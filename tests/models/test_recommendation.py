"""Trained models' menus, against the simulator's truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from liftworks.menus.request import Request
from liftworks.models.dmcnet.demand import ShopForecaster
from liftworks.models.dmcnet.monitoring import drift, review
from liftworks.models.dmcnet.recommendation import recommend


@pytest.fixture(scope="module")
def plan(learned):
    _, dataset, model = learned
    return recommend(model, dataset, Request(objective="gmv"))


def firsts(plan):
    return {advice.shortlist.shop.id: advice.ranked[0].menu for advice in plan.advice if advice.verdict != "test"}


def test_menus_capture_most_of_the_true_gain_and_say_so_honestly(learned, plan):
    verdict = learned[0].judge(firsts(plan))
    assert verdict.captured > 0.6
    assert verdict.shops_worse <= 1
    assert plan.total_lift().low < verdict.lift < plan.total_lift().high
    lifts = {
        advice.shortlist.shop.id: advice.lift(advice.ranked[0]) for advice in plan.advice if advice.verdict == "change"
    }
    assert np.mean([lift.low <= verdict.lifts[shop] <= lift.high for shop, lift in lifts.items()]) >= 0.85


def test_weekly_figures_are_at_the_true_level(learned, plan):
    market = learned[0]
    true = np.sum([market.true_week(shop, market.current_menu(shop)) for shop in market.shop_ids], axis=0)
    currents = [advice.shortlist.current for advice in plan.advice]
    stated = np.sum([(option.net_gmv, option.discount_cost) for option in currents], axis=0) / 100
    assert stated == pytest.approx(true, rel=0.1)  # the last eight weeks are not quite ordinary ones
    assert stated[1] / stated[0] == pytest.approx(true[1] / true[0], rel=0.04)


def test_a_new_shop_is_pooled_and_an_old_one_learned(plan):
    evidence = {advice.shortlist.shop.id: advice.shortlist.shop.evidence for advice in plan.advice}
    assert evidence["shop-025"] == "pooled"
    assert list(evidence.values()).count("learned") > 15


def test_shops_that_the_model_never_saw_still_gain(learned):
    market, dataset, model = learned
    names = {shop: f"new {shop}" for shop in dataset.shop_ids[:6]}
    tables = {
        name: table[table["shop_id"].isin(names)].replace({"shop_id": names})
        for name, table in dataset.tables.items()
        if "shop_id" in table
    }
    menus = firsts(recommend(model, replace(dataset, **tables), Request(objective="gmv")))
    lifts = market.judge({shop: menus[name] for shop, name in names.items() if name in menus}).lifts
    assert np.mean([lifts[shop] for shop in names]) > 0.03


@pytest.mark.slow
def test_the_currency_changes_nothing_but_the_amounts(simulate, train_briefly):
    def forecast(currency):
        dataset = simulate(shops=5, weeks=8, seed=3, currency=currency)[1]
        assert Request().rules_for(dataset).step == 100 * currency
        _, forecasts = next(ShopForecaster(train_briefly(dataset), dataset).of(dataset.shop_ids, Request()))
        return np.array(forecasts.review([((6000 * currency, 800 * currency),)]))[:, 0] / currency

    assert forecast(100) == pytest.approx(forecast(1), rel=0.01)


def test_a_log_without_campaigns_is_assumed_and_idle_shops_are_left_alone(small, train_briefly):
    orders = small.visits.dropna(subset="basket").assign(discount_paid=pd.NA).astype(small.visits.dtypes)
    closed, tiny = small.shop_ids[:2]
    orders = orders[(orders["shop_id"] != closed) | (orders["date"] < small.first_day + pd.Timedelta(weeks=3))]
    orders = orders.drop(index=orders.index[orders["shop_id"] == tiny][:-3])
    dataset = replace(small, visits=orders, campaigns=small.campaigns[:0])

    table = recommend(train_briefly(dataset), dataset).table()
    assert set(table["evidence"]) == {"assumed"}
    firsts = table.query("rank == 1").drop_duplicates("shop_id")
    assert firsts["status"].tolist() == ["inactive"] * 2 + ["test"] * 3
    assert "change" not in set(table["status"])
    assert (firsts["lift_low"][2:] < 0).all()
    assert (firsts["lift_high"][2:] > 0).all()


def test_unexplained_discounts_count_against_the_budget(learned):
    _, dataset, model = learned
    shop = dataset.shop_ids[0]
    visits = dataset.visits[dataset.visits["shop_id"] == shop]
    hidden = replace(dataset, visits=visits, campaigns=dataset.campaigns[:0], shops=dataset.shops[:1])
    paid = visits.loc[visits["date"] > dataset.last_day - pd.Timedelta(weeks=8), "discount_paid"].sum() / 800

    row = recommend(model, hidden, Request(locked=(shop,))).table().iloc[0]
    assert (row["status"], row["discount_cost"]) == ("keep", pytest.approx(paid, abs=0.01))
    assert "unknown" in row["note"]
    with pytest.raises(ValueError, match="--budget"):
        recommend(model, hidden, Request(locked=(shop,), budget=round(paid / 2)))


def test_a_review_sets_predictions_beside_what_happened(learned):
    _, dataset, model = learned
    after = dataset.last_day - pd.Timedelta(weeks=2)
    orders = dataset.visits[dataset.visits["date"] > after].dropna(subset="basket")
    paid = orders["discount_paid"].sum() / 100
    totals = review(model, dataset, after).totals
    assert totals["realised"].tolist() == pytest.approx([len(orders), orders["basket"].sum() / 100 - paid, paid])
    # Two weeks' totals vary by chance, as Poisson sums do.
    parts = np.ones(len(orders)), (orders["basket"] - orders["discount_paid"]) / 100, orders["discount_paid"] / 100
    assert ((totals["predicted"] - totals["realised"]).abs() < [2 * np.linalg.norm(part) for part in parts]).all()


def test_drift_flags_dearer_baskets_and_only_those(learned):
    dataset = learned[1]
    after = dataset.last_day - pd.Timedelta(weeks=9)
    dearer = dataset.visits.assign(basket=dataset.visits["basket"] * (1 + (dataset.visits["date"] > after)))
    assert not drift(dataset, after)["shifted"].any()
    shifted = drift(replace(dataset, visits=dearer), after).query("shifted == True")
    assert shifted.index.tolist() == ["median basket", "stability index of baskets"]
