"""Brings sellers' adoptions into the data of their own market.

Days that the log covers go into its campaigns, and so into its fingerprint. What a seller has chosen for later days is
only the shop's current menu, so it calls for no new model. The user's own campaigns table has the last word: an
adoption ends where that table starts a tier for its shop.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

import pandas as pd

from liftworks.online import adoptions
from liftworks.online.adoptions import DAY, Spell
from liftworks.online.database import OnlineStore
from liftworks.online.markets import market_of
from liftworks.tables import Dataset, Finding
from liftworks.tables.market import schemas
from liftworks.tables.market.dataset import unexplained_orders
from liftworks.tiers import Menu, as_menu

_UNEXPLAINED = "Campaigns do not explain"  # how the reader's findings about such discounts begin


@dataclass(frozen=True)
class Adopted:
    dataset: Dataset
    current: dict[str, Menu] = field(default_factory=dict)  # where it is not the menu of the log's last day
    lines: list[str] = field(default_factory=list)  # what the run should say


class _Row(NamedTuple):
    start: date
    end: date
    threshold: int
    discount: int


def with_adoptions(store: OnlineStore, dataset: Dataset) -> Adopted:
    if dataset.visits is None or not store.row("SELECT 1 FROM adoptions"):
        return Adopted(dataset)
    if (market := market_of(store, dataset)) is None:
        line = "Sellers' adoptions were left out: this data does not continue the data that their menus came from."
        return Adopted(dataset, lines=[line])

    known, last_day = set(dataset.shop_ids), dataset.last_day.date()
    chosen = {shop: made for shop, made in adoptions.of_market(store, market).items() if shop in known}
    recorded = _rows_by_shop(dataset.campaigns[dataset.campaigns["shop_id"].isin(chosen)])
    rewritten, current, standing, superseded = {}, {}, 0, 0
    for shop, made in chosen.items():
        rows, spells = recorded[shop], list(adoptions.spells(made))
        held = list(_until_recorded(spells, rows, last_day))
        logged = [replace(spell, end=min(spell.end, last_day)) for spell in held if spell.start <= last_day]
        if logged:
            rewritten[shop] = _overlaid(rows, logged)
        if held and held[-1].end == date.max:
            standing += 1
            if held[-1].start > last_day:
                current[shop] = held[-1].adoption.menu
        elif logged and logged[-1].end == last_day:  # undone since, so the table's own menu is back
            current[shop] = as_menu((row.threshold, row.discount) for row in rows if row.start <= last_day <= row.end)
        superseded += bool(spells and spells[-1].end == date.max and spells[-1] not in held)

    counts = {
        "Shops whose current menu is one that their seller adopted": standing,
        "Shops whose campaign history was amended by adoptions": len(rewritten),
        "Shops whose adoption gave way to newer rows of the campaigns table": superseded,
    }
    lines = [f"{what}: {count:,}." for what, count in counts.items() if count]
    return Adopted(_amended(dataset, rewritten) if rewritten else dataset, current, lines)


def _rows_by_shop(campaigns: pd.DataFrame) -> defaultdict[str, list[_Row]]:
    rows = defaultdict(list)
    for row in campaigns.itertuples():
        end = date.max if pd.isna(row.end) else row.end.date()
        rows[row.shop_id].append(_Row(row.start.date(), end, row.threshold, row.discount))
    return rows


def _until_recorded(spells: Sequence[Spell], rows: Sequence[_Row], last_day: date) -> Iterator[Spell]:
    for spell in spells:
        newer = [row.start - DAY for row in rows if spell.adoption.start <= row.start <= last_day]
        if (end := min([spell.end, *newer])) >= spell.start:
            yield replace(spell, end=end)


def _overlaid(rows: list[_Row], spells: Sequence[Spell]) -> list[_Row]:
    """The rows with each spell's days cut out, and its tiers put in."""
    for spell in spells:
        before = [row._replace(end=min(row.end, spell.start - DAY)) for row in rows if row.start < spell.start]
        after = [row._replace(start=max(row.start, spell.end + DAY)) for row in rows if row.end > spell.end]
        rows = [*before, *(_Row(spell.start, spell.end, *tier) for tier in spell.adoption.menu), *after]
    return rows


def _amended(dataset: Dataset, rewritten: dict[str, list[_Row]]) -> Dataset:
    new = pd.DataFrame(
        [
            (shop, row.start, None if row.end == date.max else row.end, row.threshold, row.discount)
            for shop, rows in rewritten.items()
            for row in rows
        ],
        columns=list(schemas.DTYPES["campaigns"]),
    ).astype(schemas.DTYPES["campaigns"])
    others = dataset.campaigns[~dataset.campaigns["shop_id"].isin(rewritten)]
    campaigns = schemas.canonical("campaigns", pd.concat([others, new]))

    findings = [found for found in dataset.findings if not found.message.startswith(_UNEXPLAINED)]
    findings.append(Finding("campaigns", "Menus that sellers adopted were entered for some shops.", len(rewritten)))
    if unexplained := len(unexplained_orders(dataset.log, campaigns, dataset.campaign_arms)):
        findings.append(Finding("visits", f"{_UNEXPLAINED} these discounts, and nor do adoptions.", unexplained))
    return replace(dataset, campaigns=campaigns, findings=tuple(findings))
