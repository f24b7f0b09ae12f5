"""The intent network: DMCNet's outcomes, built up from the basket that a customer meant to buy.

A visitor has an intended basket, drawn from the shop's own distribution. Seeing the menu, they leave, order as
intended, or move the basket to a tier. The intended basket is never observed, so it is summed out over a grid. What all
shops share is the response to the gap between basket and threshold, which is why it carries over to new menus.

The effects behind that come from `posterior`, with draws of their uncertainty. Gradient descent trains only the small
network that tells one customer from another. Shapes: S exposures, V visits, T tiers, M menus.
"""

from collections.abc import Callable, Collection

import torch
from torch import Tensor, nn

from liftworks.menus.shop import FIT_RATIOS
from liftworks.models.dmcnet.batch import NO_ORDER, Batch, Exposures, Outcomes, Revenue, TierTensors
from liftworks.models.dmcnet.bunching import MAX_BUNCHES
from liftworks.models.dmcnet.config import DMCNetConfig
from liftworks.models.dmcnet.features import Encoder
from liftworks.models.dmcnet.intent.baskets import CENTRES, BasketGrid, BasketProfile
from liftworks.models.dmcnet.intent.customers import CustomerNetwork
from liftworks.models.dmcnet.intent.effects import Effects
from liftworks.models.dmcnet.intent.priors import COLUMNS, TERMS, TermValues
from liftworks.models.dmcnet.intent.transitions import OrderTotals, Transitions, ordering_link
from liftworks.models.dmcnet.network import MIN_STEPS, LogKind, Trainable

STEPS_PER_EPOCH, MAX_EXPOSURES = 24, 256  # in a minibatch
CUTS = (0.7, 0.82, 0.92, 1.0)  # enough for totals; the likelihood also needs bins above each threshold
# A draw is taken this much of the way from the mode, and its effect scaled back up. The log pins down curved ridges
# of the effects, and a whole step along their tangent would leave them.
NUDGE = 0.2


