"""A match that hides who matched: the publisher learns in which of its cells each anonymous record falls.

Both raise the other's hashed keys to a secret power, as in `psi.ecdh`. But the advertiser returns each cell sorted, so
the publisher cannot tell its own keys apart, and it sends its records in a random order. No key goes twice, since equal
points would show which records are one user's.

The publisher could still count the records in each cell, and in none. So each cell holds dummy keys that both know, and
the advertiser adds a secret, noisy number of records that match those, and of records that match nothing.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from liftworks.privacy.aes import random_digests
from liftworks.privacy.measurement import noise, windows
from liftworks.privacy.measurement.windows import Integers, Keys
from liftworks.privacy.messages import Message
from liftworks.privacy.psi import ristretto
from liftworks.privacy.psi.exchange import Progress, prefetched, workers
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.tables.digest import DIGEST, Digests, from_words, locate, order, words

MAX_KEYS = 40_000_000  # of one party
BATCH = 1024  # keys in a message, or records
TAG_BATCH = 1 << 20


class Padding(NamedTuple):
    """`sensitivity` is the most records of one user."""

    scale: float
    sensitivity: int

    @property
    def mean(self) -> int:
        return noise.mean_padding(self.scale, self.sensitivity)

    def least_before(self, count: int, cells: int) -> int:
        """A count of records without its padding, less three standard deviations of that."""
        return count - (cells + 1) * self.mean - round(3 * ((cells + 1) * noise.variance(self.scale)) ** 0.5)


def publisher(cells: Sequence[Keys], width: int, padding: Padding, progress: Progress) -> Role[Integers]:
    """Returns the cell of each key as it was sent, or -1. Of a record's `width` keys, one at most is ours."""
    secret = ristretto.random_scalar()
    cells = [np.concatenate([keys, _dummies(cell, 2 * padding.mean)]) for cell, keys in enumerate(cells)]
    own, sizes = np.concatenate(cells), np.array([len(keys) for keys in cells], np.int64)
    yield Send(ADVERTISER, Message("intersection.cells", {"sizes": sizes}))
    yield from _send_blinded(ADVERTISER, own[:, None], secret, lambda share: progress(0.8 * share))
    returned = []
    for count in _batches(len(own), TAG_BATCH):
        returned.append((yield Receive(ADVERTISER, "intersection.tags")).array("tags", np.uint64, count, 2))
    count = (yield Receive(ADVERTISER, "intersection.records")).integer("count", 0, MAX_KEYS // width)
    theirs = yield from _receive_tags(ADVERTISER, count, width, secret, lambda share: progress(0.8 + 0.2 * share))
    places = locate(theirs, from_words(np.concatenate([np.empty((0, 2), np.uint64), *returned])))
    matched = np.where(places < 0, -1, np.searchsorted(sizes.cumsum(), places, side="right"))
    return matched.reshape(count, width)


def advertiser(records: Keys, cells: int, padding: Padding) -> Role[Integers]:
    """`records` has a row of keys for each. Returns which of all the keys was sent in each place, or -1 for a dummy."""
    secret, width = ristretto.random_scalar(), records.shape[1]
    stated = yield Receive(PUBLISHER, "intersection.cells")
    sizes = stated.array("sizes", np.int64, cells)
    if sizes.min() < 2 * padding.mean or sum(sizes.tolist()) > MAX_KEYS:
        raise stated.malformed("sizes", f"padded, and at most {MAX_KEYS:,} in all")
    tags = yield from _receive_tags(PUBLISHER, int(sizes.sum()), 1, secret, lambda share: None)
    tags = np.concatenate([cell[order(cell)] for cell in np.split(tags, sizes.cumsum()[:-1])])
    for start in range(0, len(tags), TAG_BATCH):
        yield Send(PUBLISHER, Message("intersection.tags", {"tags": words(tags[start : start + TAG_BATCH])}))

    *matching, idle = noise.padding(padding.scale, padding.mean, cells + 1)
    count = len(records) + idle + sum(matching)
    keys, sent = windows.keys(random_digests(count * width), windows.DUMMY, -1), np.full(count * width, -1)
    distinct, firsts = np.unique(records.ravel(), return_index=True)
    keys[firsts], sent[firsts] = distinct, firsts
    keys[records.size + idle * width :: width] = np.concatenate([_dummies(*each) for each in enumerate(matching)])
    # Each row is shuffled too, or the place of its match would show the size of the block.
    within = words(random_digests(count * width))[:, 0].reshape(count, width).argsort(axis=1)
    shuffled = order(random_digests(count))[:, None] * width + within
    yield Send(PUBLISHER, Message("intersection.records", {"count": count}))
    yield from _send_blinded(PUBLISHER, keys[shuffled], secret, lambda share: None)
    return sent[shuffled]


def _dummies(cell: int, count: int) -> Keys:
    return windows.keys(np.full(count, np.void(cell.to_bytes(DIGEST.itemsize))), windows.DUMMY, np.arange(count))


def _send_blinded(peer: str, rows: Keys, secret: bytes, progress: Progress) -> Role[None]:
    def blinded(some: Keys) -> Message:
        keys: list[Any] = some.ravel().view(plain).tolist()
        points = (ristretto.blind(secret, key) for key in keys)
        return Message("intersection.points", {"points": b"".join(points)})

    plain, starts = np.dtype((np.void, rows.itemsize)), range(0, len(rows), BATCH)
    with workers() as pool:
        messages = prefetched(pool.submit(blinded, rows[start : start + BATCH]) for start in starts)
        for done, message in enumerate(messages, start=1):
            yield Send(peer, message)
            progress(done / len(starts))


def _receive_tags(peer: str, rows: int, width: int, secret: bytes, progress: Progress) -> Role[Digests]:
    def tags_of(points: bytes) -> bytes:
        doubled = (ristretto.times(secret, point) for point in ristretto.split(points))
        return b"".join(ristretto.finalize(b"", point)[: DIGEST.itemsize] for point in doubled)

    parts: list[Future[bytes]] = []
    with workers() as pool:
        for count in _batches(rows, BATCH):
            message = yield Receive(peer, "intersection.points")
            parts.append(pool.submit(tags_of, message.blob("points", count * width * ristretto.POINT_BYTES)))
            parts[max(0, len(parts) - 16)].result()  # so that points never pile up, and a bad one is noticed
            progress(len(parts) * BATCH / max(rows, len(parts) * BATCH))
        return np.frombuffer(b"".join(part.result() for part in parts), DIGEST)


def _batches(total: int, size: int) -> Iterator[int]:
    return (min(size, total - start) for start in range(0, total, size))
