"""PSI after which both parties know the shared ids, in one order, as joint training needs.

It is `kkrt`, with a token attached to each of the advertiser's ids: the id's digest under a key that never leaves the
advertiser. The publisher can open the tokens of matched ids and of no others. It returns them sorted, and that is the
shared order. Tokens rather than positions, because a position can be made up, and would show how the publisher's other
ids had filled its cuckoo table.

Who learns what, on `kkrt`'s assumptions:

- Both learn the shared ids, and how many ids the other has. The order is random, and new in every run.
- A publisher can leave a shared id out, as it could have left it off its list. It cannot claim one that did not match,
  and so cannot get the advertiser to compute on a user whom it does not know.
"""

import secrets

import numpy as np

from liftworks.errors import PeerError
from liftworks.privacy.aes import KEY_BYTES, Aes
from liftworks.privacy.messages import Message
from liftworks.privacy.psi import kkrt
from liftworks.privacy.psi.exchange import Progress, joined, no_progress
from liftworks.privacy.psi.idset import IdSet
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.tables.digest import Digests, distinct, from_words, locate, order, words

MESSAGE_TOKENS = 1 << 20


def publisher(ids: IdSet, progress: Progress = no_progress, peer_size: int | None = None) -> Role[Digests]:
    """Returns the shared ids. `locate(digests, shared)` gives each row of a table its user's place, or -1."""
    found, labels = yield from kkrt.find(ids, progress, peer_size, labelled=True)
    matched, tokens = found[:], labels[:]
    positions = order(tokens)
    yield Send(ADVERTISER, Message("align.count", {"ids": len(matched)}))
    for start in range(0, len(matched), MESSAGE_TOKENS):
        part = words(tokens[positions[start : start + MESSAGE_TOKENS]])
        yield Send(ADVERTISER, Message("align.tokens", {"tokens": part}))
        yield Receive(ADVERTISER, "align.received")
    return matched[positions]


def advertiser(ids: IdSet, progress: Progress = no_progress, peer_size: int | None = None) -> Role[Digests]:
    """Returns the same array as the publisher's role."""
    key = secrets.token_bytes(KEY_BYTES)
    plan = yield from kkrt.offer(ids, progress, peer_size, label=lambda digests: Aes(key).encrypt(digests))
    count = (yield Receive(PUBLISHER, "align.count")).integer("ids", 0, min(plan.publisher_ids, plan.advertiser_ids))
    parts = []
    for start in range(0, count, MESSAGE_TOKENS):
        message = yield Receive(PUBLISHER, "align.tokens")
        parts.append(from_words(message.array("tokens", np.uint64, min(MESSAGE_TOKENS, count - start), 2)))
        yield Send(PUBLISHER, Message("align.received"))
    shared = Aes(key).decrypt(joined(parts))
    claimed = distinct(shared)
    if sum(int((locate(own, claimed) >= 0).sum()) for own in ids) != count:
        raise PeerError("The publisher claims ids that did not match. Do not train with it until that is explained.")
    return shared
