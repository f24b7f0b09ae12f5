"""What each party adds to hide its secret. Encryption hides W, but neither the embeddings nor the labels."""

import hashlib
import math
import os
from collections.abc import Iterable

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr, ndtri
from torch import Tensor, nn

from liftworks.models.feddnn.config import Config

DELTA = 1e-5
SAFE_EPOCHS = 6  # for which the default gradient noise holds the attack on a whole run under an AUC of 0.70
ACROSS = 1 / 16  # the gradient's noise in each coordinate, as a share of that along the gap between the classes
MOST_ACROSS = 0.4  # a gradient's length across that gap, as a share of the gap's


def secret_normal(*shape: int) -> Tensor:
    """From the operating system's generator. Whoever could repeat the noise could take it off again."""
    return _normal(os.urandom(8 * math.prod(shape))).reshape(shape)


def keyed_normal(key: bytes, names: Iterable[bytes], width: int) -> Tensor:
    """A row of noise for each name, which is always the same, so that asking again teaches nothing more."""
    return _normal(b"".join(hashlib.shake_256(key + name).digest(8 * width) for name in names)).reshape(-1, width)


def _normal(data: bytes) -> Tensor:
    uniform = ((np.frombuffer(data, np.uint64) >> 12) + 0.5) / 2**52
    return torch.from_numpy(ndtri(uniform)).float()


def perturbed(embeddings: Tensor, strength: float, noise: Tensor) -> Tensor:
    """The Gaussian mechanism: rows are clipped to the length of a row of ones, and `strength` times that is added."""
    longest = math.sqrt(embeddings.shape[1])
    return _clipped(embeddings, longest) + strength * longest * noise


def _clipped(rows: Tensor, longest: Tensor | float) -> Tensor:
    return rows / (rows.norm(dim=1, keepdim=True) / longest).clamp(min=1)


def epsilon(strength: float, releases: int = 1) -> float:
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

    def __init__(self, config: Config, click_rate: float) -> None:
        super().__init__()
        self.strength = config.gradient_noise * math.sqrt(max(1, config.repeats * config.epochs / SAFE_EPOCHS))
        self.click_rate = click_rate
        self.register_buffer("gap", torch.zeros(config.width))

    def forward(self, d: Tensor, clicked: Tensor) -> Tensor:
        gap = self._follow(d, clicked)
        if not self.strength:
            return d
        length = gap.norm().clamp(min=1e-12)
        along = (d @ gap / length**2)[:, None] * gap
        across = _clipped(d - along, MOST_ACROSS * length)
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
