"""Scoring a table, as a role for each party. Each shared user passes through the encrypted layer once."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftworks.errors import PeerError
from liftworks.models.feddnn.alignment import rows_of, shared_users, users_of
from liftworks.models.feddnn.calibration import Reals
from liftworks.models.feddnn.config import SharedConfig
from liftworks.models.feddnn.embedding_cache import EmbeddingCache
from liftworks.models.feddnn.features import Floats
from liftworks.models.feddnn.halves import AdvertiserHalf, PublisherHalf
from liftworks.models.feddnn.networks import ROWS_PER_BATCH
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.privacy.encryption import AdvertiserLayer, PublisherLayer
from liftworks.privacy.encryption.fixed_point import Integers
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.tables.clicks import Impressions, Keyed
from liftworks.tables.ids import MAX_IDS

USERS_PER_BATCH = 4096


class Predicted(NamedTuple):
    """A value for each of the publisher's rows."""

    ctr: Reals
    federated: NDArray[np.bool_]


def predict(
    half: PublisherHalf, table: Impressions, scratch: Path, observer: Observer, most_ids: int = MAX_IDS
) -> Role[Predicted]:
    matrix = RowFile(half.encoder.columns(table.features), scratch)
    layer = yield from half.meet()
    # A model that answers alone brings no users, so neither party learns anything for nothing.
    asked = table if half.federates else replace(table, matchable=np.zeros_like(table.matchable))
    shared = yield from shared_users(asked, PUBLISHER, most_ids)
    users, z = users_of(asked, shared), (yield from _receive_all(layer, len(shared), observer))
    ctr = np.empty(len(users))
    for is_shared in (True, False):
        rows = np.flatnonzero((users >= 0) == is_shared)
        for part in _parts(len(rows), ROWS_PER_BATCH):
            ctr[rows[part]] = half.score(matrix[rows[part]], z[users[rows[part]]] if is_shared else None)
    return Predicted(ctr, users >= 0)


def answer(answers: EmbeddingCache, table: Keyed, scratch: Path, most_ids: int = MAX_IDS) -> Role[tuple[int, int]]:
    """The advertiser's role. Returns how many users are shared, and how many of those have since changed."""
    layer, embeddings, changed = yield from prepare_answers(answers, table, scratch, most_ids)
    yield from _send_all(layer, embeddings)
    return len(embeddings), changed


def prepare_answers(
    answers: EmbeddingCache, table: Keyed, scratch: Path, most_ids: int
) -> Role[tuple[AdvertiserLayer, Floats, int]]:
    """The open layer, each shared user's embedding, and how many users have changed since they were first sent."""
    matrix = RowFile(answers.half.encoder.columns(table.features), scratch)
    answers = answers.within_limit(matrix, np.flatnonzero(table.matchable))
    layer = yield from answers.half.meet()
    shared = yield from shared_users(table, ADVERTISER, most_ids)
    return layer, *answers.to(shared, matrix, rows_of(table, shared))


def ask_for_all(terms: SharedConfig, share: Integers, users: int) -> Role[Floats]:
    """At the end of a training: each shared user's z, as predictions will give it."""
    layer = yield from PublisherLayer.open(terms.encryption, len(share), len(share), share)
    return (yield from _receive_all(layer, users, Observer()))


def answer_for_all(half: AdvertiserHalf, embeddings: Floats) -> Role[None]:
    layer = yield from AdvertiserLayer.open(half.terms.encryption, len(half.share), len(half.share), half.share)
    yield from _send_all(layer, embeddings)


def _receive_all(layer: PublisherLayer, users: int, observer: Observer) -> Role[Floats]:
    z = np.empty((users, len(layer.share)), np.float32)
    for part in _parts(users, USERS_PER_BATCH):
        yield Send(ADVERTISER, Message("feddnn.next"))
        z[part] = yield from receive_z(layer, len(z[part]))
        observer.progress(part.start / users, f"{min(part.stop, users):,} of {users:,} shared users")
    return z


def _send_all(layer: AdvertiserLayer, embeddings: Floats) -> Role[None]:
    for part in _parts(len(embeddings), USERS_PER_BATCH):
        yield Receive(PUBLISHER, "feddnn.next")  # so that we never run far ahead
        yield from layer.forward(embeddings[part])


def receive_z(layer: PublisherLayer, rows: int) -> Role[Floats]:
    z = yield from layer.forward()
    if len(z) != rows:
        raise PeerError(f"The advertiser answered for {len(z):,} rows where {rows:,} were asked for.")
    return z.astype(np.float32)


def _parts(count: int, most: int) -> list[slice]:
    return [slice(start, start + most) for start in range(0, count, most)]
