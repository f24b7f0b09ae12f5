"""A shop's menus, for the marketplace's own systems. Amounts are in money, as in menus.csv."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Annotated, Any

from fastapi import Query, Request
from pydantic import BaseModel, Field

from liftworks.menus.options import Objective
from liftworks.online.calendars import Spell
from liftworks.online.listings import Hold, ListedMenu, LiveShop
from liftworks.web.access import api_router, open_shop
from liftworks.web.errors import documented
from liftworks.web.menu_bodies import DatedMenu, TierBody, end_of, tiers_of
from liftworks.web.services import Services

router = api_router("menus", "shop")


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
    end: date | None = Field(description="Its last day, once it is undone, replaced or followed by a campaign.")


class ShopMenus(BaseModel):
    """While no menus are published, `menus` is empty, and what describes them is null."""

    shop_id: str
    menus: list[RankedMenu] = Field([], description="Up to three, best first.")
    current: list[TierBody] | None = Field(None, description="What the menus are compared with. Null if it is unknown.")
    adopted: AdoptedMenu | None = Field(description="The adoption that holds today, or else the next that will.")
    calendar: list[DatedMenu] = Field(description="What the shop runs from today on. The first is today's.")
    hold: Hold | None = Field(None, description="Why the shop may not change its menu.")
    status: str | None = Field(
        None, description="Of the first menu: change (apply it), test (try it first), keep or inactive."
    )
    margin: float | None = Field(None, description="On baskets, by which profit is reckoned.")
    evidence: str | None = Field(None, description="learned, bunching, pooled or assumed.")
    orders_seen: int | None = None
    note: str | None = None
    objective: Objective | None = None
    model: str | None = None
    last_day: date | None = Field(None, description="Of the log behind the menus.")
    published_at: datetime | None = None
    simulated: bool


@router.get("/menus", summary="A shop's menus", responses=documented(404))
async def menus(request: Request, shop_id: Annotated[str, Query(description="As in the data.")]) -> ShopMenus:
    """Takes a token for `menus`, or that shop's own."""
    shop, today = open_shop(Services.of(request).store, request.state.access, shop_id), date.today()
    spells = shop.calendar.spells_from(today)
    return ShopMenus(
        shop_id=shop_id,
        adopted=next(_adopted(spells), None),
        calendar=[DatedMenu.of(spell, today) for spell in spells],
        simulated=shop.market.simulated,
        **(_published(shop.live) if shop.live else {}),
    )


def _adopted(spells: list[Spell]) -> Iterator[AdoptedMenu]:
    for spell in spells:
        if adoption := spell.running.adoption:
            at = datetime.fromisoformat(adoption.adopted_at)
            yield AdoptedMenu(tiers=tiers_of(adoption.menu), start=spell.start, adopted_at=at, end=end_of(spell))


def _published(shop: LiveShop) -> dict[str, Any]:
    publication, listing = shop
    return {
        **listing.model_dump(include={"hold", "status", "margin", "evidence", "orders_seen", "note"}),
        **publication.model_dump(include={"model", "last_day", "published_at"}),
        "menus": [_ranked(rank, offer) for rank, offer in enumerate(listing.offers, 1)],
        "current": None if listing.current is None else tiers_of(listing.current),
        "objective": publication.request.objective,
    }


def _ranked(rank: int, offer: ListedMenu) -> RankedMenu:
    low, high = offer.interval or (None, None)
    return RankedMenu(
        rank=rank,
        tiers=tiers_of(offer.menu),
        net_gmv=offer.net_gmv / 100,
        discount_cost=offer.discount_cost / 100,
        gain=None if offer.gain is None else round(offer.gain) / 100,
        lift=offer.as_lift(offer.gain),
        lift_low=offer.as_lift(low),
        lift_high=offer.as_lift(high),
        profit_change=None if offer.profit_change is None else round(offer.profit_change) / 100,
        break_even_margin=offer.break_even.margin if offer.break_even else None,
    )
