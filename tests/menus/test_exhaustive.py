import numpy as np
import pytest
from hypothesis import given, settings
from menus.toy_shops import brute_force, rugged, small_spaces

from liftworks.errors import InputError
from liftworks.menus.request import MAX_STEPS
from liftworks.menus.rules import Rules, SearchSpace
from liftworks.menus.search.exhaustive import all_menus, exhaustive


@settings(max_examples=60)
@given(small_spaces)
def test_listing_and_searching_agree_with_brute_force(space):
    menus, score = brute_force(space), rugged(0)
    assert sorted(all_menus(space)) == sorted(menus)
    assert exhaustive(space, score, np.random.default_rng(0)) == menus[score(menus).argmax()]


@pytest.mark.parametrize("rules", [Rules(3, step=1), Rules(8, step=1, max_rate=0.99)])
def test_too_many_menus_are_refused_before_any_is_valued(rules):
    with pytest.raises(InputError, match=r"would try more than 500,000 menus .* Raise --step"):
        exhaustive(SearchSpace(rules, 0, 5 * MAX_STEPS), pytest.fail, np.random.default_rng(0))


def test_a_few_long_menus_are_listed_without_trying_every_start():
    space = SearchSpace(Rules(8, 1000, 100, max_rate=0.1, exact_tiers=True), 1000, 8000)
    assert list(all_menus(space)) == [(), tuple((1000 * i, 100 * i) for i in range(1, 9))]
