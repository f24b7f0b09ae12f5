"""The two tables behind a click model: the publisher's impressions, and the advertiser's users.

Ids and consent are read as in id lists. No message or note from here shows an id.
"""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from liftworks.errors import InputError
from liftworks.tables.cells.dates import parse_days
from liftworks.tables.cells.labels import parse_flags, parse_text
from liftworks.tables.ids import Digested, Digests, Kind, Profile, Status, digests, locate
from liftworks.tables.layout import is_simulated
from liftworks.tables.sheets.formats import read_pieces, require_rows
from liftworks.tables.sheets.headers import Schema, find_column, header_key, is_unnamed, listed, match_columns
from liftworks.tables.sheets.masked import Source, file_behind
from liftworks.tables.sheets.sheet import Column, Sheet
from liftworks.tables.sheets.table import Table
from liftworks.tables.user_ids.consent import check_for_refusals, consent_of, meaning_of
from liftworks.tables.user_ids.id_columns import (
    ID_KEYS,
    holds_flags,
    id_headers,
    id_text,
    kind_headed,
    kind_named,
    kinds_wanted,
)

IMPRESSIONS = Schema({"date": ["timestamp", "datetime", "event_time", "impression_time"], "ad_id": []})

# What tells a header from a title. Words such as `mobile` and `email` would not do, as features have them for values.
_HEADER_KEYS = frozenset(key for key in ID_KEYS if key.endswith("id"))
_DROPPED = {Status.BLANK: "a blank id", Status.INVALID: "an invalid id", Status.NO_CONSENT: "no consent"}


@dataclass(frozen=True)
class Features:
    """Some columns and rows of a table. `sheet` has the rows' numbers and the notes, but no cells."""

    table: Table
    path: Source
    sheet: Sheet
    headers: list[str]

    def __len__(self) -> int:
        return len(self.sheet.cells)

    def column(self, header: str) -> Column:
        cells = self.table.column(header).cells
        cells = cells if len(cells) == len(self) else cells.loc[self.sheet.cells.index]
        return replace(self.sheet, cells=cells.to_frame(header)).column(header)

    def without(self, headers: Collection[str]) -> "Features":
        return replace(self, headers=[header for header in self.headers if header not in headers])

    def where(self, mask: NDArray[np.bool_]) -> "Features":
        return replace(self, sheet=replace(self.sheet, cells=self.sheet.cells[mask]))


@dataclass(frozen=True)
class Keyed:
    """Rows that belong to users. The other arrays, here and in `Impressions`, have a value for each row."""

    features: Features
    ids: pd.Series  # as written
    digests: Digests
    matchable: NDArray[np.bool_]
    kind: Kind

    @property
    def path(self) -> Source:
        return self.features.path

    @property
    def simulated(self) -> bool:
        return is_simulated(file_behind(self.path))

    def findings(self) -> list[str]:
        """What reading has found so far, a line each."""
        lines = {
            f"{file_behind(self.path).name}: {message}"
            + (f" ({len(rows):,}, from row {rows[0]})" if rows else ""): None
            for message, rows, _ in self.features.sheet.notes
        }
        return list(lines)


@dataclass(frozen=True)
class Impressions(Keyed):
    """The publisher's table. `clicks` and `days` are read only when a label is asked for."""

    ad_header: str | None
    clicks: NDArray[np.bool_] | None
    days: NDArray[np.datetime64] | None

    def where(self, mask: NDArray[np.bool_]) -> "Impressions":
        arrays = {name: getattr(self, name) for name in ("ids", "digests", "matchable", "clicks", "days")}
        kept = {name: values[mask] for name, values in arrays.items() if values is not None}
        return replace(self, features=self.features.where(mask), **kept)

    def last_days(self, until: str | None = None, count: int = 14) -> dict[str, list[int]]:
        """The rows and clicks of each of the last days: enough to know the log again, and nothing of any user."""
        if self.days is None:
            return {}
        daily = pd.Series(self.clicks).groupby(self.days).agg(["size", "sum"]).loc[:until].tail(count)
        return {f"{day:%Y-%m-%d}": [int(rows), int(clicks)] for day, rows, clicks in daily.itertuples()}

    def keys(self) -> pd.DataFrame:
        """`id`, and `ad_id` if the table has one."""
        ads = {"ad_id": parse_text(self.features.column(self.ad_header))} if self.ad_header else {}
        return pd.DataFrame({"id": self.ids, **ads})


