"""One metric of a switchback: Student's t on pairs of neighbouring periods, of which one was treated at random."""

import math

import numpy as np
from scipy import stats

from liftworks.experiments.ab.comparison import ALPHA, EffectEstimate, fieller, with_valid_lift_interval
from liftworks.experiments.ab.sample import Floats, Sample

MIN_PAIRS = 3


def compare_pairs(control: Sample, treated: Sample, *, alpha: float = ALPHA) -> EffectEstimate:
    """The samples list the pairs in the same order."""
    values = np.array([control.value, treated.value])
    if len(control) < MIN_PAIRS:
        return EffectEstimate(
            control.value, treated.value, note=f"Too small: fewer than {MIN_PAIRS} pairs of periods are complete."
        )
    if math.isnan(values.sum()):
        return EffectEstimate(control.value, treated.value, note="Undefined: the denominator is zero in an arm.")
    terms = np.array([_terms(control), _terms(treated)])
    differences = terms[1] - terms[0]
    if (error := stats.sem(differences)) <= 1e-9 * abs(values).max():
        return EffectEstimate(control.value, treated.value, note="The pairs of periods do not vary.")
    test = stats.ttest_1samp(differences, 0)
    low, high = map(float, test.confidence_interval(1 - alpha))
    lifts = fieller(values, np.cov(terms) / len(control) * ((high - low) / 2 / error) ** 2)
    estimate = EffectEstimate(control.value, treated.value, low, high, *lifts, float(test.pvalue), test="paired")
    return with_valid_lift_interval(estimate, control, treated)


def _terms(arm: Sample) -> Floats:
    """Each period's part in the metric, by the delta method. Their mean is the metric."""
    return arm.numer if arm.denom is None else arm.value + (arm.numer - arm.value * arm.denom) / arm.denom.mean()
