"""Real numbers as whole numbers modulo 2^59, the largest power of two that SEAL takes as a plain modulus.

W has a fixed scale. Each run of rows has a scale of its own, a power of two, so that a gradient of 1e-9 keeps as many
digits as an embedding of 1.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from liftworks.errors import InputError

RING_BITS = 59
WEIGHT_BITS = 28  # after W's binary point
ROW_BITS = 22  # of the length of the longest row in a run
HIDDEN_BITS = 27  # the low bits of a product's share, which are never released: they flood the ciphertext's noise
MAX_ROWS = 4096  # in a run, so that aT d stays within 2^56
MAX_EXPONENT = 128  # as in float32
MAX_NORM = 32  # of W's rows and columns. Products wrap round at eight times this
MAX_STEP = 8 * MAX_NORM  # of the rate times a's and d's scales. Far larger steps could wrap round to nothing, unseen

Integers = NDArray[np.int64]
Reals = NDArray[np.float64]


class OutOfRangeError(InputError):
    """Numbers that fixed point cannot hold. In training, it means that the model has diverged."""


class Rows(NamedTuple):
    """Rows that stand for `values * 2 ** (exponent - ROW_BITS)`. None is longer than `2 ** exponent`."""

    values: Integers
    exponent: int

    @classmethod
    def of(cls, reals: Reals, exponent: int | None = None) -> "Rows":
        if exponent is None:
            _, exponent = math.frexp(max(np.linalg.norm(reals, axis=1).max(), 2.0**-MAX_EXPONENT))
        return cls(np.rint(np.ldexp(reals, ROW_BITS - exponent)).astype(np.int64), exponent)


def checked(name: str, values: ArrayLike, width: int) -> Reals:
    """A copy of the caller's rows, once it is known that they can be encoded."""
    reals = np.array(values, dtype=np.float64)
    if reals.ndim != 2 or reals.shape[1] != width:
        raise ValueError(f"The {name} must be rows of {width} numbers, but have the shape {reals.shape}.")
    if not (np.abs(reals) < 1e30).all():
        raise OutOfRangeError(
            f"The {name} at the interactive layer hold NaN, infinity or a number past 1e30. "
            "Look for extreme feature values, or train with a lower learning rate."
        )
    return reals


def residues(numbers: NDArray[Any]) -> Integers:
    return (numbers & (1 << RING_BITS) - 1).astype(np.int64)


def signed(numbers: Integers) -> Integers:
    """The residues nearest to zero."""
    return numbers << 64 - RING_BITS >> 64 - RING_BITS


def add_shares(publisher: Integers, advertiser: Integers) -> Reals:
    """W itself. This is for tests: in real use, nobody holds both shares."""
    return np.ldexp(signed(publisher + advertiser), -WEIGHT_BITS)


def release(share: Integers) -> NDArray[np.uint32]:
    """As much of a product's share as the peer needs to read the product."""
    return (share >> HIDDEN_BITS).astype(np.uint32)


def reveal(share: Integers, released: NDArray[np.uint32], exponent: int) -> Reals:
    """The product of W and some rows with this exponent, from our share and what the peer released of the other."""
    middle = (released.astype(np.int64) << HIDDEN_BITS) + (1 << HIDDEN_BITS - 1)
    product = np.ldexp(signed(share + middle), -ROW_BITS - WEIGHT_BITS)
    if np.abs(product).max() > MAX_NORM:
        raise OutOfRangeError(
            f"The interactive layer's weights have a row or column longer than {MAX_NORM}. Either training has "
            "diverged, and needs a lower learning rate, or the two parties' shares are not from the same step of "
            "the same run."
        )
    return np.ldexp(product, exponent)


def scaled(share: NDArray[np.object_], rate: float, exponent: int) -> Integers:
    """A share of `rate * aT d` on W's scale, from a share of aT d over the integers. `exponent` is a's plus d's.

    Each party rounds alone. As the shares are random, the sum is off by under one unit, and by nothing on average.
    """
    scale = Fraction(rate) * Fraction(2) ** exponent
    if abs(scale) > MAX_STEP:
        raise OutOfRangeError(
            f"At a learning rate of {rate:g}, one row could move the interactive layer's weights by more than "
            f"{MAX_STEP // 4}. Training has diverged, and needs a lower learning rate."
        )
    factor = scale / (1 << 2 * ROW_BITS - WEIGHT_BITS)
    return residues((share * factor.numerator + factor.denominator // 2) // factor.denominator)
