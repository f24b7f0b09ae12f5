"""The tensors that every variant of DMCNet reads and returns. Money is in cents.

Shapes: S exposures, V visits, T tiers (the longest menu; shorter ones are padded at the end).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from liftworks.tiers import KINDS, AmountOff, Menu, Reward, Tier, tiers_reached

NO_ORDER, PLAIN_ORDER, FIRST_TIER = 0, 1, 2  # a visit's outcomes; tier j is FIRST_TIER + j


class TierTensors(NamedTuple):
    thresholds: Tensor  # (S, T)
    discounts: Tensor  # (S, T): what each is worth at its threshold
    shown: Tensor  # (S, T), false for padding
    kinds: Tensor  # (S, T): places in KINDS
    rates: Tensor  # (S, T): of percentages, and zero for the other kinds
    caps: Tensor  # (S, T)

    @classmethod
    def of(cls, menus: Sequence[Menu]) -> "TierTensors":
        width = max(1, max(map(len, menus), default=0))
        padding = (AmountOff(-1, 0),) * width
        rows = [_numbers(tier) for menu in menus for tier in (*menu, *padding)[:width]]
        numbers = torch.from_numpy(np.array(rows, dtype=np.float32).reshape(-1, width, 5))
        thresholds, discounts, kinds, rates, caps = numbers.unbind(-1)
        return cls(thresholds.clamp(min=0), discounts, thresholds >= 0, kinds.long(), rates, caps)

    @classmethod
    def amounts_off(cls, thresholds: Tensor, discounts: Tensor) -> "TierTensors":
        none = torch.zeros_like(thresholds)
        return cls(thresholds, discounts, thresholds > 0, none.long(), none, none + torch.inf)

    @property
    def rewards(self) -> Reward:
        return Reward(self.thresholds, self.discounts * (self.rates == 0), self.rates, self.caps)


def _numbers(tier: Tier) -> tuple[float, ...]:
    if len(tier) == 2:  # by far the commonest, and a search converts thousands
        return (*tier, 0, 0, np.inf)
    reward = Reward.of(tier)
    return tier.threshold, tier.discount, KINDS.index(tier.kind), reward.rate, reward.cap


class Exposures(NamedTuple):
    """One row for each stretch of one week in which a shop showed one menu. Index 0 is the unknown slot."""

    shop: Tensor
    city: Tensor
    category: Tensor
    week: Tensor
    scale: Tensor  # the shop's typical basket
    usual_orders: Tensor  # what the shop's average pace would bring in these days
    weight: Tensor  # one, except in a bootstrap replica
    thresholds: Tensor
    discounts: Tensor
    shown: Tensor
    kinds: Tensor
    rates: Tensor
    caps: Tensor

    @property
    def tiers(self) -> TierTensors:
        return TierTensors(*self[-len(TierTensors._fields) :])

    def take(self, rows: Tensor) -> "Exposures":
        return Exposures(*(column[rows] for column in self))


class Visits(NamedTuple):
    """One row a visit, or a row of an offers log."""

    exposure: Tensor
    customer: Tensor
    age: Tensor
    gender: Tensor
    weekday: Tensor
    history: Tensor  # (V, H): the customer's earlier days
    numbers: Tensor  # (V, N): the shop's earlier days, and the user's own numeric features
    words: Tensor  # (V, W): the user's own categorical features
    basket: Tensor  # NaN without an order, and in offers logs
    target: Tensor  # offers logs: the tier that this row is about
    triggered: Tensor  # offers logs: whether it was used

    def take(self, rows: Tensor) -> "Visits":
        return Visits(*(column[rows] for column in self))


class Batch(NamedTuple):
    """Visits, sorted by exposure when they come from a visits log, and the exposures that they point to."""

    exposures: Exposures
    visits: Visits

    def of_visits(self, rows: Tensor) -> "Batch":
        visits = self.visits.take(rows)
        used, exposure = visits.exposure.unique(return_inverse=True)
        return Batch(self.exposures.take(used), visits._replace(exposure=exposure))

    def of_exposures(self, rows: Tensor) -> "Batch":
        starts = torch.searchsorted(self.visits.exposure, rows)
        counts = torch.searchsorted(self.visits.exposure, rows, right=True) - starts
        exposure = torch.repeat_interleave(counts)
        visits = self.visits.take(torch.arange(len(exposure)) + (starts - counts.cumsum(0) + counts)[exposure])
        return Batch(self.exposures.take(rows), visits._replace(exposure=exposure))

    def outcomes(self) -> Tensor:
        """What each visit came to. Only the highest tier reached counts."""
        exposure, basket = self.visits.exposure, self.visits.basket
        thresholds = torch.where(self.exposures.shown, self.exposures.thresholds, torch.inf)[exposure]
        return torch.where(basket.isnan(), NO_ORDER, PLAIN_ORDER + tiers_reached(thresholds.T, basket))


class Outcomes(NamedTuple):
    chances: Tensor  # (V, 2 + T), summing to one
    baskets: Tensor  # (V, 2 + T): the expected basket of each outcome, before its discount


class Revenue(NamedTuple):
    """What each of several menus is expected to bring from one visit."""

    orders: Tensor
    gross: Tensor
    cost: Tensor
