"""PSI through a third process that compares tags under a key that it does not have: the least work, and the most trust.

The two parties agree on a fresh key by Diffie-Hellman, and send the matcher their ids under AES with that key, sorted.
The matcher tells the publisher which of its tags the advertiser sent too. This is the software half of an enclave: no
hardware attests to what the matcher runs.

Who learns what, if all three follow the protocol and the matcher colludes with neither party:

- The publisher learns which of its ids the advertiser has, and how many ids the advertiser has.
- The advertiser learns how many ids the publisher has, and nothing about the overlap.
- The matcher learns both sizes and the size of the overlap. Tags of different runs cannot be linked.

A matcher that shows one party the other's tags gives away that list to anyone who can guess its ids, and a matcher that
lies changes the result unnoticed. Buckets are cut by tag, not by id, so their sizes tell nothing and need no padding.
"""

from collections.abc import Iterator
from hashlib import sha256

import numpy as np

from liftworks.errors import PeerError
from liftworks.privacy.aes import KEY_BYTES, Aes
from liftworks.privacy.messages import Message
from liftworks.privacy.psi import ristretto
from liftworks.privacy.psi.exchange import Progress, agree_on_parameters, ask, no_progress
from liftworks.privacy.psi.idset import IdSet
from liftworks.privacy.psi.parameters import PsiParameters
from liftworks.privacy.roles import ADVERTISER, MATCHER, PUBLISHER, Receive, Role, Send
from liftworks.privacy.spool import Spool
from liftworks.tables.digest import Digests, from_words, locate, words
from liftworks.tables.ids import MAX_IDS


def publisher(ids: IdSet, progress: Progress = no_progress, peer_size: int | None = None) -> Role[Spool]:
    plan, aes = yield from _meet(PUBLISHER, ADVERTISER, len(ids), peer_size)
    matched = Spool(ids.scratch)

    def on_reply(tags: Digests, reply: Message) -> None:
        found = np.unpackbits(reply.array("found", np.uint8, (len(tags) + 7) // 8), count=len(tags))
        matched.append(aes.decrypt(tags[found == 1]))

    yield from ask(MATCHER, _submissions(ids, plan, aes, progress), "matcher.found", on_reply)
    progress(1.0)
    return matched


def advertiser(ids: IdSet, progress: Progress = no_progress, peer_size: int | None = None) -> Role[None]:
    plan, aes = yield from _meet(ADVERTISER, PUBLISHER, len(ids), peer_size)
    yield from ask(MATCHER, _submissions(ids, plan, aes, progress), "matcher.received", lambda tags, reply: None)
    progress(1.0)


def matcher(progress: Progress = no_progress) -> Role[int]:
    """Returns the size of the overlap."""
    plans = []
    for party in (PUBLISHER, ADVERTISER):
        sizes = yield Receive(party, "matcher.sizes")
        plans.append(PsiParameters(sizes.integer(PUBLISHER, 0, MAX_IDS), sizes.integer(ADVERTISER, 0, MAX_IDS)))
    plan = plans[0]
    if plan != plans[1]:
        raise PeerError("The publisher and the advertiser state different set sizes. Start the match again.")
    overlap = 0
    due = {PUBLISHER: plan.publisher_ids, ADVERTISER: plan.advertiser_ids}
    for bucket in range(plan.buckets):
        tags = {}
        for party, most in ((PUBLISHER, plan.publisher_bucket), (ADVERTISER, plan.advertiser_bucket)):
            message = yield Receive(party, "matcher.tags")
            tags[party] = from_words(message.array("tags", np.uint64, None, 2))
            due[party] -= len(tags[party])
            if len(tags[party]) > most or due[party] < 0 or (due[party] and bucket == plan.buckets - 1):
                raise message.malformed("tags", "as many as the stated set size allows")
        yield Send(ADVERTISER, Message("matcher.received"))  # before comparing, so that its timing tells less
        found = locate(tags[PUBLISHER], tags[ADVERTISER]) >= 0
        overlap += int(found.sum())
        yield Send(PUBLISHER, Message("matcher.found", {"found": np.packbits(found)}))
        progress((bucket + 1) / plan.buckets)
    return overlap


def _meet(party: str, peer: str, size: int, peer_size: int | None) -> Role[tuple[PsiParameters, Aes]]:
    """Agree on sizes and a key. The key is never sent, so even a record of all three links cannot test an id."""
    plan = yield from agree_on_parameters("matcher", party, size, peer_size)
    secret = ristretto.random_scalar()
    yield Send(peer, Message("matcher.key", {"point": ristretto.times_base(secret)}))
    shared = ristretto.times(secret, (yield Receive(peer, "matcher.key")).blob("point", ristretto.POINT_BYTES))
    yield Send(MATCHER, Message("matcher.sizes", {PUBLISHER: plan.publisher_ids, ADVERTISER: plan.advertiser_ids}))
    return plan, Aes(sha256(b"liftworks matcher" + shared).digest()[:KEY_BYTES])


def _submissions(ids: IdSet, plan: PsiParameters, aes: Aes, progress: Progress) -> Iterator[tuple[Message, Digests]]:
    if not plan.buckets:
        return
    with IdSet(map(aes.encrypt, ids), ids.scratch) as keyed:
        for bucket in range(plan.buckets):
            progress(bucket / plan.buckets)
            tags = keyed.bucket(bucket, plan.buckets)
            yield Message("matcher.tags", {"tags": words(tags)}), tags
