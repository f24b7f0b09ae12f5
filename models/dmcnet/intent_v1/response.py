"""How a customer with an intended basket answers a menu: learned from the logs, or assumed.

Shapes: S exposures, K classes of customer, G bins of intended basket, T tiers.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.config import DMCNetConfig
from liftworks.models.dmcnet.features import Encoder
from liftworks.models.dmcnet.intent_v1.assumption import ASSUMPTION
from liftworks.models.dmcnet.intent_v1.effects import Effects

NEVER = -30.0
FADING = 1.5


class MenuContext(NamedTuple):
    """A menu as seen from each intended basket. Amounts are in the shop's typical intended baskets."""

    shop: Tensor  # (S,)
    category: Tensor  # (S,)
    level: Tensor  # (S,): the log of that typical basket over the market's
    baskets: Tensor  # (S, 1, G)
    thresholds: Tensor  # (S, T, 1)
    discounts: Tensor  # (S, T, 1)
    shown: Tensor  # (S, T, 1)
    reached: Tensor  # (S, 1, G): how many tiers the intended basket triggers
    in_hand: Tensor  # (S, 1, G): the discount that it earns as it is

    @property
    def steps(self) -> Tensor:
        """(S, T, G): 1 for the next tier up, 0 for the tier already reached, -1 for the one below it."""
        return torch.arange(1, self.shown.shape[1] + 1, device=self.shown.device)[:, None] - self.reached


class ResponseShares(NamedTuple):
    shares: Tensor  # (S, K, 1 + T, G): of orders, those left as intended and those moved to each tier
    spare: Tensor  # (S, K, T, G): the part of a top-up's extra discount that was not needed to persuade them


def choose(
    utilities: Tensor, shown: Tensor, decisiveness: Tensor | float = 1.0, variety: Tensor | float = 0.0
) -> Tensor:
    """Shares by nested logit: whether to move, against a utility of zero for staying, and then to which tier.

    With both settings at one this is the multinomial logit, in which a near copy of a tier wins new movers, and a
    search would pile up copies. With no `variety`, the best tier alone decides whether they move.
    """
    utilities = torch.where(shown[:, None], utilities.clamp(min=NEVER), NEVER)
    best = utilities.amax(2, keepdim=True)
    odds = ((utilities - best) * decisiveness).clamp(min=NEVER).exp()
    total = odds.sum(2, keepdim=True)
    moving = (best + variety * total.log()).clamp(max=-NEVER)
    return torch.cat([(-moving).sigmoid(), moving.sigmoid() / total * odds], 2)


