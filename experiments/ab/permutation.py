"""Intervals for skewed samples, from a studentised permutation test.

Student's t assumes that the difference of the arms is normal. With 75 shops against 300 and a few giants among them it
is not: the small arm usually lacks a giant, and then looks both low and precise. So the statistic stays Welch's, but
is judged against the values that it takes when the units are dealt into arms again. That is exact when the arms are
alike, whatever the skew, and still holds in large samples when their variances differ.

An interval holds the effects that the test accepts once they are taken out of the treated units: by subtraction for a
difference, and by division for a ratio. No effect is the same hypothesis in both, so both agree with the p-value.

In a large trial only the most extreme units are dealt one by one. The sums of the others are as good as normal.
"""

import math
import zlib
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from scipy import optimize, sparse, special

from liftworks.experiments.ab.sample import Floats, Sample

PERMUTATIONS = 3999
FINEST_ALPHA = 0.001  # that the deals resolve; beyond it Student's tail carries on
MAX_SMALL_ARM, MAX_ARM = 2000, 100_000  # for every unit to be dealt: the work grows with both
EXTREMES = 1000
MIN_ASSIGNMENTS = 400  # with fewer ways to deal the units, the test could hardly ever reject
# Of the difference between the arms. Up to here, Student's false positives stay within a third of a point of 5%.
MAX_SKEWNESS, MAX_KURTOSIS = 0.1, 0.2
# CUPED takes the before period's skew out, but an effect that grows with a unit's size brings it back.
MAX_SKEWNESS_BEFORE = 0.2
MAX_UNEVENNESS = 0.01  # a denominator's squared relative error in an arm, past which the delta method is too sure
TIE = 1e-9

Statistics = tuple[float, Floats]  # Welch's t of the real arms, and of each deal


