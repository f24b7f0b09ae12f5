"""CVR, CPA, return on ad spend and NTHR-A from a private measurement's totals, with intervals that include the noise.

Each is a ratio of two sums over users. Its variance needs the sum of their products too, which neither party has. So
that is taken at its least, and the intervals are somewhat wider than those of a plain join.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from liftworks.experiments.ab.comparison import ALPHA, EffectEstimate, fieller
from liftworks.experiments.ab.evaluation import Evaluation, Result, evaluate_units
from liftworks.experiments.ab.measurement import CLEAR_ERRORS, ArmTotals, Measurement, Noisy
from liftworks.experiments.ab.metrics import PRESETS, ROAS, choose_metrics
from liftworks.experiments.ab.sequential import ConfidenceSequence
from liftworks.experiments.ab.split import ArmShares
from liftworks.tables.cells.labels import some_of
from liftworks.tables.sheets.sheet import Finding
from liftworks.tables.trials.units import Units

METRICS = {metric.name: metric for metric in (*PRESETS["ads"], ROAS)}
_TEST = "z, with noise"


class Ratio(NamedTuple):
    """An arm's value. What cannot be known is NaN, and `note` says why."""

    value: float
    variance: float = math.nan
    note: str = ""


def evaluate_measurement(
    measurement: Measurement, units: Units, control: str, split: ArmShares | None = None, primary: str = "cvr"
) -> Evaluation:
    """The measured metrics, and then those that the publisher's `units` give by themselves."""
    arm, sequence = measurement.arms[control], ConfidenceSequence.at(units.progress)
    has_values = arm.value is not None or measurement.max_value == 0
    lacking = {
        "cpa": "the log's cost" * (arm.spend is None),
        "roas": "the log's cost" * (arm.spend is None) or "the conversions' value" * (not has_values),
        "nthr_a": "--non-targeting" * (arm.non_target_clicks is None),
    }
    names = [name for name in _RATIOS if not lacking.get(name)]
    others = [each for each in measurement.arms if each != control]
    measured = [result_of(measurement, name, control, each, sequence) for name in names for each in others]
    absent = {"conversions"} if units.after["displays"].any() else {"conversions", "displays"}
    own, _ = choose_metrics("ads", (), (), units.after.keys() - absent)
    own = [metric for metric in own if metric.name not in names]
    pending = dict.fromkeys(["conversions", "value"], measurement.why_pending) if measurement.why_pending else {}
    units = replace(units, pending=pending)
    evaluation = evaluate_units(units, own, control, split=split, primary=primary, measured=measured)
    left_out = [
        Finding("metrics", f"The metric {name} was left out, for lack of {what}.", 1)
        for name, what in lacking.items()
        if what and name not in (metric.name for metric in own)
    ]
    warnings = evaluation.warnings + [measurement.why_pending] * bool(pending)
    if measurement.ends_with_the_clicks and not pending:
        warnings.append(
            "The conversions end when the clicks do. If later ones were left out of the export, these results are "
            "wrong, and favour the arm that converts sooner."
        )
    if small := [each for each in evaluation.counts if each not in measurement.arms]:
        warnings.append(f"No conversions were measured in {some_of(small)}, where fewer than --min-size users clicked.")
    return replace(evaluation, findings=evaluation.findings + left_out, warnings=warnings, measurement=measurement)


def result_of(
    measurement: Measurement, name: str, control: str, arm: str, sequence: ConfidenceSequence | None = None
) -> Result:
    base, other = (_RATIOS[name](measurement.arms[each], measurement) for each in (control, arm))
    estimate = _compare(base, other, sequence.alpha if sequence else ALPHA)
    if sequence:
        estimate = replace(estimate, p_value=sequence.p_value(estimate.p_value))
    users = (measurement.arms[each].users for each in (control, arm))
    return Result(METRICS[name], arm, "", estimate, *users, base.value, other.value, math.nan, math.nan, math.nan)  # type: ignore[call-arg,arg-type]


