"""The menus that sellers have chosen. Nothing is deleted: an undo is noted on the adoption that it ends.

A choice holds from the next day, so that no day of the campaign history has two menus.
"""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.online import publications
from liftworks.online.database import OnlineStore, timestamp
from liftworks.online.listings import LiveShop, Publication
from liftworks.tables import write_csv
from liftworks.tiers import Menu, as_menu

DAY = timedelta(days=1)


class OutdatedError(InputError):
    """The seller acted on a page that no longer shows how things stand."""


@dataclass(frozen=True)
class Adoption:
    id: int
    publication: str
    shop_id: str
    menu: Menu
    rank: int | None  # None for the seller's own menu
    adopted_at: str
    start: date
    undone_at: str | None
    undone_from: date | None  # the first day without it

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Adoption":
        fields = {name: row[name] for name in ("id", "publication", "shop_id", "rank", "adopted_at", "undone_at")}
        menu, until = as_menu(map(tuple, json.loads(row["menu"]))), row["undone_from"]
        undone_from = date.fromisoformat(until) if until else None
        return cls(**fields, menu=menu, start=date.fromisoformat(row["start"]), undone_from=undone_from)


@dataclass(frozen=True)
class Spell:
    """Days on which one adoption held. `end` is `date.max` while it stands."""

    start: date
    end: date
    adoption: Adoption


def adopt(store: OnlineStore, shop: LiveShop, menu: Menu, today: date | None = None) -> Adoption:
    """Record a menu that has been checked. It is on the disk when this returns, and a repeat changes nothing."""
    publication, listing = shop
    with store.transaction():
        require_live(store, publication.id)
        if (last := standing(store, shop)) and last.menu == menu:
            return last
        (row,) = store.rows(
            "INSERT INTO adoptions (market, publication, shop_id, menu, rank, adopted_at, start) "
            "VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING *",
            publication.market,
            publication.id,
            listing.shop_id,
            json.dumps(menu),
            listing.rank_of(menu),
            timestamp(),
            _first_day(publication, today),
        )
    return Adoption.of(row)


def undo(store: OnlineStore, shop: LiveShop, adoption_id: int, today: date | None = None) -> None:
    """Go back to what the shop had before its latest adoption, which must be this one. A repeat changes nothing."""
    with store.transaction():
        require_live(store, shop.publication.id)
        if any(each.id == adoption_id and each.undone_at for each in of_shop(store, shop)):
            return
        last = standing(store, shop)
        if last is None or (last.id, last.publication) != (adoption_id, shop.publication.id):
            raise OutdatedError("Your menu has changed since that page was shown, so nothing was undone.")
        until = _first_day(shop.publication, today)
        store.execute("UPDATE adoptions SET undone_at = ?, undone_from = ? WHERE id = ?", timestamp(), until, last.id)


def require_live(store: OnlineStore, publication_id: str) -> None:
    if (shown := publications.live(store)) is None or shown.id != publication_id:
        raise OutdatedError("Your menus have been updated since that page was shown, so nothing was changed.")


def of_shop(store: OnlineStore, shop: LiveShop) -> list[Adoption]:
    """Oldest first."""
    query = "SELECT * FROM adoptions WHERE market = ? AND shop_id = ? ORDER BY id"
    return [Adoption.of(row) for row in store.rows(query, shop.publication.market, shop.listing.shop_id)]


def of_market(store: OnlineStore, market: int) -> dict[str, list[Adoption]]:
    shops = defaultdict(list)
    for row in store.rows("SELECT * FROM adoptions WHERE market = ? ORDER BY id", market):
        shops[row["shop_id"]].append(Adoption.of(row))
    return dict(shops)


def standing(store: OnlineStore, shop: LiveShop) -> Adoption | None:
    """The shop's latest choice that is not undone, unless its menu had moved on by the time of this publication."""
    publication, listing = shop
    row = store.row(
        "SELECT * FROM adoptions WHERE market = ? AND shop_id = ? AND undone_at IS NULL ORDER BY id DESC LIMIT 1",
        publication.market,
        listing.shop_id,
    )
    if row is None:
        return None
    last = Adoption.of(row)
    superseded = last.start <= publication.last_day and last.menu != listing.current
    return None if superseded else last


def spells(adoptions: Sequence[Adoption]) -> Iterator[Spell]:
    """When each of one shop's adoptions held. After an undo, the one before it holds again."""
    changes = sorted({day for each in adoptions for day in (each.start, each.undone_from) if day})
    for start, after in pairwise([*changes, date.max]):
        holding = [each for each in adoptions if each.start <= start < (each.undone_from or date.max)]
        if holding:
            yield Spell(start, after if after == date.max else after - DAY, holding[-1])


def export(store: OnlineStore, out: Path) -> int:
    """Write the live market's adoptions as rows of a `campaigns` table, and return how many adoptions there are."""
    publication, rows, held = publications.require_live(store), [], set()
    for shop_id, chosen in sorted(of_market(store, publication.market).items()):
        for spell in spells(chosen):
            held.add(spell.adoption.id)
            days = spell.start, None if spell.end == date.max else spell.end
            about = spell.adoption.rank or "own", spell.adoption.adopted_at, int(publication.simulated)
            for threshold, discount in spell.adoption.menu or [(math.nan, math.nan)]:
                rows.append((shop_id, *days, threshold / 100, discount / 100, *about))
    columns = ["shop_id", "start", "end", "threshold", "discount", "choice", "adopted_at", "simulated"]
    with staged(out.parent) as scratch:
        write_csv(pd.DataFrame(rows, columns=columns), scratch / out.name)
    return len(held)


def _first_day(publication: Publication, today: date | None) -> str:
    """Never a day of the log that the menus were made from."""
    return (max(today or date.today(), publication.last_day) + DAY).isoformat()
