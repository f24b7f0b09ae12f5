"""The intent network: DMCNet's outcomes, built up from the basket that a customer meant to buy.

A visitor has an intended basket, drawn from the shop's own distribution. Seeing the menu, they leave, order as
intended, or move the basket to a tier. The intended basket is never observed, so it is summed out over a grid and
everything is fitted by likelihood. Only the response to the gap between basket and threshold is shared by all shops,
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
from liftworks.models.dmcnet.batch import FIRST_TIER, Batch, Outcomes, Showings, Takings, Tiers, Visits
from liftworks.models.dmcnet.config import Config
from liftworks.models.dmcnet.features import AGE_BANDS, Encoder
from liftworks.models.dmcnet.history import CUSTOMER_FEATURES
from liftworks.models.dmcnet.intent.baskets import COMPONENTS, IntendedBaskets, Landing, Mixture
from liftworks.models.dmcnet.intent.effects import Effects
from liftworks.models.dmcnet.intent.pull import Pull, Residuals, lures_of
from liftworks.models.dmcnet.intent.response import AssumedResponse, LearnedResponse, Situation
from liftworks.models.dmcnet.network import LogKind, Network

STEPS_AN_EPOCH, LEAST_SHOWINGS, MOST_SHOWINGS = 32, 16, 256
STRAY = 1e-5  # the density left for baskets that nothing explains, so that they cannot bend the fit


class Grid(NamedTuple):
    """A menu's effect on every intended basket."""

    edges: Tensor  # (S, G + 1)
    masses: Tensor  # (S, C, G)
    flows: Tensor  # (S, K, 1 + T, G): odds of ordering, as intended or moved to a tier, relative to no campaign
    reached: Tensor  # (S, G)
    landing: Tensor  # (S, T, bins)
    lures: list[Tensor]  # the features of the pull
    sensitivity: Tensor  # (S, K, G): to the pull


class Leanings(NamedTuple):
    appeal: Tensor  # (V,): the log odds of ordering with no campaign
    components: Tensor  # (V, C), summing to one
    classes: Tensor  # (V, K), summing to one


