"""A trial of shops, run many times over on sales drawn from their history.

The usual formula for power takes an effect to add the same amount to every unit. A menu adds more to a large shop, and
nothing to one that keeps its campaign. After CUPED has taken out the shops' sizes, that unevenness is a large part of
the spread that the test sees, so a trial of a few dozen shops finds much less than the formula promises.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from liftworks.experiments.ab.sample import Floats
from liftworks.experiments.ab.stratification import assign_stratified

RUNS = 1000
MAX_SHOPS = 2000  # with more, the formula is close enough


@dataclass(frozen=True)
class ShopSales:
    """One entry a shop, in the order of the line from which the arms are dealt.

    Attributes:
        sizes: Expected sales.
        spreads: How much each shop's sales vary, in any unit.
        effects: Each shop's lift, in any unit.
    """

    sizes: Floats
    spreads: Floats
    effects: Floats


class PowerSimulation:
    """`count` shops like these, of which `share` are treated. The draws are fixed, so power rises smoothly."""

    def __init__(self, shops: ShopSales, count: int, share: float, alpha: float) -> None:
        rng, like = np.random.default_rng(0), (2 * np.arange(count) + 1) * len(shops.sizes) // (2 * count)
        if count < len(shops.sizes):  # two arms of several: each run has its own shops
            like = ((np.arange(count) + rng.random((RUNS, count))) * len(shops.sizes) / count).astype(int)
        split = {"control": 1 - share, "treated": share}
        self._treated = np.array([assign_stratified(count, split, rng) == "treated" for _ in range(RUNS)])
        self._sizes = np.broadcast_to(shops.sizes[like] / shops.sizes.mean(), (RUNS, count))
        self._luck = rng.standard_normal((RUNS, count)) * shops.spreads[like] / np.sqrt(np.mean(shops.spreads**2))
        self._effects = self._treated * shops.effects[like] / np.average(shops.effects, weights=shops.sizes)
        self._alpha = alpha

    def power(self, lift: float, variance: float) -> float:
        """How often Welch's test, after CUPED, finds the lift. `variance` is a unit's, as `Noise` gives it."""
        after = (self._sizes + np.sqrt(variance) * self._luck) * (1 + lift * self._effects)
        before = self._sizes - self._sizes.mean(axis=1, keepdims=True)
        slopes = np.sum(after * before, axis=1) / np.maximum(np.sum(before**2, axis=1), 1e-12)
        rest, arms = after - slopes[:, None] * before, (~self._treated, self._treated)

        counts = np.array([arm[0].sum() for arm in arms])[:, None]
        means = np.array([np.sum(rest * arm, axis=1) for arm in arms]) / counts
        errors = (np.array([np.sum(rest**2 * arm, axis=1) for arm in arms]) / counts - means**2) / (counts - 1)
        errors = np.maximum(errors, 1e-30)
        freedom = errors.sum(axis=0) ** 2 / np.sum(errors**2 / (counts - 1), axis=0)
        statistics = np.sign(lift) * (means[1] - means[0]) / np.sqrt(errors.sum(axis=0))
        return float(np.mean(special.stdtr(freedom, -statistics) < self._alpha / 2))
