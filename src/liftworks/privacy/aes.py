"""AES on whole arrays of 16-byte blocks, and secret random blocks."""

import os
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from liftworks.tables.digest import DIGEST, Digests

KEY_BYTES = 16


class Aes:
    """A keyed permutation of blocks. One object serves one thread."""

    def __init__(self, key: bytes) -> None:
        self._cipher = Cipher(algorithms.AES(key), modes.ECB())
        self._encryptor = self._cipher.encryptor()

    def encrypt(self, blocks: NDArray[Any]) -> NDArray[Any]:
        """An array of the same type and shape."""
        return _apply(self._encryptor, blocks)

    def decrypt(self, blocks: NDArray[Any]) -> NDArray[Any]:
        return _apply(self._cipher.decryptor(), blocks)

    def encrypt_one(self, block: bytes) -> bytes:
        return self._encryptor.update(block)


def random_digests(count: int) -> Digests:
    return np.frombuffer(os.urandom(count * DIGEST.itemsize), DIGEST)


def _apply(context: Any, blocks: NDArray[Any]) -> NDArray[Any]:
    result = np.empty(blocks.nbytes + 16, np.uint8)  # older releases of cryptography want a block to spare
    context.update_into(np.ascontiguousarray(blocks).reshape(-1).view(np.uint8), result)
    return result[: blocks.nbytes].view(blocks.dtype).reshape(blocks.shape)
