"""Finding the users that both parties have. Both learn who they are."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from liftworks.errors import InputError, SharedError
from liftworks.privacy.messages import Message
from liftworks.privacy.psi import IdSet, align
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.tables.clicks import Keyed
from liftworks.tables.digest import Digests, distinct, locate
from liftworks.tables.ids import MAX_IDS
from liftworks.tables.sheets.headers import header_key


def shared_users(table: Keyed, role: str, most: int) -> Role[Digests]:
    with IdSet.of(table.digests[table.matchable]) as ids:
        return (yield from shared_among(ids, role, most))


def shared_among(ids: IdSet, role: str, most: int) -> Role[Digests]:
    """In an order that depends on the ids alone, so that a resumed run numbers users as before."""
    peer = ADVERTISER if role == PUBLISHER else PUBLISHER
    yield Send(peer, Message("align.ids", {"ids": len(ids)}))
    theirs = (yield Receive(peer, "align.ids")).integer("ids", 0, MAX_IDS)
    if max(len(ids), theirs) > most:
        raise SharedError(
            f"The {role if len(ids) > most else peer}'s table has more than the contract's {most:,} ids. "
            "Shorten it, or agree on a program with limits(ids=N)."
        )
    return distinct((yield from (align.publisher if role == PUBLISHER else align.advertiser)(ids, peer_size=theirs)))


def users_of(table: Keyed, shared: Digests) -> NDArray[np.intp]:
    """Each row's place among the shared users, or -1."""
    return np.where(table.matchable, locate(table.digests, shared), -1)


def rows_of(table: Keyed, shared: Digests) -> NDArray[np.intp]:
    """Each shared user's row in a table that has one a user."""
    usable = np.flatnonzero(table.matchable)
    return usable[locate(shared, table.digests[usable])]


def check_categorical(table: Keyed, names: Collection[str], role: str) -> Role[None]:
    """Each name must be a column of one party or the other."""
    headers = set(map(header_key, table.features.headers))
    ours = np.array([header_key(name) in headers for name in names], np.uint8)
    if role == ADVERTISER:
        yield Send(PUBLISHER, Message("feddnn.columns", {"found": ours}))
        return
    theirs = (yield Receive(ADVERTISER, "feddnn.columns")).array("found", np.uint8, len(names))
    for name, found in zip(names, ours | theirs, strict=True):
        if not found:
            raise InputError(f"--categorical names {name!r}, which is a feature of neither party. Check its spelling.")
