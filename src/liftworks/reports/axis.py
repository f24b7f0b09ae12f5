"""An axis of money. Positions are percentages, so that a chart fits any width while its text keeps its size."""

import math
from dataclasses import dataclass

MAX_INTERVALS = 7


def round_step(least: float) -> int:
    """The first of 1, 2, 5, 10, 20... cents that is at least this large."""
    power = 10 ** math.floor(math.log10(max(least, 1)))
    return next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= least)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    most_intervals: int = MAX_INTERVALS

    @classmethod
    def over(cls, *amounts: float) -> "Axis":
        """An axis that shows zero and these amounts, with a little air beyond them."""
        low, high = min(0, *amounts), max(1, *amounts)
        air = 0.06 * (high - low)
        return cls(low - air if low else 0, high + air)

    def at(self, cents: float) -> float:
        """What lies beyond the axis is pinned to its end."""
        return round(100 * (min(cents, self.high) - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> range:
        """Round amounts, but none so near the end that its label would stick out."""
        span = self.high - self.low
        step = round_step(span / self.most_intervals)
        return range(math.ceil(self.low / step) * step, math.floor(self.high - 0.04 * span) + 1, step)
