"""Modular powers from tables, for bases that are used many times."""

import secrets
from collections.abc import Sequence

import numpy as np
from gmpy2 import invert, mpz, powmod

from liftworks.privacy.encryption.fixed_point import ROW_BITS, Integers

_OFFSET = 1 << ROW_BITS  # makes every exponent positive
_EXPONENT_BITS = ROW_BITS + 2
_WORTH_A_TABLE = 50  # powers that cost as much as the table does


class Randomizer:
    """Encryptions of zero: uniformly random powers of one such encryption, `base`.

    Every draw has a fresh exponent, 64 bits longer than the key and so than the base's order. The table only speeds
    up the power. It is not a pool of noises to reuse or combine, which would leave far fewer to guess from.
    """

    def __init__(self, base: int, n: int) -> None:
        self._base, self._modulus = mpz(base), mpz(n) ** 2
        self._exponent_bytes = (n.bit_length() + 64 + 7) // 8
        self._table: list[list[mpz]] = []
        self._draws = 0

    def draw(self) -> mpz:
        return self.power(secrets.token_bytes(self._exponent_bytes))

    def power(self, exponent: bytes) -> mpz:
        """The base to a little-endian exponent."""
        self._draws += 1
        if self._draws <= _WORTH_A_TABLE:
            return powmod(self._base, int.from_bytes(exponent, "little"), self._modulus)
        if not self._table:
            self._tabulate()
        result = mpz(1)
        for powers, byte in zip(self._table, exponent, strict=True):
            result = result * powers[byte] % self._modulus
        return result

    def _tabulate(self) -> None:
        base = self._base
        for _ in range(self._exponent_bytes):
            *powers, base = _powers(base, 257, self._modulus)
            self._table.append(powers)


class FactoredRandomizer(Randomizer):
    """The same powers for whoever has the key's primes, three times as fast by the Chinese remainder theorem."""

    def __init__(self, base: int, p: int, q: int) -> None:
        super().__init__(base, p * q)
        self._halves = {prime: Randomizer(base % prime**2, prime) for prime in (p, q)}
        self._squares, self._inverse = (mpz(p) ** 2, mpz(q) ** 2), invert(p**2, q**2)

    def power(self, exponent: bytes) -> mpz:
        # Modulo a prime's square, the order of an encryption of zero divides the prime less one.
        whole, (p_squared, q_squared) = int.from_bytes(exponent, "little"), self._squares
        at_p, at_q = (
            half.power((whole % (prime - 1)).to_bytes(half._exponent_bytes, "little"))
            for prime, half in self._halves.items()
        )
        return at_p + (at_q - at_p) * self._inverse % q_squared * p_squared


def products_of_powers(bases: Sequence[mpz], exponents: Integers, modulus: mpz) -> list[mpz]:
    """For each row of `exponents`, the product of the bases to those powers, by Straus's method.

    Exponents are at most 2^ROW_BITS in size, and may be negative.
    """
    window = _window(len(exponents))
    shifts = np.arange(0, _EXPONENT_BITS, window)[::-1, None]
    tables = [_powers(base, 1 << window, modulus) for base in bases]
    together = mpz(1)
    for base in bases:
        together = together * base % modulus
    without_offset = powmod(together, -_OFFSET, modulus)
    results = []
    for row in exponents:
        result = mpz(1)
        for digits in (row + _OFFSET >> shifts & (1 << window) - 1).tolist():
            result = powmod(result, 1 << window, modulus)
            for powers, digit in zip(tables, digits, strict=True):
                result = result * powers[digit] % modulus
        results.append(result * without_offset % modulus)
    return results


def multiplications(rows: int, window: int | None = None) -> int:
    """How many `products_of_powers` takes for each base."""
    window = window or _window(rows)
    return (1 << window) + rows * _EXPONENT_BITS // window


def _window(rows: int) -> int:
    return min((2, 3, 4, 6, 8), key=lambda window: multiplications(rows, window))


def _powers(base: mpz, count: int, modulus: mpz) -> list[mpz]:
    powers = [mpz(1)]
    for _ in range(count - 1):
        powers.append(powers[-1] * base % modulus)
    return powers
