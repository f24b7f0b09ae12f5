"""A menu that a seller has typed: how it is read, and in plain words why it is not allowed."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

from liftworks.errors import InputError
from liftworks.menus.rules import SLACK, Rules, SearchSpace
from liftworks.online.listings import ListedMenu, Listing, LiveShop
from liftworks.tiers import AmountOff, Menu, money

HOLDS = {
    "inactive": "Your shop has had too few recent orders for us to judge a change, so your menu stays as it is.",
    "locked": "The marketplace has fixed your menu for now. Ask them if you want to change it.",
    "limit": "Only some shops can change their menus this time, and yours stays as it is.",
}

# A mark before three digits groups thousands, and one before fewer is decimal: no amount has thousandths.
_AMOUNT = re.compile(r"(\d{1,12}|[1-9]\d{0,2}(?:[., ']\d{3}){1,3})(?:[.,](\d{1,2}))?", re.ASCII)


def read_menu(rows: Sequence[tuple[str, str]]) -> Menu:
    """From the threshold and discount typed in each row, in any order. Empty rows are no campaign."""
    tiers = []
    for number, row in enumerate(rows, 1):
        threshold, discount = (text.strip() for text in row)
        if threshold and discount:
            tiers.append(AmountOff(_cents(threshold), _cents(discount)))
        elif threshold or discount:
            raise InputError(f"Line {number} needs both what customers spend and what they get off.")
    return tuple(sorted(tiers))


def validation_errors(shop: LiveShop, menu: Menu) -> list[str]:
    """Every rule that the menu breaks, short of the budget, which takes a forecast."""
    publication, listing = shop
    if listing.hold:
        return [HOLDS[listing.hold]]
    if listing.rank_of(menu):
        return []
    return list(broken_rules(publication.rules, menu)) or list(_too_far(shop, menu))


def over_budget(listing: Listing, offer: ListedMenu) -> list[str]:
    if listing.most_cost is None or offer.discount_cost <= listing.most_cost:
        return []
    return [
        f"These discounts would cost about {money(offer.discount_cost)} a week, and the marketplace's budget allows "
        f"your shop {money(listing.most_cost)}."
    ]


def is_untested(listing: Listing, menu: Menu) -> bool:
    lowest, highest = listing.known_thresholds
    return any(not lowest <= spend <= highest or off > listing.known_rate * spend + SLACK for spend, off in menu)


def broken_rules(rules: Rules, menu: Menu) -> Iterator[str]:
    """What `Rules.broken_by` finds, with the amounts at fault."""
    if not rules.fits(len(menu)):
        yield f"A menu has {'exactly' if rules.exact_tiers else 'at most'} {rules.tiers} offers, not {len(menu)}."
    for name, step, side in (("Spends", rules.threshold_step, 0), ("Discounts", rules.step, 1)):
        for amount in sorted({tier[side] for tier in menu if tier[side] % step}):
            yield f"{name} go in steps of {money(step)}, so {money(amount)} is not allowed."
    for spend, off in menu:
        if off <= 0:
            yield f"The offer at {money(spend)} takes nothing off. Give it a discount, or empty its line."
        elif off > rules.max_rate * spend + SLACK:
            yield (
                f"{money(off)} off {money(spend)} is too much. A discount can be at most {100 * rules.max_rate:g}% "
                f"of the spend, so up to {money(rules.largest_discount(spend))} here."
            )
    for (low, low_off), (high, high_off) in pairwise(menu):
        if high == low:
            yield f"Two offers start at {money(low)}. Keep one of them."
        elif high - low < rules.min_gap:
            yield f"{money(low)} and {money(high)} are too close. Keep them at least {money(rules.min_gap)} apart."
        elif high_off <= low_off:
            yield f"Spending {money(high)} must earn more than the {money(low_off)} off that {money(low)} earns."
        elif high - high_off < low - low_off:
            yield (
                f"A basket of {money(high)} would cost {money(high - high_off)}, which is less than the "
                f"{money(low - low_off)} that one of {money(low)} costs. Lower its discount, or raise its spend."
            )


def _too_far(shop: LiveShop, menu: Menu) -> Iterator[str]:
    publication, listing = shop
    if (share := publication.request.max_change) is None or not menu or menu == listing.current:
        return
    space = SearchSpace(publication.rules, 0, menu[-1][0], listing.current or (), share)
    for spend, off in menu:
        if not space.has(AmountOff(spend, off)):
            yield (
                f"{money(off)} off {money(spend)} is too big a change. Both amounts must stay within "
                f"{100 * share:g}% of an offer that you already had."
            )


def _cents(text: str) -> int:
    plain = "".join(each for each in unicodedata.normalize("NFKC", text) if unicodedata.category(each) != "Sc")
    if not (found := _AMOUNT.fullmatch(plain.strip())):
        raise InputError(f"“{text[:30]}” is not an amount. Write it like 40 or 7.50.")
    return 100 * int(re.sub(r"\D", "", found[1])) + int((found[2] or "").ljust(2, "0"))
