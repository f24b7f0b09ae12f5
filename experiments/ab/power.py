"""What a trial could detect, judged from the user's own history."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import tea_tasting as tt
from tea_tasting.aggr import Aggregates

from liftworks.experiments.ab.comparison import ALPHA
from liftworks.experiments.ab.sample import Floats, Sample
from liftworks.experiments.ab.shop_logs import BEFORE_DAYS

POWER = 0.8
LONGEST_WEEKS = 52


@dataclass(frozen=True)
class Noise:
    """The variance of one unit's outcome, as a share of the squared mean: `lasting + weekly / weeks`."""

    lasting: float  # what a longer trial does not average away
    weekly: float

    def over(self, weeks: float) -> float:
        return self.lasting + self.weekly / weeks

    @classmethod
    def of_shops(cls, sales: Floats, weeks: int) -> "Noise | None":
        """From net GMV by shop (rows) and week, as CUPED will leave it. None if the history cannot tell."""
        shops, known = sales.shape
        if known < 2 or shops < 3 or sales.sum() <= 0:
            return None
        sales = sales / sales.mean()
        expected = np.outer(sales.mean(axis=1), sales.mean(axis=0))  # a shop's size times the week's season
        weekly = float(np.sum((sales - expected) ** 2) / ((shops - 1) * (known - 1)))

        # A rehearsal on the last weeks also catches shops that drift apart, which weekly noise does not show.
        rehearsed = min(weeks, known // 2)
        before_weeks = min(max(weeks, BEFORE_DAYS // 7), known - rehearsed)
        after, before = (
            sales[:, -rehearsed:].mean(axis=1),
            sales[:, -rehearsed - before_weeks : -rehearsed].mean(axis=1),
        )
        if after.sum() <= 0:
            return None
        predictors = np.column_stack([np.ones(shops), before])
        residuals = after - predictors @ np.linalg.lstsq(predictors, after)[0]
        seen = float(residuals @ residuals / (shops - 2) / after.mean() ** 2)
        # One rehearsal can be lucky, and the before period's own noise always stays.
        least = weekly / min(max(weeks, BEFORE_DAYS // 7), known)
        return cls(max(seen - weekly / rehearsed, least), weekly) if weekly > 0 else None

    @classmethod
    def of_clicks(cls, clicks: Floats, displays: Floats, weeks_seen: float) -> "Noise | None":
        """For CTR, from each user's counts. Whatever exceeds the luck of single displays is taken to last."""
        if not weeks_seen or len(clicks) < 3 or not 0 < (rate := Sample(clicks, displays).value) < 1:
            return None
        seen = Sample(clicks, displays).aggregates().ratio_var("numer", "denom") / rate**2
        luck = (1 - rate) / clicks.mean()
        return cls(max(seen - luck, 0), luck * weeks_seen)


@dataclass(frozen=True)
class Sensitivity:
    """Lifts are shares, and are detected four times in five. What is needed is None without a lift to detect.

    Attributes:
        weeks_needed: With these units. None if even a year would not do.
        units_needed: In all arms together, for the planned weeks.
    """

    detectable_lift: float
    expected_lift: float | None = None
    weeks_needed: int | None = None
    units_needed: int | None = None

    @property
    def too_small(self) -> bool:
        return self.expected_lift is not None and abs(self.expected_lift) < self.detectable_lift

    @classmethod
    def of(cls, noise: Noise, counts: Mapping[str, int], control: str, weeks: int, lift: float | None) -> "Sensitivity":
        """For the smallest treated arm, allowing for the correction over all of them."""
        treated = [count for arm, count in counts.items() if arm != control]
        units = counts[control] + min(treated)
        test = tt.Mean(
            "value",
            alternative="two-sided",
            alpha=ALPHA / len(treated),
            power=POWER,
            ratio=min(treated) / counts[control],
            use_t=units < 1000,
        )
        standard = Aggregates(units, {"value": 1.0}, {"value": 1.0})
        per_deviation = float(test.solve_power_from_aggregates(standard, "rel_effect_size")[0].rel_effect_size)
        detectable = per_deviation * math.sqrt(noise.over(weeks))
        if not lift:
            return cls(detectable, lift)
        enough = (n for n in range(1, LONGEST_WEEKS + 1) if per_deviation * math.sqrt(noise.over(n)) <= abs(lift))
        return cls(detectable, lift, next(enough, None), math.ceil(sum(counts.values()) * (detectable / lift) ** 2))
