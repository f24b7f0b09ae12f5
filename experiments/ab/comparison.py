"""One metric of one arm against the control: the checking adapter around tea-tasting."""

import math
from dataclasses import dataclass, replace

import numpy as np
import tea_tasting as tt
from tea_tasting.aggr import Aggregates

from liftworks.experiments.ab.permutation import PermutationTest
from liftworks.experiments.ab.sample import Floats, Sample

ALPHA = 0.05
CUPED, DIFFERENCES, UNADJUSTED = "CUPED", "difference in differences", "none"
ROUNDING = 1e-12  # a variance below this share of its terms is only the rounding of floats

_AFTER, _BEFORE = ("numer", "denom"), ("numer_before", "denom_before")
# Stated in full, since tea-tasting's own defaults are global settings that a caller may have changed.
_WELCH = {"alternative": "two-sided", "equal_var": False, "use_t": True}


@dataclass(frozen=True)
class EffectEstimate:
    """What cannot be known is NaN, and `note` says why. The two values are adjusted as the difference is."""

    control_value: float
    value: float
    difference_low: float = math.nan
    difference_high: float = math.nan
    lift_low: float = math.nan
    lift_high: float = math.nan
    p_value: float = math.nan
    adjustment: str = UNADJUSTED
    test: str = ""
    note: str = ""

    @property
    def difference(self) -> float:
        return self.value - self.control_value

    @property
    def lift(self) -> float:
        """It has the sign of the difference, even if the control's value is negative."""
        return self.difference / abs(self.control_value) if self.control_value else math.nan

    @property
    def in_words(self) -> str:
        """The lift with its interval, or where that has none the difference. Empty if neither is known."""
        if math.isfinite(self.lift_high - self.lift_low):
            return f"{self.lift:+.1%} ({self.lift_low:+.1%} to {self.lift_high:+.1%})"
        if math.isfinite(self.difference_high - self.difference_low):
            return (
                f"a difference of {self.difference:+,.4g} ({self.difference_low:+,.4g} to {self.difference_high:+,.4g})"
            )
        return ""

    def noting(self, note: str) -> "EffectEstimate":
        return replace(self, note=f"{self.note} {note}".strip())


def compare(control: Sample, treated: Sample, *, randomised: bool = True, alpha: float = ALPHA) -> EffectEstimate:
    """A before period is used by CUPED if the arms were randomised, and by a difference in differences if not."""
    if min(len(control), len(treated)) < 2:
        return EffectEstimate(control.value, treated.value, note="Too small: an arm has fewer than two units.")
    if math.isnan(control.value + treated.value):
        return EffectEstimate(control.value, treated.value, note="Undefined: the denominator is zero in an arm.")
    arms = control.aggregates(), treated.aggregates()
    adjustment = UNADJUSTED if control.numer_before is None else CUPED if randomised else DIFFERENCES
    if adjustment != UNADJUSTED and (why := _why_before_is_useless(control, treated, arms, adjustment)):
        unadjusted = compare(control.without_before(), treated.without_before(), alpha=alpha)
        return unadjusted.noting(f"Unadjusted: {why}.")

    slope = _slope(arms[0] + arms[1]) if adjustment == CUPED else float(adjustment == DIFFERENCES)
    if not any(_varies(arm, slope) for arm in arms):
        return _without_variation(control, treated, slope, adjustment, alpha)
    estimate = _student(arms, slope, adjustment, alpha)
    if adjustment != DIFFERENCES and (test := PermutationTest.if_needed(control, treated, alpha)):
        total = arms[0] + arms[1]
        estimate = _permuted(estimate, test, abs(slope) * math.sqrt(_covariance(total)[1, 1] / total.count()))
    return with_valid_lift_interval(estimate, control, treated)


def _why_before_is_useless(control: Sample, treated: Sample, arms: tuple[Aggregates, ...], adjustment: str) -> str:
    if math.isnan(control.value_before + treated.value_before):
        return "the metric is undefined in an arm's before period"
    if adjustment == DIFFERENCES:
        return ""
    total = arms[0] + arms[1]
    if total.ratio_var(*_BEFORE) <= ROUNDING * _size(total, *_BEFORE):
        return "the before period does not vary"
    if len(control) + len(treated) < 6:
        return "there are too few units to learn from the before period"
    # Adjusting would move an exact zero, such as NTHR after perfect screening, to a value that cannot occur.
    return "" if control.numer.any() and treated.numer.any() else "the metric is zero throughout an arm"


def _slope(total: Aggregates) -> float:
    return total.ratio_cov(*_AFTER, *_BEFORE) / total.ratio_var(*_BEFORE)


def _covariance(arm: Aggregates) -> Floats:
    """Of a unit's terms in the metric, after and before, by the delta method."""
    both = arm.ratio_cov(*_AFTER, *_BEFORE)
    return np.array([[arm.ratio_var(*_AFTER), both], [both, max(arm.ratio_var(*_BEFORE), 0)]])


def _variance(arm: Aggregates, slope: float) -> float:
    weights = np.array([1, -slope])
    return max(float(weights @ _covariance(arm) @ weights), 0.0)


def _size(arm: Aggregates, numer: str, denom: str) -> float:
    return (arm.var(numer) + ROUNDING * arm.mean(numer) ** 2) / arm.mean(denom) ** 2


def _varies(arm: Aggregates, slope: float) -> bool:
    return _variance(arm, slope) > ROUNDING * (_size(arm, *_AFTER) + slope**2 * _size(arm, *_BEFORE))


