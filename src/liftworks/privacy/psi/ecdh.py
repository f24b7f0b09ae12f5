"""PSI by blinded points: the least traffic, and the most computing.

The advertiser holds a fresh key to RFC 9497's oblivious function. The publisher sends its ids as blinded points, gets
them back under that key, and unblinds them into tags. The advertiser sends the tags of its own ids, sorted.

Who learns what, if both follow the protocol and Diffie-Hellman is hard on ristretto255:

- The publisher learns which of its ids the advertiser has, and how many ids the advertiser has.
- The advertiser learns how many ids the publisher has, and nothing about the overlap.

Nothing stops a publisher from bringing ids that it has merely guessed; each guess counts towards its size.
"""

import math
from collections.abc import Iterator
from concurrent.futures import Future
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from liftworks.privacy.messages import Message, Value
from liftworks.privacy.psi import ristretto, tags
from liftworks.privacy.psi.exchange import (
    Progress,
    agree_on_parameters,
    answer,
    ask,
    joined,
    no_progress,
    prefetched,
    workers,
)
from liftworks.privacy.psi.idset import IdSet
from liftworks.privacy.psi.parameters import PsiParameters, padded_bucket
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Role
from liftworks.privacy.spool import Spool
from liftworks.tables.digest import DIGEST, Digests, locate

ROUND_IDS = 1024  # a bucket takes many seconds, so it goes in rounds, and a lost peer is noticed soon

Part = TypeVar("Part", Digests, range)


class _Round(NamedTuple):
    number: int
    digests: Digests  # this round's share of the padded bucket
    bucket: Digests  # the whole bucket, without padding


def publisher(ids: IdSet, progress: Progress = no_progress, peer_size: int | None = None) -> Role[Spool]:
    plan = yield from agree_on_parameters("ecdh", PUBLISHER, len(ids), peer_size)
    rounds = _rounds(plan)
    # One blind serves the whole run: the points are those of distinct ids, so they still look independent.
    blind = ristretto.random_scalar()
    unblind = ristretto.invert(blind)
    matched = Spool(ids.scratch)
    unblinding: list[Future[Digests]] = []

    def all_rounds() -> Iterator[_Round]:
        for bucket in range(plan.buckets):
            own, real = padded_bucket(ids, bucket, plan.buckets, plan.publisher_bucket)
            for number in range(bucket * rounds, (bucket + 1) * rounds):
                yield _Round(number, _share(own, number, rounds), own[:real])

    def question(this: _Round) -> tuple[Message, _Round]:
        points = b"".join(ristretto.blind(blind, digest) for digest in this.digests.tolist())
        return Message("ecdh.blinded", {"points": points}), this

    def own_tags(digests: Digests, points: bytes) -> Digests:
        pairs = zip(digests.tolist(), ristretto.split(points), strict=True)
        return _tags([ristretto.finalize(digest, ristretto.times(unblind, point)) for digest, point in pairs])

    def on_reply(this: _Round, reply: Message) -> None:
        points = reply.blob("points", len(this.digests) * ristretto.POINT_BYTES)
        unblinding.append(pool.submit(own_tags, this.digests, points))
        if len(unblinding) == rounds:
            offered = tags.from_wire(reply.array("tags", np.uint8, plan.advertiser_bucket, plan.tag_bytes))
            own = tags.cut(joined([part.result() for part in unblinding]), plan.tag_bytes)
            matched.append(this.bucket[locate(own[: len(this.bucket)], offered) >= 0])
            unblinding.clear()
        progress((this.number + 1) / (rounds * plan.buckets))

    with workers() as pool:
        yield from ask(
            ADVERTISER, prefetched(pool.submit(question, this) for this in all_rounds()), "ecdh.evaluated", on_reply
        )
    progress(1.0)
    return matched


def advertiser(ids: IdSet, progress: Progress = no_progress, peer_size: int | None = None) -> Role[None]:
    plan = yield from agree_on_parameters("ecdh", ADVERTISER, len(ids), peer_size)
    rounds = _rounds(plan)
    key = ristretto.random_scalar()
    tagging: list[Future[Digests]] = []

    @lru_cache(maxsize=1)
    def bucket(index: int) -> Digests:
        return padded_bucket(ids, index, plan.buckets, plan.advertiser_bucket)[0]

    def own_tags(digests: Digests) -> Digests:
        return _tags([ristretto.finalize(digest, ristretto.blind(key, digest)) for digest in digests.tolist()])

    def reply(points: bytes, finished: list[Future[Digests]]) -> Message:
        fields: dict[str, Value] = {"points": b"".join(ristretto.times(key, each) for each in ristretto.split(points))}
        if finished:
            fields["tags"], _ = tags.to_wire(joined([part.result() for part in finished]), plan.tag_bytes)
        return Message("ecdh.evaluated", fields)

    def start(index: int, question: Message) -> Future[Message]:
        count = len(_share(range(plan.publisher_bucket), index, rounds))
        points = question.blob("points", count * ristretto.POINT_BYTES)
        # The pool starts its jobs in order, so a reply never waits for tags that no thread has taken.
        tagging.append(pool.submit(own_tags, _share(bucket(index // rounds), index, rounds)))
        if len(tagging) < rounds:
            return pool.submit(reply, points, [])
        finished = tagging.copy()
        tagging.clear()
        return pool.submit(reply, points, finished)

    with workers() as pool:
        yield from answer(rounds * plan.buckets, "ecdh.blinded", start, progress)


def _rounds(plan: PsiParameters) -> int:
    return math.ceil(max(plan.publisher_bucket, plan.advertiser_bucket) / ROUND_IDS)


def _share(bucket: Part, index: int, rounds: int) -> Part:
    """The part of a bucket that a round handles."""
    step = index % rounds
    return bucket[len(bucket) * step // rounds : len(bucket) * (step + 1) // rounds]


def _tags(outputs: list[bytes]) -> Digests:
    return np.frombuffer(b"".join(output[: DIGEST.itemsize] for output in outputs), DIGEST)
