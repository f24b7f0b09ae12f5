"""The pull: what a menu adds to the log odds of ordering. It is linear in a few features, the menu_features.

Shapes: S exposures, F menu_features, K classes, G bins.
"""

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.intent_v1.effects import Effects
from liftworks.models.dmcnet.intent_v1.response import MenuContext, ResponseShares

MENU_FEATURES = 12
LEVEL = 0.15  # about where a feature that levels off has done most of its work


class ConversionEffect(nn.Module):
    slopes: Tensor  # (categories, F)

    def __init__(self, categories: int, classes: int) -> None:
        super().__init__()
        self.by_class = Effects(classes, 1)
        self.shape = Effects(1, 2)
        self.register_buffer("slopes", torch.zeros(categories, MENU_FEATURES))

    def forward(self, category: Tensor, menu_features: list[Tensor]) -> Tensor:
        """(S, K, G)"""
        slopes = self.slopes[category].T[..., None, None]
        terms = [slope * attraction for slope, attraction in zip(slopes, menu_features, strict=True)]
        return (self.sensitivity() * sum(terms[-2::-1], terms[-1])).clamp(-3, 3)  # smallest shapes first

    def sensitivity(self) -> Tensor:
        """(K, 1)"""
        return (self.by_class.table - self.by_class.table.mean()).exp()

    def menu_features(self, seen: MenuContext, answer: ResponseShares) -> list[Tensor]:
        """Each of the LURES, in a shape that broadcasts to (S, K, G). All are zero without a campaign."""
        as_share, log_level = self.shape.table[0]
        size, level = seen.baskets ** as_share.sigmoid(), LEVEL * log_level.exp()

        def levelled(attraction: Tensor, level: Tensor | float = LEVEL) -> Tensor:
            return -level * (attraction / -level).expm1()

        stayed, moved = answer.shares.detach()[:, :, 0], answer.shares.detach()[:, :, 1:]
        saving = (stayed * seen.in_hand + (moved * seen.discounts[:, None]).sum(2)) / size
        surplus = (seen.in_hand + (moved * answer.spare.detach()).sum(2)) / size
        rates = (seen.discounts / seen.thresholds).clamp(max=1)
        nearness = (seen.baskets / seen.thresholds).clamp(max=1)
        best_rate, tiers = rates.amax(1, keepdim=True), seen.shown.sum(1, keepdim=True).float()
        return [
            levelled(surplus, level),
            levelled(saving, level),
            levelled(seen.in_hand / size, level),
            (rates * nearness.square()).amax(1, keepdim=True),
            (1 - nearness[:, :1]) * seen.shown[:, :1],
            best_rate,
            levelled(best_rate),
            levelled((rates * seen.thresholds.clamp(max=1)).amax(1, keepdim=True)),
            levelled(seen.discounts.amax(1, keepdim=True)),
            ((seen.thresholds / 1.3).log().clamp(0, 1) * seen.shown).sum(1, keepdim=True),
            tiers.clamp(max=1),
            (tiers - 1).clamp(min=0),
        ]
