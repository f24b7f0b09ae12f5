"""What both parties must agree on: the encryption and the layer's shape."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from liftworks.errors import InputError
from liftworks.privacy.encryption.fixed_point import RING_BITS, ROW_BITS
from liftworks.privacy.encryption.scheme import Product, Scheme

Encryption = Literal["seal", "paillier", "none"]
ENCRYPTIONS: tuple[Encryption, ...] = get_args(Encryption)

# These three keep every message near half of the largest that a link carries, or under it.
MAX_WIDTH = 1024
MAX_WEIGHTS = 1 << 17
MAX_RUN_ENTRIES = 1 << 18


@dataclass(frozen=True)
class LayerSettings:
    encryption: str
    inputs: int
    outputs: int

    def __post_init__(self) -> None:
        if self.encryption not in ENCRYPTIONS:
            raise InputError(f"There is no encryption {self.encryption!r}. Choose from {', '.join(ENCRYPTIONS)}.")
        widths = self.inputs, self.outputs
        if min(widths) < 1 or max(widths) > MAX_WIDTH or self.inputs * self.outputs > MAX_WEIGHTS:
            raise InputError(
                f"The interactive layer cannot be {self.inputs:,} by {self.outputs:,}. Give it 1 to {MAX_WIDTH:,} "
                f"inputs and outputs, and at most {MAX_WEIGHTS:,} weights."
            )

    @property
    def scheme(self) -> type[Scheme]:
        # Imported here, so that a run loads only the library that it uses.
        if self.encryption == "seal":
            from liftworks.privacy.encryption.seal import Seal

            return Seal
        if self.encryption == "paillier":
            from liftworks.privacy.encryption.paillier import Paillier

            return Paillier
        from liftworks.privacy.encryption.clear import Plaintext

        return Plaintext

    @property
    def run_rows(self) -> int:
        """How many rows go through the protocol at once."""
        return min(self.scheme.max_rows, MAX_RUN_ENTRIES // max(self.inputs, self.outputs))

    def forward(self, rows: int) -> Product:
        """a times the publisher's share of W."""
        return Product(rows, self.inputs, self.outputs, _share_product_bits(self.inputs))

    def backward(self, rows: int) -> Product:
        """d times the advertiser's share of WT."""
        return Product(rows, self.outputs, self.inputs, _share_product_bits(self.outputs))

    def step(self, rows: int) -> Product:
        """aT times d."""
        return Product(self.inputs, rows, self.outputs, 2 * ROW_BITS + (rows - 1).bit_length())


def _share_product_bits(width: int) -> int:
    """By Cauchy and Schwarz. A share's entries are within half the ring, which leaves a bit for the row's rounding."""
    return ROW_BITS + RING_BITS + math.ceil(math.log2(width) / 2)
