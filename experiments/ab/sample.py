"""One metric's values in one arm, and its summary for tea-tasting."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray
from tea_tasting.aggr import Aggregates

Floats = NDArray[np.float64]
_NAMES = ("numer", "denom", "numer_before", "denom_before")
_BLOCK = 8192  # units centred at a time, so that they stay in the cache


@dataclass(frozen=True)
class Sample:
    """One entry a randomised unit in each array. The metric is a ratio of sums; without `denom`, a mean.

    A unit whose before period is unknown has zero in both `numer_before` and `denom_before`, and so has no say in it.
    """

    numer: Floats
    denom: Floats | None = None
    numer_before: Floats | None = None
    denom_before: Floats | None = None

    def __len__(self) -> int:
        return len(self.numer)

    @property
    def columns(self) -> dict[str, Floats]:
        return {name: values for name in _NAMES if (values := getattr(self, name)) is not None}

    @cached_property
    def value(self) -> float:
        return _ratio(self.numer, self.denom)

    @cached_property
    def value_before(self) -> float:
        return np.nan if self.numer_before is None else _ratio(self.numer_before, self.denom_before)

    @property
    def chain_ratio(self) -> float:
        """The change from before to after as a share. A mean's is over the units that have both periods."""
        before = self.value_before
        if np.isnan(before) or not before:
            return np.nan
        weights = self.denom_before if self.denom is None else None  # for a mean, 1 where the before period is known
        after = self.value if weights is None else _ratio(self.numer * weights, weights)
        return (after - before) / abs(before)

    def without_before(self) -> "Sample":
        return Sample(self.numer, self.denom)

    def without(self, places: list[int]) -> "Sample":
        return Sample(**{name: np.delete(values, places) for name, values in self.columns.items()})

    def only_before(self) -> "Sample":
        assert self.numer_before is not None
        return Sample(self.numer_before, self.denom_before)

    def aggregates(self) -> Aggregates:
        """Means, variances and covariances of all four columns. An absent one is a constant 1."""
        means = {name: float(values.mean()) for name, values in self.columns.items()}
        products = dict.fromkeys(combinations_with_replacement(_NAMES, 2), 0.0)
        for start in range(0, len(self), _BLOCK):
            centred = {name: values[start : start + _BLOCK] - means[name] for name, values in self.columns.items()}
            for left, right in combinations_with_replacement(centred, 2):
                products[left, right] += float(centred[left] @ centred[right]) / (len(self) - 1)
        variances = {name: products.pop((name, name)) for name in _NAMES}
        return Aggregates(len(self), dict.fromkeys(_NAMES, 1.0) | means, variances, products)


def _ratio(numer: Floats, denom: Floats | None) -> float:
    total = len(numer) if denom is None else denom.sum()
    return float(numer.sum() / total) if total else np.nan