class IntentNetwork(Network):
    def __init__(self, encoder: Encoder, config: Config, kind: LogKind, assumed: bool) -> None:
        super().__init__()
        self.unit, self.kind, self.assumed, self.shrinkage = encoder.unit, kind, assumed, config.shrinkage
        self.baskets = IntendedBaskets(encoder)
        self.landing = Landing(encoder, ASSUMPTION.overshoot).requires_grad_(not assumed)
        self.response = AssumedResponse() if assumed else LearnedResponse(encoder, config)
        self.pull = Pull(encoder.size("category"), self.response.classes)

        # Shop and week effects keep a weak shop or a slow week from being blamed on its deep discounts.
        self.appeal = nn.Parameter(torch.tensor(0.0 if kind == "orders" else -1.0))
        self.by_shop = Effects(encoder.size("shop"), [1.0])
        self.by_week = Effects(encoder.weeks, [0.5])
        self.by_city_week = Effects(encoder.size("city") * encoder.weeks, [0.03])
        self.by_category_week = Effects(encoder.size("category") * encoder.weeks, [0.03])
        self.log_steadiness = nn.Parameter(torch.tensor(5.0))  # of weekly order counts: the negative binomial's shape

        leanings = 1 + COMPONENTS + self.response.classes
        self.by_history = nn.Linear(CUSTOMER_FEATURES, leanings, bias=False)
        nn.init.zeros_(self.by_history.weight)
        self.genders = encoder.size("gender")
        self.by_trait = Effects(AGE_BANDS + self.genders + 7, [0.5] * leanings)
        self.class_by_category = Effects(encoder.size("category"), [1.0] * self.response.classes)

    def forward(self, batch: Batch) -> Outcomes:
        showings, showing = batch.showings, batch.visits.showing
        mixture = self.baskets(showings)
        leanings = self._leanings(batch, mixture)
        mix = leanings.components[:, :, None, None] * leanings.classes[:, None, :, None]
        tables = self._by_outcome(showings, self._grid(showings, mixture))
        odds, gross = ((mix * table[showing]).sum((1, 2)) for table in tables)
        total = odds.sum(1, keepdim=True)
        orders = torch.ones_like(total) if self.kind == "orders" else (leanings.appeal[:, None] + total.log()).sigmoid()
        return Outcomes(
            torch.cat([1 - orders, orders * odds / total], 1), nn.functional.pad(gross / odds.clamp(min=1e-20), (1, 0))
        )

    def triggers(self, batch: Batch) -> Tensor:
        return self(batch).chances.gather(1, FIRST_TIER + batch.visits.target[:, None])[:, 0]

    def loss(self, batch: Batch) -> Tensor:
        showings, visits = batch
        mixture = self.baskets(showings)
        grid = self._grid(showings, mixture)
        leanings = self._leanings(batch, mixture)
        flows = torch.einsum("scg,skog->scko", grid.masses, grid.flows)
        totals = flows.sum(-1)
        mix = leanings.components[:, :, None] * leanings.classes[:, None]
        odds = (mix * totals.index_select(0, visits.showing)).sum((1, 2))

        ordered = ~visits.basket.isnan()
        orders = ordered.nonzero()[:, 0]
        showing, basket, mix = visits.showing[orders], visits.basket[orders], mix.index_select(0, orders)
        sizes = (basket / showings.scale[showing]).log().clamp(self.baskets.grid[0], self.baskets.grid[-1])
        bins = (grid.edges[showing, 1:-1] <= sizes[:, None]).sum(1)
        stayed = mixture.densities(showing, sizes)[:, :, None] * grid.flows[showing, :, 0, bins][:, None]
        landed = self.landing.densities(grid.landing, showing, basket[:, None] / showings.thresholds[showing].clamp(1))
        moved = (flows[..., 1:].index_select(0, showing) * landed[:, None, None]).sum(-1)
        density = (mix * (stayed + moved)).sum((1, 2)) / odds.index_select(0, orders)
        loss = -(showings.weight[showing] * (density + STRAY).log()).sum()

        if self.kind == "visits":
            logits, weights = leanings.appeal + odds.log(), showings.weight[visits.showing]
            return loss + nn.functional.binary_cross_entropy_with_logits(
                logits, ordered.float(), weights, reduction="sum"
            )
        counts = self._order_counts(showings, mixture, totals)
        return (
            loss - (showings.weight * counts.log_prob(showing.bincount(minlength=len(totals)).double())).sum().float()
        )

    def penalty(self) -> Tensor:
        effects = sum(module.penalty() for module in self.modules() if isinstance(module, Effects))
        return self.shrinkage * (effects + self.response.penalty() + self.by_history.weight.square().sum())

    def split(self, batch: Batch, shuffle: bool) -> list[Tensor]:
        count = len(batch.showings.shop)
        size = min(max(count / STEPS_AN_EPOCH, LEAST_SHOWINGS), MOST_SHOWINGS)
        return list((torch.randperm if shuffle else torch.arange)(count).tensor_split(max(1, round(count / size))))

    def minibatch(self, batch: Batch, rows: Tensor) -> Batch:
        return batch.of_showings(rows)

    @torch.no_grad()
    def settle(self, batches: Iterable[Batch], draw: bool = False) -> None:
        if not self.assumed:
            parts = zip(*map(self._residuals, batches), strict=True)
            self.pull.update(Residuals(*(torch.cat(part).cpu() for part in parts)), draw)

    @torch.no_grad()
    def calibrate(self, recent: Batch) -> None:
        """A week that training did not see is taken to be like the average recent one."""
        for effects in (self.by_week, self.baskets.by_week):
            effects.table[0] = effects(recent.showings.week).mean(0)

    def at_shop(self, audience: Batch, weights: Tensor) -> Callable[[Tiers], Takings]:
        mixture = self.baskets(audience.showings)
        leanings = self._leanings(audience, mixture)
        # A menu's grid does not depend on the customer, so the audience is summed up once, as those who order.
        ordering = weights * (1 if self.kind == "orders" else leanings.appeal.sigmoid())
        usual = ordering.sum() / weights.sum()
        mix = torch.einsum("v,vc,vk->ck", ordering / ordering.sum(), leanings.components, leanings.classes)

        def takings(tiers: Tiers) -> Takings:
            each = torch.zeros(len(tiers.shown), dtype=torch.long)
            showings = audience.showings.take(each)._replace(**tiers._asdict())
            grid = self._grid(showings, Mixture(*(part[each] for part in mixture)))
            odds, gross = (torch.einsum("ck,scko->so", mix, table) for table in self._by_outcome(showings, grid))
            total = odds.sum(1)
            share = usual if self.kind == "orders" else usual / (1 - usual + usual * total)
            return Takings(share * total, share * gross.sum(1), share * (odds[:, 1:] * tiers.discounts).sum(1))

        return takings

    def _grid(self, showings: Showings, mixture: Mixture) -> Grid:
        scale = showings.scale[:, None]
        amounts = torch.where(showings.shown, showings.thresholds.clamp(min=1), scale)
        cuts = torch.where(showings.shown, (amounts / scale).log(), torch.inf)
        edges = self.baskets.edges(cuts)
        sizes = (edges[:, 1:] + edges[:, :-1]) / 2
        reached = (cuts[:, :, None] <= sizes[:, None]).sum(1)

        typical = scale * mixture.centre().detach().exp()[:, None]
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
        lures, sensitivity = lures_of(seen, answer), self.pull.sensitivity(seen)
        flows = answer.shares * self.pull(showings.category, lures, sensitivity).exp()[:, :, None]
        landing = self.landing(showings.category, (amounts / self.unit).log().clamp(-2, 2))
        return Grid(edges, mixture.masses(edges), flows, reached, landing, lures, sensitivity)

    def _by_outcome(self, showings: Showings, grid: Grid) -> tuple[Tensor, Tensor]:
        """(S, C, K, 1 + T) twice: the odds of a plain order and of each tier, and those odds times the basket."""
        stays, moves = grid.flows[:, :, 0], grid.flows[:, :, 1:]
        outcome = nn.functional.one_hot(grid.reached, 1 + moves.shape[2]).to(stays.dtype)
        intended = showings.scale[:, None] * ((grid.edges[:, 1:] + grid.edges[:, :-1]) / 2).exp()
        stayed = (grid.masses[:, :, None] * stays[:, None]).flatten(1, 2)
        moved = nn.functional.pad(torch.einsum("scg,sktg->sckt", grid.masses, moves), (1, 0))
        landed = nn.functional.pad(showings.thresholds * self.landing.overshoot(grid.landing), (1, 0))
        odds = (stayed @ outcome).view_as(moved) + moved
        gross = (stayed @ (outcome * intended[..., None])).view_as(moved) + moved * landed[:, None, None]
        return odds, gross

    def _order_counts(self, showings: Showings, mixture: Mixture, totals: Tensor) -> NegativeBinomial:
        """Without browsing visits, orders won show only as more orders than is usual for the shop and the week."""
        odds = torch.einsum("sc,sk,sck->s", mixture.logits.softmax(1), self._classes(showings).softmax(1), totals)
        shape = self.log_steadiness.clamp(max=8).exp().double()
        return NegativeBinomial(
            shape, logits=(showings.usual_orders * odds / shape).log().double() + self._appeal(showings)
        )

    def _residuals(self, batch: Batch) -> Residuals:
        showings, visits = batch
        mixture = self.baskets(showings)
        grid = self._grid(showings, mixture)
        totals = torch.einsum("scg,skog->sck", grid.masses, grid.flows)
        count = len(totals)
        orders = visits.showing[~visits.basket.isnan()].bincount(minlength=count)
        if self.kind == "orders":
            counts = self._order_counts(showings, mixture, totals)
            expected, information = counts.mean, counts.mean.square() / counts.variance
        else:
            leanings = self._leanings(batch, mixture)
            odds = torch.einsum("vc,vk,vck->v", leanings.components, leanings.classes, totals[visits.showing])
            chances = (leanings.appeal + odds.log()).sigmoid()
            expected, information = (visits.showing.bincount(x, count) for x in (chances, chances * (1 - chances)))
        excess = (orders - expected) / (expected if self.kind == "orders" else information).clamp(min=1e-6)

        baskets = torch.einsum("sc,scg->sg", mixture.logits.softmax(1), grid.masses)
        ordering = baskets[:, None] * self._classes(showings).softmax(1)[..., None] * grid.flows.sum(2)
        lures = (
            torch.stack([(ordering * grid.sensitivity * lure).sum((1, 2)) for lure in grid.lures], 1)
            / ordering.sum((1, 2))[:, None]
        )
        return Residuals(showings.shop, showings.week, showings.category, lures, excess, information)

    def _classes(self, showings: Showings) -> Tensor:
        return self.class_by_category(showings.category)

    def _appeal(self, showings: Showings) -> Tensor:
        week, weeks = showings.week, len(self.by_week.table)
        local = self.by_city_week(showings.city * weeks + week) + self.by_category_week(
            showings.category * weeks + week
        )
        return self.appeal + (self.by_shop(showings.shop) + self.by_week(week) + local)[:, 0]

    def _leanings(self, batch: Batch, mixture: Mixture) -> Leanings:
        showings, visits = batch
        shop = torch.cat([self._appeal(showings)[:, None], mixture.logits, self._classes(showings)], 1)
        logits = shop.index_select(0, visits.showing) + self._customer(visits)
        appeal, components, classes = logits.split([1, COMPONENTS, self.response.classes], 1)
        if self.assumed:
            classes = classes.new_tensor([ASSUMPTION.noticing, 1 - ASSUMPTION.noticing]).log().expand_as(classes)
        return Leanings(appeal[:, 0], components.softmax(1), classes.softmax(1))

    def _customer(self, visits: Visits) -> Tensor:
        traits = torch.stack([visits.age, AGE_BANDS + visits.gender, AGE_BANDS + self.genders + visits.weekday], 1)
        one_hot = visits.history.new_zeros(len(traits), len(self.by_trait.table)).scatter_(1, traits, 1.0)
        return one_hot @ self.by_trait.table + self.by_history(visits.history)
