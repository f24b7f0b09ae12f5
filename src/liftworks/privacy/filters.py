"""pybloom-live filters of keyed hashes, filled and asked a whole array at a time.

`BloomFilter.add` sets one bit at a time in Python. Here numpy sets the very same bits, so that the result is an
ordinary pybloom-live filter whose keys are the keyed hashes in hex.
"""

import math
import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from numpy.typing import NDArray
from pybloom_live import BloomFilter

from liftworks.tables.digest import DIGEST, Digests

# pybloom-live's formula holds only for large filters with evenly spread hashes. This much room makes up for both.
_MIN_CAPACITY, _HEADROOM = 1000, 1.05
_MAX_PROCESSES = 4  # more would wait for the one that sets the bits

BATCH = 1 << 15  # keys that are hashed at a time
KEYS_PER_PROCESS = 1_000_000  # fewer would not pay for its start


class _Shape(NamedTuple):
    """All that hashing needs to know of a filter. A key has one bit in each slice, chosen by one word of its hashes."""

    slices: int
    slice_bits: int
    hashed: Callable[..., Any]

    @classmethod
    def of(cls, bloom: BloomFilter) -> Self:
        return cls(bloom.num_slices, bloom.bits_per_slice, bloom.hashfn)

    @property
    def word(self) -> np.dtype[Any]:
        size = self.slice_bits
        return np.dtype(np.uint64 if size >= 1 << 31 else np.uint32 if size >= 1 << 15 else np.uint16)

    @property
    def salts(self) -> dict[int, range]:
        """Each salted hash, with the slices that it serves."""
        width = self.hashed().digest_size // self.word.itemsize
        return {first // width: range(self.slices)[first : first + width] for first in range(0, self.slices, width)}

    def offsets(self, keys: list[bytes], salt: int) -> NDArray[np.unsignedinteger]:
        """Each key's bit within each slice of one salt, in a row for each slice."""
        hashed = self.hashed
        prefix = hashed(struct.pack("I", salt)).digest()
        numbers = np.frombuffer(b"".join([hashed(prefix + key).digest() for key in keys]), self.word)
        chosen = numbers.reshape(-1, len(prefix) // self.word.itemsize)[:, : len(self.salts[salt])]
        return np.ascontiguousarray((chosen % self.word.type(self.slice_bits)).T)

    def all_offsets(self, keyed: Digests) -> NDArray[np.unsignedinteger]:
        keys = _keys(keyed)
        return np.concatenate([self.offsets(keys, salt) for salt in self.salts])

    def bits(self, index: int, offsets: NDArray[np.unsignedinteger]) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
        """The filter's bytes, and the bits in them, at these offsets of one slice."""
        positions = offsets.astype(np.intp) + index * self.slice_bits
        return positions >> 3, np.left_shift(1, positions.astype(np.uint8) & 7, dtype=np.uint8)


def empty_filter(ids: int, false_positive_rate: float) -> BloomFilter:
    return BloomFilter(max(_MIN_CAPACITY, math.ceil(_HEADROOM * ids)), false_positive_rate)


def filled_filter(batches: Iterable[Digests], ids: int, false_positive_rate: float) -> BloomFilter:
    """Of so many `ids`, which come in batches of about BATCH. Only the filter itself grows with their number."""
    bloom = empty_filter(ids, false_positive_rate)
    shape, bits = _Shape.of(bloom), bits_of(bloom)
    for offsets in _hashed(shape, batches, min(ids // KEYS_PER_PROCESS, cpu_count(), _MAX_PROCESSES)):
        for index, row in enumerate(offsets):
            _set(bits, *shape.bits(index, row))
    bloom.count = ids
    return bloom


def holds(bloom: BloomFilter, keyed: Digests) -> NDArray[np.bool_]:
    """`key.hex() in bloom`, for every key."""
    shape, bits = _Shape.of(bloom), bits_of(bloom)
    found = np.zeros(len(keyed), bool)
    for start in range(0, len(keyed) if len(bloom) else 0, BATCH):
        possible = np.arange(start, min(len(keyed), start + BATCH))
        for salt, slices in shape.salts.items():
            chosen = map(shape.bits, slices, shape.offsets(_keys(keyed[possible]), salt))
            possible = possible[np.all([bits[places] & masks for places, masks in chosen], axis=0)]
        found[possible] = True
    return found


def bits_of(bloom: BloomFilter) -> NDArray[np.uint8]:
    """The filter's own memory, eight bits to a byte."""
    return np.frombuffer(bloom.bitarray, np.uint8)


def _hashed(shape: _Shape, batches: Iterable[Digests], processes: int) -> Iterator[NDArray[np.unsignedinteger]]:
    """Hashing short keys holds Python's lock, so a long list is shared out among processes, a few batches ahead."""
    if processes < 2:
        yield from map(shape.all_offsets, batches)
        return
    running: deque[Future[NDArray[np.unsignedinteger]]] = deque()
    with ProcessPoolExecutor(processes) as pool:
        for batch in batches:
            running.append(pool.submit(shape.all_offsets, batch))
            if len(running) > 2 * processes:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _set(bits: NDArray[np.uint8], places: NDArray[np.intp], masks: NDArray[np.uint8]) -> None:
    while len(places):  # of several writes to one byte, numpy keeps only one
        bits[places] |= masks
        lost = np.flatnonzero(bits[places] & masks == 0)
        places, masks = places[lost], masks[lost]


def _keys(keyed: Digests) -> list[bytes]:
    return keyed.tobytes().hex(" ", DIGEST.itemsize).encode().split()
