"""Scoring a table, as a role for each party. Each shared user passes through the encrypted layer once."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftworks.errors import PeerError
from liftworks.models.feddnn.alignment import rows_of, shared_users, users_of
from liftworks.models.feddnn.calibration import Reals
from liftworks.models.feddnn.features import Floats
from liftworks.models.feddnn.halves import AdvertiserHalf, PublisherHalf
from liftworks.models.feddnn.networks import ROWS_AT_ONCE
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import ByUser
from liftworks.privacy.encryption import PublisherLayer
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.tables.clicks import Impressions, Keyed

USERS_AT_ONCE = 4096


class Predicted(NamedTuple):
    """A value for each of the publisher's rows."""

    ctr: Reals
    federated: NDArray[np.bool_]


def predict(half: PublisherHalf, table: Impressions, scratch: Path, observer: Observer) -> Role[Predicted]:
    matrix = RowFile(half.encoder.columns(table.features), scratch)
    layer = yield from half.meet()
    users = users_of(table, (yield from shared_users(table, PUBLISHER)))
    ctr = np.empty(len(users))
    groups = ByUser(np.flatnonzero(users >= 0), users, USERS_AT_ONCE)
    for number in range(len(groups)):
        asked, rows, places = groups.group(number)
        yield Send(ADVERTISER, Message("feddnn.next"))
        z = yield from receive_z(layer, len(asked))
        for part in _parts(len(rows), ROWS_AT_ONCE):
            ctr[rows[part]] = half.score(matrix[rows[part]], z[places[part]])
        observer.progress((number + 1) / (len(groups) + 1), f"{asked[-1] + 1:,} of {len(groups.users):,} shared users")
    rows = np.flatnonzero(users < 0)
    for part in _parts(len(rows), ROWS_AT_ONCE):
        ctr[rows[part]] = half.score(matrix[rows[part]])
    return Predicted(ctr, users >= 0)


def answer(half: AdvertiserHalf, table: Keyed, scratch: Path) -> Role[int]:
    """The advertiser's role. Returns how many users are shared."""
    matrix = RowFile(half.encoder.columns(table.features), scratch)
    layer = yield from half.meet()
    shared = yield from shared_users(table, ADVERTISER)
    rows = rows_of(table, shared)
    for part in _parts(len(shared), USERS_AT_ONCE):
        embeddings = half.embed(matrix[rows[part]], shared[part])
        yield Receive(PUBLISHER, "feddnn.next")  # so that we never run far ahead
        yield from layer.forward(embeddings)
    return len(shared)


def receive_z(layer: PublisherLayer, rows: int) -> Role[Floats]:
    z = yield from layer.forward()
    if len(z) != rows:
        raise PeerError(f"The advertiser answered for {len(z):,} rows where {rows:,} were asked for.")
    return z.astype(np.float32)


def _parts(count: int, most: int) -> list[slice]:
    return [slice(start, start + most) for start in range(0, count, most)]
