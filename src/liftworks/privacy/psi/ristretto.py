"""The oblivious pseudorandom function of RFC 9497 (ristretto255, SHA-512), on libsodium's group."""

import sys
from contextlib import suppress
from hashlib import sha512
from pathlib import Path

import rbcl

from liftworks.errors import PeerError

POINT_BYTES = 32

_DOMAIN = b"HashToGroup-OPRFV1-\x00-ristretto255-SHA512"
_DOMAIN += bytes([len(_DOMAIN)])

# rbcl unpacks libsodium into a new temporary file at every import, and never removes it. It is loaded by now.
with suppress(KeyError, AttributeError, OSError):
    Path(sys.modules["rbcl._sodium"].lib_path).unlink()

random_scalar = rbcl.crypto_core_ristretto255_scalar_random
invert = rbcl.crypto_core_ristretto255_scalar_invert
times_base = rbcl.crypto_scalarmult_ristretto255_base
add = rbcl.crypto_core_ristretto255_add
subtract = rbcl.crypto_core_ristretto255_sub


def times(scalar: bytes, point: bytes) -> bytes:
    """Multiply a point that may come from a peer. libsodium refuses the identity and all that is not a point."""
    try:
        return rbcl.crypto_scalarmult_ristretto255(scalar, point)
    except RuntimeError:
        raise PeerError("The peer sent a malformed message: it holds an invalid ristretto255 point.") from None


def blind(scalar: bytes, data: bytes) -> bytes:
    """Hash to the group, by RFC 9380's expand_message_xmd, and multiply."""
    seed = sha512(bytes(128) + data + b"\x00\x40\x00" + _DOMAIN).digest()
    return times(scalar, rbcl.crypto_core_ristretto255_from_hash(sha512(seed + b"\x01" + _DOMAIN).digest()))


def finalize(data: bytes, point: bytes) -> bytes:
    """The function's output, from an input and its point under the key alone."""
    return sha512(len(data).to_bytes(2) + data + len(point).to_bytes(2) + point + b"Finalize").digest()


def split(points: bytes) -> list[bytes]:
    return [points[start : start + POINT_BYTES] for start in range(0, len(points), POINT_BYTES)]
