"""What every search must do."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from menus.toy_shops import inside, near, rugged, shoppers, small_spaces

from liftworks.menus.rules import Rules, SearchSpace
from liftworks.menus.search import SEARCHES

pytestmark = pytest.mark.parametrize("name", SEARCHES)


def run(name, space, score, seed=0):
    return SEARCHES[name](space, score, np.random.default_rng(seed))


def net_gmv(menus):
    return shoppers(3000)(menus).net_gmv


@settings(max_examples=60)
@given(space=small_spaces, seed=st.integers(0, 1000))
def test_the_result_is_legal_repeatable_and_no_worse_than_no_campaign(name, space, seed):
    score = rugged(seed)
    menu = run(name, space, score, seed)
    assert inside(menu, space)
    assert all(type(amount) is int for tier in menu for amount in tier)
    assert score([menu]) >= score([()])
    assert run(name, space, score, seed) == menu


def test_a_gain_is_found_where_customers_respond(name):
    menu = run(name, SearchSpace(Rules(2, 500, 300), 1500, 6000), net_gmv)
    assert net_gmv([menu]) > 1.02 * net_gmv([()])


def test_no_campaign_wins_where_discounts_only_cost(name):
    def score(menus):
        return np.array([-float(sum(discount for _, discount in menu)) for menu in menus])

    for exact in (False, True):
        assert run(name, SearchSpace(Rules(2, 500, 200, exact_tiers=exact), 0, 3000), score) == ()


@pytest.mark.parametrize("tiers", [1, 2, 3, 4])
def test_exact_tiers_are_met_even_where_fewer_would_earn_more(name, tiers):
    def score(menus):
        return np.array([10.0 - len(menu) if menu else 0 for menu in menus])

    space = SearchSpace(Rules(tiers, 400, 200, exact_tiers=True), 0, 3200)
    menu = run(name, space, score)
    assert len(menu) == tiers
    assert inside(menu, space)


def test_tiers_move_only_as_far_as_the_change_limit(name):
    def score(menus):
        return np.array([float(sum(map(sum, menu))) for menu in menus])

    current = ((3000, 500), (6000, 1000))
    menu = run(name, SearchSpace(Rules(2), 0, 9000, current, max_change=0.2), score)
    assert near(menu, current, 0.2)
    assert menu[-1] == (7200, 1200)


@pytest.mark.parametrize(
    "space",
    [
        SearchSpace(Rules(), 5000, 4000),
        SearchSpace(Rules(), 0, 300),
        SearchSpace(Rules(max_rate=0), 0, 5000),
        SearchSpace(Rules(min_gap=4000, exact_tiers=True), 0, 5000),
        SearchSpace(Rules(), 0, 5000, ((4950, 250),), max_change=0),
    ],
)
def test_an_empty_space_gives_no_campaign(name, space):
    assert run(name, space, lambda menus: np.array([float(len(menu)) for menu in menus])) == ()