def _compare(base: Ratio, arm: Ratio, alpha: float) -> EffectEstimate:
    estimate = EffectEstimate(base.value, arm.value, note=base.note or arm.note)
    if not (error := math.sqrt(base.variance + arm.variance)) > 0:
        return estimate if estimate.note else estimate.noting("Nothing varies within either arm.")
    critical, difference = float(-ndtri(alpha / 2)), estimate.difference
    low, high = fieller(np.array([base.value, arm.value]), np.diag([base.variance, arm.variance]) * critical**2)
    return replace(
        estimate if math.isfinite(low) else estimate.noting("The lift has no interval: the control is too near zero."),
        difference_low=difference - critical * error,
        difference_high=difference + critical * error,
        lift_low=max(low, -1.0),
        lift_high=high,
        p_value=float(2 * ndtr(-abs(difference) / error)),
        test=_TEST,
    )


def _ratio(numer: Noisy, denom: Noisy, products: float) -> Ratio:
    """By the delta method. `products` is the sum over users of one times the other."""
    if not denom.total > 0:
        return Ratio(math.nan, note="Undefined: the denominator is zero in an arm.")
    value = numer.total / denom.total
    sampling = max(numer.squares - 2 * value * products + value**2 * denom.squares, 0)
    return Ratio(value, (sampling + numer.variance + value**2 * denom.variance) / denom.total**2)


def _possible(sums: Noisy, least: float, cap: float | None) -> Noisy:
    """Within what holds without noise: each user has zero, or from about `least` to the cap."""
    total = max(sums.total, 0)
    squares = min(max(sums.squares, least * total), math.inf if cap is None else cap * total)
    return Noisy(total=total, squares=squares, variance=sums.variance)


def _conversions(arm: ArmTotals, measurement: Measurement) -> Noisy:
    return _possible(arm.conversions, 1, measurement.max_conversions)


def _noiseless(sums: object) -> Noisy:
    return Noisy(**vars(sums), variance=0)


def _cvr(arm: ArmTotals, measurement: Measurement) -> Ratio:
    conversions = _conversions(arm, measurement)
    return _ratio(conversions, _noiseless(arm.clicks), conversions.total)  # whoever converts has clicked once at least


def _cpa(arm: ArmTotals, measurement: Measurement) -> Ratio:
    conversions = _conversions(arm, measurement)
    ratio = _ratio(_noiseless(arm.spend), conversions, 0)
    if conversions.total > CLEAR_ERRORS * math.sqrt(conversions.squares + conversions.variance):
        return ratio
    return Ratio(math.nan if conversions.variance else ratio.value, note="An arm has too few conversions to divide by.")


def _roas(arm: ArmTotals, measurement: Measurement) -> Ratio:
    values = [each.value for each in measurement.arms.values() if each.value]
    error = math.sqrt(sum(each.variance for each in values))
    if arm.value is None or (error and sum(each.total for each in values) < CLEAR_ERRORS * error):
        return Ratio(math.nan, note="There are too few conversions to tell their value from the noise.")
    mean = arm.value.total / max(arm.conversions.total, 1)
    return _ratio(_possible(arm.value, mean, measurement.max_value), _noiseless(arm.spend), 0)


def _nthr(arm: ArmTotals, measurement: Measurement) -> Ratio:
    assert arm.non_target_clicks is not None
    clicks = _noiseless(arm.capped_clicks)
    listed = _possible(arm.non_target_clicks, 1, measurement.max_clicks)
    listed = listed.model_copy(update={name: min(getattr(listed, name), getattr(clicks, name)) for name in _SUMS})
    return _ratio(listed, clicks, listed.squares)  # a user's clicks are all listed, or none is


_SUMS = ("total", "squares")
_RATIOS: dict[str, Callable[[ArmTotals, Measurement], Ratio]] = {
    "cvr": _cvr,
    "cpa": _cpa,
    "roas": _roas,
    "nthr_a": _nthr,
}
