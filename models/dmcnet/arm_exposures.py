"""A trial by customer as exposures: on one day, a shop shows each menu to a share of its customers."""

import numpy as np
import pandas as pd

from liftworks.models.dmcnet.history import DAY_ZERO
from liftworks.tables.market.campaign_arms import HASH_RANGE, checked_range, spell_on

MIN_SHARE = 0.005  # so that an exposure always has some length


def arm_days(days: pd.DataFrame, arms: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    """The open `days` within each of the arms' spells: `place` among the days, `spell`, and its `share` of visits."""
    dates, found = pd.Series(DAY_ZERO + days["day"].to_numpy()), []
    for hash_range, own in arms.groupby(HASH_RANGE):
        spell = spell_on(own, days["shop_id"], dates)
        place = np.flatnonzero(spell >= 0)
        share = days["shop_id"].iloc[place].map(_expected_shares(hash_range, own, visits))
        found.append(pd.DataFrame({"place": place, "spell": spell[place], "share": share.to_numpy(float)}))
    return pd.concat(found, ignore_index=True).fillna({"share": MIN_SHARE})


def _expected_shares(text: str, spells: pd.DataFrame, visits: pd.DataFrame) -> pd.Series:
    """By shop, what share of its visits the range would bring if menus did nothing.

    Regulars fall unevenly between the arms, and the days before the trial show how. Guests are in no range.
    """
    hash_range = checked_range(text)
    start = visits["shop_id"].map(spells.groupby("shop_id")["start"].min().to_dict()).astype(visits["date"].dtype)
    during = visits[spell_on(spells, visits["shop_id"], visits["date"]) >= 0]
    before, keys = visits[visits["date"] < start].dropna(subset="customer_id"), ["shop_id", "customer_id"]
    known = during.dropna(subset="customer_id")
    returning = pd.MultiIndex.from_frame(known[keys]).isin(pd.MultiIndex.from_frame(before[keys]))
    returning = pd.Series(returning, known.index).groupby(known["shop_id"]).mean()
    earlier = pd.Series(hash_range.holds(before["customer_id"]), before.index).groupby(before["shop_id"]).mean()
    planned, identified = (
        hash_range.high - hash_range.low,
        during["customer_id"].notna().groupby(during["shop_id"]).mean(),
    )
    imbalance = (returning * (earlier - planned)).reindex(identified.index).fillna(0)
    return (identified * (planned + imbalance)).clip(lower=MIN_SHARE)
