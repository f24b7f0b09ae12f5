"""The log of served ads. It holds no user's id, only a pseudonym and a match key, made with this home's secrets."""

import hmac
import json
import logging
import secrets
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import pandas as pd

from liftworks import environment
from liftworks.errors import InputError
from liftworks.experiments.ab.plan import TrialPlan
from liftworks.files import staged
from liftworks.jobs.runtime.error_reports import cause_of
from liftworks.online.conversion_rates import click_price
from liftworks.online.database import Database, OnlineStore, timestamp
from liftworks.online.identities import Identity
from liftworks.privacy.match_keys import MatchKeys
from liftworks.tables.layout import SIMULATED
from liftworks.tables.output import write_csv_pieces

FILE = "events.csv"
ROWS_PER_BATCH = 100_000
PRUNED_PER_BATCH = 2000
_MARKER = "These ads were chosen by"  # how every release has begun its note of simulated data

log = logging.getLogger("liftworks")


class Events(Database):
    name, version = "events.db", 2
    synchronous = "NORMAL"  # a commit outlives a kill, and perhaps not a power cut
    schema = """
        CREATE TABLE events (
            date TEXT NOT NULL, id TEXT NOT NULL, trial TEXT, arm TEXT, event TEXT NOT NULL, simulated INTEGER NOT NULL,
            impression TEXT, ad_id TEXT, advertiser TEXT, bid REAL, ctr REAL, source TEXT, non_target INTEGER,
            cost REAL, cvr REAL, match_key TEXT, UNIQUE (impression, event)
        );
    """
    migrations: ClassVar = {2: ["ALTER TABLE events ADD cvr REAL", "ALTER TABLE events ADD match_key TEXT"]}


class Display(NamedTuple):
    impression: str
    ad_id: str
    advertiser: str
    bid: float
    ctr: float
    source: str
    non_target: bool | None
    cvr: float | None = None  # if the bid is for an action
    identity: Identity | None = None  # logged only as a match key


def new_impression() -> str:
    """It begins with the time, so that the log's index grows at one end and stays quick however large it is."""
    return f"{int(time.time()):08x}{secrets.token_hex(12)}"


_COLUMNS = "date", "id", "trial", "arm", "event", "simulated", *Display._fields[:-1], "match_key"
_INSERT = f"INSERT INTO events ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"


@dataclass
class _Failures:
    what: str
    count: int = 0
    cause: str = ""

    def add(self, error: Exception) -> None:
        self.count, self.cause = self.count + 1, cause_of(error)
        if self.count.bit_count() == 1:  # ever more rarely, since these lines may go to the same full disk
            log.error("%s", self)

    def __str__(self) -> str:
        return f"{self.what} since the app started: {self.count:,}. {self.cause}"


class EventLog:
    """Writes in one thread of its own and in order, so no ad waits for the disk, and no click overtakes its display."""

    def __init__(self, store: OnlineStore) -> None:
        store.execute("INSERT OR IGNORE INTO settings VALUES ('pseudonym key', ?)", secrets.token_hex(32))
        self._key = bytes.fromhex(store.setting("pseudonym key"))
        self._events, self._writer = Events(), ThreadPoolExecutor(1, "events")
        self._match_keys = MatchKeys(environment.home())
        self._lost = _Failures("Ad requests served but not logged")
        self._keyless = _Failures("Displays logged without a match key")

    @property
    def problems(self) -> list[str]:
        return [str(each) for each in (self._lost, self._keyless) if each.count]

    def served(
        self, user: str, trial: TrialPlan | None, arm: str | None, ads: Sequence[Display], simulated: bool
    ) -> None:
        """A request that shows nothing is logged too, so that its user still counts in their arm."""
        who = timestamp(), hmac.digest(self._key, user.encode(), "sha256")[:16].hex(), trial and _key_of(trial), arm
        self._writer.submit(self._insert, (*who, "display" if ads else "request", simulated), ads)

    def report(self, impression: str, event: Literal["click", "conversion"], cost: float | None) -> Future[bool | None]:
        """Gives whether the event is new, or None if there was no such display. `cost` overrides a click's price."""
        return self._writer.submit(self._report, impression, event, cost)

    def close(self) -> None:
        self._writer.shutdown()

    def _insert(self, request: Sequence[object], ads: Sequence[Display]) -> None:
        rows = [(*request, *ad[:-1], self._match_key(ad.identity)) for ad in ads]
        try:
            with self._events.transaction():
                self._events.execute_many(_INSERT, rows or [(*request, *[None] * len(Display._fields))])
        except Exception as error:
            self._lost.add(error)

    def _match_key(self, identity: Identity | None) -> str | None:
        try:
            return self._match_keys.seal(*identity) if identity else None
        except Exception as error:  # the display is still needed, for its click to be charged
            self._keyless.add(error)
            return None

    def _report(self, impression: str, event: str, cost: float | None) -> bool | None:
        shown = self._events.row("SELECT * FROM events WHERE impression = ? AND event = 'display'", impression)
        if shown is None:
            return None
        paid = click_price(shown["bid"], shown["cvr"]) if cost is None and event == "click" else cost
        row = dict(shown) | {"date": timestamp(), "event": event, "cost": paid}
        query = f"INSERT OR IGNORE INTO events VALUES ({', '.join('?' * len(row))})"
        return self._events.execute(query, *row.values()).rowcount == 1


def export(out: Path, trial: TrialPlan | None = None) -> int:
    """Write `events.csv` in a folder, and return its number of rows: one trial's with their arms, or else all."""
    columns = f"date, id, {'arm, ' * bool(trial)}event, ad_id, advertiser, ctr, source, cost, non_target, simulated"
    where, values = ("WHERE trial = ?", [_key_of(trial)]) if trial else ("", [])
    key = "CASE event WHEN 'click' THEN match_key END AS match_key"  # a measurement needs no other
    cursor = Events().execute(f"SELECT {columns}, {key} FROM events {where} ORDER BY rowid", *values)
    count, simulated = 0, False

    def pieces() -> Iterator[pd.DataFrame]:
        nonlocal count, simulated
        while rows := cursor.fetchmany(ROWS_PER_BATCH):
            frame = pd.DataFrame(map(tuple, rows), columns=rows[0].keys()).astype({"non_target": "Int8"})
            count, simulated = count + len(frame), simulated or frame["simulated"].any()
            yield frame

    with staged(out) as scratch:
        write_csv_pieces(pieces(), scratch / FILE)
        if not count:
            raise InputError(f"No ad request has been logged{' in that trial' * bool(trial)} yet. Serve some first.")
        if simulated:
            (scratch / SIMULATED).write_text(f"{_MARKER} a model, audience or CVR from simulated data.\n", "utf-8")
    if not simulated and (out / SIMULATED).is_file() and (out / SIMULATED).read_text("utf-8").startswith(_MARKER):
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
