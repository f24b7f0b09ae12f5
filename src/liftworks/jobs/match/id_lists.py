"""The lists of a match: each side reads its own, and both hold every list to the same checks before any is matched."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from liftworks.jobs.language.program import too_many
from liftworks.jobs.match import reuse
from liftworks.jobs.match.plan import MIN_KEPT_IDS, NON_TARGETING, TARGETING, USERS, Match
from liftworks.jobs.plans import RefusalError
from liftworks.jobs.runtime.kept import Entry
from liftworks.jobs.runtime.side import Side
from liftworks.privacy.messages import Message
from liftworks.privacy.psi import IdSet
from liftworks.privacy.psi.idset import RUN_IDS, bucket_count
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.privacy.screening import KIND_WORDS
from liftworks.privacy.spool import Spool, in_batches
from liftworks.tables.ids import DIGEST, KINDS, MAX_IDS, Digests, Kind, locate, read_ids, shared_kind
from liftworks.tables.layout import is_simulated
from liftworks.tables.sheets.masked import Source, file_behind

TITLES = {USERS: "publisher's list", TARGETING: "targeting list", NON_TARGETING: "non-targeting list"}


class Counts(NamedTuple):
    """A list's rows, and how many are of each sort. `ids` are the distinct, usable ones."""

    rows: int
    ids: int
    blank: int
    invalid: int
    duplicate: int
    no_consent: int

    @classmethod
    def of(cls, message: Message) -> Self:
        return cls(*(message.integer(name, 0, MAX_IDS) for name in cls._fields))

    def __str__(self) -> str:
        sorts = zip(self[2:], ("blank", "invalid", "duplicate", "without consent"), strict=True)
        dropped = ", ".join(f"{count:,} {sort}" for count, sort in sorts if count)
        return f"{self.ids:,} usable ids" + (f" (dropped: {dropped})" if dropped else "")


class Lists(NamedTuple):
    own: dict[str, IdSet]
    counts: dict[str, Counts]  # of both sides
    kind: Kind
    simulated: bool
    notes: list[str]  # on this side's files
    refused: Spool  # the publisher's users without consent. They are not matched, and never leave its side
    reused: bool  # whether this side's list was kept from an earlier match


class _Read(NamedTuple):
    """A list that has been read to its end."""

    ids: IdSet
    refused: Spool
    counts: Counts
    kind: Kind
    notes: list[str]
    reused: bool = False


class _Reading:
    """A list whose first rows are read, so that its kind of id is known long before a large file's end."""

    def __init__(self, part: str, path: Source, plan: Match, prefer: Kind = "unknown") -> None:
        self._file = file_behind(path)
        self._opened_as = self._state()
        self.source = read_ids(path, plan.ids, plan.region, prefer, blocks=part == NON_TARGETING)
        self.batches = self.source.opened()

    def is_unchanged(self) -> bool:
        """Whether nothing has written to the file, or replaced it, since the first rows were read."""
        return self._state() == self._opened_as

    def _state(self) -> tuple[int, ...]:
        with suppress(OSError):  # the reader says why
            found = self._file.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return ()


def read_lists(plan: Match, side: Side) -> Lists:
    peer = ADVERTISER if side.role == PUBLISHER else PUBLISHER
    link, paths = side.links[peer], {part: side.tables[table] for part, table in plan.lists(side.role).items()}
    readings = {part: _Reading(part, path, plan) for part, path in paths.items()}
    read: dict[str, _Read] = {}

    def swap_kinds() -> dict[str, Kind]:
        ours = {part: (read.get(part) or reading.source).kind for part, reading in readings.items()}
        link.send(Message("match.kinds", ours))
        theirs = side.expect(peer, "match.kinds")
        return ours | {part: _kind(theirs, part) for part in plan.lists(peer)}

    # A file may have several columns of ids. So each side in turn looks for one of the other's kind, if it must.
    for turn in (PUBLISHER, ADVERTISER):
        kinds = swap_kinds()
        wanted: Kind = next((kinds[part] for part in plan.lists(peer) if kinds[part] != "unknown"), "unknown")
        for part, path in paths.items():
            if side.role == turn and (
                not shared_kind(kinds[part], wanted) or (kinds[part], wanted) == ("digits", "phone")
            ):
                readings[part] = _Reading(part, path, plan, prefer=wanted)
    _common_kind(swap_kinds(), paths)

    counts, notes = {}, []
    for part, reading in readings.items():
        read[part] = _read_users(reading, plan, side) if part == USERS else _read(part, reading, side)
        counts[part] = read[part].counts
        for note in read[part].notes:
            notes.append(f"Found in the {TITLES[part]}: {note}")
            side.say(notes[-1])
        _check_size(part, counts[part], plan, side.most_ids, paths[part])
    # Only now, so that the peer never learns the size of a list that is too small to match.
    simulated = any(is_simulated(file_behind(path)) for path in paths.values())
    for part in readings:
        link.send(Message("match.counts", {**counts[part]._asdict(), "simulated": simulated}))
    for part in plan.lists(peer):
        message = side.expect(peer, "match.counts")
        counts[part], simulated = Counts.of(message), simulated or message.flag("simulated")
        _check_size(part, counts[part], plan, side.most_ids)
    own = {part: each.ids for part, each in read.items()}
    refused, reused = (read[USERS].refused, read[USERS].reused) if USERS in read else (Spool(), False)
    return Lists(own, counts, _common_kind(swap_kinds(), paths), simulated, notes, refused, reused)


