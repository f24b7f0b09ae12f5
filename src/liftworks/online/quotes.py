"""What a basket gets at a shop's checkout. Money is in cents."""

from datetime import date
from typing import NamedTuple

from liftworks.online import calendars
from liftworks.online.calendars import Calendar, Market, Running
from liftworks.online.database import OnlineStore
from liftworks.tables.cells.labels import GUESTS, INVISIBLE
from liftworks.tiers import Menu, Tier, payout, tiers_reached


class Quote(NamedTuple):
    discount: int  # as on the receipt, so without a waived fee
    tier: Tier | None
    next_tier: Tier | None
    gap: int | None  # to the next tier

    @property
    def free_delivery(self) -> bool:
        return self.tier is not None and self.tier.kind == "delivery"


def quote(menu: Menu, basket: int) -> Quote:
    reached = tiers_reached((tier.threshold for tier in menu), basket)
    tier, next_tier = (None, *menu, None)[reached : reached + 2]
    discount = int(payout((tier,), [basket], delivery=False)[0]) if tier else 0
    return Quote(discount, tier, next_tier, next_tier.threshold - basket if next_tier else None)


def shown_to(calendar: Calendar, customer_id: str | None, day: date) -> Running:
    """The id is read as a log's would be, so that a trial's evaluation puts the customer in the same arm."""
    known = (customer_id or "").strip(INVISIBLE)
    return calendar.on(day, known if known and known.lower() not in GUESTS else None)


class CalendarCache:
    """Keeps the calendars that were asked for until anyone writes to the store. It is for one thread."""

    def __init__(self, store: OnlineStore) -> None:
        self._store = store
        self._revision: object = None
        self._found: dict[str, tuple[Market, Calendar]] = {}

    def get(self, shop_id: str) -> tuple[Market, Calendar] | None:
        if (revision := self._store.revision()) != self._revision:
            self._revision, self._found = revision, {}
        if shop_id not in self._found:
            market = calendars.market(self._store)
            if market and (calendar := calendars.of_shop(self._store, market.id, shop_id)):
                self._found[shop_id] = market, calendar
        return self._found.get(shop_id)
