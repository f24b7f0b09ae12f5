"""How customers with each intended basket answer a menu: they stay, top up to a tier, or trim back to one.

A customer who heeds the menu takes the tier whose extra discount most exceeds their own reluctance times the trouble
of its gap. Reluctance is log-logistic across customers, so the shares have a closed form. In it a deeper discount
never repels, a discount of nothing moves nobody, and a near copy of a tier wins nothing unless the log shows it to.
Amounts are in the shop's typical baskets. Shapes are (..., S, G), and lists run over the tiers.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.intent.baskets import BasketGrid
from liftworks.models.dmcnet.intent.priors import APPEAL_OF, TermValues
from liftworks.tiers import KINDS

STRETCH_KNOTS = (0.12, 0.3, 0.6)  # in the log of threshold over basket
EXCESS_KNOTS = torch.tensor([0.03, 0.2, 0.5, 1.0])  # in the log of basket over the threshold below it
OVERSHOOTS = (
    1.0,
    1.01,
    1.03,
    1.06,
    1.1,
    1.16,
    1.25,
    1.4,
)  # the bands in which a moved basket lands, over its threshold
USUAL_DISCOUNT = 0.1
TINY = 1e-6


class Response(NamedTuple):
    noticing: Tensor  # (..., S, 1)
    top_ups: list[Tensor]  # the share of customers who top up to each tier
    spare: list[Tensor]  # the part of that tier's extra discount which was not needed to persuade them
    trims: Tensor  # the share who cut their basket back to the tier that it has reached
    snapping: Tensor  # (..., S, T): the share of moved baskets that land on the next fixed price


class _Offer(NamedTuple):
    """A tier as seen from each intended basket. All of it is zero from a basket that has reached the tier."""

    extra: Tensor  # the discount beyond the one in hand
    appeal: Tensor
    effort_cost: Tensor  # of its gap, to a customer of middling reluctance
    responders: Tensor  # of those who notice, the share who would take it over staying and over every tier below


def as_perceived(terms: TermValues, grid: BasketGrid) -> BasketGrid:
    """With its discounts as the amounts off that customers would find as good. They gain the terms' leading axes."""
    if not grid.kinds.any():
        return grid
    logs = sum(terms[name] * (grid.kinds == KINDS.index(kind)) for kind, name in APPEAL_OF.items())
    appeal = nn.functional.pad(torch.as_tensor(logs), (1, 0)).exp()
    held = appeal.gather(-1, grid.reached.expand(*appeal.shape[:-1], -1))
    by_tier = appeal[..., 1:]
    return grid._replace(discounts=grid.discounts * by_tier, rates=grid.rates * by_tier, in_hand=grid.in_hand * held)


def respond(terms: TermValues, grid: BasketGrid) -> Response:
    noticing, variety = terms["noticing"].sigmoid(), terms["variety"].sigmoid()
    top_ups: list[Tensor] = []
    spare: list[Tensor] = []
    higher = torch.zeros(())  # the share of those who notice that go to a higher tier
    for extra, appeal, effort_cost, responders in reversed(_offers(terms, grid)):
        moving = torch.lerp(higher.maximum(responders), higher + responders * (1 - higher), variety)
        middling = (((moving + higher) / 2).logit(eps=1e-4) / terms["sharpness"].exp()).exp()  # of those whom it wins
        top_ups.insert(0, noticing * (moving - higher))
        spare.insert(0, extra * (1 - middling * effort_cost / appeal.clamp(min=TINY)).clamp(min=0))
        higher = moving
    trims = noticing * (1 - higher) * _trimming(terms, grid)
    return Response(noticing, top_ups, spare, trims, grid.fixed_share * terms["snapping"].sigmoid())


