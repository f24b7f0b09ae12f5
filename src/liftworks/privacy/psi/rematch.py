"""A further list against a publisher's unchanged ids, with what both parties kept of a `kkrt` match.

That match left the publisher a secret pad for each of its ids, and left the advertiser able to work out the pad of any
id in any bin. So only the new list's tags need travel. A tag is a one-way hash of a pad, under a key that the
advertiser draws for each list.

Who learns what, on `kkrt`'s assumptions:

- The publisher learns which of its ids are on the new list, and the list's size. It has no pad for any other id, so it
  cannot test a further guess, nor tell whether an unmatched id was on an earlier list too.
- The advertiser learns that the publisher's ids are those of the first match, and nothing about the overlap.

What the advertiser keeps says nothing of either list. But with it, the publisher could test any guess against the tags
that it was sent.

The kept parts are stored on disk, so a change to the hashes or the shapes of `kkrt` needs a new `kept.FORMAT`.
"""

import secrets
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np
from numpy.typing import NDArray

from liftworks.privacy.aes import KEY_BYTES, Aes
from liftworks.privacy.messages import Message
from liftworks.privacy.psi import cuckoo, kkrt, tags
from liftworks.privacy.psi.exchange import Progress, agree_on_parameters, answer, ask, no_progress, workers
from liftworks.privacy.psi.idset import IdSet
from liftworks.privacy.psi.parameters import PsiParameters, padded_bucket
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.privacy.spool import Spool
from liftworks.tables.digest import DIGEST, Digests, from_words, locate, words

Kept = Callable[[str], bytes]  # gives each part that `kkrt.Keep` was given

_SIEVE_BITS = 18


def publisher(ids: IdSet, kept: Kept, progress: Progress = no_progress, peer_size: int | None = None) -> Role[Spool]:
    """`ids` are those of the first match. No list, then or now, may be empty or longer than they are."""
    plan = yield from agree_on_parameters("rematch", PUBLISHER, len(ids), peer_size)
    key = (yield Receive(ADVERTISER, "rematch.key")).blob("key", KEY_BYTES)
    matched, length = Spool(ids.scratch), _tag_bytes(plan)

    def on_reply(bucket: int, reply: Message) -> None:
        offered = tags.from_wire(reply.array("tags", np.uint8, cuckoo.WAYS * plan.advertiser_bucket, length))
        own = ids.bucket(bucket, plan.buckets)
        own_tags = _tags(key, np.frombuffer(kept(str(bucket)), DIGEST))[: len(own)]
        sieve = np.zeros(1 << _SIEVE_BITS, bool)  # few ids match, and this spares sorting the rest
        sieve[_low_bits(offered)] = True
        likely = np.flatnonzero(sieve[_low_bits(own_tags)])
        matched.append(own[likely[locate(tags.cut(own_tags[likely], length), offered) >= 0]])
        progress((bucket + 1) / plan.buckets)

    questions = ((Message("rematch.next"), bucket) for bucket in range(plan.buckets))
    yield from ask(ADVERTISER, questions, "rematch.tags", on_reply)
    return matched


def advertiser(ids: IdSet, kept: Kept, progress: Progress = no_progress, peer_size: int | None = None) -> Role[None]:
    plan = yield from agree_on_parameters("rematch", ADVERTISER, len(ids), peer_size)
    key = secrets.token_bytes(KEY_BYTES)
    yield Send(PUBLISHER, Message("rematch.key", {"key": key}))
    hashes, choices = kkrt.Hashes(kept("keys"), kkrt.table_bins(plan)), np.frombuffer(kept("choices"), "<u8")

    def reply(bucket: int) -> Message:
        own, _ = padded_bucket(ids, bucket, plan.buckets, plan.advertiser_bucket)
        rows = np.frombuffer(kept(str(bucket)), "<u8").reshape(-1, hashes.height, 2)
        pads = np.concatenate([pads for _, pads in hashes.evaluated(bucket, own, rows, choices)])
        return Message("rematch.tags", {"tags": tags.to_wire(_tags(key, pads), _tag_bytes(plan))[0]})

    def start(bucket: int, question: Message) -> Future[Message]:
        return pool.submit(reply, bucket)

    with workers() as pool:
        yield from answer(plan.buckets, "rematch.next", start, progress)


def _tags(key: bytes, pads: Digests) -> Digests:
    """Without the xor, the publisher could undo the key and so recognise a tag from list to list."""
    return from_words(Aes(key).encrypt(words(pads)) ^ words(pads))


def _tag_bytes(plan: PsiParameters) -> int:
    """One more than `kkrt`'s, since each id is compared with the tags of all three ways."""
    return plan.tag_bytes + 1


def _low_bits(hashed: Digests) -> NDArray[np.intp]:
    return (words(hashed)[:, 0] % (1 << _SIEVE_BITS)).astype(np.intp)
