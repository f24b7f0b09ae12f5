"""FedDNN's networks, in plain PyTorch.

    advertiser's features -> Bottom -> cut -> a -> [ a W, encrypted ] -> z --+
                                                                             +-> interactive layer -> top -> logits
    publisher's features  -> Bottom -----------------------------------------+

A linear path, `WideModel`, runs beside each party's network.
W is square, and the interactive layer widens z in the clear. That gives the same functions as one wide encrypted layer.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from liftworks.models.feddnn.config import Config
from liftworks.models.feddnn.features import Encoder, Floats
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import Rows
from liftworks.models.feddnn.wide import WideModel

BAGS = 8  # with positive labels only
CATEGORY_WIDTH = 8
ROWS_PER_BATCH = 2048


class Bottom(nn.Module):
    """(rows, features) to (rows, widths[-1])."""

    def __init__(self, encoder: Encoder, widths: Sequence[int]) -> None:
        super().__init__()
        self.numbers = len(encoder.numbers)
        self.gaps = [position for position, number in enumerate(encoder.numbers) if number.has_gaps]
        self.tables = nn.ModuleList(nn.Embedding(len(each.words) + 1, CATEGORY_WIDTH) for each in encoder.categories)
        for table in self.tables.parameters():
            nn.init.normal_(table, std=0.05)
        *hidden, outputs = self.numbers + len(self.gaps) + CATEGORY_WIDTH * len(self.tables), *widths
        self.hidden, self.output = _layers(hidden), nn.Linear(hidden[-1], outputs)

    def forward(self, rows: Tensor) -> Tensor:
        numbers, slots = rows[:, : self.numbers], rows[:, self.numbers :].long()
        categories = [table(slots[:, position]) for position, table in enumerate(self.tables)]
        inputs = torch.cat([numbers.nan_to_num(), numbers[:, self.gaps].isnan(), *categories], dim=1)
        return self.output(self.hidden(inputs))


class AdvertiserBottom(Bottom):
    """The advertiser's part of FedDNN: its features to the `width` numbers of the cut."""

    def __init__(self, encoder: Encoder, widths: Sequence[int], width: int) -> None:
        super().__init__(encoder, widths)
        self.cut = nn.Identity() if width == widths[-1] else nn.Linear(widths[-1], width)
        self.wide = WideModel(encoder, width)

    def forward(self, rows: Tensor) -> Tensor:
        return self.cut(super().forward(rows)) + self.wide(rows)


class FederatedNetwork(nn.Module):
    """The publisher's part of FedDNN: its features and z, a row each, to (rows, bags) logits."""

    def __init__(self, encoder: Encoder, config: Config, width: int) -> None:
        super().__init__()
        self.bottom, self.wide = Bottom(encoder, config.bottom), WideModel(encoder).requires_grad_(False)
        self.direct = nn.Parameter(torch.zeros(width, 1))
        self.top = nn.Sequential(
            _layers([config.bottom[-1] + width, config.interactive, *config.top]), nn.Dropout(config.dropout)
        )
        self.heads = nn.Linear(config.top[-1], BAGS if config.positive_only else 1)

    def forward(self, rows: Tensor, z: Tensor) -> Tensor:
        return self.heads(self.top(torch.cat([self.bottom(rows), z], dim=1))) + self.wide(rows) + z @ self.direct


class PublisherOnlyNetwork(nn.Module):
    """The publisher's MLP for users that the advertiser lacks: its features to (rows, bags) logits."""

    def __init__(self, encoder: Encoder, config: Config) -> None:
        super().__init__()
        self.bottom, self.wide = Bottom(encoder, config.bottom), WideModel(encoder).requires_grad_(False)
        self.top = nn.Sequential(nn.ReLU(), nn.Dropout(config.dropout))
        self.heads = nn.Linear(config.bottom[-1], BAGS if config.positive_only else 1)

    def forward(self, rows: Tensor) -> Tensor:
        return self.heads(self.top(self.bottom(rows))) + self.wide(rows)


@torch.no_grad()
def logits_of(
    network: nn.Module, matrix: RowFile | Floats, rows: Rows, z: Tensor | None = None, places: Rows | None = None
) -> Tensor:
    """The bags' mean logit for some rows of a matrix, however many. `places` gives each row's place in `z`."""
    logits = torch.empty(len(rows))  # parts kept in a list would pin the freed heap between them
    for start in range(0, len(rows), ROWS_PER_BATCH):
        part = slice(start, start + ROWS_PER_BATCH)
        shared = [] if z is None else [z[part if places is None else places[part]]]
        logits[part] = network(torch.from_numpy(matrix[rows[part]]), *shared).mean(1)
    return logits


def _layers(widths: Sequence[int]) -> nn.Sequential:
    return nn.Sequential(*(part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())))
