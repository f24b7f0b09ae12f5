"""Turns logs into showings: which menu each visit or offer saw."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.models.dmcnet.history import DAY_ZERO, day_numbers

VISIT = ["date", "shop_id", "customer_id"]
OFFER = [*VISIT, "threshold", "discount", "triggered"]
OWN = "own:"  # marks the user's features among our columns, whatever they are called
LONGEST_SILENCE = 7  # days


class Shown(NamedTuple):
    showings: pd.DataFrame  # shop_id, date (its first day), menu, and weeks (its length)
    rows: pd.DataFrame  # the log's rows, each with the position of its `showing`


def logged_days(dates: pd.Series) -> np.ndarray:
    """The day numbers that a log covers. A long silence at every shop is a hole in the export, not a slump."""
    days = np.unique(day_numbers(dates))
    gaps = np.diff(days, append=days[-1] + 1)
    return np.concatenate(
        [np.arange(day, day + (1 if gap > LONGEST_SILENCE else gap)) for day, gap in zip(days, gaps, strict=True)]
    )


def shown_to_visits(visits: pd.DataFrame, calendar: pd.DataFrame) -> Shown:
    """Cut each shop's days, from its first visit to its last, at every Monday and every change of menu.

    Stretches with no visit are kept: in a log of orders alone, they are the evidence that a menu won nobody.
    """
    logged = logged_days(visits["date"])
    shop, shops = pd.factorize(visits["shop_id"], sort=True)
    day = np.searchsorted(logged, day_numbers(visits["date"]))
    first, last = pd.Series(day).groupby(shop).agg(["min", "max"]).to_numpy().T

    # One entry for each day of each shop.
    lengths = last - first + 1
    offsets = lengths.cumsum() - lengths - first
    owners = np.arange(len(shops)).repeat(lengths)
    numbers = logged[np.arange(lengths.sum()) - offsets[owners]]

    spells = calendar[calendar["shop_id"].isin(shops)].sort_values(["shop_id", "start"])
    spell_keys = (shops.get_indexer(spells["shop_id"]) << 20) + day_numbers(spells["start"])
    spell = np.searchsorted(spell_keys, (owners << 20) + numbers, side="right") - 1
    begins = (np.diff(numbers // 7, prepend=-1) != 0) | (np.diff(spell, prepend=-1) != 0)
    showing = begins.cumsum() - 1

    # A stretch of part of a week counts by how busy its weekdays are.
    weekdays = np.bincount(day_numbers(visits["date"]) % 7, minlength=7) + 1.0
    showings = pd.DataFrame(
        {
            "shop_id": shops[owners[begins]],
            "date": DAY_ZERO + numbers[begins],
            "menu": spells["menu"].to_numpy()[spell[begins]],
            "weeks": np.bincount(showing, weekdays[numbers % 7] / weekdays.sum()),
        }
    )
    return Shown(showings, visits.assign(showing=showing[offsets[shop] + day]).sort_values("showing", kind="stable"))


def shown_in_offers(offers: pd.DataFrame) -> Shown:
    """Rows of one date, shop and customer were shown together. Rows keep their order and gain their `target` tier."""
    visit = offers.groupby(VISIT, sort=False).ngroup().to_numpy(float, copy=True)
    guests = np.isnan(visit)  # each stands alone
    visit[guests] = -1 - np.arange(guests.sum())
    showing = pd.factorize(visit)[0]

    tiers = list(zip(offers["threshold"].tolist(), offers["discount"].tolist(), strict=True))
    together: list[set[tuple[int, int]]] = [set() for _ in range(showing.max() + 1)]
    for number, tier in zip(showing, tiers, strict=True):
        together[number].add(tier)
    menus = [tuple(sorted(menu)) for menu in together]

    first = np.unique(showing, return_index=True)[1]
    showings = offers[["shop_id", "date"]].iloc[first].reset_index(drop=True).assign(menu=menus, weeks=1 / 7)
    rows = offers.rename(columns=lambda name: name if name in OFFER else OWN + name)
    target = [menus[number].index(tier) for number, tier in zip(showing, tiers, strict=True)]
    return Shown(showings, rows.assign(showing=showing, target=target))
