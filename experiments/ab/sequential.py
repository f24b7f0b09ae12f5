"""Tests that hold however often a running trial is read: a confidence sequence from Robbins's normal mixture.

An ordinary test's p-value is turned into a z-score, and judged against the mixture's boundary at the share of the trial
that has passed. So the same holds for every test here, the permutation test included.
"""

import math
from dataclasses import dataclass

from scipy import special

from liftworks.experiments.ab.comparison import ALPHA
from liftworks.tables.trials.units import Progress

# The chance of a false verdict at some time before the end, if one looked without pause. Daily looks use up a fraction
# of it, and most such trials would have ended in one anyway, so the test at the end keeps its 5%.
EARLY_ALPHA = 0.02
MIXING = 20  # the prior's variance over that of the final estimate: the boundary is then lowest near half-way
USUAL_DAYS = 28  # where the planned length is unknown; any length gives a valid sequence


@dataclass(frozen=True)
class ConfidenceSequence:
    information: float  # so far, over the prior's

    @classmethod
    def at(cls, progress: Progress | None) -> "ConfidenceSequence | None":
        """None once the trial has ended."""
        if progress is None or progress.ended:
            return None
        return cls(MIXING * progress.day / (progress.days or USUAL_DAYS))

    @property
    def alpha(self) -> float:
        """The level at which an ordinary interval is today's member of the sequence."""
        boundary = (1 + 1 / self.information) * math.log((1 + self.information) / EARLY_ALPHA**2)
        return float(2 * special.ndtr(-math.sqrt(boundary)))

    def p_value(self, ordinary: float) -> float:
        """Valid at any look, and scaled to pass 0.05 where the sequence leaves zero."""
        if math.isnan(ordinary):
            return ordinary
        evidence = special.ndtri(ordinary / 2) ** 2 / (2 + 2 / self.information) - math.log1p(self.information) / 2
        return min(1.0, ALPHA / EARLY_ALPHA * math.exp(-evidence))
