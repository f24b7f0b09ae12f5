"""Net GMV, discount cost and profit under a menu, beside those under another. Money is in cents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from liftworks.menus.intervals import interval
from liftworks.menus.recommendation import Lift

MEASURES = ("net_gmv", "discount_cost", "profit")


class Change(NamedTuple):
    """With its 95% interval. NaN where it cannot be known."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def measures(gross: np.ndarray | float, cost: np.ndarray | float, margin: float) -> np.ndarray:
    """The MEASURES along a last axis, from baskets and discounts."""
    return np.stack(np.broadcast_arrays(gross - cost, cost, margin * gross - cost), -1)


def _zeros() -> np.ndarray:
    return np.zeros(len(MEASURES))


@dataclass(frozen=True)
class Figures:
    """Every array has the MEASURES as its last axis."""

    level: np.ndarray  # under the menu
    changes: np.ndarray  # from the other menu: the estimate, and then by each of the model's draws
    if_ignored: np.ndarray | None = None  # the change if nobody responds, where the log cannot rule that out
    assumed: bool = False  # the log shows no response at all, so that is where the range ends
    luck: np.ndarray = field(default_factory=_zeros)  # the variance of what happened about what was to be expected
    counted: bool = False  # the discounts are those of logged orders, and no estimate
    at_stake: np.ndarray | None = None  # of a sum: the other menus' level at only those shops that change
    rivals: np.ndarray = field(default_factory=lambda: np.zeros((0, len(MEASURES))))  # the change under each

    @classmethod
    def total(cls, parts: Sequence["Figures"]) -> "Figures":
        """Draws are summed first, since shops share the model's errors."""
        moving = [part for part in parts if part.changes.any()]
        ignored = [part.changes[0] if part.if_ignored is None else part.if_ignored for part in moving]
        return cls(
            np.sum([part.level for part in parts], 0),
            sum((part.changes for part in moving), start=_zeros()[None]),
            np.sum(ignored, 0) if any(part.if_ignored is not None for part in moving) else None,
            all(part.assumed for part in moving),
            np.sum([part.luck for part in parts], 0),
            all(part.counted for part in parts),
            sum((part.before for part in moving), start=_zeros()),
            np.sum([part.rivals for part in moving], 0) if moving else np.zeros((0, len(MEASURES))),
        )

    @property
    def before(self) -> np.ndarray:
        return self.level - self.changes[0]

    def amount(self, measure: str) -> float:
        return float(self.level[MEASURES.index(measure)])

    def change(self, measure: str) -> Change:
        i = MEASURES.index(measure)
        value, *draws = self.changes[:, i].tolist()
        if math.isnan(value) or not self.changes.any() or (self.counted and measure == "discount_cost"):
            return Change(value, value, value)
        stake = float((self.before if self.at_stake is None else self.at_stake)[i])
        ignored, rivals = None if self.if_ignored is None else float(self.if_ignored[i]), self.rivals[:, i].tolist()
        ranges = [interval(value, draws, stake, ignored, rivals)]
        if not self.assumed:
            ranges.append(interval(value, draws, stake, None, rivals))
        below, above = np.hypot([value - np.min(ranges), np.max(ranges) - value], 1.96 * math.sqrt(self.luck[i]))
        return Change(value, float(value - below), float(value + above))

    @property
    def lift(self) -> Lift:
        """In net GMV."""
        return Lift.of(*self.change("net_gmv"), float(self.before[0]))
