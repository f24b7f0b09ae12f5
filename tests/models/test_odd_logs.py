"""Logs of one shop, with the oddities that exports have. Each figure is checked against the rows themselves."""

import numpy as np
import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.models.dmcnet.logs import missing_days_note
from liftworks.models.dmcnet.monitoring import review
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.models.dmcnet.training import TimeSplit, train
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


@pytest.mark.parametrize("missing", [range(20, 21), range(20, 26), range(40, 52)])
@pytest.mark.parametrize("others", [0, 1])
def test_a_short_hole_at_all_shops_or_a_longer_one_at_one_does_not_either(read, train_briefly, missing, others):
    log = orders(56)
    holed = log[~(log["date"] - MONDAY).dt.days.isin(missing)]
    dataset = read(holed.assign(shop_id="a"), *[log.assign(shop_id="b")] * others)
    closed = len(missing) * (others and len(missing) < 3)  # one shop's day off is part of its week
    expected = holed["basket"].sum() / (56 - len(missing) + closed) * 7
    assert weekly_gmv(train_briefly(dataset), dataset) == pytest.approx(expected, rel=0.005)


def test_days_on_which_a_shop_is_always_closed_are_no_hole(read, train_briefly):
    log = orders(56)
    weekends = log[log["date"].dt.day_of_week >= 5]
    dataset = read(weekends.assign(shop_id="a"), log.assign(shop_id="b"))
    assert weekly_gmv(train_briefly(dataset), dataset) == pytest.approx(weekends["basket"].sum() / 8, rel=0.1)


@pytest.mark.parametrize("late", [[3], [28], [5, 12, 27]])
def test_stray_late_rows_change_nothing(read, train_briefly, late):
    def table(*strays):
        dataset = read(*(orders(35).assign(shop_id=shop) for shop in "abc"), *strays)
        return recommend(train_briefly(dataset), dataset).table()

    strays = [orders(1, 1, MONDAY + pd.Timedelta(days=34 + days)).assign(shop_id="a") for days in late]
    pd.testing.assert_frame_equal(table(*strays), table())
    assert missing_days_note(read(orders(35), *(stray.drop(columns="shop_id") for stray in strays))).endswith(
        f": {len(late)}."
    )


@pytest.mark.parametrize(("a_day", "silent", "status"), [(9, 14, "inactive"), (9, 4, "test"), (0.5, 14, "test")])
def test_a_busy_shop_that_has_gone_silent_is_left_alone(read, train_briefly, a_day, silent, status):
    own = orders(56 - silent, a_day=9)[:: round(9 / a_day)]
    dataset = read(own.assign(shop_id="a"), orders(56).assign(shop_id="b"))
    assert recommend(train_briefly(dataset), dataset).advice[0].verdict == status


@pytest.mark.parametrize("gone", [10, 21])
def test_the_log_goes_on_after_its_largest_shop_has_left(read, train_briefly, gone):
    small = orders(70, a_day=8)
    dataset = read(small.assign(shop_id="a"), orders(70 - gone, a_day=200).assign(shop_id="b"))
    assert not missing_days_note(dataset)
    stays, left = recommend(train_briefly(dataset), dataset).advice
    assert left.verdict == "inactive"
    assert stays.shortlist.current.net_gmv / 100 == pytest.approx(small["basket"][-8 * 56 :].sum() / 8, rel=0.03)


def test_a_slump_counts_in_the_weekly_figures(read, train_briefly):
    log = pd.concat([orders(42, a_day=100), orders(14, a_day=5, start=MONDAY + pd.Timedelta(days=42))])
    dataset = read(log)
    assert weekly_gmv(train_briefly(dataset), dataset) == pytest.approx(log["basket"].sum() / 8, rel=0.01)


def test_orders_dated_by_their_week_give_weekly_figures_and_by_their_month_are_refused(read, train_briefly):
    log = orders(140)
    dataset = read(log.assign(date=log["date"].dt.to_period("W").dt.start_time))
    assert weekly_gmv(train_briefly(dataset), dataset) == pytest.approx(log["basket"].sum() / 20, rel=0.02)
    with pytest.raises(InputError, match=r"about 3. days apart"):
        TimeSplit.of(read(log.assign(date=log["date"].dt.to_period("M").dt.start_time)))


def test_a_stray_late_date_is_named(read):
    with pytest.raises(InputError, match=r"jumps to 2030-01-07.* only 1 rows"):
        TimeSplit.of(read(orders(14), orders(1, a_day=1, start="2030-01-07")))


def test_one_empty_basket_does_not_make_a_log_of_visits(read):
    dataset = read(orders(14), orders(1, a_day=1).assign(basket=np.nan))
    assert dataset.orders_only
    assert [found.rows for found in dataset.findings if "orders only" in found.message] == [(422,)]


def test_a_model_of_other_baskets_is_refused(read, train_briefly):
    model = train_briefly(read(orders(14)))
    with pytest.raises(InputError, match="Recent baskets are 100 times"):
        recommend(model, read(orders(14).assign(basket=lambda log: (100 * log["basket"]).round())))


@pytest.mark.parametrize("name", ["target", "exposure"])
def test_a_feature_counts_whatever_its_name_and_the_rest_of_the_file(read, train_briefly, name):
    words = np.resize(["1", "2", "a", "b", "c"], 700)
    offers = orders(14, a_day=50)[["date"]].assign(shop_id="s", customer_id=range(700), threshold=50, discount=5)
    offers[name] = words
    model = train_briefly(read(offers.assign(triggered=(words == "1").astype(int))), epochs=8, learning_rate=0.02)
    first, second = model.score(offers_in(offers[:2]))
    assert first > 0.6 > 0.2 > second
