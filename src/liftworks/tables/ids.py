"""Lists of users' ids, read as digests. Equal ids get equal digests, however their lists were saved or hashed.

No message or note from here shows an id.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from liftworks.errors import InputError
from liftworks.tables.cells.labels import INVISIBLE
from liftworks.tables.digest import DIGEST, Digests, fold, fold_one, locate, words
from liftworks.tables.sheets.masked import Source, file_behind
from liftworks.tables.sheets.sheet import Column
from liftworks.tables.user_ids import phones
from liftworks.tables.user_ids.id_columns import IdRows, id_rows, id_text, kind_named, kinds_wanted
from liftworks.tables.user_ids.id_hashing import hash_column
from liftworks.tables.user_ids.id_profiles import (
    BLANK_HASHES,
    INVALID_HASH,
    KINDS,
    PROFILES,
    Kind,
    Profile,
    check_profile,
    hasher,
    kind_of,
    shared_kind,
)

__all__ = [
    "DIGEST",
    "KINDS",
    "MAX_IDS",
    "PROFILES",
    "Digested",
    "Digests",
    "IdBatch",
    "IdList",
    "Kind",
    "Profile",
    "Status",
    "digester",
    "digests",
    "id_batches",
    "locate",
    "read_ids",
    "shared_kind",
]

MAX_IDS = 2_000_000_000  # rows of one list

_KIND_SAMPLE = 200  # cells that decide a list's kind
_UNUSABLE = fold(b"".join([INVALID_HASH, *BLANK_HASHES]))


class Status(IntEnum):
    VALID = 0
    BLANK = 1
    INVALID = 2
    NO_CONSENT = 3


class Digested(NamedTuple):
    """A digest for each row. Those of rows that are not `valid` mean nothing."""

    values: Digests
    status: NDArray[np.uint8]
    kind: Kind

    @property
    def valid(self) -> NDArray[np.bool_]:
        return self.status == Status.VALID


class IdBatch(NamedTuple):
    """A run of a list's rows. `text` holds their ids as written, by row number.

    Where users have several addresses or numbers, `digested` goes on with the rest. `rows` has each one's place.
    """

    text: pd.Series
    digested: Digested
    rows: NDArray[np.intp]
    notes: list[str]


@dataclass
class IdList:
    """Iterating reads the list and yields its usable digests in batches. The other fields are complete after that.

    Rows are `blank`, `invalid`, `no_consent` or usable; `IdSet` counts the duplicates among the usable. A row
    with several ids counts once for each. `withheld` holds the digests of those without consent; a caller may empty
    it between batches.
    """

    path: Source
    profile: Profile
    region: str = ""
    prefer: Kind = "unknown"
    heed_consent: bool = True
    kind: Kind = "unknown"
    rows: int = 0
    blank: int = 0
    invalid: int = 0
    no_consent: int = 0
    notes: list[str] = field(default_factory=list)
    withheld: list[Digests] = field(default_factory=list, repr=False)

    def __iter__(self) -> Iterator[Digests]:
        yield from self.opened()

    def opened(self) -> Iterator[Digests]:
        """As iterating, but the first rows are read now. So `kind` is known long before a large file's end."""
        self.rows = self.blank = self.invalid = self.no_consent = 0
        self.notes, self.withheld = [], []
        rest = _digested_rows(self.path, self.profile, self.region, self.prefer, self.heed_consent)
        if first := list(islice(rest, 1)):
            self.kind = first[0][1].kind
        return self._usable(_with_consent(chain(first, rest), self.path, self.profile, self.region, self.prefer))

    def _usable(self, batches: Iterator[IdBatch]) -> Iterator[Digests]:
        for text, digested, rows, notes in batches:
            invalid = text.iloc[rows[digested.status == Status.INVALID]]
            if len(invalid) and not self.invalid:
                self.notes.append(f"Invalid ids were dropped, the first in row {invalid.index[0]}.")
                if digested.kind == "phone" and not self.region:
                    self._require_country_codes(invalid, int(digested.valid.sum()))
            self.kind = digested.kind
            self.rows += len(rows)
            self.blank += int((digested.status == Status.BLANK).sum())
            self.invalid += len(invalid)
            self.withheld.append(digested.values[digested.status == Status.NO_CONSENT])
            self.no_consent += len(self.withheld[-1])
            self.notes += [note for note in notes if note not in self.notes]
            yield digested.values[digested.valid]

    def _require_country_codes(self, invalid: pd.Series, valid: int) -> None:
        """In a list of national numbers, the few that read as international are misread, so none can be trusted."""
        national = invalid[[phones.unpunctuated(text).isdigit() for text in invalid.tolist()]]
        remedy = "Write them like +14155550123, or give their region, such as US."
        if len(national) > valid:
            raise InputError(f"{self.path}, row {national.index[0]}: most phone numbers have no country code. {remedy}")
        if len(national):
            self.notes.append(f"Phone numbers without a country code count as invalid. {remedy}")


