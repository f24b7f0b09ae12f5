"""Lays out the curve of discount spend against what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liftworks.menus.recommendation import Recommendation
from liftworks.menus.shop import ValuedMenu
from liftworks.reports.axis import Axis

MAX_POINTS = 200
REACH = 2.5  # marks beyond this multiple of the curve's extent are left off, or they would shrink it to nothing


class Point(NamedTuple):
    spend: float
    gain: float  # over the cheapest menus: most value arrives whatever is spent, and would flatten the curve


@dataclass(frozen=True)
class BudgetCurve:
    points: list[Point]
    budget: int
    chosen: Point
    current: Point | None  # None unless every shop's current menu is known, and their total is within reach
    x: Axis
    y: Axis

    @classmethod
    def of(cls, recommendation: Recommendation) -> "BudgetCurve":
        if recommendation.request.budget is None:
            raise ValueError("A plan made without a budget has no curve.")
        budget, base = round(recommendation.request.budget * 100), recommendation.curve[0][1]

        def total(options: Sequence[ValuedMenu]) -> Point:
            return Point(sum(each.discount_cost for each in options), sum(each.value for each in options) - base)

        kept = np.unique(np.linspace(0, len(recommendation.curve) - 1, MAX_POINTS).round().astype(int))
        points = [Point(recommendation.curve[i][0], recommendation.curve[i][1] - base) for i in kept]
        chosen = total([advice.ranked[0] for advice in recommendation.advice])
        known = [advice.shortlist.current for advice in recommendation.advice if advice.shortlist.current]
        now, last = total(known), points[-1]
        near = now.spend <= REACH * last.spend and -now.gain <= REACH * last.gain
        current = now if near and len(known) == len(recommendation.advice) else None

        spends, gains = zip(*points, chosen, current or chosen, strict=True)
        x = Axis.over(*spends, budget if budget <= REACH * max(spends) else 0)
        return cls(points, budget, chosen, current, x, Axis.over(*gains))

    @property
    def binds(self) -> bool:
        """Whether more money would buy more."""
        return self.points[-1].spend > self.budget