def _without_variation(control: Sample, treated: Sample, slope: float, adjustment: str, alpha: float) -> EffectEstimate:
    """With no spread to measure, the chance of such a clean split by luck is all there is to go on."""
    expected = control.value + (slope * (treated.value_before - control.value_before) if slope else 0)
    same = math.isclose(expected, treated.value, rel_tol=1e-9)
    estimate = EffectEstimate(treated.value if same else expected, treated.value, adjustment=adjustment, test="exact")
    ways = math.comb(len(control) + len(treated), min(len(control), len(treated), 20))
    estimate = replace(estimate, p_value=1.0 if same else 2 / ways, note="The units within each arm do not vary.")
    if not same and estimate.p_value >= alpha:
        return estimate
    difference, lift = estimate.difference, estimate.lift
    return replace(estimate, difference_low=difference, difference_high=difference, lift_low=lift, lift_high=lift)


def _student(arms: tuple[Aggregates, Aggregates], slope: float, adjustment: str, alpha: float) -> EffectEstimate:
    after, before = (
        np.array([arm.mean(numer) / arm.mean(denom) for arm in arms]) for numer, denom in (_AFTER, _BEFORE)
    )
    # Both arms are moved to one level of the before period: that of all units, or without randomisation the treated's.
    weights = np.array([arm.count() * arm.mean("denom_before") for arm in arms])
    level = np.array([0, 1]) if adjustment == DIFFERENCES else weights / weights.sum()
    moves = slope * (level - np.eye(2))
    values = after + moves @ before

    adjusted = (
        Aggregates(arm.count(), {"value": value}, {"value": _variance(arm, slope)})
        for arm, value in zip(arms, values.tolist(), strict=True)
    )
    result = tt.Mean("value", confidence_level=1 - alpha, **_WELCH).analyze_aggregates(*adjusted)
    low, high = float(result.effect_size_ci_lower), float(result.effect_size_ci_upper)

    slopes = [np.column_stack([np.eye(2)[index], moves[:, index]]) for index in range(2)]
    covariance = sum(each @ _covariance(arm) @ each.T / arm.count() for each, arm in zip(slopes, arms, strict=True))
    error = math.sqrt(sum(_variance(arm, slope) / arm.count() for arm in arms))
    lifts = fieller(values, np.asarray(covariance) * ((high - low) / 2 / error) ** 2)
    return EffectEstimate(*values.tolist(), low, high, *lifts, result.pvalue, adjustment, "Welch")  # type: ignore[call-arg]


def fieller(values: Floats, margins: Floats) -> tuple[float, float]:
    """The lifts for which `value - ratio * control_value` is within its margin of zero.

    `margins` is the values' covariance times the squared critical value. A ratio of one is the test of no difference,
    so this interval agrees with the p-value, as one on a logarithmic scale would not.
    """
    (a, b), (_, c) = np.outer(values, values) - margins
    if a <= 0:
        return math.nan, math.nan
    root = math.sqrt(max(b * b - a * c, 0))
    return _as_lifts(((b - root) / a, (b + root) / a), values[0])


def _as_lifts(ratios: tuple[float, float], control_value: float) -> tuple[float, float]:
    low, high = sorted(math.copysign(1, control_value) * float(ratio - 1) for ratio in ratios)
    return low, high


def _permuted(estimate: EffectEstimate, test: PermutationTest, level_error: float) -> EffectEstimate:
    """`level_error` is the standard error of the level to which CUPED has moved both arms."""
    if estimate.adjustment == CUPED and estimate.control_value * estimate.value > 0 and (values := test.values()):
        # A giant in the treated arm bends a slope that both arms share, so it is fitted with the effect taken out.
        estimate = replace(estimate, control_value=values[0], value=values[1])
    base, difference = estimate.control_value, estimate.difference
    reach = (estimate.difference_high - estimate.difference_low) / 2
    if base * estimate.value <= 0:  # no division takes such an effect out
        low, high = test.difference_interval(difference, reach)
        lifts = (math.nan, math.nan) if math.isnan(estimate.lift_low) else (low / abs(base), high / abs(base))
    else:
        lifts = _as_lifts(test.ratio_interval(estimate.value / base, reach / abs(base)), base)
        if estimate.adjustment == CUPED and math.isfinite(sum(lifts)):
            # Effects grow with a shop's size. Subtracting one amount from every shop would leave that part in the
            # residuals, where CUPED has made it count, and miss the effect on giants that the arm happens to lack.
            low, high = (lift * abs(base) for lift in lifts)
            # The level is itself uncertain, and more so upwards, since a sample of skewed shops mostly lacks giants.
            down = min(1.96 * level_error / abs(base), 0.9)
            up = down / (1 - down)
            low = difference - math.hypot(difference - low, low * (up if low < 0 else down))
            high = difference + math.hypot(difference - high, high * (up if high > 0 else down))
        else:
            low, high = test.difference_interval(difference, reach)
    ends = {"difference_low": low, "difference_high": high, "lift_low": lifts[0], "lift_high": lifts[1]}
    return replace(estimate, **ends, p_value=test.p_value(), test="permutation")  # type: ignore[arg-type]


def with_valid_lift_interval(estimate: EffectEstimate, control: Sample, treated: Sample) -> EffectEstimate:
    if not math.isfinite(estimate.difference_high - estimate.difference_low):
        estimate = replace(estimate, difference_low=math.nan, difference_high=math.nan)
    if not treated.numer.any():
        why = "the arm's value is exactly zero"
    elif not math.isfinite(estimate.lift_high - estimate.lift_low):
        why = "the control's value is too near zero"
    elif estimate.lift_low < -1 < estimate.lift and min(control.numer.min(), treated.numer.min()) >= 0:
        return replace(estimate, lift_low=-1.0)
    else:
        return estimate
    return replace(estimate, lift_low=math.nan, lift_high=math.nan).noting(f"The lift has no interval: {why}.")
