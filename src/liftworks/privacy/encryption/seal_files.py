"""Moves coefficients between numpy and SEAL, whose bindings save and load only by path.

Only coefficients and seeds cross the wire. We write SEAL's envelope round them ourselves, so its parser never meets a
peer's headers, lengths or compressed data.
"""

import os
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import tenseal.sealapi as seal
from numpy.typing import NDArray

from liftworks.privacy.encryption.fixed_point import Integers

DEGREE = 8192
SEED_BYTES = 64

_HEADER = struct.Struct("<HBBBBHQ")  # magic, its own size, major, minor, compression, reserved, the whole size
_PLAINTEXT = struct.Struct("<4QQd")  # parameters' id, coefficients, scale
_CIPHERTEXT = struct.Struct("<4Q?QQQdQ")  # parameters' id, in NTT form, polynomials, degree, primes, scale, correction
_LENGTH = struct.Struct("<Q")
_BLAKE2XB = b"\x01"  # the generator that expands a seed


class SealFiles:
    """A file that SEAL writes for us to read, and the reverse. Secret keys never pass through it."""

    def __init__(self, path: str, file: BinaryIO, context: Any) -> None:
        self._path, self._file, self._context = path, file, context

    def plaintext(self, coefficients: Integers) -> Any:
        # SEAL's allocator keeps a pool for every size that it has seen, so we show it few sizes.
        padded = np.zeros(1 << (len(coefficients) - 1).bit_length(), np.int64)
        padded[: len(coefficients)] = coefficients
        return self._load(seal.Plaintext(), _PLAINTEXT.pack(0, 0, 0, 0, len(padded), 1) + _array(padded))

    def ciphertext(self, level: list[int], polynomials: Integers, seed: bytes | None = None) -> Any:
        """From both polynomials, or from the first and the seed of the second. Each is `primes` by DEGREE."""
        return self._load(seal.Ciphertext(), _ciphertext(level, False, polynomials, seed))

    def public_key(self, polynomials: Integers) -> Any:
        return self._load(seal.PublicKey(), _ciphertext(self._context.key_parms_id(), True, polynomials, None))

    def coefficients(self, plaintext: Any) -> Integers:
        coefficients, count = np.zeros(DEGREE, np.int64), plaintext.coeff_count()  # SEAL trims high zeros
        coefficients[:count], _ = self._save(plaintext, _PLAINTEXT, count)
        return coefficients

    def polynomials(self, ciphertext: Any, primes: int) -> Integers:
        """Both polynomials of a ciphertext or a public key."""
        words, _ = self._save(ciphertext, _CIPHERTEXT, 2 * primes * DEGREE)
        return words.reshape(2, primes, DEGREE)

    def seeded(self, fresh: Any, primes: int) -> tuple[Integers, NDArray[np.uint8]]:
        """The first polynomial of a fresh ciphertext, and the seed of the second."""
        words, rest = self._save(fresh, _CIPHERTEXT, primes * DEGREE, _HEADER.size + len(_BLAKE2XB) + SEED_BYTES)
        return words.reshape(primes, DEGREE), rest[-SEED_BYTES:]

    def _load(self, target: Any, members: bytes) -> Any:
        self._file.seek(0)
        self._file.write(_envelope(members))
        target.load(self._context, self._path)
        return target

    def _save(self, source: Any, head: struct.Struct, words: int, tail: int = 0) -> tuple[Integers, NDArray[np.uint8]]:
        """An object's array of `words`, and the `tail` bytes after it."""
        source.save(self._path)
        self._file.seek(_HEADER.size)
        start = head.size + _HEADER.size + _LENGTH.size
        members = pa.decompress(self._file.read(), start + 8 * words + tail, "zstd")
        return np.frombuffer(members, np.int64, words, start), np.frombuffer(members, np.uint8)[start + 8 * words :]


@contextmanager
def scratch(context: Any) -> Iterator[SealFiles]:
    """An unnamed file in memory where the system has them, else one in a private folder. Neither outlives the block."""
    if hasattr(os, "memfd_create") and Path("/proc/self/fd").is_dir():
        with os.fdopen(os.memfd_create("seal"), "w+b", buffering=0) as file:
            yield SealFiles(f"/proc/self/fd/{file.fileno()}", file, context)
    else:
        with tempfile.TemporaryDirectory(prefix="liftworks-") as folder, Path(folder, "seal").open("w+b", 0) as file:
            yield SealFiles(file.name, file, context)


@cache
def _version() -> tuple[int, int]:
    header = seal.Serialization.SEALHeader()
    return header.version_major, header.version_minor


def _envelope(members: bytes) -> bytes:
    return _HEADER.pack(0xA15E, _HEADER.size, *_version(), 0, 0, _HEADER.size + len(members)) + members


def _array(words: Integers) -> bytes:
    return _envelope(_LENGTH.pack(words.size) + words.tobytes())


def _ciphertext(level: list[int], in_ntt_form: bool, polynomials: Integers, seed: bytes | None) -> bytes:
    members = _CIPHERTEXT.pack(*level, in_ntt_form, 2, DEGREE, polynomials.shape[-2], 1, 1) + _array(polynomials)
    return members if seed is None else members + _envelope(_BLAKE2XB + seed)
