"""Turns logs into showings: which menu each visit or offer saw."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.models.dmcnet.history import day_numbers

VISIT = ["date", "shop_id", "customer_id"]


class Shown(NamedTuple):
    showings: pd.DataFrame  # shop_id, date (its first day), menu, and weeks (its length)
    rows: pd.DataFrame  # the log's rows, each with the position of its `showing`


def shown_to_visits(visits: pd.DataFrame, calendar: pd.DataFrame) -> Shown:
    """Cut each shop's days, from its first visit to its last, at every Monday and every change of menu.

    Stretches with no visit are kept: in a log of orders alone, they are the evidence that a menu won nobody.
    """
    span = visits.groupby("shop_id")["date"].agg(["min", "max"])
    lengths = (span["max"] - span["min"]).dt.days.to_numpy() + 1
    starts = lengths.cumsum() - lengths
    elapsed = np.arange(lengths.sum()) - starts.repeat(lengths)
    days = pd.DataFrame({"shop_id": span.index.repeat(lengths), "date": span["min"].to_numpy().repeat(lengths)})
    days["date"] += elapsed.astype("timedelta64[D]")

    spells = calendar.sort_values(["shop_id", "start"])
    spells = spells[spells["shop_id"].isin(span.index)]
    numbers = day_numbers(days["date"])
    spell_keys = (span.index.get_indexer(spells["shop_id"]) << 20) + day_numbers(spells["start"])
    spell = np.searchsorted(spell_keys, (np.arange(len(span)).repeat(lengths) << 20) + numbers, side="right") - 1
    begins = (numbers % 7 == 0) | (np.diff(spell, prepend=-1) != 0)
    showing = begins.cumsum() - 1

    # A stretch of part of a week counts by how busy its weekdays are.
    weekdays = np.bincount(day_numbers(visits["date"]) % 7, minlength=7) + 1.0
    showings = days[begins].reset_index(drop=True)
    showings["menu"] = spells["menu"].to_numpy()[spell[begins]]
    showings["weeks"] = np.bincount(showing, weekdays[numbers % 7] / weekdays.sum())

    shop = span.index.get_indexer(visits["shop_id"])
    day = starts[shop] + day_numbers(visits["date"]) - day_numbers(span["min"])[shop]
    return Shown(showings, visits.assign(showing=showing[day]).sort_values("showing", kind="stable"))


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
    target = [menus[number].index(tier) for number, tier in zip(showing, tiers, strict=True)]
    return Shown(showings, offers.assign(showing=showing, target=target))
