"""Additive effects with Gaussian priors: how small groups borrow strength from large ones."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Effects(nn.Module):
    """A row of effects for each group. A group without data stays at zero, which is the pooled answer."""

    priors: Tensor

    def __init__(self, groups: int, priors: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("priors", torch.tensor(priors), persistent=False)
        self.table = nn.Parameter(torch.zeros(groups, len(priors)))

    def forward(self, groups: Tensor) -> Tensor:
        return self.table.index_select(0, groups)

    def penalty(self) -> Tensor:
        return (self.table / self.priors).square().sum() / 2
