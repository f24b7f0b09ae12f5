from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from menus.toy_shops import brute_force, rugged, small_spaces

from liftworks.errors import InputError
from liftworks.menus.request import MOST_STEPS
from liftworks.menus.rules import Rules, Space
from liftworks.menus.search.exhaustive import all_menus, count_menus, exhaustive


@settings(max_examples=60)
@given(small_spaces)
def test_counting_listing_and_searching_agree_with_brute_force(space):
    menus, score = brute_force(space), rugged(0)
    assert count_menus(space) == len(menus)
    assert sorted(all_menus(space)) == sorted(menus)
    assert exhaustive(space, score, np.random.default_rng(0)) == menus[score(menus).argmax()]


def test_too_many_menus_are_refused_with_their_count():
    # 100 thresholds that all take the same 9 discounts: a menu is any k of the one with any k of the other.
    space = Space(Rules(min_gap=0, max_rate=0.009), 100_000, 109_900)
    count = sum(comb(100, k) * comb(9, k) for k in range(4))
    with pytest.raises(InputError, match=f"would try {count:,} menus .* Raise --step"):
        exhaustive(space, pytest.fail, np.random.default_rng(0))


@pytest.mark.parametrize("rules", [Rules(1, step=1), Rules(3, step=1), Rules(8, step=1, max_rate=0.99)])
def test_it_refuses_at_the_finest_step_without_listing_the_menus(rules):
    with pytest.raises(InputError, match=r"would try (at least )?[\d,]{10,} menus"):
        exhaustive(Space(rules, 0, 5 * MOST_STEPS), pytest.fail, np.random.default_rng(0))


def test_a_few_long_menus_are_listed_without_trying_every_start():
    space = Space(Rules(8, 1000, 100, max_rate=0.1, exact_tiers=True), 1000, 8000)
    assert list(all_menus(space)) == [(), tuple((1000 * i, 100 * i) for i in range(1, 9))]
