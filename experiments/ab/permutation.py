"""Intervals for small, skewed samples, from a studentised permutation test.

Student's t assumes that the difference of the arms is normal. With 75 shops against 300 and a few giants among them it
is not: the small arm usually lacks a giant, and then looks both low and precise. So the statistic stays Welch's, but
is judged against the values that it takes when the units are dealt into arms again. That is exact when the arms are
alike, whatever the skew, and still holds in large samples when their variances differ.

An interval holds the effects that the test accepts once they are taken out of the treated units: by subtraction for a
difference, and by division for a ratio. No effect is the same hypothesis in both, so both agree with the p-value.
"""

import math
import zlib
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import optimize, sparse, special

from liftworks.experiments.ab.sample import Floats, Sample

DEALS = 3999
TAIL = 99  # a statistic beyond the 99th most extreme deal has a two-sided p-value under 0.05
LARGEST_SMALL_ARM = 2000  # the work grows with the smaller arm, and the need falls
LARGEST_ARM = 1_000_000
FEWEST_ASSIGNMENTS = 400  # with fewer ways to deal the units, the test could hardly ever reject
# Of the difference between the arms. Up to here, Student's false positives stay within a third of a point of 5%.
MOST_SKEWNESS, MOST_KURTOSIS = 0.1, 0.2
# CUPED takes the before period's skew out, but an effect that grows with a unit's size brings it back.
MOST_SKEWNESS_BEFORE = 0.2
MOST_UNEVENNESS = 0.01  # a denominator's squared relative error in an arm, past which the delta method is too sure
TIE = 1e-9

Statistics = tuple[float, Floats]  # Welch's t of the real arms, and of each deal


class PermutationTest:
    def __init__(self, control: Sample, treated: Sample) -> None:
        pooled = {name: np.concatenate([values, treated.columns[name]]) for name, values in control.columns.items()}
        # Sorted, so that the order of a file's rows does not matter. Then shuffled, by a seed that the data gives, so
        # that the luck of the fixed deals does not fall the same way in every trial.
        order = np.lexsort(list(pooled.values()))
        order = np.random.default_rng(zlib.crc32((order >= len(control)).tobytes())).permutation(order)
        self._units = Sample(**{name: values[order] for name, values in pooled.items()})
        self._treated = order >= len(control)
        self._sizes = len(control), len(treated)
        self._denom = np.ones(len(order)) if self._units.denom is None else self._units.denom
        before = self._units.numer_before
        self._before = None if before is None else _linearised(before, self._units.denom_before)

    @classmethod
    def if_needed(cls, control: Sample, treated: Sample) -> "PermutationTest | None":
        """The test, if skew, heavy tails or uneven denominators would mislead Student's t."""
        small, large = sorted([len(control), len(treated)])
        too_few = math.comb(small + large, min(small, 20)) < FEWEST_ASSIGNMENTS
        if too_few or small > LARGEST_SMALL_ARM or large > LARGEST_ARM:
            return None
        test = cls(control, treated)
        residuals = test._residuals(test._units.numer)
        if not residuals.any():
            return None
        standard, spread = residuals / residuals.std(), 1 / small + 1 / large
        lopsidedness = (small**-2 - large**-2) / spread**1.5
        skewness, before = np.mean(standard**3) * lopsidedness, test._before
        if before is not None and abs(np.mean(before**3)) * lopsidedness > MOST_SKEWNESS_BEFORE * before.std() ** 3:
            return test
        kurtosis = (np.mean(standard**4) - 3) * (small**-3 + large**-3) / spread**2
        uneven = test._denom.var() > MOST_UNEVENNESS * small * test._denom.mean() ** 2
        return test if abs(skewness) > MOST_SKEWNESS or kurtosis > MOST_KURTOSIS or uneven else None

    def p_value(self) -> float:
        seen, dealt = self._statistics(np.zeros(len(self._units)))(0.0)
        if np.sum(dealt <= seen + TIE) < np.sum(dealt >= seen - TIE):
            seen, dealt = -seen, -dealt
        beyond = np.sum(dealt >= seen - TIE)
        p_value = min(1.0, 2 * (1 + beyond) / (DEALS + 1))
        if beyond:
            return p_value
        # Past the last deal Student's tail carries on, or a correction for many comparisons could never be passed.
        freedom = min(self._sizes) - 1
        return p_value * special.stdtr(freedom, -seen) / special.stdtr(freedom, -dealt.max())

    def values(self) -> tuple[float, float] | None:
        """The metric over all the units if none were treated and if all were, by the ratio that fits the arms best."""
        numer, treated = self._units.numer, self._treated
        whole, part = (self._residuals(values)[treated].sum() for values in (numer, numer * treated))
        if not part or (effect := whole / part) >= 1:
            return None
        untreated = float((numer.sum() - effect * numer[treated].sum()) / self._denom.sum())
        return untreated, untreated / float(1 - effect)

    def difference_interval(self, estimate: float, reach: float) -> tuple[float, float]:
        """`reach` is a first guess of the distance to either end."""
        without = self._statistics(self._denom * self._treated)
        return _end(without, estimate, -reach), _end(without, estimate, reach)

    def ratio_interval(self, estimate: float, reach: float) -> tuple[float, float]:
        """Of the treated arm's value to the control's. The estimate must be positive."""
        statistics, reach = self._statistics(self._units.numer * self._treated), min(reach / estimate, 0.5)

        def without(log_ratio: float) -> Statistics:
            return statistics(-math.expm1(-log_ratio))

        low, high = (math.exp(_end(without, math.log(estimate), step)) for step in (-reach, reach))
        return low, high

    def _residuals(self, numer: Floats) -> Floats:
        """What each unit adds to the metric, less what its before period foretells. The arms play no part."""
        after, before = _linearised(numer, self._units.denom), self._before
        return after if before is None else after - before * (after @ before) / (before @ before)

    def _statistics(self, effect: Floats) -> Callable[[float], Statistics]:
        """The statistics once any multiple of `effect` is taken off the numerators.

        Residuals are linear in that multiple, so the deals are summed only once.
        """
        whole, part = self._residuals(self._units.numer), self._residuals(effect)
        terms = np.column_stack([whole, part, whole**2, whole * part, part**2])
        controls, treated = self._sizes
        totals, dealt = terms.sum(axis=0), _deals(controls + treated, min(self._sizes)) @ terms
        in_treated = np.vstack([terms[self._treated].sum(axis=0), dealt if treated <= controls else totals - dealt]).T
        in_control = totals[:, None] - in_treated

        def at(multiple: float) -> Statistics:
            powers = np.array([[1, -multiple, 0, 0, 0], [0, 0, 1, -2 * multiple, multiple**2]])
            mean, error = _moments(powers @ in_treated, treated)
            control_mean, control_error = _moments(powers @ in_control, controls)
            statistics = (mean - control_mean) / np.sqrt(np.maximum(error + control_error, 1e-18 * totals[2]))
            return float(statistics[0]), statistics[1:]

        return at


