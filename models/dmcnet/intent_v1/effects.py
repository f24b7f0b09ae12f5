"""Additive effects of groups."""

import torch
from torch import Tensor, nn


class Effects(nn.Module):
    def __init__(self, groups: int, columns: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(groups, columns))

    def forward(self, groups: Tensor) -> Tensor:
        return self.table.index_select(0, groups)