def read_impressions(
    path: Source,
    scratch: Path,
    profile: Profile = "auto",
    region: str = "",
    label: str | None = None,
    blank_is_no: bool = False,
) -> Impressions:
    """The features wait in `scratch`. With `blank_is_no`, a label may be left empty where no click is known."""
    start, table = _read(path, scratch, _HEADER_KEYS | IMPRESSIONS.keys | {header_key(label or "id")})
    found = match_columns(start, IMPRESSIONS).headers
    if label and meaning_of(label):
        raise InputError(f"The label {label!r} reads as a column of consent. Give the clicks another header.")
    table, ids, digested = _ids(table, profile, region, "are left to the publisher alone")
    clicks = days = label_header = None
    if label is not None:
        if (label_header := find_column(start, label)) is None:
            raise InputError(
                f"{path} has no column {label!r}. Name the clicks with --label. It has {listed(start.headers)}."
            )
        column = table.column(label_header)
        flags = parse_flags(column.without_null_words())
        clicks = (flags.fillna(0) if blank_is_no else column.required(flags, "1 or 0")).to_numpy(bool)
        days = _days(table, found.get("date"))
    features = table.without({found.get("date", ""), label_header or ""})
    matchable = digested.valid
    if (placeholder := _placeholder(digested)).any():
        effect = "" if label is None else " Its rows are left to the publisher alone."
        table.sheet.note(
            f"One id is on far more rows than any other, like a placeholder.{effect}", ids.index[placeholder]
        )
        matchable = matchable if label is None else matchable & ~placeholder
    return Impressions(features, ids, digested.values, matchable, digested.kind, found.get("ad_id"), clicks, days)


def read_users(path: Source, scratch: Path, profile: Profile = "auto", region: str = "") -> Keyed:
    """The advertiser's table, which has one row a user."""
    _, table = _read(path, scratch, _HEADER_KEYS)
    table, ids, digested = _ids(table, profile, region, "were dropped")
    rows = ids.index[digested.valid]
    _, firsts, users = np.unique(digested.values[digested.valid], return_index=True, return_inverse=True)
    if len(repeats := np.flatnonzero(firsts[users] != np.arange(len(users)))):
        raise InputError(
            f"{path}, row {rows[repeats[0]]}: the id is a duplicate of that in row {rows[firsts[users[repeats[0]]]]} "
            f"(duplicates in all: {len(repeats):,}). The advertiser's table has one row a user: merge or delete them."
        )
    return Keyed(table, ids, digested.values, digested.valid, digested.kind)


def read_days(path: Source, scratch: Path) -> NDArray[np.datetime64] | None:
    """The day of each of the publisher's rows, if it has dates."""
    start, table = _read(path, scratch, _HEADER_KEYS | IMPRESSIONS.keys)
    return _days(table, match_columns(start, IMPRESSIONS).headers.get("date"))


def fingerprint(path: Source) -> str:
    try:
        with file_behind(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise InputError(f"Cannot read {file_behind(path).absolute()}: {error.strerror}. Check the path.") from None


def _days(table: Features, header: str | None) -> NDArray[np.datetime64] | None:
    if header is None:
        return None
    column = table.column(header)
    return column.required(parse_days(column), "a date").to_numpy("datetime64[D]")


def _read(path: Source, scratch: Path, known: Collection[str]) -> tuple[Sheet, Features]:
    """The first rows, to match headers by, and the whole. A column without a header is a saved index."""
    table = Table(read_pieces(path, known), scratch=scratch)
    require_rows(table.sheet)
    headers = [header for header in table.names if not is_unnamed(header)]
    return replace(table.sheet, notes=[]), Features(table, path, table.rows_where(headers=[]), headers)


def _ids(table: Features, profile: Profile, region: str, fate: str) -> tuple[Features, pd.Series, Digested]:
    """The table without ids and consent, the ids as written, and their digests.

    No kind of id is a feature, or a stored vocabulary would hold them. But `mobile` may be a mere flag, and stays.
    """
    columns = {each: table.column(each).cells for each in table.headers if kind_headed(each) or meaning_of(each)}
    flags = [header for header, cells in columns.items() if kind_named(header) != "unknown" and holds_flags(cells)]
    cells = pd.DataFrame({header: cells for header, cells in columns.items() if header not in flags})
    if not any(map(kind_headed, cells.columns)):
        raise InputError(f"{table.path} has no column 'id'. Give the users' ids that header, or 'email' or 'phone'.")
    check_for_refusals(table.column(header) for header in table.headers if header not in cells)
    sheet = replace(table.sheet, cells=cells)
    column = sheet.column(id_headers(sheet, kinds_wanted(profile))[0])
    digested = digests(column, profile, region)
    if (consent := consent_of(sheet)) is not None:
        refused = digested.values[(consent.fillna(1) == 0).to_numpy(bool)]  # in one row, and so in all
        withheld = consent.isna().to_numpy() | (locate(digested.values, refused) >= 0)
        digested.status[digested.valid & withheld] = Status.NO_CONSENT
    for reason, words in _DROPPED.items():
        sheet.note(f"Rows with {words} {fate}.", cells.index[digested.status == reason])
    return table.without(sheet.headers), id_text(column), digested


def _placeholder(digested: Digested) -> NDArray[np.bool_]:
    """The rows of an id that has a twentieth of all rows, and five times as many as the next."""
    users, counts = np.unique(digested.values[digested.valid], return_counts=True)
    if len(users) < 10 or counts.max() < max(20, len(digested.values) / 20, 5 * np.partition(counts, -2)[-2]):
        return np.zeros(len(digested.values), bool)
    return digested.valid & (digested.values == users[counts.argmax()])
