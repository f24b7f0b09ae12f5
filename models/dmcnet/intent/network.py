"""The intent network: DMCNet's outcomes, built up from the basket that a customer meant to buy.

A visitor has an intended basket, drawn from the shop's own distribution. Seeing the menu, they leave, order as
intended, or move the basket to a tier. The intended basket is never observed, so it is summed out over a grid and
everything is fitted by likelihood. What all shops share is the response to the gap between basket and threshold,
which is why it carries over to menus that a shop has never shown.

The grid is worked out once a showing; a visit only mixes the result by its customer's leanings.
Shapes: S showings, V visits, C basket components, K customer classes, G bins, T tiers.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import NegativeBinomial

from liftworks.models.dmcnet.assumption import ASSUMPTION
from liftworks.models.dmcnet.batch import Batch, Outcomes, Showings, Takings, Tiers
from liftworks.models.dmcnet.config import Config
from liftworks.models.dmcnet.features import Encoder
from liftworks.models.dmcnet.intent.audience import Appeal, Audience, Leanings
from liftworks.models.dmcnet.intent.baskets import IntendedBaskets, Landing, Landings, Mixture
from liftworks.models.dmcnet.intent.effects import Effects
from liftworks.models.dmcnet.intent.pull import Pull
from liftworks.models.dmcnet.intent.regression import Residuals
from liftworks.models.dmcnet.intent.response import AssumedResponse, LearnedResponse, Situation
from liftworks.models.dmcnet.network import LEAST_STEPS, LogKind, Network

STEPS_AN_EPOCH, USUAL_SHOWINGS, MOST_SHOWINGS = 32, 16, 256  # in a minibatch
STRAY = 1e-5  # the density left for baskets that nothing explains, so that they cannot bend the fit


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
    lures: list[Tensor]

    def totals(self) -> Tensor:
        """(S, C, K, 1 + T)"""
        return torch.einsum("scg,skog->scko", self.masses, self.flows)


class IntentNetwork(Network):
    def __init__(self, encoder: Encoder, config: Config, kind: LogKind, assumed: bool) -> None:
        super().__init__()
        self.unit, self.assumed, self.shrinkage = encoder.unit, assumed, config.shrinkage
        self.orders_only = kind == "orders"
        self.baskets = IntendedBaskets(encoder)
        self.response = AssumedResponse() if assumed else LearnedResponse(encoder, config)
        self.landing = Landing(encoder, ASSUMPTION.overshoot).requires_grad_(not assumed)
        self.pull = Pull(encoder.size("category"), self.response.classes)
        self.appeal = Appeal(encoder)
        self.audience = Audience(encoder, self.response.classes, assumed)
        self.log_steadiness = nn.Parameter(torch.tensor(5.0))  # of weekly order counts: a negative binomial's shape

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

    def loss(self, batch: Batch) -> Tensor:
        """The negative log likelihood of each order's basket, and of there being an order."""
        showings, visits = batch
        setting = self._setting(showings)
        grid, leanings = self._grid(showings, setting), self.audience(batch, setting.baskets)
        totals = grid.totals()
        growth = (leanings.mix * totals.sum(-1).index_select(0, visits.showing)).sum((1, 2))

        ordered = ~visits.basket.isnan()
        orders = ordered.nonzero()[:, 0]
        showing, basket = visits.showing[orders], visits.basket[orders]
        sizes = (basket / showings.scale[showing]).log().clamp(self.baskets.grid[0], self.baskets.grid[-1])
        bins = (grid.edges[showing, 1:-1] <= sizes[:, None]).sum(1)
        stayed = setting.baskets.densities(showing, sizes)[:, :, None] * grid.flows[showing, :, 0, bins][:, None]
        landed = grid.landings.densities(showing, basket[:, None] / showings.thresholds[showing].clamp(1))
        moved = (totals[..., 1:].index_select(0, showing) * landed[:, None, None]).sum(-1)
        density = (leanings.mix.index_select(0, orders) * (stayed + moved)).sum((1, 2)) / growth.index_select(0, orders)
        loss = -showings.weight[showing] @ (density + STRAY).log()

        if self.orders_only:
            counts = showing.bincount(minlength=len(totals)).double()
            return loss - showings.weight @ self._order_counts(showings, setting, totals).log_prob(counts).float()
        logits, weights = _logits(setting, leanings, visits.showing, growth), showings.weight[visits.showing]
        return loss + nn.functional.binary_cross_entropy_with_logits(logits, ordered.float(), weights, reduction="sum")

    def penalty(self) -> Tensor:
        effects = sum(module.penalty() for module in self.modules() if isinstance(module, Effects))
        return self.shrinkage * (effects + self.response.penalty())

    def split(self, batch: Batch, shuffle: bool) -> list[Tensor]:
        count = len(batch.showings.shop)
        size = min(max(count / STEPS_AN_EPOCH, min(count / LEAST_STEPS, USUAL_SHOWINGS), 1), MOST_SHOWINGS)
        return list((torch.randperm if shuffle else torch.arange)(count).tensor_split(max(1, round(count / size))))

    def minibatch(self, batch: Batch, rows: Tensor) -> Batch:
        return batch.of_showings(rows)

    @torch.no_grad()
    def start_near(self, data: Batch) -> None:
        if not self.orders_only:
            self.appeal.overall.copy_(data.visits.basket.isfinite().float().mean().logit(eps=1e-4))

    @torch.no_grad()
    def settle(self, batches: Iterable[Batch], draw: bool = False) -> None:
        if not self.assumed:
            parts = zip(*map(self._residuals, batches), strict=True)
            self.pull.update(Residuals(*(torch.cat(part).cpu() for part in parts)), draw)

    @torch.no_grad()
    def calibrate(self, recent: Batch) -> None:
        """A week that training did not see is taken to be like the average recent one."""
        for effects in (self.appeal.by_week, self.baskets.by_week):
            effects.table[0] = effects(recent.showings.week).mean(0)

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
        return Grid(edges, setting.baskets.masses(edges), flows, reached, self.landing(showings), lures)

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

    def _order_counts(self, showings: Showings, setting: Setting, totals: Tensor) -> NegativeBinomial:
        """Without browsing visits, orders won show only as more orders than is usual for the shop and the week."""
        growth = (self.audience.usual(showings, setting.baskets) * totals.sum(-1)).sum((1, 2))
        shape = self.log_steadiness.clamp(max=8).exp().double()
        return NegativeBinomial(
            shape, logits=((showings.usual_orders * growth / shape).log() + setting.appeal).double()
        )

    def _residuals(self, batch: Batch) -> Residuals:
        showings, visits = batch
        setting, count = self._setting(showings), len(showings.shop)
        grid = self._grid(showings, setting)
        if self.orders_only:
            counts = self._order_counts(showings, setting, grid.totals())
            expected, variance = counts.mean, counts.variance
        else:
            leanings = self.audience(batch, setting.baskets)
            growth = (leanings.mix * grid.totals().sum(-1)[visits.showing]).sum((1, 2))
            chances = _logits(setting, leanings, visits.showing, growth).sigmoid()
            expected, variance = (visits.showing.bincount(x, count) for x in (chances, chances * (1 - chances)))
        orders = visits.showing[~visits.basket.isnan()].bincount(minlength=count)

        # How the log odds of an order answer to each slope: its lure, averaged over those who might yet be won.
        growths = grid.flows.sum(2)
        ordering = torch.einsum("sck,scg->skg", self.audience.usual(showings, setting.baskets), grid.masses) * growths
        open_to_it = ordering * (1 - setting.order_rate[:, None, None] * growths).clamp(min=1e-6)
        lures = [(open_to_it * self.pull.sensitivity() * lure).sum((1, 2)) for lure in grid.lures]
        slope = (expected if self.orders_only else variance).clamp(min=1e-6)  # of orders, by that log odds
        return Residuals(
            showings.shop,
            showings.week,
            showings.category,
            lures=torch.stack(lures, 1) / open_to_it.sum((1, 2))[:, None],
            excess=(orders - expected) / slope,
            information=slope.square() / variance.clamp(min=1e-6) * (expected > 0),
        )


def _logits(setting: Setting, leanings: Leanings, showing: Tensor, growth: Tensor) -> Tensor:
    """(V,): the log odds that each visit orders, given the factor by which the menu multiplies its shop's orders."""
    return (setting.order_rate.index_select(0, showing) * growth).logit(eps=1e-6) + leanings.keenness
