"""What a trial could detect, judged from the user's own history."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from liftworks.experiments.ab.comparison import ALPHA
from liftworks.experiments.ab.order_sums import BEFORE_DAYS
from liftworks.experiments.ab.power_simulation import MAX_SHOPS, PowerSimulation, ShopSales
from liftworks.experiments.ab.sample import Floats, Sample

POWER = 0.8
DETECTABLE_ERRORS = float(special.ndtri(1 - ALPHA / 2) + special.ndtri(POWER))  # in a large trial
MAX_WEEKS = 52
MAX_LIFT = 1.0
MAX_GROWTH = 10  # in units
_STEP = 1.01  # between the lifts that are tried


@dataclass(frozen=True)
class VarianceModel:
    """The variance of one unit's outcome, as a share of the squared mean: `lasting + weekly / weeks`."""

    lasting: float  # what a longer trial does not average away
    weekly: float

    def over(self, weeks: float) -> float:
        return self.lasting + self.weekly / weeks

    @classmethod
    def of_shops(cls, sales: Floats, weeks: int) -> "VarianceModel | None":
        """From net GMV by shop (rows) and week, as CUPED will leave it. None if the history cannot tell."""
        shops, known = sales.shape
        if known < 2 or shops < 3 or sales.sum() <= 0:
            return None
        sales = sales / sales.mean()
        weekly = float(np.sum(spreads_of(sales) ** 2) / (shops - 1))

        # Foretelling past weeks from those before them also catches shops that drift apart, as weekly noise does not.
        horizon = min(weeks, known // 2)
        before_weeks = min(max(weeks, BEFORE_DAYS // 7), known - horizon)
        misses = []
        for start in range(before_weeks, known - horizon + 1):
            after, before = sales[:, start : start + horizon].mean(axis=1), sales[:, start - before_weeks : start]
            if after.sum() > 0:
                predictors = np.column_stack([np.ones(shops), before.mean(axis=1)])
                residuals = after - predictors @ np.linalg.lstsq(predictors, after)[0]
                misses.append(residuals @ residuals / (shops - 2) / after.mean() ** 2)
        if not misses:
            return None
        # Those weeks can have been lucky, and the before period's own noise always stays.
        least = weekly / min(max(weeks, BEFORE_DAYS // 7), known)
        return cls(max(float(np.mean(misses)) - weekly / horizon, least), weekly) if weekly > 0 else None

    @classmethod
    def of_clicks(cls, clicks: Floats, displays: Floats, weeks_seen: float) -> "VarianceModel | None":
        """For CTR, from each user's counts. Whatever exceeds the luck of single displays is taken to last."""
        if not weeks_seen or len(clicks) < 3 or not 0 < (rate := Sample(clicks, displays).value) < 1:
            return None
        seen = Sample(clicks, displays).aggregates().ratio_var("numer", "denom") / rate**2
        sampling_noise = (1 - rate) / clicks.mean()
        return cls(max(seen - sampling_noise, 0), sampling_noise * weeks_seen)


def spreads_of(sales: Floats) -> Floats:
    """Each shop's standard deviation from week to week, beside its size times the week's season."""
    expected = np.outer(sales.mean(axis=1), sales.mean(axis=0)) / sales.mean()
    return np.sqrt(np.sum((sales - expected) ** 2, axis=1) / (sales.shape[1] - 1))


@dataclass(frozen=True)
class Sensitivity:
    """Lifts are shares, and are detected four times in five. What is needed is None without a lift to detect.

    Attributes:
        detectable_lift: None if not even a doubling would be.
        weeks_needed: With these units. None if even a year would not do.
        units_needed: In all arms together, for the planned weeks. None if even ten times as many would not do.
    """

    detectable_lift: float | None
    expected_lift: float | None = None
    weeks_needed: int | None = None
    units_needed: int | None = None

    @property
    def too_small(self) -> bool:
        return self.expected_lift is not None and abs(self.expected_lift) < (self.detectable_lift or math.inf)

    @classmethod
    def by_length(cls, detectable: Callable[[int], float], weeks: int, lift: float | None) -> "Sensitivity":
        """From the lift that a trial of so many weeks detects."""
        enough = (length for length in range(1, MAX_WEEKS + 1) if lift and detectable(length) <= abs(lift))
        return cls(found if (found := float(detectable(weeks))) <= MAX_LIFT else None, lift, next(enough, None))

    @classmethod
    def of(
        cls,
        noise: VarianceModel,
        counts: Mapping[str, int],
        control: str,
        weeks: int,
        lift: float | None,
        shops: ShopSales | None = None,
    ) -> "Sensitivity":
        """For the smallest treated arm, allowing for the correction over all of them.

        With `shops`, a lift must be detected in a rehearsal as well as by the formula.
        """
        treated = [count for arm, count in counts.items() if arm != control]
        units, alpha = counts[control] + min(treated), ALPHA / len(treated)
        share, sign = min(treated) / units, math.copysign(1, lift or 1)
        per_deviation = _detectable_deviations(units, share, alpha)

        @lru_cache(maxsize=1)
        def simulation(count: int) -> PowerSimulation | None:
            return PowerSimulation(shops, count, share, alpha) if shops and count <= MAX_SHOPS else None

        def detects(size: float, weeks: int, count: int = units) -> bool:
            if size < per_deviation * math.sqrt(noise.over(weeks) * units / count):
                return False
            return (runs := simulation(count)) is None or runs.power(sign * size, noise.over(weeks)) >= POWER

        least = per_deviation * math.sqrt(noise.over(weeks))
        sizes = least * _STEP ** np.arange(max(math.log(MAX_LIFT / least, _STEP), 1)) if least else np.zeros(1)
        found = bisect_left(sizes, True, key=lambda size: detects(size, weeks))
        detectable = float(sizes[found]) if found < len(sizes) else None
        if not lift:
            return cls(detectable, lift)
        longer = 1 + bisect_left(range(1, MAX_WEEKS + 1), True, key=lambda n: detects(abs(lift), n))
        count = max(math.ceil(units * (least / lift) ** 2), math.ceil(2 / min(share, 1 - share)))
        while count <= MAX_GROWTH * units and not detects(abs(lift), weeks, count):
            count = math.ceil(count * 1.1)
        needed = math.ceil(count * sum(counts.values()) / units) if count <= MAX_GROWTH * units else None
        return cls(detectable, lift, longer if longer <= MAX_WEEKS else None, needed)


def _detectable_deviations(units: int, share: float, alpha: float) -> float:
    """The smallest detectable difference, in standard deviations of one unit."""
    margin = special.stdtrit(units - 2, 1 - alpha / 2) + special.stdtrit(units - 2, POWER)
    return float(margin / math.sqrt(units * share * (1 - share)))
