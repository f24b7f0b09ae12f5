"""Whether the advertiser's file covers the days in which the clicks could convert, and what the caps leave out."""

import math
from typing import Literal

import numpy as np

from liftworks.privacy.measurement import contributions
from liftworks.privacy.measurement.caps import Caps
from liftworks.privacy.measurement.contributions import Conversions
from liftworks.privacy.measurement.windows import Integers

# A file that has just the days of the clicks is whole only if all its conversions came on the day of their click.
Coverage = Literal["whole", "cut", "just the clicks' days"]

CLICK_SHARES = (0, 0.2, 0.8, 0.99)  # by the days that they reach, a few stray clicks decide nothing
_MISSED = 20  # conversions, that a file's pace would have brought in days that have none
_MUCH = 0.1
_CAPPED = [("those days' conversions", "--max-conversions", 1), ("their value", "--max-value", 100)]


def coverage_of(days: Integers, click_days: tuple[int, ...], window: int, saved: int) -> Coverage:
    """`click_days` are those by which `CLICK_SHARES` of the clicks were made, and `saved` is the file's date."""
    first, early, late, last = click_days
    goes_on = np.mean(days > last + window + 1) > 0.05 if len(days) else False
    if not len(days := days[days <= last + window]):
        return "cut" if first <= saved <= late + window else "whole"
    start, end = int(days.min()), int(days.max())

    def pace(since: int, length: int) -> float:
        return np.count_nonzero((since <= days) & (days < since + length)) / length

    if first <= saved and max(saved, end + 1) <= late + window:
        return "cut"
    # A copy has a new date. But a log does not start or stop at full pace by itself, unless its delays are all alike.
    opening, closing = pace(start, 7), pace(end - 6, 7)
    is_shifted = abs((end - last) - (start - first)) <= 1 and pace(end - 1, 2) > 0.5 * closing and not goes_on
    starts_abruptly = start <= last and not is_shifted and pace(start, 1) > 0.75 * opening
    if opening * (start - early - (1 if starts_abruptly else window)) > _MISSED:
        return "cut"
    if end > last or end >= late + window or closing * (late + window - end) <= _MISSED:
        return "whole"
    before, at_first, at_end = pace(first - 3, 3), pace(first, 1), pace(end, 1)
    has_delays = at_end - at_first > 4 * math.sqrt(at_end + at_first)
    if closing * (last - end - 1) > _MISSED or before > closing / 2 or has_delays:
        return "cut"
    return "just the clicks' days"


def cut_by_caps(conversions: Conversions, caps: Caps) -> list[str]:
    """In exact figures, and so for the advertiser alone."""
    notes, kept = [], np.sum(contributions.records(conversions, caps).amounts, axis=0)[::2]
    for (what, option, unit), each, counted, cap in zip(_CAPPED, conversions.by_user(), kept, caps, strict=True):
        if cap and counted < each.sum():
            cut = 1 - counted / each.sum()
            notes.append(f"The caps left out {cut:.1%} of {what}.")
            if cut > _MUCH:
                enough = math.ceil(np.quantile(each, 0.95, method="inverted_cdf", weights=each) / unit)
                notes[-1] = f"Warning: {notes[-1]} To keep nearly all, agree on {option} {enough}."
    return notes
