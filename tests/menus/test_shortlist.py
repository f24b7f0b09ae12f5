import numpy as np
import pytest
from menus.toy_shops import forecasts, shoppers, toy_shop

from liftworks.errors import InputError
from liftworks.menus.alternatives import different
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.search import SEARCHES
from liftworks.menus.shop import ForecastCache, Week
from liftworks.menus.shortlist import shortlist

RULES = Rules(2, 600, 300)
CURRENT = ((3000, 300),)
FORECAST = shoppers(3000)


def options_of(shop, **asked):
    return shortlist(shop, forecasts(FORECAST), RULES, Request(**{"objective": "gmv"} | asked)).options


def test_the_cache_values_each_menu_once():
    asked = []
    cache = ForecastCache(lambda menus: asked.append(menus) or forecasts(FORECAST).search(menus))
    cache([(), ()])
    assert cache([CURRENT, (), CURRENT]).net_gmv[0] == pytest.approx(FORECAST([CURRENT, (), CURRENT]).net_gmv)
    assert asked == [[()], [CURRENT]]


@pytest.mark.parametrize(("own", "given", "used"), [(0.6, None, 0.6), (None, 0.5, 0.5), (0.6, 0.5, 0.6), (0, 0.5, 0)])
def test_profit_is_the_margin_on_baskets_less_discounts(own, given, used):
    options = options_of(toy_shop(margin=own), objective="profit", margin=given)
    for option in options:
        assert option.value == pytest.approx(used * option.net_gmv - (1 - used) * option.discount_cost, abs=2)
    assert bool(options[0].menu) == (used > 0)


def test_profit_without_a_margin_is_refused():
    with pytest.raises(InputError, match="needs margins, and there is none for 'a'"):
        options_of(toy_shop(), objective="profit")


def test_discounts_stay_as_shallow_as_the_logs_have_seen():
    for deepest, within in ((1.0, False), (0.08, True)):
        tiers = [tier for option in options_of(toy_shop(deepest=deepest)) for tier in option.menu]
        assert all(discount <= 0.08 * threshold for threshold, discount in tiers) == within


@pytest.mark.parametrize("search", SEARCHES)
def test_a_shop_with_no_legal_campaign_still_gets_a_shortlist_under_a_budget(search):
    options = options_of(toy_shop(current=CURRENT, lowest=0, highest=200), search=search, budget=10)
    assert {option.menu for option in options} == {(), CURRENT}


def test_a_fraction_of_a_cent_is_not_free():
    def forecast(menus):
        sizes = np.array([len(menu) for menu in menus])
        return Week(1000.0 + 100 * sizes, 0.2 * sizes)

    options = shortlist(toy_shop(), forecasts(forecast), RULES, Request(budget=0)).options
    assert all(option.discount_cost == bool(option.menu) for option in options)


def test_a_nudged_amount_or_a_tier_out_of_reach_is_no_real_choice():
    first, nudged, unreached, deeper = ((3000, 500),), ((3000, 600),), ((3000, 500), (90_000, 900)), ((3000, 900),)
    assert different([first, nudged, unreached, deeper, ()], toy_shop(), 5) == [first, deeper, ()]
    assert different([first, deeper, ()], toy_shop(), 2) == [first, deeper]


def test_menus_that_look_alike_are_no_choice_even_where_few_baskets_reach_them():
    shop = toy_shop(orders=[2000.0] * 99 + [21_000.0])
    first, lookalike, shallower = ((20_400, 2700),), ((19_300, 2400),), ((20_400, 1500),)
    assert different([first, lookalike, shallower], shop, 3) == [first, shallower]
