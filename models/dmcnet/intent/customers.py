"""How one customer differs from a shop's usual one, by their age, gender and history and the day of the week."""

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.batch import Visits
from liftworks.models.dmcnet.features import AGE_BANDS, Encoder
from liftworks.models.dmcnet.history import CUSTOMER_FEATURES

PROPENSITIES = 4  # to order, to mean a larger basket, to mean an unusual one, and to top up


class CustomerNetwork(nn.Module):
    def __init__(self, encoder: Encoder, width: int) -> None:
        super().__init__()
        self.traits = [AGE_BANDS, encoder.size("gender"), 7]
        inputs = sum(self.traits) + CUSTOMER_FEATURES
        self.hidden = nn.Linear(inputs, width)
        self.head = nn.Linear(inputs + width, PROPENSITIES)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, visits: Visits) -> Tensor:
        """(V, PROPENSITIES)"""
        slots = zip((visits.age, visits.gender, visits.weekday), self.traits, strict=True)
        inputs = torch.cat([*(nn.functional.one_hot(slot, size) for slot, size in slots), visits.history], 1)
        return self.head(torch.cat([inputs, nn.functional.silu(self.hidden(inputs))], 1))

    def penalty(self) -> Tensor:
        return 5 * torch.stack([parameter.square().sum() for parameter in self.parameters()]).sum()
