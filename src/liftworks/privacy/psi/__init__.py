"""Private set intersection: the publisher learns which of its ids the advertiser has too.

    with IdSet(read_ids(path, "google"), scratch) as ids:
        matched = play(PROTOCOLS["kkrt"].publisher(ids), {ADVERTISER: link})

Each protocol's module says who learns what. `align` is the variant after which both parties know the shared ids, and
`rematch` the one that reuses an earlier match's set-up.
"""

from collections.abc import Mapping
from typing import Protocol

from liftworks.privacy.psi import align, ecdh, kkrt, matcher
from liftworks.privacy.psi.costs import ProtocolCost, choose, estimate
from liftworks.privacy.psi.exchange import Progress
from liftworks.privacy.psi.idset import IdSet
from liftworks.privacy.roles import Role
from liftworks.privacy.spool import Spool

__all__ = ["PROTOCOLS", "IdSet", "Progress", "ProtocolCost", "Psi", "align", "choose", "estimate", "matcher"]


class Psi(Protocol):
    """The two roles of a protocol. Under `matcher`, a third process plays `matcher.matcher()`.

    `progress` is told the share that is done. The roles swap their set sizes; give `peer_size` if the peer has declared
    one before, to hold it to that. A role leaves its IdSet open for further matches.
    """

    def publisher(self, ids: IdSet, progress: Progress = ..., peer_size: int | None = ...) -> Role[Spool]:
        """Returns the matched digests, in no particular order."""

    def advertiser(self, ids: IdSet, progress: Progress = ..., peer_size: int | None = ...) -> Role[None]: ...


PROTOCOLS: Mapping[str, Psi] = {"ecdh": ecdh, "kkrt": kkrt, "matcher": matcher}
