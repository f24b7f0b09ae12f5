"""The linear code of `kkrt`: 80-bit messages in the extended BCH code of length 512 and distance 128."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

LENGTH, MESSAGE_BITS, DISTANCE = 512, 80, 128
_FIELD = 0b10_0001_0001  # x^9 + x^4 + 1, whose root generates GF(512)

Words = NDArray[np.uint64]


@cache
def generator() -> NDArray[np.uint8]:
    """The bits of each message bit's code word."""
    order = LENGTH - 1
    powers = [1]
    for _ in range(order - 1):
        powers.append(doubled ^ _FIELD if (doubled := powers[-1] << 1) >= LENGTH else doubled)
    logs = {value: exponent for exponent, value in enumerate(powers)}
    # With 126 roots in a row, words differ in 127 bits. Their conjugates make the polynomial binary.
    polynomial = [1]
    for root in sorted({(exponent << shift) % order for exponent in range(1, DISTANCE - 1) for shift in range(9)}):
        scaled = [each and powers[(logs[each] + root) % order] for each in polynomial]
        polynomial = [one ^ other for one, other in zip([0, *polynomial], [*scaled, 0], strict=True)]
    rows = np.zeros((MESSAGE_BITS, LENGTH), np.uint8)
    for shift in range(MESSAGE_BITS):
        rows[shift, shift : shift + len(polynomial)] = polynomial
    rows[:, -1] = rows.sum(1) % 2
    return rows


def encode_rows(messages: Words, mask: Words) -> Words:
    """From (n, 2) words, whose first 80 bits are the messages, to their (n, 8) words of code, under `mask`."""
    return _product(messages.view(np.uint8), _packed(generator()).view("<u8") & mask)


def encode_columns(messages: Words) -> Words:
    """The same with a message in each column: from the rows of 80 or more bit positions to those of 512."""
    return _product(_packed(generator().T), messages)


def _packed(bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.packbits(bits, axis=1, bitorder="little"))


def _product(selectors: NDArray[np.uint8], rows: Words) -> Words:
    """A product of bit matrices, by the method of four Russians: each byte of a selector picks a ready sum of rows."""
    total = np.zeros((len(selectors), rows.shape[1]), "<u8")
    sums = np.zeros((256, rows.shape[1]), "<u8")
    for byte in range(MESSAGE_BITS // 8):
        for bit in range(8):
            np.bitwise_xor(sums[: 1 << bit], rows[8 * byte + bit], out=sums[1 << bit : 2 << bit])
        total ^= sums.take(selectors[:, byte], axis=0)
    return total
