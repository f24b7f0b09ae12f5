"""The dated record of which menu each shop runs. `Calendar.on` is the one place that answers that.

A running trial comes first, then the shop's latest adoption, and then the user's campaigns table. The table has the
last word all the same: where it starts a menu of its own, the adoptions made until then are over.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

import pandas as pd

from liftworks.errors import InputError
from liftworks.online.database import OnlineStore
from liftworks.tables.market.campaign_arms import HashRange, hash_points
from liftworks.tables.market.tier_columns import tiers_in
from liftworks.tiers import Menu, Tier, as_menu, as_tier

DAY = timedelta(days=1)

Source = Literal["trial", "adoption", "campaigns"]


class Market(NamedTuple):
    id: int
    simulated: bool  # its data, or the model behind its last menus


class Row(NamedTuple):
    """Of the campaigns table. Here and below, `end` is the last day, or `date.max` if there is none."""

    start: date
    end: date
    tier: Tier


@dataclass(frozen=True)
class Adoption:
    id: int
    publication: str
    menu: Menu
    rank: int | None  # None for the seller's own menu
    adopted_at: str
    start: date
    undone_from: date | None  # the first day without it
    by_operator: bool

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Adoption":
        fields = {name: row[name] for name in ("id", "publication", "rank", "adopted_at")}
        start, undone_from = row["start"], row["undone_from"]
        return cls(
            **fields,
            menu=as_menu(json.loads(row["menu"])),
            start=date.fromisoformat(start),
            undone_from=date.fromisoformat(undone_from) if undone_from else None,
            by_operator=bool(row["by_operator"]),
        )


class TrialSpell(NamedTuple):
    """In a trial by customer, each arm has one with a `hash_range`, and guests have one with no arm."""

    start: date
    end: date
    menu: Menu
    arm: str | None
    hash_range: HashRange | None = None

    @classmethod
    def of(cls, row: sqlite3.Row) -> "TrialSpell":
        days = date.fromisoformat(row["start"]), date.fromisoformat(row["end"])
        return cls(*days, as_menu(json.loads(row["menu"])), row["arm"], HashRange.parse(row["hash_range"] or ""))


class Running(NamedTuple):
    menu: Menu | None  # None if the log has discounts that the table does not explain
    source: Source
    adoption: Adoption | None = None
    arm: str | None = None


class Spell(NamedTuple):
    start: date
    end: date
    running: Running


@dataclass(frozen=True)
class Calendar:
    """One shop's. `rows` are those of the last publication, and `earlier_cuts` is what the tables before it ended."""

    rows: Sequence[Row] = ()
    known: bool = True
    earlier_cuts: Sequence[date] = ()
    adoptions: Sequence[Adoption] = ()  # oldest first
    trials: Sequence[TrialSpell] = ()

    def on(self, day: date, customer_id: str | None = None) -> Running:
        """Without a customer, what the shop shows to guests."""
        if customer_id is not None:
            for spell in self.arms_on(day):
                salt, low, high = spell.hash_range or ("", 0, 0)
                if low <= hash_points(salt, [customer_id])[0] < high:
                    return Running(spell.menu, "trial", arm=spell.arm)
        chosen = self._chosen(day)
        if chosen and not (chosen.adoption and any(chosen.adoption.start <= cut <= day for cut in self._cuts)):
            return chosen
        tiers = (row.tier for row in self.rows if row.start <= day <= row.end)
        return Running(as_menu(tiers) if self.known else None, "campaigns")

    def arms_on(self, day: date) -> list[TrialSpell]:
        """Those of a trial by customer."""
        return [spell for spell in self.trials if spell.hash_range and spell.start <= day <= spell.end]

    def spells(self) -> list[Spell]:
        """`on` for all days, without gaps."""
        days = {date.min, *self._cuts}
        for start, end in [*(row[:2] for row in self.rows), *(spell[:2] for spell in self.trials)]:
            days |= {start, min(end, date.max - DAY) + DAY}
        days |= {day for each in self.adoptions for day in (each.start, each.undone_from) if day}
        changes = [(next(same), running) for running, same in groupby(sorted(days - {date.max}), self.on)]
        ends = [start - DAY for start, _ in changes[1:]] + [date.max]
        return [Spell(start, end, running) for (start, running), end in zip(changes, ends, strict=True)]

    def spells_from(self, day: date) -> list[Spell]:
        """The one that holds this day comes first."""
        return [spell for spell in self.spells() if spell.end >= day]

    def with_table(self, rows: Sequence[Row], today: date, known: bool = True) -> "Calendar":
        """Under a newer table. What has ended stays so, though an export may no longer reach back that far."""
        since = self.adoptions[0].start if self.adoptions else date.max
        past = sorted(cut for cut in self._cuts if since <= cut <= today)
        return replace(self, rows=rows, known=known, earlier_cuts=past)

    def with_current(self, menu: Menu, day: date) -> "Calendar":
        """By the user's word, the shop runs this menu from that day until the table starts another."""
        if self.on(day).menu == menu:
            return self
        end = min((row.start - DAY for row in self.rows if row.start > day), default=date.max)
        rows = overlaid(self.rows, day, end, menu)
        return replace(self, rows=rows, known=True, earlier_cuts=[*self.earlier_cuts, day])

    def _chosen(self, day: date) -> Running | None:
        """Whatever the table says. After an undo, the adoption before it holds again."""
        for spell in self.trials:
            if not spell.hash_range and spell.start <= day <= spell.end:
                return Running(spell.menu, "trial", arm=spell.arm)
        for each in reversed(self.adoptions):
            if each.start <= day and (each.undone_from is None or day < each.undone_from):
                return Running(each.menu, "adoption", each)
        return None

    @cached_property
    def _cuts(self) -> set[date]:
        """The days that end the adoptions so far. Rows that repeat our own, as an export's do, only end with them."""
        cuts = set(self.earlier_cuts)
        for start, same in groupby(sorted(self.rows, key=lambda row: row.start), lambda row: row.start):
            rows, chosen = list(same), self._chosen(start)
            if chosen is None or chosen.menu != as_menu(row.tier for row in rows):
                cuts.add(start)
            elif (end := min(row.end for row in rows)) < date.max and self._chosen(end + DAY) == chosen:
                cuts.add(end + DAY)
        return cuts


