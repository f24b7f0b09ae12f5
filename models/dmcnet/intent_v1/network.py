"""The intent network of format version 1, which stored models still are. It scores and values menus, and never trains.

The grid is worked out once an exposure; a visit only mixes the result by its customer's propensities.
Shapes: S exposures, V visits, C basket components, K customer classes, G bins, T tiers.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.batch import Batch, Exposures, Outcomes, Revenue, TierTensors
from liftworks.models.dmcnet.config import DMCNetConfig
from liftworks.models.dmcnet.features import Encoder
from liftworks.models.dmcnet.intent_v1.assumption import ASSUMPTION
from liftworks.models.dmcnet.intent_v1.baskets import IntendedBaskets, Landing, Landings, Mixture
from liftworks.models.dmcnet.intent_v1.conversion_effect import ConversionEffect
from liftworks.models.dmcnet.intent_v1.propensity import Propensities, PropensityModel, ShopWeekEffects
from liftworks.models.dmcnet.intent_v1.response import AssumedResponse, LearnedResponse, MenuContext
from liftworks.models.dmcnet.network import LogKind, Network
from liftworks.tiers import Reward, pay, tiers_reached


class ShopContext(NamedTuple):
    """Each exposure, before any menu."""

    baskets: Mixture
    appeal: Tensor  # (S,): the log odds of an order or, in a log of orders alone, the log of their pace
    order_rate: Tensor  # (S,): the chance of an order; zero where it is unknown, and taken to be small


class BasketGridV1(NamedTuple):
    """A menu's effect on every intended basket."""

    edges: Tensor  # (S, G + 1)
    masses: Tensor  # (S, C, G)
    flows: Tensor  # (S, K, 1 + T, G): orders left as intended or moved to a tier, for each order with no campaign
    reached: Tensor  # (S, G): how many tiers the intended basket triggers
    landings: Landings


class IntentNetworkV1(Network):
    def __init__(self, encoder: Encoder, config: DMCNetConfig, kind: LogKind, assumed: bool) -> None:
        super().__init__()
        self.unit = encoder.unit
        self.orders_only = kind == "orders"
        self.baskets = IntendedBaskets(encoder)
        self.response = AssumedResponse() if assumed else LearnedResponse(encoder, config)
        self.landing = Landing(encoder, ASSUMPTION.overshoot)
        self.pull = ConversionEffect(encoder.size("category"), self.response.classes)
        self.appeal = ShopWeekEffects(encoder)
        self.audience = PropensityModel(encoder, self.response.classes, assumed)
        self.log_steadiness = nn.Parameter(torch.tensor(5.0))  # stored, and of use only in training

    def forward(self, batch: Batch) -> Outcomes:
        setting, exposure = self._setting(batch.exposures), batch.visits.exposure
        propensities = self.audience(batch, setting.baskets)
        tables = self._by_outcome(batch.exposures, self._grid(batch.exposures, setting))
        orders, gross = ((propensities.mix[..., None] * table[exposure]).sum((1, 2)) for table in tables)
        growth = orders.sum(1)
        ordering = (
            torch.ones_like(growth) if self.orders_only else _logits(setting, propensities, exposure, growth).sigmoid()
        )
        chances = torch.column_stack([1 - ordering, orders * (ordering / growth)[:, None]])
        return Outcomes(chances, nn.functional.pad(gross / orders.clamp(min=1e-20), (1, 0)))

    def at_shop(self, audience: Batch, weights: Tensor) -> Callable[[TierTensors], Revenue]:
        setting = self._setting(audience.exposures)
        propensities = self.audience(audience, setting.baskets)
        # A menu's grid does not depend on the customer, so the audience is summed up once, as those who order.
        ordering = weights * (1 if self.orders_only else (setting.appeal + propensities.propensity).sigmoid())
        mix = torch.einsum("v,vck->ck", ordering / weights.sum(), propensities.mix)

        def revenue(tiers: TierTensors) -> Revenue:
            exposures = audience.exposures._replace(**tiers._asdict())  # one shop, broadcast over many menus
            tables = self._by_outcome(exposures, self._grid(exposures, setting))
            orders, gross = ((mix[..., None] * table).sum((1, 2)) for table in tables)
            paid = tiers.rewards.on((gross / orders.clamp(min=1e-12))[:, 1:])
            return Revenue(orders.sum(1), gross.sum(1), (orders[:, 1:] * paid).sum(1))

        return revenue

    def _setting(self, exposures: Exposures) -> ShopContext:
        appeal = self.appeal(exposures)
        return ShopContext(
            self.baskets(exposures), appeal, torch.zeros_like(appeal) if self.orders_only else appeal.sigmoid()
        )

    def _grid(self, exposures: Exposures, setting: ShopContext) -> BasketGridV1:
        scale = exposures.scale[:, None]
        amounts = torch.where(exposures.shown, exposures.thresholds.clamp(min=1), scale)
        cuts = torch.where(exposures.shown, (amounts / scale).log(), torch.inf)
        edges = self.baskets.edges(cuts)
        sizes = (edges[:, 1:] + edges[:, :-1]) / 2
        reached = tiers_reached(cuts.T[..., None], sizes)

        typical = scale * setting.baskets.centre().detach().exp()[:, None]
        discounts = exposures.discounts / typical
        seen = MenuContext(
            shop=exposures.shop,
            category=exposures.category,
            level=(typical[:, 0] / self.unit).log(),
            baskets=(sizes.exp() * scale / typical)[:, None],
            thresholds=(amounts / typical)[..., None],
            discounts=discounts[..., None],
            shown=exposures.shown[..., None],
            reached=reached[:, None],
            in_hand=pay(map(Reward, cuts.T[..., None], discounts.T[..., None]), sizes)[:, None],
        )
        answer = self.response(seen)
        menu_features = self.pull.menu_features(seen, answer)
        odds = self.pull(exposures.category, menu_features).exp()
        growth = odds / (1 + setting.order_rate[:, None, None] * (odds - 1))
        flows = answer.shares * growth[:, :, None]
        return BasketGridV1(edges, setting.baskets.masses(edges), flows, reached, self.landing(exposures))

    def _by_outcome(self, exposures: Exposures, grid: BasketGridV1) -> tuple[Tensor, Tensor]:
        """(S, C, K, 1 + T) twice: the orders that trigger nothing and each tier, and the sum of their baskets."""
        stays, moves = grid.flows[:, :, 0], grid.flows[:, :, 1:]
        outcome = nn.functional.one_hot(grid.reached, 1 + moves.shape[2]).to(stays.dtype)
        intended = exposures.scale[:, None] * ((grid.edges[:, 1:] + grid.edges[:, :-1]) / 2).exp()
        stayed = (grid.masses[:, :, None] * stays[:, None]).flatten(1, 2)
        moved = nn.functional.pad(torch.einsum("scg,sktg->sckt", grid.masses, moves), (1, 0))
        landed = nn.functional.pad(exposures.thresholds * grid.landings.mean(), (1, 0))
        orders = (stayed @ outcome).view_as(moved) + moved
        gross = (stayed @ (outcome * intended[..., None])).view_as(moved) + moved * landed[:, None, None]
        return orders, gross


def _logits(setting: ShopContext, propensities: Propensities, exposure: Tensor, growth: Tensor) -> Tensor:
    """(V,): the log odds that each visit orders, given the factor by which the menu multiplies its shop's orders."""
    return (setting.order_rate.index_select(0, exposure) * growth).logit(eps=1e-6) + propensities.propensity