class LearnedResponse(nn.Module):
    """One small network, shared by all shops, for the move from an intended basket to a tier.

    The network sees the gap and not the discount. It gives the discount at which the move breaks even, and how
    sharply customers react to more or less than that; so a larger discount never makes a tier less attractive.
    """

    def __init__(self, encoder: Encoder, config: DMCNetConfig) -> None:
        super().__init__()
        self.classes, categories = config.classes, encoder.size("category")
        self.gap = nn.Linear(6, config.width)
        self.hidden = nn.Linear(config.width, config.width)
        self.head = nn.Linear(config.width, 5 * self.classes, bias=False)
        nn.init.zeros_(self.head.weight)
        # Log price of a top-up, log sharpness, offset; then the offset and log sharpness of trimming down.
        start = torch.tensor([-0.7, 0.7, 0.0, -4.0, 0.7])[:, None].repeat(1, self.classes)
        start[0] += torch.linspace(-0.5, 0.5, self.classes)
        self.start = nn.Parameter(start)
        self.log_bend = nn.Parameter(torch.tensor(-2.0))
        self.context = Effects(categories, config.width)
        self.by_category = Effects(categories, 5)
        self.by_shop = Effects(encoder.size("shop"), 1)
        self.nesting = Effects(1, 2)
        self.log_fading = Effects(1, 1)
        self.skipping = Effects(2, self.classes)

    def forward(self, seen: MenuContext) -> ResponseShares:
        gaps = seen.thresholds - seen.baskets
        extra = (seen.discounts - seen.in_hand)[:, None]
        price, sharpness, offset, trim_offset, trim_sharpness = self._terms(seen, gaps).unbind(1)
        price = gaps.abs()[:, None] * (price + self.by_shop(seen.shop)[..., None, None]).clamp(max=5).exp()
        worth = self._worth(extra.abs()) * extra.sign()
        sharpness = sharpness.clamp(max=5).exp()
        # Logs cannot tell a rare leap from a tiny basket from a new order, so the appeal of leaps is made to fade.
        fading = (FADING * self.log_fading.table.exp()) * (seen.thresholds / seen.baskets).log().square()
        up = offset - fading[:, None] + sharpness * (worth - self._worth(price))
        down = trim_offset + trim_sharpness.clamp(max=5).exp() * worth

        # Passing over a nearer tier may put customers off, but never draws them: a search would add dummy tiers.
        steps = seen.steps[:, None]
        skip_up, skip_down = nn.functional.softplus(3 * self.skipping.table - 2)[..., None, None]
        utilities = torch.where(steps > 0, up - skip_up * (steps > 1), down - skip_down * (steps < 0))
        spare = (utilities / sharpness * (extra / worth.clamp(min=1e-4))).minimum(extra).clamp(min=0)
        log_decisiveness, variety = self.nesting.table[0]
        return ResponseShares(choose(utilities, seen.shown, log_decisiveness.exp(), 0.3 + variety), spare)

    def _terms(self, seen: MenuContext, gaps: Tensor) -> Tensor:
        """(S, 5, K, T, G)"""
        ratios = (seen.thresholds / seen.baskets).log().clamp(-2, 2)
        inputs = [
            2 * ratios,
            (ratios.abs() + 0.03).log() + 1.5,
            (seen.steps > 0).float() - 0.5,
            (2 * gaps).asinh(),
            seen.baskets.log().clamp(-2, 2),
            seen.level[:, None, None].clamp(-1.5, 1.5),
        ]
        # Features go first, so that every later step runs along contiguous bins.
        features = torch.stack(torch.broadcast_tensors(*inputs), 1).flatten(2)
        count, first = len(features), (self.gap.bias + self.context(seen.category))[..., None]
        hidden = nn.functional.silu(torch.baddbmm(first, self.gap.weight.expand(count, -1, -1), features))
        hidden = torch.baddbmm(self.hidden.bias[:, None], self.hidden.weight.expand(count, -1, -1), hidden)
        start = (self.start + self.by_category(seen.category)[..., None]).flatten(1)[..., None]
        terms = torch.baddbmm(start, self.head.weight.expand(count, -1, -1), nn.functional.silu(hidden))
        return terms.view(count, 5, self.classes, *gaps.shape[1:])

    def _worth(self, money: Tensor) -> Tensor:
        """Anywhere from linear to logarithmic, as the logs suggest; its slope is ten at a tenth of a basket."""
        bend = self.log_bend.exp()
        return (money / bend).log1p() * (bend / 0.1 + 1)


class AssumedResponse(nn.Module):
    """The stated `ASSUMPTION`, for logs that cannot show a response. Nothing in it is fitted."""

    classes = 2  # those who take notice of campaigns, and those who do not

    def forward(self, seen: MenuContext) -> ResponseShares:
        gaps = (seen.thresholds - seen.baskets).clamp(min=1e-6)
        extra = (seen.discounts - seen.in_hand).clamp(min=1e-6)
        wanted = gaps * ASSUMPTION.wanted_share * 2 ** (gaps / seen.baskets / ASSUMPTION.doubling_stretch).clamp(max=30)
        noticing = torch.where(seen.steps > 0, ASSUMPTION.sharpness * (extra / wanted).log(), NEVER)
        shares = choose(torch.stack([noticing, torch.full_like(noticing, NEVER)], 1), seen.shown)
        return ResponseShares(shares, torch.zeros_like(shares[:, :, 1:]))
