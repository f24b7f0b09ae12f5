"""Campaigns that only some customers see: the arms of a trial by customer.

A row of the campaigns table with a `hash_range` is for the customers whose hashed ids fall in that range. For them, on
its days, such rows take the place of the shop's others. A row with no discount is an arm with no campaign.
"""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.tables.market import schemas
from liftworks.tables.market.spells import spells
from liftworks.tables.market.tier_columns import with_kinds, without_needless_kinds
from liftworks.tiers import payouts

ARM, HASH_RANGE = "arm", "hash_range"


class HashRange(NamedTuple):
    salt: str
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.salt}:{self.low!r}:{self.high!r}"

    @classmethod
    def parse(cls, text: str) -> "HashRange | None":
        try:
            salt, low, high = text.rsplit(":", 2)
            found = cls(salt, float(low), float(high))
        except ValueError:
            return None
        return found if salt and 0 <= found.low < found.high <= 1 else None

    def holds(self, ids: pd.Series) -> np.ndarray:
        """Guests are in no range."""
        codes, known = pd.factorize(ids)
        points = hash_points(self.salt, known)
        return np.append((self.low <= points) & (points < self.high), False)[codes]


def hash_points(salt: str, ids: Iterable[str]) -> np.ndarray:
    """For each id a point from 0 to 1: the first eight bytes of SHA-256 of `salt:id`, big-endian."""
    digests = b"".join(hashlib.sha256(f"{salt}:{id_}".encode()).digest()[:8] for id_ in ids)
    return np.frombuffer(digests, ">u8") / 2**64


def no_arms() -> pd.DataFrame:
    return schemas.empty("campaigns").assign(**{name: pd.Series(dtype="str") for name in (ARM, HASH_RANGE)})


def parted(campaigns: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A checked table as a `Dataset` holds it: the `campaigns` for everyone, and the `campaign_arms`."""
    if HASH_RANGE not in campaigns:
        return {"campaigns": _canonical(campaigns), "campaign_arms": no_arms()}
    hashed = campaigns[HASH_RANGE].notna()
    return {
        "campaigns": _canonical(campaigns[~hashed].drop(columns=[ARM, HASH_RANGE])),
        "campaign_arms": _canonical(campaigns[hashed].astype({ARM: "str", HASH_RANGE: "str"})),
    }


def _canonical(campaigns: pd.DataFrame) -> pd.DataFrame:
    return schemas.canonical("campaigns", without_needless_kinds(campaigns))


def joined(campaigns: pd.DataFrame, arms: pd.DataFrame) -> pd.DataFrame:
    """The reverse of `parted`."""
    if arms.empty:
        return campaigns
    return without_needless_kinds(pd.concat([with_kinds(campaigns), with_kinds(arms)], ignore_index=True))


def arm_spells(arms: pd.DataFrame, first: pd.Timestamp, last: pd.Timestamp) -> pd.DataFrame:
    """shop_id, start, end, `menu` and `hash_range`, for each spell in which a range of customers had its own menu."""
    found = [pd.DataFrame(columns=["shop_id", "start", "end", "menu", HASH_RANGE])] * arms.empty
    for hash_range, rows in arms.groupby(HASH_RANGE):
        own = spells(rows, rows["shop_id"].unique(), first, last)
        own = own[own["menu"].map(bool)]
        menus = own["menu"].map(lambda menu: tuple(tier for tier in menu if tier.discount or tier.kind == "percent"))
        found.append(own.assign(menu=menus, **{HASH_RANGE: hash_range}))
    return pd.concat(found, ignore_index=True)


def spell_on(calendar: pd.DataFrame, shop_ids: pd.Series, dates: pd.Series) -> np.ndarray:
    """For each shop and date, the label of the spell that holds it, or -1. A shop's spells must not overlap."""
    if calendar.empty:
        return np.full(len(dates), -1)
    shops = pd.Index(calendar["shop_id"].unique())

    def keys(ids: pd.Series, days: pd.Series) -> np.ndarray:
        return (shops.get_indexer(ids).astype(np.int64) << 32) + days.to_numpy("datetime64[D]").astype(np.int64)

    starts, ends = (keys(calendar["shop_id"], calendar[name]) for name in ("start", "end"))
    order, wanted = np.argsort(starts), keys(shop_ids, dates)
    place = order[np.searchsorted(starts[order], wanted, side="right") - 1]
    return np.where((starts[place] <= wanted) & (wanted <= ends[place]), calendar.index[place], -1)


def spells_seen(calendar: pd.DataFrame, visits: pd.DataFrame) -> np.ndarray:
    """For each visit, the row of `arm_spells` whose menu it saw, or -1 if it saw the shop's own."""
    seen = np.full(len(visits), -1)
    for hash_range, own in calendar.groupby(HASH_RANGE):
        spell = spell_on(own, visits["shop_id"], visits["date"])
        rows = np.flatnonzero(spell >= 0)
        rows = rows[checked_range(hash_range).holds(visits["customer_id"].iloc[rows])]
        seen[rows] = spell[rows]
    return seen


def with_arms(due: np.ndarray, orders: pd.DataFrame, arms: pd.DataFrame, *, delivery: bool = False) -> np.ndarray:
    """The discounts `due` on orders by their shops' own menus, with the arms' in their place where those applied."""
    if arms.empty or orders.empty:
        return due
    calendar = arm_spells(arms, orders["date"].min(), orders["date"].max())
    seen = spells_seen(calendar, orders)
    baskets = orders["basket"].to_numpy(float)
    return np.where(seen < 0, due, payouts(seen, [*calendar["menu"], ()], baskets, delivery=delivery))


def checked_range(text: str) -> HashRange:
    """For one that the reader has let through."""
    found = HashRange.parse(text)
    assert found
    return found
