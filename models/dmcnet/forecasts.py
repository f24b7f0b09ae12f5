"""From a network's revenue for one visit to a shop's week."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from liftworks.menus.shop import Forecasts, TierWeek, Week
from liftworks.models.dmcnet.batch import Batch, Exposures, Revenue, TierTensors
from liftworks.models.dmcnet.intent.network import IntentNetwork
from liftworks.models.dmcnet.intent.priors import TermValues
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.network import Network
from liftworks.tiers import AmountOff, FreeDelivery, Menu, Tier, percent_off

COMPONENTS = 4  # of the model's uncertainty at a shop, by which its search goes
# Menus whose gains show those components: thresholds in typical baskets, and rates.
PROBES = [(size, rate) for size in (0.8, 1.2, 1.6, 2.0, 2.6) for rate in (0.06, 0.12, 0.24)]
MENUS_PER_BATCH = 128  # more would spill out of the processor's cache


class RecentWeeks(NamedTuple):
    """A shop's last weeks."""

    orders: int
    gross: float
    shown: Mapping[Menu, float]  # for how many weeks

    @property
    def weeks(self) -> float:
        return sum(self.shown.values())


class WeeklyForecast:
    """The visits a week are those that explain the shop's recent orders, and its sales start from its recent ones."""

    @torch.inference_mode()
    def __init__(self, revenue: Callable[[TierTensors], Revenue], recent: RecentWeeks) -> None:
        """Every part of the revenue is (1 + draws + rivals, menus)."""
        self._revenue = revenue
        orders, gross, _ = self._per_visit(list(recent.shown)) @ list(recent.shown.values())
        self.visits = (recent.orders / orders)[:, None]
        # What the model misses, such as a few huge orders, is the same under every menu.
        self._rest = (recent.gross - self.visits * gross[:, None]) / recent.weeks

    @torch.inference_mode()
    def __call__(self, menus: Sequence[Menu]) -> Week:
        _, gross, cost = self.visits * self._per_visit(menus)
        return Week(gross + self._rest - cost, cost)

    def _per_visit(self, menus: Sequence[Menu]) -> np.ndarray:
        chunks = (menus[start : start + MENUS_PER_BATCH] for start in range(0, len(menus), MENUS_PER_BATCH))
        return torch.cat([torch.stack(self._revenue(TierTensors.of(some))) for some in chunks], -1).double().numpy()


@torch.inference_mode()
def forecasts_of(
    model: DMCNet, audience: Batch, weights: Tensor, recent: RecentWeeks, kind: str = "amount"
) -> Forecasts:
    network, shop = model.network, audience.exposures
    if isinstance(network, IntentNetwork):
        review = WeeklyForecast(network.drawn_at_shop(shop, torch.eye(len(network.deviations))), recent)
        mixes = _principal_mixes(review, model.rivals, float(shop.scale), kind)
        search = WeeklyForecast(network.drawn_at_shop(shop, mixes), recent)
        return Forecasts(search, review, partial(_by_tier, network, shop, review.visits[0, 0]))

    def together(networks: Sequence[Network]) -> WeeklyForecast:
        each = [network.at_shop(audience, weights) for network in networks]
        return WeeklyForecast(
            lambda tiers: Revenue(*map(torch.stack, zip(*(revenue(tiers) for revenue in each), strict=True))), recent
        )

    return Forecasts(together([network]), together([network, *model.replicas]))


def _principal_mixes(forecast: WeeklyForecast, rivals: int, scale: float, kind: str) -> Tensor:
    """A few weighted sums of the draws, whose gains spread nearly as all the draws' do, at a fraction of the work."""
    probes = [(_probe(kind, round(size * scale), rate, scale),) for size, rate in PROBES]
    drawn, _ = forecast([(), *probes]).split(rivals)
    week = np.concatenate([part - part.mean(1, keepdims=True) for part in drawn], 1)
    directions = np.linalg.svd(week[1:] - week[0], full_matrices=False)[0][:, :COMPONENTS]
    return torch.from_numpy(directions.T * np.sqrt(directions.shape[1] / len(directions))).float()


def _probe(kind: str, threshold: int, rate: float, scale: float) -> Tier:
    if kind == "percent":
        return percent_off(threshold, round(10_000 * rate))
    if kind == "delivery":
        return FreeDelivery(threshold, round(rate * scale))
    return AmountOff(threshold, round(rate * threshold))


@torch.inference_mode()
def _by_tier(network: IntentNetwork, shop: Exposures, visits: float, menus: Sequence[Menu]) -> list[list[TierWeek]]:
    totals = network.per_visit(
        TermValues(network.values(shop, network.mode)), shop._replace(**TierTensors.of(menus)._asdict())
    )
    figures = (
        visits * torch.stack([totals.orders, totals.top_ups, totals.natural, totals.paid, totals.windfall], -1)[:, 1:]
    ).tolist()
    return [[TierWeek(*tier) for tier in tiers[: len(menu)]] for menu, tiers in zip(menus, figures, strict=True)]
