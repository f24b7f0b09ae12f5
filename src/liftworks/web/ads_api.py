"""Screening, ranking and reporting, for the publisher's ad server."""

import asyncio
from datetime import date, datetime
from typing import Annotated, Literal

from fastapi import Body, HTTPException, Request
from pydantic import BaseModel, Field

from liftworks.online import ranking
from liftworks.online.loaded_advertisers import LoadedAdvertiser, label
from liftworks.online.ranking import MAX_ADS, AdRequest, Money, Name, Ranking, StrictModel, Text
from liftworks.web.access import api_router
from liftworks.web.errors import documented
from liftworks.web.services import Services

router = api_router("ads")

_EXAMPLE = {
    "user": "jo@example.com",
    "features": {"age": 34, "device": "phone"},
    "ads": [{"ad_id": "ad-007", "advertiser": "acme", "bid": 0.45, "features": {"topic": "cycling"}}],
}


class ScreeningRequest(StrictModel):
    user: Text = Field(description="The user's id, plain or hashed.")
    advertisers: Annotated[list[Name], Field(max_length=MAX_ADS)] | None = Field(None, description="By default, all.")


class Screened(BaseModel):
    advertiser: str
    passed: bool
    reason: str


class Screening(BaseModel):
    verdicts: list[Screened]
    simulated: bool = Field(description="Whether a model, an audience or a CVR was made from simulated data.")


class Event(StrictModel):
    impression: Name = Field(description="As given with the ad.")
    event: Literal["click", "conversion"]
    cost: Money | None = Field(
        None, description="What the advertiser paid. By default a click costs its bid, times the CVR for an action."
    )


class Receipt(BaseModel):
    repeated: bool = Field(description="It was reported before, and counts once.")


class AdvertiserStatus(BaseModel):
    name: str
    audience: str | None = Field(description="The version that screens.")
    expires: datetime | None = Field(description="When its filters stop passing anyone.")
    model: str | None = Field(description="The version that predicts.")
    shared_users: int | None = Field(description="Null while there is no link to the advertiser.")
    cvr: float | None = Field(description="What prices its bids for actions. Null while they are rejected.")
    cvr_last_day: date | None = Field(description="Of the clicks in its measurement.")
    problems: list[str]


@router.post("/ads", summary="Rank ads for a user")
async def ads(request: Request, asked: Annotated[AdRequest, Body(examples=[_EXAMPLE])]) -> Ranking:
    """Screens the user for each advertiser, predicts CTR for the ads that remain, and ranks them by bid times CTR.
    A bid for an action is multiplied by its advertiser's measured CVR too.

    When an advertiser is slow or down, the publisher's own model answers, and `fallback` says why.
    """
    services = Services.of(request)
    return await ranking.rank(asked, services.champions, services.events)


@router.post("/screenings", summary="Screen a user")
async def screenings(request: Request, asked: ScreeningRequest) -> Screening:
    """The filters' verdicts alone, whatever the user's arm. Nothing is logged, and no advertiser is called."""
    served = Services.of(request).champions.served
    names = list(served) if asked.advertisers is None else asked.advertisers
    verdicts = [Screened(advertiser=name, **ranking.screen(served.get(name), asked.user)._asdict()) for name in names]
    return Screening(verdicts=verdicts, simulated=any(served[name].simulated for name in names if name in served))


@router.post("/events", summary="Report a click or a conversion", responses=documented(404, 503))
async def events(request: Request, event: Event) -> Receipt:
    """It is in the log when this answers, and it is safe to send again."""
    is_new = await asyncio.wrap_future(Services.of(request).events.report(event.impression, event.event, event.cost))
    if is_new is None:
        raise HTTPException(404, "No ad was served under that impression.")
    return Receipt(repeated=not is_new)


@router.get("/advertisers", summary="What is loaded for each advertiser")
async def advertisers(request: Request) -> list[AdvertiserStatus]:
    """For monitoring. `problems` is empty when all is well."""
    services = Services.of(request)
    return [_status(served, services.events.problems) for served in services.champions.served.values()]


def _status(served: LoadedAdvertiser, log_problems: list[str]) -> AdvertiserStatus:
    filters, model, cvr = served.filters, served.model, served.cvr()
    return AdvertiserStatus(
        name=served.entry.name,
        audience=label(filters.version) if filters else None,
        expires=filters.audience.expires if filters else None,
        model=label(model.version) if model else None,
        shared_users=model.federation.shared_users if model else None,
        cvr=cvr if isinstance(cvr, float) else None,
        cvr_last_day=served.rate.last_day if served.rate else None,
        problems=served.problems + log_problems,
    )
