"""The intent network of format version 1, which stored models still are. It scores and values menus, and never trains.

The grid is worked out once a showing; a visit only mixes the result by its customer's leanings.
Shapes: S showings, V visits, C basket components, K customer classes, G bins, T tiers.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.batch import Batch, Outcomes, Showings, Takings, Tiers
from liftworks.models.dmcnet.config import Config
from liftworks.models.dmcnet.features import Encoder
from liftworks.models.dmcnet.intent_v1.assumption import ASSUMPTION
from liftworks.models.dmcnet.intent_v1.audience import Appeal, Audience, Leanings
from liftworks.models.dmcnet.intent_v1.baskets import IntendedBaskets, Landing, Landings, Mixture
from liftworks.models.dmcnet.intent_v1.pull import Pull
from liftworks.models.dmcnet.intent_v1.response import AssumedResponse, LearnedResponse, Situation
from liftworks.models.dmcnet.network import LogKind, Network


class Setting(NamedTuple):
    """Each showing, before any menu."""

    baskets: Mixture
    appeal: Tensor  # (S,): the log odds of an order or, in a log of orders alone, the log of their pace
    order_rate: Tensor  # (S,): the chance of an order; zero where it is unknown, and taken to be small


class Grid(NamedTuple):
    """A menu's effect on every intended basket."""

    edges: Tensor  # (S, G + 1)
    masses: Tensor  # (S, C, G)
    flows: Tensor  # (S, K, 1 + T, G): orders left as intended or moved to a tier, for each order with no campaign
    reached: Tensor  # (S, G): how many tiers the intended basket triggers
    landings: Landings


class IntentNetworkV1(Network):
    def __init__(self, encoder: Encoder, config: Config, kind: LogKind, assumed: bool) -> None:
        super().__init__()
        self.unit = encoder.unit
        self.orders_only = kind == "orders"
        self.baskets = IntendedBaskets(encoder)
        self.response = AssumedResponse() if assumed else LearnedResponse(encoder, config)
        self.landing = Landing(encoder, ASSUMPTION.overshoot)
        self.pull = Pull(encoder.size("category"), self.response.classes)
        self.appeal = Appeal(encoder)
        self.audience = Audience(encoder, self.response.classes, assumed)
        self.log_steadiness = nn.Parameter(torch.tensor(5.0))  # stored, and of use only in training

    def forward(self, batch: Batch) -> Outcomes:
        setting, showing = self._setting(batch.showings), batch.visits.showing
        leanings = self.audience(batch, setting.baskets)
        tables = self._by_outcome(batch.showings, self._grid(batch.showings, setting))
        orders, gross = ((leanings.mix[..., None] * table[showing]).sum((1, 2)) for table in tables)
        growth = orders.sum(1)
        ordering = (
            torch.ones_like(growth) if self.orders_only else _logits(setting, leanings, showing, growth).sigmoid()
        )
        chances = torch.column_stack([1 - ordering, orders * (ordering / growth)[:, None]])
        return Outcomes(chances, nn.functional.pad(gross / orders.clamp(min=1e-20), (1, 0)))

    def at_shop(self, audience: Batch, weights: Tensor) -> Callable[[Tiers], Takings]:
        setting = self._setting(audience.showings)
        leanings = self.audience(audience, setting.baskets)
        # A menu's grid does not depend on the customer, so the audience is summed up once, as those who order.
        ordering = weights * (1 if self.orders_only else (setting.appeal + leanings.keenness).sigmoid())
        mix = torch.einsum("v,vck->ck", ordering / weights.sum(), leanings.mix)

        def takings(tiers: Tiers) -> Takings:
            showings = audience.showings._replace(**tiers._asdict())  # one shop, broadcast over many menus
            tables = self._by_outcome(showings, self._grid(showings, setting))
            orders, gross = ((mix[..., None] * table).sum((1, 2)) for table in tables)
            return Takings(orders.sum(1), gross.sum(1), (orders[:, 1:] * tiers.discounts).sum(1))

        return takings

    def _setting(self, showings: Showings) -> Setting:
        appeal = self.appeal(showings)
        return Setting(
            self.baskets(showings), appeal, torch.zeros_like(appeal) if self.orders_only else appeal.sigmoid()
        )

    def _grid(self, showings: Showings, setting: Setting) -> Grid:
        scale = showings.scale[:, None]
        amounts = torch.where(showings.shown, showings.thresholds.clamp(min=1), scale)
        cuts = torch.where(showings.shown, (amounts / scale).log(), torch.inf)
        edges = self.baskets.edges(cuts)
        sizes = (edges[:, 1:] + edges[:, :-1]) / 2
        reached = (cuts[:, :, None] <= sizes[:, None]).sum(1)

        typical = scale * setting.baskets.centre().detach().exp()[:, None]
        discounts = showings.discounts / typical
        seen = Situation(
            shop=showings.shop,
            category=showings.category,
            level=(typical[:, 0] / self.unit).log(),
            baskets=(sizes.exp() * scale / typical)[:, None],
            thresholds=(amounts / typical)[..., None],
            discounts=discounts[..., None],
            shown=showings.shown[..., None],
            reached=reached[:, None],
            in_hand=nn.functional.pad(discounts, (1, 0)).gather(1, reached)[:, None],
        )
        answer = self.response(seen)
        lures = self.pull.lures(seen, answer)
        odds = self.pull(showings.category, lures).exp()
        growth = odds / (1 + setting.order_rate[:, None, None] * (odds - 1))
        flows = answer.shares * growth[:, :, None]
        return Grid(edges, setting.baskets.masses(edges), flows, reached, self.landing(showings))

    def _by_outcome(self, showings: Showings, grid: Grid) -> tuple[Tensor, Tensor]:
        """(S, C, K, 1 + T) twice: the orders that trigger nothing and each tier, and the sum of their baskets."""
        stays, moves = grid.flows[:, :, 0], grid.flows[:, :, 1:]
        outcome = nn.functional.one_hot(grid.reached, 1 + moves.shape[2]).to(stays.dtype)
        intended = showings.scale[:, None] * ((grid.edges[:, 1:] + grid.edges[:, :-1]) / 2).exp()
        stayed = (grid.masses[:, :, None] * stays[:, None]).flatten(1, 2)
        moved = nn.functional.pad(torch.einsum("scg,sktg->sckt", grid.masses, moves), (1, 0))
        landed = nn.functional.pad(showings.thresholds * grid.landings.mean(), (1, 0))
        orders = (stayed @ outcome).view_as(moved) + moved
        gross = (stayed @ (outcome * intended[..., None])).view_as(moved) + moved * landed[:, None, None]
        return orders, gross


def _logits(setting: Setting, leanings: Leanings, showing: Tensor, growth: Tensor) -> Tensor:
    """(V,): the log odds that each visit orders, given the factor by which the menu multiplies its shop's orders."""
    return (setting.order_rate.index_select(0, showing) * growth).logit(eps=1e-6) + leanings.keenness
