"""How well the publisher could rebuild the advertiser's features. The advertiser attacks its own embeddings.

The attacker is given the true features of half the users, fits a regression from their embeddings, and applies it to
the others. Neither regression is changed by the nearly orthogonal W that stands between the parties.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import KNeighborsRegressor

from liftworks.models.feddnn.features import Encoder, Floats

SAMPLE = 6000  # users
LEAST_USERS = 20
COMMONEST = 10  # categories of a column that are guessed


class Rebuilt(NamedTuple):
    """The share of a feature's variance that is recovered (R squared): 0 is nothing, and 1 is all."""

    mean: float
    worst: float


def rebuilt(encoder: Encoder, rows: Floats, embeddings: Floats) -> Rebuilt:
    """`rows` are encoded features in random order, and `embeddings` are as the publisher gets them."""
    if len(rows) < LEAST_USERS:
        return Rebuilt(math.nan, math.nan)
    targets = list(_targets(encoder, rows))
    truth, starts = np.hstack(targets), np.cumsum([0] + [each.shape[1] for each in targets[:-1]])
    known, unknown = slice(0, None, 2), slice(1, None, 2)

    def errors(guesses: Floats) -> Floats:
        return np.add.reduceat(((truth[unknown] - guesses.reshape(-1, truth.shape[1])) ** 2).sum(0), starts)

    attackers = RidgeCV(np.logspace(-3, 3, 7)), KNeighborsRegressor(10)
    least = np.min(
        [errors(each.fit(embeddings[known], truth[known]).predict(embeddings[unknown])) for each in attackers], 0
    )
    spread = errors(truth[unknown].mean(0))
    shares = np.clip(1 - least[spread > 1e-9] / spread[spread > 1e-9], 0, 1)
    return Rebuilt(float(shares.mean()), float(shares.max())) if len(shares) else Rebuilt(math.nan, math.nan)


def _targets(encoder: Encoder, rows: Floats) -> Iterator[np.ndarray]:
    """Each feature as one column or, for categories, as several."""
    for position, values in enumerate(rows.T.astype(np.float64)):
        if position < len(encoder.numbers):
            yield np.nan_to_num(values)[:, None]
        else:
            slots, counts = np.unique(values, return_counts=True)
            yield (values[:, None] == slots[np.argsort(-counts)[:COMMONEST]]).astype(np.float64)
