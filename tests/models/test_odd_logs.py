"""Logs of one shop, with the oddities that exports have. Each figure is checked against the rows themselves."""

import numpy as np
import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.models.dmcnet.monitoring import review
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.models.dmcnet.training import Split, train
from liftworks.tables import offers_in, read_dataset

MONDAY = pd.Timestamp("2026-01-05")


def orders(days, a_day=30, start=MONDAY):
    dates = pd.date_range(start, periods=days).repeat(a_day)
    return pd.DataFrame({"date": dates, "basket": np.random.default_rng(0).lognormal(3.6, 0.3, len(dates)).round(2)})


@pytest.fixture
def read(tmp_path):
    def read(*frames):
        pd.concat(frames).to_csv(tmp_path / "log.csv", index=False)
        return read_dataset(tmp_path / "log.csv")

    return read


def weekly_gmv(model, dataset):
    return recommend(model, dataset).advice[0].shortlist.current.net_gmv / 100


def test_one_shop_learns_its_own_order_rate_and_baskets(read):
    log, rng = orders(42, a_day=300), np.random.default_rng(1)
    log["basket"] = (log["basket"] * rng.choice([0.25, 2, np.nan], len(log), p=[0.08, 0.02, 0.9])).round(2)
    dataset = read(log)
    model = train(dataset)

    totals = review(model, dataset, MONDAY).totals
    assert totals["predicted"][:2].tolist() == pytest.approx(totals["realised"][:2].tolist(), rel=0.05)
    probe = {"date": pd.date_range("2026-02-16", periods=7), "shop_id": "shop", "threshold": 25.0, "discount": 0.01}
    assert model.score(offers_in(pd.DataFrame(probe))).mean() == pytest.approx((log["basket"] >= 25).mean(), rel=0.15)


def test_guests_count_on_the_weekdays_that_they_came(read):
    log = orders(54)  # ends on a Friday
    log["basket"] *= 1 + (log["date"].dt.day_of_week >= 5)
    dataset = read(log)
    assert weekly_gmv(train(dataset), dataset) == pytest.approx(log["basket"].sum() / 54 * 7, rel=0.06)


def test_a_hole_in_the_log_does_not_lower_the_weekly_figures(read, train_briefly):
    recent = orders(14)
    dataset = read(orders(1, a_day=1, start="2025-01-06"), recent)
    assert weekly_gmv(train_briefly(dataset), dataset) == pytest.approx(recent["basket"].sum() / 2, rel=0.06)


def test_a_stray_late_date_is_named(read):
    with pytest.raises(InputError, match=r"jumps to 2030-01-07.* only 1 rows"):
        Split.of(read(orders(14), orders(1, a_day=1, start="2030-01-07")))


def test_one_empty_basket_does_not_make_a_log_of_visits(read):
    dataset = read(orders(14), orders(1, a_day=1).assign(basket=np.nan))
    assert dataset.orders_only
    assert [found.rows for found in dataset.findings if "orders only" in found.message] == [(422,)]


def test_a_model_of_other_baskets_is_refused(read, train_briefly):
    model = train_briefly(read(orders(14)))
    with pytest.raises(InputError, match="Recent baskets are 100 times"):
        recommend(model, read(orders(14).assign(basket=lambda log: (100 * log["basket"]).round())))


@pytest.mark.parametrize("name", ["target", "showing"])
def test_a_feature_counts_whatever_its_name_and_the_rest_of_the_file(read, train_briefly, name):
    words = np.resize(["1", "2", "a", "b", "c"], 700)
    offers = orders(14, a_day=50)[["date"]].assign(shop_id="s", customer_id=range(700), threshold=50, discount=5)
    offers[name] = words
    model = train_briefly(read(offers.assign(triggered=(words == "1").astype(int))), epochs=8, learning_rate=0.02)
    first, second = model.score(offers_in(offers[:2]))
    assert first > 0.6 > 0.2 > second
