"""Turns logs into exposures: which menu each visit or offer saw."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.models.dmcnet.arm_exposures import MIN_SHARE, arm_days
from liftworks.models.dmcnet.history import DAY_ZERO, day_numbers
from liftworks.models.dmcnet.open_days import open_days
from liftworks.tables.market.campaign_arms import spells_seen

VISIT = ["date", "shop_id", "customer_id"]
OFFER = [*VISIT, "threshold", "discount", "triggered"]
OWN = "own:"  # marks the user's features among our columns, whatever they are called


class ExposureLog(NamedTuple):
    exposures: pd.DataFrame  # shop_id, date (its first day), menu, and weeks (its length)
    rows: pd.DataFrame  # the log's rows, each with the position of its `exposure`


def exposures_of_visits(
    visits: pd.DataFrame, calendar: pd.DataFrame, arms: pd.DataFrame, after: pd.Timestamp | None = None
) -> ExposureLog:
    """Cut each shop's open days, of those that follow `after`, at every Monday and every change of menu.

    Stretches with no visit are kept: in a log of orders alone, they are the evidence that a menu won nobody.
    `arms` has the spells of trials by customer, each of which takes its share of a day from the shop's own menu.
    """
    days = open_days(visits)
    if after is not None:
        days = days[days["day"] > day_numbers(pd.Series([after]))[0]]
    shops, numbers = pd.Index(days["shop_id"].unique()), days["day"].to_numpy()

    def keys(shop_ids: pd.Series, day: np.ndarray) -> np.ndarray:
        return (shops.get_indexer(shop_ids) << 20) + day

    spells = calendar[calendar["shop_id"].isin(shops)].sort_values(["shop_id", "start"])
    open_keys = keys(days["shop_id"], numbers)
    spell = np.searchsorted(keys(spells["shop_id"], day_numbers(spells["start"])), open_keys, side="right") - 1
    begins = (np.diff(numbers // 7, prepend=-1) != 0) | (np.diff(spell, prepend=-1) != 0)
    exposure = begins.cumsum() - 1
    split = arm_days(days, arms, visits) if len(arms) else pd.DataFrame({"place": [], "share": []}, dtype=int)
    left = np.maximum(1 - np.bincount(split["place"], split["share"], len(days)), MIN_SHARE)
    exposures = pd.DataFrame(
        {
            "shop_id": days["shop_id"].array[begins],
            "date": DAY_ZERO + numbers[begins],
            "menu": spells["menu"].to_numpy()[spell[begins]],
            "weeks": np.bincount(exposure, days["weeks"] * left),
        }
    )
    day = pd.Index(open_keys).get_indexer(keys(visits["shop_id"], day_numbers(visits["date"])))
    rows = visits[day >= 0].assign(exposure=exposure[day[day >= 0]])
    if len(split):
        split = split.assign(
            day=numbers[split["place"]], weeks=days["weeks"].to_numpy()[split["place"]] * split["share"]
        )
        own = split.groupby(["spell", split["day"] // 7]).agg({"day": "min", "weeks": "sum"})
        spell = spells_seen(arms, rows)
        place = own.index.get_indexer(pd.MultiIndex.from_arrays([spell, day_numbers(rows["date"]) // 7]))
        rows = rows.assign(exposure=np.where(place < 0, rows["exposure"], len(exposures) + place))
        added = arms.loc[own.index.get_level_values("spell"), ["shop_id", "menu"]]
        added = added.assign(date=DAY_ZERO + own["day"].to_numpy(), weeks=own["weeks"].to_numpy())
        exposures = pd.concat([exposures, added.astype(exposures.dtypes)], ignore_index=True)
    return ExposureLog(exposures, rows.sort_values("exposure", kind="stable"))


def exposures_of_offers(offers: pd.DataFrame) -> ExposureLog:
    """Rows of one date, shop and customer were shown together. Rows keep their order and gain their `target` tier."""
    visit = offers.groupby(VISIT, sort=False).ngroup().to_numpy(float, copy=True)
    guests = np.isnan(visit)  # each stands alone
    visit[guests] = -1 - np.arange(guests.sum())
    exposure = pd.factorize(visit)[0]

    tiers = list(zip(offers["threshold"].tolist(), offers["discount"].tolist(), strict=True))
    together: list[set[tuple[int, int]]] = [set() for _ in range(exposure.max() + 1)]
    for number, tier in zip(exposure, tiers, strict=True):
        together[number].add(tier)
    menus = [tuple(sorted(menu)) for menu in together]

    first = np.unique(exposure, return_index=True)[1]
    exposures = offers[["shop_id", "date"]].iloc[first].reset_index(drop=True).assign(menu=menus, weeks=1 / 7)
    rows = offers.rename(columns=lambda name: name if name in OFFER else OWN + name)
    target = [menus[number].index(tier) for number, tier in zip(exposure, tiers, strict=True)]
    return ExposureLog(exposures, rows.assign(exposure=exposure, target=target))
