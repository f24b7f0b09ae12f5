"""The pull: what a menu adds to the log odds of ordering.

Logs say far less about orders won than about top-ups, and the search seeks out any error here. So the pull is linear
in a few plain features ("lures"), and its slopes are not left to gradient descent. They come from a regression of each
showing's orders that first removes shop and week effects, and that averages over every subset of the lures, so that
a lure for which the logs give no evidence gets no weight. Shapes: S showings, F lures, K classes, G bins.
"""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.intent.effects import Effects
from liftworks.models.dmcnet.intent.response import Answer, Situation

# For each lure: the chance that it matters at all, and the standard deviation of its slope if it does.
LURES = {
    "surplus": (0.8, 1.5),  # the discount, less what a top-up costs the customer, as a share of the basket
    "surplus squared": (0.5, 1.5),
    "saving": (0.3, 1.0),  # the discount received, whatever it took
    "rate in sight": (0.3, 1.0),  # the best rate, fading with the distance to its threshold
    "distance": (0.15, 0.15),  # to the lowest threshold
    "best rate": (0.2, 1.0),
    "largest discount": (0.15, 0.3),
    "any campaign": (0.15, 0.1),
    "tiers": (0.15, 0.05),
}
CATEGORY_STRENGTH = 0.5  # how much categories differ in the size of the whole pull
CATEGORY_TASTE = 0.15  # and in each lure's part in it, as a share of that lure's prior


@torch.no_grad()
def lures_of(seen: Situation, answer: Answer) -> list[Tensor]:
    """Each lure, in a shape that broadcasts to (S, K, G). All are zero without a campaign."""
    moved = answer.shares[:, :, 1:]
    saving = answer.shares[:, :, 0] * seen.in_hand + (moved * seen.discounts[:, None]).sum(2)
    surplus = ((seen.in_hand + (moved * answer.spare).sum(2)) / seen.baskets).clamp(max=1)
    rates = (seen.discounts / seen.thresholds).clamp(max=1)
    nearness = (seen.baskets / seen.thresholds).clamp(max=1)
    tiers = seen.shown.sum(1, keepdim=True).float()
    return [
        surplus,
        surplus.square(),
        (saving / seen.baskets).clamp(max=1),
        (rates * nearness.square()).amax(1, keepdim=True),
        (1 - nearness[:, :1]) * seen.shown[:, :1],
        rates.amax(1, keepdim=True),
        seen.discounts.amax(1, keepdim=True).log1p(),
        tiers.clamp(max=1),
        tiers,
    ]


class Residuals(NamedTuple):
    """Each showing's orders against the network's forecast, linearised for one step of Fisher scoring."""

    shop: Tensor
    week: Tensor
    category: Tensor
    lures: Tensor  # (S, F), averaged over those who order
    excess: Tensor  # the change in log odds that would explain the orders
    information: Tensor  # the inverse of its variance


class Pull(nn.Module):
    slopes: Tensor  # (categories, F)

    def __init__(self, categories: int, classes: int) -> None:
        super().__init__()
        self.by_class = Effects(classes, [0.7])
        self.by_size = Effects(1, [1.0, 0.3])
        self.register_buffer("slopes", torch.zeros(categories, len(LURES)))

    def sensitivity(self, seen: Situation) -> Tensor:
        """(S, K, G): who is won. Unlike how many, this shows plainly in the baskets, so gradients can learn it."""
        size = seen.baskets.log().clamp(-1.5, 1.5)
        slope, curve = self.by_size.table[0]
        return (self.by_class.table - self.by_class.table.mean() + slope * size + curve * size.square()).exp()

    def forward(self, category: Tensor, lures: list[Tensor], sensitivity: Tensor) -> Tensor:
        slopes = self.slopes[category].T[..., None, None]
        terms = [slope * lure for slope, lure in zip(slopes, lures, strict=True)]
        return (sensitivity * sum(terms[-2::-1], terms[-1])).clamp(-3, 3)  # smallest shapes first

    def update(self, residuals: Residuals, draw: bool) -> None:
        """Move the slopes to their posterior mean, or to a draw from the posterior."""
        slopes = self.slopes.cpu().double()
        precision, evidence = _by_category(residuals, slopes)
        chance, spread = torch.tensor(list(LURES.values()), dtype=torch.double).T

        # A category departs from the overall slopes. With that summed out, it still informs them.
        overall = slopes[0]  # the unknown slot
        departure = torch.outer(overall, overall) * CATEGORY_STRENGTH**2 + torch.diag(
            chance * (CATEGORY_TASTE * spread) ** 2
        )
        unsure = torch.linalg.inv(precision + torch.linalg.inv(departure))
        kept = torch.eye(len(LURES)) - precision @ unsure
        overall = _averaged((kept @ precision).sum(0), (kept @ evidence).sum(0), chance, spread, draw)

        departures = unsure @ (evidence - precision @ overall)
        if draw:
            departures += torch.linalg.cholesky(unsure) @ torch.randn_like(departures)
        self.slopes.copy_((overall + departures)[..., 0])


def _by_category(residuals: Residuals, slopes: Tensor) -> tuple[Tensor, Tensor]:
    """(categories, F, F) and (categories, F, 1): the normal equations of the slopes, net of shop and week effects."""
    weights = residuals.information.double()
    columns = torch.cat([residuals.lures, residuals.excess[:, None]], 1).double()
    for groups in (residuals.shop, residuals.week) * 15:  # alternating projections
        sums = columns.new_zeros(int(groups.max()) + 1, columns.shape[1]).index_add(
            0, groups, weights[:, None] * columns
        )
        columns = columns - (sums / groups.bincount(weights).clamp(min=1e-9)[:, None])[groups]

    # Weeks that swing more than chance allows count for less.
    free = (weights > 0).sum() - len(residuals.shop.unique()) - len(residuals.week.unique())
    dispersion = (weights @ columns[:, -1].square() / free.clamp(min=1)).clamp(min=1)
    products = (weights / dispersion)[:, None, None] * columns[:, :-1, None] * columns[:, None]
    sums = products.new_zeros(len(slopes), *products.shape[1:]).index_add(0, residuals.category, products)
    precision = sums[..., :-1]
    return precision, sums[..., -1:] + precision @ slopes[..., None]


def _averaged(precision: Tensor, evidence: Tensor, chance: Tensor, spread: Tensor, draw: bool) -> Tensor:
    """(F, 1): Bayesian model averaging under a spike-and-slab prior, exact over all subsets of the lures."""
    subsets = torch.tensor(list(product((0.0, 1.0), repeat=len(spread))), dtype=torch.double)
    scales = (subsets * spread)[..., None]
    factors = torch.linalg.cholesky(torch.eye(len(spread)) + scales * precision * scales.mT)
    whitened = torch.linalg.solve_triangular(factors, scales * evidence, upper=False)
    log_likelihood = whitened.square().sum((1, 2)) / 2 - factors.diagonal(dim1=1, dim2=2).log().sum(1)
    posterior = (log_likelihood + subsets @ chance.logit()).softmax(0)
    if draw:
        whitened = whitened + torch.randn_like(whitened)
    slopes = scales * torch.linalg.solve_triangular(factors.mT, whitened, upper=True)
    return slopes[posterior.multinomial(1)[0]] if draw else (posterior[:, None, None] * slopes).sum(0)
