"""Who comes to a shop, and how readily they order with no campaign.

Shapes: S exposures, V visits, C basket components, K customer classes.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.batch import Batch, Exposures
from liftworks.models.dmcnet.features import AGE_BANDS, Encoder
from liftworks.models.dmcnet.history import CUSTOMER_FEATURES
from liftworks.models.dmcnet.intent_v1.assumption import ASSUMPTION
from liftworks.models.dmcnet.intent_v1.baskets import COMPONENTS, Mixture
from liftworks.models.dmcnet.intent_v1.effects import Effects


class ShopWeekEffects(nn.Module):
    """Shop and week effects, which keep a weak shop or a slow week from being blamed on its deep discounts."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.weeks = encoder.weeks
        self.overall = nn.Parameter(torch.zeros(()))
        self.by_shop = Effects(encoder.size("shop"), 1)
        self.by_week = Effects(self.weeks, 1)
        self.by_city_week = Effects(encoder.size("city") * self.weeks, 1)
        self.by_category_week = Effects(encoder.size("category") * self.weeks, 1)

    def forward(self, exposures: Exposures) -> Tensor:
        """(S,)"""
        effects = self.by_shop(exposures.shop) + self.by_week(exposures.week)
        effects = effects + self.by_city_week(exposures.city * self.weeks + exposures.week)
        effects = effects + self.by_category_week(exposures.category * self.weeks + exposures.week)
        return self.overall + effects[:, 0]


class Propensities(NamedTuple):
    propensity: Tensor  # (V,): what the customer adds to the log odds of an order
    mix: Tensor  # (V, C, K): the chance that they are of each basket component and class


class PropensityModel(nn.Module):
    """A customer's propensities, from their age, gender and history and the day of the week."""

    def __init__(self, encoder: Encoder, classes: int, assumed: bool) -> None:
        super().__init__()
        self.sizes, self.assumed = [1, COMPONENTS, classes], assumed
        self.traits = [AGE_BANDS, encoder.size("gender"), 7]
        self.by_trait = Effects(sum(self.traits), sum(self.sizes))
        self.by_history = Effects(CUSTOMER_FEATURES, sum(self.sizes))
        self.by_category = Effects(encoder.size("category"), classes)

    def forward(self, batch: Batch, baskets: Mixture) -> Propensities:
        exposures, visits = batch
        ages, genders, _ = self.traits
        slots = torch.stack([visits.age, ages + visits.gender, ages + genders + visits.weekday], 1)
        traits = visits.history.new_zeros(len(slots), sum(self.traits)).scatter_(1, slots, 1.0)
        own = traits @ self.by_trait.table + visits.history @ self.by_history.table
        shop = nn.functional.pad(torch.cat([baskets.logits, self.by_category(exposures.category)], 1), (1, 0))
        propensity, components, classes = (shop.index_select(0, visits.exposure) + own).split(self.sizes, 1)
        return Propensities(propensity[:, 0], self._mix(components, classes))

    def _mix(self, components: Tensor, classes: Tensor) -> Tensor:
        stated = [[ASSUMPTION.noticing, 1 - ASSUMPTION.noticing]]
        shares = classes.new_tensor(stated) if self.assumed else classes.softmax(1)
        return components.softmax(1)[:, :, None] * shares[:, None]
