import numpy as np
import pytest
from menus.toy_shops import forecasts, shoppers

from liftworks.menus.rules import Rules, SearchSpace
from liftworks.menus.search.exhaustive import all_menus, exhaustive
from liftworks.menus.search.hill_climbing import best
from liftworks.menus.shop import ForecastCache


@pytest.mark.parametrize(("typical", "pull", "exact"), [(3000, 3.0, False), (3800, 1.8, False), (2500, 2.4, True)])
def test_best_reaches_99_percent_of_the_gain_with_2_percent_of_the_evaluations(typical, pull, exact):
    space, forecast = SearchSpace(Rules(3, 600, 200, 0.25, exact), 1600, 7400), shoppers(typical, pull)
    cache, rng = ForecastCache(forecasts(forecast).search), np.random.default_rng(0)
    found = best(space, lambda menus: cache(menus).net_gmv[0], rng)
    optimum = exhaustive(space, lambda menus: forecast(menus).net_gmv, rng)

    nothing, ours, most = forecast([(), found, optimum]).net_gmv
    assert len(optimum) > 1
    assert ours - nothing >= 0.99 * (most - nothing)
    assert len(cache.weeks) < 0.02 * sum(1 for _ in all_menus(space))


def test_a_grid_a_hundred_times_finer_costs_few_more_evaluations_and_loses_nothing():
    def search(step):
        cache = ForecastCache(forecasts(shoppers(3000)).search)
        menu = best(
            SearchSpace(Rules(step=step), 1500, 7000), lambda menus: cache(menus).net_gmv[0], np.random.default_rng(0)
        )
        return np.diff(cache([(), menu]).net_gmv).item(), len(cache.weeks)

    (coarse_gain, coarse_count), (fine_gain, fine_count) = search(100), search(1)
    assert fine_gain >= 0.99 * coarse_gain
    assert fine_count < 10 * coarse_count
