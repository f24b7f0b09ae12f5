"""A menu that a seller has typed: how it is read, and in plain words why it is not allowed."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from liftworks.errors import InputError
from liftworks.menus.rules import SLACK, Rules
from liftworks.online.listings import ListedMenu, Listing, LiveShop
from liftworks.tiers import AmountOff, FreeDelivery, Menu, Tier, describe, money, payout, percent_off

HOLDS = {
    "inactive": "Your shop has had too few recent orders for us to judge a change, so your menu stays as it is.",
    "locked": "The marketplace has fixed your menu for now. Ask them if you want to change it.",
    "limit": "Only some shops can change their menus this time, and yours stays as it is.",
}

# A mark before three digits groups thousands, and one before fewer is decimal: no amount has thousandths.
_AMOUNT = re.compile(r"(\d{1,12}|[1-9]\d{0,2}(?:[., ']\d{3}){1,3})(?:[.,](\d{1,2}))?", re.ASCII)
_PERCENTAGE = re.compile(r"(\d{1,2})(?:[.,](\d{1,2}))? ?%?", re.ASCII)


def read_menu(rows: Sequence[tuple[str, str]], rules: Rules, fee: int | None = None) -> Menu:
    """From the threshold and reward typed in each row, in any order and the rules' kind. Empty rows are no campaign."""
    tiers: list[Tier] = []
    for number, row in enumerate(rows, 1):
        threshold, discount = (text.strip() for text in row)
        if rules.kind == "delivery" and threshold and not discount:
            if not fee:
                raise InputError("We do not know your delivery fee, so we cannot value free delivery.")
            tiers.append(FreeDelivery(_cents(threshold), fee))
        elif rules.kind == "delivery" and discount:
            raise InputError(f"Line {number} takes only what customers spend to get free delivery.")
        elif rules.kind == "percent" and threshold and discount:
            tiers.append(percent_off(_cents(threshold), _basis_points(discount), rules.cap))
        elif threshold and discount:
            tiers.append(AmountOff(_cents(threshold), _cents(discount)))
        elif threshold or discount:
            raise InputError(f"Line {number} needs both what customers spend and what they get off.")
    return tuple(sorted(tiers))


def validation_errors(shop: LiveShop, menu: Menu, running: Collection[Menu | None] = ()) -> list[str]:
    """Every rule that the menu breaks, short of the budget. None binds a menu that the shop has, or is `running`."""
    publication, listing = shop
    if listing.hold:
        return [HOLDS[listing.hold]]
    if listing.rank_of(menu) or menu in (listing.current, *running):
        return []
    return list(broken_rules(publication.rules, menu)) or list(_too_far(shop, menu))


def over_budget(listing: Listing, offer: ListedMenu, running: Collection[Menu | None] = ()) -> list[str]:
    if (
        listing.most_cost is None
        or offer.discount_cost <= listing.most_cost
        or offer.menu in (listing.current, *running)
    ):
        return []
    return [
        f"These discounts would cost about {money(offer.discount_cost)} a week, and the marketplace's budget allows "
        f"your shop {money(listing.most_cost)}."
    ]


def is_untested(listing: Listing, menu: Menu) -> bool:
    lowest, highest = listing.known_thresholds
    return any(not lowest <= spend <= highest or off > listing.known_rate * spend + SLACK for spend, off, *_ in menu)


def broken_rules(rules: Rules, menu: Menu) -> Iterator[str]:
    """What `Rules.broken_by` finds, with the amounts at fault."""
    if not rules.fits(len(menu)):
        yield f"A menu has {'exactly' if rules.exact_tiers else 'at most'} {rules.tiers} offers, not {len(menu)}."
    spends, amounts = {tier.threshold for tier in menu}, {tier.discount for tier in menu if tier.kind == "amount"}
    for name, step, typed in (("Spends", rules.threshold_step, spends), ("Discounts", rules.step, amounts)):
        for amount in sorted(each for each in typed if each % step):
            yield f"{name} go in steps of {money(step)}, so {money(amount)} is not allowed."
    for tier in menu:
        spend, off, *_ = tier
        if not spend:
            yield "An offer needs an amount to spend, above zero."
        elif off <= 0:
            yield f"The offer at {money(spend)} takes nothing off. Give it a discount, or empty its line."
        elif off > rules.max_rate * spend + SLACK:
            remedy = {
                "amount": f", so up to {money(rules.largest_discount(spend))} here",
                "percent": "",
                "delivery": f", and your delivery fee is {money(off)}",
            }
            yield (
                f"{_in_words(tier)} is too much. A discount can be at most {100 * rules.max_rate:g}% of the "
                f"spend{remedy[tier.kind]}."
            )
    for lower, upper in pairwise(menu):
        (low, low_off, *_), (high, high_off, *_) = lower, upper
        if high == low:
            yield f"Two offers start at {money(low)}. Keep one of them."
        elif high - low < rules.min_gap:
            yield f"{money(low)} and {money(high)} are too close. Keep them at least {money(rules.min_gap)} apart."
        elif high_off <= (anyway := payout((lower,), [high])[0]):
            yield f"Spending {money(high)} must earn more than the {money(anyway)} off that the offer below gives."
        elif high - high_off < low - low_off:
            yield (
                f"A basket of {money(high)} would cost {money(high - high_off)}, which is less than the "
                f"{money(low - low_off)} that one of {money(low)} costs. Lower its discount, or raise its spend."
            )


def _too_far(shop: LiveShop, menu: Menu) -> Iterator[str]:
    publication, listing = shop
    if (share := publication.request.max_change) is None or not listing.current:
        return

    def is_near(tier: Tier, had: Tier) -> bool:
        return all(abs(new - old) <= share * old + SLACK for new, old in zip(tier[:2], had[:2], strict=True))

    for tier in menu:
        if not any(is_near(tier, had) for had in listing.current):
            yield (
                f"{_in_words(tier)} is too big a change. The spend, and what it earns, must both stay within "
                f"{100 * share:g}% of an offer that you already had."
            )


def _in_words(tier: Tier) -> str:
    return describe((tier,)).capitalize()


def _basis_points(text: str) -> int:
    if not (found := _PERCENTAGE.fullmatch(unicodedata.normalize("NFKC", text))):
        raise InputError(f"“{text[:30]}” is not a percentage below 100. Write it like 10 or 7.5.")
    return 100 * int(found[1]) + int((found[2] or "").ljust(2, "0"))


def _cents(text: str) -> int:
    plain = "".join(each for each in unicodedata.normalize("NFKC", text) if unicodedata.category(each) != "Sc")
    if not (found := _AMOUNT.fullmatch(plain.strip())):
        raise InputError(f"“{text[:30]}” is not an amount. Write it like 40 or 7.50.")
    return 100 * int(re.sub(r"\D", "", found[1])) + int((found[2] or "").ljust(2, "0"))
