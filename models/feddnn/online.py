"""Scoring one user at a time, as a role for each party.

The parties align once. After that the publisher names users by their places among the shared ones, so it cannot ask
about anyone else, and the advertiser hears nothing of the users that it lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Self

import numpy as np

from liftworks.models.feddnn.alignment import shared_among
from liftworks.models.feddnn.embedding_cache import EmbeddingCache
from liftworks.models.feddnn.features import Floats
from liftworks.models.feddnn.halves import PublisherHalf
from liftworks.models.feddnn.prediction import prepare_answers, receive_z
from liftworks.privacy.encryption import PublisherLayer
from liftworks.privacy.messages import Message
from liftworks.privacy.psi import IdSet
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.tables.clicks import Keyed
from liftworks.tables.digest import DIGEST
from liftworks.tables.ids import MAX_IDS, Kind, Status, digester, read_ids
from liftworks.tables.sheets.masked import Source

USERS_PER_BATCH = 32
_TEXT = f"S{DIGEST.itemsize}"  # digests in a form that numpy can search


@dataclass(frozen=True)
class OnlineClient:
    """The publisher's end. Any thread may look up a `place`, and one at a time may `ask`."""

    half: PublisherHalf
    layer: PublisherLayer
    kind: Kind
    shared: np.ndarray  # sorted
    places: np.ndarray  # of those, in the order that the parties have in common

    @classmethod
    def open(cls, half: PublisherHalf, users: Source, scratch: Path, most_ids: int = MAX_IDS) -> Role[Self]:
        """`users` is any table with the publisher's ids. Those without consent are never shared."""
        listed = read_ids(users, half.config.ids, half.config.region)
        with IdSet(listed if half.federates else [], scratch) as ids:
            layer = yield from half.meet()
            shared = (yield from shared_among(ids, PUBLISHER, most_ids)).view(_TEXT)
        places = np.argsort(shared)
        client = cls(half, layer, listed.kind, shared[places], places)
        yield from client.ask([])
        return client

    def place(self, user: str) -> int | None:
        """None for a user who is not shared."""
        digest = digester(self.half.config.ids, self.kind, self.half.config.region)(user)
        if isinstance(digest, Status):
            return None
        wanted = np.frombuffer(digest, _TEXT)
        at = int(self.shared.searchsorted(wanted)[0])
        return int(self.places[at]) if at < len(self.shared) and self.shared[at] == wanted[0] else None

    def ask(self, places: Sequence[int]) -> Role[Floats]:
        """A row of z for each place. With none, a blank row goes through the layer, which warms both sides up."""
        yield Send(ADVERTISER, Message("feddnn.ask", {"places": np.array(places, np.uint32)}))
        return (yield from receive_z(self.layer, len(places) or 1))[: len(places)]


def answer(answers: EmbeddingCache, table: Keyed, scratch: Path, most_ids: int = MAX_IDS) -> Role[NoReturn]:
    """The advertiser's role, which lasts as long as its link."""
    layer, embeddings, _ = yield from prepare_answers(answers, table, scratch, most_ids)
    while True:
        message = yield Receive(PUBLISHER, "feddnn.ask")
        places = message.array("places", np.uint32, None)
        if len(places) > USERS_PER_BATCH or (places >= len(embeddings)).any():
            raise message.malformed("places", f"at most {USERS_PER_BATCH} places among the shared users")
        yield from layer.forward(embeddings[places] if len(places) else np.zeros((1, embeddings.shape[1])))
