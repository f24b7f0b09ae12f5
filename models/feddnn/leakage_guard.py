"""The advertiser's guard on its features: it attacks what it is about to send, and sets the noise by the result.

A user's embedding leaves once in each epoch, and once more from the finished network, which is also what every
prediction gives. All of these share their lasting noise, so averaging cannot remove it. Those of training have fresh
noise besides, or their differences would be exact.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from liftworks.errors import SharedError
from liftworks.models.feddnn.config import SharedConfig
from liftworks.models.feddnn.features import Encoder, Floats
from liftworks.models.feddnn.halves import AdvertiserHalf
from liftworks.models.feddnn.perturbation import clipped, noise_levels
from liftworks.models.feddnn.reconstruction_attack import ReconstructionAttack, ReconstructionScore

MARGIN = 0.94  # of the limit, for the audit's own error
FRESH = 2.0  # training's fresh noise, over the lasting noise
PROBE, UNSEEN = 256, 0.25  # users by whom a move is measured, and the share of the fresh noise in which it is lost
MIN_TO_JUDGE = 2000  # users, for a table to say more of the leakage than the training's did

RENEW = "Between two parties, renew the contract: run `liftworks job propose` on its program, and both sign."

Look = tuple[Floats, float]  # clipped outputs, and the strength of their lasting noise


class LeakageGuard(nn.Module):
    """Remembers what a sample of the users was sent as. All state is in buffers, so that checkpoints carry it."""

    sent: Tensor  # (epochs, users, width): each epoch's last audited outputs, before noise
    rungs: Tensor  # each epoch's place on the ladder of noise, or -1 before it

    def __init__(self, encoder: Encoder, sample: Floats, terms: SharedConfig, width: int) -> None:
        super().__init__()
        self.sample, self.limit, self.attack = (
            torch.from_numpy(sample),
            terms.max_leakage,
            ReconstructionAttack(encoder, sample),
        )
        self.ladder = noise_levels(terms.embedding_noise)[: None if terms.adapt_noise and self.limit < 1 else 1]
        self.register_buffer("sent", torch.zeros(terms.epochs, len(sample), width))
        self.register_buffer("rungs", torch.full((terms.epochs,), -1))

    @torch.no_grad()
    def noise_in(self, epoch: int, network: nn.Module) -> list[float]:
        """The rungs for the next batch. The network is audited again whenever it has moved by enough to show."""
        rung = int(self.rungs[epoch])
        moved = (clipped(network(self.sample[:PROBE])) - self.sent[epoch, :PROBE]).square().mean().sqrt()
        if rung < 0 or moved > UNSEEN * FRESH * self.ladder[rung]:
            self.sent[epoch] = clipped(network(self.sample))
            self.rungs[epoch] = self._choose(self.sent[epoch].numpy(), epoch, max(rung, 0))[0] if self.limit < 1 else 0
        return self.ladder[: self.rungs[epoch] + 1]

    @torch.no_grad()
    def last_noise(self, epochs: int, network: nn.Module) -> tuple[list[float], ReconstructionScore]:
        """The rungs for the finished network, and what the whole training then gives away."""
        rung, rebuilt = self._choose(clipped(network(self.sample)).numpy(), epochs, 0)
        return self.ladder[: rung + 1], rebuilt

    def _choose(self, outputs: Floats, epoch: int, least: int) -> tuple[int, ReconstructionScore]:
        """The lowest rung from `least` on at which these outputs and the earlier epochs' stay within the limit."""
        past = [(self.sent[each].numpy(), self.ladder[self.rungs[each]]) for each in range(epoch)]

        @cache
        def rebuilt(rung: int) -> ReconstructionScore:
            return self.attack.on(_as_seen(self.attack.users, [*past, (outputs, self.ladder[rung])]))

        def is_enough(rung: int) -> bool:
            return rebuilt(rung).mean <= MARGIN * self.limit

        rungs = range(len(self.ladder))
        rung = least if is_enough(least) else bisect_left(rungs, True, least, rungs[-1], key=is_enough)
        if rebuilt(rung).mean > self.limit:
            raise SharedError(
                f"With a cut of {outputs.shape[1]} and noise of {self.ladder[rung]:.2g}, the publisher could "
                f"rebuild more of the advertiser's features than the {self.limit:.0%} that it allows. Train with the "
                f"default settings, or with a higher --max-leakage. {RENEW}"
            )
        return rung, rebuilt(rung)


@torch.no_grad()
def within_limit(half: AdvertiserHalf, sample: Floats, limit: float) -> AdvertiserHalf:
    """For a prediction: the half, with more noise if this sample of the table needs it. Refuses one that leaks more."""
    rebuilt = half.rebuilt
    if limit < 1 and (rebuilt is None or len(sample) >= MIN_TO_JUDGE):
        attack, outputs = (
            ReconstructionAttack(half.encoder, sample),
            clipped(half.bottom(torch.from_numpy(sample))).numpy(),
        )

        def found(strength: float) -> float:
            return attack.on(_as_seen(attack.users, [(outputs, strength)])).mean

        if rebuilt is None:
            rebuilt = found(half.noise[-1])
        elif rebuilt <= limit < found(half.noise[-1]):
            rungs = noise_levels(half.noise[0])
            enough = bisect_left(rungs, True, len(half.noise), key=lambda strength: found(strength) <= limit)
            return replace(half, noise=rungs[: enough + 1])
    if rebuilt is not None and rebuilt > limit:
        raise SharedError(
            f"With this model, the publisher could rebuild more of the advertiser's features than the {limit:.0%} that "
            f"it allows. Train the model again, or allow more with --max-leakage. {RENEW}"
        )
    return half


def _as_seen(users: np.ndarray, looks: Sequence[Look]) -> list[Floats]:
    """What the publisher would have of these users, if the last look were the finished network's.

    The noise is made up, and is from the same draws in each call, so that more of it reliably gives less.
    """
    shape = len(users), looks[-1][0].shape[1]
    draws = np.random.default_rng(0).normal(size=(2, len(looks), *shape)) * math.sqrt(shape[1])
    seen, lasting, below = {}, np.zeros(shape), 0.0
    for draw, place in zip(draws[0], np.argsort([strength for _, strength in looks]), strict=True):
        outputs, strength = looks[place]
        lasting, below = lasting + math.sqrt(strength**2 - below**2) * draw, strength
        seen[place] = outputs[users] + lasting + (place < len(looks) - 1) * FRESH * strength * draws[1, place]
    return [seen[place] for place in range(len(looks))]
