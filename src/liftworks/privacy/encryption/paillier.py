"""`paillier`: phe's keys and ciphertexts, with a row of numbers side by side in each plaintext."""

import math
import secrets
from collections.abc import Iterable, Sequence

import numpy as np
from gmpy2 import gcd, mpz
from phe import PaillierPublicKey, generate_paillier_keypair

from liftworks.privacy.encryption.fixed_point import Integers, signed
from liftworks.privacy.encryption.paillier_powers import Randomizer, multiplications, products_of_powers
from liftworks.privacy.encryption.scheme import Cost, Fields, Product, Scheme, Share
from liftworks.privacy.messages import Message

KEY_BITS = 2048
MARGIN_BITS = 40  # any two values look alike under a mask, but for a chance of 2^-40
CIPHERTEXT_BYTES = 2 * KEY_BITS // 8

MULTIPLICATION, NOISE, DECRYPTION = 10e-6, 2.8e-3, 3.6e-3  # seconds


class Slots:
    """Where a row of the product lies in plaintexts. Each slot has room for an entry and its mask."""

    def __init__(self, product: Product) -> None:
        self._bound, self._bits = 1 << product.bits, product.bits + MARGIN_BITS + 2
        self._each = (KEY_BITS - 1) // self._bits
        self.plaintexts = math.ceil(product.columns / self._each)
        self._columns = product.columns

    def masks(self) -> list[int]:
        """For one row. They also make every slot positive, so that none borrows from the next."""
        return [self._bound + secrets.randbelow(self._bound << MARGIN_BITS + 1) for _ in range(self._columns)]

    def pack(self, row: Sequence[int]) -> list[int]:
        parts = (row[start : start + self._each] for start in range(0, len(row), self._each))
        return [sum(value << slot * self._bits for slot, value in enumerate(part)) for part in parts]

    def unpack(self, plaintexts: Iterable[int]) -> list[int]:
        ones = (1 << self._bits) - 1
        values = [plaintext >> slot * self._bits & ones for plaintext in plaintexts for slot in range(self._each)]
        return values[: self._columns]


class PublicKey:
    """phe's, and the encryption of zero whose powers are all the noise that is ever used with it."""

    def __init__(self, n: int, zero: int, noise: Randomizer | None = None) -> None:
        self.n, self.zero, self.modulus = n, zero, mpz(n) ** 2
        self._key, self._noise = PaillierPublicKey(n), noise or Randomizer(zero, n)

    def encrypt(self, plaintext: int) -> mpz:
        return self._key.raw_encrypt(plaintext % self.n, r_value=1) * self._noise.draw() % self.modulus


class Paillier(Scheme):
    max_rows = 512  # so that the peer never waits long for a message
    opening = Cost(5, 3 * CIPHERTEXT_BYTES)  # mostly the four tables of noise

    def __init__(self) -> None:
        public, self._secret = generate_paillier_keypair(n_length=KEY_BITS)
        self._ours = PublicKey(public.n, public.raw_encrypt(0))

    def public_keys(self) -> Fields:
        return {"n": self._ours.n.to_bytes(KEY_BITS // 8), "zero": _write([self._ours.zero])}

    def meet(self, keys: Message) -> None:
        n = int.from_bytes(keys.blob("n", KEY_BITS // 8))
        if n.bit_length() != KEY_BITS or n % 2 == 0:
            raise keys.malformed("n", f"an odd number of {KEY_BITS:,} bits")
        [[zero]] = _read(keys, "zero", n, 1, 1)
        if zero * zero % n == 1:  # its powers would hide nothing
            raise keys.malformed("zero", "a random encryption of zero")
        self._theirs = PublicKey(n, int(zero))

    def encrypt(self, matrix: Integers, product: Product) -> Fields:
        slots = Slots(product)
        plaintexts = (plaintext for row in signed(matrix).tolist() for plaintext in slots.pack(row))
        return {"ciphertexts": _write(map(self._ours.encrypt, plaintexts))}

    def load(self, message: Message, product: Product) -> list[list[mpz]]:
        return _read(message, "ciphertexts", self._theirs.n, product.inner, Slots(product).plaintexts)

    def multiply(self, plain: Integers, encrypted: list[list[mpz]], product: Product) -> tuple[Fields, Share]:
        slots, key = Slots(product), self._theirs
        masks = [slots.masks() for _ in range(product.rows)]
        columns = [products_of_powers(column, plain, key.modulus) for column in zip(*encrypted, strict=True)]
        # A fresh encryption of the mask also re-randomises the reply.
        replies = (
            column[row] * key.encrypt(mask) % key.modulus
            for row in range(product.rows)
            for column, mask in zip(columns, slots.pack(masks[row]), strict=True)
        )
        return {"replies": _write(replies)}, -np.array(masks, object)

    def decrypt(self, message: Message, product: Product) -> Share:
        slots = Slots(product)
        rows = _read(message, "replies", self._ours.n, product.rows, slots.plaintexts)
        return np.array([slots.unpack(self._secret.raw_decrypt(int(reply)) for reply in row) for row in rows], object)

    @classmethod
    def encrypting_cost(cls, product: Product) -> Cost:
        ciphertexts = product.inner * Slots(product).plaintexts
        return Cost(ciphertexts * NOISE, ciphertexts * CIPHERTEXT_BYTES)

    @classmethod
    def multiplying_cost(cls, product: Product) -> Cost:
        across = Slots(product).plaintexts
        powers = product.inner * multiplications(product.rows) * MULTIPLICATION
        return Cost(across * (powers + product.rows * (NOISE + DECRYPTION)), across * product.rows * CIPHERTEXT_BYTES)


def _write(ciphertexts: Iterable[int | mpz]) -> bytes:
    return b"".join(ciphertext.to_bytes(CIPHERTEXT_BYTES) for ciphertext in ciphertexts)


def _read(message: Message, name: str, n: int, rows: int, across: int) -> list[list[mpz]]:
    data, modulus = message.blob(name, rows * across * CIPHERTEXT_BYTES), n * n
    found = [mpz.from_bytes(data[start : start + CIPHERTEXT_BYTES]) for start in range(0, len(data), CIPHERTEXT_BYTES)]
    if any(ciphertext >= modulus or gcd(ciphertext, n) != 1 for ciphertext in found):
        raise message.malformed(name, "made of ciphertexts under the agreed key")
    return [found[start : start + across] for start in range(0, len(found), across)]
