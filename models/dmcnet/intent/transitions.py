"""From intended baskets to orders: those that a menu wins or loses, and where each ends up.

Masses are orders for each order that the shop would take with no campaign. Amounts are in its typical baskets.
Shapes are (..., S, G), and lists run over the tiers.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.intent.baskets import BasketGrid, intended
from liftworks.models.dmcnet.intent.priors import TermValues
from liftworks.models.dmcnet.intent.response import OVERSHOOTS, as_perceived, landing_density, mean_landings, respond

FAR = 1.5  # in typical baskets: from here on a tier starts to look out of reach
HEADLINE_LEVEL = 0.15  # the rate at which a better one wins little more


class OrderTotals(NamedTuple):
    """(..., S, 1 + T): for orders that trigger nothing, and then each tier."""

    orders: Tensor
    gross: Tensor
    intended: Tensor  # the sum of their intended baskets
    top_ups: Tensor  # the orders that were topped up
    added: Tensor  # what those top-ups added
    natural: Tensor  # the orders that would fall here if the menu changed nobody's mind
    paid: Tensor  # the discounts on `orders`
    windfall: Tensor  # and on `natural`


class Transitions(NamedTuple):
    natural: Tensor  # the intended baskets
    stays: Tensor
    top_ups: list[Tensor]
    trims: Tensor
    snapping: Tensor  # (..., S, T)

    @classmethod
    def of(cls, terms: TermValues, grid: BasketGrid, order_rate: Tensor | float) -> "Transitions":
        """`order_rate` is the share of visits that order anyway, and so cannot be won. Zero where it is unknown."""
        grid = as_perceived(terms, grid)
        natural, response = intended(terms, grid), respond(terms, grid)
        strength, level = terms["pull"].exp() * (1 - order_rate), terms["levelling"].exp()
        size = (terms["as_share"] * grid.amounts.log().clamp(min=-1)).exp() * level

        def levelled(saving: Tensor) -> Tensor:
            return (saving / size).tanh() * level

        def won(pull: Tensor) -> Tensor:
            return (strength * pull).clamp(-2, 2).exp()

        drawn = natural * won(_shop_window(terms, grid))
        top_ups = []
        for tier, (share, spare) in enumerate(zip(response.top_ups, response.spare, strict=True)):
            extra = (grid.discounts[..., tier, None] - grid.in_hand).clamp(min=0)
            pull = terms["surplus"] * levelled(grid.in_hand + spare) + terms["saving"] * levelled(extra)
            top_ups.append(drawn * share * won(pull))
        holding = won(terms["surplus"] * levelled(grid.in_hand))
        unmoved = response.noticing - sum(response.top_ups) - response.trims
        stays = drawn * (1 - response.noticing + unmoved * holding)
        return cls(natural, stays, top_ups, drawn * response.trims * holding, response.snapping)

    def totals(self, terms: TermValues, grid: BasketGrid) -> OrderTotals:
        outcomes = nn.functional.one_hot(grid.reached, 1 + len(self.top_ups)).float()
        weighted = torch.cat([outcomes, outcomes * grid.amounts[..., None], outcomes * grid.in_hand[..., None]], -1)
        stayed, trimmed, natural = (
            torch.einsum("...sg,sgo->...so", masses, weighted).chunk(3, -1)
            for masses in (self.stays, self.trims, self.natural)
        )
        none = [torch.zeros_like(stayed[0][..., 0])]
        top_ups = torch.stack(none + [masses.sum(-1) for masses in self.top_ups], -1)
        meant = torch.stack(none + [(masses * grid.amounts).sum(-1) for masses in self.top_ups], -1)
        ends = mean_landings(terms, grid, self.snapping)
        landings, earned = (nn.functional.pad(each, (1, 0)) for each in (ends, grid.rewards.on(ends)))
        return OrderTotals(
            orders=stayed[0] + trimmed[0] + top_ups,
            gross=stayed[1] + (trimmed[0] + top_ups) * landings,
            intended=stayed[1] + trimmed[1] + meant,
            top_ups=top_ups,
            added=top_ups * landings - meant,
            natural=natural[0],
            paid=stayed[2] + (trimmed[0] + top_ups) * earned,
            windfall=natural[2],
        )

    def apparent(self, terms: TermValues, grid: BasketGrid) -> "Transitions":
        """With the pull that the baskets seem to show, beyond what the counts of orders bear out."""
        holding, topping_up = terms["apparent_pull"].split(1, -1)

        def tilted(masses: Tensor, slope: Tensor, saving: Tensor) -> Tensor:
            return masses * (slope * (saving / grid.amounts).clamp(0, 0.3)).exp()

        return self._replace(
            stays=tilted(self.stays, holding, grid.in_hand),
            top_ups=[
                tilted(masses, topping_up, discount[:, None])
                for masses, discount in zip(self.top_ups, grid.discounts.T, strict=True)
            ],
        )

    def observed(self, terms: TermValues, grid: BasketGrid) -> Tensor:
        """The orders at each place, as a log would show them. The grid must be cut at the OVERSHOOTS."""
        return self.stays + sum(
            (top_ups.sum(-1, keepdim=True) + (self.trims * (grid.reached == tier + 1)).sum(-1, keepdim=True)) * landing
            for tier, (top_ups, landing) in enumerate(zip(self.top_ups, self.landings(terms, grid), strict=True))
        )

    def landings(self, terms: TermValues, grid: BasketGrid) -> list[Tensor]:
        """Where the baskets that are moved to each tier end, as shares of them."""
        density, landings = nn.functional.pad(landing_density(terms, grid), (1, 1)), []
        for tier in range(len(self.top_ups)):
            band = torch.bucketize(grid.amounts / grid.thresholds[:, tier, None], torch.tensor(OVERSHOOTS))
            smooth = density[:, tier].gather(1, band) * grid.widths * (grid.reached == tier + 1)
            snapped = (grid.amounts == grid.next_prices[:, tier, None]) & (grid.widths == 0)
            snapping = self.snapping[:, tier, None]
            landings.append(smooth / smooth.sum(1, keepdim=True).clamp(min=1e-9) * (1 - snapping) + snapped * snapping)
        return landings


def ordering_link(terms: TermValues, growth: Tensor, order_rate: Tensor | float) -> Tensor:
    """The log odds that a visit orders, or the log pace of orders, under a menu that multiplies them by `growth`."""
    return terms["order_rate"] + growth.log() / (1 - order_rate + 1e-3)


def _shop_window(terms: TermValues, grid: BasketGrid) -> Tensor:
    """(..., S, 1): what the look of the menu does to the log of orders, whatever the basket."""
    tiers = grid.shown.sum(1, keepdim=True)
    best = grid.rates.amax(-1, keepdim=True)
    far = ((grid.thresholds / FAR).log().clamp(0, 1) * grid.shown).sum(1, keepdim=True)
    look = (
        terms["campaign"] * tiers.clamp(max=1)
        + terms["clutter"] * (tiers - 1).clamp(min=0)
        + terms["out_of_reach"] * far
    )
    # A discount of next to nothing is no campaign, however it looks.
    return terms["headline"] * HEADLINE_LEVEL * (best / HEADLINE_LEVEL).tanh() + look * (best / 0.02).tanh()
