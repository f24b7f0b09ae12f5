"""How sure a gain is."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import stdtrit

# A bootstrap shows the noise in the logs, but not the error of the model's own form, which grows with the gain
# claimed. This standard deviation, as a share of the gain, was set on simulated markets; see docs/model.md.
MODEL_ERROR = 0.12


def margin_of_error(gain: float, draws: Sequence[float]) -> float | None:
    """Half the width of the 95% interval, or None without bootstrap draws."""
    if len(draws) < 2:
        return None
    noise = _quantile(len(draws)) * np.sqrt(np.mean(np.square(np.subtract(draws, gain))))
    return float(np.hypot(noise, 1.96 * MODEL_ERROR * gain))


@cache
def _quantile(degrees_of_freedom: int) -> float:
    return float(stdtrit(degrees_of_freedom, 0.975))