class PermutationTest:
    def __init__(self, control: Sample, treated: Sample, alpha: float) -> None:
        pooled = {name: np.concatenate([values, treated.columns[name]]) for name, values in control.columns.items()}
        self._sizes, self._alpha = (len(control), len(treated)), alpha
        self._is_large = min(self._sizes) > MAX_SMALL_ARM or max(self._sizes) > MAX_ARM
        order = np.arange(sum(self._sizes))
        if not self._is_large:
            # Sorted, so that the order of a file's rows does not matter. Then shuffled, by a seed that the data gives,
            # so that the luck of the fixed deals does not fall the same way in every trial.
            order = np.lexsort(list(pooled.values()))
            order = np.random.default_rng(zlib.crc32((order >= len(control)).tobytes())).permutation(order)
            pooled = {name: values[order] for name, values in pooled.items()}
        self._units, self._treated = Sample(**pooled), order >= len(control)
        self._denom = np.ones(len(order)) if self._units.denom is None else self._units.denom
        before = self._units.numer_before
        self._before = None if before is None else _linearised(before, self._units.denom_before)

    @classmethod
    def if_needed(cls, control: Sample, treated: Sample, alpha: float) -> "PermutationTest | None":
        """The test, if skew, heavy tails or uneven denominators would mislead Student's t."""
        small, large = sorted([len(control), len(treated)])
        if math.comb(small + large, min(small, 20)) < MIN_ASSIGNMENTS:
            return None
        test = cls(control, treated, alpha)
        residuals = test._residuals(test._units.numer)
        if not residuals.any():
            return None
        standard, spread = residuals / residuals.std(), 1 / small + 1 / large
        skew_factor = (small**-2 - large**-2) / spread**1.5
        skewness, before = (squares := np.square(standard)) @ standard / len(standard) * skew_factor, test._before
        if (
            before is not None
            and abs(np.square(before) @ before) / len(before) * skew_factor > MAX_SKEWNESS_BEFORE * before.std() ** 3
        ):
            return test
        kurtosis = (squares @ squares / len(squares) - 3) * (small**-3 + large**-3) / spread**2
        uneven = test._denom.var() > MAX_UNEVENNESS * small * test._denom.mean() ** 2
        return test if abs(skewness) > MAX_SKEWNESS or kurtosis > MAX_KURTOSIS or uneven else None

    def p_value(self) -> float:
        seen, permuted = self._statistics(np.zeros(len(self._units)))(0.0)
        if np.sum(permuted <= seen + TIE) < np.sum(permuted >= seen - TIE):
            seen, permuted = -seen, -permuted
        beyond = np.sum(permuted >= seen - TIE)
        p_value = min(1.0, 2 * (1 + beyond) / (PERMUTATIONS + 1))
        if beyond:
            return p_value
        # Past the last deal Student's tail carries on, or a correction for many comparisons could never be passed.
        freedom = min(self._sizes) - 1
        return p_value * special.stdtr(freedom, -seen) / special.stdtr(freedom, -permuted.max())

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
        return self._end(without, estimate, -reach), self._end(without, estimate, reach)

    def ratio_interval(self, estimate: float, reach: float) -> tuple[float, float]:
        """Of the treated arm's value to the control's. The estimate must be positive."""
        statistics, reach = self._statistics(self._units.numer * self._treated), min(reach / estimate, 0.5)

        def without(log_ratio: float) -> Statistics:
            return statistics(-math.expm1(-log_ratio))

        low, high = (math.exp(self._end(without, math.log(estimate), step)) for step in (-reach, reach))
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
        totals, chosen = terms.sum(axis=0), min(self._sizes)
        permuted = _bulk_permutations(terms, chosen) if self._is_large else _permutations(len(terms), chosen) @ terms
        in_treated = np.vstack(
            [terms[self._treated].sum(axis=0), permuted if treated <= controls else totals - permuted]
        ).T
        in_control = totals[:, None] - in_treated

        def at(multiple: float) -> Statistics:
            powers = np.array([[1, -multiple, 0, 0, 0], [0, 0, 1, -2 * multiple, multiple**2]])
            mean, error = _moments(powers @ in_treated, treated)
            control_mean, control_error = _moments(powers @ in_control, controls)
            statistics = (mean - control_mean) / np.sqrt(np.maximum(error + control_error, 1e-18 * totals[2]))
            return float(statistics[0]), statistics[1:]

        return at

    def _end(self, without: Callable[[float], Statistics], estimate: float, step: float) -> float:
        """The last accepted effect in the direction of `step`, which is infinite if the test accepts them all."""
        side, alpha, freedom = -math.copysign(1, step), max(self._alpha, FINEST_ALPHA), min(self._sizes) - 1
        tail = math.ceil(alpha / 2 * (PERMUTATIONS + 1) - TIE) - 1  # a statistic beyond this many deals is rejected
        stretch = special.stdtrit(freedom, self._alpha / 2) / special.stdtrit(freedom, alpha / 2)

        @lru_cache
        def excess(effect: float) -> float:
            seen, permuted = without(effect)
            return side * seen - stretch * np.partition(side * permuted, -tail)[-tail] - TIE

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
def _permutations(units: int, chosen: int) -> sparse.csr_array:
    """One row a deal, with ones for the smaller arm. They are always the same, and so is a file's result."""
    rng = np.random.default_rng(0)
    picks = np.concatenate([rng.choice(units, chosen, replace=False, shuffle=False) for _ in range(PERMUTATIONS)])
    starts = np.arange(PERMUTATIONS + 1, dtype=np.int32) * chosen
    return sparse.csr_array((np.ones(len(picks)), picks.astype(np.int32), starts), shape=(PERMUTATIONS, units))


def _bulk_permutations(terms: Floats, chosen: int) -> Floats:
    """The smaller arm's sums of the terms in each deal. The first two terms tell which units are extreme."""
    rng, units = np.random.default_rng(0), len(terms)
    size = sum(squares / (squares.sum() or 1) for squares in (terms[:, 2], terms[:, 4]))
    extremes = terms[np.argpartition(size, -EXTREMES)[-EXTREMES:]]
    extremes, others = extremes[np.lexsort(extremes.T)], units - EXTREMES
    mean = (terms.sum(axis=0) - extremes.sum(axis=0)) / others
    covariance = (terms.T @ terms - extremes.T @ extremes) / others - np.outer(mean, mean)
    scales = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(np.clip(covariance / scales / scales[:, None], -1, 1))
    root = (vectors * np.sqrt(values.clip(min=0))) @ vectors.T * scales

    taken = rng.hypergeometric(EXTREMES, others, chosen, PERMUTATIONS)[:, None]
    rest = chosen - taken
    sampling_noise = np.sqrt(rest * (1 - rest / others)) * rng.standard_normal((PERMUTATIONS, len(mean))) @ root
    return (_ranks() < taken) @ extremes + rest * mean + sampling_noise


@cache
def _ranks() -> np.ndarray:
    """For each deal, the order in which the extreme units go to the smaller arm."""
    return np.random.default_rng(1).permuted(np.tile(np.arange(EXTREMES, dtype=np.int16), (PERMUTATIONS, 1)), axis=1)
