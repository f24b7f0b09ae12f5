"""Arrays of secrets, from the operating system's generator. No seed reaches them."""

import math
import os

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri


def below(bound: int, *shape: int) -> NDArray[np.int64]:
    """Uniform whole numbers from 0 to `bound - 1`, by rejection. The bound is at most 2^63."""
    words = np.frombuffer(os.urandom(8 * math.prod(shape)), np.int64) & (1 << (bound - 1).bit_length()) - 1
    if rejected := np.count_nonzero(words >= bound):
        words[words >= bound] = below(bound, int(rejected))
    return words.reshape(shape)


def orthonormal(rows: int, columns: int) -> NDArray[np.float64]:
    """The first columns of a uniformly random orthogonal matrix."""
    q, r = np.linalg.qr(ndtri((below(1 << 52, rows, columns) + 0.5) / (1 << 52)))
    return q * np.sign(np.diag(r))  # QR's own choice of signs is not uniform
