"""The check that the publisher's corrections hide code words (Orrù, Orsini and Scholl, 2017).

Column j of the advertiser's matrix is q = t ^ (s_j and c), where c is that column of the code words. For a linear hash
h, the publisher sends h(t) of every column and h of every message bit's column. The code is linear too, so the
advertiser can work out h(c), and test h(q) = h(t) ^ (s_j and h(c)). Where c is not the code's, only a right guess of
s_j passes.

The hash is GHASH, under a key that is drawn from the corrections, which are thus fixed before it is known. The last 128
rows hold random messages, and make the messages' hashes uniform.
"""

from hashlib import sha256

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from numpy.typing import NDArray

from liftworks.errors import PeerError
from liftworks.privacy.psi import bch
from liftworks.privacy.psi.bch import Words

MASK_ROWS = 128
PROOF_ROWS = bch.LENGTH + bch.MESSAGE_BITS


def prove(corrections: Words, columns: Words, messages: Words) -> Words:
    return _hashes(corrections, [*columns, *messages[: bch.MESSAGE_BITS]])


def verify(corrections: Words, columns: Words, choices: NDArray[np.bool_], proof: Words) -> None:
    expected = proof[: bch.LENGTH] ^ bch.encode_columns(proof[bch.LENGTH :]) * choices[:, None]
    if (_hashes(corrections, list(columns)) != expected).any():
        raise PeerError(
            "The publisher's messages failed the consistency check, as they would if it had altered its software to "
            "test guesses. Do not match with it until that is explained."
        )


def _hashes(corrections: Words, columns: list[Words]) -> Words:
    """A GMAC tag is GHASH plus a constant, and that is the tag of zeros."""
    gmac = AESGCM(sha256(np.ascontiguousarray(corrections).data).digest())
    tags = [gmac.encrypt(bytes(12), b"", column.tobytes()) for column in (np.zeros_like(columns[0]), *columns)]
    hashes = np.frombuffer(b"".join(tags), "<u8").reshape(-1, 2)
    return hashes[1:] ^ hashes[0]