def _end(without: Callable[[float], Statistics], estimate: float, step: float) -> float:
    """The last accepted effect in the direction of `step`, which is infinite if the test accepts them all."""
    side = -math.copysign(1, step)

    @lru_cache
    def excess(effect: float) -> float:
        seen, dealt = without(effect)
        return side * seen - np.partition(side * dealt, -TAIL)[-TAIL] - TIE

    # Zero is a corner of the search, so that the end lies on the side of it that the p-value says.
    inside = 0.0 if estimate * step < 0 and excess(0.0) <= 0 else estimate
    if excess(inside) > 0:
        return inside
    for doubling in range(8):
        outside = inside + step * 2**doubling
        if inside * outside < 0:
            outside = 0.0
        if excess(outside) > 0:
            end = optimize.brentq(excess, inside, outside, xtol=abs(step) / 500)
            return end if outside or end else inside / 1000
        inside = outside
    return math.copysign(math.inf, step)


def _linearised(numer: Floats, denom: Floats | None) -> Floats:
    """The delta method's term for each unit, up to a common factor."""
    return numer - (numer.mean() if denom is None else denom * (numer.sum() / denom.sum()))


def _moments(sums: Floats, count: int) -> tuple[Floats, Floats]:
    """Means and their variances, from a row of sums and a row of sums of squares."""
    mean, mean_square = sums / count
    return mean, (mean_square - mean**2) / (count - 1)


@lru_cache(maxsize=1)
def _deals(units: int, chosen: int) -> sparse.csr_array:
    """One row a deal, with ones for the smaller arm. They are always the same, and so is a file's result."""
    rng = np.random.default_rng(0)
    picks = np.concatenate([rng.choice(units, chosen, replace=False, shuffle=False) for _ in range(DEALS)])
    starts = np.arange(DEALS + 1, dtype=np.int32) * chosen
    return sparse.csr_array((np.ones(len(picks)), picks.astype(np.int32), starts), shape=(DEALS, units))