def _offers(terms: TermValues, grid: BasketGrid) -> list[_Offer]:
    targets, sizes = torch.lerp(grid.thresholds, grid.next_prices, grid.fixed_share), grid.amounts.log()
    reluctance = terms["reluctance"] + terms["by_shop_size"] * grid.level + terms["by_basket"] * sizes.clamp(-1.5, 1.5)
    yardstick = ((terms["stretch_in_money"] - 1) * sizes).exp()

    offers: list[_Offer] = []
    for tier in range(grid.shown.shape[1]):
        above = (grid.reached <= tier) & grid.shown[:, tier, None]
        extra = (grid.discounts[..., tier, None] - grid.in_hand).clamp(min=TINY) * above
        gap = (targets[:, tier, None] - grid.amounts) * above
        appeal = (terms["concavity"].exp() * (extra / USUAL_DISCOUNT).clamp(min=TINY).log()).exp()
        appeal = appeal * (USUAL_DISCOUNT * above)
        stretch = _piecewise_linear((gap * yardstick).log1p(), terms["stretch"].exp())
        skipped = (tier - grid.reached).clamp(min=0) * terms["skipping"].exp()
        effort_cost = (gap + terms["effort"].exp()) * (reluctance + stretch + skipped).clamp(max=20).exp() * above

        limit = appeal / effort_cost.clamp(min=TINY)  # the reluctance up to which the tier wins
        for lower in offers:
            limit = limit.minimum((appeal - lower.appeal) / (effort_cost - lower.effort_cost).clamp(min=TINY))
        willing = (terms["sharpness"].exp() * limit.clamp(min=TINY).log()).sigmoid() * (limit > TINY)
        able = (-(gap / terms["reach"].exp()).square()).clamp(min=-30).exp()
        offers.append(
            _Offer(extra, appeal, effort_cost, willing * able * extra / (extra + terms["indifference"].exp()))
        )
    return offers


def landing_density(terms: TermValues, grid: BasketGrid) -> Tensor:
    """(..., S, T, bands): of moved baskets over each band of overshoot, for each unit of log basket."""
    tilt = terms["landing_tilt"][..., None] * grid.thresholds.log().clamp(-1.5, 1.5)[..., None]
    return (
        (terms["landing"] * terms["landing_focus"].exp())[..., None, :]
        + tilt * torch.linspace(-1, 1, len(OVERSHOOTS) - 1)
    ).exp()


def mean_landings(terms: TermValues, grid: BasketGrid, snapping: Tensor) -> Tensor:
    """(..., S, T): where a basket moved to each tier ends on average. The next threshold cuts the bands short."""
    ceilings = nn.functional.pad(grid.thresholds[:, 1:], (0, 1), value=torch.inf).maximum(grid.thresholds * 1.0001)
    edges = (grid.thresholds[..., None] * torch.tensor(OVERSHOOTS)).minimum(ceilings[..., None])
    density = landing_density(terms, grid)
    smooth = (density * edges.diff()).sum(-1) / (density * (edges[..., 1:] / edges[..., :-1]).log()).sum(-1)
    return smooth + snapping * (grid.next_prices - smooth)


def _piecewise_linear(stretch: Tensor, slopes: Tensor) -> Tensor:
    total = slopes[..., :1] * stretch
    for knot, bend in zip(STRETCH_KNOTS, slopes.diff().split(1, -1), strict=True):
        total = total + bend * (stretch - knot).relu()
    return total


def _trimming(terms: TermValues, grid: BasketGrid) -> Tensor:
    held = nn.functional.pad(grid.thresholds, (1, 0), value=1.0).gather(1, grid.reached)
    steps = (((grid.amounts / held).log()[..., None] - EXCESS_KNOTS[:-1]) / EXCESS_KNOTS.diff()).clamp(0, 1)
    weights = -nn.functional.pad(nn.functional.pad(steps, (1, 0), value=1.0), (0, 1)).diff()  # linear interpolation
    odds = terms["trimming"] + torch.einsum("...k,...gk->...g", terms["trimming_by_excess"], weights)
    return odds.sigmoid() * grid.in_hand / (grid.in_hand + USUAL_DISCOUNT / 2 * held)
