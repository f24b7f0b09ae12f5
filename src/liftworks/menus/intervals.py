"""How sure a gain is."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import stdtrit

# A model's draws show the noise in the logs, but not the error of its own form. These standard deviations allow for
# that in any change of menu. They were set on simulated markets of several behaviours.
SHARE_OF_GAIN, SHARE_OF_VALUE = 0.2, 0.005


def margin_of_error(gain: float, draws: Sequence[float], current_value: float) -> float | None:
    """Half the width of the 95% interval, or None without draws."""
    if len(draws) < 2:
        return None
    noise = _quantile(len(draws)) * np.sqrt(np.mean(np.square(np.subtract(draws, gain))))
    return float(np.hypot(noise, _error_of_form(gain, current_value)))


def interval(
    gain: float, draws: Sequence[float], current_value: float, if_ignored: float | None, rivals: Sequence[float]
) -> tuple[float, float]:
    """The 95% interval, widened to hold the gain under each rival response.

    Where the response may be nil, the draws' side of it ends at the gain if the menus are ignored.
    """
    if (margin := margin_of_error(gain, draws, current_value)) is None:
        return np.nan, np.nan
    ends = [gain - margin, gain + margin]
    if if_ignored is not None:
        error = 1.96 * SHARE_OF_GAIN * abs(if_ignored)
        ends = [if_ignored - error, gain + margin] if if_ignored <= gain else [gain - margin, if_ignored + error]
    ends += [rival + side * _error_of_form(rival, current_value) for rival in rivals for side in (-1, 1)]
    return min(ends), max(ends)


def _error_of_form(gain: float, current_value: float) -> float:
    return 1.96 * float(np.hypot(SHARE_OF_GAIN * gain, SHARE_OF_VALUE * current_value)) if gain else 0.0


@cache
def _quantile(degrees_of_freedom: int) -> float:
    return float(stdtrit(degrees_of_freedom, 0.975))
