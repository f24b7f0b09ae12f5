from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.experiments.market import BEHAVIOURS, Market
from liftworks.experiments.market.history import Season


@pytest.mark.parametrize("settings", [{}, {"noticing": 0.3}, {"fixed_prices": True}])
@pytest.mark.parametrize("behaviour", BEHAVIOURS)
def test_logs_of_ordinary_weeks_agree_with_the_truth(behaviour, settings, monkeypatch):
    monkeypatch.setattr("liftworks.experiments.market.market.draw_season", lambda *_: Season())
    market = Market(shops=6, weeks=1, behaviour=behaviour, visits_per_week=100_000, **settings)
    for shop_id, visits in market.tables()["visits"].groupby("shop_id"):
        sampled = (visits.basket - visits.discount_paid, visits.discount_paid)
        for amounts, expected in zip(sampled, market.true_week(shop_id, market.current_menu(shop_id)), strict=True):
            standard_error = np.sqrt((amounts**2).sum())  # of a compound Poisson sum
            assert amounts.sum() == pytest.approx(expected, abs=4 * standard_error)


def test_regulars_take_from_their_next_order_what_the_truth_says(monkeypatch):
    monkeypatch.setattr("liftworks.experiments.market.market.draw_season", lambda *_: Season())
    settings = {"shops": 3, "weeks": 8, "sellers": "settled", "visits_per_week": 20_000}
    sampled, true = [], []
    for market in (Market(**settings), Market(**settings, carryover=0.7)):  # the same visitors, with the same luck
        visits = market.tables()["visits"].query("date >= '2025-02-03'")
        sampled.append((visits.basket - visits.discount_paid).sum() / 4)
        true.append(sum(market.true_week(shop, market.current_menu(shop))[0] for shop in market.shop_ids))
    assert true[1] < 0.99 * true[0]
    assert sampled[1] / sampled[0] - 1 == pytest.approx(true[1] / true[0] - 1, rel=0.1)


@pytest.mark.parametrize(("sellers", "menus"), [("idle", {0}), ("pausing", {1, 2}), ("settled", {1, 2, 3})])
def test_sellers_keep_round_menus_or_have_none(sellers, menus):
    market = Market(shops=4, weeks=40, sellers=sellers, visits_per_week=1)
    rows = market.tables()["campaigns"]
    shown = rows.groupby(["shop_id", "start"])["threshold"].agg(tuple).groupby("shop_id").nunique()
    assert set(shown.reindex(market.shop_ids, fill_value=0)) <= menus
    assert (rows["threshold"] % 5 == 0).all()


def test_a_longer_market_extends_a_shorter_one_of_the_same_seed():
    short, long = (Market(shops=25, weeks=weeks, visits_per_week=10).tables() for weeks in (5, 20))
    for name, table in short.items():
        pd.testing.assert_frame_equal(table, long[name].head(len(table)))
    assert (len(short["shops"]), len(long["shops"])) == (24, 25)


def test_the_seed_decides_what_is_written(tmp_path):
    for folder, seed in {"first": 1, "again": 1, "other": 2}.items():
        Market(shops=2, weeks=2, seed=seed).write(tmp_path / folder)
    first, again, other = ((tmp_path / folder / "visits.csv").read_text() for folder in ("first", "again", "other"))
    assert first == again != other
    assert "seed=2" in (tmp_path / "other" / "SIMULATED.txt").read_text()


@pytest.mark.parametrize("by", ["week", "shop_id"])
def test_confounded_sellers_discount_harder_where_orders_are_few(by):
    tables = Market(shops=48, weeks=18, behaviour="nearest", confounded=True).tables()
    visits, campaigns = tables["visits"], tables["campaigns"]
    visits["week"], campaigns["week"] = visits.date.dt.to_period("W"), campaigns.start.dt.to_period("W")
    order_rate = visits.basket.notna().groupby(visits[by]).mean()
    depth = (campaigns.discount / campaigns.threshold).groupby(campaigns[by]).mean()
    assert order_rate.corr(depth) < -0.4


@pytest.mark.parametrize("behaviour", BEHAVIOURS)
def test_the_best_menu_is_legal_and_matches_or_beats_every_single_tier(behaviour):
    market = Market(shops=2, weeks=1, behaviour=behaviour)
    best = market.best_menu("shop-002")
    assert 1 <= len(best) <= 3
    assert all(t % 100 == d % 100 == 0 and 10 * d <= 3 * t for t, d in best)
    assert all(upper[0] - lower[0] >= 500 and upper[1] > lower[1] for lower, upper in pairwise(best))
    singles = [((100 * t, 100 * d),) for t in range(4, 100) for d in range(1, 3 * t // 10 + 1)]
    brute_force = max(market.true_week("shop-002", menu)[0] for menu in singles)
    assert market.true_week("shop-002", best)[0] >= brute_force - 1e-6


def test_the_verdict_runs_from_current_to_best_in_any_currency():
    dollars, yen = Market(shops=2, weeks=2), Market(shops=2, weeks=2, currency=100)
    best = yen.judge({shop_id: yen.best_menu(shop_id) for shop_id in yen.shop_ids})
    assert (best.captured, best.shops_worse) == (1, 0)
    assert dollars.judge({}).lift == 0
    assert dollars.judge({}).best_lift == pytest.approx(best.lift)


@pytest.mark.parametrize(
    "settings", [{"shops": 0}, {"seed": -1}, {"behaviour": "rash"}, {"visits_per_week": 0}, {"carryover": 2}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Market(**settings)


@pytest.mark.parametrize("menus", [{"nowhere": ()}, {"shop-001": ((50.5, 5),)}, {"shop-001": ((900, 9), (500, 5))}])
def test_bad_menus_are_refused(menus):
    with pytest.raises(InputError):
        Market(shops=1, weeks=1).judge(menus)
