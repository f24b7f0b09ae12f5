"""The sentences that go with a shop's first menu."""

from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.shop import Shortlist, ValuedMenu
from liftworks.tiers import describe, money

MAX_MULTIPLE = 10  # of the response; no real market is that far from the estimate


def note_on(first: ValuedMenu, shortlist: Shortlist, rules: Rules, request: Request, waiting: bool) -> str:
    shop = shortlist.shop
    broken = request.binding(rules).broken_by(first.menu)
    searched = bool(shortlist.open_options)
    campaigns = [
        shortlist.near_miss,
        *(option for option in shortlist.options if option.menu not in ((), shop.current)),
    ]
    bunches = " and ".join(map(money, shop.bunches))
    notes = {
        "Too few recent orders to judge.": not shop.active,
        "Locked.": shortlist.locked,
        "A change would help, but other shops come first under the limit on changed shops.": waiting,
        "The current menu is unknown: discounts were paid that no campaign explains.": shop.current is None,
        f"Orders bunch just above {bunches}, which no campaign explains. If an offer such as free delivery starts "
        "there, add it to the campaigns table.": bool(bunches),
        f"The log has no campaign of the kind {rules.kind}, so how customers value one is assumed.": searched
        and shop.evidence != "assumed"
        and rules.kind not in shop.kinds_seen,
        "This menu would lose if customers respond in a way that the log cannot rule out.": shop.measured
        and not first.safe,
        "Its delivery fee is unknown. Give --delivery-fee.": rules.kind == "delivery" and not shop.delivery_fee,
        "No new campaign within the limits suits its baskets.": searched and not any(campaigns),
        f"The current menu is outside the rules: {'; '.join(broken)}.": bool(broken),
        _what_would_pay(first, shortlist): True,
    }
    return " ".join(note for note, applies in notes.items() if applies and note)


def _what_would_pay(first: ValuedMenu, shortlist: Shortlist) -> str:
    option, now = next(iter(shortlist.test_menus), shortlist.near_miss), shortlist.current
    if option is None or now is None:
        return ""
    gross, cost = option.gross - now.gross, option.discount_cost - now.discount_cost
    # Under plain `gmv`, a menu pays if it adds more to baskets than to discounts.
    by_profit = shortlist.guarded or option.value == option.profit
    change = option.profit - now.profit if by_profit else gross - cost
    if change >= 0:
        return ""
    ways = [f"at a margin of {cost / gross:.0%}"] if by_profit and 0 < cost < gross else []
    if option.windfall is not None and now.windfall is not None:
        unmoved = now.windfall - option.windfall
        if change > unmoved and (multiple := unmoved / (unmoved - change)) <= MAX_MULTIPLE:
            ways.append(f"if customers responded {max(multiple, 1.1):.1f} times as strongly")
    opening = f"No new menu is expected to pay{f' at a margin of {shortlist.margin:.0%}' if by_profit else ''}."
    if not ways:
        return f"{opening} Nor would a higher margin or a stronger response make one pay."
    subject = "This one" if option == first else f"The nearest, {describe(option.menu)},"
    return f"{opening} {subject} would pay {', or '.join(ways)}."
