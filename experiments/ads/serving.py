"""A simulated trial of serving: a publisher that works with the advertiser, against one that works alone."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from liftworks.experiments.ads.market import AdMarket

CONTROL, TREATMENT = "alone", "together"
PRICE = 0.5  # of a click, in both arms
BOUGHT = 0.2  # the share of each arm's visits on which the advertiser buys a display


def visits_of(market: AdMarket, count: int, candidates: int = 4) -> pd.DataFrame:
    """The market's requests, with the number of each row's `visit`, and its user's `arm`, drawn at random."""
    rows, users = market.requests(count, candidates), market.publisher_ids
    arms = pd.Series(np.random.default_rng(market.seed).permutation(np.resize([CONTROL, TREATMENT], len(users))), users)
    return rows.assign(visit=np.arange(count).repeat(len(rows) // count), arm=arms[rows["id"]].to_numpy())


class Served(NamedTuple):
    events: pd.DataFrame  # the publisher's log
    conversions: pd.DataFrame  # the advertiser's


def serve(market: AdMarket, visits: pd.DataFrame, ctr: ArrayLike, blocked: Collection[str]) -> Served:
    """Spend each arm's displays on the visits and ads of highest `ctr`, and return what each party sees.

    An ad whose `ctr` is NaN may not be shown. `blocked` is the users in the publisher's non-targeting filter.
    """
    rows = visits.assign(ctr=ctr)
    best = rows.dropna(subset="ctr").sort_values("ctr", ascending=False, kind="stable").drop_duplicates("visit")
    budgets = BOUGHT * rows.groupby("arm")["visit"].nunique()
    shown = best[best.groupby("arm").cumcount() < best["arm"].map(budgets)].sort_index()
    rng = np.random.default_rng([market.seed, len(visits)])
    clicks = shown[rng.random(len(shown)) < market.click_chance(shown)]
    conversions = clicks[rng.random(len(clicks)) < market.conversion_chance(clicks)]
    unserved = rows[~rows["visit"].isin(shown["visit"])].drop_duplicates("visit")
    events = [
        unserved.assign(event="request", ad_id=None),
        shown.assign(event="display"),
        clicks.assign(event="click", cost=PRICE, non_target=clicks["id"].isin(blocked).astype("Int8")),
    ]
    columns = ["date", "id", "arm", "event", "ad_id", "cost", "non_target"]
    log = pd.concat(events).sort_values("visit", kind="stable", ignore_index=True)[columns]
    return Served(log, conversions[["id", "date"]].assign(value=rng.lognormal(3, 0.5, len(conversions)).round(2)))
