"""What the layer needs of an encryption: shares of the product of one party's matrix and the other's."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftworks.privacy.encryption.fixed_point import MAX_ROWS, Integers
from liftworks.privacy.messages import Message, Value
from liftworks.privacy.roles import Role

Fields = dict[str, Value]
Share = NDArray[Any]  # int64 or Python's integers. A product's two shares add up to it, at least modulo the ring


class Cost(NamedTuple):
    """Both parties together: CPU seconds on a current server core, and bytes sent in either direction."""

    seconds: float
    bytes: int


class Product(NamedTuple):
    """A plain matrix, `rows` by `inner`, times an encrypted one, `inner` by `columns`.

    Plain entries are at most 2^ROW_BITS in size. The product's are at most 2^bits, if each encrypted entry is taken
    as its residue nearest to zero.
    """

    rows: int
    inner: int
    columns: int
    bits: int


class Scheme(ABC):
    """One party's fresh keys. A product takes four calls, the middle two by the peer:

    encrypt -> load -> multiply -> decrypt
    """

    max_rows: ClassVar[int] = MAX_ROWS  # in one exchange of messages
    opening: ClassVar[Cost] = Cost(0, 0)  # of making and exchanging keys

    @abstractmethod
    def public_keys(self) -> Fields: ...

    @abstractmethod
    def meet(self, keys: Message) -> None:
        """Take the peer's public keys."""

    @abstractmethod
    def encrypt(self, matrix: Integers, product: Product) -> Fields:
        """Our matrix under our key."""

    @abstractmethod
    def load(self, message: Message, product: Product) -> Any:
        """The peer's encrypted matrix, checked, and ready for any products of the same layout."""

    @abstractmethod
    def multiply(self, plain: Integers, encrypted: Any, product: Product) -> tuple[Fields, Share]:
        """The peer's share of the product, under its key, and our own share."""

    @abstractmethod
    def decrypt(self, message: Message, product: Product) -> Share:
        """Our share of the product, from the peer's reply."""

    def lift(self, share: Share, peer: str) -> Role[NDArray[np.object_]]:
        """Our share of a product under 2^57, such that the two add up to it with no modulus. Both parties call it."""
        yield from ()
        return share.astype(object)

    @classmethod
    def layout(cls, product: Product) -> Hashable:
        """Products with equal layouts can use the same encrypted matrix."""
        return product.inner, product.columns, product.bits

    @classmethod
    @abstractmethod
    def encrypting_cost(cls, product: Product) -> Cost:
        """Of `encrypt` and `load`."""

    @classmethod
    @abstractmethod
    def multiplying_cost(cls, product: Product) -> Cost:
        """Of `multiply` and `decrypt`."""

    @classmethod
    def lifting_cost(cls, weights: int) -> Cost:
        return Cost(0, 0)
