"""How well the advertiser could read labels from its gradients. The publisher attacks the d that it sent.

The advertiser sees d times a matrix that is nearly orthogonal, which changes none of these attacks. The first two are
those of Li et al. (arXiv 2102.08504). Each figure is an AUC: 0.5 is a guess, and 1 gives every label away.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from torch import Tensor, nn

from liftworks.models.feddnn.perturbation import class_gap

SAMPLE = 16_384  # rows whose whole gradients are summed over the run


class Leakage(NamedTuple):
    """The first three are means over the batches of the worst epoch."""

    norm: float  # by a gradient's length
    direction: float  # by its part along the true gap between the classes, which the attacker is given
    whitened_norm: float  # by its length once every direction has the same spread
    run_average: float  # the best of those on each row's, or each user's, gradients summed over the run

    @property
    def per_batch(self) -> float:
        return max(self[:3])


class LabelAudit(nn.Module):
    """Rows are numbered as in `clicked` and `users`. All state is in buffers, so that checkpoints carry it."""

    tallies: Tensor  # (epochs, 3 attacks and a weight)
    along: Tensor  # for each row
    sums: Tensor  # for each sampled row
    gaps: Tensor

    def __init__(self, clicked: NDArray[np.bool_], users: NDArray[np.intp], epochs: int, width: int) -> None:
        super().__init__()
        self.clicked, self.users = torch.from_numpy(clicked), users
        rng = np.random.default_rng(0)
        classes = (rng.permutation(np.flatnonzero(clicked == value)) for value in (True, False))
        self.sample = np.sort(np.concatenate([rows[: SAMPLE // 2] for rows in classes]))
        self.register_buffer("tallies", torch.zeros(epochs, 4, dtype=torch.float64))
        self.register_buffer("along", torch.zeros(len(clicked)))
        self.register_buffer("sums", torch.zeros(len(self.sample), width))
        self.register_buffer("gaps", torch.zeros(width))

    def record(self, epoch: int, rows: NDArray[np.intp], true: Tensor, sent: Tensor, running_gap: Tensor) -> None:
        clicked = self.clicked[rows]
        pairs = float(clicked.sum() * (~clicked).sum())
        gap = class_gap(true, clicked) if pairs else running_gap
        if pairs:
            self.tallies[epoch] += pairs * torch.tensor([*attacks(sent, gap, clicked), 1])
        if gap.any():
            self.along[rows] += sent @ gap / gap.square().sum()
        self.gaps += gap
        places = np.searchsorted(self.sample, rows).clip(max=len(self.sample) - 1)
        sampled = self.sample[places] == rows
        self.sums[places[sampled]] += sent[sampled]

    def leakage(self) -> Leakage:
        """So far. An attack that is reliably wrong is as good as one that is right."""
        epochs = self.tallies[self.tallies[:, -1] > 0]
        if not len(epochs):
            return Leakage(math.nan, math.nan, math.nan, math.nan)
        along = self.along.numpy()
        by_user = np.bincount(self.users, along)[self.users] / np.bincount(self.users)[self.users]
        averaged = [auc(self.clicked, along), auc(self.clicked, by_user)]
        averaged += attacks(self.sums, self.gaps, self.clicked[self.sample])
        worst = _either_way(epochs[:, :-1] / epochs[:, -1:]).amax(0).tolist()
        return Leakage(*worst, _either_way(torch.tensor(averaged)).max().item())  # type: ignore[call-arg]


def attacks(gradients: Tensor, gap: Tensor, clicked: Tensor) -> list[float]:
    """By norm, by direction and by whitened norm."""
    centred = (gradients - gradients.mean(0)).double()
    whitened = (centred @ torch.linalg.pinv(centred.T @ centred, hermitian=True) * centred).sum(1)
    return [auc(clicked, score) for score in (gradients.norm(dim=1), gradients @ gap, whitened)]


def auc(clicked: ArrayLike, scores: ArrayLike) -> float:
    """NaN for a single class."""
    clicked = np.asarray(clicked)
    clicks, others = int(clicked.sum()), int((~clicked).sum())
    if not clicks or not others:
        return math.nan
    return float(rankdata(np.asarray(scores, np.float64))[clicked].mean() - (clicks + 1) / 2) / others


def _either_way(aucs: Tensor) -> Tensor:
    return 0.5 + (aucs - 0.5).abs()
