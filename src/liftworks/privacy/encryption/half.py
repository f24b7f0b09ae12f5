"""What the two halves of the layer do alike: open, and multiply by W from either side."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np

from liftworks.errors import InputError, PeerError
from liftworks.privacy.encryption import fixed_point, randomness
from liftworks.privacy.encryption.fixed_point import MAX_EXPONENT, Integers, Reals, Rows
from liftworks.privacy.encryption.scheme import Fields, Product
from liftworks.privacy.encryption.settings import LayerSettings
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import Receive, Role, Send

PROTOCOL = 1  # covers the messages, the encryptions' parameters and the choice of blocks


class LayerHalf(ABC):
    """One party's half of the layer. After an error in any of its roles, open a new one."""

    _peer: ClassVar[str]

    def __init__(self, settings: LayerSettings, share: Integers) -> None:
        self._settings, self._share, self._scheme = settings, share, settings.scheme()
        # A share is encrypted once for as long as W stands still, as it does in prediction.
        self._sent_layout: Hashable = None
        self._held_layout: Hashable = None
        self._held: Any = None

    @classmethod
    def open(cls, encryption: str, inputs: int = 64, outputs: int = 64, share: Integers | None = None) -> Role[Self]:
        """Exchange fresh keys with the peer, which must open its half with the same settings.

        With no `share`, W starts as a random orthogonal matrix that neither party knows. A stored share works under
        any encryption, but only with the peer's share from the same step.
        """
        settings = LayerSettings(encryption, inputs, outputs)
        start = np.zeros((inputs, outputs), np.int64) if share is None else _checked_share(share, settings)
        terms = {"protocol": PROTOCOL, **asdict(settings), "share": "new" if share is None else "stored"}
        yield Send(cls._peer, Message("layer.terms", {name: str(value) for name, value in terms.items()}))
        theirs = yield Receive(cls._peer, "layer.terms")
        if differences := [
            f"{name} is {value} here and {theirs.text(name)[:20]!r} there"
            for name, value in terms.items()
            if theirs.text(name) != str(value)
        ]:
            raise PeerError(f"The {cls._peer}'s interactive layer is not like ours: {'; '.join(differences)}.")
        half = cls(settings, start)
        yield half._send("keys", half._scheme.public_keys())
        half._scheme.meet((yield half._receive("keys")))
        if share is None:
            yield from half._start()
        return half

    @property
    def share(self) -> Integers:
        """A copy of this party's share of W, as int64, `inputs` by `outputs`. Store it exactly, and never as floats."""
        return self._share.copy()

    @abstractmethod
    def _start(self) -> Role[None]:
        """Make W the product of the two parties' secret factors, which is independent of either one."""

    def _secret_factor(self, width: int) -> Iterator[Rows]:
        factor = randomness.orthonormal(max(self._share.shape), width)
        return (Rows.of(factor[run], exponent=0) for run in self._runs(len(factor)))

    def _runs(self, rows: int) -> Iterator[slice]:
        most = self._settings.run_rows
        return (slice(start, min(start + most, rows)) for start in range(0, rows, most))

    def _add(self, change: Integers) -> None:
        self._share = fixed_point.residues(self._share + change)
        self._sent_layout = self._held_layout = self._held = None

    def _offer(self, share: Integers, product: Product, run: slice) -> Role[None]:
        """Send our share under our key, unless the peer holds it already."""
        if (layout := self._scheme.layout(product)) != self._sent_layout:
            yield self._send("weights", self._scheme.encrypt(share, product))
            self._sent_layout = layout
        elif run.start:
            yield self._send("ready", {})  # so that the peer never runs far ahead

    def _apply(self, rows: Rows, share: Integers, product: Product, run: slice) -> Role[None]:
        """Multiply our rows by both shares, for the peer alone to read."""
        if (layout := self._scheme.layout(product)) != self._held_layout:
            self._held = self._scheme.load((yield self._receive("weights")), product)
            self._held_layout = layout
        elif run.start:
            yield self._receive("ready")
        reply, ours = self._scheme.multiply(rows.values, self._held, product)
        released = fixed_point.release(fixed_point.residues(ours) + rows.values @ share)
        yield self._send("product", {**reply, "released": released, "exponent": rows.exponent})

    def _read(self, product: Product) -> Role[tuple[Reals, int]]:
        """The peer's rows times W, and those rows' exponent."""
        message = yield self._receive("product")
        exponent = message.integer("exponent", -MAX_EXPONENT, MAX_EXPONENT)
        released = message.array("released", np.uint32, product.rows, product.columns)
        ours = fixed_point.residues(self._scheme.decrypt(message, product))
        return fixed_point.reveal(ours, released, exponent), exponent

    def _send(self, kind: str, fields: Fields) -> Send:
        return Send(self._peer, Message(f"layer.{kind}", fields))

    def _receive(self, kind: str) -> Receive:
        return Receive(self._peer, f"layer.{kind}")


def _checked_share(share: Integers, settings: LayerSettings) -> Integers:
    share = np.array(share)
    if share.dtype != np.int64 or share.shape != (settings.inputs, settings.outputs):
        raise InputError(
            f"The stored share of the interactive layer is {share.dtype} of shape {share.shape}, where "
            f"{settings.inputs} by {settings.outputs} int64 is needed. Use the model's own shape, or train it again."
        )
    return fixed_point.residues(share)
