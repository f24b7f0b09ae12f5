"""`seal`: BFV with whole blocks of a matrix in each polynomial."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import tenseal.sealapi as seal
from numpy.typing import NDArray

from liftworks.privacy.encryption.fixed_point import RING_BITS, Integers, residues
from liftworks.privacy.encryption.scheme import Cost, Fields, Product, Scheme, Share
from liftworks.privacy.encryption.seal_blocks import choose
from liftworks.privacy.encryption.seal_files import DEGREE, scratch
from liftworks.privacy.encryption.seal_keys import POLYNOMIAL_BYTES, Keys
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, Receive, Role, Send

BIT_MODULUS = seal.PlainModulus.Batching(DEGREE, 58)  # a prime under which plaintexts multiply slot by slot


class Seal(Scheme):
    opening = Cost(0.12, 28 * POLYNOMIAL_BYTES)

    def __init__(self) -> None:
        self._matrices = Keys("matrices", seal.Modulus(1 << RING_BITS), primes=2)
        self._bits = Keys("bits", BIT_MODULUS, primes=3)
        self._slots = seal.BatchEncoder(self._bits.context)

    def public_keys(self) -> Fields:
        fields: Fields = {}
        for keys in (self._matrices, self._bits):
            with scratch(keys.context) as file:
                fields |= keys.public_key(file)
        return fields

    def meet(self, keys: Message) -> None:
        for ours in (self._matrices, self._bits):
            with scratch(ours.context) as file:
                ours.meet(file, keys)

    def encrypt(self, matrix: Integers, product: Product) -> Fields:
        with scratch(self._matrices.context) as file:
            return self._matrices.encrypt(file, map(file.plaintext, choose(product).pack_encrypted(residues(matrix))))

    def load(self, message: Message, product: Product) -> list[list[Any]]:
        _, along, across = choose(product).counts
        with scratch(self._matrices.context) as file:
            ciphertexts = self._matrices.load(file, message, along * across)
        return [ciphertexts[start : start + across] for start in range(0, len(ciphertexts), across)]

    def multiply(self, plain: Integers, encrypted: list[list[Any]], product: Product) -> tuple[Fields, Share]:
        blocks, replies, masks = choose(product), [], []
        with scratch(self._matrices.context) as file:
            for row in blocks.pack_plain(residues(plain)):
                for total in self._matrices.products(map(file.plaintext, row), encrypted):
                    reply, mask = self._matrices.reply(file, total)
                    replies.append(reply)
                    masks.append(file.coefficients(mask))
        return {"replies": np.stack(replies)}, -blocks.unpack(np.stack(masks))

    def decrypt(self, message: Message, product: Product) -> Share:
        blocks = choose(product)
        with scratch(self._matrices.context) as file:
            plaintexts = self._matrices.decrypt(file, message, blocks.replies)
            return blocks.unpack(np.stack([file.coefficients(plaintext) for plaintext in plaintexts]))

    def lift(self, share: Share, peer: str) -> Role[NDArray[np.object_]]:
        """Take away the modulus wherever the two shares' sum wraps round it, with neither party learning where.

        An offset puts the product in the ring's lower half. The sum then wraps just when either share has its top bit
        set, which is `ours + theirs - ours * theirs`. The last term takes one more encrypted product.
        """
        is_publisher = peer == ADVERTISER
        offset = 1 << RING_BITS - 2 if is_publisher else 0
        share = residues(share + offset)
        top = share >> RING_BITS - 1
        both = yield from (self._ask_both if is_publisher else self._answer_both)(top.ravel(), peer)
        return (share - offset).astype(object) - ((top - both.reshape(top.shape)).astype(object) << RING_BITS)

    def _ask_both(self, bits: Integers, peer: str) -> Role[Integers]:
        """Our share, over the integers, of our bits times the peer's."""
        plaintexts = self._encode(bits)
        with scratch(self._bits.context) as file:
            question = self._bits.encrypt(file, plaintexts)
        yield Send(peer, Message("layer.bits", question))
        answer = yield Receive(peer, "layer.wraps")
        with scratch(self._bits.context) as file:
            return self._decode(self._bits.decrypt(file, answer, len(plaintexts)))[: len(bits)]

    def _answer_both(self, bits: Integers, peer: str) -> Role[Integers]:
        question = yield Receive(peer, "layer.bits")
        plaintexts = self._encode(bits)
        with scratch(self._bits.context) as file:
            pairs = zip(plaintexts, self._bits.load(file, question, len(plaintexts)), strict=True)
            totals = (self._bits.products([ours], [[theirs]])[0] for ours, theirs in pairs)
            replies, masks = zip(*(self._bits.reply(file, total) for total in totals), strict=True)
        yield Send(peer, Message("layer.wraps", {"replies": np.stack(replies)}))
        # A bit plus its mask reaches the modulus less than once in 2^57 times, so these are shares with no modulus.
        return -self._decode(masks)[: len(bits)]

    def _encode(self, bits: Integers) -> list[Any]:
        plaintexts = []
        for start in range(0, len(bits), DEGREE):
            plaintexts.append(seal.Plaintext())
            self._slots.encode(bits[start : start + DEGREE].tolist(), plaintexts[-1])
        return plaintexts

    def _decode(self, plaintexts: Iterable[Any]) -> Integers:
        return np.array([self._slots.decode_uint64(plaintext) for plaintext in plaintexts], np.int64).ravel()

    @classmethod
    def layout(cls, product: Product) -> Hashable:
        blocks = choose(product)
        return super().layout(product), blocks.inner, blocks.columns

    @classmethod
    def encrypting_cost(cls, product: Product) -> Cost:
        return choose(product).encrypting_cost

    @classmethod
    def multiplying_cost(cls, product: Product) -> Cost:
        return choose(product).multiplying_cost

    @classmethod
    def lifting_cost(cls, weights: int) -> Cost:
        ciphertexts = math.ceil(weights / DEGREE)
        return Cost(0.025 * ciphertexts, 7 * POLYNOMIAL_BYTES * ciphertexts)
