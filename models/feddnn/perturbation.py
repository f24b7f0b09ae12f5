"""What each party adds to hide its secret. Encryption hides W, but neither the embeddings nor the labels."""

import hashlib
import math
import os
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, log_ndtr, ndtr, ndtri
from torch import Tensor, nn

from liftworks.models.feddnn.config import Config
from liftworks.models.feddnn.features import Floats
from liftworks.tables.digest import Digests

DELTA = 1e-5
MIN_NOISE_LEVEL, NOISE_LEVEL_RATIO, MAX_NOISE = 0.02, 1.05, 10
SAFE_EPOCHS = 6  # for which the default gradient noise holds the attack on a whole run under an AUC of 0.70
ACROSS = 1 / 16  # the gradient's noise in each coordinate, as a share of that along the gap between the classes
MAX_ACROSS = 0.4  # a gradient's length across that gap, as a share of the gap's


def secret_normal(*shape: int) -> Tensor:
    """From the operating system's generator. Whoever could repeat the noise could take it off again."""
    return _normal(os.urandom(8 * math.prod(shape))).reshape(shape)


def noise_levels(least: float) -> list[float]:
    """The strengths that lasting noise can have."""
    start = max(least, MIN_NOISE_LEVEL)
    return [
        least,
        *(
            start * NOISE_LEVEL_RATIO**step
            for step in range(1, math.ceil(math.log(MAX_NOISE / start, NOISE_LEVEL_RATIO)) + 1)
        ),
    ]


def lasting_noise(key: bytes, users: Digests, rows: Floats, width: int, rungs: Sequence[float]) -> Tensor:
    """Noise of the last rung's strength, which is always the same for a user with the same features.

    It is that of the rung below plus an independent part, so that it tells nothing new. Were it one draw at two
    strengths, the difference would give the draw away.
    """
    # NaN has many spellings, and must not change the noise by them.
    names = (user + row.tobytes() for user, row in zip(users.tolist(), np.nan_to_num(rows, nan=1e30), strict=True))
    drawn = _normal(b"".join(hashlib.shake_256(key + name).digest(8 * width * len(rungs)) for name in names))
    steps = torch.tensor(np.sqrt(np.diff(np.square(rungs), prepend=0)), dtype=torch.float32)
    return (drawn.reshape(-1, len(rungs), width) * steps[:, None]).sum(1)


def _normal(data: bytes) -> Tensor:
    uniform = ((np.frombuffer(data, np.uint64) >> 12) + 0.5) / 2**52
    return torch.from_numpy(ndtri(uniform)).float()


def perturbed(embeddings: Tensor, noise: Tensor) -> Tensor:
    """The Gaussian mechanism. The noise's strength is a share of the clipped length."""
    return clipped(embeddings) + math.sqrt(embeddings.shape[1]) * noise


def clipped(embeddings: Tensor) -> Tensor:
    """To the length of a row of ones."""
    return _clipped(embeddings, math.sqrt(embeddings.shape[1]))


def randomised_response(clicked: NDArray[np.bool_], epsilon: float, seed: bytes) -> NDArray[np.bool_]:
    """Labels, each flipped by chance. All that is made from these alone has `epsilon` of privacy for each label.

    `seed` is secret. It gives the same flips again, so that a second training on the same table spends no more.
    """
    draws = np.frombuffer(hashlib.shake_256(seed).digest(4 * len(clicked)), np.uint32)
    return clicked ^ (draws < int(2**32 * expit(-epsilon)))


def _clipped(rows: Tensor, longest: Tensor | float) -> Tensor:
    return rows / (rows.norm(dim=1, keepdim=True) / longest).clamp(min=1)


def epsilon(strength: float, releases: float = 1) -> float:
    """The differential privacy, at DELTA, of releasing one user's embedding so many times, whatever their features.

    Two clipped embeddings differ by at most twice the clipped length. Gaussian mechanisms compose exactly, and the
    profile is that of Balle and Wang (2018). It takes the network as given: training it is not private.
    """
    if strength == 0:
        return math.inf
    mu = 2 / strength * math.sqrt(releases)

    def excess(value: float) -> float:
        return ndtr(mu / 2 - value / mu) - math.exp(min(0, value + log_ndtr(-mu / 2 - value / mu))) - DELTA

    return float(brentq(excess, 0, mu * mu / 2 + 10 * mu))


class GradientNoise(nn.Module):
    """Hides labels in d. Clicked and unclicked rows' gradients point opposite ways, so most noise goes along that gap.

    What lies across the gap is clipped, or the rarer class would stand out there from the weaker noise.
    Averaging over epochs wears noise down, so training that may go on past SAFE_EPOCHS in all gets more.
    """

    gap: Tensor

    def __init__(self, config: Config, click_rate: float, width: int) -> None:
        super().__init__()
        wanted = config.gradient_noise * math.sqrt(max(1, config.repeats * config.epochs / SAFE_EPOCHS))
        # Flipped labels bring the true classes closer, and are noise themselves. Only the rest need be added.
        flipped = expit(-config.label_epsilon)
        self.strength = math.sqrt(max(0, (wanted * (1 - 2 * flipped)) ** 2 - flipped * (1 - flipped)))
        self.click_rate = click_rate
        self.register_buffer("gap", torch.zeros(width))

    def forward(self, d: Tensor, clicked: Tensor) -> Tensor:
        gap = self._follow(d, clicked)
        if not self.strength:
            return d
        length = gap.norm().clamp(min=1e-12)
        along = (d @ gap / length**2)[:, None] * gap
        across = _clipped(d - along, MAX_ACROSS * length)
        noise = secret_normal(len(d), 1) * gap + ACROSS * length * secret_normal(*d.shape)
        return along + across + self.strength * noise

    def _follow(self, d: Tensor, clicked: Tensor) -> Tensor:
        """A running estimate of the clicked rows' mean less the others', since a batch may hold only one class."""
        if rarer := int(min(clicked.sum(), (~clicked).sum())):
            self.gap.lerp_(class_gap(d, clicked), rarer / (rarer + 2) if self.gap.any() else 1.0)
        elif not self.gap.any():  # a gradient is the gap times the row's residual
            return d.mean(0) / (clicked.float().mean() - self.click_rate)
        return self.gap


def class_gap(d: Tensor, clicked: Tensor) -> Tensor:
    return d[clicked].mean(0) - d[~clicked].mean(0)
