"""What parties say to each other. A peer's message is read only through accessors that check it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from liftworks.errors import PeerError

MAX_BYTES = 64 << 20  # of one message on the wire

Value = bool | int | float | str | bytes | NDArray[Any]


@dataclass(frozen=True)
class Message:
    """Named values under a kind, such as `kkrt.corrections`. Complaints name a field, and never show its value."""

    kind: str
    fields: Mapping[str, Value] = field(default_factory=dict, repr=False)

    def flag(self, name: str) -> bool:
        if not isinstance(value := self.fields.get(name), bool):
            raise self.malformed(name, "true or false")
        return value

    def integer(self, name: str, least: int, most: int) -> int:
        value = self.fields.get(name)
        if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
            raise self.malformed(name, f"a whole number from {least:,} to {most:,}")
        return value

    def number(self, name: str) -> float:
        if not isinstance(value := self.fields.get(name), float) or not math.isfinite(value):
            raise self.malformed(name, "a finite number")
        return value

    def text(self, name: str) -> str:
        if not isinstance(value := self.fields.get(name), str):
            raise self.malformed(name, "text")
        return value

    def blob(self, name: str, length: int | None = None) -> bytes:
        if not isinstance(value := self.fields.get(name), bytes) or length not in (None, len(value)):
            raise self.malformed(name, "bytes" if length is None else f"{length:,} bytes")
        return value

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> NDArray[Any]:
        """An array, perhaps read-only, of this type and shape. None stands for any length."""
        value = self.fields.get(name)
        if not (
            isinstance(value, np.ndarray)
            and value.dtype == dtype
            and value.ndim == len(shape)
            and all(wanted in (None, found) for wanted, found in zip(shape, value.shape, strict=True))
        ):
            lengths = " by ".join("any number" if length is None else f"{length:,}" for length in shape)
            raise self.malformed(name, f"an array of {lengths} {np.dtype(dtype)}")
        return value

    def malformed(self, name: str, expected: str) -> PeerError:
        return PeerError(f"The peer sent a malformed {self.kind!r} message: its {name!r} is not {expected}.")
