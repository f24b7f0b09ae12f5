"""Exports that lack some of the days in which clicks could convert, and whole ones that might seem to."""

import numpy as np
import pytest
from conversions.plain_join import as_conversions

from liftworks.jobs.measure.coverage import CLICK_SHARES, coverage_of, cut_by_caps
from liftworks.privacy.measurement.caps import Caps

DELAYS = {
    "none": lambda rng, count: 0,
    "fixed": lambda rng, count: 3,
    "even": lambda rng, count: rng.integers(8, size=count),
    "short": lambda rng, count: rng.integers(1, 4, size=count),
    "quick": lambda rng, count: rng.geometric(0.5, count) - 1,
}


def covered(seed, delays, length=14, count=1000, since=0, until=999, saved=999, strangers=0, stray=()):
    rng = np.random.default_rng(seed)
    clicks = 100 + rng.integers(length, size=count)
    days = np.r_[clicks + DELAYS[delays](rng, count), rng.integers(50, 200, strangers)]
    click_days = np.quantile(np.r_[clicks, stray], CLICK_SHARES, method="inverted_cdf").astype(int)
    return coverage_of(days[(since <= days) & (days <= until)], tuple(click_days), 7, saved)


@pytest.mark.parametrize("delays", DELAYS)
def test_a_whole_export_is_never_taken_for_cut(delays):
    for seed, (length, count) in enumerate((days, count) for days in (1, 3, 7, 14, 60) for count in (5, 100, 5000)):
        for more in [{}, {"strangers": count}, {"stray": [200] * (count // 200)}]:
            assert covered(seed, delays, length, count, **more) != "cut", (length, count, more)


@pytest.mark.parametrize(
    "export",
    [
        {"until": 113},
        {"until": 108},
        {"until": 90, "strangers": 500},
        {"since": 106},
        {"since": 106, "strangers": 5000},
        {"until": 115, "saved": 115},
    ],
)
def test_an_export_that_lacks_days_is_cut(export):
    assert {covered(seed, "even", **export) for seed in range(10)} == {"cut"}


def test_a_shops_sales_that_stop_with_the_clicks_are_cut_and_those_of_just_their_days_are_in_doubt():
    assert covered(0, "none", count=100, strangers=9000, until=113) == "cut"
    assert covered(0, "none", count=100, strangers=9000, since=100, until=113) == "just the clicks' days"


def test_the_advertiser_is_told_a_cap_that_would_keep_its_large_buyers():
    conversions = as_conversions([(user, 100, 500 if user else 50_000) for user in range(11)])
    (note,) = cut_by_caps(conversions, Caps(2, 800))
    assert "89.5% of their value" in note
    assert note.endswith("--max-value 500.")
