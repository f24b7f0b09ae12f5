import pytest
from hypothesis import given, settings
from menus.toy_shops import any_menus, brute_force, inside, legal, small_spaces

from liftworks.errors import InputError
from liftworks.menus.rules import Rules, SearchSpace, usual_step, usual_threshold_step
from liftworks.tiers import describe


def test_menus_are_described_in_money():
    assert describe(((4990, 500), (120_000, 1250))) == "5 off 49.90, 12.50 off 1,200"
    assert describe(()) == "no campaign"


@pytest.mark.parametrize(
    ("typical", "past", "step"),
    [(3.5, [], 1), (45, [], 1), (45, [50, 5], 1), (600, [], 10), (3200, [], 100), (3200, [3000, 250], 250)],
)
def test_the_usual_step_suits_dollars_and_yen(typical, past, step):
    assert usual_step(100 * typical, [100 * amount for amount in past]) == 100 * step


@pytest.mark.parametrize(
    ("typical", "step", "expected"),
    [(8, 1, 1), (18, 1, 5), (45, 1, 5), (45, 0.5, 5), (45, 3, 3), (100, 1, 10), (255, 10, 20), (4500, 100, 500)],
)
def test_thresholds_are_round_for_their_baskets(typical, step, expected):
    assert usual_threshold_step(100 * typical, round(100 * step)) == 100 * expected


def test_an_odd_past_campaign_does_not_make_the_step_fine():
    assert usual_step(320_000, [299_900, 30_000]) == 10_000


@pytest.mark.parametrize(
    ("menu", "words"),
    [
        (((1000, 100), (2000, 200), (3000, 300), (4000, 400)), "4 tiers"),
        (((1000, 100), (1400, 200)), "5 apart"),
        (((1000, 200), (2000, 200)), "rising"),
        (((1050, 100),), "multiples of 1"),
        (((1000, 150),), "discounts must be multiples of 1"),
        (((20_600, 1700), (21_100, 2300)), "may not cost the customer less"),
        (((1000, 400),), "30%"),
    ],
)
def test_a_broken_rule_is_named(menu, words):
    (broken,) = Rules().broken_by(menu)
    assert words in broken


@pytest.mark.parametrize("percent", [7, 29, 57, 58])
def test_a_discount_of_exactly_the_rate_is_legal(percent):
    rules = Rules(max_rate=percent / 100)
    assert rules.largest_discount(10_000) == 100 * percent
    assert not rules.broken_by(((10_000, 100 * percent),))


def test_the_search_and_the_rules_agree_just_below_a_round_rate():
    rules = Rules(step=100_000, max_rate=0.3333333333)
    assert not any(rules.broken_by((tier,)) for tier in SearchSpace(rules, 0, 1_000_000).pairs())


@given(small_spaces, any_menus(1200))
def test_the_checks_agree_with_the_restated_rules(space, menu):
    for menu_of_any_kind in (menu, tuple((2 * t, 2 * d) for t, d in menu), space.current):
        assert space.allows(menu_of_any_kind) == inside(menu_of_any_kind, space)
        assert (not space.rules.broken_by(menu_of_any_kind)) == legal(menu_of_any_kind, space.rules)


@settings(max_examples=60)
@given(small_spaces)
def test_the_simplest_menu_is_found_whenever_there_is_a_campaign(space):
    campaigns, simplest = brute_force(space)[1:], space.simplest()
    if campaigns:
        assert simplest in campaigns
        assert len(simplest) == min(map(len, campaigns))
    else:
        assert simplest is None


def test_the_simplest_menu_may_have_to_skip_the_lowest_threshold():
    current = ((4000, 1000), (5000, 200), (6000, 400))
    assert SearchSpace(Rules(tiers=2, exact_tiers=True), 0, 9000, current, max_change=0).simplest() == current[1:]


@pytest.mark.parametrize(
    ("rules", "limits"),
    [
        (Rules(max_rate=0.001, exact_tiers=True), "--threshold-step 1, --step 1 and --max-rate 0.001"),
        (
            Rules(4, 0, 1000, 0.3, exact_tiers=True),
            "--exact-tiers with --tiers 4, --threshold-step 10, --step 10 and --max-rate 0.3",
        ),
        (
            Rules(3, 5000, exact_tiers=True),
            "--exact-tiers with --tiers 3, --min-gap 50, --threshold-step 1, --step 1 and --max-rate 0.3",
        ),
    ],
)
def test_impossible_rules_name_the_limits_that_clash(rules, limits):
    with pytest.raises(InputError, match=f"No menu can meet {limits}: that needs a threshold above 100,"):
        rules.check_possible(10_000)