def _read(part: str, reading: _Reading, side: Side) -> _Read:
    source, withheld = reading.source, Spool(side.scratch)

    def batches() -> Iterator[Digests]:
        for batch in reading.batches:
            side.progress(0, f"read {source.rows:,} rows of the {TITLES[part]}")
            while source.withheld:
                withheld.append(source.withheld.pop())
            yield batch

    ids = IdSet(batches(), side.scratch)
    counts = Counts(source.rows, len(ids), source.blank, source.invalid, ids.duplicates, source.no_consent)
    refused = Spool(side.scratch, _refused(withheld, ids) if part == USERS and len(withheld) else ())
    return _Read(ids, refused, counts, source.kind, source.notes)


def _refused(withheld: Spool, usable: IdSet) -> Iterator[Digests]:
    """Less those who left the question open in one row, and agreed in another."""
    with IdSet(in_batches(withheld), usable.scratch) as without:
        buckets = bucket_count(len(without) + len(usable), RUN_IDS)
        for index in range(buckets):
            part = without.bucket(index, buckets)
            yield part[locate(part, usable.bucket(index, buckets)) < 0]


def _read_users(reading: _Reading, plan: Match, side: Side) -> _Read:
    """As an earlier match read them, if neither the file nor the way of reading it has changed."""
    if (slot := reuse.list_slot(plan, side, reading.source)) is None:
        return _read(USERS, reading, side)
    with slot.opened() as entry:
        if entry:
            ids = IdSet.restored(_kept_batches(entry, "ids"), side.scratch)
            refused, facts = Spool(side.scratch, _kept_batches(entry, "refused")), entry.facts
            return _Read(ids, refused, Counts(**facts["counts"]), facts["kind"], facts["notes"], reused=True)
    read = _read(USERS, reading, side)
    if read.counts.rows >= MIN_KEPT_IDS and reading.is_unchanged():
        facts = {"counts": read.counts._asdict(), "kind": read.kind, "notes": read.notes}
        with slot.filled(facts, side.scratch, side.say) as keep:
            for name, batches in [("ids", iter(read.ids)), ("refused", in_batches(read.refused))]:
                for index, batch in enumerate(batches):
                    keep(f"{name}/{index}", batch.tobytes())
    return read


def _kept_batches(entry: Entry, name: str) -> Iterator[Digests]:
    return (np.frombuffer(entry.read(part), DIGEST) for part in entry.parts if part.startswith(f"{name}/"))


def _kind(message: Message, part: str) -> Kind:
    for kind in KINDS:
        if kind == message.text(part):
            return kind
    raise message.malformed(part, "a kind of id")


def _common_kind(kinds: Mapping[str, Kind], paths: Mapping[str, Source]) -> Kind:
    common: Kind = "unknown"
    settled_by = USERS
    for part in sorted(kinds, key=list(TITLES).index):
        if (shared := shared_kind(common, kinds[part])) is None:
            raise RefusalError(
                f"The kinds of id differ: the {TITLES[settled_by]} holds {KIND_WORDS[common]}, and the "
                f"{TITLES[part]} holds {KIND_WORDS[kinds[part]]}. Give lists of one kind.",
                paths.get(part) or paths.get(settled_by),
            )
        if shared != common:
            common, settled_by = shared, part
    return common


def _check_size(part: str, counts: Counts, plan: Match, most: int, path: Source | None = None) -> None:
    if counts.ids > most:
        raise RefusalError(too_many(TITLES[part], most), path and f"{path} has {counts}")
    if counts.ids < plan.min_size:
        raise RefusalError(
            f"The {TITLES[part]} is below --min-size {plan.min_size}. Give a longer list, or agree on a lower minimum.",
            path and f"{path} has {counts}",
        )
