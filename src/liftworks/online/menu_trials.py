"""Enters a designed trial of menus in its shops' calendars."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.plan import FILE, MenuPlan
from liftworks.online import calendars
from liftworks.online.calendars import DAY, TrialSpell
from liftworks.online.database import OnlineStore
from liftworks.tables.cells.labels import some_of
from liftworks.tables.trials.assignments import read_assignment

ASSIGNMENT = "assignment.csv"


def start(store: OnlineStore, folder: Path, plan: MenuPlan, today: date | None = None) -> tuple[date, date]:
    """Returns its first and last day, which are the assignment's, as in its evaluation. A repeat changes nothing."""
    today, wanted = today or date.today(), _spells_by_shop(folder / ASSIGNMENT, plan)
    days = [day for spells in wanted.values() for spell in spells for day in (spell.start, spell.end)]
    first, last = min(days), max(days)
    with store.transaction():
        market = calendars.require_market(store)
        if json.loads((folder / FILE).read_bytes()).get("simulated") and not market.simulated:
            raise InputError(f"The trial in {folder} is SIMULATED, and these shops are real. Design it on their data.")
        shops = calendars.of_market(store, market.id)
        if unknown := sorted(set(wanted) - set(shops)):
            raise InputError(
                f"The trial in {folder} has shops for which no menus were published: {some_of(unknown)}. "
                "Publish from the data that it was designed on."
            )
        entered = {shop: [spell for spell in each.trials if spell.end >= first] for shop, each in shops.items()}
        entered = {shop: spells for shop, spells in entered.items() if spells}
        if not entered or entered not in (wanted, _until(wanted, today)):  # or else a repeat, or a stop taken back
            if first < today:
                raise InputError(
                    f"The trial in {folder} should have begun on {first}. Move the dates in its {ASSIGNMENT}, or "
                    "design it with a later --start."
                )
            if entered or days_ahead(store, today + DAY):
                raise InputError(
                    "Another trial of menus is set. End it with `liftworks web stop-trial`, and start this one on a "
                    "later day than today."
                )
        store.execute("DELETE FROM trial_spells WHERE market = ? AND end >= ?", market.id, first.isoformat())
        rows = [
            (market.id, shop, str(since), str(end), json.dumps(menu), arm, str(hash_range) if hash_range else None)
            for shop, spells in wanted.items()
            for since, end, menu, arm, hash_range in spells
        ]
        store.execute_many("INSERT INTO trial_spells VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    return first, last


def stop(store: OnlineStore, today: date | None = None) -> None:
    """Its days so far stay in the calendars, and so does today, so that no day has two menus."""
    last = (today or date.today()).isoformat()
    with store.transaction():
        market = calendars.require_market(store)
        store.execute("DELETE FROM trial_spells WHERE market = ? AND start > ?", market.id, last)
        store.execute("UPDATE trial_spells SET end = min(end, ?) WHERE market = ?", last, market.id)


def days_ahead(store: OnlineStore, day: date) -> tuple[str, str] | None:
    """The first and the last day, from this one on, on which a shop is in a trial."""
    market, query = (
        calendars.market(store),
        "SELECT min(start), max(end) FROM trial_spells WHERE market = ? AND end >= ?",
    )
    ((first, last),) = store.rows(query, market and market.id, day.isoformat())
    return (max(first, day.isoformat()), last) if first else None


def _spells_by_shop(file: Path, plan: MenuPlan) -> dict[str, list[TrialSpell]]:
    if not file.is_file():
        raise InputError(f"{file} is missing. Keep it beside {FILE}, as `liftworks ab design` wrote it.")
    rows = read_assignment(file).rows
    if rows[["start", "end"]].isna().any(axis=None):
        raise InputError(f"{file} needs a start and an end in every row. Use it as `liftworks ab design` wrote it.")
    began, spells = rows["start"].min(), defaultdict[str, list[TrialSpell]](list)
    if plan.by == "customer":
        days = began, rows["end"].max()
        for shop in plan.menus:
            guests = _turns(plan, shop, plan.control, began, *days)
            spells[shop] += [spell._replace(arm=None) for spell in guests]
            for arm, own in plan.hash_ranges().items():
                spells[shop] += [spell._replace(hash_range=own) for spell in _turns(plan, shop, arm, began, *days)]
        return dict(spells)
    strange = [*(set(rows.index) - set(plan.menus)), *(set(rows["arm"]) - set(plan.split))]
    if strange := sorted(strange) or sorted(set(plan.menus) - set(rows.index)):
        raise InputError(
            f"{file} and {FILE} differ in their shops or arms: {some_of(strange)}. A spreadsheet may have changed "
            "them. Use the files as `liftworks ab design` wrote them."
        )
    for shop, arm, *dates in rows.sort_values("start")[["arm", "start", "end"]].itertuples():
        if spells[shop] and dates[0].date() <= spells[shop][-1].end:
            raise InputError(f"{file} has two periods of {shop!r} on {dates[0]:%Y-%m-%d}. Correct their dates.")
        spells[shop] += _turns(plan, shop, arm, began, *dates)
    return dict(spells)


def _turns(
    plan: MenuPlan, shop: str, arm: str, began: pd.Timestamp, first: pd.Timestamp, last: pd.Timestamp
) -> Iterator[TrialSpell]:
    """An arm with several menus shows them in turns, which count from the day that the trial `began`."""
    day, end = first.date(), last.date()
    while day <= end:
        turn, days_in = divmod((day - began.date()).days, plan.turn_days)
        until = min(end, day + (plan.turn_days - days_in - 1) * DAY) if len(plan.menus[shop][arm]) > 1 else end
        yield TrialSpell(day, until, plan.menu(shop, arm, turn), arm)
        day = until + DAY


def _until(shops: dict[str, list[TrialSpell]], last: date) -> dict[str, list[TrialSpell]]:
    return {
        shop: [spell._replace(end=min(spell.end, last)) for spell in spells if spell.start <= last]
        for shop, spells in shops.items()
    }