class IntentNetwork(Trainable):
    spread: Tensor
    prices: Tensor
    price_widths: Tensor
    smooth_share: Tensor
    bunches: Tensor  # (shops, MAX_BUNCHES): the amounts of those that no campaign explains; padded with infinity
    mode: Tensor  # of the effects
    deviations: Tensor  # (draws, effects), from the mode
    rivals: Tensor  # (rivals, effects), from the mode; none in a model of format version 2
    scales: Tensor  # of the priors, as learned
    carryover: Tensor  # (1 + draws,): the share of a top-up that the customer's next order loses
    fit: Tensor  # (shops, 3, bins): orders near past thresholds as seen, as modelled, and as if there were no menu

    def __init__(
        self, encoder: Encoder, config: DMCNetConfig, kind: LogKind, prices: int, kinds: Collection[str]
    ) -> None:
        """`prices` is the most fixed prices that any shop has, and `kinds` are those of the log's tiers."""
        super().__init__()
        self.unit, self.shrinkage, self.orders_only = encoder.unit, config.shrinkage, kind == "orders"
        self.customers, shops = CustomerNetwork(encoder, config.width), encoder.size("shop")
        self.effects = Effects(encoder.size("category"), shops, encoder.weeks, prices, kinds)
        shapes = {
            "spread": (shops,),
            "prices": (shops, prices),
            "price_widths": (shops, prices),
            "smooth_share": (shops, len(CENTRES)),
            "bunches": (shops, MAX_BUNCHES),
            "mode": (sum(self.effects.sizes),),
            "deviations": (config.draws, sum(self.effects.sizes)),
            "scales": (len(self.effects.groups[1]),),
            "carryover": (1 + config.draws,),
            "fit": (shops, 3, len(FIT_RATIOS) - 1),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))
        self.register_buffer("rivals", torch.zeros(0, len(self.mode)), persistent=False)

    def set_rivals(self, rivals: Tensor) -> None:
        self.register_buffer("rivals", rivals)

    def forward(self, batch: Batch) -> Outcomes:
        logits, baskets = self._outcomes(batch)
        return Outcomes(logits.softmax(1), baskets)

    def loss(self, batch: Batch) -> Tensor:
        outcomes = batch.outcomes()
        losses = nn.functional.cross_entropy(self._outcomes(batch)[0], outcomes, reduction="none")
        return (losses.clamp(max=15) * (outcomes != NO_ORDER if self.orders_only else 1)).sum()

    def penalty(self) -> Tensor:
        return self.shrinkage * self.customers.penalty()

    def split(self, batch: Batch, shuffle: bool) -> list[Tensor]:
        count = len(batch.exposures.shop)
        steps = max(min(STEPS_PER_EPOCH, max(count // 16, min(count, MIN_STEPS))), count // MAX_EXPOSURES)
        return list((torch.randperm if shuffle else torch.arange)(count).tensor_split(steps))

    def minibatch(self, batch: Batch, rows: Tensor) -> Batch:
        return batch.of_exposures(rows)

    def grid(self, exposures: Exposures, cuts: tuple[float, ...] = CUTS) -> BasketGrid:
        profile = BasketProfile(*(getattr(self, name)[exposures.shop] for name in BasketProfile._fields))
        return BasketGrid.of(exposures.tiers, exposures.scale, profile, self.unit, cuts)

    def values(self, exposures: Exposures, effects: Tensor) -> Tensor:
        """(..., S, columns) of the terms."""
        weeks = self.effects.of_weeks(effects)[..., exposures.week, :]
        return self.effects.of_shops(effects, exposures.category, exposures.shop) + weeks

    def at_shop(self, audience: Batch, weights: Tensor) -> Callable[[TierTensors], Revenue]:
        drawn = self.drawn_at_shop(audience.exposures, torch.zeros(0, len(self.deviations)))
        return lambda tiers: Revenue(*(part[0] for part in drawn(tiers)))

    def drawn_at_shop(self, shop: Exposures, mixes: Tensor) -> Callable[[TierTensors], Revenue]:
        """Values menus by the mode, by these weighted sums of the draws, and by the rivals: parts are (rows, M)."""
        whole = nn.functional.pad(self.rivals, (0, 0, 1 + len(mixes), 0))
        lengths = torch.tensor([NUDGE] * (1 + len(mixes)) + [1.0] * len(self.rivals), dtype=torch.double)[:, None]
        mixes = nn.functional.pad(mixes, (0, 0, 1, len(self.rivals)))
        values = self.values(shop, self.mode + NUDGE * mixes @ self.deviations + whole)
        random = torch.Generator().manual_seed(0)
        for name in self.effects.unseen:  # the log says nothing of these, so their draws are the prior's
            draws = TERMS[name].market * torch.randn(len(self.deviations), generator=random)
            values[..., COLUMNS[name].start] += NUDGE * (mixes @ draws)[:, None]
            if len(self.rivals):  # the last has the keenest customers, who value such a kind highly too
                values[-1, :, COLUMNS[name].start] += TERMS[name].market
        terms = TermValues(values)
        carryover = self.carryover[0] + mixes @ (self.carryover[1:] - self.carryover[0])

        def revenue(tiers: TierTensors) -> Revenue:
            totals = self.per_visit(terms, shop._replace(**tiers._asdict()))
            parts = torch.stack(
                [totals.orders.sum(-1), totals.gross.sum(-1), totals.added.sum(-1), totals.paid.sum(-1)]
            ).double()
            orders, gross, added, cost = parts[:, :1] + (parts - parts[:, :1]) / lengths
            return Revenue(orders, gross - carryover[:, None] * added, cost)

        return revenue

    def per_visit(self, terms: TermValues, exposures: Exposures) -> OrderTotals:
        """In cents. In a log of orders alone, a visit is an order that the shop would take with no campaign."""
        grid = self.grid(exposures)
        rate = 0.0 if self.orders_only else terms["order_rate"].sigmoid()
        totals = Transitions.of(terms, grid, rate).totals(terms, grid)
        ordering: Tensor | float = 1.0
        if not self.orders_only:
            growth = totals.orders.sum(-1, keepdim=True)
            ordering = ordering_link(terms, growth, rate).sigmoid() / growth
        money = ordering * exposures.scale[:, None]
        natural = 1.0 if self.orders_only else rate
        factors = ordering, money, money, ordering, money, natural, money, natural * exposures.scale[:, None]
        return OrderTotals(*(part * factor for part, factor in zip(totals, factors, strict=True)))

    def _outcomes(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """(V, 2 + T) twice: each outcome's logit and its expected basket."""
        exposures, visits = batch
        with torch.no_grad():
            totals = self.per_visit(TermValues(self.values(exposures, self.mode)), exposures)
            orders = totals.orders.clamp(min=1e-12)
            leaving = torch.zeros_like(orders[:, :1]) if self.orders_only else 1 - orders.sum(1, keepdim=True)
            sizes = (totals.intended / orders / exposures.scale[:, None]).clamp(min=0.01).log()
            sizes = (sizes / self.spread[exposures.shop, None]).clamp(-3, 3)
            features = torch.stack([torch.ones_like(sizes), sizes, sizes.square() / 2, totals.top_ups / orders], -1)
            logits = torch.cat([leaving.clamp(min=1e-20), orders], 1).log()
        shifts = (features[visits.exposure] * self.customers(visits)[:, None]).sum(-1)
        baskets = nn.functional.pad(totals.gross / orders, (1, 0))
        return logits[visits.exposure] + nn.functional.pad(shifts, (1, 0)), baskets[visits.exposure]
