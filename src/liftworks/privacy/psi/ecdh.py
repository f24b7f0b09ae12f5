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
from typing import TypeVar

import numpy as np

from liftworks.privacy.messages import Message, Value
from liftworks.privacy.psi import ristretto, tags
from liftworks.privacy.psi.exchange import Progress, agree_on_plan, ahead, answer, ask, joined, quietly, workers
from liftworks.privacy.psi.idset import IdSet
from liftworks.privacy.psi.plan import Plan, padded_bucket
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Role
from liftworks.tables.digest import DIGEST, Digests, locate

ROUND_IDS = 1024  # a bucket takes many seconds, so it goes in rounds, and a lost peer is noticed soon

Part = TypeVar("Part", Digests, range)


def publisher(ids: IdSet, progress: Progress = quietly, peer_size: int | None = None) -> Role[Digests]:
    plan = yield from agree_on_plan("ecdh", PUBLISHER, len(ids), peer_size)
    rounds = _rounds(plan)
    # One blind serves the whole run: the points are those of distinct ids, so they still look independent.
    blind = ristretto.random_scalar()
    unblind = ristretto.invert(blind)
    matched, unblinding = [], []

    def question(own: Digests, index: int) -> tuple[Message, tuple[Digests, int]]:
        points = b"".join(ristretto.blind(blind, digest) for digest in _share(own, index, rounds).tolist())
        return Message("ecdh.blinded", {"points": points}), (own, index)

    def own_tags(digests: Digests, points: bytes) -> Digests:
        pairs = zip(digests.tolist(), ristretto.split(points), strict=True)
        return _tags([ristretto.finalize(digest, ristretto.times(unblind, point)) for digest, point in pairs])

    def hear(kept: tuple[Digests, int], reply: Message) -> None:
        own, index = kept
        digests = _share(own, index, rounds)
        points = reply.blob("points", len(digests) * ristretto.POINT_BYTES)
        unblinding.append(pool.submit(own_tags, digests, points))
        if index % rounds == rounds - 1:
            offered = tags.from_wire(reply.array("tags", np.uint8, plan.advertiser_bucket, plan.tag_bytes))
            found = locate(tags.cut(joined([part.result() for part in unblinding]), plan.tag_bytes), offered) >= 0
            real = len(ids.bucket(index // rounds, plan.buckets))
            matched.append(own[:real][found[:real]])
            unblinding.clear()
        progress((index + 1) / (rounds * plan.buckets))

    def work() -> Iterator[tuple[Digests, int]]:
        for bucket in range(plan.buckets):
            own, _ = padded_bucket(ids, bucket, plan.buckets, plan.publisher_bucket)
            yield from ((own, index) for index in range(bucket * rounds, (bucket + 1) * rounds))

    with workers() as pool:
        yield from ask(ADVERTISER, ahead(pool.submit(question, *job) for job in work()), "ecdh.evaluated", hear)
    progress(1.0)
    return joined(matched)


def advertiser(ids: IdSet, progress: Progress = quietly, peer_size: int | None = None) -> Role[None]:
    plan = yield from agree_on_plan("ecdh", ADVERTISER, len(ids), peer_size)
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
        finished = []
        if len(tagging) == rounds:
            finished, tagging[:] = tagging[:], []
        return pool.submit(reply, points, finished)

    with workers() as pool:
        yield from answer(rounds * plan.buckets, "ecdh.blinded", start, progress)


def _rounds(plan: Plan) -> int:
    return math.ceil(max(plan.publisher_bucket, plan.advertiser_bucket) / ROUND_IDS)


def _share(bucket: Part, index: int, rounds: int) -> Part:
    """The part of a bucket that a round handles."""
    step = index % rounds
    return bucket[len(bucket) * step // rounds : len(bucket) * (step + 1) // rounds]


def _tags(outputs: list[bytes]) -> Digests:
    return np.frombuffer(b"".join(output[: DIGEST.itemsize] for output in outputs), DIGEST)
