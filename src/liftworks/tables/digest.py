"""The 128 bits that stand for an id everywhere after reading, and the hashes that lists arrive as."""

import base64
import re
import threading
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

DIGEST = np.dtype("V16")

# One-dimensional arrays of DIGEST. They compare, sort and index like any other array, and `tolist` gives bytes.
# A digest is an unkeyed hash: whoever holds one can test guesses against it, so it never leaves its party.
Digests = NDArray[np.void]

_HEX = re.compile(r"(?:0x|\\x)?([0-9a-fA-F]{64})")  # databases put a prefix before binary values
_BASE64 = re.compile(r"[\w+/-]{42}[AEIMQUYcgkosw048]=", re.ASCII)
_URL_SAFE = str.maketrans("-_", "+/")
_thread = threading.local()


def decode_hash(text: str) -> bytes | None:
    """The SHA-256 hash that a cell spells in hex or Base64, if it does."""
    if found := _HEX.fullmatch(text):
        return bytes.fromhex(found[1])
    return base64.b64decode(text.translate(_URL_SAFE)) if _BASE64.fullmatch(text) else None


def fold(hashes: bytes) -> Digests:
    """The digests of concatenated SHA-256 hashes.

    Cutting them short would not do: an id of 64 digits that is no hash at all, such as a padded counter, must still
    get a digest of its own, evenly spread. So both halves are mixed, by CBC-MAC under a public key.
    """
    halves = np.frombuffer(hashes, DIGEST).reshape(-1, 2)
    first = np.frombuffer(_mixer().update(halves[:, 0].tobytes()), np.uint64)
    second = np.frombuffer(halves[:, 1].tobytes(), np.uint64)
    return np.frombuffer(_mixer().update((first ^ second).tobytes()), DIGEST).copy()


def fold_one(sha256: bytes) -> bytes:
    """`fold` for a single hash, without the cost of arrays."""
    mixer = _mixer()
    return mixer.update((int.from_bytes(mixer.update(sha256[:16])) ^ int.from_bytes(sha256[16:])).to_bytes(16))


def words(digests: Digests) -> NDArray[np.uint64]:
    """Digests as rows of two numbers, which numpy handles far faster."""
    return np.ascontiguousarray(digests).view("<u8").reshape(-1, 2)


def from_words(rows: NDArray[np.uint64]) -> Digests:
    return np.ascontiguousarray(rows).reshape(-1).view(DIGEST)


def order(digests: Digests) -> NDArray[np.intp]:
    """The positions that sort digests by their two words."""
    first, second = words(digests).T
    positions = np.argsort(first)
    ties = np.flatnonzero(np.diff(first[positions]) == 0)
    if (second[positions[ties]] != second[positions[ties + 1]]).any():
        return np.lexsort((second, first))
    return positions


def distinct(digests: Digests) -> Digests:
    """Each digest once, in `order`."""
    ordered = digests[order(digests)]
    first, second = words(ordered).T
    keep = np.ones(len(ordered), bool)
    keep[1:] = (first[1:] != first[:-1]) | (second[1:] != second[:-1])
    return ordered[keep]


def locate(digests: Digests, among: Digests) -> NDArray[np.intp]:
    """Where each digest stands in `among`, or -1. Neither array need be sorted."""
    if not len(among):
        return np.full(len(digests), -1)
    positions = order(among)
    table, wanted = words(among[positions]), words(digests)
    firsts = np.ascontiguousarray(table[:, 0])
    found = np.full(len(digests), -1)
    asking = np.argsort(wanted[:, 0])  # searches in order stay in the cache
    at = np.searchsorted(firsts, wanted[asking, 0])
    while len(asking):  # a second round only where two digests share their first word
        near = (at < len(firsts)) & (firsts.take(at, mode="clip") == wanted[asking, 0])
        asking, at = asking[near], at[near]
        same = table[at, 1] == wanted[asking, 1]
        found[asking[same]] = positions[at[same]]
        asking, at = asking[~same], at[~same] + 1
    return found


def _mixer() -> Any:
    if not hasattr(_thread, "mixer"):  # an AES context serves one thread
        _thread.mixer = Cipher(algorithms.AES(b"liftworks digest"), modes.ECB()).encryptor()
    return _thread.mixer
