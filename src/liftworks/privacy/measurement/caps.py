"""The most that one user counts for. Noise grows with the caps, and the totals lose whatever is above them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liftworks.privacy.measurement import noise
from liftworks.privacy.measurement.terms import Terms

CONVERSION_CAPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
VALUE_CAPS = tuple(100 << doublings for doublings in range(34))  # cents
VALUE_STEPS = 10_000  # to the cap. Squares are counted in these, so that their noise fits in 64 bits
_USUAL_CVR = 0.05
_IF_UNSEEN = 4  # conversions, where the noise hides how often users convert
_BULK = 9  # scales of noise, which three empty bins seldom reach together
_CERTAIN = 12  # which no empty bin reaches by itself


class Caps(NamedTuple):
    """For one user. None is no cap, and no cents are counted where too few users have any to choose a cap by."""

    conversions: int | None
    cents: int | None

    @property
    def step(self) -> int:
        """The cents in which squares of values are counted."""
        return math.ceil((self.cents or 1) / VALUE_STEPS)


def choose_caps(counts: np.ndarray, cents: np.ndarray, terms: Terms) -> Caps:
    """From each user's totals. Caps that the terms leave open keep nearly all that a noisy histogram shows."""
    shares, most, value = terms.shares, terms.max_conversions, terms.max_cents
    if epsilon := shares.get("conversion cap"):
        users = _histogram(counts, CONVERSION_CAPS, epsilon)
        # Ads may reach just the few who buy often. Those are spared too, while chance still outweighs the noise.
        affordable = shares["conversions"] * math.sqrt(_USUAL_CVR * terms.clicks) / 2
        spared = [cap for cap in CONVERSION_CAPS[: len(users)] if cap <= affordable]
        # Never 1, which would lose whoever also bought before they clicked.
        most = max(2, _keeping(users, CONVERSION_CAPS, 0.99) or _IF_UNSEEN, *spared)
    if epsilon := shares.get("value cap"):
        value = _keeping(_histogram(cents[cents > 0], VALUE_CAPS, epsilon), VALUE_CAPS, 0.95)
    return Caps(most, value)


def _histogram(totals: np.ndarray, caps: Sequence[int], epsilon: float) -> np.ndarray:
    """How many users each cap is the lowest to spare, up to one past the last that stands out from the noise."""
    bins = np.minimum(np.searchsorted(caps, totals), len(caps) - 1)
    noisy = epsilon * (np.bincount(bins, minlength=len(caps)) + noise.laplace(1 / epsilon, len(caps)))
    threes = np.convolve(noisy, np.ones(3), "valid")
    if threes.max() < _BULK:
        return np.zeros(0)
    last = int(threes.argmax() + noisy[threes.argmax() :][:3].argmax())
    for at in range(last + 1, len(caps)):
        # The further from the others, the more noise a mistake would add, and the more evidence it takes.
        last, noisy[at] = (at, noisy[at]) if noisy[at] > min(1.8 + 1.2 * (at - last), _CERTAIN) else (last, 0)
    return np.append(np.maximum(noisy[: last + 1], 0), 2)[: len(caps)] / epsilon  # as many as the noise could hide


def _keeping(users: np.ndarray, caps: Sequence[int], share: float) -> int:
    """The lowest cap that keeps this share of the users' total. Zero if there are none."""
    edges = np.array(caps[: len(users)], float)
    return next((int(cap) for cap in edges if users @ np.minimum(edges, cap) >= share * users @ edges), 0)
