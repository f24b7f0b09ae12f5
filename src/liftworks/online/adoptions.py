"""Sellers and the operator choose menus here. Nothing is deleted: an undo is noted on the adoption that it ends.

A choice holds from the next day, so that no day of the campaign history has two menus.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.online import calendars, publications
from liftworks.online.calendars import DAY, Adoption, Calendar
from liftworks.online.database import OnlineStore, timestamp
from liftworks.online.listings import LiveShop, Publication
from liftworks.tables import write_csv
from liftworks.tiers import Menu, as_cells, as_menu

UPDATED = "Your menus have been updated since that page was shown, so nothing was changed."

_COLUMNS = ["shop_id", "start", "end", "threshold", "discount", "choice", "adopted_at", "simulated", "kind", "cap"]


class OutdatedError(InputError):
    """The seller acted on a page that no longer shows how things stand."""


def adopt(store: OnlineStore, shop: LiveShop, menu: Menu, today: date | None = None) -> Adoption:
    """Record a menu that has been checked. It is on the disk when this returns, and a repeat changes nothing."""
    start, menu = first_day(shop.publication, today), as_menu(menu)
    with store.transaction():
        require_live(store, shop.publication.id)
        calendar = calendar_of(store, shop)
        if (last := calendar.on(start).adoption) and last.menu == menu:
            return last
        if why := obstacle(calendar, start):
            raise InputError(f"Your shop {why}, so its menu cannot change from that day. Nothing was changed.")
        return _insert(store, shop, menu, start, by_operator=False)


def undo(store: OnlineStore, shop: LiveShop, adoption_id: int, today: date | None = None) -> None:
    """Go back to what the shop had before its latest adoption, which must be this one. A repeat changes nothing."""
    until = first_day(shop.publication, today)
    with store.transaction():
        require_live(store, shop.publication.id)
        calendar = calendar_of(store, shop)
        if any(each.id == adoption_id and each.undone_from for each in calendar.adoptions):
            return
        last = calendar.on(until).adoption
        if last is None or (last.id, last.publication) != (adoption_id, shop.publication.id):
            raise OutdatedError("Your menu has changed since that page was shown, so nothing was undone.")
        query = "UPDATE adoptions SET undone_at = ?, undone_from = ? WHERE id = ?"
        store.execute(query, timestamp(), until.isoformat(), last.id)


def approve(
    store: OnlineStore, shop_ids: Sequence[str] | None = None, *, tests: bool = False, today: date | None = None
) -> tuple[date, list[str], Counter[str]]:
    """Adopt the first menus of all these shops or of none. Without a list, of each shop that nothing speaks against.

    Returns their first day, the shops, and the count of each reason for leaving a shop out.
    """
    approved: list[str] = []
    left_out: Counter[str] = Counter()
    with store.transaction():
        publication = publications.require_live(store)
        start = first_day(publication, today)
        for shop_id in publications.shop_ids(store) if shop_ids is None else dict.fromkeys(shop_ids):
            if (shop := publications.live_shop(store, shop_id)) is None:
                raise InputError(f"The published menus have no shop {shop_id!r}. Check its id. Nothing was approved.")
            calendar, menu = calendar_of(store, shop), shop.listing.offers[0].menu
            last = calendar.on(start).adoption
            if last and last.menu == menu:
                left_out["has adopted its first menu already"] += 1
            elif why := _why_not(shop, calendar, start, tests, listed=shop_ids is not None):
                if shop_ids is not None:
                    raise InputError(f"The shop {shop_id!r} {why}. Leave it out. Nothing was approved.")
                left_out[why] += 1
            else:
                _insert(store, shop, menu, start, by_operator=True)
                approved.append(shop_id)
    return start, approved, left_out


def export(store: OnlineStore, out: Path) -> int:
    """Write the days on which adoptions hold as rows of a `campaigns` table, and return how many adoptions do."""
    market, rows, held = calendars.require_market(store), [], set()
    for shop_id, calendar in calendars.of_market(store, market.id).items():
        for start, end, running in calendar.spells() if calendar.adoptions else ():
            if adoption := running.adoption:
                held.add(adoption.id)
                about = {
                    "shop_id": shop_id,
                    "start": start,
                    "end": None if end == date.max else end,
                    "choice": adoption.rank or "own",
                    "adopted_at": adoption.adopted_at,
                    "simulated": int(market.simulated),
                    "adopted_by": "operator" if adoption.by_operator else "seller",
                }
                rows += [about | as_cells(tier) for tier in adoption.menu or [None]]
    with staged(out.parent) as scratch:
        write_csv(pd.DataFrame(rows, columns=[*_COLUMNS, "adopted_by"]), scratch / out.name)
    return len(held)


def require_live(store: OnlineStore, publication_id: str) -> None:
    if (shown := publications.live(store)) is None or shown.id != publication_id:
        raise OutdatedError(UPDATED)


def calendar_of(store: OnlineStore, shop: LiveShop) -> Calendar:
    return calendars.of_shop(store, shop.publication.market, shop.listing.shop_id) or Calendar(known=False)


def first_day(publication: Publication, today: date | None = None) -> date:
    """Of a choice made today. Never a day of the log that the menus were made from."""
    return max(today or date.today(), publication.last_day) + DAY


def obstacle(calendar: Calendar, start: date) -> str:
    """Why a menu adopted from this day would not run on it. Empty if it would."""
    trying = Adoption(0, "", (), None, "", start, None, by_operator=False)
    source = replace(calendar, adoptions=[*calendar.adoptions, trying]).on(start).source
    return {"adoption": "", "trial": f"is in a trial on {start}", "campaigns": f"starts a campaign on {start}"}[source]


def _why_not(shop: LiveShop, calendar: Calendar, start: date, tests: bool, listed: bool) -> str:
    status = shop.listing.status
    if status == "test" and not tests:
        return "has the status test, which needs --include-tests"
    # A listed shop may be told to keep its menu, which renews a campaign that the table has ended.
    if status not in ("change", "test") and (shop.listing.hold or not listed):
        return "may not change its menu" if shop.listing.hold else f"has the status {status}"
    if not listed and any(each.publication == shop.publication.id for each in calendar.adoptions):
        return "has a seller who chose otherwise"
    return obstacle(calendar, start)


def _insert(store: OnlineStore, shop: LiveShop, menu: Menu, start: date, by_operator: bool) -> Adoption:
    publication, listing = shop
    (row,) = store.rows(
        "INSERT INTO adoptions (market, publication, shop_id, menu, rank, adopted_at, start, by_operator) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
        publication.market,
        publication.id,
        listing.shop_id,
        json.dumps(menu),
        listing.rank_of(menu),
        timestamp(),
        start.isoformat(),
        by_operator,
    )
    return Adoption.of(row)
