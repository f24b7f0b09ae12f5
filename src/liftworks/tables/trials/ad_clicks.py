"""A publisher's log of ad events, with each click by itself, for a measurement of conversions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.labels import parse_text, some_of
from liftworks.tables.sheets.formats import read_pieces
from liftworks.tables.sheets.headers import find_column, match_columns
from liftworks.tables.sheets.masked import Source, file_behind
from liftworks.tables.sheets.sheet import Column
from liftworks.tables.sheets.table import ROWS_NAMED, Table
from liftworks.tables.trials.ad_events import EVENTS, EventLog, EventOptions, known_keys
from liftworks.tables.trials.conversions import first_rows, own_headers
from liftworks.tables.trials.units import ARM, Units
from liftworks.tables.user_ids.consent import consent_of, meaning_of

MAX_CLICKS = 5_000_000
_ADVERTISER = ("advertiser", "advertiser_id", "advertiser_name")
_OF_THE_APP = {"ad_id", "advertiser", "ctr", "source", "non_target", "simulated"}


class ClickLog(NamedTuple):
    """Attributes:
    units: Every user, in an arm or not.
    clicks: By row: `unit` (a place in `units`), `day` (since 1970) and, in the app's log, `match_key`.
    ids: The clicks' ids, as the log has them.
    advertiser: Whose ads were counted. Empty if the log names nobody.
    refusing: The ids of the rows without consent, if there are any.
    """

    units: Units
    clicks: pd.DataFrame
    ids: Column
    advertiser: str
    refusing: Column | None = None


def read_clicks(
    source: Source, headers: Mapping[str, str], conventions: Conventions, advertiser: str = "", likely: str = ""
) -> ClickLog:
    """Where the log has the ads of several, they are those of `advertiser`, or else of one that is called `likely`.

    Events, arms and costs come from the columns that a contract selects. The others still tell which rows count.
    """
    known, chosen = known_keys(headers), _Advertiser(advertiser, likely)
    headers = own_headers(shown := first_rows(source, known, conventions), headers)
    if source != file_behind(source):
        (selected := match_columns(shown, EVENTS, headers)).require("id", "event", ARM)
        headers = {name: "" for name in EVENTS.synonyms if name not in ("date", "unit")} | dict(selected.headers)
    with Table(read_pieces(file_behind(source), known, conventions), conventions, ROWS_NAMED) as table:
        sheet = table.sheet
        keys = find_column(sheet, "match_key")
        if not keys and set(sheet.headers) >= _OF_THE_APP:
            raise InputError(f"{source} has pseudonyms for ids, and no match_key. Export it again from the app.")
        log = EventLog(table, headers, EventOptions(conventions=conventions, window=None, others=chosen), True)
        if "unit" in log.headers:
            raise InputError(f"{source} has a column of units. Conversions can be measured only for arms of users.")
        if not log.day:
            raise InputError(f"{source} has no dates. Give each click its day, in a column 'date'.")
        columns = {"id": log.user, "day": f"{log.day} - DATE '1970-01-01'", "clicked": log.clicked}
        rows = table.select(**columns, **({"match_key": f"{table.names[keys]}::VARCHAR"} if keys else {}))
        (count,) = table.one(f"SELECT count(*) FROM {rows} WHERE clicked")
        if not 0 < count <= MAX_CLICKS:
            raise InputError(f"{source} has {count:,} clicks. A measurement takes from 1 to {MAX_CLICKS:,}.")
        clicks = table.frame(f"SELECT * EXCLUDE clicked FROM {rows} WHERE clicked ORDER BY row").set_index("row")
        refusing, units = _refusing(table, log), log.units()
        clickers = units.after["clicks"] > 0
        clicks["unit"] = np.flatnonzero(clickers)[pd.Index(log.tally.ids(clickers)).get_indexer(clicks["id"])]
    header = log.headers["id"]
    ids, refusers = (
        replace(sheet, cells=each.to_frame(header)).column(header) for each in (clicks.pop("id"), refusing)
    )
    return ClickLog(units, clicks, ids, chosen.name, refusers if len(refusing) else None)


def _refusing(table: Table, log: EventLog) -> pd.Series:
    """The ids of users who refuse in any row, or do not say in that of a click."""
    known = {*log.headers.values(), "advertiser_non_target"}
    if not (headers := [header for header in table.sheet.headers if header not in known and meaning_of(header)]):
        return pd.Series(dtype="str")
    consent = consent_of(table.rows_where(headers=[log.headers["id"], *headers]))
    rows = table.frame(f"FROM {table.select(id=log.user, if_unsaid=f'if({log.clicked}, 0, 1)')}").set_index("row")
    return rows["id"][rows.assign(agrees=consent)["agrees"].fillna(rows["if_unsaid"]) == 0]


class _Advertiser:
    """Gives the condition for the rows of other advertisers' ads, and keeps the name of the one that counts."""

    def __init__(self, name: str, likely: str) -> None:
        self.name, self._likely = name, likely

    def __call__(self, table: Table) -> str:
        header = next(filter(None, (find_column(table.sheet, word) for word in _ADVERTISER)), None)
        cells = sql.distinct(table, header) if header else None
        texts = parse_text(cells) if cells else pd.Series(dtype="str")
        names = {name.casefold(): name for name in texts.dropna()}
        if not (names or self.name):
            return ""
        wanted = self.name or (next(iter(names)) if len(names) == 1 else self._likely)
        if wanted.casefold() not in names:
            held = f"the ads of {some_of(names.values())}" if names else "no column of advertisers"
            raise InputError(f"{table.sheet.path} has {held}. Say with --ads-of whose conversions these are.")
        self.name = names[wanted.casefold()]
        if len(names) == 1 or cells is None:
            return ""
        table.sheet.note(f"Only the ads of {self.name!r} were counted.")
        is_ours = (texts.str.casefold() == self.name.casefold()).astype("Int8")
        return f"(coalesce({sql.looked_up(table, cells, lambda _: is_ours)}, 0) = 0)"