def overlaid(rows: Sequence[Row], start: date, end: date, menu: Menu) -> list[Row]:
    """The rows with these days cut out, and the menu's tiers put in."""
    before = [row._replace(end=min(row.end, start - DAY)) for row in rows if row.start < start]
    after = [row._replace(start=max(row.start, end + DAY)) for row in rows if row.end > end]
    return [*before, *(Row(start, end, tier) for tier in menu), *after]


def rows_by_shop(campaigns: pd.DataFrame) -> defaultdict[str, list[Row]]:
    rows = defaultdict(list)
    for row, tier in zip(campaigns.itertuples(), tiers_in(campaigns), strict=True):
        rows[row.shop_id].append(Row(row.start.date(), date.max if pd.isna(row.end) else row.end.date(), tier))
    return rows


def market(store: OnlineStore) -> Market | None:
    """That of the last publication. Its shops go on running their menus after a withdrawal."""
    if not (record := store.setting("market")):
        return None
    number, simulated = json.loads(record)
    return Market(number, bool(simulated))


def require_market(store: OnlineStore) -> Market:
    if (found := market(store)) is None:
        raise InputError("No menus have been published. Run `liftworks campaigns recommend DATA --out DIR --publish`.")
    return found


def of_shop(store: OnlineStore, market_id: int, shop_id: str) -> Calendar | None:
    return _read(store, "market = ? AND shop_id = ?", market_id, shop_id).get(shop_id)


def of_market(store: OnlineStore, market_id: int) -> dict[str, Calendar]:
    """In the order of the shops' ids."""
    return _read(store, "market = ?", market_id)


def save_tables(store: OnlineStore, of: Market, calendars: Iterable[tuple[str, Calendar]]) -> None:
    """Keep the campaigns table's part of these calendars, and serve that market from now on."""
    records = [
        (of.id, shop, json.dumps({"rows": each.rows, "known": each.known, "cuts": each.earlier_cuts}, default=str))
        for shop, each in calendars
    ]
    store.execute_many("REPLACE INTO calendars VALUES (?, ?, ?)", records)
    store.set("market", json.dumps(of))


def _read(store: OnlineStore, which: str, *values: object) -> dict[str, Calendar]:
    adoptions, trials, calendars = defaultdict(list), defaultdict(list), {}
    with store.snapshot():
        for row in store.rows(f"SELECT * FROM adoptions WHERE {which} ORDER BY id", *values):
            adoptions[row["shop_id"]].append(Adoption.of(row))
        for row in store.rows(f"SELECT * FROM trial_spells WHERE {which} ORDER BY rowid", *values):
            trials[row["shop_id"]].append(TrialSpell.of(row))
        stored = store.rows(f"SELECT shop_id, record FROM calendars WHERE {which} ORDER BY shop_id", *values)
    for shop, text in stored:
        record, day = json.loads(text), date.fromisoformat
        rows = [Row(day(start), day(end), as_tier(tier)) for start, end, tier in record["rows"]]
        cuts = [day(cut) for cut in record["cuts"]]
        calendars[shop] = Calendar(rows, bool(record["known"]), cuts, adoptions[shop], trials[shop])
    return calendars
