"""Answers an ad request: screening for each advertiser, then CTR, then a ranking by what a display would earn."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from liftworks.online import reasons
from liftworks.online.champions import Champions
from liftworks.online.conversion_rates import MAX_AGE_DAYS, click_price
from liftworks.online.events import Display, EventLog, new_impression
from liftworks.online.loaded_advertisers import ClickModel, LoadedAdvertiser, label
from liftworks.online.reasons import Fallback
from liftworks.privacy.rules import Verdict
from liftworks.tables.cells.labels import INVISIBLE

MAX_ADS, MAX_FEATURES = 100, 500
MAX_VALUE = 10**15

Text = Annotated[str, Field(max_length=500)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Money = Annotated[float, Field(ge=0, le=MAX_VALUE)]
Number = Annotated[int, Field(ge=-MAX_VALUE, le=MAX_VALUE)] | float
BidFor = Literal["click", "action"]
Features = Annotated[dict[Text, bool | Number | Text | None], Field(max_length=MAX_FEATURES)]
# In JSON, 2.0 is an integer too.
Whole = BeforeValidator(lambda value: int(value) if isinstance(value, float) and value.is_integer() else value)


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class CandidateAd(StrictModel):
    ad_id: Name
    advertiser: Name = Field(description="As named in `liftworks web add-advertiser`.")
    bid: Money = Field(description="For one click, or for one action.")
    bid_for: BidFor = Field("click", description="An action is a conversion, and needs the advertiser's measured CVR.")
    features: Features = Field({}, description="The ad's columns in the publisher's table.")
    ctr: Annotated[float, Field(ge=0, le=1)] | None = Field(
        None, description="Your own estimate, used only while the advertiser has no model loaded."
    )


class AdRequest(StrictModel):
    user: Text = Field(description="The user's id, plain or hashed.")
    features: Features = Field({}, description="The user's columns in the publisher's table.")
    ads: list[CandidateAd] = Field(min_length=1, max_length=MAX_ADS)
    slots: Annotated[int, Field(ge=0, le=MAX_ADS), Whole] = Field(
        1, description="How many of the best ads you show. They are logged."
    )


class RankedAd(BaseModel):
    ad_id: str
    advertiser: str
    bid: float
    bid_for: BidFor
    ctr: float
    cvr: float | None = Field(
        description="The advertiser's measured conversions per click, if the bid is for an action."
    )
    score: float = Field(description="The bid times the CTR and, for an action, times the CVR.")
    source: Literal["federated", "publisher", "request"] = Field(description="What gave the CTR.")
    fallback: Fallback | None = Field(None, description="Why the publisher's model answered alone.")
    model: str | None = Field(None, description="The model and its version.")
    missing_features: list[str] = Field([], description="What the model knows and the request lacked. Taken as empty.")
    impression: str | None = Field(None, description="On the ads to show. Report their clicks under it.")


class RejectedAd(BaseModel):
    ad_id: str
    advertiser: str
    reason: str = Field(
        description="The audience's verdict, such as `blocked`, `not targeted` or `expired`. Or else `no filter` while "
        "its filters have yet to load, `no ctr` if there is neither a model nor a `ctr`, or `unknown advertiser`. "
        "For an action, `no cvr` if the advertiser has no measurement, `cvr inconclusive` if that gives no CVR, or "
        f"`cvr too old` if its clicks are more than {MAX_AGE_DAYS} days old."
    )


class Ranking(BaseModel):
    ads: list[RankedAd] = Field(description="Best first.")
    rejected: list[RejectedAd]
    arm: str | None = Field(description="The user's arm, while a trial runs.")
    simulated: bool = Field(description="Whether a model, an audience or a CVR was made from simulated data.")


class _Bid(NamedTuple):
    ad: CandidateAd
    cvr: float | None  # if it is for an action


async def rank(request: AdRequest, champions: Champions, log: EventLog) -> Ranking:
    served, trial, user = champions.served, champions.trial, request.user.strip(INVISIBLE)
    arm = trial.arm_of(user) if trial and user else None
    unscreened, alone = (bool(trial and trial.withholds(part, arm)) for part in ("screening", "federation"))

    candidates = defaultdict(list)
    for ad in request.ads:
        candidates[ad.advertiser].append(ad)
    rejected, scorings = [], []
    for name, ads in candidates.items():
        if not (verdict := screen(served.get(name), user, unscreened)):
            rejected += _rejected(ads, verdict)
            continue
        bids, unpriced = _priced(ads, served[name].cvr())
        rejected += unpriced
        if not (model := served[name].model):
            rejected += _rejected([bid.ad for bid in bids if bid.ad.ctr is None], reasons.NO_CTR)
            scorings.append(_as_given(bids))
        elif bids:  # or the advertiser would hear of the visit for nothing
            scorings.append(_predicted(served[name], model, user, request, bids, alone))
    ranked = sorted((ad for some in await asyncio.gather(*scorings) for ad in some), key=lambda ad: -ad.score)

    displays = []
    for best in ranked[: request.slots]:
        best.impression, by = new_impression(), served[best.advertiser]
        shown = best.impression, best.ad_id, best.advertiser, best.bid, best.ctr, best.source
        displays.append(Display(*shown, by.blocks(user), best.cvr, by.identify(user)))
    simulated = any(served[name].simulated for name in candidates if name in served)
    log.served(user, trial.plan if trial and arm else None, arm, displays, simulated)
    return Ranking(ads=ranked, rejected=rejected, arm=arm, simulated=simulated)


def screen(served: LoadedAdvertiser | None, user: str, unscreened: bool = False) -> Verdict:
    if served is None:
        return reasons.UNKNOWN_ADVERTISER
    # A trial's control arm goes without the advertiser's lists, and not without its users' consent.
    return reasons.NOT_SCREENED if unscreened and not served.refuses(user) else served.screen(user)


def _priced(ads: Sequence[CandidateAd], cvr: float | Verdict) -> tuple[list[_Bid], list[RejectedAd]]:
    if isinstance(cvr, Verdict):
        actions = [ad for ad in ads if ad.bid_for == "action"]
        return [_Bid(ad, None) for ad in ads if ad.bid_for == "click"], _rejected(actions, cvr)
    return [_Bid(ad, cvr if ad.bid_for == "action" else None) for ad in ads], []


async def _predicted(
    served: LoadedAdvertiser, model: ClickModel, user: str, request: AdRequest, bids: Sequence[_Bid], alone: bool
) -> list[RankedAd]:
    rows, missing = await asyncio.to_thread(
        model.encoder.encode, [{"ad_id": ad.ad_id, **request.features, **ad.features} for ad, _ in bids]
    )
    question = "control arm" if alone else model.federation.ask(user)
    try:
        async with asyncio.timeout(served.entry.deadline_ms / 1000):
            answer = question if isinstance(question, str) else await asyncio.wrap_future(question)
    except TimeoutError:
        answer = "advertiser slow"
    z, fallback = (None, answer) if isinstance(answer, str) else (answer, None)
    about = {
        "source": "publisher" if fallback else "federated",
        "fallback": fallback,
        "model": label(model.version),
        "missing_features": missing,
    }
    ctrs = model.half.score(rows, z)  # in a thread, each of torch's small steps would queue for the interpreter
    return [_ranked(bid, ctr, **about) for bid, ctr in zip(bids, ctrs.tolist(), strict=True)]


async def _as_given(bids: Sequence[_Bid]) -> list[RankedAd]:
    return [_ranked(bid, bid.ad.ctr, source="request") for bid in bids if bid.ad.ctr is not None]


def _ranked(bid: _Bid, ctr: float, **about: object) -> RankedAd:
    ad, cvr = bid
    named = {"ad_id": ad.ad_id, "advertiser": ad.advertiser, "bid": ad.bid, "bid_for": ad.bid_for}
    return RankedAd.model_validate({**named, "ctr": ctr, "cvr": cvr, "score": click_price(ad.bid, cvr) * ctr, **about})


def _rejected(ads: Sequence[CandidateAd], verdict: Verdict) -> list[RejectedAd]:
    return [RejectedAd(ad_id=ad.ad_id, advertiser=ad.advertiser, reason=verdict.reason) for ad in ads]
