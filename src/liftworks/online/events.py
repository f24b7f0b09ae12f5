"""The log of served ads. It holds no user's id, only a pseudonym that takes this home's secret to make."""

import hmac
import json
import logging
import secrets
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.plan import TrialPlan
from liftworks.files import staged
from liftworks.jobs.runtime.error_reports import cause_of
from liftworks.online.database import Database, OnlineStore, timestamp
from liftworks.tables.layout import SIMULATED
from liftworks.tables.output import write_csv_pieces

FILE = "events.csv"
ROWS_PER_BATCH = 100_000
PRUNED_PER_BATCH = 2000
_MARKER = "These ads were chosen by a model or an audience made from simulated data.\n"

log = logging.getLogger("liftworks")


class Events(Database):
    name, version = "events.db", 1
    synchronous = "NORMAL"  # a commit outlives a kill, and perhaps not a power cut
    schema = """
        CREATE TABLE events (
            date TEXT NOT NULL, id TEXT NOT NULL, trial TEXT, arm TEXT, event TEXT NOT NULL, simulated INTEGER NOT NULL,
            impression TEXT, ad_id TEXT, advertiser TEXT, bid REAL, ctr REAL, source TEXT, non_target INTEGER,
            cost REAL, UNIQUE (impression, event)
        );
    """


class Display(NamedTuple):
    impression: str
    ad_id: str
    advertiser: str
    bid: float
    ctr: float
    source: str
    non_target: bool | None


def new_impression() -> str:
    """It begins with the time, so that the log's index grows at one end and stays quick however large it is."""
    return f"{int(time.time()):08x}{secrets.token_hex(12)}"


class EventLog:
    """Writes in one thread of its own and in order, so no ad waits for the disk, and no click overtakes its display."""

    def __init__(self, store: OnlineStore) -> None:
        store.execute("INSERT OR IGNORE INTO settings VALUES ('pseudonym key', ?)", secrets.token_hex(32))
        self._key = bytes.fromhex(store.setting("pseudonym key"))
        self._events, self._writer = Events(), ThreadPoolExecutor(1, "events")
        self._lost, self._cause = 0, ""

    @property
    def problems(self) -> list[str]:
        lost = f"Ad requests served but not logged since the app started: {self._lost:,}. {self._cause}"
        return [lost] if self._lost else []

    def served(
        self, user: str, trial: TrialPlan | None, arm: str | None, ads: Sequence[Display], simulated: bool
    ) -> None:
        """A request that shows nothing is logged too, so that its user still counts in their arm."""
        who = timestamp(), hmac.digest(self._key, user.encode(), "sha256")[:16].hex(), trial and _key_of(trial), arm
        rows = [(*who, "display", simulated, *ad) for ad in ads]
        self._writer.submit(self._insert, rows or [(*who, "request", simulated, *[None] * len(Display._fields))])

    def report(self, impression: str, event: Literal["click", "conversion"], cost: float | None) -> Future[bool | None]:
        """Gives whether the event is new, or None if there was no such display. A click costs its bid by default."""
        return self._writer.submit(self._report, impression, event, cost)

    def close(self) -> None:
        self._writer.shutdown()

    def _insert(self, rows: Sequence[Sequence[object]]) -> None:
        try:
            with self._events.transaction():
                self._events.execute_many(f"INSERT INTO events VALUES ({'?, ' * len(rows[0])}NULL)", rows)
        except Exception as error:
            self._lost, self._cause = self._lost + 1, cause_of(error)
            if self._lost.bit_count() == 1:  # ever more rarely, since these lines may go to the same full disk
                log.error("%s", *self.problems)

    def _report(self, impression: str, event: str, cost: float | None) -> bool | None:
        shown = self._events.row("SELECT * FROM events WHERE impression = ? AND event = 'display'", impression)
        if shown is None:
            return None
        paid = shown["bid"] if cost is None and event == "click" else cost
        row = dict(shown) | {"date": timestamp(), "event": event, "cost": paid}
        query = f"INSERT OR IGNORE INTO events VALUES ({', '.join('?' * len(row))})"
        return self._events.execute(query, *row.values()).rowcount == 1


def export(out: Path, trial: TrialPlan | None = None) -> int:
    """Write `events.csv` in a folder, and return its number of rows: one trial's with their arms, or else all."""
    columns = f"date, id, {'arm, ' * bool(trial)}event, ad_id, advertiser, ctr, source, cost, non_target, simulated"
    where, values = ("WHERE trial = ?", [_key_of(trial)]) if trial else ("", [])
    cursor = Events().execute(f"SELECT {columns} FROM events {where} ORDER BY rowid", *values)
    count, simulated = 0, False

    def pieces() -> Iterator[pd.DataFrame]:
        nonlocal count, simulated
        while rows := cursor.fetchmany(ROWS_PER_BATCH):
            frame = pd.DataFrame(map(tuple, rows), columns=columns.split(", ")).astype({"non_target": "Int8"})
            count, simulated = count + len(frame), simulated or frame["simulated"].any()
            yield frame

    with staged(out) as scratch:
        write_csv_pieces(pieces(), scratch / FILE)
        if not count:
            raise InputError(f"No ad request has been logged{' in that trial' * bool(trial)} yet. Serve some first.")
        if simulated:
            (scratch / SIMULATED).write_text(_MARKER, encoding="utf-8")
    if not simulated and (out / SIMULATED).is_file() and (out / SIMULATED).read_text(encoding="utf-8") == _MARKER:
        (out / SIMULATED).unlink()
    return count


def prune(before: date, keeping: TrialPlan | None = None) -> int:
    """Delete the requests and displays from before a UTC day, with their clicks and conversions. Returns how many rows.

    It goes in short transactions, so that a running app can log between them.
    """
    events, count, last = Events(), 0, 0
    old = "SELECT rowid, impression FROM events WHERE rowid > ? AND date < ? AND trial IS NOT ? ORDER BY rowid LIMIT ?"
    while rows := events.rows(old, last, before.isoformat(), _key_of(keeping) if keeping else "", PRUNED_PER_BATCH):
        with events.transaction():
            count += sum(
                events.execute("DELETE FROM events WHERE rowid = ? OR impression = ?", *row).rowcount for row in rows
            )
        last = rows[-1][0]
    return count


def _key_of(trial: TrialPlan) -> str:
    """What a trial's events are filed under. Trials share it only if they give each user the same arm."""
    return json.dumps([trial.salt, trial.split], sort_keys=True)
