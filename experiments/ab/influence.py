"""Finds a single unit that decides a result, such as a shop with one mistyped order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from liftworks.experiments.ab.comparison import Estimate
from liftworks.experiments.ab.sample import Floats, Sample

LEAST_UNITS = 10
DOMINANT = 1 / 3  # of the estimate's variance; in a small sample, at least as much as `PEERS` units usually have
PEERS = 8


class Outlier(NamedTuple):
    treated: bool  # its arm
    place: int  # in that arm's sample
    without: Estimate


def deciding_unit(
    control: Sample, treated: Sample, estimate: Estimate, compare: Callable[[Sample, Sample], Estimate], paired: bool
) -> Outlier | None:
    """One that has much of the variance, and without which the result is clear where it was not, or the reverse.

    So is one that takes the estimate far outside the interval that the others give.
    """
    count = len(control) + len(treated)
    if count < LEAST_UNITS or np.isnan(estimate.difference_low):
        return None
    arms = [_influence(control), _influence(treated)]
    parts = [np.square(arms[1] - arms[0]) * (abs(arms[arm]) >= abs(arms[1 - arm])) for arm in (0, 1)] if paired else []
    parts = parts or [np.square(each) for each in arms]
    arm = int(parts[1].max() > parts[0].max())
    if parts[arm].max() <= max(DOMINANT, PEERS / count) * (parts[0].sum() + parts[1].sum()):
        return None
    place = int(parts[arm].argmax())
    rest = [each.without(place) if paired or index == arm else each for index, each in enumerate((control, treated))]
    without = compare(*rest)
    width = without.difference_high - without.difference_low
    moved = abs(without.difference - estimate.difference)
    decides = moved > width or (_side(without) != _side(estimate) and moved > width / 4)
    return Outlier(bool(arm), place, without) if decides else None


def _side(estimate: Estimate) -> int:
    return (estimate.difference_low > 0) - (estimate.difference_high < 0)


def _influence(arm: Sample) -> Floats:
    """How far each unit moves its arm's value, beyond what its size before the trial explains."""
    after = (arm.numer - arm.value * (1 if arm.denom is None else arm.denom)) / (
        len(arm) if arm.denom is None else arm.denom.sum()
    )
    if arm.numer_before is None or np.isnan(arm.value_before):
        return after
    before = arm.numer_before - arm.value_before * (1 if arm.denom_before is None else arm.denom_before)
    # The slope leaves out the unit that is largest in either period, or an outlier would explain itself.
    others = np.ones(len(arm), dtype=bool)
    others[[abs(after).argmax(), abs(before).argmax()]] = False
    centred = before[others] - before[others].mean() if others.any() else before[others]
    return after - before * (centred @ after[others]) / (centred @ centred) if centred.any() else after
