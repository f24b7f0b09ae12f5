"""How well the publisher could rebuild the advertiser's features. The advertiser attacks its own embeddings.

The attacker is given the true features of half the users, fits regressions from all that it was sent of them, and
applies those to the others. The nearly orthogonal W that stands between the parties changes none of them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors

from liftworks.models.feddnn.features import Encoder, Floats

SAMPLE = 6000  # users
COMMONEST = 10  # categories of a column that are guessed
NEIGHBOURS = (10, 60)
SUMMARY = 2  # numbers, besides the finished embedding's, into which a linear attack gathers all the looks
SUMMARY_ROWS = 300  # suffice to find them


class ReconstructionScore(NamedTuple):
    """The share of a feature's variance that is recovered (R squared): 0 is nothing, and 1 is all."""

    mean: float
    worst: float


class ReconstructionAttack:
    """On encoded features in random order. Fewer than SAMPLE users are repeated, each time under other noise.

    That steadies the figure. It also lets the attacker know the rows that it looks for, which errs on the safe side.
    """

    def __init__(self, encoder: Encoder, rows: Floats) -> None:
        self.users = np.arange(SAMPLE) % len(rows)
        targets = list(_targets(encoder, rows[self.users]))
        self._starts = np.cumsum([0] + [each.shape[1] for each in targets[:-1]])
        self._known, self._unknown = np.split(np.hstack(targets), 2)
        self._spread = self._errors(self._unknown.mean(0))

    def on(self, looks: Sequence[Floats]) -> ReconstructionScore:
        """Each look has a row for each of `users`. The last is the finished embedding."""
        seen = np.hstack(looks)
        linear = Ridge(1e-3).fit(seen[: len(self._known)], self._known).predict(seen).reshape(len(seen), -1)
        errors = [self._errors(linear[len(self._known) :]), *self._by_neighbours(looks[-1])]
        if len(looks) > 1:
            scores = linear - linear.mean(0)
            directions = np.linalg.svd(scores[:SUMMARY_ROWS], full_matrices=False)[2]
            errors += self._by_neighbours(scores @ directions[: looks[-1].shape[1] + SUMMARY].T)
        varies = self._spread > 1e-9
        shares = np.clip(1 - np.min(errors, 0)[varies] / self._spread[varies], 0, 1)
        return (
            ReconstructionScore(float(shares.mean()), float(shares.max()))
            if len(shares)
            else ReconstructionScore(0.0, 0.0)
        )

    def _by_neighbours(self, seen: Floats) -> list[np.ndarray]:
        known, unknown = np.split(seen, 2)
        nearest = NearestNeighbors(n_neighbors=max(NEIGHBOURS)).fit(known).kneighbors(unknown, return_distance=False)
        errors = []
        for count in NEIGHBOURS:
            entries = np.full(len(nearest) * count, 1 / count), nearest[:, :count].ravel()
            means = sparse.csr_array((*entries, np.arange(len(nearest) + 1) * count), shape=(len(unknown), len(known)))
            # A mean of so few adds this much error, which an attacker who knows more users is spared.
            errors.append(self._errors(means @ self._known) / (1 + 1 / count))
        return errors

    def _errors(self, guesses: np.ndarray) -> np.ndarray:
        return np.add.reduceat(((self._unknown - guesses) ** 2).sum(0), self._starts)


def _targets(encoder: Encoder, rows: Floats) -> Iterator[np.ndarray]:
    """Each feature as one column or, for categories, as several."""
    for position, values in enumerate(rows.T.astype(np.float64)):
        if position < len(encoder.numbers):
            yield np.nan_to_num(values)[:, None]
        else:
            slots, counts = np.unique(values, return_counts=True)
            yield (values[:, None] == slots[np.argsort(-counts)[:COMMONEST]]).astype(np.float64)
