"""A party's record of what it signed and ran: a line an entry, each signed, and each with the hash of the one before.

So an entry that is changed, moved or removed breaks the chain. A cut tail does not: only a hash that was noted
elsewhere, or the peer's record, shows that. The record is also the count of runs, so the two cannot disagree.
"""

import fcntl
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, BinaryIO, Literal

from pydantic import ValidationError

from liftworks.files import check_format
from liftworks.jobs.contracts.signatures import digest, is_signed, signed
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Frozen, RefusalError

FORMAT = 2  # which adds the event `spent`. Other entries are still written as 1
FILE = "record.jsonl"
_EPSILON = "epsilon "

Event = Literal["signed", "revoked", "started", "called off", "spent", "finished", "stopped", "failed"]


class Entry(Frozen):
    """It holds no id of a user, and no path."""

    format: int = 1
    number: int
    time: str
    event: Event
    contract: str
    step: int = 0
    job: str = ""  # the same in every party's record
    detail: str = ""
    previous: str
    signature: str = ""

    @property
    def hash(self) -> str:
        return digest(self.model_dump(exclude={"signature"}))


class Record:
    """The entries so far. Nobody else can read or add to them while it is open."""

    def __init__(self, party: Party, file: BinaryIO) -> None:
        self._party, self._file = party, file
        self.entries: list[Entry] = []
        file.seek(0)
        *lines, rest = file.read().split(b"\n")
        for line in lines:
            self._take(line)
        # A kill may leave half an entry, whose run never began. An editor may leave a whole one without its line's end.
        if _parsed(rest):
            self._take(rest)
            file.write(b"\n")
        elif rest:
            file.truncate(file.tell() - len(rest))
        self.check_signatures(self.entries[-1:])  # through the chain, the last vouches for all that the others say

    def check_signatures(self, entries: list[Entry]) -> None:
        for entry in entries:
            if not is_signed(self._party.card, "record", entry.hash, entry.signature):
                raise self._damaged(f"entry {entry.number} was changed, and does not bear its signature")

    def add(self, event: Event, contract: str, **fields: Any) -> None:
        """It is on the disk when this returns."""
        number, time = len(self.entries) + 1, datetime.now(UTC).isoformat(timespec="seconds")
        entry = Entry(number=number, time=time, event=event, contract=contract, previous=self.head, **fields)
        entry = entry.model_copy(update={"signature": signed(self._party, "record", entry.hash)})
        self._file.write(entry.model_dump_json().encode() + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())
        self.entries.append(entry)

    @property
    def head(self) -> str:
        return self.entries[-1].hash if self.entries else ""

    def runs(self, contract: str, step: int) -> int:
        """A run counts from its start, however it ends, unless it was called off before any data was read."""
        events = Counter(each.event for each in self.entries if (each.contract, each.step) == (contract, step))
        return events["started"] - events["called off"]

    def spend(self, contract: str, epsilon: float, **fields: Any) -> None:
        self.add("spent", contract, format=2, detail=f"{_EPSILON}{epsilon!r}", **fields)

    def spent(self, contract: str) -> float:
        """Of the privacy budget, by all the contract's steps."""
        entries = (each for each in self.entries if (each.contract, each.event) == (contract, "spent"))
        return sum(float(each.detail.removeprefix(_EPSILON)) for each in entries)

    def _take(self, line: bytes) -> None:
        number = len(self.entries) + 1
        if (entry := _parsed(line)) is None:
            raise self._damaged(f"entry {number} cannot be read")
        check_format(f"Entry {number} of {self._party.folder / FILE}", entry.format, FORMAT)
        if entry.number != number:
            raise self._damaged(f"entry {number} was removed or moved, and entry {entry.number} stands in its place")
        if entry.previous != self.head:
            self.check_signatures([*self.entries[-1:], entry])
            raise self._damaged(f"entry {number} does not follow from the one before it")
        self.entries.append(entry)

    def _damaged(self, how: str) -> RefusalError:
        return RefusalError(
            f"The record of {self._party.card.name} is damaged: {how}. Nothing runs until it is restored from a copy.",
            self._party.folder / FILE,
        )


@contextmanager
def opened(party: Party) -> Iterator[Record]:
    """Raises RefusalError if the record is damaged. The lock ends with its holder, even one that is killed."""
    with (party.folder / FILE).open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield Record(party, file)


def verified(party: Party, head: str = "") -> list[Entry]:
    """Every entry, with every signature checked. `head` is an earlier last entry's hash, which must still be there."""
    with opened(party) as record:
        record.check_signatures(record.entries)
        if head and not any(entry.hash == head.strip().lower() for entry in record.entries):
            raise RefusalError(f"No entry has the hash {head}. If that was once the head, the record has been cut.")
        return record.entries


def _parsed(line: bytes) -> Entry | None:
    try:
        return Entry.model_validate_json(line, strict=True)
    except ValidationError:
        return None
