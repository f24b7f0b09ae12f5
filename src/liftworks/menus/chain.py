"""One menu for all shops. The chain is searched as if it were one shop, whose week is the sum of its shops' weeks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from liftworks.errors import InputError
from liftworks.menus.recommendation import Recommendation, ShopAdvice, make_recommendation
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.shop import Forecast, Forecasts, Shop, TierWeek, Week
from liftworks.menus.shortlist import shortlist, shortlist_of
from liftworks.menus.valuation import Valuation
from liftworks.tiers import AmountOff, FreeDelivery, Menu, money

AS_THEY_ARE: Menu = (AmountOff(0, 0),)  # stands for each shop's own menu, where those differ

Member = tuple[Shop, Forecasts]


def recommend_one_menu(shops: Sequence[Member], rules: Rules, request: Request) -> Recommendation:
    """The objective and its guard on profit hold for the total of the shops that may change."""
    staying = {
        shop.id: kept for shop, own in shops if (kept := _if_it_must_stay(shop, own, rules, request)) is not None
    }
    members, others = (
        [each for each in shops if each[0].id not in staying],
        [each.shortlist for each in staying.values()],
    )
    if not members:
        return Recommendation(list(staying.values()), rules, request.model_copy(update={"kind": rules.kind}), [])
    spent = sum(each.as_it_is.discount_cost for each in others)
    if request.budget is not None and spent > 100 * request.budget:
        raise InputError(
            f"--budget cannot be met: the shops that keep their menus are expected to cost {money(spent)} a week."
        )
    left = request.model_copy(update={"budget": None if request.budget is None else request.budget - spent / 100})

    chain = _as_one_shop([shop for shop, _ in members], request)
    by_tier = _summed_tiers(members) if all(each.by_tier for _, each in members) else None
    forecasts = Forecasts(
        _summed(members, lambda each: each.search), _summed(members, lambda each: each.review), by_tier
    )
    whole = make_recommendation([shortlist(chain, forecasts, rules, left)], rules, left)

    advice = {shop.id: _at_shop(whole.advice[0], shop, own, rules, request) for shop, own in members}
    advice |= staying
    value = sum(each.as_it_is.value for each in others)
    curve = [(cost + spent, gain + value) for cost, gain in whole.curve]
    asked = whole.request.model_copy(update={"budget": request.budget})
    return replace(whole, advice=[advice[shop.id] for shop, _ in shops], request=asked, curve=curve)


def _if_it_must_stay(shop: Shop, forecasts: Forecasts, rules: Rules, request: Request) -> ShopAdvice | None:
    if not shop.active or shop.id in request.locked:
        note = "Locked." if shop.active else "Too few recent orders to judge."
    elif shop.current is None:
        note = "It was left out of the one menu, because its current menu is unknown. Give that with --current."
    elif rules.kind == "delivery" and not shop.delivery_fee:
        note = "It was left out of the one menu, because its delivery fee is unknown. Give --delivery-fee."
    else:
        return None
    listed = shortlist_of([], shop, forecasts, rules, request, trial=False)
    return ShopAdvice(listed, [listed.as_it_is], note)


def _as_one_shop(shops: Sequence[Shop], request: Request) -> Shop:
    sales = [sum(shop.orders) for shop in shops]

    def mean(values: Sequence[float]) -> float:
        return float(np.average(values, weights=sales))

    orders = np.sort(np.concatenate([shop.orders for shop in shops]))
    menus, fees = {shop.current for shop in shops}, [shop.delivery_fee for shop in shops if shop.delivery_fee]
    return replace(
        shops[0],
        id="all shops",
        current=AS_THEY_ARE if len(menus) > 1 else shops[0].current,
        orders_seen=len(orders),
        margin=mean([Valuation(shop, request).margin for shop in shops]),
        baskets=np.quantile(orders, np.linspace(0.005, 0.995, 100)).tolist(),
        lowest=mean([shop.lowest for shop in shops]),
        highest=mean([shop.highest for shop in shops]),
        discounts_paid=sum(shop.discounts_paid for shop in shops),
        orders=orders.tolist(),
        bunches=sorted({amount for shop in shops for amount in shop.bunches}),
        delivery_fee=max(fees, default=None),
    )


def _own(menu: Menu, shop: Shop) -> Menu:
    """The chain's menu as this shop runs it: free delivery is worth its own fee."""
    if menu == AS_THEY_ARE:
        return shop.current or ()
    if menu == shop.current:
        return menu
    fee = shop.delivery_fee
    return tuple(tier._replace(discount=fee) if isinstance(tier, FreeDelivery) and fee else tier for tier in menu)


def _summed(members: Sequence[Member], which: Callable[[Forecasts], Forecast]) -> Forecast:
    def forecast(menus: Sequence[Menu]) -> Week:
        return Week(*np.sum([which(own)([_own(menu, shop) for menu in menus]) for shop, own in members], axis=0))

    return forecast


def _summed_tiers(members: Sequence[Member]) -> Callable[[Sequence[Menu]], list[list[TierWeek]]]:
    def by_tier(menus: Sequence[Menu]) -> list[list[TierWeek]]:
        totals = [np.zeros((len(menu), len(TierWeek._fields))) for menu in menus]
        for shop, own in members:
            found = own.by_tier([_own(menu, shop) for menu in menus]) if own.by_tier else []
            for total, menu, tiers in zip(totals, menus, found, strict=True):
                weeks = np.reshape(tiers, (-1, len(TierWeek._fields)))
                total += weeks.sum(0) if menu == AS_THEY_ARE else weeks
        return [[TierWeek(*tier) for tier in total.tolist()] for total in totals]

    return by_tier


def _at_shop(chain: ShopAdvice, shop: Shop, forecasts: Forecasts, rules: Rules, request: Request) -> ShopAdvice:
    menus = list(dict.fromkeys(_own(option.menu, shop) for option in chain.ranked))
    listed = shortlist_of(menus, shop, forecasts, rules, request, trial=chain.shortlist.trial)
    valued = {option.menu: option for option in listed.options}
    note = "One menu was chosen for all shops, by their total."
    if chain.ranked[0].menu == AS_THEY_ARE:
        note = "No single menu for all shops is expected to beat the menus that they have."
    first, *others = (valued[menu] for menu in menus)
    others = [each for each in others if request.budget is None or each.discount_cost <= first.discount_cost]
    return ShopAdvice(listed, [first, *others], note, saving=chain.saving)
