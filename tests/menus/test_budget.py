from itertools import pairwise, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from liftworks.menus.budget import allocate, curve, least_cost, undominated
from liftworks.menus.shop import ValuedMenu

figures = st.lists(st.tuples(st.integers(0, 30), st.integers(-20, 60)), min_size=1, max_size=4)
markets = st.lists(figures, min_size=1, max_size=4)


def options_of(market):
    return [[ValuedMenu((), value, cost, value, None, []) for cost, value in shop] for shop in market]


def optimum(market, budget):
    totals = (map(sum, zip(*plan, strict=True)) for plan in product(*market))
    return max(value for cost, value in totals if cost <= budget)


@given(figures)
def test_undominated_agrees_with_comparing_every_pair(shop):
    kept = [shop[i] for i in undominated(*np.array(shop).T)]
    assert kept == sorted(a for a in set(shop) if not any(b != a and b[0] <= a[0] and b[1] >= a[1] for b in shop))


@given(markets, st.integers(0, 60))
def test_an_allocation_fits_wastes_nothing_and_is_within_one_upgrade_of_the_optimum(market, spare):
    shops = options_of(market)
    budget = least_cost(shops) + spare
    chosen = allocate(shops, budget)
    left = budget - sum(option.discount_cost for option in chosen)
    assert left >= 0
    for option, options in zip(chosen, shops, strict=True):
        assert option in options
        assert option.value == max(o.value for o in options if o.discount_cost <= option.discount_cost + left)
    widest = max(np.ptp([value for _, value in shop]) for shop in market)
    assert sum(option.value for option in chosen) >= optimum(market, budget) - widest


@given(markets)
def test_the_curve_is_concave_and_every_point_on_it_is_optimal_and_reached(market):
    shops = options_of(market)
    points = curve(shops)
    assert points[0][0] == sum(min(shop)[0] for shop in market)
    assert points[-1][1] == optimum(market, np.inf)
    for cost, value in points:
        assert value == optimum(market, cost) == sum(option.value for option in allocate(shops, cost))
    returns = [(v2 - v1) / (c2 - c1) for (c1, v1), (c2, v2) in pairwise(points)]
    assert returns == sorted(returns, reverse=True)


def test_what_is_left_buys_a_menu_below_the_hull():
    (chosen,) = allocate(options_of([[(0, 0), (4, 1), (5, 2), (10, 100)]]), 9)
    assert chosen.discount_cost == 5
