"""A shop's menus, for the marketplace's own systems. Amounts are in money, as in menus.csv."""

from datetime import date, datetime
from typing import Annotated, Literal

from fastapi import Query, Request
from pydantic import BaseModel, Field

from liftworks.menus.options import Objective
from liftworks.online import adoptions
from liftworks.online.listings import ListedMenu
from liftworks.tiers import Menu
from liftworks.web.access import api_router, open_shop
from liftworks.web.errors import documented
from liftworks.web.services import Services

router = api_router("menus", "shop")


class TierBody(BaseModel):
    threshold: float
    discount: float


class RankedMenu(BaseModel):
    rank: int
    tiers: list[TierBody] = Field(description="Empty for no campaign.")
    net_gmv: float = Field(description="Expected in a week.")
    discount_cost: float = Field(description="Expected in a week.")
    gain: float | None = Field(description="In the objective, a week, over the current menu.")
    lift: float | None = Field(description="The gain as a share of the current menu's value.")
    lift_low: float | None = Field(description="Of a 95% interval, or of the range of an assumed response.")
    lift_high: float | None
    profit_change: float | None = Field(description="Expected in a week, at the shop's `margin`.")
    break_even_margin: float | None = Field(description="0 if it pays at any margin, and over 1 or null if at none.")


class AdoptedMenu(BaseModel):
    tiers: list[TierBody]
    start: date = Field(description="Its first day.")
    adopted_at: datetime


class ShopMenus(BaseModel):
    shop_id: str
    menus: list[RankedMenu] = Field(description="Up to three, best first.")
    current: list[TierBody] | None = Field(description="What the menus are compared with. Null if it is unknown.")
    adopted: AdoptedMenu | None = Field(description="The seller's choice, unless it is undone.")
    hold: Literal["inactive", "locked", "limit"] | None = Field(description="Why the shop may not change its menu.")
    status: str = Field(description="Of the first menu: change (apply it), test (try it first), keep or inactive.")
    margin: float | None = Field(description="On baskets, by which profit is reckoned.")
    evidence: str = Field(description="learned, bunching, pooled or assumed.")
    orders_seen: int
    note: str
    objective: Objective
    model: str
    last_day: date = Field(description="Of the log behind the menus.")
    published_at: datetime
    simulated: bool


@router.get("/menus", summary="A shop's menus", responses=documented(404))
async def menus(request: Request, shop_id: Annotated[str, Query(description="As in the data.")]) -> ShopMenus:
    """Takes a token for `menus`, or that shop's own."""
    store = Services.of(request).store
    publication, listing = shop = open_shop(store, request.state.access, shop_id)
    chosen = adoptions.standing(store, shop)
    adopted = chosen and {"tiers": _tiers(chosen.menu), "start": chosen.start, "adopted_at": chosen.adopted_at}
    return ShopMenus.model_validate(
        {
            **listing.model_dump(include={"shop_id", "hold", "status", "margin", "evidence", "orders_seen", "note"}),
            **publication.model_dump(include={"model", "last_day", "published_at", "simulated"}),
            "menus": [_ranked(rank, offer) for rank, offer in enumerate(listing.offers, 1)],
            "current": None if listing.current is None else _tiers(listing.current),
            "adopted": adopted,
            "objective": publication.request.objective,
        }
    )


def _tiers(menu: Menu) -> list[TierBody]:
    return [TierBody(threshold=threshold / 100, discount=discount / 100) for threshold, discount in menu]


def _ranked(rank: int, offer: ListedMenu) -> RankedMenu:
    low, high = offer.interval or (None, None)
    return RankedMenu(
        rank=rank,
        tiers=_tiers(offer.menu),
        net_gmv=offer.net_gmv / 100,
        discount_cost=offer.discount_cost / 100,
        gain=None if offer.gain is None else round(offer.gain) / 100,
        lift=offer.as_lift(offer.gain),
        lift_low=offer.as_lift(low),
        lift_high=offer.as_lift(high),
        profit_change=None if offer.profit_change is None else round(offer.profit_change) / 100,
        break_even_margin=offer.break_even.margin if offer.break_even else None,
    )