def read_ids(
    path: Source, profile: Profile = "auto", region: str = "", prefer: Kind = "unknown", *, blocks: bool = False
) -> IdList:
    """An id list of any length, to iterate over in bounded memory.

    `region`, such as `US`, is the country of phone numbers that have no country code. Of several id columns, that of
    the kind to `prefer` is read; failing that, `auto` and `raw` try `id`, `email`, `phone`, and others try `id` last.
    A list that `blocks` keeps those who refuse ads, since to drop them would be to show them the ad.
    """
    check_profile(profile, region)
    return IdList(path, profile, region, prefer, not blocks)


def digests(column: Column, profile: Profile = "auto", region: str = "") -> Digested:
    """The digests of a table's id column, row by row, as `read_ids` would give them."""
    check_profile(profile, region)
    text = id_text(column)
    return _digested(text, _kind(text, column.header, profile, region), profile, region)


def digester(profile: Profile, kind: Kind, region: str = "") -> Callable[[str], bytes | Status]:
    """A function from one id to its digest, or to the reason why it has none. It takes microseconds."""
    check_profile(profile, region)
    hashed = hasher(profile, kind, region)

    def digest(text: str) -> bytes | Status:
        sha256 = hashed(text.strip(INVISIBLE))
        if sha256 in BLANK_HASHES:
            return Status.BLANK
        return Status.INVALID if sha256 == INVALID_HASH else fold_one(sha256)

    return digest


def id_batches(
    path: Source, profile: Profile, region: str = "", prefer: Kind = "unknown", heed_consent: bool = True
) -> Iterator[IdBatch]:
    """Every row of a list in order, usable or not. A user who refuses consent in one row has none in any."""
    return _with_consent(_digested_rows(path, profile, region, prefer, heed_consent), path, profile, region, prefer)


def _digested_rows(
    path: Source, profile: Profile, region: str, prefer: Kind, heed_consent: bool
) -> Iterator[tuple[IdRows, Digested]]:
    check_profile(profile, region)
    kind: Kind = "unknown"
    for rows in id_rows(path, kinds_wanted(profile, prefer), heed_consent):
        if len(rows.text) and rows.text.index[-1] > MAX_IDS:
            raise InputError(f"{path} holds more than {MAX_IDS:,} rows, which is the limit. Split the list.")
        if kind == "unknown":
            kind = _kind(rows.text, rows.header, profile, region)
        yield rows, _digested(rows.every, shared_kind(kind, prefer) or kind, profile, region)


def _with_consent(
    batches: Iterator[tuple[IdRows, Digested]], path: Source, profile: Profile, region: str, prefer: Kind
) -> Iterator[IdBatch]:
    """A list that records consent is first read to its end, for the refusals."""
    wanted, refused = kinds_wanted(profile, prefer), None
    for rows, digested in batches:
        places = rows.text.index.get_indexer(rows.every.index)
        if rows.consent is not None:
            if refused is None:
                # A pipe cannot be read twice, but it comes as a single batch.
                again = id_rows(path, wanted) if file_behind(path).is_file() else iter([rows])
                refused = _refused(again, digested.kind, profile, region)
            withheld = (rows.consent.fillna(0) == 0).to_numpy(bool, copy=True)
            withheld[places[digested.valid & _is_among(digested.values, refused)]] = True
            digested.status[digested.valid & withheld[places]] = Status.NO_CONSENT
        yield IdBatch(rows.text, digested, places, rows.notes)


def _refused(batches: Iterator[IdRows], kind: Kind, profile: Profile, region: str) -> NDArray[np.uint64]:
    """The refusers' digests, sorted. Their first halves suffice, and take half the memory."""
    halves = bytearray()  # which grows in place
    for rows in batches:
        if rows.consent is not None:
            refusals = rows.every[rows.consent.fillna(1)[rows.every.index].to_numpy() == 0]
            halves += words(_digested(refusals, kind, profile, region).values)[:, 0].tobytes()
    refused = np.frombuffer(halves, "<u8")
    refused.sort()
    return refused


def _is_among(values: Digests, refused: NDArray[np.uint64]) -> NDArray[np.bool_]:
    found, halves = np.zeros(len(values), bool), words(values)[:, 0]
    if len(refused):
        asking = np.argsort(halves)  # searches in order stay in the cache
        found[asking] = refused.take(np.searchsorted(refused, halves[asking]), mode="clip") == halves[asking]
    return found


def _kind(text: pd.Series, header: str, profile: Profile, region: str) -> Kind:
    named, filled = kind_named(header), text.dropna()
    found = kind_of(filled.iloc[:: max(1, len(filled) // _KIND_SAMPLE)].tolist(), profile, region)
    is_disguised = profile == "auto" and named == "email" and found in ("id", "digits")  # by MD5, say
    return found if named == "unknown" or is_disguised else named


def _digested(text: pd.Series, kind: Kind, profile: Profile, region: str) -> Digested:
    values = fold(hash_column(text, profile, kind, region))
    status = np.zeros(len(values), np.uint8)
    suspects = np.flatnonzero(np.isin(words(values)[:, 0], words(_UNUSABLE)[:, 0]))
    which = locate(values[suspects], _UNUSABLE)
    status[suspects] = np.select([which == 0, which > 0], [Status.INVALID, Status.BLANK], Status.VALID)
    return Digested(values, status, kind)
