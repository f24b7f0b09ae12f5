import math

import pytest
from reports.toy_plans import shop

from liftworks.reports import figures
from liftworks.reports.basket_chart import BasketChart


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (figures.amount(1234), "12.34"),
        (figures.amount(1234, among=10**6), "12"),
        (figures.amount(-20, among=10**6, signed=True), "0"),
        (figures.amount(None), figures.UNKNOWN),
        (figures.change(100_060, 100_240, among=10**6), "+1"),
        (figures.percent(-0.031), f"{figures.MINUS}3.1%"),
        (figures.percent(math.nan), figures.UNKNOWN),
        (figures.brief(5), "0.05"),
        (figures.brief(250_000), "2.5k"),
        (figures.brief(99_999_900), "1M"),
    ],
)
def test_figures(shown, expected):
    assert shown == expected


def test_evenly_spread_baskets_make_level_bars():
    bars = BasketChart.of(shop(baskets=[20 + 40 * i for i in range(100)]), ()).bars
    assert {bar.height for bar in bars[1:19]} == {100}


def test_a_basket_exactly_on_a_threshold_stands_on_the_side_that_earns_it():
    chart = BasketChart.of(shop(typical=3000, spread=0), ((3000, 200),))
    [bar], [flag] = chart.bars, chart.proposed
    assert bar.x == pytest.approx(flag.x, abs=0.1)


@pytest.mark.parametrize("kept", [False, True])
def test_a_far_tier_does_not_squeeze_the_baskets(kept):
    far = ((10**8, 1000),)
    chart = BasketChart.of(shop(current=far), far if kept else ())
    assert chart.bars == BasketChart.of(shop(), ()).bars
    assert chart.current[0].x == 100
