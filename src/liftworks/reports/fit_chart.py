"""Lays out the orders around past thresholds: those in the log as bars, and the model's as lines over them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from liftworks.menus.shop import FIT_RATIOS, ThresholdFit

MIN_ORDERS = 100  # with fewer, the bars would show only chance


@dataclass(frozen=True)
class FitChart:
    """Heights are percentages of the tallest."""

    orders: int
    seen: list[int]
    modelled: list[int]
    natural: list[int]

    @classmethod
    def of(cls, fits: Iterable[ThresholdFit | None]) -> "FitChart | None":
        """Of these shops together."""
        counts = np.sum([fit for fit in fits if fit] or np.zeros((1, 3, 1)), axis=0)
        if counts[0].sum() < MIN_ORDERS:
            return None
        return cls(round(counts[0].sum()), *np.rint(100 * counts / counts.max()).astype(int).tolist())

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Positions as percentages of the width."""
        span = FIT_RATIOS[-1] - FIT_RATIOS[0]
        labels = {0.7: "30% below", 1.0: "threshold", 1.3: "30% above"}
        return [(round(100 * (ratio - FIT_RATIOS[0]) / span, 1), label) for ratio, label in labels.items()]
