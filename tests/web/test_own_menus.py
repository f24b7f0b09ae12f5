import pytest
from hypothesis import given
from hypothesis import strategies as st
from web.driving import SHOP, ZEROS

from liftworks.errors import InputError
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.online.custom_menus import broken_rules, over_budget, read_menu, validation_errors
from liftworks.online.listings import Listing, LiveShop, Publication
from liftworks.tiers import AmountOff, FreeDelivery, as_menu, money, percent_off

AMOUNTS = st.integers(0, 40).map(lambda halves: 50 * halves)
SPENDS = AMOUNTS.map(lambda cents: 4 * cents)
TIERS = (
    st.builds(AmountOff, SPENDS, AMOUNTS),
    st.builds(percent_off, SPENDS, AMOUNTS.map(lambda points: 2 * points), st.sampled_from([0, 900])),
    st.builds(FreeDelivery, SPENDS, st.just(495)),
)


def shop_of(plan, shop_id=SHOP, **limits):
    request, (advice,) = Request(**limits), (each for each in plan.advice if each.shortlist.shop.id == shop_id)
    return LiveShop(
        Publication.model_construct(rules=request.binding(plan.rules), request=request), Listing.of(advice, request)
    )


@given(
    st.one_of(st.lists(tiers, max_size=4) for tiers in TIERS).map(sorted).map(tuple),
    st.builds(
        Rules,
        st.integers(1, 3),
        st.sampled_from([0, 500]),
        st.sampled_from([50, 100]),
        exact_tiers=st.booleans(),
        threshold_step=st.sampled_from([0, 400]),
    ),
)
def test_the_seller_is_told_why_exactly_when_a_rule_is_broken(menu, rules):
    assert bool(list(broken_rules(rules, menu))) == bool(rules.broken_by(menu))


@given(st.integers(0, 10**11))
def test_amounts_read_back_as_the_page_shows_them(cents):
    assert read_menu([(money(cents), "1")], Rules()) == ((cents, 100),)


@pytest.mark.parametrize(
    ("text", "cents"),
    [("7,5", 750), (" €7.50 ", 750), ("1.200", 120_000), ("1 200,50", 120_050), ("\uff14\uff10", 4000), ("007", 700)],
)
def test_amounts_are_read_as_people_type_them(text, cents):
    assert read_menu([("", ""), (text, "1")], Rules()) == ((cents, 100),)


@pytest.mark.parametrize("text", ["", "-4", "10%", "nan", "1e3", "0.125", "4.", "9" * 30])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match=r"not an amount|needs both"):
        read_menu([("40", text)], Rules())


def test_a_menu_is_read_in_the_kind_that_was_published():
    percent, delivery = Rules(kind="percent", cap=1500), Rules(kind="delivery")
    assert read_menu([("80", "12,5 %"), ("50", "10")], percent) == (
        (5000, 500, "percent", 1000, 1500),
        (8000, 1000, "percent", 1250, 1500),
    )
    assert read_menu([("35", "")], delivery, 495) == ((3500, 495, "delivery"),)
    for line, rules in [(("50", "€5"), percent), (("50", "100"), percent), (("35", "5"), delivery)]:
        with pytest.raises(InputError):
            read_menu([line], rules, 495)


def test_the_analysts_limits_bind_sellers_too(plan):
    near = shop_of(plan, max_change=0.1)
    near = near._replace(listing=near.listing.model_copy(update={"current": as_menu([(5000, 1000)])}))
    assert validation_errors(near, as_menu([(5500, 900)])) == []
    assert "too big a change" in validation_errors(near, as_menu([(5600, 900)]))[0]

    listing = shop_of(plan, ZEROS, budget=10**6).listing
    first = listing.offers[0]
    assert over_budget(listing, first) == []
    dearer = first.model_copy(update={"menu": as_menu([(900, 100)]), "discount_cost": first.discount_cost + 1})
    assert "budget" in over_budget(listing, dearer)[0]
    assert over_budget(listing, dearer, [dearer.menu]) == []
    assert over_budget(listing.model_copy(update={"current": dearer.menu}), dearer) == []

    locked = near._replace(listing=near.listing.model_copy(update={"hold": "locked"}))
    assert "fixed your menu" in validation_errors(locked, locked.listing.offers[0].menu)[0]
