from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from liftworks.errors import InputError
from liftworks.models.dmcnet.exposures import exposures_of_offers
from liftworks.models.dmcnet.history import WINDOWS, RunningTotals
from liftworks.models.dmcnet.logs import exposure_log_of
from liftworks.models.dmcnet.training import TimeSplit

entries = st.tuples(st.sampled_from(["a", "b", None]), st.integers(1000, 1130), st.integers(0, 99))


@given(st.lists(entries, min_size=1, max_size=30))
def test_totals_are_of_earlier_days_only_and_guests_have_none(log):
    owners, days, amounts = zip(*log, strict=True)
    owners, days = pd.Series(owners, dtype="str"), np.array(days)
    totals = RunningTotals(owners, days, np.array(amounts, float)[:, None]).before(owners, days)
    for window, found in zip(WINDOWS, totals, strict=True):
        expected = [sum(x for o, d, x in log if who and o == who and day - window <= d < day) for who, day, _ in log]
        assert found[:, 0].tolist() == expected


def test_nothing_in_training_depends_on_the_validation_days(small):
    split = TimeSplit.of(small)
    later = small.visits["date"] > split.last_training_day
    altered = TimeSplit.of(replace(small, visits=small.visits.assign(basket=small.visits["basket"] * (1 + 9 * later))))

    assert 0.1 < later.mean() < 0.2
    assert len(split.validation.visits.basket) == later.sum()
    assert altered.encoder == split.encoder
    torch.testing.assert_close(altered.training, split.training, rtol=0, atol=0, equal_nan=True)


def test_each_visit_sees_the_campaign_rows_of_its_day(small):
    midweek = small.campaigns.assign(start=small.campaigns["start"] + pd.Timedelta(days=3))
    shown = exposure_log_of(replace(small, campaigns=midweek))
    for visit in shown.rows.sample(150, random_state=0).itertuples():
        rows = midweek.query("shop_id == @visit.shop_id and start <= @visit.date <= end")
        assert shown.exposures["menu"][visit.exposure] == tuple(sorted(zip(rows.threshold, rows.discount, strict=True)))


def test_a_quiet_shops_week_without_visits_is_still_a_exposure_but_a_busy_ones_is_a_hole(small):
    monday = small.first_day + pd.Timedelta(weeks=2)
    that_week = small.visits["date"].between(monday, monday + pd.Timedelta(days=6))
    kept = small.visits[~that_week | (small.visits["shop_id"] == small.shop_ids[0])]
    quiet = kept[(kept["shop_id"] != small.shop_ids[1]) | (kept["date"].dt.day_of_week == 0)]
    quiet = quiet[(quiet["shop_id"] != small.shop_ids[1]) | ~quiet.duplicated(["shop_id", "date"])]
    shown = exposure_log_of(replace(small, visits=quiet))
    empty = shown.exposures.drop(index=shown.rows["exposure"].unique())
    assert empty["shop_id"].tolist() == [small.shop_ids[1]]
    assert (empty["date"] - monday).dt.days.item() in range(7)


def test_offers_of_one_visit_are_shown_together_but_guests_stand_alone():
    offers = pd.DataFrame(
        {
            "date": pd.Timestamp("2026-01-05"),
            "shop_id": "s",
            "customer_id": pd.Series(["a", None, "a", None], dtype="str"),
            "threshold": [900, 500, 500, 900],
            "discount": [90, 50, 50, 90],
        }
    )
    shown = exposures_of_offers(offers)
    both = ((500, 50), (900, 90))
    assert shown.exposures["menu"][shown.rows["exposure"]].tolist() == [both, both[:1], both, both[1:]]
    assert shown.rows["target"].tolist() == [1, 0, 0, 0]


def test_a_basket_equal_to_a_threshold_triggers_it(small):
    campaign = small.campaigns[:1].assign(start=small.first_day, end=pd.NaT, threshold=5000, discount=500)
    visits = small.visits[small.visits["shop_id"] == campaign["shop_id"].iloc[0]].reset_index(drop=True)
    visits["basket"] = pd.array(np.resize([4999, 5000, None], len(visits)), "Int64")
    batch = TimeSplit.of(replace(small, visits=visits, campaigns=campaign.astype(small.campaigns.dtypes))).training
    assert set(zip(batch.visits.basket.nan_to_num().tolist(), batch.outcomes().tolist(), strict=True)) == {
        (0, 0),
        (4999, 1),
        (5000, 2),
    }


@pytest.mark.parametrize("days", [1, 4])
def test_a_short_log_is_told_the_least_history(small, days):
    with pytest.raises(InputError, match="at least 7 days"):
        TimeSplit.of(small.until(small.first_day + pd.Timedelta(days=days - 1)))
