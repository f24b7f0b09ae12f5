"""How a matrix product is cut into blocks, so that each block's product is one product of polynomials.

In a block of `rows` by `inner` by `columns`, the plain X[r, j] is the coefficient of degree `r * inner + j`, and the
encrypted Y[j, c] that of degree `c * rows * inner + inner - 1 - j`. Only the terms X[r, j] Y[j, c] meet at degree
`(c * rows + r) * inner + inner - 1`, so no rotations are needed.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from liftworks.privacy.encryption.fixed_point import Integers
from liftworks.privacy.encryption.scheme import Cost, Product
from liftworks.privacy.encryption.seal_files import DEGREE

CIPHERTEXT_BYTES = 16 * DEGREE  # fresh or in reply
MAX_CIPHERTEXTS = 256  # in a message

# In microseconds. Both parties choose blocks by these, so a change to them is a change of protocol.
ENCRYPTION, ENCODING, MULTIPLICATION, REPLY = 4800, 330, 260, 8000
SENDING = 1300  # a ciphertext, at 100 MB a second


@dataclass(frozen=True)
class Blocks:
    product: Product
    rows: int
    inner: int
    columns: int

    @property
    def counts(self) -> tuple[int, int, int]:
        """How many blocks there are along the rows, the inner dimension and the columns."""
        whole = self.product
        return _parts(whole.rows, self.rows), _parts(whole.inner, self.inner), _parts(whole.columns, self.columns)

    @property
    def ciphertexts(self) -> int:
        return self.counts[1] * self.counts[2]

    @property
    def replies(self) -> int:
        return self.counts[0] * self.counts[2]

    @property
    def encrypting_cost(self) -> Cost:
        return Cost(self.ciphertexts * ENCRYPTION / 1e6, self.ciphertexts * CIPHERTEXT_BYTES)

    @property
    def multiplying_cost(self) -> Cost:
        down, along, across = self.counts
        microseconds = down * along * (ENCODING + across * MULTIPLICATION) + self.replies * REPLY
        return Cost(microseconds / 1e6, self.replies * CIPHERTEXT_BYTES)

    def pack_plain(self, matrix: Integers) -> Integers:
        """Coefficients for each block, by its place along the rows and the inner dimension."""
        return _tiles(matrix, self.rows, self.inner).reshape(*self.counts[:2], -1)

    def pack_encrypted(self, matrix: Integers) -> Integers:
        """Coefficients for each block, in order of the inner dimension and then the columns."""
        coefficients = np.zeros((*self.counts[1:], self.columns, self.rows, self.inner), np.int64)
        coefficients[..., 0, ::-1] = _tiles(matrix, self.inner, self.columns).swapaxes(2, 3)
        return coefficients.reshape(self.ciphertexts, -1)

    def unpack(self, coefficients: Integers) -> Integers:
        """The product, from each reply's coefficients, in order of the rows and then the columns."""
        down, _, across = self.counts
        entries = coefficients[:, self.inner - 1 : self.rows * self.inner * self.columns : self.inner]
        tiles = entries.reshape(down, across, self.columns, self.rows).transpose(0, 3, 1, 2)
        return tiles.reshape(down * self.rows, -1)[: self.product.rows, : self.product.columns]


@lru_cache(maxsize=256)
def choose(product: Product) -> Blocks:
    """The blocks that take least time, sending included. One row gets one ciphertext, and a batch gets long blocks."""
    candidates = (
        Blocks(product, DEGREE // (inner * columns), inner, columns)
        for inner in _sizes(product.inner)
        for columns in _sizes(product.columns)
        if inner * columns <= DEGREE
    )
    return min((each for each in candidates if max(each.ciphertexts, each.replies) <= MAX_CIPHERTEXTS), key=_seconds)


def _seconds(blocks: Blocks) -> float:
    sending = (blocks.ciphertexts + blocks.replies) * SENDING / 1e6
    return blocks.encrypting_cost.seconds + blocks.multiplying_cost.seconds + sending


def _sizes(length: int) -> list[int]:
    """The least block size for each number of blocks, and the powers of two, which fill a polynomial."""
    return sorted(
        {_parts(length, count) for count in range(1, length + 1)} | {1 << i for i in range(length.bit_length())}
    )


def _parts(length: int, size: int) -> int:
    return -(-length // size)


def _tiles(matrix: Integers, height: int, width: int) -> Integers:
    padded = np.pad(matrix, [(0, -len(matrix) % height), (0, -matrix.shape[1] % width)])
    return padded.reshape(len(padded) // height, height, -1, width).swapaxes(1, 2)
