"""Finds a unit or a few that decide a result, such as a shop with one mistyped order, or two bots."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from liftworks.experiments.ab.comparison import EffectEstimate
from liftworks.experiments.ab.sample import Floats, Sample

MIN_UNITS = 10  # that are not zero
DOMINANT = 1 / 3  # of the estimate's variance; in a small sample, at least as much as `PEERS` units usually have
PEERS = 8
MAX_OUTLIERS, APART = 20, 5  # several count together if each moves the estimate this many times as far as the next


class Outliers(NamedTuple):
    places: list[tuple[int, int]]  # each one's arm (0 is the control) and its place in that sample
    without: EffectEstimate


def influential_units(
    control: Sample,
    treated: Sample,
    estimate: EffectEstimate,
    compare: Callable[[Sample, Sample], EffectEstimate],
    paired: bool,
) -> Outliers | None:
    """They have much of the variance, and without them the result is clear where it was not, or the reverse.

    Or else they take the estimate far outside the interval that the others give.
    """
    count = len(control) + len(treated)
    if np.count_nonzero(control.numer) + np.count_nonzero(treated.numer) < MIN_UNITS or np.isnan(
        estimate.difference_low
    ):
        return None
    arms = [_influence(control), _influence(treated)]
    if paired:  # a pair's difference is put down to its more extreme half
        arms = [(arms[1] - arms[0]) * (abs(arms[arm]) >= abs(arms[1 - arm])) for arm in (0, 1)]
    parts, most = np.square(np.concatenate(arms)), max(min(MAX_OUTLIERS, count // 15), 1)
    if most * parts.max() <= DOMINANT * parts.sum():
        return None
    top = np.argpartition(parts, -most - 1)[-most - 1 :]
    top = top[np.argsort(-parts[top])]
    gaps = np.flatnonzero(parts[top[:-1]] > APART**2 * parts[top[1:]])
    top = top[: 1 + (gaps[-1] if len(gaps) else 0)]
    if parts[top].sum() <= max(DOMINANT, PEERS / count) * parts.sum():
        return None
    places = [(0, place) if place < len(control) else (1, place - len(control)) for place in top.tolist()]
    gone = ([place for own, place in places if paired or own == arm] for arm in (0, 1))
    without = compare(control.without(next(gone)), treated.without(next(gone)))
    width = without.difference_high - without.difference_low
    moved = max(abs(without.difference - estimate.difference), np.sqrt(parts[top].sum()))
    decides = moved > width or (_side(without) != _side(estimate) and moved > width / 4)
    return Outliers(places, without) if decides else None


def _side(estimate: EffectEstimate) -> int:
    return (estimate.difference_low > 0) - (estimate.difference_high < 0)


def _influence(arm: Sample) -> Floats:
    """How far each unit moves its arm's value, beyond what its size before the trial explains."""
    total = len(arm) if arm.denom is None else arm.denom.sum()
    after = (arm.numer - arm.value * (1 if arm.denom is None else arm.denom)) / total
    if arm.numer_before is None or np.isnan(arm.value_before):
        return after
    before = arm.numer_before - arm.value_before * (1 if arm.denom_before is None else arm.denom_before)
    # The slope leaves out the units that are largest in either period, or an outlier would explain itself.
    others, few = np.ones(len(arm), dtype=bool), max(min(MAX_OUTLIERS, len(arm) // 20), 1)
    for values in (after, before):
        others[np.argpartition(abs(values), -few)[-few:]] = False
    centred = before[others] - before[others].mean() if others.any() else before[others]
    return after - before * (centred @ after[others]) / (centred @ centred) if centred.any() else after
