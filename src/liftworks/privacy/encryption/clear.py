"""`none`: the same messages and arithmetic with nothing encrypted. Each party can read the other's numbers."""

import numpy as np

from liftworks.privacy.encryption import randomness
from liftworks.privacy.encryption.fixed_point import Integers
from liftworks.privacy.encryption.scheme import Cost, Fields, Product, Scheme, Share
from liftworks.privacy.messages import Message


class Plaintext(Scheme):
    def public_keys(self) -> Fields:
        return {}

    def meet(self, keys: Message) -> None:
        pass

    def encrypt(self, matrix: Integers, product: Product) -> Fields:
        return {"matrix": np.ascontiguousarray(matrix)}

    def load(self, message: Message, product: Product) -> Integers:
        return message.array("matrix", np.int64, product.inner, product.columns)

    def multiply(self, plain: Integers, encrypted: Integers, product: Product) -> tuple[Fields, Share]:
        # The mask hides nothing here, but steps round without bias only when their shares are random.
        mask = randomness.below(1 << 62, product.rows, product.columns)
        return {"share": plain @ encrypted - mask}, mask

    def decrypt(self, message: Message, product: Product) -> Share:
        return message.array("share", np.int64, product.rows, product.columns)

    @classmethod
    def encrypting_cost(cls, product: Product) -> Cost:
        return Cost(0, 8 * product.inner * product.columns)

    @classmethod
    def multiplying_cost(cls, product: Product) -> Cost:
        entries = product.rows * product.columns
        return Cost(entries * (20e-9 + 0.7e-9 * product.inner), 8 * entries)
