"""What a match keeps so that the next is quicker, for as many days as the contract states.

The publisher keeps its list as it was read, for every advertiser. With each advertiser that brings a short list, both
parties keep their halves of `kkrt`'s set-up, for `psi.rematch`.
"""

import hashlib
import json
import secrets
from contextlib import suppress
from importlib.metadata import version

from liftworks import environment
from liftworks.jobs.match.plan import MIN_KEPT_IDS, Match
from liftworks.jobs.runtime.kept import Slot
from liftworks.jobs.runtime.side import Side
from liftworks.privacy.messages import Message
from liftworks.privacy.psi import IdSet, Progress, kkrt, rematch
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.privacy.spool import Spool
from liftworks.tables.ids import IdList
from liftworks.tables.sheets.masked import file_behind

_SHORTER = 4  # times, for a list to be worth the advertiser's disk
_NAME_BYTES = 16


def days(plan: Match, side: Side) -> int:
    """A contract that states no time covers a job that asks for some, and allows it none."""
    return min(plan.reuse_days, side.signed.get("reuse_days", 0))


def applies(plan: Match, side: Side, protocol: str, users: int, listed: int) -> bool:
    """Whether a list is matched by this module's `publisher` and `advertiser`. Both sides can tell."""
    return days(plan, side) > 0 and protocol == "kkrt" and users >= MIN_KEPT_IDS and 0 < listed <= users / _SHORTER


def list_slot(plan: Match, side: Side, source: IdList) -> Slot | None:
    """For the publisher's list, about all that decides what is read of it. None for what cannot be read twice."""
    file, selection = file_behind(source.path).absolute(), side.selections[plan.users]
    seen = selection.model_dump(mode="json", include={"columns", "masks"})
    name = json.dumps(["list", str(file), seen, source.profile, source.region, source.prefer])
    with suppress(OSError):
        if days(plan, side) and file.is_file():
            with file.open("rb") as opened:
                content = hashlib.file_digest(opened, "sha256").hexdigest()
            return Slot(environment.home(), name, f"{content} by {version('liftworks')}", days(plan, side))
    return None


def publisher(plan: Match, side: Side, ids: IdSet, progress: Progress, listed: int) -> tuple[Spool, bool]:
    """The matched ids, and whether an earlier set-up served."""
    content = hashlib.sha256()
    for batch in ids:
        content.update(batch.data)
    slot = _setup_slot(plan, side, ADVERTISER, content.hexdigest())
    with slot.opened() as entry:
        ours = bytes.fromhex(entry.facts["name"]) if entry else bytes(_NAME_BYTES)
        side.links[ADVERTISER].send(Message("match.setup", {"name": ours}))
        name = side.expect(ADVERTISER, "match.setup").blob("name", _NAME_BYTES)
        if entry and name == ours:
            return side.play(rematch.publisher(ids, entry.read, progress, listed)), True
    with slot.filled({"name": name.hex()}, side.scratch, side.say) as keep:
        return side.play(kkrt.publisher(ids, progress, listed, keep)), False


def advertiser(plan: Match, side: Side, ids: IdSet, users: int) -> None:
    """It answers with the name of the publisher's set-up if it has the other half, and with a new name if not."""
    asked = side.expect(PUBLISHER, "match.setup").blob("name", _NAME_BYTES)
    with _setup_slot(plan, side, PUBLISHER, f"{asked.hex()} for {users}").opened() as entry:
        name = asked if entry else secrets.token_bytes(_NAME_BYTES)
        side.links[PUBLISHER].send(Message("match.setup", {"name": name}))
        if entry:
            return side.play(rematch.advertiser(ids, entry.read, peer_size=users))
    with _setup_slot(plan, side, PUBLISHER, f"{name.hex()} for {users}").filled({}, side.scratch, side.say) as keep:
        return side.play(kkrt.advertiser(ids, peer_size=users, keep=keep))


def _setup_slot(plan: Match, side: Side, peer: str, about: str) -> Slot:
    """One for each peer and table of users, so that a changed list replaces the earlier one's."""
    return Slot(environment.home(), f"setup {side.job.member(peer).name} {plan.users}", about, days(plan, side))
