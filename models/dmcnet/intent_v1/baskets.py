"""The basket that a customer meant to buy, and where one lands that is moved to a threshold.

Sizes are logs of a basket over its shop's scale, so nothing here depends on the currency.
Shapes: S exposures, C components, G bins, T tiers.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.batch import Exposures
from liftworks.models.dmcnet.features import Encoder
from liftworks.models.dmcnet.intent_v1.effects import Effects

COMPONENTS = 4
LANDING_BINS, MAX_OVERSHOOT = 32, 0.5


class Mixture(NamedTuple):
    """A mixture of normals over sizes, for each exposure."""

    logits: Tensor  # (S, C), before the customer's own leaning
    means: Tensor  # (S, C)
    spreads: Tensor  # (S, C)

    def masses(self, edges: Tensor) -> Tensor:
        """(S, C, G): each component's share of each bin. The end bins take the tails."""
        below = torch.special.ndtr((edges[:, None, 1:-1] - self.means[..., None]) / self.spreads[..., None])
        return nn.functional.pad(nn.functional.pad(below, (1, 0)), (0, 1), value=1.0).diff()

    def centre(self) -> Tensor:
        """(S,): the typical intended size. Unlike the shop's scale, it owes nothing to past menus."""
        return (self.logits.softmax(1) * self.means).sum(1)


class IntendedBaskets(nn.Module):
    """One shape for the market, moved and stretched by category, shop and week."""

    grid: Tensor

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.shape = nn.Parameter(
            torch.stack(
                [torch.zeros(COMPONENTS), torch.linspace(-0.8, 0.8, COMPONENTS), torch.full([COMPONENTS], -0.3)]
            )
        )
        # A shift, a stretch, and a change to each component's weight and mean.
        self.by_category = Effects(encoder.size("category"), 2 + 2 * COMPONENTS)
        self.by_shop = Effects(encoder.size("shop"), 2 + 2 * COMPONENTS)
        self.by_week = Effects(encoder.weeks, 1)
        self.register_buffer("spread", torch.tensor(encoder.spread))
        # Bins are about 4% wide near the typical basket, and widen towards the tails.
        bins = int(min(max(100 * encoder.spread, 44), 96))
        self.register_buffer("grid", 2 * encoder.spread * torch.linspace(-1.4, 1.5, bins + 1).sinh())

    def forward(self, exposures: Exposures) -> Mixture:
        effects = self.by_category(exposures.category) + self.by_shop(exposures.shop)
        shift, stretch, logits, means = effects.split([1, 1, COMPONENTS, COMPONENTS], 1)
        spread = self.spread * stretch.exp()
        return Mixture(
            logits=self.shape[0] + logits,
            means=shift + self.by_week(exposures.week) + spread * (self.shape[1] + means),
            spreads=0.02 + spread * self.shape[2].exp(),  # the floor keeps a component off a single popular price
        )

    def edges(self, thresholds: Tensor) -> Tensor:
        """(S, G + 1): the grid, cut at each threshold so that no bin straddles one."""
        cuts = thresholds.clamp(self.grid[0], self.grid[-1])
        return torch.cat([self.grid.expand(len(cuts), -1), cuts], 1).sort().values


class Landings(NamedTuple):
    edges: Tensor  # (S, T, bins + 1): overshoots, as shares of the threshold
    heights: Tensor  # (S, T, bins)

    def mean(self) -> Tensor:
        """(S, T): a landed basket over its threshold."""
        return 1 + (self.heights * self.edges.square().diff()).sum(-1) / 2


class Landing(nn.Module):
    """How far a moved basket overshoots its threshold: a histogram, finest just above the threshold."""

    edges: Tensor

    def __init__(self, encoder: Encoder, usual_overshoot: float) -> None:
        super().__init__()
        self.unit = encoder.unit
        edges = MAX_OVERSHOOT * torch.linspace(0, 1, LANDING_BINS + 1).square()
        self.register_buffer("edges", edges, persistent=False)
        self.logits = nn.Parameter((-(-edges / usual_overshoot).exp()).diff().log().clamp(min=-9))
        self.by_category = Effects(encoder.size("category"), LANDING_BINS)
        self.by_amount = Effects(1, LANDING_BINS)  # one more item is a smaller share of a larger basket

    def forward(self, exposures: Exposures) -> Landings:
        thresholds = exposures.thresholds.clamp(min=1)
        amounts = (thresholds / self.unit).log().clamp(-2, 2)
        logits = self.logits + self.by_category(exposures.category)[:, None] + amounts[..., None] * self.by_amount.table
        # A basket that overshoots the next threshold belongs to that tier, so the histogram is cut there.
        above = nn.functional.pad(torch.where(exposures.shown, thresholds, torch.inf)[:, 1:], (0, 1), value=torch.inf)
        edges = self.edges.minimum((above / thresholds - 1).clamp(min=1e-4)[..., None])
        heights = logits.softmax(-1) / self.edges.diff()
        return Landings(edges, heights / (heights * edges.diff()).sum(-1, keepdim=True))
