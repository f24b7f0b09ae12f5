"""The Bayesian regression behind the pull's slopes.

Shop and week effects are removed first, so only a shop's own changes of menu, beyond what that week did to everyone,
count as evidence. The result averages over subsets of the lures: one for which the logs give no evidence gets no
weight. Shapes: S showings, F lures.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

CATEGORY_STRENGTH = 0.5  # how much categories differ in the size of the whole pull
CATEGORY_TASTE = 0.15  # and in each lure's part in it, as a share of that lure's prior
MOST_LURES = 6  # that matter in one market


class Prior(NamedTuple):
    chance: float  # that the lure matters at all
    spread: float  # the standard deviation of its slope if it does
    sign: int  # which way it can work; zero for either


class Residuals(NamedTuple):
    """Each showing's orders against the network's forecast, linearised for one step of Fisher scoring."""

    shop: Tensor
    week: Tensor
    category: Tensor
    lures: Tensor  # (S, F), averaged over those who order
    excess: Tensor  # the change in log odds that would explain the orders
    information: Tensor  # the inverse of its variance


def next_slopes(slopes: Tensor, residuals: Residuals, priors: Sequence[Prior], draw: bool) -> Tensor:
    """(categories, F): one step from `slopes` to their posterior mean, or to a draw. Row 0 is the overall one."""
    precision, evidence = _by_category(residuals, slopes)
    chance, spread, _ = torch.tensor(priors, dtype=torch.double).T

    # A category departs from the overall slopes. With that summed out, it still informs them.
    overall = slopes[0]  # the unknown slot
    departure = torch.outer(overall, overall) * CATEGORY_STRENGTH**2 + torch.diag(
        chance * (CATEGORY_TASTE * spread) ** 2
    )
    unsure = torch.linalg.inv(precision + torch.linalg.inv(departure))
    kept = torch.eye(len(priors)) - precision @ unsure
    overall = _averaged((kept @ precision).sum(0), (kept @ evidence).sum(0), priors, draw)

    departures = unsure @ (evidence - precision @ overall)
    if draw:
        departures += torch.linalg.cholesky(unsure) @ torch.randn_like(departures)
    return (overall + departures)[..., 0]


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


def _averaged(precision: Tensor, evidence: Tensor, priors: Sequence[Prior], draw: bool) -> Tensor:
    """(F, 1): Bayesian model averaging under a spike-and-slab prior, over all small subsets of the lures."""
    chance, spread, sign = torch.tensor(priors, dtype=torch.double).T
    subsets = torch.tensor(
        [some for some in product((0.0, 1.0), repeat=len(priors)) if sum(some) <= MOST_LURES]
    ).double()
    scales = (subsets * spread)[..., None]
    factors = torch.linalg.cholesky(torch.eye(len(priors)) + scales * precision * scales.mT)
    roots = torch.linalg.inv(factors).mT  # of each subset's posterior covariance, in units of the priors' spreads
    whitened = roots.mT @ (scales * evidence)
    log_likelihood = whitened.square().sum((1, 2)) / 2 - factors.diagonal(dim1=1, dim2=2).log().sum(1)
    # A one-sided prior doubles a subset's weight for each slope that is surely on its side, and rules out the other.
    sides = torch.special.log_ndtr(sign * (roots @ whitened)[..., 0] / roots.norm(dim=2)).sum(1)
    posterior = (log_likelihood + sides + subsets @ chance.logit()).softmax(0)
    if draw:
        whitened = whitened + torch.randn_like(whitened)
    slopes = scales * (roots @ whitened)
    return slopes[posterior.multinomial(1)[0]] if draw else (posterior[:, None, None] * slopes).sum(0)
