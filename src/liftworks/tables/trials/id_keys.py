"""Ids as 64-bit keys, which sort and compare many times faster than text.

The chance that any two of ten million ids share a key is three in a million. The keys hide nothing.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
NO_ID = 0

_BLOCK = 16_384  # ids hashed at a time, so that they stay in the cache
_ODD = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], dtype=np.uint64)  # masks of a word


def keys_of(ids: pd.Series | pa.Array) -> Keys:
    """A missing id has the key `NO_ID`."""
    text = ids if isinstance(ids, pa.Array) else pa.chunked_array(pa.array(ids)).combine_chunks()
    text = text.cast(pa.large_string()).fill_null("")
    _, offsets, content = text.buffers()
    edges = np.frombuffer(offsets, dtype=np.int64)[text.offset : text.offset + len(text) + 1]
    padded = bytes(content or b"") + bytes(8)
    words = np.ndarray(len(padded) - 7, dtype="<u8", buffer=padded, strides=(1,))  # one that starts at each byte
    blocks = (_hashed(words, edges[start : start + _BLOCK + 1]) for start in range(0, len(text), _BLOCK))
    return np.concatenate([np.empty(0, dtype=np.uint64), *blocks])


def _hashed(words: Keys, edges: np.ndarray) -> Keys:
    places, left = edges[:-1], np.diff(edges)
    keys = mixed((left.astype(np.uint64) * _ODD) ^ (words[places] & _FIRST_BYTES[np.minimum(left, 8)]))
    rows = np.arange(len(keys))
    while (longer := left > 8).any():
        if not longer.all():
            rows, places, left = rows[longer], places[longer], left[longer]
        places, left = places + 8, left - 8
        keys[rows] = mixed(keys[rows] ^ (words[places] & _FIRST_BYTES[np.minimum(left, 8)]))
    return keys


def mixed(keys: Keys) -> Keys:
    """The finaliser of SplitMix64: one to one, with every bit bearing on all the others."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = keys ^ (keys >> np.uint64(shift))
        keys *= np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def are_distinct(keys: Keys) -> bool:
    ordered = np.sort(keys)
    return bool((ordered[1:] != ordered[:-1]).all())


def numbered(keys: Keys) -> NDArray[np.int32]:
    """Distinct keys count up from 0 as they first appear. By sorting, as a hash table takes far more memory."""
    if are_distinct(keys):
        return np.arange(len(keys), dtype=np.int32)
    order, starts = runs(keys)
    firsts, numbers = order[starts], np.zeros(len(keys), dtype=np.int32)
    numbers[firsts] = 1
    of_runs = np.cumsum(numbers, dtype=np.int32)[firsts] - 1
    numbers[order] = of_runs[np.cumsum(starts, dtype=np.int32) - 1]
    return numbers


def runs(keys: Keys) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """The stable order that brings equal keys together, and in that order where each run of them starts."""
    # Sorting is several times faster than `argsort`, so each key carries its place in its last bits.
    places = np.uint64(2 ** len(keys).bit_length() - 1)
    packed = keys & ~places
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= places
    order = packed.astype(np.int32)
    ordered = np.take(keys, order, out=packed)
    for place in np.flatnonzero(ordered[1:] < ordered[:-1]):  # the few keys that differ only in those bits
        ends = ordered[place] & ~places, ordered[place] | places
        close = slice(np.searchsorted(ordered, ends[0]), np.searchsorted(ordered, ends[1], side="right"))
        within = np.argsort(ordered[close], kind="stable")
        order[close], ordered[close] = order[close][within], ordered[close][within]
    starts = np.ones(len(keys), dtype=bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return order, starts
