"""Private set intersection: the publisher learns which of its ids the advertiser has too.

    with IdSet(read_ids(path, "google"), scratch) as ids:
        matched = play(PROTOCOLS["kkrt"].publisher(ids), {ADVERTISER: link})

Each protocol's module says who learns what. `align` is the variant after which both parties know the shared ids, and
`rematch` the one that reuses an earlier match's set-up.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from liftworks.privacy.psi import align, ecdh, kkrt, matcher
from liftworks.privacy.psi.costs import ProtocolCost, choose, estimate
from liftworks.privacy.psi.exchange import Progress, no_progress
from liftworks.privacy.psi.idset import IdSet
from liftworks.privacy.roles import Role
from liftworks.privacy.spool import Spool
from liftworks.tables.digest import Digests

__all__ = ["PROTOCOLS", "IdSet", "Progress", "ProtocolCost", "Psi", "align", "choose", "estimate", "matcher"]


class Psi(NamedTuple):
    """The two roles of a protocol. Under `matcher`, a third process plays `matcher.matcher()`.

    `progress` is told the share that is done. The roles swap their set sizes; give `peer_size` if the peer has declared
    one before, to hold it to that. A role leaves its IdSet open for further matches.
    """

    spooling_publisher: Callable[..., Role[Spool]]  # for more matches than memory holds
    advertiser: Callable[..., Role[None]]

    def publisher(self, ids: IdSet, progress: Progress = no_progress, peer_size: int | None = None) -> Role[Digests]:
        """Returns the matched digests, in no particular order."""
        return (yield from self.spooling_publisher(ids, progress, peer_size))[:]


PROTOCOLS: Mapping[str, Psi] = {
    "ecdh": Psi(ecdh.publisher, ecdh.advertiser),
    "kkrt": Psi(kkrt.publisher, kkrt.advertiser),
    "matcher": Psi(matcher.publisher, matcher.advertiser),
}
