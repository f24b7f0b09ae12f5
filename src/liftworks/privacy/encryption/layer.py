"""The two halves of the interactive layer. Each method is a role, played against the peer's of the same name.

Rows may be of any number and scale. Results are float64, and right to about a millionth of the longest row's length
while W's rows and columns have lengths near 1. Nothing is clipped. `OutOfRangeError` is raised:

- for NaN, infinity or entries past 1e30;
- when the learning rate times the lengths of the longest a and the longest d is over 256, and perhaps from 64;
- once a product shows that W has a row or column longer than `MAX_NORM`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from liftworks.privacy.encryption.fixed_point import Reals, Rows, checked, scaled
from liftworks.privacy.encryption.half import LayerHalf
from liftworks.privacy.encryption.scheme import Share
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Role

MAX_BATCH = 1 << 40  # memory is taken only as rows arrive, so this is no more than a check of the message


class PublisherLayer(LayerHalf):
    """The half that learns a W, and supplies the loss's gradient d with respect to it. Made by `open`."""

    _peer = ADVERTISER
    _last: tuple[int, list[int]] | None = None  # the last forward pass's rows, and the exponent of each run

    def forward(self) -> Role[Reals]:
        """a W, for as many rows as the advertiser gives."""
        rows = (yield self._receive("forward")).integer("rows", 0, MAX_BATCH)
        outputs, exponents = [np.empty((0, self._settings.outputs))], []
        for run in self._runs(rows):
            product = self._settings.forward(run.stop - run.start)
            yield from self._offer(self._share, product, run)
            output, exponent = yield from self._read(product)
            outputs.append(output)
            exponents.append(exponent)
        self._last = rows, exponents
        return np.concatenate(outputs)

    def backward(self, d: ArrayLike, learning_rate: float) -> Role[None]:
        """Give the advertiser d WT, and then take the step W -= learning_rate * aT d, for the last forward pass's a."""
        if self._last is None:
            raise RuntimeError("Each backward pass needs a forward pass before it.")
        (rows, exponents), d = self._last, checked("gradients", d, self._settings.outputs)
        if len(d) != rows:
            raise ValueError(f"There are {len(d):,} rows of gradients for a forward pass of {rows:,}.")
        if not math.isfinite(rate := float(learning_rate)):
            raise ValueError(f"The learning rate must be finite, but is {rate}.")
        self._last = None
        yield self._send("backward", {"rate": rate})
        change = np.zeros_like(self._share)
        for run, exponent in zip(self._runs(rows), exponents, strict=True):
            gradients = Rows.of(d[run])
            # The advertiser works out aT d while we work out d WT.
            yield from self._begin_step(gradients)
            yield from self._apply(gradients, self._share.T, self._settings.backward(len(gradients.values)), run)
            change -= scaled((yield from self._end_step(gradients)), rate, exponent + gradients.exponent)
        self._add(change)

    def _start(self) -> Role[None]:
        for factor in self._secret_factor(self._settings.outputs):
            yield from self._begin_step(factor)
            self._add(scaled((yield from self._end_step(factor)), rate=1, exponent=0))

    def _begin_step(self, d: Rows) -> Role[None]:
        yield self._send("gradients", self._scheme.encrypt(d.values, self._settings.step(len(d.values))))

    def _end_step(self, d: Rows) -> Role[Share]:
        share = self._scheme.decrypt((yield self._receive("step")), self._settings.step(len(d.values)))
        return (yield from self._scheme.lift(share, self._peer))


class AdvertiserLayer(LayerHalf):
    """The half that supplies the embeddings a, and learns the loss's gradient with respect to them. Made by `open`."""

    _peer = PUBLISHER
    _last: Reals | None = None  # the last forward pass's a

    def forward(self, a: ArrayLike) -> Role[None]:
        """Give the publisher a W. A copy of `a` is kept until the next pass."""
        a = checked("embeddings", a, self._settings.inputs)
        yield self._send("forward", {"rows": len(a)})
        for run in self._runs(len(a)):
            yield from self._apply(Rows.of(a[run]), self._share, self._settings.forward(run.stop - run.start), run)
        self._last = a

    def backward(self) -> Role[Reals]:
        """d WT, with W as it was in the last forward pass. W then takes its step, at the publisher's learning rate."""
        if self._last is None:
            raise RuntimeError("Each backward pass needs a forward pass before it.")
        a, self._last = self._last, None
        runs = list(self._runs(len(a)))
        if runs:  # before waiting, so that we encrypt while the publisher is still finding d
            yield from self._offer(self._share.T, self._settings.backward(runs[0].stop), runs[0])
        rate = (yield self._receive("backward")).number("rate")
        gradients, change = np.empty_like(a), np.zeros_like(self._share)
        for run in runs:
            embeddings, product = Rows.of(a[run]), self._settings.backward(run.stop - run.start)
            yield from self._offer(self._share.T, product, run)
            share = yield from self._multiply_step(embeddings)
            gradients[run], exponent = yield from self._read(product)
            share = yield from self._scheme.lift(share, self._peer)
            change -= scaled(share, rate, embeddings.exponent + exponent)
        self._add(change)
        return gradients

    def _start(self) -> Role[None]:
        for factor in self._secret_factor(self._settings.inputs):
            share = yield from self._multiply_step(factor)
            self._add(scaled((yield from self._scheme.lift(share, self._peer)), rate=1, exponent=0))

    def _multiply_step(self, a: Rows) -> Role[Share]:
        product = self._settings.step(len(a.values))
        gradients = self._scheme.load((yield self._receive("gradients")), product)
        reply, share = self._scheme.multiply(a.values.T, gradients, product)
        yield self._send("step", reply)
        return share
