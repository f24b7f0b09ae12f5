"""From a network's logits to chances that are fit for bidding."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit

Reals = NDArray[np.floating]

SLOPE_SPREAD = 0.3  # of the prior on the slope's logarithm, which holds it near 1 where clicks are few
MIN_CHANCE = 1e-7


@dataclass(frozen=True)
class Prior:
    """How true clicks relate to the logged ones, when their rate is known to differ.

    With positive labels only, a share of true clicks is `labelled`, at random (Elkan and Noto, 2008). Otherwise the log
    has sampled one class more than the other, which is a `shift` of the log odds.
    """

    labelled: float = 1.0
    shift: float = 0.0

    @classmethod
    def of(cls, prior: float | None, observed: float, positive_only: bool) -> "Prior":
        if prior is None:
            return cls()
        if positive_only and prior > observed:
            return cls(labelled=observed / prior)
        return cls(shift=float(logit(prior) - logit(observed)))

    def logged(self, true: Reals) -> Reals:
        return self.labelled * expit(logit(true) - self.shift)


@dataclass(frozen=True)
class Calibration:
    """Platt scaling. The slope is positive, so the order of rows never changes."""

    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, logits: Reals) -> Reals:
        return expit(self.slope * logits.astype(np.float64) + self.intercept).clip(MIN_CHANCE, 1 - MIN_CHANCE)

    @classmethod
    def fit(cls, logits: Reals, clicked: NDArray[np.bool_], prior: Prior) -> "Calibration":
        """The slope that held-out rows call for. `centred` then sets the level."""
        if clicked.all() or not clicked.any():
            return cls()
        centre = float(logits.mean())

        def of(parameters: Reals) -> "Calibration":
            slope = float(np.exp(parameters[0]))
            return cls(slope, float(parameters[1]) - slope * centre)

        def cost(parameters: Reals) -> float:
            loss = log_losses(clicked, prior.logged(of(parameters)(logits))).sum()
            return (loss + (parameters[0] / SLOPE_SPREAD) ** 2 / 2) / len(logits) ** 0.5

        start = [0, logit(clicked.mean()) + prior.shift]
        return of(minimize(cost, start, bounds=[(-4, 3), (-20, 20)]).x)

    def centred(self, logits: Reals, logged_rate: float, prior: Prior) -> "Calibration":
        """With the level at which these rows would have clicks logged at this rate."""
        reach, rate = self.slope * float(np.abs(logits).max()) + 40, min(logged_rate, 0.999 * prior.labelled)

        def excess(intercept: float) -> float:
            return float(prior.logged(expit(self.slope * logits.astype(np.float64) + intercept)).mean()) - rate

        return replace(self, intercept=brentq(excess, -reach, reach))


def log_losses(clicked: NDArray[np.bool_], chances: Reals) -> Reals:
    return -np.log(np.where(clicked, chances, 1 - chances).clip(min=MIN_CHANCE))
