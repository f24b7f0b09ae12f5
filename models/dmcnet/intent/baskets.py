"""The baskets that customers meant to buy, as masses on a grid of amounts.

The grid holds bins, which are cut at and near each threshold, and then the shop's fixed prices, which have no width.
Amounts are in the shop's typical baskets. Shapes: S exposures or menus, G places on the grid, T tiers, P fixed prices.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.batch import TierTensors
from liftworks.models.dmcnet.intent.priors import TERMS, TermValues
from liftworks.tiers import Reward, pay, tiers_reached

EDGES = 1.9 * torch.linspace(-1.6, 1.6, 33).sinh()  # in standard deviations of the log basket; finest in the middle
CENTRES = (EDGES[1:] + EDGES[:-1]) / 2
BUMPS, BUMP_WIDTH = torch.linspace(-3, 3, len(TERMS["shape"].means)), 0.6
FINE_UNTIL = 1.1
TAIL = 2.5  # beyond this many standard deviations the density falls off more slowly than a normal one


class BasketProfile(NamedTuple):
    """What is measured, rather than fitted, of each shop's baskets."""

    spread: Tensor  # (S,): the standard deviation of their logs
    prices: Tensor  # (S, P): its fixed prices in cents, rising; padded with infinity
    price_widths: Tensor  # (S, P): the stretch of log baskets whose orders each price collects
    smooth_share: Tensor  # (S, bins): the share of orders near each of the CENTRES that are at no fixed price


class BasketGrid(NamedTuple):
    """Each exposure's menu, and the intended baskets that it meets."""

    thresholds: Tensor  # (S, T); a tier that is not shown lies beyond every basket
    discounts: Tensor  # (S, T): what each is worth at its threshold
    shown: Tensor  # (S, T)
    kinds: Tensor  # (S, T)
    rewards: Reward  # of (S, T)
    rates: Tensor  # (S, T): the share off that each advertises. A token threshold counts as a typical basket
    edges: Tensor  # (S, bins + 1), as logs
    amounts: Tensor  # (S, G)
    widths: Tensor  # (S, G), as logs; zero for a fixed price
    log_weights: Tensor  # (S, G): of the widths whose orders each place holds
    basis: Tensor  # (S, G, features) of the log density
    reached: Tensor  # (S, G): how many tiers the intended basket triggers
    in_hand: Tensor  # (S, G): the discount that it earns as it is
    next_prices: Tensor  # (S, T): the first fixed price at or above each threshold, or else the threshold
    fixed_share: Tensor  # (S, T): the share of orders near each threshold that are at fixed prices
    level: Tensor  # (S, 1): the log of the shop's typical basket over the market's

    @classmethod
    def of(
        cls, tiers: TierTensors, scale: Tensor, profile: BasketProfile, unit: float, cuts: tuple[float, ...]
    ) -> "BasketGrid":
        """`cuts` are the multiples of each threshold at which bins end, and must include 1."""
        count, scale, spread = len(tiers.shown), scale[:, None], profile.spread[:, None]
        thresholds = torch.where(tiers.shown, tiers.thresholds.clamp(min=1) / scale, 1e4)
        fixed = (spread * EDGES).expand(count, -1)
        near = (thresholds[..., None] * torch.tensor(cuts)).log().flatten(1).clamp(fixed[:, :1], fixed[:, -1:])
        # Where the cuts are fine already, a fixed edge would only part a bunch that sits on one amount.
        ratios = fixed.exp()[..., None] / thresholds[:, None]
        fixed = torch.where(((ratios > 1) & (ratios < min(max(cuts), FINE_UNTIL))).any(-1), fixed[:, :1], fixed)
        edges = torch.cat([fixed, near], 1).sort().values

        def smooth_share(sizes: Tensor) -> Tensor:
            return profile.smooth_share.expand(count, -1).gather(1, torch.bucketize(sizes / spread, EDGES[1:-1]))

        middles, prices = (edges[:, 1:] + edges[:, :-1]) / 2, (profile.prices / scale).expand(count, -1)
        amounts = torch.cat([middles.exp(), prices.nan_to_num(posinf=1.0)], 1)
        weights = torch.cat([edges.diff() * smooth_share(middles), profile.price_widths.expand(count, -1)], 1)
        _, fixed_amounts, rates, caps = tiers.rewards
        rewards = Reward(thresholds, fixed_amounts / scale, rates, caps / scale)

        beyond = nn.functional.pad(prices, (0, 1), value=torch.inf)
        above = beyond.gather(1, torch.searchsorted(beyond, thresholds))
        return cls(
            thresholds,
            tiers.discounts / scale,
            tiers.shown,
            tiers.kinds,
            rewards,
            rewards.on(thresholds.clamp(min=1)) / thresholds.clamp(min=1),
            edges,
            amounts,
            nn.functional.pad(edges.diff(), (0, prices.shape[1])),
            weights.clamp(min=1e-12).log(),
            _basis(amounts.log() / spread),
            tiers_reached(thresholds.T[..., None], amounts),
            pay(map(Reward, *(part.T[..., None] for part in rewards)), amounts),
            torch.where(above.isfinite(), above, thresholds),
            (1 - smooth_share(thresholds.log())) * above.isfinite(),
            (scale / unit).log().clamp(-1.5, 1.5),
        )

    @property
    def bins(self) -> int:
        return self.edges.shape[1] - 1


def intended(terms: TermValues, grid: BasketGrid) -> Tensor:
    """(..., S, G): the share of intended baskets at each place."""
    slopes = torch.cat([terms["location"], terms["curvature"], terms["shape"]], -1)
    popularity = terms["popularity"][..., : grid.amounts.shape[1] - grid.bins]
    density = torch.einsum("...f,...gf->...g", slopes, grid.basis)
    return (density + grid.log_weights + nn.functional.pad(popularity, (grid.bins, 0))).softmax(-1)


def _basis(scores: Tensor) -> Tensor:
    """A normal's two features, then bumps that bend it."""
    inner = scores.clamp(-TAIL, TAIL)
    bumps = (((scores[..., None] - BUMPS) / BUMP_WIDTH).square() / -2).clamp(min=-30).exp()
    return torch.cat([scores[..., None], (inner * (2 * scores - inner))[..., None], bumps], -1)
