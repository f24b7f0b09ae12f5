"""A recommendation as sellers get it. Money is in cents, and figures are for a week."""

import math
from datetime import date, datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel

from liftworks.menus.recommendation import Recommendation, ShopAdvice, Status
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.shop import Shop, Shortlist, ValuedMenu
from liftworks.menus.valuation import BreakEven
from liftworks.tiers import Menu

Hold = Literal["inactive", "locked", "limit"]


class Publication(BaseModel):
    """Where the live menus came from, and the rules that they were made under."""

    id: str
    market: int
    published_at: datetime
    source: str
    last_day: date
    model: str
    simulated: bool
    rules: Rules
    request: Request


class ListedMenu(BaseModel):
    """A menu with its expected week. Gains are in the objective, over the listing's `current` menu."""

    menu: Menu
    net_gmv: int
    discount_cost: int
    gain: float | None
    interval: tuple[float, float] | None  # of the gain
    current_value: float | None
    profit_change: float | None
    break_even: BreakEven | None  # None without a comparison, or if it adds cost and no sales

    @classmethod
    def of(cls, option: ValuedMenu, shortlist: Shortlist) -> "ListedMenu":
        now, interval = shortlist.current, shortlist.range_of(option)
        point = BreakEven.between(now, option) if now and option != now else BreakEven()
        return cls(
            menu=option.menu,
            net_gmv=option.net_gmv,
            discount_cost=option.discount_cost,
            gain=option.gain,
            interval=None if math.isnan(interval[0]) else interval,
            current_value=now.value if now else None,
            profit_change=option.profit - now.profit if now else None,
            break_even=None if math.isnan(point.margin) else point,
        )

    def as_lift(self, gain: float | None) -> float | None:
        return gain / abs(self.current_value) if gain is not None and self.current_value else None


class Listing(BaseModel):
    """One shop's part of a publication."""

    shop_id: str
    current: Menu | None  # when it was published; None if unknown
    current_cost: int
    offers: list[ListedMenu]  # by rank
    status: Status  # of the first
    trial: bool  # its gains are central estimates, not marked down
    margin: float | None  # by which profit is reckoned; None if it was not
    evidence: str
    orders_seen: int
    hold: Hold | None  # why the shop may not change its menu
    most_cost: int | None  # its share of the budget, if there is one
    typical_basket: int
    known_thresholds: tuple[float, float]  # beyond these, and the rate below, the model is guessing
    known_rate: float
    note: str
    delivery_fee: int | None = None

    @classmethod
    def of(cls, advice: ShopAdvice, request: Request) -> "Listing":
        shortlist, first = advice.shortlist, advice.ranked[0]
        shop: Shop = shortlist.shop
        holds: dict[Hold, bool] = {
            "inactive": not shop.active,
            "locked": shortlist.locked,
            # If these shops took a runner-up, more shops would change than the limit allows.
            "limit": request.max_changed_shops is not None and advice.verdict == "keep",
        }
        return cls(
            shop_id=shop.id,
            current=shop.current,
            current_cost=shortlist.as_it_is.discount_cost,
            offers=[ListedMenu.of(option, shortlist) for option in advice.ranked],
            status=advice.verdict,
            trial=shortlist.trial,
            margin=shortlist.margin,
            evidence=shop.evidence,
            orders_seen=shop.orders_seen,
            hold=next((hold for hold, applies in holds.items() if applies), None),
            most_cost=None if request.budget is None else first.discount_cost,
            typical_basket=math.ceil(shop.baskets[len(shop.baskets) // 2]),
            known_thresholds=(shop.lowest, shop.highest),
            known_rate=shop.deepest,
            note=advice.note,
            delivery_fee=shop.delivery_fee,
        )

    def rank_of(self, menu: Menu) -> int | None:
        return next((rank for rank, offer in enumerate(self.offers, 1) if offer.menu == menu), None)


class LiveShop(NamedTuple):
    publication: Publication
    listing: Listing


def shared_terms(recommendation: Recommendation) -> Request:
    """The request without its lists of shops, which the listings hold."""
    return recommendation.request.model_copy(update={"current": {}, "locked": ()})
