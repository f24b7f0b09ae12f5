"""pybloom-live filters of keyed hashes, filled and asked a whole array at a time.

`BloomFilter.add` sets one bit at a time in Python. Here numpy sets the very same bits, so that the result is an
ordinary pybloom-live filter whose keys are the keyed hashes in hex.
"""

import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pybloom_live import BloomFilter

from liftworks.tables.digest import DIGEST, Digests

# pybloom-live's formula holds only for large filters with evenly spread hashes. This much room makes up for both.
_LEAST_CAPACITY, _HEADROOM = 1000, 1.05
_BATCH = 1 << 15


def empty_filter(ids: int, false_positive_rate: float) -> BloomFilter:
    return BloomFilter(max(_LEAST_CAPACITY, math.ceil(_HEADROOM * ids)), false_positive_rate)


def filled_filter(keyed: Digests, false_positive_rate: float) -> BloomFilter:
    bloom = empty_filter(len(keyed), false_positive_rate)
    bits = bits_of(bloom)
    for positions in _positions(bloom, keyed):
        np.bitwise_or.at(bits, positions >> 3, np.uint8(1) << (positions & 7).astype(np.uint8))
    bloom.count = len(keyed)
    return bloom


def holds(bloom: BloomFilter, keyed: Digests) -> NDArray[np.bool_]:
    """`key.hex() in bloom`, for every key."""
    if not (len(bloom) and len(keyed)):
        return np.zeros(len(keyed), bool)
    bits = bits_of(bloom)
    found = (bits[positions >> 3] >> (positions & 7).astype(np.uint8) & 1 for positions in _positions(bloom, keyed))
    return np.concatenate([each.reshape(-1, bloom.num_slices).all(axis=1) for each in found])


def bits_of(bloom: BloomFilter) -> NDArray[np.uint8]:
    """The filter's own memory, eight bits to a byte."""
    return np.frombuffer(bloom.bitarray, np.uint8)


def _positions(bloom: BloomFilter, keyed: Digests) -> Iterator[NDArray[np.intp]]:
    """The bits of each key in turn, as `bloom.make_hashes` gives them, for a batch of keys at a time."""
    size = bloom.bits_per_slice
    word = np.dtype(np.uint64 if size >= 1 << 31 else np.uint32 if size >= 1 << 15 else np.uint16)
    hashes = math.ceil(bloom.num_slices * word.itemsize / bloom.hashfn().digest_size)
    salts = [bloom.hashfn(bloom.hashfn(struct.pack("I", index)).digest()) for index in range(hashes)]
    for start in range(0, len(keyed), _BATCH):
        keys = keyed[start : start + _BATCH].tobytes().hex(" ", DIGEST.itemsize).encode().split()
        numbers = np.hstack([np.frombuffer(_hashed(salt, keys), word).reshape(len(keys), -1) for salt in salts])
        yield (
            (numbers[:, : bloom.num_slices] % word.type(size) + size * np.arange(bloom.num_slices))
            .astype(np.intp)
            .reshape(-1)
        )


def _hashed(salt: Any, keys: list[bytes]) -> bytes:
    digests = []
    for key in keys:
        state = salt.copy()
        state.update(key)
        digests.append(state.digest())
    return b"".join(digests)
