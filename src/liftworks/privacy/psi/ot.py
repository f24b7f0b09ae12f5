"""Oblivious transfer: a few hundred real ones on ristretto255, extended by AES to any number of rows.

The base transfers are Chou and Orlandi's (2015), of random seeds. Each seed drives one column of a bit matrix, and
the protocol works on its rows, as in Ishai, Kilian, Nissim and Petrank (2003).
"""

import secrets
from hashlib import sha256

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from liftworks.privacy.aes import KEY_BYTES
from liftworks.privacy.messages import Message
from liftworks.privacy.psi import ristretto
from liftworks.privacy.roles import Receive, Role, Send

WIDTH = 512  # bits in a row
BLOCKS = WIDTH // 128
ROW_STEP = 128  # rows come in multiples of this, so that a column is whole AES blocks

# Rows are stored block by block, with shape (BLOCKS, rows, 2), so that AES runs over contiguous memory.
Matrix = NDArray[np.uint64]


class Columns:
    """The bit streams of WIDTH seeds."""

    def __init__(self, seeds: list[bytes]) -> None:
        self._streams = [Cipher(algorithms.AES(seed), modes.CTR(bytes(16))).encryptor() for seed in seeds]

    def draw(self, rows: int) -> NDArray[np.uint64]:
        """The next bits of every column, with shape (WIDTH, rows / 64)."""
        zeros = bytes(rows // 8)
        drawn = bytearray().join([stream.update(zeros) for stream in self._streams])
        return np.frombuffer(drawn, "<u8").reshape(WIDTH, -1)


def offer_seeds(peer: str) -> Role[tuple[Columns, Columns]]:
    """Make two seeds for each column. The peer gets one of each pair, and we cannot tell which."""
    secret = ristretto.random_scalar()
    offer = ristretto.times_base(secret)
    yield Send(peer, Message("ot.offer", {"point": offer}))
    replies = ristretto.split((yield Receive(peer, "ot.choices")).blob("points", WIDTH * ristretto.POINT_BYTES))
    shift = ristretto.times(secret, offer)
    zeros, ones = [], []
    for column, reply in enumerate(replies):
        shared = ristretto.times(secret, reply)
        zeros.append(_seed(column, offer, reply, shared))
        ones.append(_seed(column, offer, reply, ristretto.subtract(shared, shift)))
    return Columns(zeros), Columns(ones)


def choose_seeds(peer: str) -> Role[tuple[Matrix, Columns]]:
    """Take one seed of each pair at random. Returns the choices, as one row, and the chosen columns."""
    offer = (yield Receive(peer, "ot.offer")).blob("point", ristretto.POINT_BYTES)
    choices = secrets.token_bytes(WIDTH // 8)
    replies, seeds = [], []
    for column, choice in enumerate(np.unpackbits(np.frombuffer(choices, np.uint8), bitorder="little")):
        secret = ristretto.random_scalar()
        shared = ristretto.times(secret, offer)
        point = ristretto.times_base(secret)
        replies.append((point, ristretto.add(point, offer))[choice])  # both are computed, so time hides the choice
        seeds.append(_seed(column, offer, replies[-1], shared))
    yield Send(peer, Message("ot.choices", {"points": b"".join(replies)}))
    return np.frombuffer(choices, "<u8").reshape(BLOCKS, 1, 2), Columns(seeds)


def to_rows(columns: NDArray[np.uint64]) -> Matrix:
    """Transpose what `draw` returns, and spoil it. Bit c of row r is bit r of column c."""
    length = columns.shape[1]
    matrix = np.empty((BLOCKS, length, 64, 2), "<u8")
    for index, squares in enumerate(columns.reshape(WIDTH // 64, 64, length)):
        matrix[index // 2, :, :, index % 2] = _transposed(squares).T
    return matrix.reshape(BLOCKS, -1, 2)


def to_columns(block: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The 128 columns of one block of rows."""
    return np.concatenate([_transposed(half.reshape(-1, 64).T.copy()) for half in block.T])


def _transposed(squares: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Every 64 by 64 square of bits, in place: swap the off-diagonal quarters, then each quarter's, and so on."""
    for size in (32, 16, 8, 4, 2, 1):
        mask = np.uint64((2**64 - 1) // (2**size + 1))  # the lower `size` bits of every 2 * size
        upper, lower = squares.reshape(-1, 2, size * squares.shape[1]).swapaxes(0, 1)
        moved = upper >> np.uint64(size)
        moved ^= lower
        moved &= mask
        lower ^= moved
        moved <<= np.uint64(size)
        upper ^= moved
    return squares


def _seed(column: int, offer: bytes, reply: bytes, shared: bytes) -> bytes:
    return sha256(b"liftworks ot" + column.to_bytes(2) + offer + reply + shared).digest()[:KEY_BYTES]
