"""Brings the shops' calendars into the data of their own market: adoptions, and trials that were started here.

Days that the log covers go into its campaigns, and so into its fingerprint. What holds on later days is only the
shop's current menu, so it calls for no new model.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date

import pandas as pd

from liftworks.online import calendars
from liftworks.online.calendars import DAY, Calendar, Row, overlaid, rows_by_shop
from liftworks.online.database import OnlineStore
from liftworks.online.markets import market_of
from liftworks.tables import Dataset, Finding
from liftworks.tables.market import schemas
from liftworks.tables.market.campaign_arms import ARM, HASH_RANGE, parted
from liftworks.tables.market.dataset import unexplained_orders
from liftworks.tables.market.tier_columns import columns_of, with_kinds
from liftworks.tiers import AmountOff, Menu

_UNEXPLAINED = "Campaigns do not explain"  # how the reader's findings about such discounts begin
_COUNTED = {
    "standing": "Shops whose current menu is one that their seller adopted",
    "approved": "Shops whose current menu is one that was approved for them",
    "adoption": "Shops whose campaign history was amended by adoptions",
    "trial": "Shops whose campaign history was amended by a trial of `web start-trial`",
    "ended": "Shops whose adoption gave way to newer rows of the campaigns table",
}

_Entry = tuple[str, Row, str | None, str | None]  # a shop's row, with its arm and hash range


@dataclass(frozen=True)
class Adopted:
    dataset: Dataset
    current: dict[str, Menu] = field(default_factory=dict)  # where it is not the menu of the log's last day
    lines: list[str] = field(default_factory=list)  # what the run should say


def has_choices(store: OnlineStore) -> bool:
    return bool(store.row("SELECT 1 FROM adoptions UNION ALL SELECT 1 FROM trial_spells LIMIT 1"))


def with_adoptions(store: OnlineStore, dataset: Dataset, today: date | None = None) -> Adopted:
    if dataset.visits is None or not has_choices(store):
        return Adopted(dataset)
    if (market := market_of(store, dataset)) is None:
        line = "Sellers' adoptions were left out: this data does not continue the data that their menus came from."
        return Adopted(dataset, lines=[line])

    known, last_day, today = set(dataset.shop_ids), dataset.last_day.date(), today or date.today()
    stored = calendars.of_market(store, market)
    chosen = {shop: each for shop, each in stored.items() if shop in known and (each.adoptions or each.trials)}
    table = rows_by_shop(dataset.campaigns[dataset.campaigns["shop_id"].isin(chosen)])
    with_arms = set(zip(dataset.campaign_arms["shop_id"], dataset.campaign_arms[HASH_RANGE], strict=True))
    rewritten, current, counts = {}, {}, Counter[str]()
    arms: list[_Entry] = []
    for shop, earlier in chosen.items():
        calendar = earlier.with_table(table[shop], today)
        rows, sources = _logged(calendar, last_day)
        if sources:
            rewritten[shop] = rows
        if lacking := [entry for entry in _arms(shop, calendar, last_day) if (shop, entry[3]) not in with_arms]:
            arms += lacking
            sources.add("trial")
        counts.update(sources)

        coming = max(today, last_day) + DAY
        then, now = calendar.on(last_day), calendar.on(coming)
        if now != then and {now.source, then.source} != {"campaigns"}:
            current[shop] = now.menu or ()
        if now.adoption:
            counts["approved" if now.adoption.by_operator else "standing"] += 1
        elif Calendar(adoptions=calendar.adoptions, trials=calendar.trials).on(coming).adoption:
            counts["ended"] += 1

    lines = [f"{what}: {counts[name]:,}." for name, what in _COUNTED.items() if counts[name]]
    return Adopted(_amended(dataset, rewritten, arms) if rewritten or arms else dataset, current, lines)


def _logged(calendar: Calendar, last_day: date) -> tuple[list[Row], set[str]]:
    """The shop's rows with what it ran up to that day, and the sources of what the table did not have."""
    rows, sources, table = list(calendar.rows), set[str](), Calendar(calendar.rows).spells()
    for start, end, running in calendar.spells():
        if running.source != "campaigns" and start <= (end := min(end, last_day)):
            listed = {each.running.menu for each in table if each.start <= end and start <= each.end}
            if listed != {running.menu}:
                rows = overlaid(rows, start, end, running.menu or ())
                sources.add(running.source)
    return rows, sources


def _arms(shop: str, calendar: Calendar, last_day: date) -> Iterator[_Entry]:
    for start, end, menu, arm, hash_range in calendar.trials:
        if hash_range and start <= last_day and menu != calendar.on(start).menu:
            for tier in menu or [AmountOff(0, 0)]:
                yield shop, Row(start, min(end, last_day), tier), arm, str(hash_range)


def _amended(dataset: Dataset, rewritten: dict[str, list[Row]], arms: list[_Entry]) -> Dataset:
    entries: list[_Entry] = [(shop, row, None, None) for shop, rows in rewritten.items() for row in rows]
    others = dataset.campaigns[~dataset.campaigns["shop_id"].isin(rewritten)]
    parts = others, dataset.campaign_arms, _table([*entries, *arms])
    tables = parted(pd.concat(map(with_kinds, parts), ignore_index=True))

    findings = [found for found in dataset.findings if not found.message.startswith(_UNEXPLAINED)]
    shops = {*rewritten, *(shop for shop, *_ in arms)}
    findings.append(
        Finding("campaigns", "Menus that were adopted or on trial were entered for some shops.", len(shops))
    )
    if unexplained := len(unexplained_orders(dataset.log, tables["campaigns"], tables["campaign_arms"])):
        findings.append(Finding("visits", f"{_UNEXPLAINED} these discounts, and nor do adoptions.", unexplained))
    return replace(
        dataset, campaigns=tables["campaigns"], campaign_arms=tables["campaign_arms"], findings=tuple(findings)
    )


def _table(entries: list[_Entry]) -> pd.DataFrame:
    cells = [
        (shop, row.start, None if row.end == date.max else row.end, *rest, row.tier) for shop, row, *rest in entries
    ]
    frame = pd.DataFrame(cells, columns=["shop_id", "start", "end", ARM, HASH_RANGE, "tier"])
    return frame.assign(**columns_of(frame["tier"])).drop(columns="tier").astype(schemas.DTYPES["campaigns"])
