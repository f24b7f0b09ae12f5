"""pybloom-live filters of keyed hashes, filled and asked a whole array at a time.

`BloomFilter.add` sets one bit at a time in Python. Here numpy sets the very same bits, so that the result is an
ordinary pybloom-live filter whose keys are the keyed hashes in hex.
"""

import math
import struct
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed
from numpy.typing import NDArray
from pybloom_live import BloomFilter

from liftworks.tables.digest import DIGEST, Digests

# pybloom-live's formula holds only for large filters with evenly spread hashes. This much room makes up for both.
_MIN_CAPACITY, _HEADROOM = 1000, 1.05
_BATCH = 1 << 15
_MAX_PROCESSES = 4  # each holds a whole filter

KEYS_PER_PROCESS = 1_000_000  # fewer would not pay for its start


def empty_filter(ids: int, false_positive_rate: float) -> BloomFilter:
    return BloomFilter(max(_MIN_CAPACITY, math.ceil(_HEADROOM * ids)), false_positive_rate)


def filled_filter(keyed: Digests, false_positive_rate: float) -> BloomFilter:
    """Hashing short keys holds Python's lock, so a long list is shared out among processes."""
    bloom = empty_filter(len(keyed), false_positive_rate)
    parts = np.array_split(keyed, max(1, min(len(keyed) // KEYS_PER_PROCESS, cpu_count(), _MAX_PROCESSES)))
    in_parallel = Parallel(len(parts), max_nbytes=None)  # or it would put the keys in a file
    for bits in in_parallel(delayed(_bits_set_by)(part, len(keyed), false_positive_rate) for part in parts):
        bits_of(bloom)[:] |= bits
    bloom.count = len(keyed)
    return bloom


def holds(bloom: BloomFilter, keyed: Digests) -> NDArray[np.bool_]:
    """`key.hex() in bloom`, for every key."""
    bits = bits_of(bloom)
    found = np.zeros(len(keyed), bool)
    for start in range(0, len(keyed) if len(bloom) else 0, _BATCH):
        possible = np.arange(start, min(len(keyed), start + _BATCH))
        for salt in range(_salts(bloom)):
            places, masks = _bits(bloom, _keys(keyed[possible]), salt)
            possible = possible[(bits[places] & masks).all(axis=1)]
        found[possible] = True
    return found


def bits_of(bloom: BloomFilter) -> NDArray[np.uint8]:
    """The filter's own memory, eight bits to a byte."""
    return np.frombuffer(bloom.bitarray, np.uint8)


def _bits_set_by(keyed: Digests, ids: int, false_positive_rate: float) -> NDArray[np.uint8]:
    bloom = empty_filter(ids, false_positive_rate)
    bits = bits_of(bloom)
    for start in range(0, len(keyed), _BATCH):
        keys = _keys(keyed[start : start + _BATCH])
        for salt in range(_salts(bloom)):
            # A slice at a time, which stays in the cache even when the whole filter does not.
            for places, masks in zip(*(each.T.copy() for each in _bits(bloom, keys, salt)), strict=True):
                _set(bits, places, masks)
    return bits


def _set(bits: NDArray[np.uint8], places: NDArray[np.intp], masks: NDArray[np.uint8]) -> None:
    while len(places):  # of several writes to one byte, numpy keeps only one
        bits[places] |= masks
        lost = np.flatnonzero(bits[places] & masks == 0)
        places, masks = places[lost], masks[lost]


def _keys(keyed: Digests) -> list[bytes]:
    return keyed.tobytes().hex(" ", DIGEST.itemsize).encode().split()


def _word(bloom: BloomFilter) -> np.dtype[Any]:
    size = bloom.bits_per_slice
    return np.dtype(np.uint64 if size >= 1 << 31 else np.uint32 if size >= 1 << 15 else np.uint16)


def _salts(bloom: BloomFilter) -> int:
    """A key has one bit in each slice of the filter, chosen by one word of its salted hashes."""
    return math.ceil(bloom.num_slices * _word(bloom).itemsize / bloom.hashfn().digest_size)


def _bits(bloom: BloomFilter, keys: list[bytes], salt: int) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
    """The bytes and the bits in them that one salted hash chooses, in a row for each key."""
    hashed, word = bloom.hashfn, _word(bloom)
    prefix = hashed(struct.pack("I", salt)).digest()
    width = len(prefix) // word.itemsize
    slices = np.arange(bloom.num_slices)[salt * width : (salt + 1) * width]
    numbers = np.frombuffer(b"".join([hashed(prefix + key).digest() for key in keys]), word).reshape(-1, width)
    positions = (numbers[:, : len(slices)] % word.type(bloom.bits_per_slice)).astype(np.intp)
    positions += slices * bloom.bits_per_slice
    return positions >> 3, np.uint8(1) << (positions.astype(np.uint8) & 7)
