"""What a basket gets, and every shop's menu, for the marketplace's own checkout."""

import math
from datetime import date
from typing import Annotated

from fastapi import Body, HTTPException, Query, Request
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from liftworks.online import calendars, quotes
from liftworks.online.calendars import Calendar, Source
from liftworks.online.ranking import StrictModel, Text
from liftworks.web.access import api_router
from liftworks.web.errors import documented
from liftworks.web.menu_bodies import SIMULATED, SOURCE, TierBody, tiers_of
from liftworks.web.services import Services

MAX_BASKET = 10**10

router = api_router("menus")


def _in_whole_cents(amount: float) -> float:
    if not math.isclose(100 * amount, round(100 * amount), rel_tol=1e-15, abs_tol=1e-6):
        raise ValueError("round it to whole cents, as your checkout does")
    return amount


def _as_day(text: object) -> date:
    """Left to itself, pydantic would read a number as seconds since 1970."""
    try:
        return date.fromisoformat(text if isinstance(text, str) else "")
    except ValueError:
        raise ValueError("write the day like 2026-03-31") from None


Day = Annotated[date, BeforeValidator(_as_day)]


class QuoteRequest(StrictModel):
    shop_id: Text = Field(description="As in the data.")
    basket: Annotated[float, Field(ge=0, le=MAX_BASKET), AfterValidator(_in_whole_cents)] = Field(
        description="In money, before the discount, and counted as the log's `basket` is."
    )
    customer_id: Text | None = Field(None, description="As in the log. A guest is in no arm of a trial by customer.")
    day: Day | None = Field(None, description="The shop's own. By default, today by the server's clock.")


class NextTier(BaseModel):
    gap: float = Field(description="What the basket lacks to reach it.")
    discount: float = Field(description="What a basket at its threshold would get off.")
    free_delivery: bool
    tier: TierBody


class Quote(BaseModel):
    day: date
    discount: float = Field(description="What to take off the basket. A waived delivery fee is not part of it.")
    free_delivery: bool
    tier: TierBody | None = Field(description="The highest that the basket reaches. No other pays.")
    next: NextTier | None = Field(description="Null if there is no higher tier.")
    arm: str | None = Field(description="In a trial of menus: the customer's, or the shop's on that day.")
    source: Source = Field(description=SOURCE)
    simulated: bool = Field(description=SIMULATED)


class ArmMenu(BaseModel):
    arm: str
    hash_range: str = Field(description="Its customers, as in a campaigns table.")
    tiers: list[TierBody]


class ShopDay(BaseModel):
    shop_id: str
    tiers: list[TierBody] | None = Field(description="Empty for no campaign, and null if the menu is unknown.")
    source: Source = Field(description=SOURCE)
    arm: str | None = Field(description="The shop's, in a trial by shop or by period.")
    customer_arms: list[ArmMenu] = Field(description="In a trial by customer. `tiers` is then for guests.")


class MarketDay(BaseModel):
    day: date
    shops: list[ShopDay]
    simulated: bool = Field(description=SIMULATED)


_EXAMPLE = {"shop_id": "shop-001", "basket": 54.5, "customer_id": "c-1042"}


@router.post("/quote", summary="A basket's discount", responses=documented(404))
async def quote(request: Request, asked: Annotated[QuoteRequest, Body(examples=[_EXAMPLE])]) -> Quote:
    """By the menu that the shop runs on that day, or that of the customer's arm. Nothing is logged."""
    if (found := Services.of(request).calendars.get(asked.shop_id)) is None:
        raise HTTPException(404, "No menus have been published for this shop.")
    (market, calendar), day = found, asked.day or date.today()
    menu, source, _, arm = quotes.shown_to(calendar, asked.customer_id, day)
    if menu is None:
        raise HTTPException(
            404, "This shop's menu is unknown. Publish again, with its menu in the campaigns table or in --current."
        )
    now, ahead = quotes.quote(menu, round(100 * asked.basket)), None
    if now.next_tier and now.gap:
        then = quotes.quote(menu, now.next_tier.threshold)
        tier = TierBody.of(now.next_tier)
        ahead = NextTier(gap=now.gap / 100, discount=then.discount / 100, free_delivery=then.free_delivery, tier=tier)
    return Quote(
        day=day,
        discount=now.discount / 100,
        free_delivery=now.free_delivery,
        tier=TierBody.of(now.tier) if now.tier else None,
        next=ahead,
        arm=arm,
        source=source,
        simulated=market.simulated,
    )


@router.get("/calendar", summary="Every shop's menu on a day", responses=documented(404))
def calendar(
    request: Request, day: Annotated[Day | None, Query(description="By default, today by the server's clock.")] = None
) -> MarketDay:
    """For a checkout that works out discounts itself, or for the shops' banners."""
    store, day = Services.of(request).store, day or date.today()
    if (market := calendars.market(store)) is None:
        raise HTTPException(404, "No menus have been published.")
    shops = [_shop_day(shop, each, day) for shop, each in calendars.of_market(store, market.id).items()]
    return MarketDay(day=day, shops=shops, simulated=market.simulated)


def _shop_day(shop_id: str, calendar: Calendar, day: date) -> ShopDay:
    menu, source, _, arm = calendar.on(day)
    arms = [
        ArmMenu(arm=spell.arm or "", hash_range=str(spell.hash_range), tiers=tiers_of(spell.menu))
        for spell in calendar.arms_on(day)
    ]
    tiers = None if menu is None else tiers_of(menu)
    return ShopDay(shop_id=shop_id, tiers=tiers, source=source, arm=arm, customer_arms=arms)
